# A space is every parameter of a problem, each with a `value` to start from, bounds, a `scale`,
# whether it is `free`, and whether its start is `automatic`, which is to say left to the data.

# A `start`, as gp_fit() takes it, may give the values of fixed parameters.
search_space <- function(problem, given, fixed, lower, upper, start = NULL) {
  model <- problem$model
  plan <- problem$plan
  own <- own_parameters(problem, given)
  ranges <- covariance_ranges(
    plan, take_rows(model$points, rows_that_count(model)), response_spreads(model)
  )
  ranges$upper <- ranges$upper * process_limit(model)^ranges$is_magnitude
  space <- Map(c, c(plan$parameters, ranges)[names(own)], own)
  fixed <- check_parameter_names(space, if (!is.null(fixed)) check_labels(fixed, "fixed"), "fixed")
  space$free <- space$free & !answers_to(space, fixed)
  space$rough <- if (anyNA(space$value)) rough_sample(problem)
  if (anyNA(space$value)) space <- with_fine_magnitudes(space, plan, model$settings$precision)
  is_redundant <- redundant_parameters(space, plan)
  space$free <- space$free & !is_redundant
  held <- is.na(space$value) & !space$free
  if (any(held) && !is.null(start)) space$value[held] <- start_values(start, space, model)[held]
  space$value <- ifelse(is_redundant & is.na(space$value), space$start, space$value)
  space$automatic <- is.na(space$value)
  if (any(space$automatic & !space$free)) {
    bad_argument(
      backquote(space$name[space$automatic & !space$free]), " is fixed, so it needs a value."
    )
  }
  check_representable(space, place_at(model$settings$precision, "cpu"))

  space$value[space$automatic] <- space$start[space$automatic]
  space$crowding <- c(crowding_of(problem), rep(1, length(own$name)))
  space$lower <- space$lower * pmin(100 * space$crowding, 1)
  lower <- given_values(space, lower, "lower")
  space <- with_bounds(space, lower, given_values(space, upper, "upper"))
  space$start <- space$least <- space$limit <- NULL
  with_noisier_start(model, with_start(space, space$value))
}

# A linear part's length scales and its sigma only count through their ratios, so one is held.
redundant_parameters <- function(space, plan) {
  is_redundant <- logical(length(space$name))
  parts <- if (any(leaf_trait(plan, "scale") == "norm")) additive_parts(plan$whole)
  for (leaf in which(leaf_trait(plan, "scale") == "norm")) {
    scales <- unique(axis_scales(plan, leaf))
    sigma <- plan$sigma_at[[leaf]]
    if (!space$free[[sigma]]) {
      part <- Find(function(leaves) leaf %in% leaves, parts)
      sigma <- which(space$is_magnitude & space$leaf %in% part)
    }
    is_free <- space$free & !is_redundant
    if (length(sigma) > 0 && all(is_free[c(sigma, scales)])) {
      is_redundant[[if (length(scales) == 1) scales else sigma[[1]]]] <- TRUE
    }
  }
  is_redundant
}

# A bound from the data gives way to anything that the user gave.
with_bounds <- function(space, lower, upper) {
  for (k in which(lower > upper)) {
    bad_argument("`lower` is above `upper` for ", backquote(space$name[[k]]), ".")
  }
  beyond <- function(values, side) {
    unbounded <- on_scales(values, space$scale, "to")
    on_scales(replace(unbounded + side * log(10), is.infinite(unbounded), NA), space$scale, "from")
  }
  anchors <- list(space$value, lower, upper)
  least <- do.call(pmin, c(lapply(anchors, beyond, -1), list(space$lower, na.rm = TRUE)))
  most <- do.call(pmax, c(lapply(anchors, beyond, 1), list(space$upper, na.rm = TRUE)))
  space$lower <- pmax(ifelse(is.na(lower), least, lower), space$least)
  space$upper <- pmin(ifelse(is.na(upper), most, upper), space$limit)
  space
}

within_bounds <- function(space, values) pmin.int(pmax.int(values, space$lower), space$upper)

with_start <- function(space, values) {
  space$value[space$free] <- within_bounds(space, values)[space$free]
  space
}

# A start that the coarse search leaves where it is.
exact_start <- function(space, values) {
  space$automatic[] <- FALSE
  with_start(space, values)
}

# The user's named values, as one for each parameter, or NA. A single length scale's name outranks
# "lengthscale". Only a bound may lie on the edge of a parameter's domain, and only on its own side.
given_values <- function(space, values, argument) {
  if (length(values) == 0) {
    return(rep(NA_real_, length(space$name)))
  }
  values <- check_numeric(flat_numbers(values, argument), argument)
  if (is.null(usable_names(names(values)))) {
    bad_argument("`", argument, "` must be named by parameter.")
  }
  check_parameter_names(space, names(values), argument)
  source <- rep(NA_integer_, length(space$name))
  for (field in c("family_name", "alias", "name")) {
    at <- match(space[[field]], names(values))
    source[!is.na(at)] <- at[!is.na(at)]
  }
  for (k in which(!is.na(source))) {
    scale <- parameter_scales[[space$scale[[k]]]]
    value <- values[[source[[k]]]]
    edge <- scale$domain[c("lower", "upper") == argument]
    ok <- value %in% edge || isTRUE(value > scale$domain[[1]] && value < scale$domain[[2]])
    check_each(values, ok | seq_along(values) != source[[k]], argument, scale$must_be)
  }
  unname(values[source])
}

# "lower", "upper" or NA for each parameter.
bound_reached <- function(space, theta) {
  unbounded <- function(values) on_scales(values, space$scale, "to")
  near <- function(bound) space$free & abs(unbounded(theta) - unbounded(bound)) < 1e-4
  ifelse(near(space$lower), "lower", ifelse(near(space$upper), "upper", NA))
}

# Starting values and bounds. Each is a multiple of a spread of the data, so units do not matter.

# Scaled first, so that the squares cannot overflow or vanish.
root_mean_square <- function(values) {
  largest <- max(abs(values), 0)
  if (largest == 0) 0 else largest * sqrt(mean((values / largest)^2))
}

response_spread <- function(model) {
  left <- root_mean_square(model$basis$data[, ncol(model$basis$data)])
  whole <- root_mean_square(model$y)
  if (left > 1e-13 * whole) left else if (whole > 0) whole else 1
}

# A typical size for each length scale, and then how many inputs its leaf sees.
lengthscale_units <- function(model, plan) {
  family <- rep(covariance_families[plan$family + 1L], plan$entries)
  spread <- vapply(seq_along(plan$column), function(entry) {
    column <- model$points[, plan$column[[entry]]]
    switch(family[[entry]],
      periodic = 1,
      linear = root_mean_square(column),
      root_mean_square(column - mean(column))
    )
  }, 0)
  units <- vapply(split(spread, plan$scale_at), root_mean_square, 0, USE.NAMES = FALSE)
  # More inputs put points further apart, and longer scales make up for that.
  widening <- sqrt(plan$entries)[plan$parameters$leaf[plan$parameters$kind == "lengthscale"]]
  replace(units, units == 0, 1) * widening
}

# A list of `start`, `lower` and `upper`, for the plan's parameters and then noise_sd.
default_ranges <- function(model, plan) {
  parameters <- plan$parameters
  kind <- c(parameters$kind, "noise_sd")
  spread <- response_spread(model)
  unit <- rep(1, length(kind))
  unit[kind == "noise_sd"] <- spread
  unit[kind == "sigma"] <- ifelse(is_multiplier(plan$covariance), 1, spread)
  unit[kind == "lengthscale"] <- lengthscale_units(model, plan)
  unit[kind == "period"] <- parameters$value[parameters$kind == "period"]

  least_noise <- if (model$settings$precision == "single") 1e-3 else 1e-5
  multiples <- rbind(
    sigma = c(1, 1e-5, 1e4), lengthscale = c(0.5, 1e-5, 1e4), noise_sd = c(0.3, least_noise, 1e2),
    nu = c(1, 0.05, 50), alpha = c(1, 1e-3, 1e4), period = c(1, 1e-2, 1e2)
  )[kind, , drop = FALSE]
  start <- unit * multiples[, 1]
  # Equal parts of a sum would have equal gradients for ever, so later ones start finer and weaker.
  rank <- c(repeat_rank(plan)[parameters$leaf], 0)
  start <- start * ifelse(
    kind == "lengthscale", 0.2^pmin(rank, 5), ifelse(kind == "sigma", 0.5^pmin(rank, 5), 1)
  )
  lapply(list(start = start, lower = unit * multiples[, 2], upper = unit * multiples[, 3]), unname)
}

# Whether each leaf is in a later factor of a product, where its sigma has no unit.
is_multiplier <- function(covariance) {
  fold_tree(
    covariance, function(k) FALSE, function(is_product, left, right) c(left, right | is_product)
  )
}

# How many earlier stationary leaves, outside later factors, see the same columns as each leaf.
repeat_rank <- function(plan) {
  columns <- vapply(split(plan$column, rep(seq_along(plan$entries), plan$entries)), toString, "")
  counted <- !covariance_families[plan$family + 1L] %in% c("periodic", "linear") & !is_multiplier(plan$covariance)
  counted * (stats::ave(as.double(counted), columns, FUN = cumsum) - 1)
}

# The covariance's parameters and noise_sd, each with a value, bounds and whether it is free.
search_space <- function(model, plan, noise_sd, fixed, lower, upper) {
  noise <- list(
    name = "noise_sd", alias = "noise_sd", family_name = "noise_sd", kind = "noise_sd",
    value = if (is.null(noise_sd)) NA_real_ else unname(check_non_negative(noise_sd, "noise_sd")),
    leaf = 0L
  )
  noise$free <- !identical(noise$value, 0)
  space <- Map(c, plan$parameters, noise[names(plan$parameters)])
  fixed <- check_parameter_names(space, if (!is.null(fixed)) check_labels(fixed, "fixed"), "fixed")
  space$free <- space$free & !answers_to(space, fixed)
  space$automatic <- is.na(space$value)
  if (any(space$automatic & !space$free)) {
    bad_argument(
      backquote(space$name[space$automatic & !space$free]), " is fixed, so it needs a value."
    )
  }
  check_representable(space, place_at(model$settings$precision, "cpu"))

  ranges <- default_ranges(model, plan)
  space$value[space$automatic] <- ranges$start[space$automatic]
  own_lower <- given_bounds(space, lower, "lower")
  own_upper <- given_bounds(space, upper, "upper")
  for (k in which(own_lower > own_upper)) {
    bad_argument("`lower` is above `upper` for ", backquote(space$name[[k]]), ".")
  }
  # A bound from the data gives way to anything that the user gave.
  anchors <- cbind(
    space$value, replace(own_lower, own_lower == 0, NA), replace(own_upper, own_upper == Inf, NA)
  )
  space$lower <- ifelse(
    is.na(own_lower), pmin(ranges$lower, apply(anchors, 1, min, na.rm = TRUE) / 10), own_lower
  )
  space$upper <- ifelse(
    is.na(own_upper), pmax(ranges$upper, apply(anchors, 1, max, na.rm = TRUE) * 10), own_upper
  )
  space$upper[space$kind == "nu"] <- pmin(space$upper[space$kind == "nu"], most_nu)
  space$value[space$free] <- pmin(pmax(space$value, space$lower), space$upper)[space$free]
  space
}

# One for each parameter, or NA. A single length scale's name outranks "lengthscale".
given_bounds <- function(space, bounds, argument) {
  result <- rep(NA_real_, length(space$name))
  if (length(bounds) == 0) {
    return(result)
  }
  bounds <- check_numeric(unlist(bounds), argument)
  if (is.null(usable_names(names(bounds)))) {
    bad_argument("`", argument, "` must be named by parameter.")
  }
  if (argument == "lower") {
    check_non_negative(bounds, argument, NULL)
  } else {
    check_each(bounds, bounds > 0, argument, "positive")
  }
  check_parameter_names(space, names(bounds), argument)
  for (field in c("family_name", "alias", "name")) {
    at <- match(space[[field]], names(bounds))
    result[!is.na(at)] <- bounds[at[!is.na(at)]]
  }
  result
}

# Binds a covariance to its inputs. An input is a column, or in a formula a term of several.

inputs_of <- function(points) {
  list(labels = usable_names(colnames(points)), term = seq_len(ncol(points)))
}

select_inputs <- function(leaf, inputs) {
  count <- max(inputs$term)
  if (!is.character(leaf$columns)) {
    columns <- leaf$columns %||% seq_len(count)
    return(check_each(columns, columns <= count, "columns", paste("at most", count)))
  }
  found <- match(leaf$columns, inputs$labels)
  known <- if (is.null(inputs$labels)) "but they have no names" else toString(inputs$labels, 200)
  check_each(leaf$columns, !is.na(found), "columns", paste0("the name of an input (", known, ")"))
  found
}

# Which of the leaf's length scales each group takes.
match_scales <- function(leaf, groups, by_name = TRUE) {
  scales <- leaf$lengthscale
  if (length(scales) == 1) {
    return(rep(1L, length(groups)))
  }
  if (length(scales) != length(groups)) {
    bad_argument(
      "`lengthscale` has length ", length(scales), ", but it must have length 1 or ",
      length(groups), "."
    )
  }
  if (is.null(names(scales)) || !by_name) {
    return(seq_along(groups))
  }
  check_each(
    names(scales), names(scales) %in% groups, "names(lengthscale)",
    paste("one of", toString(groups, 200))
  )
  match(groups, names(scales))
}

# Gives the leaf a place for each length scale, and finds each column's.
bind_leaf <- function(leaf, inputs) {
  terms <- select_inputs(leaf, inputs)
  labels <- leaf$groups %||% inputs$labels[terms]
  if (!is.null(labels) && length(labels) != length(terms)) {
    bad_argument(
      "`groups` has ", length(labels), " labels, but the covariance sees ", length(terms),
      " inputs."
    )
  }
  by_name <- !is.null(labels)
  labels <- labels %||% seq_along(terms)
  groups <- unique(labels)
  if (is.null(leaf$lengthscale)) {
    leaf$lengthscale <- rep(NA_real_, if (leaf$ard) length(groups) else 1)
  }
  to_name <- by_name && (anyNA(leaf$lengthscale) || isTRUE(inputs$from_formula))
  if (to_name && is.null(names(leaf$lengthscale)) && length(leaf$lengthscale) > 1) {
    names(leaf$lengthscale) <- groups[match_scales(leaf, groups)]
  }
  scale_of_term <- match_scales(leaf, groups, by_name)[match(labels, groups)]
  column <- which(inputs$term %in% terms)
  list(leaf = leaf, column = column, scale = scale_of_term[match(inputs$term[column], terms)])
}

# Everything that an evaluation needs, as positions in the vector of all parameters.
plan_covariance <- function(covariance, inputs) {
  bound <- lapply(check_covariance(covariance)$leaves, bind_leaf, inputs)
  covariance$leaves <- lapply(bound, `[[`, "leaf")
  parameters <- covariance_parameters(covariance)
  sigma_at <- which(parameters$kind == "sigma")
  is_shape <- !parameters$kind %in% c("sigma", "lengthscale")
  entries <- vapply(bound, function(own) length(own$column), 0L)
  list(
    covariance = covariance, parameters = parameters, entries = entries,
    family = match(vapply(covariance$leaves, `[[`, "", "family"), covariance_families) - 1L,
    column = unlist(lapply(bound, `[[`, "column")),
    steps = steps_of(covariance), sigma_at = sigma_at,
    shape_at = which(is_shape)[match(seq_along(bound), parameters$leaf[is_shape])],
    scale_at = rep(sigma_at, entries) + unlist(lapply(bound, `[[`, "scale"))
  )
}

# The tree as the triples of Covariance::Step in src/core/covariance.h.
steps_of <- function(covariance) {
  count <- length(covariance$leaves)
  join <- function(is_product, left, right) {
    # The right side's steps come after the left's, so their numbers move up.
    shift <- function(values) values + (values >= count) * ncol(left$steps)
    right$steps[2:3, ] <- shift(right$steps[2:3, ])
    steps <- cbind(left$steps, right$steps, c(is_product, left$value, shift(right$value)))
    list(value = count + ncol(steps) - 1L, steps = steps)
  }
  leaf <- function(position) list(value = position - 1L, steps = matrix(0L, 3, 0))
  as.integer(fold_tree(covariance, leaf, join)$steps)
}

# The covariance at given values, as covariance_of() in src/covariance.cpp reads it.
describe_covariance <- function(plan, values, centre) {
  list(
    family = plan$family, entries = plan$entries, column = plan$column - 1L, steps = plan$steps,
    variance = values[plan$sigma_at]^2,
    shape = replace(values[plan$shape_at], is.na(plan$shape_at), 1),
    inverse_lengthscale = 1 / values[plan$scale_at], centre = centre[plan$column]
  )
}

# From the CovarianceSums of src/core/covariance.h to a derivative for each parameter.
gradient_from_sums <- function(plan, values, sums) {
  leaves <- seq_along(plan$sigma_at)
  has_shape <- !is.na(plan$shape_at)
  by_term <- rowsum(sums[-seq_len(1 + 2 * length(leaves))], plan$scale_at)
  scales <- plan$parameters$kind == "lengthscale"
  gradient <- double(length(values))
  gradient[plan$sigma_at] <- 2 * values[plan$sigma_at] * sums[2 * leaves]
  gradient[plan$shape_at[has_shape]] <- sums[2 * leaves + 1][has_shape]
  gradient[scales] <- -2 * by_term / values[scales]
  gradient
}

# Outside this range a square or a reciprocal would overflow.
check_representable <- function(parameters, place) {
  most <- if (precision_at(place) == "single") 1e18 else 1e150
  is_magnitude <- parameters$kind %in% c("sigma", "noise_sd")
  for (k in which(is_magnitude & parameters$value > most)) {
    check_each(parameters$value[[k]], FALSE, parameters$name[[k]], paste("at most", most))
  }
  for (k in which(!is_magnitude & parameters$value < 1 / most^2)) {
    check_each(parameters$value[[k]], FALSE, parameters$name[[k]], paste("at least", 1 / most^2))
  }
  parameters
}

# Points outside a formula. A data frame may hold factors for cov_group() and cov_levels(), which
# become the codes of their levels.

# A list of `x` and any `x2`, as as_points() gives them, with the attribute "inputs".
read_point_sets <- function(covariance, x, x2 = NULL) {
  identifiers <- if (length(dim(x)) == 2) numeric_identifiers(covariance, x)
  if (length(identifiers) > 0 && !is_gpu_matrix(x) && !is_gpu_matrix(x2)) {
    if (!is.null(x2)) x2 <- with_factors(align_columns(x2, x), identifiers)
    x <- with_factors(x, identifiers)
  }
  level_names <- if (is.data.frame(x)) levels_for(covariance, x, x2)
  sets <- list(x = as_points(with_codes(x, level_names, "x"), "x"))
  if (!is.null(x2)) {
    sets$x2 <- as_points(with_codes(align_columns(x2, sets$x), level_names, "x2"), "x2")
  }
  inputs <- inputs_of(sets$x)
  # On a device they stay numbers, which cov_group() can compare as well.
  if (is_gpu_matrix(sets$x) || is_gpu_matrix(sets$x2)) inputs$identifiers <- identifiers
  if (any(lengths(level_names) > 0)) {
    inputs[c("levels", "level_names")] <- list(lengths(level_names), level_names)
  }
  structure(sets, inputs = inputs)
}

numeric_identifiers <- function(covariance, x) {
  is_flat <- !is.data.frame(x) || all(vapply(x, NCOL, 0L) == 1)
  found <- if (is_flat && ncol(x) > 0) identifiers_among(check_covariance(covariance), inputs_of(x))
  Filter(function(k) !is.data.frame(x) || !is_categorical(x[[k]]), found)
}

with_factors <- function(x, columns) {
  labels <- colnames(x)
  x <- stats::setNames(as.data.frame(x), labels %||% character(NCOL(x)))
  for (k in columns) x[[k]] <- as_labels(x[[k]])
  x
}

# For each column, the levels of a factor that the covariance names, or NULL.
levels_for <- function(covariance, x, x2) {
  is_factor <- vapply(x, is_categorical, NA, USE.NAMES = FALSE)
  if (!any(is_factor)) {
    return(NULL)
  }
  if (any(vapply(x, NCOL, 0L) != 1)) {
    bad_argument("`x` has both factors and a matrix. Give each of its columns a place of its own.")
  }
  inputs <- c(inputs_of(x), list(levels = is_factor))
  taken <- factors_taken(check_covariance(covariance), inputs)
  tabled <- tabled_levels(covariance, inputs)
  others <- if (is.data.frame(x2)) align_columns(x2, x)
  lapply(seq_along(x), function(k) {
    more <- if (is_categorical(others[[k]])) levels(as.factor(others[[k]]))
    own <- if (k %in% taken) union(levels(as.factor(x[[k]])), more)
    if (is.null(tabled[[k]])) own else with_table_order(own, tabled[[k]])
  })
}

with_codes <- function(x, level_names, name) {
  for (k in which(lengths(level_names) > 0)) {
    if (!is.data.frame(x) || !is_categorical(x[[k]])) {
      bad_argument("column ", k, " of `x` is a factor, so that of `", name, "` must be one too.")
    }
    x[[k]] <- match(as.character(x[[k]]), level_names[[k]])
  }
  x
}

# The matrix of cov_levels() is R R', where row i of the root R has the length sd[i]. Each of the
# level's `partials` gives the next cell its share of what the earlier cells leave of that length,
# and the last cell takes the rest. At full rank that is the diagonal cell. With a `rank` it is a
# further column, which counts only between a level and itself.

partials_by_level <- function(count, rank) {
  if (is.null(rank)) seq_len(count) - 1L else pmin(seq_len(count), rank)
}

root_width <- function(leaf) if (is.null(leaf$rank)) length(leaf$level_names) else leaf$rank + 1

# The cells of the root that have a partial, and those that take the rest.
root_cells <- function(leaf) {
  levels <- seq_along(leaf$level_names)
  counts <- partials_by_level(length(levels), leaf$rank)
  list(
    partial = cbind(rep(levels, counts), sequence(counts)),
    rest = cbind(levels, if (is.null(leaf$rank)) levels else leaf$rank + 1)
  )
}

# Its `sigma` is always 1, and is there so that the leaf can be switched off like any other. To fix
# "sigma", as a product does, is to fix the first level's standard deviation.
level_parameters <- function(leaf) {
  names <- leaf$level_names
  cells <- if (!is.null(names)) root_cells(leaf)$partial else matrix(0L, 0, 2)
  partials <- if (is.null(leaf$rank)) {
    stem <- ifelse(cells[, 2] == 1, "cor", "pcor")
    paste(stem, names[cells[, 2]], names[cells[, 1]], sep = ".", recycle0 = TRUE)
  } else {
    paste("loading", names[cells[, 1]], cells[, 2], sep = ".", recycle0 = TRUE)
  }
  sd <- leaf$sd %||% NA_real_
  is_multiplier <- "sigma" %in% leaf$fixed
  if (is_multiplier && is.na(sd[[1]])) sd[[1]] <- 1
  partial_kind <- if (is.null(leaf$rank)) "correlation" else "loading"
  kind <- rep(c("sigma", "sd", partial_kind), c(1, length(sd), length(partials)))
  name <- make.unique(c("sigma", if (is.null(names)) "sd" else paste0("sd.", names), partials))
  parameters <- list(
    name = name, alias = name, family_name = kind, kind = kind, value = c(1, sd, leaf$partials)
  )
  if (!is.null(names)) check_parameter_names(parameters, leaf$fixed, "fixed")
  parameters$free <- !answers_to(parameters, c("sigma", leaf$fixed, if (is_multiplier) name[[2]]))
  parameters
}

level_sds <- function(leaf) if (!is.null(leaf$sd)) stats::setNames(leaf$sd, leaf$level_names)

# For each cell of the root, its `share` and the part of the row's length that is `left` for it.
root_parts <- function(leaf) {
  cells <- root_cells(leaf)
  share <- matrix(0, length(leaf$sd), root_width(leaf))
  share[cells$partial] <- leaf$partials
  left <- share + 1
  left[, 1] <- 1
  for (k in seq_len(ncol(share) - 1)) left[, k + 1] <- left[, k] * sqrt(1 - share[, k]^2)
  share[cells$rest] <- 1
  list(share = share, left = left, cells = cells)
}

level_root <- function(leaf) {
  parts <- root_parts(leaf)
  leaf$sd * parts$left * parts$share
}

# From the derivatives by the root's cells to those by `sd` and then by `partials`.
level_root_adjoint <- function(leaf, by_root) {
  parts <- root_parts(leaf)
  # What a row's cells, from each one on, would gain by growing in proportion.
  onwards <- by_root * parts$left * parts$share
  for (k in rev(seq_len(ncol(onwards) - 1))) onwards[, k] <- onwards[, k] + onwards[, k + 1]
  at <- parts$cells$partial
  later <- onwards[cbind(at[, 1], at[, 2] + 1)]
  by_share <- (by_root * parts$left)[at] - later * leaf$partials / (1 - leaf$partials^2)
  c(onwards[, 1], leaf$sd[at[, 1]] * by_share)
}

level_matrix <- function(leaf) {
  root <- level_root(leaf)
  between <- tcrossprod(root[, seq_len(leaf$rank %||% ncol(root)), drop = FALSE])
  diag(between) <- leaf$sd^2
  structure(between, dimnames = list(leaf$level_names, leaf$level_names))
}

# The way back, at full rank.
with_level_matrix <- function(leaf, value, name) {
  if (!is.null(leaf$rank)) bad_argument("`", name, "` is only for full rank, with no `rank`.")
  is_square <- is.matrix(value) && is.numeric(value) && nrow(value) == ncol(value)
  names <- if (is_square) usable_names(rownames(value) %||% colnames(value))
  if (length(names) == 0 || !identical(colnames(value) %||% names, names)) {
    bad_argument("`", name, "` must be a square matrix, with a level's name for each row.")
  }
  check_level_count(length(names), NULL)
  value <- unname(check_finite(value, name))
  root <- if (isSymmetric(value)) tryCatch(t(chol(value)), error = function(error) NULL)
  left <- root
  inner <- if (!is.null(root)) seq_len(ncol(root) - 1)
  for (k in rev(inner)) left[, k] <- sqrt(left[, k]^2 + left[, k + 1]^2)
  leaf$level_names <- names
  leaf$sd <- left[, 1]
  leaf$partials <- if (!is.null(root)) (root / left)[root_cells(leaf)$partial]
  if (is.null(root) || any(abs(leaf$partials) >= 1)) {
    bad_argument("`", name, "` must be symmetric and positive definite.")
  }
  leaf
}

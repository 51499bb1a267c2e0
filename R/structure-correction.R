# Woodbury's identity, which parts of low rank and the gaps in a grid share. With A the inner node's
# matrix and Z a sparse design, inverse(K) = inverse(A) - U U', where U = inverse(A) Z `root`.

# nolint start: object_name, object_length.

# Z' inverse(A) Z as the `gram` matrix. It may keep inverse(A) Z as `solved`.
structure_gram <- function(node, design) UseMethod("structure_gram")

# As structure_sums(), for the weights left right' + U U', less any inverse(A). A `correction` has a
# `design`, a `root`, and whatever structure_gram() gave.
structure_corrected_sums <- function(node, correction, left, right, wanted) {
  UseMethod("structure_corrected_sums")
}

#' @export
structure_gram.default <- function(node, design) {
  runs <- runs_of_columns(design$count, nrow(design$level))
  solved <- NULL
  gram <- do.call(cbind, lapply(runs, function(run) {
    solved <<- structure_solve(node, design_times(design, unit_columns(design$count, run)))
    level_sums(design, solved)
  }))
  list(gram = (gram + t(gram)) / 2, solved = if (length(runs) == 1) solved)
}

# Some columns of U.
correcting_columns <- function(node, correction, run) {
  root <- correction$root[, run, drop = FALSE]
  if (!is.null(correction$solved) && nrow(root) <= 1000) {
    return(placed_product(correction$solved, root))
  }
  structure_solve(node, design_times(correction$design, root))
}

correcting_runs <- function(correction) {
  runs_of_columns(ncol(correction$root), nrow(correction$design$level))
}

#' @export
structure_corrected_sums.default <- function(node, correction, left, right, wanted) {
  sums <- structure_sums(node, left, right, wanted)
  for (run in if ("inverse" %in% wanted) correcting_runs(correction)) {
    columns <- correcting_columns(node, correction, run)
    sums <- added_sums(sums, structure_sums(node, columns, columns, setdiff(wanted, "inverse")))
  }
  sums
}

# Beside noise alone, a row meets only its own few levels. This is the sum of `at(cell, weight)`
# over each pair of those, where the cells are those of a square with a row for each level.
over_level_pairs <- function(design, at) {
  total <- 0
  for (j in seq_len(ncol(design$level))) {
    for (k in seq_len(ncol(design$level))) {
      cell <- design$level[, j] + as.integer(design$count) * (design$level[, k] - 1L)
      total <- total + at(cell, design$slope[, j] * design$slope[, k])
    }
  }
  total
}

#' @export
structure_gram.gp_noise_node <- function(node, design) {
  gram <- over_level_pairs(design, function(cell, weight) {
    level_sums(indicator_design(cell, design$count^2, weight), matrix(1 / node$noise))
  })
  list(gram = matrix(gram, design$count))
}

#' @export
structure_corrected_sums.gp_noise_node <- function(node, correction, left, right, wanted) {
  sums <- structure_sums(node, left, right, wanted)
  if (!"inverse" %in% wanted) {
    return(sums)
  }
  inner <- placed_product(correction$root, correction$root, FALSE, TRUE)
  shared <- over_level_pairs(correction$design, function(cell, weight) weight * inner[cell])
  sums_with_diagonal(sums$slopes, sums$diagonal + shared / node$noise^2)
}

# nolint end

# What is left of the columns is solved afresh, which keeps large effects from cancelling.
corrected_solve <- function(node, correction, columns) {
  pull <- level_sums(correction$design, structure_solve(node, columns))
  effects <- placed_product(correction$root, placed_product(correction$root, pull, TRUE))
  structure_solve(node, columns - design_times(correction$design, effects))
}

# What not knowing the effects adds to the variance at new points. `own(run)` is their own share of
# the effects, times those columns of the root.
correction_variance <- function(node, correction, theta, points, own = function(run) 0) {
  height <- max(nrow(points), nrow(correction$design$level))
  variance <- 0
  for (run in runs_of_columns(ncol(correction$root), height)) {
    left <- own(run) - structure_smooth(
      node, theta, correcting_columns(node, correction, run), points
    )
    variance <- variance + paired_diagonal(left, left)
  }
  variance
}

# Some of a full grid's cells: each row has its `cell`. A gap is a cell with an effect of its own,
# under a flat prior, so that what it holds does not matter.

# nolint start: object_name, object_length.

gaps_blueprint <- function(points, plan, setting, full, cell, label) {
  size <- prod(full$sides$sizes)
  gaps <- which(tabulate(cell, size) == 0)
  # Those of one point on the second side are handled together.
  gaps <- gaps[order((gaps - 1L) %% full$sides$sizes[[2]])]
  cost <- full$cost + c(2e-8, 1e-8) * size
  if (length(gaps) > 0) {
    # A grid has a quicker way with gaps than to solve for each.
    by_gap <- replace(
      full, "cost", list(replace(cost, "column", full$gap_cost %||% cost[["column"]]))
    )
    cost <- c(correction_cost(by_gap, length(gaps), setting)["whole"], 2 * cost["column"])
    label <- paste(label, "with", counted(length(gaps), "gaps"))
  }
  if (length(gaps) > most_low_rank) cost <- cost + too_large_cost
  blueprint(
    "gp_gaps_node", points, plan, setting, cost, label, list(full),
    cell = cell, gaps = gaps, size = size
  )
}

on_full_grid <- function(node, columns) {
  design_times(kept_for(node, "filling", TRUE, function() {
    row <- replace(rep(1L, node$size), node$cell, seq_along(node$cell))
    indicator_design(row, length(node$cell), tabulate(node$cell, node$size))
  }), columns)
}

#' @export
structure_factor.gp_gaps_node <- function(node, theta, noise) {
  logarithm <- structure_factor(node$inner[[1]], theta, noise)
  if (length(node$gaps) == 0) {
    return(logarithm)
  }
  level <- replace(rep(1L, node$size), node$gaps, seq_along(node$gaps))
  design <- indicator_design(level, length(node$gaps), tabulate(node$gaps, node$size))
  design$cells <- node$gaps
  found <- structure_gram(node$inner[[1]], design)
  posterior <- inverse_root(found$gram, node$inner[[1]]$setting$place)
  node$correction <- list(design = design, root = posterior$root, solved = found$solved)
  logarithm + posterior$log_determinant
}

#' @export
structure_solve.gp_gaps_node <- function(node, columns) {
  full <- on_full_grid(node, columns)
  take_rows(rows = node$cell, if (length(node$gaps) == 0) {
    structure_solve(node$inner[[1]], full)
  } else {
    corrected_solve(node$inner[[1]], node$correction, full)
  })
}

#' @export
structure_sums.gp_gaps_node <- function(node, left, right, wanted) {
  lefts <- on_full_grid(node, left)
  rights <- if (identical(left, right)) lefts else on_full_grid(node, right)
  sums <- if (length(node$gaps) == 0) {
    structure_sums(node$inner[[1]], lefts, rights, wanted)
  } else {
    structure_corrected_sums(node$inner[[1]], node$correction, lefts, rights, wanted)
  }
  sums$diagonal <- sums$diagonal[node$cell]
  sums
}

#' @export
structure_explained.gp_gaps_node <- function(node, theta, points) {
  inner <- node$inner[[1]]
  lost <- if (length(node$gaps) > 0) correction_variance(inner, node$correction, theta, points)
  structure_explained(inner, theta, points) - (lost %||% 0)
}

#' @export
structure_smooth.gp_gaps_node <- function(node, theta, weights, points = NULL) {
  smoothed <- structure_smooth(node$inner[[1]], theta, on_full_grid(node, weights), points)
  if (is.null(points)) take_rows(smoothed, node$cell) else smoothed
}

#' @export
structure_release.gp_gaps_node <- function(node) node$correction <- NULL

# nolint end

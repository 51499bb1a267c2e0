# Rows that the covariance cannot tell apart. The inner node sees each site's weighted mean, and the
# rest is noise alone. A site's `anchor` is its row of least noise, which alone may have none.

# nolint start: object_name, object_length.

#' @include structure.R
structure_finders$sites <- function(points, plan, setting) {
  sites <- distinct_rows(points, unique(plan$column))
  count <- length(sites$first)
  if (count == nrow(points)) {
    return(list())
  }
  setting$is_even <- setting$is_even && all(tabulate(sites$of) == nrow(points) / count)
  inner <- cheapest_blueprint(take_rows(points, sites$first), plan, setting)
  # Next to nothing is gained if next to no row repeats.
  cost <- inner$cost * c(1.1, 1) + c(1e-7, 2e-8) * nrow(points)
  list(blueprint(
    "gp_sites_node", points, plan, setting, cost, counted(count, "repeated sites"), list(inner),
    design = indicator_design(sites$of, count), first = sites$first
  ))
}

#' @export
structure_factor.gp_sites_node <- function(node, theta, noise) {
  of <- as.vector(node$design$level)
  anchor <- node$first
  if (length(noise) > 1) {
    rows <- order(abs(noise), decreasing = TRUE)
    anchor[of[rows]] <- rows
  }
  least <- rep_len(noise_of_rows(noise, anchor), length(anchor))
  precision <- replace(rep_len(1 / noise, length(of)), anchor, 0)
  others <- as.vector(level_sums(node$design, matrix(precision)))
  growth <- 1 + least * others
  if (!all(is.finite(growth) & growth != 0)) stop_singular()
  shares <- replace(precision * (least / growth)[of], anchor, 1 / growth)
  node$means <- replace(node$design, "slope", list(matrix(shares)))
  node$anchor <- anchor
  node$precision <- precision
  node$within <- replace(precision * (1 - shares), anchor, others / growth)
  by_others <- if (length(noise) > 1) {
    sum(log(abs(noise[-anchor])))
  } else {
    (length(of) - length(anchor)) * log(abs(noise))
  }
  by_others + sum(log(abs(growth))) + structure_factor(node$inner[[1]], theta, least / growth)
}

#' @export
structure_solve.gp_sites_node <- function(node, columns) {
  means <- level_sums(node$means, columns)
  within <- (columns - design_times(node$design, means)) * node$precision
  within[node$anchor, ] <- -level_sums(node$design, within)
  within + design_times(node$means, structure_solve(node$inner[[1]], means))
}

#' @export
structure_sums.gp_sites_node <- function(node, left, right, wanted) {
  sides <- lapply(list(left, right), level_sums, design = node$design)
  inner <- structure_sums(node$inner[[1]], sides[[1]], sides[[2]], union(wanted, "diagonal"))
  diagonal <- paired_diagonal(left, right)
  if ("inverse" %in% wanted) {
    by_site <- paired_diagonal(sides[[1]], sides[[2]]) - inner$diagonal
    diagonal <- diagonal - node$within - as.vector(node$means$slope)^2 * by_site[node$design$level]
  }
  sums_with_diagonal(inner$slopes, diagonal)
}

#' @export
structure_explained.gp_sites_node <- function(node, theta, points) {
  structure_explained(node$inner[[1]], theta, points)
}

#' @export
structure_smooth.gp_sites_node <- function(node, theta, weights, points = NULL) {
  smoothed <- structure_smooth(node$inner[[1]], theta, level_sums(node$design, weights), points)
  if (is.null(points)) design_times(node$design, smoothed) else smoothed
}

# nolint end

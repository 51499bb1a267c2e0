# Predictions from a model's structure. Means and variances take time in proportion to the rows plus
# the new points. The rest follows from R/solver-defaults-predict.R, at a solve for each new point.

# nolint start: object_name, object_length.

# Gives `work(dense)`, for the dense solver of the same points.
with_dense_twin <- function(solver, work) {
  if (is.null(solver$twin)) {
    solver$twin <- dense_solver(solver$points, "double", solver$root$setting$place)
    solver$twin$gives_way <- solver$gives_way
    class(solver$twin) <- c("gp_signed", class(solver$twin))
  }
  work(solver$twin)
}

# Whether a dense factor and its solves for so many new points would be quicker than the tree's.
prefers_dense <- function(solver, count) {
  dense <- dense_cost(nrow(solver$points), solver$root$setting)
  by_point <- solver$root$cost[["column"]] + 5e-8 * nrow(solver$points)
  dense[["whole"]] + count * dense[["column"]] < count * by_point
}

# A variance is a small difference, in which the rounding errors of Woodbury's identity would show.
refined <- function(solver, system, columns, solved) {
  product <- solver_multiply(solver, system, solved) + (system$nugget + system$variance) * solved
  solved + solver_solve(solver, system, columns - product)$solved
}

#' @export
solver_kriging.gp_structured <- function(solver, posterior, points, variance) {
  system <- posterior$system
  corrections <- sum(unlist(lapply(solver$nodes, function(node) {
    c(length(node$gaps), if (inherits(node, "gp_low_rank_node")) node$design$count)
  })))
  function(theta) {
    own <- covariance_part(system$plan, theta)
    if (nrow(points) == 0) {
      return(list(smoothed = matrix(0, 0, ncol(posterior$weights)), left = double()))
    }
    smoothed <- structure_smooth(solver$root, own, posterior$weights, points)
    if (!variance) {
      return(list(smoothed = smoothed))
    }
    # The tree takes a solve for each level of a correction, however few the points are.
    explained <- if (4 * nrow(points) < corrections) {
      over_new_points(solver, system, points, theta = theta, function(run, cross, solved) {
        colSums(cross * refined(solver, system, cross, solved))
      })
    } else {
      structure_explained(factored_root(solver, system), own, points)
    }
    kriged_moments(cbind(smoothed, explained), point_variance(system$plan, theta, points)$value)
  }
}

#' @export
solver_slopes.gp_structured <- function(solver, posterior, points) {
  if (!prefers_dense(solver, nrow(points))) {
    return(NextMethod())
  }
  with_dense_twin(solver, function(dense) solver_slopes(dense, posterior, points))
}

# A home of so many rows has sites enough, and is small enough for a dense factor.
home_sizes <- c(64, 2048)

# Other blocks touch a point only through the trend, and no more than its own block does.
#' @export
solver_correlated_sites.gp_structured <- function(solver, system, new, own, count) {
  is_useful <- function(home) {
    size <- length(home$rows)
    size >= home_sizes[[1]] && size <= min(home_sizes[[2]], 2 * length(home$points)) &&
      sum(own$precision[home$rows] > 0) >= count
  }
  found <- rep(list(matrix(0, nrow(new$points), count)), 2)
  is_left <- rep(TRUE, nrow(new$points))
  for (home in Filter(is_useful, structure_homes(solver$root, new$points))) {
    near <- correlated_at_home(solver, system, home, new, own, count)
    found[[1]][home$points, ] <- home$rows[near$site]
    found[[2]][home$points, ] <- near$covariance
    is_left[home$points] <- FALSE
  }
  if (any(is_left)) {
    new <- lapply(new, take_rows, which(is_left))
    near <- if (prefers_dense(solver, sum(is_left))) {
      with_dense_twin(solver, function(twin) solver_correlated_sites(twin, system, new, own, count))
    } else {
      solver_correlated_sites.default(solver, system, new, own, count)
    }
    found[[1]][is_left, ] <- near$site
    found[[2]][is_left, ] <- near$covariance
  }
  stats::setNames(found, c("site", "covariance"))
}

correlated_at_home <- function(solver, system, home, new, own, count) {
  dense <- dense_solver(take_rows(solver$points, home$rows), "double", solver$root$setting$place)
  on.exit(solver_release(dense))
  system$variance <- rep_len(system$variance, nrow(solver$points))[home$rows]
  system$data <- take_rows(system$data, home$rows)
  solver_correlated_sites(
    dense, system, lapply(new, take_rows, home$points), lapply(own, take_rows, home$rows), count
  )
}

#' @export
solver_joint.gp_structured <- function(solver, system, points) {
  if (prefers_dense(solver, nrow(points))) {
    return(with_dense_twin(solver, function(dense) solver_joint(dense, system, points)))
  }
  if (nrow(points) == 0) {
    return(matrix(0, 0, 0))
  }
  theta <- covariance_part(system$plan, system$theta)
  explained <- over_new_points(solver, system, points, function(run, cross, solved) {
    t(structure_smooth(solver$root, theta, refined(solver, system, cross, solved), points))
  })
  covariance_between(solver, system, points, points) - (explained + t(explained)) / 2
}

#' @export
solver_sampler.gp_structured <- function(solver, system, points, normals, conditional) {
  if (conditional && !prefers_dense(solver, nrow(points))) {
    return(NextMethod())
  }
  with_dense_twin(
    solver, function(dense) solver_sampler(dense, system, points, normals, conditional)
  )
}

# nolint end

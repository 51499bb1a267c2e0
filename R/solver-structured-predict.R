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

#' @export
solver_correlated_sites.gp_structured <- function(solver, system, new, own, count) {
  if (!prefers_dense(solver, nrow(new$points))) {
    return(NextMethod())
  }
  with_dense_twin(solver, function(dense) solver_correlated_sites(dense, system, new, own, count))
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

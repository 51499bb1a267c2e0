# The dense solver's predictions and draws. New points go in batches, and the training data stay
# on the device between them.

# nolint start: object_name, object_length.

# A matrix for each of: the `smoothed` weights and the variance `explained`, and then their
# derivatives by each of the first `inputs` columns. Means alone need no factor.
krige_exactly <- function(solver, posterior, points, theta, variance, inputs = 0L) {
  weights <- posterior$weights
  each <- ncol(weights) + variance
  if (nrow(points) == 0) {
    return(rep(list(matrix(0, 0, each)), 1 + inputs))
  }
  # The factor comes first, so that batches are sized to the memory that it leaves.
  engine <- if (variance) factored_engine(solver, posterior$system) else exact_engine(solver)
  if (!identical(solver$weights, weights)) {
    with_room(solver, function() native_set_weights(engine, weights))
    solver$weights <- weights
  }
  description <- describe_system(solver, posterior$system, theta)
  cells <- in_batches(solver, points, each * (1 + inputs), 1 + (inputs > 0), function(batch, ...) {
    native_predict(engine, description, batch, variance, inputs)
  })
  lapply(0:inputs, function(input) cells[, input * each + seq_len(each), drop = FALSE])
}

#' @export
solver_kriging.gp_dense <- function(solver, posterior, points, variance) {
  function(theta) {
    cells <- krige_exactly(solver, posterior, points, theta, variance)[[1]]
    if (!variance) {
      return(list(smoothed = cells))
    }
    kriged_moments(cells, point_variance(posterior$system$plan, theta, points)$value)
  }
}

# From the smoothed weights beside the variance explained.
kriged_moments <- function(cells, prior) {
  last <- ncol(cells)
  list(smoothed = cells[, -last, drop = FALSE], left = pmax.int(prior - cells[, last], 0))
}

#' @export
solver_slopes.gp_dense <- function(solver, posterior, points) {
  system <- posterior$system
  parts <- krige_exactly(solver, posterior, points, system$theta, TRUE, ncol(points))
  prior <- point_variance(system$plan, system$theta, points, slopes = TRUE)
  last <- ncol(parts[[1]])
  c(kriged_moments(parts[[1]], prior$value), list(
    smoothed_slopes = lapply(parts[-1], function(cells) cells[, -last, drop = FALSE]),
    left_slopes = prior$slope - unlist(lapply(parts[-1], function(cells) cells[, last]))
  ))
}

#' @export
solver_correlated_sites.gp_dense <- function(solver, system, new, own, count) {
  engine <- factored_engine(solver, system)
  sides <- lapply(list(new, own), function(side) cbind(side$precision, side$root, 0))
  noises <- cbind(rep_len(system$nugget + system$variance, nrow(solver$points)))
  cells <- in_batches(solver, new$points, 2 * count, 3, function(batch, rows) {
    native_most_correlated(engine, batch, take_rows(sides[[1]], rows), sides[[2]], noises, count)
  })
  ranks <- seq_len(count)
  list(site = cells[, ranks, drop = FALSE] + 1, covariance = cells[, -ranks, drop = FALSE])
}

#' @export
solver_joint.gp_dense <- function(solver, system, points) {
  cells <- if (nrow(points) > 0) {
    engine <- factored_engine(solver, system)
    with_room(solver, function() {
      native_conditional_covariance(engine, centred(points, solver$centre))
    })
  }
  matrix(as.double(cells), nrow(points), nrow(points))
}

#' @export
solver_sampler.gp_dense <- function(solver, system, points, normals, conditional) {
  engine <- if (conditional) factored_engine(solver, system)
  description <- describe_system(solver, system)
  points <- centred(points, solver$centre)
  function(jitter) {
    with_room(solver, function() {
      draws <- native_draw(engine, description, points, normals, jitter, solver_place(solver))
      dim(draws) <- dim(normals)
      draws
    })
  }
}

# nolint end

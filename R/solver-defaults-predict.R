# What follows from solver_solve() alone, for prediction.

# nolint start: object_name, object_length.

# Gives `work(exact)`, for an exact solver of these points. It smooths weights with no factor.
with_smoother <- function(solver, points, work) {
  exact <- dense_solver(points, solver$settings$precision, solver_place(solver), solver$centre)
  on.exit(solver_release(exact))
  work(exact)
}

# The covariances between `at` and `points`, times `weights`, without that whole matrix.
covariance_times <- function(solver, system, at, points, weights, theta = system$theta) {
  with_smoother(solver, points, function(exact) {
    krige_exactly(exact, list(system = system, weights = as.matrix(weights)), at, theta, FALSE)[[1]]
  })
}

covariance_between <- function(solver, system, rows, columns, theta = system$theta) {
  with_uploads(solver, lapply(list(rows, columns), centred, solver$centre), function(x, x2) {
    cells <- new_matrix(native_covariance(describe_system(solver, system, theta), x, x2))
    on.exit(native_free(cells))
    matrix(download(cells), nrow(rows))
  })
}

# Stacks `work(run, cross, solved)` over runs of the new points. `cross` has a column for each, of
# its covariances with the solver's points, and `solved` is inverse(K) times that.
over_new_points <- function(solver, system, points, work, theta = system$theta, longest = Inf) {
  longest <- min(longest, length(column_runs(solver, max(nrow(points), 1))[[1]]))
  do.call(rbind, lapply(runs_of(nrow(points), longest), function(run) {
    cross <- covariance_between(solver, system, solver$points, take_rows(points, run), theta)
    as.matrix(work(run, cross, solver_solve(solver, system, cross)$solved))
  }))
}

#' @export
solver_kriging.default <- function(solver, posterior, points, variance) {
  system <- posterior$system
  function(theta) {
    smoothed <- covariance_times(solver, system, points, solver$points, posterior$weights, theta)
    if (!variance) {
      return(list(smoothed = smoothed))
    }
    explains <- function(run, cross, solved) colSums(cross * solved)
    explained <- over_new_points(solver, system, points, explains, theta)
    prior <- point_variance(system$plan, theta, points)$value
    kriged_moments(cbind(smoothed, as.double(explained)), prior)
  }
}

# Each point has weights of its own, and smoothing a run with all of them wastes their square.
most_slopes_at_once <- 32

#' @export
solver_slopes.default <- function(solver, posterior, points) {
  system <- posterior$system
  slopes_with <- function(weights, points) {
    with_smoother(solver, solver$points, function(exact) {
      given <- list(system = system, weights = weights)
      krige_exactly(exact, given, points, system$theta, FALSE, ncol(points))[-1]
    })
  }
  explained <- over_new_points(
    solver, system, points,
    function(run, cross, solved) {
      do.call(cbind, lapply(slopes_with(solved, take_rows(points, run)), diag))
    },
    longest = most_slopes_at_once
  )
  prior <- point_variance(system$plan, system$theta, points, slopes = TRUE)
  c(solver_kriging(solver, posterior, points, TRUE)(system$theta), list(
    smoothed_slopes = slopes_with(posterior$weights, points),
    left_slopes = prior$slope - 2 * as.double(explained)
  ))
}

#' @export
solver_joint.default <- function(solver, system, points) {
  if (nrow(points) == 0) {
    return(matrix(0, 0, 0))
  }
  explained <- over_new_points(solver, system, points, function(run, cross, solved) {
    t(covariance_times(solver, system, points, solver$points, solved))
  })
  covariance_between(solver, system, points, points) - (explained + t(explained)) / 2
}

#' @export
solver_sampler.default <- function(solver, system, points, normals, conditional) {
  joint <- if (conditional) {
    solver_joint(solver, system, points)
  } else {
    covariance_between(solver, system, points, points)
  }
  function(jitter) {
    root <- tryCatch(chol(joint + diag(jitter, nrow(joint))), error = function(error) {
      abort("not_positive_definite", "the new points' covariance is not positive definite.")
    })
    crossprod(root, normals)
  }
}

#' @export
solver_correlated_sites.default <- function(solver, system, new, own, count) {
  ranks <- seq_len(count)
  found <- over_new_points(solver, system, new$points, function(run, cross, solved) {
    between <- solved * (system$nugget + system$variance)
    scores <- (between + tcrossprod(own$root, take_rows(new$root, run)))^2 * own$precision
    do.call(rbind, lapply(seq_along(run), function(point) {
      sites <- rep_len(utils::head(order(-scores[, point]), count), count)
      c(sites, between[sites, point])
    }))
  })
  list(site = found[, ranks, drop = FALSE], covariance = found[, -ranks, drop = FALSE])
}

# With w the shares and a = K(data, block) w, it is w' K(block, block) w - a' inverse(K) a.
#' @export
solver_block_variance.default <- function(solver, system, blocks, jitters) {
  size <- nrow(solver$points)
  as.double(unlist(lapply(column_runs(solver, length(blocks)), function(run) {
    cells <- vapply(blocks[run], FUN.VALUE = double(size + 1), function(block) {
      at <- rbind(solver$points, block$points)
      product <- covariance_times(solver, system, at, block$points, block$shares)
      c(sum(block$shares * product[-seq_len(size)]), product[seq_len(size)])
    })
    shared <- cells[-1, , drop = FALSE]
    pmax(cells[1, ] - colSums(shared * solver_solve(solver, system, shared)$solved), 0)
  })))
}

# nolint end

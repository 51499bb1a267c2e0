# Predictions and draws by Vecchia's approximation. Each new point is conditioned on its nearest
# points: twice as many as in the likelihood, since this is done only once.

# nolint start: object_name, object_length.

prediction_neighbours <- function(solver, available) min(2L * neighbour_count(solver), available)

diagonal_variance <- function(system) rep_len(system$nugget + system$variance, nrow(system$data))

#' @export
solver_kriging.gp_vecchia <- function(solver, posterior, points, variance) {
  system <- posterior$system
  size <- nrow(solver$points)
  count <- nrow(points)
  columns <- posterior$columns
  both <- rbind(solver$points, points)
  members <- nearest_members(
    both, vecchia_metric(solver, system), size, TRUE, prediction_neighbours(solver, size)
  )
  records <- as_records(
    solver, both, rbind(columns, matrix(0, count, ncol(columns))),
    c(diagonal_variance(system), double(count))
  )
  function(theta) {
    cells <- native_krige(
      records, ncol(points), members, describe_system(solver, system),
      describe_system(solver, system, theta), solver_place(solver)
    )
    prior <- point_variance(system$plan, theta, points)$value
    kriged_moments(matrix(cells, count, ncol(columns) + 1), prior)
  }
}

refuse_joint <- function() {
  bad_argument(
    "a fit by method = \"vecchia\" has no joint `cov` and no `gradient`. Set both to FALSE, and ",
    "use simulate() for joint draws."
  )
}

#' @export
solver_slopes.gp_vecchia <- function(solver, posterior, points) refuse_joint()

#' @export
solver_joint.gp_vecchia <- function(solver, system, points) refuse_joint()

# New points are drawn coarse to fine, each given its nearest observations and earlier draws.
#' @export
solver_sampler.gp_vecchia <- function(solver, system, points, normals, conditional) {
  metric <- vecchia_metric(solver, system)
  order <- ordered_rows(points, metric, "maxmin")
  given <- seq_len(conditional * nrow(solver$points))
  both <- rbind(solver$points[given, , drop = FALSE], points[order, , drop = FALSE])
  members <- nearest_members(
    both, metric, length(given), FALSE, prediction_neighbours(solver, nrow(both) - 1L)
  )
  description <- describe_system(solver, system)
  function(jitter) {
    # These sets are larger than the likelihood's, so the observations may need the jitter too.
    variance <- c(pmax(diagonal_variance(system)[given], jitter), rep(jitter, nrow(points)))
    records <- as_records(solver, both, NULL, variance)
    draws <- normals
    draws[order, ] <- native_draw_in_turn(
      records, ncol(points), members, description, normals, solver_place(solver)
    )
    draws
  }
}

# nolint end

# As solver_sampler() for the prior alone, at any number of points and for any solver's system.
prior_sampler <- function(system, points, normals) {
  settings <- c(list(precision = "double"), vecchia_settings(NULL, NULL))
  solver <- new_solver(list(points = points, centre = double(ncol(points)), settings = settings))
  solver$place <- place_at(device = "cpu")
  solver_sampler(solver, system, points, normals, FALSE)
}

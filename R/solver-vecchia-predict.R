# Predictions and draws by Vecchia's approximation. Each new point is conditioned on parcels of the
# observations (R/vecchia-parcels.R): twice as many as the likelihood has neighbours, since this is
# done only once.

# nolint start: object_name, object_length.

prediction_neighbours <- function(solver) 2L * neighbour_count(solver)

#' @export
solver_kriging.gp_vecchia <- function(solver, posterior, points, variance) {
  system <- posterior$system
  columns <- posterior$columns
  function(theta) {
    cells <- if (is.null(solver$borrowed) || nrow(points) == 0) {
      krige_by_parcels(solver, system, points, columns, theta)
    } else {
      share <- function(rows) list(points[rows, , drop = FALSE], columns, theta)
      do.call(rbind, ask_borrowed(solver, system, "krige_by_parcels", nrow(points), share))
    }
    kriged_moments(cells, point_variance(system$plan, theta, points)$value)
  }
}

# The columns kriged to each point, and then the variance explained.
krige_by_parcels <- function(solver, system, points, columns, theta = system$theta) {
  wanted <- new_points(solver, system, points, columns)
  whole <- describe_system(solver, system)
  target <- describe_system(solver, system, theta)
  count <- if (is.null(columns)) 0 else ncol(columns)
  rows_by_parcels(solver, wanted, count, count + 1, function(wanted, rows, place) {
    native_krige_by_parcels(wanted, rows, !is.null(columns), whole, target, place)
  })
}

variance_by_parcels <- function(solver, system, points) {
  prior <- point_variance(system$plan, system$theta, points %||% solver$points)$value
  kriged_moments(krige_by_parcels(solver, system, points, NULL), prior)$left
}

# The variance of the process at each of the solver's points given the others, without its noise.
left_out_variance <- function(solver, system) variance_by_parcels(solver, system, NULL)

#' @export
solver_slopes.gp_vecchia <- function(solver, posterior, points) {
  system <- posterior$system
  kriged <- solver_kriging(solver, posterior, points, TRUE)(system$theta)
  each <- ncol(posterior$columns) + 1
  wanted <- new_points(solver, system, points, posterior$columns)
  work <- function(wanted, rows, place) {
    native_slopes_by_parcels(wanted, rows, describe_system(solver, system))
  }
  cells <- rows_by_parcels(solver, wanted, each - 1, each * ncol(points), work)
  ends <- each * seq_len(ncol(points))
  prior <- point_variance(system$plan, system$theta, points, slopes = TRUE)
  c(kriged, list(
    smoothed_slopes = lapply(ends, function(end) cells[, (end - each + 1):(end - 1), drop = FALSE]),
    left_slopes = prior$slope - cells[, ends, drop = FALSE]
  ))
}

# The correlations are those of draws, and each point keeps the variance that it has alone.
#' @export
solver_joint.gp_vecchia <- function(solver, system, points) {
  count <- nrow(points)
  problem <- list(plan = system$plan, model = list(settings = list(precision = "double")))
  levels <- if (count > 0) jitter_levels(problem, system$theta, points)
  if (count == 0 || levels[[1]] == 0) {
    return(matrix(0, count, count))
  }
  draw <- draws_by_parcels(solver, system, points, prediction_neighbours(solver))
  joint <- with_jitter(levels[[1]], levels, function(jitter) {
    draw(t(draw(diag(count), jitter)), jitter)
  })$result
  scale <- sqrt(variance_by_parcels(solver, system, points) / diag(joint))
  (joint + t(joint)) * tcrossprod(scale) / 2
}

#' @export
solver_sampler.gp_vecchia <- function(solver, system, points, normals, conditional) {
  draw <- if (conditional) {
    draws_by_parcels(solver, system, points, neighbour_count(solver))
  } else {
    draws_from_prior(solver, system, points)
  }
  function(jitter) draw(normals, jitter)
}

# These two give a function of some normals and a jitter. New points are drawn coarse to fine, each
# given its nearest earlier ones, and here its parcels too.
draws_by_parcels <- function(solver, system, points, earlier) {
  in_draw_order(solver, system, points, earlier, function(points, members, place) {
    wanted <- new_points(solver, system, points, earlier = members)
    function(normals, jitter) {
      native_draw_by_parcels(wanted, jitter, describe_system(solver, system), normals, place)
    }
  })
}

draws_from_prior <- function(solver, system, points) {
  earlier <- prediction_neighbours(solver)
  in_draw_order(solver, system, points, earlier, function(points, members, place) {
    function(normals, jitter) {
      native_draw_in_turn(
        as_records(solver, points, NULL, jitter), ncol(points), members,
        describe_system(solver, system), normals, place
      )
    }
  })
}

in_draw_order <- function(solver, system, points, earlier, prepare) {
  metric <- vecchia_metric(solver, system)
  order <- ordered_rows(points, metric, "maxmin")
  points <- points[order, , drop = FALSE]
  members <- nearest_members(points, metric, 0L, FALSE, min(earlier, nrow(points) - 1L))
  draw <- prepare(points, members, place_for_sets(solver, nrow(points)))
  function(normals, jitter) {
    normals[order, ] <- draw(normals, jitter)
    normals
  }
}

# nolint end

# A worker is given this many points at a time, or as many as there are observations if that is
# more: it gets all of those each time, and keeps nothing.
points_in_round <- 2^18

# Calls `name(solver, system, ...)` on the borrowed workers, with the arguments `share(rows)` for
# each run of the `count` rows. A row stands for `each` points.
ask_borrowed <- function(solver, system, name, count, share, each = 1) {
  workers <- solver$borrowed
  settings <- c(solver$settings["precision"], vecchia_settings(NULL, NULL))
  settings$neighbours <- neighbour_count(solver)
  model <- list(
    points = solver$points, centre = solver$centre, settings = settings,
    layout = vecchia_metric(solver, system)
  )
  system <- system[matrix_fields]
  seats <- length(workers$seats)
  rounds <- ceiling(count * each / max(points_in_round, nrow(solver$points)) / seats)
  runs <- parallel::splitIndices(count, min(rounds * seats, count))
  report <- prediction_progress(count, rounds > 1)
  do.call(c, lapply(runs_of(length(runs), seats), function(own) {
    round <- runs[own]
    found <- ask_workers(workers, "worker_predict", lapply(seq_along(round), function(k) {
      list(workers$seats[[k]], model, name, c(list(system), share(round[[k]])))
    }))
    report(sum(lengths(round)))
    found
  }))
}

worker_predict <- function(seat, model, name, arguments) {
  solver <- new_solver(model)
  on.exit(release_parcels(solver))
  in_seat(seat, function() do.call(name, c(list(solver), arguments)))
}

# As draws_from_prior(), at any number of points and for any solver's system.
prior_sampler <- function(system, points) {
  settings <- c(list(precision = "double"), vecchia_settings(NULL, NULL))
  solver <- new_solver(list(points = points, centre = double(ncol(points)), settings = settings))
  solver$place <- place_at(device = "cpu")
  draws_from_prior(solver, system, points)
}

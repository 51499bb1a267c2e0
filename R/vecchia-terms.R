# The terms of a Vecchia fit whose additive parts see different inputs. No one set of neighbours
# suits them all, so each part is a process of its own, at its own distinct points.

has_unlike_parts <- function(plan) {
  parts <- Filter(function(leaves) !all(leaf_flag(plan, "is_added")[leaves]), summands_of(plan))
  length(unique(lapply(parts, columns_of, plan = plan))) > 1
}

# The exact method is taken for the whole, or for a part, if it takes no more seconds than this.
most_exact_term_seconds <- 5

# What the parts' errors share comes from this many fixed draws, and is uncertain by about 4%.
term_draws <- 256

# As solver_kriging() for each of the `parts`, which are sets of leaves.
kriged_parts <- function(solver, model, posterior, points, parts, variance) {
  system <- posterior$system
  plan <- system$plan
  if (exact_seconds(solver, plan) > most_exact_term_seconds) {
    return(kriged_additively(solver, posterior, points, parts, variance))
  }
  exact <- new_solver(replace(model, "settings", list(exact_settings)), plan)
  on.exit(solver_release(exact))
  posterior$weights <- solver_solve(exact, system, posterior$columns)$solved
  krige_parts(solver_kriging(exact, posterior, points, variance), system, parts)
}

exact_settings <- list(precision = "double", method = "exact")

# A `solver` and a `system` for one part, with the noise of its sites' weighted means.
part_process <- function(solver, system, leaves, noise) {
  plan <- sub_plan(system$plan, leaves)
  sites <- distinct_rows(solver$points, unique(plan$column))
  design <- indicator_design(sites$of, length(sites$first))
  variance <- 1 / drop(level_sums(design, cbind(1 / noise)))
  model <- list(
    points = take_rows(solver$points, sites$first), centre = 0 * solver$centre,
    known_sd = sqrt(variance), settings = exact_settings
  )
  own <- new_solver(model, plan)
  if (exact_seconds(own, plan) > most_exact_term_seconds / 50) {
    model$settings <- c(list(precision = "double"), vecchia_settings(NULL, NULL, TRUE))
    own <- new_solver(model, plan)
  }
  system <- list(
    plan = plan, theta = covariance_part(plan, system$theta), nugget = 0, variance = variance,
    data = matrix(0, design$count)
  )
  list(solver = own, system = system, design = design, leaves = leaves)
}

# A function that multiplies by the inverse covariance of Vecchia's plain approximation.
vecchia_preconditioner <- function(solver, system, noise) {
  settings <- c(list(precision = "double"), vecchia_settings(NULL, NULL, FALSE))
  settings$chosen_at <- list(
    theta = covariance_part(system$plan, system$theta), noise = stats::median(noise)
  )
  plain <- new_solver(list(points = solver$points, centre = solver$centre, settings = settings))
  arranged <- arrange_points(plain, system[c("plan", "theta")])
  records <- as_records(plain, solver$points, NULL, noise)[, arranged$order, drop = FALSE]
  engine <- native_vecchia(records, ncol(solver$points), arranged$members, solver_place(plain))
  on.exit(native_release(engine))
  last <- nrow(arranged$members)
  rows <- t(matrix(native_vecchia_regressions(engine, describe_system(plain, system), 0), last))
  if (anyNA(rows)) stop_singular()
  root <- list(
    level = matrix(arranged$order[pmax.int(t(arranged$members), 0L) + 1L], ncol = last),
    slope = cbind(-rows[, -last], 1) / sqrt(rows[, last]), count = nrow(rows)
  )
  function(columns) level_sums(root, design_times(root, columns))
}

# Preconditioned conjugate gradients, for each column.
solved_iteratively <- function(multiply, precondition, columns, tolerance) {
  by_column <- function(x, numbers) {
    x * rep(replace(numbers, !is.finite(numbers), 0), each = nrow(x))
  }
  solved <- 0 * columns
  direction <- precondition(columns)
  first <- left <- colSums(columns * direction)
  for (step in seq_len(most_solve_steps)) {
    if (all(left <= tolerance^2 * first)) {
      return(solved)
    }
    product <- multiply(direction)
    stride <- left / colSums(direction * product)
    solved <- solved + by_column(direction, stride)
    columns <- columns - by_column(product, stride)
    guess <- precondition(columns)
    before <- left
    left <- colSums(columns * guess)
    direction <- guess + by_column(direction, left / before)
  }
  warn("solve_not_converged", "the solve behind the terms did not converge, so they are rough.")
  solved
}

kriged_additively <- function(solver, posterior, points, parts, variance) {
  system <- posterior$system
  prior <- max(prior_variances(system$plan, system$theta, solver$points))
  noise <- pmax.int(rep_len(system$nugget + system$variance, nrow(solver$points)), 1e-8 * prior)
  processes <- lapply(
    summands_of(system$plan), part_process, solver = solver, system = system, noise = noise
  )
  on.exit(for (own in processes) solver_release(own$solver))
  multiply <- function(columns) {
    Reduce(init = noise * columns, x = processes, function(total, own) {
      by_site <- solver_multiply(own$solver, own$system, level_sums(own$design, columns))
      total + design_times(own$design, by_site)
    })
  }
  precondition <- vecchia_preconditioner(solver, system, noise)
  solve <- function(columns, tolerance) {
    solved_iteratively(multiply, precondition, columns, tolerance)
  }
  krige <- function(own, weights, variance = FALSE) {
    columns <- solver_multiply(own$solver, own$system, weights) + own$system$variance * weights
    given <- list(system = own$system, columns = columns, weights = weights)
    solver_kriging(own$solver, given, points, variance)(own$system$theta)
  }
  wanted <- match(lapply(parts, sort), lapply(processes, function(own) sort(own$leaves)))
  weights <- solve(posterior$columns, 1e-6)
  found <- lapply(processes[wanted], function(own) {
    krige(own, level_sums(own$design, weights), variance)
  })
  for (run in if (variance) runs_of(term_draws, most_solved_columns)) {
    errors <- shared_errors(processes, noise, run, solve)
    for (k in seq_along(wanted)) {
      missed <- krige(processes[[wanted[[k]]]], errors[[wanted[[k]]]])$smoothed
      found[[k]]$left <- found[[k]]$left + rowSums(missed^2) / term_draws
    }
  }
  stats::setNames(found, names(parts))
}

# By Matheron's rule: for a `run` of draws of the data, each part's weights if the other parts were
# known, less its weights as they are.
shared_errors <- function(processes, noise, run, solve) {
  signs <- function(rows, stream) {
    stream <- run[[1]] * (length(processes) + 1L) + stream
    matrix(native_fixed_signs(as.double(rows) * length(run), stream), rows)
  }
  noises <- sqrt(noise) * signs(length(noise), 0L)
  drawn <- Map(processes, seq_along(processes), f = function(own, stream) {
    points <- own$solver$points
    prior <- max(prior_variances(own$system$plan, own$system$theta, points), 1e-280)
    levels <- 10^c(-8, -6, -4) * prior
    sampler <- prior_sampler(own$system, points)
    normals <- signs(nrow(points), stream)
    draw <- function(jitter) sampler(normals, jitter)
    with_jitter(levels[[1]], levels, draw)$result
  })
  data <- Reduce(
    `+`, Map(function(own, draw) design_times(own$design, draw), processes, drawn), noises
  )
  weights <- solve(data, 1e-3)
  Map(processes, drawn, f = function(own, draw) {
    means <- draw + own$system$variance * level_sums(own$design, noises / noise)
    solver_solve(own$solver, own$system, means)$solved - level_sums(own$design, weights)
  })
}

# Maximises the likelihood. A result has `theta`, the `value` and `jitter` there, `converged` and a
# `message`. Several starts go to the `cluster`, if there is one that the solver leaves idle.

find_optimum <- function(problem, spaces, run, cluster = NULL) {
  problem$tolerance <- run_tolerance(run, problem)
  learnt <- learn_from_subset(problem, spaces, run, cluster)
  # Where some rows make a singular matrix, so do all.
  problem <- jittered(problem, learnt$jitter %||% 0)
  first <- learnt$spaces[[1]]
  solver_adapt(problem$solver, problem$plan, first$value)
  spreads <- !is.null(cluster) && !problem$solver$traits$spreads_likelihood
  best <- if (spreads && length(learnt$spaces) > 1) {
    ascend_on_workers(problem, learnt$spaces, learnt$curvature, run, cluster)
  } else {
    ascend_from_each(problem, learnt$spaces, learnt$curvature, run)
  }
  # An approximation is made again at the estimates, for as long as that changes it much.
  for (round in 1:3) {
    if (!is.null(exhausted(run, problem$model))) break
    if (!solver_adapt(problem$solver, problem$plan, best$theta)) break
    start <- exact_start(first, best$theta)
    best <- ascend_from(jittered(problem, best$jitter), start, learnt$curvature, run)
  }
  replace(best, "theta", list(with_usual_axes(problem$plan, spaces[[1]], best$theta)))
}

ascend_from_each <- function(problem, spaces, curvature, run) {
  found <- list()
  for (space in spaces) {
    found <- c(found, list(ascend_from(problem, space, curvature, run)))
    if (!is.null(exhausted(run, problem$model))) break
  }
  best_of(found)
}

# The coarse search, and an ascent from each of its starts.
ascend_from <- function(problem, space, curvature, run) {
  coarse <- with_problem_jitter(problem, space$value, function(problem) {
    starts <- coarse_starts(problem, space, function() seconds_left(run) > 0)
    count_evaluation(run, problem$model)
    list(search = start_search(problem, exact_start(space, starts[[1]])), others = starts[-1])
  })
  found <- list(ascend_until_done(coarse$result$search, curvature, run))
  for (theta in coarse$result$others) {
    if (!is.null(exhausted(run, problem$model))) break
    search <- restart_search(jittered(problem, coarse$jitter), exact_start(space, theta), run)
    found <- c(found, list(ascend_until_done(search, curvature, run)))
  }
  found[[which.max(vapply(found, function(own) own$value - own$handicap, 0))]]
}

restart_search <- function(problem, space, run) {
  count_evaluation(run, problem$model)
  with_problem_jitter(problem, space$value, function(problem) start_search(problem, space))$result
}

# An ascent that stalls is begun again, with more jitter if singular matrices were in its way.
ascend_until_done <- function(search, curvature, run) {
  for (attempt in 1:6) {
    problem <- search$problem
    model <- problem$model
    found <- ascend(search, if (attempt == 1) curvature, run)
    is_over <- found$converged || found$message == doubtful_ending || attempt == 6
    if (is_over || !is.null(exhausted(run, model))) break
    more <- if (found$met_singular) next_jitter(model$jitter, jitter_levels(problem, found$theta))
    # Where a fresh ascent gains nothing, rounding errors hide whatever is left.
    negligible <- max(1e-3, 100 * run_tolerance(run, problem) * nrow(model$points))
    if (is.null(more) && !found$met_failure && attempt > 1 && found$gain < negligible) {
      found[c("converged", "message", "is_rough")] <-
        list(TRUE, "no gain beyond rounding error", TRUE)
      break
    }
    problem <- jittered(problem, more %||% model$jitter)
    search <- restart_search(problem, exact_start(search$space, found$theta), run)
  }
  if (found$is_rough) follow_gradient(search, found, run) else found
}

# Maximises the likelihood. A result has `theta`, the `value` and `jitter` there, `converged` and a
# `message`. Several starts go to the `cluster`, if there is one that the solver leaves idle.

find_optimum <- function(problem, spaces, budget, cluster = NULL) {
  problem$tolerance <- search_tolerance(budget, problem)
  learnt <- learn_from_subset(problem, spaces, budget, cluster)
  # Where some rows make a singular matrix, so do all.
  problem <- jittered(problem, learnt$jitter %||% 0)
  first <- learnt$spaces[[1]]
  solver_adapt(problem$solver, problem$plan, first$value)
  spreads <- !is.null(cluster) && !problem$solver$traits$spreads_likelihood
  best <- if (spreads && length(learnt$spaces) > 1) {
    ascend_on_workers(problem, learnt$spaces, learnt$curvature, budget, cluster)
  } else {
    ascend_from_each(problem, learnt$spaces, learnt$curvature, budget)
  }
  # An approximation is made again at the estimates, for as long as that changes it much.
  for (round in 1:3) {
    if (!is.null(exhausted(budget, problem$model))) break
    if (!solver_adapt(problem$solver, problem$plan, best$theta)) break
    start <- exact_start(first, best$theta)
    best <- ascend_from(jittered(problem, best$jitter), start, learnt$curvature, budget)
  }
  replace(best, "theta", list(with_usual_axes(problem$plan, spaces[[1]], best$theta)))
}

ascend_from_each <- function(problem, spaces, curvature, budget) {
  found <- list()
  for (space in promising_spaces(problem, spaces, budget)) {
    found <- c(found, list(ascend_from(problem, space, curvature, budget)))
    if (!is.null(exhausted(budget, problem$model))) break
  }
  best_of(found)
}

# The coarse search, an ascent from each of its starts, and then the rivals of the best.
ascend_from <- function(problem, space, curvature, budget) {
  coarse <- with_problem_jitter(problem, space$value, function(problem) {
    starts <- coarse_starts(problem, space, function() seconds_left(budget) > 0)
    count_evaluation(budget, problem$model)
    list(
      search = start_search(problem, exact_start(space, starts[[1]])), others = starts[-1],
      floor = attr(starts, "floor")
    )
  })
  climb <- function(theta) {
    search <- restart_search(jittered(problem, coarse$jitter), exact_start(space, theta), budget)
    ascend_until_done(search, curvature, budget)
  }
  found <- list(ascend_until_done(coarse$result$search, curvature, budget))
  for (theta in coarse$result$others) {
    if (!is.null(exhausted(budget, problem$model))) break
    found <- c(found, list(climb(theta)))
  }
  best <- found[[which.max(vapply(found, function(own) own$value - own$handicap, 0))]]
  best_among_rivals(problem, space, best, coarse$result$floor, budget, climb)
}

restart_search <- function(problem, space, budget) {
  count_evaluation(budget, problem$model)
  with_problem_jitter(problem, space$value, function(problem) start_search(problem, space))$result
}

# An ascent that stalls is begun again, with more jitter if singular matrices were in its way.
ascend_until_done <- function(search, curvature, budget) {
  for (attempt in 1:6) {
    problem <- search$problem
    model <- problem$model
    found <- ascend(search, if (attempt == 1) curvature, budget)
    is_over <- found$converged || found$is_doubtful || attempt == 6
    if (is_over || !is.null(exhausted(budget, model))) break
    more <- if (found$met_singular) next_jitter(model$jitter, jitter_levels(problem, found$theta))
    # Where a fresh ascent gains nothing, rounding errors hide whatever is left.
    negligible <- max(1e-3, 100 * search_tolerance(budget, problem) * nrow(model$points))
    if (is.null(more) && !found$met_failure && attempt > 1 && found$gain < negligible) {
      found[c("converged", "message", "is_rough")] <-
        list(TRUE, "no gain beyond rounding error", TRUE)
      break
    }
    problem <- jittered(problem, more %||% model$jitter)
    search <- restart_search(problem, exact_start(search$space, found$theta), budget)
  }
  if (found$is_rough) follow_gradient(search, found, budget) else found
}

# One ascent from each start, on the workers of a cluster.

ascend_on_workers <- function(problem, spaces, curvature, budget, cluster) {
  workers <- new_workers(cluster)
  limits <- as.list(budget)
  limits$bar <- limits$search <- NULL
  limits$max_evaluations <- ceiling(budget$max_evaluations / length(spaces))
  rows <- nrow(problem$model$points)
  # A round at a time, so that a worker's death does not lose the rounds before.
  results <- list()
  for (round in runs_of(length(spaces), length(cluster))) {
    limits$max_seconds <- seconds_left(budget)
    jobs <- Map(function(seat, space) {
      list(seat, problem$model, problem$plan, space, curvature, limits)
    }, workers$seats[seq_along(round)], spaces[round])
    results <- c(results, ask_workers(workers, "worker_ascend", jobs))
    budget$search <- new_search(problem, exact_start(spaces[[1]], best_of(results)$theta))
    if (seconds_left(budget) <= 0) break
  }
  add_evaluations(budget, rows, sum(vapply(results, `[[`, 0L, "evaluations")))
  best_of(results)
}

worker_ascend <- function(seat, model, plan, space, curvature, limits) {
  problem <- new_problem(model, plan)
  on.exit(solver_release(problem$solver))
  budget <- list2env(limits, parent = emptyenv())
  budget$began <- elapsed_seconds()
  budget$counts <- list()
  found <- in_seat(seat, function() ascend_from(problem, space, curvature, budget))
  c(found, list(evaluations = evaluations_on(budget, nrow(model$points))))
}

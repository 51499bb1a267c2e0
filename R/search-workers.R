# One ascent from each start, on the workers of a cluster.

ascend_on_workers <- function(problem, spaces, curvature, run, cluster) {
  workers <- new_workers(cluster)
  limits <- as.list(run)
  limits$bar <- limits$search <- NULL
  limits$max_evaluations <- ceiling(run$max_evaluations / length(spaces))
  rows <- nrow(problem$model$points)
  # A round at a time, so that a worker's death does not lose the rounds before.
  results <- list()
  for (round in runs_of(length(spaces), length(cluster))) {
    limits$max_seconds <- seconds_left(run)
    jobs <- Map(function(seat, space) {
      list(seat, problem$model, problem$plan, space, curvature, limits)
    }, workers$seats[seq_along(round)], spaces[round])
    results <- c(results, ask_workers(workers, "worker_ascend", jobs))
    run$search <- new_search(problem, exact_start(spaces[[1]], best_of(results)$theta))
    if (seconds_left(run) <= 0) break
  }
  add_evaluations(run, rows, sum(vapply(results, `[[`, 0L, "evaluations")))
  best_of(results)
}

worker_ascend <- function(seat, model, plan, space, curvature, limits) {
  problem <- new_problem(model, plan, new_solver(model))
  on.exit(solver_release(problem$solver))
  run <- list2env(limits, parent = emptyenv())
  run$began <- elapsed_seconds()
  run$counts <- list()
  found <- in_seat(seat, function() ascend_from(problem, space, curvature, run))
  c(found, list(evaluations = evaluations_on(run, nrow(model$points))))
}

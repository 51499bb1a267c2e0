# A fit of some of another's rows, or of some of its trend, from that fit's parameters. It can give
# its likelihood and predict at a design, but its formulas and data are still the other's.
refitted <- function(fit, model, optimize) {
  model$layout <- fit$model$layout
  problem <- new_problem(model, fit$plan, gives_way = TRUE)
  on.exit(solver_release(problem$solver))
  space <- c(fit$space, list(value = fit$theta, automatic = logical(length(fit$theta))))
  budget <- new_budget(list(progress = FALSE), model, 1)
  fit <- estimated(fit, problem, list(space), budget, optimize && any(space$free), NULL)
  on.exit()
  finished_fit(fit, problem$solver)
}

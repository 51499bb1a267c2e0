# An observation says how the response depends on the process. A model holds one as plain data, and
# its class chooses the methods here. They ask a solver for everything large.

# Its own parameters, in the form of covariance_parameters() and covariance_ranges() together.
# `given` is a list of the user's values.
observation_parameters <- function(model, given) {
  UseMethod("observation_parameters", model$observation)
}

# The size of the process that the response suggests.
process_spread <- function(model) UseMethod("process_spread", model$observation)

# The solver's `system` at theta, if that is known without solving anything, or else NULL.
problem_system <- function(problem, theta) UseMethod("problem_system", problem$model$observation)

# An evaluation: the log likelihood's `value` at `theta`, with the trend `beta` at its best, and
# the solver's `system`. If scaling every magnitude by one `factor` has a known best, `rescaled`
# gives that and the `value` there.
evaluate_problem <- function(problem, theta) {
  UseMethod("evaluate_problem", problem$model$observation)
}

# The `slopes` by each element of theta. If `information` is wanted and cheap, also that: a
# positive guess at the negative Hessian. `wanted` names arguments of gp_loglik() that are data, and
# the list `by_data` has the derivative by each cell of those that it can give.
problem_gradient <- function(problem, evaluation, information = FALSE, wanted = character()) {
  UseMethod("problem_gradient", problem$model$observation)
}

# The fields that a fit keeps, from which every later question is answered. With F the trend, r the
# residuals from it and K the covariance of the observations:
#
#   weights        inverse(K) r
#   beta_root      a matrix whose outer product is the covariance of beta
#   trend_weights  inverse(K) F beta_root
problem_solution <- function(problem, evaluation) {
  UseMethod("problem_solution", problem$model$observation)
}

# The solver's `posterior` for a fit. Its columns are r and F beta_root.
fit_posterior <- function(fit) UseMethod("fit_posterior", fit$model$observation)

# A list of the values of its own parameters, as gp_parameters() gives them.
observation_values <- function(model, values) UseMethod("observation_values", model$observation)

# Whether a fit's fields of its own, which may have come from a file, are fit to use.
observation_is_sound <- function(fit) UseMethod("observation_is_sound", fit$model$observation)

covariance_part <- function(plan, theta) theta[seq_along(plan$parameters$name)]
observation_part <- function(plan, theta) theta[-seq_along(plan$parameters$name)]

parameters_at <- function(model, plan, theta, beta) {
  c(
    list(covariance = with_values(plan$covariance, plan$parameters, covariance_part(plan, theta))),
    observation_values(model, observation_part(plan, theta)), list(beta = beta)
  )
}

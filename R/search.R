# A search is a problem seen as a function of an unbounded vector. It is an environment, which keeps
# the `latest` evaluation and the `best`. A point where the matrix cannot be factored, or where the
# value or its gradient overflows, has failed: its evaluation has an `error` and the value -Inf.
# A value includes the model's log prior.

new_search <- function(problem, space) {
  chart <- new_chart(space, problem$model$settings$precision)
  list2env(list(problem = problem, space = space, chart = chart), parent = emptyenv())
}

# A search that has been evaluated at its start, which must not fail.
start_search <- function(problem, space) {
  search <- new_search(problem, space)
  evaluation <- evaluate_at(search, locate(search, to_chart(search$chart, space$value))$theta)
  if (!is.null(evaluation$error)) stop(evaluation$error)
  search
}

failed_at <- function(theta, error) list(theta = theta, value = -Inf, error = error)

overflow_error <- function(what) {
  tryCatch(
    abort("not_positive_definite", "the ", what, " overflows at these parameters."),
    gpugp_error = identity
  )
}

try_evaluation <- function(problem, theta) {
  evaluation <- tryCatch(
    evaluate_problem(problem, theta),
    gpugp_not_positive_definite = function(error) failed_at(theta, error)
  )
  if (length(all_priors(problem$model)) > 0 && is.null(evaluation$error)) {
    evaluation$value <- evaluation$value + log_prior(problem$model$prior, theta) +
      sum(evaluation$log_trend_prior)
    evaluation$rescaled <- NULL
  }
  is_sound <- !is.null(evaluation$error) || is.finite(evaluation$value)
  if (is_sound) evaluation else failed_at(theta, overflow_error("log likelihood"))
}

# The parameters at the nearest point inside the bounds, and how far outside `par` is.
locate <- function(search, par) {
  chart <- search$chart
  inside <- pmin.int(pmax.int(par, chart$least), chart$most)
  list(theta = from_chart(chart, inside, search$space$value), outside = as.vector(par - inside))
}

evaluate_at <- function(search, theta) {
  if (!identical(search$latest$theta, theta)) {
    latest <- try_evaluation(search$problem, theta)
    search$latest <- latest
    if (latest$value > (search$best$value %||% -Inf)) {
      search$runner_up <- search$best
      search$best <- latest
    }
  }
  search$latest
}

# The evaluation, and unless it has failed the `descent`: the gradient of minus the log likelihood
# in the chart. On request it also has the `information` there, where that is cheap.
differentiate_at <- function(search, theta, information = FALSE) {
  evaluation <- evaluate_at(search, theta)
  if (!is.null(evaluation$error) || !is.null(evaluation$descent)) {
    return(evaluation)
  }
  found <- problem_gradient(search$problem, evaluation, information)
  prior <- search$problem$model$prior
  if (!is.null(prior)) {
    own <- prior_slopes(prior, search$space, theta)
    found$slopes <- found$slopes + own$slopes
    if (!is.null(found$information)) {
      found$information <- found$information + diag(own$curvature, length(theta))
    }
  }
  at <- search$chart$at
  slopes <- chart_slopes(search$chart, theta)
  evaluation$is_doubtful <- found$is_doubtful
  evaluation$descent <- -found$slopes[at] * slopes
  if (!all(is.finite(evaluation$descent))) {
    evaluation <- failed_at(theta, overflow_error("gradient"))
    if (identical(search$best$theta, theta)) search$best <- search$runner_up
  } else if (!is.null(found$information)) {
    evaluation$information <- found$information[at, at, drop = FALSE] * tcrossprod(slopes)
  }
  search$latest <- evaluation
  evaluation
}

# What gp_parameters() would give at the best point so far.
best_parameters <- function(search) {
  best <- search$best %||% list(theta = search$space$value)
  parameters_at(search$problem$model, search$problem$plan, best$theta, best$beta)
}

#' A Gaussian-process objective for optim()
#'
#' Uploads the data once, and returns the negative log likelihood and its gradient as functions of
#' the logarithms of the free parameters. `fn` costs one Cholesky factorisation. `gr` at the same
#' point reuses that factor, and costs two more.
#'
#' The functions are safe for optimisers that ignore bounds or take wild steps. Outside the bounds
#' they give the value at the nearest point inside, plus `n` times the squared distance to it. Where
#' the matrix cannot be factored they give a finite value, well above that at the start. The start
#' itself must factor. Values that you leave out come from a coarse search, which takes about eight
#' factorisations.
#'
#' An objective can be saved or sent to a worker, and uploads its data again there.
#'
#' @inheritParams gp_loglik
#' @param covariance A [covariance][covariances]. Its values are starts, and `NULL` ones come from
#'   the data.
#' @param noise_sd A start for the noise's standard deviation. With 0 the model interpolates, and
#'   the noise is no parameter.
#' @param fixed Names of parameters to hold at their given values, besides the constructors' own.
#' @param lower,upper Named bounds, on the natural scale, in place of those chosen from the data.
#' @return A list of
#' * `par`: the start, as named logarithms;
#' * `fn(par)` and `gr(par)`;
#' * `lower` and `upper`, also logarithms;
#' * `unpack(par)`, which gives a list of `covariance`, `noise_sd` and `beta` at the nearest point
#'   inside the bounds.
#' @examples
#' x <- matrix(runif(200), ncol = 2)
#' y <- sin(5 * x[, 1]) + x[, 2] + rnorm(100, sd = 0.1)
#' objective <- gp_objective(x, y, cov_matern52())
#' best <- optim(objective$par, objective$fn, objective$gr, method = "BFGS")
#' objective$unpack(best$par)
#' @export
gp_objective <- function(x, y, covariance, noise_sd = NULL, trend = NULL, reml = FALSE,
                         known_sd = NULL, fixed = NULL, lower = NULL, upper = NULL, ...) {
  model <- model_from_arguments(x, y, trend, known_sd, reml, ...)
  if (nrow(model$points) == 0) bad_argument("`x` has no rows.")
  plan <- plan_covariance(covariance, model$inputs)
  search <- new_search(model, plan, search_space(model, plan, noise_sd, fixed, lower, upper))
  as_objective(start_search(search))
}

# A model with the parameters to vary, and the latest evaluation.
new_search <- function(model, plan, space) {
  list2env(list(format = 1L, model = model, plan = plan, space = space), parent = emptyenv())
}

# Saved objectives hold these closures as they are, so the functions that they call keep their names.
as_objective <- function(search) {
  force(search)
  list(
    par = free_logs(search$space, "value"),
    fn = function(par) objective_value(search, par),
    gr = function(par) objective_gradient(search, par),
    lower = free_logs(search$space, "lower"),
    upper = free_logs(search$space, "upper"),
    unpack = function(par) objective_parameters(search, par)
  )
}

free_logs <- function(space, field) stats::setNames(log(space[[field]]), space$name)[space$free]

# The parameters at the nearest point inside the bounds, and how far outside `par` is.
locate <- function(search, par) {
  check_format(search$format, "objective")
  space <- search$space
  free <- space$free
  par <- check_finite(check_numeric(par, "par", sum(free)), "par")
  if (setequal(names(par), space$name[free])) par <- par[space$name[free]]
  # Even with no bounds, squares and reciprocals must stay finite.
  reach <- if (search$model$settings$precision == "single") 40 else 300
  inside <- pmin.int(pmax.int(par, log(space$lower[free]), -reach), log(space$upper[free]), reach)
  list(theta = replace(space$value, free, exp(inside)), outside = as.vector(par - inside))
}

evaluate_at <- function(search, theta) {
  if (!identical(search$latest$theta, theta)) {
    evaluation <- tryCatch(
      evaluate_model(search$model, search$plan, theta),
      gpugp_not_positive_definite = function(error) list(error = error)
    )
    evaluation$theta <- theta
    search$latest <- evaluation
  }
  search$latest
}

objective_value <- function(search, par) {
  at <- locate(search, par)
  evaluation <- evaluate_at(search, at$theta)
  value <- if (is.null(evaluation$error)) -evaluation$value else search$failure_value
  value + nrow(search$model$points) * sum(at$outside^2)
}

objective_gradient <- function(search, par) {
  at <- locate(search, par)
  evaluation <- evaluate_at(search, at$theta)
  if (is.null(evaluation$slopes)) {
    slopes <- if (is.null(evaluation$error)) {
      model_gradient(search$model, search$plan, at$theta, evaluation)
    }
    search$latest$slopes <- if (length(slopes) > 0 && all(is.finite(slopes))) {
      slopes
    } else {
      0 * at$theta
    }
  }
  free <- search$space$free
  inside <- -(search$latest$slopes * at$theta)[free] * (at$outside == 0)
  stats::setNames(inside + 2 * nrow(search$model$points) * at$outside, search$space$name[free])
}

objective_parameters <- function(search, par) {
  theta <- locate(search, par)$theta
  evaluation <- if (ncol(search$model$trend) > 0) evaluate_at(search, theta)
  if (!is.null(evaluation$error)) stop(evaluation$error)
  parameters_at(search$plan, theta, evaluation$beta)
}

parameters_at <- function(plan, theta, beta) {
  last <- length(theta)
  list(
    covariance = with_values(plan$covariance, plan$parameters, theta[-last]),
    noise_sd = theta[[last]], beta = beta
  )
}

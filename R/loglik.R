#' Log marginal likelihood of a Gaussian process
#'
#' The log density of `y`, with all its constants, under a Gaussian process plus independent noise,
#' or with the process integrated out for another [family][gp_families].
#' It never adds jitter: a matrix that cannot be factored, or only by an accident of rounding,
#' raises `gpugp_not_positive_definite`. To evaluate it many times on the same data, use
#' [gp_objective()]. To make it part of a larger model, use it inside [gpu_gradient()].
#'
#' @inheritParams gp_cov
#' @param x Points, one in each row: a vector, matrix, numeric data frame or `gpu_matrix`.
#' @param y An observation for each point, in any form that the `family` takes.
#' @param noise_sd The noise's standard deviation, which may be 0. Only for a `family` that has one.
#' @param family How the response depends on the process: see [gp_families].
#' @param approximation How a `family`'s likelihood integrates the process out: `"auto"`, which is
#'   accurate, or `"laplace"`. See [gp_families]. A Gaussian likelihood is exact with either.
#' @param weights As in [stats::lm()] and [stats::glm()]: a Gaussian row's noise is
#'   `noise_sd / sqrt(weights)`, and a binomial proportion's weight is its number of trials.
#' @param offset A known part of each row's mean, or of its linear predictor.
#' @param shape The `Gamma` family's shape; in a search, a start for it.
#' @param trend A design matrix. The mean is `trend %*% beta`, with `beta` at its generalised
#'   least-squares estimate. Without one the mean is zero.
#' @param reml Whether to use the restricted likelihood, as `nlme::gls()` defines it.
#' @param gradient Whether to attach the gradient.
#' @param known_sd Each row's known error, added to the noise in variance.
#' @param ... `precision`: `"double"` or `"single"`. Single precision suits cards with slow or no
#'   double precision, and needs a well-conditioned matrix: a `noise_sd` above about a hundredth of
#'   `sigma`, and more for many rows. [gp_fit()] refuses where it is not enough. Also `method`,
#'   `neighbours`, `ordering`, `latent` and `cluster`, for [large data][gp_vecchia].
#' @return A number. The attribute `"gradient"` is on the natural scale, ordered as
#'   `coef(covariance)` and then `noise_sd` or the family's own parameter. With a trend, the
#'   attribute `"beta"` is its estimate.
#' @examples
#' x <- seq(0, 1, length.out = 50)
#' y <- sin(6 * x) + rnorm(50, sd = 0.1)
#' gp_loglik(x, y, cov_matern52(1, 0.3), noise_sd = 0.1, gradient = TRUE)
#' @export
gp_loglik <- function(x, y, covariance, noise_sd, trend = NULL, reml = FALSE, gradient = FALSE,
                      known_sd = NULL, ..., family = "gaussian", weights = NULL, offset = NULL,
                      shape = NULL, approximation = "auto") {
  check_flag(gradient, "gradient")
  if (missing(noise_sd)) noise_sd <- NULL
  tracked <- untrack_likelihood(environment())
  by_row <- list(known_sd = known_sd, weights = weights, offset = offset)
  problem <- problem_from_arguments(
    x, y, covariance, trend, by_row, reml, family, ..., approximation = approximation
  )
  on.exit(solver_release(problem$solver))
  parameters <- given_parameters(problem, list(noise_sd = noise_sd, shape = shape))
  problem <- improved_problem(problem, parameters$value)
  if (length(tracked) > 0) {
    on.exit()
    return(tracked_likelihood(tracked, problem, parameters))
  }
  theta <- parameters$value
  found <- list(value = 0, slopes = 0 * theta)
  if (nrow(problem$model$points) > 0) {
    found <- reporting_best(
      value_and_slopes(problem, theta, gradient),
      function() parameters_at(problem$model, problem$plan, theta, NULL)
    )
  }
  slopes <- if (gradient) stats::setNames(found$slopes, parameters$name)[parameters$shown]
  structure(found$value, gradient = slopes, beta = found$beta)
}

value_and_slopes <- function(problem, theta, gradient) {
  evaluation <- evaluate_problem(problem, theta)
  c(evaluation, if (gradient) problem_gradient(problem, evaluation))
}

# The `name` and `value` of every parameter, and whether its derivative is `shown`.
given_parameters <- function(problem, given) {
  parameters <- check_complete(problem$plan$parameters)
  own <- own_parameters(problem, given)
  for (name in own$name[is.na(own$value)]) bad_argument("`", name, "` needs a value.")
  all <- Map(c, parameters[c("name", "kind", "value")], own[c("name", "kind", "value")])
  check_representable(all, place_at(problem$model$settings$precision, "cpu"))
  c(all, list(shown = c(parameters$free, rep(TRUE, length(own$name)))))
}

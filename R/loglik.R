#' Log marginal likelihood of a Gaussian process
#'
#' The log density of `y`, with all its constants, under a Gaussian process plus independent noise.
#' It never adds jitter: a matrix that cannot be factored raises `gpugp_not_positive_definite`. To
#' evaluate it many times on the same data, use [gp_objective()].
#'
#' @inheritParams gp_cov
#' @param x Points, one in each row: a vector, matrix, numeric data frame or `gpu_matrix`.
#' @param y An observation for each point.
#' @param noise_sd The noise's standard deviation, which may be 0.
#' @param trend A design matrix. The mean is `trend %*% beta`, with `beta` at its generalised
#'   least-squares estimate. Without one the mean is zero.
#' @param reml Whether to use the restricted likelihood, as `nlme::gls()` defines it.
#' @param gradient Whether to attach the gradient.
#' @param known_sd Each row's known error, added to the noise in variance.
#' @param ... `precision`: `"double"` or `"single"`. Single precision suits cards with slow or no
#'   double precision, and needs a well-conditioned matrix: a `noise_sd` above about a hundredth of
#'   `sigma`. Also `method`, `neighbours`, `ordering` and `cluster`, for [large data][gp_vecchia].
#' @return A number. The attribute `"gradient"` is on the natural scale, ordered as
#'   `coef(covariance)` and then `noise_sd`. With a trend, the attribute `"beta"` is its estimate.
#' @examples
#' x <- seq(0, 1, length.out = 50)
#' y <- sin(6 * x) + rnorm(50, sd = 0.1)
#' gp_loglik(x, y, cov_matern52(1, 0.3), noise_sd = 0.1, gradient = TRUE)
#' @export
gp_loglik <- function(x, y, covariance, noise_sd, trend = NULL, reml = FALSE, gradient = FALSE,
                      known_sd = NULL, ...) {
  check_flag(gradient, "gradient")
  model <- model_from_arguments(x, y, trend, known_sd, reml, ...)
  on.exit(release_model(model))
  plan <- plan_covariance(covariance, model$inputs)
  parameters <- check_complete(plan$parameters)
  check_representable(parameters, place_at(model$settings$precision, "cpu"))
  theta <- unname(c(parameters$value, check_non_negative(noise_sd, "noise_sd")))
  evaluation <- evaluate_model(model, plan, theta)
  slopes <- if (gradient) {
    all <- stats::setNames(
      model_gradient(model, plan, theta, evaluation), c(parameters$name, "noise_sd")
    )
    all[c(parameters$free, TRUE)]
  }
  structure(evaluation$value, gradient = slopes, beta = evaluation$beta)
}

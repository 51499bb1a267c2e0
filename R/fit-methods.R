#' Parameters, likelihood and residuals of a fit
#'
#' The usual methods for a [gp_fit()].
#'
#' The covariance of the covariance's parameters and `noise_sd` is the inverse of the observed
#' information, from differences of the analytic gradient. That takes two evaluations for each
#' parameter, the first time that it is needed. It is `NA` for a parameter that is on a bound or
#' that the data do not determine. The trend's is that of generalised least squares, and the two
#' are uncorrelated. `confint()` gives Wald intervals, on the log scale for positive parameters.
#'
#' `logLik()` counts `df` and `nobs` as `nlme::gls()` does. `fitted()` is the trend plus the
#' process, so `residuals()` estimate the noise; for checking a model, those of [gp_loo()] are
#' better.
#'
#' @param object,fit,x,formula A fit from [gp_fit()].
#' @param which `"all"`, `"covariance"`, `"noise"` or `"trend"`.
#' @param parm Names or numbers of coefficients; by default, all.
#' @param level The intervals' coverage.
#' @param type `"response"`; `"loo"` for the errors of leave-one-out predictions; or
#'   `"standardized"` for those divided by their standard deviations.
#' @param use.fallback Ignored; for R's generic.
#' @param ... Must be empty.
#' @return `coef()`: the covariance's free parameters, `noise_sd` if it is free, and then the
#'   trend's, as `trend.<name>`. `gp_parameters()`: a list of `covariance`, `noise_sd` and `beta`.
#'   `sigma()`: `noise_sd`. The others: what they give for [stats::lm()], where `terms()` and
#'   `model.frame()` cover the variables of both formulas.
#' @examples
#' fit <- gp_fit(log(Ozone) ~ Temp + Wind, airquality)
#' coef(fit)
#' confint(fit)
#' gp_parameters(fit)
#' AIC(fit, lm(log(Ozone) ~ Temp + Wind, airquality))
#' @name gp_fit-methods
NULL

#' @rdname gp_fit-methods
#' @export
gp_parameters <- function(fit) parameters_at(check_fit(fit)$plan, fit$theta, fit$beta)

trend_names <- function(model) paste0("trend.", colnames(model$trend), recycle0 = TRUE)

# Whether each coefficient belongs to `which`.
is_among <- function(fit, which) {
  which <- check_choice(which, "which", c("all", "covariance", "noise", "trend"))
  own <- ifelse(fit$space$kind == "noise_sd", "noise", "covariance")[fit$space$free]
  which == "all" | which == c(own, rep("trend", length(fit$beta)))
}

#' @rdname gp_fit-methods
#' @export
coef.gp_fit <- function(object, which = "all", ...) {
  check_no_dots(...)
  free <- check_fit(object)$space$free
  values <- c(object$theta[free], object$beta)
  names(values) <- c(object$space$name[free], trend_names(object$model))
  values[is_among(object, which)]
}

#' @rdname gp_fit-methods
#' @export
vcov.gp_fit <- function(object, which = "all", ...) {
  check_no_dots(...)
  names <- names(coef(object))
  wanted <- is_among(object, which)
  is_trend <- is_among(object, "trend")
  result <- matrix(0, length(names), length(names), dimnames = list(names, names))
  result[is_trend, is_trend] <- tcrossprod(object$beta_root)
  if (any(wanted & !is_trend)) {
    values <- object$theta[object$space$free]
    result[!is_trend, !is_trend] <- log_covariance(object) * tcrossprod(values)
  }
  result[wanted, wanted, drop = FALSE]
}

# The covariance of the logarithms of the free parameters.
log_covariance <- function(fit) {
  model <- fit$model
  if (is.null(model$log_covariance)) {
    inside <- fit$space$free & is.na(bound_reached(fit))
    result <- matrix(NA_real_, length(inside), length(inside))
    if (any(inside)) {
      claim_engine(model)
      if (is_vecchia(model)) on.exit(release_model(model))
      curvature <- function() log_curvature(model, fit$plan, fit$theta, inside, central = TRUE)
      result[inside, inside] <- tryCatch(
        invert_information(with_room(model, curvature)),
        gpugp_not_positive_definite = function(error) NA
      )
    }
    model$log_covariance <- result[fit$space$free, fit$space$free, drop = FALSE]
  }
  model$log_covariance
}

# Parameters along which the likelihood is flat, or curves upwards, get NA.
invert_information <- function(information) {
  result <- NA * information
  if (!all(is.finite(information))) {
    return(result)
  }
  parts <- eigen(information, symmetric = TRUE)
  flat <- parts$values < 1e-4
  known <- rowSums(parts$vectors[, flat, drop = FALSE]^2) < 1e-2
  root <- t(parts$vectors[known, !flat, drop = FALSE]) / sqrt(parts$values[!flat])
  result[known, known] <- crossprod(root)
  result
}

#' @rdname gp_fit-methods
#' @export
confint.gp_fit <- function(object, parm, level = 0.95, ...) {
  check_no_dots(...)
  estimate <- coef(object)
  at <- seq_along(estimate)
  if (!missing(parm)) {
    at <- if (is.character(parm)) match(parm, names(estimate)) else at[parm]
    if (anyNA(at)) stop_unknown_parameters("parm", parm[is.na(at)], names(estimate))
  }
  tails <- (1 + c(-1, 1) * check_level(level)) / 2
  positive <- !is_among(object, "trend")[at]
  reach <- outer(standard_errors(object, any(positive))[at], stats::qnorm(tails))
  estimate <- estimate[at]
  limits <- estimate + reach
  limits[positive, ] <- (estimate * exp(reach / estimate))[positive, ]
  percentages <- format(100 * tails, trim = TRUE, scientific = FALSE, digits = 3)
  dimnames(limits) <- list(names(estimate), paste(percentages, "%"))
  limits
}

# Without `all`, only the trend's, which cost nothing.
standard_errors <- function(fit, all = TRUE) {
  which <- if (all) "all" else "trend"
  errors <- NA_real_ * coef(fit)
  replace(errors, is_among(fit, which), sqrt(diag(vcov.gp_fit(fit, which))))
}

#' @rdname gp_fit-methods
#' @importFrom stats sigma
#' @export
sigma.gp_fit <- function(object, ...) check_fit(object)$theta[[length(object$theta)]]

#' @rdname gp_fit-methods
#' @export
logLik.gp_fit <- function(object, ...) {
  check_no_dots(...)
  size <- nobs.gp_fit(object)
  structure(
    object$loglik,
    nall = size, nobs = size - object$model$reml * length(object$beta), df = length(coef(object)),
    class = "logLik"
  )
}

#' @rdname gp_fit-methods
#' @importFrom stats nobs
#' @export
nobs.gp_fit <- function(object, use.fallback = FALSE, ...) { # nolint: object_name.
  check_no_dots(...)
  nrow(check_fit(object)$model$points)
}

observed <- function(fit) stats::setNames(fit$model$y + fit$offset, row.names(fit$data))

# The posterior mean of each row's noise.
noise_estimates <- function(fit) (fit$nugget + fit$model$known_sd^2) * fit$weights

#' @rdname gp_fit-methods
#' @export
fitted.gp_fit <- function(object, ...) {
  check_no_dots(...)
  stats::napredict(object$na.action, observed(check_fit(object)) - noise_estimates(object))
}

#' @rdname gp_fit-methods
#' @export
residuals.gp_fit <- function(object, type = "response", ...) {
  check_no_dots(...)
  check_fit(object)
  values <- switch(check_choice(type, "type", c("response", "loo", "standardized")),
    response = noise_estimates(object),
    loo = object$weights / loo_precision(object),
    standardized = object$weights / sqrt(loo_precision(object))
  )
  stats::naresid(object$na.action, stats::setNames(values, row.names(object$data)))
}

#' @rdname gp_fit-methods
#' @export
formula.gp_fit <- function(x, ...) x$recipe$formula

#' @rdname gp_fit-methods
#' @export
terms.gp_fit <- function(x, ...) x$recipe$terms

#' @rdname gp_fit-methods
#' @export
model.frame.gp_fit <- function(formula, ...) {
  check_no_dots(...)
  terms <- check_fit(formula)$recipe$terms
  environment(terms) <- with_sphere(environment(terms))
  stats::model.frame(terms, formula$data, na.action = stats::na.pass)
}

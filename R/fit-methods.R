#' Parameters, likelihood and residuals of a fit
#'
#' The usual methods for a [gp_fit()].
#'
#' The covariance of the covariance's parameters and `noise_sd` is the inverse of the observed
#' information, from differences of the analytic gradient. That takes one evaluation for each
#' parameter, or three where the matrix is nearly singular, the first time in a session that it is
#' needed. It is `NA` for a parameter that is on a bound or that the data do not determine. The
#' trend's is that of generalised least squares, and the two are uncorrelated, except for a
#' [family][gp_families] without `reml`, whose trend moves with the others.
#'
#' `confint()` profiles the likelihood for every estimated parameter but the trend's, which takes a
#' few dozen evaluations for each. Where it has not fallen far enough by a parameter's bound, that
#' end is open: 0, infinite, or a correlation of 1. `method = "wald"` gives the estimate plus or
#' minus some standard errors, on the log scale for positive parameters, as `summary()` does.
#'
#' `logLik()` counts `df` and `nobs` as `nlme::gls()` does. `fitted()` is the trend plus the
#' process, on the scale of [predict()][predict.gp_fit], so `residuals()` estimate the noise. For
#' checking a model, the quantile residuals are better. With several responses both are matrices.
#'
#' @param object,fit,x,formula,model A fit from [gp_fit()].
#' @param which `"all"`, `"covariance"`, `"noise"` (which has a family's parameter) or `"trend"`.
#' @param complete Whether to include the trend's aliased coefficients, which are `NA`.
#' @param parm Names or numbers of coefficients; by default, all.
#' @param method `"profile"` or `"wald"`.
#' @param level The intervals' coverage.
#' @param type `"response"`, `"pearson"` or `"deviance"`, as for [stats::glm()]; `"loo"` for the
#'   errors of leave-one-out predictions; `"standardized"` for those divided by their standard
#'   deviations, which `rstandard()` also gives; or `"quantile"` for each observation's place in its
#'   leave-one-out distribution, as a normal quantile. A count's place is spread over its step by
#'   a fixed sequence, not at random. Half the width of the central 68% stands in for a standard
#'   deviation that is infinite.
#' @param use.fallback Ignored; for R's generic.
#' @param ... Must be empty.
#' @return `coef()`: the covariance's free parameters, `noise_sd` if it is free, and then the
#'   trend's, as `trend.<name>`. `gp_parameters()`: a list of `covariance`, `noise_sd` and `beta`,
#'   and the parameters of a [family][gp_families] or a [richer model][gp_models].
#'   `sigma()`: `noise_sd`, or the square root of a family's dispersion. `deviance()`: minus twice
#'   the log likelihood. The others: what they give for [stats::lm()], where `terms()` and
#'   `model.frame()` cover the variables of both formulas, and `model.matrix()`, `variable.names()`
#'   and `df.residual()` are the trend's.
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
gp_parameters <- function(fit) UseMethod("gp_parameters")

#' @export
gp_parameters.default <- function(fit) {
  fit <- open_fit(fit)
  parameters_at(fit$model, fit$plan, fit$theta, whole_beta(fit))
}

# Whether each coefficient belongs to `which`.
is_among <- function(fit, which) {
  which <- check_choice(which, "which", c("all", "covariance", "noise", "trend"))
  is_noise <- leaf_flag(fit$plan, "is_noise")[fit$plan$parameters$leaf][which(fit$space$free)]
  own <- ifelse(is_noise %in% FALSE, "covariance", "noise")
  which == "all" | which == c(own, rep("trend", length(trend_is_estimated(fit))))
}

is_estimated <- function(fit) unname(c(rep(TRUE, sum(fit$space$free)), trend_is_estimated(fit)))

#' @rdname gp_fit-methods
#' @export
coef.gp_fit <- function(object, which = "all", ..., complete = TRUE) {
  check_no_dots(...)
  fit <- open_fit(object)
  free <- fit$space$free
  beta <- whole_beta(fit)
  values <- c(fit$theta[free], beta)
  names(values) <- c(
    fit$space$name[free], paste0("trend.", names(trend_is_estimated(fit)), recycle0 = TRUE)
  )
  values[is_among(fit, which) & (check_flag(complete, "complete") | is_estimated(fit))]
}

#' @rdname gp_fit-methods
#' @importFrom stats sigma
#' @export
sigma.gp_fit <- function(object, ...) {
  response_law(open_fit(object))$scale
}

#' @rdname gp_fit-methods
#' @export
logLik.gp_fit <- function(object, ...) {
  check_no_dots(...)
  object <- open_fit(object)
  size <- nobs.gp_fit(object)
  structure(
    object$loglik,
    nall = size, nobs = size - object$model$reml * length(object$beta),
    df = sum(is_estimated(object)), class = "logLik"
  )
}

#' @rdname gp_fit-methods
#' @importFrom stats nobs
#' @export
nobs.gp_fit <- function(object, use.fallback = FALSE, ...) { # nolint: object_name.
  check_no_dots(...)
  counted_rows(open_fit(object)$model)
}

# The response in each of the model's rows.
observed <- function(fit) {
  if (is.null(fit$model$by_row$offset)) fit$model$y + fit$offset else fit$model$y
}

#' @rdname gp_fit-methods
#' @export
fitted.gp_fit <- function(object, ...) {
  check_no_dots(...)
  fit <- open_fit(object)
  law <- response_law(fit)
  if (is.null(law$categories)) {
    stats::napredict(fit$na.action, law$fitted())
  } else {
    predict.gp_fit(fit)
  }
}

#' @rdname gp_fit-methods
#' @export
residuals.gp_fit <- function(object, type = "response", ...) {
  check_no_dots(...)
  fit <- open_fit(object)
  in_sample <- c("response", "pearson", "deviance")
  type <- check_choice(type, "type", c(in_sample, "loo", "standardized", "quantile"))
  values <- if (type %in% in_sample) {
    response_law(fit)$residuals(type)
  } else {
    by_data_row(fit, left_out_residuals(fit, type))
  }
  stats::naresid(fit$na.action, values)
}

#' @rdname gp_fit-methods
#' @importFrom stats rstandard
#' @export
rstandard.gp_fit <- function(model, ...) residuals.gp_fit(model, "standardized", ...)

#' @rdname gp_fit-methods
#' @export
formula.gp_fit <- function(x, ...) open_fit(x)$recipe$formula

#' @rdname gp_fit-methods
#' @export
terms.gp_fit <- function(x, ...) {
  recipe <- open_fit(x)$recipe
  variables <- variables_of(recipe$terms)
  # The trend's come first, since packages take model.matrix()'s "assign" to count these terms.
  first <- lapply(attr(recipe$trend, "term.labels"), str2lang)
  others <- variables[-c(1, positions_among(variables_of(recipe$trend), variables))]
  others <- c(
    others, variables[setdiff(visible_inputs(recipe), 1)], variables[attr(recipe$terms, "offset")]
  )
  right <- sum_of(c(attr(recipe$trend, "intercept"), first, unique(others)))
  terms <- stats::terms(
    stats::as.formula(call("~", variables[[1]], right), environment(recipe$terms)),
    keep.order = TRUE
  )
  at <- positions_among(variables_of(terms), variables)
  structure(
    terms, predvars = attr(recipe$terms, "predvars")[c(1, at + 1)],
    dataClasses = attr(recipe$terms, "dataClasses")[at]
  )
}

#' @rdname gp_fit-methods
#' @export
model.frame.gp_fit <- function(formula, ...) {
  check_no_dots(...)
  fit <- open_fit(formula)
  terms <- fit$recipe$terms
  environment(terms) <- with_sphere(environment(terms))
  make <- function(terms) stats::model.frame(terms, fit$data, na.action = stats::na.pass)
  frame_with_geometry(terms, fit$data, make)
}

#' @rdname gp_fit-methods
#' @export
model.matrix.gp_fit <- function(object, ...) {
  check_no_dots(...)
  fit <- open_fit(object)
  frame <- model.frame.gp_fit(fit)
  reader <- reader_of(fit)
  # The slower way gives lm()'s attributes.
  reader$summands <- NULL
  trend <- design_of(reader, as.list(frame), attr(fit$data, "row.names"), "data")$trend
  trend[, fit$recipe$aliases$kept %||% seq_len(ncol(trend))] <- training_design(fit)$trend
  rownames(trend) <- row.names(fit$data)
  trend
}

# The default methods of the rest would read a field of the same name, or give NULL.

#' @rdname gp_fit-methods
#' @importFrom stats weights
#' @export
weights.gp_fit <- function(object, ...) {
  check_no_dots(...)
  fit <- open_fit(object)
  stats::naresid(fit$na.action, fit$model$by_row$weights)
}

#' @rdname gp_fit-methods
#' @importFrom stats deviance
#' @export
deviance.gp_fit <- function(object, ...) -2 * open_fit(object)$loglik

#' @rdname gp_fit-methods
#' @importFrom stats df.residual
#' @export
df.residual.gp_fit <- function(object, ...) nobs.gp_fit(object) - length(open_fit(object)$beta)

#' @rdname gp_fit-methods
#' @importFrom stats case.names
#' @export
case.names.gp_fit <- function(object, ...) row.names(open_fit(object)$data)

#' @rdname gp_fit-methods
#' @importFrom stats variable.names
#' @export
variable.names.gp_fit <- function(object, ...) as.character(names(open_fit(object)$beta))

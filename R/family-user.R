#' Your own family
#'
#' Makes a family from a log density in plain R. It then works wherever a [built-in
#' one][gp_families] does: with random effects, weights, offsets and `reml`, exactly or by
#' [Vecchia's approximation][gp_vecchia]. No derivatives are needed, and the density need not be
#' log-concave.
#'
#' Each function must be vectorised, and takes the `parameters` by name. `eta` is the linear
#' predictor, which can be any number, so a positive quantity is `exp(eta)`. `weights` multiply the
#' rows' log densities. The response is one column of numbers, or a logical one.
#'
#' The density is called at some tens of values of `eta` for each row, many times over, on R's one
#' thread. So large fits are several times slower than those of a built-in family.
#'
#' The log density, with `mean` if that is not `eta`, gives the estimates, `fitted()`, `predict()`
#' with errors and confidence limits, draws of the mean, [gp_loo()] and most residuals.
#' `simulate(noise = TRUE)` needs `draw`. Prediction limits, quantile residuals and the scores of
#' [gp_cv()] need `cdf`.
#'
#' The response's variance is integrated from the density, over the counts, the positive numbers,
#' the interval from 0 to 1, or the line. If the density's mass is 1 on none of them, [gp_loo()]'s
#' `sd` is `NA`, and Pearson residuals are refused.
#'
#' A function that fails, gives the wrong length, or gives `NaN` where the posterior has mass,
#' raises `gpugp_bad_family`, which names the row. Use `-Inf` for what is impossible.
#'
#' The family keeps copies of the variables and functions that its own functions use, as they are
#' now, and nothing else from where they were written. Packages must be attached, or named with
#' `::`, wherever it is used.
#'
#' @param log_density A function of `y`, `eta` and the parameters: the log density of `y`, with all
#'   its constants.
#' @param parameters A named vector of starts. They are estimated unless they are `fixed` in
#'   [gp_fit()], and appear in `coef()`. Their names must differ from the covariance's.
#' @param lower,upper Named limits, which the parameters stay strictly within. One whose `lower` is
#'   0 or more is searched on the log scale.
#' @param mean A function of `eta` and the parameters, which only rises or only falls: the
#'   response's mean. By default it is `eta`.
#' @param draw A function of `eta` and the parameters: a random response for each `eta`.
#' @param cdf A function of `y`, `eta` and the parameters: the chance of `y` or less.
#' @param name What to call the family in print and in messages.
#' @return A `family` object.
#' @examples
#' weibull <- gp_family(
#'   function(y, eta, k) dweibull(y, k, exp(eta), log = TRUE),
#'   parameters = c(k = 1), lower = c(k = 0),
#'   mean = function(eta, k) exp(eta) * gamma(1 + 1 / k),
#'   cdf = function(y, eta, k) pweibull(y, k, exp(eta)), name = "Weibull"
#' )
#' fit <- gp_fit(Wind ~ Temp, airquality, family = weibull)
#' coef(fit)
#' predict(fit, data.frame(Temp = c(60, 90)), interval = "prediction", parameters = "known")
#' @include family-definition.R
#' @export
gp_family <- function(log_density, parameters = NULL, lower = NULL, upper = NULL, mean = NULL,
                      draw = NULL, cdf = NULL, name = "custom") {
  if (missing(log_density)) bad_argument("`log_density` is required.")
  parameters <- check_family_parameters(parameters)
  limits <- Map(family_limits, list(lower, upper), c("lower", "upper"), list(parameters))
  check_each(
    parameters, parameters > limits[[1]] & parameters < limits[[2]], "parameters",
    "strictly between `lower` and `upper`"
  )
  functions <- list(log_density = log_density, mean = mean, draw = draw, cdf = cdf)
  is_given <- !vapply(functions, is.null, NA) | names(functions) == "log_density"
  functions[is_given] <- lapply(names(functions)[is_given], function(what) {
    small_value(check_family_function(functions[[what]], what, names(parameters)))
  })
  link <- if (is.null(mean)) "identity" else "custom"
  structure(class = c("gp_family", "family"), c(
    list(family = check_string(name, "name"), link = link, name = name, parameters = parameters),
    list(lower = limits[[1]], upper = limits[[2]]), functions
  ))
}

# Arguments and results of gp_fit() and gp_parameters() already have these names.
reserved_parameters <- c("y", "eta", "beta", "covariance", "random", "dispersion")

check_family_parameters <- function(parameters) {
  if (length(parameters) == 0) {
    return(stats::setNames(double(), character()))
  }
  parameters <- check_finite(
    check_numeric(flat_numbers(parameters, "parameters"), "parameters"), "parameters"
  )
  labels <- names(parameters)
  if (is.null(usable_names(labels)) || anyDuplicated(labels)) {
    bad_argument("each of the `parameters` needs a name of its own, as in c(k = 1).")
  }
  for (label in intersect(labels, reserved_parameters)) {
    bad_argument("a parameter cannot be called `", label, "`, which has a meaning already.")
  }
  parameters
}

# One for each parameter.
family_limits <- function(limits, side, parameters) {
  found <- replace(parameters, seq_along(parameters), if (side == "lower") -Inf else Inf)
  if (length(limits) == 0) {
    return(found)
  }
  limits <- check_numeric(flat_numbers(limits, side), side)
  if (is.null(usable_names(names(limits)))) bad_argument("`", side, "` must be named by parameter.")
  unknown <- setdiff(names(limits), names(parameters))
  if (length(unknown) > 0) stop_unknown_parameters(side, unknown, names(parameters))
  replace(found, names(limits), check_each(limits, !is.na(limits), side, "a number"))
}

check_family_function <- function(f, what, parameters) {
  if (!is.function(f)) {
    bad_argument("`", what, "` must be a function, but it is ", describe_type(f), ".")
  }
  arguments <- names(formals(args(f)))
  vectors <- if (what %in% c("log_density", "cdf")) c("y", "eta") else "eta"
  # A mean need not depend on them all.
  wanted <- if (what == "mean") intersect(parameters, arguments) else parameters
  is_short <- !all(wanted %in% arguments) || length(arguments) < length(c(vectors, wanted))
  if (is_short && !"..." %in% arguments) {
    bad_argument("`", what, "` must take the arguments ", backquote(c(vectors, parameters)), ".")
  }
  f
}

# A parameter with no limit on one side may go this many times its start.
widest_parameter_ratio <- 1e6

user_parameter <- function(start, lower, upper) {
  is_positive <- lower >= 0
  step <- if (is_positive) 1 else min(max(abs(start), 1), (upper - lower) / 2)
  ends <- if (is_positive) {
    start * widest_parameter_ratio^c(-1, 1)
  } else {
    start + c(-1, 1) * widest_parameter_ratio * step
  }
  # The density may be undefined at a limit itself.
  limits <- c(lower, upper)
  inside <- ifelse(is.finite(limits), limits + (start - limits) / widest_parameter_ratio, limits)
  if (lower == 0) inside[[1]] <- 0
  function(spread, row_size) {
    list(
      value = start, start = start, lower = max(ends[[1]], inside[[1]]),
      upper = min(ends[[2]], inside[[2]]), least = inside[[1]], limit = inside[[2]],
      domain = limits, kind = "family", step = step, scale = if (is_positive) "log" else "identity"
    )
  }
}

define_user_family <- function(settings) {
  given <- Filter(Negate(is.null), settings[c("log_density", "mean", "draw", "cdf")])
  taken <- if (!is.null(given$mean)) names(formals(args(given$mean)))
  if (!is.null(taken) && !"..." %in% taken) {
    given$mean <- function(eta, ...) {
      values <- list(...)
      eval(as.call(c(quote(settings$mean), quote(eta), values[names(values) %in% taken])))
    }
  }
  parameters <- Map(user_parameter, settings$parameters, settings$lower, settings$upper)
  do.call(define_family, c(given, list(parameters = parameters)))
}

families$gp_family <- list(
  links = c("identity", "custom"), make = gp_family, define = define_user_family
)

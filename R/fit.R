#' Gaussian-process regression
#'
#' Fits `response = trend + process + noise` by maximum likelihood, on the device in use. The
#' likelihood is exact unless you ask for [`method = "vecchia"`][gp_vecchia].
#'
#' @section Inputs:
#' Each term on the right of `formula` is an input of the covariance, with one length scale. So
#' `x + y` has two, and `cbind(x, y)` or [`sphere(lon, lat)`][sphere] has one. A covariance's
#' `columns` and `lengthscale` count or name terms. Dates count in days and times in seconds, and a
#' factor's distinct levels lie 1 apart.
#'
#' @section The search:
#' Starting values and bounds are multiples of the data's own spreads, so units do not matter.
#' After a coarse search, [stats::nlminb()] works on the logarithms of the parameters, with analytic
#' gradients. A large fit (from 1,500 rows, or 120 for each parameter) first fits about a quarter of
#' its rows, and takes its start and the likelihood's curvature from there.
#'
#' If every parameter has a given value, the search starts exactly at those, so
#' `starts = gp_parameters(fit)` continues a fit. No random numbers are used.
#'
#' `control` is a list of any of
#' * `tolerance`: stop when less than about this much log likelihood for each row is left to gain.
#'   By default 1e-10; 1e-8 above 5,000 rows; 1e-5 in single precision.
#' * `max_evaluations`: the most likelihood evaluations on all rows, not counting the coarse search
#'   for a start. By default, 1,000 for each start.
#' * `max_seconds`: start no more evaluations after this time.
#' * `progress`: whether to show progress; by default, in interactive sessions.
#'
#' @section Warnings:
#' Each inherits `gpugp_warning` and one of
#' * `gpugp_not_converged`: the search stopped early, and the fit holds its best point.
#' * `gpugp_on_bound`: an estimate is on its bound.
#' * `gpugp_jitter`: the covariance matrix was numerically singular, so a small variance,
#'   `fit$model$jitter`, was added to its diagonal.
#' * `gpugp_constant_input`: an input has only one value.
#' * `gpugp_not_estimated`: with `optimize = FALSE`, a parameter had no value and keeps its start.
#'
#' @param formula The response and the covariance's inputs.
#' @param data A data frame. Variables that it lacks come from the formula's environment.
#' @param trend A one-sided formula for the linear mean, as in [stats::lm()]. `~0` is none.
#' @param known_sd Each row's known error, which adds to the noise in variance. Like `subset`, it
#'   is looked up in `data` first.
#' @param reml Whether to maximise the restricted likelihood, as `nlme::gls()` defines it.
#' @param optimize With `FALSE`, the given parameters are kept, and only the trend is estimated.
#' @param subset,na.action As in [stats::lm()].
#' @param starts The number of starts to try, or the starts themselves: what [gp_parameters()]
#'   gives, a named vector of some or all parameters, a list of those, or a data frame with one in
#'   each row. The best result is kept.
#' @param control See "The search".
#' @inheritParams gp_objective
#' @return An object of class `gp_fit`, for [predict()][predict.gp_fit], [plot()][plot.gp_fit],
#'   [simulate()][simulate.gp_fit], [gp_loo()], [gp_add()], [gp_posterior()] and the
#'   [usual methods][gp_fit-methods]. It holds the data and parameters but no large matrix, so it
#'   can be saved and used on any device. `fit$search` has the number of `evaluations` on all rows,
#'   the `seconds` taken, whether it `converged`, and the optimiser's `message`.
#' @examples
#' fit <- gp_fit(log(Ozone) ~ Temp + Wind, airquality)
#' summary(fit)
#' predict(fit, data.frame(Temp = 80, Wind = c(5, 15)), interval = "prediction")
#'
#' # One length scale for both coordinates, and a linear trend.
#' gp_fit(depth ~ cbind(long, lat), quakes[1:200, ], cov_exponential(), trend = ~mag, reml = TRUE)
#' @export
gp_fit <- function(formula, data, covariance = cov_matern52(), trend = ~1, noise_sd = NULL,
                   known_sd = NULL, reml = FALSE, fixed = NULL, lower = NULL, upper = NULL,
                   optimize = TRUE, ..., subset = NULL, na.action = NULL, # nolint: object_name.
                   starts = 1, control = list()) {
  settings <- model_settings(...)
  optimize <- check_flag(optimize, "optimize")
  if (missing(formula)) bad_argument("`formula` is required.")
  if (missing(data)) data <- NULL
  additions <- list()
  if (inherits(data, "gp_extended_data")) {
    additions <- data$additions
    data <- data$original
  }
  fit <- read_training_data(
    formula, trend, as_data(data, "data"), substitute(subset), substitute(known_sd), na.action
  )
  fit <- with_model(fit, reml, settings[names(settings) != "cluster"])
  for (addition in additions) fit <- with_more_rows(fit, addition$data, addition$known_sd)
  fit$call <- small_call(match.call())

  model <- fit$model
  attach_cluster(model, settings$cluster)
  on.exit(release_model(model))
  fit$plan <- plan_covariance(covariance, model$inputs)
  space <- search_space(model, fit$plan, noise_sd, fixed, lower, upper)
  spaces <- starting_spaces(space, starts, model)
  if (length(spaces) == 1) refuse_idle_cluster(model)
  run <- new_run(control, model, length(spaces))
  if (optimize && any(space$free)) {
    check_enough_rows(model)
    warn_of_constant_inputs(model)
    found <- find_optimum(model, fit$plan, spaces, run)
  } else {
    found <- keep_start(spaces)
  }
  fit$theta <- found$theta
  fit$space <- space[c("name", "kind", "free", "lower", "upper")]
  claim_engine(model)
  fit <- with_solution(fit, found$evaluation)
  attach_cluster(model, NULL)
  model$best <- NULL
  fit$search <- search_record(found, run)
  warn_of_outcome(fit)
  on.exit()
  fit
}

# The first fields of a fit, from what read_training_data() gives.
with_model <- function(read, reml, settings) {
  design <- read$design
  check_rows_finite(cbind(design$y), deparse1(read$recipe$formula[[2]]), design$rows, "data")
  model <- new_model(
    design$points, design$y - design$offset, design$trend, design$known_sd, reml, settings,
    design$inputs
  )
  fit <- list(
    format = 1L, recipe = read$recipe, data = read$data, offset = design$offset, model = model
  )
  fit$na.action <- read$na_action
  structure(fit, class = "gp_fit")
}

check_enough_rows <- function(model) {
  needed <- max(ncol(model$trend) + 1, 2)
  if (nrow(model$points) < needed) {
    bad_argument(
      "too few rows: there are ", nrow(model$points), ", but estimating a covariance beside this ",
      "trend takes at least ", needed, "."
    )
  }
}

keep_start <- function(spaces) {
  if (length(spaces) > 1) bad_argument("several `starts` need parameters to optimise.")
  space <- spaces[[1]]
  if (any(space$automatic)) {
    warn(
      "not_estimated", backquote(space$name[space$automatic]), " has no value and `optimize` is ",
      "FALSE, so it keeps a rough start from the data. Give it a value."
    )
  }
  list(theta = space$value, converged = NA, message = "not optimised")
}

# Adds what every later question needs: the likelihood, the trend and inverse(K) times the data.
with_solution <- function(fit, evaluation) {
  model <- fit$model
  if (is.null(evaluation) || !is_factored_at(model, fit$theta)) {
    evaluation <- with_room(model, function() evaluate_with_jitter(model, fit$plan, fit$theta))
  }
  if (is_vecchia(model)) {
    solved <- vecchia_precision(model, fit$plan, fit$theta)
    model$precision_diagonal <- solved[, ncol(solved)]
    solved <- solved[, -ncol(solved), drop = FALSE]
    release_model(model)
  } else {
    solved <- with_room(model, function() native_solve_data(model$engine))
    dim(solved) <- dim(model$basis$data)
  }
  fit$loglik <- evaluation$value
  fit$beta <- evaluation$beta
  fit$weights <- drop(solved %*% evaluation$mix[, 1])
  # With F the trend, beta's covariance is beta_root beta_root', and inverse(K) F beta_root is
  # trend_weights.
  fit$beta_root <- evaluation$root_inverse
  if (ncol(model$trend) > 0) fit$beta_root <- backsolve(model$basis$r, evaluation$root_inverse)
  fit$trend_weights <- solved[, -ncol(solved), drop = FALSE] %*% evaluation$root_inverse
  fit$nugget <- fit$theta[[length(fit$theta)]]^2 + model$jitter
  fit
}

check_fit <- function(fit) {
  if (!inherits(fit, "gp_fit")) {
    bad_argument("`fit` must come from gp_fit(), but it is ", describe_type(fit), ".")
  }
  check_format(fit$format, "fit")
  fit
}

# "lower", "upper" or NA for each parameter.
bound_reached <- function(fit) {
  near <- function(bound) fit$space$free & abs(log(fit$theta / bound)) < 1e-4
  side <- ifelse(near(fit$space$lower), "lower", ifelse(near(fit$space$upper), "upper", NA))
  replace(side, is.na(fit$search$converged), NA)
}

warn_of_outcome <- function(fit) {
  if (fit$model$jitter > 0) warn_of_jitter(fit$model$jitter)
  if (isFALSE(fit$search$converged)) {
    warn(
      "not_converged", "the search did not converge (", fit$search$message, "). Continue it with ",
      "`starts = gp_parameters(fit)`, raise the limits in `control`, or try a simpler covariance."
    )
  }
  side <- bound_reached(fit)
  if (any(!is.na(side))) {
    at <- which(!is.na(side))
    advice <- bound_advice[paste(fit$space$kind[at], side[at])]
    facts <- paste0("`", fit$space$name[at], "` is on its ", side[at], " bound", collapse = ", ")
    warn(
      "on_bound", facts, ". ",
      paste0(unique(advice[!is.na(advice)]), " ", collapse = "", recycle0 = TRUE),
      "`lower` and `upper` move the bounds, and `fixed` holds a parameter."
    )
  }
}

bound_advice <- c(
  "noise_sd lower" = "If the data have no noise of their own, set `noise_sd = 0`.",
  "sigma lower" = "A part with so small a sigma can be left out.",
  "sigma upper" = "A richer `trend` may suit the data better.",
  "lengthscale upper" = "An input with so long a length scale has little effect: try without it.",
  "lengthscale lower" = "So short a length scale acts as noise: try other `starts`.",
  "nu upper" = "So smooth a Matern is close to cov_gaussian().",
  "alpha upper" = "With so large an alpha, cov_gaussian() is the same."
)

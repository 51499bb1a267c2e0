#' Gaussian-process regression
#'
#' Fits `response = trend + process + noise` by maximum likelihood, on the device in use. The
#' likelihood is exact, by any [structure][gp_structure] that the model has, unless you ask for
#' [`method = "vecchia"`][gp_vecchia]. Other pages cover
#' [counts, proportions and outliers][gp_families], [zeros, ratings and detection
#' limits][gp_responses], [groups, several responses and uneven
#' noise][gp_models], and [sf objects][gp_spatial].
#'
#' @section Inputs:
#' Each term on the right of `formula` is an input of the covariance, with one length scale. So
#' `x + y` has two, and `cbind(x, y)` or [`sphere(lon, lat)`][sphere] has one. A covariance's
#' `columns` and `lengthscale` count or name terms. Dates count in days and times in seconds, and a
#' factor's distinct levels lie 1 apart. A quantity from the 'units' package counts in its own unit,
#' to which new rows are converted. A formula may have up to 2,500 variables and 5,000 terms.
#'
#' Text is a factor, unless it looks like numbers, dates or times, or has blank or padded cells.
#' Then the error names a cell, and what to call; `factor()` says that levels are meant.
#'
#' New rows are treated as the fit's were: calls such as `scale(a)` and summaries such as `mean(a)`
#' keep their fitted values, wherever they stand in a term. A term that still depends on other rows,
#' such as `rank(a)`, can be fitted, but new rows are refused.
#'
#' @section The search:
#' Starting values and bounds are multiples of the data's own spreads, so units do not matter.
#' A coarse search tries length scales from the data's range down to the distance between near
#' neighbours, and those that each input's own roughness suggests. A period starts from the peaks of
#' a periodogram. From the best few starts, Newton's method works on the logarithms of the
#' parameters, with analytic gradients and the average information, and [stats::nlminb()] takes over
#' where that fails. The best peak is then held against its rivals, such as those with an input
#' taken in or left out. That nearly always finds the highest peak, but cannot promise to: `starts`
#' looks further. A large fit (from 1,500 rows, or 120 for each parameter) first fits about a
#' quarter of its rows, and starts from there.
#'
#' If every parameter has a given value, the search starts exactly at those, so
#' `starts = gp_parameters(fit)` continues a fit. No random numbers are used.
#'
#' `control` is a list of any of
#' * `tolerance`: stop when less than about this much log likelihood for each row is left to gain.
#'   By default 1e-10; 1e-8 above 5,000 rows; 1e-5 in single precision. On an almost level ridge, as
#'   where inputs nearly repeat each other, the search may also stop once ten steps together gain
#'   under 1e-4, or under ten times `tolerance` for each row if that is more. A `tolerance` under
#'   1e-10 lowers the 1e-4 in proportion.
#' * `max_evaluations`: the most likelihood evaluations on all rows, not counting the coarse search
#'   for a start. By default, 1,000 for each start.
#' * `max_seconds`: start no more evaluations after this time.
#' * `progress`: whether to show progress; by default, in interactive sessions.
#'
#' @section Saving:
#' A saved fit holds the fitted rows of the variables that its formulas name, with their row names,
#' and the constants and functions that the formulas use. It holds no other column, level or
#' variable. Where the call's `data`, `subset`, `weights` or `known_sd` has text or data written
#' into it, that argument is not saved: see [update()][gp_add].
#'
#' @section Warnings:
#' Each inherits `gpugp_warning` and one of
#' * `gpugp_not_converged`: the search stopped early, and the fit holds its best point.
#' * `gpugp_on_bound`: an estimate is on its bound.
#' * `gpugp_jitter`: the covariance matrix was numerically singular, so a small variance,
#'   `fit$model$jitter`, was added to its diagonal.
#' * `gpugp_constant_input`: an input has only one value.
#' * `gpugp_not_estimable`: a new row's trend needs a coefficient that is `NA`, so it is `NA` too.
#' * `gpugp_separation`: see [gp_families].
#' * `gpugp_not_settled`: a heavy-tailed posterior has so many modes that its answers are rough.
#' * `gpugp_poor_approximation`: see [gp_vecchia].
#' * `gpugp_solve_not_converged`: see [gp_vecchia].
#' * `gpugp_unused_geometry`: see [gp_spatial].
#' * `gpugp_not_estimated`: with `optimize = FALSE`, a parameter had no value and keeps its start.
#'
#' @param formula The response and the covariance's inputs.
#' @param data A data frame. Variables that it lacks come from the formula's environment.
#' @param trend A one-sided formula for the linear mean, as in [stats::lm()]. `~0` is none. As
#'   there, a column that is a combination of earlier ones has the coefficient `NA`.
#' @param known_sd Each row's known error, which adds to the noise in variance. Like `subset`, it
#'   is looked up in `data` first.
#' @param weights As in [stats::lm()] and [stats::glm()], and also looked up in `data` first.
#' @param random,dispersion One-sided formulas for random effects, and for the logarithm of the
#'   noise's standard deviation: see [gp_models].
#' @param reml Whether to maximise the restricted likelihood, as `nlme::gls()` defines it.
#' @param optimize With `FALSE`, the given parameters are kept, and only the trend is estimated.
#' @param subset,na.action As in [stats::lm()].
#' @param starts The number of starts to try, or the starts themselves: what [gp_parameters()]
#'   gives, a named vector of some or all parameters, a list of those, or a data frame with one in
#'   each row. The best result is kept. The first may also give values to `fixed` parameters.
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
                   starts = 1, control = list(), family = "gaussian", weights = NULL, shape = NULL,
                   random = NULL, dispersion = NULL, approximation = "auto", prior = NULL) {
  if (missing(formula)) bad_argument("`formula` is required.")
  if (missing(data)) data <- NULL
  by_row <- list(
    subset = substitute(subset), known_sd = substitute(known_sd), weights = substitute(weights)
  )
  given <- mget(setdiff(names(formals()), c("...", names(by_row))))
  given <- c(given, list(settings = model_settings(...), by_row = by_row))
  if (is.function(family)) given$family <- tryCatch(family(), error = function(error) family)
  (if (inherits(given$family, "gp_delta")) delta_fit else single_fit)(given, match.call())
}

# The first fields of a fit, from the arguments of gp_fit().
fit_to_solve <- function(given, call) {
  data <- given$data
  earlier <- if (inherits(data, "gp_extended_data")) data$earlier
  data <- as_table_of_columns(if (is.null(earlier)) data else data$original, "data")
  observation <- as_observation(given$family, given$approximation)
  formulas <- given[c("formula", "trend", "random", "dispersion")]
  if (!is.null(observation$settings$zero)) {
    if (!is.null(formulas$dispersion)) stop_no_dispersion(family_name(observation))
    formulas$dispersion <- observation$settings$zero
  }
  read <- read_training_data(
    formulas, data, given$by_row, given$na.action,
    function(response) censored_observation(observation, response, given$approximation),
    check_covariance(given$covariance)
  )
  covariance <- given$covariance
  if (identical(read$recipe$visible, 0L)) {
    if (!identical(covariance, cov_matern52()) || given$settings$method == "vecchia") {
      bad_argument(
        "`formula` names no inputs, so there is no process for a `covariance` or for ",
        "method = \"vecchia\"."
      )
    }
    covariance <- NULL
  }
  fit <- unsolved_fit(read, covariance, given$reml, given$settings)
  for (addition in if (!is.null(earlier)) additions_to_keep(earlier, read$rows_of)) {
    absent <- setdiff(
      names(fit$data), c(names(addition$data), geometry_names(fit, names(fit$data)))
    )
    if (length(absent) > 0) {
      bad_argument("the added rows have no ", backquote(absent), ". Give all the rows as `data`.")
    }
    if (nrow(addition$data) > 0) fit <- with_more_rows(fit, addition)
  }
  with_call(fit, call)
}

single_fit <- function(given, call) {
  settings <- given$settings
  optimize <- check_flag(given$optimize, "optimize")
  fit <- fit_to_solve(given, call)
  model <- fit$model
  problem <- new_problem(model, fit$plan, cluster = settings$cluster, gives_way = TRUE)
  on.exit(solver_release(problem$solver))
  solver_require_room(problem$solver)
  starts <- read_starts(given$starts)
  space <- search_space(
    problem, given[c("noise_sd", "shape")], given$fixed, given$lower, given$upper,
    if (is.list(starts)) starts[[1]]
  )
  fit$space <- space[space_fields]
  problem$model <- with_priors(problem$model, given$prior, space)
  optimize <- optimize && any(space$free)
  if (optimize) refuse_contradictions(fit, space$value)
  spaces <- starting_spaces(space, starts, model)
  if (length(spaces) == 1) refuse_idle_cluster(problem$solver, settings$cluster)
  budget <- new_budget(given$control, model, length(spaces))
  fit <- reporting_best(
    estimated(fit, problem, spaces, budget, optimize, settings$cluster),
    function() best_parameters(budget$search %||% new_search(problem, spaces[[1]]))
  )
  # A fit does not keep its cluster.
  fit <- finished_fit(fit, if (is.null(settings$cluster)) problem$solver)
  fit <- improved_fit(fit, function(fit, problem, theta) {
    again <- if (is.null(theta) || !optimize) spaces else list(exact_start(spaces[[1]], theta))
    suppressWarnings(estimated(fit, problem, again, budget, optimize, NULL), "gpugp_not_estimated")
  })
  if (optimize) refuse_jitter_as_noise(fit)
  refuse_lost_precision(fit)
  warn_of_outcome(fit)
  if (is.null(settings$cluster)) on.exit()
  fit
}

# The same from what read_training_data() gives.
unsolved_fit <- function(read, covariance, reml, settings) {
  responses <- read$observation$responses
  inputs <- with_stacking(design_inputs(read$recipe, read$design), responses, nrow(read$data))
  for (name in responses[colSums(!is.na(as.matrix(read$design$y))) == 0]) {
    bad_argument("the response ", backquote(name), " has no value in any complete row.")
  }
  cells <- observed_cells(read$design, responses)
  model <- model_of_design(cells, reml, settings, inputs, read$observation)
  plan <- plan_covariance(covariance, inputs)
  fit <- list(
    format = saved_format, recipe = with_open_groups(read$recipe, plan, inputs), data = read$data,
    offset = cells$offset, model = model, plan = plan, workspace = new_workspace()
  )
  fit$na.action <- read$na_action
  structure(fit, class = "gp_fit")
}

estimated <- function(fit, problem, spaces, budget, optimize, cluster) {
  if (optimize) {
    check_enough_rows(problem$model)
    if (is.null(problem$model$settings$asked)) warn_of_constant_inputs(problem$model)
  }
  found <- if (optimize) find_optimum(problem, spaces, budget, cluster) else keep_start(spaces)
  fit <- with_solution(fit, jittered(problem, found$jitter), found$theta)
  fit$search <- c(search_record(found, budget), list(precision = solver_precision(problem$solver)))
  fit
}

check_enough_rows <- function(model) {
  needed <- max(ncol(model$trend) + 1, 2)
  if (counted_rows(model) < needed) {
    bad_argument(
      "too few rows: there are ", counted_rows(model), ", but estimating a covariance beside this ",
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
  list(theta = space$value, jitter = 0, converged = NA, message = "not optimised")
}

# Adds what every later question needs: the likelihood, the trend and the weights.
with_solution <- function(fit, problem, theta) {
  found <- with_problem_jitter(problem, theta, function(problem) {
    evaluation <- evaluate_problem(problem, theta)
    solution <- problem_solution(problem, evaluation)
    c(list(loglik = evaluation$value, beta = evaluation$beta), solution)
  })
  if (!is.finite(found$result$loglik)) stop(overflow_error("log likelihood"))
  fit$theta <- theta
  fit$model <- jittered(problem, found$jitter)$model
  fit$model$layout <- problem$solver$layout
  fit[names(found$result)] <- found$result
  fit
}

# Gives the fit a workspace of its own, with the solver that made it.
finished_fit <- function(fit, solver) {
  fit$workspace <- NULL
  fit <- in_workspace(fit)
  if (!is.null(solver)) solver_rest(cached(fit, "solver", function() solver))
  fit
}

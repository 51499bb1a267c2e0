# A response from a family (R/family-definitions.R), with the process integrated out by Laplace's
# approximation. The log likelihood is the joint density at the mode, less half of log det B, where
# B = I + W K. R/observation-laplace-mode.R has the notation.

# nolint start: object_name, object_length.

laplace_observation <- function(family, settings) {
  structure(list(family = family, settings = settings), class = "gp_laplace")
}

law_at <- function(observation, value = NULL) {
  law <- families[[observation$family]]$define(observation$settings)
  law$link <- links[[observation$settings$link]]
  law$value <- if (length(value) > 0) value[[1]]
  law
}

parameter_name <- function(observation) {
  parameter <- law_at(observation)$parameter
  if (!is.null(parameter)) parameter(1)$name
}

law_dispersion <- function(law) law$dispersion(law$value)

#' @export
observation_family.gp_laplace <- function(observation) {
  make <- families[[observation$family]]$make
  do.call(make, observation$settings[intersect(names(observation$settings), names(formals(make)))])
}

#' @export
read_response.gp_laplace <- function(observation, response, label, rows, source) {
  law <- law_at(observation)
  found <- law$read(response, label, length(rows), observation$levels)
  bad <- which(!is.na(found$y) & !(is.finite(found$y) & law$accepts(found$y)))
  fault <- found$fault %||% if (length(bad) > 0) list(bad[[1]], found$y[[bad[[1]]]], law$must_be)
  if (!is.null(fault)) {
    bad_argument(
      backquote(label), " is ", format(fault[[2]], digits = 15), " in row ", rows[[fault[[1]]]],
      if (!is.null(source)) paste0(" of `", source, "`"), ", but for the ", observation$family,
      " family it must be ", fault[[3]], "!"
    )
  }
  found[intersect(names(found), c("y", "trials"))]
}

#' @export
observed_rows.gp_laplace <- function(observation, design) {
  if (any(design$known_sd > 0)) {
    bad_argument("`known_sd` needs the gaussian family, not ", observation$family, ".")
  }
  if (!is.null(design$dispersion) && !identical(parameter_name(observation), "noise_sd")) {
    bad_argument(
      "`dispersion` needs a `noise_sd`, which the ", observation$family, " family lacks."
    )
  }
  weights <- design$weights %||% rep(1, length(design$y))
  found <- law_at(observation)$weigh(design$y, design$trials, weights)
  for (row in utils::head(found$doubt[[1]], 1)) {
    warn("doubtful_response", "the response in row ", design$rows[[row]], " ", found$doubt[[2]])
  }
  by_row <- c(
    found[c("size", "weight")],
    list(offset = design$offset, weights = weights * (design$trials %||% 1))
  )
  by_row$dispersion <- design$dispersion
  list(y = design$y, by_row = by_row)
}

#' @export
shares_sites.gp_laplace <- function(observation) TRUE

#' @export
observation_needs.gp_laplace <- function(model) {
  c(latent = paste("the", model$observation$family, "family"))
}

# What the data alone say of eta: `etas` to start from, the `beta` of the first, the `spread` about
# that, and eta's `unit`. Where outliers are expected, the first start has them pulled in.
latent_starts <- function(model) {
  law <- law_at(model$observation)
  x <- trend_columns(model)
  offset <- model$by_row$offset
  counted <- model$by_row$weight > 0
  whole <- law$start(model$y, model$by_row$size) - offset
  whole[!counted] <- if (any(counted)) stats::median(whole[counted]) else 0
  tame <- whole
  centre <- stats::median(whole)
  for (round in if (!law$is_concave) 1:10) {
    reach <- 4 * stats::mad((whole - centre)[counted], 0)
    if (isTRUE(reach > 0)) tame <- pmin.int(pmax.int(whole, centre - reach), centre + reach)
    if (ncol(x) > 0) centre <- drop(x %*% crossprod(x, tame))
  }
  beta <- drop(crossprod(x, tame))
  spread <- spread_about(tame, tame - drop(x %*% beta))
  has_unit <- identical(law$link$from, identity)
  list(
    etas = lapply(unique(list(tame, whole)), `+`, offset), beta = beta,
    spread = if (has_unit) spread else max(spread, 0.1), unit = if (has_unit) spread else 1
  )
}

#' @export
process_spread.gp_laplace <- function(model) latent_starts(model)$spread

#' @export
observation_parameters.gp_laplace <- function(model, given) {
  law <- law_at(model$observation)
  own <- if (!is.null(law$parameter)) law$parameter(process_spread(model))
  refuse_other_parameters(given, own$name, model$observation$family)
  value <- if (!is.null(own)) given[[own$name]] %||% own$value
  if (!is.null(value)) value <- check_positive(value, own$name)
  parameter <- own_parameter(own$name, value, own$start, own$lower, own$upper)
  if (identical(own$name, "noise_sd")) with_varying_noise(parameter, model$by_row) else parameter
}

#' @export
observation_values.gp_laplace <- function(model, values) {
  own <- stats::setNames(as.list(utils::head(values, 1)), parameter_name(model$observation))
  c(own, dispersion_values(model, values))
}

#' @export
problem_system.gp_laplace <- function(problem, theta) NULL

#' @export
evaluate_problem.gp_laplace <- function(problem, theta) {
  model <- problem$model
  latent <- latent_problem(problem, theta)
  memo <- latent$memo
  is_done <- FALSE
  # Nothing that a failure leaves may guide the next evaluation.
  on.exit(if (!is_done) memo$mode <- memo$lean <- memo$ratio <- NULL)
  if (ncol(model$trend) == 0 || model$reml || !latent$law$is_concave) {
    state <- laplace_state(latent, latent_mode(latent, TRUE))
  } else {
    joint <- latent_mode(latent, TRUE, if (is.null(memo$lean)) latent$tolerance else 1e-6)
    point <- if (is.null(memo$lean)) joint else mode_after(latent, joint, memo$guide, memo$lean)
    tolerance <- max(length(model$y) * (problem$tolerance %||% 0) / 100, 1e3 * latent$tolerance)
    if (!is.null(problem$tolerance)) tolerance <- max(tolerance, latent$resolution / 5)
    state <- laplace_state(latent, point)
    # While a search is still making strides, a rough trend serves it as well.
    earlier <- memo$joint_value %||% state$value
    stride <- if (!is.null(problem$tolerance)) abs(state$value - earlier)
    memo$joint_value <- state$value
    state <- best_trend(latent, state, max(tolerance, pmin(1e-3 * stride, 0.1)))
    lean <- state$point$beta - joint$beta
    memo$lean <- lean * min(1, 2 / max(abs(latent$x %*% lean)))
  }
  memo$mode <- state$point
  is_done <- TRUE
  list(
    theta = theta, value = state$value, beta = trend_coefficients(model, state$point$beta),
    system = state$guide$system, state = state
  )
}

# The weights of dK are (a a' + a u' + u a' - inverse(C)) / 2, where u is the shift's a. Integrating
# the trend out takes its part from inverse(C).
#' @export
problem_gradient.gp_laplace <- function(problem, evaluation, information = FALSE,
                                        wanted = character()) {
  latent <- latent_problem(problem, evaluation$theta)
  model <- latent$model
  state <- with_shift(latent, evaluation$state)
  guide <- state$guide
  own <- NULL
  if (!is.null(latent$law$value)) {
    by <- latent$law$by_parameter(model$y, model$by_row$size, state$point$eta, latent$law$value)
    own <- weighted(
      model, by$density + by$first * state$shift$eta - by$curvature * state$variance / 2
    )
    own <- cbind(own, if (!is.null(model$by_row$dispersion)) {
      own * latent$law$value * model$by_row$dispersion
    })
  }
  information <- if (information) laplace_information(latent, guide, own)
  a <- state$point$a
  u <- state$shift$a
  trend <- if (model$reml) guide$solved %*% guide$root_inverse
  # Moving one of the rows that share a site would make another model.
  by_points <- "x" %in% wanted && is.null(model$sites)
  found <- solver_paired_sums(
    problem$solver, guide$system, cbind(a + u, a, trend), cbind(a, u, trend), "points"[by_points]
  )
  list(
    slopes = c(
      covariance_slopes(problem$plan, evaluation$theta, found), if (!is.null(own)) colSums(own)
    ),
    information = information, by_data = list(x = found$points, offset = state$by_eta),
    is_doubtful = is_too_skewed(model, state$slopes$third, state$variance)
  )
}

# That of the Gaussian problem at the mode, and for the family's parameter the spread of its rows'
# `own` slopes.
laplace_information <- function(latent, guide, own) {
  last <- ncol(guide$system$data)
  found <- solver_tangents(latent$solver, guide$system, as.double(seq_len(last) == last))
  if (!is.null(found)) {
    basis <- guide$means %*% guide$root_inverse
    result <- tangent_information(latent$solver, guide$system, found$tangents, basis)
    if (is.null(own)) {
      return(result)
    }
    between <- matrix(0, nrow(result), ncol(own))
    rbind(cbind(result, between), cbind(t(between), crossprod(own)))
  }
}

#' @export
problem_solution.gp_laplace <- function(problem, evaluation) {
  model <- problem$model
  state <- evaluation$state
  guide <- state$guide
  # Predictions leave out the directions that only the ridge holds, whose variance is arbitrary.
  parts <- if (length(guide$root) > 0) svd(guide$root_inverse)
  is_loose <- parts$d > 1e4 * problem$solver$memo$starts$unit
  loose_root <- NULL
  if (any(is_loose)) {
    loose_root <- trend_root(model, t(t(parts$u) * parts$d * is_loose))
    guide$root_inverse <- t(t(parts$u) * parts$d * !is_loose)
  }
  list(
    loose_root = loose_root, weights = state$point$a,
    beta_root = trend_root(model, guide$root_inverse),
    trend_weights = guide$solved %*% guide$root_inverse, mode = state$point$eta,
    curvature = guide$w, trend_variance = trend_variance(model, guide),
    precision_diagonal = if (solver_resolution(problem$solver) == 0) state$precision_diagonal
  )
}

#' @export
fit_posterior.gp_laplace <- function(fit) {
  weights <- cbind(fit$weights, fit$trend_weights)
  system <- list(
    plan = fit$plan, theta = fit$theta, nugget = fit$model$jitter, variance = 1 / fit$curvature,
    data = weights[, 1, drop = FALSE]
  )
  model <- fit$model
  first <- model$sites$first %||% seq_along(model$y)
  process <- (fit$mode - model$by_row$offset - drop(model$trend %*% as.double(fit$beta)))[first]
  columns <- cbind(process + fit$weights / fit$curvature, site_trend(fit) %*% fit$beta_root)
  list(system = system, columns = columns, weights = weights)
}

# The trend's mean over each site, weighted by the curvature.
site_trend <- function(fit) {
  model <- fit$model
  if (is.null(model$sites)) {
    return(model$trend)
  }
  own <- observation_part(fit$plan, fit$theta)
  model$by_row$size <- model$by_row$size / dispersion_factors(own, model$by_row)
  latent <- list(model = model, law = law_at(model$observation, own))
  sum_by_site(latent, row_slopes(latent, fit$mode)$working * model$trend) / fit$curvature
}

#' @export
observation_is_sound.gp_laplace <- function(fit) {
  rows <- length(fit$model$y)
  all(
    is_numbers(fit[["mode"]], rows), is_numbers(fit[["trend_variance"]], rows),
    is_numbers(fit[["curvature"]], length(fit$weights)), fit$curvature > 0,
    is_numbers(fit[["loose_root"]] %||% double(), c(0, length(fit$beta)^2))
  )
}

#' @export
rows_are_sound.gp_laplace <- function(model) {
  observation <- model$observation
  made <- as_observation(observation_family(observation))
  all(
    identical(made$settings, observation$settings), law_at(observation)$accepts(model$y),
    c("size", "weight", "offset", "weights") %in% names(model$by_row), model$by_row$size > 0,
    model$by_row$weight >= 0
  )
}

# nolint end

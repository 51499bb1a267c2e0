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

# The approximation about a mode.
laplace_state <- function(latent, point) {
  slopes <- row_slopes(latent, point$eta)
  guide <- new_guide(latent, slopes$working, point)
  value <- joint_density(latent, point) - guide$log_determinant / 2
  if (latent$model$reml) {
    roots <- c(diag(guide$root), abs(diag(latent$model$basis$r)))
    value <- value - sum(log(roots)) + length(point$beta) * log(2 * pi) / 2
  }
  list(point = point[c("a", "f", "beta", "eta")], slopes = slopes, guide = guide, value = value)
}

# The variance that estimating the trend adds to each row's eta.
trend_variance <- function(model, guide) {
  rowSums(((guide$left + site_of_rows(model, guide$solved / guide$w)) %*% guide$root_inverse)^2)
}

# log det B depends on the mode through W. This adds each row's posterior `variance`, the `shift`
# of the mode that the determinant's slope would cause, and with that the whole slope `by_eta`.
with_shift <- function(latent, state) {
  if (!is.null(state$shift)) {
    return(state)
  }
  guide <- state$guide
  model <- latent$model
  state$precision_diagonal <- solver_precision_diagonal(latent$solver, guide$system)
  state$variance <- site_of_rows(model, (1 - state$precision_diagonal / guide$w) / guide$w)
  if (model$reml) state$variance <- state$variance + trend_variance(model, guide)
  pull <- -state$variance * state$slopes$third / 2
  state$shift <- guided_step(latent, guide, slope_from_rows(latent, pull, 0, 0), model$reml)
  state$by_eta <- state$slopes$first + pull - state$slopes$working * state$shift$eta
  state$by_beta <- drop(crossprod(latent$x, state$by_eta)) +
    latent$ridge * (latent$origin - state$point$beta)
  state
}

# The largest term that the approximation leaves out comes from the skewness at each site. With
# binary rows and a large sigma, the approximate likelihood can have a peak that is all error.
is_too_skewed <- function(model, third, variance) {
  latent <- list(model = model)
  variance <- variance[model$sites$first %||% seq_along(variance)]
  isTRUE(5 / 24 * mean(sum_by_site(latent, third)^2 * variance^3) > 0.1)
}

# The mode after beta has moved, from where the guide expects it.
mode_after <- function(latent, point, guide, step) {
  expected <- plus(point, 1, latent_vector(latent, -drop(guide$solved %*% step), step))
  find_mode(latent, expected, FALSE)
}

# Because of the determinant, the best beta is not the joint mode's. The guide's information is
# close to its Hessian, and secants learn the `ratio` between the two.
best_trend <- function(latent, state, tolerance) {
  memo <- latent$memo
  before <- Inf
  for (count in 1:60) {
    state <- with_shift(latent, state)
    if (count == 1 && is.null(memo$ratio)) memo$ratio <- diag(length(state$by_beta))
    whiten <- state$guide$root_inverse
    slope <- drop(crossprod(whiten, state$by_beta))
    white_step <- tryCatch(solve(memo$ratio, slope), error = function(error) slope)
    gain <- sum(slope * white_step) / 2
    if (!is.finite(gain)) stop_no_mode("the trend's slope overflows.")
    if (gain <= tolerance || (gain < 1e10 * latent$tolerance && gain > before / 2)) {
      return(replace(state, "value", state$value + gain))
    }
    trial <- gaining_state(latent, state, drop(whiten %*% white_step), gain)
    if (is.null(trial)) break
    memo$ratio <- secant_update(memo$ratio, list(
      step = drop(state$guide$root %*% (trial$point$beta - state$point$beta)),
      change = slope - drop(crossprod(whiten, trial$by_beta))
    ))
    state <- trial
    before <- gain
  }
  memo$ratio <- NULL
  if (gain > 1e-4) stop_no_mode("the trend did not settle.")
  state
}

gaining_state <- function(latent, state, step, gain) {
  reach <- max(abs(latent$x %*% step))
  for (times in min(1, 3 / reach) / 4^(0:5)) {
    trial <- laplace_state(latent, mode_after(latent, state$point, state$guide, times * step))
    if (trial$value > state$value || (gain < 1e-3 && reach < 0.01)) {
      return(with_shift(latent, trial))
    }
  }
}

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
  theta <- covariance_part(problem$plan, evaluation$theta)
  list(
    slopes = c(
      gradient_from_sums(problem$plan, theta, found$sums), if (!is.null(own)) colSums(own)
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
    precision_diagonal = state$precision_diagonal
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
  list(system = system, columns = cbind(process + fit$weights / fit$curvature), weights = weights)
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

# Laplace's approximation: the joint density at the mode, less half of log det(I + W K). See
# Rasmussen and Williams (2006), section 3.4.

with_plain_rows <- function(latent, is_searched = FALSE) {
  model <- latent$model
  # The determinant moves in step with the mode, and the density only with its square.
  enough <- latent$resolution^2 * (if (is_searched) 1e-4 else 1e-8)
  latent$tolerance <- max(length(model$y) * tolerance_for(latent, "mode_gain_for_each_row"), enough)
  latent$rows <- list(
    density = function(eta) sum(weighted(model, row_densities(latent, eta))),
    slopes = function(eta) {
      by_row <- model$by_row
      slopes <- latent$law$slopes(
        model$y, by_row$row_size, eta, peaks_of_rows(latent)$width, by_row$row
      )
      slopes <- lapply(slopes, weighted, model = model)
      if (anyNA(slopes$first)) refuse_undefined(latent, eta)
      c(slopes, list(working = slopes$expected %||% slopes$curvature))
    },
    unit = if (latent$law$is_concave) 1 else min(peaks_of_rows(latent)$width, Inf)
  )
  latent
}

best_laplace_state <- function(latent, problem) {
  latent <- with_plain_rows(latent, !is.null(problem$tolerance))
  model <- latent$model
  memo <- latent$memo
  is_done <- FALSE
  # Nothing that a failure leaves may guide the next evaluation.
  on.exit(if (!is_done) memo$mode <- memo$lean <- memo$ratio <- NULL)
  if (!latent$law$is_concave) memo$mode <- memo$lean <- memo$ratio <- NULL
  if (ncol(model$trend) == 0 || model$reml || has_expected_curvature(latent)) {
    state <- laplace_state(latent, laplace_mode(latent))
  } else {
    joint <- laplace_mode(latent, if (is.null(memo$lean)) latent$tolerance else 1e-6)
    point <- if (is.null(memo$lean)) joint else mode_after(latent, joint, memo$guide, memo$lean)
    tolerance <- max(length(model$y) * (problem$tolerance %||% 0) / 100, 1e3 * latent$tolerance)
    if (!is.null(problem$tolerance)) tolerance <- max(tolerance, latent$resolution / 5)
    state <- laplace_state(latent, point)
    # While a search is still making strides, a rough trend serves it as well.
    stride <- search_stride(latent, problem, state$value)
    memo$last_values[[latent$variant]] <- state$value
    state <- best_trend(latent, state, max(tolerance, min(1e-3 * abs(stride), 0.1)))
    lean <- state$point$beta - joint$beta
    memo$lean <- lean * min(1, 2 / max(abs(latent$x %*% lean)))
  }
  memo$mode <- state$point
  is_done <- TRUE
  state
}

# That does not depend on eta, and so nor does the determinant.
has_expected_curvature <- function(latent) {
  !latent$law$is_concave && !is.null(latent$rows$slopes(latent$memo$starts$etas[[1]])$expected)
}

# The mode, from the last one if there can be only one, and otherwise from the data.
laplace_mode <- function(latent, tolerance = latent$tolerance) {
  earlier <- latent$memo$mode
  origin <- latent_point(latent, double(nrow(latent$solver$points)), latent$origin)
  from <- function(point, eta) {
    slopes <- latent$rows$slopes(eta)
    slopes$curvature <- slopes$working <- abs(slopes$working)
    start <- linearised_start(latent, point, eta, slopes, TRUE)
    start$value <- joint_density(latent, start)
    find_mode(
      latent, if (start$value > joint_density(latent, origin)) start else origin, TRUE, tolerance
    )
  }
  if (!is.null(earlier)) {
    mode <- tryCatch(
      from(latent_point(latent, earlier$a, earlier$beta), earlier$eta),
      gpugp_not_positive_definite = function(error) NULL
    )
    if (!is.null(mode)) {
      return(mode)
    }
  }
  modes <- lapply(latent$memo$starts$etas, from, point = origin)
  modes[[which.max(vapply(modes, joint_density, 0, latent = latent))]]
}

laplace_state <- function(latent, point) {
  slopes <- latent$rows$slopes(point$eta)
  guide <- new_guide(latent, slopes$working, point)
  value <- joint_density(latent, point) - guide_determinant(latent, guide) / 2
  if (latent$model$reml) {
    value <- value + restriction_term(latent$model, -sum(log(diag(guide$root))))
  }
  list(point = point[c("a", "f", "beta", "eta")], slopes = slopes, guide = guide, value = value)
}

# The determinant depends on the mode through W. This adds each row's posterior `variance`, the
# `shift` of the mode that the determinant's slope would cause, and with that the whole slope
# `by_eta`.
with_shift <- function(latent, state) {
  if (!is.null(state$shift)) {
    return(state)
  }
  guide <- state$guide
  model <- latent$model
  kept <- solver_rough_diagonal(latent$solver, guide$system) / guide$w
  state$variance <- site_of_rows(model, (1 - kept) / guide$w)
  if (model$reml) {
    state$variance <- state$variance + trend_variance(latent, guide, guide$root_inverse)
  }
  pull <- -state$variance * state$slopes$third / 2
  state$shift <- guided_step(latent, guide, slope_from_rows(latent, pull, 0, 0), model$reml)
  state$by_eta <- state$slopes$first + pull - state$slopes$working * state$shift$eta
  state$by_beta <- drop(crossprod(latent$x, state$by_eta)) + trend_pull(latent, state$point$beta)
  state
}

# The weights of dK are (a a' + a u' + u a' - inverse(C)) / 2, where u is the shift's a.
laplace_gradient <- function(latent, state, wanted) {
  latent <- with_plain_rows(latent)
  model <- latent$model
  by_row <- model$by_row
  state <- with_shift(latent, state)
  by_parameter <- if (length(latent$law$values) > 0) {
    latent$law$by_parameter(
      model$y, by_row$row_size, state$point$eta, peaks_of_rows(latent)$width, by_row$row
    )
  }
  scores <- do.call(cbind, lapply(by_parameter, function(by) {
    weighted(model, by$density + by$first * state$shift$eta - by$curvature * state$variance / 2)
  }))
  if (!is.null(by_row$dispersion)) {
    scores <- cbind(
      scores, scores[, ncol(scores)] * (latent$law$values$noise_sd %||% 1) * by_row$dispersion
    )
  }
  a <- state$point$a
  u <- state$shift$a
  trend <- if (model$reml) state$guide$solved %*% state$guide$root_inverse
  list(
    left = cbind(a + u, a, trend), right = cbind(a, u, trend), scores = scores,
    spread_scores = scores, by_eta = state$by_eta,
    is_doubtful = is_too_skewed(latent, state$slopes$third, state$variance)
  )
}

# The largest term that the approximation leaves out comes from the skewness at each site. With
# binary rows and a large sigma, the approximate likelihood can have a peak that is all error.
is_too_skewed <- function(latent, third, variance) {
  variance <- variance[latent$model$sites$first %||% seq_along(variance)]
  isTRUE(5 / 24 * mean(sum_by_site(latent, third)^2 * variance^3) > 0.1)
}

laplace_trend_slope <- function(latent, state, step) {
  latent <- with_plain_rows(latent)
  moved <- laplace_state(latent, mode_after(latent, state$point, state$guide, step))
  with_shift(latent, moved)$by_beta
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
    if (trial$value > state$value - 10 * latent$resolution || (gain < 1e-3 && reach < 0.01)) {
      return(with_shift(latent, trial))
    }
  }
}

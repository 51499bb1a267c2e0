# Laplace's approximation about one mode, and the steps from there to the best trend.

laplace_state <- function(latent, point) {
  slopes <- row_slopes(latent, point$eta)
  guide <- new_guide(latent, slopes$working, point)
  log_determinant <- solver_factor(latent$solver, guide$system)$log_determinant + sum(log(guide$w))
  value <- joint_density(latent, point) - log_determinant / 2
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
  state$precision_diagonal <- solver_rough_diagonal(latent$solver, guide$system)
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
    if (trial$value > state$value - 10 * latent$resolution || (gain < 1e-3 && reach < 0.01)) {
      return(with_shift(latent, trial))
    }
  }
}

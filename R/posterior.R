# The posterior of a family's fit: that of expectation propagation, with the trend integrated out,
# whichever likelihood the fit has. A fit keeps it as plain data:
#
#   beta, beta_root             the trend's mean, and a root of its covariance
#   eta, first, curvature       for each row, the mean and the slopes of its smoothed log density
#   cavity, variance, abnormality  for each bundle, its cavity's variance and its tilted law's shape
#   precision, weights          for each site, W and a
#   trend_weights, smoothed_trend  inverse(C) times the trend times beta_root, and K times that

# `state` is that of the likelihood at the same parameters, if there is one.
propagated_posterior <- function(latent, state = NULL) {
  latent <- with_bundles(latent, TRUE)
  # For one of many, the likelihood's sweeps are too rough to be more than a start.
  is_same <- !is.null(state$cavities) && (latent$model$reml || !latent$integrates_trend) &&
    !isTRUE(latent$problem$is_one_of_many)
  if (!is_same) {
    start <- if (!is.null(state)) start_from_state(state[c("point", "slopes")])
    state <- tryCatch(
      propagate_from(latent, start, enough_for_posterior(latent)),
      gpugp_not_settled = function(error) {
        warn(
          "not_settled", "the posterior has many modes at these parameters, and its approximation ",
          "did not settle. Predictions and their errors are rough."
        )
        error$nearest
      }
    )
  }
  if (state$cavities$is_rough) {
    latent$is_thorough <- TRUE
    latent$clips <- state$is_clipped
    latent$least_curvature <- state$least_curvature
    state <- swept(latent, state$point, state$slopes$working, TRUE, enough_mismatch(latent)(NULL))
  }
  model <- latent$model
  guide <- state$guide
  root <- state$trend_roots$firm %||% guide$root_inverse
  list(
    beta = trend_root(model, state$point$beta), beta_root = trend_root(model, root),
    eta = state$point$eta, first = state$slopes$first, curvature = state$slopes$working,
    cavity = state$cavities$variance, variance = state$slopes$variance,
    abnormality = pmax.int(abs(state$slopes$skewness), abs(state$slopes$kurtosis - 3) / 2),
    precision = guide$w, weights = state$point$a,
    trend_weights = guide$solved %*% root, smoothed_trend = smoothed_trend(latent, guide, root)
  )
}

# Sweeps of a large problem are dear, and its variances need not have all their digits.
enough_for_posterior <- function(latent) {
  least <- max(
    enough_mismatch(latent)(NULL), tolerances$mismatch[[1]] * (nrow(latent$solver$points) / 100)^4,
    if (isTRUE(latent$problem$is_one_of_many)) tolerances$mixed_mismatch
  )
  function(...) min(least, max(1e-4, latent$resolution))
}

# A fit of format 2 has none, and gets it when it is first needed.
posterior_of <- function(fit) {
  fit$posterior %||% cached(fit, "propagated", function() {
    latent <- latent_problem(problem_of(fit), fit$theta)
    on.exit(solver_rest(latent$solver))
    propagated_posterior(latent)
  })
}

# What the integrals over a fit's rows need, with no solver.
posterior_rows <- function(fit) {
  cached(fit, "posterior_rows", function() {
    rows <- rows_at(fit$model, observation_part(fit$plan, fit$theta))
    c(rows, list(memo = new.env(), bundles = new_bundles(fit$model, TRUE)))
  })
}

posterior_cavities <- function(posterior) {
  list(variance = posterior$cavity, spread = sqrt(posterior$variance))
}

is_sound_posterior <- function(posterior, model) {
  sites <- nrow(site_points(model))
  terms <- ncol(model$trend)
  counts <- list(
    beta = terms, eta = length(model$y), first = length(model$y), curvature = length(model$y),
    precision = sites, weights = sites
  )
  counts[c("cavity", "variance", "abnormality")] <- length(new_bundles(model, TRUE)$first)
  all(
    mapply(is_numbers, posterior[names(counts)], counts),
    is_numbers_in(posterior[["beta_root"]], terms, terms),
    vapply(posterior[c("trend_weights", "smoothed_trend")], is_numbers_in, NA, sites, terms),
    posterior$cavity > 0, posterior$variance > 0, posterior$precision != 0
  )
}

# Negative precisions get a column each, up to this many cells.
most_negative_cells <- 2^22

# The normal with the posterior's moments, as fit_posterior() gives it. A solver predicts from
# positive precisions only, so negative ones are further columns, like those of the trend.
normal_posterior <- function(fit) {
  posterior <- posterior_of(fit)
  model <- fit$model
  first <- model$sites$first %||% seq_along(model$y)
  process <- (posterior$eta - model$by_row$offset - drop(model$trend %*% posterior$beta))[first]
  weights <- cbind(posterior$weights, posterior$trend_weights)
  smoothed <- cbind(process, posterior$smoothed_trend, deparse.level = 0)
  w <- posterior$precision
  system <- list(
    plan = fit$plan, theta = fit$theta, nugget = model$jitter, variance = 1 / w,
    data = weights[, 1, drop = FALSE]
  )
  negative <- if (any(w < 0) && sum(w < 0) * as.double(length(w)) <= most_negative_cells) {
    tryCatch(
      negative_part(solver_of(fit), system),
      gpugp_not_positive_definite = function(error) NULL
    )
  }
  system$variance <- 1 / if (is.null(negative)) thinned_precisions(fit, posterior) else abs(w)
  root <- posterior$beta_root
  list(
    system = system, weights = cbind(weights, negative$weights),
    columns = cbind(smoothed + system$variance * weights, negative$columns), beta = posterior$beta,
    beta_root = cbind(root, matrix(0, nrow(root), ncol(negative$weights) %||% 0))
  )
}

# Too many negative precisions are spread over the positive ones, so that the data still fix as many
# degrees of freedom.
thinned_precisions <- function(fit, posterior) {
  w <- posterior$precision
  if (all(w > 0)) {
    return(w)
  }
  variance <- replace(0 * w, posterior_rows(fit)$bundles$site, posterior$variance)
  share <- sum(w * variance) / sum(pmax.int(w, 0) * variance)
  ifelse(w > 0, w * max(share, 0.1, na.rm = TRUE), -1e-6 * w)
}

# Expectation propagation as an approximation: its value and gradient. docs/models.md has the
# method, and R/approximation-sweeps.R settles it.

with_bundles <- function(latent, integrates_trend) {
  latent$integrates_trend <- integrates_trend && ncol(latent$x) > 0
  by_trend <- latent$integrates_trend || isTRUE(latent$problem$bundles_by_trend)
  latent$bundles <- bundles_in(latent$memo, latent$model, by_trend)
  latent$variant <- paste(latent$integrates_trend, by_trend)
  latent
}

bundles_in <- function(memo, model, by_trend) {
  kept_for(memo, paste("bundles", by_trend), TRUE, function() new_bundles(model, by_trend))
}

# Integrating the trend out parts the rows at a site that differ in it, and propagation between
# those is less accurate than their one integral. So what that loses with the trend known is added
# back: the values of these problems, each times its `sign`.
correcting_problems <- function(problem) {
  if (!problem$model$reml || !bundles_in(problem$solver$memo, problem$model, FALSE)$splits) {
    return(list())
  }
  problem$model$reml <- FALSE
  list(c(problem, list(sign = 1)), c(problem, list(sign = -1, bundles_by_trend = TRUE)))
}

# The mismatch at which to stop, as a function of the value if that is known, and of whether that is
# stationary.
enough_mismatch <- function(latent, problem = NULL) {
  rows <- length(latent$model$y)
  least <- max(
    tolerance_for(latent, "mismatch"), rows * tolerance_for(latent, "mismatch_for_each_row"),
    latent$resolution * tolerances$resolution_share
  )
  if (!is.null(problem$tolerance)) {
    least <- max(least, tolerances$search_share * rows * problem$tolerance, latent$resolution)
  }
  function(value, is_stationary = TRUE) {
    if (!is_stationary && is.null(problem$tolerance) && latent$resolution == 0) {
      return(tolerances$unstationary_mismatch)
    }
    stride <- if (is.null(value)) 0 else search_stride(latent, problem, value)
    by_stride <- min(tolerances$stride_share * abs(stride), tolerances$most_stride_mismatch)
    max(least, by_stride, tolerances$fall_share * (-stride - tolerances$great_fall))
  }
}

# From an earlier state, and failing that from the data. Where a heavy tail gives the posterior many
# modes, sweeps can flip between them for ever, and settle only without negative curvatures.
propagate_from <- function(latent, start, enough) {
  attempt <- function(latent, start) {
    tryCatch(propagate(latent, start, enough), gpugp_not_positive_definite = identity)
  }
  found <- if (!is.null(start)) attempt(latent, start)
  # Sweeps that wander have forgotten their start.
  if (is.null(found) || (inherits(found, "error") && !inherits(found, "gpugp_not_settled"))) {
    found <- attempt(latent, start_from_data(latent))
  }
  if (inherits(found, "error") && !latent$law$is_concave && !inherits(found, "gpugp_bad_family")) {
    found <- attempt(c(latent, list(clips = TRUE)), start_from_data(latent))
  }
  if (inherits(found, "error")) stop(found) else found
}

propagation_state <- function(latent, problem) {
  latent <- with_bundles(latent, latent$model$reml)
  memo <- latent$memo
  # Where the fixed point is not unique, or is found only roughly, a start would leave its mark.
  has_memory <- !isTRUE(problem$is_repeatable) || (latent$law$is_concave && latent$resolution == 0)
  if (!has_memory) memo$guide <- NULL
  start <- if (has_memory) memo$sweep_starts[[latent$variant]]
  state <- propagate_from(latent, start, enough_mismatch(latent, problem))
  memo$sweep_starts[[latent$variant]] <- start_from_state(state)
  memo$last_values[[latent$variant]] <- state$value
  state
}

# Unless something was clipped or capped, the value is stationary in all that the sweeps settle. Its
# gradient is then that of the Gaussian problem, and of the smoothed densities where they are.
propagation_gradient <- function(latent, state, wanted) {
  if (!state$is_stationary) {
    return(differenced_gradient(latent, state))
  }
  latent <- with_bundles(latent, latent$model$reml)
  eta <- state$point$eta
  columns <- cbind(
    state$point$a, if (latent$integrates_trend) state$guide$solved %*% state$trend_roots$firm
  )
  scores <- bundle_scores(latent, state)
  # What the bundles' scores share is the distance from the optimum, and no part of their spread.
  rows <- diff(latent$bundles$starts)
  list(
    left = columns, right = columns, scores = scores,
    spread_scores = if (!is.null(scores)) scores - outer(rows / sum(rows), colSums(scores)),
    by_eta = if ("offset" %in% wanted) tilted_sweep(latent, eta, state$cavities, TRUE)$first
  )
}

# Otherwise the sweeps are done again on each side of each parameter.
differenced_gradient <- function(latent, state) {
  plan <- latent$system$plan
  theta <- latent$system$theta
  is_relative <- kind_trait(plan$parameters$kind, "scale") == "log"
  steps <- c(
    tolerances$parameter_step * plan$parameters$free *
      ifelse(is_relative, covariance_part(plan, theta), 1),
    own_steps(latent)
  )
  enough <- function(...) tolerances$unstationary_mismatch
  value_at <- function(theta) {
    moved <- with_bundles(latent_problem(latent$problem, theta), latent$model$reml)
    moved$clips <- state$is_clipped
    tryCatch(
      propagate(moved, start_from_state(state), enough)$value,
      gpugp_not_positive_definite = function(error) NaN
    )
  }
  list(slopes = central_differences(value_at, theta, steps))
}

# A column for each element of `at`, which is zero if its step is.
central_differences <- function(work, at, steps) {
  columns <- lapply(seq_along(at), function(k) {
    step <- steps[[k]] * (seq_along(at) == k)
    if (steps[[k]] == 0) 0 else (work(at + step) - work(at - step)) / (2 * steps[[k]])
  })
  do.call(cbind, columns)
}

own_steps <- function(latent) {
  terms <- latent$model$by_row$dispersion
  c(
    parameter_steps(latent$law),
    if (!is.null(terms)) tolerances$parameter_step / apply(abs(terms), 2, max)
  )
}

# A column for each of the observation's own parameters.
bundle_scores <- function(latent, state) {
  peaks <- peaks_of_rows(latent)
  value_at <- function(own) {
    moved <- c(rows_at(latent$problem$model, own), latent["bundles"])
    tilted_sweep(moved, state$point$eta, state$cavities, FALSE, peaks)$value +
      bundle_constants(moved, peaks)
  }
  central_differences(value_at, latent$own, own_steps(latent))
}

propagation_trend_slope <- function(latent, state, step) {
  latent <- with_bundles(latent, FALSE)
  latent$clips <- state$is_clipped
  start <- start_from_state(state)
  start$beta <- start$beta + step
  start$a <- start$a - drop(state$guide$solved %*% step)
  drop(crossprod(latent$x, propagate(latent, start, enough_mismatch(latent), FALSE)$slopes$first))
}

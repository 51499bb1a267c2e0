# Predictions and draws from a Vecchia fit. Each new point is conditioned on its nearest points:
# twice as many as in the likelihood, since this is done only once.

prediction_neighbours <- function(model, available) min(2L * neighbour_count(model), available)

observation_variance <- function(fit) {
  rep_len(fit$nugget + fit$model$known_sd^2, nrow(fit$model$points))
}

# A function of the parameters of the part to predict. It gives `smoothed`, as smooth_at() does for
# the fit's weights and trend weights, and the variance `left`, as process_variance() does.
local_kriging <- function(fit, points) {
  model <- fit$model
  size <- nrow(model$points)
  count <- nrow(points)
  residual <- model$y - drop(model$trend %*% matrix(as.double(fit$beta), ncol = 1))
  data <- cbind(residual, model$trend %*% fit$beta_root)
  both <- rbind(model$points, points)
  members <- native_neighbours(
    in_metric(both, model$metric), size, TRUE, prediction_neighbours(model, size)
  )
  records <- as_records(
    model, both, rbind(data, matrix(0, count, ncol(data))),
    c(observation_variance(fit), double(count))
  )
  describe <- function(theta) describe_covariance(fit$plan, theta, model$centre)
  function(theta) {
    cells <- native_krige(records, ncol(points), members, describe(fit$theta), describe(theta))
    kriged <- matrix(cells, count, ncol(data) + 1)
    prior <- prior_variance(fit$plan, theta, points)$value
    list(
      smoothed = kriged[, seq_len(ncol(data)), drop = FALSE],
      left = pmax(prior - kriged[, ncol(kriged)], 0)
    )
  }
}

# A function of the jitter, which draws the process about zero. New points are drawn coarse to fine,
# each given its nearest observations and earlier draws.
vecchia_sampler <- function(fit, points, normals, conditional) {
  model <- fit$model
  order <- order_points(in_metric(points, model$metric), "maxmin")
  given <- seq_len(conditional * nrow(model$points))
  both <- rbind(model$points[given, , drop = FALSE], points[order, , drop = FALSE])
  members <- native_neighbours(
    in_metric(both, model$metric), length(given), FALSE,
    prediction_neighbours(model, nrow(both) - 1L)
  )
  description <- describe_covariance(fit$plan, fit$theta, model$centre)
  function(jitter) {
    variance <- c(observation_variance(fit)[given], rep(jitter, nrow(points)))
    records <- as_records(model, both, NULL, variance)
    draws <- normals
    draws[order, ] <- native_draw_in_turn(records, ncol(points), members, description, normals)
    draws
  }
}

vecchia_posterior <- function(fit, design, gradient, cov) {
  if (gradient || cov) {
    bad_argument(
      "a fit by method = \"vecchia\" has no joint `cov` and no `gradient`. Set both to FALSE, and ",
      "use simulate() for joint draws."
    )
  }
  moments <- latent_moments(fit, design, TRUE)
  list(mean = moments$mean, var = moments$variance)
}

# A coarse search over the values that the user left out. An optimiser accepts the first step that
# improves on its start, and from a poor start that is often a plateau, such as that of no noise.

start_search <- function(search) {
  space <- search$space
  is_scale <- space$automatic & space$kind == "lengthscale"
  if (any(space$automatic)) {
    best <- try_start(search, space$value)
    while (best$value == -Inf && any(is_scale & best$theta > 4 * space$lower)) {
      best <- try_start(search, best$theta / ifelse(is_scale, 4, 1))
    }
    best <- climb(search, best, is_scale, 1 / 4)
    best <- climb(search, best, space$automatic & space$kind == "noise_sd", 1 / 3)
    search$space$value <- climb(search, best, is_scale, 2)$theta
  }
  evaluation <- evaluate_at(search, locate(search, free_logs(search$space, "value"))$theta)
  if (!is.null(evaluation$error)) stop(evaluation$error)
  # L-BFGS-B stops on Inf, and takes a huge value for convergence.
  search$failure_value <- -evaluation$value + abs(evaluation$value) + nrow(search$model$points)
  search
}

# Multiplies the chosen parameters by `factor`, or failing that divides them, for as long as each
# step gains a useful amount.
climb <- function(search, best, chosen, factor) {
  for (step in if (any(chosen)) c(factor, 1 / factor)) {
    before <- best$value
    for (count in 1:4) {
      other <- try_start(search, best$theta * ifelse(chosen, step, 1))
      if (!(other$value > best$value + 1)) break
      best <- other
    }
    if (best$value > before) break
  }
  best
}

# The log likelihood at theta, after scaling the whole covariance by the best factor if that is
# free to change, which takes no further factorisation.
try_start <- function(search, theta) {
  space <- search$space
  model <- search$model
  bounded <- function(theta) {
    ifelse(space$automatic, pmin(pmax(theta, space$lower), space$upper), theta)
  }
  theta <- bounded(theta)
  is_magnitude <- space$kind == "noise_sd"
  is_magnitude[space$kind == "sigma"] <- !is_multiplier(search$plan$covariance)
  scalable <- all((space$automatic | theta == 0)[is_magnitude]) && all(model$known_sd == 0)
  attempt <- function() {
    summary <- factor_model(model, search$plan, theta)
    evaluation <- profile_trend(model, summary)
    weights <- evaluation$mix[, 1]
    count <- nrow(model$points) - model$reml * ncol(model$trend)
    ratio <- sum(outer(weights, weights) * summary$cross_products) / count
    if (!scalable || !(ratio > 0)) ratio <- 1
    list(
      theta = bounded(theta * ifelse(is_magnitude, sqrt(ratio), 1)),
      value = evaluation$value + count * (ratio - 1 - log(ratio)) / 2
    )
  }
  tryCatch(
    attempt(),
    gpugp_not_positive_definite = function(error) list(theta = theta, value = -Inf)
  )
}

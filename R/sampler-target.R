# A target is a density on all real vectors, as the samplers see it. It has
#
#   start, scale    a point where it is finite, and a rough size for each element
#   evaluate(u, with_slopes) for each column its `value`, which is -Inf where it fails, and on
#                   request its `slopes`
#   chains          how many it is worth evaluating together

# Reals are folded into the bounds smoothly: unchanged far inside them, and as a logarithm near one.
softplus <- function(x) pmax.int(x, 0) + log1p(exp(-abs(x)))

folded <- function(u, lower, upper) {
  u + softplus(lower - u) - softplus(u - upper)
}

# The logarithm of that's derivative, which is plogis(u - lower) - plogis(u - upper).
log_folding <- function(u, lower, upper) {
  log(-expm1(lower - upper)) - softplus(lower - u) - softplus(u - upper)
}

# A sampler's own error is far above this, for each row, in a likelihood that is iterated.
target_tolerance <- 1e-5

# The posterior of a fit's free parameters, with the trend integrated out. It also has the `search`
# behind it, and its evaluations have all that evaluate_in_chart() gives.
fit_target <- function(fit) {
  space <- c(fit$space, list(value = fit$theta))
  space$free <- space$free & space$lower < space$upper
  # An angle comes round again.
  is_turning <- space$kind == "angle" & space$upper - space$lower > pi
  space$lower[is_turning] <- fit$theta[is_turning] - pi / 2
  space$upper[is_turning] <- fit$theta[is_turning] + pi / 2
  model <- replace(fit$model, "reml", nrow(fit$model$points) > ncol(fit$model$trend))
  problem <- new_problem(model, fit$plan, gives_way = TRUE)
  problem$model$prior <- with_weak_priors(problem, space)
  problem$tolerance <- target_tolerance
  problem$largest_batch <- 64
  search <- new_search(problem, space)
  chart <- search$chart
  lower <- unname(chart$least)
  upper <- unname(chart$most)
  in_chart <- function(u) {
    replace(u, TRUE, pmin.int(pmax.int(folded(u, lower, upper), lower), upper))
  }
  values_at <- function(u) on_scales(in_chart(u) * chart$unit, chart$scale, "from")
  log_jacobian <- function(u) {
    log(on_scales(values_at(u), chart$scale, "slope")) + log_folding(u, lower, upper)
  }
  evaluate <- function(u, with_slopes = FALSE) {
    found <- suppressWarnings(evaluate_in_chart(search, in_chart(u), with_slopes))
    found$value <- found$value + colSums(log_jacobian(u))
    found$value[is.na(found$value)] <- -Inf
    if (with_slopes) {
      found$slopes <- found$slopes * exp(log_folding(u, lower, upper)) +
        (log_jacobian(u + 1e-5) - log_jacobian(u - 1e-5)) / 2e-5
    }
    found
  }
  is_on_gpu <- place_speed(solver_place(problem$solver)) > 1 && nrow(model$points) %in% 101:1024
  list(
    start = unname(to_chart(chart, fit$theta)), scale = chart$step, search = search,
    evaluate = evaluate,
    thetas = function(u) chart_thetas(search, in_chart(u)),
    chains = if (!gains_together(problem, 1)) 4 else if (is_on_gpu) 64 else 16
  )
}

# A gpu_objective() whose function is minus a log density.
program_target <- function(objective) {
  state <- environment(objective$fn)$state
  evaluate <- function(u, with_slopes = FALSE) {
    found <- list(value = rep(-Inf, ncol(u)), slopes = 0 * u)
    for (k in which(is.finite(colSums(u)))) {
      own <- if (with_slopes) {
        suppressWarnings(differentiated_program(state, u[, k]), "gpugp_no_gradient")
      } else {
        evaluate_program(state, u[, k])
      }
      if (!is.null(own$error)) next
      found$value[[k]] <- -own$value
      if (with_slopes) found$slopes[, k] <- -own$slopes
    }
    found
  }
  start <- unname(objective$par)
  list(start = start, scale = 1 + 0 * start, evaluate = evaluate, chains = 4)
}

# The distinct peaks that matter, highest first, from a column of `starts` each. A peak has its
# place `at`, its `value`, and an upper `root` of the covariance that its curvature suggests.
target_peaks <- function(target, starts) {
  evaluate <- function(u) target$evaluate(u, TRUE)
  guess <- made_positive(curvature_together(evaluate, target$start, target$scale))
  found <- ascend_together(
    evaluate, starts, guess, target$scale, tolerance = if (ncol(starts) > 1) 1e-3 else 1e-10
  )
  peaks <- list()
  for (k in order(-found$value)) {
    at <- found$at[, k]
    is_near <- function(peak) sum(backsolve(peak$root, at - peak$at, transpose = TRUE)^2) < 1
    if (!(found$value[[k]] > max(found$value) - 15) || any(vapply(peaks, is_near, NA))) next
    parts <- eigen(curvature_together(evaluate, at, target$scale), symmetric = TRUE)
    # A flat direction gets a spread of ten units, from which the samplers adapt.
    root <- t(target$scale * parts$vectors) / sqrt(pmax.int(abs(parts$values), 0.01))
    root <- qr.R(qr(root, tol = 0))
    peaks <- c(peaks, list(list(at = at, value = found$value[[k]], root = sign(diag(root)) * root)))
  }
  peaks
}

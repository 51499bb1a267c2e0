# A target is a density on all real vectors, as the samplers see it. It has
#
#   start, scale    a point where it is finite, and a rough size for each element
#   log_density(u)  which is -Inf where it fails
#   with_slope(u)   a list of that `value` and its `slope`

# Reals are folded into the bounds smoothly: unchanged far inside them, and as a logarithm near one.
softplus <- function(x) pmax.int(x, 0) + log1p(exp(-abs(x)))

folded <- function(u, lower, upper) {
  u + softplus(lower - u) - softplus(u - upper)
}

# The logarithm of that's derivative, which is plogis(u - lower) - plogis(u - upper).
log_folding <- function(u, lower, upper) {
  log(-expm1(lower - upper)) - softplus(lower - u) - softplus(u - upper)
}

# The posterior of a fit's free parameters, with the trend integrated out. It also has the `search`
# behind it, and `theta(u)`.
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
  search <- new_search(problem, space)
  chart <- search$chart
  lower <- unname(chart$least)
  upper <- unname(chart$most)
  theta_at <- function(u) {
    from_chart(chart, pmin.int(pmax.int(folded(u, lower, upper), lower), upper), space$value)
  }
  log_jacobian <- function(u, theta) log(chart_slopes(chart, theta)) + log_folding(u, lower, upper)
  with_slope <- function(u) {
    theta <- theta_at(u)
    found <- suppressWarnings(differentiate_at(search, theta))
    sides <- lapply(c(-1e-5, 1e-5), function(step) log_jacobian(u + step, theta_at(u + step)))
    list(
      value = found$value + sum(log_jacobian(u, theta)),
      slope = (sides[[2]] - sides[[1]]) / 2e-5 -
        (found$descent %||% 0) * exp(log_folding(u, lower, upper))
    )
  }
  list(
    start = unname(to_chart(chart, fit$theta)), scale = chart$step, search = search,
    theta = theta_at, with_slope = with_slope,
    log_density = function(u) {
      theta <- theta_at(u)
      try_evaluation(problem, theta)$value + sum(log_jacobian(u, theta))
    }
  )
}

# A gpu_objective() whose function is minus a log density.
program_target <- function(objective) {
  state <- environment(objective$fn)$state
  log_density <- function(u) {
    found <- evaluate_program(state, u)
    if (is.null(found$error)) -found$value else -Inf
  }
  with_slope <- function(u) {
    slope <- if (log_density(u) > -Inf) -suppressWarnings(unname(program_gradient(state, u)))
    list(value = log_density(u), slope = slope %||% (0 * u))
  }
  start <- unname(objective$par)
  list(start = start, scale = 1 + 0 * start, log_density = log_density, with_slope = with_slope)
}

# The nearest peak: its place `at`, its `value`, and an upper `root` of the covariance that its
# curvature suggests. NULL if the start fails.
target_peak <- function(target, start, tolerance = 1e-8) {
  latest <- list()
  at <- function(u) {
    if (!identical(latest$u, u)) latest <<- c(target$with_slope(u), list(u = u + 0))
    latest
  }
  first <- at(start)$value
  if (!is.finite(first)) {
    return(NULL)
  }
  found <- stats::nlminb(
    start, function(u) if (all(is.finite(u))) first - at(u)$value - 100 else Inf,
    function(u) -at(u)$slope,
    scale = 1 / target$scale, control = list(rel.tol = tolerance, iter.max = 200)
  )
  peak <- at(found$par)
  curvature <- vapply(seq_along(start), FUN.VALUE = start, function(k) {
    moved <- at(peak$u + 1e-3 * target$scale * (seq_along(start) == k))
    if (is.finite(moved$value)) target$scale * (peak$slope - moved$slope) / 1e-3 else 0 * start
  })
  parts <- eigen((curvature + t(curvature)) / 2, symmetric = TRUE)
  # A flat direction gets a spread of ten units, from which the samplers adapt.
  root <- t(target$scale * parts$vectors) / sqrt(pmax.int(abs(parts$values), 0.01))
  list(at = peak$u, value = peak$value, root = qr.R(qr(root, tol = 0)))
}

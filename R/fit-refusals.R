# Fits whose numbers would mean nothing.

# Rows that have no noise at all. A row's own parameters follow the plan's.
exact_rows <- function(fit, theta) {
  model <- fit$model
  noise <- theta[fit$space$name == "noise_sd" & !fit$space$free]
  if (inherits(model$observation, "gp_gaussian") && isTRUE(noise == 0)) {
    intersect(which(known_sd_by_row(model) == 0), rows_that_count(model))
  }
}

name_rows <- function(fit, rows) paste(row.names(fit$data)[sort(rows)], collapse = " and ")

noise_advice <- "Leave `noise_sd` to be estimated, or give it or `known_sd` a value above 0."

# Two such rows at one point can differ only by what the trend explains. At given parameters jitter
# averages them, but a search would take it for the noise.
refuse_contradictions <- function(fit, theta) {
  model <- fit$model
  rows <- exact_rows(fit, theta)
  sites <- if (length(rows) > 1) {
    find_sites(model$points[rows, unique(fit$plan$column), drop = FALSE])
  }
  if (is.null(sites)) {
    return(invisible())
  }
  first <- rows[sites$first[sites$of]]
  gaps <- (model$basis$data[rows, , drop = FALSE] -
    model$basis$data[first, , drop = FALSE])[rows != first, , drop = FALSE]
  left <- gaps[, ncol(gaps)]
  by_trend <- gaps[, -ncol(gaps), drop = FALSE]
  by_trend[abs(by_trend) < trend_rank_tolerance] <- 0
  if (any(by_trend != 0)) left <- qr.resid(qr(by_trend), left)
  if (max(abs(left)) > sqrt(.Machine$double.eps) * process_spread(model)) {
    worst <- which(rows != first)[[which.max(abs(left))]]
    bad_argument(
      "rows ", name_rows(fit, c(first[[worst]], rows[[worst]])), " have the same inputs and ",
      "different responses, which `noise_sd = 0` rules out. ", noise_advice
    )
  }
}

# The share of the response's spread by which a fit with no noise may miss a row.
most_jitter_error <- 0.01

# Rows that nearly coincide, or a covariance too stiff for them, contradict each other too. Then
# sigma grows until the jitter serves as noise.
refuse_jitter_as_noise <- function(fit) {
  rows <- if (fit$model$jitter > 0) exact_rows(fit, fit$theta)
  errors <- abs(fit$model$jitter * fit$weights[rows])
  if (any(errors > most_jitter_error * process_spread(fit$model))) {
    bad_argument(
      "with `noise_sd = 0` the process must pass through every row, but this one misses row ",
      name_rows(fit, rows[[which.max(errors)]]), " by ", signif(max(errors), 3), ". ", noise_advice
    )
  }
}

single_epsilon <- 2^-23

# A standard error is then right to about a tenth.
least_variance_to_error <- 5

# A posterior variance is the prior's less nearly as much, and keeps the rounding errors of both. It
# is typically that of a row's process given the other rows. Jitter, or noise that the search could
# not lower, must be small beside it too.
refuse_lost_precision <- function(fit) {
  model <- fit$model
  if (model$settings$precision != "single") {
    return(invisible())
  }
  found <- ask_solver(
    fit, function(solver, posterior) variances_and_rounding(fit, solver, posterior$system)
  )
  is_floored <- fit$space$name == "noise_sd" & estimates_on_bound(fit) %in% "lower"
  error <- found$rounding + model$jitter + sum(fit$theta[is_floored]^2)
  if (isTRUE(stats::median(found$variance / error) < least_variance_to_error)) {
    abort(
      "not_positive_definite", "single precision is not enough for so smooth a fit with so little ",
      "noise: its standard errors would be rounding errors. Use precision = \"double\"."
    )
  }
}

# At some rows. Rounding errors grow as the root of the terms in a sum.
variances_and_rounding <- function(fit, solver, system) {
  points <- site_points(fit$model)
  noise <- rep_len(system$nugget + system$variance, nrow(points))
  prior <- point_variance(fit$plan, fit$theta, points)$value
  # Where noise dwarfs the process, nothing cancels in a prediction, and too much does here.
  rows <- which(noise >= 0 & noise < prior)
  rows <- rows[spread_rows(length(rows), 32)]
  at <- cbind(rows, seq_along(rows))
  units <- replace(matrix(0, nrow(points), length(rows)), at, 1)
  precision <- if (length(rows) > 0) solver_solve(solver, system, units)$solved[at]
  terms <- min(nrow(points), solver$traits$longest_sum)
  list(
    variance = 1 / precision - noise[rows],
    rounding = single_epsilon * sqrt(terms) / 2 * prior[rows]
  )
}

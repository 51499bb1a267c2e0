# Limits that include the uncertainty of a fit's parameters. A `spread` of parameters has some
# `thetas` and their `shares`, and the prediction is the mixture of theirs.

# Up to so many rows the spread is a sample of the posterior. Beyond, it is that of a normal.
most_sampled_spread_rows <- 200
most_sampled_spread_parameters <- 12

# Each parameter of a normal costs a gradient and two predictions.
most_spread_parameters <- 40

spread_rounds <- c(60, 60, 100)
spread_size <- 48

# How many degrees of freedom the process takes from the data. At the noise's estimate, that is what
# the residuals' squares lack.
process_freedom <- function(fit) {
  posterior <- normal_of(fit)
  if (!is.null(responses_of(fit$model))) {
    return(nrow(fit$data) / 4)
  }
  if (!is.null(fit$posterior)) {
    return(max(sum(1 - pmin.int(fit$posterior$variance / fit$posterior$cavity, 1)), 1))
  }
  noise <- posterior$system$nugget + posterior$system$variance
  max(counted_rows(fit$model) - sum(noise * posterior$weights[, 1]^2), 1)
}

# NULL if the parameters can be taken as known. `share` is the process's largest share of the
# variance that the limits stand for. With f degrees of freedom behind a variance, 95% limits widen
# by about 1.2 / f, as Student's do, and by half of 1 / f for each parameter that moves the mean.
parameter_spread <- function(fit, share) {
  count <- sum(fit$space$free)
  if (count == 0 || is.na(fit$search$converged) || count > most_spread_parameters) {
    return(NULL)
  }
  rows <- counted_rows(fit$model)
  if (1.2 / rows + share * (1.2 + count / 2) / process_freedom(fit) < 0.01) {
    return(NULL)
  }
  cached(fit, "parameter_spread", function() {
    is_small <- rows <= most_sampled_spread_rows && count <= most_sampled_spread_parameters
    suppressWarnings(if (is_small) sampled_spread(fit) else normal_spread(fit))
  })
}

# Importance sampling from fixed points, so that the same fit always has the same limits.
sampled_spread <- function(fit) {
  target <- fit_target(fit)
  on.exit(solver_release(target$search$problem$solver))
  count <- length(target$start)
  peaks <- if (count > 0) target_peaks(target, cbind(target$start))
  if (length(peaks) == 0) {
    return(normal_spread(fit))
  }
  sample <- NULL
  for (size in ceiling(spread_rounds * max(count / 4, 1))) {
    mixture <- if (is.null(sample)) peak_mixture(peaks) else adapted_mixture(sample, peaks, 1)
    uniforms <- outer(NROW(sample$points) + seq_len(size), even_point(1, count + 2) - 0.5) + 0.5
    sample <- with_round(sample, target, mixture, pmin(pmax(uniforms %% 1, 1e-4), 1 - 1e-4))
  }
  # In order along their longest axis, the few that are kept cover it evenly.
  axis <- eigen(stats::cov.wt(sample$points, sample$weights, method = "ML")$cov)$vectors[, 1]
  sorted <- order(sample$points %*% (axis * sign(axis[[which.max(abs(axis))]])))
  counts <- tabulate(sorted[resampled(sample$weights[sorted], spread_size)])
  rows <- which(counts > 0)
  list(
    thetas = lapply(rows, function(row) {
      replace(fit$theta, TRUE, target$thetas(sample$points[row, ]))
    }),
    shares = counts[rows] / spread_size
  )
}

# The estimates, and a point on either side along each axis of their covariance (Julier and Uhlmann
# 1997). The weak priors' curvature keeps a flat direction finite.
normal_spread <- function(fit) {
  search <- search_at_estimates(fit)
  on.exit(solver_rest(search$problem$solver))
  count <- length(search$chart$at)
  information <- if (count > 0) information_at_estimates(fit, search) else NA
  if (anyNA(information)) {
    return(list(thetas = list(fit$theta), shares = 1))
  }
  steps <- search$chart$step
  parts <- eigen(information * tcrossprod(steps), symmetric = TRUE)
  spreads <- 1 / sqrt(pmax.int(parts$values, 0) + 1 / 1.5^2)
  reach <- sqrt(max(count, 3))
  centre <- to_chart(search$chart, fit$theta)
  axes <- reach * steps * t(spreads * t(parts$vectors))
  thetas <- lapply(
    asplit(cbind(axes, -axes), 2), function(move) locate(search, centre + move)$theta
  )
  shares <- c(1 - count / reach^2, rep(1 / (2 * reach^2), 2 * count))
  list(thetas = c(list(fit$theta), thetas)[shares > 1e-9], shares = shares[shares > 1e-9])
}

# `work(fit)` for the fit at each of `thetas`. They share a solver, which is not the fit's own. One
# that cannot be solved gives `failed(error)`.
over_parameters <- function(fit, thetas, work, failed = stop) {
  problem <- new_problem(fit$model, fit$plan, gives_way = TRUE)
  problem$tolerance <- target_tolerance
  problem$is_one_of_many <- TRUE
  on.exit({
    solver_release(problem$solver)
    release_parcels(problem$solver)
  })
  report <- prediction_progress(length(thetas))
  lapply(thetas, function(theta) {
    on.exit(report(1))
    tryCatch(
      suppressWarnings(
        work(finished_fit(with_solution(fit, problem, theta), problem$solver)),
        c("gpugp_jitter", "gpugp_not_settled")
      ),
      gpugp_not_positive_definite = failed
    )
  })
}

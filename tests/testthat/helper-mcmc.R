# The true posterior of linear predictors, by split Hamiltonian Monte Carlo (Shahbaba et al. 2014)
# in base R. A priori they are N(offset, k), and `density(eta)` is the log likelihood of the first
# few, for a matrix with a column for each chain.
#
# The `guess` is a quadratic for each of those: its `first` derivative and `curvature` at `eta`. The
# chains follow its normal exactly, and are kicked by what the likelihood adds. So a poor guess
# slows them, and does not bias them.
true_draws <- function(k, density, guess, offset = 0, chains = 100, steps = 60) {
  seen <- seq_along(guess$eta)
  offset <- rep_len(offset, nrow(k))
  w <- pmax(guess$curvature, 1e-8)
  gain <- t(solve(k[seen, seen] + diag(1 / w), k[seen, , drop = FALSE]))
  centre <- offset + drop(gain %*% (guess$eta + guess$first / w - offset[seen]))
  parts <- eigen(k - gain %*% k[seen, ], symmetric = TRUE)
  kept <- parts$values > 1e-10
  root <- parts$vectors[, kept] %*% diag(sqrt(parts$values[kept]), sum(kept))
  to_seen <- root[seen, , drop = FALSE]
  excess <- function(eta) {
    density(eta) - (eta - guess$eta) * (guess$first - w * (eta - guess$eta) / 2)
  }
  potential <- function(z) colSums(excess(centre[seen] + to_seen %*% z)) - colSums(z^2) / 2
  kick <- function(z) {
    eta <- centre[seen] + to_seen %*% z
    crossprod(to_seen, (excess(eta + 1e-6) - excess(eta)) / 1e-6)
  }
  z <- matrix(0, ncol(root), chains)
  now <- potential(z)
  burnt <- steps %/% 4
  draws <- lapply(seq_len(steps), function(step) {
    # A quarter turn is an independent draw, and short ones get away from a wall.
    angle <- rep(pi / 16 * sqrt(runif(chains)), each = nrow(z))
    momentum <- matrix(rnorm(length(z)), nrow(z))
    before <- now - colSums(momentum^2) / 2
    moved <- z
    for (leap in 1:10) {
      for (half in 1:2) {
        turned <- moved * cos(angle / 2) + momentum * sin(angle / 2)
        momentum <- momentum * cos(angle / 2) - moved * sin(angle / 2)
        moved <- turned
        if (half == 1) momentum <- momentum + angle * kick(moved)
      }
    }
    after <- potential(moved)
    taken <- which(log(runif(chains)) < after - colSums(momentum^2) / 2 - before)
    z[, taken] <<- moved[, taken]
    now[taken] <<- after[taken]
    if (step > burnt) centre + root %*% z
  })
  do.call(cbind, draws)
}

# For a fit's rows and then the `new` ones. A variance of 1e5 stands for the trend's flat prior.
true_draws_for <- function(fit, k, density, trend, offset = 0, ...) {
  guess <- posterior_of(open_fit(fit))
  if (!is.null(trend)) {
    offset <- offset + drop(trend %*% guess$beta)
    k <- k + 1e5 * tcrossprod(trend)
  }
  true_draws(k, function(eta) suppressWarnings(density(eta)), guess, offset, ...)
}

poisson_density <- function(y) function(eta) y * eta - exp(eta) - lgamma(y + 1)

logit_density <- function(y) function(eta) plogis((2 * y - 1) * eta, log.p = TRUE)

# The covariance of a fit's process between rows, in base R.
fitted_covariance <- function(fit, x, profile = "matern52") {
  values <- coef(gp_parameters(fit)$covariance)
  values[[1]]^2 * reference_profiles[[profile]](reference_distance(as.matrix(x), , values[-1]))
}

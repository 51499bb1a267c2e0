given_cars <- function(prior, ...) {
  gp_fit(dist ~ speed, cars, cov_matern52(8, 5), ~speed, 14, optimize = FALSE, prior = prior, ...)
}
cars_k <- function() as.matrix(gp_cov(cov_matern52(8, 5), cars$speed)) + diag(14^2, 50)
log_normal <- function(y, k) -(sum(y * solve(k, y)) + c(determinant(2 * pi * k)$modulus)) / 2

test_on_devices("a normal prior on the trend is a linear part of the covariance", {
  x <- cbind(1, cars$speed)
  whole <- cars_k() + x %*% (c(10, 0.5)^2 * t(x))
  gaps <- cars$dist - drop(x %*% c(0, 2))
  beta <- c(0, 2) + c(10, 0.5)^2 * drop(crossprod(x, solve(whole, gaps)))
  prior <- list(trend = ~ dnorm(0, 10), trend.speed = ~ dnorm(2, 0.5))
  for (reml in c(FALSE, TRUE)) {
    fit <- given_cars(prior, reml = reml)
    expect_each_close(unname(coef(fit, "trend")), beta, 1e-6)
    expected <- if (reml) {
      log_normal(gaps, whole)
    } else {
      log_normal(cars$dist - drop(x %*% beta), cars_k())
    }
    expect_equal(c(logLik(fit)), expected, tolerance = 1e-8)
    spread <- solve(crossprod(x, solve(cars_k(), x)) + diag(c(10, 0.5)^-2))
    expect_each_close(unname(vcov(fit, "trend")), spread, 1e-5)
  }
  expect_output(print(unserialize(serialize(fit, NULL))), "trend.speed: dnorm\\(2, 0.5\\)")
})

test_that("any other prior has its true mode, mean and draws", {
  x <- cbind(1, cars$speed)
  spread <- solve(crossprod(x, solve(cars_k(), x)))
  flat <- drop(spread %*% crossprod(x, solve(cars_k(), cars$dist)))[[2]]
  grid <- seq(0, 8, 1e-4)
  for (density in list(
    function(b) dunif(b, 1, 3, log = TRUE), function(b) dexp(b, 2, log = TRUE),
    function(b) dt(b, 2, log = TRUE)
  )) {
    masses <- proportions(exp(density(grid) + dnorm(grid, flat, sqrt(spread[2, 2]), log = TRUE)))
    moments <- c(sum(masses * grid), sqrt(sum(masses * grid^2) - sum(masses * grid)^2))
    prior <- list(trend.speed = density)
    expect_equal(
      coef(given_cars(prior))[["trend.speed"]], grid[[which.max(masses)]], tolerance = 1e-4
    )
    found <- summary(given_cars(prior, reml = TRUE), se = FALSE)$coefficients["trend.speed", 1:2]
    expect_each_close(unname(found), moments, 1e-3)
  }
  fit <- gp_fit(dist ~ speed, cars, trend = ~speed, prior = list(trend.speed = ~ dunif(1, 3)))
  slopes <- as.matrix(gp_sample(fit, 200, 1))[, "trend.speed"]
  expect_true(all(slopes > 1 & slopes < 3) && sd(slopes) > 0.1)
})

test_that("gradients are right under priors on the trend, for families and approximations too", {
  withr::local_seed(1)
  x <- runif(60)
  trend <- cbind(one = 1, z = rnorm(60))
  y <- rpois(60, exp(sin(5 * x) + trend[, 2] / 2))
  prior <- list(trend.one = ~ dlogis(1, 0.3), trend.z = ~ dgamma(3, 20))
  for (more in list(
    list(), list(family = poisson), list(family = poisson, approximation = "laplace"),
    list(method = "vecchia")
  )) {
    for (reml in c(FALSE, TRUE)) {
      objective <- do.call(
        gp_objective,
        c(list(x, y, cov_matern32(1, 0.3), trend = trend, reml = reml, prior = prior), more)
      )
      slopes <- numDeriv::grad(
        objective$fn, objective$par, method.args = list(eps = 0.01, d = 0.01, r = 2)
      )
      expect_each_close(unname(objective$gr(objective$par)), slopes, 0.01, abs(slopes) + 0.3)
    }
  }
})

test_that("a prior holds a trend that separates the response", {
  data <- data.frame(x = 1:20, z = seq(-1, 1, length.out = 20))
  data$y <- data$z > 0
  fit <- expect_no_warning(gp_fit(
    y ~ x, data, cov_matern52(1e-4, 1), ~z, family = binomial, optimize = FALSE,
    prior = list(trend = ~ dcauchy(0, 2.5))
  ))
  best <- optim(c(0, 1), function(b) {
    -sum(
      dbinom(data$y, 1, plogis(b[1] + b[2] * data$z), log = TRUE), dcauchy(b, 0, 2.5, log = TRUE)
    )
  }, method = "BFGS", control = list(reltol = 1e-14))
  expect_each_close(unname(coef(fit, "trend")), best$par, 1e-3, 1 + best$par)
})

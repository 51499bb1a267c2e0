# approximation = "laplace" is the likelihood of glmmTMB, and nothing else of it.

laplace_loglik <- function(...) case_loglik(..., approximation = "laplace")

test_on_devices("every family's likelihood and gradient match a dense iteration", {
  for (name in names(family_cases)) {
    case <- family_cases[[name]]
    data <- count_data(30, name)
    data[26:30, 1:2] <- data[1:5, 1:2]
    reference <- function(p) {
      k <- p[[1]]^2 * reference_profiles$matern52(reference_distance(data[1:2], , p[2:3]))
      expected <- if (name == "student") 0.75 / p[[4]]^2
      reference_laplace(k, case_density(case, data$y, p[4]), data$z / 2, expected)$value
    }
    p <- c(0.8, 0.3, 0.5, case$value)
    found <- laplace_loglik(case, data, offset = data$z / 2, gradient = TRUE)
    expect_equal(c(found), reference(p), tolerance = 1e-9, label = name)
    slopes <- numDeriv::grad(reference, p, method.args = list(d = 0.01, r = 2))
    expect_each_close(attr(found, "gradient"), slopes, 2e-5, abs(slopes) + 0.1)
  }
})

test_that("the trend is at its best, or integrated out, and the gradient follows it", {
  withr::local_seed(2)
  for (name in names(family_cases)) {
    case <- family_cases[[name]]
    data <- count_data(40, name)
    trend <- cbind(1, data$z)
    density <- case_density(case, data$y)
    expected <- if (name == "student") 3
    found <- laplace_loglik(case, data, trend = trend)
    at <- function(beta) {
      reference_laplace(given_covariance(data), density, drop(trend %*% beta), expected)$value
    }
    expect_equal(c(found), at(attr(found, "beta")), tolerance = 1e-9)
    expect_lt(max(abs(numDeriv::grad(at, attr(found, "beta"), method.args = list(d = 0.01)))), 1e-4)
    restricted <- laplace_loglik(case, data, trend = trend, reml = TRUE)
    centre <- drop(trend %*% attr(restricted, "beta"))
    wide <- reference_laplace(
      given_covariance(data) + 1e5 * tcrossprod(trend), density, centre, expected
    )
    expect_equal(c(restricted), wide$value + log(2 * pi * 1e5), tolerance = 1e-6, label = name)

    for (reml in c(FALSE, TRUE)) {
      objective <- do.call(gp_objective, c(case$arguments, list(
        data[1:2], data$y, cov_matern32(0.8, 0.4), trend = trend, reml = reml,
        approximation = "laplace", family = case$family,
        weights = rep(case$size %||% c(1, 2), length.out = 40)
      )))
      slopes <- numDeriv::grad(objective$fn, objective$par, method.args = list(d = 0.01, r = 2))
      expect_each_close(objective$gr(objective$par), slopes, 1e-6, abs(slopes) + 0.1)
    }
  }
})

test_that("fits reproduce glmmTMB's, with its standard errors", {
  quake <- gp_fit(
    stations ~ cbind(lat, long), quakes[1:200, ], cov_exponential(), ~mag, family = gp_negbin(),
    approximation = "laplace"
  )
  expect_equal(c(logLik(quake)), -692.749668, tolerance = 1e-9)
  expect_each_close(coef(quake), c(0.08071, 2.6354, 21.360, -2.15420, 1.18541), 5e-5)

  # It warns as it loads if it was built against another version of TMB.
  suppressWarnings(skip_if_not_installed("glmmTMB"))
  withr::local_seed(1)
  data <- count_data(30)[rep(1:30, 2), ]
  data <- transform(data, z = rnorm(60), n = 8, all = factor(1), g = factor(1:6))
  data$y <- rbinom(60, 8, plogis(1.5 * data$eta + data$z + rnorm(6, sd = 0.7)[data$g]))
  data$place <- glmmTMB::numFactor(data$a, data$b)
  for (reml in c(FALSE, TRUE)) {
    fit <- gp_fit(
      cbind(y, n - y) ~ cbind(a, b), data, cov_exponential(), ~z, reml = reml, family = binomial,
      random = ~g, approximation = "laplace"
    )
    other <- suppressWarnings(glmmTMB::glmmTMB(
      cbind(y, n - y) ~ z + exp(place + 0 | all) + (1 | g), data, binomial, REML = reml
    ))
    expect_equal(c(logLik(fit)), c(logLik(other)), tolerance = 1e-7)
    expect_each_close(fit$beta, glmmTMB::fixef(other)$cond, 1e-3, 1)
    if (!reml) expect_each_close(vcov(fit, "trend"), vcov(other)$cond, 2e-3, 0.1)
    expect_output(print(fit), "is Laplace's approximation")
  }
})

test_that("its false peaks are where they were, and its fits answer from the true posterior", {
  withr::local_seed(10)
  data <- data.frame(x = runif(200))
  data$y <- rpois(200, exp(-2.5 + 0.7 * sin(6 * data$x)))
  expect_no_warning(fit <- gp_fit(y ~ x, data, family = poisson, approximation = "laplace"))
  expect_lt(abs(logLik(fit) + 59.0), 0.05)
  expect_equal(sum(fitted(fit)), sum(data$y), tolerance = 1e-6)
  accurate <- update(fit, approximation = "auto", starts = gp_parameters(fit), optimize = FALSE)
  there <- gp_loglik(
    data$x, data$y, gp_parameters(fit)$covariance, family = poisson, offset = fit$beta
  )
  expect_lt(abs(there + 76.3), 0.15)
  new <- data.frame(x = data$x[1:5] + 1e-4)
  expect_each_close(predict(fit, new, TRUE)[1:2], predict(accurate, new, TRUE)[1:2], 1e-5)
  expect_bad_argument(anova(fit, accurate), "different `approximation`s")
  expect_bad_argument(update(fit, approximation = "nuts"), "`approximation`")
  skip_if_not_installed("emmeans")
  expect_equal(summary(emmeans::emmeans(fit, ~1))$emmean, accurate$beta[[1]], tolerance = 1e-6)
})

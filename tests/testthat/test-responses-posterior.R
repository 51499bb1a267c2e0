local_unimproved()

# For each family, a way to draw its response and its log density in base R, given its parameters
# `p`.
response_cases <- list(
  tweedie = list(
    family = gp_tweedie(), draw = function(eta, z) rgamma(eta, 2 * rpois(eta, exp(eta / 2))),
    density = function(y, eta, p, z) {
      -(y * exp((1 - p[1]) * eta) / (p[1] - 1) + exp((2 - p[1]) * eta) / (2 - p[1])) / p[2]
    },
    mean = function(eta, p, z) exp(eta)
  ),
  beta = list(
    family = gp_beta(),
    draw = function(eta, z) rbeta(eta, 6 * plogis(eta), 6 * plogis(-eta)) * 0.998 + 0.001,
    density = function(y, eta, p, z) dbeta(y, p * plogis(eta), p * plogis(-eta), log = TRUE),
    mean = function(eta, p, z) plogis(eta)
  ),
  ordinal = list(
    family = gp_ordinal(),
    draw = function(eta, z) {
      cut(2 * eta + rlogis(eta), c(-Inf, -1, 1, 99, 100, Inf), ordered_result = TRUE)
    },
    density = function(y, eta, p, z) log(plogis(c(p, Inf)[y] - eta) - plogis(c(-Inf, p)[y] - eta)),
    mean = function(eta, p, z) 1 + plogis(eta - p[1]) + plogis(eta - p[2])
  ),
  inflated = list(
    family = gp_zero_inflated(poisson, ~z),
    draw = function(eta, z) rpois(eta, exp(eta + 1.5)) * (rlogis(eta) > z - 1),
    density = function(y, eta, p, z) {
      log(plogis(p[1] + p[2] * z) * (y == 0) + plogis(-p[1] - p[2] * z) * dpois(y, exp(eta)))
    },
    mean = function(eta, p, z) plogis(-p[1] - p[2] * z) * exp(eta)
  ),
  censored = list(
    family = gaussian(), draw = function(eta, z) {
      y <- rnorm(eta, eta, 0.4)
      survival::Surv(pmax(y, 0), y > 0, type = "left")
    },
    density = function(y, eta, p, z) {
      (y > 0) * dnorm(y, eta, p, log = TRUE) + (y == 0) * pnorm(0, eta, p, log.p = TRUE)
    },
    mean = function(eta, p, z) eta
  )
)

response_data <- function(case, rows = 90) {
  data <- data.frame(
    x = runif(rows), z = rnorm(rows), g = rep_len(letters[1:6], rows), w = rep_len(1:2, rows)
  )
  data$y <- case$draw(1.3 * sin(7 * data$x), data$z)
  data
}

test_that("each further family's posterior is that of MCMC", {
  skip_if_not_installed("survival")
  new <- data.frame(x = c(0.2, 0.5, 0.7), z = c(0, 1, -1))
  for (case in response_cases) {
    # How many random numbers the sampler takes depends on rounding, and the next data must not.
    withr::local_seed(1)
    data <- response_data(case)
    fit <- gp_fit(y ~ x, data, family = case$family)
    p <- unname(coef(fit, "noise"))
    every <- rbind(data[names(new)], new)
    draws <- true_draws_for(
      fit, fitted_covariance(fit, every$x),
      function(eta) array(case$density(fit$model$y, eta, p, data$z), dim(eta)),
      if (length(fit$beta) > 0) matrix(1, 93)
    )
    means <- case$mean(draws, p, every$z)
    is_amount <- identical(family(fit)$link, "log")
    scale <- if (is_amount) rowMeans(means) + 1 else 1
    found <- predict(fit, every, TRUE, "confidence", type = "mean", parameters = "known")
    expect_each_close(found$fit[, 1], rowMeans(means), if (is_amount) 0.05 else 0.02, scale)
    # On the link's own scale, deep in a censored run, ?gp_families allows a fifth.
    spread_error <- if (identical(family(fit)$link, "identity")) 0.2 else 0.06
    expect_each_close(found$se.fit, apply(means, 1, sd), spread_error)
    expect_each_close(mean(means > found$fit[, 2] & means < found$fit[, 3]), 0.95, 0.02, 1)
    expect_each_close(
      rowMeans(simulate(fit, 2000, 1, every)), rowMeans(means), 0.1, apply(means, 1, sd)
    )
    totals <- colSums(2 * means)
    found <- gp_total(fit, every, area = 2, parameters = "known")
    expect_each_close(found[1:2], c(mean(totals), sd(totals)), spread_error, sd(totals))
    expect_each_close(mean(totals > found$lower & totals < found$upper), 0.95, 0.03, 1)
  }
})

test_on_devices("each works by Vecchia's method, with effects, weights, offsets and priors", {
  skip_if_not_installed("survival")
  withr::local_seed(2)
  for (case in response_cases[if (gpu_device() == "cpu") 1:5 else 4]) {
    data <- response_data(case, 70)
    exact <- quietly(gp_fit(
      y ~ x, data, cov_exponential(), ~ z + offset(x / 3), family = case$family, random = ~g,
      weights = w,
      prior = list(random.g = ~ dlnorm(-1, 0.3))
    ))
    near <- quietly(update(exact, method = "vecchia", neighbours = 30))
    expect_each_close(c(logLik(near)), c(logLik(exact)), 0.02, 1)
    expected <- predict(exact, data[1:5, ], TRUE, type = "mean")
    expect_each_close(
      predict(near, data[1:5, ], type = "mean"), expected$fit, 0.05, expected$se.fit
    )
  }
})

test_that("each has the methods of a fit, and its scores are those of its own draws", {
  skip_if_not_installed("survival")
  withr::local_seed(3)
  withr::local_pdf(NULL)
  for (case in response_cases) {
    data <- response_data(case, 60)
    fit <- unserialize(
      serialize(quietly(gp_fit(y ~ x, data[-1, ], trend = ~z, family = case$family)), NULL)
    )
    larger <- gp_add(fit, data[1, ])
    expect_output(print(summary(larger)), "Family")
    for (type in c("response", "pearson", "deviance", "standardized", "quantile")) {
      expect_lt(abs(log(sd(residuals(fit, type)))), 3)
    }
    expect_equal(
      logLik(quietly(update(fit, starts = gp_parameters(fit)))), logLik(fit), tolerance = 1e-6
    )
    # The row that was added, as the others saw it.
    link <- unlist(simulate(fit, 4000, 1, data[1, ], type = "link"))
    density <- family_law(fit)$log_density(
      rep(larger$model$y[[60]], 4000),
      rep(rows_at(larger$model, coef(fit, "noise"))$model$by_row$row_size[[60]], 4000), link
    )
    expect_each_close(gp_loo(larger)$log_score[[60]], log(mean(exp(density))), 0.05, 1)
    noisy <- as.double(unlist(simulate(fit, 4000, 1, data[1, ], noise = TRUE)))
    expect_each_close(
      gp_loo(larger)[60, c("mean", "sd")], c(mean(noisy), sd(noisy)), 0.1, sd(noisy)
    )
    limits <- predict(
      fit, data[1, ], interval = "prediction", level = 0.8, type = "mean", parameters = "known"
    )
    expect_lt(max(mean(noisy < limits[[2]]), mean(noisy > limits[[3]])), 0.115)
    expect_gt(min(mean(noisy <= limits[[2]]), mean(noisy >= limits[[3]])), 0.085)
    expect_each_close(
      summary(gp_cv(fit, rep_len(1:3, 59)))[["log_score"]], mean(gp_loo(fit)$log_score), 0.3, 1
    )
    wider <- predict(fit, data[1:2, ], interval = "confidence", type = "mean")
    expect_true(all(wider[, 2] < wider[, 1] & wider[, 1] < wider[, 3]))
    expect_identical(plot(fit, "loo"), fit)
  }
})

test_that("ordered levels have chances, and one that nobody chose has none", {
  withr::local_seed(1)
  data <- response_data(response_cases$ordinal)
  fit <- gp_fit(y ~ x, data, trend = ~ I(z + 2000), family = gp_ordinal())
  expect_true(fit$search$converged)
  expect_equal(logLik(fit), logLik(update(fit, trend = ~z)), tolerance = 1e-6)
  chances <- fitted(fit)
  expect_identical(colnames(chances), levels(data$y))
  expect_each_close(drop(chances %*% c(1:3, 0, 0)), predict(fit, type = "mean"), 1e-4)
  expect_identical(levels(simulate(fit, noise = TRUE)$sim_1), levels(data$y))
  expect_bad_argument(predict(fit, interval = "confidence"), "chances have no limits")
})

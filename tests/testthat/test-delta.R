delta_data <- function(rows = 120) {
  x <- runif(rows)
  effort <- runif(rows, 1, 2)
  y <- (rlogis(x) < 2 * sin(6 * x)) * effort * rgamma(x, 4, 4 / exp(cos(5 * x)))
  data.frame(x, effort, y)
}

test_on_devices("a delta fit is its two parts, and predicts their product", {
  withr::local_seed(1)
  data <- delta_data()
  data$x[3] <- NA
  fit <- gp_fit(
    y ~ x, data, trend = ~ offset(log(effort)), family = gp_delta(), na.action = na.exclude
  )
  fit <- unserialize(serialize(fit, NULL))
  presence <- gp_fit(y > 0 ~ x, data, family = binomial)
  positive <- gp_fit(
    y ~ x, data[data$y > 0, ], trend = ~ offset(log(effort)), family = Gamma("log")
  )
  expect_equal(coef(fit), c(presence = coef(presence), positive = coef(positive)))
  expect_equal(AIC(fit), AIC(presence) + AIC(positive))
  expect_equal(fitted(fit), predict(presence, data) * predict(positive, data))
  expect_equal(unname(fitted(fit) + residuals(fit))[-3], data$y[-3])
  expect_equal(
    predict(fit, part = "positive", type = "link"), predict(positive, data, type = "link")
  )
  new <- data.frame(x = c(0.25, 0.75), effort = 1:2)
  draws <- as.matrix(simulate(fit, 20000, 1, new))
  found <- predict(fit, new, TRUE, "confidence", parameters = "known")
  expect_each_close(found$se.fit, apply(draws, 1, sd), 0.03)
  expect_each_close(
    found$fit[, -1], t(apply(draws, 1, quantile, c(0.025, 0.975))), 0.1, found$se.fit
  )
  noisy <- as.matrix(simulate(fit, 20000, 1, new, noise = TRUE))
  limits <- predict(fit, new, interval = "prediction", parameters = "known")
  expect_each_close(limits[, -1], t(apply(noisy, 1, quantile, c(0.025, 0.975))), 0.05, limits[, 3])
  totals <- colSums(draws)
  expect_each_close(
    gp_total(fit, new, parameters = "known"),
    c(mean(totals), sd(totals), quantile(totals, c(0.025, 0.975))), 0.2, sd(totals)
  )
  expect_each_close(predict(fit, new, interval = "confidence"), found$fit, 1, found$se.fit)
})

test_that("names choose a part, and the whole is scored, updated and extended", {
  withr::local_seed(1)
  data <- delta_data(80)
  fit <- gp_fit(
    y ~ x, data[-(1:4), ], cov_matern32(1, 0.3), family = gp_delta(), shape = 3,
    subset = effort > 1.05,
    fixed = c("presence.sigma", "shape"), prior = list(lengthscale = ~ dgamma(4, 10))
  )
  expect_identical(
    names(coef(fit))[1:3], c("presence.lengthscale", "presence.trend.(Intercept)", "positive.sigma")
  )
  expect_identical(dimnames(vcov(fit))[[1]], names(coef(fit)))
  expect_identical(rownames(confint(fit, c(3, 2), method = "wald")), names(coef(fit))[3:2])
  expect_output(print(summary(fit)), "The positive part")
  expect_equal(logLik(update(fit, starts = gp_parameters(fit))), logLik(fit), tolerance = 1e-6)
  expect_equal(coef(update(gp_part(fit, "positive"))), coef(gp_part(fit, "positive")))
  loo <- gp_loo(fit)
  each <- lapply(
    c("presence", "positive"), function(part) sum(gp_loo(gp_part(fit, part))$log_score)
  )
  expect_equal(sum(loo$log_score), each[[1]] + each[[2]], tolerance = 1e-5)
  folds <- summary(gp_cv(fit, rep_len(1:5, nobs(fit))))
  expect_each_close(folds[c("log_score", "coverage")], c(mean(loo$log_score), 0.95), 0.1, 1)
  larger <- gp_add(fit, data[1:4, ])
  expect_identical(nobs(update(larger, trend = ~effort)), nobs(fit) + 4L)
  expect_equal(
    gp_loo(larger)$mean[[nobs(larger)]], unname(predict(gp_add(fit, data[1:3, ]), data[4, ])),
    tolerance = 0.01
  )
  expect_bad_argument(gp_posterior(fit), "Use it on each gp_part()")
  expect_bad_argument(gp_fit(y - 0.1 ~ x, data, family = gp_delta()), "zero or positive")
})

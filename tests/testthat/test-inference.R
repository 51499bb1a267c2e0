test_that("tests of the trend are those of gls", {
  data <- meuse_data()
  fit <- gp_fit(
    log(zinc) ~ cbind(x, y), data, cov_exponential(), ~ sqrt(dist) + ffreq + elev, reml = TRUE
  )
  other <- nlme::gls(
    log(zinc) ~ sqrt(dist) + ffreq + elev, data, nlme::corExp(c(300, 0.3), ~ x + y, nugget = TRUE)
  )
  expect_each_close(summary(fit)$coefficients[-(1:3), "z value"], summary(other)$tTable[, 3], 1e-3)
  expect_equal(generics::tidy(fit)$p.value, unname(summary(fit)$coefficients[, 6]))
  expect_each_close(with(anova(fit), Chisq / Df), anova(other)$`F-value`[-1], 1e-3)
  expect_each_close(
    with(drop1(fit), Chisq / Df), anova(other, type = "marginal")$`F-value`[-1], 1e-3
  )
  expect_equal(rstandard(fit), residuals(fit, "quantile"))

  smaller <- update(fit, trend = ~ . - elev)
  expect_bad_argument(anova(smaller, fit), "REML fits with different trends")
  expect_bad_argument(drop1(fit, test = "LRT"), "REML fits with different trends")
  expect_bad_argument(anova(fit, update(fit, subset = -1)), "different rows")
  fits <- list(update(smaller, reml = FALSE), update(fit, reml = FALSE))
  expect_bad_argument(anova(fit, fits[[2]]), "`reml = TRUE`")
  ratio <- 2 * c(logLik(fits[[2]]) - logLik(fits[[1]]))
  expect_equal(anova(fits[[1]], fits[[2]])[2, "Pr(>Chisq)"], pchisq(ratio, 1, lower.tail = FALSE))
  expect_equal(drop1(fits[[2]])["elev", "Chisq"], ratio, tolerance = 1e-6)

  skip_if_not_installed("emmeans")
  means <- summary(emmeans::emmeans(fit, "ffreq", type = "response"))
  rows <- cbind(1, sqrt(mean(data$dist)), diag(3)[, -1], mean(data$elev))
  expect_each_close(means$response, exp(rows %*% coef(other)), 1e-4)
  counts <- gp_fit(
    breaks ~ as.integer(tension), warpbreaks, cov_matern52(0.3, 1), ~wool, optimize = FALSE,
    family = poisson
  )
  expect_equal(
    summary(emmeans::emmeans(counts, "wool", type = "response"))$rate,
    exp(cumsum(unname(counts$beta)))
  )
})

test_that("geom_smooth draws a fit", {
  skip_if_not_installed("ggplot2")
  layer <- ggplot2::geom_smooth(method = gp_fit, formula = y ~ x, n = 5)
  drawn <- ggplot2::layer_data(ggplot2::ggplot(cars, ggplot2::aes(speed, dist)) + layer)
  expected <- predict(
    gp_fit(dist ~ speed, cars), data.frame(speed = drawn$x), interval = "confidence"
  )
  expect_equal(as.matrix(drawn[c("y", "ymin", "ymax")]), expected, ignore_attr = TRUE)
})

test_on_devices("cross-validation in closed form is prediction from the other folds", {
  data <- wavy_data(50)
  data$a[[4]] <- NA
  folds <- rep(c("p", "q", "r"), length.out = 50)
  found <- gp_cv(given_fit(data, na.action = na.exclude), folds)
  for (fold in unique(folds)) {
    own <- which(folds == fold & !is.na(data$a))
    expected <- reference_kriging(na.omit(data[-own, ]), data[own, ])
    expect_equal(found$mean[own], expected$mean)
    expect_equal(found$sd[own], sqrt(diag(expected$cov) + 0.01))
  }
  expect_identical(found$fold, replace(folds, 4, NA))
  by_vecchia <- given_fit(data, na.action = na.exclude, method = "vecchia", neighbours = 50)
  expect_equal(gp_cv(by_vecchia, folds), found)
  score <- function(x) (pnorm(x, found$mean[[1]], found$sd[[1]]) - (x > data$y[[1]]))^2
  pieces <- c(integrate(score, -9, data$y[[1]])$value, integrate(score, data$y[[1]], 9)$value)
  expect_equal(found$crps[[1]], sum(pieces), tolerance = 1e-4)
  errors <- na.omit(data$y - found$mean)
  expect_equal(summary(found)[-3], c(
    RMSE = sqrt(mean(errors^2)), MAE = mean(abs(errors)),
    coverage = mean(abs(errors) < 1.96 * found$sd[-4]),
    log_score = mean(dnorm(errors, 0, found$sd[-4], log = TRUE))
  ))
})

test_that("folds can be refitted, on a cluster too, and a level that one holds alone is NA", {
  withr::local_seed(1)
  data <- transform(wavy_data(45), f = rep(c("p", "q"), c(40, 5)))
  fit <- gp_fit(y ~ a + b, data, trend = ~z)
  found <- gp_cv(fit, rep(1:3, 15), refit = TRUE)
  own <- seq(1, 45, by = 3)
  expect_equal(
    found$mean[own], unname(predict(update(fit, subset = -own), data[own, ])), tolerance = 1e-4
  )
  expect_equal(gp_cv(fit, rep(1:3, 15), TRUE, local_cluster()), found)
  expect_equal(gp_cv(fit, 45)[c("mean", "sd", "log_score")], gp_loo(fit), ignore_attr = TRUE)
  expect_identical(
    is.na(gp_cv(given_fit(data, trend = ~f), rep(1:3, each = 15))$mean), data$f == "q"
  )
  expect_bad_argument(gp_cv(fit, 1:7), "a label for each of the 45 rows")
  expect_bad_argument(gp_cv(fit, 1), "at least two folds")
  counts <- gp_cv(given_family_fit(count_data(30), poisson), 3)[1, ]
  chances <- vapply(0:200, function(k) {
    integrate(function(z) ppois(k, exp(counts$link + counts$link_sd * z)) * dnorm(z), -8, 8)$value
  }, 0)
  expect_equal(counts$crps, sum((chances - (0:200 >= counts$observed))^2), tolerance = 0.03)
})

test_that("the variogram is gstat's, beside the model's", {
  skip_if_not_installed("gstat")
  data <- meuse_data()
  fit <- gp_fit(log(zinc) ~ cbind(x, y), data, cov_exponential(), ~ sqrt(dist))
  data$left <- log(data$zinc) - drop(model.matrix(fit) %*% fit$beta)
  expected <- gstat::variogram(left ~ 1, ~ x + y, data, cutoff = 1500.5, width = 150.05)
  found <- gp_variogram(fit, cutoff = 1500.5, bins = 10)
  expect_equal(unname(as.list(found[1:3])), unname(as.list(expected[c("dist", "np", "gamma")])))
  distances <- dist(data[c("x", "y")])
  model <- coef(fit)[[3]]^2 + coef(fit)[[1]]^2 * (1 - exp(-distances / coef(fit)[[2]]))
  expect_equal(found$model[[1]], mean(model[distances <= 150.05]))
  expect_identical(sum(gp_variogram(fit, cutoff = 1e4, max_rows = 50)$pairs), choose(50, 2))
  expect_bad_argument(gp_variogram(fit, "dist"), "one of cbind(x, y)")
})

test_on_devices("a draw too large for the device is approximate, and says so", {
  data <- wavy_data(30)
  fit <- given_fit(data)
  grid <- expand.grid(a = 0:14 / 14, b = 0:14 / 14, z = 0)
  draws <- t(as.matrix(simulate(fit, 3000, newdata = grid, approximate = TRUE)))
  expected <- gp_posterior(fit, grid)
  expect_each_close(colMeans(draws), expected$mean, 0.08, sqrt(expected$var))
  expect_each_close(cov(draws), expected$cov, 0.11, sqrt(tcrossprod(expected$var)))
  withr::local_options(gpugp.memory_limit = memory_held() + 2e7)
  large <- expand.grid(a = 0:49 / 49, b = 0:49 / 49, z = 0)
  expect_warning(draws <- simulate(fit, newdata = large), class = "gpugp_approximate")
  expect_false(anyNA(draws))
})

test_on_devices("means and covariances are those of universal kriging", {
  data <- wavy_data(150)
  new <- wavy_data(140)
  for (trend in c(~0, ~z)) {
    fit <- given_fit(data, trend = trend)
    expected <- reference_kriging(data, new, trend = trend)
    predicted <- predict(fit, new, se.fit = TRUE)
    expect_equal(unname(predicted$fit), expected$mean, tolerance = 1e-10)
    expect_equal(unname(predicted$se.fit^2), diag(expected$cov), tolerance = 1e-9)
    expect_equal(unname(gp_posterior(fit, new)$cov), expected$cov, tolerance = 1e-9)
    expect_equal(fitted(fit), predict(fit, data), tolerance = 1e-10)
    expect_equal(unname(fitted(fit) + residuals(fit)), data$y)
  }
})

test_on_devices("mean and variance agree with gstat::krige", {
  skip_if_not_installed("gstat")
  meuse <- meuse_data()
  grid <- meuse_data("meuse.grid")[seq(1, 3103, by = 20), ]
  variogram <- gstat::vgm(0.38^2, "Exp", 170, 0.21^2)
  kriged <- gstat::krige(log(zinc) ~ sqrt(dist), ~ x + y, meuse, grid, variogram, debug.level = 0)
  covariance <- cov_exponential(0.38, 170)
  fit <- gp_fit(log(zinc) ~ cbind(x, y), meuse, covariance, ~ sqrt(dist), 0.21, optimize = FALSE)
  predicted <- predict(fit, grid, se.fit = TRUE)
  expect_equal(unname(predicted$fit), kriged$var1.pred, tolerance = 1e-9)
  variance <- predicted$se.fit^2 + predicted$residual.scale^2
  expect_equal(unname(variance), kriged$var1.var, tolerance = 1e-9)
})

test_that("results have the shapes of predict.lm", {
  data <- withr::with_seed(1, wavy_data(30))
  fit <- given_fit(data)
  linear <- lm(y ~ a + b + z, data)
  shape <- function(x) if (is.list(x)) lapply(x[1:2], shape) else list(attributes(x), length(x))
  gappy <- transform(data[c(9, 4, 6), ], a = c(0.5, NA, 0.1))
  for (new in list(data[5:3, 4:1], gappy)) {
    for (interval in c("none", "confidence", "prediction")) {
      for (se in c(FALSE, TRUE)) {
        ours <- predict(fit, new, se, interval)
        theirs <- predict(linear, new, se, interval = interval)
        expect_identical(shape(ours), shape(theirs))
        expect_identical(is.na(unlist(ours)), is.na(unlist(theirs)))
      }
    }
  }
  expect_identical(dimnames(predict(fit, data[7, ], interval = "conf"))[[1]], "7")
  expect_identical(dim(predict(fit, data[0, ], interval = "prediction")), c(0L, 3L))
  expect_identical(dim(predict(fit, data[0, ], type = "terms")), c(0L, 2L))
  expect_identical(unname(predict(fit, data.frame(a = NA, b = 1, z = 1), TRUE)$se.fit), NA_real_)
  expect_bad_argument(predict(fit, data, se = TRUE, levle = 0.9), "predict: there is no argument")
  expect_bad_argument(predict(fit, data, level = 95), "`level` = 95")
})

test_on_devices("known errors enter the fit and prediction intervals", {
  data <- transform(wavy_data(50), error = runif(50) / 3)
  new <- transform(wavy_data(5), error = 1:5)
  fit <- given_fit(data, known_sd = error)
  expected <- reference_kriging(data, new, 0.01 + data$error^2)
  reach <- function(...) unname(drop(predict(fit, ..., level = 0.9) %*% c(-1, 0, 1))) / qnorm(0.95)
  expect_equal(reach(new, interval = "confidence"), sqrt(diag(expected$cov)))
  expect_equal(reach(new, interval = "prediction"), sqrt(diag(expected$cov) + 0.01 + (1:5)^2))
  expect_equal(reach(new[1:3], interval = "pred", known_sd = 0), sqrt(diag(expected$cov) + 0.01))
  expect_bad_argument(reach(new[1:3], interval = "prediction"), "the column `error`")
})

test_on_devices("terms split the mean, and each has its own standard error", {
  data <- wavy_data(60)
  new <- wavy_data(7)
  slow <- cov_matern52(0.8, c(0.3, 0.5), name = "slow")
  rest <- cov_linear(0.5, 2, columns = "a") * cov_gaussian(1, 0.2, columns = "b")
  fit <- gp_fit(y ~ a + b, data, slow + rest, ~z, 0.1, optimize = FALSE)
  terms <- predict(fit, new, se.fit = TRUE, type = "terms")
  expect_identical(colnames(terms$fit), c("trend", "slow", "k2:k3"))
  expect_equal(rowSums(terms$fit), predict(fit, new))

  product <- function(u, v) outer(u$a, v$a) / 16 * exp(-outer(u$b, v$b, "-")^2 / 0.08)
  inverse <- solve(given_covariance(data) + product(data, data) + diag(0.01, 60))
  design <- cbind(1, data$z)
  beta_cov <- solve(t(design) %*% inverse %*% design)
  projected <- inverse - inverse %*% design %*% beta_cov %*% t(design) %*% inverse
  cross <- product(new, data)
  expect_equal(unname(terms$fit[, 3]), drop(cross %*% projected %*% data$y))
  variance <- product(new, new) - cross %*% projected %*% t(cross)
  expect_equal(unname(terms$se.fit[, 3]^2), diag(variance))
  expect_equal(unname(vcov(fit, "trend")), beta_cov)
})

test_on_devices("leave-one-out equals refitting without each row", {
  data <- transform(wavy_data(135), error = runif(135) / 5)
  fit <- given_fit(data, known_sd = error)
  loo <- gp_loo(fit)
  for (row in c(1, 64, 65, 128, 129, 135)) {
    expected <- reference_kriging(data[-row, ], data[row, ], 0.01 + data$error[-row]^2)
    expect_equal(loo$mean[[row]], expected$mean, tolerance = 1e-9)
    expect_equal(loo$sd[[row]]^2, c(expected$cov) + 0.01 + data$error[[row]]^2, tolerance = 1e-9)
  }
  expect_equal(unname(residuals(fit, "standardized")), (data$y - loo$mean) / loo$sd)
  alone <- given_fit(transform(data, z = seq_along(z) == 3))
  expect_identical(which(is.na(gp_loo(alone)$mean)), 3L)
})

test_on_devices("posterior gradients agree with finite differences", {
  skip_if_not_installed("numDeriv")
  data <- transform(wavy_data(40), b = 1000 * b, f = c("u", "v"))
  covariance <- cov_matern52(0.8, c(1, 500, 2)) + cov_linear(0.5, 900, columns = "b") *
    cov_periodic(1, 1, period = 3, columns = 1)
  fit <- gp_fit(y ~ log(a) + b + f, data, covariance, ~ poly(z, 2) + a, 0.1, optimize = FALSE)
  new <- transform(wavy_data(3), b = 1000 * b, f = "v")
  posterior <- gp_posterior(fit, new, gradient = TRUE, cov = FALSE)
  expect_named(posterior, c("mean", "var", "mean_gradient", "var_gradient"))
  expect_identical(colnames(posterior$mean_gradient), c("a", "b", "z"))
  for (name in c("a", "b", "z")) {
    for (field in c("mean", "var")) {
      moment <- function(values) sum(gp_posterior(fit, replace(new, name, list(values)))[[field]])
      slopes <- unname(posterior[[paste0(field, "_gradient")]][, name])
      expect_equal(slopes, numDeriv::grad(moment, new[[name]]), tolerance = 1e-6)
    }
  }
})

test_on_devices("draws have the posterior's or the prior's moments", {
  data <- wavy_data(30)
  new <- transform(wavy_data(4), z = 4 * z)
  fit <- given_fit(data)
  expected <- reference_kriging(data, new)
  # Whitened draws are standard normal, so their moments have errors of about 1 / sqrt(nsim).
  expect_moments <- function(draws, mean, cov) {
    white <- backsolve(chol(cov), as.matrix(draws) - mean, transpose = TRUE)
    expect_lt(max(abs(rowMeans(white)), abs(tcrossprod(white) / 5000 - diag(4))), 5 / sqrt(5000))
  }
  expect_moments(simulate(fit, 5000, 1, new), expected$mean, expected$cov)
  expect_moments(simulate(fit, 5000, 2, new, TRUE), expected$mean, expected$cov + diag(0.01, 4))
  trend <- predict(fit, new, type = "terms")[, "trend"]
  expect_moments(simulate(fit, 5000, 3, new, conditional = FALSE), trend, given_covariance(new))
})

test_on_devices("draws honour the seed, and pass through data without noise", {
  data <- wavy_data(140)
  fit <- given_fit(data, noise_sd = 0)
  seed <- .Random.seed
  draws <- simulate(fit, 2, seed = 5)
  expect_identical(.Random.seed, seed)
  expect_identical(simulate(fit, 2, seed = 5), draws)
  expect_named(draws, c("sim_1", "sim_2"))
  expect_lt(max(abs(draws - data$y)), 1e-4)
})

test_on_devices("added rows give the fit of all rows, with or without the earlier factor", {
  data <- transform(wavy_data(280), error = runif(280) / 5)
  new <- wavy_data(5)
  whole <- given_fit(data, known_sd = error, reml = TRUE)
  expected <- predict(whole, new, se.fit = TRUE)
  for (size in c(20, 128, 279)) {
    first <- given_fit(data[1:size, ], known_sd = error, reml = TRUE)
    before <- predict(first, new, se.fit = TRUE)
    if (size == 20) gp_release(first)
    more <- gp_add(first, data[-(1:size), ])
    expect_equal(logLik(more), logLik(whole), tolerance = 1e-10)
    expect_equal(predict(more, new, se.fit = TRUE), expected, tolerance = 1e-9)
    expect_equal(fitted(more), fitted(whole), tolerance = 1e-9)
    expect_equal(predict(first, new, se.fit = TRUE), before)
  }
})

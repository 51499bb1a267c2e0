local_unimproved()

vecchia_frame <- function(size) with(vecchia_data(size), data.frame(x, y))

test_that("with all points as neighbours, a fit answers as the exact one does", {
  withr::local_seed(1)
  data <- transform(vecchia_frame(200), error = runif(200, 0, 0.1))
  new <- transform(vecchia_frame(6), error = 0.1)
  new$a[[2]] <- NA
  covariance <- cov_matern52(1, c(0.3, 0.6)) + cov_exponential(0.2, 0.5)
  exact <- gp_fit(y ~ a + b, data, covariance, ~a, 0.1, error, optimize = FALSE)
  fit <- update(exact, method = "vecchia", neighbours = 199)
  same <- function(ask) expect_equal(ask(fit), ask(exact), tolerance = 1e-9)
  same(logLik)
  same(fitted)
  same(gp_loo)
  same(function(fit) predict(fit, new, se.fit = TRUE, interval = "prediction"))
  same(function(fit) predict(fit, new, se.fit = TRUE, type = "terms"))
  same(function(fit) predict(fit, new[2, ], se.fit = TRUE))
  for (part in c("mean", "var", "cov", "mean_gradient", "var_gradient")) {
    same(function(fit) gp_posterior(fit, new, gradient = TRUE)[[part]])
  }

  near <- data.frame(a = c(1.2, 1.25, 0.5, 1.1), b = c(0.5, 0.5, 0.5, 1))
  joint <- gp_posterior(exact, near)
  draws <- t(simulate(fit, 20000, seed = 1, newdata = near))
  expect_equal(unname(cov(draws)), unname(joint$cov), tolerance = 0.05)
  expect_equal(unname(colMeans(draws)), unname(joint$mean), tolerance = 0.03)
  draws <- t(simulate(fit, 20000, seed = 1, newdata = near, conditional = FALSE))
  expect_equal(unname(cov(draws)), unname(as.matrix(gp_cov(covariance, near))), tolerance = 0.05)
})

test_on_devices("a fit comes close to the exact one, and can be saved and extended", {
  data <- vecchia_frame(400)
  new <- vecchia_frame(20)
  fit <- quietly(gp_fit(y ~ a + b, data, trend = ~a, method = "vecchia", neighbours = 10))
  expect_true(fit$search$converged)
  expect_false(solver_adapt(solver_of(fit), fit$plan, fit$theta))
  expect_output(print(summary(fit)), "Vecchia's approximation, with 10 neighbours")
  expect_identical(predict(unserialize(serialize(fit, NULL)), new), predict(fit, new))
  expect_equal(nobs(gp_add(fit, new)), 420)
  local_device("cpu")
  exact <- gp_fit(y ~ a + b, data, trend = ~a)
  expect_equal(sigma(fit), sigma(exact), tolerance = 0.05)
  expect_lt(sqrt(mean((predict(fit, new) - predict(exact, new))^2)), sigma(exact) / 3)
})

test_that("neighbours on the sphere reach across the date line", {
  data <- data.frame(lon = c(179, 100, 120, 140, -100, -120), lat = 0, y = c(5, 0, 0, 0, 0, 0))
  fit <- gp_fit(
    y ~ sphere(lon, lat), data, cov_exponential(1, 2000), ~0, 0,
    optimize = FALSE, method = "vecchia", neighbours = 1
  )
  expect_gt(predict(fit, data.frame(lon = -179, lat = 0)), 4)
})

test_that("a noise-free fit predicts and draws, though its prediction sets are singular", {
  withr::local_seed(1)
  data <- transform(data.frame(a = runif(300), b = runif(300)), y = sin(a) + b^2)
  fit <- quietly(gp_fit(
    y ~ a + b, data, cov_gaussian(1, 1), noise_sd = 0,
    optimize = FALSE, method = "vecchia", neighbours = 10
  ))
  new <- data.frame(a = runif(20), b = runif(20))
  truth <- sin(new$a) + new$b^2
  expect_lt(max(abs(quietly(predict(fit, new, se.fit = TRUE))$fit - truth)), 1e-3)
  expect_lt(max(abs(rowSums(quietly(predict(fit, new, type = "terms"))) - truth)), 1e-3)
  expect_lt(max(abs(quietly(simulate(fit, 2, newdata = new)) - truth)), 1e-2)
})

test_that("units and origins do not change a fit", {
  withr::local_seed(1)
  for (x in list(1:80 / 80, runif(80), round(runif(80), 1))) {
    data <- data.frame(x, y = sin(6 * x) + rnorm(80, sd = 0.1))
    fit_to <- function(data) {
      coef(gp_fit(y ~ x, data, trend = ~x, method = "vecchia", neighbours = 10))[1:3]
    }
    expected <- fit_to(data)
    expect_each_close(fit_to(transform(data, y = y + 1)), expected, 1e-5)
    expect_each_close(fit_to(transform(data, x = x * 1e12)), expected * c(1, 1e12, 1), 1e-5)
    expect_each_close(fit_to(transform(data, x = x + 100)), expected, 1e-5)
  }
})

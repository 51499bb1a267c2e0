many_covariances <- list(
  plain = cov_matern52(1, c(0.4, 0.7), columns = 1:2),
  mixed = cov_matern(1, c(0.5, 0.3), 1.2, columns = 1:2, angle = 0.4) +
    cov_levels("g", 1) * cov_periodic(NULL, 1, 0.7, columns = 1),
  own = cov_custom(
    function(r, a, b) (1 + r^a)^-b, c(a = 1, b = 2), c(a = 0, b = 0), c(a = 2), 1, 0.5,
    columns = 1:2
  ) * cov_ar1(1, -0.3, "day")
)

many_data <- function(rows) {
  x <- data.frame(
    a = runif(rows), b = runif(rows), g = factor(seq_len(rows) %% 3), day = rpois(rows, 3)
  )
  list(x = x, y = sin(5 * x$a) + x$b + rnorm(rows, sd = 0.3), trend = cbind(1, x$b))
}

expect_as_one_by_one <- function(objective, count = 9) {
  pars <- t(objective$par + matrix(rnorm(count * length(objective$par), sd = 0.3), ncol = count))
  found <- objective$many(pars, gradient = TRUE)
  slopes <- t(apply(pars, 1, objective$gr))
  values <- apply(pars, 1, objective$fn)
  expect_each_close(c(found), values, 1e-12, abs(values) + 100)
  expect_each_close(attr(found, "gradient"), slopes, 1e-9, abs(slopes) + 1)
  expect_each_close(c(objective$many(pars[count:1, ])), rev(values), 1e-12, abs(rev(values)) + 100)
}

test_on_devices("many sets give each one's value and gradient, for every kind of covariance", {
  withr::local_seed(1)
  for (case in list(
    list(1, 7), list(1, 129), list(1, 256), list(2, 40), list(2, 131), list(3, 110)
  )) {
    data <- many_data(case[[2]])
    expect_as_one_by_one(gp_objective(
      data$x[if (case[[1]] != 2) -3 else 1:4], data$y, many_covariances[[case[[1]]]], 0.3,
      data$trend,
      reml = case[[2]] %% 2 == 1, method = "dense"
    ))
  }
})

test_on_devices("many sets take weights, known errors, priors, families and other solvers", {
  withr::local_seed(1)
  data <- many_data(120)
  with_plain <- function(y = data$y, ...) gp_objective(data$x[1:2], y, many_covariances$plain, ...)
  expect_as_one_by_one(with_plain(
    weights = c(0, runif(119, 1, 3)), known_sd = runif(120) / 9, trend = data$trend,
    prior = list(sigma = ~ dgamma(2, 1), lengthscale = function(x) if (x > 0) -x else -Inf)
  ))
  expect_as_one_by_one(with_plain(method = "vecchia", latent = FALSE), 2)
  expect_as_one_by_one(with_plain(data$y > 0.5, family = binomial, approximation = "laplace"), 2)
})

test_on_devices("a set that fails harms no other, and any number fit in little memory", {
  withr::local_seed(1)
  for (rows in c(30, 140)) {
    data <- many_data(rows)
    objective <- gp_objective(
      data$x[1:2], data$y, cov_gaussian(1, 0.02), 0, upper = c(lengthscale = 100)
    )
    pars <- cbind(rnorm(40), log(runif(40, 0.01, 0.02)))
    pars[c(2, 17), 2] <- c(log(50), NA)
    withr::local_options(gpugp.memory_limit = 3e7)
    found <- objective$many(pars, gradient = TRUE)
    expect_identical(which(found == Inf), c(2L, 17L))
    expect_identical(which(is.na(attr(found, "gradient")[, 1])), c(2L, 17L))
    expect_each_close(found[-c(2, 17)], apply(pars[-c(2, 17), ], 1, objective$fn), 1e-12)
  }
  expect_length(objective$many(pars[0, ]), 0)
  expect_bad_argument(objective$many(1:2), "matrix with 2 columns")
})

test_that("many starts climb together to the highest peak", {
  withr::local_seed(3)
  data <- data.frame(x = runif(80))
  data$y <- sin(40 * data$x) / 2 + 3 * data$x^2 + rnorm(80, sd = 0.1)
  fit <- function(starts) suppressWarnings(gp_fit(y ~ x, data, cov_gaussian(), starts = starts))
  starts <- expand.grid(sigma = 1, lengthscale = 10^seq(-2, 1, 0.5), noise_sd = c(0.1, 1))
  alone <- vapply(asplit(starts, 1), function(start) c(logLik(fit(c(start)))), 0)
  expect_gt(diff(range(alone)), 10)
  expect_equal(c(logLik(fit(starts))), max(alone), tolerance = 1e-8)
})

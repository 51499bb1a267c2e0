local_dense_only()

test_on_devices("the volcano likelihood and gradient are reproduced", {
  data <- volcano_data()
  value <- gp_loglik(data$x, data$y, cov_matern52(20, c(100, 150)), 1, gradient = TRUE)
  expect_equal(c(value), -2390.16317338, tolerance = 1e-11)
  expected <- c(
    sigma = -0.919005, lengthscale.1 = 2.214136, lengthscale.2 = -1.090215, noise_sd = -370.92021
  )
  expect_lt(max(abs(attr(value, "gradient") / expected - 1)), 1e-6)
  expect_named(attr(value, "gradient"), names(expected))
})

# Generalised least squares, straight from the definition.
reference_profiled <- function(k, y, trend, reml) {
  information <- crossprod(trend, solve(k, trend))
  beta <- solve(information, crossprod(trend, solve(k, y)))
  restriction <- ncol(trend) * log(2 * pi) - c(determinant(information)$modulus)
  structure(reference_loglik(k, y - trend %*% beta) + reml * restriction / 2, beta = drop(beta))
}

test_on_devices("values and gradients match base R and numDeriv, with trend and REML", {
  families <- rep_len(names(reference_profiles), 6)
  sizes <- edge_sizes()[c(3:6, 8:9)]
  for (case in seq_along(sizes)) {
    x <- random_matrix(sizes[[case]], 2)
    x[2, ] <- x[1, ]
    y <- rnorm(nrow(x)) + 10
    trend <- cbind(
      one = 1, slope = x[, 1], other = rnorm(nrow(x))
    )[, seq_len(case %% 3 + 1), drop = FALSE]
    known <- runif(nrow(x), 0, 0.3)
    reml <- case %% 2 == 0
    reference <- function(p) {
      k <- p[[1]]^2 * reference_profiles[[families[[case]]]](reference_distance(x, x, p[2:3]))
      reference_profiled(k + diag(p[[4]]^2 + known^2), y, trend, reml)
    }
    p <- c(1.3, 0.6, 1.1, 0.4)
    covariance <- do.call(paste0("cov_", families[[case]]), list(p[[1]], p[2:3]))
    value <- gp_loglik(x, y, covariance, p[[4]], trend, reml, gradient = TRUE, known_sd = known)
    expect_equal(c(value), c(reference(p)), tolerance = 1e-11)
    expect_each_close(attr(value, "beta"), attr(reference(p), "beta"), tolerance = 1e-9)
    expected <- numDeriv::grad(reference, p, method.args = list(r = 2, d = 1e-3))
    expect_each_close(attr(value, "gradient"), expected, tolerance = 1e-7)
    expect_identical(gp_loglik(x, y, covariance, p[[4]], trend, reml, TRUE, known), value)
  }
})

test_on_devices("no points and one point work", {
  expect_identical(gp_loglik(double(), double(), cov_gaussian(1, 1), 1), 0)
  expect_equal(
    gp_loglik(5, 2, cov_gaussian(3, 1), 4), dnorm(2, 0, 5, log = TRUE),
    tolerance = 1e-14
  )
})

test_that("the likelihood is that of nlme::gls", {
  skip_if_not_installed("nlme")
  withr::local_seed(1)
  data <- data.frame(u = runif(60), v = runif(60))
  data$z <- sin(4 * data$u) + data$v + rnorm(60, sd = 0.2)
  for (method in c("ML", "REML")) {
    structure <- nlme::corExp(c(0.4, 0.2), ~ u + v, nugget = TRUE, fixed = TRUE)
    fit <- nlme::gls(z ~ v, data, structure, method = method)
    covariance <- cov_exponential(fit$sigma * sqrt(0.8), 0.4)
    value <- gp_loglik(
      data[1:2], data$z, covariance, fit$sigma * sqrt(0.2), model.matrix(~v, data), method == "REML"
    )
    expect_equal(c(value), c(logLik(fit)), tolerance = 1e-10)
    expect_each_close(attr(value, "beta"), coef(fit), tolerance = 1e-10)
  }
})

test_on_devices("the Mauna Loa covariance gives the known value on R's co2", {
  covariance <- cov_gaussian(66, 67) + cov_gaussian(2.4, 90) * cov_periodic(1, 1.3, period = 1) +
    cov_rational(0.66, 1.2, alpha = 0.78) + cov_gaussian(0.18, 0.134)
  expect_equal(
    gp_loglik(time(co2), co2 - mean(co2), covariance, 0.19), -87.03351133,
    tolerance = 1e-8
  )
})

test_on_devices("bad input is named, and nothing stays allocated", {
  covariance <- cov_gaussian(1, 1)
  loglik <- function(x = 1:3, y = 1:3, noise_sd = 1, ...) gp_loglik(x, y, covariance, noise_sd, ...)
  loglik()
  before <- gpu_memory()$in_use
  expect_error(
    loglik(c(1, 2, 1), noise_sd = 0), "^gp_loglik: .*order 3 .*noise_sd",
    class = "gpugp_not_positive_definite"
  )
  expect_lte(gpu_memory()$in_use, before)
  expect_bad_argument(loglik(y = c(1, Inf, 3)), "gp_loglik: `y[2]` = Inf, but it must be finite!")
  expect_bad_argument(loglik(y = 1:2), "`y` has length 2")
  expect_bad_argument(loglik(y = factor(1:3)), "`y` must be numeric")
  expect_bad_argument(loglik(noise_sd = -1), "`noise_sd` = -1")
  expect_bad_argument(
    loglik(known_sd = c(0, 0, -1)), "`known_sd[3]` = -1, but it must be non-negative!"
  )
  expect_bad_argument(loglik(trend = cbind(a = 1:3, b = 2 * 1:3)), "column `b`")
  expect_bad_argument(loglik(trend = ~1), "design matrix")
  expect_bad_argument(loglik(jitter = 1), "no argument `jitter`")
  expect_error(
    loglik(1:1e6, 1:1e6), "bytes .* are needed, but .* are available",
    class = "gpugp_out_of_memory"
  )
})

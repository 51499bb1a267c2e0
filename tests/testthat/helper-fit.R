# Data for fits, and universal kriging in base R to compare them with.

meuse_data <- function(name = "meuse") {
  testthat::skip_if_not_installed("sp")
  get(utils::data(list = name, package = "sp", envir = environment()))
}

wavy_data <- function(size, noise_sd = 0.1) {
  data <- data.frame(a = runif(size), b = runif(size), z = rnorm(size))
  data$y <- 2 + sin(5 * data$a) * cos(3 * data$b) + data$z / 2 + rnorm(size, sd = noise_sd)
  data
}

# A fit of wavy_data() with given parameters, and the same covariance in base R.
given_fit <- function(data, ..., trend = ~z, noise_sd = 0.1) {
  covariance <- cov_matern52(0.8, c(0.3, 0.5))
  gp_fit(y ~ a + b, data, covariance, trend, noise_sd, optimize = FALSE, ...)
}

given_covariance <- function(data, other = data) {
  r <- sqrt(5 * (outer(data$a, other$a, "-")^2 / 0.3^2 + outer(data$b, other$b, "-")^2 / 0.5^2))
  0.8^2 * (1 + r + r^2 / 3) * exp(-r)
}

reference_kriging <- function(data, new, noise_variance = 0.01, trend = ~z) {
  k <- given_covariance(data) + diag(noise_variance, nrow(data))
  design <- model.matrix(trend, data)
  system <- rbind(cbind(k, design), cbind(t(design), diag(0, ncol(design))))
  right <- unname(t(cbind(given_covariance(new, data), model.matrix(trend, new))))
  weights <- unname(solve(system, right))
  list(
    mean = drop(crossprod(weights[seq_len(nrow(data)), , drop = FALSE], data$y)),
    cov = given_covariance(new) - crossprod(weights, right)
  )
}

# The classes of the package's own warnings, which are muffled, beside the value.
with_warning_classes <- function(code) {
  seen <- new.env()
  value <- withCallingHandlers(code, gpugp_warning = function(warning) {
    seen$classes <- c(seen$classes, class(warning)[[1]])
    invokeRestart("muffleWarning")
  })
  list(value = value, classes = seen$classes)
}

quietly <- function(code) with_warning_classes(code)$value

# Bytes that fits hold, once the collector has had its turn.
memory_held <- function() {
  gc()
  gpu_memory()$in_use
}

at_given <- function(formula, data, ..., lengthscale = 0.5) {
  gp_fit(formula, data, cov_matern52(1, lengthscale), noise_sd = 0.2, optimize = FALSE, ...)
}

expect_same_fit <- function(fit, other) {
  testthat::expect_equal(c(logLik(fit)), c(logLik(other)))
  testthat::expect_equal(unname(fitted(fit)), unname(fitted(other)))
}

local_unimproved()

# Stations that report each day, each with an effect of its own.
station_data <- function(stations = 40, days = 12) {
  places <- data.frame(station = gl(stations, 1), a = runif(stations), b = runif(stations))
  data <- merge(places, data.frame(day = seq_len(days)))
  data$y <- sin(3 * data$a + data$day) + rnorm(stations, sd = 2)[data$station] +
    rnorm(nrow(data), sd = 0.3)
  data
}

test_that("a good approximation passes its check, which measures the true gap", {
  withr::local_seed(1)
  data <- transform(wavy_data(200), y = y - 2 - z / 2)
  fit <- expect_no_warning(given_fit(data, trend = ~0, method = "vecchia"))
  check <- summary(fit, se = FALSE)$check
  exact <- given_fit(data, trend = ~0)
  expect_equal(check$gap, abs(c(logLik(fit) - logLik(exact))), tolerance = 1e-6)
  expect_output(print(summary(fit, se = FALSE)), "passes its check")
  expect_null(summary(exact, se = FALSE)$check)
})

test_that("noisy data warn, and the advice cures that", {
  withr::local_seed(1)
  data <- wavy_data(1200, 1)
  fit <- function(...) given_fit(data, noise_sd = 1, method = "vecchia", neighbours = 10, ...)
  expect_warning(poor <- fit(), "`latent = TRUE`", class = "gpugp_poor_approximation")
  expect_output(print(summary(poor, se = FALSE)), "is poor")
  expect_no_warning(fit(latent = TRUE))
})

test_that("groups in the covariance warn, and as random effects have the exact standard errors", {
  withr::local_seed(1)
  data <- station_data()
  space_time <- cov_exponential(1, c(0.5, 0.5, 3), columns = c("a", "b", "day"))
  fit <- function(...) gp_fit(..., data = data, noise_sd = 0.3, optimize = FALSE)
  expect_warning(
    fit(
      y ~ a + b + day + station,
      covariance = space_time + cov_group(2, "station"), method = "vecchia"
    ),
    "`random =`",
    class = "gpugp_poor_approximation"
  )
  errors <- vapply(c("exact", "vecchia"), function(method) {
    grouped <- expect_no_warning(fit(
      y ~ a + b + day,
      covariance = space_time, random = ~station, starts = c(random.station = 2), method = method
    ))
    sqrt(vcov(grouped, "trend"))
  }, 0)
  expect_equal(errors[[2]], errors[[1]], tolerance = 0.02)
})

test_on_devices("rounding errors do not count against an approximation that is exact", {
  data <- data.frame(x = runif(25))
  data$y <- sin(6 * data$x) + rnorm(25, sd = 0.05)
  gap <- function(...) {
    fit <- gp_fit(y ~ x, data, ..., optimize = FALSE, method = "vecchia", neighbours = 24)
    approximation_check(fit)$gap
  }
  expect_lt(gap(cov_matern52(1, 0.3), noise_sd = 0.05, precision = "single"), 1e-10)
  expect_lt(gap(cov_gaussian(1, 0.5), noise_sd = 1e-5), 0.01)
})

data <- withr::with_seed(1, wavy_data(24))
in_unit <- function(x, unit) units::set_units(x, unit, mode = "standard")
long <- bit64::as.integer64
with_errors <- function(data) {
  b <- NULL # It is a column.
  gp_fit(y ~ a, data, cov_matern52(1, 0.5), ~ offset(z), 0.2, known_sd = b, optimize = FALSE)
}

test_that("new rows are converted to the fit's units, wherever a column stands", {
  skip_if_not_installed("units")
  km <- transform(data, a = in_unit(a, "km"), b = in_unit(b, "km"))
  metres <- transform(km, a = in_unit(a, "m"), b = in_unit(b, "m"))
  for (formula in c(y ~ a + b, y ~ cbind(a, b), y ~ scale(a), y ~ I(a - mean(a)))) {
    fit <- at_given(formula, km, trend = ~ poly(b, 2))
    expect_same_fit(fit, at_given(formula, data, trend = ~ poly(b, 2)))
    expect_equal(predict(fit, metres[3:5, ]), fitted(fit)[3:5])
  }
  fit <- at_given(y ~ a, km)
  expect_equal(predict(fit, data), fitted(fit))
  expect_same_fit(gp_add(at_given(y ~ a, km[1:20, ]), metres[21:24, ]), fit)
  expect_bad_argument(predict(fit, transform(data, a = in_unit(a, "s"))), "cannot be converted")
  expect_bad_argument(predict(at_given(y ~ a, data), km), "`newdata$a` has units")
  expect_bad_argument(at_given(y ~ cbind(a, b), transform(km, b = metres$b)), "joins km and m")
  unrelated <- transform(km, b = in_unit(data$b, "s"))
  expect_same_fit(at_given(y ~ a + b, unrelated), at_given(y ~ a + b, data))
  # Newer versions of units have a cbind() of their own, which refuses these.
  if (inherits(try(cbind(unrelated$a, unrelated$b), silent = TRUE), "try-error")) {
    expect_bad_argument(at_given(y ~ cbind(a, b), unrelated), "cannot convert s into km")
  } else {
    expect_same_fit(at_given(y ~ cbind(a, b), unrelated), at_given(y ~ cbind(a, b), data))
  }
})

test_that("offsets, known errors and added responses are converted to the response's unit", {
  skip_if_not_installed("units")
  mixed <- transform(
    data, y = in_unit(y, "km"), z = in_unit(1000 * z, "m"), b = in_unit(1e5 * b, "cm")
  )
  plain <- with_errors(data)
  expect_same_fit(with_errors(mixed), plain)
  expect_equal(
    predict(with_errors(mixed), mixed, interval = "prediction"),
    predict(plain, data, interval = "prediction")
  )
  more <- transform(mixed[21:24, ], y = in_unit(y, "m"))
  expect_same_fit(gp_add(with_errors(mixed[1:20, ]), more), plain)
})

test_that("64-bit integers are read by value in data, constants and arguments", {
  skip_if_not_installed("units")
  data$k <- (1:24)^2
  wide <- transform(data, k = long(k))
  plain <- at_given(y ~ cbind(k, a), data, trend = ~k, lengthscale = 99)
  expect_same_fit(at_given(y ~ cbind(k, a), wide, trend = ~k, lengthscale = 99), plain)
  expect_equal(predict(plain, wide), fitted(plain))
  expect_equal(predict(plain, as.list(wide)), fitted(plain))
  expect_identical(confint(plain, long(4)), confint(plain, 4))
  three <- long(3)
  expect_same_fit(at_given(y ~ I(a * three), data), at_given(y ~ I(a * 3), data))
  expect_same_fit(given_fit(data, subset = bit64::as.integer64(3:20)), given_fit(data[3:20, ]))
  expect_identical(
    gp_loglik(wide$k, wide$k, cov_matern52(1, long(20)), noise_sd = long(1)),
    gp_loglik(data$k, data$k, cov_matern52(1, 20), noise_sd = 1)
  )
  scale_with <- function(...) coef(quietly(gp_fit(y ~ a, data, ...)))[["lengthscale"]]
  expect_equal(scale_with(lower = list(lengthscale = long(2)), optimize = FALSE), 2)
  expect_equal(scale_with(starts = list(lengthscale = long(2)), optimize = FALSE), 2)
  expect_equal(scale_with(starts = data.frame(lengthscale = long(2)), optimize = FALSE), 2)
  expect_bad_argument(scale_with(upper = list(lengthscale = in_unit(2, "m"))), "of type units")
})

test_that("durations keep the fit's unit, and times its zone", {
  start <- as.POSIXct("2020-01-01", tz = "UTC")
  data$time <- start + 86400 * (2 + 10 * data$b)
  data$wait <- as.difftime(100 * data$a, units = "mins")
  # One row an hour after the start would turn every difference into hours.
  early <- transform(data, time = replace(time, 1, start + 3600))
  attr(early$time, "tzone") <- "Asia/Tokyo"
  # As the package hms holds a duration.
  early$wait <- structure(6000 * data$a, units = "secs", class = c("hms", "difftime"))
  trends <- c(
    ~ I(time - start), ~ difftime(time, start), ~ as.numeric(time - min(time)), ~wait,
    ~ as.POSIXlt(time)$hour
  )
  for (trend in trends) {
    fit <- at_given(y ~ a, data, trend = trend)
    expect_equal(predict(fit, early)[-1], fitted(fit)[-1], label = deparse1(trend))
  }
})

test_that("a matrix column is matched by name, and complex numbers are refused", {
  data$both <- cbind(east = data$a, north = data$b)
  fit <- at_given(y ~ both, data, trend = ~both)
  data$both <- data$both[, 2:1]
  expect_equal(predict(fit, data), fitted(fit))
  expect_bad_argument(at_given(y ~ a, data, trend = ~ I(a + 1i)), "must be real")
})

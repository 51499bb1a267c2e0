data <- withr::with_seed(1, wavy_data(24))

test_that("each term has one length scale, and covariances can name terms", {
  fit <- at_given(y ~ cbind(a, b) + z, data, lengthscale = c(z = 3, "cbind(a, b)" = 0.5))
  expect_same_fit(fit, at_given(y ~ a + b + z, data, lengthscale = c(0.5, 0.5, 3)))
  by_name <- cov_gaussian(1, 2, columns = "log(b)")
  expect_same_fit(
    gp_fit(y ~ a + log(b), data, by_name, noise_sd = 0.2, optimize = FALSE),
    gp_fit(y ~ b, transform(data, b = log(b)), cov_gaussian(1, 2), noise_sd = 0.2, optimize = FALSE)
  )
})

test_that("dots, odd names, tibbles and loose variables work as in lm", {
  plain <- at_given(y ~ a + b, data, trend = ~z)
  expect_same_fit(at_given(y ~ . - z, data, trend = ~ . - a - b), plain)
  expect_same_fit(with(data, at_given(y ~ a + b, NULL, trend = ~z)), plain)
  expect_same_fit(at_given(data$y ~ data$a + data$b, NULL, trend = ~ data$z), plain)
  odd <- setNames(data, c("my a", "{b}", "%s", "the y"))
  fit <- at_given(`the y` ~ `my a` + `{b}`, odd, trend = ~`%s`, lengthscale = c(0.5, 0.5))
  expect_equal(predict(fit, odd[4:1]), fitted(plain))
  expect_named(coef(fit)[2:3], c("lengthscale.my a", "lengthscale.{b}"))
  expect_identical(nobs(gp_add(fit, odd[1:2, ])), 26L)
  skip_if_not_installed("tibble")
  tibble <- tibble::as_tibble(data)
  expect_equal(predict(at_given(y ~ a + b, tibble, trend = ~z), tibble), fitted(plain))
})

test_that("integers, logicals, dates and times count as numbers", {
  typed <- data.frame(
    y = data$y, count = 1:24, flag = data$z > 0, day = as.Date("2020-01-01") + (1:24)^2,
    time = as.POSIXct("2020-01-01", tz = "UTC") + 1:24 %% 5,
    wait = as.difftime(1:24, units = "hours")
  )
  numbers <- transform(data.frame(lapply(typed, as.double)), wait = wait / 24)
  scales <- c(9, 2, 300, 4, 1)
  fit <- at_given(y ~ ., typed, trend = ~ day + flag, lengthscale = scales)
  expect_same_fit(fit, at_given(y ~ ., numbers, trend = ~ day + flag, lengthscale = scales))
  units(typed$wait) <- "mins"
  typed$time <- as.POSIXlt(typed$time)
  expect_equal(predict(fit, typed[3, ]), fitted(fit)[3])
  expect_bad_argument(
    predict(fit, transform(typed, day = time)),
    "`newdata$day` is a time, but in the fit it was a date"
  )
  slopes <- function(fit, rows) gp_posterior(fit, rows, gradient = TRUE)$mean_gradient
  expect_equal(
    slopes(at_given(y ~ day + time, typed, lengthscale = c(300, 4)), typed),
    slopes(at_given(y ~ day + time, numbers, lengthscale = c(300, 4)), numbers)
  )
})

test_that("a factor's levels lie 1 apart, and new rows may have only some", {
  data$f <- rep(c("u", "v", "w"), 8)
  fit <- at_given(y ~ f, data, trend = ~0)
  k <- reference_profiles$matern52(outer(data$f, data$f, "!=") / 0.5) + diag(0.04, 24)
  expect_equal(c(logLik(fit)), reference_loglik(k, data$y))
  for (f in list(data$f, factor(data$f, c("w", "unused", "v", "u")), ordered(data$f))) {
    data$f <- f
    fit <- at_given(y ~ a + f, data, trend = ~f)
    expect_named(gp_parameters(fit)$beta, names(coef(lm(y ~ f, data))))
    expect_equal(unname(predict(fit, data.frame(f = "v", a = data$a[[2]]))), fitted(fit)[[2]])
  }
  expect_bad_argument(predict(fit, data.frame(f = "x", a = 1)), "`f` has the level \"x\"")
})

test_that("new rows use the training basis, and offsets are honoured", {
  fit <- at_given(y ~ scale(a), data, trend = ~ poly(z, 3))
  expect_equal(predict(fit, data[1:3, ]), fitted(fit)[1:3])
  expect_length(predict(fit, data[0, ]), 0)
  offset <- at_given(y ~ a, data, trend = ~ offset(z / 2))
  expect_equal(predict(offset, data), fitted(at_given(y - z / 2 ~ a, data)) + data$z / 2)
  expect_equal(fitted(offset), predict(offset, data))
})

test_that("subset and missing values work as in lm", {
  gappy <- transform(data, error = 0.1)
  gappy[cbind(c(2, 5, 7, 9), c(1, 3, 4, 5))] <- NA
  fit <- given_fit(gappy, known_sd = error, subset = b > 0.1)
  kept <- na.omit(gappy[gappy$b > 0.1, ])
  expect_same_fit(fit, given_fit(kept, known_sd = 0.1))
  expect_named(residuals(fit), row.names(kept))
  padded <- given_fit(gappy, known_sd = error, na.action = na.exclude)
  results <- list(
    fitted(padded), residuals(padded), predict(padded), predict(padded, se.fit = TRUE)$se.fit,
    gp_loo(padded)$sd, simulate(padded, seed = 1)$sim_1
  )
  for (values in results) expect_identical(unname(which(is.na(values))), c(2L, 5L, 7L, 9L))
  expect_length(fitted(gp_add(padded, gappy[1:3, ])), 26)
  expect_bad_argument(given_fit(gappy, na.action = na.fail), "missing values")
  expect_bad_argument(given_fit(gappy, na.action = na.pass), "`a` is NA in row 2")
})

test_that("sphere gives chords, at any longitude", {
  expect_equal(c(dist(sphere(c(0, 90), c(0, 0)))), 6371 * sqrt(2))
  expect_equal(c(dist(sphere(c(20, 380), c(45, 45), radius = 1))), 0)
  expect_equal(c(dist(sphere(c(10, 200), c(90, -90), radius = 1))), 2)
  expect_bad_argument(sphere(1:2, c(0, 91)), "`lat[2]` = 91")
  places <- transform(data, lon = 170 + 20 * a, lat = 70 + 20 * b)
  fit <- at_given(y ~ sphere(lon, lat), places, lengthscale = 800)
  expect_equal(predict(fit, transform(places, lon = lon - 360)), fitted(fit))
  pole <- gp_posterior(fit, data.frame(lon = 180, lat = c(90, 89.999)), gradient = TRUE)
  expect_equal(pole$mean_gradient[1, "lat"], pole$mean_gradient[2, "lat"], tolerance = 1e-2)
})

test_that("faults in the data are named", {
  fit <- given_fit(data)
  z <- 1
  expect_bad_argument(predict(fit, data[c("a", "b")]), "predict: `newdata` has no column `z`")
  expect_bad_argument(gp_add(fit, data[1:3]), "gp_add: `newdata` has no column `y`")
  expect_bad_argument(predict(fit, transform(data, a = Inf)), "`a` is Inf in row 1")
  expect_bad_argument(predict(fit, 1:3), "`newdata` must be a data frame")
  expect_bad_argument(gp_fit(y ~ a + height, data), "gp_fit: `data` has no column `height`")
  expect_bad_argument(gp_fit(y ~ a, data, trend = ~ sqrt(dist)), "no column `dist`")
  expect_bad_argument(gp_fit(y ~ a * b, data), "interaction `a:b`")
  expect_bad_argument(gp_fit(y ~ 1, data), "no inputs")
  expect_bad_argument(
    gp_objective(data$a, data$y, cov_matern52(), trend = cbind(z = data$z, twice = 2 * data$z)),
    "column `twice`"
  )
  expect_bad_argument(gp_fit(y ~ a, transform(data, f = "u"), trend = ~f), "`f` has only one level")
  expect_bad_argument(gp_fit(y ~ a, data[1:2, ], trend = ~z), "too few rows: there are 2")
  expect_bad_argument(gp_fit(y ~ a, data[0, ]), "no complete rows")
  expect_bad_argument(gp_fit(factor(y) ~ a, data), "`factor(y)` must be numeric")
  expect_bad_argument(gp_fit(1 / (0 * y) ~ a, data), "`1/(0 * y)` is Inf in row 1")
  errors <- replace(rep(1, 24), 17, -1)
  expect_bad_argument(gp_fit(y ~ a, data, known_sd = errors, subset = -1), "`known_sd[17]` = -1")
})

test_that("update changes formulas and arguments, and keeps added rows", {
  first <- data[1:18, ]
  fit <- gp_fit(y ~ a, first, cov_matern52(1, 0.5), noise_sd = 0.2, optimize = FALSE)
  expect_same_fit(update(fit, . ~ . + b, trend = ~ . + z), at_given(y ~ a + b, first, trend = ~z))
  more <- gp_add(gp_add(fit, data[19:20, ]), data[21:24, ])
  again <- update(update(more, . ~ . + b), trend = ~z)
  expect_same_fit(again, at_given(y ~ a + b, data, trend = ~z))
  expect_identical(nobs(update(more, subset = 1:10)), 16L)
  expect_identical(nobs(update(more, data = first)), 18L)
  expect_identical(update(fit, reml = TRUE, evaluate = FALSE)$reml, TRUE)
  expect_same_fit(update(fit, trend = NULL, known_sd = NULL), fit)
  expect_identical(dim(model.frame(again)), c(24L, 4L))
})

test_that("a fit keeps the constants that it used, and update takes the present ones", {
  degree <- 1
  fit <- gp_fit(y ~ a, data, cov_matern52(1, 0.5), ~ poly(z, degree), 0.2, optimize = FALSE)
  degree <- 3
  expect_equal(predict(fit, data), fitted(fit))
  expect_length(coef(update(fit), "trend"), 4)
  elsewhere <- function(formula, degree) at_given(formula, data, trend = ~ poly(z, degree))
  expect_length(coef(elsewhere(y ~ a, 2), "trend"), 3)
})

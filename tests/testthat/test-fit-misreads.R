readings <- function() {
  set.seed(1)
  data <- data.frame(x = round(runif(60, 0, 10), 2), day = as.Date("2021-01-01") + 7 * 0:59)
  data$id <- rep(c(3L, 100000L, 7L, 40L), 15)
  data$y <- sin(data$x) + rnorm(4)[factor(data$id)] + rnorm(60, sd = 0.2)
  data
}

test_that("numbers and dates as text are refused, with the column and an odd value", {
  data <- readings()
  texts <- list(
    "row 9 is \"n/a\"" = replace(as.character(data$x), 9, "n/a"),
    "row 4 is \"<0.5\"" = replace(as.character(data$x), 4, "<0.5"),
    "row 1 is \"2,66\"" = sub(".", ",", data$x, fixed = TRUE),
    "row 1 is \"2.66%\"" = paste0(data$x, "%"), "as.numeric" = format(data$x),
    "as.Date" = format(data$day), "as.Date" = format(data$day, "%d.%m.%Y"),
    "as.Date" = format(data$day, "%m/%d/%y"), "as.Date" = format(data$day, "%Y-%m"),
    "as.Date" = paste(1:60 %% 28 + 1, month.abb, 2020),
    "as.POSIXct" = paste0(data$day, "T10:30:00Z"), "as.POSIXct" = sprintf("10:%02d", 0:59)
  )
  for (k in seq_along(texts)) {
    data$t <- texts[[k]]
    error <- expect_bad_argument(gp_fit(y ~ t, data), "`t` is text")
    expect_match(error$message, names(texts)[[k]], fixed = TRUE)
  }
  data$t <- texts[[1]]
  calls <- alist(
    gp_fit(y ~ cbind(x, t), data), gp_fit(y ~ x, data, trend = ~t), gp_fit(t ~ x, data),
    gp_fit(y ~ x, data, trend = ~ I(t > 5)), gp_fit(y ~ log(t), data),
    gp_fit(y ~ ., data[c("y", "t")]),
    gp_fit(y ~ x, data, dispersion = ~t), gp_fit(y ~ x, data, random = ~ (0 + t | id)),
    gp_fit(cbind(y, t) ~ x, data), gp_fit(data$y ~ data$t), gp_fit(y ~ x, data, weights = t),
    gp_fit(y ~ x, data, known_sd = t), gp_fit(y ~ x, data, trend = ~ offset(t)),
    gp_fit(y ~ trimws(t), data), gp_fit(y ~ data[["t"]], data),
    predict(gp_fit(y ~ x, data), data.frame(x = data$t)),
    gp_loglik(data[c("x", "t")], data$y, cov_matern52(1, 1), 1),
    gp_loglik(data$x, data$t, cov_matern52(1, 1), 1)
  )
  for (call in calls) expect_bad_argument(eval(call), "row 9 is \"n/a\"")
  expect_bad_argument(gp_fit(y ~ cbind(x, g), transform(data, g = factor(id))), "`g` has levels")
  expect_bad_argument(gp_fit(cbind(y, g) ~ x, transform(data, g = factor(id))), "`g`")
})

test_that("text is levels where a call or its place says so, unless a cell is blank or padded", {
  data <- transform(readings(), code = as.character(id), name = letters[factor(id)])
  expected <- logLik(gp_fit(y ~ x, data, trend = ~name))
  expect_equal(logLik(gp_fit(y ~ x, data, trend = ~ factor(code))), expected)
  random <- logLik(gp_fit(y ~ x, data, random = ~name))
  expect_equal(logLik(gp_fit(y ~ x, data, random = ~code)), random)
  expect_equal(logLik(gp_fit(y ~ x + code, data, cov_matern52() + cov_group(columns = 2))), random)
  fit <- gp_fit(y ~ x, data, random = ~name)
  for (odd in c("", "a ")) {
    data$name[[5]] <- odd
    where <- paste0("name` is \"", odd, "\" in row 5")
    expect_bad_argument(gp_fit(y ~ x, data, trend = ~name), where)
    expect_bad_argument(gp_fit(y ~ x, data, random = ~name), where)
    expect_bad_argument(predict(fit, data), where)
  }
})

test_that("haven's labelled numbers are numbers, and its missing codes are missing", {
  skip_if_not_installed("haven")
  data <- readings()
  labelled <- transform(data, y = replace(y, 2, -99))
  labelled$x <- haven::labelled(data$x, c(none = 0))
  labelled$y <- haven::labelled_spss(labelled$y, c(refused = -99), na_values = -99)
  expect_equal(logLik(gp_fit(y ~ x, labelled)), logLik(gp_fit(y ~ x, data[-2, ])))
  expect_equal(
    logLik(gp_fit(I(2 * y) ~ cbind(x), labelled)), logLik(gp_fit(I(2 * y) ~ x, data[-2, ]))
  )
})

test_that("a number that a part for groups names is no distance", {
  data <- readings()
  factors <- transform(data, id = factor(id))
  new <- data.frame(x = 1, id = c(7, 1e5))
  for (part in list(cov_group(columns = "id"), cov_levels("id", 0))) {
    fit <- gp_fit(y ~ x + id, data, cov_matern52() + part)
    expected <- gp_fit(y ~ x + id, factors, cov_matern52() + part)
    expect_equal(coef(fit), coef(expected))
    expect_equal(predict(fit, new), predict(expected, data.frame(x = 1, id = c("7", "100000"))))
  }
  given <- cov_matern52(1, 2) + cov_group(0.5, "id")
  cells <- as.matrix(data[c("x", "id")])
  k <- reference_profiles$matern52(reference_distance(data$x, data$x, 2)) +
    0.25 * outer(data$id, data$id, `==`)
  for (x in list(data[c("x", "id")], cells, gpu_matrix(cells))) {
    expect_same(gp_cov(given, x), k)
    expect_same(gp_cov(given, x, x[c(2, 5), ]), k[, c(2, 5)])
    expect_equal(gp_loglik(x, data$y, given, 0.3), reference_loglik(k + diag(0.09, 60), data$y))
  }
  both <- gp_fit(y ~ x, data, cov_matern52(columns = "x") + cov_group(columns = "x"))
  expect_identical(both$model$points[, 1], data$x)
})

test_that("an identifier is the same level however it is stored, and wide ones stay apart", {
  data <- readings()
  new <- data.frame(x = 1, id = c(3L, 100000L))
  for (pair in list(
    list(data, transform(new, id = id + 0)), list(transform(data, id = id + 0), new)
  )) {
    fits <- list(
      gp_fit(y ~ x, pair[[1]], random = ~ factor(id)),
      gp_fit(y ~ x, pair[[1]], trend = ~ factor(id)),
      gp_fit(y ~ x, pair[[1]], random = ~ paste(id, "a"))
    )
    for (fit in fits) {
      expect_equal(predict(fit, pair[[2]]), predict(fit, transform(pair[[1]][1:2, ], x = 1)))
    }
  }
  skip_if_not_installed("bit64")
  expected <- gp_fit(y ~ x, data, random = ~id)
  code <- as.integer(factor(data$id))
  for (ids in list(bit64::as.integer64("9007199254740992") + code, 4e15 + code)) {
    data$id <- ids
    fits <- list(
      gp_fit(y ~ x, data, random = ~id), gp_fit(y ~ x, data, random = ~ factor(id)),
      gp_fit(y ~ x + id, data, cov_matern52() + cov_group(columns = "id"))
    )
    for (fit in fits) {
      expect_equal(predict(fit, data[1:4, ]), fitted(expected)[1:4], tolerance = 1e-6)
      expect_equal(
        logLik(gp_add(fit, data[1:2, ])), logLik(gp_add(expected, readings()[1:2, ])),
        tolerance = 1e-6
      )
    }
  }
})

test_that("another package's formula or data gets told what to write", {
  data <- readings()
  expect_bad_argument(gp_fit(y ~ x + (1 | id), data), "random = ~ (1 | id)")
  expect_bad_argument(gp_fit(y ~ x | id, data), "random = ")
  expect_bad_argument(gp_fit(y ~ x, data, trend = ~ (x || id)), "random = ")
  expect_bad_argument(gp_fit(y ~ s(x, k = 5), data), "smoothed already")
  expect_bad_argument(gp_fit(y ~ x, data, trend = ~ mgcv::te(x, day)), "smoothed already")
  expect_bad_argument(gp_fit(y | trials(id) ~ x, data), "cbind(successes")
  expect_bad_argument(gp_fit(y ~ x - 1, data), "trend = ~0")
  data$times <- structure(cbind(time = data$x, status = 1), class = "Surv", type = "right")
  expect_bad_argument(gp_fit(times ~ day, data, family = poisson), "needs the gaussian family")
  s <- function(x) x / 2
  expect_equal(logLik(gp_fit(y ~ s(x), data)), logLik(gp_fit(y ~ x, data)))
  skip_if_not_installed("terra")
  raster <- terra::rast(matrix(1:20, 4))
  expect_bad_argument(gp_fit(lyr.1 ~ x + y, raster), "xy = TRUE")
  expect_bad_argument(predict(gp_fit(y ~ x, data), raster), "has no layer `x`")
})

test_that("a term is the same column however it is spaced", {
  data <- transform(readings(), z = sqrt(x))
  fit <- function(name) {
    scales <- stats::setNames(c(2, 90), c(name, "day"))
    covariance <- cov_matern52(1, scales) + cov_gaussian(1, 3, columns = name)
    gp_fit(y ~ day + cbind(x, z), data, covariance, noise_sd = 1, optimize = FALSE)
  }
  expect_identical(logLik(fit("cbind(x,z)")), logLik(fit("cbind(x, z)")))
})

test_that("unlike things are not compared", {
  fit <- gp_fit(dist ~ speed, cars)
  expect_bad_argument(anova(fit, update(fit, family = poisson)), "gaussian and poisson")
  expect_bad_argument(anova(fit, update(fit, weights = speed)), "`weights`")
  expect_bad_argument(anova(fit, update(fit, known_sd = 1)), "`known_sd`")

  data <- transform(readings(), z = cos(1:60))
  fit <- suppressWarnings(gp_fit(y ~ cbind(x, z) + day, data))
  each <- gp_variogram(fit)
  expect_identical(levels(each$input), c("cbind(x, z)", "day"))
  expect_equal(each$empirical[each$input == "day"], gp_variogram(fit, "day")$empirical)
  fit <- suppressWarnings(gp_fit(y ~ x + z + day, data, cov_matern52(groups = c(1, 1, 2))))
  expect_identical(levels(gp_variogram(fit)$input), c("x, z", "day"))
  expect_bad_argument(gp_variogram(fit, c("x", "day")), "different units")
  expect_bad_argument(gp_variogram(fit, cutoff = 3), "one unit")
  withr::local_pdf(NULL)
  expect_silent(plot(each))
})

test_that("rows that contradict a model with no noise are named", {
  expect_bad_argument(
    gp_fit(dist ~ speed, cars, noise_sd = 0), "rows 20 and 23 have the same"
  )
  data <- data.frame(x = c(1:8, 3), z = c(rep(0, 8), 1), y = c(sin(1:8), 2))
  exact <- function(data, ...) suppressWarnings(gp_fit(y ~ x, data, noise_sd = 0, ...))
  expect_bad_argument(exact(data), "rows 3 and 9")
  expect_bad_argument(exact(transform(data, x = x + 1e-13 * z)), "misses row")
  expect_equal(unname(fitted(exact(data, trend = ~z))), data$y, tolerance = 1e-5)
  expect_equal(fitted(exact(data, known_sd = z))[[9]], sin(3), tolerance = 1e-5)
  expect_equal(unname(fitted(exact(data[c(1:8, 3), ]))), sin(c(1:8, 3)), tolerance = 1e-5)
})

test_on_devices("single precision gives double's standard errors, or is refused", {
  refusal <- "single precision is not enough"
  single <- function(...) suppressWarnings(gp_fit(..., precision = "single"))
  expect_error(single(pressure ~ temperature, pressure), refusal, class = "gpugp_error")
  data <- data.frame(x = runif(100), z = runif(100))
  new <- data.frame(x = runif(20), z = runif(20))
  are_refused <- vapply(c(0.1, 0.01, 0.003, 0.001), FUN.VALUE = NA, function(noise) {
    data$y <- sin(6 * data$x) * data$z + rnorm(100, sd = noise)
    fit <- tryCatch(single(y ~ x + z, data), gpugp_not_positive_definite = function(error) NULL)
    if (!is.null(fit)) {
      expected <- predict(gp_fit(y ~ x + z, data), new, se.fit = TRUE)$se.fit
      expect_each_close(predict(fit, new, se.fit = TRUE)$se.fit, expected, 0.1)
    }
    is.null(fit)
  })
  expect_identical(are_refused[c(1, 4)], c(FALSE, TRUE))
  # Noise at its floor does no harm to a rough process.
  walk <- data.frame(t = 1:100, y = cumsum(cumsum(rnorm(100)) / 5 + rnorm(100)))
  errors <- lapply(list(single, function(...) suppressWarnings(gp_fit(...))), function(fit) {
    predict(fit(y ~ t, walk, cov_exponential()), data.frame(t = 50.5), se.fit = TRUE)$se.fit
  })
  expect_equal(errors[[1]], errors[[2]], tolerance = 0.01)
})

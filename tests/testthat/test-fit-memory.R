local_dense_only()

test_on_devices("a saved fit is small, and predicts the same on another device", {
  skip_if_not_installed("callr")
  make <- function(data) {
    ballast <- runif(1e6)
    power <- 2
    bend <- function(x) x^power
    do.call(gp_fit, list(
      y ~ sphere(a, b), data, cov_matern52(1, 50), ~ bend(z) + poly(z, power - 1), 0.1,
      optimize = FALSE
    ))
  }
  data <- wavy_data(250)
  fit <- make(data)
  expected <- predict(fit, data[1:5, ], se.fit = TRUE)
  expect_lt(length(serialize(fit, NULL)), 1e5)
  file <- withr::local_tempfile()
  saveRDS(fit, file)
  # gpugp is loaded there, but not attached.
  there <- callr::r(function(file, new) {
    gpugp::gpu_use("cpu")
    predict(readRDS(file), new, se.fit = TRUE)
  }, list(file, data[1:5, ]), timeout = 120)
  expect_equal(there, expected, tolerance = 1e-9)
  gpu_use("cpu")
  expect_equal(predict(fit, data[1:5, ], se.fit = TRUE), expected, tolerance = 1e-9)
})

test_on_devices("a fit of format 1 still works", {
  fit <- readRDS(test_path("fixtures", "fit-format-1.rds"))
  fresh <- gp_fit(dist ~ speed, cars, cov_matern52(30, 20), ~speed, 15, optimize = FALSE)
  new <- data.frame(speed = c(3, 17))
  expect_equal(predict(fit, new, TRUE, "prediction"), predict(fresh, new, TRUE, "prediction"))
  expect_equal(gp_loo(gp_add(fit, cars[1, ])), gp_loo(gp_add(fresh, cars[1, ])))
  fit$format <- saved_format + 1L
  expect_bad_argument(predict(fit, new), "later version")
})

test_on_devices("many kept fits hold little memory, and all still predict", {
  data <- wavy_data(100)
  gp_release()
  start <- memory_held()
  fits <- list(given_fit(data))
  expected <- predict(fits[[1]], data[1:3, ], se.fit = TRUE)
  one <- memory_held() - start
  for (k in 2:(if (is_slow_to_build()) 12 else 50)) fits[[k]] <- given_fit(data)
  expect_lte(gpu_memory()$in_use - start, 5 * one)
  expect_equal(predict(fits[[1]], data[1:3, ], se.fit = TRUE), expected)
  rm(fits)
  expect_equal(memory_held(), start)
})

test_that("1,000 refits with no collection keep memory flat", {
  data <- withr::with_seed(1, wavy_data(20))
  start <- memory_held()
  held <- vapply(1:1000, function(k) {
    given_fit(data)
    gpu_memory()$in_use
  }, 0)
  expect_lte(max(held) - start, 5 * (held[[1]] - start))
})

test_on_devices("prediction memory does not grow with the new rows", {
  fit <- given_fit(wavy_data(30))
  peak_for <- function(size) {
    new <- wavy_data(size)
    gpu_memory(reset_peak = TRUE)
    predicted <- predict(fit, new, se.fit = TRUE)
    peak <- gpu_memory()$peak
    rows <- c(1, 4096, 4097, size)
    expect_equal(predicted$se.fit[rows], predict(fit, new[rows, ], se.fit = TRUE)$se.fit)
    peak
  }
  peak_for(1e4)
  few <- peak_for(1e4)
  expect_lte(peak_for(if (gpu_device() == "cpu") 1e6 else 2e4), few)
})

test_on_devices("under a memory limit, factors give way and batches shrink", {
  data <- wavy_data(300)
  new <- wavy_data(1500)
  gp_release()
  start <- memory_held()
  fit <- given_fit(data)
  one <- memory_held() - start
  expected <- predict(fit, new, se.fit = TRUE)
  others <- lapply(1:3, function(k) given_fit(data))
  withr::local_options(gpugp.memory_limit = start + 3 * one)
  expect_equal(predict(fit, new, se.fit = TRUE), expected)
  expect_equal(predict(others[[1]], new, se.fit = TRUE), expected)
  options(gpugp.memory_limit = start + one / 2)
  expect_error(given_fit(data), class = "gpugp_out_of_memory")
  options(gpugp.memory_limit = NULL)
  expect_equal(predict(fit, new, se.fit = TRUE), expected)
})

test_that("rows can be added where two factors do not fit", {
  data <- withr::with_seed(1, wavy_data(600))
  expected <- logLik(given_fit(data))
  gp_release()
  start <- memory_held()
  fit <- given_fit(data[-600, ])
  withr::local_options(gpugp.memory_limit = start + 1.7 * (memory_held() - start))
  expect_equal(logLik(gp_add(fit, data[600, ])), expected)
})

test_that("predictions and leave-one-out never hold two factors", {
  data <- withr::with_seed(1, wavy_data(1000))
  gp_release()
  withr::local_options(gpugp.memory_limit = memory_held() + 1.6 * 8 * 1000^2)
  fit <- given_fit(data)
  again <- given_fit(data)
  expect_equal(predict(fit, data, se.fit = TRUE), predict(again, data, se.fit = TRUE))
  expect_equal(gp_loo(fit), gp_loo(again))
})

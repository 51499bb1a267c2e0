local_dense_only()

single <- function(x, ...) gpu_matrix(x, ..., precision = "single")

test_on_devices("matrices work in single precision, and keep NA apart from NaN", {
  a <- random_conditioned(usage()$block_size + 9, 10)
  x <- single(a)
  expect_identical(gpu_precision(x %*% a + 1), "single")
  expect_same(x %*% x, a %*% a, 1e-5)
  expect_same(chol2inv(chol(x)), solve(a), 1e-5)
  expect_same(solve(x), solve(a), 1e-5)
  expect_same(digamma(exp(x)) + round(x, 1), digamma(exp(a)) + round(a, 1), 1e-5)
  expect_identical(is.nan(as.vector(single(c(NA, NaN, 1)) * 2)), c(FALSE, TRUE, FALSE))
  expect_equal(sum(single(rep(0.1, 2e5))), 2e4, tolerance = 2e-7)
  expect_bad_argument(x + gpu_matrix(a), "differ in precision")
  expect_same(gpu_matrix(x, precision = "double") + gpu_matrix(a), 2 * a, 1e-6)
})

test_on_devices(
  "an OpenCL device really rounds to single precision",
  {
    expect_identical(as.vector(single(1) + 1e-9), 1)
  },
  opencl_test_devices
)

test_on_devices("inputs are centred before they are rounded", {
  x <- seq(0, 1, length.out = 513)
  expected <- reference_profiles$matern52(reference_distance(x, x, 0.1))
  expect_lt(
    max(abs(as.matrix(gp_cov(cov_matern52(1, 0.1), x + 500, precision = "single")) - expected)),
    1e-6
  )
  expect_same(gp_cov(cov_linear(1, 1), 5:7, precision = "single"), outer(5:7, 5:7), 1e-6)
})

test_on_devices("the likelihood agrees with double precision, or names it as the cure", {
  x <- matrix(runif(400), ncol = 2) + 1e4
  y <- sin(5 * x[, 1]) + rnorm(200, sd = 0.2)
  loglik <- function(...) {
    gp_loglik(x, y, cov_matern(1, c(0.3, 2)), 0.2, cbind(1, x[, 2]), gradient = TRUE, ...)
  }
  expect_each_close(with_attributes(loglik(precision = "single")), with_attributes(loglik()), 1e-3)
  error <- expect_error(
    gp_loglik(x, y, cov_gaussian(1, 5), 0, precision = "single"),
    class = "gpugp_not_positive_definite"
  )
  # The CPU back end has only double precision.
  expect_identical(grepl("precision = \"double\"", error$message), gpu_device() != "cpu")
  error <- expect_error(chol(single(matrix(1, 2, 2))), class = "gpugp_not_positive_definite")
  expect_identical(grepl("single", error$message), gpu_device() != "cpu")
  fit <- given_fit(wavy_data(20), precision = "single")
  expect_output(print(fit), if (gpu_device() == "cpu") "in double prec" else "in single prec")
})

test_on_devices(
  "a likelihood that single precision cannot resolve is refused",
  {
    x <- seq(0, 1, length.out = 100)
    expect_error(
      gp_loglik(x, x, cov_matern32(1, 1), 1e-4, precision = "single"), "precision = \"double\"",
      class = "gpugp_not_positive_definite"
    )
  },
  opencl_test_devices
)

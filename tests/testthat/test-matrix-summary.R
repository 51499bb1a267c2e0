test_on_devices("summaries equal base R's, with and without missing values", {
  numbers <- matrix(runif(130 * 140, 0.9, 1.1), 130, dimnames = list(NULL, paste0("c", 1:140)))
  cases <- list(
    numbers, replace(numbers, c(5, 17000), c(NaN, NA)), replace(numbers, 9, Inf), numbers > 1,
    matrix(c(TRUE, NA), 2, 2), matrix(c(FALSE, NA), 1, 2), matrix(NA_real_, 2, 2), matrix(0, 0, 3)
  )
  summaries <- c(sum, prod, min, max, range, any, all, mean, rowSums, colSums, rowMeans, colMeans)
  for (a in cases) {
    x <- gpu_matrix(a)
    for (summary in summaries) {
      for (drop in c(FALSE, TRUE)) {
        expected <- suppressWarnings(summary(a, na.rm = drop))
        actual <- suppressWarnings(summary(x, na.rm = drop))
        expect_equal(actual, expected, tolerance = 1e-11)
        expect_identical(typeof(actual), typeof(expected))
      }
    }
    expect_identical(anyNA(x), anyNA(a))
  }
})

test_on_devices("summaries take further arguments, and NA outranks NaN", {
  x <- gpu_matrix(c(1, -Inf, 3))
  expect_identical(max(x, x * 2, 4), 6)
  expect_identical(range(x, finite = TRUE), c(1, 3))
  expect_false(is.nan(max(gpu_matrix(c(NaN, NA, NaN)))))
  expect_true(is.nan(min(gpu_matrix(c(1, NaN)))))
  expect_bad_argument(mean(x, trim = 0.1), "mean: there is no argument `trim`")
})

test_on_devices("sums of long vectors are accurate and repeatable", {
  values <- rnorm(3e5) + 0.1
  x <- gpu_matrix(values)
  expect_equal(sum(x), sum(values), tolerance = 1e-15)
  expect_equal(rowSums(t(x)), sum(values), tolerance = 1e-15)
  expect_identical(sum(x), withr::with_options(list(gpugp.threads = 1), sum(x)))
})

test_on_devices("na.rm drops missing cells, but not a NaN that arithmetic makes", {
  expect_identical(sum(gpu_matrix(c(Inf, -Inf, 5)), na.rm = TRUE), NaN)
  expect_as_base(list(
    sum(x, NA, na.rm = TRUE), prod(x, 0, na.rm = TRUE), prod(x - 5, na.rm = TRUE),
    mean(x, na.rm = TRUE), colSums(x, na.rm = TRUE), colMeans(x, na.rm = TRUE),
    sum(abs(x), -Inf, na.rm = TRUE), range(x, NA, na.rm = TRUE)
  ), cbind(c(Inf, -Inf, 5, NA)))
})

test_that("a covariance plots against distance, with a curve for each length scale", {
  withr::local_pdf(NULL)
  curves <- plot(cov_exponential(2, c(east = 1, north = 3, up = 1)))
  expect_named(curves, c("distance", "east", "north"))
  expect_equal(range(curves$distance), c(0, 9))
  expect_equal(curves$north, 4 * exp(-curves$distance / 3))

  product <- plot(cov_gaussian(1, 4) * cov_periodic(1, 2, period = 1), to = 2, add = TRUE)
  expect_equal(product$covariance, with(product, exp(-distance^2 / 32 - sinpi(distance)^2 / 2)))

  parts <- plot(cov_gaussian(1, 1, columns = "x") + cov_exponential(2, 1, columns = "t"))
  expect_equal(parts$t, 1 + 4 * exp(-parts$distance))
})

test_that("a covariance that cannot be plotted says why", {
  expect_bad_argument(plot(cov_gaussian()), "no value")
  expect_bad_argument(plot(cov_linear(1, 1)), "not a function of distance")
})

test_that("starts and bounds follow the units of the data", {
  withr::local_seed(1)
  points <- cbind(a = runif(50), b = 5 + runif(50))
  covariance <- cov_matern() * cov_periodic(period = 3, columns = 1) + cov_gaussian() +
    cov_linear(columns = 2)
  plan <- plan_covariance(covariance, inputs_of(points))
  ranges <- covariance_ranges(plan, points, 7)
  named <- function(field) plan$parameters$name[ranges[[field]]]
  expect_identical(named("is_magnitude"), c("k1.sigma", "k3.sigma", "k4.sigma"))
  expect_identical(named("is_distance"), paste0(
    rep(c("k1", "k3"), each = 2), ".lengthscale.", c("a", "b")
  ))
  expect_identical(ranges$limit[plan$parameters$kind == "nu"], 1000)
  expect_identical(ranges$step[plan$parameters$kind == "period"], 0.01)
  expect_true(all(ranges$lower < ranges$start & ranges$start < ranges$upper))

  other <- covariance_ranges(plan, points * 1e6, 7e-3)
  has_unit <- ranges$is_distance | plan$parameters$name == "k4.lengthscale"
  factor <- ifelse(ranges$is_magnitude, 1e-3, ifelse(has_unit, 1e6, 1))
  for (field in c("start", "lower", "upper")) {
    expect_equal(other[[field]] / ranges[[field]] / factor, rep(1, length(factor)))
  }
  # The second function of the same distance starts finer.
  expect_equal(ranges$start[ranges$is_distance][3:4] / ranges$start[2:3], c(0.2, 0.2))
})

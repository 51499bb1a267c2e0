test_that("parameters are named and ordered constructor by constructor", {
  expect_identical(coef(cov_matern52(2, 3)), c(sigma = 2, lengthscale = 3))
  expect_named(coef(cov_matern(1, 1:2, nu = 2)), c("sigma", "lengthscale.1", "lengthscale.2", "nu"))
  expect_named(
    coef(cov_gaussian(1, 1:2, groups = c("s", "s", "t"), fixed = "sigma")),
    c("lengthscale.s", "lengthscale.t")
  )
  expect_named(
    coef(cov_gaussian(1, c(b = 1, a = 2), fixed = "lengthscale.a")), c("sigma", "lengthscale.b")
  )
  composite <- cov_linear(2, 1, name = "slope") * (cov_rational(lengthscale = 1) + cov_periodic(
    3, 1, 7,
    fixed = "lengthscale"
  ))
  expect_identical(coef(composite), c(
    slope.sigma = 2, slope.lengthscale = 1, k2.lengthscale = 1, k2.alpha = 1, k3.sigma = 3,
    k3.period = 7
  ))
  coef(composite) <- 11:16
  coef(composite) <- c(k3.period = 1)
  expect_identical(unname(coef(composite)), c(11, 12, 13, 14, 15, 1))
})

test_that("a covariance prints as the formula that makes it", {
  covariance <- (cov_matern32(1, c(a = 2, b = 3)) + cov_linear(1, 1, columns = "a")) * cov_matern(2, 1, nu = 3)
  expect_identical(coef(eval(str2lang(format(covariance)))), coef(covariance))
  expect_output(
    print(cov_gaussian() + cov_gaussian(ard = FALSE)),
    "cov_gaussian() +\n  cov_gaussian(ard = FALSE)",
    fixed = TRUE
  )
})

test_that("bad parameters are named", {
  expect_bad_argument(cov_matern52(-1), "cov_matern52: `sigma` = -1, but it must be positive")
  expect_bad_argument(cov_gaussian(1, c(1, NA)), "`lengthscale[2]` = NA")
  expect_bad_argument(cov_gaussian(lenghtscale = 1), "no argument `lenghtscale`")
  expect_bad_argument(cov_gaussian(fixed = "nu"), "`fixed` names `nu`")
  expect_bad_argument(cov_matern(nu = 1e4), "at most 1000")
  expect_bad_argument(cov_periodic(), "`period` is required")
  expect_bad_argument(cov_gaussian(1, 1:3, groups = c("a", "b")), "length 1 or 2")
  expect_bad_argument(cov_gaussian() - cov_gaussian(), "by `+` or `*`")
  expect_bad_argument(
    cov_gaussian(name = "a") + cov_linear(name = "a"), "two parts have the name `a`"
  )
  expect_bad_argument(Reduce(`+`, rep(list(cov_gaussian()), 33)), "at most 32 parts")
  covariance <- cov_gaussian(1, 1)
  expect_bad_argument(coef(covariance) <- c(rho = 1), "`value` names `rho`")
  expect_bad_argument(coef(cov_gaussian(1)), "no value for `lengthscale`")
})

slope_of <- function(fn, par) c(on_host(gpu_gradient(fn, par)$gradient))

test_on_devices("ties, edges and extremes have their true slopes", {
  cases <- list(
    list(function(p) sum(pmax(p, 0) + log1p(exp(-abs(p)))), c(0, 1), plogis(0:1)),
    list(function(p) sum(pmin(0, p) + pmax(p, 0)), c(0, -1), c(1, 1)),
    list(function(p) sum(dpois(0:2, p)), c(0, 0, 0), c(-1, 1, 0)),
    list(function(p) sum(dbinom(c(1, 2, 0), 3, p)), c(0, 1, 0), c(3, -3, -3)),
    list(function(p) sum(dgamma(p, 1:3, 2)), c(0, 0, 0), c(-4, 4, 0)),
    list(function(p) sum(pnorm(p, log.p = TRUE)), c(-1e9, -51), c(1e9, 51.0195927953)),
    list(
      function(p) sum(pnorm(p, lower.tail = FALSE, log.p = TRUE)), c(1e9, 0), -c(1e9, 2 * dnorm(0))
    ),
    list(function(p) sum(cummax(p) + cummin(p)), c(1, 1), c(3, 1)),
    list(function(p) sort(p)[2] - max(p) + p[1], c(1, 1), c(1, 0)),
    list(prod, c(1e-200, -1e-200, 3), c(-3e-200, 3e-200, 0)),
    list(prod, c(1e200, 1e200, 1e-10), c(1e190, 1e190, Inf))
  )
  for (case in cases) {
    for (par in list(case[[2]], gpu_matrix(case[[2]]))) {
      found <- slope_of(case[[1]], par)
      is_plain <- case[[3]] %in% c(0, Inf)
      expect_identical(found[is_plain], case[[3]][is_plain])
      expect_each_close(found[!is_plain], case[[3]][!is_plain], 1e-9)
    }
  }
  expect_equal(slope_of(function(p) det(matrix(p, 2)), c(1, 2, 2, 4)), c(4, -2, -2, 1))
  expect_equal(slope_of(function(p) det(matrix(p, 2)), c(1, 2, 3, 4)), c(4, -3, -2, 1))
})

test_that("tests of type take the branch that plain R takes, in the user's other functions too", {
  calls <- 0
  size <- function(m, depth = 2) {
    calls <<- calls + 1
    if (depth > 0) size(m, depth - 1) else if (is.matrix(m) && is.numeric(m)) sum(m^2) else sum(m)
  }
  fn <- function(p) size(matrix(p, 2)) + size(p) + if (inherits(p, "numeric")) p[[1]] else 0
  expect_equal(slope_of(fn, 1:4), 2 * 1:4 + c(2, 1, 1, 1))
  expect_identical(calls, 6)
  expect_equal(unname(with(gpu_objective(fn, 1:4), gr(par))), 2 * 1:4 + c(2, 1, 1, 1))
  expect_identical(environment(size), environment())
  is.matrix <- function(x) FALSE # nolint: object_name.
  expect_equal(slope_of(fn, 1:4), c(3, 2, 2, 2))
})

test_that("a handler cannot hide an operation that has no rule, but catches a true failure", {
  guarded <- function(p) tryCatch(sum(dexp(1:3, p, log = TRUE)), error = function(error) 1e10)
  expect_equal(slope_of(guarded, 2), -4.5)
  guarded <- function(p) tryCatch(besselJ(p, 0), error = function(error) 1e10)
  expect_error(gpu_gradient(guarded, 2), "besselJ", class = "gpugp_not_differentiable")
  tried <- function(p) if (inherits(try(rnorm(1, p), TRUE), "try-error")) 0 else p
  expect_error(gpu_objective(tried, 2), class = "gpugp_not_differentiable")
  failing <- function(p) tryCatch(sum(chol(diag(2) * p)), error = function(error) p^2)
  expect_equal(slope_of(failing, -3), -6)
  expect_equal(slope_of(function(p) tryCatch(stop("not numeric"), error = function(error) p), 1), 1)
})

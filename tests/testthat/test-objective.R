local_dense_only()

optimisers <- list(
  BFGS = function(o) optim(o$par, o$fn, o$gr, method = "BFGS")$value,
  `L-BFGS-B` = function(o) {
    optim(o$par, o$fn, o$gr, method = "L-BFGS-B", lower = o$lower, upper = o$upper)$value
  },
  unbounded = function(o) optim(o$par, o$fn, o$gr, method = "L-BFGS-B")$value,
  `Nelder-Mead` = function(o) optim(o$par, o$fn)$value,
  nlminb = function(o) nlminb(o$par, o$fn, o$gr, lower = o$lower, upper = o$upper)$objective
)

wiggly <- function(size = 200) {
  x <- runif(size)
  gp_objective(x, sin(30 * x) + rnorm(size, sd = 0.03), cov_matern52())
}

test_on_devices("every optimiser reaches the same optimum from the default start", {
  for (seed in if (gpu_device() == "cpu") 1:8 else 1) {
    set.seed(seed)
    objective <- wiggly(if (gpu_device() == "cpu") 200 else 100)
    values <- vapply(optimisers, function(optimise) optimise(objective), 0)
    expect_lt(max(values) - values[["nlminb"]], 1e-3, label = toString(values))
  }
})

test_that("BFGS finds the volcano's optimum", {
  skip_on_cran()
  data <- volcano_data()
  objective <- gp_objective(data$x, data$y, cov_matern52())
  best <- optim(objective$par, objective$fn, objective$gr, method = "BFGS")
  expect_equal(best$value, 2260.54043, tolerance = 1e-7)
  expect_lt(max(abs(exp(best$par) / c(18.82, 105.2, 113.5, 0.6035) - 1)), 5e-3)
})

test_on_devices("optimisers back off from matrices that cannot be factored", {
  x <- seq(0, 1, length.out = 30)
  objective <- gp_objective(x, exp(x), cov_gaussian(), noise_sd = 0)
  expect_named(objective$par, c("sigma", "lengthscale"))
  start <- objective$fn(objective$par)
  failing <- c(0, objective$upper[[2]])
  expect_identical(objective$fn(failing), start + abs(start) + 30)
  expect_identical(unname(objective$gr(failing)), c(0, 0))
  for (optimise in optimisers) expect_lt(optimise(objective), start)
  expect_error(
    gp_objective(x, exp(x), cov_gaussian(1, 50), noise_sd = 0),
    class = "gpugp_not_positive_definite"
  )
})

test_on_devices("the gradient matches the value, inside and far outside the bounds", {
  objective <- wiggly(40)
  for (step in list(0, c(0, 400, 0), c(0, -400, 0), c(-30, 0, 0))) {
    par <- objective$par + step
    near <- function(step) objective$fn(par + step)
    expected <- numDeriv::grad(near, 0 * par, method.args = list(eps = 1e-3, r = 2))
    # Differences lose digits in proportion to the value, which is huge outside the bounds.
    noise <- 1e-6 * abs(objective$fn(par))
    expect_each_close(objective$gr(par), expected, 1e-6, abs(expected) + noise)
  }
  expect_null(attributes(objective$fn(par)))
})

test_on_devices("evaluations allocate nothing, and gr reuses the factor of fn", {
  objective <- wiggly(300)
  first <- objective$gr(objective$par)
  before <- usage()
  for (step in 1:3) objective$gr(objective$par + step / 10)
  expect_identical(objective$gr(objective$par), first)
  objective$gr(objective$par + 1)
  expect_identical(usage()$allocations, before$allocations)
  expect_lte(usage()$in_use, before$in_use)
  if (gpu_device() != "cpu") {
    expect_false("covariance gradient" %in% gpu_profile(objective$fn(objective$par))$kernel)
    expect_false("factor tile" %in% gpu_profile(objective$gr(objective$par))$kernel)
    expect_identical(
      nrow(gpu_profile(objective$fn(objective$par) + objective$gr(objective$par))), 0L
    )
  }
})

test_on_devices("a gradient that is begun with its value has the same bits", {
  for (size in edge_sizes()[6:9]) {
    objective <- wiggly(size)
    value_at <- function(step) objective$fn(objective$par + step)
    both_at <- function(step) c(value_at(step), objective$gr(objective$par + step))
    held_after_value <- function(step) {
      value_at(step)
      memory_held()
    }
    value_at(0.1)
    alone <- held_after_value(0.2)
    expected <- both_at(0.3)
    both_at(0.4)
    expect_identical(both_at(0.3), expected)
    expect_identical(held_after_value(0.2) > alone, gpu_device() != "cpu")
    # As in a line search, no gradient followed that value.
    expect_identical(held_after_value(0.1), alone)
    expect_identical(both_at(0.3), expected)
  }
})

test_on_devices("a resting solver keeps nothing for a gradient", {
  x <- runif(2 * usage()$block_size + 1)
  objective <- gp_objective(x, sin(9 * x) + rnorm(length(x), sd = 0.1), cov_matern52())
  objective$fn(objective$par + 1)
  alone <- usage()$in_use
  for (step in 2:3) objective$gr(objective$par + 1 / step)
  objective$fn(objective$par)
  solver_rest(open_objective(environment(objective$fn)$search)$problem$solver)
  expect_identical(usage()$in_use, alone)
}, opencl_test_devices)

test_that("starts, bounds and fixed parameters are honoured, and unpack() agrees with fn", {
  withr::local_seed(1)
  x <- data.frame(a = runif(30), b = 1e6 * runif(30))
  y <- rnorm(30)
  trend <- cbind(level = rep(1, 30))
  objective <- gp_objective(
    x, y, cov_matern32(2), 0.5, trend,
    fixed = "sigma", upper = c(lengthscale.a = 0.1),
    lower = c(noise_sd = 0.4)
  )
  expect_named(objective$par, c("lengthscale.a", "lengthscale.b", "noise_sd"))
  expect_each_close(
    exp(c(objective$upper[[1]], objective$lower[[3]], objective$par[[3]])), c(0.1, 0.4, 0.5), 1e-12
  )
  expect_true(all(objective$par >= objective$lower & objective$par <= objective$upper))
  parts <- objective$unpack(objective$par)
  value <- gp_loglik(x, y, parts$covariance, parts$noise_sd, trend)
  expect_equal(-objective$fn(objective$par), c(value), tolerance = 1e-12)
  expect_equal(parts$beta, attr(value, "beta"), tolerance = 1e-12)
  expect_named(
    gp_objective(x, y, cov_matern32(ard = FALSE))$par, c("sigma", "lengthscale", "noise_sd")
  )

  expect_bad_argument(objective$fn(1), "gp_objective: `par` has length 1")
  expect_bad_argument(gp_objective(x, y, cov_matern32(), fixed = "range"), "`fixed` names `range`")
  expect_bad_argument(gp_objective(x, y, cov_matern32(), fixed = "sigma"), "needs a value")
  expect_bad_argument(gp_objective(x, y, cov_matern32(), lower = 1), "named by parameter")
  expect_bad_argument(
    gp_objective(x, y, cov_matern32(), lower = c(sigma = 2), upper = c(sigma = 1)), "above `upper`"
  )
})

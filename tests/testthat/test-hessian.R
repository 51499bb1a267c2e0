expect_hessian <- function(found, expected, tolerance = 1e-6) {
  roots <- sqrt(abs(diag(expected)))
  scales <- pmax(outer(roots, roots), abs(expected), 1e-300)
  expect_lt(max(abs(found - expected) / scales), tolerance)
  expect_identical(found, t(found))
}

test_that("a Hessian is right on each parameter's own scale, whatever the units", {
  withr::local_seed(1)
  for (count in 1:10) {
    units <- 10^sample(-7:7, 4)
    x <- sweep(matrix(rnorm(400), 100), 2, units, "*")
    y <- rbinom(100, 1, 0.4)
    fit <- glm(y ~ x - 1, family = binomial)
    for (par in list(coef(fit), 0 * units, 1e-9 / units)) {
      mu <- c(plogis(x %*% par))
      found <- gpu_hessian(function(p) -sum(dbinom(y, 1, plogis(x %*% p), log = TRUE)), par)
      expect_hessian(found, crossprod(x * sqrt(mu * (1 - mu))))
    }
  }
  for (own in list(c(1e6, 1e-2), c(0, 1e-8), c(3, 1e9))) {
    y <- rnorm(20, own[[1]], own[[2]])
    e <- (y - own[[1]]) / own[[2]]
    expected <- matrix(c(20, 2 * sum(e), 2 * sum(e), 3 * sum(e^2) - 20), 2) / own[[2]]^2
    expect_hessian(gpu_hessian(function(p) -sum(dnorm(y, p[1], p[2], log = TRUE)), own), expected)
  }
})

test_that("it has the flat parameters' names, and takes zeros, edges and guards", {
  par <- list(a = 2, b = matrix(c(1, 3), 1), unused = 1)
  found <- gpu_hessian(function(p, power) p$a * p$b[1] + p$b[2]^power, par, power = 3)
  expect_identical(rownames(found), c("a", "b1", "b2", "unused"))
  expect_hessian(unname(found), rbind(c(0, 1, 0, 0), c(1, 0, 0, 0), c(0, 0, 18, 0), 0))
  for (fn in c(
    function(p) exp(p) + p^4.5, function(p) if (p < 0) 1e10 else exp(p),
    function(p) if (p < 0) stop("negative") else exp(p)
  )) {
    expect_hessian(expect_silent(gpu_hessian(fn, 0)), matrix(1))
  }
  expect_warning(gpu_hessian(abs, c(a = 0)), "`a`", class = "gpugp_rough_hessian")
  expect_error(gpu_hessian(log, 0), class = "gpugp_check_failed")
})

test_on_devices("both kinds of objective have `he`, which nlminb() can use", {
  skip_if_not_installed("numDeriv")
  x <- matrix(runif(60), 30)
  y <- sin(5 * x[, 1]) + x[, 2] + rnorm(30, sd = 0.1)
  loss <- function(p) {
    k <- exp(2 * p[1] - as.matrix(dist(x))^2 / (2 * exp(2 * p[2]))) + diag(exp(2 * p[3]), 30)
    sum(log(diag(chol(k)))) + sum(y * solve(k, y)) / 2
  }
  built_in <- gp_objective(x, y, cov_gaussian(1, 0.4), 0.2)
  own <- gpu_objective(loss, built_in$par)
  expected <- numDeriv::hessian(function(step) loss(built_in$par + step - 1), rep(1, 3))
  for (objective in list(built_in, own, unserialize(serialize(own, NULL)))) {
    expect_hessian(objective$he(objective$par), expected)
    best <- nlminb(objective$par, objective$fn, objective$gr, objective$he)
    expect_lt(max(abs(objective$gr(best$par))), 1e-4)
  }
  expect_identical(built_in$he(rev(built_in$par)), built_in$he(built_in$par))
  on_bound <- gp_objective(x, y, cov_gaussian(1, 0.4), 0.2, lower = c(noise_sd = 0.2))
  expect_hessian(on_bound$he(on_bound$par), expected)
})

speed_prior <- list(lengthscale = ~ dgamma(4, rate = 0.4), sigma = function(s) -s / 20)

test_on_devices("a fit with a prior is at the top of the likelihood plus the log prior", {
  fit <- gp_fit(dist ~ speed, cars, prior = speed_prior)
  loglik <- function(p) {
    gp_loglik(cars$speed, cars$dist, cov_matern52(p[[1]], p[[2]]), p[[3]], cbind(rep(1, 50)))
  }
  whole <- function(p) loglik(p) + dgamma(p[[2]], 4, 0.4, log = TRUE) - p[[1]] / 20
  best <- optim(
    log(c(30, 10, 15)), function(p) -whole(exp(p)), method = "BFGS", control = list(reltol = 1e-13)
  )
  expect_each_close(unname(coef(fit)[1:3]), exp(best$par), 1e-3)
  expect_equal(c(logLik(fit)), c(loglik(coef(fit))))
  objective <- gp_objective(
    cars$speed, cars$dist, cov_matern52(), trend = cbind(rep(1, 50)), prior = speed_prior
  )
  expect_equal(objective$fn(c(3, 2, 2.5)), -c(whole(exp(c(3, 2, 2.5)))))
  expect_each_close(
    unname(objective$gr(c(3, 2, 2.5))), numDeriv::grad(objective$fn, c(3, 2, 2.5)), 1e-7
  )
})

test_that("priors serve every family and solver, and are saved, printed and updated", {
  tight <- list(lengthscale = ~ dlnorm(log(7), 0.001))
  for (options in list(
    list(), list(family = poisson), list(method = "vecchia", neighbours = 9), list(starts = 3)
  )) {
    fit <- do.call(gp_fit, c(list(dist ~ speed, cars, prior = tight), options))
    expect_equal(coef(fit)[["lengthscale"]], 7, tolerance = 1e-3)
  }
  secret <- "unused"
  scale <- 7
  fit <- gp_fit(dist ~ speed, cars[1:40, ], prior = list(lengthscale = ~ dlnorm(log(scale), 0.001)))
  saved <- serialize(fit, NULL)
  expect_length(grepRaw(secret, saved), 0)
  expect_output(
    print(gp_add(unserialize(saved), cars[41:50, ])), "lengthscale: dlnorm(1.946, 0.001)",
    fixed = TRUE
  )
  expect_equal(coef(update(fit, data = cars))[["lengthscale"]], 7, tolerance = 1e-3)
})

test_that("a kind names each of its parameters, and a name outranks it", {
  prior <- list(lengthscale = ~ dlnorm(0, 0.001), k2.lengthscale = ~ dlnorm(1, 0.001))
  covariance <- cov_matern32(columns = 1:2) + cov_exponential(columns = 1)
  fit <- suppressWarnings(gp_fit(Ozone ~ Temp + Wind, airquality, covariance, prior = prior))
  expect_equal(unname(coef(fit)[c(2, 3, 5)]), exp(c(0, 0, 1)), tolerance = 1e-3)
})

test_that("a wrong prior is named", {
  fit <- function(prior) gp_fit(dist ~ speed, cars, prior = prior)
  expect_bad_argument(fit(list(range = ~ dexp(1))), "`range`, which is not a parameter")
  expect_bad_argument(fit(list(trend.none = ~ dnorm(0, 1))), "`trend.none`, which is not")
  expect_bad_argument(fit(list(trend = function(b) -Inf)), "has the log density -Inf")
  expect_bad_argument(fit(list(sigma = ~ dunif(1e3, 2e3))), "`sigma` has the log density -Inf")
  expect_bad_argument(fit(list(sigma = ~ dgamma())), "the prior of `sigma` failed")
  expect_bad_argument(fit(list(sigma = ~ dnothing(1))), "`prior$sigma` failed")
  expect_bad_argument(fit(list(sigma = 3)), "must be a function, or a formula")
  expect_bad_argument(fit(list(sigma = function(s) c(1, 2))), "one number")
  expect_bad_argument(fit(~ dexp(1)), "must be a list")
  expect_bad_argument(gp_pc_prior(sigma = c(1, 2)), "a probability")
})

test_that("the penalised-complexity priors have the tails that they are given", {
  for (dimensions in 1:3) {
    entries <- Map(read_prior, gp_pc_prior(c(2, 0.05), c(3, 0.1), dimensions), "own")
    mass <- function(entry, ...) integrate(function(x) exp(log_density_at(entry, x)), ...)$value
    expect_equal(mass(entries$lengthscale, 0, 2), 0.05, tolerance = 1e-4)
    expect_equal(mass(entries$lengthscale, 2, Inf), 0.95, tolerance = 1e-3)
    expect_equal(mass(entries$sigma, 3, Inf), 0.1, tolerance = 1e-4)
  }
})

test_that("a density that gpugp makes generic is kept as R's own, without its methods", {
  fit_with <- function(prior) gp_fit(dist ~ speed, cars, prior = list(sigma = prior))
  generic <- fit_with(~ gpugp::dlnorm(3, 1))
  plain <- fit_with(~ stats::dlnorm(3, 1))
  expect_identical(generic$model$prior[[1]]$fn, stats::dlnorm)
  expect_identical(coef(generic), coef(plain))
  objective <- gpu_objective(function(p, density) -sum(density(1:3, p)), 1, gpugp::dnorm)
  saved <- serialize(objective, NULL)
  expect_lt(length(saved), 1e5)
  expect_equal(unserialize(saved)$gr(2.5), objective$gr(2.5))
})

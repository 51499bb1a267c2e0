# Without the exact method to give way to, as for larger data.
local_no_exact <- function(frame = parent.frame()) {
  local_binding("exact_seconds", function(...) Inf, frame)
}

expect_as_exact <- function(fit, exact, new, most_gap = 2) {
  expect_lt(abs(logLik(fit) - logLik(exact)), most_gap)
  expect_each_close(sqrt(diag(vcov(fit, "trend"))), sqrt(diag(vcov(exact, "trend"))), 0.1)
  expect_each_close(predict(fit, new, TRUE)$se.fit, predict(exact, new, TRUE)$se.fit, 0.1)
  expect_equal(fitted(fit), predict(fit, fit$data), tolerance = 1e-8)
  table <- generics::augment(fit)
  expect_equal(table$.fitted + table$.resid, observed(fit), tolerance = 1e-8, ignore_attr = TRUE)
}

noisy_series <- function() {
  withr::local_seed(1)
  x <- runif(2000)
  data.frame(x, y = sin(8 * x) + 0.5 * rnorm(2000))
}

test_that("noisy data get the exact method's likelihood and errors, with or without its help", {
  cases <- list(list(y ~ x, noisy_series()), list(mag ~ lat + long, quakes))
  for (has_exact in c(TRUE, FALSE)) {
    if (!has_exact) local_no_exact()
    for (case in cases) {
      fit <- expect_no_warning(gp_fit(case[[1]], case[[2]], method = "vecchia"))
      expect_as_exact(fit, gp_fit(case[[1]], case[[2]]), case[[2]][1:50, ] * 1.001)
      expect_identical(is_approximate(fit), !has_exact)
      expect_output(print(fit), "failed its check")
    }
  }
})

test_that("in space and time, chosen neighbours get them too", {
  skip_if_not_installed("fields")
  ozone2 <- get(utils::data("ozone2", package = "fields", envir = environment()))
  data <- expand.grid(day = 1:12, station = 1:153)
  data <- na.omit(cbind(data, at = ozone2$lon.lat[data$station, ], y = c(ozone2$y[1:12, ])))
  covariance <- cov_exponential(5.952072, 4.606359, columns = 1) +
    cov_exponential(15.723957, 303.078575, columns = 1) * cov_exponential(1, 1.629723, columns = 2)
  exact <- gp_fit(
    y ~ sphere(at.1, at.2) + day, data, covariance, noise_sd = 3.55549, optimize = FALSE
  )
  expect_equal(c(logLik(exact)), -6045.5, tolerance = 1e-5)
  local_no_exact()
  fit <- expect_no_warning(update(exact, method = "vecchia"))
  expect_output(print(fit), "chosen neighbours")
  expect_as_exact(fit, exact, transform(data[1:60, ], at.1 = at.1 + 0.2), 5)
  reopened <- unserialize(serialize(fit, NULL))
  expect_equal(evaluate_problem(problem_of(open_fit(reopened)), fit$theta)$value, fit$loglik)
})

test_that("likelihoods and objectives improve themselves, unless the approximation was specified", {
  data <- noisy_series()
  loglik <- function(...) c(gp_loglik(data$x, data$y, cov_matern52(1, 0.33), 0.5, ...))
  objective <- function(...) gp_objective(data$x, data$y, cov_matern52(1, 0.33), 0.5, ...)
  local_no_exact()
  expect_lt(abs(loglik(method = "vecchia") - loglik()), 0.5)
  expect_lt(abs(with(objective(method = "vecchia"), fn(par)) + loglik()), 0.5)
  plain <- loglik(method = "vecchia", latent = FALSE)
  expect_gt(abs(plain - loglik()), 5)
  expect_identical(loglik(method = "vecchia", neighbours = 30), plain)
})

test_that("clean data, `latent = FALSE` and given neighbours keep the plain approximation", {
  withr::local_seed(1)
  data <- data.frame(a = runif(1200), b = runif(1200))
  data$y <- drop(crossprod(chol(exp(-as.matrix(dist(data)) / 0.1)), rnorm(1200)))
  fit <- function(...) {
    gp_fit(y ~ a + b, data, cov_exponential(1, 0.1), optimize = FALSE, method = "vecchia", ...)
  }
  expect_identical(logLik(fit(noise_sd = 0.01)), logLik(fit(noise_sd = 0.01, latent = FALSE)))
  for (given in list(list(latent = FALSE), list(neighbours = earlier_neighbours(data[1:2], 5)))) {
    kept <- suppressWarnings(do.call(fit, c(given, noise_sd = 3)))
    expect_identical(class(solver_of(kept)), "gp_vecchia")
    expect_equal(fitted(kept), predict(kept, data))
  }
})

test_that("a fit that gave way to the exact method still serves what Vecchia's does", {
  data <- noisy_series()
  fit <- gp_fit(y ~ x, data[1:1500, ], method = "vecchia")
  expect_no_error(anova(fit, update(fit, trend = ~x)))
  expect_identical(predict(fit, data[1:5, ], cluster = local_cluster()), predict(fit, data[1:5, ]))
  exact <- update(fit, data = data, method = "exact", optimize = FALSE, starts = gp_parameters(fit))
  expect_lt(abs(logLik(gp_add(fit, data[-(1:1500), ])) - logLik(exact)), 2)
})

test_that("a term depends on its own inputs alone, and is near the exact one", {
  withr::local_seed(1)
  data <- data.frame(
    a = runif(900), b = runif(900), depth = round(runif(900), 2), g = gl(6, 1, 900)
  )
  data$y <- sin(7 * data$a) * data$b + cos(6 * data$depth) + rnorm(900, sd = 0.3)
  exact <- gp_fit(
    y ~ cbind(a, b) + depth, data,
    cov_matern32(0.5, 0.3, columns = 1) + cov_matern52(1, 0.4, columns = 2),
    trend = ~0, noise_sd = 0.3, random = ~g, starts = c(random.g = 0.2), optimize = FALSE
  )
  new <- transform(data[1:40, ], depth = c(0.305, 0.7), a = a + 0.01)
  expected <- predict(exact, new, TRUE, type = "terms")
  fit <- suppressWarnings(update(exact, method = "vecchia", neighbours = 30))
  for (seconds in c(5, 0.01)) {
    local_binding("most_exact_term_seconds", seconds)
    found <- predict(fit, new, TRUE, type = "terms")
    for (own in found[1:2]) expect_equal(unname(own[, "k2"]), rep(unname(own[1:2, "k2"]), 20))
    expect_lt(max(abs(found$fit - expected$fit)[, -1] / expected$se.fit[, -1]), 0.1)
    expect_lt(max(abs(found$se.fit / expected$se.fit - 1)[, -1]), 0.12)
  }
})

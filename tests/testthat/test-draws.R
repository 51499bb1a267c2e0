# Within four of the errors that the sample claims.
expect_means <- function(values, expected, size) {
  values <- as.matrix(values)
  expect_each_close(unname(colMeans(values)), expected, 4, apply(values, 2, sd) / sqrt(min(size)))
}

test_on_devices("the draws have posteriordb's answer for gp_regr, and a seed repeats them", {
  y <- c(
    4.75906, 1.59423, 2.99548, 5.27501, 1.66472, 2.24347, 2.8914, 4.08681, 4.60588, 0.802364,
    3.92136
  )
  prior <- list(
    lengthscale = ~ dgamma(25, 4), sigma = ~ dnorm(0, 2),
    noise_sd = function(s) dnorm(s^2, log = TRUE) + log(s)
  )
  fit <- gp_fit(y ~ x, data.frame(x = seq(-10, 10, 2), y), cov_gaussian(), ~0, prior = prior)
  stream <- .Random.seed
  draws <- expect_no_warning(gp_sample(fit, 1000, seed = 1))
  expect_identical(.Random.seed, stream)
  values <- t(t(as.matrix(draws))^c(1, 1, 2))
  expect_means(values, c(2.442, 6.874, 1.829), draws$ess)
  expect_each_close(unname(apply(values, 2, sd)), c(0.782, 1.266, 0.505), 0.15)
  if (gpu_device() == "cpu") expect_identical(as.matrix(gp_sample(fit, 1000, 1)), as.matrix(draws))
})

test_that("with only the noise unknown, draws and limits are as for lm(), and a bound cuts them", {
  fit_with <- function(...) {
    gp_fit(
      dist ~ speed, cars[1:12, ], cov_matern52(1e-6, 1), ~speed,
      fixed = c("sigma", "lengthscale"), prior = list(noise_sd = function(s) -log(s)), ...
    )
  }
  fit <- fit_with()
  plain <- lm(dist ~ speed, cars[1:12, ])
  draws <- gp_sample(fit, seed = 1)
  expect_means(as.matrix(draws)[, 2:3], unname(coef(plain)), draws$ess)
  expect_each_close(summary(draws)$sd[2:3], unname(sqrt(diag(vcov(plain)) * 10 / 8)), 0.08)
  expect_means(as.matrix(draws)[, 1]^-2, sigma(plain)^-2, draws$ess)
  new <- data.frame(speed = c(8, 20))
  for (interval in c("confidence", "prediction")) {
    expected <- predict(plain, new, interval = interval)
    width <- expected[, 3] - expected[, 2]
    expect_lt(max(abs(predict(fit, new, interval = interval) - expected) / width), 0.02)
    expect_lt(max(abs(predict(draws, new, interval = interval) - expected) / width), 0.03)
  }
  cut <- gp_sample(suppressWarnings(fit_with(lower = c(noise_sd = 12))), seed = 1)
  moment <- function(power) {
    integrate(function(s) s^(power - 11) * exp(-5 * sigma(plain)^2 / s^2) * 1e12, 12, Inf)$value
  }
  expect_means(as.matrix(cut)[, 1], moment(1) / moment(0), cut$ess)
})

test_that("a ridge, two peaks and many parameters are sampled, and a funnel is right or warns", {
  sampled <- function(fn, start, ...) gp_sample(gpu_objective(fn, start), 1000, seed = 1)
  ridge <- sampled(function(p) p[1]^2 / 2 + (p[2] - p[1])^2 / 2e-4, c(1, 1))
  expect_means(as.matrix(ridge)^2, c(1, 1), ridge$ess)
  peaks <- sampled(
    function(p) -log(0.7 * exp(-2 * sum((p + 2)^2)) + 0.3 * exp(-2 * sum((p - 2)^2))), c(-1, -1)
  )
  expect_means(as.matrix(peaks) > 0, c(0.3, 0.3), peaks$ess)
  many <- sampled(function(p) sum((p / 1:14)^2) / 2, double(14))
  expect_match(many$accuracy, "Hamiltonian")
  expect_means(as.matrix(many), double(14), many$ess)
  expect_each_close(summary(many)$sd, 1:14 + 0, 0.15)
  funnel <- function(p) p[1]^2 / 18 + p[1] / 2 + p[2]^2 * exp(-p[1]) / 2
  found <- tryCatch(sampled(funnel, c(0, 1)), gpugp_poor_sample = function(warning) NULL)
  if (!is.null(found)) expect_means(as.matrix(found)[, 1] < -3, pnorm(-1), found$ess)
  expect_bad_argument(predict(ridge), "of an objective")
})

test_that("the measures of accuracy know good samples from bad", {
  withr::local_seed(1)
  for (shape in c(0.2, 1)) expect_lt(abs(pareto_shape(runif(1e5)^-shape) - shape), 0.15)
  chains <- replicate(4, c(arima.sim(list(ar = 0.8), 5000)))
  expect_each_close(unname(chain_accuracy(chains)), c(1, 20000 / 9), 1, c(0.01, 400))
  expect_gt(chain_accuracy(chains + 2 * (col(chains) == 1))[["r_hat"]], 1.1)
})

test_that("draws have their methods, and survive saving", {
  fit <- gp_fit(dist ~ speed, cars)
  draws <- unserialize(serialize(gp_sample(fit, 300, 1), NULL))
  expect_identical(colnames(as.matrix(draws)), names(coef(fit)))
  expect_output(print(draws), "noise_sd: half_t")
  expect_lt(max(abs(fitted(draws) - fitted(fit))), 0.3 * sigma(fit))
  new <- data.frame(speed = c(10, 30))
  simulated <- as.matrix(simulate(draws, 300, 1, new))
  expected <- predict(draws, new, se.fit = TRUE)
  expect_each_close(rowMeans(simulated), expected$fit, 0.25, expected$se.fit)
  expect_each_close(apply(simulated, 1, sd), expected$se.fit, 0.25)
  withr::local_pdf(NULL)
  expect_identical(plot(draws, c("sigma", "noise_sd")), draws)
  skip_if_not_installed("loo")
  skip_if_not_installed("posterior")
  expect_identical(posterior::ndraws(posterior::as_draws(draws)), 300L)
  plain <- with(gp_loo(fit), sum(dnorm(cars$dist, mean, sd, log = TRUE)))
  found <- suppressWarnings(loo::loo(draws))$estimates[["elpd_loo", "Estimate"]]
  expect_true(found < plain && found > plain - 4)
})

test_that("a family's draws and limits are those of quadrature over its one parameter", {
  withr::local_seed(1)
  data <- data.frame(x = 1:12, y = rpois(12, exp(sin(1:12 / 2) + 1)))
  fit <- gp_fit(
    y ~ x, data, cov_matern32(NULL, 3), ~0,
    family = poisson, fixed = "lengthscale", prior = list(sigma = ~ dlnorm(0, 0.7))
  )
  sigmas <- exp(seq(-1.5, 2, 0.1))
  fits <- lapply(sigmas, function(s) update(fit, covariance = cov_matern32(s, 3), optimize = FALSE))
  shares <- proportions(exp(vapply(fits, logLik, 0)) * dnorm(log(sigmas), 0, 0.7))
  draws <- gp_sample(fit, 200, 1)
  expect_means(as.matrix(draws), sum(shares * sigmas), draws$ess)
  # Far from the data, the link is a mixture of the priors.
  far <- data.frame(x = 1e3)
  upper <- predict(fit, far, interval = "confidence", type = "link")[, "upr"]
  expect_equal(sum(shares * pnorm(upper / sigmas)), 0.975, tolerance = 0.005)
  count <- predict(fit, far, interval = "prediction", level = 0.6)[, "upr"]
  chance <- function(count) {
    sum(shares * vapply(sigmas, function(s) mean(ppois(count, exp(s * qnorm(ppoints(2000))))), 0))
  }
  expect_true(chance(count) >= 0.79 && chance(count - 1) < 0.81)
})

test_that("limits are deterministic, and cost nothing where nothing is uncertain", {
  limits <- function(fit, ...) predict(fit, cars, interval = "prediction", ...)
  fit <- gp_fit(dist ~ speed, cars)
  expect_identical(limits(fit), limits(gp_fit(dist ~ speed, cars)))
  expect_identical(limits(fit)[, "fit"], limits(fit, parameters = "known")[, "fit"])
  given <- update(fit, optimize = FALSE, starts = gp_parameters(fit))
  expect_identical(limits(given), limits(given, parameters = "known"))
  withr::local_seed(1)
  large <- gp_fit(
    dist ~ speed, transform(data.frame(speed = runif(3000, 0, 30)), dist = sin(speed) + rnorm(3000))
  )
  width <- function(...) {
    mean(predict(large, data.frame(speed = 50), interval = "confidence", ...) %*% c(0, -1, 1))
  }
  expect_gt(width() / width(parameters = "known"), 1.01)
  local_binding("over_parameters", function(...) stop("It looked further."))
  expect_identical(limits(large), limits(large, parameters = "known"))
})

test_that("confint() profiles, and leaves open the ends that the likelihood does", {
  skip_if_not_installed("sp")
  meuse <- get(utils::data("meuse", package = "sp", envir = environment()))
  fit <- gp_fit(log(zinc) ~ cbind(x, y), meuse, cov_exponential())
  expect_each_close(unname(confint(fit)["lengthscale", ]), c(556, 140111), 2e-3)
  expect_each_close(unname(confint(fit, "lengthscale", method = "wald")[1, ]), c(293, 15705), 5e-3)
  noise <- confint(fit, "noise_sd", level = 0.9)
  expect_identical(confint(fit, "noise_sd")[[1]], 0)
  held <- update(fit, noise_sd = noise[[2]], fixed = "noise_sd")
  expect_equal(2 * c(logLik(fit) - logLik(held)), qchisq(0.9, 1), tolerance = 1e-3)
})

test_that("saved draws give what they gave", {
  saved <- readRDS(test_path("fixtures", "draws-format-1.rds"))
  expect_equal(summary(saved$draws), saved$summary)
  expect_equal(predict(saved$draws, saved$new, interval = "prediction"), saved$predicted)
  saved$draws$format <- 2L
  expect_bad_argument(as.matrix(saved$draws), "later version")
})

test_that("a posterior that is one of many is that of a fit at its parameters", {
  withr::local_seed(1)
  data <- data.frame(x = runif(60))
  data$y <- rbinom(60, 1, plogis(3 * sin(6 * data$x)))
  new <- data.frame(x = 0:10 / 8)
  answer <- function(fit) predict(fit, new, TRUE, type = "link")
  # The likelihood falls far, where a search would be content with rough sweeps.
  thetas <- list(c(2, 0.3), c(30, 0.002), c(1, 1), c(20, 0.1))
  for (reml in c(FALSE, TRUE)) {
    fit_at <- function(theta) {
      covariance <- cov_matern52(theta[[1]], theta[[2]])
      gp_fit(y ~ x, data, covariance, family = binomial, reml = reml, optimize = FALSE)
    }
    found <- over_parameters(open_fit(fit_at(thetas[[1]])), thetas, answer)
    for (k in seq_along(thetas)) {
      truth <- answer(fit_at(thetas[[k]]))
      expect_each_close(found[[k]][1:2], truth[1:2], 1e-3, truth$se.fit)
    }
  }
})

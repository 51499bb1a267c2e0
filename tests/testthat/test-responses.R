# With no process to speak of, a fit is a peer's maximum likelihood.
without_process <- function(formula, data, trend, ...) {
  data$place <- seq_len(nrow(data))
  formula[[3]] <- quote(place)
  gp_fit(formula, data, cov_group(1e-6, "place", fixed = "sigma"), trend, ...)
}

expect_known_fit <- function(fit, loglik, estimates) {
  expect_each_close(c(logLik(fit)), loglik, 2e-5, 1)
  expect_each_close(unname(coef(fit)), estimates, 2e-4, pmax(abs(estimates), 0.3))
}

test_that("ordered levels have clm()'s estimates, and quadrature's with a random effect", {
  skip_if_not_installed("ordinal")
  wine <- ordinal::wine
  for (approximation in c("laplace", "auto")) {
    fit <- without_process(
      rating ~ 1, wine, ~ temp + contact, family = gp_ordinal(), approximation = approximation
    )
    expect_known_fit(fit, -86.49192, c(-1.3444, 1.2508, 3.4669, 5.0064, 2.5031, 1.5278))
  }
  for (link in c("probit", "cloglog")) {
    peer <- ordinal::clm(rating ~ temp + contact, data = wine, link = link)
    fit <- without_process(rating ~ 1, wine, ~ temp + contact, family = gp_ordinal(link))
    expect_known_fit(fit, peer$logLik, unname(coef(peer)))
    expect_each_close(sqrt(diag(vcov(fit))), sqrt(diag(vcov(peer))), 0.01)
  }
  mixed <- gp_fit(
    rating ~ 1, wine, trend = ~ temp + contact, random = ~judge, family = gp_ordinal()
  )
  expect_each_close(c(logLik(mixed), coef(mixed)[["random.judge"]]), c(-81.53246, 1.1348), 2e-4, 1)
  expect_each_close(c(logLik(update(mixed, approximation = "laplace"))), -81.56541, 2e-4, 1)
})

test_that("extra zeros, proportions and amounts have glmmTMB's estimates", {
  skip_if_not_installed("glmmTMB")
  data <- glmmTMB::Salamanders
  fit <- without_process(count ~ 1, data, ~mined, family = gp_zero_inflated(poisson, ~mined))
  expect_known_fit(fit, -958.96270, c(1.3173, -1.8809, 0.33539, 0.93268))
  expect_identical(names(coef(fit))[1:2], c("zero.(Intercept)", "zero.minedno"))
  fit <- without_process(Agriculture / 100 ~ 1, swiss, ~Education, family = gp_beta())
  expect_known_fit(fit, 19.89107, c(7.12836, 0.76595, -0.071725))

  withr::local_seed(1)
  data <- data.frame(x = runif(200), w = runif(200, 1, 3))
  data$y <- mgcv::rTweedie(exp(3 + data$x), 1.6, 9)
  peer <- glmmTMB::glmmTMB(y ~ x, data, glmmTMB::tweedie())
  expected <- c(1 + plogis(peer$fit$par[[4]]), sigma(peer), glmmTMB::fixef(peer)$cond)
  expect_known_fit(
    without_process(y ~ 1, data, ~x, family = gp_tweedie()), c(logLik(peer)), unname(expected)
  )
})

test_that("censored responses have survreg()'s estimates", {
  skip_if_not_installed("survival")
  data <- transform(na.omit(airquality), low = 10 * floor(Ozone / 10), w = 1 + Day %% 2)
  data <- transform(
    data, high = ifelse(low > 80, NA, ifelse(Day < 9, low, low + 10)),
    low = ifelse(low < 10, NA, low)
  )
  for (formula in c(
    survival::Surv(pmax(Ozone, 20), Ozone > 20, type = "left") ~ Temp,
    survival::Surv(pmin(Ozone, 60), Ozone < 60) ~ Temp,
    survival::Surv(low, high, type = "interval2") ~ Temp
  )) {
    peer <- survival::survreg(formula, data, w, dist = "gaussian")
    fit <- gp_fit(
      update(formula, . ~ Day), data, cov_group(1e-6, "Day", fixed = "sigma"), ~Temp, weights = w
    )
    expect_known_fit(fit, c(logLik(peer)), unname(c(peer$scale, coef(peer))))
  }
  skip_if_not_installed("AER")
  data("Affairs", package = "AER", envir = environment())
  fit <- without_process(
    survival::Surv(affairs, affairs > 0, type = "left") ~ 1, Affairs,
    ~ age + yearsmarried + religiousness + occupation + rating
  )
  expect_known_fit(fit, -705.57622, c(8.2471, 8.1742, -0.17933, 0.55414, -1.6862, 0.32605, -2.2850))
})

test_that("Tweedie's density, distribution and quantiles agree with the sum that defines them", {
  for (case in list(c(1.1, 0.5, 2), c(1.5, 3, 0.1), c(1.9, 0.01, 50), c(1.3, 1e-3, 400))) {
    law <- law_at(as_observation(gp_tweedie()), case[1:2])
    own <- tweedie_parts(log(case[[3]]), case[[1]], case[[2]])
    counts <- seq_len(2 * own$rate + 200)
    p <- c(0.2, 0.9, 0.999)
    eta <- rep(log(case[[3]]), 3)
    y <- law$quantile(p, 1, eta)
    by_count <- function(f) {
      vapply(
        y, function(y) sum(dpois(counts, own$rate) * f(y, counts * own$shape, scale = own$scale)), 0
      )
    }
    expect_each_close(law$cdf(y, 1, eta), exp(-own$rate) + by_count(pgamma), 1e-8)
    expect_each_close(law$cdf(y, 1, eta), pmax(p, exp(-own$rate)), 1e-7)
    expect_each_close(
      exp(law$log_density(y, 1, eta)), ifelse(y > 0, by_count(dgamma), exp(-own$rate)), 1e-9
    )
  }
})

test_that("impossible responses are named", {
  data <- data.frame(
    x = 1:6, y = c(0.2, 0.5, 1, 0.1, 0.3, 0.4), level = factor(c(1, 2, 2, 3, 1, 3))
  )
  expect_bad_argument(gp_fit(y ~ x, data, family = gp_beta()), "is 1 in row 3")
  expect_bad_argument(gp_fit(y - 0.15 ~ x, data, family = gp_tweedie()), "in row 4")
  expect_bad_argument(gp_fit(y ~ x, data, family = gp_zero_inflated()), "in row 1")
  expect_bad_argument(gp_fit(level ~ x, data, family = gp_ordinal()), "an unordered one")
  expect_bad_argument(gp_zero_inflated(binomial), "poisson or gp_negbin()")
  skip_if_not_installed("survival")
  surv <- function(formula, ...) suppressWarnings(gp_fit(formula, data, ...))
  expect_bad_argument(
    surv(survival::Surv(y, x / 4, type = "interval2") ~ x), "interval in row 3 ends at 0.75"
  )
  expect_bad_argument(surv(survival::Surv(y, x < 0) ~ x), "every row is censored")
  expect_bad_argument(
    surv(survival::Surv(y, x < 3) ~ x, family = poisson), "needs the gaussian family"
  )
})

test_that("a search that rests on a family's bound takes no difference across it", {
  survey <- withr::with_seed(1, data.frame(x = runif(60), y = rpois(60, 2)))
  expect_warning(
    fit <- gp_fit(y ~ x, survey, cov_matern32(0.3, 0.2, fixed = "sigma"), family = gp_tweedie(1.01),
      fixed = "lengthscale", lower = c(power = 1.001)
    ),
    "`power` is on its lower bound"
  )
  expect_equal(coef(fit)[["power"]], 1.01)
  law <- list(parameters = define_tweedie(list())$parameters["power"], values = list(1 + 1e-5))
  expect_lt(parameter_steps(law), 1e-5)
})

case_loglik <- function(case, data, ...) {
  arguments <- list(data[1:2], data$y, cov_matern52(0.8, c(0.3, 0.5)), family = case$family, ...)
  do.call(gp_loglik, c(arguments, case$arguments, list(weights = case$size)))
}

test_on_devices("every family's likelihood and gradient match a dense iteration", {
  for (name in names(family_cases)) {
    case <- family_cases[[name]]
    data <- count_data(30, name)
    data[26:30, 1:2] <- data[1:5, 1:2]
    reference <- function(p) {
      k <- p[[1]]^2 * reference_profiles$matern52(reference_distance(data[1:2], , p[2:3]))
      expected <- if (name == "student") 0.75 / p[[4]]^2
      reference_laplace(k, case_density(case, data$y, p[4]), data$z / 2, expected)$value
    }
    p <- c(0.8, 0.3, 0.5, case$value)
    found <- case_loglik(case, data, offset = data$z / 2, gradient = TRUE)
    expect_equal(c(found), reference(p), tolerance = 1e-9, label = name)
    slopes <- numDeriv::grad(reference, p, method.args = list(d = 0.01, r = 2))
    expect_each_close(attr(found, "gradient"), slopes, 2e-5, abs(slopes) + 0.1)
  }
})

test_that("the trend is at its best, or integrated out, and the gradient follows it", {
  withr::local_seed(2)
  for (name in names(family_cases)) {
    case <- family_cases[[name]]
    data <- count_data(40, name)
    trend <- cbind(1, data$z)
    density <- case_density(case, data$y)
    expected <- if (name == "student") 3
    found <- case_loglik(case, data, trend = trend)
    at <- function(beta) {
      reference_laplace(given_covariance(data), density, drop(trend %*% beta), expected)$value
    }
    expect_equal(c(found), at(attr(found, "beta")), tolerance = 1e-9)
    expect_lt(max(abs(numDeriv::grad(at, attr(found, "beta"), method.args = list(d = 0.01)))), 1e-4)
    restricted <- case_loglik(case, data, trend = trend, reml = TRUE)
    centre <- drop(trend %*% attr(restricted, "beta"))
    wide <- reference_laplace(
      given_covariance(data) + 1e5 * tcrossprod(trend), density, centre, expected
    )
    expect_equal(c(restricted), wide$value + log(2 * pi * 1e5), tolerance = 1e-6, label = name)

    for (reml in c(FALSE, TRUE)) {
      objective <- do.call(gp_objective, c(case$arguments, list(
        data[1:2], data$y, cov_matern32(0.8, 0.4), trend = trend, reml = reml,
        family = case$family, weights = rep(case$size %||% c(1, 2), length.out = 40)
      )))
      slopes <- numDeriv::grad(objective$fn, objective$par, method.args = list(d = 0.01, r = 2))
      expect_each_close(objective$gr(objective$par), slopes, 1e-6, abs(slopes) + 0.1)
    }
  }
})

test_on_devices("a value does not depend on earlier calls", {
  data <- count_data(260, "cloglog")
  make <- function() {
    gp_objective(
      data[1:2], data$y, cov_matern52(1, c(0.3, 0.5)), trend = cbind(1, data$z), family = binomial
    )
  }
  objective <- make()
  first <- objective$fn(objective$par)
  for (step in list(0.01, c(0.3, -0.2, 0.1), c(3, -4, 2), c(-30, 50, -50), c(40, 9, 9))) {
    expect_true(
      all(is.finite(c(objective$fn(objective$par + step), objective$gr(objective$par + step))))
    )
    expect_equal(objective$fn(objective$par), first, tolerance = 1e-10)
  }
})

test_that("fits reproduce glmmTMB's, with its standard errors", {
  quake <- gp_fit(
    stations ~ cbind(lat, long), quakes[1:200, ], cov_exponential(), ~mag, family = gp_negbin()
  )
  expect_equal(c(logLik(quake)), -692.749668, tolerance = 1e-9)
  expect_each_close(coef(quake), c(0.08071, 2.6354, 21.360, -2.15420, 1.18541), 5e-5)

  # It warns as it loads if it was built against another version of TMB.
  suppressWarnings(skip_if_not_installed("glmmTMB"))
  withr::local_seed(1)
  data <- count_data(30)[rep(1:30, 2), ]
  data <- transform(data, z = rnorm(60), n = 8, all = factor(1), g = factor(1:6))
  data$y <- rbinom(60, 8, plogis(1.5 * data$eta + data$z + rnorm(6, sd = 0.7)[data$g]))
  data$place <- glmmTMB::numFactor(data$a, data$b)
  for (reml in c(FALSE, TRUE)) {
    fit <- gp_fit(
      cbind(y, n - y) ~ cbind(a, b), data, cov_exponential(), ~z, reml = reml, family = binomial,
      random = ~g
    )
    other <- suppressWarnings(glmmTMB::glmmTMB(
      cbind(y, n - y) ~ z + exp(place + 0 | all) + (1 | g), data, binomial, REML = reml
    ))
    expect_equal(c(logLik(fit)), c(logLik(other)), tolerance = 1e-7)
    expect_each_close(fit$beta, glmmTMB::fixef(other)$cond, 1e-3, 1)
    if (!reml) expect_each_close(vcov(fit, "trend"), vcov(other)$cond, 2e-3, 0.1)
    expect_each_close(nlme::ranef(fit)$g, glmmTMB::ranef(other)$cond$g, 1e-3, 1)
    expect_each_close(predict(fit, type = "link"), predict(other), 1e-3, 1)
  }
})

test_on_devices("predictions integrate the latent posterior out", {
  data <- count_data(35, "logit")
  new <- count_data(4, "logit")
  fit <- given_family_fit(data, binomial, weights = rep(3, 35), trend = ~ 0 + offset(z))
  both <- rbind(data, new)
  density <- case_density(family_cases$logit, both$y)
  posterior <- reference_laplace(
    given_covariance(both), function(eta) density(eta) * (1:39 <= 35), both$z
  )
  link <- predict(fit, both, TRUE, type = "link")
  expect_each_close(link[1:2], c(posterior$mode, sqrt(diag(posterior$cov))), 1e-7, 1)
  expect_equal(unname(gp_posterior(fit, new)$cov), posterior$cov[36:39, 36:39], tolerance = 1e-7)
  over <- function(f, row) {
    integrate(
      function(eta) f(eta) * dnorm(eta, link$fit[[row]], link$se.fit[[row]]), -15, 15,
      rel.tol = 1e-10
    )$value
  }
  found <- predict(fit, both, TRUE, "confidence")
  expect_each_close(found$fit[, 1], vapply(1:39, over, 0, f = plogis), 1e-8)
  expect_equal(found$se.fit[[37]]^2, over(function(eta) (plogis(eta) - found$fit[37, 1])^2, 37))
  expect_equal(found$fit[, "upr"], plogis(link$fit + qnorm(0.975) * link$se.fit))
  expect_equal(fitted(fit), found$fit[1:35, 1], ignore_attr = TRUE)
  limits <- predict(fit, new, interval = "prediction", level = 0.8, weights = 50)
  for (row in 1:4) {
    chances <- vapply(0:50, function(k) over(function(eta) pbinom(k, 50, plogis(eta)), 35 + row), 0)
    expect_equal(unname(limits[row, 2:3]), c(sum(chances < 0.1), sum(chances < 0.9)) / 50)
  }
  expect_bad_argument(predict(fit, new, interval = "prediction"), "numbers of trials")
  expect_bad_argument(predict(fit, new, FALSE, "prediction", type = "link"), "needs type")
})

test_that("every method works for every family, and agrees with draws", {
  withr::local_seed(3)
  withr::local_pdf(NULL)
  for (name in names(family_cases)) {
    case <- family_cases[[name]]
    data <- transform(count_data(60, name), n = case$size %||% 1)
    fit <- do.call(given_family_fit, c(list(data, case$family, weights = quote(n)), case$arguments))
    draws <- as.matrix(simulate(fit, 8000, newdata = data[1:3, ], noise = TRUE))
    predicted <- predict(fit, data[1:3, ], interval = "prediction", level = 0.8)
    expect_each_close(rowMeans(draws), predicted[, 1], 0.05, apply(draws, 1, sd))
    expect_lt(max(rowMeans(draws < predicted[, 2]), rowMeans(draws > predicted[, 3])), 0.115)
    expect_gt(min(rowMeans(draws <= predicted[, 2]), rowMeans(draws >= predicted[, 3])), 0.085)

    mean <- fitted(fit)
    if (!startsWith(case$family$family, "gp_")) {
      expect_equal(
        residuals(fit, "deviance")^2, case$family$dev.resids(data$y, mean, data$n),
        ignore_attr = TRUE
      )
      expect_equal(
        residuals(fit, "pearson"), (data$y - mean) * sqrt(data$n / case$family$variance(mean))
      )
    }
    expect_lt(abs(sd(residuals(fit, "quantile")) - 1), 0.3)
    exact <- gp_cv(fit, c(1:3, rep(4, 57)))[1:3, ]
    expect_each_close(
      gp_loo(fit)[1:3, c("link", "link_sd")], exact[c("link", "link_sd")], 0.25, exact$link_sd
    )
    expect_equal(
      logLik(gp_add(fit, data[1:5, ]))[[1]], logLik(update(fit, data = data[c(1:60, 1:5), ]))[[1]]
    )
    saved <- unserialize(serialize(fit, NULL))
    expect_equal(predict(saved, data[1:3, ], TRUE), predict(fit, data[1:3, ], TRUE))
    expect_output(print(summary(fit)), paste("Family:", case$family$family))
    expect_identical(family(fit)$link, case$family$link)
    expect_s3_class(plot(fit), "gp_fit")
  }
})

test_that("a binomial response may take any of glm's forms", {
  withr::local_seed(1)
  data <- count_data(40, "cloglog")
  loglik <- function(response, ...) {
    rows <- transform(data, n = y + 3)
    rows$y <- response
    c(logLik(given_family_fit(rows, binomial, ...)))
  }
  expected <- loglik(data$y)
  for (y in list(data$y == 1, factor(data$y, labels = c("no", "yes")), cbind(data$y, 1 - data$y))) {
    expect_equal(loglik(y), expected)
  }
  expect_equal(loglik(cbind(data$y + 1, 2)), loglik((data$y + 1) / (data$y + 3), weights = n))
  none <- cbind(data$y, 1 - data$y) * (1:40 > 5)
  expect_equal(loglik(none), loglik(data$y, subset = 6:40))
  expect_bad_argument(loglik(replace(data$y, 7, 1.5)), "is 1.5 in row 7")
  expect_bad_argument(loglik(replace(none, 9, -1)), "in row 9")
  expect_bad_argument(loglik(factor(c(1, 2, 2, 3))[rep(1:4, 10)]), "\"3\" in row 4")
  for (wrong in c(-1, 2.5)) {
    expect_bad_argument(
      given_family_fit(transform(data, y = replace(y, 3, wrong)), poisson), "in row 3"
    )
  }
  expect_bad_argument(given_family_fit(data, poisson, noise_sd = 1), "use `random =`")
  expect_bad_argument(given_family_fit(data, Gamma), "Gamma(\"log\")")
  expect_bad_argument(given_family_fit(data, quasipoisson), "is not supported")
  expect_bad_argument(
    gp_loglik(1:3, 1:3, cov_gaussian(1, 1), family = Gamma("log")), "`shape` needs"
  )
})

test_that("rows at one site cost what one row does", {
  withr::local_seed(1)
  data <- count_data(20)[rep(1:20, 500), ]
  data$y <- rbinom(1e4, 1, plogis(data$eta))
  withr::local_options(gpugp.memory_limit = memory_held() + 1e6)
  fit <- given_family_fit(data, binomial)
  pooled <- transform(data[1:20, ], y = rowsum(data$y, rep(1:20, 500))[, 1])
  other <- given_family_fit(transform(pooled, y = y / 500), binomial, weights = rep(500, 20))
  expect_equal(c(logLik(fit)), c(logLik(other)) - sum(lchoose(500, pooled$y)))
  expect_equal(fitted(fit)[1:20], fitted(other))
})

test_that("hard data end in a finite fit or a classed condition", {
  withr::local_seed(1)
  data <- count_data(60)
  outcome <- function(y, family, ...) {
    data$y <- y
    found <- with_warning_classes(gp_fit(y ~ a, data, family = family, ...))
    fit <- found$value
    expect_true(all(is.finite(c(logLik(fit), coef(fit), predict(fit, data, type = "link")))))
    means <- with_warning_classes(c(fitted(fit), predict(fit, data), residuals(fit, "deviance")))
    expect_false(anyNA(means$value))
    expect_identical(all(is.finite(means$value)), !"gpugp_overflow" %in% means$classes)
    expect_output(print(summary(fit)), "Estimates")
    found$classes
  }
  expect_true("gpugp_separation" %in% outcome(data$z > 0, binomial, trend = ~z))
  expect_true("gpugp_separation" %in% outcome(0, poisson))
  expect_true("gpugp_separation" %in% outcome(1, binomial("probit")))
  outcome(0, gp_negbin())
  outcome(data$a > 0.5, binomial("cloglog"))
  outcome(rpois(60, 1e7 * exp(data$eta)), poisson)
  outcome(c(1e7, double(59)), gp_negbin())
  outcome(cbind(1:60 == 9, 170), binomial)
  outcome(exp(30 * data$z), Gamma("log"))
  outcome(1, gp_student())
})

test_that("Student's t shrugs off outliers that wreck the Gaussian fit", {
  withr::local_seed(1)
  data <- data.frame(x = runif(120))
  truth <- sin(7 * data$x)
  data$y <- truth + rnorm(120, sd = 0.1) + c(rnorm(6, sd = 50), double(114))
  error <- function(...) sqrt(mean((fitted(quietly(gp_fit(y ~ x, data, ...))) - truth)^2))
  expect_lt(error(family = gp_student()), 0.06)
  expect_gt(error(), 0.5)
})

test_that("Student's t warns of its false peak, and says how false it is", {
  withr::local_seed(1)
  data <- data.frame(x = 1:200, y = rnorm(200))
  warning <- expect_warning(
    fit <- gp_fit(
      y ~ x, data, cov_exponential(lengthscale = 0.01), ~0, 1e-3,
      fixed = c("lengthscale", "noise_sd"), family = gp_student()
    ),
    class = "gpugp_poor_approximation"
  )
  excess <- logLik(fit) - sum(dnorm(data$y, 0, sqrt(mean(data$y^2)), log = TRUE))
  expect_match(conditionMessage(warning), paste("by about", round(excess)))
})

test_that("every family predicts no rows from no rows", {
  withr::local_seed(1)
  for (name in c("logit", "probit", "cloglog", "poisson")) {
    data <- count_data(10, if (name == "poisson") name else "cloglog")
    fit <- given_family_fit(data, family_cases[[name]]$family)
    expect_length(predict(fit, data[0, ], se.fit = TRUE)$se.fit, 0)
    for (interval in c("confidence", "prediction")) {
      expect_identical(dim(predict(fit, data[0, ], interval = interval)), c(0L, 3L))
    }
  }
})

test_that("intervals for the latent field cover about 95%", {
  withr::local_seed(1)
  data <- wavy_data(80)
  root <- t(chol(given_covariance(data) + diag(1e-9, 80)))
  for (name in c("poisson", "logit")) {
    covered <- replicate(30, {
      eta <- 0.5 + drop(root %*% rnorm(80))
      data$y <- case_response(family_cases[[name]], eta)
      fit <- given_family_fit(
        data, family_cases[[name]]$family, weights = family_cases[[name]]$size
      )
      limits <- predict(fit, interval = "confidence", type = "link")
      mean(limits[, "lwr"] < eta & eta < limits[, "upr"])
    })
    expect_lt(abs(mean(covered) - 0.95), 0.025)
  }
})

test_that("a family's likelihood is differentiable by its points, offset and parameters", {
  withr::local_seed(1)
  data <- count_data(12, "gamma")
  loss <- function(p) {
    covariance <- cov_matern32(p[1], 0.5)
    gp_loglik(
      data$a * p[2], data$y, covariance, trend = data$b, family = Gamma("log"), shape = p[3],
      offset = p[4] * data$z
    )
  }
  p <- c(0.7, 1.2, 3, 0.4)
  expect_each_close(
    gpu_gradient(loss, p)$gradient,
    numDeriv::grad(function(p) c(loss(p)), p, method.args = list(d = 0.01)), 1e-5
  )
})

local_unimproved()

# A family's answers, against draws from the true posterior.

# `draws` has the fit's rows and then the `new` ones. A count's error is measured in its mean plus
# 1.
expect_true_means <- function(fit, new, draws, tolerance) {
  inverse <- response_law(fit)$link$from
  means <- rowMeans(inverse(draws))
  scale <- if (identical(inverse, exp)) means + 1 else 1
  every <- rbind(fit$data[names(new)], new)
  expect_each_close(c(fitted(fit), predict(fit, new)), means, tolerance, scale)
  expect_each_close(rowMeans(simulate(fit, 3000, 1, every)), means, tolerance, scale)
  limits <- predict(fit, every, interval = "confidence", type = "link")
  expect_each_close(limits[, "fit"], rowMeans(draws), 0.2, apply(draws, 1, sd))
  expect_each_close(mean(draws > limits[, "lwr"] & draws < limits[, "upr"]), 0.95, 0.02, 1)
}

expect_true_total <- function(fit) {
  expect_each_close(sum(fitted(fit)), sum(fit$model$y), 1e-4)
}

test_on_devices("an outbreak has its own total, and almost no cases before and after", {
  data <- outbreak_data()
  fit <- gp_fit(y ~ day, data, family = poisson)
  expect_true_total(fit)
  new <- data.frame(day = c(0.5, 20.5, 30.5, 35.5, 50.5, 99.5, 103))
  draws <- true_draws_for(
    fit, fitted_covariance(fit, c(data$day, new$day)), poisson_density(data$y), matrix(1, 107)
  )
  expect_true_means(fit, new, draws, 0.05)
  expect_equal(predict(fit, data), fitted(fit))
  expect_lt(
    max(gp_loo(fit)$mean[c(1:20, 80:100)], gp_cv(fit, rep(1:2, 50))$mean[c(1:20, 80:100)]), 0.05
  )
  medians <- predict(fit, new, type = "median")
  expect_each_close(
    log(medians), apply(draws[-(1:100), ], 1, median), 0.2, apply(draws[-(1:100), ], 1, sd)
  )
  # Far from the data the mean truly is huge.
  expect_gt(predict(fit, data.frame(day = 300)), 1e20)
  expect_lt(predict(fit, data.frame(day = 300), type = "median"), 1)

  given <- gp_fit(
    y ~ day, data, cov_matern52(12, 45), ~ 0 + offset(0 * day - 5), optimize = FALSE,
    family = poisson
  )
  expected <- c(0.0047, 1.54, 96.9, 0.0036)
  found <- predict(given, data.frame(day = c(0.5, 35.5, 50.5, 99.5)))
  expect_each_close(found, expected, 0.005, expected + 0.3)
})

test_that("clear classes get clear answers", {
  fit <- quietly(
    gp_fit(I(Species == "setosa") ~ Petal.Length + Petal.Width, iris, family = binomial)
  )
  expect_each_close(c(tapply(fitted(fit), iris$Species, mean)), c(1, 0, 0), 0.002, 1)
})

test_on_devices("presence and counts on a map are true, exactly and by Vecchia's method", {
  every <- wavy_data(300)
  k <- (3 / 0.8)^2 * given_covariance(every)
  eta <- drop(t(chol(k + diag(1e-8, 300))) %*% rnorm(300)) + every$z / 2
  seen <- 1:270
  for (is_count in c(FALSE, TRUE)[c(TRUE, gpu_device() == "cpu")]) {
    data <- every[seen, ]
    data$y <- if (is_count) {
      rpois(270, exp(eta - quantile(eta, 0.9) + 1))
    } else {
      rbinom(270, 1, plogis(eta - mean(eta) - 1))
    }
    fit <- gp_fit(
      y ~ a + b, data, cov_matern52(3, c(0.3, 0.5)), ~z,
      optimize = FALSE, family = if (is_count) poisson else binomial
    )
    density <- (if (is_count) poisson_density else logit_density)(data$y)
    draws <- true_draws_for(fit, k, density, cbind(1, every$z))
    new <- every[-seen, c("a", "b", "z")]
    expect_true_means(fit, new, draws, if (is_count) 0.05 else 0.02)
    near <- update(fit, method = "vecchia")
    expect_true_means(near, new, draws, if (is_count) 0.1 else 0.03)
    expect_lt(abs(logLik(near) - logLik(fit)), 0.4)
    lapply(list(fit, near), expect_true_total)
  }
})

test_that("a subject with only zeros has a small mean, and a true effect", {
  withr::local_seed(1)
  every <- data.frame(g = factor(c(rep(1:54, 5), 1:54)), a = runif(324), t = rep(1:6, each = 54))
  eta <- rnorm(54, sd = 4)[every$g] + sin(5 * every$a) - 0.2 * every$t - 3
  data <- transform(every[1:270, ], y = rpois(270, exp(eta[1:270])))
  fit <- gp_fit(
    y ~ a, data, cov_matern52(1, 0.3), ~t,
    optimize = FALSE, family = poisson, random = ~g, starts = c(random.g = 4)
  )
  # The effects themselves are the last rows.
  z <- rbind(diag(54)[every$g, ], diag(54))
  k <- 16 * tcrossprod(z)
  k[1:324, 1:324] <- k[1:324, 1:324] + fitted_covariance(fit, every$a)
  trend <- rbind(cbind(1, every$t), matrix(0, 54, 2))
  draws <- true_draws_for(fit, k, poisson_density(data$y), trend)
  effects <- draws[-(1:324), ]
  expect_each_close(nlme::ranef(fit)$g[[1]], rowMeans(effects), 0.15, apply(effects, 1, sd))
  expect_true_means(fit, every[-(1:270), ], draws[1:324, ], 0.05)
  near <- update(fit, method = "vecchia", neighbours = 15)
  expect_each_close(predict(near, every), predict(fit, every), 0.05, predict(fit, every) + 1)
  expect_each_close(gp_loo(near)$link, gp_loo(fit)$link, 0.1, gp_loo(fit)$link_sd)
})

test_that("heavy tails have the true means and errors, and a true joint posterior", {
  withr::local_seed(1)
  every <- data.frame(a = runif(70))
  data <- transform(every[1:60, , drop = FALSE], y = sin(8 * a) + 0.2 * rt(60, 1))
  fit <- gp_fit(
    y ~ a, data, cov_matern52(1, 0.3), noise_sd = 0.2, optimize = FALSE, family = gp_student(1)
  )
  density <- function(eta) dt((data$y - eta) / 0.2, 1, log = TRUE)
  draws <- true_draws_for(fit, fitted_covariance(fit, every$a), density, matrix(1, 70), steps = 120)
  expect_true_means(fit, every[61:70, , drop = FALSE], draws, 0.02)
  spreads <- apply(draws, 1, sd)
  expect_each_close(c(gp_posterior(fit, every)$cov), c(cov(t(draws))), 0.2, c(tcrossprod(spreads)))
  expect_equal(gp_posterior(fit, every)$var, predict(fit, every, TRUE)$se.fit^2, tolerance = 1e-5)
  # With too many negative precisions to keep, their share is taken from the others.
  local_binding("most_negative_cells", 0)
  thinned <- gp_posterior(unserialize(serialize(fit, NULL)), every)$var
  expect_each_close(mean(sqrt(thinned) / spreads), 1, 0.1)
})

test_on_devices("a row by itself has the exact law, on each scale and for a new observation", {
  data <- data.frame(x = 1:3, y = c(0, 1, 12))
  fit <- gp_fit(y ~ x, data, cov_gaussian(3, 1e-3), ~0, optimize = FALSE, family = poisson)
  eta <- seq(-30, 8, by = 1e-3)
  found <- predict(fit, se.fit = TRUE, interval = "confidence", level = 0.9)
  counts <- predict(fit, interval = "prediction", level = 0.9)
  for (row in 1:3) {
    masses <- proportions(dnorm(eta, 0, 3) * dpois(data$y[[row]], exp(eta)))
    mean <- sum(masses * exp(eta))
    expect_each_close(
      c(found$fit[row, 1], found$se.fit[row]), c(mean, sqrt(sum(masses * (exp(eta) - mean)^2))),
      1e-7
    )
    expect_each_close(
      log(found$fit[row, 2:3]), eta[findInterval(c(0.05, 0.95), cumsum(masses))], 0.01, 1
    )
    chances <- vapply(0:40, function(k) sum(masses * ppois(k, exp(eta))), 0)
    expect_equal(unname(counts[row, 2:3]), c(sum(chances < 0.05), sum(chances < 0.95)))
  }
  # Beside it a point has nearly its law, and far from any the prior's.
  expect_each_close(predict(fit, data.frame(x = data$x + 1e-7)), fitted(fit), 0.02)
  expect_equal(predict(fit, data.frame(x = 9))[[1]], exp(4.5))
  expect_equal(gp_loo(fit)$mean, rep(exp(4.5), 3), tolerance = 1e-6)
})

test_that("a probability's mean, error and prediction limits integrate a normal exactly", {
  fit <- gp_fit(
    y ~ x, data.frame(x = 0, y = 1), cov_gaussian(2, 1), ~ 0 + offset(x / 100), optimize = FALSE,
    family = binomial
  )
  over <- function(f) {
    integrate(function(eta) f(eta) * dnorm(eta, 1, 2), -25, 25, rel.tol = 1e-11)$value
  }
  far <- data.frame(x = 100)
  found <- predict(fit, far, TRUE, "confidence")
  expect_each_close(found$fit, c(over(plogis), plogis(qnorm(c(0.025, 0.975), 1, 2))), 1e-9)
  expect_each_close(found$se.fit^2, over(function(eta) (plogis(eta) - found$fit[[1]])^2), 1e-8)
  chances <- vapply(0:50, function(k) over(function(eta) pbinom(k, 50, plogis(eta))), 0)
  limits <- predict(fit, far, interval = "prediction", level = 0.8, weights = 50)
  expect_equal(unname(limits[1, 2:3]), c(sum(chances < 0.1), sum(chances < 0.9)) / 50)
  expect_bad_argument(predict(fit, far, FALSE, "prediction", type = "link"), "needs type")
  trials <- update(fit, data = data.frame(x = 0:1, y = 1), weights = 3:4)
  expect_bad_argument(predict(trials, far, interval = "prediction"), "numbers of trials")
})

test_that("a row of no weight is predicted as a new one, and an exposure scales a row's law", {
  data <- transform(outbreak_data(), w = day %% 10 != 0, exposure = 1)
  fit <- gp_fit(
    y ~ day, data, cov_matern52(12, 45), ~ offset(log(exposure)), optimize = FALSE,
    family = poisson,
    weights = w
  )
  without <- update(fit, subset = w)
  expect_each_close(fitted(fit), predict(without, data), 1e-3, fitted(fit) + 0.01)
  expect_equal(predict(fit, transform(data, exposure = 3)), 3 * fitted(fit), tolerance = 1e-6)
})

test_that("leaving out one of a site's rows is refitting without it", {
  withr::local_seed(1)
  data <- count_data(12)[rep(1:12, 4), ]
  data$y <- rpois(48, exp(2 * data$eta - 1))
  fit <- gp_fit(y ~ a + b, data, cov_matern52(2, c(0.3, 0.5)), optimize = FALSE, family = poisson)
  refitted <- gp_cv(fit, c(1:6, rep(7, 42)))[1:6, ]
  expect_each_close(gp_loo(fit)$link[1:6], refitted$link, 0.15, refitted$link_sd)
  expect_each_close(gp_loo(fit)$mean[1:6], refitted$mean, 0.05, refitted$mean + 1)
})

test_that("limits for the process cover 95% of its draws", {
  withr::local_seed(1)
  data <- wavy_data(80)
  root <- t(chol((2.5 / 0.8)^2 * given_covariance(data) + diag(1e-9, 80)))
  for (name in c("poisson", "cloglog")) {
    covered <- replicate(40, {
      eta <- drop(root %*% rnorm(80))
      data$y <- case_response(family_cases[[name]], eta)
      fit <- gp_fit(
        y ~ a + b, data[1:60, ], cov_matern52(2.5, c(0.3, 0.5)), ~0,
        optimize = FALSE, family = family_cases[[name]]$family
      )
      limits <- predict(fit, data, interval = "confidence", type = "link")
      mean(limits[, "lwr"] < eta & eta < limits[, "upr"])
    })
    expect_each_close(mean(covered), 0.95, 0.02, 1)
  }
})

test_on_devices("single precision gives the posterior to a few digits", {
  data <- count_data(150, "cloglog")
  fit <- given_family_fit(data, binomial)
  single <- given_family_fit(data, binomial, precision = "single")
  new <- count_data(20)
  expect_each_close(c(logLik(single)), c(logLik(fit)), 0.01, 1)
  expect_each_close(predict(single, rbind(data, new)), predict(fit, rbind(data, new)), 2e-3, 1)
}, opencl_test_devices)

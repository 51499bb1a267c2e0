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
  outcome(cbind(data$y, 2) * (1:60 > 20), binomial)
  expect_true("gpugp_separation" %in% outcome(data$z > 0, binomial, trend = ~z, reml = TRUE))
  expect_true("gpugp_separation" %in% outcome(data$y * (data$z < 1), poisson, trend = ~ I(z > 1)))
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

test_that("one success in 10,000 rows gives that rate", {
  withr::local_seed(1)
  data <- data.frame(x = rep(1:100, 100), y = seq_len(1e4) == 37)
  fit <- quietly(gp_fit(y ~ x, data, family = binomial))
  expect_equal(sum(fitted(fit)), 1, tolerance = 1e-5)
  expect_lt(max(predict(fit, data.frame(x = 1:99 + 0.5))), 0.01)
})

test_that("standardised residuals of a t with no variance are on the scale of a normal's", {
  withr::local_seed(1)
  data <- transform(wavy_data(80), y = sin(5 * a) + 0.3 * rt(80, 2))
  fit <- given_family_fit(data, gp_student(2), noise_sd = 0.3)
  expect_identical(unique(gp_loo(fit)$sd), Inf)
  expect_lt(abs(mean(abs(rstandard(fit)) < 1) - 0.68), 0.15)
})

test_that("the compiled logit has dbinom()'s density and its slopes, far into both tails", {
  eta <- c(-800, -30, -1, 0, 2, 30, 800)
  for (successes in c(0, 2, 5)) {
    logs <- successes * plogis(eta, log.p = TRUE) + (5 - successes) * plogis(-eta, log.p = TRUE)
    expect_equal(native_logit_density(successes / 5, 5, eta), logs, tolerance = 1e-14)
    slopes <- native_logit_slopes(successes / 5, 5, eta)
    expect_equal(slopes$first, successes - 5 * plogis(eta), tolerance = 1e-14)
    expect_equal(log(slopes$curvature[2:6]), log(5) + dlogis(eta[2:6], log = TRUE))
    expect_equal(slopes$third, -5 * dlogis(eta) * tanh(eta / 2), tolerance = 1e-14)
  }
})

test_on_devices("meuse gives the known ML and REML estimates", {
  fit <- gp_fit(log(zinc) ~ cbind(x, y), meuse_data(), cov_exponential(), trend = ~ sqrt(dist))
  expect_lt(abs(logLik(fit) + 74.92047), 1e-5)
  expect_equal(
    signif(coef(fit), c(4, 4, 4, 5, 5)),
    c(
      sigma = 0.3785, lengthscale = 169.8, noise_sd = 0.2127,
      "trend.(Intercept)" = 6.9848, "trend.sqrt(dist)" = -2.5687
    )
  )
  restricted <- update(fit, reml = TRUE)
  expect_lt(abs(logLik(restricted) + 77.17211), 1e-5)
  expect_equal(unname(signif(coef(restricted)[1:3], 4)), c(0.3860, 192.5, 0.2207))
})

test_that("likelihood, trend and counts agree with nlme::gls", {
  skip_if_not_installed("nlme")
  meuse <- meuse_data()
  for (method in c("ML", "REML")) {
    correlation <- nlme::corExp(c(200, 0.25), form = ~ x + y, nugget = TRUE)
    gls <- nlme::gls(log(zinc) ~ sqrt(dist) + ffreq, meuse, correlation, method = method)
    fit <- gp_fit(
      log(zinc) ~ cbind(x, y), meuse, cov_exponential(), ~ sqrt(dist) + ffreq,
      reml = method == "REML"
    )
    expect_equal(logLik(fit), logLik(gls), tolerance = 1e-7)
    expect_each_close(c(AIC(fit), BIC(fit)), c(AIC(gls), BIC(gls)), tolerance = 1e-7)
    expect_each_close(gp_parameters(fit)$beta, coef(gls), tolerance = 1e-4)
  }
  expect_each_close(vcov(fit, "trend"), vcov(gls), 1e-3, tcrossprod(sqrt(diag(vcov(gls)))))
})

test_that("volcano gives the known optimum and test error", {
  volcano <- volcano_data()
  fit <- gp_fit(y ~ X1 + X2, data.frame(volcano$x, y = volcano$y), trend = ~0)
  expect_lt(abs(logLik(fit) + 2260.54043), 1e-4)
  expect_equal(unname(signif(coef(fit), 4)), c(18.82, 105.2, 113.5, 0.6035))
  errors <- predict(fit, data.frame(volcano$test_x)) - volcano$test_y
  expect_equal(round(sqrt(mean(errors^2)), 4), 0.7011)
})

test_that("the composite covariance gives the known likelihood of co2", {
  data <- data.frame(year = as.double(time(co2)), ppm = as.double(co2 - mean(co2)))
  covariance <- cov_gaussian(66, 67) + cov_gaussian(2.4, 90) * cov_periodic(1, 1.3, period = 1) +
    cov_rational(0.66, 1.2, alpha = 0.78) + cov_gaussian(0.18, 0.134)
  fit <- gp_fit(ppm ~ year, data, covariance, ~0, noise_sd = 0.19, optimize = FALSE)
  expect_lt(abs(logLik(fit) + 87.03351133), 1e-5)
  expect_identical(coef(fit), c(coef(covariance), noise_sd = 0.19))
})

test_that("units and offsets do not matter", {
  data <- withr::with_seed(1, wavy_data(80))
  fit <- gp_fit(y ~ a + b, data, trend = ~z)
  for (factor in c(1e6, 1e-6)) {
    wide <- update(fit, data = transform(data, a = a * factor))
    expect_each_close(coef(wide), coef(fit) * c(1, factor, 1, 1, 1, 1), tolerance = 1e-6)
    tall <- update(fit, data = transform(data, y = y * factor))
    expect_each_close(coef(tall), coef(fit) * factor^c(1, 0, 0, 1, 1, 1), tolerance = 1e-6)
  }
  shifted <- update(fit, data = transform(data, a = a + 5e6))
  expect_each_close(coef(shifted), coef(fit), tolerance = 1e-5)
})

test_that("the default start finds a fast wave", {
  for (seed in 1:5) {
    data <- withr::with_seed(seed, data.frame(x = runif(200), error = rnorm(200, sd = 0.03)))
    data$y <- sin(30 * data$x) + data$error
    near <- gp_objective(data$x, data$y, cov_matern52(2, 0.2), 0.03)
    best <- nlminb(near$par, near$fn, near$gr)$objective
    expect_equal(c(logLik(gp_fit(y ~ x, data, trend = ~0))), -best, tolerance = 1e-7)
  }
})

test_that("fitting leaves the random seed alone, and a subset start saves evaluations", {
  withr::local_seed(1)
  data <- wavy_data(1500)
  seed <- .Random.seed
  fit <- gp_fit(y ~ a + b, data, trend = ~z, starts = 2)
  expect_identical(.Random.seed, seed)
  expect_lt(fit$search$evaluations, 20)
  parameters <- gp_parameters(fit)
  there <- gp_loglik(
    data[c("a", "b")], data$y, parameters$covariance, parameters$noise_sd, cbind(1, data$z),
    gradient = TRUE
  )
  expect_equal(c(there), c(logLik(fit)))
  expect_lt(max(abs(attr(there, "gradient") * coef(fit)[1:4])), 0.01)
  expect_lte(update(fit, starts = parameters)$search$evaluations, 3)
})

test_that("several starts escape a poor optimum, in every form that they take", {
  data <- withr::with_seed(1, data.frame(x = runif(100), error = rnorm(100, sd = 0.1)))
  data$y <- 3 * data$x + sin(60 * data$x) + data$error
  poor <- gp_fit(y ~ x, data, cov_gaussian(2, 0.5), noise_sd = 0.7)
  many <- update(poor, starts = 8)
  expect_gt(logLik(many), logLik(poor) + 50)
  forms <- list(
    c(lengthscale = 0.03), list(lengthscale = 0.03), coef(many), gp_parameters(many),
    list(gp_parameters(poor), c(lengthscale = 0.03)), data.frame(lengthscale = c(0.03, 1))
  )
  for (starts in forms) expect_equal(logLik(update(poor, starts = starts)), logLik(many))
  expect_bad_argument(update(poor, starts = c(range = 1)), "`range`")
  expect_bad_argument(update(poor, starts = 0), "`starts` = 0")
})

test_that("a search that is cut short warns, keeps its best point and can go on", {
  data <- withr::with_seed(1, wavy_data(80))
  expect_warning(
    short <- gp_fit(y ~ a + b, data, trend = ~z, control = list(max_evaluations = 4)),
    "max_evaluations",
    class = "gpugp_not_converged"
  )
  expect_identical(short$search$evaluations, 4L)
  expect_output(print(short), "Not converged")
  expect_warning(first <- update(short, control = list(max_seconds = 1e-9)), "max_seconds")
  expect_gt(logLik(short), logLik(first))
  whole <- update(short, control = NULL)
  expect_equal(logLik(update(whole, starts = gp_parameters(short))), logLik(whole))
  rough <- update(whole, control = list(tolerance = 1e-2))
  expect_lt(rough$search$evaluations, whole$search$evaluations)
})

test_that("fixed parameters stay, and bounds hold with a warning", {
  data <- withr::with_seed(1, wavy_data(60))
  fit <- gp_fit(y ~ a + b, data, cov_matern52(0.9), ~z, 0.2, fixed = c("sigma", "noise_sd"))
  expect_named(coef(fit), c("lengthscale.a", "lengthscale.b", "trend.(Intercept)", "trend.z"))
  expect_identical(c(coef(gp_parameters(fit)$covariance)[[1]], sigma(fit)), c(0.9, 0.2))
  expect_warning(
    bounded <- update(fit, upper = c(lengthscale.a = 0.2)), "`lengthscale.a` is on its upper bound",
    class = "gpugp_on_bound"
  )
  expect_equal(coef(bounded)[["lengthscale.a"]], 0.2)
  expect_identical(unname(is.na(diag(vcov(bounded)))), c(TRUE, FALSE, FALSE, FALSE))
  expect_warning(update(fit, covariance = cov_matern52(1), optimize = FALSE), "lengthscale.a")
})

test_on_devices("a noise-free smooth function is fitted, with any jitter reported", {
  data <- data.frame(x = seq(0, 1, length.out = 10), y = exp(seq(0, 1, length.out = 10)))
  new <- data.frame(x = seq(0, 1, length.out = 37))
  for (noise_sd in list(NULL, 0)) {
    result <- with_warning_classes(gp_fit(y ~ x, data, cov_gaussian(), noise_sd = noise_sd))
    expect_identical("gpugp_jitter" %in% result$classes, result$value$model$jitter > 0)
    predicted <- predict(result$value, new, se.fit = TRUE)
    expect_lt(max(abs(predicted$fit - exp(new$x))), 1e-4)
    expect_true(all(predicted$se.fit >= 0))
  }
})

test_on_devices("jitter is added only when it is needed", {
  data <- wavy_data(40)
  exact <- expect_silent(given_fit(data, noise_sd = 0))
  expect_identical(exact$model$jitter, 0)
  expect_equal(unname(predict(exact, data)), data$y, tolerance = 1e-9)
  expect_warning(twice <- given_fit(rbind(data, data), noise_sd = 0), class = "gpugp_jitter")
  expect_output(print(twice), "Jitter of variance")
  expect_equal(unname(predict(twice, data)), data$y, tolerance = 1e-6)
})

test_that("repeated and nearly repeated points suit every covariance", {
  data <- withr::with_seed(1, wavy_data(30))
  data$a[1:6] <- data$a[7:12] + c(0, 1e-8)
  covariances <- list(
    cov_matern52(), cov_matern32(), cov_exponential(), cov_gaussian(), cov_matern(), cov_rational(),
    cov_periodic(period = 2), cov_linear()
  )
  for (covariance in covariances) {
    fit <- quietly(gp_fit(y ~ a, data, covariance))
    expect_true(all(is.finite(unlist(gp_posterior(fit, data, gradient = TRUE)))))
  }
})

test_that("a constant input is named, and changes nothing", {
  data <- transform(withr::with_seed(1, wavy_data(50)), flat = 7)
  expect_warning(
    fit <- gp_fit(y ~ a + b + flat, data, trend = ~z), "`flat`",
    class = "gpugp_constant_input"
  )
  expect_equal(c(logLik(fit)), c(logLik(gp_fit(y ~ a + b, data, trend = ~z))), tolerance = 1e-7)
  expect_identical(names(which(is.na(diag(vcov(fit))))), "lengthscale.flat")
})

test_on_devices("single precision fits and predicts, far from the origin too", {
  data <- transform(wavy_data(100), a = a + 5000)
  single <- gp_fit(y ~ a + b, data, trend = ~z, precision = "single")
  double <- update(single, precision = "double")
  expect_lt(abs(logLik(single) - logLik(double)), 0.1)
  new <- transform(wavy_data(20), a = a + 5000)
  limits <- function(fit) predict(fit, new, interval = "confidence", parameters = "known")
  expect_lt(max(abs(limits(single) - limits(double))), 0.01)
})

test_that("progress is shown on request", {
  withr::local_options(cli.progress_show_after = 0, cli.dynamic = FALSE)
  data <- withr::with_seed(1, wavy_data(30))
  shown <- capture_messages(gp_fit(y ~ a, data, control = list(progress = TRUE)))
  expect_match(shown, "30 of 30 rows: evaluation", all = FALSE)
  expect_silent(gp_fit(y ~ a, data, control = list(progress = FALSE)))
})

test_that("bad arguments are named", {
  expect_bad_argument(gp_fit(dist ~ speed, cars, tau = 1), "gp_fit: there is no argument `tau`")
  expect_bad_argument(gp_fit(dist ~ speed, cars, control = list(maxit = 1)), "`maxit`")
  expect_bad_argument(gp_fit(dist ~ speed, cars, control = list(tolerance = 1)), "tolerance")
  expect_bad_argument(gp_fit(dist ~ speed, cars, fixed = "range"), "`range`")
  expect_bad_argument(gp_fit(dist ~ speed, cars, "matern"), "`covariance`")
  expect_bad_argument(gp_fit(~speed, cars), "`formula`")
  expect_bad_argument(gp_fit(dist ~ speed, cars, trend = dist ~ 1), "`trend`")
  expect_bad_argument(gp_loo(lm(dist ~ speed, cars)), "gp_loo: `fit` must come from gp_fit()")
})

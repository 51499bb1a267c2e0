data <- withr::with_seed(1, wavy_data(70))
fit <- gp_fit(y ~ a + b, data, trend = ~z)

test_that("vcov inverts the observed information, and confint works on the log scale", {
  skip_if_not_installed("numDeriv")
  loglik <- function(theta) {
    k <- theta[[1]]^2 * reference_profiles$matern52(reference_distance(data[1:2], , theta[2:3]))
    k <- k + diag(theta[[4]]^2, 70)
    design <- cbind(1, data$z)
    beta <- solve(t(design) %*% solve(k, design), t(design) %*% solve(k, data$y))
    reference_loglik(k, data$y - design %*% beta)
  }
  expected <- solve(-numDeriv::hessian(loglik, coef(fit)[1:4]))
  expect_each_close(vcov(fit)[1:4, 1:4], expected, 1e-4, tcrossprod(sqrt(diag(expected))))
  expect_identical(rownames(vcov(fit)), names(coef(fit)))
  errors <- sqrt(diag(vcov(fit)))
  limits <- confint(fit, level = 0.9, method = "wald")
  expect_identical(colnames(limits), c("5 %", "95 %"))
  expect_equal(log(limits[1:4, 2] / coef(fit)[1:4]), qnorm(0.95) * (errors / coef(fit))[1:4])
  expect_equal(confint(fit, "trend.z"), confint.default(fit, "trend.z"))
  expect_bad_argument(confint(fit, "range"), "`range`")
})

test_that("coefficients come by component", {
  expect_named(coef(fit, "covariance"), c("sigma", "lengthscale.a", "lengthscale.b"))
  expect_identical(coef(fit, "noise"), c(noise_sd = sigma(fit)))
  expect_named(coef(fit, "trend"), c("trend.(Intercept)", "trend.z"))
  expect_identical(coef(gp_parameters(fit)$covariance), coef(fit, "covariance"))
})

test_that("fits and summaries print their estimates", {
  expect_output(print(fit), format(sigma(fit), digits = 4), fixed = TRUE)
  expect_output(print(summary(fit)), "lengthscale.b +[0-9.]+ +[0-9.]+")
  expect_identical(coef(summary(fit))[, "Std. Error"], sqrt(diag(vcov(fit))))
  expect_identical(sum(is.na(coef(summary(fit, se = FALSE))[, 1:4])), 12L)
  bare <- given_fit(data, trend = ~0, fixed = c("sigma", "lengthscale", "noise_sd"))
  expect_output(print(summary(bare)), "given, not estimated")
})

test_that("tidy, glance and augment are registered", {
  skip_if_not_installed("generics")
  tidied <- generics::tidy(fit, conf.int = TRUE)
  expect_identical(tidied$estimate, unname(coef(fit)))
  expect_identical(tidied$conf.high, unname(confint(fit)[, 2]))
  expect_identical(tidied$component, rep(c("covariance", "noise", "trend"), c(3, 1, 2)))
  expect_identical(generics::glance(fit)$AIC, AIC(fit))
  expect_equal(generics::augment(fit)$.resid, unname(residuals(fit)))
  new <- generics::augment(fit, newdata = data[1:3, ], se_fit = TRUE, interval = "prediction")
  expect_named(new, c(names(data), ".fitted", ".lower", ".upper", ".se.fit", ".resid"))
  gappy <- replace(data, cbind(2, 1), NA)
  expect_identical(which(is.na(generics::augment(given_fit(gappy), gappy)$.fitted)), 2L)
})

test_that("plots have a band, maps or only diagnostics, and leave the device as it was", {
  withr::local_pdf(NULL)
  panels <- function(...) {
    seen <- list2env(list(count = 0))
    setHook("plot.new", function() seen$count <- seen$count + 1)
    on.exit(setHook("plot.new", NULL, "replace"))
    plot(...)
    seen$count
  }
  at_given <- function(formula) {
    gp_fit(formula, data, cov_matern52(1, 2), noise_sd = 0.1, optimize = FALSE)
  }
  data <- transform(data, day = as.Date("2020-01-01") + 1:70, f = c("u", "v"))
  data$both <- cbind(data$a, data$b)
  before <- par(c("mfrow", "mar"))
  expect_identical(panels(at_given(y ~ day + f), ylab = "y"), 3)
  expect_identical(panels(fit), 4)
  expect_identical(panels(at_given(y ~ both), "fit"), 2)
  expect_identical(panels(fit, "fit", newdata = data), 2)
  expect_identical(panels(at_given(y ~ a + b + z)), 2)
  expect_identical(par(c("mfrow", "mar")), before)
  expect_bad_argument(plot(at_given(y ~ a + b + z), "fit"), "there are 3")
})

test_that("an added row that has joined the fit's own data counts once", {
  own <- data[1:40, ]
  fit <- gp_fit(y ~ a + b, own, cov_matern52(1, 1), ~1, 0.1, optimize = FALSE)
  own <- rbind(own, data[41, ])
  fit <- gp_add(fit, data[c(41, 42, 42), ])
  expect_identical(nobs(update(fit)), 43L)
  expect_equal(logLik(update(fit)), logLik(fit))
  own <- data[1:42, ]
  expect_equal(logLik(update(fit)), logLik(fit))
  # A true replicate of a row that was there all along stays.
  own <- data[1:40, ]
  expect_identical(nobs(update(gp_add(update(fit, data = own), own[1, ]))), 41L)
})

test_that("generics whose defaults would read a field give what they give for lm()", {
  line <- lm(y ~ z, data)
  for (generic in list(weights, df.residual, case.names, variable.names, model.matrix)) {
    expect_equal(generic(fit), generic(line))
  }
  expect_equal(deviance(fit), -2 * c(logLik(fit)))
})

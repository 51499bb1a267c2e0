user_negbin <- function(...) {
  gp_family(
    function(y, eta, k) dnbinom(y, k, mu = exp(eta), log = TRUE), c(k = 2), c(k = 0),
    mean = function(eta) exp(eta), ...
  )
}

expect_bad_family <- function(code, pattern) expect_error(code, pattern, class = "gpugp_bad_family")

test_on_devices("a user's family gives what the built-in one does, to every question", {
  data <- count_data(30, "negbin")[c(1:30, 1:4), ]
  data$z <- rnorm(34)
  new <- count_data(4, "negbin")
  family <- user_negbin(
    draw = function(eta, k) rnbinom(length(eta), k, mu = exp(eta)),
    cdf = function(y, eta, k) pnbinom(y, k, mu = exp(eta))
  )
  fits <- lapply(list(family, gp_negbin(2)), function(family) {
    given_family_fit(data, family, weights = rep(1:2, 17))
  })
  same <- function(ask, tolerance = 1e-6) {
    expect_each_close(ask(fits[[1]]), ask(fits[[2]]), tolerance, abs(unlist(ask(fits[[2]]))) + 0.01)
  }
  same(function(fit) c(logLik(fit), coef(fit), vcov(fit, "trend")))
  same(function(fit) c(fitted(fit), residuals(fit, "deviance")))
  same(function(fit) residuals(fit, "quantile"), 1e-3)
  same(function(fit) predict(fit, new, TRUE, "confidence")[1:2], 5e-3)
  same(function(fit) predict(fit, new, interval = "prediction")[, 2:3])
  same(function(fit) c(gp_loo(fit), residuals(fit, "pearson")), 5e-3)
  same(function(fit) simulate(fit, 3, 1, new), 5e-3)
  same(function(fit) simulate(fit, 3, 1, noise = TRUE, conditional = FALSE))
  same(function(fit) logLik(gp_add(fit, new, weights = 1)))
  others <- list(list(reml = TRUE), list(method = "vecchia"), list(approximation = "laplace"))
  for (arguments in others) {
    same(function(fit) {
      with_attributes(do.call(gp_loglik, c(arguments, list(
        data[1:2], data$y, cov_matern52(0.8, c(0.3, 0.5)),
        trend = cbind(1, data$z), gradient = TRUE, family = family(fit)
      ))))
    }, 1e-5)
  }
})

test_that("a family with only a density and a mean is fitted, and says what else would take", {
  withr::local_pdf(NULL)
  weibull <- gp_family(
    function(y, eta, k) dweibull(y, k, exp(eta), log = TRUE),
    parameters = c(k = 1), lower = c(k = 0), mean = function(eta, k) exp(eta) * gamma(1 + 1 / k)
  )
  fit <- gp_fit(Wind ~ Temp, airquality, family = weibull)
  expect_named(coef(fit), c("sigma", "lengthscale", "k", "trend.(Intercept)"))
  k <- gp_parameters(fit)$k
  expect_each_close(mean(fitted(fit)), mean(airquality$Wind), 0.01)
  expect_output(print(summary(fit)), "Family: custom, k 3.3")
  loo <- gp_loo(fit)
  noise <- exp(2 * loo$link + 2 * loo$link_sd^2) * gamma(1 + 2 / k) - loo$mean^2
  expect_each_close(loo$sd, sqrt(noise), 0.01)
  expect_s3_class(plot(fit), "gp_fit")
  expect_bad_argument(simulate(fit, noise = TRUE), "needs a `draw`")
  expect_bad_argument(predict(fit, interval = "prediction"), "need a `cdf`")
  expect_bad_argument(residuals(fit, "quantile"), "need a `cdf`")
  expect_warning(scores <- summary(gp_cv(fit, rep(1:2, length.out = 153))), class = "gpugp_no_cdf")
  expect_identical(names(which(is.na(scores))), c("CRPS", "coverage"))
  expect_true(all(is.finite(scores[c("RMSE", "MAE", "log_score")])))
  expect_identical(gp_parameters(update(fit, fixed = "k"))$k, 1)
  skip_if_not_installed("emmeans")
  means <- summary(emmeans::emmeans(fit, ~1, type = "response"))
  expect_equal(means$response, exp(fit$beta[[1]]) * gamma(1 + 1 / k))
})

test_that("a normal density gives the Gaussian fit, in any units", {
  withr::local_seed(1)
  normal <- gp_family(
    function(y, eta, s) dnorm(y, eta, s, log = TRUE), c(s = 1), c(s = 0),
    cdf = function(y, eta, s) pnorm(y, eta, s)
  )
  data <- transform(wavy_data(40), y = 1e4 + 300 * y)
  fits <- lapply(list(normal, gaussian), function(family) {
    gp_fit(y ~ a + b, data, trend = ~z, family = family)
  })
  expect_each_close(c(logLik(fits[[1]])), c(logLik(fits[[2]])), 1e-6, 1)
  expect_each_close(coef(fits[[1]]), coef(fits[[2]]), 1e-3)
  limits <- lapply(fits, predict, wavy_data(3), interval = "prediction", parameters = "known")
  expect_each_close(limits[[1]], limits[[2]], 1e-3, sigma(fits[[2]]))
})

test_that("densities with several parameters, kinks, walls or two peaks give the integral", {
  withr::local_seed(1)
  y <- c(-1.5, 0.2, 0.7, 3)
  cases <- list(
    kink = gp_family(function(y, eta, b) -abs(y - eta) / b - log(2 * b), c(b = 0.3), c(b = 0)),
    spike = gp_family(
      function(y, eta, p, s) log(p * dnorm(y, eta, s) + (1 - p) * dnorm(y, eta, 3)),
      c(p = 0.7, s = 0.02), c(p = 0, s = 0), c(p = 1)
    ),
    wall = gp_family(function(y, eta, m) dexp(y - eta - m, log = TRUE), c(m = -0.5))
  )
  for (family in cases) {
    integral <- function(values) {
      sum(vapply(y, FUN.VALUE = 0, function(own) {
        density <- function(eta) {
          exp(do.call(family$log_density, c(list(own, eta), values))) * dnorm(eta, 0, 1.5)
        }
        cuts <- sort(c(-15, own + c(-0.2, 0, 0.2), own - values$m, 15))
        log(sum(mapply(
          function(from, to) integrate(density, from, to, rel.tol = 1e-11)$value, head(cuts, -1),
          cuts[-1]
        )))
      }))
    }
    found <- gp_loglik(1:4, y, cov_gaussian(1.5, 1e-3), family = family, gradient = TRUE)
    expect_each_close(c(found), integral(as.list(family$parameters)), 1e-7, 1)
    slopes <- central_slopes(function(p) integral(as.list(p)), family$parameters, 1e-5)
    expect_each_close(attr(found, "gradient")[-(1:2)], slopes, 1e-3, abs(slopes) + 0.1)
  }
})

test_that("a mean that falls with eta keeps its limits in order, and parameters keep to theirs", {
  withr::local_seed(1)
  data <- transform(wavy_data(40), y = rgamma(40, 8, 8 * exp(sin(4 * a))))
  by_rate <- gp_family(
    function(y, eta, k) dgamma(y, k, k * exp(eta), log = TRUE), c(k = 1.5), c(k = 1), c(k = 2),
    mean = function(eta) exp(-eta), cdf = function(y, eta, k) pgamma(y, k, k * exp(eta))
  )
  fit <- quietly(given_family_fit(data, by_rate, trend = ~1))
  mirror <- given_family_fit(data, Gamma("log"), shape = 1.5, trend = ~1)
  for (interval in c("confidence", "prediction")) {
    limits <- lapply(list(fit, mirror), predict, data[1:3, ], interval = interval)
    expect_each_close(limits[[1]], limits[[2]], 1e-3)
  }
  expect_warning(bounded <- gp_fit(y ~ a, data, family = by_rate), class = "gpugp_on_bound")
  expect_each_close(coef(bounded)[["k"]], 2, 1e-5)
  expect_lt(coef(bounded)[["k"]], 2)
})

test_that("a faulty function is reported with its row", {
  data <- transform(cars, y = replace(dist, 17, 1000), speed = replace(speed, 17, 40))[-(1:3), ]
  fit <- function(density, ...) gp_fit(y ~ speed, data, family = gp_family(density, ...))
  plain <- function(y, eta) dpois(y, exp(eta), log = TRUE)
  expect_bad_family(fit(function(y, eta) ifelse(y > 500, NaN, plain(y, eta))), "is NaN in row 17")
  expect_bad_family(
    fit(function(y, eta) if (any(y > 500)) stop("100%s too large") else plain(y, eta)),
    "fails in row 17, at y = 1000, .*: 100%s too large"
  )
  expect_bad_family(fit(function(y, eta) sum(plain(y, eta))), "wrong length .* in row 4")
  expect_bad_family(fit(function(y, eta) if (eta > 0) -eta else eta), "must be vectorised")
  expect_bad_family(fit(function(y, eta) as.character(eta)), "of type character")
  expect_bad_family(
    fit(function(y, eta) ifelse(y > 500 & eta > 6.9, NaN, plain(y, eta))),
    "is NaN in row 17, at y = 1000, eta = 6.9.*has mass"
  )
  negative <- fit(plain, mean = function(eta) sqrt(4 - eta))
  expect_bad_family(fitted(negative), "`mean` of the custom family is NaN")
  # Overflow far from the mass does no harm.
  naive <- gp_family(function(y, eta) y * log(plogis(eta)) + (1 - y) * log(1 - plogis(eta)))
  value <- function(family) gp_loglik(mtcars$wt, mtcars$am, cov_matern52(5, 1), family = family)
  expect_equal(value(naive), value(binomial), tolerance = 1e-7)
})

test_that("bad arguments are named", {
  density <- function(y, eta, k) dnorm(y, eta, k, log = TRUE)
  expect_bad_argument(gp_family(), "`log_density` is required")
  expect_bad_argument(gp_family("dnorm"), "must be a function")
  expect_bad_argument(gp_family(density, 1), "a name of its own")
  expect_bad_argument(gp_family(density, c(j = 1)), "must take the arguments `y`, `eta`, `j`")
  expect_bad_argument(gp_family(density, c(k = 0), c(k = 0)), "strictly between")
  expect_bad_argument(gp_family(density, c(k = 1), c(j = 0)), "`j`, which is not a parameter")
  expect_bad_argument(gp_family(density, c(beta = 1)), "cannot be called `beta`")
  clash <- gp_family(function(y, eta, sigma) dnorm(y, eta, sigma, log = TRUE), c(sigma = 1))
  expect_bad_argument(gp_fit(dist ~ speed, cars, family = clash), "both have a parameter `sigma`")
  family <- gp_family(density, c(k = 1), name = "bell")
  expect_bad_argument(
    gp_fit(dist ~ speed, cars, family = family, noise_sd = 1), "bell family has no"
  )
  expect_bad_argument(
    gp_fit(dist ~ speed, cars, family = family, dispersion = ~speed), "bell family lacks"
  )
})

test_that("a saved family holds what it uses, and nothing else", {
  secret <- paste0("private-", "marker")
  make <- function(...) {
    df <- c <- unused <- secret
    settings <- list(df = 5, owner = secret)
    scaled <- function(x, s) dt(x / s, settings$df, log = TRUE) - log(s) + sum(...)
    gp_family(parameters = c(s = 10), lower = c(s = 0), function(y, eta, s) {
      unused <- c(y - eta)
      scaled(unused, s)
    })
  }
  fit <- gp_fit(
    dist ~ speed, cars, cov_matern52(30, 20), optimize = FALSE, family = make(nchar(secret) * 0)
  )
  for (saved in list(fit, family(fit))) {
    expect_length(grepRaw(secret, serialize(saved, NULL), fixed = TRUE), 0)
  }
  student <- update(fit, family = gp_student(5), noise_sd = 10)
  answers <- in_new_process(
    function(fit) c(logLik(update(fit, family = family(fit))), fitted(fit)), fit
  )
  expect_each_close(answers, c(logLik(student), fitted(student)), 1e-6)
})

meuse_fit <- function(covariance, ..., data = meuse_data()) {
  quietly(gp_fit(log(zinc) ~ cbind(x, y), data, covariance, ~ sqrt(dist), reml = TRUE, ...))
}

expect_estimates <- function(fit, loglik, estimates) {
  expect_lt(abs(c(logLik(fit)) - loglik), 1e-4)
  expect_each_close(coef(fit)[names(estimates)], estimates, 1e-3)
}

test_that("richer models reproduce known fits", {
  expect_estimates(
    meuse_fit(cov_exponential(), random = ~ffreq), -56.27743,
    c(sigma = 0.3815, lengthscale = 372.5, random.ffreq = 0.3023, noise_sd = 0.2052)
  )
  expect_estimates(
    meuse_fit(cov_spherical()), -76.64207, c(sigma = 0.3568, lengthscale = 429.2, noise_sd = 0.2533)
  )
  uneven <- gp_fit(accel ~ times, MASS::mcycle, dispersion = ~ poly(times, 3))
  expect_estimates(uneven, -588.09928, c(sigma = 43.09, lengthscale = 6.723, noise_sd = 16.11))
  expect_each_close(gp_parameters(uneven)$dispersion, c(4.413, -8.490, 2.379), 1e-3)
})

test_that("the angle is found whichever way the data are turned, and has an error", {
  for (turn in c(0, 0.4, 1.2, 2.7)) {
    data <- transform(
      meuse_data(), x = cos(turn) * x - sin(turn) * y, y = sin(turn) * x + cos(turn) * y
    )
    fit <- meuse_fit(cov_exponential(rotate = TRUE), data = data)
    expect_estimates(fit, -73.7715, c(
      sigma = 0.4429, lengthscale.1 = 249.8, lengthscale.2 = 76.7, angle = (1.2046 + turn) %% pi
    ))
  }
  expect_lt(abs(log(sqrt(vcov(fit)[["angle", "angle"]]) / 0.12)), 1)
})

test_that("dispersion does not depend on its terms' units or origin", {
  formulas <- list(~times, ~ I(times * 1e6), ~ I(times / 1e6), ~ I(times + 500))
  fits <- lapply(formulas, function(terms) gp_fit(accel ~ times, MASS::mcycle, dispersion = terms))
  expect_each_close(vapply(fits, logLik, 0), rep(logLik(fits[[1]]), 4), 1e-8)
  z <- vapply(fits, function(fit) coef(fit)[[4]] / sqrt(vcov(fit)[[4, 4]]), 0)
  expect_each_close(z, rep(z[[1]], 4), 1e-2)
})

grouped_data <- function(size) {
  data <- transform(wavy_data(size), g = sample(5, size, TRUE), w = runif(size, 0.5, 2))
  data[c("y", "y2")] <- list(
    data$y + rnorm(5)[data$g] * (1 + data$z / 2), data$y + data$a + rnorm(size, sd = 0.3)
  )
  data
}

# The fit's gradient, and the differences of its likelihood.
expect_sound_gradient <- function(fit) {
  problem <- problem_of(fit)
  free <- fit$space$free
  at <- function(values) evaluate_problem(problem, replace(fit$theta, free, values))
  slopes <- numDeriv::grad(function(p) at(p)$value, fit$theta[free], method.args = list(r = 2))
  expect_each_close(
    problem_gradient(problem, at(fit$theta[free]))$slopes[free], slopes, 1e-5, abs(slopes) + 0.1
  )
}

test_on_devices("effects, weights and dispersion give base R's likelihood and kriging", {
  data <- grouped_data(40)
  new <- transform(grouped_data(4), g = c(2L, 7L, 7L, 9L))
  fit <- given_family_fit(
    data, gaussian, noise_sd = 0.1, weights = w, known_sd = 0.05, random = ~ (1 + z || g),
    dispersion = ~a,
    starts = c(random.g = 0.6, random.g.z = 0.3, dispersion.a = 0.7)
  )
  prior <- function(one, other = one) {
    given_covariance(one, other) +
      outer(one$g, other$g, "==") * (0.36 + 0.09 * outer(one$z, other$z))
  }
  noise <- function(rows) 0.01 * exp(1.4 * rows$a) / rows$w + 0.0025
  k <- prior(data) + diag(noise(data))
  x <- cbind(1, data$z)
  beta_cov <- solve(crossprod(x, solve(k, x)))
  left <- drop(data$y - x %*% beta_cov %*% crossprod(x, solve(k, data$y)))
  expect_equal(c(logLik(fit)), reference_loglik(k, left))
  expect_sound_gradient(fit)
  expect_equal(unname(residuals(fit)), noise(data) * solve(k, left))

  cross <- prior(new, data)
  root <- cbind(1, new$z) - cross %*% solve(k, x)
  expected <- prior(new) - cross %*% solve(k, t(cross)) + root %*% beta_cov %*% t(root)
  expect_equal(unname(gp_posterior(fit, new)$cov), expected)
  limits <- predict(fit, new, interval = "prediction")
  expect_equal(unname(limits[, 3] - limits[, 1]), qnorm(0.975) * sqrt(diag(expected) + noise(new)))
  plain <- cbind(1, new$z) %*% fit$beta + given_covariance(new, data) %*% solve(k, left)
  expect_equal(unname(predict(fit, new[c("a", "b", "z")], random = FALSE)), drop(plain))
  expect_equal(rowSums(predict(fit, new, type = "terms")), limits[, 1])
  effects <- cbind(
    0.36 * rowsum(solve(k, left), data$g), 0.09 * rowsum(data$z * solve(k, left), data$g)
  )
  expect_equal(as.matrix(nlme::ranef(fit)$g), `colnames<-`(effects, c("(Intercept)", "z")))
  moved <- function(by) gp_posterior(fit, transform(new, z = z + by))$mean
  slopes <- gp_posterior(fit, new, gradient = TRUE)$mean_gradient
  expect_identical(colnames(slopes), c("a", "b", "z"))
  expect_equal(slopes[, "z"], (moved(1e-4) - moved(-1e-4)) / 2e-4, tolerance = 1e-7)

  whole <- update(fit, data = rbind(data, new))
  added <- gp_add(gp_add(fit, new[1:2, ]), new[3:4, ])
  expect_same_fit(added, whole)
  expect_same_fit(update(added), whole)
  expect_equal(predict(unserialize(serialize(added, NULL)), new), predict(whole, new))
  expect_same_fit(update(fit, starts = gp_parameters(fit), fixed = "random.g"), fit)
})

test_that("weights are lm's, and a row of no weight counts for nothing", {
  withr::local_seed(1)
  data <- transform(grouped_data(30), w = replace(w, 1:2, 0), y = replace(y, 1, 1e30))
  plain <- lm(y ~ z, data, weights = w)
  fit <- gp_fit(
    y ~ a, data, cov_matern52(1e-9, 1, fixed = c("sigma", "lengthscale")), ~z, weights = w
  )
  expect_equal(c(logLik(fit)), c(logLik(plain)))
  expect_identical(nobs(fit), nobs(plain))
  expect_equal(residuals(fit, "pearson"), residuals(plain, "pearson"), tolerance = 1e-6)
  expect_same_fit(
    given_fit(data[-(1:2), ], weights = w), given_fit(data, weights = w, subset = w > 0)
  )
  with_zeros <- given_fit(data, weights = w)
  expect_equal(
    predict(with_zeros, data, TRUE), predict(given_fit(data[-(1:2), ], weights = w), data, TRUE)
  )
  expect_warning(predict(fit, data[c("a", "z")], interval = "p"), class = "gpugp_assumed_weights")
  expect_bad_argument(gp_add(fit, data[c("a", "y", "z")]), "the column `w`")
  expect_bad_argument(given_fit(data, weights = w - 1), "`weights[1]` = -1")
})

test_that("a group may be any vector, and wrong effects are named", {
  withr::local_seed(1)
  data <- transform(grouped_data(30), h = rep(1:2, 15))
  fit_with <- function(random, rows = data) quietly(given_fit(rows, random = random))
  expected <- fit_with(~g)
  dates <- as.Date("2020-01-01") + data$g
  for (values in list(letters[data$g], factor(data$g, 9:1), data$g * 1e5, dates)) {
    expect_same_fit(fit_with(~ (1 | g), transform(data, g = values)), expected)
  }
  large <- transform(data, g = g * 100000L)
  expect_equal(predict(fit_with(~g, large), transform(large, g = as.double(g))), fitted(expected))
  expect_named(gp_parameters(fit_with(~ g / h))$random, c("g", "g:h"))
  by_part <- gp_fit(
    y ~ a + f, transform(data, f = letters[g]), cov_matern52() + cov_group(columns = "f")
  )
  by_formula <- gp_fit(y ~ a, data, random = ~g)
  expect_equal(
    predict(by_part, data.frame(a = 1, f = "new"), TRUE),
    predict(by_formula, data.frame(a = 1, g = 9), TRUE), tolerance = 1e-4
  )
  expect_bad_argument(fit_with(~ (z | g)), "Write `||`")
  expect_bad_argument(fit_with(~ (0 + factor(h) | g)), "one column of numbers")
  expect_bad_argument(fit_with("g"), "`random` must be a one-sided formula")
  expect_bad_argument(
    given_fit(data, dispersion = ~ a + I(2 * a)), "`dispersion` or `zero` is rank-deficient"
  )
  expect_bad_argument(
    given_family_fit(count_data(9), poisson, dispersion = ~a), "poisson family lacks"
  )
  student <- quietly(
    given_family_fit(
      data, gp_student(), noise_sd = 0.3, dispersion = ~a, random = ~g,
      starts = c(dispersion.a = 0.5)
    )
  )
  expect_sound_gradient(student)
})

test_on_devices("several responses with gaps are cokriged as in base R", {
  data <- transform(grouped_data(25), y = replace(y, 1:6, NA), y2 = replace(y2, 6:9, NA))
  named <- function(cells) matrix(cells, 2, dimnames = rep(list(c("y", "y2")), 2))
  given <- list(
    covariance = cov_matern52(1, c(0.3, 0.5)), between = named(c(1, 0.6, 0.6, 2)),
    noise = named(c(0.1, -0.05, -0.05, 0.2))
  )
  fit <- gp_fit(
    cbind(y, y2) ~ a + b, data, given$covariance, ~z, optimize = FALSE, starts = given,
    na.action = na.exclude
  )
  expect_equal(gp_parameters(fit)[c("between", "noise")], given[-1])
  y <- c(data$y, data$y2)
  seen <- !is.na(y)
  prior <- given$between %x% (given_covariance(data) / 0.64)
  k <- (prior + given$noise %x% diag(25))[seen, seen]
  x <- diag(2) %x% cbind(1, data$z)
  system <- rbind(cbind(k, x[seen, ]), cbind(t(x[seen, ]), diag(0, 4)))
  right <- t(cbind(prior[, seen], x))
  expect_equal(c(logLik(fit)), reference_loglik(k, y[seen] - x[seen, ] %*% fit$beta))
  expect_sound_gradient(fit)
  found <- predict(fit, data, TRUE, "prediction")
  expect_equal(c(found$fit), drop(crossprod(right, solve(system, c(y[seen], double(4))))))
  posterior <- prior - crossprod(right, solve(system, right))
  expect_equal(c(found$se.fit^2), diag(posterior))
  expect_equal(unname(gp_posterior(fit, data, TRUE)$cov), posterior)
  expect_equal(
    c(found$upr - found$fit), qnorm(0.975) * sqrt(diag(posterior) + rep(c(0.1, 0.2), each = 25))
  )
  expect_equal(fitted(fit)[-6, ], found$fit[-6, ])
  expect_identical(c(is.na(residuals(fit))), !seen)
  expect_equal(c(gp_loo(fit)$sd)[seen], 1 / sqrt(diag(solve(system))[1:40]))
  expect_equal(apply(predict(fit, data, type = "terms"), c(1, 3), sum), found$fit)
  draws <- t(vapply(simulate(fit, 4000, newdata = data[1, ], noise = TRUE), c, double(2)))
  expected <- posterior[c(1, 26), c(1, 26)] + given$noise
  expect_each_close(cov(draws), expected, 0.08, sqrt(tcrossprod(diag(expected))))
  expect_equal(
    logLik(gp_add(update(fit, data = data[1:20, ]), data[21:25, ]))[[1]], logLik(fit)[[1]]
  )
  expect_equal(predict(unserialize(serialize(fit, NULL)), data), found$fit)
  expect_equal(
    gp_cv(fit, rep(1:5, 5)), gp_cv(update(fit, fixed = fit$space$name), rep(1:5, 5), refit = TRUE)
  )
  expect_identical(nobs(fit), 40L)
  expect_bad_argument(update(fit, weights = w), "`weights` is for one response")
})

test_that("cokriging the Jura gives the known fit, and helps", {
  skip_if_not_installed("gstat")
  jura <- new.env()
  utils::data("jura", package = "gstat", envir = jura)
  fit <- gp_fit(log(cbind(Cd, Ni, Zn)) ~ cbind(Xloc, Yloc), jura$jura.pred, cov_exponential())
  expect_estimates(fit, -177.1441, c(lengthscale = 0.19862))
  expect_each_close(diag(gp_parameters(fit)$between), c(0.3934, 0.1983, 0.1229), 1e-3)
  more <- gp_add(fit, transform(jura$jura.val, Cd = NA))
  # That is the error of gstat's cokriging.
  expect_lt(mean(abs(exp(predict(more, jura$jura.val)[, "Cd"]) - jura$jura.val$Cd)), 0.4121)
  withr::local_pdf(NULL)
  expect_s3_class(plot(fit), "gp_fit")
  expect_identical(levels(plot(gp_variogram(fit))$response), c("Cd", "Ni", "Zn"))
  expect_output(print(summary(fit, FALSE)), "777 values in 259 rows")
  expect_identical(dim(generics::augment(fit, interval = "confidence")$.lower), c(259L, 3L))
})

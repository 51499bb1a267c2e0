reopened <- function(fit) unserialize(serialize(fit, NULL))

test_that("taking away a term that is no input says where it is", {
  fit <- gp_fit(mpg ~ wt + hp, mtcars, trend = ~disp)
  expect_bad_argument(update(fit, . ~ . - disp), "trend = ~ . - disp")
  expect_bad_argument(update(fit, . ~ . - qsec + drat), "`qsec` is not among the inputs")
  expect_identical(formula(update(fit, . ~ . - hp))[[3]], quote(wt))
})

test_that("a reopened fit is updated without its data frame", {
  set.seed(1)
  survey <- data.frame(x = runif(70), z = rnorm(70), n = rpois(70, 5), w = runif(70, 1, 2))
  survey$y <- replace(sin(6 * survey$x) + survey$z + rnorm(70, sd = 0.2), 4, NA)
  survey$k <- rbinom(70, survey$n, plogis(2 * sin(6 * survey$x)))
  fits <- local({
    gone <- survey
    half <- function(v) v / 2
    list(
      gp_fit(y ~ half(x), gone, trend = ~z, weights = w, known_sd = w / 20, subset = x > 0.1),
      gp_add(gp_fit(y ~ x, gone[1:60, ], trend = ~z), gone[61:70, ]),
      gp_fit(cbind(k, n - k) ~ x, gone, trend = ~z, family = binomial, weights = round(w)),
      do.call(gp_fit, list(y ~ x, gone, trend = ~z)), with(gone, gp_fit(y ~ x, trend = ~z))
    )
  })
  expected <- list(
    gp_fit(y ~ x, survey, weights = w, known_sd = w / 20, subset = x > 0.1), gp_fit(y ~ x, survey),
    gp_fit(cbind(k, n - k) ~ x, survey, family = binomial, weights = round(w))
  )[c(1:3, 2, 2)]
  for (k in seq_along(fits)) {
    smaller <- update(reopened(update(reopened(fits[[k]]))), trend = ~1)
    expect_equal(logLik(smaller), logLik(expected[[k]]), tolerance = 1e-7)
    expect_equal(
      predict(smaller, transform(survey[1:2, ], n = 3), interval = "prediction", weights = 3),
      predict(expected[[k]], transform(survey[1:2, ], n = 3), interval = "prediction", weights = 3),
      tolerance = 1e-3
    )
  }
  expect_bad_argument(update(reopened(fits[[4]]), . ~ . + w), "without `w`. Give `data`")
  expect_identical(nobs(update(reopened(fits[[4]]), trend = ~w, data = survey[1:30, ])), 29L)
  lost <- local({
    covariance_here <- cov_gaussian()
    gp_fit(dist ~ speed, cars, covariance_here)
  })
  expect_bad_argument(update(lost), "`covariance_here`")
})

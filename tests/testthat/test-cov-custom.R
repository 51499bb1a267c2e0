test_on_devices("a custom covariance has its function's values, and slopes by everything", {
  withr::local_seed(1)
  taper <- function(x, by = 3) pmax(1 - x / by, 0)^2.5
  settings <- list(share = 0.25)
  correlation <- function(r, nu, wave) {
    s <- sqrt(2 * nu) * r
    matern <- 2^(1 - nu) / gamma(nu) * s^nu * besselK(s, nu = nu)
    (1 - settings$share) * matern * taper(r) +
      settings$share * if (r < 2) cos(wave * r) * exp(-r) else 0
  }
  x <- matrix(runif(60), 30)
  expected <- function(p, x) {
    r <- as.matrix(dist(t(t(x) / p[2:3])))
    p[1]^2 * ifelse(r == 0, 1, suppressWarnings(mapply(correlation, r, p[4], p[5])))
  }
  values <- c(1.5, 0.3, 0.6, 1.3, -0.7)
  covariance <- cov_custom(correlation, c(nu = 1.3, wave = -0.7), c(nu = 0), NULL, 1.5, c(0.3, 0.6))
  expect_each_close(as.matrix(gp_cov(covariance, x)), unname(expected(values, x)), 1e-12, 1)
  weights <- matrix(rnorm(900), 30)
  found <- gp_cov_adjoint(covariance, x, weights, points = TRUE)
  slopes <- function(f, at) numDeriv::grad(f, at, method.args = list(d = 1e-6, r = 2))
  expect_each_close(
    unname(c(found)), slopes(function(p) sum(weights * expected(p, x)), values), 1e-6, 10
  )
  expect_each_close(
    c(attr(found, "x")), slopes(function(x) sum(weights * expected(values, x)), x), 1e-5, 10
  )
})

test_that("every function that can be compiled has its derivative", {
  for (name in names(formula_slopes)[lengths(formula_slopes) == 1]) {
    shift <- if (name == "acosh") 1.3 else 0.3
    own <- function(r, k) NULL
    body(own) <- bquote(1 + r * .(as.name(name))(shift + k * r))
    slopes <- numDeriv::grad(function(p) own(1 / p[1], p[2]), c(2, 0.4))
    covariance <- cov_custom(own, c(k = 0.4), sigma = 1, lengthscale = 2)
    expect_each_close(unname(gp_cov_adjoint(covariance, 0, matrix(1), 1)[-1]), slopes, 1e-7, 1)
  }
})

test_on_devices("it fits, predicts and is saved as the built-in one is, by each method", {
  secret <- "not to be saved"
  own <- cov_custom(
    function(r, alpha, two) (1 + r^two / (2 * alpha))^-alpha, c(alpha = 1, two = 2), c(alpha = 0),
    fixed = "two"
  )
  expect_length(grepRaw(secret, serialize(own, NULL)), 0)
  data <- quakes[1:120, ]
  for (method in c("exact", "vecchia")) {
    fits <- lapply(list(own, cov_rational()), function(covariance) {
      gp_fit(
        depth ~ cbind(lat, long), data, covariance, method = method,
        latent = if (method != "exact") FALSE
      )
    })
    expect_equal(logLik(fits[[1]]), logLik(fits[[2]]), tolerance = 1e-7)
    fits[[1]] <- unserialize(serialize(fits[[1]], NULL))
    found <- lapply(fits, predict, quakes[121:125, ], se.fit = TRUE)
    expect_equal(found[[1]], found[[2]], tolerance = 1e-3)
  }
})

test_that("what cannot be compiled is named", {
  expect_bad_argument(cov_custom(function(r) besselJ(r, 0)), "`besselJ(r, 0)`, which cannot")
  expect_bad_argument(cov_custom(function(r) 2 * exp(-r)), "tend to 1")
  expect_bad_argument(cov_custom(function(r) exp(-r * 1:2)), "one number")
  expect_bad_argument(cov_custom(function(r) exp(-r), c(k = 1)), "must take")
  endless <- function(r) endless(r)
  expect_bad_argument(cov_custom(endless), "more than 100 calls")
  limited <- cov_custom(function(r, k) exp(-r^k), c(k = 1), c(k = 0), c(k = 2), 1, 1)
  expect_bad_argument(coef(limited) <- c(k = 3), "strictly between")
})

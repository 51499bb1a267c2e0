# Laplace's approximation by a dense Newton iteration in base R, with numerical derivatives of R's
# own densities.

family_cases <- list(
  logit = list(family = binomial(), size = 3),
  probit = list(family = binomial("probit"), size = 2),
  cloglog = list(family = binomial("cloglog"), size = 1),
  poisson = list(family = poisson()),
  negbin = list(family = gp_negbin(2), value = 2),
  gamma = list(family = Gamma("log"), value = 3, arguments = list(shape = 3)),
  student = list(family = gp_student(5), value = 0.5, arguments = list(noise_sd = 0.5))
)

case_response <- function(case, eta) {
  mean <- case$family$linkinv(eta)
  count <- length(eta)
  switch(case$family$family,
    binomial = rbinom(count, case$size, mean) / case$size,
    poisson = rpois(count, mean),
    gp_negbin = rnbinom(count, case$value, mu = mean),
    Gamma = rgamma(count, case$value, case$value / mean),
    gp_student = mean + case$value * rt(count, 5)
  )
}

case_density <- function(case, y, value = case$value) {
  function(eta) {
    mean <- case$family$linkinv(eta)
    switch(case$family$family,
      binomial = dbinom(round(y * case$size), case$size, mean, log = TRUE),
      poisson = dpois(y, mean, log = TRUE),
      gp_negbin = dnbinom(y, value, mu = mean, log = TRUE),
      Gamma = dgamma(y, value, value / mean, log = TRUE),
      gp_student = dt((y - eta) / value, 5, log = TRUE) - log(value)
    )
  }
}

# `curvature` replaces the observed one. Gives the `value`, the `mode` and its `cov`.
reference_laplace <- function(k, density, offset, curvature = NULL) {
  f <- a <- double(nrow(k))
  for (step in 1:300) {
    at <- lapply(-2:2 * 0.003, function(by) density(offset + f + by))
    first <- (8 * (at[[4]] - at[[2]]) - (at[[5]] - at[[1]])) / 0.036
    w <- curvature %||% ((30 * at[[3]] - 16 * (at[[4]] + at[[2]]) + at[[5]] + at[[1]]) / 1.08e-4)
    b <- diag(nrow(k)) + w * k
    change <- solve(b, w * f + first) - a
    a <- a + change * min(1, 1 / max(abs(k %*% change)))
    f <- drop(k %*% a)
    if (max(abs(change)) < 1e-8) break
  }
  list(
    value = sum(density(offset + f)) - sum(a * f) / 2 - c(determinant(b)$modulus) / 2,
    mode = offset + f, cov = k %*% solve(b)
  )
}

count_data <- function(size, family = "poisson") {
  data <- wavy_data(size)
  data$eta <- sin(5 * data$a) * cos(3 * data$b) + data$z / 2
  data$y <- case_response(family_cases[[family]], data$eta)
  data
}

# As if the caller had written it out, so that update() works.
given_family_fit <- function(data, family, ..., trend = ~z) {
  eval.parent(substitute(gp_fit(
    y ~ a + b, data, cov_matern52(0.8, c(0.3, 0.5)), trend, ...,
    optimize = FALSE, family = family
  )))
}

case_loglik <- function(case, data, ...) {
  arguments <- list(data[1:2], data$y, cov_matern52(0.8, c(0.3, 0.5)), family = case$family, ...)
  do.call(gp_loglik, c(arguments, case$arguments, list(weights = case$size)))
}

# Each family's arguments for a fit or a likelihood of count_data().
case_arguments <- function(case) c(list(family = case$family), case$arguments)

central_slopes <- function(f, at, step = 1e-4) {
  vapply(seq_along(at), function(k) {
    (f(at + step * (seq_along(at) == k)) - f(at - step * (seq_along(at) == k))) / (2 * step)
  }, 0)
}

expect_true_gradient <- function(objective, tolerance = 1e-6) {
  slopes <- central_slopes(objective$fn, objective$par)
  expect_each_close(objective$gr(objective$par), slopes, tolerance, abs(slopes) + 0.1)
}

outbreak_data <- function(size = 100) {
  day <- seq_len(size) * 100 / size
  data.frame(day, y = withr::with_seed(1, rpois(size, 100 * exp(-(day - 50)^2 / 50))))
}

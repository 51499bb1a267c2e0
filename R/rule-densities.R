# Derivatives of the functions of matrix-densities.R, as cell_rule() takes them. Those of a density
# are of its logarithm. Counts have none.

normal_slopes <- function(x, mean, sd) {
  z <- (x - mean) / sd
  list(function() -z / sd, function() z / sd, function() (z^2 - 1) / sd)
}

poisson_slopes <- function(x, lambda) list(NULL, function() chain(x, 1 / lambda) - 1)

binomial_slopes <- function(x, size, prob) {
  list(NULL, NULL, function() chain(x, 1 / prob) - chain(size - x, 1 / (1 - prob)))
}

gamma_slopes <- function(x, shape, scale) {
  list(
    function() chain(shape - 1, 1 / x) - 1 / scale,
    function() log(x / scale) - digamma(shape),
    function() (x / scale - shape) / scale
  )
}

poisson_edges <- function(x, lambda) list(NULL, function() (lambda == 0) * (x == 1))

binomial_edges <- function(x, size, prob) {
  list(NULL, NULL, function() size * ((prob == 0) * (x == 1) - (prob == 1) * (x == size - 1)))
}

gamma_edges <- function(x, shape, scale) {
  list(function() chain((x == 0) * (shape == 2), 1 / scale^2), NULL, NULL)
}

student_slopes <- function(x, df) {
  # Written so that infinite `df` gives the normal's slopes.
  weight <- (1 + 1 / df) / (1 + x^2 / df)
  list(
    function() -weight * x,
    function() {
      by_constant <- ifelse(is.finite(df), digamma((df + 1) / 2) - digamma(df / 2), 0)
      (by_constant - log1p(x^2 / df) + (weight * x^2 - 1) / df) / 2
    }
  )
}

# `side` is -1 for the upper tail. `log_divisor` is the result if that is a logarithm, or else 0.
probability_slopes <- function(side, log_density, log_divisor, q, centre, scale, far_ratio) {
  z <- (q - centre) / scale
  ratio <- exp(log_density(z) - log_divisor)
  # Far into a tail, the two logarithms cancel.
  is_far <- if (!is.null(far_ratio)) side * z < -far_score
  if (any(is_far, na.rm = TRUE)) ratio <- ifelse(is_far, far_ratio(-side * z), ratio)
  by_q <- side * ratio / scale
  list(function() by_q, function() -by_q, function() chain(by_q, -z))
}

far_score <- 50

# The reciprocal of Mills's ratio, by its asymptotic series.
far_normal_ratio <- function(z) z + (1 - (2 - (10 - 74 / z^2) / z^2) / z^2) / z

bessel_slopes <- function(result, x, nu, scaled) {
  list(
    function() (scaled - abs(nu) / x) * result - besselK(x, abs(nu) - 1, scaled),
    function() map_anywhere("besselK by nu", list(x = x, nu = nu, expon.scaled = scaled))
  )
}

# A family's distribution when eta is itself normal: moments, probabilities and quantiles. A `law`
# is a family's definition, with its `link` and the `value` of its parameter.

# Gauss-Legendre, on 0 to 1.
legendre_rule <- local({
  k <- 1:15
  band <- matrix(0, 16, 16)
  band[cbind(k + 1, k)] <- k / sqrt(4 * k^2 - 1)
  parts <- eigen(band, symmetric = TRUE)
  list(nodes = (parts$values + 1) / 2, weights = parts$vectors[1, ]^2)
})

# The expectation of `integrand(eta)` for each row. It may turn sharply, within a few times `width`
# of `centre`, so the panels are cut there as well as at the normal's own mean.
normal_expectation <- function(integrand, mean, variance, centre, width) {
  sd <- pmax.int(sqrt(variance), 1e-150)
  within <- function(eta) pmin.int(pmax.int((eta - mean) / sd, -8.5), 8.5)
  sharp <- lapply(c(-6, 0, 6), function(k) within(centre + k * width))
  cuts <- list(
    -8.5, pmin.int(sharp[[1]], 0), pmin.int(pmax.int(sharp[[1]], 0), sharp[[2]]),
    pmin.int(pmax.int(sharp[[2]], 0), sharp[[3]]), pmax.int(sharp[[3]], 0), 8.5
  )
  total <- mass <- double(length(mean))
  for (panel in 1:5) {
    span <- cuts[[panel + 1]] - cuts[[panel]]
    for (k in if (!all(span %in% 0)) seq_along(legendre_rule$nodes)) {
      z <- cuts[[panel]] + span * legendre_rule$nodes[[k]]
      weight <- span * legendre_rule$weights[[k]] * exp(-z^2 / 2)
      total <- total + weight * integrand(mean + sd * z)
      mass <- mass + weight
    }
  }
  total / mass
}

# The mean and variance of the response's mean.
link_moments <- function(link, mean, variance) {
  if (!is.null(link$moments)) {
    return(link$moments(mean, variance))
  }
  first <- normal_expectation(link$from, mean, variance, 0, 1)
  squares <- normal_expectation(function(eta) (link$from(eta) - first)^2, mean, variance, 0, 1)
  list(mean = first, variance = squares)
}

# The chance of y or less.
mixture_cdf <- function(law, y, size, mean, variance) {
  possible <- ifelse(law$accepts(y), y, y + law$spacing(size))
  centre <- law$start(possible, size)
  width <- 1 / sqrt(law$slopes(possible, size, centre, law$value)$curvature)
  normal_expectation(function(eta) law$cdf(y, size, eta, law$value), mean, variance, centre, width)
}

# By bisection. The mixture's quantile lies between those of the family at two ends of eta.
mixture_quantile <- function(law, p, size, mean, variance) {
  end <- function(p, side) {
    tail <- if (side < 0) p / 2 else (1 - p) / 2
    eta <- mean - side * stats::qnorm(tail) * sqrt(variance)
    # A mean beyond these would overflow R's search for a quantile.
    if (identical(law$link$from, exp)) eta <- pmin.int(pmax.int(eta, -600), 600)
    law$quantile(if (side < 0) tail else 1 - tail, size, eta, law$value)
  }
  spacing <- law$spacing(size)
  is_lattice <- any(spacing > 0, na.rm = TRUE)
  from <- function(k, rows) if (is_lattice) k * spacing[rows] else law$link$from(k)
  to <- function(y) if (is_lattice) round(y / spacing) else pmax.int(law$link$to(y), -1e300)
  low <- to(end(p, -1)) - is_lattice
  high <- to(end(p, 1))
  if (!is_lattice && !identical(law$link$from, identity)) low <- pmax.int(low, -700)
  enough <- if (is_lattice) pmax.int(1, 1e-12 * low) else 1e-7 * (high - low)
  for (round in 1:100) {
    rows <- which(high - low > enough)
    if (length(rows) == 0) break
    middle <- (low[rows] + high[rows]) / 2
    if (is_lattice) {
      # The ends may be orders of magnitude apart.
      middle <- floor(sqrt(low[rows] + 2) * sqrt(high[rows] + 2)) - 2
      middle <- pmin.int(pmax.int(middle, low[rows] + 1), high[rows] - 1)
    }
    reached <- mixture_cdf(law, from(middle, rows), size[rows], mean[rows], variance[rows]) >= p
    high[rows[reached]] <- middle[reached]
    low[rows[!reached]] <- middle[!reached]
  }
  from(high, seq_along(high))
}

# The mean and standard deviation of an observation, and those of its linear predictor.
mixture_moments <- function(law, moments) {
  means <- link_moments(law$link, moments$mean, moments$variance)
  noise <- normal_expectation(
    function(eta) law$variance(law$link$from(eta), law$value), moments$mean, moments$variance, 0, 1
  )
  noise <- noise * law_dispersion(law) * law$inflation / moments$sizes
  list(
    mean = means$mean, sd = sqrt(means$variance + noise), link = moments$mean,
    link_sd = sqrt(moments$variance)
  )
}

# From a Fibonacci lattice of quantiles of eta and of the family, which is good to about 1%.
mixture_crps <- function(law, y, moments) {
  count <- 987
  ranks <- (seq_len(count) - 0.5) / count
  others <- ((610 * seq_len(count)) %% count + 0.5) / count
  vapply(seq_along(y), function(row) {
    eta <- moments$mean[[row]] + sqrt(moments$variance[[row]]) * stats::qnorm(ranks)
    values <- sort(law$quantile(others, moments$sizes[[row]], eta, law$value), na.last = TRUE)
    mean(abs(values - y[[row]]) - (2 * ranks - 1) * values)
  }, 0)
}

# A new observation's distribution: the family's, mixed over the marginals of its linear predictor
# (R/marginals.R). Those also have the rows' `row_sizes`.

# Gauss-Legendre, on 0 to 1.
legendre_rule <- local({
  k <- 1:15
  band <- matrix(0, 16, 16)
  band[cbind(k + 1, k)] <- k / sqrt(4 * k^2 - 1)
  parts <- eigen(band, symmetric = TRUE)
  list(nodes = (parts$values + 1) / 2, weights = parts$vectors[1, ]^2)
})

# The expectation of a bounded `integrand(eta)` for each row, over its normal scores. It may turn
# sharply, within a few times `width` of `centre`, so the panels are cut there and at the median.
marginal_expectation <- function(integrand, marginals, centre, width) {
  within <- function(eta) pmin.int(pmax.int(marginal_scores(marginals, eta), -8.5), 8.5)
  sharp <- lapply(c(-6, 0, 6), function(k) within(centre + k * width))
  cuts <- list(
    -8.5, pmin.int(sharp[[1]], 0), pmin.int(pmax.int(sharp[[1]], 0), sharp[[2]]),
    pmin.int(pmax.int(sharp[[2]], 0), sharp[[3]]), pmax.int(sharp[[3]], 0), 8.5
  )
  total <- mass <- double(length(marginals$mean))
  for (panel in 1:5) {
    span <- cuts[[panel + 1]] - cuts[[panel]]
    for (k in if (!all(span %in% 0)) seq_along(legendre_rule$nodes)) {
      z <- cuts[[panel]] + span * legendre_rule$nodes[[k]]
      weight <- span * legendre_rule$weights[[k]] * exp(-z^2 / 2)
      total <- total + weight * integrand(marginal_quantiles(marginals, z))
      mass <- mass + weight
    }
  }
  total / mass
}

lattice_spacing <- function(law, row_size) law$spacing / row_size^isTRUE(law$is_sized)

# The chance of y or less.
mixture_cdf <- function(law, y, marginals) {
  row_size <- marginals$row_sizes
  if (length(y) == 0) {
    return(double())
  }
  possible <- ifelse(law$accepts(y), y, y + lattice_spacing(law, row_size))
  centre <- law$peak(possible, row_size)
  centre[is.na(centre)] <- 0
  marginal_expectation(
    function(eta) law$cdf(y, row_size, ordinary_eta(law, eta)), marginals, centre,
    law$width(possible, row_size, centre)
  )
}

# The mean of a `power` of the density of each y, in rows of these sizes.
mixture_density <- function(law, y, row_size, marginals, power = 1) {
  centre <- law$peak(y, row_size)
  marginal_expectation(
    function(eta) exp(power * law$log_density(y, row_size, ordinary_eta(law, eta))), marginals,
    centre,
    law$width(y, row_size, centre)
  )
}

# An exponential beyond these would overflow R's search for a quantile.
ordinary_eta <- function(law, eta) {
  if (law$link$growth != 0) pmin.int(pmax.int(eta, -600), 600) else eta
}

# By bisection. The mixture's quantile lies between the family's at two ends of eta.
mixture_quantile <- function(law, p, marginals) {
  row_size <- marginals$row_sizes
  p <- rep_len(p, length(marginals$mean))
  ends <- function(tail, chance) {
    lapply(c(-1, 1), function(side) {
      eta <- marginal_quantiles(marginals, side * stats::qnorm(tail))
      law$quantile(chance, row_size, ordinary_eta(law, eta))
    })
  }
  is_lattice <- law$spacing > 0
  spacing <- if (is_lattice) lattice_spacing(law, row_size) else 1 + 0 * row_size
  low <- do.call(pmin.int, ends(p / 2, p / 2)) / spacing
  high <- pmin.int(do.call(pmax.int, ends((1 - p) / 2, (1 + p) / 2)) / spacing, 1e300)
  if (is_lattice) {
    low <- round(low) - 1
    high <- round(high)
  }
  # An amount may be zero with a chance of its own.
  rows <- which(low == 0 & !is_lattice)
  high[rows[mixture_cdf(law, low[rows], marginal_rows(marginals, rows)) >= p[rows]]] <- 0
  # Where the ends are not negative they may be orders of magnitude apart.
  shift <- if (is_lattice) 2 else 1e-300
  span <- high - low
  for (round in 1:100) {
    enough <- 1e-7 * pmin.int(span, ifelse(low >= 0, high, Inf))
    rows <- which(high - low > if (is_lattice) pmax.int(1, 1e-12 * low) else enough)
    if (length(rows) == 0) break
    from <- low[rows]
    to <- high[rows]
    middle <- ifelse(
      from + shift > 0, sqrt(abs(from + shift)) * sqrt(abs(to + shift)) - shift, (from + to) / 2
    )
    if (is_lattice) middle <- pmin.int(pmax.int(floor(middle), from + 1), to - 1)
    reached <- mixture_cdf(law, middle * spacing[rows], marginal_rows(marginals, rows)) >= p[rows]
    high[rows[reached]] <- middle[reached]
    low[rows[!reached]] <- middle[!reached]
  }
  high * spacing
}

# What mixture_moments(), and the others here, need of their marginals.
predictive_parts <- c("response", "noise", "quantiles")

# The mean and standard deviation of an observation, and those of its linear predictor.
mixture_moments <- function(law, marginals) {
  noise <- marginals$noise * law$dispersion * law$inflation /
    (if (law$is_sized) marginals$row_sizes else 1)
  list(
    mean = marginals$response_mean, sd = sqrt(marginals$response_variance + noise),
    link = marginals$mean, link_sd = sqrt(marginals$variance)
  )
}

# Two sets of chances that fill the unit square evenly.
fibonacci_lattice <- local({
  count <- 987
  list(
    first = (seq_len(count) - 0.5) / count, second = ((610 * seq_len(count)) %% count + 0.5) / count
  )
})

# From that lattice of quantiles of eta and of the family, which is good to about 1%. The response
# is zero unless it is `present`, which has this chance.
mixture_crps <- function(law, y, marginals, present = 1 + 0 * y) {
  ranks <- fibonacci_lattice$first
  vapply(seq_along(y), function(row) {
    own <- marginal_rows(marginals, row)
    eta <- marginal_quantiles(own, stats::qnorm(ranks))
    chances <- 1 - (1 - fibonacci_lattice$second) / present[[row]]
    values <- law$quantile(pmax.int(chances, 0), own$row_sizes, eta)
    values <- sort(replace(values, which(chances <= 0), 0), na.last = TRUE)
    mean(abs(values - y[[row]]) - (2 * ranks - 1) * values)
  }, 0)
}

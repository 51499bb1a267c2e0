# A survey index of Pacific cod from start to end, with a field for each year, by Tweedie and by
# delta. Its totals are held against MCMC at the same parameters, and its time against sdmTMB's
# under the Rscript that PEER_RSCRIPT names, if any.
#   Rscript bench/survey.R DATA [tweedie] [delta] [mcmc]
source("bench/common.R")
tows <- transform(read_data(arguments[[1]], "pcod"), fyear = factor(year))
cells <- read_data(arguments[[1]], "qcs_grid")
years <- sort(unique(tows$year))
grid <- transform(merge(cells, data.frame(year = years)), fyear = factor(year))
cell_area <- 4

# Means over Hamiltonian Monte Carlo draws, for each cell of one year. The year's level has a flat
# prior. `density(eta)` gives the rows' log likelihoods, their `slope` and their `curvature`, and
# `expected(mean, variance)` the response's mean under a normal.
mcmc_means <- function(rows, part, density, expected, chains = 50, moves = 100) {
  theta <- coef(part, "covariance")
  between <- function(a, b) {
    distance <- sqrt(outer(a$X, b$X, "-")^2 + outer(a$Y, b$Y, "-")^2)
    theta[[1]]^2 * exp(-distance / theta[[2]]) + 1e4
  }
  precision <- solve(between(rows, rows))
  mode <- double(nrow(rows))
  for (step in 1:100) {
    at <- density(mode)
    root <- chol(precision + diag(at$curvature))
    move <- drop(chol2inv(root) %*% (at$slope - precision %*% mode))
    mode <- mode + move / max(1, abs(move))
  }
  state_at <- function(z) {
    eta <- mode + backsolve(root, z)
    at <- density(eta)
    pull <- precision %*% eta
    slope <- backsolve(root, at$slope - pull, transpose = TRUE)
    list(eta = eta, value = colSums(at$value - eta * pull / 2), slope = slope)
  }
  z <- matrix(stats::rnorm(length(mode) * chains, sd = 0.3), ncol = chains)
  draws <- NULL
  for (move in seq_len(moves)) {
    start <- end <- state_at(z)
    first <- momentum <- array(stats::rnorm(length(z)), dim(z))
    proposed <- z
    step <- stats::runif(1, 0.1, 0.2)
    for (leap in 1:10) {
      momentum <- momentum + step / 2 * end$slope
      proposed <- proposed + step * momentum
      end <- state_at(proposed)
      momentum <- momentum + step / 2 * end$slope
    }
    gain <- end$value - start$value + colSums(first^2 - momentum^2) / 2
    taken <- which(log(stats::runif(chains)) < gain)
    z[, taken] <- proposed[, taken]
    if (move > 20 && move %% 2 == 0) draws <- cbind(draws, state_at(z)$eta)
  }
  cross <- between(cells, rows)
  weights <- cross %*% precision
  rowMeans(expected(weights %*% draws, theta[[1]]^2 + 1e4 - rowSums(weights * cross)))
}

lognormal_mean <- function(mean, variance) exp(mean + variance / 2)

# By the three-point rule of Gauss and Hermite.
logistic_mean <- function(mean, variance) {
  reach <- sqrt(3 * variance)
  (stats::plogis(mean - reach) + 4 * stats::plogis(mean) + stats::plogis(mean + reach)) / 6
}

# A Gamma is the Tweedie of power 2.
amount_density <- function(y, power, phi) {
  function(eta) {
    seen <- y * exp((1 - power) * eta) / phi
    due <- exp((2 - power) * eta) / phi
    list(
      value = seen / (1 - power) - if (power == 2) eta / phi else due / (2 - power),
      slope = seen - due, curvature = (power - 1) * seen + (2 - power) * due
    )
  }
}

true_means <- list(
  tweedie = function(fit, rows) {
    density <- amount_density(rows$density, coef(fit)[["power"]], coef(fit)[["phi"]])
    mcmc_means(rows, fit, density, lognormal_mean)
  },
  delta = function(fit, rows) {
    presence <- function(eta) {
      chance <- stats::plogis(eta)
      list(
        value = rows$present * eta - log1p(exp(eta)), slope = rows$present - chance,
        curvature = chance * (1 - chance)
      )
    }
    caught <- rows[rows$density > 0, ]
    amount <- amount_density(caught$density, 2, 1 / coef(fit)[["positive.shape"]])
    mcmc_means(rows, gp_part(fit, "presence"), presence, logistic_mean) *
      mcmc_means(caught, gp_part(fit, "positive"), amount, lognormal_mean)
  }
)

for (name in intersect(arguments, names(true_means))) {
  covariance <- cov_exponential(columns = c("X", "Y"), ard = FALSE) * cov_group(columns = "fyear")
  fitting <- system.time(fit <- gp_fit(
    density ~ X + Y + fyear, tows, covariance,
    trend = ~ 0 + fyear, family = if (name == "tweedie") gp_tweedie() else gp_delta()
  ))
  totalling <- system.time(index <- gp_total(fit, grid, by = year, area = cell_area))
  cat(sprintf("%s: fit %.1f s, totals %.1f s\n", name, fitting[[3]], totalling[[3]]))
  print(coef(fit))
  if ("mcmc" %in% arguments) {
    set.seed(1)
    means <- lapply(split(tows, tows$year), true_means[[name]], fit = fit)
    index$over_mcmc <- index$total / (cell_area * vapply(means, sum, 0))
  }
  print(index, digits = 4)
  peer <- Sys.getenv("PEER_RSCRIPT")
  if (nzchar(peer)) system2(peer, shQuote(c("bench/survey-peer.R", arguments[[1]], name)))
}

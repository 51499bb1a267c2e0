# Whether a survey's totals are right, with every parameter estimated. Catches at pcod's tows of
# three years are drawn from the Tweedie model that bench/survey.R fits, with a known total.
#   Rscript bench/survey-coverage.R DATA SURVEYS
source("bench/common.R")
years <- 2003:2005
tows <- transform(subset(read_data(arguments[[1]], "pcod"), year %in% years), fyear = factor(year))
set.seed(1)
cells <- read_data(arguments[[1]], "qcs_grid")
cells <- cells[sample(nrow(cells), 700), c("X", "Y")]
grid <- transform(merge(cells, data.frame(year = years)), fyear = factor(year))
roots <- lapply(split(tows[c("X", "Y")], tows$year), function(own) {
  distances <- as.matrix(stats::dist(rbind(own, cells)))
  chol(2.18^2 * exp(-distances / 10) + diag(1e-8, nrow(distances)))
})

catches <- function(means, power = 1.33, phi = 9) {
  counts <- stats::rpois(length(means), means^(2 - power) / (phi * (2 - power)))
  scales <- phi * (power - 1) * means^(power - 1)
  stats::rgamma(length(means), counts * (2 - power) / (power - 1), scale = scales)
}

survey <- function(seed) {
  set.seed(seed)
  truth <- double(length(years))
  for (k in seq_along(years)) {
    own <- which(tows$year == years[[k]])
    means <- exp(1.8 + drop(crossprod(roots[[k]], stats::rnorm(nrow(roots[[k]])))))
    truth[[k]] <- sum(means[-seq_along(own)])
    tows$density[own] <- catches(means[seq_along(own)])
  }
  covariance <- cov_exponential(columns = c("X", "Y"), ard = FALSE) * cov_group(columns = "fyear")
  fit <- gp_fit(
    density ~ X + Y + fyear, tows, covariance, trend = ~ 0 + fyear, family = gp_tweedie()
  )
  cbind(gp_total(fit, grid, by = "year"), truth)
}

found <- do.call(rbind, lapply(seq_len(as.integer(arguments[[2]])), survey))
ratios <- found$truth / found$total
cat(sprintf(
  "the truth is %.2f times the total, with an error of %.2f; 95%% limits cover %d of %d\n",
  mean(ratios), stats::sd(ratios) / sqrt(length(ratios)),
  sum(found$lower < found$truth & found$truth < found$upper), nrow(found)
))

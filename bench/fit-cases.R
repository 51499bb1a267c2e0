# Checks gp_fit against values that were found without gpugp, on data too large for the tests.
#
#   Rscript bench/fit-cases.R <data folder> [co2] [pol] [kin40k] [satellite] [argo]
#
# With no names, it runs them all. The satellite case needs about 50 GB of device memory.
source("bench/common.R")
if (length(arguments) < 1) stop("Give the data folder.")
folder <- arguments[[1]]

report <- function(what, value, expected, ok) {
  cat(sprintf("%-42s %17.9f %17.9f %s\n", what, value, expected, if (ok) "ok" else "FAILED"))
  ok
}

agrees <- function(what, value, expected, within) {
  report(what, value, expected, abs(value - expected) <= within)
}

fit_known <- function(known, formula, data) {
  gp_fit(formula, data, known$covariance, ~0, noise_sd = known$noise_sd, optimize = FALSE)
}

standardised_case <- function(name) {
  known <- known_cases[[name]]
  fit <- fit_known(known, y ~ ., data.frame(standardised_data(folder, name)))
  agrees(paste0(name, ": log likelihood"), c(logLik(fit)), known$loglik, 1e-8 * abs(known$loglik))
}

cases <- list(
  co2 = function() {
    data <- read_data(folder, "co2_monthly")
    data$co2 <- data$co2 - mean(data$co2)
    seasons <- cov_periodic(1, 1.3, period = 1, fixed = "period")
    covariance <- cov_gaussian(66, 67) + cov_gaussian(2.4, 90) * seasons +
      cov_rational(0.66, 1.2, alpha = 0.78) + cov_gaussian(0.18, 0.134)
    given <- gp_fit(co2 ~ t, data, covariance, ~0, noise_sd = 0.19, optimize = FALSE)
    best <- c(logLik(update(given, optimize = TRUE)))
    c(
      agrees("co2: log likelihood", c(logLik(given)), -117.0226374, 1e-5),
      report("co2: optimised, at least scikit-learn's", best, -115.050, best >= -115.0505)
    )
  },
  pol = function() standardised_case("pol"),
  kin40k = function() standardised_case("kin40k"),
  satellite = function() {
    data <- read_data(folder, "satellite")
    data$temp <- data$temp - mean(data$temp[data$train == 1])
    fit <- fit_known(known_cases$satellite, temp ~ cbind(lon, lat), data[data$train == 1, ])
    test <- data[data$train == 0, ]
    c(
      agrees("satellite: log likelihood", c(logLik(fit)), known_cases$satellite$loglik, 1e-3),
      agrees("satellite: test RMSE", sqrt(mean((predict(fit, test) - test$temp)^2)), 1.698262, 1e-6)
    )
  },
  # Repeated places, days near 736,000 and longitudes past 360 must make no difference.
  argo = function() {
    data <- read_data(folder, "argo2016")[seq(1, 32436, by = 16), ]
    fit <- gp_fit(temp100 ~ sphere(lon, lat) + day, data, cov_exponential())
    data$lon <- data$lon %% 360
    data$day <- data$day - min(data$day)
    agrees("argo: as with plain coordinates", c(logLik(fit)), c(logLik(update(fit))), 1e-4)
  }
)

chosen <- names(cases)
if (length(arguments) > 1) chosen <- match.arg(arguments[-1], chosen, several.ok = TRUE)
passed <- unlist(lapply(cases[chosen], function(case) case()))
quit(status = as.integer(!all(passed)))

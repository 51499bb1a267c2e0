# Whether limits and posteriors are right, on draws from the model.
#   Rscript bench/calibration.R JOB [REPETITIONS]
#   coverage  of 95% limits for the process, with 10, 20 and 40 rows of 1 and 3 inputs
#   gaussian, poisson, binomial  simulation-based calibration of gp_sample() (Talts et al. 2018)
#   speed     4,000 draws, and the first limits, for 50 rows
source("bench/common.R")
repetitions <- as.integer(c(arguments[-1], 200)[[1]])
options(gpugp.threads = 1)
repeated <- function(work) {
  do.call(rbind, parallel::mclapply(seq_len(repetitions), function(seed) {
    set.seed(seed)
    suppressWarnings(work())
  }))
}

process_at <- function(x, sigma, lengthscale) {
  k <- as.matrix(gp_cov(cov_matern52(sigma, lengthscale), x)) + diag(1e-10 * sigma^2, nrow(x))
  drop(crossprod(chol(k), stats::rnorm(nrow(x))))
}

coverage <- function() {
  gpu_use("cpu")
  for (inputs in c(1, 3)) {
    for (rows in c(10, 20, 40)) {
      found <- repeated(function() {
        data <- as.data.frame(matrix(stats::runif((rows + 50) * inputs), ncol = inputs))
        truth <- process_at(data, 1, 0.3 * sqrt(inputs))
        own <- seq_len(rows)
        fit <- gp_fit(y ~ ., cbind(data, y = truth + stats::rnorm(truth, sd = 0.2))[own, ])
        vapply(c("uncertain", "known"), FUN.VALUE = 0, function(parameters) {
          limits <- predict(fit, data, interval = "confidence", parameters = parameters)[-own, ]
          mean(limits[, "lwr"] < truth[-own] & truth[-own] < limits[, "upr"])
        })
      })
      cat(sprintf(
        "%d inputs, %d rows: %.3f (error %.3f); with parameters known %.3f\n", inputs, rows,
        mean(found[, 1]), stats::sd(found[, 1]) / sqrt(repetitions), mean(found[, 2])
      ))
    }
  }
}

# If the draws are the posterior's, the truth's rank among them is uniform.
calibration <- function(family) {
  gpu_use("cpu")
  centres <- c(sigma = 0, lengthscale = -1.5, noise_sd = if (family == "gaussian") -1)
  prior <- lapply(centres, function(centre) ~ dlnorm(centre, 0.5))
  ranks <- repeated(function() {
    truth <- exp(stats::rnorm(centres, centres, 0.5))
    data <- data.frame(x = stats::runif(30))
    eta <- process_at(data, truth[[1]], truth[[2]])
    data$y <- switch(family,
      gaussian = stats::rnorm(eta, eta, truth[[3]]),
      poisson = stats::rpois(eta, exp(eta)),
      binomial = stats::rbinom(eta, 1, stats::plogis(eta))
    )
    fit <- gp_fit(y ~ x, data, trend = ~0, family = family, prior = prior)
    rowMeans(t(as.matrix(gp_sample(fit, 400))) < truth)
  })
  for (name in colnames(ranks)) {
    counts <- tabulate(pmin(floor(5 * ranks[, name]), 4) + 1, 5)
    cat(sprintf("%s: %s; p = %.2f\n", name, toString(counts), stats::chisq.test(counts)$p.value))
  }
}

speed <- function() {
  gpu_use("cpu")
  fit <- gp_fit(dist ~ speed, cars)
  limits <- system.time(predict(fit, cars, interval = "confidence"))[["elapsed"]]
  taken <- system.time(draws <- gp_sample(fit, seed = 1))[["elapsed"]]
  cat(
    sprintf("Limits %.3f s; draws %.2f s, of effective size %.0f\n", limits, taken, min(draws$ess))
  )
  counted <- gp_fit(dist ~ speed, cars, family = stats::poisson)
  limits <- system.time(predict(counted, cars, interval = "confidence"))[["elapsed"]]
  cat(sprintf("Limits for counts %.3f s\n", limits))
}

switch(arguments[[1]],
  coverage = coverage(),
  speed = speed(),
  calibration(match.arg(arguments[[1]], c("gaussian", "poisson", "binomial")))
)

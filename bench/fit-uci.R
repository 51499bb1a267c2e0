# Fits pol and kin40k as Wang et al. (2019) did: a constant mean, a Matern 3/2, a random 64/16/20
# split whose middle part is unused here, and every column standardised on the training rows.
#
#   Rscript bench/fit-uci.R <data folder> [sets=pol,kin40k] [seeds=1,2,3] [models=shared,ard]
#                           [precision=double] [rows=<most training rows>]
source("bench/common.R")
if (length(arguments) < 1) stop("Give the data folder.")
settings <- list(
  sets = c("pol", "kin40k"), seeds = 1:3, models = c("shared", "ard"), precision = "double",
  rows = Inf
)
for (pair in strsplit(arguments[-1], "=")) {
  if (length(pair) != 2 || !pair[[1]] %in% names(settings)) stop("Unknown setting: ", pair[[1]])
  settings[[pair[[1]]]] <- strsplit(pair[[2]], ",")[[1]]
}
published <- data.frame(
  set = c("pol", "kin40k"), published_rmse = c(0.151, 0.099), published_nll = c(-0.180, -0.258)
)

split_rows <- function(data, seed) {
  set.seed(seed)
  order <- sample(nrow(data))
  train <- utils::head(order, min(0.64 * nrow(data), as.double(settings$rows)))
  scaled <- data.frame(scale(data, colMeans(data[train, ]), vapply(data[train, ], stats::sd, 0)))
  list(train = scaled[train, ], test = scaled[utils::tail(order, 0.2 * nrow(data)), ])
}

run_one <- function(parts, model) {
  covariance <- cov_matern32(ard = match.arg(model, c("shared", "ard")) == "ard")
  seconds <- system.time(
    fit <- gp_fit(y ~ ., parts$train, covariance, precision = settings$precision)
  )[["elapsed"]]
  predicting <- system.time(predicted <- predict(fit, parts$test, se.fit = TRUE))[["elapsed"]]
  spread <- sqrt(predicted$se.fit^2 + predicted$residual.scale^2)
  data.frame(
    rows = nobs(fit), seconds = seconds, evaluations = fit$search$evaluations,
    predicting = predicting, loglik = c(logLik(fit)),
    rmse = sqrt(mean((predicted$fit - parts$test$y)^2)),
    nll = -mean(stats::dnorm(parts$test$y, predicted$fit, spread, log = TRUE))
  )
}

options(warn = 1, width = 120)
cat("Device:", gpu_device(), " Precision:", settings$precision, "\n")
results <- NULL
for (set in settings$sets) {
  data <- read_data(arguments[[1]], set)
  for (seed in as.integer(settings$seeds)) {
    for (model in settings$models) {
      result <- cbind(set, model, seed, run_one(split_rows(data, seed), model))
      cat(paste(names(result), format(result, digits = 5)), "\n")
      results <- rbind(results, result)
    }
  }
}
means <- stats::aggregate(cbind(seconds, evaluations, rmse, nll) ~ set + model, results, mean)
means$slowest <- stats::aggregate(seconds ~ set + model, results, max)$seconds
cat("\nMeans over the seeds\n")
print(merge(means, published), digits = 4, row.names = FALSE)

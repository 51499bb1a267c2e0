# What an acquisition function asks of a small fit, on the CPU.   Rscript bench/posterior.R
source("bench/common.R")
gpu_use("cpu")

data <- as.data.frame(headline_data(60, 2))
fit <- gp_fit(y ~ x.1 + x.2, data)
points <- list(`a vector` = c(0.1, 0.2), `a data frame` = data.frame(x.1 = 0.1, x.2 = 0.2))
for (name in names(points)) {
  ms <- time_ms(function(run) for (k in 1:100) gp_posterior(fit, points[[name]], gradient = TRUE))
  cat(sprintf("gp_posterior(gradient = TRUE) at one point, as %s: %.2f ms\n", name, ms / 100))
}

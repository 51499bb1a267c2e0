# Fits a quarter of the cells of datasets::volcano with optim(), predicts the rest, and fails if the
# answers are not the known ones.
library(gpugp)

cells <- 10 * as.matrix(expand.grid(north = seq_len(nrow(volcano)), east = seq_len(ncol(volcano))))
train <- seq(1, length(volcano), by = 4)
height <- as.vector(volcano) - mean(volcano[train])

seconds <- system.time({
  objective <- gp_objective(cells[train, ], height[train], cov_matern52())
  best <- optim(objective$par, objective$fn, objective$gr, method = "BFGS")
})[["elapsed"]]
fitted <- objective$unpack(best$par)

k <- gp_cov(fitted$covariance, cells[train, ])
diag(k) <- diag(k) + fitted$noise_sd^2
lower <- gpu_chol(k)
weights <- backsolve(t(lower), forwardsolve(lower, height[train]))
predicted <- gp_cov(fitted$covariance, cells[-train, ], cells[train, ]) %*% weights
rmse <- sqrt(mean((predicted - height[-train])^2))

name <- if (gpu_device() == "cpu") "no GPU" else with(gpu_devices(), name[id == gpu_device()])
print(signif(exp(best$par), 4))
cat(sprintf("Log likelihood: %.3f\n", -best$value))
cat(sprintf("Held-out RMSE:  %.4f m\n", rmse))
cat(sprintf("Device:         %s (%s)\n", gpu_device(), name))
cat(sprintf("Time to fit:    %.1f s for %d points\n", seconds, length(train)))

# Found with base R alone.
known <- c(loglik = -2260.540, rmse = 0.7011)
if (!isTRUE(all(abs(c(-best$value, rmse) - known) < c(0.01, 0.001)))) {
  stop("WRONG: the answers should be ", known[["loglik"]], " and ", known[["rmse"]], " m.")
}
cat("Both answers are right.\n")

# The known likelihoods of pol and kin40k, and a whole BFGS fit of kin40k.
#   Rscript bench/cases.R DATA_FOLDER
source("bench/common.R")

standardised <- function(name, rows) {
  data <- scale(read_data(arguments[[1]], name)[seq_len(rows), ])
  list(x = data[, colnames(data) != "y"], y = data[, "y"])
}

reproduce <- function(name, data, expected) {
  value <- gp_loglik(data$x, data$y, cov_matern52(1, 3), 0.3, gradient = TRUE)
  difference <- max(abs(c(value, attr(value, "gradient")) / expected - 1))
  cat(sprintf("%s: %.8f; value and gradient within %.1e of the known\n", name, value, difference))
  stopifnot(difference < 1e-8)
}

pol <- standardised("pol", 15000)
reproduce("pol", pol, c(-2531.87507082, -1772.721908, 318.4462683, -26488.00232))
kin40k <- standardised("kin40k", 25600)
reproduce("kin40k", kin40k, c(-1712.67014238, 3044.408035, -1466.420666, -57277.34373))

seconds <- system.time({
  objective <- gp_objective(kin40k$x, kin40k$y, cov_matern52())
  best <- optim(objective$par, objective$fn, objective$gr, method = "BFGS")
})[["elapsed"]]
inside <- best$par > objective$lower & best$par < objective$upper
steepest <- max(abs(objective$gr(best$par)[inside])) / length(kin40k$y)
print(signif(exp(best$par), 4))
cat(sprintf(
  "BFGS: convergence %d in %.1f s (%d fn, %d gr), log likelihood %.3f, largest gradient %.1e n\n",
  best$convergence, seconds, best$counts[[1]], best$counts[[2]], -best$value, steepest
))
stopifnot(best$convergence == 0, steepest < 1e-4)

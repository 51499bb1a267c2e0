# The known likelihoods of pol and kin40k, and a whole BFGS fit of kin40k.
#   Rscript bench/cases.R DATA_FOLDER
source("bench/common.R")

reproduce <- function(name) {
  known <- known_cases[[name]]
  data <- standardised_data(arguments[[1]], name)
  x <- data[, colnames(data) != "y"]
  value <- gp_loglik(x, data[, "y"], known$covariance, known$noise_sd, gradient = TRUE)
  difference <- max(abs(c(value, attr(value, "gradient")) / c(known$loglik, known$gradient) - 1))
  cat(sprintf("%s: %.8f; value and gradient within %.1e of the known\n", name, value, difference))
  stopifnot(difference < 1e-8)
  invisible(list(x = x, y = data[, "y"]))
}

reproduce("pol")
kin40k <- reproduce("kin40k")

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

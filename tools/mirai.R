# Checks that a cluster from mirai gives the answers that no cluster does. mirai's clusters need
# R 4.4, so this is not among the tests: tools/conda runs it.
library(gpugp)
gpu_use("cpu")
set.seed(1)
data <- data.frame(east = runif(300), north = runif(300))
data$y <- sin(5 * data$east) + data$north + rnorm(300, sd = 0.1)

answers <- function(cluster) {
  sharded <- gp_loglik(
    data[1:2], data$y, cov_matern32(1, 0.5), 0.1,
    gradient = TRUE, method = "vecchia", cluster = cluster
  )
  set.seed(2)
  fit <- gp_fit(y ~ east + north, data, starts = 3, cluster = cluster)
  c(sharded, attr(sharded, "gradient"), logLik(fit))
}

cluster <- mirai::make_cluster(2)
stopifnot(abs(answers(cluster) / answers(NULL) - 1) < 1e-6)
mirai::stop_cluster(cluster)
refusal <- tryCatch(answers(cluster), gpugp_error = conditionMessage)
stopifnot(grepl("Make a new", refusal))
cat("A cluster from mirai", format(packageVersion("mirai")), "works until it is stopped.\n")

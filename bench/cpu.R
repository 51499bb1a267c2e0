# The headline job on the CPU back end, beside the same job in base R.   Rscript bench/cpu.R 2000
source("bench/common.R")
gpu_use("cpu")

base_job <- function(data, par) {
  p <- exp(par)
  last <- length(p)
  z <- t(t(data$x) / p[-c(1, last)])
  r <- sqrt(5 * pmax(outer(rowSums(z^2), rowSums(z^2), "+") - 2 * tcrossprod(z), 0))
  decay <- p[[1]]^2 * exp(-r)
  signal <- (1 + r + r^2 / 3) * decay
  root <- chol(`diag<-`(signal, diag(signal) + p[[last]]^2))
  inverse <- chol2inv(root)
  solved <- drop(inverse %*% data$y)
  weights <- tcrossprod(solved) - inverse
  by_distance <- weights * (1 + r) * decay * (5 / 3)
  -c(
    -sum(solved * data$y) / 2 - sum(log(diag(root))) - length(solved) * log(2 * pi) / 2,
    sum(weights * signal),
    colSums(z^2 * rowSums(by_distance)) - colSums(z * (by_distance %*% z)),
    p[[last]]^2 * sum(diag(weights))
  )
}

for (n in as.integer(arguments)) {
  data <- headline_data(n)
  objective <- headline_objective(data)
  ours <- c(objective$fn(objective$par), objective$gr(objective$par))
  stopifnot(max(abs(base_job(data, objective$par) / ours - 1)) < 1e-8)
  ms <- c(
    time_ms(headline_job(objective), 1),
    time_ms(function(run) base_job(data, objective$par + 0.01 * run), 1)
  )
  cat(sprintf("n = %d on the CPU: gpugp %.1f ms, base R %.1f ms\n", n, ms[[1]], ms[[2]]))
}

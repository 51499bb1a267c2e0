# The headline job on the CPU back end, beside the same job in base R.   Rscript bench/cpu.R 2000
# It runs with R's BLAS and with gpugp's own kernels, and says which of those the trial chose. To
# see the reference BLAS on Debian, put blas/libblas.so.3 and lapack/liblapack.so.3 in LD_PRELOAD.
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

with_product <- function(name, code) {
  Sys.setenv(GPUGP_CPU_PRODUCT = name)
  on.exit(Sys.unsetenv("GPUGP_CPU_PRODUCT"))
  code
}

square <- matrix(stats::rnorm(4e6), 2000)
rate <- 2 * 2000^3 / time_ms(function(run) square %*% square, 1) / 1e6
cat(
  sprintf(
    "R's own product runs at %.1f GFLOP/s; gpugp chose %s\n", rate, gpu_devices()$product[[1]]
  )
)

for (n in as.integer(arguments)) {
  data <- headline_data(n)
  objective <- headline_objective(data)
  expected <- base_job(data, objective$par)
  ms <- vapply(c("BLAS", "own"), FUN.VALUE = 0, function(name) {
    with_product(name, {
      taken <- time_ms(headline_job(objective), 1, leaves_garbage = FALSE)
      stopifnot(
        max(abs(expected / c(objective$fn(objective$par), objective$gr(objective$par)) - 1)) < 1e-8
      )
      taken
    })
  })
  cat(sprintf(
    "n = %d: with R's BLAS %.2f ms, with the kernels %.2f ms; base R %.1f ms\n", n, ms[[1]],
    ms[[2]], time_ms(function(run) base_job(data, objective$par + 0.01 * run), 1)
  ))
}

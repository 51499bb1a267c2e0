# Likelihoods written in ordinary R and differentiated by gpu_objective(), beside JAX.
#
#   Rscript bench/gradients.R exact 16384          the example of ?gpu_objective, with 8 scales
#   Rscript bench/gradients.R readme 256           the README's own likelihood, alone
#   Rscript bench/gradients.R sparse 200000 2048   Titsias's bound, by its inducing points too
#   Rscript bench/gradients.R small 50             overhead against base R, on the CPU
#
# A last argument "profile" gives the time of each kernel instead of JAX's.
source("bench/common.R")

exact_likelihood <- function(p, x, y) {
  k <- gp_cov(cov_matern52(exp(p$log_sigma), exp(p$log_scale)), x)
  diag(k) <- diag(k) + exp(2 * p$log_noise)
  r <- chol(k)
  sum(log(diag(r))) + sum(backsolve(r, y, transpose = TRUE)^2) / 2
}

sparse_bound <- function(p, x, y) {
  covariance <- cov_matern52(exp(p$log_sigma), exp(p$log_scale))
  noise <- exp(p$log_noise)
  kzz <- gp_cov(covariance, p$z)
  diag(kzz) <- diag(kzz) + 1e-6
  a <- forwardsolve(gpu_chol(kzz), gp_cov(covariance, p$z, x)) / noise
  gram <- tcrossprod(a)
  lost <- nrow(x) * exp(2 * p$log_sigma) / noise^2 - sum(diag(gram))
  diag(gram) <- diag(gram) + 1
  root <- gpu_chol(gram)
  projected <- forwardsolve(root, a %*% y) / noise
  sum(log(diag(root))) + nrow(x) * p$log_noise + (sum(y^2) / noise^2 - sum(projected^2) + lost) / 2
}

# `peer(path)` gives milliseconds, the value and the gradient, from the data in a file.
compare <- function(fn, par, data, peer, cells, unit) {
  is_profile <- "profile" %in% arguments
  if (!is_profile) {
    path <- tempfile()
    writeBin(c(data$x, data$y), path)
    theirs <- peer(path)
  }
  objective <- gpu_objective(fn, par, gpu_matrix(data$x), gpu_matrix(data$y))
  ours <- c(objective$fn(objective$par), objective$gr(objective$par))
  job <- headline_job(objective)
  ms <- time_ms(job)
  cat(sprintf("gpugp %.1f ms, peak %.2f %s cells\n", ms, gpu_memory()$peak / (8 * cells), unit))
  if (is_profile) {
    return(print_profile(gpu_profile(job(20))))
  }
  # The value, and the gradient by each parameter, on its own scale.
  part <- rep(0:length(par), c(1, lengths(par)))
  difference <- max(tapply(abs(theirs[-1] - ours), part, max) / tapply(abs(ours), part, max))
  cat(sprintf(
    "JAX %.1f ms, %.2f times ours; value and gradient differ by %.1e at most\n",
    theirs[[1]], theirs[[1]] / ms, difference
  ))
  stopifnot(difference < 1e-6)
}

run_exact <- function(n) {
  par <- list(log_sigma = 0, log_scale = double(8), log_noise = log(0.1) / 2)
  peer <- function(path) {
    found <- run_peers("jax", path, n, 8)$jax
    c(found[[1]], -found[[2]] - n * log(2 * pi) / 2, -found[-(1:2)])
  }
  compare(exact_likelihood, par, headline_data(n), peer, n^2, "n^2")
}

run_sparse <- function(n, m) {
  set.seed(1)
  x <- matrix(stats::runif(n * 8), n)
  data <- list(x = x, y = sin(6 * x[, 1]) + stats::rnorm(n, sd = 0.1))
  par <- list(log_sigma = 0, log_scale = double(8), log_noise = -1, z = x[seq_len(m), ])
  peer <- function(path) {
    line <- system2("python3", shQuote(c("bench/models.py", path, n, 8, m)), stdout = TRUE)
    as.double(strsplit(line, " ")[[1]][-1])
  }
  compare(sparse_bound, par, data, peer, as.double(n) * m, "n m")
}

run_readme <- function(n) {
  data <- headline_data(n, 2)
  deviance <- function(par, x, y) {
    k <- gp_cov(cov_matern52(exp(par[1]), exp(par[2])), x)
    diag(k) <- diag(k) + exp(2 * par[3])
    root <- chol(k)
    2 * sum(log(diag(root))) + sum(backsolve(root, y, transpose = TRUE)^2)
  }
  job <- headline_job(gpu_objective(deviance, c(0, -1, -2), data$x, data$y))
  cat(sprintf("gpugp %.2f ms\n", time_ms(job, leaves_garbage = FALSE)))
}

# One program, given an ordinary matrix and a gpu_matrix. The rounds alternate, and CPU time counts,
# so set OPENBLAS_NUM_THREADS=1: idle threads spin.
run_small <- function(n) {
  gpu_use("cpu")
  data <- headline_data(n, 2)
  likelihood <- function(p, distances, y) {
    r <- sqrt(5) * distances / exp(p[2])
    k <- exp(2 * p[1]) * (1 + r + r^2 / 3) * exp(-r)
    diag(k) <- diag(k) + exp(2 * p[3])
    root <- chol(k)
    sum(log(diag(root))) + sum(backsolve(root, y, transpose = TRUE)^2) / 2
  }
  in_base <- `environment<-`(likelihood, baseenv())
  distances <- unname(as.matrix(stats::dist(data$x)))
  placed <- gpu_matrix(distances)
  p <- c(0, 0, -1)
  jobs <- list(
    `base R` = function() in_base(p, distances, data$y),
    gpu_matrix = function() likelihood(p, placed, data$y),
    gpu_gradient = function() gpu_gradient(likelihood, p, placed, data$y)$value
  )
  for (job in jobs) stopifnot(all.equal(job(), jobs[[1]]()))
  microseconds <- function(job, count) {
    1e6 * sum(system.time(for (k in 1:count) job())[1:2]) / count
  }
  times <- apply(replicate(21, mapply(microseconds, jobs, c(2000, 800, 40))), 1, stats::median)
  writeLines(sprintf("%-12s %6.0f us, %.1f times base R", names(jobs), times, times / times[[1]]))
}

sizes <- as.list(as.integer(setdiff(arguments[-1], "profile")))
runs <- list(exact = run_exact, readme = run_readme, sparse = run_sparse, small = run_small)
do.call(runs[[arguments[[1]]]], sizes)

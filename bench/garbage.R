# The share of time in R's collector, for a loop that makes 100 times the memory limit in garbage.
#   Rscript bench/garbage.R N [LIMIT_IN_GIB]
source("bench/common.R")

n <- as.integer(arguments[[1]])
limit <- if (length(arguments) > 1) as.double(arguments[[2]]) * 2^30 else gpu_memory()$limit
options(gpugp.memory_limit = limit)
x <- gp_cov(cov_exponential(1, 1), runif(n), runif(n))
gpu_free(gpu_compute(x + 1))

invisible(gc.time(TRUE))
seconds <- system.time({
  before <- gc.time()[[3]]
  for (step in seq_len(100 * limit / (8 * n^2))) y <- gpu_compute(x + step)
  gpu_wait()
  collecting <- gc.time()[[3]] - before
})[["elapsed"]]
cat(sprintf(
  "%d matrices of %d^2 under a limit of %.2f GiB: %.1f s, %.1f%% of it in gc\n",
  step, n, limit / 2^30, seconds, 100 * collecting / seconds
))

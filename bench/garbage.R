# The share of time in R's collector, for loops that make 100 times the memory limit in garbage.
#   Rscript bench/garbage.R N [LIMIT_IN_GIB]
source("bench/common.R")

n <- as.integer(arguments[[1]])
limit <- if (length(arguments) > 1) as.double(arguments[[2]]) * 2^30 else gpu_memory()$limit
options(gpugp.memory_limit = limit)
count <- floor(100 * limit / (8 * n^2))
invisible(gc.time(TRUE))

report <- function(line, steps = count) {
  line <- substitute(line)
  frame <- list2env(list(x = gp_cov(cov_exponential(1, 1), runif(n), runif(n))))
  loop <- function(steps) eval(bquote(for (step in seq_len(.(steps))) .(line)), frame)
  loop(steps / count * 3)
  gpu_wait()
  seconds <- system.time({
    before <- gc.time()[[3]]
    loop(steps)
    gpu_wait()
    collecting <- gc.time()[[3]] - before
  })[["elapsed"]]
  cat(sprintf(
    "%-32s %6d steps at %d^2 under %.2f GiB: %5.2f s, %4.1f%% of it in gc\n",
    deparse(line), steps, n, limit / 2^30, seconds, 100 * collecting / seconds
  ))
}

report(y <- gpu_compute(x + step))
report(x <- gpu_compute(x + 1))
report(x <- x + 1, 24 * count) # which is computed about every 24 steps

# How long after Ctrl-C a long product stops and the device is free.   Rscript bench/interrupt.R N
source("bench/common.R")

small <- gp_cov(cov_exponential(1, 1), 1:3000)
invisible(sum(small %*% small))
x <- gp_cov(cov_exponential(1, 1), seq_len(as.integer(arguments[[1]])))
invisible(sum(x))

delay <- 2
system2("sh", c("-c", shQuote(paste("sleep", delay, "; kill -INT", Sys.getpid()))), wait = FALSE)
seconds <- system.time({
  outcome <- tryCatch(x %*% x %*% x, interrupt = function(condition) "interrupted")
  gpu_wait()
})[["elapsed"]]
stopifnot(identical(outcome, "interrupted"))
cat(sprintf("On %s, work stopped %.2f s after the interrupt.\n", gpu_device(), seconds - delay))

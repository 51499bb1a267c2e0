# Log likelihood and gradient (Matern 5/2, 8 length scales, sigma and noise) beside JAX and
# GPyTorch's Cholesky mode, on the same data.   Rscript bench/headline.R 16384
# One size a process, so that no library's cached memory stands in another's way.
source("bench/common.R")

n <- as.integer(arguments[[1]])
data <- headline_data(n)
path <- tempfile()
writeBin(c(data$x, data$y), path)
peers <- run_peers("jax", path, n, 8)
# GPyTorch needs 12 n^2 cells.
if (12 * 8 * n^2 < gpu_memory()$limit) peers <- c(peers, run_peers("gpytorch", path, n, 8))

objective <- headline_objective(data)
ours <- -c(objective$fn(objective$par), objective$gr(objective$par))
ms <- time_ms(headline_job(objective), leaves_garbage = FALSE)
cat(sprintf("n = %d: gpugp %.2f ms, peak %.3f n^2 cells\n", n, ms, gpu_memory()$peak / (8 * n^2)))
for (name in names(peers)) {
  difference <- max(abs(peers[[name]][-1] / ours - 1))
  cat(sprintf(
    "  %-8s %8.2f ms, %.2f times ours; value and gradient differ by %.1e at most\n",
    name, peers[[name]][[1]], peers[[name]][[1]] / ms, difference
  ))
  stopifnot(difference < 1e-8)
}

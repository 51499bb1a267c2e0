# Double precision from the 8-bit matrix units, beside the ordinary product. They are forced on
# every product, or with `auto` left to the trials.   Rscript bench/residues.R [N [auto] [profile]]
source("bench/common.R")

n <- if (length(arguments) > 0) as.integer(arguments[[1]]) else 16384
data <- headline_data(n)
job <- headline_job(headline_objective(data))

# First, so that the peak is this job's.
Sys.setenv(GPUGP_PRODUCT = if ("auto" %in% arguments) "auto" else "8-bit")
ms <- time_ms(job)
peak <- gpu_memory()$peak / (8 * n^2)
profile <- gpu_profile(ours <- job(20))
flops <- profile$gflops * profile$seconds
share <- sum(flops[profile$kernel == "product, 8-bit"]) / sum(flops, na.rm = TRUE)
Sys.setenv(GPUGP_PRODUCT = "ordinary")
ordinary_ms <- time_ms(job)
cat(sprintf(
  "Headline, n = %d: %.1f ms (ordinary %.1f), %.1f%% of flops in 8 bits, peak %.3f n^2 cells\n",
  n, ms, ordinary_ms, 100 * share, peak
))
cat(sprintf("  value and gradient differ by %.1e at most\n", max(abs(ours / job(20) - 1))))
moved <- profile$gbytes_per_second * profile$seconds
cat(sprintf(
  "  %.1f GB moved, %.1f of them by the 8-bit path\n", sum(moved, na.rm = TRUE),
  sum(moved[grepl("8-bit", profile$kernel)], na.rm = TRUE)
))
print_profile(profile)

size <- min(n, 16384)
a <- gp_cov(cov_exponential(1, 1), runif(size), runif(size))
b <- gp_cov(cov_exponential(1, 1), runif(size), runif(size))
expected <- gpu_compute(tcrossprod(a, b))
for (product in c("ordinary", "8-bit")) {
  Sys.setenv(GPUGP_PRODUCT = product)
  ms <- time_ms(function(run) gpu_free(gpu_compute(tcrossprod(a, b))), 1)
  cat(sprintf(
    "Product, n = %d, %-8s %6.2f ms, %.1f TFLOP/s; cells differ by %.1e at most\n",
    size, product, ms, 2 * size^3 / ms / 1e9, max(abs(tcrossprod(a, b) / expected - 1))
  ))
}
if ("profile" %in% arguments) print_profile(gpu_profile(gpu_compute(tcrossprod(a, b))))

# The headline job against n, on the device in use and on the CPU, and at awkward sizes.
#   Rscript bench/sizes.R [FILE.csv]     writes the times that bench/plot-sizes.R draws
source("bench/common.R")

headline_ms <- function(n, columns = 8, ...) {
  time_ms(headline_job(headline_objective(headline_data(n, columns), ...)), 0.5, FALSE)
}

gpu <- gpu_device()
times <- data.frame(n = 2^(5:15), gpu = NA, cpu = NA)
times$gpu <- vapply(times$n, headline_ms, 0)
gpu_use("cpu")
times$cpu[times$n <= 4096] <- vapply(times$n[times$n <= 4096], headline_ms, 0)
gpu_use(gpu)
print(times, digits = 3)
if (length(arguments) > 0) utils::write.csv(times, arguments[[1]], row.names = FALSE)

for (case in list(c(10007, 8, 10240), c(20011, 8, 20480), c(16384, 50, 16384))) {
  rate <- case[[1]]^3 / headline_ms(case[[1]], case[[2]]) / 1e9
  round_rate <- case[[3]]^3 / headline_ms(case[[3]]) / 1e9
  cat(sprintf(
    "n = %d with %d columns: %.1f TFLOP/s, %.0f%% of the rate at %d with 8\n",
    case[[1]], case[[2]], rate, 100 * rate / round_rate, case[[3]]
  ))
}
cat(sprintf("n = 16384 in single precision: %.1f ms\n", headline_ms(16384, precision = "single")))

first_result <- "library(gpugp); gp_loglik(1:999, 1:999, cov_matern52(1, 9), 1, gradient = TRUE)"
seconds <- replicate(4, {
  system.time(system2("Rscript", c("-e", shQuote(first_result)), stdout = FALSE))[["elapsed"]]
})
cat(sprintf("A new R process to its first result, and out again: %.2f s\n", median(seconds[-1])))

# What the benchmarks share. Run them from the repository's root, with gpugp installed.
suppressPackageStartupMessages(library(gpugp))

arguments <- commandArgs(trailingOnly = TRUE)

# The median of up to 9 runs of job(run), after one to warm up, in milliseconds. Garbage is
# collected outside the clock, so that each run finds its memory in the pool.
time_ms <- function(job, budget_seconds = 2) {
  times <- double()
  while (length(times) < 10 && (length(times) < 4 || sum(times[-1]) < budget_seconds)) {
    gc(full = FALSE)
    gpu_wait()
    start <- Sys.time()
    job(length(times))
    gpu_wait()
    times <- c(times, as.double(Sys.time() - start, units = "secs"))
  }
  1000 * stats::median(times[-1])
}

headline_data <- function(n, columns = 8) {
  set.seed(1)
  x <- matrix(stats::runif(n * columns, -1, 1), n)
  list(x = x, y = sin(rowSums(x)) + stats::rnorm(n, sd = 0.3))
}

headline_objective <- function(data, ...) {
  scales <- rep(sqrt(ncol(data$x) / 8), ncol(data$x))
  gp_objective(data$x, data$y, cov_matern52(1, scales), noise_sd = sqrt(0.1), ...)
}

# Each run has new parameters, so that no cache answers.
headline_job <- function(objective) {
  function(run) {
    par <- objective$par + 0.01 * (run + 1)
    c(objective$fn(par), objective$gr(par))
  }
}

# Runs bench/peers.py, and gives its lines as a list of numbers named by their first word.
run_peers <- function(...) {
  lines <- strsplit(system2("python3", shQuote(c("bench/peers.py", ...)), stdout = TRUE), " ")
  stats::setNames(lapply(lines, function(words) as.double(words[-1])), vapply(lines, `[[`, "", 1))
}

print_profile <- function(profile) {
  profile$ms <- 1000 * profile$seconds
  print(profile[c("kernel", "launches", "ms", "gflops", "gbytes_per_second")], digits = 4)
  cat("elapsed:", round(1000 * attr(profile, "elapsed"), 2), "ms\n\n")
}

read_data <- function(folder, name) utils::read.csv(file.path(folder, paste0(name, ".csv.gz")))

# What the benchmarks share. Run them from the repository's root, with gpugp installed.
suppressPackageStartupMessages(library(gpugp))

arguments <- commandArgs(trailingOnly = TRUE)

# The median of up to 9 runs of job(run), after one to warm up, in milliseconds. Garbage is
# collected outside the clock, so that each run finds its memory in the pool. That empties the
# processor's caches, which no peer's runs suffer, so a job that leaves no garbage goes without.
time_ms <- function(job, budget_seconds = 2, leaves_garbage = TRUE) {
  times <- double()
  while (length(times) < 10 && (length(times) < 4 || sum(times[-1]) < budget_seconds)) {
    if (leaves_garbage) gc(full = FALSE)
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

read_data <- function(folder, name) {
  path <- Filter(file.exists, file.path(folder, paste0(name, c(".csv.gz", ".csv"))))
  if (length(path) == 0) stop("There is no ", name, ".csv.gz in ", folder, ".")
  utils::read.csv(path[[1]])
}

# Waves with Cauchy frequencies add up to about an exponential process of length scale 0.05.
binary_data <- function(n) {
  set.seed(1)
  data <- data.frame(a = stats::runif(n), b = stats::runif(n))
  field <- 0
  for (wave in 1:100) {
    frequency <- stats::rnorm(2) / (0.05 * abs(stats::rnorm(1)))
    field <- field + cos(data$a * frequency[1] + data$b * frequency[2] + stats::runif(1, 0, 2 * pi))
  }
  cbind(data, y = stats::rbinom(n, 1, stats::plogis(field * sqrt(2 / 100))))
}

# The first rows of a set, with every column standardised.
standardised_data <- function(folder, name) {
  scale(utils::head(read_data(folder, name), known_cases[[name]]$rows))
}

# Exact log likelihoods with no trend, and their gradients, found without gpugp. The satellite's is
# of the training rows' centred temperatures.
known_cases <- list(
  pol = list(
    rows = 15000, covariance = cov_matern52(1, 3), noise_sd = 0.3,
    loglik = -2531.87507082, gradient = c(-1772.721908, 318.4462683, -26488.00232)
  ),
  kin40k = list(
    rows = 25600, covariance = cov_matern52(1, 3), noise_sd = 0.3,
    loglik = -1712.67014238, gradient = c(3044.408035, -1466.420666, -57277.34373)
  ),
  satellite = list(
    covariance = cov_exponential(2.5, 0.12), noise_sd = 0.05, loglik = -119414.189169
  )
)

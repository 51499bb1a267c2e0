# Likelihoods in ordinary R on the CPU: a value and its gradient, beside central differences of the
# plain function, and beside RTMB. That runs under the Rscript that PEER_RSCRIPT names, if any.
#
#   OPENBLAS_NUM_THREADS=1 Rscript bench/likelihoods.R

recursions <- list(
  smoothing = function(p, y) {
    level <- y[1]
    total <- 0
    for (t in 2:length(y)) {
      error <- y[t] - level
      total <- total + error^2
      level <- level + p[1] * error
    }
    total
  },
  garch = function(p, y) {
    h <- rep(1, length(y))
    for (t in 2:length(y)) h[t] <- p[1] + p[2] * y[t - 1]^2 + p[3] * h[t - 1]
    -sum(dnorm(y, 0, sqrt(h), log = TRUE))
  },
  kalman = function(p, y) {
    level <- total <- 0
    variance <- 1
    for (t in seq_along(y)) {
      spread <- variance + p[1]
      total <- total - dnorm(y[t], level, sqrt(spread), log = TRUE)
      level <- level + variance / spread * (y[t] - level)
      variance <- variance * (1 - variance / spread) + p[2]
    }
    total
  }
)

regressions <- list(
  normal = function(p, y, x) -sum(dnorm(y, x[, -1] %*% p[-1], exp(p[1]), log = TRUE)),
  logistic = function(p, y, x) -sum(dbinom(y, 1, plogis(x %*% p), log = TRUE)),
  negbin = function(p, y, x) {
    size <- exp(p[1])
    -sum(dnbinom(y, size, size / (size + exp(x[, -1] %*% p[-1])), log = TRUE))
  }
)

jobs <- rbind(
  expand.grid(name = names(recursions), rows = c(1e4, 1e5), parameters = 3),
  expand.grid(name = names(regressions), rows = c(100, 1000, 1e4), parameters = c(5, 10, 50))
)

# The function of the parameters alone, which finds R's functions in `env`, and its start.
job_at <- function(k, env) {
  set.seed(1)
  name <- as.character(jobs$name[[k]])
  rows <- jobs$rows[[k]]
  fn <- `environment<-`(c(recursions, regressions)[[name]], env)
  y <- stats::rbinom(rows, 1, 0.5) + 0
  x <- matrix(stats::rnorm(rows * jobs$parameters[[k]]), rows)
  if (name %in% names(recursions)) {
    list(fn = function(p) fn(p, y), par = c(0.1, 0.1, 0.7))
  } else {
    list(fn = function(p) fn(p, y, x), par = rep(0.1, ncol(x)))
  }
}

# The mean, so that it counts the collector. Each run has new parameters.
milliseconds <- function(run, par) {
  run(par)
  start <- Sys.time()
  count <- 0
  while (count == 0 || Sys.time() - start < 0.5) {
    for (again in seq_len(1 + count %/% 4)) run(par + 1e-9 * (count <- count + 1))
  }
  1000 * as.double(Sys.time() - start, units = "secs") / count
}

time_peer <- function(k) {
  # RTMB must be told of a vector that will be assigned to.
  overloads <- list2env(list(rep = function(...) RTMB::AD(rep(...))), parent = globalenv())
  job <- job_at(k, overloads)
  taping <- system.time(tape <- RTMB::MakeADFun(job$fn, job$par, silent = TRUE))[["elapsed"]]
  both <- function(par) c(tape$fn(par), tape$gr(par))
  cat(1000 * taping, milliseconds(both, job$par), format(tape$gr(job$par)[[1]], digits = 15), "\n")
}

time_job <- function(k) {
  job <- job_at(k, globalenv())
  objective <- gpu_objective(job$fn, job$par)
  plain <- job_at(k, asNamespace("stats"))$fn
  plain(job$par)
  times <- c(
    gpugp = milliseconds(function(par) c(objective$fn(par), objective$gr(par)), job$par),
    differences = (2 * length(job$par) + 1) * milliseconds(plain, job$par)
  )
  peer <- Sys.getenv("PEER_RSCRIPT")
  if (nzchar(peer)) {
    line <- system2(peer, c("bench/likelihoods.R", k), stdout = TRUE)
    theirs <- scan(text = line, quiet = TRUE)
    stopifnot(abs(theirs[[3]] / objective$gr(job$par)[[1]] - 1) < 1e-8)
    times <- c(times, rtmb_taping = theirs[[1]], rtmb = theirs[[2]])
  }
  times
}

if (length(commandArgs(TRUE)) > 0) {
  suppressPackageStartupMessages(library(RTMB))
  time_peer(as.integer(commandArgs(TRUE)))
} else {
  library(gpugp)
  gpu_use("cpu")
  print(cbind(jobs, signif(do.call(rbind, lapply(seq_len(nrow(jobs)), time_job)), 3)))
}

# Models whose structure spares a dense factor.   Rscript bench/structure.R JOB [SCALE] [alone]
#   series     a million points, value and gradient; beside celerite2 unless alone
#   panel      5,000 subjects of 20 rows, a whole fit; beside nlme unless alone
#   sites      200,000 rows at 300 sites, a whole fit
#   effects    a series of 100,000 with two crossed effects of 500 levels, value and gradient
#   responses  20 responses at 3,000 sites with 5% missing, a whole fit
#   ozone      all of fields::ozone2, value and gradient; beside the dense factor unless alone
#   none       the search for a structure that is not there, at 1,024 points
# SCALE multiplies the rows, or for `responses` the sites.
source("bench/common.R")
scale <- c(stats::na.omit(suppressWarnings(as.double(arguments[2]))), 1)[[1]]
is_alone <- "alone" %in% arguments
seconds <- function(work) system.time(work)[["elapsed"]]
report <- function(...) writeLines(sprintf(...))
set.seed(1)

waves <- function(t, scale) {
  Reduce(`+`, lapply(stats::rt(20, 3) / scale, function(f) cos(f * t + stats::runif(1, 0, 7)))) / 3
}

timed_fit <- function(...) {
  taken <- seconds(fit <- gp_fit(...))
  report(
    "%.2f s, %d evaluations, log likelihood %.3f", taken, fit$search$evaluations, logLik(fit)
  )
  writeLines(grep("^(Exact|Not conv|On a b)", utils::capture.output(print(fit)), value = TRUE))
  invisible(structure(fit, seconds = taken))
}

# The value and gradient of a formula's model, at new parameters each time.
timed_evaluation <- function(label, ...) {
  fit <- suppressWarnings(gp_fit(..., optimize = FALSE))
  problem <- gpugp:::problem_of(fit)
  job <- function(run) gpugp:::value_and_slopes(problem, fit$theta * (1 + run / 100), TRUE)
  ms <- time_ms(job)
  report("%s: %.1f ms, log likelihood %.6f", label, ms, logLik(fit))
  invisible(ms)
}

series <- function() {
  t <- cumsum(stats::rexp(1e6 * scale))
  y <- waves(t, 100) + stats::rnorm(length(t), sd = 0.3)
  covariances <- list(
    exponential = cov_exponential(1, 100), matern32 = cov_matern32(1, 100),
    matern52 = cov_matern52(1, 100), sum = cov_matern52(1, 100) + cov_exponential(0.3, 5)
  )
  for (name in names(covariances)) {
    job <- headline_job(gp_objective(t, y, covariances[[name]], 0.3))
    report("%s: %.1f ms", name, time_ms(job, leaves_garbage = FALSE))
  }
  once <- function(run) gp_loglik(t, y, cov_matern32(1, 100), 0.3, gradient = TRUE)
  report("matern32, with its set-up: %.1f ms; %.4f", time_ms(once), once())
  if (is_alone) {
    return(invisible())
  }
  first <- seq_len(length(t) / 10)
  seasonal <- cov_matern32(1, 1000) * cov_periodic(1, 1, 50)
  job <- headline_job(gp_objective(t[first], y[first], seasonal, 0.3))
  report("matern32 times periodic, a tenth of the points: %.0f ms", time_ms(job))
  path <- tempfile()
  writeBin(c(t, y), path)
  system2("python3", shQuote(c("bench/series.py", path)))
}

panel <- function() {
  subjects <- 5000 * scale
  data <- data.frame(
    id = gl(subjects, 20), t = c(replicate(subjects, sort(stats::runif(20, 0, 10))))
  )
  curves <- lapply(split(data$t, data$id), function(t) {
    crossprod(chol(exp(-abs(outer(t, t, `-`)) / 2)), stats::rnorm(20)) + stats::rnorm(1, sd = 0.7)
  })
  data$y <- 1 + 0.2 * data$t + unlist(curves) + stats::rnorm(nrow(data), sd = 0.3)
  covariance <- cov_exponential(columns = "t") * cov_group(columns = "id")
  fit <- timed_fit(y ~ t + id, data, covariance, ~t, random = ~id)
  if (is_alone) {
    return(invisible())
  }
  taken <- seconds(peer <- nlme::lme(
    y ~ t, data, ~ 1 | id, nlme::corExp(c(1, 0.1), ~ t | id, nugget = TRUE), method = "ML"
  ))
  report(
    "nlme: %.1f s, %.1f times ours, log likelihood %.3f", taken, taken / attr(fit, "seconds"),
    logLik(peer)
  )
}

sites <- function() {
  data <- data.frame(a = stats::runif(300), b = stats::runif(300))
  data$y <- waves(data$a, 0.2) * waves(data$b, 0.2)
  data <- data[sample(300, 2e5 * scale, TRUE), ]
  data$y <- data$y + stats::rnorm(nrow(data))
  timed_fit(y ~ cbind(a, b), data)
}

effects <- function() {
  size <- 1e5 * scale
  data <- data.frame(t = cumsum(stats::rexp(size)), g = sample(500, size, TRUE))
  data$h <- sample(500, size, TRUE)
  data$y <- waves(data$t, 100) + stats::rnorm(500)[data$g] + stats::rnorm(500)[data$h] +
    stats::rnorm(size, sd = 0.3)
  timed_evaluation(
    "Two effects", y ~ t, data, cov_matern32(1, 100),
    noise_sd = 0.3, random = ~ factor(g) + factor(h)
  )
}

responses <- function() {
  size <- 3000 * scale
  data <- data.frame(a = stats::runif(size), b = stats::runif(size))
  root <- chol(as.matrix(gp_cov(cov_matern32(1, 0.15), data)) + diag(1e-9, size))
  mixed <- function(x, scale) {
    x %*% chol(scale^2 * stats::rWishart(1, 40, 0.5 + diag(0.5, 20))[, , 1] / 40)
  }
  normals <- function() matrix(stats::rnorm(20 * size), size)
  y <- mixed(crossprod(root, normals()), 1) + mixed(normals(), 0.5)
  data$y <- replace(y, stats::runif(length(y)) < 0.05, NA)
  # This builds the kernels.
  suppressWarnings(gp_fit(
    y ~ cbind(a, b), utils::head(data, 700), cov_matern32(),
    control = list(max_evaluations = 2)
  ))
  timed_fit(y ~ cbind(a, b), data, cov_matern32())
}

ozone <- function() {
  ozone2 <- get(utils::data("ozone2", package = "fields", envir = environment()))
  data <- expand.grid(day = seq_len(nrow(ozone2$y)), station = seq_len(ncol(ozone2$y)))
  data[c("lon", "lat")] <- ozone2$lon.lat[data$station, ]
  data$y <- c(ozone2$y)
  covariance <- cov_exponential(15.7, 303, columns = 1) * cov_exponential(1, 1.63, columns = "day")
  ms <- vapply(c("exact", if (!is_alone) "dense"), FUN.VALUE = 0, function(method) {
    timed_evaluation(
      method, y ~ sphere(lon, lat) + day, data, covariance,
      noise_sd = 3.56, random = ~ factor(station), method = method
    )
  })
  if (!is_alone) report("%.0f times as fast", ms[["dense"]] / ms[["exact"]])
}

none <- function() {
  data <- headline_data(1024)
  objective <- headline_objective(data)
  problem <- gpugp:::open_objective(environment(objective$fn)$search)$problem
  looks <- function(run) {
    for (k in 1:1000) gpugp:::structure_for(problem$solver)
  }
  report(
    "Looking takes %.4f ms, once for each model; a value and gradient %.2f ms",
    time_ms(looks) / 1000, time_ms(headline_job(objective))
  )
}

jobs <- mget(c("series", "panel", "sites", "effects", "responses", "ozone", "none"))
invisible(jobs[[match.arg(arguments[[1]], names(jobs))]]())
writeLines(grep("VmHWM", readLines("/proc/self/status"), value = TRUE))

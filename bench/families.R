# Laplace's approximation.   Rscript bench/families.R DATA JOB [N] [alone]
#   logit N   value and gradient at nearby parameters, beside JAX
#   pcod N    the first rows, on the CPU back end, beside glmmTMB
#   known     the fits of loaloa and rongelap, against glmmTMB's values
source("bench/common.R")
folder <- arguments[[1]]

logit <- function(n) {
  data <- headline_data(n)
  y <- as.double(data$y > 0)
  path <- tempfile()
  writeBin(c(data$x, y), path)
  jax <- if (!"alone" %in% arguments) {
    as.double(strsplit(system2("python3", c("bench/laplace.py", path, n, 8), TRUE), " ")[[1]][-1])
  }
  objective <- gp_objective(data$x, y, cov_matern52(1, rep(1, 8)), family = binomial)
  ours <- -c(objective$fn(objective$par), objective$gr(objective$par))
  job <- headline_job(objective)
  ms <- time_ms(job)
  cat(sprintf("n = %d: gpugp %.1f ms, peak %.3f n^2 cells\n", n, ms, gpu_memory()$peak / (8 * n^2)))
  if (is.null(jax)) {
    return(print_profile(gpu_profile(job(10))))
  }
  difference <- max(abs(jax[-1] / ours - 1))
  cat(sprintf("  JAX %.1f ms, %.2f times ours; differ by %.1e\n", jax[1], jax[1] / ms, difference))
  stopifnot(difference < 1e-6)
}

timed_fit <- function(label, code) {
  time <- system.time(fit <- code)
  cat(sprintf(
    "%-10s %8.2f s (%.2f s of CPU), log likelihood %.6f\n", label, time[["elapsed"]],
    time[[1]] + time[[2]], logLik(fit)
  ))
  invisible(fit)
}

pcod <- function(n) {
  gpu_use("cpu")
  data <- utils::head(read_data(folder, "pcod"), n)
  ours <- timed_fit("gpugp", gp_fit(
    present ~ cbind(X, Y), data, cov_exponential(), ~ poly(log(depth), 2),
    family = binomial
  ))
  # glmmTMB starts from a length scale of 1, and in kilometres does not converge.
  data$place <- glmmTMB::numFactor(data$X / 20, data$Y / 20)
  data$all <- factor(1)
  theirs <- timed_fit("glmmTMB", glmmTMB::glmmTMB(
    present ~ poly(log(depth), 2) + exp(place + 0 | all), data, stats::binomial
  ))
  stopifnot(abs(logLik(ours) - logLik(theirs)) < 1e-4)
}

known <- function() {
  expect <- function(fit, expected) {
    found <- c(logLik(fit), coef(fit), sqrt(vcov(fit, "trend")))
    print(rbind(found, expected), digits = 10)
    stopifnot(abs(found[[1]] - expected[[1]]) < 1e-5, abs(found / expected - 1) < 5e-5)
  }
  loaloa <- read_data(folder, "loaloa")
  formula <- cbind(npos, ntot - npos) ~ cbind(longitude, latitude)
  expect(
    gp_fit(formula, loaloa, cov_exponential(), family = binomial),
    c(-683.864813, 1.58828, 0.68179, -2.29148, 0.48874)
  )
  expect(
    gp_fit(
      count ~ cbind(x, y), read_data(folder, "rongelap"), cov_exponential(), ~ offset(log(seconds)),
      family = poisson
    ),
    c(-1317.989481, 0.54441, 103.27, 1.83064, 0.08520)
  )
  value <- gp_loglik(
    eval(formula[[3]], loaloa), eval(formula[[2]], loaloa), cov_exponential(1.5, 0.7),
    gradient = TRUE, family = binomial, offset = -2
  )
  stopifnot(abs(c(value, attr(value, "gradient")) - c(-684.468106, 8.334592, -7.083003)) < 1e-6)
}

switch(arguments[[2]],
  logit = logit(as.integer(arguments[[3]])),
  pcod = pcod(as.integer(arguments[[3]])),
  known = known(),
  stop("Unknown job.")
)

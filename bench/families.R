# The speed of families.   Rscript bench/families.R DATA JOB [N] [alone] [released]
#   logit N    value and gradient at nearby parameters, beside JAX's Laplace approximation
#   fit SET N  a whole fit of hemlock, of pcod on the CPU back end, or of binary rows by Vecchia's
#              method; and a prediction at a million rows
#   pcod N     Laplace's fit of the first rows, on the CPU back end, beside glmmTMB
#   known      Laplace's fits of loaloa and rongelap, against glmmTMB's values
# The first two run both approximations. With `released` they pass none, for a version that has only
# Laplace's.
source("bench/common.R")
folder <- arguments[[1]]

# Calls `job(label, run)`, where run(f, ...) is f(...) with that approximation.
for_each_approximation <- function(job) {
  if ("released" %in% arguments) {
    return(job("released", function(f, ...) f(...)))
  }
  for (name in c("laplace", "auto")) job(name, function(f, ...) f(..., approximation = name))
}

logit <- function(n) {
  data <- headline_data(n)
  y <- as.double(data$y > 0)
  path <- tempfile()
  writeBin(c(data$x, y), path)
  jax <- if (!"alone" %in% arguments) {
    as.double(strsplit(system2("python3", c("bench/laplace.py", path, n, 8), TRUE), " ")[[1]][-1])
  }
  for_each_approximation(function(label, run) {
    gc()
    gpu_memory(reset_peak = TRUE)
    objective <- run(gp_objective, data$x, y, cov_matern52(1, rep(1, 8)), family = binomial)
    ours <- -c(objective$fn(objective$par), objective$gr(objective$par))
    ms <- time_ms(headline_job(objective))
    cat(sprintf("%s: %.1f ms, peak %.3f n^2 cells\n", label, ms, gpu_memory()$peak / (8 * n^2)))
    if (!is.null(jax)) {
      gap <- max(abs(jax[-1] / ours - 1))
      cat(sprintf("  JAX %.1f ms, %.2f times ours; differ by %.1e\n", jax[1], jax[1] / ms, gap))
      stopifnot(label == "auto" || gap < 1e-6)
    }
  })
}

fit_jobs <- list(
  hemlock = function(n) {
    list(
      data = utils::head(read_data(folder, "hemlock"), n), formula = present ~ cbind(x, y),
      trend = ~ MIN + MAX + SUP + WIP + AET + DEF, method = "exact"
    )
  },
  pcod = function(n) {
    gpu_use("cpu")
    list(
      data = utils::head(read_data(folder, "pcod"), n), formula = present ~ cbind(X, Y),
      trend = ~ poly(log(depth), 2), method = "exact"
    )
  },
  binary = function(n) {
    list(data = binary_data(n), formula = y ~ cbind(a, b), trend = ~0, method = "vecchia")
  }
)

whole_fit <- function(set, n) {
  job <- fit_jobs[[set]](n)
  # New rows lie among the old.
  new <- job$data[sample(nrow(job$data), 1e6, TRUE), ]
  for (name in all.vars(job$formula[[3]])) {
    new[[name]] <- new[[name]] + stats::rnorm(1e6, sd = 0.01 * stats::sd(new[[name]]))
  }
  for_each_approximation(function(label, run) {
    fit_of <- function(data) {
      run(
        gp_fit, job$formula, data, cov_exponential(), job$trend, family = binomial,
        method = job$method
      )
    }
    # This builds the kernels.
    predict(fit_of(job$data[sample(nrow(job$data), min(n, 5000)), ]), new[1:5000, ])
    taken <- system.time(fit <- fit_of(job$data))[["elapsed"]]
    cat(sprintf(
      "%s, %s: %.2f s, %d evaluations, log likelihood %.2f; %.1f fitted of %d", set, label, taken,
      fit$search$evaluations, logLik(fit), sum(fitted(fit)), sum(fit$model$y)
    ))
    if (set != "pcod" && label != "laplace") {
      cat(sprintf("; a million predictions %.2f s", system.time(predict(fit, new))[["elapsed"]]))
    }
    cat("\n")
  })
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
    family = binomial, approximation = "laplace"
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
    gp_fit(formula, loaloa, cov_exponential(), family = binomial, approximation = "laplace"),
    c(-683.864813, 1.58828, 0.68179, -2.29148, 0.48874)
  )
  expect(
    gp_fit(
      count ~ cbind(x, y), read_data(folder, "rongelap"), cov_exponential(), ~ offset(log(seconds)),
      family = poisson, approximation = "laplace"
    ),
    c(-1317.989481, 0.54441, 103.27, 1.83064, 0.08520)
  )
  value <- gp_loglik(
    eval(formula[[3]], loaloa), eval(formula[[2]], loaloa), cov_exponential(1.5, 0.7),
    gradient = TRUE, family = binomial, offset = -2, approximation = "laplace"
  )
  stopifnot(abs(c(value, attr(value, "gradient")) - c(-684.468106, 8.334592, -7.083003)) < 1e-6)
}

switch(arguments[[2]],
  logit = logit(as.integer(arguments[[3]])),
  fit = whole_fit(arguments[[3]], as.double(arguments[[4]])),
  pcod = pcod(as.integer(arguments[[3]])),
  known = known(),
  stop("Unknown job.")
)

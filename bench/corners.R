# Jobs that an option could make slow, each beside the same job without it.
#   Rscript bench/corners.R DATA JOB [N]
#   trend N       Laplace's value and gradient, with no trend, an intercept and four columns
#   covariance N  a covariance matrix of points on the host, and of points on the device
#   errors N      the first standard error of a Vecchia fit with 500 random levels, and that fit
#   emmeans       emmeans on a Vecchia fit of hemlock, and that fit
source("bench/common.R")
count <- as.double(arguments[3])
seconds <- function(work) system.time(work)[["elapsed"]]
report <- function(...) writeLines(sprintf(...))

trend <- function() {
  data <- headline_data(count)
  for (columns in c(0, 1, 4)) {
    objective <- gp_objective(
      data$x, as.double(data$y > 0), cov_matern52(1, rep(1, 8)),
      trend = cbind(1, data$x)[, seq_len(columns), drop = FALSE], family = binomial,
      approximation = "laplace"
    )
    report("%d columns of trend: %.1f ms", columns, time_ms(headline_job(objective)))
  }
}

covariance <- function() {
  x <- headline_data(count, 2)$x
  covariances <- lapply(0:10, function(run) cov_matern52(1, 1 + run / 10))
  for (points in list(x, gpu_matrix(x))) {
    job <- function(run) gpu_free(gp_cov(covariances[[run + 1]], points))
    report("From a %s: %.3f ms", class(points)[[1]], time_ms(job, leaves_garbage = FALSE))
  }
}

errors <- function() {
  set.seed(1)
  data <- data.frame(a = stats::runif(count), b = stats::runif(count), g = gl(500, 1, count))
  data$y <- sin(6 * data$a) * data$b + stats::rnorm(500)[data$g] + stats::rnorm(count, sd = 0.3)
  fitting <- seconds(fit <- gp_fit(y ~ cbind(a, b), data, random = ~g, method = "vecchia"))
  first <- seconds(predict(fit, data[1, ], se.fit = TRUE))
  report("The fit %.1f s, its first standard error %.1f s", fitting, first)
}

marginal_means <- function() {
  data <- read_data(arguments[[1]], "hemlock")
  fitting <- seconds(fit <- gp_fit(
    present ~ cbind(x, y), data, cov_exponential(), ~ MIN + MAX + SUP + WIP + AET + DEF,
    family = binomial, method = "vecchia"
  ))
  taken <- seconds(summary(emmeans::emmeans(fit, ~MIN, at = list(MIN = -1:1))))
  report("The fit %.1f s, emmeans %.1f s", fitting, taken)
}

switch(arguments[[2]],
  trend = trend(),
  covariance = covariance(),
  errors = errors(),
  emmeans = marginal_means(),
  stop("There is no such job: see the top of bench/corners.R.")
)

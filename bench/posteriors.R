# The error of default fits against the truth, over many seeds, beside mgcv::gam().
#   Rscript bench/posteriors.R [SEEDS] [GENERATOR...]
# The error is the root mean square of the predicted mean's, at 200 new points. It fails if the
# worst is above twice mgcv's worst, or the mean a fifth above mgcv's mean.
source("bench/common.R")
seeds <- seq_len(as.integer(c(arguments, 50)[[1]]))
gpu_use("cpu")

generators <- list(
  outbreak = list(
    x = function() 1:100, mean = function(x) 100 * exp(-(x - 50)^2 / 50),
    y = function(mean, w) stats::rpois(length(mean), mean), ours = poisson(), theirs = poisson
  ),
  sparse = list(
    x = function() stats::runif(200), mean = function(x) exp(-2.5 + 0.7 * sin(6 * x)),
    y = function(mean, w) stats::rpois(length(mean), mean), ours = poisson(), theirs = poisson
  ),
  overdispersed = list(
    x = function() stats::runif(200), mean = function(x) exp(1 + sin(6 * x)),
    y = function(mean, w) stats::rnbinom(length(mean), mu = mean, size = 0.5), ours = gp_negbin(),
    theirs = mgcv::nb
  ),
  student = list(
    x = function() stats::runif(150), mean = function(x) 0.5 * sin(5 * x),
    y = function(mean, w) mean + stats::rnorm(length(mean)), ours = gp_student(),
    # The same family. scat() cannot hold its degrees of freedom alone, so it is given the best
    # scale for this noise too. Left to itself it finds that the noise is normal, which is shown as
    # `free`.
    theirs = function() mgcv::scat(c(4, 0.82)), free = mgcv::scat
  ),
  weighted = list(
    x = function() stats::runif(200), mean = function(x) exp(sin(5 * x)),
    w = function() sample(c(1, 50), 200, TRUE),
    y = function(mean, w) stats::rgamma(length(mean), 2 * w, 2 * w / mean), ours = Gamma("log"),
    theirs = function() Gamma("log")
  )
)

errors_for <- function(seed, generator) {
  set.seed(seed)
  data <- data.frame(x = generator$x())
  data$w <- if (is.null(generator$w)) 1 else generator$w()
  data$y <- generator$y(generator$mean(data$x), data$w)
  new <- data.frame(x = min(data$x) + diff(range(data$x)) * stats::ppoints(200))
  ours <- function(approximation) {
    fit <- gp_fit(
      y ~ x, data, family = generator$ours, weights = data$w, approximation = approximation
    )
    predict(fit, new)
  }
  theirs <- function(family) {
    fit <- mgcv::gam(y ~ s(x), family(), data, weights = data$w, method = "REML")
    predict(fit, new, type = "response")
  }
  found <- suppressWarnings(cbind(
    gpugp = ours("auto"), laplace = ours("laplace"), mgcv = theirs(generator$theirs),
    free = if (!is.null(generator$free)) theirs(generator$free)
  ))
  sqrt(colMeans((found - generator$mean(new$x))^2))
}

suppressPackageStartupMessages(library(mgcv))
chosen <- if (length(arguments) > 1) arguments[-1] else names(generators)
passed <- vapply(chosen, FUN.VALUE = NA, function(name) {
  errors <- simplify2array(parallel::mclapply(seeds, errors_for, generators[[name]]))
  table <- rbind(mean = rowMeans(errors), worst = apply(errors, 1, max))
  ratios <- table[, "gpugp"] / table[, "mgcv"]
  cat("\n", name, ", whose worst seed is ", which.max(errors["gpugp", ]), "\n", sep = "")
  print(signif(cbind(table, ratio = ratios), 3))
  all(ratios <= c(1.2, 2))
})
stopifnot(passed)

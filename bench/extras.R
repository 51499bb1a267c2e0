# What a richer model adds to a likelihood and its gradient.   Rscript bench/extras.R 16384
# There are two inputs, since rotation needs that.
source("bench/common.R")

n <- as.integer(arguments[[1]])
data <- as.data.frame(headline_data(n, 2))
data$few <- rep_len(1:5, n)
data$many <- rep_len(seq_len(n %/% 4), n)

evaluation_ms <- function(rotate = FALSE, ...) {
  covariance <- cov_matern52(1, c(0.5, 0.6), rotate = rotate, angle = if (rotate) 0.3)
  fit <- suppressWarnings(gp_fit(y ~ x.1 + x.2, data, covariance, ~1, 0.3, optimize = FALSE, ...))
  on.exit(gp_release())
  # Only a fit takes these formulas, and it has no objective to offer.
  problem <- gpugp:::problem_of(fit)
  time_ms(function(run) gpugp:::value_and_slopes(problem, fit$theta * (1.01 + run / 100), TRUE), 1)
}

ms <- c(
  plain = evaluation_ms(), `5 levels` = evaluation_ms(random = ~few),
  `n / 4 levels` = evaluation_ms(random = ~many), rotated = evaluation_ms(TRUE),
  dispersion = evaluation_ms(dispersion = ~ x.1 + x.2)
)
writeLines(sprintf("%-14s %8.2f ms, %+.1f%%", names(ms), ms, 100 * (ms / ms[[1]] - 1)))

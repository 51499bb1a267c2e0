# Many parameter sets at once, against JAX's vmap; and effective draws a second, against NumPyro's
# NUTS. The model is a Matern 5/2 with a length scale for each input, and each parameter's logarithm
# has a normal prior of spread 1.
#   Rscript bench/many.R [JOB:ROWS:INPUTS ...] [profile] [alone]
source("bench/common.R")
jobs <- grep(":", arguments, value = TRUE)
if (length(jobs) == 0) {
  jobs <- c(
    paste0("batch:", c(256, 1024, 4096), ":2"), "sample:256:2", "sample:300:20", "sample:1024:2"
  )
}

batch <- function(x, y, centre) {
  objective <- gp_objective(x, y, cov_matern52(1, rep(1, ncol(x))), 1)
  count <- min(1024, 2^28 / length(y)^2)
  points <- lapply(
    0:9,
    function(run) t(centre + matrix(stats::rnorm(count * length(centre), sd = 0.1), ncol = count))
  )
  job <- function(run) objective$many(points[[run + 1]], gradient = TRUE)
  taken <- time_ms(job, 0.3)
  if ("profile" %in% arguments) print_profile(gpu_profile(job(0)))
  first <- objective$many(rbind(centre, points[[1]][-1, ]), gradient = TRUE)
  sprintf(
    "%.4f ms each; at the centre %.8f, off fn and gr by %.0e and %.0e", taken / count, first[[1]],
    abs(first[[1]] / objective$fn(centre) - 1),
    max(abs(attr(first, "gradient")[1, ] / objective$gr(centre) - 1))
  )
}

sample <- function(x, y, centre) {
  prior <- lapply(
    c(sigma = 0, lengthscale = centre[[2]], noise_sd = -1), function(mean) ~ dlnorm(mean, 1)
  )
  fitted <- function() gp_fit(y ~ ., data.frame(x, y), trend = ~0, prior = prior)
  # The kernels are built once for each machine.
  if (ncol(x) == 2) gp_sample(fitted(), 100, 2)
  taken <- system.time(draws <- gp_sample(fitted(), seed = 1))[["elapsed"]]
  sprintf(
    "%.0f in %.2f s, or %.0f a second; means %s; %s", min(draws$ess), taken, min(draws$ess) / taken,
    toString(round(colMeans(log(as.matrix(draws)))[1:3], 3)), draws$accuracy
  )
}

files <- vapply(strsplit(jobs, ":"), FUN.VALUE = "", function(job) {
  set.seed(1)
  sizes <- as.integer(job[2:3])
  x <- matrix(stats::runif(prod(sizes)), sizes[[1]])
  y <- sin(9 * x[, 1]) * cos(7 * x[, 2]) + stats::rnorm(nrow(x), sd = 0.3)
  centre <- c(0, rep(if (ncol(x) == 2) -1 else 0.5, ncol(x)), -1)
  found <- list(batch = batch, sample = sample)[[job[[1]]]](x, y, centre)
  cat(sprintf("gpugp %s, %d by %d: %s\n", job[[1]], nrow(x), ncol(x), found))
  file <- tempfile()
  utils::write.table(cbind(x, y), file, row.names = FALSE, col.names = FALSE)
  paste0(job[[1]], ":", file)
})
if (!"alone" %in% arguments) system2("python3", shQuote(c("bench/many.py", files)))

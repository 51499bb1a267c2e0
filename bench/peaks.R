# Whether the default search finds the highest peak.   Rscript bench/peaks.R DATA JOB [SET]
#   default  each of 200 problems against its best known value; it fails under 97%
#   best     finds those values again, from 50 starts each, and keeps any that are higher
#   easy     times of fits that have one peak
# bench/peaks.csv has the best values. The search was tuned on sets 0 and 1, and not on set 2.
source("bench/common.R")
source("bench/peak-problems.R")
gpu_use("cpu")
options(gpugp.threads = 1)
set <- as.integer(c(arguments[-(1:2)], 0)[[1]])
stored <- "bench/peaks.csv"

heights <- function(...) {
  unlist(parallel::mclapply(seq_len(nrow(problems)), mc.preschedule = FALSE, function(k) {
    suppressWarnings(do.call(gp_fit, c(problem_arguments(k, set), list(...))))$loglik
  }))
}

default <- function() {
  known <- utils::read.csv(stored)
  short <- known$best[known$set == set] - heights()
  print(cbind(problems, short)[short > 0.1, ])
  cat(sprintf("%d of %d are within 0.1\n", sum(short <= 0.1), length(short)))
  stopifnot(length(short) == nrow(problems), mean(short <= 0.1) >= 0.97)
}

best <- function() {
  found <- data.frame(set, problem = seq_len(nrow(problems)), best = round(heights(starts = 50), 3))
  found <- rbind(found, if (file.exists(stored)) utils::read.csv(stored))
  found <- stats::aggregate(best ~ problem + set, found, max)
  utils::write.csv(found, stored, quote = FALSE, row.names = FALSE)
}

easy_fits <- function() {
  set.seed(1)
  field <- uniform_inputs(1000, 2)
  field$y <- noisy(sin(6 * field$x1) * cos(4 * field$x2), 0.2)
  field$count <- stats::rpois(1000, exp(1 + field$y))
  list(
    cars = list(dist ~ speed, datasets::cars),
    mcycle = list(accel ~ times, MASS::mcycle),
    airquality = list(log(Ozone) ~ Temp + Wind, datasets::airquality),
    quakes = list(depth ~ cbind(long, lat), datasets::quakes[1:500, ], cov_exponential()),
    field = list(y ~ x1 + x2, field),
    `eight inputs` = list(y ~ ., as.data.frame(headline_data(500))),
    counts = list(count ~ x1 + x2, field[1:300, ], family = stats::poisson),
    `random effects` = list(weight ~ Time, datasets::ChickWeight, random = ~Chick)
  )
}

easy <- function() {
  fits <- easy_fits()
  for (name in names(fits)) {
    fit <- function() suppressWarnings(do.call(gp_fit, fits[[name]]))
    found <- fit()
    seconds <- min(replicate(15, system.time(fit())[["elapsed"]]))
    cat(sprintf(
      "%-15s %6.0f ms, %3d evaluations, log likelihood %.3f\n", name, 1000 * seconds,
      found$search$evaluations, found$loglik
    ))
  }
}

switch(arguments[[2]],
  default = default(),
  best = best(),
  easy = easy(),
  stop("Unknown job.")
)

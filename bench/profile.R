# Where the headline job's time goes.   Rscript bench/profile.R 4096 16384
source("bench/common.R")

for (n in as.integer(arguments)) {
  job <- headline_job(headline_objective(headline_data(n)))
  cat("n =", n, "takes", round(time_ms(job, leaves_garbage = FALSE), 2), "ms\n")
  print_profile(gpu_profile(job(20)))
}

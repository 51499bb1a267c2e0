# The known exact likelihood of the 105,569 satellite temperatures, with its gradient.
#   Rscript bench/satellite.R DATA_FOLDER
source("bench/common.R")

known <- known_cases$satellite
data <- read_data(arguments[[1]], "satellite")
train <- data[data$train == 1, ]
seconds <- system.time({
  value <- gp_loglik(
    train[c("lon", "lat")], train$temp - mean(train$temp), known$covariance, known$noise_sd,
    gradient = TRUE
  )
})[["elapsed"]]
print(attr(value, "gradient"))
cat(sprintf(
  "Log likelihood %.6f, with its gradient in %.1f s and %.3f n^2 cells\n",
  value, seconds, gpu_memory()$peak / (8 * nrow(train)^2)
))
stopifnot(abs(value - known$loglik) < 1e-4)

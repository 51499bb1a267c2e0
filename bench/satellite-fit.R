# An exact fit of the 105,569 satellite temperatures, scored on the 42,740 test cells.
#   Rscript bench/satellite-fit.R DATA_FOLDER STATE.rds [SECONDS]
# The search stops after about SECONDS, and a later run continues from the parameters in STATE.rds.
source("bench/common.R")
options(warn = 1)

data <- read_data(arguments[[1]], "satellite")
train <- data[data$train == 1, ]
test <- data[data$train == 0, ]
candidates <- list(
  exponential = cov_exponential(),
  `exponential + Matern 3/2` = cov_exponential() + cov_matern32()
)
fit_to <- function(rows, model, ...) {
  gp_fit(temp ~ lon + lat, rows, candidates[[model]], trend = ~ lon + lat, ...)
}

# The model is chosen by AIC on a sixth of the training rows. They are taken in small squares, so
# that both short and long distances occur.
choose_model <- function() {
  set.seed(1)
  square <- paste(floor(train$lon / 0.12), floor(train$lat / 0.12))
  rows <- train[square %in% sample(unique(square), length(unique(square)) / 6), ]
  fits <- lapply(names(candidates), fit_to, rows = rows, control = list(tolerance = 1e-6))
  scores <- stats::setNames(vapply(fits, stats::AIC, 0), names(candidates))
  cat("AIC on", nrow(rows), "training rows:", toString(paste(names(scores), round(scores))), "\n")
  list(model = names(which.min(scores)), parameters = gp_parameters(fits[[which.min(scores)]]))
}

choosing <- system.time({
  state <- if (file.exists(arguments[[2]])) readRDS(arguments[[2]]) else choose_model()
})[["elapsed"]]
saveRDS(state, arguments[[2]])
control <- list(tolerance = 1e-5, max_seconds = as.double(c(arguments, Inf)[[3]]))
fitting <- system.time({
  fit <- fit_to(train, state$model, starts = state$parameters, control = control)
})[["elapsed"]]
saveRDS(list(model = state$model, parameters = gp_parameters(fit)), arguments[[2]])
print(fit)

predicting <- system.time(predicted <- predict(fit, test, se.fit = TRUE))[["elapsed"]]
error <- test$temp - predicted$fit
spread <- sqrt(predicted$se.fit^2 + predicted$residual.scale^2)
z <- error / spread
cat(sprintf(
  "RMSE %.3f, MAE %.3f, CRPS %.3f, coverage of 95%% intervals %.3f\n",
  sqrt(mean(error^2)), mean(abs(error)),
  mean(spread * (z * (2 * pnorm(z) - 1) + 2 * dnorm(z) - 1 / sqrt(pi))), mean(abs(z) < qnorm(0.975))
))
cat(sprintf("%.0f s to choose, %.0f s to fit, %.0f s to predict\n", choosing, fitting, predicting))

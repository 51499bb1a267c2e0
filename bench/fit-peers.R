# Whole fits beside DiceKriging, GpGp and fields, on the "cpu" device.
#
#   Rscript bench/fit-peers.R <data folder> [rows = 2000]
#
# Argo temperatures on longitude and latitude: a constant mean, a Matern 5/2 with one length scale,
# and noise, by maximum likelihood from each package's own start. Each reports its own likelihood.
# DiceKriging's Matern is a product over the inputs, and GpGp's likelihood is Vecchia's.
source("bench/common.R")
if (length(arguments) < 1) stop("Give the data folder.")
gpu_use("cpu")
rows <- as.integer(c(arguments[-1], 2000)[[1]])

argo <- read_data(arguments[[1]], "argo2016")
argo <- argo[!duplicated(argo[c("lon", "lat")]), ]
set.seed(1)
chosen <- sample(nrow(argo), rows + 2000)
train <- argo[chosen[seq_len(rows)], ]
test <- argo[chosen[-seq_len(rows)], ]
x <- as.matrix(train[c("lon", "lat")])
new_x <- as.matrix(test[c("lon", "lat")])

# Each fits, and returns the log likelihood and a function that predicts the test rows.
contenders <- list(
  gpugp = function() {
    fit <- gp_fit(temp100 ~ cbind(lon, lat), train, cov_matern52())
    list(loglik = c(logLik(fit)), predict = function() predict(fit, test))
  },
  GpGp = function() {
    fit <- GpGp::fit_model(train$temp100, x, matrix(1, rows), "matern25_isotropic", silent = TRUE)
    ones <- matrix(1, nrow(test))
    list(loglik = fit$loglik, predict = function() GpGp::predictions(fit, new_x, ones))
  },
  DiceKriging = function() {
    fit <- DiceKriging::km(
      design = data.frame(x), response = train$temp100, covtype = "matern5_2", iso = TRUE,
      nugget.estim = TRUE, control = list(trace = FALSE)
    )
    list(loglik = fit@logLik, predict = function() {
      DiceKriging::predict(fit, data.frame(new_x), "UK", se.compute = FALSE)$mean
    })
  },
  fields = function() {
    # fields finds its covariance functions by name, so it must be attached.
    suppressPackageStartupMessages(library(fields))
    fit <- fields::spatialProcess(x, train$temp100, mKrig.args = list(m = 1), smoothness = 2.5)
    list(loglik = fit$summary[["lnProfileLike.FULL"]], predict = function() predict(fit, new_x))
  }
)

cat(sprintf("%-12s %9s %9s %11s %8s\n", "package", "seconds", "processor", "loglik", "RMSE"))
for (package in names(contenders)) {
  if (!requireNamespace(package, quietly = TRUE)) {
    cat(package, "is not installed\n")
    next
  }
  set.seed(1)
  time <- system.time(result <- contenders[[package]]())
  cat(sprintf(
    "%-12s %9.1f %9.1f %11.2f %8.4f\n", package, time[["elapsed"]], sum(time[1:2]), result$loglik,
    sqrt(mean((result$predict() - test$temp100)^2))
  ))
}

# Predictions and draws by Vecchia's approximation. Each call runs the parts that it names:
#   Rscript bench/vecchia-predict.R DATA_FOLDER speed=ROWS    ROWS observed and ROWS new
#   Rscript bench/vecchia-predict.R DATA_FOLDER beside=ROWS   means and draws, beside GpGp
#   Rscript bench/vecchia-predict.R DATA_FOLDER noisy         6,000 noisy rows, against exact
#   Rscript bench/vecchia-predict.R DATA_FOLDER satellite     against exact, which needs 45 GB
source("bench/common.R")

folder <- arguments[[1]]
seconds <- function(work) system.time(work)[["elapsed"]]
report <- function(...) writeLines(sprintf(...))
rmse <- function(a, b) sqrt(mean((a - b)^2))

surface <- function(data) sin(4 * data$a) * cos(3 * data$b)
square <- function(rows) data.frame(a = stats::runif(rows), b = stats::runif(rows))

surface_fit <- function(rows, noise_sd, method = "vecchia") {
  set.seed(1)
  data <- square(rows)
  data$y <- surface(data) + stats::rnorm(rows, sd = noise_sd)
  covariance <- cov_matern52(1, 1)
  # The check warns of the likelihood, which is not used here.
  suppressWarnings(
    gp_fit(y ~ a + b, data, covariance, noise_sd = noise_sd, optimize = FALSE, method = method),
    classes = "gpugp_poor_approximation"
  )
}

speed <- function(rows) {
  fit <- surface_fit(rows, 0.3)
  new <- square(rows)
  tenth <- square(rows / 10)
  first <- seconds(predict(fit, new[1, ], se.fit = TRUE))
  ones <- split(utils::head(new, 10), 1:10)
  one <- time_ms(function(run) predict(fit, ones[[run + 1]], se.fit = TRUE), leaves_garbage = FALSE)
  # These build the kernels.
  predict(fit, utils::head(new, 5000))
  simulate(fit, 1, newdata = utils::head(new, 5000))
  runs <- if (rows > 1e6) 1 else 3
  found <- NULL
  all <- stats::median(replicate(runs, seconds(found <<- predict(fit, new, se.fit = TRUE))))
  draws <- stats::median(replicate(runs, seconds(simulate(fit, 10, newdata = tenth))))
  report("%s, %.0f rows: set-up %.2f s, then one row in %.2f ms", gpu_device(), rows, first, one)
  report("  as many rows with errors %.2f s, RMSE %.4f", all, rmse(found$fit, surface(new)))
  report("  10 draws at a tenth as many %.2f s", draws)
}

# GpGp gives no standard errors. Ours are timed on a new fit, so they include the set-up.
beside <- function(rows) {
  fit <- surface_fit(rows, 0.3)
  new <- square(rows)
  simulate(surface_fit(2000, 0.3), 1, newdata = square(2000))
  peer <- function(job, ...) {
    job(
      locs_pred = as.matrix(new), X_pred = matrix(1, rows), y_obs = fit$data$y,
      locs_obs = as.matrix(fit$data[c("a", "b")]), X_obs = matrix(1, rows), beta = fit$beta,
      covparms = c(1, 1 / sqrt(5), 0.3^2), covfun_name = "matern25_isotropic", ...
    )
  }
  line <- function(who, means, draws) {
    report(
      "%s, %.0f rows: as many predicted in %.2f s, RMSE %.4f; 10 draws in %.2f s",
      who, rows, seconds(means), rmse(means, surface(new)), seconds(draws)
    )
  }
  line("gpugp", predict(fit, new, se.fit = TRUE)$fit, simulate(fit, 10, newdata = new))
  line("GpGp", peer(GpGp::predictions), peer(GpGp::cond_sim, nsims = 10))
}

noisy <- function() {
  grid <- expand.grid(a = 0:39 / 39, b = 0:39 / 39)
  exact <- predict(surface_fit(6000, 0.5, "exact"), grid, se.fit = TRUE)
  found <- predict(surface_fit(6000, 0.5), grid, se.fit = TRUE)
  report(
    "Noisy rows, over the exact method's: RMSE %.3f, standard errors %.3f",
    rmse(found$fit, surface(grid)) / rmse(exact$fit, surface(grid)),
    mean(found$se.fit / exact$se.fit)
  )
}

satellite <- function() {
  data <- read_data(folder, "satellite")
  train <- data[data$train == 1, ]
  test <- data[data$train == 0, ]
  fit <- gp_fit(temp ~ cbind(lon, lat), train, cov_exponential(), method = "vecchia")
  predict(fit, utils::head(train, 5000))
  gp_release(fit)
  taken <- seconds(found <- predict(fit, test, interval = "prediction"))
  report(
    "Satellite: predicted in %.2f s, test RMSE %.4f, coverage %.3f", taken,
    rmse(found[, "fit"], test$temp), mean(found[, "lwr"] < test$temp & test$temp < found[, "upr"])
  )
  values <- unname(coef(fit))
  exact <- predict(gp_fit(
    temp ~ cbind(lon, lat), train, cov_exponential(values[[1]], values[[2]]),
    noise_sd = sigma(fit), optimize = FALSE
  ), test)
  report(
    "  exact at the same parameters: test RMSE %.4f, and %.3f from ours",
    rmse(exact, test$temp), rmse(exact, found[, "fit"])
  )
}

parts <- list(speed = speed, beside = beside, noisy = noisy, satellite = satellite)
for (words in strsplit(arguments[-1], "=")) {
  if (!words[[1]] %in% names(parts)) stop("there is no such part: see the top of this file.")
  do.call(parts[[words[[1]]]], as.list(as.double(words[-1])))
}

# Vecchia's approximation of a latent process.   Rscript bench/latent.R DATA JOB [N] [alone]
#   binary N   a whole binary fit and its held-out log loss, beside GPBoost
#   profile N  the kernels of one value and gradient
#   hemlock    beside the exact fit
#   noisy      the log likelihoods of noisy data, less the exact one
#   ozone N    the coverage of the intercept's interval over N simulations
source("bench/common.R")
folder <- arguments[[1]]
count <- as.double(arguments[3])
seconds <- function(work) system.time(work)[["elapsed"]]
report <- function(...) writeLines(sprintf(...))
log_loss <- function(y, chance) -mean(stats::dbinom(y, 1, chance, log = TRUE))

binary_fit <- function(data, approximation) {
  gp_fit(
    y ~ cbind(a, b), data, cov_exponential(), ~0,
    family = binomial, method = "vecchia", approximation = approximation
  )
}

binary <- function() {
  data <- binary_data(count + 1e4)
  train <- data[seq_len(count), ]
  test <- data[-seq_len(count), ]
  building <- seconds(binary_fit(test[1:3000, ], "auto"))
  report("A fit of 3,000 rows builds the kernels: %.1f s", building)
  ours <- vapply(c("laplace", "auto"), FUN.VALUE = 0, function(approximation) {
    taken <- seconds(fit <- binary_fit(train, approximation))
    report(
      "%s, %.0f rows: %.1f s, %d evaluations, device peak %.2f GiB, log likelihood %.1f",
      approximation, count, taken, fit$search$evaluations, gpu_memory()$peak / 2^30, logLik(fit)
    )
    report("  %s", grep("VmHWM", readLines("/proc/self/status"), value = TRUE))
    print(c(coef(fit), log_loss = log_loss(test$y, predict(fit, test))))
    taken
  })
  if ("alone" %in% arguments) {
    return(invisible())
  }
  model <- gpboost::GPModel(
    gp_coords = as.matrix(train[1:2]), cov_function = "exponential", likelihood = "bernoulli_logit",
    gp_approx = "vecchia"
  )
  theirs <- seconds(gpboost::fit(model, y = train$y))
  report(
    "GPBoost: %.1f s, %.1f times Laplace's, %.1f times the default's, log likelihood %.1f",
    theirs, theirs / ours[["laplace"]], theirs / ours[["auto"]],
    -model$get_current_neg_log_likelihood()
  )
  chance <- predict(model, gp_coords_pred = as.matrix(test[1:2]), predict_response = TRUE)$mu
  report("  log loss %.4f", log_loss(test$y, chance))
}

profile <- function() {
  data <- binary_data(count)
  objective <- gp_objective(
    data[1:2], data$y, cov_exponential(1, 0.05),
    family = binomial, method = "vecchia", approximation = "laplace"
  )
  job <- headline_job(objective)
  report("Laplace's value and gradient: %.1f ms", time_ms(job, leaves_garbage = FALSE))
  print_profile(gpu_profile(job(1)))
}

hemlock <- function() {
  data <- read_data(folder, "hemlock")
  held_out <- seq_len(nrow(data)) %% 5 == 0
  for (method in c("vecchia", "exact")) {
    fit_of <- function(data) {
      gp_fit(
        present ~ cbind(x, y), data, cov_exponential(), ~ MIN + MAX + SUP + WIP + AET + DEF,
        family = binomial, method = method
      )
    }
    chance <- predict(fit_of(data[!held_out, ]), data[held_out, ])
    taken <- seconds(fit <- fit_of(data))
    report(
      "%s: %.1f s, log likelihood %.2f; log loss of every fifth row, held out, %.5f", method, taken,
      logLik(fit), log_loss(data$present[held_out], chance)
    )
  }
}

noisy <- function() {
  set.seed(1)
  x <- matrix(stats::runif(12000), ncol = 2)
  y <- sin(4 * x[, 1]) * cos(3 * x[, 2]) + stats::rnorm(6000, sd = 0.5)
  value <- function(...) gp_loglik(x, y, cov_matern52(1, 1), 0.5, cbind(rep(1, 6000)), ...)
  exact <- value()
  for (latent in c(FALSE, TRUE)) {
    report("latent = %s: %.2f", latent, value(method = "vecchia", latent = latent) - exact)
  }
}

# Responses are drawn from the exact fit. Each is fitted afresh, from that fit's estimates.
ozone <- function() {
  ozone2 <- get(utils::data("ozone2", package = "fields", envir = environment()))
  data <- expand.grid(day = 1:20, station = seq(2, ncol(ozone2$y), 2))
  data[c("lon", "lat")] <- ozone2$lon.lat[data$station, ]
  data$y <- ozone2$y[cbind(data$day, data$station)]
  data$station <- factor(data$station)
  data <- stats::na.omit(data)
  exact <- gp_fit(y ~ cbind(lon, lat) + day, data, cov_exponential(), random = ~station)
  truth <- gp_parameters(exact)
  set.seed(1)
  draws <- simulate(exact, count, conditional = FALSE, noise = TRUE)
  for (method in c("exact", "vecchia")) {
    fit <- update(exact, method = method)
    covers <- vapply(draws, function(y) {
      again <- update(fit, data = replace(data, "y", list(y)), starts = truth)
      abs(again$beta - exact$beta) < 1.96 * sqrt(drop(vcov(again, "trend")))
    }, NA)
    report("%s: log likelihood %.2f, coverage %.3f", method, logLik(fit), mean(covers))
  }
}

switch(arguments[[2]],
  binary = binary(),
  profile = profile(),
  hemlock = hemlock(),
  noisy = noisy(),
  ozone = ozone(),
  stop("There is no such job: see the top of bench/latent.R.")
)

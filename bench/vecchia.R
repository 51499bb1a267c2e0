# Vecchia's approximation, beside GpGp. Each call runs one part:
#   Rscript bench/vecchia.R DATA_FOLDER evaluate [ROWS [M]]    one evaluation, on the device in use
#   Rscript bench/vecchia.R DATA_FOLDER weighted [ROWS [M]]    the same, with a weight for each row
#   Rscript bench/vecchia.R DATA_FOLDER beside [ROWS [M]]      the same, the CPU back end and GpGp
#   Rscript bench/vecchia.R DATA_FOLDER fit [ROWS [M]]         a whole fit, set-up included
#   Rscript bench/vecchia.R DATA_FOLDER distance               from the exact satellite likelihood
#   Rscript bench/vecchia.R DATA_FOLDER satellite|argo [WHO]   fits by "gpugp", "GpGp" or both
# M is the number of neighbours, by default 30. `evaluate` takes several.
source("bench/common.R")

folder <- arguments[[1]]
extra <- arguments[-(1:2)]
rows <- function() as.double(c(extra, 1e6)[[1]])
neighbour_counts <- function() if (length(extra) > 1) as.integer(extra[-1]) else 30L
seconds <- function(work) system.time(work)[["elapsed"]]
report <- function(...) writeLines(sprintf(...))

field_data <- function(n) {
  set.seed(1)
  x <- matrix(stats::runif(2 * n), n, dimnames = list(NULL, c("a", "b")))
  y <- stats::rnorm(n, sd = 0.3)
  # Waves with Cauchy frequencies add up to about an exponential process of length scale 0.05.
  for (wave in 1:50) {
    frequency <- stats::rnorm(2) / (0.05 * abs(stats::rnorm(1)))
    y <- y + 0.2 * cos(drop(x %*% frequency) + stats::runif(1, 0, 2 * pi))
  }
  list(x = x, y = y)
}

time_evaluation <- function(data, neighbours, weights = NULL) {
  n <- length(data$y)
  set_up <- seconds({
    objective <- gp_objective(
      data$x, data$y, cov_exponential(1, 0.05), 0.3, cbind(rep(1, n)),
      method = "vecchia", neighbours = neighbours, weights = weights
    )
  })
  ms <- time_ms(headline_job(objective))
  report(
    "%s, %.0f rows, %d neighbours: set-up %.1f s, value and gradient %.1f ms, peak %.0f MiB",
    gpu_device(), n, neighbours, set_up, ms, gpu_memory()$peak / 2^20
  )
  invisible(ms)
}

evaluate <- function(weights = NULL) {
  data <- field_data(rows())
  for (neighbours in neighbour_counts()) {
    time_evaluation(data, neighbours, weights)
    gc()
  }
}

beside <- function(neighbours) {
  data <- field_data(rows())
  n <- length(data$y)
  times <- vapply(unique(c(gpu_device(), "cpu")), function(device) {
    previous <- gpu_use(device)
    on.exit(gpu_use(previous))
    time_evaluation(data, neighbours)
  }, 0)
  # GpGp's own search is slow at this size, so it is given ours.
  metric <- list(column = 1:2, weight = c(1, 1), period = c(NA_real_, NA_real_))
  order <- gpugp:::ordered_rows(data$x, metric, "maxmin")
  x <- data$x[order, ]
  y <- data$y[order]
  index <- t(gpugp:::nearest_members(x, metric, 0L, FALSE, neighbours))[, (neighbours + 1):1] + 1
  index[index == 0] <- NA
  ones <- cbind(rep(1, n))
  parameters <- c(1, 0.05, 0.09)
  theirs <- seconds({
    peer <- GpGp::vecchia_profbeta_loglik_grad_info(
      parameters, "exponential_isotropic", y, ones, x, index
    )
  })
  value_only <- seconds(
    GpGp::vecchia_profbeta_loglik(parameters, "exponential_isotropic", y, ones, x, index)
  )
  ours <- gp_loglik(
    x, y, cov_exponential(1, 0.05), 0.3, ones,
    method = "vecchia", neighbours = neighbours
  )
  report("GpGp: value, gradient and Fisher information %.0f ms", 1000 * theirs)
  report("GpGp: value alone %.0f ms", 1000 * value_only)
  report("%s, without the information, is %.1f times as fast", names(times), 1000 * theirs / times)
  report("Log likelihood %.6f; GpGp's %.6f", ours, peer$loglik)
  stopifnot(abs(ours / peer$loglik - 1) < 1e-9)
}

whole_fit <- function(neighbours) {
  field <- field_data(rows())
  data <- data.frame(field$x, y = field$y)
  taken <- seconds({
    fit <- gp_fit(
      y ~ cbind(a, b), data, cov_exponential(),
      method = "vecchia", neighbours = neighbours
    )
  })
  print(coef(fit))
  report(
    "%s, %d rows: fitted in %.1f s, with %d evaluations on all rows (%s)",
    gpu_device(), nrow(data), taken, fit$search$evaluations, fit$search$message
  )
}

distance <- function() {
  data <- read_data(folder, "satellite")
  train <- data[data$train == 1, ]
  x <- as.matrix(train[c("lon", "lat")])
  y <- train$temp - mean(train$temp)
  ours <- function(rows, neighbours) {
    gp_loglik(
      x[rows, ], y[rows], cov_exponential(2.5, 0.12), 0.05,
      method = "vecchia", neighbours = neighbours
    )
  }
  set.seed(1)
  order <- GpGp::order_maxmin(x)
  index <- GpGp::find_ordered_nn(x[order, ], 60)
  exact <- known_cases$satellite$loglik
  for (count in c(10, 30, 60)) {
    own <- index[, seq_len(count + 1)]
    peer <- GpGp::vecchia_meanzero_loglik(
      c(2.5^2, 0.12, (0.05 / 2.5)^2), "exponential_isotropic", y[order], x[order, ], own
    )$loglik
    report(
      "%d neighbours, less the exact value: gpugp %.2f, GpGp %.2f, gpugp on GpGp's neighbours %.2f",
      count, ours(seq_along(y), count) - exact, peer - exact, ours(order, own) - exact
    )
  }
}

# Both fit an exponential covariance and the trend with 30 neighbours, and predict with 60.
compare_fits <- function(train, test, formula, inputs, peer_covariance, trend = ~1, ...) {
  response <- all.vars(formula)[[1]]
  design <- function(data) stats::model.matrix(trend, data)
  fitters <- list(
    gpugp = function() gp_fit(formula, train, cov_exponential(), trend, method = "vecchia"),
    GpGp = function() {
      locations <- as.matrix(train[inputs])
      GpGp::fit_model(
        train[[response]], locations, design(train), peer_covariance, ...,
        silent = TRUE
      )
    }
  )
  predictors <- list(
    gpugp = function(fit) predict(fit, test),
    GpGp = function(fit) {
      scales <- list(...)$st_scale
      GpGp::predictions(fit, as.matrix(test[inputs]), design(test), st_scale = scales)
    }
  )
  for (who in if (length(extra) > 0) extra else names(fitters)) {
    set.seed(1)
    fitting <- seconds(fit <- fitters[[who]]())
    predicting <- seconds(predicted <- predictors[[who]](fit))
    report(
      "%s: fit %.1f s, log likelihood %.1f, prediction %.1f s, test RMSE %.4f",
      who, fitting, fit$loglik, predicting, sqrt(mean((predicted - test[[response]])^2))
    )
  }
}

satellite <- function() {
  data <- read_data(folder, "satellite")
  compare_fits(
    data[data$train == 1, ], data[data$train == 0, ], temp ~ cbind(lon, lat), c("lon", "lat"),
    "exponential_isotropic"
  )
}

argo <- function() {
  data <- read_data(folder, "argo2016")
  held_out <- seq_len(nrow(data)) %% 10 == 0
  formula <- temp100 ~ sphere(lon, lat) + day
  trend <- ~ lat + I(lat^2)
  # GpGp finds its neighbours once, by a scaling of space and time whose default suits these data
  # badly. So it starts from our estimates. Its sphere has radius 1.
  fit <- gp_fit(formula, data[!held_out, ], cov_exponential(), trend, method = "vecchia")
  ours <- unname(coef(fit))
  scales <- ours[2:3] / c(6371, 1)
  compare_fits(
    data[!held_out, ], data[held_out, ], formula, c("lon", "lat", "day"), "exponential_spheretime",
    trend,
    start_parms = c(ours[[1]]^2, scales, (ours[[4]] / ours[[1]])^2), st_scale = scales
  )
}

switch(arguments[[2]],
  evaluate = evaluate(),
  weighted = evaluate(rep_len(c(0.5, 1, 2), rows())),
  beside = beside(neighbour_counts()[[1]]),
  fit = whole_fit(neighbour_counts()[[1]]),
  distance = distance(),
  satellite = satellite(),
  argo = argo(),
  stop("there is no such part: see the top of bench/vecchia.R.")
)

awkward_inputs <- list(
  clusters = function(size) rep_len(c(0, 40, 5000), size) + runif(size, 0, 8),
  outlier = function(size) c(runif(size - 1, 0, 15), 10^runif(1, 3, 7)),
  repeats = function(size) rep_len(runif(size / 4, 0, 15), size),
  heavy_tails = function(size) 3 * rcauchy(size),
  grid = function(size) seq_len(size) / 4
)

# Where nlminb() alone gets to from a fit's estimates.
polished_loglik <- function(fit, x, y, covariance, evaluations) {
  objective <- gp_objective(x, y, covariance, trend = rep(1, length(y)))
  polished <- nlminb(
    log(coef(fit)[seq_along(objective$par)]), objective$fn, objective$gr,
    lower = objective$lower, upper = objective$upper, control = list(eval.max = evaluations)
  )
  -polished$objective
}

test_that("default fits on awkward designs end, and do as well as the true parameters", {
  withr::local_seed(1)
  cases <- expand.grid(
    design = names(awkward_inputs), inputs = 1:2, noise_sd = c(0, 0.05, 0.5),
    stringsAsFactors = FALSE
  )
  for (case in split(cases, seq_len(nrow(cases)))) {
    size <- 4 * sample(10:25, 1)
    x <- replicate(case$inputs, awkward_inputs[[case$design]](size))
    family <- sample(c("matern52", "matern32", "exponential"), 1)
    scales <- runif(case$inputs, 0.7, 3)
    # Repeated points with no noise have no likelihood, so the truth gets the least that is tried.
    noise_sd <- max(case$noise_sd, 1e-4)
    k <- reference_profiles[[family]](reference_distance(x, x, scales)) + diag(noise_sd^2, size)
    y <- drop(rnorm(size) %*% chol(k))
    covariance <- do.call(paste0("cov_", family), list())
    fit <- quietly(gp_fit(y ~ ., data.frame(x, y), covariance))
    expect_gt(logLik(fit), reference_loglik(k, y) - 1, label = paste(family, toString(case)))
  }
})

test_that("two far clusters are not taken for noise", {
  withr::local_seed(1)
  x <- c(runif(50, 0, 10), 5000 + runif(50, 0, 10))
  y <- sin(x) + rnorm(100, sd = 0.1)
  expect_gt(logLik(expect_silent(gp_fit(y ~ x))), 50.25)
  expect_gt(logLik(gp_fit(y ~ x, method = "vecchia")), 50)
  objective <- gp_objective(x, y, cov_matern52(), trend = rep(1, 100))
  expect_lt(nlminb(objective$par, objective$fn, objective$gr)$objective, -50.25)
})

test_that("a search with no noise ends by itself", {
  x <- 1:80 / 80
  y <- sin(3 * x)
  for (covariance in list(cov_matern52(), cov_gaussian(), cov_rational())) {
    fit <- quietly(gp_fit(y ~ x, covariance = covariance, noise_sd = 0))
    expect_lt(fit$search$evaluations, 1000)
    expect_each_close(predict(fit, data.frame(x = 0.505)), sin(1.515), 1e-5)
  }
})

test_that("a step that meets bounds stays inside them, and goes down the quadratic", {
  withr::local_seed(1)
  for (size in rep(1:6, 20)) {
    hessian <- crossprod(matrix(rnorm((size - 1) * size), ncol = size)) + diag(1e-4, size)
    slope <- rnorm(size)
    room <- list(lower = -rexp(size) * (runif(size) < 0.8), upper = rexp(size))
    step <- boxed_step(hessian, slope, room)
    expect_true(all(step >= room$lower - 1e-12, step <= room$upper + 1e-12))
    expect_lte(sum(step * (slope + hessian %*% step / 2)), 0)
  }
})

test_that("a smooth response's ridge is climbed in few steps, whatever rounding hides", {
  withr::local_seed(1)
  x <- matrix(runif(1600, -1, 1), 400)
  angles <- t(apply(x, 1, cumsum))
  y <- sqrt((rowSums(cos(angles)) - 0.3)^2 + rowSums(sin(angles))^2 + 0.1)
  for (covariance in list(cov_matern32(ard = TRUE), cov_matern52(ard = TRUE))) {
    fit <- quietly(gp_fit(y ~ ., data.frame(x, y), covariance))
    expect_true(fit$search$converged)
    expect_lt(fit$search$evaluations, 22)
    expect_gt(logLik(fit), polished_loglik(fit, x, y, covariance, 20) - 0.01)
  }
})

test_that("a search does not creep along the level ridge of inputs that nearly repeat", {
  covariance <- cov_matern32(ard = TRUE)
  for (seed in c(2, 4)) {
    withr::local_seed(seed)
    distinct <- matrix(runif(240, -1, 1), 120)
    x <- distinct[, c(1, 1, 1, 2, 2)] + rnorm(600, sd = 1e-4)
    y <- sin(3 * distinct[, 1]) + distinct[, 2]^2 + rnorm(120, sd = 0.2)
    fit <- quietly(gp_fit(y ~ ., data.frame(x, y), covariance))
    expect_true(fit$search$converged)
    # Following the ridge to its end takes over 300.
    expect_lt(fit$search$evaluations, 200)
    expect_gt(logLik(fit), polished_loglik(fit, x, y, covariance, 200) - 0.01)
  }
})

test_that("an optimiser that keeps asking for one point is stopped", {
  problem <- problem_from_arguments(1:9, sin(1:9), cov_matern32(1, 1), NULL, NULL, FALSE)
  search <- start_search(problem, search_space(problem, list(noise_sd = 1), NULL, NULL, NULL))
  stuck <- ascend
  environment(stuck) <- list2env(parent = environment(ascend), list(
    newton_ascent = function(...) list(par = c(0, 0, 0), convergence = 1),
    `::` = function(package, name) function(start, objective, ...) repeat objective(start)
  ))
  found <- stuck(search, NULL, new_budget(list(), problem$model, 1))
  expect_false(found$converged)
  expect_match(found$message, "stalled")
})

test_that("a gradient that overflows is a failure, and no optimum", {
  x <- 1:5
  objective <- gp_objective(x, 1e100 * sin(x), cov_matern32(1e100, 1), 1e100, lower = c(
    sigma = 0, noise_sd = 0
  ))
  far <- log(c(1e-52, 1, 1e-52))
  expect_true(is.finite(gp_loglik(x, 1e100 * sin(x), cov_matern32(1e-52, 1), 1e-52)))
  expect_warning(slope <- objective$gr(far), class = "gpugp_overflow")
  expect_true(all(is.finite(slope)))
  expect_gt(sum(slope * (far - objective$par)), 0)
  expect_gt(objective$fn(far), objective$fn(objective$par))
})

test_that("each scale's slope is that of its way back, and positive parameters come first", {
  space <- list(
    name = c("angle", "sigma", "correlation"), scale = c("identity", "log", "atanh"),
    value = c(-2, 3, 0.4), lower = c(-Inf, 0, -1), upper = c(Inf, Inf, 1), free = rep(TRUE, 3)
  )
  chart <- new_chart(space, "double")
  par <- to_chart(chart, space$value)
  expect_identical(par, c(sigma = log(3), angle = -2, correlation = atanh(0.4)))
  expect_each_close(from_chart(chart, par, double(3)), space$value, 1e-15)
  change <- from_chart(chart, par + 1e-6, double(3)) - from_chart(chart, par - 1e-6, double(3))
  expect_each_close(chart_slopes(chart, space$value), change[chart$at] / 2e-6, 1e-8)
  edge <- from_chart(chart, chart$most, double(3))
  expect_true(is.finite(edge[[2]]^2) && edge[[3]] < 1)
})

test_that("the average information is that of its formula", {
  data <- withr::with_seed(1, wavy_data(50))
  trend <- cbind(1, data$z)
  theta <- c(0.8, 0.3, 0.5, 0.2)
  k_at <- function(theta) {
    distance <- reference_distance(data[1:2], , theta[2:3])
    theta[[1]]^2 * reference_profiles$matern52(distance) + diag(theta[[4]]^2, 50)
  }
  inverse <- solve(k_at(theta))
  solved <- inverse %*% trend
  projection <- inverse - solved %*% solve(crossprod(trend, solved), t(solved))
  tangents <- numDeriv::jacobian(function(theta) k_at(theta) %*% projection %*% data$y, theta)
  expected <- t(tangents) %*% projection %*% tangents / 2
  problem <- problem_from_arguments(data[1:2], data$y, cov_matern52(), trend, NULL, FALSE)
  found <- problem_gradient(problem, evaluate_problem(problem, theta), TRUE)$information
  expect_each_close(found, expected, 1e-6, tcrossprod(sqrt(diag(expected))))
})

test_on_devices("a pivot that is only rounding error always gets jitter", {
  data <- data.frame(a = runif(30), b = runif(30), y = rnorm(30))
  interpolate <- function(data) {
    gp_fit(y ~ a + b, data, cov_matern52(1, c(0.3, 0.3)), noise_sd = 0, optimize = FALSE)
  }
  fit <- interpolate(data)
  for (row in 1:30) {
    again <- transform(data[row, ], y = y + 0.1)
    expect_warning(added <- gp_add(fit, again), class = "gpugp_jitter")
    expect_warning(whole <- interpolate(rbind(data, again)), class = "gpugp_jitter")
    for (other in list(added, whole)) {
      expect_lt(max(abs(predict(other, data) - data$y)[-row]), 0.01)
    }
  }
})

test_that("idle inputs never leave a model below the one without them", {
  for (seed in 1:6) {
    set.seed(seed)
    data <- data.frame(matrix(runif(1000, -pi, pi), 100))
    data$y <- with(data, sin(X1) + 7 * sin(X2)^2 + 0.1 * X3^4 * sin(X1))
    height <- function(formula) suppressWarnings(gp_fit(formula, data))$loglik
    expect_gt(height(y ~ .), max(height(y ~ X1 + X2 + X3) - 0.1, if (seed == 2) -218.75))
  }
})

test_that("a period is found from a start that is some way off", {
  data <- data.frame(year = 1821:1934, y = log10(c(lynx)))
  for (start in c(8, 11)) {
    fit <- gp_fit(y ~ year, data, cov_periodic(period = start))
    expect_equal(c(fit$loglik, coef(fit)[["period"]]), c(-45.8, 9.62), tolerance = 2e-3)
  }
})

test_that("a small process is found beside huge effects, and rows of no weight have no say", {
  set.seed(1)
  data <- data.frame(x = runif(150), g = factor(rep(1:10, 15)))
  data$y <- sin(12 * data$x) + 0.1 * rnorm(150) + 1e4 * rnorm(10)[data$g]
  expect_equal(gp_fit(y ~ x, data, random = ~g)$loglik, -20.5, tolerance = 5e-3)
  wild <- rbind(cars, data.frame(speed = 1e7 * 1:20, dist = -9999))
  expect_equal(
    gp_fit(dist ~ speed, wild, weights = 1 * (dist > 0))$loglik, gp_fit(dist ~ speed, cars)$loglik,
    tolerance = 1e-7
  )
})

test_that("cov_linear() has one parameter, and is a random slope", {
  fit <- gp_fit(dist ~ speed, cars, cov_linear())
  expect_identical(attr(logLik(fit), "df"), 3L)
  slope <- nlme::lme(dist ~ 1, cbind(cars, all = 1), ~ 0 + speed | all, method = "ML")
  expect_equal(AIC(fit), AIC(slope), tolerance = 1e-6)
})

test_that("the subsets of a fit with several responses shrink to an end", {
  data <- data.frame(x = runif(3000))
  data$y <- outer(data$x, 1:5, function(x, k) sin(k * x)) + rnorm(15000, sd = 0.1)
  observation_for <- function(y) as_observation("gaussian")
  read <- read_training_data(
    list(formula = y ~ x, trend = ~1), data, list(), NULL, observation_for, cov_matern52()
  )
  fit <- unsolved_fit(read, cov_matern52(), FALSE, model_settings())
  problem <- new_problem(fit$model, fit$plan, new_solver(fit$model))
  sizes <- integer()
  while (!is.null(problem) && length(sizes) < 10) {
    sizes <- c(sizes, nrow(problem$model$points))
    problem <- subset_problem(problem, list(free = rep(TRUE, 10)))
  }
  expect_equal(sizes, c(15000, 3750, 940))
})

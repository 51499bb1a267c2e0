local_unimproved()

surface <- function(data) sin(4 * data$a) * cos(3 * data$b)

square <- function(size) data.frame(a = runif(size), b = runif(size))

observed <- function(data, noise_sd) {
  data$y <- surface(data) + rnorm(nrow(data), sd = noise_sd)
  data
}

in_hole <- function(data) (data$a - 0.45)^2 + (data$b - 0.5)^2 < 0.3^2

fit_at <- function(data, covariance, noise_sd, formula = y ~ a + b, method = "vecchia", ...) {
  suppressWarnings(
    gp_fit(formula, data, covariance, noise_sd = noise_sd, optimize = FALSE, method = method, ...),
    classes = "gpugp_poor_approximation"
  )
}

# The `mean`'s distance from the exact one in standard errors, and the ratio of those, as the `se`.
off_exact <- function(new, ...) {
  exact <- predict(fit_at(..., method = "exact"), new, se.fit = TRUE)
  found <- predict(fit_at(...), new, se.fit = TRUE)
  unit <- root_mean_square(exact$se.fit)
  c(
    mean = root_mean_square(found$fit - exact$fit) / unit,
    se = root_mean_square(found$se.fit) / unit
  )
}

expect_near_exact <- function(off, mean, se) {
  testthat::expect_lt(off[["mean"]], mean)
  testthat::expect_lt(abs(off[["se"]] - 1), se)
}

test_that("noise is averaged out nearly as by the exact method", {
  withr::local_seed(1)
  data <- observed(square(1500), 0.5)
  new <- square(200)
  expect_near_exact(off_exact(new, data, cov_matern52(1, 1), 0.5), 0.25, 0.03)
  local_nearest_only()
  expect_gt(off_exact(new, data, cov_matern52(1, 1), 0.5)[["se"]], 1.2)
})

test_that("a wide gap is filled nearly as by the exact method", {
  withr::local_seed(1)
  data <- square(2000)
  covariance <- cov_exponential(1, 0.5)
  data$y <- drop(rnorm(2000) %*% chol(as.matrix(gp_cov(covariance, data))))
  hole <- in_hole(data)
  new <- head(data[hole, ], 200)
  expect_near_exact(off_exact(new, data[!hole, ], covariance, 0.01), 0.1, 0.005)
  local_nearest_only()
  expect_gt(off_exact(new, data[!hole, ], covariance, 0.01)[["se"]], 1.02)
})

test_that("parcels respect factors, circles, repeated sites and unequal errors", {
  withr::local_seed(1)
  levelled <- function(data) transform(data, f = factor(rep_len(1:4, nrow(data))))
  data <- levelled(observed(square(800), 0.3))
  new <- levelled(square(100))
  close <- function(...) expect_near_exact(off_exact(new, ...), 0.3, 0.05)
  close(transform(data, y = y + as.integer(f) / 4), cov_matern32(1, 1), 0.3, y ~ a + b + f)
  waves <- transform(data, y = y - surface(data) + sin(8 * pi * a))
  close(waves, cov_periodic(1, 1, 0.25), 0.3, y ~ a)
  close(observed(square(80)[rep(1:80, 10), ], 0.3), cov_matern32(1, 1), 0.3)
  data$error <- rep_len(c(0.05, 0.5, 3, 0.5, 0.5), 800)
  close(observed(data, data$error), cov_matern32(1, 1), 0.01, known_sd = error)
})

test_on_devices("a row's prediction does not depend on the others that are asked for", {
  data <- observed(square(1200), 0.2)
  fit <- fit_at(data[!in_hole(data), ], cov_matern32(1, 0.4), 0.2, trend = ~a, neighbours = 6)
  new <- rbind(square(1600), data.frame(a = c(-5, 1e200), b = 0.5))
  ask <- function(rows) do.call(cbind, predict(fit, new[rows, ], se.fit = TRUE)[1:2])
  all <- ask(1:1602)
  expect_true(all(is.finite(all[-1602, ])))
  for (rows in c(list(sample(1600, 300), c(7, 7)), 1:10, 1601)) {
    expect_equal(unname(ask(rows)), unname(all[rows, , drop = FALSE]), tolerance = 1e-10)
  }
})

test_that("units and origins do not change predictions on a grid", {
  withr::local_seed(1)
  grid <- observed(expand.grid(a = 1:30 / 30, b = 1:30 / 30), 0.01)
  ask <- function(scale, shift) {
    moved <- transform(grid, a = scale * a + shift, b = scale * b - shift)
    hole <- in_hole(grid) | seq_len(900) %% 7 == 0
    fit <- fit_at(moved[!hole, ], cov_exponential(1, scale / 2), 0.01, neighbours = 6)
    predict(fit, moved[hole, ])
  }
  expect_equal(ask(7e5, 1e6), ask(1, 0), tolerance = 1e-8)
})

test_that("the posterior's covariance and gradients are near the exact ones", {
  withr::local_seed(1)
  data <- observed(square(1000), 0.3)
  new <- square(80)
  ask <- function(method) {
    fit <- fit_at(data, cov_matern52(1, 0.6), 0.3, trend = ~a, method = method)
    gp_posterior(fit, new, gradient = TRUE)
  }
  exact <- ask("exact")
  found <- ask("vecchia")
  off <- function(part) norm(found[[part]] - exact[[part]], "F") / norm(exact[[part]], "F")
  expect_lt(off("cov"), 0.15)
  expect_lt(off("mean_gradient"), 0.1)
  expect_lt(off("var_gradient"), 0.1)
  expect_identical(diag(found$cov), found$var)
  expect_gt(min(eigen(found$cov, symmetric = TRUE)$values), 0)
})

test_that("gradients are the slopes of predictions, in gaps too", {
  withr::local_seed(1)
  data <- observed(square(1000), 0.1)
  fit <- fit_at(data[!in_hole(data), ], cov_matern52(1, 0.3), 0.1, trend = ~a, neighbours = 8)
  new <- square(30)
  found <- gp_posterior(fit, new, gradient = TRUE, cov = FALSE)
  moved <- function(step) gp_posterior(fit, transform(new, a = a + step), cov = FALSE)
  for (part in c("mean", "var")) {
    slope <- (moved(1e-7)[[part]] - moved(-1e-7)[[part]]) / 2e-7
    expect_equal(found[[paste0(part, "_gradient")]][, "a"], slope, tolerance = 1e-5)
  }
})

test_on_devices("draws have the predictions' spread", {
  data <- observed(square(1000), 0.3)
  fit <- fit_at(data, cov_matern32(1, 0.5), 0.3, neighbours = 15)
  new <- square(1000)
  predicted <- predict(fit, new, se.fit = TRUE)
  scores <- (as.matrix(simulate(fit, 200, seed = 1, newdata = new)) - predicted$fit) /
    predicted$se.fit
  expect_lt(abs(mean(scores)), 0.05)
  expect_equal(sd(scores), 1, tolerance = 0.05)
})

test_that("a point's variance given the others is near the exact one", {
  withr::local_seed(1)
  data <- observed(square(600), 0.4)
  covariance <- cov_matern32(1, 0.5)
  fit <- fit_at(data, covariance, 0.4)
  exact <- 1 / diag(solve(as.matrix(gp_cov(covariance, data[1:2])) + diag(0.16, 600))) - 0.16
  ratio <- left_out_variance(solver_of(fit), fit_posterior(fit)$system) / exact
  expect_lt(root_mean_square(ratio - 1), 0.03)
})

test_that("a cluster gives one process's predictions, and what it cannot do says so", {
  withr::local_seed(1)
  cluster <- local_cluster()
  data <- observed(square(200), 0.2)
  fit <- fit_at(data[!in_hole(data), ], cov_matern32(1, 0.4), 0.2, trend = ~a, neighbours = 5)
  new <- square(700)
  new$a[[3]] <- NA
  local_binding("points_in_round", 1)
  same <- function(...) expect_equal(predict(fit, ..., cluster = cluster), predict(fit, ...))
  same(new, se.fit = TRUE, interval = "prediction")
  same(new[1:5, ], se.fit = TRUE, type = "terms")
  same(new[1, ])
  same(new[0, ])
  expect_null(solver_of(fit)$borrowed)
  exact <- fit_at(data, cov_matern32(1, 0.4), 0.2, method = "exact")
  expect_bad_argument(predict(exact, cluster = cluster), "cannot be split")
  expect_bad_argument(simulate(fit, cluster = cluster), "cannot be split")
  expect_bad_argument(predict(fit, cluster = 2), "`cluster` must come from")
})

test_that("summaries are kept until they are released, and are not saved", {
  withr::local_seed(1)
  fit <- fit_at(observed(square(200), 0.2), cov_matern32(1, 0.4), 0.2, neighbours = 5)
  new <- square(3)
  first <- predict(fit, new)
  summaries <- solver_of(fit)$parcels$summaries
  expect_identical(predict(unserialize(serialize(fit, NULL)), new), first)
  predict(fit, new, se.fit = TRUE)
  expect_true(native_is_held(summaries))
  gp_release(fit)
  expect_false(native_is_held(summaries))
  expect_identical(predict(fit, new), first)
})

test_that("a long prediction shows its progress", {
  withr::local_seed(1)
  withr::local_options(cli.progress_show_after = 0, cli.dynamic = FALSE)
  fit <- fit_at(observed(square(50), 0.2), cov_matern32(1, 0.4), 0.2, neighbours = 2)
  new <- square(2^17 + 1)
  local_binding("shows_progress", function() TRUE)
  expect_match(capture_messages(predict(fit, new)), "Predicting", all = FALSE)
})

test_that("a long prediction can be interrupted, and leaves the fit valid", {
  skip_on_os("windows")
  skip_on_cran()
  seen <- in_new_process(function() {
    data <- data.frame(a = runif(1000), b = runif(1000), y = rnorm(1000))
    fit <- gp_fit(y ~ a + b, data, optimize = FALSE, method = "vecchia", neighbours = 60)
    before <- predict(fit, data[1:3, ])
    new <- data.frame(a = runif(2e6), b = runif(2e6))
    system2("sh", c("-c", shQuote(paste("sleep 1; kill -INT", Sys.getpid()))), wait = FALSE)
    outcome <- tryCatch(predict(fit, new), interrupt = function(condition) "interrupted")
    list(outcome, identical(predict(fit, data[1:3, ]), before))
  })
  expect_equal(seen, list("interrupted", TRUE))
})

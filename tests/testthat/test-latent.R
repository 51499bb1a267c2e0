local_unimproved()

# Vecchia's approximation of the latent process. With every earlier point as a neighbour it is
# exact, and up to 256 unknowns its probes leave nothing to chance.

latent_parts <- function(data, ..., neighbours = nrow(data$x)) {
  loglik_parts(data, ..., method = "vecchia", latent = TRUE, neighbours = neighbours)
}

grouped_data <- function(size, levels = 5) {
  data <- wavy_data(size)
  data$g <- factor(rep_len(seq_len(levels), size))
  data$y <- data$y + rnorm(levels, sd = 0.5)[data$g]
  data
}

grouped_fit <- function(data, ...) given_fit(data, starts = c(random.g = 0.5), random = ~g, ...)

# The same model by both methods.
both_fits <- function(fit) {
  exact <- eval.parent(substitute(fit))
  call <- substitute(fit)
  call[c("method", "neighbours")] <- list("vecchia", 200)
  list(exact = exact, latent = eval.parent(call))
}

expect_both <- function(fits, ask, tolerance = 1e-6) {
  testthat::expect_equal(ask(fits$latent), ask(fits$exact), tolerance = tolerance)
}

test_on_devices("with all neighbours, the latent likelihood and its gradient are exact", {
  for (size in c(1, 2, 33)) {
    data <- vecchia_data(size)
    if (size < 3) data$trend <- NULL
    known_sd <- runif(size, 0, 0.2)
    for (reml in c(FALSE, TRUE)) {
      expect_each_close(
        latent_parts(data, reml = reml, known_sd = known_sd),
        loglik_parts(data, reml = reml, known_sd = known_sd), 1e-7
      )
    }
  }
})

test_on_devices("with few neighbours, it is that of the approximate process plus the noise", {
  data <- vecchia_data(70)
  neighbours <- earlier_neighbours(data$x, 4)
  reference <- function(theta) {
    k <- theta[[1]]^2 * reference_profiles$matern52(reference_distance(data$x, , theta[2:3]))
    root <- diag(70)
    for (row in 1:70) {
      set <- rev(stats::na.omit(neighbours[row, ]))
      root[row, set] <- backsolve(chol(k[set, set]), as.double(set == row))
    }
    reference_loglik(solve(crossprod(root)) + diag(theta[[4]]^2, 70), data$y)
  }
  theta <- c(1, 0.3, 0.6, 0.2)
  data$trend <- NULL
  expect_each_close(
    unname(latent_parts(data, neighbours = neighbours)),
    c(reference(theta), numDeriv::grad(reference, theta)), 1e-5
  )
})

test_that("every family has the exact method's likelihood and gradient", {
  withr::local_seed(1)
  for (name in names(family_cases)) {
    case <- family_cases[[name]]
    data <- count_data(30, name)[c(1:30, 1:4), ]
    arguments <- c(case$arguments, list(
      data[c("a", "b")], data$y,
      covariance = cov_matern32(0.8, 0.4), trend = cbind(1, data$z),
      gradient = TRUE, family = case$family, weights = rep(case$size %||% 1, 34),
      reml = name == "poisson"
    ))
    expect_each_close(
      with_attributes(do.call(gp_loglik, c(arguments, method = "vecchia"))),
      with_attributes(do.call(gp_loglik, arguments)), 1e-5
    )
  }
})

test_on_devices("random probes are near the truth, always the same, and leave R's stream alone", {
  data <- count_data(400, "cloglog")
  loglik <- function(...) {
    with_attributes(gp_loglik(
      data[c("a", "b")], data$y, cov_exponential(1, 0.3),
      gradient = TRUE, family = binomial, ...
    ))
  }
  seed <- .Random.seed
  first <- loglik(method = "vecchia")
  expect_identical(.Random.seed, seed)
  runif(1)
  expect_identical(loglik(method = "vecchia"), first)
  expect_lt(max(abs(first - loglik())), 0.3)
})

test_that("on noisy data the latent likelihood stays near the exact one", {
  withr::local_seed(1)
  data <- list(x = matrix(runif(4000), ncol = 2))
  data$y <- sin(4 * data$x[, 1]) * cos(3 * data$x[, 2]) + rnorm(2000, sd = 0.5)
  value <- function(...) gp_loglik(data$x, data$y, cov_matern52(1, 1), 0.5, ...)
  expect_lt(abs(value(method = "vecchia", latent = TRUE) - value()), 0.3)
  expect_gt(abs(value(method = "vecchia") - value()), 3)
})

test_that("a binary fit has the exact one's estimates, errors and predictions", {
  withr::local_seed(2)
  data <- count_data(700, "cloglog")
  new <- count_data(20, "cloglog")
  exact <- gp_fit(y ~ cbind(a, b), data, cov_matern32(), ~z, family = binomial)
  fit <- update(exact, method = "vecchia", neighbours = 20)
  expect_true(fit$search$converged)
  expect_lt(abs(logLik(fit) - logLik(exact)), 0.3)
  tables <- lapply(list(fit, exact), function(fit) summary(fit)$coefficients)
  expect_each_close(tables[[1]][, 1], tables[[2]][, 1], 0.15, tables[[2]][, 2])
  expect_each_close(tables[[1]][, 2], tables[[2]][, 2], 0.1)
  predicted <- lapply(list(fit, exact), predict, new, se.fit = TRUE, type = "link")
  expect_each_close(predicted[[1]]$fit, predicted[[2]]$fit, 0.15, predicted[[2]]$se.fit)
  expect_each_close(predicted[[1]]$se.fit, predicted[[2]]$se.fit, 0.05)
  expect_lt(max(abs(fitted(fit) - fitted(exact))), 0.01)
  expect_lt(max(abs(gp_loo(fit)$mean - gp_loo(exact)$mean)), 0.02)
  expect_output(print(fit), "of the latent process")
  expect_identical(predict(unserialize(serialize(fit, NULL)), new), predict(fit, new))
})

test_on_devices("random effects give the exact method's answers to every question", {
  data <- grouped_data(40)
  # Two of these rows share a level that the data lack.
  new <- transform(wavy_data(6), g = c("1", "3", "3", "new", "new", "5"))
  fits <- both_fits(gp_fit(
    y ~ a + b, data, cov_matern52(0.8, c(0.3, 0.5)), ~z, 0.2,
    optimize = FALSE, random = ~ (1 | g) + (0 + a | g), starts = c(random.g = 0.5, random.g.a = 0.3)
  ))
  expect_both(fits, function(fit) c(logLik(fit), coef(fit), vcov(fit, "trend")))
  expect_both(fits, function(fit) predict(fit, new, se.fit = TRUE))
  expect_both(fits, function(fit) predict(fit, new, se.fit = TRUE, random = FALSE))
  expect_both(fits, function(fit) predict(fit, new, type = "terms", se.fit = TRUE))
  expect_both(fits, function(fit) gp_posterior(fit, new, cov = TRUE))
  expect_both(fits, function(fit) gp_posterior(fit, new, gradient = TRUE), 1e-5)
  expect_both(fits, function(fit) {
    blocks <- list(list(points = fit$model$points[c(1, 6, 7), ], shares = 1:3 / 6))
    ask_solver(fit, function(solver, posterior) {
      solver_block_variance(solver, posterior$system, blocks, 1e-12)
    })
  })
  expect_both(fits, nlme::ranef)
  expect_both(fits, gp_loo)
  expect_both(fits, function(fit) gp_cv(fit, rep(1:2, 20)))
  expect_both(fits, function(fit) predict(gp_add(fit, new), new))
})

test_that("draws with random effects have the posterior's mean and covariance", {
  withr::local_seed(1)
  data <- grouped_data(30)
  new <- transform(wavy_data(4), g = c("1", "1", "new", "new"))
  fit <- grouped_fit(data, method = "vecchia")
  posterior <- gp_posterior(grouped_fit(data), new, cov = TRUE)
  draws <- t(as.matrix(simulate(fit, 4000, newdata = new)))
  spread <- sqrt(diag(posterior$cov))
  expect_each_close(unname(colMeans(draws)), unname(posterior$mean), 0.07, spread)
  expect_each_close(c(cov(draws)), c(posterior$cov), 0.09, c(tcrossprod(spread)))
})

test_that("the errors of very many levels are near the exact ones", {
  withr::local_seed(1)
  data <- grouped_data(1100, 550)
  exact <- grouped_fit(data, noise_sd = 0.3)
  fit <- grouped_fit(data, noise_sd = 0.3, method = "vecchia", neighbours = 15)
  predicted <- lapply(list(fit, exact), predict, data[1:40, ], se.fit = TRUE)
  expect_each_close(predicted[[1]]$fit, predicted[[2]]$fit, 0.1, predicted[[2]]$se.fit)
  expect_each_close(predicted[[1]]$se.fit, predicted[[2]]$se.fit, 0.12)
})

test_that("fits with groups, families, responses, rotation and dispersion match the exact ones", {
  withr::local_seed(3)
  data <- transform(grouped_data(45), second = sin(5 * a) + rnorm(45, sd = 0.2))
  data$count <- rpois(45, exp(data$y - 1))
  expect_same_fits <- function(fits) {
    expect_both(fits, function(fit) c(logLik(fit)))
    expect_both(fits, function(fit) predict(fit, data[1:3, ], se.fit = TRUE), 2e-3)
  }
  expect_same_fits(quietly(both_fits(
    gp_fit(count ~ cbind(a, b), data, family = poisson, random = ~ 1 | g)
  )))
  expect_same_fits(quietly(both_fits(gp_fit(
    y ~ cbind(a, b), data, cov_matern32(1, c(1, 0.5), rotate = TRUE), ~z,
    random = ~ 1 | g, dispersion = ~a
  ))))
  expect_same_fits(quietly(both_fits(
    gp_fit(cbind(y, second) ~ cbind(a, b), data, trend = ~z, random = ~ 1 | g)
  )))
})

test_that("gpu_gradient() goes through a latent likelihood", {
  withr::local_seed(1)
  data <- vecchia_data(20)
  slopes <- function(...) {
    loglik <- function(p) gp_loglik(data$x, data$y - p[3], cov_matern32(p[1], 0.4), p[2], ...)
    gpu_gradient(loglik, c(1.2, 0.3, 0.5))
  }
  expect_equal(slopes(method = "vecchia", latent = TRUE), slopes(), tolerance = 1e-7)
})

test_that("a solve that does not converge warns, once", {
  withr::local_seed(1)
  data <- vecchia_data(300)
  problem <- problem_from_arguments(
    data$x, data$y, cov_matern32(1, 0.3), NULL, list(), FALSE,
    method = "vecchia", latent = TRUE, neighbours = 5
  )
  problem$solver$most_steps <- 2L
  found <- with_warning_classes(evaluate_problem(problem, c(1, 0.3, 0.5)))
  expect_identical(found$classes, "gpugp_solve_not_converged")
})

test_that("what a latent solver cannot do is refused by name", {
  withr::local_seed(1)
  data <- count_data(20)
  fit <- function(...) given_family_fit(data, poisson, method = "vecchia", ...)
  expect_bad_argument(fit(latent = FALSE), "the poisson family cannot")
  expect_bad_argument(fit(latent = NA), "`latent`")
  expect_bad_argument(fit(precision = "single"), "need precision = \"double\"")
  expect_bad_argument(fit(cluster = local_cluster()), "cannot be split over workers")
  expect_bad_argument(given_fit(data, latent = TRUE), "need method = \"vecchia\"")
})

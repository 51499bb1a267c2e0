# helper-structure.R has the models. Each is held against method = "dense".

for (name in names(structured_models)) {
  test_on_devices(paste("a model with", name, "has the dense solver's answers"), {
    local_structure_first()
    for (seed in if (gpu_device() == "cpu") 1:4 else 5) {
      withr::local_seed(seed)
      model <- structured_models[[name]]()
      fit_with <- structured_fitter(model)
      new <- new_rows_for(attr(fit_with, "data"), 200)
      options <- list(reml = seed %% 2 == 0)
      if (!isTRUE(model$is_even) && seed > 2) options$weights <- attr(fit_with, "data")$weight
      fit <- do.call(fit_with, options)
      expect_identical(setdiff(model$nodes, node_classes(fit)), character())
      expect_output(print(fit), "Exact, by its structure")
      expected <- structure_answers(do.call(fit_with, c(options, method = "dense")), new)
      gaps <- answer_gaps(structure_answers(fit, new), expected)
      expect_identical(gaps[gaps > 1e-9], gaps[0], label = paste("the gaps at seed", seed))
    }
  })
}

test_on_devices("families on a structure have the dense solver's answers", {
  local_structure_first()
  names <- c("series", "sites", "blocks", "long_blocks", "common_curve", "effects", "stations")
  for (name in if (gpu_device() == "cpu") names else "common_curve") {
    fit_with <- structured_fitter(structured_models[[name]]())
    data <- attr(fit_with, "data")
    data$y[1:8] <- data$y[1:8] + 9
    new <- new_rows_for(data, 20)
    families <- list(
      list(family = poisson, data = transform(data, y = count)),
      list(family = gp_student(4), data = data, noise_sd = 1, approximation = "laplace")
    )
    for (options in families) {
      answers <- lapply(c("exact", "dense"), function(method) {
        arguments <- c(options, list(noise_sd = NULL)[is.null(options$noise_sd)], method = method)
        fit <- do.call(fit_with, arguments)
        list(
          logLik(fit), fit_gradient(fit), fitted(fit), predict(fit, new, TRUE, type = "link")[1:2]
        )
      })
      # These are the tolerances of the iterations.
      expect_lt(max(answer_gaps(answers[[1]], answers[[2]]) / c(1e-9, 1e-4, 1e-4, 1e-4)), 1, name)
    }
  }
})

series_parts <- function(t, y, covariance, noise_sd, ...) {
  with_attributes(gp_loglik(t, y, covariance, noise_sd, cbind(1 + 0 * t), gradient = TRUE, ...))
}

test_that("a series needs no noise, and takes length scales far from its spacing", {
  withr::local_seed(1)
  t <- sample(cumsum(runif(1600, 0.5, 1.5)))
  y <- sin(t / 200) + rnorm(1600, sd = 0.1)
  for (make in c(cov_exponential, cov_matern32, cov_matern52)) {
    for (own in list(c(1e-3, 0), c(2, 0), c(1e3, 0.1), c(1e7, 0.1))) {
      found <- series_parts(t, y, make(1, own[[1]]), own[[2]])
      expected <- series_parts(t, y, make(1, own[[1]]), own[[2]], method = "dense")
      scale <- pmax(abs(expected), 1 / c(1, 1, own[[1]], 1, 1))
      # So long a length scale leaves each slope the rounding errors of the largest.
      if (own[[1]] > 1e6) scale[[2]] <- abs(expected[["noise_sd"]]) * own[[2]]
      expect_each_close(found, expected, 1e-9, scale)
    }
  }
  expect_error(
    gp_loglik(replace(t, 900, t[[3]]), y, cov_matern32(1, 2), 0),
    class = "gpugp_not_positive_definite"
  )
})

test_that("a structure's bits do not depend on the threads", {
  withr::local_seed(1)
  data <- panel_data(rep(20, 7000))
  y <- rnorm(nrow(data))
  for (covariance in list(any_matern("t"), any_matern("t") * cov_group(1, "id"))) {
    x <- data[c("t", if (length(covariance$leaves) > 1) "id")]
    found <- lapply(1:2, function(threads) {
      withr::local_options(gpugp.threads = threads)
      gp_loglik(x, y, covariance, 0.3, gradient = TRUE)
    })
    expect_identical(found[[1]], found[[2]])
  }
})

test_on_devices("where a structure does not suit the parameters, a dense factor takes over", {
  local_structure_first()
  data <- transform(panel_data(rep(20, 15)), t = round(t, 1), row = factor(1:300 %% 120))
  data$y <- rnorm(300)
  cases <- list(
    list(cov_matern32(1, 5, columns = "s") * cov_periodic(1, 0.02, 3, columns = "s"), 0.3),
    list(cov_exponential(1, 1e-3, columns = "s") + cov_group(1e5, "item"), 0.1),
    list(cov_exponential(1, 1e-3, columns = "s") + cov_group(1, "item"), 0)
  )
  # Only the groups tell these two rows apart.
  data$s[[which(data$item != data$item[[1]])[[1]]]] <- data$s[[1]]
  for (case in cases) {
    fit <- gp_fit(y ~ t + s + item, data, case[[1]], noise_sd = case[[2]], optimize = FALSE)
    expect_s3_class(solver_of(fit)$root$chosen, "gp_dense_node")
    expect_equal(fit_gradient(fit), fit_gradient(update(fit, method = "dense")), tolerance = 1e-4)
    expect_equal(logLik(fit), logLik(update(fit, method = "dense")), tolerance = 1e-6)
    expect_equal(predict(fit, data), predict(update(fit, method = "dense"), data), tolerance = 1e-4)
  }
})

test_that("searches on a structure end where the dense solver's do, and survive saving", {
  local_structure_first()
  for (name in c("series", "sites", "common_curve", "responses")) {
    withr::local_seed(2)
    fit_with <- structured_fitter(structured_models[[name]]())
    data <- attr(fit_with, "data")
    data$y <- data$y + 2 * simulate(fit_with(), conditional = FALSE)[[1]][seq_len(nrow(data))]
    fit <- suppressWarnings(fit_with(data = data, optimize = TRUE))
    dense <- suppressWarnings(fit_with(data = data, optimize = TRUE, method = "dense"))
    expect_true(fit$search$converged)
    expect_lt(abs(logLik(fit) - logLik(dense)), 0.01, name)
    expect_equal(
      gp_cv(fit, rep_len(1:4, nrow(data))), gp_cv(dense, rep_len(1:4, nrow(data))), tolerance = 0.02
    )
    reopened <- unserialize(serialize(fit, NULL))
    expect_identical(predict(reopened, data[1:9, ], TRUE), predict(fit, data[1:9, ], TRUE))
    expect_no_error(anova(fit, dense))
  }
})

test_that("the derivatives by a series' points are the dense solver's", {
  withr::local_seed(1)
  y <- rnorm(300)
  slopes <- lapply(c("exact", "dense"), function(method) {
    gpu_gradient(function(t) gp_loglik(t, y, cov_matern52(1, 9), 0.3, method = method), 1:300 + 0)
  })
  expect_equal(slopes[[1]], slopes[[2]], tolerance = 1e-10)
})

test_on_devices("large structures need no dense memory, and a refusal says what would have one", {
  withr::local_options(gpugp.memory_limit = 2^28)
  data <- transform(panel_data(rep(20, 1500)), y = sin(t) + rnorm(30000))
  fit <- gp_fit(y ~ t, data, cov_matern32(1, 2), noise_sd = 1, optimize = FALSE)
  expect_lt(max(abs(predict(fit, data.frame(t = 1:9)) - sin(1:9))), 0.15)
  expect_output(print(fit), "a series in t")
  expect_advice <- function(code, pattern) {
    expect_error(code, pattern, fixed = TRUE, class = "gpugp_out_of_memory")
  }
  expect_advice(gp_fit(y ~ t, data, cov_gaussian()), "cov_matern52() in place of cov_gaussian()")
  expect_advice(gp_fit(y ~ t + id, data), "times cov_group(columns = \"id\")")
  expect_advice(
    gp_fit(y ~ t + s, data, cov_matern32(columns = "t") + cov_matern32(columns = "s")),
    "no part `k2`"
  )
  grid <- transform(grid_data(200, 150, 0.01), y = rnorm(29700))
  expect_advice(gp_fit(y ~ cbind(a, b) + day, grid), "as a grid of")
  separable <- cov_matern32(columns = 1) * cov_matern32(columns = 2)
  expect_advice(gp_fit(y ~ cbind(a, b) + day, grid, separable, weights = day), "no `weights`")
  expect_no_match(conditionMessage(expect_error(gp_fit(y ~ t + s, data))), "With")
})

test_that("a long series has the likelihood of the autoregression that it is", {
  withr::local_seed(1)
  y <- c(arima.sim(list(ar = 0.999), 140000))
  expected <- function(p) {
    ar <- exp(-1 / p[[2]])
    dnorm(y[[1]], 0, p[[1]], TRUE) +
      sum(dnorm(y[-1], ar * y[-140000], p[[1]] * sqrt(1 - ar^2), TRUE))
  }
  found <- gp_loglik(seq_along(y), y, cov_exponential(20, 900), 0, gradient = TRUE)
  expect_each_close(c(found), expected(c(20, 900)), 1e-12)
  expect_each_close(
    unname(attr(found, "gradient")[1:2]), numDeriv::grad(expected, c(20, 900)), 1e-6
  )
})

test_on_devices("a structure is solved in double precision, whatever was asked for", {
  local_binding("gpu_speed", 1)
  data <- transform(grid_data(150, 8, 0.2), y = rnorm(960))
  fit <- function(...) {
    gp_fit(y ~ a + b, data, cov_matern32(1, 1), noise_sd = 1, optimize = FALSE, ...)
  }
  expect_equal(predict(fit(precision = "single"), data, TRUE), predict(fit(), data, TRUE))
  expect_output(print(fit(precision = "single")), "double precision")
})

test_that("blocks in threads answer for many new points and many columns, in any order", {
  withr::local_seed(1)
  data <- data.frame(x = runif(750), g = factor(rep(1:5, 150)))
  data$y <- sin(6 * data$x + as.integer(data$g)) + rnorm(750, sd = 0.2)
  covariance <- cov_gaussian(1, 0.3, columns = "x") * cov_group(1, columns = "g")
  fits <- lapply(c("exact", "dense"), function(method) {
    gp_fit(y ~ x + g, data, covariance, ~ g * x, noise_sd = 0.2, optimize = FALSE, method = method)
  })
  expect_identical(node_classes(fits[[1]]), "blocks")
  new <- data.frame(x = runif(500), g = factor(rep(c(2, 4, 5), c(450, 47, 3)), 1:5))
  for (rows in list(1:500, sample(500))) {
    answers <- lapply(fits, function(fit) {
      draws <- simulate(fit, 20, 1, new[rows, ], approximate = TRUE)
      c(predict(fit, new[rows, ], se.fit = TRUE)[1:2], list(as.matrix(draws)))
    })
    expect_lt(max(answer_gaps(answers[[1]], answers[[2]])), 1e-9)
  }
})

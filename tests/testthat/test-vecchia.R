local_unimproved()

test_on_devices("with all earlier points as neighbours, the likelihood is exact", {
  data <- vecchia_data(200)
  known <- runif(200, 0, 0.1)
  expect_each_close(
    vecchia_parts(data, reml = TRUE, known_sd = known, neighbours = 199),
    loglik_parts(data, reml = TRUE, known_sd = known),
    tolerance = 1e-10
  )
})

test_on_devices("every covariance has the exact gradient", {
  data <- vecchia_data(12)
  covariance <- cov_matern(1, c(0.3, 0.5), nu = 0.8) * cov_periodic(
    1, 2, period = 0.7, columns = 1
  ) +
    cov_linear(0.5, 2) + cov_rational(0.4, 0.3, alpha = 2) +
    cov_exponential(0.3, 1) * cov_gaussian(1, 0.8) + cov_matern32(0.2, 0.1, columns = 2)
  found <- vecchia_parts(data, covariance, neighbours = 30)
  local_device("cpu")
  expect_each_close(found, loglik_parts(data, covariance), tolerance = 1e-10)
})

test_on_devices("the value is that of base R's conditional densities, and the gradient its slope", {
  data <- vecchia_data(300)
  neighbours <- earlier_neighbours(data$x / rep(c(0.3, 0.6), each = 300), 10)
  reference <- function(theta) {
    r <- sqrt(5) * as.matrix(dist(data$x / rep(theta[2:3], each = 300)))
    k <- theta[[1]]^2 * (1 + r + r^2 / 3) * exp(-r) + diag(theta[[4]]^2, 300)
    root <- matrix(0, 300, 300)
    for (i in 1:300) {
      set <- rev(na.omit(neighbours[i, ]))
      root[i, set] <- solve(chol(k[set, set]))[, length(set)]
    }
    left <- qr.resid(qr(root %*% data$trend), root %*% data$y)
    beta <- qr.coef(qr(root %*% data$trend), root %*% data$y)
    structure(sum(log(diag(root)), dnorm(left, log = TRUE)), beta = drop(beta))
  }
  theta <- c(1, 0.3, 0.6, 0.2)
  slopes <- apply(1e-5 * diag(4), 1, function(h) reference(theta + h) - reference(theta - h)) / 2e-5
  found <- vecchia_parts(data, ordering = "none")
  expect_equal(found[[1]], c(reference(theta)), tolerance = 1e-11)
  expect_each_close(found[6:7], attr(reference(theta), "beta"), tolerance = 1e-10)
  expect_each_close(found[2:5], slopes, tolerance = 1e-6)
  expect_each_close(vecchia_parts(data, neighbours = neighbours), found, tolerance = 1e-11)
  expect_each_close(
    vecchia_parts(data, ordering = "none", precision = "single"), found, tolerance = 1e-3
  )
})

test_on_devices("repeated points need noise, and nothing else", {
  data <- vecchia_data(11)
  data$x <- data$x[rep(1:3, length.out = 11), ]
  expect_each_close(vecchia_parts(data), loglik_parts(data), tolerance = 1e-10)
  data$x[] <- 1
  expect_error(vecchia_parts(data, noise_sd = 0), class = "gpugp_not_positive_definite")
  data <- vecchia_data(3000)
  data$x <- round(data$x)
  expect_true(all(is.finite(vecchia_parts(data))))
})

test_on_devices("a small memory limit gives the same answer in batches", {
  data <- vecchia_data(3000)
  expected <- vecchia_parts(data)
  gp_release()
  gc()
  # Room for the records but not the neighbours, and then for neither.
  for (bytes in c(3e5, 6e4)) {
    withr::local_options(gpugp.memory_limit = gpu_memory()$in_use + bytes)
    expect_each_close(vecchia_parts(data), expected, tolerance = 1e-11)
    expect_each_close(vecchia_parts(data, precision = "single"), expected, tolerance = 1e-2)
  }
  expect_error(loglik_parts(data), "method = \"vecchia\"", class = "gpugp_out_of_memory")
})

# The value and gradient of a fit's likelihood, a little away from its parameters.
likelihood_near <- function(fit, shift = 0.05, solver = new_solver(fit$model)) {
  problem <- new_problem(fit$model, fit$plan, solver)
  free <- fit$space$free
  evaluation <- evaluate_problem(problem, fit$theta + shift * free)
  c(evaluation$value, problem_gradient(problem, evaluation)$slopes[free])
}

expect_true_slopes <- function(fit) {
  solver <- new_solver(fit$model)
  found <- likelihood_near(fit, solver = solver)[-1]
  problem <- new_problem(fit$model, fit$plan, solver)
  theta <- fit$theta + 0.05 * fit$space$free
  value <- function(step) evaluate_problem(problem, theta + step)$value
  slopes <- vapply(which(fit$space$free), function(k) {
    step <- 1e-5 * (seq_along(fit$theta) == k)
    (value(step) - value(-step)) / 2e-5
  }, 0)
  expect_each_close(found, slopes, 1e-5, abs(slopes) + 0.1)
}

uneven_data <- function(size) {
  data <- wavy_data(size)
  data$y <- replace(data$y + rnorm(size, sd = 0.1 * exp(data$a)), 1, 1e30)
  cbind(data, w = replace(runif(size, 0.3, 3), c(1, size - 3), 0), e = runif(size, 0, 0.1))
}

uneven_fit <- function(data, ...) {
  quietly(given_fit(data, weights = data$w, dispersion = ~a, known_sd = data$e, reml = TRUE, ...))
}

test_on_devices("weights and dispersion have the exact answer, and true slopes", {
  data <- uneven_data(11)
  fit <- uneven_fit(data, method = "vecchia", neighbours = 10)
  found <- likelihood_near(fit)
  expect_true_slopes(uneven_fit(uneven_data(80), method = "vecchia", neighbours = 10))
  local_device("cpu")
  exact <- uneven_fit(data)
  expect_each_close(found, likelihood_near(exact), 1e-9)
  expect_same_fit(fit, exact)
  expect_equal(predict(fit, data, TRUE), predict(exact, data, TRUE))
})

test_on_devices("new variances reach the device, in batches too, and the sets stay", {
  fit <- uneven_fit(uneven_data(1500), method = "vecchia", neighbours = 10)
  expected <- likelihood_near(fit, 0.1)
  for (bytes in c(1e9, 1.7e5, 6e4)) {
    withr::local_options(gpugp.memory_limit = memory_held() + bytes)
    solver <- new_solver(fit$model)
    likelihood_near(fit, 0, solver)
    engine <- solver$engine
    expect_each_close(likelihood_near(fit, 0.1, solver), expected, 1e-10)
    expect_identical(solver$engine, engine)
    solver_release(solver)
  }
})

test_that("rows of no weight take no neighbour's place", {
  withr::local_seed(1)
  data <- transform(wavy_data(300), w = rbinom(300, 1, 0.3) * runif(300, 0.5, 2))
  for (ordering in c("maxmin", "random", "none")) {
    fit_of <- function(data) {
      quietly(given_fit(data, weights = w, method = "vecchia", neighbours = 5, ordering = ordering))
    }
    with_zeros <- fit_of(data)
    without <- fit_of(data[data$w > 0, ])
    expect_each_close(likelihood_near(with_zeros), likelihood_near(without), 1e-9)
    expect_equal(with_zeros$weights[data$w > 0], without$weights)
  }
})

test_that("rotation and several responses have the exact likelihood, and true slopes", {
  withr::local_seed(1)
  data <- transform(wavy_data(30), y2 = replace(y + a + rnorm(30, sd = 0.3), 2:4, NA))
  turned <- cov_matern32(1, c(0.6, 0.2), rotate = TRUE, angle = 0.7)
  for (formula in c(y ~ a + b, cbind(y, y2) ~ a + b)) {
    fit_by <- function(...) quietly(gp_fit(formula, data, turned, ~z, optimize = FALSE, ...))
    expect_each_close(
      likelihood_near(fit_by(method = "vecchia", neighbours = 60)), likelihood_near(fit_by()), 1e-9
    )
    expect_true_slopes(fit_by(method = "vecchia", neighbours = 6))
  }
})

test_that("richer models are fitted close to their exact estimates", {
  withr::local_seed(1)
  data <- transform(wavy_data(150), w = runif(150, 0.3, 3), wave = sin(6 * a + 3 * b) + b^2)
  data <- transform(data, y = wave + rnorm(150, sd = 0.1 * exp(a) / sqrt(w)), y2 = y)
  expect_near_exact <- function(...) {
    exact <- gp_fit(..., data = data)
    fit <- gp_fit(..., data = data, method = "vecchia")
    expect_true(fit$search$converged)
    at_estimates <- evaluate_problem(problem_of(exact), fit$theta)$value
    expect_lt(c(logLik(exact)) - at_estimates, 0.5)
  }
  expect_near_exact(y ~ cbind(a, b), cov_exponential(), weights = data$w, dispersion = ~a)
  expect_near_exact(y2 ~ cbind(a, b), cov_matern32(rotate = TRUE))
  expect_near_exact(cbind(y, y2) ~ cbind(a, b), cov_exponential())
})

test_on_devices("an objective keeps its neighbours, even when saved", {
  data <- vecchia_data(300)
  objective <- gp_objective(
    data$x, data$y, cov_matern52(1, c(0.3, 0.6)), 0.2, data$trend,
    method = "vecchia", neighbours = 10, ordering = "none"
  )
  copy <- unserialize(serialize(objective, NULL))
  neighbours <- earlier_neighbours(data$x / rep(c(0.3, 0.6), each = 300), 10)
  expected <- vecchia_parts(data, cov_matern52(1, c(2, 0.1)), neighbours = neighbours)[[1]]
  expect_equal(objective$fn(log(c(1, 2, 0.1, 0.2))), -expected, tolerance = 1e-11)
  expect_equal(copy$fn(log(c(1, 2, 0.1, 0.2))), -expected, tolerance = 1e-11)
})

test_that("bad settings are named", {
  data <- vecchia_data(5)
  refused <- function(call, text) expect_error(call, text, class = "gpugp_bad_argument")
  refused(loglik_parts(data, neighbours = 3), "need method")
  refused(vecchia_parts(data, neighbours = 0), "whole number")
  refused(vecchia_parts(data, ordering = "best"), "`ordering`")
  refused(vecchia_parts(data, cluster = 2), "makeCluster")
  refused(vecchia_parts(data, neighbours = cbind(1:5, 2)), "neighbours\\[1, 2\\]")
  refused(vecchia_parts(data, neighbours = cbind(1:4, c(NA, 1:3))), "4 rows")
  refused(vecchia_parts(data, neighbours = cbind(1:5, c(NA, 1:4), c(NA, NA, 1, 3, 1))), "row 4")
})

test_that("one point has no neighbours", {
  value <- gp_loglik(0, 1, cov_gaussian(3, 1), 4, method = "vecchia")
  expect_equal(value, dnorm(1, sd = 5, log = TRUE))
})

# Sets of `size` on a line, of which the first ones are short, with an exponential covariance.
line_sets <- function(count, size, columns = 0) {
  x <- runif(count)
  members <- outer(seq_len(size) - size, seq_len(count), `+`)
  members[members < 1] <- 0L
  known <- runif(count, 0.1, 0.2)
  data <- matrix(rnorm(count * columns), count)
  list(
    records = unname(t(cbind(x, data, known))), members = members - 1L, data = data,
    described = function(sd, scale) {
      plan <- plan_covariance(cov_exponential(sd, scale), inputs_of(cbind(x)))
      describe_covariance(plan, c(sd, scale), 0)
    },
    prior = function(sd, scale) sd^2 * exp(-abs(outer(x, x, `-`)) / scale), known = known,
    each = function(use) apply(members, 2, function(set) use(set[set > 0], sum(set == 0)))
  )
}

test_on_devices("regressions and their adjoint are those of base R", {
  for (size in if (is_slow_to_build()) c(11, 40) else c(11, 31, 40)) {
    sets <- line_sets(50, size)
    reference <- function(theta) {
      k <- sets$prior(theta[[1]], theta[[2]]) + diag(sets$known + theta[[3]])
      sets$each(function(set, absent) {
        precision <- solve(k[set, set])[length(set), ]
        c(double(absent), -head(precision, -1), 1) / precision[[length(set)]]
      })
    }
    theta <- c(1.2, 0.3, 0.05)
    engine <- native_vecchia(sets$records, 1L, sets$members, current_place())
    described <- sets$described(1.2, 0.3)
    expect_equal(
      native_vecchia_regressions(engine, described, 0.05), c(reference(theta)), tolerance = 1e-11
    )
    bars <- rnorm(50 * size)
    slopes <- apply(1e-6 * diag(3), 1, function(h) {
      sum(bars * (reference(theta + h) - reference(theta - h))) / 2e-6
    })
    bars[sets$members < 0] <- NaN
    sums <- native_vecchia_adjoint(engine, described, 0.05, bars)
    expect_each_close(c(2 * 1.2 * sums[[2]], -2 * sums[[5]] / 0.3, sums[[1]]), slopes, 1e-6)
  }
})

# Between these sizes a device changes its teams, or the memory that it works in.
test_on_devices("sums are those of base R for sets of any size, and any number of them", {
  sizes <- if (is_slow_to_build()) c(1, 18, 33) else c(1, 4, 18, 33, 65, 101, 130)
  for (size in sizes) {
    count <- size + sample(2:5, 1)
    columns <- sample(3, 1)
    sets <- line_sets(count, size, columns)
    mixing <- crossprod(random_matrix(columns, columns))
    summary_at <- function(sd, scale, known) {
      k <- sets$prior(sd, scale) + diag(known, count)
      root <- sets$each(function(set, absent) {
        replace(double(count), set, solve(chol(k[set, set]))[, length(set)])
      })
      c(-2 * sum(log(diag(root))), crossprod(crossprod(root, sets$data)))
    }
    turn <- rnorm(count)
    slopes <- apply(1e-6 * diag(4), 1, function(h) {
      at <- function(h) summary_at(1.2 + h[[1]], 0.3 + h[[2]], sets$known + h[[3]] + h[[4]] * turn)
      -sum(c(1, mixing) * (at(h) - at(-h))) / 4e-6
    })
    engine <- native_vecchia(sets$records, 1L, sets$members, current_place())
    described <- sets$described(1.2, 0.3)
    expect_each_close(
      native_vecchia_sums(engine, described, 0, double()), summary_at(1.2, 0.3, sets$known), 1e-9
    )
    found <- split_sums(native_vecchia_sums(engine, described, 0, mixing, TRUE), count)
    by_parameters <- found$sums[c(2, 5, 1)] * c(2 * 1.2, -2 / 0.3, 1)
    expect_each_close(c(by_parameters, sum(turn * found$diagonal)), slopes, 1e-6, abs(slopes) + 1)
  }
})

test_on_devices("a set that cannot be factored has a row of NaN, and spoils no other", {
  sets <- line_sets(30, 11)
  sets$records[, 19:20] <- c(0.5, 0)
  engine <- native_vecchia(sets$records, 1L, sets$members, current_place())
  rows <- matrix(native_vecchia_regressions(engine, sets$described(1, 0.3), 0), 11)
  expect_equal(colSums(is.nan(rows)), 11 * (1:30 %in% 20:29))
})

test_on_devices("kriging is that of base R, with any number of columns and no new kernel", {
  krige <- function(columns) {
    sets <- line_sets(50, 11, columns)
    k <- sets$prior(1.2, 0.3) + diag(sets$known)
    part <- sets$prior(0.7, 0.2)
    expected <- sets$each(function(set, absent) {
      near <- head(set, -1)
      across <- part[near, tail(set, 1)]
      weights <- if (length(near) > 0) solve(k[near, near], across) else double()
      drop(weights %*% cbind(sets$data[near, , drop = FALSE], across))
    })
    found <- native_krige(
      sets$records, 1L, sets$members, sets$described(1.2, 0.3), sets$described(0.7, 0.2),
      current_place()
    )
    expect_equal(found, c(t(expected)), tolerance = 1e-11)
  }
  krige(2)
  built <- usage()$programs
  krige(70)
  krige(0)
  expect_equal(usage()$programs, built)
})

test_on_devices("weights alone give the dense likelihood, whatever was evaluated before", {
  data <- vecchia_data(50)
  for (weights in list(rexp(50), 1e6 * sample(3, 50, TRUE))) {
    noise_sd <- 0.2 * sqrt(median(weights))
    expect_each_close(
      vecchia_parts(data, noise_sd = noise_sd, weights = weights, reml = TRUE, neighbours = 49),
      loglik_parts(data, noise_sd = noise_sd, weights = weights, reml = TRUE), 1e-9
    )
    objectives <- lapply(list(list(), list(method = "vecchia", neighbours = 49)), function(method) {
      do.call(gp_objective, c(list(data$x, data$y, cov_matern52(1, 1), weights = weights), method))
    })
    for (shift in c(0.3, -0.2)) {
      par <- objectives[[1]]$par + shift
      expect_each_close(objectives[[2]]$gr(par), objectives[[1]]$gr(par), 1e-7)
    }
  }
})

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
  }
  expect_error(loglik_parts(data), "method = \"vecchia\"", class = "gpugp_out_of_memory")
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
  for (size in c(11, 40)) {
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

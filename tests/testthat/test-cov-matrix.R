test_on_devices("each family matches its formula, over shapes and tile edges", {
  expect_equal(
    c(as.matrix(gp_cov(cov_matern52(1, 1), cbind(1, 1), cbind(2, 2)))), 0.3172833639540438,
    tolerance = 1e-15
  )
  for (family in names(reference_profiles)) {
    for (columns in c(1, 3, 9, 500)) {
      sizes <- sample(c(0, edge_sizes()[1:6]), 2)
      x <- random_matrix(sizes[[1]], columns)
      x2 <- random_matrix(sizes[[2]], columns)
      scales <- sqrt(columns) * if (columns == 3) 1 else runif(columns, 0.5, 2)
      covariance <- do.call(paste0("cov_", family), list(1.5, scales))
      expected <- function(other) {
        2.25 * reference_profiles[[family]](reference_distance(x, other, scales))
      }
      expect_same(gp_cov(covariance, x), expected(x))
      expect_same(gp_cov(covariance, gpu_matrix(x), x2), expected(x2))
    }
  }
  expect_identical(gpu_view(gp_cov(covariance, x)), "symmetric")
})

composite <- cov_matern32(1.2, c(0.7, 2), groups = c("a", "b", "a")) *
  (cov_periodic(
    0.9, c(1.1, 0.8),
    period = 1.7, columns = 1:2
  ) + cov_rational(0.6, 1.3, alpha = 0.8)) +
  cov_linear(0.5, c(2, 3), columns = c(3, 1)) * cov_matern(1, 1.4, nu = 0.8, columns = 2)

composite_reference <- function(x, x2, p = coef(composite)) {
  r <- function(columns, scales) reference_distance(x[, columns], x2[, columns], scales)
  waves <- function(k) sin(pi * outer(x[, k], x2[, k], "-") / p[[6]])^2 / p[[3 + k]]^2
  s <- sqrt(2 * p[[14]]) * r(2, p[[13]])
  bessel <- ifelse(s == 0, 1, 2^(1 - p[[14]]) / gamma(p[[14]]) * s^p[[14]] * besselK(s, p[[14]]))
  p[[1]]^2 * reference_profiles$matern32(r(1:3, p[c(2, 3, 2)])) *
    (0.81 * exp(
      -2 * (waves(1) + waves(2))
    ) + p[[7]]^2 * (1 + r(1:3, p[[8]])^2 / (2 * p[[9]]))^-p[[9]]) +
    p[[10]]^2 * (outer(x[, 3], x2[, 3]) / p[[11]]^2 + outer(x[, 1], x2[, 1]) / p[[12]]^2) * bessel
}

test_on_devices("a combination and its adjoint match base R, with repeated points", {
  x <- random_matrix(usage()$block_size + 3, 3)
  x[2, ] <- x[1, ]
  x[4, ] <- x[3, ] + 1e-8
  for (x2 in list(NULL, x[1:7, ])) {
    other <- x2 %||% x
    bar <- random_matrix(nrow(x), nrow(other))
    expect_same(gp_cov(composite, x, x2), composite_reference(x, other))
    expected <- numDeriv::grad(
      function(p) sum(bar * composite_reference(x, other, p)), coef(composite),
      method.args = list(r = 2)
    )
    actual <- gp_cov_adjoint(composite, x, bar, x2)
    expect_named(actual, names(coef(composite)))
    expect_each_close(actual, expected, 1e-6)
  }
})

test_on_devices("the adjoint reads a view as as.matrix() shows it, with 500 length scales", {
  x <- random_matrix(20, 500)
  scales <- runif(500, 20, 30)
  bar <- random_matrix(20)
  k <- reference_profiles$gaussian(reference_distance(x, x, scales))
  for (view in all_views) {
    weighted <- seen_as(bar, view) * k
    by_scale <- vapply(
      1:500, function(j) sum(weighted * outer(x[, j], x[, j], "-")^2), 0
    ) / scales^3
    actual <- gp_cov_adjoint(cov_gaussian(1, scales), x, gpu_matrix(bar, view))
    expect_each_close(actual[[1]], 2 * sum(weighted), 1e-12)
    expect_each_close(actual[-1], by_scale, 1e-12, scale = max(abs(by_scale), 1e-300))
  }
})

test_on_devices("the general Matern is within 1e-12 of besselK, and finite beyond", {
  s <- exp(seq(log(1e-8), log(700), length.out = 120))
  for (nu in c(0.1, 0.25, 0.5, 0.99, 1, 1.5, 2.7, 7, 12.3, 20)) {
    actual <- as.vector(gp_cov(cov_matern(1, sqrt(2 * nu), nu), c(s, 0, 1e-200, 1e4, 1e200), 0))
    expected <- 2^(1 - nu) / gamma(nu) * s^nu * besselK(s, nu, expon.scaled = TRUE) * exp(-s)
    expect_lt(max(abs(actual[seq_along(s)] / expected - 1)), 1e-12, label = paste("nu", nu))
    expect_identical(actual[-seq_along(s)], c(1, 1, 0, 0))
  }
  extremes <- lapply(
    c(1e-3, 1000), function(nu) as.vector(gp_cov(cov_matern(1, 1, nu), c(1e-150, s), 0))
  )
  expect_true(all(unlist(extremes) >= 0 & unlist(extremes) <= 1))
})

test_on_devices("large offsets and extreme length scales cost no accuracy", {
  covariance <- cov_matern52(1, 1.3)
  near <- as.matrix(gp_cov(covariance, 0:3))
  expect_identical(as.matrix(gp_cov(covariance, 1.7e9 + 0:3)), near)
  expect_identical(
    as.matrix(gp_cov(covariance, data.frame(day = as.Date("2020-01-01") + 0:3))), near
  )
  expect_same(gp_cov(cov_matern52(1, exp(-400)), 0:3), diag(4))
  expect_same(gp_cov(cov_matern52(1, exp(400)), 0:3), matrix(1, 4, 4))
  expect_true(all(is.finite(gp_cov_adjoint(cov_matern52(1, exp(-400)), 0:3, near))))
})

test_that("a periodic covariance on a grid is positive semi-definite", {
  k <- as.matrix(gp_cov(cov_periodic(1, 1, period = 2.3), expand.grid(1:4, 1:4)))
  expect_gt(min(eigen(k, symmetric = TRUE)$values), -1e-14)
})

test_that("columns and length scales are matched by name", {
  frame <- data.frame(a = 1:4, b = c(2, 9, 4, 4))
  expected <- reference_profiles$gaussian(reference_distance(frame, frame, c(2, 5)))
  shuffled <- tibble::tibble(note = "unused", b = frame$b, a = frame$a)
  expect_same(gp_cov(cov_gaussian(1, c(b = 5, a = 2)), frame, shuffled), expected)
  expect_bad_argument(gp_cov(cov_gaussian(1, 1), frame, frame["a"]), "`x2` has no column `b`")
  expect_bad_argument(
    gp_cov(cov_gaussian(1, c(a = 1, z = 1)), frame), "= z, but it must be one of a, b"
  )
  expect_bad_argument(gp_cov(cov_gaussian(1, 1, columns = 3), frame), "at most 2")
  expect_bad_argument(gp_cov(cov_gaussian(1, 1:3), frame), "length 1 or 2")
  expect_bad_argument(gp_cov(cov_gaussian(1, 1), iris), "`x$Species` is of type factor")
})

test_on_devices("points and weights that are not finite are named", {
  x <- cbind(1:3, c(1, NA, 3))
  expect_bad_argument(
    gp_cov(cov_gaussian(1, 1), x), "gp_cov: `x[2, 2]` = NA, but it must be finite!"
  )
  expect_check_failed(gp_cov(cov_gaussian(1, 1), gpu_matrix(x)), "x[2, 2] = NA")
  expect_check_failed(gp_cov_adjoint(cov_gaussian(1, 1), 1:3, x, 1:2), "cov_bar[2, 2] = NA")
  expect_bad_argument(gp_cov(cov_gaussian(), 1:3), "no value for `sigma`, `lengthscale`")
})

test_on_devices("the points' adjoints match differences in base R, with repeated points", {
  x <- random_matrix(usage()$block_size + 3, 3)
  x[2, ] <- x[1, ]
  for (x2 in list(NULL, rbind(x[1:2, ], random_matrix(5, 3)))) {
    bar <- random_matrix(nrow(x), nrow(x2 %||% x))
    actual <- gp_cov_adjoint(composite, x, bar, x2, points = TRUE)
    expect_each_close(c(actual), gp_cov_adjoint(composite, x, bar, x2), 1e-10)
    expect_true(all(is.finite(attr(actual, "x"))))
    for (row in c(4, nrow(x))) {
      expected <- numDeriv::grad(function(point) {
        x[row, ] <- point
        sum(bar * composite_reference(x, x2 %||% x))
      }, x[row, ], method.args = list(r = 2))
      expect_each_close(attr(actual, "x")[row, ], expected, 1e-5)
    }
  }
  expected <- numDeriv::grad(function(point) {
    sum(bar[, 7] * composite_reference(x, rbind(point, point))[, 1])
  }, x2[7, ], method.args = list(r = 2))
  expect_each_close(attr(actual, "x2")[7, ], expected, 1e-5)
})

test_on_devices("distances and their adjoint match base R, over shapes and tile edges", {
  for (size in sample(edge_sizes())[1:4]) {
    x <- 1e6 + random_matrix(size, 3)
    x2 <- rbind(x[1, ], 1e6 + random_matrix(sample(edge_sizes(), 1), 3))
    distance <- reference_distance(x, x2)
    expect_same(gpu_dist(x), unname(as.matrix(dist(x))))
    expect_same(gpu_dist(gpu_matrix(x), x2), distance)

    bar <- random_matrix(size, nrow(x2))
    pulls <- lapply(1:3, function(k) {
      ifelse(distance > 0, bar * outer(x[, k], x2[, k], "-") / distance, 0)
    })
    actual <- gp_cov_adjoint(distance_as_covariance(), gpu_matrix(x), bar, x2, points = TRUE)
    expect_same(attr(actual, "x"), do.call(cbind, lapply(pulls, rowSums)), 1e-11)
    expect_equal(attr(actual, "x2"), -do.call(cbind, lapply(pulls, colSums)), tolerance = 1e-11)
  }
  expect_identical(gpu_view(gpu_dist(x)), "symmetric")
  none <- gp_cov_adjoint(cov_gaussian(1, 1), x[0, ], matrix(0, 0, 2), x2[1:2, ], points = TRUE)
  expect_equal(attr(none, "x2"), matrix(0, 2, 3))
})

test_that("the adjoint of `x2` has its own columns, in its own order", {
  x <- data.frame(a = c(1, 2, 4), b = c(0, 3, 1))
  x2 <- data.frame(a = c(2, 0), b = c(1, 1))
  adjoint <- function(x2) {
    attr(gp_cov_adjoint(cov_gaussian(1, 2:3), x, matrix(1:6, 3), x2, points = TRUE), "x2")
  }
  expect_equal(adjoint(cbind(c = 5, x2[2:1])), cbind(c = 0, adjoint(x2)[, 2:1]))
})

test_on_devices("the likelihood's derivative by the points comes with its gradient", {
  x <- random_matrix(usage()$block_size + 3, 3)
  y <- rnorm(nrow(x))
  problem <- problem_from_arguments(x, y, composite, NULL, NULL, FALSE)
  evaluation <- evaluate_problem(problem, c(problem$plan$parameters$value, 0.5))
  found <- solver_sums(problem$solver, evaluation$system, evaluation$mix, "points")
  expected <- numDeriv::grad(function(point) {
    x[nrow(x), ] <- point
    reference_loglik(composite_reference(x, x) + diag(0.25, nrow(x)), y)
  }, x[nrow(x), ], method.args = list(r = 2))
  expect_each_close(matrix(found$points, nrow(x))[nrow(x), ], expected, 1e-5)
})

test_on_devices("tangents and the variance at a point match base R", {
  x <- random_matrix(2 * usage()$block_size + 3, 3)
  plan <- plan_covariance(composite, inputs_of(x))
  theta <- plan$parameters$value
  vector <- rnorm(nrow(x))
  actual <- covariance_tangents(plan, theta, x, colMeans(x), vector, current_place())
  rows <- c(1, 70, 129, nrow(x))
  expected <- numDeriv::jacobian(
    function(p) composite_reference(x[rows, ], x, p) %*% vector, coef(composite)
  )
  scale <- apply(abs(expected), 2, max)[col(expected)]
  expect_each_close(actual[rows, plan$parameters$free], expected, 1e-6, scale)

  own <- point_variance(plan, theta, x, slopes = TRUE)
  expect_each_close(own$value[rows], diag(composite_reference(x[rows, ], x[rows, ])), 1e-13)
  expected <- numDeriv::grad(function(a) composite_reference(rbind(a, a), rbind(a, a))[[1]], x[9, ])
  expect_each_close(own$slope[9, ], expected, 1e-7, scale = max(abs(expected)))
})

test_that("a damaged covariance is refused", {
  leaf <- function(...) {
    function(k) {
      k$leaves[[2]] <- utils::modifyList(k$leaves[[2]], list(...))
      k
    }
  }
  field <- function(name, value) function(k) `[[<-`(k, name, value)
  damages <- list(
    field("leaves", NULL), field("leaves", list()), field("leaves", list(1, 2)),
    field("format", NULL), field("tree", NULL), field("tree", c(1, 1, 0)),
    field("tree", c(1, 0, 2)),
    field("tree", c(1, 2, 7)), leaf(family = "none"), leaf(family = 99L), leaf(sigma = -1),
    leaf(sigma = "a"), leaf(sigma = 1:2), leaf(lengthscale = 0), leaf(lengthscale = list(1)),
    leaf(shape = NULL), leaf(shape = c(alpha = 1)), leaf(columns = 0), leaf(columns = NA),
    leaf(angle = 1), leaf(ard = NULL), leaf(sd = 1), leaf(fixed = 1)
  )
  for (damage in damages) {
    damaged <- damage(cov_gaussian(1, 1) + cov_matern(1, 1))
    expect_bad_argument(gp_cov(damaged, 1:3), "this covariance is damaged")
    expect_bad_argument(print(damaged), "this covariance is damaged")
  }
  expect_bad_argument(coef(field("format", 4L)(cov_gaussian(1, 1))), "later version")
})

test_on_devices("a covariance of the same form as the last has its own values and checks", {
  x <- matrix(runif(20), 10, dimnames = list(NULL, c("a", "b")))
  for (scales in list(c(a = 1, b = 2), c(a = 3, b = 0.5), c(b = 3, a = 0.5))) {
    expected <- 4 * exp(-reference_distance(x, x, scales[c("a", "b")]))
    expect_same(gp_cov(cov_exponential(2, scales), x), unname(expected))
  }
  damaged <- cov_exponential(2, c(b = 3, a = 0.5))
  damaged$leaves[[1]]$sigma <- -1
  expect_error(gp_cov(damaged, x), "sigma", class = "gpugp_error")
  expect_bad_argument(gp_cov(cov_exponential(2, c(b = 3, a = 0.5)), cbind(x, c = 1)), "length 2")
})

# Rotation, the spherical covariance and the covariances for factors, as matrices.

grouped_points <- function(size) {
  data.frame(
    a = runif(size), b = runif(size), g = sample(letters[1:7], size, TRUE),
    f = factor(rep_len(c("u", "v", "w"), size))
  )
}

between <- rbind(u = c(4, 1, -0.6), v = c(1, 1, 0.2), w = c(-0.6, 0.2, 0.5))

rich <- cov_levels("f", value = between) * cov_spherical(1, c(0.9, 0.4), angle = 0.7) +
  cov_group(0.5, "g")

rich_reference <- function(x, x2, p = coef(rich)) {
  correlation <- diag(3)
  correlation[2:3, 1] <- correlation[1, 2:3] <- p[4:5]
  correlation[2, 3] <- correlation[3, 2] <- p[[4]] * p[[5]] + p[[6]] * sqrt(prod(1 - p[4:5]^2))
  axes <- cbind(c(cos(p[[9]]), sin(p[[9]])), c(-sin(p[[9]]), cos(p[[9]])))
  r <- pmin(reference_distance(cbind(x$a, x$b) %*% axes, cbind(x2$a, x2$b) %*% axes, p[7:8]), 1)
  unname(correlation * tcrossprod(p[1:3]))[x$f, x2$f, drop = FALSE] * (1 - 1.5 * r + 0.5 * r^3) +
    p[[10]]^2 * outer(x$g, x2$g, "==")
}

test_that("parameters have their documented names and meanings", {
  expect_named(coef(rich), c(
    paste0("k1.", c("sd.u", "sd.v", "sd.w", "cor.u.v", "cor.u.w", "pcor.v.w")),
    "k2.lengthscale.1", "k2.lengthscale.2", "k2.angle", "k3.sigma"
  ))
  expect_equal(unname(as.matrix(rich)), unname(between))
  expect_equal(coef(rich)[["k1.pcor.v.w"]], -cov2cor(solve(between))[[2, 3]])
  later <- cov_gaussian(1, 1) * cov_levels(value = between)
  expect_false("k2.sd.u" %in% names(coef(later)))

  turned <- cov_exponential(1, c(2, 1), rotate = TRUE)
  expect_identical(coef(turned), c(sigma = 1, lengthscale.1 = 2, lengthscale.2 = 1, angle = 0))
  coef(turned) <- c(angle = -pi / 4)
  expect_equal(as.vector(gp_cov(turned, cbind(1, -1), cbind(0, 0))), exp(-sqrt(2) / 2))
  expect_identical(coef(eval(str2lang(format(turned, digits = 17)))), coef(turned))
  formats <- c(cov_gaussian()$format, turned$format, (cov_gaussian() + rich)$format)
  expect_identical(formats, c(1L, 2L, 2L))
})

test_on_devices("the matrix and its adjoints match base R", {
  x <- grouped_points(usage()$block_size + 3)
  x[2, ] <- x[1, ]
  other <- transform(grouped_points(5), g = c("a", "new", "b", "new", "c"))
  for (x2 in list(NULL, other)) {
    bar <- random_matrix(nrow(x), nrow(x2 %||% x))
    expect_same(gp_cov(rich, x, x2[4:1]), rich_reference(x, x2 %||% x))
    actual <- gp_cov_adjoint(rich, x, bar, x2, points = TRUE)
    expected <- numDeriv::grad(function(p) sum(bar * rich_reference(x, x2 %||% x, p)), coef(rich))
    expect_each_close(c(actual), expected, 1e-5)
    expected <- numDeriv::grad(function(point) {
      x[9, 1:2] <- point
      sum(bar * rich_reference(x, x2 %||% x))
    }, unlist(x[9, 1:2]))
    expect_each_close(attr(actual, "x")[9, 1:2], expected, 1e-5)
    expect_true(all(attr(actual, "x")[, c("g", "f")] == 0))
  }
})

test_on_devices("the likelihood's gradient matches base R, exactly and by Vecchia", {
  x <- grouped_points(30)
  y <- rnorm(30)
  reference <- function(p) reference_loglik(rich_reference(x, x, p) + diag(p[[11]]^2, 30), y)
  p <- c(coef(rich), 0.3)
  expected <- c(reference(p), numDeriv::grad(reference, p))
  for (settings in list(list(), list(method = "vecchia", neighbours = 29))) {
    value <- quietly(do.call(gp_loglik, c(list(x, y, rich, 0.3, gradient = TRUE), settings)))
    expect_each_close(c(value, attr(value, "gradient")), expected, 1e-6)
  }
})

test_on_devices("a covariance of low rank has its documented form, and its adjoint", {
  x <- data.frame(f = factor(sample(40, 150, TRUE), 1:40))
  plan <- plan_covariance(cov_levels(rank = 2), attr(read_point_sets(cov_levels(), x), "inputs"))
  low <- plan$covariance
  coef(low) <- c(runif(40, 0.5, 2), runif(79, -0.9, 0.9))
  reference <- function(p) {
    z <- matrix(c(p[[41]], 0, p[-(1:41)]), 40, byrow = TRUE)
    shared <- tcrossprod(cbind(z[, 1], z[, 2] * sqrt(1 - z[, 1]^2)))
    unname((shared + diag(1 - diag(shared))) * tcrossprod(p[1:40]))[x$f, x$f]
  }
  expect_same(gp_cov(low, x), reference(coef(low)))
  expect_equal(unname(as.matrix(low)[x$f, x$f]), reference(coef(low)))
  bar <- random_matrix(150)
  expected <- numDeriv::grad(
    function(p) sum(bar * reference(p)), coef(low),
    method.args = list(r = 2)
  )
  expect_each_close(gp_cov_adjoint(low, x, bar), expected, 1e-6, scale = pmax(abs(expected), 0.1))
})

test_on_devices("a factor's codes act as a column for each level did", {
  data <- transform(grouped_points(40), y = rnorm(40))
  corners <- cbind(data$a, diag(3)[data$f, ] / sqrt(2))
  covariance <- function(...) {
    cov_matern32(1, c(0.5, 2), ...) + cov_linear(1, c(1, 3), ...) * cov_periodic(1, 1:2, 1.3, ...)
  }
  fit <- gp_fit(y ~ a + f, data, covariance(), ~0, 0.3, optimize = FALSE)
  expected <- gp_loglik(corners, data$y, covariance(groups = c(1, 2, 2, 2)), 0.3, gradient = TRUE)
  found <- value_and_slopes(problem_of(fit), fit$theta, TRUE)
  slopes <- found$slopes[c(fit$plan$parameters$free, TRUE)]
  expect_each_close(c(found$value, slopes), c(expected, attr(expected, "gradient")), 1e-9)
})

test_that("a group may be numbers, or several columns", {
  x <- cbind(c(0, 0, -1, 0), c(5, 5, 5, 6))
  expect_same(gp_cov(cov_group(2, 1), x), 4 * outer(x[, 1], x[, 1], "=="))
  expect_same(gp_cov(cov_group(1), x), 1 * outer(c(1, 1, 2, 3), c(1, 1, 2, 3), "=="))
})

test_that("what these covariances cannot take is named", {
  x <- grouped_points(9)
  expect_bad_argument(gp_cov(cov_spherical(1, 1), diag(4)), "at most 3 columns, but it sees 4")
  expect_bad_argument(gp_cov(cov_gaussian(1, 1, rotate = TRUE), diag(3)), "two numeric columns")
  expect_bad_argument(cov_gaussian(1, 1:3, rotate = TRUE), "takes 1 or 2")
  expect_bad_argument(cov_gaussian(angle = Inf), "`angle` = Inf")
  expect_bad_argument(gp_cov(cov_levels(value = between), 1:3), "needs one factor")
  expect_bad_argument(gp_cov(cov_levels("g", value = between), x[3]), "none for the level")
  expect_bad_argument(gp_cov(cov_levels("f"), x[4]), "no value for `sd.u`")
  expect_bad_argument(gp_cov(cov_levels(), data.frame(f = factor(1:51))), "at most 50 levels")
  expect_bad_argument(gp_cov(cov_levels(rank = 3), x[4]), "below the number of levels")
  expect_bad_argument(cov_levels(value = -between), "positive definite")
  expect_bad_argument(cov_levels(value = diag(2)), "a level's name")
  expect_bad_argument(gp_cov(rich, x, transform(x, g = 1)), "must be one too")
  expect_bad_argument(coef(rich) <- c(k1.cor.u.v = 1), "between -1 and 1")
  expect_bad_argument(plot(cov_group(1)), "not a function of distance")
})

directional <- function(f) numDeriv::grad(f, 0, method.args = list(eps = 1e-3, r = 3))

test_on_devices("the Cholesky adjoint matches finite differences across block edges", {
  for (size in edge_sizes()) {
    a <- random_conditioned(size, 5)
    bar <- random_matrix(size)
    direction <- seen_as(random_matrix(size), "symmetric") / size
    adjoint <- gpu_chol_adjoint(gpu_chol(a), replace(bar, upper.tri(bar), NA))
    expect_identical(gpu_view(adjoint), "lower")
    expected <- directional(function(step) sum(bar * t(chol(a + step * direction))))
    expect_equal(sum(as.matrix(adjoint) * direction), expected, tolerance = 1e-7, label = size)
  }
  expect_bad_argument(gpu_chol_adjoint(gpu_matrix(a), bar), "`factor` has the view \"full\"")
  expect_bad_argument(gpu_chol_adjoint(gpu_chol(a), 1:2), "`factor_bar` is 2 x 1")
})

test_on_devices("gpu_dmvnorm() and its gradients match base R", {
  size <- usage()$block_size + 5
  lower <- t(chol(random_conditioned(size, 10)))
  y <- rnorm(size)
  shift <- rnorm(size)
  bend <- seen_as(random_matrix(size), "lower") / size
  density <- gpu_dmvnorm(y, 0.5, gpu_matrix(lower, "lower"), gradient = TRUE)
  reference <- function(y, mean, lower) reference_loglik(tcrossprod(lower), y - mean)
  slopes <- attr(density, "gradient")
  expect_equal(c(density), reference(y, 0.5, lower), tolerance = 1e-12)
  expect_equal(
    sum(slopes$y * shift), directional(function(h) reference(y + h * shift, 0.5, lower)),
    tolerance = 1e-7
  )
  expect_equal(slopes$mean, directional(function(h) reference(y, 0.5 + h, lower)), tolerance = 1e-7)
  expect_equal(
    sum(slopes$factor * bend), directional(function(h) reference(y, 0.5, lower + h * bend)),
    tolerance = 1e-7
  )
  expect_bad_argument(gpu_dmvnorm(1:2, 0, gpu_matrix(lower, "lower")), "`y` has length 2")
})

test_on_devices("the adjoints chain to the likelihood's gradient", {
  x <- matrix(runif(300), ncol = 2)
  y <- rnorm(150)
  covariance <- cov_matern52(1.2, c(0.3, 0.5))
  k <- gp_cov(covariance, x)
  diag(k) <- diag(k) + 0.25
  factor <- gpu_chol(k)
  bar <- gpu_chol_adjoint(factor, attr(gpu_dmvnorm(y, 0, factor, TRUE), "gradient")$factor)
  expected <- attr(gp_loglik(x, y, covariance, 0.5, gradient = TRUE), "gradient")
  expect_equal(
    c(gp_cov_adjoint(covariance, x, bar), noise_sd = sum(diag(bar))), expected,
    tolerance = 1e-10
  )
})

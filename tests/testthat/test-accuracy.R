# LAPACK's normwise residual tests: under 30, or three times base R's ratio where that is larger.
residual_ratio <- function(residual, ...) {
  scale <- prod(vapply(list(...), norm, 0, "1"))
  norm(residual, "1") / (nrow(residual) * scale * .Machine$double.eps)
}

expect_ratio <- function(ratio, ours, base, label) {
  expect_lt(ratio(as.matrix(ours)), max(30, 3 * ratio(base)), label = label)
}

# The inverse stages 16 tiles at a time and the gradient 8 or 32. PoCL is too slow to go that far.
accuracy_sizes <- function() {
  tile <- usage()$block_size
  is_gpu <- gpu_devices()$type[gpu_devices()$id == gpu_device()] == "gpu"
  c(edge_sizes(), 4 * tile + c(-1, 1), if (is_gpu) c(8 * tile + c(-1, 0, 1), 16 * tile + 1))
}

test_on_devices("factors, solves and inverses have small residuals", {
  for (size in accuracy_sizes()) {
    for (condition in c(10, 1e12)) {
      label <- paste("size", size, "and condition", condition)
      a <- random_conditioned(size, condition)
      base <- t(chol(a))
      expect_ratio(function(l) residual_ratio(tcrossprod(l) - a, a), gpu_chol(a), base, label)

      factor <- gpu_matrix(base, "lower")
      identity <- diag(size)
      better_side <- function(x) {
        min(
          residual_ratio(x %*% base - identity, base, x),
          residual_ratio(base %*% x - identity, base, x)
        )
      }
      expect_ratio(better_side, gpu_tri_inverse(factor), forwardsolve(base, identity), label)
      inverse_ratio <- function(x) residual_ratio(a %*% x - identity, a, x)
      expect_ratio(inverse_ratio, chol2inv(t(factor)), chol2inv(t(base)), label)

      b <- random_matrix(size, 3)
      solve_ratio <- function(m) function(x) size * residual_ratio(m %*% x - b, m, x)
      expect_ratio(solve_ratio(base), forwardsolve(factor, b), forwardsolve(base, b), label)
      expect_ratio(solve_ratio(t(base)), backsolve(t(factor), b), backsolve(t(base), b), label)
    }
  }
})

test_on_devices("LU solves have small residuals at condition 1e12", {
  for (size in accuracy_sizes()) {
    a <- random_conditioned(size, 1e12, symmetric = FALSE)
    b <- random_matrix(size, 2)
    ratio <- function(x) size * residual_ratio(a %*% x - b, a, x)
    expect_ratio(ratio, solve(gpu_matrix(a), b), solve(a, b), paste("size", size))
  }
})

test_on_devices("a Gaussian covariance with tiny jitter factors to full accuracy", {
  k <- gp_cov(cov_gaussian(1, 0.2), seq(0, 1, length.out = 1000))
  for (jitter in c(1e-6, 1e-8, 1e-10, 1e-12)) {
    diag(k) <- 1 + jitter
    a <- as.matrix(k)
    expect_lt(norm(tcrossprod(as.matrix(gpu_chol(k))) - a, "F") / norm(a, "F"), 1e-14)
  }
})

test_on_devices("past the widest panel, the inverse and the gradient agree with base R", {
  is_pocl <- gpu_device() != "cpu" && gpu_devices()$type[gpu_devices()$id == gpu_device()] == "cpu"
  skip_if(is_pocl, "Needs a GPU for speed. test-device-limits.R does this with smaller tiles.")
  skip_on_cran()
  size <- 34 * usage()$block_size + 5
  x <- runif(size)
  y <- rnorm(size)
  signal <- exp(-abs(outer(x, x, "-")))
  inverse <- chol2inv(chol(signal + diag(size)))
  weights <- tcrossprod(inverse %*% y) - inverse
  slopes <- attr(gp_loglik(x, y, cov_exponential(1, 1), 1, gradient = TRUE), "gradient")
  expect_equal(slopes[["sigma"]], sum(weights * signal), tolerance = 1e-9)
  expect_equal(slopes[["noise_sd"]], sum(diag(weights)), tolerance = 1e-9)
  adjoint <- gp_cov_adjoint(cov_exponential(1, 1), x, weights)
  expect_each_close(adjoint, 2 * slopes[1:2], tolerance = 1e-8)
})

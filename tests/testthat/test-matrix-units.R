# Only matrices with more tiles than a card has compute units reach its fastest kernels.

large_results <- function(size) {
  set.seed(1)
  whole_numbers <- function(rows, cols) matrix(sample(-9:9, rows * cols, TRUE) + 0, rows)
  is_exact <- function(depth) {
    a <- whole_numbers(size, depth)
    b <- whole_numbers(size - 3, depth)
    # Whatever is read past an edge would now be NaN.
    dirty <- replicate(4, gpu_matrix(matrix(NaN, size, 128 * ceiling(depth / 128))))
    lapply(dirty, gpu_free)
    identical(as.matrix(gpu_matrix(a) %*% t(gpu_matrix(b))), base::tcrossprod(a, b))
  }
  upper <- whole_numbers(size, size) * upper.tri(diag(size), TRUE)
  a <- gpu_matrix(matrix(rnorm(size * 300), size))
  k <- tcrossprod(a) + diag(size)
  factors <- replicate(4, as.matrix(chol(k)), simplify = FALSE)
  list(
    exact = vapply(c(17, 32, 33, 113, 127, 128, 129, 144, 145, 391), is_exact, NA),
    triangle = identical(as.matrix(tcrossprod(gpu_matrix(upper, "upper"))), tcrossprod(upper)),
    rows = identical(as.matrix(a[1:100, ] %*% t(a * 2)), as.matrix(a %*% t(a * 2))[1:100, ]),
    factors = length(unique(factors)),
    error = max(abs(factors[[1]] - chol(as.matrix(k))))
  )
}

test_on_devices(
  "large products are exact at every depth, and neither size nor timing changes a bit",
  {
    has_units <- gpu_devices()$matrix_units[gpu_devices()$id == gpu_device()]
    skip_if_not(has_units, "Needs a GPU with matrix units.")
    for (limit in list(NULL, c(GPUGP_MAX_BUFFER = "16777216"))) {
      seen <- in_new_process(large_results, 2405, env = c(limit, ordinary_product))
      expect_identical(which(!seen$exact), integer())
      expect_true(seen$triangle)
      expect_true(seen$rows)
      expect_identical(seen$factors, 1L)
      expect_lt(seen$error, 1e-10)
    }
  },
  opencl_test_devices
)

test_on_devices(
  "a large likelihood and a large product are the same by every inner product",
  {
    has_units <- gpu_devices()$matrix_units[gpu_devices()$id == gpu_device()]
    skip_if_not(has_units, "Needs a GPU with matrix units.")
    results <- function() {
      set.seed(1)
      x <- matrix(runif(2 * 13001), ncol = 2)
      y <- sin(9 * x[, 1]) + rnorm(13001, sd = 0.01)
      loglik <- function() {
        found <- gp_loglik(x, y, cov_matern52(1, c(0.3, 0.5)), 0.01, gradient = TRUE)
        c(found, attr(found, "gradient"))
      }
      a <- matrix(sample(-999:999, 4100^2, TRUE) + 0, 4100)
      product <- as.matrix(gpu_matrix(a) %*% gpu_matrix(a))
      list(loglik(), loglik(), identical(product[, 4001:4100], a %*% a[, 4001:4100]))
    }
    expected <- in_new_process(results, env = ordinary_product)
    older <- c(GPUGP_PRODUCT = "8-bit", GPUGP_MAX_COMPUTE_CAPABILITY = "80")
    for (env in list(c(GPUGP_PRODUCT = "auto"), c(GPUGP_PRODUCT = "8-bit"), older)) {
      seen <- in_new_process(results, env = env)
      expect_each_close(seen[[1]], expected[[1]], 1e-7)
      expect_identical(seen[[2]], seen[[1]])
      expect_true(seen[[3]])
    }
  },
  opencl_test_devices
)

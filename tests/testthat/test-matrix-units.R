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

expect_eigen <- function(a, label, precision = "double") {
  epsilon <- epsilon_at(place_at(precision))
  parts <- eigen(gpu_matrix(a, precision = precision))
  vectors <- as.matrix(parts$vectors)
  scale <- norm(a, "1")
  expect_lapack_ratio(a - vectors %*% (parts$values * t(vectors)), scale, label, epsilon)
  expect_orthonormal(vectors, label, epsilon)
  expected <- eigen(a, symmetric = TRUE, only.values = TRUE)$values
  expect_lte(max(abs(parts$values - expected)), 100 * epsilon * scale, label = label)
}

expect_svd <- function(a, label, precision = "double") {
  epsilon <- epsilon_at(place_at(precision))
  parts <- lapply(svd(gpu_matrix(a, precision = precision)), on_host)
  expect_lapack_ratio(a - parts$u %*% (parts$d * t(parts$v)), norm(a, "1"), label, epsilon)
  expect_orthonormal(parts$u, label, epsilon)
  expect_orthonormal(parts$v, label, epsilon)
  expected <- svd(a, 0, 0)$d
  expect_lte(max(abs(parts$d - expected)), 100 * epsilon * expected[[1]], label = label)
  expect_true(all(parts$d >= 0) && !is.unsorted(-parts$d))
}

test_on_devices("eigen() passes LAPACK's tests on both sides of tile edges", {
  for (size in edge_sizes()) expect_eigen(seen_as(random_matrix(size), "symmetric"), size)
})

test_on_devices("eigen() passes them on hard spectra and patterns", {
  size <- usage()$block_size + 30
  apart <- abs(outer(seq_len(size), seq_len(size), "-"))
  grades <- 10^seq(-100, 0, length.out = size)
  plain <- seen_as(random_matrix(size), "symmetric")
  matrices <- c(lapply(hard_spectra(size), with_eigenvalues), list(
    zero = 0 * apart, ones = 0 * apart + 1, diagonal = diag(rnorm(size)), path = 1 * (apart == 1),
    wilkinson = (apart == 1) + diag(abs(seq_len(size) %% 21 - 10)),
    scaled = plain * outer(grades, grades), huge = plain * 1e300, tiny = plain * 1e-300
  ))
  for (name in names(matrices)) expect_eigen(matrices[[name]], name)
})

test_on_devices("svd() passes them on square, tall, wide and deficient matrices", {
  size <- usage()$block_size + 9
  matrices <- c(lapply(hard_spectra(size)[2:4], with_singular_values), list(
    square = random_matrix(size), tall = with_singular_values(c(1, 1e-9, 0), 2 * size),
    wide = 1e200 * random_matrix(size, size + 40), zero = matrix(0, size, size), one = matrix(-2),
    row = random_matrix(1, 5)
  ))
  for (name in names(matrices)) expect_svd(matrices[[name]], name)
})

test_that("the results have base R's form", {
  a <- with_eigenvalues(c(3, 1, -2))
  dimnames(a) <- list(letters[1:3], letters[1:3])
  x <- gpu_matrix(a)
  expect_s3_class(eigen(x), "eigen")
  expect_same(abs(eigen(x)$vectors), abs(eigen(a)$vectors))
  expect_equal(eigen(x, only.values = TRUE), eigen(a, only.values = TRUE))
  b <- random_matrix(4)
  for (view in all_views) {
    expect_equal(
      eigen(gpu_matrix(b, view), symmetric = TRUE)$values, eigen(seen_as(b, view), TRUE)$values
    )
    expect_equal(svd(gpu_matrix(b, view))$d, svd(seen_as(b, view))$d)
  }
  tall <- random_matrix(5, 3)
  for (counts in list(c(0, 0), c(1, 0), c(0, 2), c(5, 3))) {
    ours <- svd(gpu_matrix(tall), counts[[1]], counts[[2]])
    expect_identical(lapply(ours, dim), lapply(svd(tall, counts[[1]], counts[[2]]), dim))
  }
  expect_orthonormal(as.matrix(ours$u), "the complete basis")
})

test_on_devices("vectors have the same signs on every device", devices = opencl_test_devices, {
  a <- seen_as(random_matrix(usage()$block_size + 30), "symmetric")
  vectors <- function() as.matrix(eigen(gpu_matrix(a))$vectors)
  ours <- vectors()
  expect_identical(vectors(), ours)
  expect_equal(eigen(gpu_matrix(a), only.values = TRUE)$values, eigen(a)$values, tolerance = 1e-13)
  local_device("cpu")
  expect_equal(ours, vectors(), tolerance = 1e-10)
})

test_that("what has no symmetric decomposition is refused", {
  x <- gpu_matrix(matrix(1:4, 2))
  expect_check_failed(eigen(x), "For a general matrix, use eigen(as.matrix(x))")
  expect_bad_argument(eigen(x, symmetric = FALSE), "eigen: `symmetric = FALSE`")
  expect_bad_argument(eigen(gpu_matrix(1:2)), "must be square")
  expect_check_failed(eigen(x / 0), "x[1, 1] = Inf")
  expect_check_failed(svd(x * NA), "x[1, 1] = NA")
  expect_bad_argument(svd(x[0, , drop = FALSE]), "must have cells")
  expect_bad_argument(svd(x, nu = 3), "`nu`")
})

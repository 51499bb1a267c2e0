# LAPACK's test ratios: an error's 1-norm over size times epsilon. Its own suite passes below 30 to
# 50; we ask for 10.
expect_lapack_ratio <- function(error, scale, label, epsilon = .Machine$double.eps) {
  allowed <- 10 * max(dim(error)) * epsilon * scale
  expect_lte(norm(error, "1"), allowed, label = paste("the error of", label))
}

expect_orthonormal <- function(q, label, ...) {
  expect_lapack_ratio(tcrossprod(t(q)) - diag(ncol(q)), nrow(q) / ncol(q), label, ...)
}

with_singular_values <- function(values, rows = length(values)) {
  size <- length(values)
  qr.Q(qr(random_matrix(rows, size))) %*% (values * random_orthogonal(size))
}

with_eigenvalues <- function(values) {
  q <- random_orthogonal(length(values))
  seen_as(q %*% (values * t(q)), "symmetric")
}

hard_spectra <- function(size) {
  list(
    spread = runif(size), repeated = rep_len(c(1, 2, 2), size),
    graded = 10^-seq(0, 18, length.out = size), zeros = c(runif(5), double(size - 5)),
    clustered = 1 + seq_len(size) * 1e-14
  )
}

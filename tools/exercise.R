# Runs every kernel and every part of the glue once, across a tile's edge, and checks the answers.
# It is small enough for Oclgrind and gctorture(). The argument is the number of rows.
library(gpugp)
size <- as.integer(commandArgs(trailingOnly = TRUE)[[1]])
set.seed(1)
x <- matrix(runif(2 * size), size)
y <- rnorm(size)
a <- matrix(rnorm(size^2), size)
covariance <- cov_matern52(1, c(0.5, 1))

# A wide neighbourhood, padded here, goes to global memory.
vecchia <- function(neighbours, rows, ...) {
  given <- outer(seq_len(rows), 0:neighbours, `-`)
  value <- gp_loglik(
    x[seq_len(rows), ], y[seq_len(rows)], covariance, 1, cbind(rep(1, rows)),
    gradient = TRUE, method = "vecchia", neighbours = replace(given, given < 1, NA), ...
  )
  c(value, attr(value, "gradient"))
}

# The sum of the sizes of the cells does not depend on the signs of the columns.
decompositions <- function(k, general) {
  spectrum <- eigen(k)
  c(spectrum$values, sum(abs(spectrum$vectors)), sum(abs(qr.R(qr(general[, 1:5])))))
}

by_residues <- function(x) {
  Sys.setenv(GPUGP_PRODUCT = "8-bit")
  on.exit(Sys.unsetenv("GPUGP_PRODUCT"))
  rowSums(tcrossprod(gpu_matrix(cbind(x, x))))
}

exercise <- function() {
  k <- gp_cov(covariance, x)
  diag(k) <- 2
  lower <- gpu_chol(k)
  general <- gpu_matrix(a)
  general[c(2, size^2)] <- 1:2
  general <- unserialize(serialize(general, NULL))
  c(
    unlist(attributes(gp_loglik(x, y, covariance, 1, cbind(rep(1, size)), gradient = TRUE))),
    vecchia(3, 5), vecchia(90, 2), vecchia(2, 4, latent = TRUE),
    as.vector(k %*% y), as.vector(general %*% x), decompositions(k, general),
    by_residues(head(a, 20)), attr(gp_cov_adjoint(covariance, x, a, points = TRUE), "x"),
    sum(backsolve(t(lower), y)), determinant(general)$modulus,
    rowSums(gpu_check(abs(general) + t(lower), TRUE, "fine")[c(3, 1), ]),
    tryCatch(gpu_chol(general), gpugp_check_failed = function(error) error$position)
  )
}

device <- gpu_use("cpu")
expected <- exercise()
gpu_use(device)
gctorture2(as.integer(Sys.getenv("GPUGP_GCTORTURE", "0")))
actual <- exercise()
gctorture(FALSE)
stopifnot(isTRUE(all.equal(actual, expected, tolerance = 1e-9)))
cat("The answers on", gpu_device(), "are right.\n")

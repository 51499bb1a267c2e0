# The matrix operations, beside PyTorch's (cuBLAS and cuSOLVER).   Rscript bench/parts.R 16384
# Products are at n = 8,192. With "alone" after the size, PyTorch is left out.
source("bench/common.R")

n <- as.integer(arguments[[1]])
peers <- if (!"alone" %in% arguments) run_peers("parts", n)

report <- function(name, work, job, unit = "TFLOP/s") {
  ms <- time_ms(function(run) gpu_free(gpu_compute(job())), 1)
  peer <- if (is.null(peers[[name]])) NA else peers[[name]]
  cat(sprintf(
    "%-17s %8.2f ms %6.2f %-7s | PyTorch %8.2f ms, %.2f times ours\n",
    name, ms, work / ms / 1e9, unit, peer, peer / ms
  ))
}

# Full matrices of varied numbers, made on the device.
set.seed(1)
random <- function(size, ...) gp_cov(cov_exponential(1, 1), runif(size), runif(size), ...)

a <- random(8192)
b <- random(8192)
report("product_nn", 2 * 8192^3, function() a %*% b)
report("product_nt", 2 * 8192^3, function() tcrossprod(a, b))
report("product_tn", 2 * 8192^3, function() crossprod(a, b))
report("product_tt", 2 * 8192^3, function() t(a) %*% t(b))
a <- random(8192, precision = "single")
b <- random(8192, precision = "single")
report("product_single", 2 * 8192^3, function() tcrossprod(a, b))

a <- random(n)
b <- random(n)
d <- random(n)
report("expression", 4 * 8 * n^2, function() exp(-a * b) + 2 * d, "TB/s")
report("expression_turned", 4 * 8 * n^2, function() exp(-a * b) + 2 * t(d), "TB/s")
if (!is.null(peers)) cat(sprintf("PyTorch copies at %.2f TB/s\n", 2 * 8 * n^2 / peers$copy / 1e9))
report("tcrossprod", n^3, function() tcrossprod(a))
invisible(lapply(list(b, d), gpu_free))

k <- gp_cov(cov_exponential(1, 1), headline_data(n)$x)
diag(k) <- 1.1
factor <- gpu_chol(k)
upper <- t(factor)
bar <- gpu_compute(gpu_matrix(a, "lower"))
report("cholesky", n^3 / 3, function() gpu_chol(k))
report("tri_inverse", n^3 / 3, function() gpu_tri_inverse(factor))
report("chol2inv", 2 * n^3 / 3, function() chol2inv(upper))
with_adjoint <- function() {
  own <- gpu_chol(k)
  on.exit(gpu_free(own))
  gpu_chol_adjoint(own, bar)
}
report("cholesky_adjoint", n^3, with_adjoint)
if ("profile" %in% arguments) print_profile(gpu_profile(with_adjoint()))

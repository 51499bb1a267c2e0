#' Eigenvalues and singular values of a gpu_matrix
#'
#' [eigen()] of a symmetric matrix and [svd()] work as in base R. The `values` and `d` are ordinary
#' vectors, and the `vectors`, `u` and `v` stay on the device. Every cell must be finite.
#'
#' `eigen()` refuses a matrix that is not symmetric; with `symmetric = TRUE` it reads the lower half
#' and does not ask. As in LAPACK, each value's error is a small multiple of the rounding error of
#' the largest. The sign of a vector is arbitrary, and may differ from base R's, but is the same on
#' every device.
#'
#' On a GPU, `eigen()` needs memory for about three more matrices of the same size, and `svd()` for
#' about six. On the `"cpu"` device both call LAPACK, which cannot be interrupted.
#'
#' @examples
#' k <- gp_cov(cov_matern52(1, 2), 1:5)
#' parts <- eigen(k)
#' parts$values
#' parts$vectors %*% (parts$values * t(parts$vectors))
#' svd(gpu_matrix(scale(USArrests)), nu = 0)
#' @name gpu_matrix-eigen
#' @aliases eigen eigen,gpu_matrix-method svd svd,gpu_matrix-method
#' @include matrix-class.R
NULL

check_decomposable <- function(x, name) {
  if (length(x) == 0) {
    bad_argument("`", name, "` is ", describe_shape(dim(x)), ", but it must have cells.")
  }
  check_finite_cells(x, name)
}

# check_symmetric() measures against the diagonal, which here may well be zero.
check_eigen_symmetry <- function(x) {
  rounding <- 100 * epsilon_at(place_of(x))
  if (gpu_view(x) == "symmetric" || max(abs(x - t(x))) <= rounding * max(abs(x))) {
    return(x)
  }
  withCallingHandlers(check_symmetric(x, "x"), gpugp_check_failed = function(error) {
    stop_with_advice(error, "For a general matrix, use eigen(as.matrix(x)).")
  })
}

# nolint start: object_name_linter. The argument names are base R's.
#' @export
setMethod("eigen", "gpu_matrix", function(x, symmetric, only.values = FALSE, EISPACK = FALSE) {
  check_decomposable(check_square(x, "x"), "x")
  if (missing(symmetric)) {
    check_eigen_symmetry(x)
  } else if (!check_flag(symmetric, "symmetric")) {
    bad_argument("`symmetric = FALSE` is not supported for a gpu_matrix. Use eigen(as.matrix(x)).")
  }
  parts <- native_eigen(x, !check_flag(only.values, "only.values"))
  if (is.null(parts$vectors)) {
    return(parts)
  }
  structure(list(values = parts$values, vectors = new_matrix(parts$vectors)), class = "eigen")
})
# nolint end

check_count_or_zero <- function(count, name, most) {
  if (is.numeric(count) && identical(as.double(count), 0)) 0L else check_count(count, name, most)
}

#' @export
setMethod("svd", "gpu_matrix", function(x, nu = min(dim(x)), nv = min(dim(x)), ...) {
  check_no_dots(...)
  check_decomposable(x, "x")
  parts <- native_svd(
    x, check_count_or_zero(nu, "nu", nrow(x)), check_count_or_zero(nv, "nv", ncol(x))
  )
  c(parts["d"], lapply(Filter(Negate(is.null), parts[c("u", "v")]), new_matrix))
})

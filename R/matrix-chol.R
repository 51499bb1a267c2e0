#' Cholesky factors and triangular inverses
#'
#' `gpu_chol()` gives the lower factor `L` of `x = L L'`. It rejects a matrix that is not finite,
#' or not symmetric to half the digits of its precision. [chol()] follows base R instead: it reads
#' the upper half and gives the upper factor, which [chol2inv()] takes. `gpu_tri_inverse()` inverts
#' a triangular or diagonal view.
#'
#' A matrix that is not positive definite raises `gpugp_not_positive_definite`, naming the minor.
#'
#' @param x A square `gpu_matrix`. `gpu_chol()` also takes an ordinary matrix. For
#'   `gpu_tri_inverse()` its view is `"lower"`, `"upper"` or `"diagonal"`.
#' @return A `gpu_matrix`: of view `"lower"` from `gpu_chol()`, and of the same view as `x` from
#'   `gpu_tri_inverse()`.
#' @examples
#' k <- gp_cov(cov_exponential(1, 2), 1:4)
#' factor <- gpu_chol(k)
#' gpu_tri_inverse(factor) %*% factor
#' chol2inv(chol(k))
#' @aliases chol2inv chol2inv,gpu_matrix-method
#' @include matrix-class.R
#' @export
gpu_chol <- function(x) {
  if (is_tracked(x)) {
    return(tracked_factor(x, function(x) gpu_chol(x), FALSE))
  }
  x <- check_square(as_operand(x, "x"), "x")
  if (gpu_view(x) != "symmetric") check_symmetric(check_finite_cells(x, "x"), "x")
  new_matrix(factor_half(x, FALSE, x), dimnames(x))
}

# A cell that is not finite always makes it fail, so only then are those that were `read` checked.
factor_half <- function(x, is_upper, read) {
  withCallingHandlers(native_cholesky(x, is_upper), gpugp_not_positive_definite = function(error) {
    check_finite_cells(read, "x", keep = FALSE)
    stop_with_advice(error, "`x` cannot be factored.", single_precision_advice(place_of(x)))
  })
}

single_precision_advice <- function(place) {
  if (computing_precision(place) == "single") {
    "It may be too ill-conditioned for single precision: use precision = \"double\"."
  }
}

#' @export
chol.gpu_matrix <- function(x, pivot = FALSE, ...) {
  check_no_dots(...)
  if (!isFALSE(pivot)) bad_argument("`pivot` is not supported for a gpu_matrix.")
  check_square(x, "x")
  new_matrix(factor_half(x, TRUE, with_view(x, "upper")), native_labels(x))
}

#' @rdname gpu_chol
#' @export
gpu_tri_inverse <- function(x) {
  if (is_tracked(x)) {
    return(tracked_inverse(x, gpu_tri_inverse))
  }
  view <- gpu_view(x)
  if (!view %in% c("lower", "upper", "diagonal")) {
    bad_argument(
      "`x` has the view \"", view, "\", but it must be \"lower\", \"upper\" or \"diagonal\". ",
      "gpu_matrix(x, view = ) sets it."
    )
  }
  check_diagonal(check_finite_cells(x, "x"), "x")
  new_matrix(native_triangular_inverse(x), rev(dimnames(x)))
}

leading_square <- function(x, size, name) {
  if (identical(dim(x), c(size, size))) {
    return(x)
  }
  if (!identical(size, 0L) || min(dim(x)) > 0) size <- check_count(size, name, min(dim(x)))
  remap(x, c(size, size), along(1), along(2))
}

# nolint start: object_name_linter. The argument name is base R's.
#' @export
setMethod("chol2inv", "gpu_matrix", function(x, size = NCOL(x), LINPACK = FALSE, ...) {
  check_no_dots(...)
  upper <- with_view(leading_square(x, size, "size"), "upper")
  check_diagonal(check_finite_cells(upper, "x", keep = FALSE), "x")
  new_matrix(native_cholesky_inverse(t(upper)))
})
# nolint end

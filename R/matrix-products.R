#' Products of a gpu_matrix
#'
#' `%*%`, [crossprod()] and [tcrossprod()] work as in base R, and either operand may be an ordinary
#' matrix or vector. With one argument the result has the view `"symmetric"`, and only one half is
#' computed. The zeros of a triangular or diagonal view are skipped, unless the other operand has a
#' cell that is not finite: as in base R, zero times `NA` is `NA`.
#'
#' @examples
#' x <- gpu_matrix(matrix(1:6, 2))
#' x %*% c(1, 0, 1)
#' crossprod(x)
#' @name gpu_matrix-products
#' @aliases %*%,gpu_matrix,ANY-method %*%,ANY,gpu_matrix-method %*%,gpu_matrix,gpu_matrix-method
#'   crossprod crossprod,gpu_matrix,ANY-method crossprod,ANY,gpu_matrix-method
#'   crossprod,gpu_matrix,gpu_matrix-method tcrossprod tcrossprod,gpu_matrix,ANY-method
#'   tcrossprod,ANY,gpu_matrix-method tcrossprod,gpu_matrix,gpu_matrix-method
#' @include matrix-class.R
NULL

is_plain_vector <- function(x) length(dim(x)) < 2

product_labels <- function(left, right) {
  none <- list(NULL, NULL)
  c((dimnames(left) %||% none)[1], (dimnames(right) %||% none)[2])
}

# A plain vector is a row or a column, whichever conforms.
multiply <- function(x, y, turn_x = identity, turn_y = identity) {
  place <- common_place(x, y)
  as_side <- function(side, name, turn) {
    if (is_plain_vector(side)) {
      upload(as.vector(check_cells(side, name)), place)
    } else {
      turn(as_operand(side, name, place))
    }
  }
  left <- as_side(x, "x", turn_x)
  right <- as_side(y, "y", turn_y)
  if (is_plain_vector(x) && nrow(left) == nrow(right)) left <- t(left)
  if (is_plain_vector(y) && nrow(right) != ncol(left)) right <- t(right)
  if (ncol(left) != nrow(right)) {
    shapes <- lapply(list(x, y), function(side) describe_shape(dim(side) %||% length(side)))
    bad_argument(
      "non-conformable arguments: `x` is ", shapes[[1]], " and `y` is ", shapes[[2]], "."
    )
  }
  new_matrix(native_multiply(left, right), product_labels(left, right))
}

gram <- function(x) new_matrix(native_gram(x), product_labels(x, t(x)))

matrix_product <- function(x, y) multiply(x, y)

cross_product <- function(x, y = NULL, ...) {
  check_no_dots(...)
  if (is.null(y)) gram(t(x)) else multiply(x, y, turn_x = t)
}

transposed_cross_product <- function(x, y = NULL, ...) {
  check_no_dots(...)
  if (is.null(y)) gram(x) else multiply(x, y, turn_y = t)
}

#' @exportMethod "%*%" crossprod tcrossprod
NULL

either_operand <- list(
  c("gpu_matrix", "ANY"), c("ANY", "gpu_matrix"), c("gpu_matrix", "gpu_matrix")
)

for (signature in either_operand) {
  setMethod("%*%", signature, matrix_product)
  setMethod("crossprod", signature, cross_product)
  setMethod("tcrossprod", signature, transposed_cross_product)
}
rm(signature)

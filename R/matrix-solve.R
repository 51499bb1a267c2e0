#' Solves and determinants of a gpu_matrix
#'
#' [forwardsolve()], [backsolve()], [solve()], [determinant()] and [det()] work as in base R.
#' Either operand may be an ordinary matrix. A plain vector on the right gives a plain vector back.
#'
#' `solve()` and `determinant()` use a triangular or diagonal view where there is one, and
#' otherwise LU with partial pivoting. Both need finite cells in `a`, and after LU `solve()` refuses
#' a matrix whose estimated reciprocal condition number is below `tol`. The triangular solves
#' carry `NA` along, and refuse a zero on the diagonal.
#'
#' @examples
#' a <- gpu_matrix(matrix(c(2, 1, 1, 3), 2))
#' solve(a, c(1, 2))
#' forwardsolve(gpu_chol(a), diag(2))
#' det(a)
#' @name gpu_matrix-solve
#' @aliases forwardsolve forwardsolve,gpu_matrix,ANY-method forwardsolve,ANY,gpu_matrix-method
#'   forwardsolve,gpu_matrix,gpu_matrix-method backsolve backsolve,gpu_matrix,ANY-method
#'   backsolve,ANY,gpu_matrix-method backsolve,gpu_matrix,gpu_matrix-method solve
#'   solve,ANY,gpu_matrix-method forwardsolve,ANY,ANY-method backsolve,ANY,ANY-method
#' @include matrix-products.R
NULL

solve_triangle <- function(triangle, name, x, size, is_upper, transpose) {
  if (!is_gpu_matrix(triangle)) triangle <- as_operand(triangle, name, common_place(x))
  triangle <- check_diagonal(leading_square(triangle, size %||% ncol(triangle), "k"), name)
  fields <- native_describe(triangle)
  size <- fields[[1]]
  right <- as_operand(x, "x", fields[4:5])
  dims <- dim(right)
  if (dims[[1]] < size) {
    bad_argument("`x` has ", dims[[1]], " rows, but `", name, "` needs ", size, ".")
  }
  if (dims[[1]] > size) right <- remap(right, c(size, dims[[2]]), along(1), along(2))
  is_lower <- check_flag(is_upper, "upper.tri") == check_flag(transpose, "transpose")
  result <- new_matrix(native_triangular_solve(triangle, right, is_lower, transpose))
  if (is_plain_vector(x)) download(result) else result
}

#' @exportMethod forwardsolve backsolve
NULL

# nolint start: object_name_linter. The argument names are base R's.
solve_forwards <- function(l, x, k = ncol(l), upper.tri = FALSE, transpose = FALSE) {
  solve_triangle(l, "l", x, k, upper.tri, transpose)
}

solve_backwards <- function(r, x, k = ncol(r), upper.tri = TRUE, transpose = FALSE, ...) {
  check_no_dots(...)
  solve_triangle(r, "r", x, k, upper.tri, transpose)
}

# spam has generics of its own by these names, which ours hide if gpugp is attached later.
is_from_spam <- function(x) isS4(x) && identical(attr(class(x), "package"), "spam")

setMethod("forwardsolve", "ANY", function(l, x, k = ncol(l), upper.tri = FALSE, transpose = FALSE) {
  if (is_from_spam(l)) {
    return(spam::forwardsolve(l, x))
  }
  if (missing(k)) l <- as.matrix(l)
  base::forwardsolve(l, x, k, upper.tri, transpose)
})

setMethod("backsolve", "ANY", function(r, x, k = ncol(r), upper.tri = TRUE, transpose = FALSE,
                                       ...) {
  if (is_from_spam(r)) {
    return(spam::backsolve(r, x, ...))
  }
  if (missing(k)) r <- as.matrix(r)
  base::backsolve(r, x, k, upper.tri, transpose, ...)
})
# nolint end

for (signature in either_operand) {
  setMethod("forwardsolve", signature, solve_forwards)
  setMethod("backsolve", signature, solve_backwards)
}
rm(signature)

is_triangular <- function(x) gpu_view(x) %in% c("lower", "upper", "diagonal")

#' @method solve gpu_matrix
#' @export
solve.gpu_matrix <- function(a, b, tol = NULL, ...) {
  check_no_dots(...)
  place <- place_of(check_finite_cells(check_square(a, "a"), "a"))
  tol <- check_non_negative(tol %||% epsilon_at(place), "tol")
  if (missing(b)) {
    b <- identity_matrix(nrow(a), place)
    colnames(b) <- rownames(a)
  }
  right <- as_operand(b, "b", place)
  if (nrow(right) != nrow(a)) {
    bad_argument("`b` has ", nrow(right), " rows, but `a` has ", nrow(a), ".")
  }
  handle <- if (is_triangular(a)) {
    half <- if (gpu_view(a) == "upper") "upper" else "lower"
    if (gpu_view(right) == "diagonal" && gpu_view(a) != "diagonal") right <- with_view(right, half)
    native_triangular_solve(check_diagonal(a, "a"), right, half == "lower", FALSE)
  } else {
    solve_by_lu(a, right, tol)
  }
  result <- new_matrix(handle, list(colnames(a), colnames(right)))
  if (is_plain_vector(b)) stats::setNames(download(result), colnames(a)) else result
}

#' @export
setMethod("solve", c("ANY", "gpu_matrix"), function(a, b, ...) {
  solve.gpu_matrix(as_operand(a, "a", place_of(b)), b, ...)
})

solve_by_lu <- function(a, b, tol) {
  lu <- native_lu(a, b, tol > 0 && nrow(a) > 0)
  if (is.null(lu$solution)) {
    abort("check_failed", "`a` is exactly singular: pivot ", match(0, lu$pivots), " is zero.")
  }
  if (isTRUE(lu$condition < tol)) {
    abort(
      "check_failed", "`a` is computationally singular: its reciprocal condition number is ",
      format(lu$condition, digits = 3), ", below `tol`."
    )
  }
  lu$solution
}

#' @export
determinant.gpu_matrix <- function(x, logarithm = TRUE, ...) {
  check_no_dots(...)
  logarithm <- check_flag(logarithm, "logarithm")
  check_finite_cells(check_square(x, "x"), "x")
  lu <- if (is_triangular(x)) {
    list(pivots = native_download(diagonal_column(x)), sign = 1L)
  } else {
    native_lu(x, NULL, FALSE)
  }
  sizes <- abs(lu$pivots)
  modulus <- structure(if (logarithm) sum(log(sizes)) else prod(sizes), logarithm = logarithm)
  sign <- if (any(sizes == 0)) 1 else lu$sign * prod(sign(lu$pivots))
  structure(list(modulus = modulus, sign = as.integer(sign)), class = "det")
}

#' QR decomposition of a gpu_matrix
#'
#' [qr()] works as in base R, and so do [qr.Q()], [qr.R()], [qr.X()], [qr.qy()], [qr.qty()],
#' [qr.coef()], [qr.fitted()], [qr.resid()], [qr.solve()] and [solve()] on its result. Matrices stay
#' on the device, and a plain vector on the right gives a plain vector back. An ordinary
#' decomposition may be given a `gpu_matrix` on the right.
#'
#' The `rank` and `pivot` follow base R's rule: a column goes to the end if the earlier ones leave
#' less than `tol` of its norm, and then its coefficient is `NA`. Finding such columns takes about
#' three times as long. `Q` always includes their reflections, so that `Q R` gives back every column
#' to rounding error; past the rank, its columns are another basis than base R's.
#'
#' @param x A `gpu_matrix` with finite cells.
#' @param tol By default `1e-7`, or `1e-5` in single precision.
#' @param LAPACK Must be `FALSE`: pivoting on the largest column is not supported.
#' @param ... Not used.
#' @return A list of class `gpu_qr`, with the parts that base R's has. Its `qr` is a `gpu_matrix`.
#' @examples
#' design <- gpu_matrix(cbind(1, as.matrix(mtcars[c("wt", "hp")])))
#' parts <- qr(design)
#' qr.coef(parts, mtcars$mpg)
#' qr.R(parts)
#' @name gpu_matrix-qr
#' @aliases qr.Q qr.Q,gpu_qr-method qr.R qr.R,gpu_qr-method qr.X qr.X,gpu_qr-method qr.qy
#'   qr.qy,gpu_qr,ANY-method qr.qy,qr,gpu_matrix-method qr.qy,gpu_qr,gpu_matrix-method qr.qty
#'   qr.qty,gpu_qr,ANY-method qr.qty,qr,gpu_matrix-method qr.qty,gpu_qr,gpu_matrix-method qr.coef
#'   qr.coef,gpu_qr,ANY-method qr.coef,qr,gpu_matrix-method qr.coef,gpu_qr,gpu_matrix-method
#'   qr.fitted qr.fitted,gpu_qr,ANY-method qr.fitted,qr,gpu_matrix-method
#'   qr.fitted,gpu_qr,gpu_matrix-method qr.resid qr.resid,gpu_qr,ANY-method
#'   qr.resid,qr,gpu_matrix-method qr.resid,gpu_qr,gpu_matrix-method qr.solve
#'   qr.solve,gpu_matrix,ANY-method qr.solve,ANY,gpu_matrix-method
#'   qr.solve,gpu_matrix,gpu_matrix-method qr.solve,gpu_qr,ANY-method
#'   qr.solve,gpu_qr,gpu_matrix-method solve,qr,gpu_matrix-method
#' @include matrix-solve.R
#' @export
qr.gpu_matrix <- function(x, tol = NULL, LAPACK = FALSE, ...) { # nolint: object_name_linter.
  check_no_dots(...)
  if (!isFALSE(LAPACK)) bad_argument("`LAPACK = TRUE` is not supported for a gpu_matrix.")
  decompose_qr(x, "x", tol)
}

decompose_qr <- function(x, name, tol) {
  tol <- check_non_negative(tol %||% if (gpu_precision(x) == "single") 1e-5 else 1e-7, "tol")
  parts <- native_qr(check_decomposable(x, name), tol)
  parts$pivot <- parts$pivot + 1L
  parts$qr <- new_matrix(parts$qr, list(rownames(x), colnames(x)[parts$pivot]))
  parts$qraux <- c(parts$qraux, double(ncol(x) - length(parts$qraux)))
  structure(parts, class = c("gpu_qr", "qr"))
}

#' @importFrom methods setOldClass
setOldClass(c("gpu_qr", "qr"))

# Moves one of base R's decompositions to the device.
as_gpu_qr <- function(qr, place) {
  if (isTRUE(attr(qr, "useLAPACK"))) {
    bad_argument("a decomposition by `LAPACK = TRUE` cannot be used with a gpu_matrix.")
  }
  qr$qr <- as_operand(qr$qr, "qr$qr", place)
  qr
}

# The first cell of each reflection. The last row has none, whatever base R leaves there.
leads_of <- function(qr) {
  leads <- qr$qraux[seq_len(min(dim(qr$qr)))]
  replace(leads, seq_along(leads) == nrow(qr$qr), 0)
}

times_q <- function(qr, y, transposed = FALSE) {
  new_matrix(native_qr_times(qr$qr, leads_of(qr), y, transposed), dimnames(y))
}

top_rows <- function(x, count) x[seq_len(count), , drop = FALSE]

# Gives solver(qr, y) a decomposition and a matrix on one device, and hands back a vector for a
# vector.
with_right_side <- function(qr, y, solver, name = "y") {
  place <- common_place(qr$qr, y)
  qr <- as_gpu_qr(qr, place)
  right <- as_operand(y, name, place)
  if (nrow(right) != nrow(qr$qr)) {
    bad_argument("`", name, "` has ", nrow(right), " rows, but it must have ", nrow(qr$qr), ".")
  }
  result <- solver(qr, right)
  if (is_plain_vector(y)) stats::setNames(download(result), rownames(result)) else result
}

# The part of y that lies along the given columns of Q.
project <- function(qr, y, columns) {
  rotated <- times_q(qr, y, transposed = TRUE)
  times_q(qr, rotated * as.double(seq_len(nrow(y)) %in% columns))
}

least_squares <- function(qr, y, unknown) {
  kept <- qr$pivot[seq_len(qr$rank)]
  coefficients <- constant_matrix(unknown, c(ncol(qr$qr), ncol(y)), place_of(y))
  if (qr$rank > 0) {
    coefficients[kept, ] <- backsolve(qr$qr, times_q(qr, y, transposed = TRUE), qr$rank)
  }
  dimnames(coefficients) <- list(colnames(qr$qr)[order(qr$pivot)], colnames(y))
  coefficients
}

solve_by_qr <- function(a, b, tol = 1e-7) {
  if (!is.qr(a)) {
    a <- as_operand(a, "a", if (!is_gpu_matrix(a)) place_of(b))
    a <- decompose_qr(a, "a", if (!missing(tol)) tol)
  }
  if (a$rank < min(dim(a$qr))) {
    abort(
      "check_failed", "`a` is singular: it is ", describe_shape(dim(a$qr)), ", and has rank ",
      a$rank, "."
    )
  }
  if (missing(b)) {
    b <- identity_matrix(nrow(check_square(a$qr, "a", " to be inverted")), place_of(a$qr))
  }
  with_right_side(a, b, function(qr, y) least_squares(qr, y, 0), "b")
}

#' @method solve gpu_qr
#' @export
solve.gpu_qr <- function(a, b, ...) {
  check_no_dots(...)
  solve_by_qr(a, b)
}

#' @export
setMethod("solve", c("qr", "gpu_matrix"), solve.gpu_qr)

#' @exportMethod qr.Q qr.R qr.X qr.qy qr.qty qr.coef qr.fitted qr.resid qr.solve
NULL

# nolint start: object_name_linter. The argument name is base R's.
setMethod("qr.Q", "gpu_qr", function(qr, complete = FALSE, Dvec) {
  count <- if (check_flag(complete, "complete")) nrow(qr$qr) else min(dim(qr$qr))
  q <- new_matrix(native_qr_columns(qr$qr, leads_of(qr), count))
  if (missing(Dvec)) {
    return(q)
  }
  if (length(Dvec) < count) {
    bad_argument("`Dvec` must have a number for each of ", count, " columns.")
  }
  t(t(q) * as.vector(Dvec)[seq_len(count)])
})
# nolint end

upper_factor <- function(qr, complete = FALSE, ...) {
  check_no_dots(...)
  r <- top_rows(qr$qr, if (check_flag(complete, "complete")) nrow(qr$qr) else min(dim(qr$qr)))
  if (nrow(r) == ncol(r)) {
    return(with_view(r, "upper"))
  }
  # A view needs a square, so the mask is cut from a larger one that is never stored.
  ones <- with_view(constant_matrix(TRUE, rep(max(dim(r)), 2), place_of(r)), "upper")
  r * remap(ones, dim(r), along(1), along(2))
}

setMethod("qr.R", "gpu_qr", upper_factor)

setMethod("qr.X", "gpu_qr", function(qr, complete = FALSE, ncol) {
  dims <- dim(qr$qr)
  if (missing(ncol)) ncol <- if (check_flag(complete, "complete")) dims[[1]] else min(dims)
  ncol <- check_count(ncol, "ncol", max(dims))
  r <- upper_factor(qr, complete = TRUE)[, order(qr$pivot), drop = FALSE]
  if (ncol > dims[[2]]) {
    beyond <- identity_matrix(dims[[1]], place_of(r))[, seq(dims[[2]] + 1, ncol), drop = FALSE]
    r <- cbind(r, beyond)
    dimnames(r) <- NULL
  }
  times_q(qr, r[, seq_len(ncol), drop = FALSE])
})

for (signature in list(c("gpu_qr", "ANY"), c("qr", "gpu_matrix"), c("gpu_qr", "gpu_matrix"))) {
  setMethod("qr.qy", signature, function(qr, y) with_right_side(qr, y, times_q))
  setMethod("qr.qty", signature, function(qr, y) {
    with_right_side(qr, y, function(qr, y) times_q(qr, y, transposed = TRUE))
  })
  setMethod("qr.coef", signature, function(qr, y) {
    with_right_side(qr, y, function(qr, y) least_squares(qr, y, NA_real_))
  })
  setMethod("qr.fitted", signature, function(qr, y, k = qr$rank) {
    k <- check_count_or_zero(k, "k", qr$rank)
    with_right_side(qr, y, function(qr, y) project(qr, y, seq_len(k)))
  })
  setMethod("qr.resid", signature, function(qr, y) {
    with_right_side(qr, y, function(qr, y) project(qr, y, qr$rank + seq_len(nrow(y))))
  })
}

for (signature in c(either_operand, list(c("gpu_qr", "ANY"), c("gpu_qr", "gpu_matrix")))) {
  setMethod("qr.solve", signature, solve_by_qr)
}
rm(signature)

#' A matrix on the device
#'
#' `gpu_matrix()` copies a matrix to the device chosen by [gpu_use()]. Ordinary R then works on it,
#' and gives base R's answers: see [gpu_matrix-math], [gpu_matrix-index], [gpu_matrix-summary],
#' [gpu_matrix-products], [gpu_chol()], [gpu_matrix-solve] and [gpu_matrix-base]. Where base R
#' gives a matrix you get a `gpu_matrix`; where it gives a plain vector or a number, so do we.
#' `as.matrix()` and `as.vector()` copy the cells back. [gpu_gradient()] differentiates all of it.
#'
#' A `gpu_matrix` has value semantics: changing a copy leaves the original alone. Its cells are
#' numeric or logical; integers, 64-bit ones too, become doubles. Numbers with units are refused.
#'
#' @section Views:
#' A view says which cells can differ from zero, or that the matrix is symmetric. Such a matrix
#' takes half the memory or less, and products and solves skip its zeros. Operations keep a view
#' wherever it provably still holds. Zeros outside a view have no sign.
#'
#' @section Saving:
#' [saveRDS()], [save()] and clusters carry the cells along, and the matrix opens on whatever
#' device is in use when it is next needed. Serialisation `version = 2` loses the cells.
#'
#' @param x A numeric or logical matrix, vector (one column) or data frame, or a `gpu_matrix`. That
#'   is copied only if it is on another device than the one in use, or at another precision.
#' @param view `"full"`; `"lower"`, `"upper"` or `"diagonal"`, which take the other cells as zero;
#'   or `"symmetric"`, which reads the lower half. All but the first need a square matrix.
#' @param precision `"double"` or `"single"`. If it is not given, a `gpu_matrix` keeps its own.
#'   The `"cpu"` back end computes in double either way.
#' @return `gpu_matrix()`: an S4 object. `gpu_view()` and `gpu_precision()`: a string.
#'   `gpu_compute()`: `x`, evaluated now if it was a pending expression. `gpu_free()` gives the
#'   memory back at once: using `x` or a plain copy of it is then an error, while pending
#'   expressions keep the cells that they need.
#' @examples
#' x <- gpu_matrix(matrix(1:9, 3), view = "lower")
#' x
#' gpu_view(x %*% x)
#' as.matrix(exp(x))
#' gpu_free(x)
#' @aliases gpu_matrix-class show,gpu_matrix-method
#' @export
gpu_matrix <- function(x, view = "full", precision = "double") {
  view <- check_choice(view, "view", views)
  if (is_on_device(x) && missing(precision)) precision <- gpu_precision(x)
  if (is_tracked(x)) {
    return(viewed(x, view, function(x) gpu_matrix(x, view, precision)))
  }
  place <- place_at(precision)
  if (is_gpu_matrix(x)) {
    if (identical(place_of(x), place)) {
      return(with_view(check_view_fits(x, view), view))
    }
    x <- as.matrix(x)
  }
  upload(check_view_fits(as_host_matrix(x, "x"), view), place, view)
}

#' @include matrix-generics.R
#' @exportClass gpu_matrix
setClass(
  "gpu_matrix",
  contains = "gpugp_value", slots = c(handle = "raw", labels = "list", is_logical = "logical")
)

# In the order of View in src/core/types.h.
views <- c("full", "lower", "upper", "diagonal", "symmetric")

#' @rdname gpu_matrix
#' @export
gpu_view <- function(x) views[[native_describe(check_gpu_matrix(value_of(x), "x"))[[3]] + 1L]]

#' @rdname gpu_matrix
#' @export
gpu_precision <- function(x) precision_at(place_of(check_gpu_matrix(value_of(x), "x")))

#' @rdname gpu_matrix
#' @export
gpu_compute <- function(x) {
  native_materialise(check_gpu_matrix(value_of(x), "x"))
  invisible(x)
}

#' @rdname gpu_matrix
#' @export
gpu_free <- function(x) invisible(if (!is_tracked(x)) native_free(check_gpu_matrix(x, "x")))

# new() would cost more than most operations do.
new_matrix <- function(handle, labels = NULL, is_logical = FALSE) {
  x <- native_matrix(session$empty_matrix, handle, labels, is_logical)
  if (is.null(session$scope)) x else enter_scope(x)
}

is_gpu_matrix <- function(x) isS4(x) && inherits(x, "gpu_matrix")

holds_logical <- function(x) if (is_gpu_matrix(x)) isTRUE(attr(x, "is_logical")) else is.logical(x)

place_of <- function(x) native_describe(x)[4:5]

# Where the first gpu_matrix among the arguments is, or else the device in use.
common_place <- function(...) {
  for (x in list(...)) {
    if (is_gpu_matrix(x)) {
      return(place_of(x))
    }
  }
  place_at()
}

with_view <- function(x, view) {
  new_matrix(native_with_view(x, match(view, views) - 1L), dimnames(x), x@is_logical)
}

check_gpu_matrix <- function(x, name) {
  if (!is_gpu_matrix(x)) {
    bad_argument("`", name, "` must be a gpu_matrix, but it is ", describe_type(x), ".")
  }
  x
}

check_square <- function(x, name, why = "") {
  dims <- dim(x)
  if (dims[[1]] != dims[[2]]) {
    bad_argument("`", name, "` is ", describe_shape(dims), ", but it must be square", why, ".")
  }
  x
}

check_view_fits <- function(x, view) {
  if (view == "full") x else check_square(x, "x", paste0(" for the view \"", view, "\""))
}

check_shape <- function(x, name, dims) {
  if (any(dim(x) != dims)) {
    bad_argument(
      "`", name, "` is ", describe_shape(dim(x)), ", but it must be ", describe_shape(dims), "."
    )
  }
  x
}

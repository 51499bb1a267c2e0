# The reverse rule of a Cholesky factor, K = L L'.
#
# Murray's rule takes any adjoint of L. But a likelihood reads L through its diagonal and through
# solves of a few vectors, and those leave it `terms`: its adjoint is diag(d) less the lower half of
# inverse(L)' P B'. If d times L's diagonal is a constant c, and P B' is symmetric, the adjoint of K
# is half of c inverse(K) - inverse(L)' P B' inverse(L), which a device finds far sooner.

# A solve of more columns passes an ordinary adjoint.
most_term_columns <- 8

# Terms have that form if they miss it by no more than so many rounding errors.
term_roundings <- 16

#' @export
chol.gpu_tracked <- function(x, pivot = FALSE, ...) {
  check_no_dots(...)
  if (!isFALSE(pivot)) bad_argument("`pivot` is not supported for a tracked value.")
  tracked_factor(square_of(x, "x"), function(x) failing_as("not_positive_definite", chol(x)), TRUE)
}

tracked_factor <- function(x, forward, is_upper) {
  turn <- if (is_upper) t else identity
  terms <- new.env(FALSE, emptyenv())
  result <- track(list(x), forward, function(bar, result, ...) {
    list(turn(factor_adjoint(turn(result), if (!is.null(bar)) turn(bar), terms)))
  })
  if (is_on_device(result)) {
    terms$step <- locate_inputs(list(result))
    attr(result, "factor") <- list(terms = terms, is_upper = is_upper)
  }
  result
}

# The note survives transposition.
note_turned_factor <- function(result, x) {
  note <- attr(x, "factor")
  if (!is.null(note)) attr(result, "factor") <- replace(note, "is_upper", !note$is_upper)
  result
}

# These two give what a rule then passes to the factor, which is nothing.
leave_diagonal <- function(terms, bar, cells) {
  terms$diagonal <- as.vector(bar) + (terms$diagonal %||% 0)
  terms$cells <- as.vector(cells)
  call_for_rule(terms$step)
}

leave_pair <- function(terms, p, b) {
  terms$p <- c(terms$p, as.double(p))
  terms$b <- c(terms$b, as.double(b))
  call_for_rule(terms$step)
}

# The adjoint of the lower half of K. `bar` may be NULL.
factor_adjoint <- function(lower, bar, terms) {
  place <- device_place(lower) %||% place_at("double", "cpu")
  if (!is_gpu_matrix(lower)) lower <- upload(lower, place, "lower")
  pair <- lapply(list(terms$p, terms$b), function(x) base::matrix(as.double(x), nrow(lower)))
  scaled <- (terms$diagonal %||% 0) * (terms$cells %||% 0)
  tolerance <- term_roundings * epsilon_at(place)
  is_constant <- isTRUE(max(scaled) - min(scaled) <= tolerance * abs(scaled[[1]]))
  if (is.null(bar) && is_constant && is_symmetric_product(pair[[1]], pair[[2]], tolerance)) {
    return(new_matrix(native_adjoint_of_terms(lower, mean(scaled), do.call(cbind, pair))))
  }
  parts <- list(
    if (!is.null(bar)) as_operand(bar, "x", place),
    if (!is.null(terms$diagonal)) diagonal_like(lower, terms$diagonal),
    if (!is.null(terms$p)) {
      solved <- backsolve(lower, upload(pair[[1]], place), upper.tri = FALSE, transpose = TRUE)
      -times_transposed(solved, pair[[2]], "lower")
    }
  )
  bar <- Reduce(`+`, parts[!vapply(parts, is.null, NA)])
  new_matrix(native_cholesky_adjoint(lower, with_view(bar, "lower")))
}

# Whether p b' is, without that matrix: the triangle of their QR decomposition has its norms.
is_symmetric_product <- function(p, b, tolerance) {
  if (length(p) == 0 || !all(is.finite(p), is.finite(b))) {
    return(length(p) == 0)
  }
  # One column is the usual case, and then p must be a multiple of b.
  if (ncol(p) == 1) {
    k <- which.max(abs(b))
    return(isTRUE(max(abs(p * b[[k]] - b * p[[k]])) <= tolerance * abs(p[[k]] * b[[k]])))
  }
  parts <- qr.default(cbind(p, b), LAPACK = TRUE)
  triangle <- qr.R(parts)[, order(parts$pivot), drop = FALSE]
  first <- seq_len(ncol(p))
  product <- base::tcrossprod(triangle[, first, drop = FALSE], triangle[, -first, drop = FALSE])
  isTRUE(max(abs(product - t(product))) <= tolerance * max(abs(product)))
}

# Products of a wide triangular solve, X = inverse(T) B, as in every sparse approximation. Their
# rules go straight to T and B. If the adjoint of X would be S X, that of B is (inverse(T)' S) X and
# that of T is -(inverse(T)' S) (X X'). So the solve is of a small matrix, X X' is known already,
# and the sweep back takes half the arithmetic.

# Notes on a tracked X where it came from. `inputs` are the steps of T and B, `pull(bar)` solves
# with T', and `by_triangle(a, b)` gives T's adjoint when that of B, times X', is a b'.
note_whitened <- function(x, inputs, pull, by_triangle) {
  if (is_on_device(x) && nrow(x) > 0 && ncol(x) >= 2 * nrow(x)) {
    attr(x, "origin") <- list(
      cells = value_of(x), inputs = inputs, pull = pull, by_triangle = by_triangle,
      is_turned = FALSE
    )
  }
  x
}

# The note survives transposition, and multiplication or division by a number.
note_turned <- function(result, x) {
  origin <- attr(x, "origin")
  if (!is.null(origin)) attr(result, "origin") <- replace(origin, "is_turned", !origin$is_turned)
  result
}

note_scaled <- function(result, name, e1, e2) {
  if (name == "*" && length(e1) == 1) {
    origin <- attr(e2, "origin")
    number <- e1
  } else {
    origin <- attr(e1, "origin")
    number <- e2
  }
  if (is_on_device(result) && is.list(origin) && is_moderate_number(value_of(number))) {
    origin$factors <- c(origin$factors, list(if (name == "*") number else 1 / number))
    attr(result, "origin") <- origin
  }
  result
}

# One that cannot overflow by being applied after a product, and not before.
is_moderate_number <- function(x) {
  length(x) == 1 && is_plain_vector(x) && is.double(x) && isTRUE(abs(log10(abs(x))) < 6)
}

# The note, if turn(x) is a multiple of X.
whitened_origin <- function(x, turn) {
  origin <- if (is_tracked(x)) attr(x, "origin")
  if (identical(origin$is_turned, identical(turn, t))) {
    locate_inputs(list(x))
    origin
  }
}

# Each of these gives NULL if a cell is not finite, and leaves that to the general rule.
whitened_gram <- function(origin) {
  forward <- function() tcrossprod(origin$cells)
  whitened_step(origin, NULL, 2, forward, function(bar, result, wanted) {
    pulled <- origin$pull(bar + t(bar))
    list(
      if (wanted[[1]]) origin$by_triangle(pulled, result),
      if (wanted[[2]]) pulled %*% origin$cells
    )
  })
}

# Of X y, for a matrix y.
whitened_product <- function(origin, y) {
  right <- keep_on(session$tape, value_of(y))
  whitened_step(origin, y, 1, function() origin$cells %*% right, function(bar, result, wanted) {
    pulled <- origin$pull(bar)
    list(
      if (wanted[[1]]) origin$by_triangle(pulled, result),
      if (wanted[[2]]) times_transposed(pulled, right),
      if (wanted[[3]]) crossprod(origin$cells, bar)
    )
  })
}

whitened_step <- function(origin, y, power, forward, reverse) {
  tape <- session$tape
  ids <- c(origin$inputs, locate_inputs(list(y)))
  value <- scoped(tape, list(forward()))[[1]]
  if (!all(is.finite(value))) {
    return(NULL)
  }
  result <- add_step(value, ids, function(bar) reverse(bar, value, ids > 0))
  if (length(origin$factors) == 0) result else result * Reduce(`*`, origin$factors)^power
}

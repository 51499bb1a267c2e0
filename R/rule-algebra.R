# Reverse rules of products, solves and determinants.

# a b'. With one column that is an expression, which takes no memory.
times_transposed <- function(a, b, half = "full") {
  place <- device_place(a, b)
  if (is.null(place)) {
    return(keep_half(tcrossprod(a, b), half))
  }
  a <- as_operand(a, "x", place)
  b <- as_operand(b, "y", place)
  if (ncol(a) == 1) {
    dims <- c(nrow(a), nrow(b))
    return(keep_half(recycle_to(a, dims) * t(recycle_to(b, rev(dims))), half))
  }
  switch(half,
    full = tcrossprod(a, b),
    lower = new_matrix(native_lower_product(a, t(b))),
    upper = t(new_matrix(native_lower_product(b, t(a))))
  )
}

keep_half <- function(x, half) {
  if (is_gpu_matrix(x) || half == "full") {
    return(if (half == "full") x else with_view(x, half))
  }
  replace(x, if (half == "lower") upper.tri(x) else lower.tri(x), 0)
}

# A missing cell of the data spoils only cells of a product that are left out later, or else the
# value itself. It must not spoil the adjoint too.
finite_cells_of <- function(x) {
  if ((is_gpu_matrix(x) && native_known_finite(x)) || all(is.finite(x))) {
    return(x)
  }
  ifelse(is.finite(x), x, 0)
}

# `multiply` gives turn_x(x) %*% turn_y(y), where a vector is a row or a column as it conforms.
tracked_product <- function(x, y, multiply, turn_x = identity, turn_y = identity) {
  if (is_sparse_class(x) || is_sparse_class(y)) {
    return(product_with_sparse(x, y, identical(turn_x, t), identical(turn_y, t)))
  }
  inputs <- check_constants(list(x = x, y = y))
  origin <- whitened_origin(x, turn_x)
  if (!is.null(origin) && length(y) > 0) {
    right <- if (is_plain_vector(y)) matrix_at(inputs$y, "y", NULL) else turn_y(inputs$y)
    fits <- nrow(right) == ncol(origin$cells) && !(is_plain_vector(y) && identical(turn_y, t))
    result <- if (fits) whitened_product(origin, right)
    if (!is.null(result)) {
      return(result)
    }
  }
  track(inputs, function(x, y) multiply(x, y), function(bar, result, wanted, x, y) {
    if (!wanted[[1]]) x <- finite_cells_of(x)
    if (!wanted[[2]]) y <- finite_cells_of(y)
    left <- if (is_plain_vector(x)) matrix(x, nrow = nrow(bar)) else turn_x(x)
    right <- if (is_plain_vector(y)) matrix(y, ncol = ncol(bar)) else turn_y(y)
    list(
      if (wanted[[1]]) turn_x(times_transposed(bar, right)),
      if (wanted[[2]]) turn_y(times_transposed(t(left), t(bar)))
    )
  })
}

is_sparse_class <- function(x) isS4(x) && !is_value(x) && inherits(x, "Matrix")

# One side is a constant of the package Matrix, such as a sparse design. The result is ordinary.
product_with_sparse <- function(x, y, turns_x, turns_y) {
  is_left <- is_sparse_class(x)
  fixed <- if (is_left) x else y
  own <- in_memory(if (is_left) y else x)
  if (if (is_left) turns_x else turns_y) fixed <- Matrix::t(fixed)
  if ((if (is_left) turns_y else turns_x) && !is_plain_vector(own)) own <- t(own)
  multiply <- function(fixed, own) as.matrix(if (is_left) fixed %*% own else own %*% fixed)
  track(list(own), function(own) multiply(fixed, own), function(bar, ...) {
    list(multiply(Matrix::t(fixed), bar))
  })
}

# Of turn(x) %*% t(turn(x)).
tracked_gram <- function(x, multiply, turn) {
  origin <- whitened_origin(x, turn)
  result <- if (!is.null(origin)) whitened_gram(origin)
  result %||% track(list(x), function(x) multiply(x), function(bar, result, wanted, x) {
    both <- bar + t(bar)
    if (is_gpu_matrix(both)) both <- with_view(both, "symmetric")
    list(turn(both %*% turn(if (is_plain_vector(x)) as.matrix(x) else x)))
  })
}

#' @include tape.R matrix-products.R matrix-solve.R matrix-chol.R
set_methods("%*%", c("x", "y"), class = "gpu_tracked", function(x, y) {
  native_multiply_tracked(x, y) %||% tracked_product(x, y, `%*%`)
})

set_methods("crossprod", c("x", "y"), class = "gpu_tracked", function(x, y = NULL, ...) {
  check_no_dots(...)
  if (is.null(y)) tracked_gram(x, crossprod, t) else tracked_product(x, y, crossprod, turn_x = t)
})

set_methods("tcrossprod", c("x", "y"), class = "gpu_tracked", function(x, y = NULL, ...) {
  check_no_dots(...)
  if (is.null(y)) {
    return(tracked_gram(x, tcrossprod, identity))
  }
  tracked_product(x, y, tcrossprod, turn_y = t)
})

# Base R's errors for a matrix on the host have no class, and gpu_objective() needs one.
failing_as <- function(kind, code) {
  withCallingHandlers(code, simpleError = function(error) abort(kind, conditionMessage(error), "."))
}

square_of <- function(x, name) {
  check_square(if (is_on_device(x)) x else matrix_at(x, name, NULL), name)
}

leading_block <- function(x, rows, cols) {
  if (all(dim(x) == c(rows, cols))) x else x[seq_len(rows), seq_len(cols), drop = FALSE]
}

tracked_triangular_solve <- function(triangle, name, x, size, is_upper, transpose) {
  half <- if (check_flag(is_upper, "upper.tri")) "upper" else "lower"
  check_flag(transpose, "transpose")
  triangle <- matrix_at(triangle, name, NULL)
  size <- check_count(size %||% ncol(triangle), "k", min(dim(triangle)))
  is_vector <- is_plain_vector(x)
  right <- if (is_vector) check_constants(list(x = x))$x else matrix_at(x, "x", NULL)
  if (NROW(right) < size) {
    bad_argument("`x` has ", NROW(right), " rows, but `", name, "` needs ", size, ".")
  }
  if (NROW(right) > size) {
    right <- if (is_vector) right[seq_len(size)] else leading_block(right, size, ncol(right))
  }
  solved <- function(triangle, x, transpose) {
    failing_as("check_failed", backsolve(triangle, x, upper.tri = is_upper, transpose = transpose))
  }
  inputs <- list(leading_block(triangle, size, size), right)
  ids <- locate_inputs(inputs)
  held <- if (ids[[1]] > 0) value_of(inputs[[1]]) else keep_on(session$tape, inputs[[1]])
  pull <- function(bar) solved(held, bar, !transpose)
  by_triangle <- function(by_x, result) {
    if (is_gpu_matrix(held)) by_x <- as_operand(by_x, "x", place_of(held))
    -(if (transpose) times_transposed(result, by_x, half) else times_transposed(by_x, result, half))
  }
  forward <- function(triangle, x) solved(triangle, x, transpose)
  note <- attr(inputs[[1]], "factor")
  leaves_terms <- identical(note$is_upper, is_upper) && NCOL(right) <= most_term_columns
  result <- track(inputs, forward, function(bar, result, wanted, triangle, x) {
    if (leaves_terms && is_upper == transpose) {
      return(list(leave_pair(note$terms, bar, result), if (wanted[[2]]) pull(bar)))
    }
    by_x <- pull(bar)
    if (leaves_terms) {
      return(list(leave_pair(note$terms, x, by_x), by_x))
    }
    list(if (wanted[[1]]) by_triangle(by_x, result), by_x)
  })
  if (is_vector) result else note_whitened(result, ids, pull, by_triangle)
}

# nolint start: object_name_linter. The argument names are base R's.
set_methods("forwardsolve", c("l", "x"), class = "gpu_tracked", function(l, x, k = ncol(l),
                                                                         upper.tri = FALSE,
                                                                         transpose = FALSE) {
  tracked_triangular_solve(l, "l", x, k, upper.tri, transpose)
})

set_methods("backsolve", c("r", "x"), class = "gpu_tracked", function(r, x, k = ncol(r),
                                                                      upper.tri = TRUE,
                                                                      transpose = FALSE, ...) {
  check_no_dots(...)
  tracked_triangular_solve(r, "r", x, k, upper.tri, transpose)
})

setMethod("chol2inv", "gpu_tracked", function(x, size = NCOL(x), LINPACK = FALSE, ...) {
  check_no_dots(...)
  x <- matrix_at(x, "x", NULL)
  size <- check_count(size, "size", min(dim(x)))
  track(
    list(leading_block(x, size, size)), function(x) failing_as("check_failed", chol2inv(x)),
    function(bar, result, wanted, x) {
      list(-times_transposed(backsolve(x, bar + t(bar), transpose = TRUE), result, "upper"))
    }
  )
})
# nolint end

tracked_inverse <- function(x, invert) {
  track(list(x), function(x) invert(x), function(bar, result, ...) {
    list(-times_transposed(crossprod(result, bar), result))
  })
}

#' @method solve gpu_tracked
#' @export
solve.gpu_tracked <- function(a, b, ...) {
  if (is.qr(a)) {
    return(solve.gpu_tracked_qr(a, b, ...))
  }
  a <- square_of(a, "a")
  solved <- function(...) failing_as("check_failed", solve(...))
  if (missing(b)) {
    return(tracked_inverse(a, function(a) solved(a, ...)))
  }
  if (NROW(b) != nrow(a)) bad_argument("`b` has ", NROW(b), " rows, but `a` has ", nrow(a), ".")
  inputs <- check_constants(list(a = a, b = b))
  track(inputs, function(a, b) solved(a, b, ...), function(bar, result, wanted, a, b) {
    by_b <- solved(t(a), bar, tol = 0)
    list(if (wanted[[1]]) -times_transposed(by_b, result), by_b)
  })
}

set_methods("solve", c("a", "b"), class = "gpu_tracked", function(a, b, ...) {
  if (missing(b)) solve.gpu_tracked(a, ...) else solve.gpu_tracked(a, b, ...)
})

#' @export
determinant.gpu_tracked <- function(x, logarithm = TRUE, ...) {
  check_no_dots(...)
  result <- determinant(value_of(square_of(x, "x")), logarithm)
  modulus <- as.vector(result$modulus)
  result$modulus <- track(list(x), function(x) modulus, function(bar, result, wanted, x) {
    inverse <- failing_as("check_failed", solve(x, tol = 0))
    list(t(inverse) * (if (logarithm) bar else bar * modulus))
  })
  result
}

# A singular matrix has no inverse and no log determinant, but it has cofactors: U diag(c) V', where
# each of c is the product of the other singular values.
tracked_det <- function(x, ...) {
  value <- det(value_of(square_of(x, "x")), ...)
  if (!identical(value, 0)) {
    return(det(x, ...))
  }
  track(list(x), function(x) value, function(bar, result, wanted, x) {
    parts <- svd(in_memory(x))
    others <- vapply(seq_along(parts$d), function(k) prod(parts$d[-k]), 0)
    list(bar * sign(det(parts$u) * det(parts$v)) * parts$u %*% (others * t(parts$v)))
  })
}

tracked_normal_density <- function(y, mean, factor) {
  inputs <- list(y = y, mean = mean, factor = factor)
  terms <- attr(factor, "factor")$terms
  track(inputs, function(...) gpu_dmvnorm(...), function(bar, result, wanted, y, mean, factor) {
    if (is.null(terms)) {
      return(lapply(attr(gpu_dmvnorm(y, mean, factor, gradient = TRUE), "gradient"), `*`, bar))
    }
    whitened <- forwardsolve(factor, as.double(y) - as.double(mean))
    by_mean <- if (any(wanted[1:2])) bar * forwardsolve(factor, whitened, transpose = TRUE)
    cells <- diag(factor, names = FALSE)
    leave_pair(terms, -bar * whitened, whitened)
    list(if (wanted[[1]]) -by_mean, by_mean, leave_diagonal(terms, -bar / cells, cells))
  })
}

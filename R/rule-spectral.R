# Reverse rules of eigen() and svd(). Each part of a result is a step of its own.

# The parts of a decomposition, whose matrices last as long as the tape.
decomposed <- function(x, decompose) {
  locate_inputs(list(x))
  scoped(session$tape, failing_as("check_failed", decompose(value_of(x))))
}

tracked_part <- function(x, value, reverse) {
  track(list(x), function(x) value, function(bar, result, wanted, x) list(reverse(bar, x)))
}

rounding_of <- function(x) if (is_gpu_matrix(x)) epsilon_at(place_of(x)) else .Machine$double.eps

# combine(values[i], values[j]) in each cell, where `like` is.
between_values <- function(values, like, combine) {
  outer(if (is_gpu_matrix(like)) upload(values, place_of(like)) else values, values, combine)
}

# Divides cell (i, j) by values[j] - values[i]. Where values repeat, their vectors are not unique.
# That is harmless at zero, since a matrix that keeps its rank does not move there.
over_gaps <- function(cells, values, bar) {
  largest <- max(abs(values))
  tie <- rounding_of(cells)^(2 / 3) * largest
  gaps <- abs(diff(values))
  repeated <- pmin(c(Inf, gaps), c(gaps, Inf)) <= tie & values^2 > tie * largest
  if (any(repeated) && any(colSums(abs(bar))[repeated] > 0)) {
    abort(
      c("repeated_values", "check_failed"), "the vectors of repeated eigenvalues or singular ",
      "values have no derivative. Use chol() or solve() instead, or start from unequal values."
    )
  }
  chain(cells, between_values(values, cells, function(a, b) {
    ifelse(abs(b - a) > tie, 1 / (b - a), 0)
  }))
}

# From the adjoint of a symmetric matrix, left right', to that of its lower half.
lower_half_adjoint <- function(left, right) {
  lower <- times_transposed(left, right, "lower")
  `diag<-`(2 * lower, diag(lower))
}

times_columns <- function(x, factors) t(t(x) * factors)

# nolint start: object_name_linter. The argument names are base R's.
#' @include tape.R matrix-eigen.R
setMethod("eigen", "gpu_tracked", function(x, symmetric, only.values = FALSE, EISPACK = FALSE) {
  x <- square_of(x, "x")
  if (missing(symmetric) && is_on_device(x)) check_eigen_symmetry(value_of(x))
  if (missing(symmetric)) symmetric <- is_on_device(x) || isSymmetric(unname(value_of(x)))
  if (!check_flag(symmetric, "symmetric")) {
    return(tracked_general_eigen(in_memory(x), only.values))
  }
  parts <- decomposed(x, function(x) eigen(x, TRUE, only.values))
  values <- tracked_part(x, parts$values, function(bar, x) {
    vectors <- parts$vectors %||% eigen(x, TRUE)$vectors
    lower_half_adjoint(times_columns(vectors, bar), vectors)
  })
  if (is.null(parts$vectors)) {
    return(list(values = values, vectors = NULL))
  }
  vectors <- tracked_part(x, parts$vectors, function(bar, x) {
    turn <- crossprod(parts$vectors, bar)
    inner <- over_gaps((turn - t(turn)) / 2, parts$values, bar)
    lower_half_adjoint(parts$vectors %*% inner, parts$vectors)
  })
  structure(list(values = values, vectors = vectors), class = "eigen")
})
# nolint end

# For real eigenvalues (Giles 2008), with vectors of unit length.
tracked_general_eigen <- function(x, only_values) {
  parts <- decomposed(x, function(x) eigen(x, FALSE))
  if (is.complex(parts$values)) {
    stop_untrackable(
      "complex eigenvalues",
      "here. For the largest, multiply a vector by the matrix until it settles",
      advise = FALSE
    )
  }
  v <- parts$vectors
  from_inner <- function(inner) failing_as("check_failed", solve(t(v), tcrossprod(inner, v)))
  values <- tracked_part(x, parts$values, function(bar, x) from_inner(diag(bar, length(bar))))
  vectors <- if (!only_values) {
    tracked_part(x, v, function(bar, x) {
      # Unlike a symmetric matrix's, these vectors move even where their values are zero.
      values <- parts$values + 2 * max(abs(parts$values))
      from_inner(over_gaps(crossprod(v, bar - times_columns(v, colSums(v * bar))), values, bar))
    })
  }
  structure(list(values = values, vectors = vectors), class = if (!only_values) "eigen")
}

setMethod("svd", "gpu_tracked", function(x, nu = min(dim(x)), nv = min(dim(x)), ...) {
  check_no_dots(...)
  x <- matrix_at(x, "x", NULL)
  counts <- c(
    u = check_count_or_zero(nu, "nu", nrow(x)), v = check_count_or_zero(nv, "nv", ncol(x))
  )
  if (any(counts > min(dim(x)))) {
    stop_untrackable("more singular vectors than singular values", "here", advise = FALSE)
  }
  parts <- decomposed(x, svd)
  first <- function(name, reverse) {
    if (counts[[name]] > 0) {
      whole <- tracked_part(x, parts[[name]], reverse)
      stats::setNames(list(leading_block(whole, nrow(whole), counts[[name]])), name)
    }
  }
  d <- tracked_part(x, parts$d, function(bar, x) tcrossprod(times_columns(parts$u, bar), parts$v))
  c(
    list(d = d), first("u", function(bar, x) left_vectors_adjoint(parts$u, parts$d, parts$v, bar)),
    first("v", function(bar, x) t(left_vectors_adjoint(parts$v, parts$d, parts$u, bar)))
  )
})

left_vectors_adjoint <- function(u, d, v, bar) {
  turn <- crossprod(u, bar)
  shares <- between_values(d, u, function(a, b) b / (a + b))
  left <- u %*% chain(over_gaps(turn - t(turn), d, bar), shares)
  if (nrow(u) > ncol(u)) {
    is_zero <- d <= nrow(u) * rounding_of(u) * d[[1]]
    left <- left + times_columns(bar - u %*% turn, ifelse(is_zero, 0, 1 / d))
  }
  tcrossprod(left, v)
}

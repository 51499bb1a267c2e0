# The reverse rule of qr(). Everything that uses a decomposition is written in its `q` and `r`, the
# thin factors of the columns that it keeps.

#' @include tape.R matrix-qr.R
setOldClass("gpu_tracked_qr")

thin_factors <- function(qr) {
  kept <- seq_len(qr$rank)
  list(q = qr.Q(qr)[, kept, drop = FALSE], r = unname(qr.R(qr)[kept, kept, drop = FALSE]))
}

# From the adjoint of Q, and R times that of R transposed less that of Q transposed times Q.
qr_adjoint <- function(factors, by_q, mixed) {
  lower <- keep_half(mixed, "lower")
  symmetric <- `diag<-`(lower + t(lower), diag(lower))
  t(backsolve(factors$r, t(by_q + factors$q %*% symmetric)))
}

# nolint start: object_name_linter. The argument names are base R's.
#' @export
qr.gpu_tracked <- function(x, tol = NULL, LAPACK = FALSE, ...) {
  check_no_dots(...)
  if (!isFALSE(LAPACK)) bad_argument("`LAPACK = TRUE` is not supported for a tracked value.")
  x <- matrix_at(x, "x", NULL)
  parts <- decomposed(x, function(x) {
    plain <- if (is.null(tol)) qr(x) else qr(x, tol = tol)
    if (plain$rank == 0) abort("check_failed", "`x` has rank 0.")
    c(plain, thin_factors(plain))
  })
  kept <- x[, parts$pivot[seq_len(parts$rank)], drop = FALSE]
  q <- tracked_part(kept, parts[["q"]], function(bar, x) {
    qr_adjoint(parts[c("q", "r")], bar, -crossprod(bar, parts[["q"]]))
  })
  r <- tracked_part(kept, parts[["r"]], function(bar, x) {
    qr_adjoint(parts[c("q", "r")], 0, tcrossprod(parts[["r"]], keep_half(bar, "upper")))
  })
  result <- list(rank = parts$rank, pivot = parts$pivot, q = q, r = r, x = x)
  structure(c(compact_form(result, parts), result), class = "gpu_tracked_qr")
}

# Base R's `qr` and `qraux`. Only the cells that belong to R have a derivative.
compact_form <- function(qr, plain) {
  refuse <- function(...) {
    stop_untrackable("the reflections of qr()", "here. Use qr.Q() and qr.R()", "qr", advise = FALSE)
  }
  own <- seq_len(qr$rank)
  compact <- tracked_part(qr$r, plain$qr, function(bar, r) {
    upper <- keep_half(bar[own, own, drop = FALSE], "upper")
    if (sum(bar != 0) > sum(upper != 0)) refuse()
    upper
  })
  list(qr = compact, qraux = tracked_part(qr$r, plain$qraux, refuse))
}

check_whole_factor <- function(qr, complete) {
  is_square <- qr$rank == nrow(qr$x)
  if (qr$rank < min(dim(qr$x)) || (check_flag(complete, "complete") && !is_square)) {
    why <- "here, since they are not unique"
    stop_untrackable("the columns of Q past the rank", why, advise = FALSE)
  }
  qr
}

setMethod("qr.Q", "gpu_tracked_qr", function(qr, complete = FALSE, Dvec) {
  q <- check_whole_factor(qr, complete)[["q"]]
  if (missing(Dvec)) q else times_columns(q, Dvec[seq_len(ncol(q))])
})
# nolint end

setMethod("qr.R", "gpu_tracked_qr", function(qr, complete = FALSE, ...) {
  check_no_dots(...)
  r <- check_whole_factor(qr, complete)[["r"]]
  others <- qr$pivot[-seq_len(qr$rank)]
  if (length(others) > 0) r <- cbind(r, crossprod(qr[["q"]], qr$x[, others, drop = FALSE]))
  `colnames<-`(r, colnames(qr$x)[qr$pivot])
})

setMethod("qr.X", "gpu_tracked_qr", function(qr, complete = FALSE, ncol) {
  count <- if (missing(ncol)) min(dim(qr$x)) else check_count(ncol, "ncol", dim(qr$x)[[2]])
  if (!isFALSE(complete)) check_whole_factor(qr, complete)
  leading_block(qr$x, nrow(qr$x), count)
})

# Gives `use(parts, y)` a matrix, and hands back a vector for a vector.
with_thin_factors <- function(qr, y, use) {
  parts <- if (inherits(qr, "gpu_tracked_qr")) qr else c(qr, thin_factors(qr), list(x = qr$qr))
  right <- matrix_at(y, "y", NULL)
  if (nrow(right) != nrow(parts$x)) {
    bad_argument("`y` has ", nrow(right), " rows, but it must have ", nrow(parts$x), ".")
  }
  result <- use(parts, right)
  if (is_plain_vector(y)) stats::setNames(as.vector(result), rownames(result)) else result
}

projection <- function(parts, y, count = parts$rank) {
  q <- leading_block(parts[["q"]], nrow(y), check_count(count, "k", parts$rank))
  `dimnames<-`(q %*% crossprod(q, y), dimnames(y))
}

tracked_least_squares <- function(parts, y, unknown = NA_real_) {
  known <- backsolve(parts[["r"]], crossprod(parts[["q"]], y))
  count <- length(parts$pivot)
  if (count > parts$rank) known <- rbind(known, matrix(unknown, count - parts$rank, ncol(y)))
  `dimnames<-`(known[order(parts$pivot), , drop = FALSE], list(colnames(parts$x), colnames(y)))
}

times_whole_q <- function(qr, y, transposed) {
  if (inherits(qr, "gpu_tracked_qr")) {
    return(with_thin_factors(check_whole_factor(qr, TRUE), y, function(parts, y) {
      if (transposed) crossprod(parts[["q"]], y) else parts[["q"]] %*% y
    }))
  }
  ways <- if (transposed) list(qr.qty, qr.qy) else list(qr.qy, qr.qty)
  track(list(y), function(y) ways[[1]](qr, y), function(bar, ...) list(ways[[2]](qr, bar)))
}

tracked_qr_solve <- function(a, b, tol = 1e-7) {
  if (!inherits(a, c("qr", "gpu_tracked_qr"))) a <- if (missing(tol)) qr(a) else qr(a, tol = tol)
  dims <- dim(a[["qr"]])
  if (a$rank < min(dims)) {
    shape <- describe_shape(dims)
    abort("check_failed", "`a` is singular: it is ", shape, ", and has rank ", a$rank, ".")
  }
  if (missing(b)) b <- diag(nrow(check_square(a[["qr"]], "a", " to be inverted")))
  with_thin_factors(a, b, function(parts, y) tracked_least_squares(parts, y, 0))
}

#' @method solve gpu_tracked_qr
#' @export
solve.gpu_tracked_qr <- function(a, b, ...) {
  check_no_dots(...)
  tracked_qr_solve(a, b)
}

setMethod("solve", c("gpu_tracked_qr", "gpu_tracked"), solve.gpu_tracked_qr)
setMethod("solve", c("gpu_tracked_qr", "gpu_matrix"), solve.gpu_tracked_qr)

for (signature in list(
  c("gpu_tracked_qr", "ANY"), c("qr", "gpu_tracked"), c("gpu_qr", "gpu_tracked")
)) {
  setMethod("qr.qy", signature, function(qr, y) times_whole_q(qr, y, FALSE))
  setMethod("qr.qty", signature, function(qr, y) times_whole_q(qr, y, TRUE))
  setMethod("qr.coef", signature, function(qr, y) with_thin_factors(qr, y, tracked_least_squares))
  setMethod("qr.fitted", signature, function(qr, y, k = qr$rank) {
    with_thin_factors(qr, y, function(parts, y) projection(parts, y, k))
  })
  setMethod("qr.resid", signature, function(qr, y) {
    with_thin_factors(qr, y, function(parts, y) y - projection(parts, y))
  })
}

set_methods("qr.solve", c("a", "b"), class = "gpu_tracked", tracked_qr_solve)
for (signature in list(
  c("gpu_tracked_qr", "ANY"), c("gpu_tracked_qr", "gpu_matrix"), c("gpu_tracked_qr", "gpu_tracked"),
  c("gpu_qr", "gpu_tracked")
)) {
  setMethod("qr.solve", signature, tracked_qr_solve)
}
rm(signature)

# The parts of lm.wfit()'s result that a likelihood can use.
tracked_weighted_regression <- function(x, y, w, offset = NULL, tol = 1e-7) {
  root <- sqrt(as.vector(w))
  parts <- qr(x * root, tol = tol)
  coefficients <- qr.coef(parts, (y - (offset %||% 0)) * root)
  fitted <- x %*% ifelse(is.na(coefficients), 0, coefficients)
  fitted <- (if (is_plain_vector(y)) as.vector(fitted) else fitted) + (offset %||% 0)
  list(
    coefficients = coefficients, residuals = y - fitted, rank = parts$rank, fitted.values = fitted,
    weights = w, qr = parts, df.residual = sum(rep_len(value_of(w), nrow(x)) > 0) - parts$rank
  )
}

tracked_regression <- function(x, y, offset = NULL, tol = 1e-7) {
  parts <- tracked_weighted_regression(x, y, 1, offset, tol)
  parts[names(parts) != "weights"]
}

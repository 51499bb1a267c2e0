# Base functions that rearrange cells. See matrix-base.R for their help.

#' @include matrix-class.R
#' @importFrom methods kronecker
#' @exportMethod drop matrix append outer "%o%" kronecker upper.tri lower.tri
NULL

set_methods("drop", "x", function(x) {
  if (!any(dim(x) == 1)) {
    return(x)
  }
  reshaped(x, function(x) base::drop(as.matrix(x)))
})

#' @export
c.gpugp_value <- function(...) joined(list(...))

joined <- function(parts) {
  is_option <- (names(parts) %||% character(length(parts))) %in% c("recursive", "use.names")
  options <- parts[is_option]
  parts <- parts[!is_option]
  if (!native_are_plain(native_values_of(parts))) {
    parts <- lapply(parts, off_device)
    if (any_of(is.list, parts)) {
      parts <- lapply(parts, function(x) if (is_tracked(x)) as.list(x) else x)
      return(call_on(c, c(parts, options)))
    }
  }
  moved(parts, function(parts) do.call(c, c(parts, options), quote = TRUE))
}

# Like c(), these give a vector that is as long as the matrix.
#' @export
rep.gpu_matrix <- function(x, ...) rep(download(x), ...)

#' @export
xtfrm.gpu_matrix <- function(x) xtfrm(as.matrix(x))

set_methods("append", c("x", "values"), function(x, values, after = length(x)) {
  force(after)
  if (is.list(x) && is_tracked(values)) {
    return(append(x, as.list(values), after))
  }
  rearranged(lapply(list(x, values), off_device), function(x, values) append(x, values, after))
})

#' @importFrom utils tail
#' @export
tail.gpugp_value <- function(x, n = 6L, ...) {
  if (is_plain_vector(x)) x[tail(seq_along(x), n)] else utils::tail.matrix(x, n, ...)
}

#' @export
subset.gpugp_value <- function(x, subset = TRUE, select = TRUE, drop = FALSE, ...) {
  subset <- off_device(subset)
  if (!is.logical(subset)) bad_argument("`subset` must be logical.")
  if (is_plain_vector(x)) {
    return(x[subset & !is.na(subset)])
  }
  columns <- stats::setNames(as.list(seq_len(ncol(x))), colnames(x))
  x[subset & !is.na(subset), eval(substitute(select), columns, parent.frame()), drop = drop]
}

set_methods("matrix", "data", function(data = NA, nrow = 1, ncol = 1, byrow = FALSE,
                                       dimnames = NULL) {
  count <- length(data)
  side <- function(value, name) floor(check_non_negative(value, name))
  dims <- c(if (missing(nrow)) NA else side(nrow, "nrow"), side(ncol, "ncol"))
  if (missing(nrow)) dims[[1]] <- ceiling(count / dims[[2]])
  if (missing(ncol) && !missing(nrow)) dims[[2]] <- ceiling(count / dims[[1]])
  if (!isTRUE(all(dims <= .Machine$integer.max)) || (count == 0 && prod(dims) > 0)) {
    bad_argument(count, " cells cannot take the shape ", describe_shape(dims), ".")
  }
  if (count > 1 && (prod(dims) %% count != 0 || prod(dims) == 0)) {
    warn("recycling", "the length of `data` does not divide ", describe_shape(dims), ".")
  }
  fill <- if (check_flag(byrow, "byrow")) recycled_by_row else recycled
  result <- fill(data, "data", dims, device_place(data))
  dimnames(result) <- dimnames
  result
})

# nolint start: object_name_linter. The argument names are base R's.
set_methods("outer", c("X", "Y"), function(X, Y, FUN = "*", ...) {
  combine <- match.fun(FUN)
  outer_cells(X, Y, combine, ...)
})

set_methods("%o%", c("X", "Y"), function(X, Y) outer_cells(X, Y, `*`))

set_methods("kronecker", c("X", "Y"), function(X, Y, FUN = "*", make.dimnames = FALSE, ...) {
  combine <- match.fun(FUN)
  place <- device_place(X, Y)
  x <- matrix_at(X, "X", place)
  y <- matrix_at(Y, "Y", place)
  dims <- as.double(dim(x)) * dim(y)
  if (any(dims > .Machine$integer.max)) bad_argument("the result would be larger than R allows.")
  of_x <- lapply(1:2, function(k) rep(seq_len(dim(x)[[k]]), each = dim(y)[[k]]))
  of_y <- lapply(1:2, function(k) rep(seq_len(dim(y)[[k]]), dim(x)[[k]]))
  spread <- function(m, at) `dimnames<-`(m, NULL)[at[[1]], at[[2]], drop = FALSE]
  result <- as_filled(combine(spread(x, of_x), spread(y, of_y), ...), dims, place)
  if (check_flag(make.dimnames, "make.dimnames") && length(c(dimnames(x), dimnames(y))) > 0) {
    label <- function(m, at, k) (dimnames(m)[[k]] %||% character(dim(m)[[k]]))[at[[k]]]
    dimnames(result) <- lapply(1:2, function(k) paste0(label(x, of_x, k), ":", label(y, of_y, k)))
  }
  if (is_plain_vector(X) && is_plain_vector(Y)) drop(result) else result
})
# nolint end

outer_cells <- function(.x, .y, .combine, ...) {
  if (length(dim(.x)) > 2 || length(dim(.y)) > 2 || NCOL(.x) != 1 || NCOL(.y) != 1) {
    bad_argument(
      "`X` and `Y` must be vectors, or have one column: the result can have only two dimensions."
    )
  }
  place <- device_place(.x, .y)
  dims <- c(length(.x), length(.y))
  left <- recycled(.x, "X", dims, place)
  right <- recycled_by_row(.y, "Y", dims, place)
  if (is.null(place)) dim(left) <- dim(right) <- NULL
  result <- as_filled(.combine(left, right, ...), dims, place)
  labels <- lapply(list(.x, .y), function(side) rownames(side) %||% names(side))
  dimnames(result) <- if (length(unlist(labels)) > 0) labels
  result
}

as_filled <- function(cells, dims, place) {
  if (length(cells) != prod(dims)) {
    bad_argument("`FUN` gave ", length(cells), " cells, but ", prod(dims), " are needed.")
  }
  recycled(cells, "FUN()", dims, place)
}

# The number of each cell's row or column.
positions_along <- function(x, axis) {
  numbers <- upload_indices(seq_len(dim(x)[[axis]]), place_of(x))
  remap(numbers, dim(x), along(axis), index_map())
}

half_mask <- function(x, is_upper, with_diagonal) {
  x <- value_of(x)
  if (!is_gpu_matrix(x)) {
    return(if (is_upper) upper.tri(x, with_diagonal) else lower.tri(x, with_diagonal))
  }
  above <- positions_along(x, 2) - positions_along(x, 1)
  (if (is_upper) above else -above) > -check_flag(with_diagonal, "diag")
}

set_methods("upper.tri", "x", function(x, diag = FALSE) half_mask(x, TRUE, diag))
set_methods("lower.tri", "x", function(x, diag = FALSE) half_mask(x, FALSE, diag))

#' @export
diff.gpugp_value <- function(x, lag = 1L, differences = 1L, ...) {
  check_no_dots(...)
  lag <- check_count(lag, "lag")
  rows <- function(at) if (is_plain_vector(x)) x[at] else x[at, , drop = FALSE]
  for (round in seq_len(check_count(differences, "differences"))) {
    if (NROW(x) <= lag) {
      # Versions of R differ on whether that is a matrix.
      return(if (!is_plain_vector(x) && is.matrix(diff(diag(1)))) rows(integer()) else double())
    }
    earlier <- seq_len(NROW(x) - lag)
    x <- rows(earlier + lag) - rows(earlier)
  }
  x
}

#' Parts of a gpu_matrix
#'
#' `[`, `[<-`, [t()], [diag()], `diag<-`, [cbind()] and [rbind()] work as in base R, and join the
#' pending expression. Where base R drops to a plain vector, as in `x[, 1]` or `diag(x)`, only those
#' cells are computed, and they come back as an ordinary vector; `drop = FALSE` keeps them on the
#' device.
#'
#' Assignment keeps a triangular or diagonal view if every cell assigned is inside it, and
#' otherwise makes the matrix full. It cannot extend the matrix. Each few assignments cost a pass
#' over the whole matrix, so assign many cells at once.
#'
#' @examples
#' x <- gpu_matrix(matrix(1:9, 3))
#' y <- x
#' y[y > 5] <- 0
#' diag(y) <- -1
#' cbind(x[, 1:2], y)
#' x[2, ]
#' @name gpu_matrix-index
#' @aliases diag diag,gpu_matrix-method diag<- diag<-,gpu_matrix-method
#'   diag<-,gpu_matrix,ANY-method
#' @include matrix-class.R
NULL

#' @export
t.gpu_matrix <- function(x) new_matrix(native_transpose(x), rev(dimnames(x)), x@is_logical)

remap <- function(x, dims, row_map, col_map, labels = NULL) {
  new_matrix(native_remap(x, dims[[1]], dims[[2]], row_map, col_map), labels, x@is_logical)
}

overlay <- function(base, top, row_map, col_map, labels = dimnames(base)) {
  new_matrix(native_overlay(base, top, row_map, col_map), labels, base@is_logical && top@is_logical)
}

# Rows come along axis 1. Columns come along axis 2 for a block, and along axis 1 for single cells.
gather <- function(x, rows, cols, col_axis, labels = NULL) {
  place <- place_of(x)
  dims <- c(length(rows), if (col_axis == 2) length(cols) else 1)
  row_map <- reading(rows, 1, place)
  col_map <- reading(cols, col_axis, place)
  if (anyNA(rows) || anyNA(cols)) {
    return(overlay(constant_matrix(NA, dims, place), x, row_map, col_map, labels))
  }
  remap(x, dims, row_map, col_map, labels)
}

#' @export
`[.gpu_matrix` <- function(x, i, j, ..., drop = TRUE) {
  if (...length() > 0) bad_argument("a gpu_matrix takes one or two subscripts.")
  if (nargs() - (!missing(drop)) < 3) {
    if (missing(i)) {
      return(x)
    }
    cells <- pick_cells(x, single_subscript(i, x))
    return(download(gather(x, cells[, 1], cells[, 2], 1)))
  }
  rows <- if (missing(i)) seq_len(nrow(x)) else pick(x, i, 1)
  cols <- if (missing(j)) seq_len(ncol(x)) else pick(x, j, 2)
  labels <- dimnames(x)
  if (!is.null(labels)) {
    labels[] <- list(
      if (length(rows) > 0) labels[[1]][rows], if (length(cols) > 0) labels[[2]][cols]
    )
  }
  part <- gather(x, rows, cols, 2, labels)
  if (check_flag(drop, "drop") && any(dim(part) == 1)) drop(as.matrix(part)) else part
}

#' @export
`[[.gpu_matrix` <- function(x, ...) {
  check_one_cell(x, ...)
  unname(x[...])
}

#' @export
`[[<-.gpu_matrix` <- function(x, ..., value) {
  check_one_cell(x, ...)
  if (length(value) != 1) bad_argument("`value` must be one cell, but it has ", length(value), ".")
  x[...] <- value
  x
}

check_one_cell <- function(x, ...) {
  subscripts <- lapply(list(...), check_subscript, "i")
  is_one <- function(index) length(index) == 1 && (is.character(index) || isTRUE(index >= 1))
  inside <- length(subscripts) != 1 || isTRUE(subscripts[[1]] < length(x) + 1)
  if (!all(vapply(subscripts, is_one, NA)) || length(subscripts) == 0 || !inside) {
    bad_argument("the subscripts must pick one cell of the matrix.")
  }
}

#' @export
`[<-.gpu_matrix` <- function(x, i, j, ..., value) {
  if (...length() > 0) bad_argument("a gpu_matrix takes one or two subscripts.")
  if (is_tracked(value)) {
    return(tracked_assignment(x, subscripts_of(x, nargs() - 2, i, j), value))
  }
  if (!is_gpu_matrix(value)) value <- as.vector(check_cells(value, "value"))
  if (nargs() == 3 && !missing(i)) {
    if (is_mask_for(i, x) && length(value) == 1) {
      return(assign_where(x, as_operand(i, "i", place_of(x)), as.vector(value)))
    }
    return(assign_cells(x, single_subscript(i, x), as.vector(value)))
  }
  rows <- if (missing(i)) seq_len(nrow(x)) else pick(x, i, 1)
  cols <- if (missing(j)) seq_len(ncol(x)) else pick(x, j, 2)
  assign_block(x, rows, cols, value)
}

is_mask_for <- function(index, x) holds_logical(index) && identical(dim(index), dim(x))

check_replacement <- function(value, count, has_missing) {
  if (count > 0 && (length(value) == 0 || count %% length(value) != 0)) {
    bad_argument(
      "`value` has ", length(value), " cells, which do not fill the ", count, " to replace."
    )
  }
  if (has_missing && length(value) > 1) {
    bad_argument("subscripts cannot be NA when `value` has several cells.")
  }
}

as_top <- function(value, dims, place) {
  if (!is_gpu_matrix(value) && length(value) == 1) {
    return(constant_matrix(value, dims, place))
  }
  recycle_to(as_operand(value, "value", place), dims)
}

# `below` is the range of row - column over the cells that were assigned.
keep_view <- function(result, x, below) {
  view <- gpu_view(x)
  holds <- switch(view,
    full = FALSE,
    lower = below[[1]] >= 0,
    upper = below[[2]] <= 0,
    all(below == 0)
  )
  if (holds) with_view(result, view) else result
}

# Assigning nothing can still turn a logical matrix into a numeric one.
unchanged <- function(x, value) if (x@is_logical && !holds_logical(value)) x * 1 else x

assign_block <- function(x, rows, cols, value) {
  dims <- c(length(rows), length(cols))
  check_replacement(value, prod(dims), anyNA(c(rows, cols)))
  if (all(is.na(rows)) || all(is.na(cols))) {
    return(unchanged(x, value))
  }
  place <- place_of(x)
  result <- overlay(
    x, as_top(value, dims, place), writing(rows, nrow(x), 1, place),
    writing(cols, ncol(x), 2, place)
  )
  keep_view(result, x, range(rows, na.rm = TRUE) - rev(range(cols, na.rm = TRUE)))
}

assign_where <- function(x, mask, value) {
  result <- gpu_ifelse(mask & !is.na(mask), value, x)
  dimnames(result) <- dimnames(x)
  result
}

assign_cells <- function(x, index, value) {
  if (is.numeric(index) && !(is.matrix(index) && ncol(index) == 2)) {
    check_each(index, is.na(index) | index < length(x) + 1, "i", paste("at most", length(x)))
  }
  if (is.logical(index) && length(index) > length(x)) {
    bad_argument("the logical subscript `i` is longer than ", length(x), ".")
  }
  cells <- pick_cells(x, index)
  check_replacement(value, nrow(cells), anyNA(cells))
  linear <- linear_positions(cells, x)
  wanted <- !is.na(linear) & !duplicated(linear, fromLast = TRUE)
  if (!any(wanted)) {
    return(unchanged(x, value))
  }
  values <- rep_len(value, nrow(cells))[wanted]
  cells <- cells[wanted, , drop = FALSE]
  table <- cbind(upload_indices(cells - 1, place_of(x)), as.double(values))
  result <- new_matrix(
    native_replace_cells(x, table), dimnames(x), x@is_logical && is.logical(value)
  )
  keep_view(result, x, range(cells[, 1] - cells[, 2]))
}

diagonal_column <- function(x) remap(x, c(min(dim(x)), 1), along(1), along(1))

#' @export
setMethod("diag", "gpu_matrix", function(x = 1, nrow, ncol, names = TRUE) {
  if (!missing(nrow) || !missing(ncol)) {
    bad_argument("`nrow` and `ncol` cannot be given with a matrix.")
  }
  cells <- native_diagonal(x)
  if (x@is_logical) cells <- as.logical(cells)
  if (check_flag(names, "names") && length(x@labels) > 0) {
    labels <- lapply(x@labels, `[`, seq_along(cells))
    if (identical(labels[[1]], labels[[2]])) cells <- stats::setNames(cells, labels[[1]])
  }
  cells
})

#' @export
setMethod("diag<-", "gpu_matrix", function(x, value) {
  size <- min(dim(x))
  if (!is_gpu_matrix(value)) value <- as.vector(check_cells(value, "value"))
  if (length(value) != 1 && length(value) != size) {
    bad_argument("`value` has length ", length(value), ", but the diagonal has ", size, " cells.")
  }
  if (size == 0) {
    return(x)
  }
  place <- place_of(x)
  is_column <- is_bare(value) && length(value) > 1
  top <- if (is_column) upload(value, place) else as_top(value, c(size, 1), place)
  new_matrix(native_with_diagonal(x, top), native_labels(x), x@is_logical && top@is_logical)
})

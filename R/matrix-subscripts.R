# Turning R's subscripts into the index maps of src/core/expression.h.

# The source index, from 0, for cell (i, j) is offset + per_row i + per_col j, looked up in `table`.
index_map <- function(offset = 0, per_row = 0, per_col = 0, table = NULL) {
  list(as.double(c(offset, per_row, per_col)), table)
}

along <- function(axis, offset = 0, table = NULL) index_map(offset, axis == 1, axis == 2, table)

upload_indices <- function(indices, place) {
  if (precision_at(place) == "single" && any(indices > 2^24)) {
    bad_argument("in single precision, scattered subscripts can reach only ", 2^24, ".")
  }
  upload(indices, place)
}

is_run <- function(positions) !anyNA(positions) && all(diff(positions) == 1)

# A map that reads the given positions in turn. NA gives -1, which is outside any matrix.
reading <- function(positions, axis, place) {
  if (is_run(positions)) {
    return(along(axis, if (length(positions) > 0) positions[[1]] - 1 else 0))
  }
  along(axis, table = upload_indices(replace(positions - 1, is.na(positions), -1), place))
}

# The inverse: for each of `extent` positions, which of the given ones it is. The last one wins.
writing <- function(positions, extent, axis, place) {
  if (is_run(positions)) {
    return(along(axis, 1 - positions[[1]]))
  }
  sources <- rep(-1, extent)
  known <- !is.na(positions)
  sources[positions[known]] <- which(known) - 1
  along(axis, table = upload_indices(sources, place))
}

check_subscript <- function(index, name) {
  if (is_gpu_matrix(index)) index <- download(index)
  if (is.factor(index)) index <- as.integer(index)
  if (!is.null(index) && !is.numeric(index) && !is.logical(index) && !is.character(index)) {
    bad_argument("the subscript `", name, "` is ", describe_type(index), ".")
  }
  index <- as.vector(if (is.numeric(index)) plain_numbers(index, name) else index)
  if (is.numeric(index) && any(index <= -1, na.rm = TRUE) && !isTRUE(all(index < 1))) {
    bad_argument("the subscript `", name, "` mixes negative numbers with positive or missing ones.")
  }
  index
}

# The rows or columns that a subscript picks, from 1, with NA where it is NA.
pick <- function(x, index, axis) {
  name <- c("i", "j")[[axis]]
  extent <- dim(x)[[axis]]
  index <- check_subscript(index, name)
  if (is.character(index)) {
    found <- match(index, dimnames(x)[[axis]])
    check_each(index, !is.na(found), name, paste("the name of a", c("row", "column")[[axis]]))
    return(found)
  }
  if (is.logical(index) && length(index) > extent) {
    bad_argument("the logical subscript `", name, "` is longer than ", extent, ".")
  }
  if (is.numeric(index)) {
    check_each(index, is.na(index) | index < extent + 1, name, paste("at most", extent))
  }
  seq_len(extent)[index]
}

# A single subscript on the host, with its shape: two columns of numbers are rows and columns.
single_subscript <- function(index, x = NULL) {
  if (is_gpu_matrix(index)) {
    is_plain_mask <- length(index) > few_cells && is_mask_for(index, x) && !anyNA(index)
    return(if (is_plain_mask) true_cells(index) else as.matrix(index))
  }
  if (is.numeric(index)) plain_numbers(index, "i") else index
}

# The cells that it picks, as rows and columns, with NA where there is none.
pick_cells <- function(x, index) {
  if (is.matrix(index) && ncol(index) == 2 && !is.logical(index)) {
    if (is.numeric(index)) {
      check_each(index, is.na(index) | index >= 0, "i", "non-negative")
      index <- index[!(index[, 1] < 1 | index[, 2] < 1) %in% TRUE, , drop = FALSE]
    }
    cells <- cbind(pick(x, index[, 1], 1), pick(x, index[, 2], 2))
    cells[is.na(rowSums(cells)), ] <- NA
    return(cells)
  }
  index <- check_subscript(index, "i")
  if (is.character(index)) bad_argument("a single subscript cannot be a name.")
  count <- length(x)
  linear <- seq_len(count)[index] - 1
  cbind(linear %% nrow(x) + 1, linear %/% nrow(x) + 1)
}

linear_positions <- function(cells, x) cells[, 1] + (cells[, 2] - 1) * nrow(x)

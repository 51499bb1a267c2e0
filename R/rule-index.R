# Reverse rules of subscripts and of assignment.

# The `count` subscripts that were written, with every position for an empty one.
subscripts_of <- function(x, count, i, j, ...) {
  if (count < 2) {
    return(list(if (missing(i)) seq_along(x) else i))
  }
  dims <- dim(x)
  if (count != length(dims)) {
    bad_argument("there are ", count, " subscripts, for ", max(length(dims), 1), " dimensions.")
  }
  given <- list(if (missing(i)) seq_len(nrow(x)) else i, if (missing(j)) seq_len(ncol(x)) else j)
  for (k in seq_len(count - 2)) {
    is_empty <- eval(call("missing", as.name(paste0("..", k))))
    given[k + 2] <- list(if (is_empty) seq_len(dims[[k + 2]]) else ...elt(k))
  }
  given
}

# R truncates a subscript, so no derivative flows through one.
plain_subscripts <- function(x, given) {
  given <- native_values_of(given)
  if (is_on_device(x)) given else lapply(given, single_subscript)
}

# These are made apart from their callers, whose frames hold whole values.
taking <- function(subscripts, drop) {
  force(subscripts)
  force(drop)
  function(x) call_on(`[`, c(list(x), subscripts, if (length(subscripts) > 1) list(drop = drop)))
}

putting <- function(subscripts) {
  force(subscripts)
  function(x, value) call_on(`[<-`, c(list(x), subscripts, list(value = value)))
}

#' @export
`[.gpu_tracked` <- function(x, i, j, ..., drop = TRUE) {
  count <- nargs() - 1L - (!missing(drop))
  if (count < 2L && missing(i)) {
    return(x)
  }
  subscripts <- if (count == 1L) list(i) else subscripts_of(x, count, i, j, ...)
  cells <- native_take(x, subscripts, drop)
  if (is.null(cells)) tracked_cells(x, plain_subscripts(x, subscripts), drop) else cells
}

tracked_cells <- function(x, subscripts, drop) {
  if (!is_on_device(x)) {
    return(rearranged(list(x), taking(subscripts, drop)))
  }
  if (length(subscripts) == 1) {
    cells <- pick_cells(value_of(x), single_subscript(subscripts[[1]], x))
    return(track(list(x), taking(list(cells), drop), function(bar, result, wanted, x) {
      sums <- scattered(linear_positions(cells, x), bar)
      list(`[<-`(spread_over(0, x), sums$at, value = sums$values))
    }))
  }
  picks <- Map(pick, list(value_of(x)), subscripts, 1:2)
  track(list(x), taking(picks, drop), function(bar, result, wanted, x) {
    bar <- as_top(if (is_gpu_matrix(bar)) bar else as.vector(bar), lengths(picks), place_of(x))
    by_row <- sum_equal_rows(bar, picks[[1]])
    by_both <- sum_equal_rows(t(by_row$sums), picks[[2]])
    list(assign_block(spread_over(0, x), by_row$labels, by_both$labels, t(by_both$sums)))
  })
}

# The sum of `bar` for each of the cells `at` that were read. They may repeat, or be 0 or NA.
scattered <- function(at, bar) {
  is_read <- which(at > 0)
  at <- at[is_read]
  bar <- bar[is_read]
  if (!anyDuplicated(at)) {
    return(list(at = at, values = bar))
  }
  list(at = unique(at), values = as.vector(rowsum(bar, at, reorder = FALSE)))
}

# Rows of x, with zeros for NA.
rows_or_zeros <- function(x, rows) {
  place <- place_of(x)
  overlay(constant_matrix(0, c(length(rows), ncol(x)), place), x, reading(rows, 1, place), along(2))
}

# Adds up the rows that have the same label, in pairs, so that the order of the sums is fixed.
sum_equal_rows <- function(x, labels) {
  if (anyNA(labels)) {
    x <- rows_or_zeros(x, which(!is.na(labels)))
    labels <- labels[!is.na(labels)]
  }
  while (anyDuplicated(labels)) {
    sorted <- order(labels)
    labels <- labels[sorted]
    first <- which(sequence(rle(labels)$lengths) %% 2 == 1)
    second <- ifelse(labels[first + 1] == labels[first], sorted[first + 1], NA)
    x <- gpu_compute(rows_or_zeros(x, sorted[first]) + rows_or_zeros(x, second))
    labels <- labels[first]
  }
  list(sums = x, labels = labels)
}

#' @export
`[[.gpu_tracked` <- function(x, ...) {
  cell <- native_take(x, list(...), NULL)
  if (!is.null(cell)) {
    return(cell)
  }
  check_tracked_cell(x, ...)
  # mapply() overwrites its subscript in place, so the tape must keep a copy.
  unname(do.call(function(...) x[...], lapply(list(...), function(index) index[1])))
}

#' @export
`[[<-.gpu_tracked` <- function(x, ..., value) {
  if (length(value) != 1 || any(vapply(list(...), length, 0) != 1)) {
    bad_argument("the subscripts and `value` must each have length 1.")
  }
  x[...] <- value
  x
}

check_tracked_cell <- function(x, ...) {
  if (...length() == 1 && is.character(..1) && !isTRUE(..1 %in% names(x))) {
    bad_argument("there is no element ", backquote(..1), ".")
  }
  check_one_cell(x, ...)
}

#' @export
`$.gpu_tracked` <- function(x, name) {
  bad_argument("`$` needs a list. Use x[[\"", name, "\"]], or give the parameters as a list.")
}

#' @export
`[<-.gpu_tracked` <- function(x, i, j, ..., value) {
  count <- nargs() - 2L
  subscripts <- if (count == 1L && !missing(i)) list(i) else subscripts_of(x, count, i, j, ...)
  changed <- native_put(x, subscripts, value)
  if (is.null(changed)) tracked_assignment(x, subscripts, value) else changed
}

tracked_assignment <- function(x, subscripts, value) {
  subscripts <- plain_subscripts(x, subscripts)
  if (!is_on_device(x)) {
    return(rearranged(list(x, value = off_device(value)), putting(subscripts)))
  }
  inputs <- check_constants(list(x = x, value = value))
  x <- value_of(x)
  if (length(subscripts) == 2) {
    return(assignment_to_block(inputs, Map(pick, list(x), subscripts, 1:2)))
  }
  index <- subscripts[[1]]
  if (is_mask_for(index, x) && length(value) == 1) {
    mask <- as_operand(index, "i", place_of(x))
    result <- chosen(mask & !is.na(mask), as.vector(inputs$value), inputs$x, gpu_ifelse)
    return(`dimnames<-`(result, dimnames(x)))
  }
  index <- single_subscript(index, x)
  track(inputs, putting(list(index)), function(bar, result, wanted, x, value) {
    at <- linear_positions(pick_cells(x, index), x)
    list(
      if (wanted[[1]]) `[<-`(bar, at, value = 0),
      if (wanted[[2]]) ifelse(is.na(last_writes(at)), 0, bar[at])
    )
  })
}

# Where a position is assigned twice, only the last value stays.
last_writes <- function(at) replace(at, duplicated(at, fromLast = TRUE), NA)

assignment_to_block <- function(inputs, picks) {
  track(inputs, putting(picks), function(bar, result, wanted, ...) {
    list(
      if (wanted[[1]]) assign_block(bar, picks[[1]], picks[[2]], 0),
      if (wanted[[2]]) {
        t(rows_or_zeros(t(rows_or_zeros(bar, last_writes(picks[[1]]))), last_writes(picks[[2]])))
      }
    )
  })
}

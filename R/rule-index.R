# Reverse rules of subscripts and of assignment.

# The subscripts that were written, with every position for an empty one.
subscripts_of <- function(x, count, i, j) {
  if (count > 2 || (count == 2 && is_plain_vector(x))) {
    bad_argument("there are more subscripts than this value has dimensions.")
  }
  given <- if (count == 2) {
    list(if (missing(i)) seq_len(nrow(x)) else i, if (missing(j)) seq_len(ncol(x)) else j)
  } else {
    list(if (missing(i)) seq_along(x) else i)
  }
  if (any_of(is_tracked, given)) bad_argument("a subscript cannot be a tracked value.")
  if (is_on_device(x)) given else lapply(given, single_subscript)
}

# These are made apart from their callers, whose frames hold whole values.
taking <- function(subscripts, drop) {
  force(subscripts)
  force(drop)
  function(x) {
    if (length(subscripts) == 1) {
      x[subscripts[[1]]]
    } else {
      x[subscripts[[1]], subscripts[[2]], drop = drop]
    }
  }
}

putting <- function(subscripts) {
  force(subscripts)
  function(x, value) {
    if (length(subscripts) == 1) {
      x[subscripts[[1]]] <- value
    } else {
      x[subscripts[[1]], subscripts[[2]]] <- value
    }
    x
  }
}

#' @export
`[.gpu_tracked` <- function(x, i, j, ..., drop = TRUE) {
  count <- nargs() - 1 - (!missing(drop))
  if (count < 2 && missing(i)) {
    return(x)
  }
  subscripts <- subscripts_of(x, count, i, j)
  if (!is_on_device(x)) {
    return(rearranged(list(x), taking(subscripts, drop)))
  }
  if (count == 1) {
    cells <- pick_cells(x@value, single_subscript(i, x))
    return(track(list(x), taking(list(cells), drop), function(bar, result, wanted, x) {
      sums <- scattered(linear_positions(cells, x), bar)
      list(`[<-`(spread_over(0, x), sums$at, value = sums$values))
    }))
  }
  picks <- Map(pick, list(x@value), subscripts, 1:2)
  track(list(x), taking(picks, drop), function(bar, result, wanted, x) {
    bar <- as_top(if (is_gpu_matrix(bar)) bar else as.vector(bar), lengths(picks), place_of(x))
    by_row <- sum_equal_rows(bar, picks[[1]])
    by_both <- sum_equal_rows(t(by_row$sums), picks[[2]])
    list(assign_block(spread_over(0, x), by_row$labels, by_both$labels, t(by_both$sums)))
  })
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
  check_one_cell(x, ...)
  if (...length() == 1 && is.character(..1) && !..1 %in% names(x)) {
    bad_argument("there is no element ", backquote(..1), ".")
  }
}

#' @export
`$.gpu_tracked` <- function(x, name) {
  bad_argument("`$` needs a list. Use x[[\"", name, "\"]], or give the parameters as a list.")
}

#' @export
`[<-.gpu_tracked` <- function(x, i, j, ..., value) {
  tracked_assignment(x, subscripts_of(x, nargs() - 2, i, j), value)
}

tracked_assignment <- function(x, subscripts, value) {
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

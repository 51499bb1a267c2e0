# ifelse(), pmax() and pmin(). R's dispatch would evaluate both branches of the first, and cannot
# look inside the dots of the others, so these methods take every call and pass ordinary ones on.

#' @include matrix-class.R
#' @exportMethod ifelse pmax pmin
NULL

setMethod("ifelse", "ANY", function(test, yes, no) {
  if (is_value(test)) {
    return(choose_cells(test, yes, no))
  }
  has_value <- FALSE
  ordinary <- function(branch) {
    if (!is_value(branch)) {
      return(branch)
    }
    has_value <<- TRUE
    0
  }
  result <- base::ifelse(test, ordinary(yes), ordinary(no))
  if (!has_value) {
    return(result)
  }
  taken <- as.logical(test)
  choose_cells(
    test, if (any(taken, na.rm = TRUE)) yes else NA, if (all(taken, na.rm = TRUE)) NA else no
  )
})

# The result has the shape of `test`.
choose_cells <- function(test, yes, no) {
  test <- value_of(test)
  place <- if (!is_plain_vector(test)) device_place(test, yes, no)
  branches <- lapply(list(yes, no), function(branch) {
    if (is.null(place)) {
      off_device(if (length(branch) > length(test)) branch[seq_along(test)] else branch)
    } else if (length(branch) == 1 && !is_on_device(branch)) {
      as.vector(branch)
    } else {
      recycled(branch, "yes", dim(test), place)
    }
  })
  if (is.null(place)) {
    return(chosen(test, branches[[1]], branches[[2]], base::ifelse))
  }
  chosen(as_operand(test, "test", place), branches[[1]], branches[[2]], gpu_ifelse)
}

# nolint start: object_name_linter. The argument name is base R's.
setMethod("pmax", "ANY", function(..., na.rm = FALSE) {
  if (!any_of(is_value, list(...))) {
    return(base::pmax(..., na.rm = na.rm))
  }
  extremes(list(...), `>`, na.rm)
})

setMethod("pmin", "ANY", function(..., na.rm = FALSE) {
  if (!any_of(is_value, list(...))) {
    return(base::pmin(..., na.rm = na.rm))
  }
  extremes(list(...), `<`, na.rm)
})
# nolint end

extremes <- function(arguments, beats, drop_missing) {
  check_flag(drop_missing, "na.rm")
  first <- arguments[[1]]
  if (length(arguments) == 1) {
    return(first)
  }
  counts <- vapply(arguments, length, 0)
  if (min(counts) == 0 && max(counts) > 0) {
    return(double())
  }
  is_whole <- length(first) == max(counts)
  place <- if (is_whole && !is_plain_vector(first)) do.call(device_place, unname(arguments))
  spread <- function(x) {
    if (length(x) == 1 && !is_on_device(x) && max(counts) > 1) {
      as.vector(if (is_tracked(x)) x else check_cells(x, "..."))
    } else if (is.null(place)) {
      as.vector(recycled(if (is_value(x)) x else check_cells(x, "..."), "...", max(counts), NULL))
    } else {
      recycled(x, "...", dim(first), place)
    }
  }
  best <- spread(first)
  for (other in lapply(arguments[-1], spread)) best <- winners(best, other, beats, drop_missing)
  if (is_whole) shaped_like(best + 0L, first) else best + 0L
}

winners <- function(best, other, beats, drop_missing) {
  a <- value_of(best)
  b <- value_of(other)
  wins <- if (drop_missing) {
    is.na(a) | (beats(b, a) & !is.na(b))
  } else {
    is.na(b) | (beats(b, a) & !is.na(a))
  }
  # Equal values share the slope, as abs() has it at zero.
  is_tied <- if (is_tracked(best) || is_tracked(other)) a == b & is.finite(a) & !is.na(b)
  if (any(is_tied)) best <- choose_cells(is_tied, best + (other - best) / 2, best)
  choose_cells(wins, other, best)
}

shaped_like <- function(cells, x) {
  if (is_plain_vector(x)) {
    return(`names<-`(cells, names(x)))
  }
  `dimnames<-`(`dim<-`(cells, dim(x)), dimnames(x))
}

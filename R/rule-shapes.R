# Reverse rules of the functions that move cells about.

# Applies a function that keeps the cells in their order, though it may repeat or cut the sequence.
reshaped <- function(x, forward) {
  if (!is_tracked(x)) {
    return(forward(x))
  }
  track(list(x), forward, function(bar, ...) list(bar))
}

# The same for a function that leaves a value on the host there, and numeric.
relabelled <- function(x, forward) {
  if (is_on_device(x)) {
    return(reshaped(x, forward))
  }
  track_slopes(forward(value_of(x)), list(x), list(1))
}

# Applies a function of base R that only moves the cells of values on the host, or adds 0 or NA.
rearranged <- function(inputs, forward) moved(inputs, function(values) do.call(forward, values))

# The same for a function of the whole list. Applied to the cells' positions, it says where each
# one went.
moved <- function(inputs, forward) {
  steps <- locate_inputs(inputs)
  if (all(steps == 0L)) {
    return(forward(inputs))
  }
  values <- native_values_of(inputs)
  if (!native_are_plain(values)) values <- native_values_of(check_constants(inputs))
  native_add_moved_step(forward(native_positions(values)), steps, values)
}

#' @export
as.vector.gpu_tracked <- function(x, mode = "any") {
  # R's own assignment calls this again and again, until it is given something plain. The call is
  # then the assignment's, which has other arguments.
  given <- as.list(sys.call())[-(1:2)]
  is_mode <- function(code) identical(code, quote(mode)) || is.character(code)
  if (length(given) > 1 || !all(vapply(given, is_mode, NA))) {
    stop_untrackable("an assignment to an ordinary vector or matrix", "here", "[<-")
  }
  if (mode %in% c("any", "numeric", "double")) {
    return(relabelled(x, as.vector))
  }
  switch(mode,
    list = as.list(x),
    character = as.character(value_of(x)),
    unsupported(x)
  )
}

#' @export
as.double.gpu_tracked <- function(x, ...) as.vector(x)

#' @export
as.matrix.gpu_tracked <- function(x, ...) {
  refuse_base_caller(x)
  if (inherits(value_of(x), "dist")) {
    return(rearranged(list(x), as.matrix))
  }
  reshaped(x, function(x) as.matrix(x))
}

#' @export
as.list.gpu_tracked <- function(x, ...) {
  if (is_on_device(x)) unsupported(value_of(x))
  stats::setNames(lapply(seq_along(x), function(k) x[[k]]), names(x))
}

#' @export
`dim<-.gpu_tracked` <- function(x, value) {
  force(value)
  relabelled(if (is.null(value)) off_device(x) else x, function(x) `dim<-`(x, value))
}

#' @export
`dimnames<-.gpu_tracked` <- function(x, value) {
  is_same <- is.null(value) && is.null(dimnames(x))
  if (is_same) x else relabelled(x, function(x) `dimnames<-`(x, value))
}

#' @export
`names<-.gpu_tracked` <- function(x, value) {
  if (is.null(value) && is.null(names(x))) x else relabelled(x, function(x) `names<-`(x, value))
}

#' @export
rep.gpu_tracked <- function(x, ...) moved(list(off_device(x)), function(at) rep(at[[1]], ...))

#' @export
`length<-.gpu_tracked` <- function(x, value) {
  moved(list(off_device(x)), function(at) `length<-`(at[[1]], value))
}

#' @export
aperm.gpu_tracked <- function(a, perm = NULL, ...) {
  moved(list(in_memory(a)), function(at) aperm(at[[1]], perm, ...))
}

# A data frame can hold a tracked vector as a column.
# nolint start: object_name_linter. The argument name is base R's.
#' @export
as.data.frame.gpu_tracked <- function(x, row.names = NULL, optional = FALSE, ...) {
  name <- if (!optional && is_plain_vector(x)) deparse1(unwritten(substitute(x)))
  x <- in_memory(x)
  frame <- unclass(as.data.frame(native_positions(list(value_of(x)))[[1]], row.names, optional))
  frame[] <- lapply(frame, function(at) unname(x[at]))
  if (!is.null(name)) names(frame) <- name
  `class<-`(frame, "data.frame")
}
# nolint end

#' @export
t.gpu_tracked <- function(x) {
  if (!is_on_device(x)) {
    return(moved(list(x), function(at) t(at[[1]])))
  }
  result <- track(list(x), function(x) t(x), function(bar, ...) list(t(bar)))
  note_turned_factor(note_turned(result, x), x)
}

# The cells outside a view are not read, and a symmetric one reads the lower half twice.
view_adjoint <- function(bar, view) {
  if (view != "symmetric") {
    return(with_view(bar, view))
  }
  with_view(bar + t(bar), "lower") - with_view(bar, "diagonal")
}

viewed <- function(x, view, forward) {
  force(view)
  track(list(x), forward, function(bar, ...) list(view_adjoint(bar, view)))
}

#' @include tape.R matrix-index.R
setMethod("diag", "gpu_tracked", function(x = 1, nrow, ncol, names = TRUE) {
  extra <- c(
    if (!missing(nrow)) list(nrow = nrow), if (!missing(ncol)) list(ncol = ncol),
    list(names = names)
  )
  forward <- function(x) do.call(diag, c(list(quote(x)), extra))
  if (is_plain_vector(x) && length(x) == 1 && length(extra) == 1) {
    return(diag(value_of(x)))
  }
  if (!is_on_device(x)) {
    return(rearranged(list(x), forward))
  }
  terms <- attr(x, "factor")$terms
  track(list(x), forward, function(bar, result, wanted, x) {
    list(if (is.null(terms)) diagonal_like(x, bar) else leave_diagonal(terms, bar, result))
  })
})

diagonal_like <- function(x, cells) {
  if (nrow(x) == ncol(x)) {
    with_view(spread_over(cells, x), "diagonal")
  } else {
    `diag<-`(spread_over(0, x), cells)
  }
}

set_methods("diag<-", c("x", "value"), class = "gpu_tracked", function(x, value) {
  inputs <- check_constants(list(x = x, value = if (is_on_device(x)) value else off_device(value)))
  track(inputs, function(x, value) `diag<-`(x, value), function(bar, result, wanted, ...) {
    list(if (wanted[[1]]) `diag<-`(bar, 0), if (wanted[[2]]) diag(bar))
  })
})

# rbind() along axis 1, or cbind() along axis 2.
bound <- function(parts, labels, axis) {
  parts <- check_constants(parts)
  if (!any_of(is_on_device, parts)) {
    return(rearranged(stats::setNames(parts, labels), list(bind_as_rows, bind_as_columns)[[axis]]))
  }
  orient <- if (axis == 1) t else identity
  forward <- function(...) orient(bind_columns(list(...), labels, orient))
  track(unname(parts), forward, function(bar, result, wanted, ...) {
    width_of <- function(x) if (is_plain_vector(x)) min(1, length(x)) else dim(x)[[axis]]
    widths <- vapply(list(...), width_of, 0)
    bar <- orient(bar)
    Map(function(width, start) {
      orient(remap(bar, c(nrow(bar), width), along(1), along(2, start)))
    }, widths, cumsum(widths) - widths)
  })
}

bind_as_rows <- function(...) rbind(..., deparse.level = 0)

bind_as_columns <- function(...) cbind(..., deparse.level = 0)

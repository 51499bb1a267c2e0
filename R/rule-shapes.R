# Reverse rules of the functions that move cells about.

# Applies a function that keeps the cells in their order, though it may repeat or cut the sequence.
reshaped <- function(x, forward) {
  if (is_tracked(x)) track(list(x), forward, function(bar, ...) list(bar)) else forward(x)
}

# The adjoint of a value on the host whose cells `at` were read. They may repeat, or be 0 or NA.
scattered <- function(at, bar) {
  is_read <- which(at > 0)
  at <- at[is_read]
  bar <- bar[is_read]
  if (!anyDuplicated(at)) {
    return(list(at = at, values = bar))
  }
  list(at = unique(at), values = as.vector(rowsum(bar, at, reorder = FALSE)))
}

# Applies a function of base R that only moves the cells of values on the host.
rearranged <- function(inputs, forward) {
  if (!any_of(is_tracked, inputs)) {
    return(do.call(forward, inputs))
  }
  ids <- locate_inputs(inputs)
  values <- lapply(check_constants(inputs), value_of)
  reverse <- rearrangement_reverse(forward, lapply(values, form_of))
  add_step(session$tape, do.call(forward, values), ids, reverse)
}

# Applied to the cells' positions instead, the function says where each one went. Only forms are
# kept for that, so that a loop of assignments does not keep every copy.
rearrangement_reverse <- function(forward, forms) {
  force(forward)
  counts <- vapply(forms, `[[`, 0, "length")
  function(bar) {
    starts <- cumsum(counts) - counts
    positions <- Map(function(form, start) {
      if (form$length > 0 || !is.null(form$dim)) {
        `attributes<-`(seq.int(start + 1, length.out = form$length), form$attributes)
      }
    }, forms, starts)
    sources <- as.vector(suppressWarnings(do.call(forward, positions)))
    if (length(forms) == 1) {
      return(list(scattered(sources, bar)))
    }
    cells <- split(seq_along(sources), factor(findInterval(sources - 1, starts), seq_along(forms)))
    Map(function(own, start) scattered(sources[own] - start, bar[own]), cells, starts)
  }
}

#' @export
as.vector.gpu_tracked <- function(x, mode = "any") {
  # R's own assignment calls this again and again, until it is given something plain. The call is
  # then the assignment's, which has more arguments.
  if (length(sys.call()) > 3) {
    stop_untrackable("an assignment to an ordinary vector or matrix", "here", "[<-")
  }
  if (mode %in% c("any", "numeric", "double")) {
    return(reshaped(x, function(x) as.vector(x)))
  }
  switch(mode,
    list = as.list(x),
    character = as.character(x@value),
    unsupported(x)
  )
}

#' @export
as.double.gpu_tracked <- function(x, ...) as.vector(x)

#' @export
as.matrix.gpu_tracked <- function(x, ...) {
  refuse_base_caller(x)
  if (inherits(x@value, "dist")) {
    return(rearranged(list(x), as.matrix))
  }
  reshaped(x, function(x) as.matrix(x))
}

#' @export
as.list.gpu_tracked <- function(x, ...) {
  if (is_on_device(x)) unsupported(x@value)
  stats::setNames(lapply(seq_along(x), function(k) x[[k]]), names(x))
}

#' @export
`dim<-.gpu_tracked` <- function(x, value) {
  force(value)
  reshaped(if (is.null(value)) off_device(x) else x, function(x) `dim<-`(x, value))
}

#' @export
`dimnames<-.gpu_tracked` <- function(x, value) {
  if (is.null(value) && is.null(dimnames(x))) x else reshaped(x, function(x) `dimnames<-`(x, value))
}

#' @export
`names<-.gpu_tracked` <- function(x, value) {
  if (is.null(value) && is.null(names(x))) x else reshaped(x, function(x) `names<-`(x, value))
}

#' @export
rep.gpu_tracked <- function(x, ...) off_device(x)[rep(seq_along(x), ...)]

#' @export
t.gpu_tracked <- function(x) {
  note_turned(track(list(x), function(x) t(x), function(bar, ...) list(t(bar))), x)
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
    return(forward(x@value))
  }
  track(list(x), forward, function(bar, result, wanted, x) {
    list(if (is_plain_vector(x)) diag(bar) else diagonal_like(x, bar))
  })
})

diagonal_like <- function(x, cells) {
  if (!is_gpu_matrix(x)) {
    return(scattered((seq_along(cells) - 1) * (nrow(x) + 1) + 1, cells))
  }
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

# Reverse rules of filters, sums by group and sequences, all on the host.

tracked_filter <- function(x, filter, method = c("convolution", "recursive"), sides = 2L,
                           circular = FALSE, init = NULL) {
  method <- match.arg(method)
  x <- in_memory(x)
  if (NCOL(x) > 1) {
    return(do.call(cbind, lapply(seq_len(ncol(x)), function(k) {
      own <- if (NCOL(init) > 1) init[, k] else init
      tracked_filter(x[, k], filter, method, sides, circular, own)
    })))
  }
  given <- list(x = x, filter = filter, init = init %||% double(length(filter)))
  inputs <- lapply(check_constants(given), as.vector)
  if (method == "recursive") {
    return(track(inputs, recursively_filtered, recursive_filter_adjoints))
  }
  forward <- function(x, filter) as.vector(stats::filter(x, filter, method, sides, circular))
  track(inputs[1:2], forward, function(bar, result, wanted, x, filter) {
    bar[is.na(result)] <- 0
    by_x <- double(length(x))
    by_filter <- double(length(filter))
    for (j in seq_along(filter)) {
      # Where this wraps round and should not, the result is NA.
      at <- (seq_along(x) + (sides == 2) * (length(filter) %/% 2) - j) %% length(x) + 1
      by_x[at] <- by_x[at] + bar * filter[[j]]
      by_filter[[j]] <- sum(chain(bar, x[at]))
    }
    list(by_x, by_filter)
  })
}

recursively_filtered <- function(x, filter, init) {
  as.vector(stats::filter(x, filter, "recursive", init = init))
}

# The adjoint runs through the same filter, backwards in time.
recursive_filter_adjoints <- function(bar, result, wanted, x, filter, init) {
  order <- length(filter)
  bar[is.na(result)] <- 0
  by_x <- rev(recursively_filtered(rev(bar), filter, double(order)))
  past <- c(rev(init), result)
  early <- c(by_x, double(order))
  list(
    by_x, vapply(seq_len(order), function(j) sum(chain(by_x, past[seq_along(x) + order - j])), 0),
    vapply(seq_len(order), function(k) sum(filter[k:order] * early[seq_len(order - k + 1)]), 0)
  )
}

# The other types are the circular one, on sequences that are padded with zeros.
tracked_convolution <- function(x, y, conj = TRUE, type = c("circular", "open", "filter")) {
  type <- match.arg(type)
  inputs <- lapply(check_constants(list(x = x, y = y)), as.vector)
  lead <- length(y) - 1
  if (type != "circular") {
    inputs <- list(
      x = joined(list(double(lead), inputs$x)), y = joined(list(inputs$y, double(length(x) - 1)))
    )
  }
  forward <- function(x, y) stats::convolve(x, y, conj)
  whole <- track(inputs, forward, function(bar, result, wanted, x, y) {
    by_y <- if (conj) stats::convolve(x, bar) else stats::convolve(bar, x)
    list(stats::convolve(bar, y, !conj), by_y)
  })
  if (type == "filter") whole[-c(1:lead, (length(whole) - lead + 1):length(whole))] else whole
}

# nolint start: object_name_linter. The argument names are base R's.
tracked_group_sums <- function(x, group, reorder = TRUE, na.rm = FALSE, ...) {
  forward <- function(x) rowsum(x, group, reorder, na.rm)
  track(list(in_memory(x)), forward, function(bar, result, wanted, x) {
    groups <- if (reorder) sort(unique(group), na.last = TRUE) else unique(group)
    bar <- bar[match(group, groups), ]
    list(if (na.rm) chain(bar, !is.na(c(x))) else bar)
  })
}

tracked_sequence <- function(from = NULL, to = NULL, by = NULL, length.out = NULL,
                             along.with = NULL) {
  given <- Filter(Negate(is.null), mget(c("from", "to", "by", "length.out", "along.with")))
  plain <- call_on(seq, native_values_of(given))
  ends <- given[intersect(c("from", "to", "by"), names(given))]
  if (!any_tracked(ends) || length(given) == 1) {
    return(plain)
  }
  k <- seq_along(plain) - 1
  last <- length(plain) - 1
  has_count <- !is.null(length.out) || !is.null(along.with)
  slopes <- if (has_count && is.null(from)) {
    list(to = 1, by = k - last)
  } else if (has_count && !is.null(to)) {
    list(from = 1 - k / max(last, 1), to = k / max(last, 1))
  } else {
    list(from = 1, to = 0, by = k)
  }
  track_slopes(plain + 0, ends, slopes[names(ends)])
}
# nolint end

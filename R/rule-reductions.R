# Reverse rules of sums, extremes and running totals.

# One number, or one for each row, in every cell of something like x.
spread_over <- function(values, x) {
  if (is_gpu_matrix(x)) as_top(values, dim(x), place_of(x)) else rep_len(values, length(x))
}

total_of <- function(x, by_row, drop_missing = TRUE) {
  if (by_row) unname(rowSums(x, drop_missing)) else sum(x, na.rm = drop_missing)
}

tracked_sum <- function(x, drop_missing, by_row) {
  check_flag(drop_missing, "na.rm")
  forward <- function(x) if (by_row) rowSums(x, drop_missing) else sum(x, na.rm = drop_missing)
  if (!is_on_device(x)) {
    cells <- value_of(x)
    slopes <- if (drop_missing) !is.na(cells) else 1
    return(track_slopes(forward(cells), list(x), list(slopes), length(cells)))
  }
  track(list(x), forward, function(bar, result, wanted, x) {
    bar <- spread_over(bar, x)
    list(if (drop_missing) chain(bar, !is.na(x)) else bar)
  })
}

# Ties a number, or one for each row, to the cells of x that it was taken from. Equal cells share
# its adjoint.
selected <- function(x, values, by_row) {
  force(values)
  adjoint <- function(bar, x) {
    is_source <- x == values
    share <- bar / total_of(is_source, by_row)
    chain(spread_over(share, x), if (anyNA(values)) is_source else is_source & !is.na(x))
  }
  if (is_tracked(x) && !is_on_device(x)) {
    return(track_slopes(values, list(x), list(adjoint(1, value_of(x))), length(x)))
  }
  track(list(x), function(x) values, function(bar, result, wanted, x) list(adjoint(bar, x)))
}

product_of <- function(x, drop_missing, by_row) {
  multiply_out <- function(x) {
    if (is_gpu_matrix(x)) fold(x, "prod", drop_missing, by_row) else prod(x, na.rm = drop_missing)
  }
  track(list(x), multiply_out, function(bar, result, wanted, x) {
    # The product of the other cells, which for a lone zero is not a quotient.
    is_zero <- x == 0
    zeros <- total_of(is_zero, by_row)
    by_zero <- bar * (zeros == 1) * multiply_out(x + is_zero)
    slopes <- ifelse(is_zero, spread_over(by_zero, x), (bar * result) / x)
    # The whole may underflow or overflow where the others' product does not.
    tiny <- rounding_of(x)^4
    is_extreme <- zeros == 0 & (abs(result) < tiny | abs(result) > 1 / tiny)
    if (any(is_extreme, na.rm = TRUE)) {
      logs <- log(abs(x))
      others <- multiply_out(sign(x)) * sign(x) * exp(total_of(logs, by_row) - logs)
      slopes <- ifelse(spread_over(is_extreme + 0, x) == 1 & is.finite(x), bar * others, slopes)
    }
    list(if (drop_missing) chain(slopes, !is.na(x)) else slopes)
  })
}

extreme_on_host <- function(extreme, inputs, values, drop_missing) {
  cells <- unlist(values, use.names = FALSE)
  best <- extreme(cells, na.rm = drop_missing)
  at <- which(cells == best)
  if (length(at) != 1L) {
    return(selected(joined(unname(inputs)), best, FALSE))
  }
  native_add_moved_step(at, locate_inputs(inputs), values)
}

tracked_summary <- function(generic, arguments, drop_missing) {
  if (generic == "sum" && length(arguments) == 1L) {
    return(tracked_sum(arguments[[1]], drop_missing, FALSE))
  }
  check_flag(drop_missing, "na.rm")
  if (generic == "max" || generic == "min") {
    values <- native_values_of(arguments)
    if (native_are_plain(values)) {
      return(extreme_on_host(if (generic == "max") max else min, arguments, values, drop_missing))
    }
  }
  if (generic %in% c("any", "all")) {
    return(do.call(generic, c(lapply(arguments, value_of), na.rm = drop_missing)))
  }
  if (generic == "range") {
    is_finite <- isTRUE(arguments$finite)
    arguments$finite <- NULL
    if (is_finite) arguments <- lapply(arguments, function(x) x[is.finite(x)])
    ends <- lapply(c("min", "max"), tracked_summary, arguments, drop_missing)
    return(rearranged(ends, c))
  }
  summarise <- get(generic, baseenv())
  of_one <- function(x, drop_missing) {
    if (!is_tracked(x)) {
      return(summarise(x, na.rm = drop_missing))
    }
    switch(generic,
      sum = tracked_sum(x, drop_missing, FALSE),
      prod = product_of(x, drop_missing, FALSE),
      selected(x, summarise(value_of(x), na.rm = drop_missing), FALSE)
    )
  }
  arguments <- unname(check_constants(arguments))
  if (length(arguments) > 1 && !any_of(is_on_device, arguments)) {
    return(of_one(rearranged(arguments, c), drop_missing))
  }
  parts <- lapply(arguments, of_one, drop_missing)
  if (length(parts) == 1) parts[[1]] else of_one(rearranged(parts, c), FALSE)
}

# The sums or means that keep the first `dims` dimensions, or else the others.
tracked_margin <- function(x, drop_missing, dims, keeps_first, average, ...) {
  check_no_dots(...)
  if (is_plain_vector(x)) bad_argument("`x` must be a matrix, but it is a vector.")
  first <- seq_len(check_count(dims, "dims", length(dim(x)) - 1))
  kept <- if (keeps_first) first else -first
  shape <- list(dim = dim(x)[kept], labels = dimnames(x)[kept])
  is_array <- length(dim(x)) > 2
  if (is_array) dim(x) <- c(prod(dim(x)[first]), prod(dim(x)[-first]))
  if (!keeps_first) x <- t(x)
  sums <- tracked_sum(x, drop_missing, TRUE)
  if (average) sums <- sums / if (drop_missing) count_present(x, TRUE) else ncol(x)
  if (!is_array) {
    return(sums)
  }
  if (length(shape$dim) == 1) {
    return(`names<-`(sums, shape$labels[[1]]))
  }
  `dimnames<-`(`dim<-`(sums, shape$dim), shape$labels)
}

# nolint start: object_name_linter. The argument names are base R's.
#' @include tape.R matrix-summary.R
#' @export
Summary.gpu_tracked <- function(..., na.rm = FALSE) tracked_summary(.Generic, list(...), na.rm)

#' @export
mean.gpu_tracked <- function(x, na.rm = FALSE, ...) {
  check_no_dots(...)
  tracked_sum(x, na.rm, FALSE) / if (na.rm) count_present(x, FALSE) else length(x)
}

setMethod("rowSums", "gpu_tracked", function(x, na.rm = FALSE, dims = 1, ...) {
  tracked_margin(x, na.rm, dims, TRUE, FALSE, ...)
})

setMethod("colSums", "gpu_tracked", function(x, na.rm = FALSE, dims = 1, ...) {
  tracked_margin(x, na.rm, dims, FALSE, FALSE, ...)
})

setMethod("rowMeans", "gpu_tracked", function(x, na.rm = FALSE, dims = 1, ...) {
  tracked_margin(x, na.rm, dims, TRUE, TRUE, ...)
})

setMethod("colMeans", "gpu_tracked", function(x, na.rm = FALSE, dims = 1, ...) {
  tracked_margin(x, na.rm, dims, FALSE, TRUE, ...)
})
# nolint end

tracked_cumulation <- function(name, x) {
  cumulate <- get(name, baseenv())
  track(list(x), function(x) cumulate(x), function(bar, result, wanted, x) {
    if (name == "cumsum") {
      return(list(rev(cumsum(rev(bar)))))
    }
    if (name != "cumprod") {
      return(list(running_extreme_adjoint(bar, result, x)))
    }
    # Dividing by a cell would fail at a zero.
    for (k in rev(seq_along(x)[-1])) bar[[k - 1]] <- bar[[k - 1]] + chain(bar[[k]], x[[k]])
    list(chain(bar, c(1, result[-length(x)])))
  })
}

# Each extreme is shared among the cells so far that equal it.
running_extreme_adjoint <- function(bar, extremes, x) {
  is_source <- x == extremes & !is.na(extremes)
  run <- match(extremes, extremes)
  sources <- cumsum(is_source)
  shares <- chain(bar, 1 / (sources - sources[run] + 1))
  chain(is_source, stats::ave(shares, run, FUN = function(own) rev(cumsum(rev(own)))))
}

#' @export
sort.gpu_tracked <- function(x, decreasing = FALSE, na.last = NA, ...) { # nolint: object_name.
  x <- off_device(x)
  sorted <- x[order(value_of(x), decreasing = decreasing, na.last = na.last)]
  if (!anyDuplicated(value_of(sorted))) {
    return(sorted)
  }
  track(list(sorted), identity, function(bar, result, ...) {
    list(stats::ave(bar, match(result, result)))
  })
}

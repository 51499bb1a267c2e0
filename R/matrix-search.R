# Finding cells and ranking them, without holding a large matrix on the host.

# Up to this many cells, a copy costs less than a search on the device.
few_cells <- 2^16

#' @include matrix-class.R
#' @exportMethod which which.max which.min
NULL

# nolint start: object_name_linter. The argument names are base R's.
set_methods("which", "x", function(x, arr.ind = FALSE, useNames = TRUE) {
  if (!holds_logical(x)) bad_argument("`x` must be logical, but it is numeric.")
  found <- true_cells(x)
  if (check_flag(arr.ind, "arr.ind")) arrayInd(found, dim(x), dimnames(x), useNames) else found
})
# nolint end

set_methods("which.max", "x", function(x) first_extreme(value_of(x), which.max, max))
set_methods("which.min", "x", function(x) first_extreme(value_of(x), which.min, min))

as_positions <- function(positions, x) {
  if (length(x) <= .Machine$integer.max) as.integer(positions) else as.double(positions)
}

first_extreme <- function(x, on_host, extreme) {
  if (!is_gpu_matrix(x) || length(x) <= few_cells) {
    return(on_host(off_device(x)))
  }
  best <- suppressWarnings(extreme(x, na.rm = TRUE))
  at <- native_check(NULL, x != best | is.na(x))
  as_positions(at[1] + (at[2] - 1) * nrow(x), x)
}

true_cells <- function(x) {
  if (length(x) <= few_cells) {
    return(which(download(x)))
  }
  counts <- unname(colSums(x, na.rm = TRUE))
  starts <- (seq_along(counts) - 1) * nrow(x)
  found <- list()
  if (max(counts) <= min(16, nrow(x) / 64)) {
    # Each pass finds the next one in every column.
    rows <- positions_along(x, 1)
    last <- double(ncol(x))
    for (pass in seq_len(max(counts))) {
      later <- x & rows > recycled_by_row(last, "x", dim(x), place_of(x))
      last <- fold(t(gpu_ifelse(later, rows, NA)), "min", TRUE, by_row = TRUE)
      found[[pass]] <- (starts + last)[is.finite(last)]
    }
    return(as_positions(sort(as.double(unlist(found))), x))
  }
  wanted <- which(counts > 0)
  for (cols in split(wanted, ceiling(seq_along(wanted) * (nrow(x) / 2^20)))) {
    at <- which(download(x[, cols, drop = FALSE])) - 1
    found[[length(found) + 1]] <- starts[cols[at %/% nrow(x) + 1]] + at %% nrow(x) + 1
  }
  as_positions(unlist(found), x)
}

# A number between two others: halfway, or else halfway in its exponent.
pivot_between <- function(low, high, by_exponent) {
  ends <- lapply(list(low, high), function(end) pmin(pmax(end, -1e308), 1e308))
  if (!by_exponent) {
    return(ends[[1]] / 2 + ends[[2]] / 2)
  }
  keys <- lapply(ends, function(end) sign(end) * pmax(log2(abs(end)) + 1075, 0))
  middle <- (keys[[1]] + keys[[2]]) / 2
  sign(middle) * 2^(abs(middle) - 1075)
}

# The cell of the given rank among those that are not missing, in each row or in the whole matrix.
# The bracket round it always ends on cells, and is halved by counting.
ranked_cell <- function(x, rank, by_row) {
  if (!is_gpu_matrix(x) || length(x) <= few_cells) {
    x <- if (by_row) as.matrix(x) else t(as.vector(x))
    return(matrix(x[order(row(x), x)], ncol = nrow(x))[cbind(rank, seq_len(nrow(x)))])
  }
  x <- gpu_ifelse(is.na(x), Inf, x)
  low <- fold(x, "min", by_row = by_row)
  high <- fold(x, "max", by_row = by_row)
  stalled <- by_exponent <- FALSE
  while (any(low < high)) {
    pivot <- pivot_between(low, high, by_exponent)
    below <- x <= ifelse(stalled | pivot < low | pivot >= high, low, pivot)
    enough <- fold(below, "sum", by_row = by_row) >= rank
    side <- ifelse(enough, 1, -1)
    nearest <- side * fold(gpu_ifelse(below == enough, x * side, -Inf), "max", by_row = by_row)
    stalled <- enough & nearest == high
    high[enough] <- nearest[enough]
    low[!enough] <- nearest[!enough]
    by_exponent <- !by_exponent
  }
  low
}

count_present <- function(x, by_row) {
  present <- !is.na(x)
  as.double(if (by_row) rowSums(present) else sum(present))
}

# R's default, type 7: between the two cells whose ranks are nearest. It is NA where there are none.
quantile_of <- function(x, probability, by_row) {
  cells <- value_of(x)
  count <- count_present(cells, by_row)
  if (length(cells) == 0) {
    return(count + NA)
  }
  place <- 1 + pmax(count - 1, 0) * probability
  share <- place - floor(place)
  at <- function(rank) selected(x, ranked_cell(cells, rank, by_row), by_row)
  result <- low <- at(floor(place))
  if (any(share > 0)) {
    high <- at(ceiling(place))
    result <- ifelse(is.finite(low) | low != high, (1 - share) * low + share * high, low)
    result <- ifelse(low == high & !is_tracked(x), low, result)
  }
  replace(result, count == 0, NA)
}

median_of <- function(x, drop_missing, by_row) {
  result <- quantile_of(x, 0.5, by_row)
  if (!check_flag(drop_missing, "na.rm")) {
    result[count_present(x, by_row) < if (by_row) ncol(x) else length(x)] <- NA
  }
  result
}

# nolint start: object_name_linter. The argument names are base R's.
#' @importFrom stats median
#' @export
median.gpugp_value <- function(x, na.rm = FALSE, ...) {
  check_no_dots(...)
  median_of(x, na.rm, FALSE)
}

#' @importFrom stats quantile
#' @export
quantile.gpugp_value <- function(x, probs = seq(0, 1, 0.25), na.rm = FALSE, names = TRUE,
                                 type = 7, ...) {
  check_no_dots(...)
  check_each(type, identical(as.double(type), 7), "type", "7")
  probs <- check_non_negative(probs, "probs", NULL)
  check_each(probs, probs <= 1, "probs", "at most 1")
  if (!check_flag(na.rm, "na.rm") && anyNA(x)) bad_argument("`x` has NA, and `na.rm` is FALSE.")
  result <- do.call(c, lapply(unname(probs), quantile_of, x = x, by_row = FALSE)) %||% double()
  stats::setNames(result, base::names(quantile(0, probs, names = names)))
}
# nolint end

#' @export
summary.gpu_matrix <- function(object, ...) {
  if (length(object) <= few_cells) {
    return(summary(as.matrix(object), ...))
  }
  columns <- t(object)
  absent <- nrow(object) - count_present(columns, TRUE)
  figures <- if (holds_logical(object)) {
    rbind(`FALSE` = colSums(!object, na.rm = TRUE), `TRUE` = colSums(object, na.rm = TRUE))
  } else {
    at <- function(probability) quantile_of(columns, probability, TRUE)
    rbind(
      Min. = at(0), `1st Qu.` = at(0.25), Median = at(0.5), Mean = colMeans(object, na.rm = TRUE),
      `3rd Qu.` = at(0.75), Max. = at(1)
    )
  }
  # Versions of R differ on this word.
  na_label <- utils::tail(names(summary(NA_real_)), 1)
  summaries <- lapply(seq_len(ncol(object)), function(k) {
    own <- c(figures[, k], if (absent[[k]] > 0) stats::setNames(absent[[k]], na_label))
    if (holds_logical(object)) {
      own <- c(Mode = "logical", vapply(own[own > 0], sprintf, "", fmt = "%.0f"))
    }
    structure(own, class = "gpugp_summarised")
  })
  names(summaries) <- names(as.data.frame(object[0, , drop = FALSE]))
  summary.data.frame(summaries, ...)
}

# Base R lays out the table, and asks each column for its summary.
#' @export
summary.gpugp_summarised <- function(object, ...) {
  structure(unclass(object), class = c("summaryDefault", "table"))
}

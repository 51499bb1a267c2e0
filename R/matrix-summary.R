#' Sums and other summaries of a gpu_matrix
#'
#' The `Summary` group ([sum()], [prod()], [min()], [max()], [range()], [any()], [all()]),
#' [mean()], [anyNA()], [rowSums()], [colSums()], [rowMeans()] and [colMeans()] work as in base R,
#' `na.rm` included, and return ordinary numbers. They run inside the kernel that evaluates a
#' pending expression. Sums are compensated, and their order is fixed, so the same call gives the
#' same bits. R dispatches the `Summary` group on its first argument, so put the `gpu_matrix` first.
#'
#' @examples
#' x <- gpu_matrix(matrix(c(1, NA, 3, 4), 2))
#' sum(x^2, na.rm = TRUE)
#' colMeans(x)
#' @name gpu_matrix-summary
#' @aliases rowSums rowSums,gpu_matrix-method colSums
#'   colSums,gpu_matrix-method rowMeans rowMeans,gpu_matrix-method colMeans
#'   colMeans,gpu_matrix-method
#' @include matrix-class.R
NULL

# The value that leaves each fold unchanged, in the order that
# inst/kernels/core/reductions.h gives them.
fold_identities <- c(sum = 0, prod = 1, min = Inf, max = -Inf)

fold <- function(x, how, drop_missing = FALSE, by_row = FALSE) {
  if (drop_missing) x <- gpu_ifelse(is.na(x), fold_identities[[how]], x)
  native_reduce(x, match(how, names(fold_identities)) - 1L, by_row)
}

# With NA ranked between FALSE and TRUE, any() is a maximum and all() a minimum.
fold_logical <- function(x, generic, drop_missing, by_row = FALSE) {
  ranks <- gpu_ifelse(is.na(x), if (drop_missing) generic == "all" else 0.5, x != 0)
  rank <- fold(ranks, if (generic == "any") "max" else "min", by_row = by_row)
  replace(rank > 0, rank == 0.5, NA)
}

# Gives a short vector that has the same summary as x, for base R to finish. It has no missing
# value that `drop_missing` should have dropped, though it may have one that arithmetic made.
condense <- function(x, generic, drop_missing) {
  if (length(x) == 0) {
    return(download(x))
  }
  if (generic %in% c("any", "all")) {
    return(fold_logical(x, generic, drop_missing))
  }
  folds <- if (generic == "range") c("min", "max") else generic
  result <- vapply(folds, function(how) fold(x, how, drop_missing), 0, USE.NAMES = FALSE)
  if (drop_missing && any(is.infinite(result)) && all(is.na(x))) result <- double()
  whole <- x@is_logical && generic != "prod" && !isTRUE(any(result > .Machine$integer.max))
  if (whole) as.integer(result) else result
}

# nolint start: object_name_linter. The argument names are base R's.
#' @export
Summary.gpu_matrix <- function(..., na.rm = FALSE) {
  generic <- .Generic
  drop_missing <- check_flag(na.rm, "na.rm")
  arguments <- list(...)
  if (any_tracked(arguments)) {
    return(tracked_summary(generic, arguments, drop_missing))
  }
  finite_only <- generic == "range" && isTRUE(arguments[["finite"]])
  if (generic == "range") arguments$finite <- NULL
  drop_missing <- drop_missing || finite_only
  parts <- lapply(arguments, function(own) {
    if (is_gpu_matrix(own)) {
      if (finite_only) own <- gpu_ifelse(is.finite(own), own, NA)
      return(condense(own, generic, drop_missing))
    }
    own <- as.vector(if (is.null(own)) logical() else as_host_matrix(own, "..."))
    own[if (finite_only) is.finite(own) else !(drop_missing & is.na(own))]
  })
  do.call(generic, unname(parts), envir = baseenv())
}

#' @export
mean.gpu_matrix <- function(x, na.rm = FALSE, ...) {
  check_no_dots(...)
  drop_missing <- check_flag(na.rm, "na.rm")
  fold(x, "sum", drop_missing) / if (drop_missing) fold(!is.na(x), "sum") else length(x)
}

#' @export
anyNA.gpu_matrix <- function(x, recursive = FALSE) any(is.na(x))

#' @export
setMethod("rowSums", "gpu_matrix", function(x, na.rm = FALSE, dims = 1, ...) {
  fold_rows(x, na.rm, dims, FALSE, ...)
})

#' @export
setMethod("colSums", "gpu_matrix", function(x, na.rm = FALSE, dims = 1, ...) {
  fold_rows(t(x), na.rm, dims, FALSE, ...)
})

#' @export
setMethod("rowMeans", "gpu_matrix", function(x, na.rm = FALSE, dims = 1, ...) {
  fold_rows(x, na.rm, dims, TRUE, ...)
})

#' @export
setMethod("colMeans", "gpu_matrix", function(x, na.rm = FALSE, dims = 1, ...) {
  fold_rows(t(x), na.rm, dims, TRUE, ...)
})
# nolint end

fold_rows <- function(x, drop_missing, dims, average, ...) {
  check_no_dots(...)
  check_count(dims, "dims", 1)
  result <- fold(x, "sum", check_flag(drop_missing, "na.rm"), by_row = TRUE)
  if (average) {
    result <- result / if (drop_missing) fold(!is.na(x), "sum", by_row = TRUE) else ncol(x)
  }
  stats::setNames(result, rownames(x))
}

#' Check every cell on the device
#'
#' Raises an error of class `gpugp_check_failed` for the first cell, in column order, that fails a
#' test. If `x` is a pending expression, the test runs inside the kernel that computes it, and so
#' costs almost nothing.
#'
#' @param x A `gpu_matrix`, or an ordinary number, vector or matrix. It is evaluated once, even if
#'   `ok` repeats the same call.
#' @param ok A logical expression of the same shape, such as `x > 0`, or a single value. `NA` fails.
#' @param must_be What `x` must be, for the message.
#' @param name,fn What to call `x` and the function that needs it. By default, the argument as it
#'   was written, and the caller.
#' @return `x`. The error's message is `fn: name[i, j] = value, but it must be <must_be>!`, and it
#'   has the fields `position` and `value`.
#' @examples
#' rates <- gpu_matrix(matrix(c(1, 2, -3, 4), 2))
#' try(gpu_check(rates, rates > 0, "positive", fn = "poisson"))
#' @export
gpu_check <- function(x, ok, must_be, name = NULL, fn = NULL) {
  written <- substitute(x)
  name <- check_string(name %||% deparse(written, 500L, nlines = 1L), "name")
  fn <- check_string(fn %||% caller_name(sys.parent()), "fn")
  check_string(must_be, "must_be")
  given <- x
  x <- value_of(x)
  cells <- if (!is_gpu_matrix(x)) check_cells(x, "x")
  test <- substitute(ok)
  shared <- if (is.call(written) && !"..." %in% all.names(sys.call())) {
    replace_call(test, written, given)
  }
  if (!is.null(shared) && !identical(shared, test)) ok <- eval(shared, parent.frame())

  if (!holds_logical(ok)) bad_argument("`ok` must be logical, but it is ", describe_type(ok), ".")
  if (length(ok) != 1 && length(ok) != length(x)) {
    bad_argument("`ok` has ", length(ok), " cells, but `x` has ", length(x), ".")
  }
  if (!is_gpu_matrix(x)) {
    first <- which(!rep_len(as.vector(ok) %in% TRUE, length(x)))[1]
    position <- if (is.matrix(x)) drop(arrayInd(first, dim(x))) else if (length(x) > 1) first
    return(if (is.na(first)) given else stop_check(name, position, cells[[first]], must_be, fn))
  }
  if (length(ok) != 1 && length(dim(ok)) == 2) check_shape(ok, "ok", dim(x))
  check_on_device(
    x, as_top(if (is_gpu_matrix(ok)) ok else as.vector(ok), dim(x), place_of(x)), must_be, name, fn
  )
  given
}

caller_name <- function(frame) {
  head <- if (frame > 0) sys.call(frame)[[1]]
  if (is.null(head) || is.function(head)) "gpu_check" else deparse(head, 500L, nlines = 1L)
}

# Puts the value of a call in its place, so that a test which repeats the call shares its result.
replace_call <- function(expression, call, value) {
  root <- list(expression)
  paths <- if (is.call(expression)) list(1L)
  while (length(paths) > 0) {
    path <- paths[[length(paths)]]
    paths[[length(paths)]] <- NULL
    part <- root[[path]]
    if (identical(part, call)) {
      root[[path]] <- value
    } else if (!identical(part[[1]], quote(`function`))) {
      inner <- which(vapply(as.list(part), is.call, NA, USE.NAMES = FALSE))
      paths <- c(paths, lapply(inner[inner > 1], function(k) c(path, k)))
    }
  }
  root[[1]]
}

stop_check <- function(name, position, value, must_be, fn = NULL) {
  text <- must_be_message(cell_label(name, position), value, must_be)
  abort("check_failed", text, fn = fn, data = list(position = position, value = value))
}

# With `keep`, a pending x is computed and kept by the kernel that checks it.
check_on_device <- function(x, ok, must_be, name, fn = NULL, keep = TRUE) {
  at <- native_check(if (keep) x, ok)
  if (!is.null(at)) stop_check(name, at, x[[at[[1]], at[[2]]]], must_be, fn)
  x
}

check_finite_cells <- function(x, name, keep = TRUE) {
  if (native_known_finite(x)) x else check_on_device(x, is.finite(x), "finite", name, keep = keep)
}

is_not_zero <- function(cells) cells != 0 | is.na(cells)

check_diagonal <- function(x, name, test = is_not_zero, must_be = "non-zero") {
  cells <- native_diagonal(x)
  at <- match(FALSE, test(cells))
  if (!is.na(at)) stop_check(name, c(at, at), cells[[at]], must_be)
  x
}

# Rounding leaves products and inverses slightly asymmetric, so the test allows half the digits,
# relative to the diagonal.
check_symmetric <- function(x, name) {
  if (gpu_view(x) %in% c("symmetric", "diagonal")) {
    return(x)
  }
  scale <- gpu_compute(sqrt(abs(diagonal_column(x)) * sqrt(epsilon_at(place_of(x)))))
  scale <- recycle_to(scale, dim(x))
  at <- native_check(NULL, abs(x - t(x)) <= scale * t(scale))
  if (!is.null(at)) {
    mirror <- paste(cell_label(name, rev(at)), "=", format(x[[at[[2]], at[[1]]]], digits = 15))
    stop_check(name, at, x[[at[[1]], at[[2]]]], paste("symmetric with", mirror))
  }
  x
}

epsilon_at <- function(place) if (precision_at(place) == "single") 2^-23 else .Machine$double.eps

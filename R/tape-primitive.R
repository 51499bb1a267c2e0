#' Stopping a derivative, and supplying one
#'
#' Inside [gpu_gradient()], `gpu_constant()` gives a tracked value's plain value, through which no
#' derivative flows. Use it for what should not be differentiated, such as the steps that lead to
#' an inner optimum, and for anything to be kept after the evaluation. `gpu_primitive()` makes a
#' function with a reverse rule of your own.
#'
#' @param x Anything. Tracked values in a list, and a covariance's parameters, become plain too.
#' @param value A function that returns a numeric vector, a matrix or a `gpu_matrix`. It is given
#'   plain values, so it can use any R code.
#' @param adjoint A function of `bar`, `result` and the arguments of `value`. `bar` is the
#'   derivative of the final number by each cell of `result`. It returns a list with the
#'   derivative by each argument, in the order of those of `value`, or `NULL` for none. Matrices
#'   that it is given last only until it returns.
#' @return `gpu_constant()`: `x`, with nothing tracked. `gpu_primitive()`: a function, which is
#'   just `value` for plain arguments.
#' @examples
#' gpu_gradient(function(p) p * gpu_constant(p), 3)
#'
#' bessel_j0 <- gpu_primitive(
#'   function(x) besselJ(x, 0), function(bar, result, x) list(-bar * besselJ(x, 1))
#' )
#' gpu_gradient(function(p) sum(bessel_j0(p)), c(0.2, 0.5))
#' @export
gpu_constant <- function(x) {
  if (is.list(x)) {
    return(rapply(x, gpu_constant, c("gpu_tracked", "gpu_tracked_covariance"), how = "replace"))
  }
  if (is_tracked_covariance(x)) x@covariance else if (is_tracked(x)) own_handle(value_of(x)) else x
}

#' @rdname gpu_constant
#' @export
gpu_primitive <- function(value, adjoint) {
  check_function(value, "value")
  check_function(adjoint, "adjoint")
  function(...) {
    if (any_tracked(list(...))) apply_primitive(value, adjoint, list(...)) else value(...)
  }
}

# Puts the arguments in the order of the function's own. They lose their names until one is left
# out, so that the adjoint may call them what it likes.
in_formal_order <- function(f, arguments) {
  signature <- args(f) %||% function(...) NULL
  positions <- stats::setNames(as.list(seq_along(arguments)), names(arguments))
  matched <- unlist(matched_arguments(signature, positions))
  formal <- names(formals(signature))
  labels <- names(matched) %||% character(length(matched))
  is_leading <- cumprod(labels == c(formal, character(length(labels)))[seq_along(labels)]) == 1
  list(
    arguments = stats::setNames(arguments[matched], replace(labels, is_leading, "")),
    formal = formal, at = match(labels, formal)
  )
}

apply_primitive <- function(value, adjoint, arguments) {
  matched <- in_formal_order(value, arguments)
  ids <- locate_inputs(matched$arguments)
  tape <- session$tape
  native_use_tape(tape$record, FALSE)
  on.exit(native_use_tape(tape$record, TRUE))
  plain <- lapply(matched$arguments, function(x) own_handle(value_of(x)))
  held <- lapply(plain, keep_on, tape = tape)
  result <- call_on(value, plain)
  if (is_tracked(result)) locate_inputs(list(result))
  if (!is_gpu_matrix(result) && !is.numeric(result)) {
    bad_argument(
      "a gpu_primitive() must return numbers, but it gave one ", describe_type(result), "."
    )
  }
  result <- keep_on(tape, result)
  add_step(result, ids, function(bar) {
    adjoints <- unscoped(call_on(adjoint, c(list(bar, result), held)))
    check_adjoints(adjoints, matched, held, ids > 0)
  })
}

# Unlike do.call(), this keeps the values out of the call that an error would show.
call_on <- function(f, arguments) do.call(function(...) f(...), arguments, quote = TRUE)

check_adjoints <- function(adjoints, matched, values, wanted) {
  count <- length(values)
  if (is.list(adjoints) && length(adjoints) == length(matched$formal) && !anyNA(matched$at)) {
    adjoints <- adjoints[matched$at]
  }
  if (!is.list(adjoints) || length(adjoints) != count) {
    bad_argument(
      "a gpu_primitive()'s `adjoint` must return a list of ", count, ", one for each argument."
    )
  }
  lapply(seq_len(count), function(k) {
    own <- adjoints[[k]]
    if (!wanted[[k]] || is.null(own)) {
      return(NULL)
    }
    name <- paste0("adjoint()[[", k, "]]")
    if (!is_gpu_matrix(own)) own <- check_array(own, name)
    if (length(own) != length(values[[k]])) {
      bad_argument(
        "`", name, "` has ", length(own), " cells, but its argument has ", length(values[[k]]), "."
      )
    }
    is_matrix <- function(x) !is_plain_vector(x) && min(dim(x)) > 1
    if (is_matrix(own) && is_matrix(values[[k]])) check_shape(own, name, dim(values[[k]]))
    own
  })
}

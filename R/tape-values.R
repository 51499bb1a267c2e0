# What a tracked value answers with its plain value, since no derivative flows through the answer.

#' @export
length.gpu_tracked <- function(x) length(native_value_of(x, FALSE))

#' @export
dim.gpu_tracked <- function(x) dim(native_value_of(x, FALSE))

#' @export
dimnames.gpu_tracked <- function(x) dimnames(native_value_of(x, FALSE))

#' @export
names.gpu_tracked <- function(x) names(native_value_of(x, FALSE))

#' @export
is.na.gpu_tracked <- function(x) is.na(value_of(x))

#' @export
is.nan.gpu_tracked <- function(x) is.nan(value_of(x))

#' @export
is.finite.gpu_tracked <- function(x) is.finite(value_of(x))

#' @export
is.infinite.gpu_tracked <- function(x) is.infinite(value_of(x))

#' @export
anyNA.gpu_tracked <- function(x, recursive = FALSE) anyNA(value_of(x))

#' @export
as.logical.gpu_tracked <- function(x, ...) as.logical(value_of(x))

#' @export
as.integer.gpu_tracked <- function(x, ...) as.integer(value_of(x))

# Ranks sort the same, and truly have no slope.
#' @export
xtfrm.gpu_tracked <- function(x) rank(as.vector(value_of(x)), "keep", "min")

#' @method all.equal gpu_tracked
#' @export
all.equal.gpu_tracked <- function(target, current, ...) {
  all.equal(value_of(target), value_of(current), ...)
}

#' @export
format.gpu_tracked <- function(x, ...) format(value_of(x), ...)

#' @export
print.gpu_tracked <- function(x, ...) {
  writeLines("<tracked value>")
  print(value_of(x), ...)
  invisible(x)
}

#' @include tape.R matrix-print.R
setMethod("show", "gpu_tracked", function(object) print.gpu_tracked(object))

#' @export
str.gpu_tracked <- function(object, ...) {
  cat(" tracked")
  str(value_of(object), ...)
}

# This would give numbers that depend on the value, without their derivatives.
#' @export
summary.gpu_tracked <- function(object, ...) unsupported(object)

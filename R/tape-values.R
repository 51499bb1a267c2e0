# What a tracked value answers with its plain value, since no derivative flows through the answer.

#' @export
length.gpu_tracked <- function(x) length(x@value)

#' @export
dim.gpu_tracked <- function(x) dim(x@value)

#' @export
dimnames.gpu_tracked <- function(x) dimnames(x@value)

#' @export
names.gpu_tracked <- function(x) names(x@value)

#' @export
is.na.gpu_tracked <- function(x) is.na(x@value)

#' @export
is.nan.gpu_tracked <- function(x) is.nan(x@value)

#' @export
is.finite.gpu_tracked <- function(x) is.finite(x@value)

#' @export
is.infinite.gpu_tracked <- function(x) is.infinite(x@value)

#' @export
anyNA.gpu_tracked <- function(x, recursive = FALSE) anyNA(x@value)

#' @export
as.logical.gpu_tracked <- function(x, ...) as.logical(x@value)

# Ranks sort the same, and truly have no slope.
#' @export
xtfrm.gpu_tracked <- function(x) rank(as.vector(x@value), "keep", "min")

#' @method all.equal gpu_tracked
#' @export
all.equal.gpu_tracked <- function(target, current, ...) {
  all.equal(target@value, value_of(current), ...)
}

#' @export
format.gpu_tracked <- function(x, ...) format(x@value, ...)

#' @export
print.gpu_tracked <- function(x, ...) {
  writeLines("<tracked value>")
  print(x@value, ...)
  invisible(x)
}

#' @include tape.R matrix-print.R
setMethod("show", "gpu_tracked", function(object) print.gpu_tracked(object))

#' @export
str.gpu_tracked <- function(object, ...) {
  cat(" tracked")
  str(object@value, ...)
}

# These would give numbers that depend on the value, without their derivatives.

#' @export
as.integer.gpu_tracked <- function(x, ...) unsupported(x)

#' @export
as.data.frame.gpu_tracked <- function(x, ...) unsupported(x)

#' @export
summary.gpu_tracked <- function(object, ...) unsupported(object)

describe_matrix <- function(x) {
  if (native_is_freed(x)) {
    return("<gpu_matrix, freed>")
  }
  traits <- c(
    describe_shape(dim(x)), if (x@is_logical) "logical", setdiff(gpu_view(x), "full"),
    if (gpu_precision(x) == "single") "single precision"
  )
  paste0("<gpu_matrix ", toString(traits), ", on ", native_device_of(x), ">")
}

#' @export
print.gpu_matrix <- function(x, rows = 10, cols = 6, ...) {
  writeLines(describe_matrix(x))
  if (!native_is_freed(x) && length(x) > 0) {
    shown <- pmin(dim(x), c(check_count(rows, "rows"), check_count(cols, "cols")))
    print(as.matrix(x[seq_len(shown[[1]]), seq_len(shown[[2]]), drop = FALSE]), ...)
    if (any(shown < dim(x))) writeLines(paste("... showing the first", describe_shape(shown)))
  }
  invisible(x)
}

#' @include matrix-class.R
#' @export
setMethod("show", "gpu_matrix", function(object) print.gpu_matrix(object))

#' @importFrom utils str
#' @export
str.gpu_matrix <- function(object, ...) {
  first <- if (!native_is_freed(object) && length(object) > 0) {
    c(format(object[seq_len(min(5, length(object)))], digits = 3), if (length(object) > 5) "...")
  }
  writeLines(paste(c("", describe_matrix(object), first), collapse = " "))
}

#' @export
format.gpu_matrix <- function(x, ...) describe_matrix(x)

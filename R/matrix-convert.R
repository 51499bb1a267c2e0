check_cells <- function(x, name) {
  if (!(is.numeric(x) || is.logical(x)) || isS4(x)) {
    bad_argument("`", name, "` must be numeric or logical, but it is ", describe_type(x), ".")
  }
  if (length(dim(x)) > 2) {
    bad_argument("`", name, "` has ", length(dim(x)), " dimensions, but it can have two at most.")
  }
  plain_numbers(x, name)
}

as_host_matrix <- function(x, name) {
  if (is.data.frame(x)) {
    x <- as.data.frame(x)
    for (k in seq_along(x)) x[[k]] <- check_cells(x[[k]], paste0(name, "$", names(x)[[k]]))
    return(as.matrix(x))
  }
  x <- check_cells(x, name)
  if (!is.matrix(x) && length(x) > .Machine$integer.max) {
    bad_argument("`", name, "` is longer than the ", .Machine$integer.max, " rows that R allows.")
  }
  if (is.matrix(x)) x else as.matrix(x)
}

upload <- function(x, place, view = "full") {
  handle <- native_upload(x, NROW(x), NCOL(x), match(view, views) - 1L, place)
  new_matrix(handle, if (is.matrix(x)) dimnames(x), is.logical(x))
}

# Lets a function take an ordinary matrix or vector wherever it takes a gpu_matrix.
as_operand <- function(x, name, place = place_at()) {
  if (is_gpu_matrix(x)) x else upload(as_host_matrix(x, name), place)
}

constant_matrix <- function(value, dims, place) {
  new_matrix(native_constant(value, dims[[1]], dims[[2]], place), NULL, is.logical(value))
}

identity_matrix <- function(size, place) {
  with_view(constant_matrix(1, c(size, size), place), "diagonal")
}

download <- function(x) {
  cells <- native_download(x)
  if (x@is_logical) as.logical(cells) else cells
}

#' @export
as.matrix.gpu_matrix <- function(x, ...) {
  # eigen(), apply() and the like begin with as.matrix(), which would be a silent copy.
  is_base <- environmentName(topenv(parent.frame())) %in% c("base", "stats")
  if (is_base && identical(sys.call(-1)[[1]], quote(as.matrix))) {
    abort("bad_argument", unsupported_message, fn = caller_name(sys.parent()))
  }
  cells <- download(x)
  dim(cells) <- dim(x)
  dimnames(cells) <- dimnames(x)
  cells
}

#' @export
as.vector.gpu_matrix <- function(x, mode = "any") as.vector(download(x), mode)

#' @export
as.double.gpu_matrix <- function(x, ...) native_download(x)

#' @export
as.integer.gpu_matrix <- function(x, ...) as.integer(native_download(x))

#' @export
as.logical.gpu_matrix <- function(x, ...) as.logical(native_download(x))

#' @export
as.data.frame.gpu_matrix <- function(x, ...) as.data.frame(as.matrix(x), ...)

#' @export
dim.gpu_matrix <- function(x) native_describe(x)[1:2]

#' @export
length.gpu_matrix <- function(x) prod(dim(x))

#' @export
dimnames.gpu_matrix <- function(x) if (length(x@labels) > 0) x@labels

#' @export
`dimnames<-.gpu_matrix` <- function(x, value) {
  if (!is.null(value) && (!is.list(value) || length(value) > 2)) {
    bad_argument("`value` must be NULL or a list of row names and column names.")
  }
  labels <- lapply(c(value, list(NULL, NULL))[1:2], function(names) {
    if (length(names) > 0) as.character(names)
  })
  if (is.null(names(value))) names(labels) <- NULL
  if (any(lengths(labels) > 0 & lengths(labels) != dim(x))) {
    bad_argument(
      "there are ", describe_shape(lengths(labels)), " names for a ", describe_shape(dim(x)),
      " matrix."
    )
  }
  new_matrix(native_with_view(x, match(gpu_view(x), views) - 1L), labels, x@is_logical)
}

#' @export
`dim<-.gpu_matrix` <- function(x, value) {
  if (length(value) != 2) {
    bad_argument("a gpu_matrix has two dimensions. as.vector() copies its cells to the host.")
  }
  value <- check_non_negative(value, "value", 2)
  if (prod(value) != length(x) || any(value != floor(value) | value > .Machine$integer.max)) {
    bad_argument(
      describe_shape(dim(x)), " cells cannot take the shape ", describe_shape(value), "."
    )
  }
  new_matrix(native_recycle(x, value[[1]], value[[2]]), NULL, x@is_logical)
}

#' @method all.equal gpu_matrix
#' @export
all.equal.gpu_matrix <- function(target, current, ...) {
  all.equal(as.matrix(target), if (is_gpu_matrix(current)) as.matrix(current) else current, ...)
}

unsupported_message <- "this is not supported for a gpu_matrix. as.matrix() copies it to the host."

# Base R would wrap the object in a list, or fail without saying why.
unsupported <- function(x, ...) bad_argument(unsupported_message)

# This is how ifelse() would copy its test, and lose its shape.
#' @include matrix-class.R
#' @importFrom methods setAs
setAs("gpu_matrix", "logical", function(from) {
  abort("bad_argument", "use gpu_ifelse() on a gpu_matrix, or as.logical() to copy it.", fn = "as")
})

#' @export
c.gpu_matrix <- function(...) unsupported()

#' @export
rep.gpu_matrix <- unsupported

#' @export
as.list.gpu_matrix <- unsupported

#' @export
xtfrm.gpu_matrix <- function(x) unsupported()

#' @export
unique.gpu_matrix <- function(x, incomparables, ...) unsupported()

#' @export
Complex.gpu_matrix <- function(z) unsupported()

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
  is_matrix <- is.matrix(x)
  dims <- if (is_matrix) dim(x) else c(length(x), 1)
  handle <- native_upload(x, dims[[1]], dims[[2]], match(view, views) - 1L, place)
  new_matrix(handle, if (is_matrix) dimnames(x), is.logical(x))
}

# Such a vector needs no check or conversion, which would cost more than a small operation.
is_bare <- function(x) is.double(x) && is.null(attributes(x)) && length(x) <= .Machine$integer.max

# Lets a function take an ordinary matrix or vector wherever it takes a gpu_matrix.
as_operand <- function(x, name, place = place_at()) {
  if (is_gpu_matrix(x)) x else upload(if (is_bare(x)) x else as_host_matrix(x, name), place)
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

# Much of base R begins with as.matrix(), which would be a silent copy. Only that method calls this.
refuse_base_caller <- function(x) {
  is_base <- environmentName(topenv(parent.frame(2))) %in% c("base", "stats")
  if (is_base && identical(sys.call(-2)[[1]], quote(as.matrix))) {
    stop_unsupported(x, caller_name(sys.parent(2)))
  }
}

#' @export
as.matrix.gpu_matrix <- function(x, ...) {
  refuse_base_caller(x)
  cells <- download(x)
  dim(cells) <- dim(x)
  dimnames(cells) <- dimnames(x)
  for (name in c("scaled:center", "scaled:scale")) attr(cells, name) <- attr(x, name)
  cells
}

# The functions refused here would go on as if they had been given a vector.
#' @export
as.vector.gpu_matrix <- function(x, mode = "any") {
  refuse_inside(list(outer = base::outer), x)
  as.vector(download(x), mode)
}

#' @export
as.double.gpu_matrix <- function(x, ...) {
  if (ncol(x) > 1) refuse_inside(list(xy.coords = grDevices::xy.coords), x)
  native_download(x)
}

#' @export
as.integer.gpu_matrix <- function(x, ...) as.integer(native_download(x))

#' @export
as.logical.gpu_matrix <- function(x, ...) as.logical(native_download(x))

#' @export
as.data.frame.gpu_matrix <- function(x, ...) as.data.frame(as.matrix(x), ...)

#' @export
dim.gpu_matrix <- function(x) native_describe(x)[1:2]

#' @export
length.gpu_matrix <- function(x) prod(native_describe(x)[1:2])

#' @export
dimnames.gpu_matrix <- function(x) native_labels(x)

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
`names<-.gpu_matrix` <- function(x, value) if (is.null(value)) x else unsupported(x)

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

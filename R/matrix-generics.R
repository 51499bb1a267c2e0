# What lets one method serve a gpu_matrix, a tracked value and their ordinary companions.

#' @exportClass gpugp_value
setClass("gpugp_value", methods::representation("VIRTUAL"))

is_value <- function(x) isS4(x) && inherits(x, "gpugp_value")

any_of <- function(test, arguments) {
  for (argument in arguments) {
    if (test(argument)) {
      return(TRUE)
    }
  }
  FALSE
}

# Sets a method for every case in which one of `arguments` has the class. Naming each case leaves
# R no ambiguity to report.
set_methods <- function(generic, arguments, definition, class = "gpugp_value") {
  choices <- c("ANY", if (class == "gpu_tracked") "gpu_matrix", class)
  cases <- as.matrix(expand.grid(rep(list(choices), length(arguments))))
  for (k in seq_len(nrow(cases))) {
    signature <- stats::setNames(cases[k, ], arguments)
    if (class %in% signature) setMethod(generic, signature, definition, where = topenv())
  }
}

# For the help pages: an alias for each method whose signature has one of the classes.
method_aliases <- function(classes) {
  aliases <- lapply(methods::getGenerics(topenv())@.Data, function(generic) {
    signatures <- strsplit(names(methods::findMethods(generic, where = topenv())), "#")
    own <- Filter(function(signature) any(classes %in% signature), signatures)
    vapply(own, function(signature) paste(c(generic, signature), collapse = ","), "")
  })
  paste0("\\alias{", gsub("%", "\\\\%", sort(unlist(aliases), method = "radix")), "-method}")
}

value_of <- function(x) if (isS4(x)) native_value_of(x, TRUE) else x

is_on_device <- function(x) isS4(x) && is_gpu_matrix(native_value_of(x, FALSE))

# Where the first argument that is on a device is, or NULL for the host.
device_place <- function(...) {
  for (x in list(...)) {
    if (is_on_device(x)) {
      return(place_of(value_of(x)))
    }
  }
  NULL
}

# x as a matrix at `place`, unless it is on a device already. A vector becomes a column.
matrix_at <- function(x, name, place) {
  if (is_tracked(x) && is_on_device(x)) {
    return(x)
  }
  reshaped(x, function(x) {
    if (is.null(place) && !is_gpu_matrix(x)) as_host_matrix(x, name) else as_operand(x, name, place)
  })
}

# The cells of x, repeated in column order to fill a matrix at `place`.
recycled <- function(x, name, dims, place) {
  reshaped(x, function(x) {
    if (is.null(place)) {
      return(array(as.vector(x), dims))
    }
    as_top(if (is_gpu_matrix(x)) x else as.vector(as_host_matrix(x, name)), dims, place)
  })
}

# The same, filled row by row.
recycled_by_row <- function(x, name, dims, place) t(recycled(x, name, rev(dims), place))

# The cells of something on a device, as a vector. Anything else stays as it is.
off_device <- function(x) if (is_on_device(x)) as.vector(x) else x

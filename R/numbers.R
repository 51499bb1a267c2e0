# What a number's class says about the numbers that it stores.

# These have arithmetic of their own, but only to carry an index along.
indexed_classes <- c("ts", "zoo", "yearmon", "yearqtr", "pseries", "pillar_num")

has_method <- function(x, generics) {
  for (class in class(x)) {
    for (generic in generics) {
      if (!is.null(utils::getS3method(generic, class, optional = TRUE))) {
        return(TRUE)
      }
    }
  }
  FALSE
}

# Takes something for which is.numeric() or is.logical() holds, and gives an object whose stored
# numbers are its values, with the same shape and names. A class that is only a label, such as that
# of I(), table() or poly(), stays on. One that can convert itself is converted. One that has units,
# or arithmetic that we would not follow, is refused.
plain_numbers <- function(x, name) {
  if (!is.object(x)) {
    return(x)
  }
  refuse <- function(...) bad_argument("`", name, "` is ", describe_type(x), ", ", ...)
  if (inherits(x, "units")) {
    refuse("whose unit would be lost. Choose one with units::set_units(), then use drop_units().")
  }
  # Without its package's methods, as after readRDS(), the bits would be read as a double's.
  if (inherits(x, "integer64") && !requireNamespace("bit64", quietly = TRUE)) {
    refuse("which needs the package bit64.")
  }
  if (inherits(x, indexed_classes) && !isS4(x)) {
    return(x)
  }
  if (!isS4(x) && has_method(x, c("as.double", "as.numeric"))) {
    numbers <- replace(as.double(x), as.vector(is.na(x)) & !is.na(as.double(x)), NA)
    return(structure(numbers, dim = dim(x), dimnames = dimnames(x), names = names(x)))
  }
  if (isS4(x) || has_method(x, c("Ops", "+"))) {
    refuse("which has arithmetic of its own. Give plain numbers, as from as.numeric().")
  }
  x
}

# unlist() would drop the class of each element, and keep what it stores.
flat_numbers <- function(x, name) {
  plain <- function(part) if (is.object(part)) check_numeric(part, name) else part
  unlist(if (is.list(x)) rapply(x, plain, how = "list") else plain(x))
}

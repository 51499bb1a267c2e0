# Checks of arguments that live on the host. Each returns its argument, in a plain form.

check_no_dots <- function(...) {
  if (...length() > 0) {
    names <- ...names()
    names <- names[!is.na(names) & nzchar(names)]
    if (length(names) > 0) bad_argument("there is no argument ", backquote(names), ".")
    bad_argument("there are ", ...length(), " more arguments than it takes.")
  }
}

describe_type <- function(x) {
  refuse_tracked(x)
  if (is.null(x)) {
    return("NULL")
  }
  type <- if (is.object(x)) class(x)[[1]] else typeof(x)
  paste0("of type ", type, if (is.vector(x)) paste(" and length", length(x)))
}

check_flag <- function(x, name) {
  if (!is.logical(x) || length(x) != 1 || is.na(x)) {
    bad_argument("`", name, "` must be TRUE or FALSE.")
  }
  x[[1]]
}

check_string <- function(x, name) {
  if (!is.character(x) || length(x) != 1 || is.na(x)) {
    bad_argument("`", name, "` must be one string, but it is ", describe_type(x), ".")
  }
  as.vector(x)
}

# As in match.arg(), a unique start of a choice will do.
check_choice <- function(x, name, choices) {
  found <- pmatch(check_string(x, name), choices)
  if (is.na(found)) {
    bad_argument(
      "`", name, "` is \"", x, "\", but it must be one of ", toString(dQuote(choices, FALSE)), "."
    )
  }
  choices[[found]]
}

# Raises for the first element at which `ok` is not TRUE.
check_each <- function(x, ok, name, must_be) {
  if (isTRUE(all(ok))) {
    return(x)
  }
  first <- which(!ok | is.na(ok))[[1]]
  position <- if (is.matrix(x)) arrayInd(first, dim(x)) else if (length(x) > 1) first
  text <- must_be_message(backquote(cell_label(name, position)), x[[first]], must_be)
  abort(c("out_of_range", "bad_argument"), text)
}

check_finite <- function(x, name) check_each(x, is.finite(x), name, "finite")

check_numeric <- function(x, name, lengths = NULL) {
  if (!is.numeric(x) && !(is.logical(x) && all(is.na(x)))) {
    if (length(x) > 1) refuse_written_values(x, name, "")
    bad_argument("`", name, "` must be numeric, but it is ", describe_type(x), ".")
  }
  x <- plain_numbers(x, name)
  if (!is.null(lengths) && !length(x) %in% lengths) {
    wanted <- paste(unique(lengths), collapse = " or ")
    bad_argument("`", name, "` has length ", length(x), ", but it must have length ", wanted, ".")
  }
  stats::setNames(as.double(x), names(x))
}

# By name if it has just these names, and otherwise as it stands.
in_order_of <- function(x, names) {
  given <- names(x)
  if (!is.null(given) && !identical(given, names) && setequal(given, names)) x[names] else x
}

check_positive <- function(x, name, lengths = 1) {
  x <- check_numeric(x, name, lengths)
  check_each(x, is.finite(x) & x > 0, name, "positive and finite")
}

check_non_negative <- function(x, name, lengths = 1) {
  x <- check_finite(check_numeric(x, name, lengths), name)
  check_each(x, x >= 0, name, "non-negative")
}

check_count <- function(x, name, most = .Machine$integer.max) {
  x <- check_numeric(x, name, 1)
  ok <- x >= 1 & x <= most & x == round(x)
  as.integer(check_each(x, ok, name, paste("a whole number from 1 to", most)))
}

check_format <- function(format, what) {
  if (!identical(format, 1L)) {
    bad_argument("this ", what, " was saved by a later version of gpugp. Update the package.")
  }
}

describe_shape <- function(dims) paste(dims, collapse = " x ")

# Raises a classed error whose message starts with the function that the user called.
abort <- function(kind, ..., fn = NULL, data = list()) {
  fn <- fn %||% entry_point(sys.nframe())
  fields <- c(list(message = paste0(fn, ": ", ...), call = NULL), data)
  stop(structure(fields, class = c(paste0("gpugp_", kind), "gpugp_error", "error", "condition")))
}

bad_argument <- function(...) abort("bad_argument", ...)

warn <- function(kind, ...) {
  text <- paste0(entry_point(sys.nframe()), ": ", ...)
  warning(warningCondition(text, class = c(paste0("gpugp_", kind), "gpugp_warning")))
}

# C++ calls this from inside the wrapper in the frame before.
stop_native <- function(kind, message) {
  wrapper <- sys.nframe() - 1
  abort(kind, message, fn = entry_point(wrapper))
}

# Follows the callers of a frame for as long as they are ours or base R's, and names the last of
# ours. Callers, unlike the stack, are not misled by arguments that are evaluated lazily.
entry_point <- function(frame) {
  package <- topenv()
  parents <- sys.parents()
  entry <- frame
  while (frame > 0) {
    home <- environment(sys.function(frame))
    if (identical(home, package)) entry <- frame
    inside <- is.null(home) || identical(topenv(home), package) || isBaseNamespace(topenv(home))
    if (!inside || parents[frame] >= frame) break
    frame <- parents[frame]
  }
  name_frame(entry)
}

name_frame <- function(frame) {
  generic <- get0(".Generic", sys.frame(frame), inherits = FALSE)
  if (is.character(generic)) {
    return(as.vector(generic))
  }
  package <- topenv()
  called <- sys.function(frame)
  exported <- Filter(
    function(name) identical(package[[name]], called), getNamespaceExports(package)
  )
  if (length(exported) > 0) {
    return(exported[[1]])
  }
  head <- sys.call(frame)[[1]]
  name <- if (is.name(head)) as.character(head) else "gpugp"
  if (startsWith(name, "objective_")) "gp_objective" else name
}

backquote <- function(names) paste0("`", names, "`", collapse = ", ")

cell_label <- function(name, position) {
  if (length(position) == 0) {
    return(name)
  }
  paste0(name, "[", toString(format(position, scientific = FALSE, trim = TRUE)), "]")
}

# The one wording for a value that fails a check, on the host or on the device.
must_be_message <- function(label, value, must_be) {
  paste0(label, " = ", format(value, digits = 15), ", but it must be ", must_be, "!")
}

# Raises an error again, with more to say.
stop_with_advice <- function(error, ...) {
  error$message <- paste(c(error$message, ...), collapse = " ")
  stop(error)
}

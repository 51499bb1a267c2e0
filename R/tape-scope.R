# Some of R's functions cannot dispatch on a tracked value, and would answer wrongly without a word.
# A function that names one, itself or through the user's other functions, runs as a copy in a scope
# that holds a stand-in. The user's own objects are left alone, and `<<-` passes through.

by_plain_value <- function(name) {
  test <- get(name, baseenv())
  function(x, ...) test(value_of(x), ...)
}

type_tests <- c(
  "is.matrix", "is.array", "is.numeric", "is.double", "is.vector", "is.atomic", "is.object", "isS4",
  "class", "inherits", "typeof", "mode", "storage.mode"
)

stand_ins <- c(sapply(type_tests, by_plain_value), list(
  tryCatch = function(expr, ...) tryCatch(noting_failures(expr), ...),
  try = function(expr, ...) try(noting_failures(expr), ...),
  det = function(x, ...) if (is_tracked(x)) tracked_det(x, ...) else det(x, ...)
))

# The function itself, if it needs no stand-in. `met` has the user's functions that are being
# copied, with their scopes, so that recursion ends.
in_scope <- function(fn, met = new.env()) {
  if (typeof(fn) != "closure" || isS4(fn) || isNamespace(environment(fn))) {
    return(fn)
  }
  for (own in met$functions) {
    if (identical(own$original, fn)) {
      return(own$copy)
    }
  }
  scope <- new.env(parent = environment(fn))
  copy <- `environment<-`(fn, scope)
  at <- length(met$functions) + 1
  met$functions[[at]] <- list(original = fn, copy = copy)
  names <- all.names(as.call(c(list(body(fn)), formals(fn))), unique = TRUE)
  for (name in setdiff(names, c(names(formals(fn)), "..."))) {
    found <- settled_function(name, environment(fn))
    if (is.null(found)) next
    is_replaced <- name %in% names(stand_ins) && identical(found, baseenv()[[name]])
    own <- if (is_replaced) stand_ins[[name]] else in_scope(found, met)
    if (!identical(own, found)) scope[[name]] <- own
  }
  if (length(scope) == 0) met$functions[[at]]$copy <- fn
  met$functions[[at]]$copy
}

# What a name means, if that is a function. An enclosing call's argument may be missing, or fail.
settled_function <- function(name, env) {
  found <- tryCatch(get0(name, env), error = function(error) NULL)
  if (is.function(found)) found
}

# An operation with no rule fails where plain R would not, so no handler of the user's may hide it.
noting_failures <- function(code) {
  tape <- session$tape
  withCallingHandlers(explaining_failures(code), gpugp_not_differentiable = function(error) {
    if (!is.null(tape)) assign("hidden_failure", error, tape)
  })
}

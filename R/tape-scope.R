# Much of R cannot dispatch on a tracked value. So the user's functions run as copies, each in a
# scope with stand-ins for what it names. Their own objects and the search path are left alone.

# The function to call in place of `fn`, while a tape is recording.
in_scope <- function(fn) {
  tape <- session$tape
  if (is.null(tape) || !is.function(fn)) {
    return(fn)
  }
  stand_in <- stand_in_for(fn)
  if (!is.null(stand_in) || !is_followed(fn)) {
    return(stand_in %||% fn)
  }
  if (is.null(tape$copies)) tape$copies <- utils::hashtab("address")
  utils::gethash(tape$copies, fn) %||% utils::sethash(tape$copies, fn, scoped_copy(fn, tape))
}

unfollowed_packages <- c(
  "base", "stats", "utils", "methods", "graphics", "grDevices", "tools", "parallel", "compiler",
  "gpugp"
)

# A function that was made inside a scope is there already.
is_followed <- function(fn) {
  if (typeof(fn) != "closure" || isS4(fn) || !is.null(attr(fn, "original"))) {
    return(FALSE)
  }
  env <- environment(fn)
  if (isNamespace(env)) !environmentName(env) %in% unfollowed_packages else !is_scoped(env)
}

is_scoped <- function(env) exists(".gpugp_scope", env)

# Nothing of a scope is kept between evaluations, so it cannot go stale.
scoped_copy <- function(fn, tape = NULL) {
  outline <- outline_of(fn)
  env <- environment(fn)
  scope <- new.env(parent = env)
  # R looks for a generic's methods from where it was called.
  methods <- if (!is.null(tape)) methods_in_sight(outline$called, env)
  functions <- values_named(c(outline$free, methods), env, "function")
  if (!is.null(tape)) {
    append_to(tape, "followed", list(names = c(outline$names, methods), env = env))
  }
  # Other packages use eval() to reach their callers' frames.
  if (isNamespace(env)) functions$eval <- NULL
  for (name in names(functions)[lengths(functions) > 0]) {
    bind_in_scope(name, functions[[name]], scope, env)
  }
  copy <- outline$template
  environment(copy) <- `attr<-`(with_variables_in_sight(scope, env), "scope_of", env)
  scope$.gpugp_scope <- TRUE
  attributes(copy) <- attributes(fn)
  copy
}

bind_in_scope <- function(name, fn, scope, env) {
  stand_in <- stand_in_for(fn)
  if (!is.null(stand_in)) {
    scope[[name]] <- stand_in
  } else if (is_followed(fn)) {
    pass_through(name, scope, env, "function")
  }
}

# The functions from `env` up to its top that are named like methods of these `generics`.
methods_in_sight <- function(generics, env) {
  top <- topenv(env)
  names <- names(env)
  while (!identical(env, top) && !identical(env, emptyenv())) {
    env <- parent.env(env)
    names <- c(names, names(env))
  }
  names <- names[grepl(".", names, fixed = TRUE, useBytes = TRUE)]
  is_method <- logical(length(names))
  for (start in if (length(names) > 0) paste0(generics, ".")) {
    is_method <- is_method | startsWith(names, start)
  }
  names[is_method]
}

# A variable may share its name with a function, as `beta` and `c` often do.
with_variables_in_sight <- function(scope, env) {
  values <- values_named(names(scope), env, "any")
  for (name in names(values)) {
    if (is.function(values[[name]])) next
    scope <- new.env(parent = scope)
    pass_through(name, scope, env, "any")
  }
  scope
}

# A binding that reads the user's own each time, and lets `<<-` reach it.
pass_through <- function(name, scope, env, mode) {
  force(env)
  force(mode)
  makeActiveBinding(name, env = scope, function(value) {
    if (missing(value)) {
      in_scope(get(name, env, mode = mode))
    } else {
      assign(name, value, env, inherits = TRUE)
    }
  })
}

# An enclosing call's argument may fail when it is forced.
values_named <- function(names, env, mode) {
  read <- function(names) mget(names, env, mode, list(NULL), TRUE)
  tryCatch(read(names), error = function(error) {
    read_one <- function(name) tryCatch(read(name)[[1]], error = function(error) NULL)
    sapply(names, read_one, simplify = FALSE)
  })
}

most_outlines <- 500

# The rewritten `template` of a function, the `names` that it may read, those of them that are
# `free`, and the generics that it may have `called`. They depend on its code alone.
outline_of <- function(fn) {
  if (is.null(session$outlines) || utils::numhash(session$outlines) > most_outlines) {
    session$outlines <- utils::hashtab("address")
  }
  code <- body(fn)
  outline <- utils::gethash(session$outlines, code)
  if (is.null(outline) || !identical(outline$formals, formals(fn))) {
    own <- rewritten(call("function", formals(fn), code))
    names <- setdiff(own$names, names(formals(fn)))
    names <- names[!grepl("^[.][.][0-9]+$", names, useBytes = TRUE)]
    outline <- utils::sethash(session$outlines, code, list(
      formals = formals(fn), template = eval(own$code, baseenv()), names = names,
      free = setdiff(names, own$locals), called = c(all.names(code, unique = TRUE), "Ops", "Math")
    ))
  }
  outline
}

# An operation with no rule fails where plain R would not, so no handler of the user's may hide it.
noting_failures <- function(code) {
  tape <- session$tape
  withCallingHandlers(explaining_failures(code), gpugp_not_differentiable = function(error) {
    if (!is.null(tape)) assign("hidden_failure", error, tape)
  })
}

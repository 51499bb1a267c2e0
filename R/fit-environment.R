# A formula's environment can hold far more than the formula needs, and would be saved with the fit.

# Like all.vars(), without the names that follow `$`, `@` or `::`.
variable_names <- function(expression) {
  found <- character()
  # A formula is as deep as it is long, so this keeps a stack of its own.
  waiting <- list(expression)
  while (length(waiting) > 0) {
    last <- length(waiting)
    if (is.name(waiting[[last]])) found[[length(found) + 1]] <- as.character(waiting[[last]])
    parts <- if (is.call(waiting[[last]])) value_arguments(waiting[[last]])
    waiting <- c(waiting[-last], rev(parts))
  }
  setdiff(found, "")
}

value_arguments <- function(call) {
  operator <- if (is.name(call[[1]])) as.character(call[[1]]) else ""
  parts <- as.list(unclass(call))[-1]
  if (operator %in% c("$", "@")) parts[1] else if (!operator %in% c("::", ":::")) parts
}

# Where a name is bound, unless that is in a package, which needs no saving.
own_binding <- function(name, env) {
  while (!isNamespace(env) && !identical(env, baseenv()) && !identical(env, emptyenv())) {
    if (exists(name, env, inherits = FALSE)) {
      return(env)
    }
    if (identical(env, globalenv())) break
    env <- parent.env(env)
  }
  NULL
}

# A copy of the named variables alone. Functions among them get small environments in turn.
small_environment <- function(names, env, enclosing = list()) {
  top <- topenv(env, NULL)
  small <- new.env(parent = if (isNamespace(top)) top else globalenv())
  for (name in unique(names)) {
    home <- own_binding(name, env)
    # An argument that was never given has no value to copy.
    value <- if (!is.null(home)) tryCatch(list(get(name, home)), error = function(e) NULL)
    if (is.null(value) || identical(value[[1]], sphere)) next
    small[[name]] <- small_value(value[[1]], enclosing)
  }
  small
}

small_value <- function(value, enclosing) {
  if (typeof(value) != "closure" || isNamespace(environment(value))) {
    return(value)
  }
  for (outer in enclosing) {
    if (identical(outer$original, value)) {
      return(outer$copy)
    }
  }
  copy <- utils::removeSource(value)
  environment(copy) <- holder <- new.env()
  used <- unlist(lapply(c(as.list(formals(value)), body(value)), all.names))
  parent.env(holder) <- small_environment(
    setdiff(used, names(formals(value))), environment(value),
    c(enclosing, list(list(original = value, copy = copy)))
  )
  copy
}

# sphere() works in a formula even if gpugp is not attached.
with_sphere <- function(env) {
  is_visible <- exists("sphere", env, mode = "function")
  if (is_visible) env else list2env(list(sphere = sphere), parent = env)
}

# The trend may have been written somewhere else than the formula.
with_trend_variables <- function(env, trend, taken) {
  extended <- new.env(parent = env)
  for (name in setdiff(all.names(trend), taken)) {
    home <- own_binding(name, environment(trend) %||% env)
    if (!is.null(home) && !identical(home, own_binding(name, env))) extended[[name]] <- home[[name]]
  }
  extended
}

# do.call() puts values in a call, and with them their environments.
small_call <- function(call) {
  if (is.function(call[[1]])) call[[1]] <- quote(gpugp::gp_fit)
  for (name in intersect(c("formula", "trend", "random", "dispersion"), names(call))) {
    if (inherits(call[[name]], "formula")) attributes(call[[name]]) <- NULL
  }
  call
}

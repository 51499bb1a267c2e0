# A formula's environment can hold far more than the formula needs, and would be saved with the fit.

# Where a name is bound, unless that is in a package, which needs no saving.
own_binding <- function(name, env, mode = "any") {
  while (!isNamespace(env) && !identical(env, baseenv()) && !identical(env, emptyenv())) {
    # An argument that was never given has no mode.
    if (isTRUE(try(exists(name, env, mode = mode, inherits = FALSE), silent = TRUE))) {
      return(env)
    }
    if (identical(env, globalenv())) break
    env <- parent.env(env)
  }
  NULL
}

# A copy of the variables that are used, as outside_uses() lists them. Functions among them get
# small environments in turn.
small_environment <- function(uses, env, enclosing = list()) {
  top <- topenv(env, NULL)
  functions <- new.env(parent = if (isNamespace(top)) top else globalenv())
  small <- new.env(parent = functions)
  is_dots <- grepl("^[.][.]([.]|[0-9]+)$", names(uses))
  # Dots hold the environments that their arguments came from, so they are made again from values.
  for (home in if (any(is_dots)) c(own_binding("...", env))) {
    values <- small_parts(eval(quote(list(...)), home), enclosing)
    small <- do.call(
      `environment<-`(function(...) environment(), functions), values, envir = baseenv()
    )
  }
  copy <- function(name, mode, uses, into) {
    home <- own_binding(name, env, mode)
    # An argument that was never given has no value to copy.
    value <- if (!is.null(home)) {
      tryCatch(list(used_part(get(name, home), name, uses, env)), error = function(e) NULL)
    }
    if (!is.null(value) && !identical(value[[1]], sphere)) {
      into[[name]] <- small_parts(value[[1]], enclosing)
    }
  }
  for (name in names(uses)[!is_dots]) {
    is_call <- vapply(uses[[name]], is.character, NA)
    if (!all(is_call)) copy(name, "any", uses[[name]][!is_call], small)
    if (any(is_call) && !is.function(small[[name]])) copy(name, "function", list(NULL), functions)
  }
  small
}

small_parts <- function(value, enclosing = list()) {
  if (!is.list(value) || isS4(value) || is.data.frame(value)) {
    return(small_value(value, enclosing))
  }
  `attributes<-`(lapply(unclass(value), small_parts, enclosing), attributes(value))
}

# A generic would bring along every method that this session has for it.
without_generic <- function(value) {
  is_ours <- isS4(value) && inherits(value, "standardGeneric") &&
    identical(value, get0(value@generic, topenv(), inherits = FALSE))
  if (is_ours) getExportedValue(value@package, value@generic) else value
}

small_value <- function(value, enclosing = list()) {
  value <- without_generic(value)
  is_formula <- inherits(value, "formula") && is.environment(environment(value))
  if (!(is_formula || typeof(value) == "closure") || isNamespace(environment(value)) ||
    isS4(value)) {
    return(without_source(value))
  }
  for (outer in enclosing) {
    if (identical(outer$original, value)) {
      return(outer$copy)
    }
  }
  copy <- without_source(value)
  environment(copy) <- holder <- new.env()
  code <- if (is_formula) as.call(as.list(value)) else call("function", formals(value), body(value))
  parent.env(holder) <- small_environment(
    outside_uses(code), environment(value), c(enclosing, list(list(original = value, copy = copy)))
  )
  copy
}

# Code that was parsed with keep.source holds the whole file that it came from.
without_source <- function(code) {
  if (typeof(code) == "closure" && !isNamespace(environment(code)) && !isS4(code)) {
    parts <- lapply(c(formals(code), list(body(code))), without_source)
    kept <- attributes(code)[names(attributes(code)) != "srcref"]
    return(`attributes<-`(as.function(parts, environment(code)), kept))
  }
  if (!is.call(code) || !any(c("function", "{") %in% all.names(code))) {
    return(code)
  }
  parts <- lapply(as.list(code), without_source)
  if (called_name(code) == "function") {
    parts <- list(parts[[1]], as.pairlist(lapply(parts[[2]], without_source)), parts[[3]], NULL)
  }
  kept <- attributes(code)[!names(attributes(code)) %in% c("srcref", "srcfile", "wholeSrcref")]
  `attributes<-`(as.call(parts), kept)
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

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

# How code uses the names that it has not bound itself. For each use, the `name`, and the `part` of
# it that is used: "" for all of it, "(" for a function to call, or else "$" and a field.
outside_uses <- function(code) {
  found <- new.env()
  note <- function(name, part, bound) {
    name <- as.character(name)
    if (nzchar(name) && !name %in% bound) found$uses <- rbind(found$uses, c(name, part))
  }
  # Gives the names that are sure to be bound afterwards.
  walk <- function(code, bound) {
    if (is.name(code)) note(code, "", bound)
    if (!is.call(code)) {
      return(bound)
    }
    head <- code[[1]]
    parts <- as.list(code)[-1]
    # A call looks past a local variable that is no function.
    if (is.name(head)) note(head, "(", NULL) else walk(head, bound)
    each <- function(parts, bound) for (k in seq_along(parts)) walk(parts[[k]], bound)
    switch(if (is.name(head)) as.character(head) else "",
      `{` = return(Reduce(function(bound, part) walk(part, bound), parts, bound)),
      `function` = each(c(as.list(parts[[1]]), parts[2]), c(bound, names(parts[[1]]))),
      `for` = walk(parts[[3]], c(walk(parts[[2]], bound), as.character(parts[[1]]))),
      `=` = ,
      `<-` = {
        walk(parts[[2]], bound)
        if (!is.call(parts[[1]])) {
          return(c(bound, as.character(parts[[1]])))
        }
        if (is.name(parts[[1]][[1]])) note(paste0(parts[[1]][[1]], "<-"), "(", NULL)
        walk(parts[[1]], bound)
      },
      `[[` = ,
      `$` = {
        is_field <- is.name(parts[[1]]) && length(parts) == 2 &&
          (identical(head, quote(`$`)) || is.character(parts[[2]]))
        if (is_field) note(parts[[1]], paste0("$", parts[[2]]), bound)
        if (!is_field) each(if (identical(head, quote(`$`))) parts[1] else parts, bound)
      },
      `@` = each(parts[1], bound),
      `::` = ,
      `:::` = NULL,
      each(parts, bound)
    )
    bound
  }
  walk(code, character())
  uses <- unique(found$uses %||% matrix("", 0, 2))
  split(uses[, 2], uses[, 1])
}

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

# A copy of the variables that are used, as outside_uses() lists them or else by their names alone.
# Functions among them get small environments in turn.
small_environment <- function(uses, env, enclosing = list()) {
  if (is.character(uses)) uses <- stats::setNames(as.list(character(length(uses))), uses)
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
  copy <- function(name, mode, parts, into) {
    home <- own_binding(name, env, mode)
    # An argument that was never given has no value to copy.
    value <- if (!is.null(home)) {
      tryCatch(list(used_part(name, home, parts)), error = function(e) NULL)
    }
    if (!is.null(value) && !identical(value[[1]], sphere)) {
      into[[name]] <- small_parts(value[[1]], enclosing)
    }
  }
  for (name in unique(names(uses)[!is_dots])) {
    parts <- setdiff(uses[[name]], "(")
    if (length(parts) > 0) copy(name, "any", parts, small)
    if ("(" %in% uses[[name]] && !is.function(small[[name]])) copy(name, "function", "", functions)
  }
  small
}

# Of a list or an environment whose fields alone are used, only those.
used_part <- function(name, home, parts) {
  value <- get(name, home)
  fields <- substring(parts, 2)
  if (!all(nzchar(parts)) || !(is.list(value) || is.environment(value))) {
    return(value)
  }
  lapply(stats::setNames(nm = fields), function(field) eval(call("$", quote(value), field)))
}

small_parts <- function(value, enclosing) {
  if (!is.list(value) || is.object(value)) {
    return(small_value(value, enclosing))
  }
  value[] <- lapply(value, small_parts, enclosing)
  value
}

small_value <- function(value, enclosing = list()) {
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
  parent.env(holder) <- small_environment(
    outside_uses(call("function", formals(value), body(value))), environment(value),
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

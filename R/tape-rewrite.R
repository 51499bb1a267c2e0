# What no scope can reach is rewritten in a copy of the user's code: assignment into a plain vector,
# `for`, UseMethod(), names with `::`, and calls of a function that is not known until it is called.

quoting_functions <- c("quote", "bquote", "substitute", "expression", "alist", "~")
arithmetic_operators <- c("+", "-", "*", "/", "^", "%%", "%/%", "%*%")
assignment_operators <- c("<-", "=", "<<-")

# These need no stand-in, and are too common to look up.
syntax_names <- c(
  arithmetic_operators, assignment_operators, "{", "(", "if", "for", "while", "repeat", "break",
  "next", "function", "return", "[", "[[", "[<-", "[[<-", "$", "$<-", "@", "::", ":::", "!",
  "&", "|", "&&", "||", "==", "!=", "<", ">", "<=", ">=", "~", "..."
)

own_call <- function(name, ...) as.call(list(call(":::", quote(gpugp), as.name(name)), ...))

# Gives the new `code`, the `names` and strings in it, and the `locals` among them. A function whose
# name is `dynamic`, by default a local one, is looked up as it is called.
rewritten <- function(code, is_dynamic = NULL) {
  if (is.null(is_dynamic)) {
    locals <- rewritten(code, function(name) FALSE)$locals
    is_dynamic <- function(name) name %in% locals
  }
  found <- list2env(list(is_dynamic = is_dynamic, names = all.names(code, unique = TRUE)))
  code <- rewrite(code, found)
  list(code = code, names = setdiff(found$names, c(syntax_names, "")), locals = found$locals)
}

rewrite <- function(code, found) {
  if (is.character(code)) found$names <- c(found$names, code[nchar(code, "bytes") %in% 1:99])
  if (!is.call(code)) {
    return(code)
  }
  name <- if (is.name(code[[1]])) as.character(code[[1]]) else ""
  if (name %in% quoting_functions) {
    return(code)
  }
  if (name %in% arithmetic_operators && length(code) == 3) {
    return(rewrite_chain(code, found))
  }
  switch(EXPR = name,
    `::` = ,
    `:::` = own_call("in_scope", code),
    `function` = rewrite_function(code, found),
    `<-` = ,
    `=` = ,
    `<<-` = rewrite_assignment(code, found),
    `for` = {
      found$locals <- c(found$locals, as.character(code[[2]]))
      code <- rewrite_arguments(code, found)
      `[[<-`(code, 3, own_call("loop_items", code[[3]]))
    },
    UseMethod = if (length(code) == 2 && !is.null(found$first)) {
      `[[<-`(code, 3, own_call("value_of", found$first))
    } else {
      code
    },
    rewrite_head(rewrite_arguments(code, found), name, found)
  )
}

rewrite_arguments <- function(code, found, at = seq_along(code)[-1]) {
  for (k in at) {
    if (is.call(code[[k]]) || is.character(code[[k]])) code[[k]] <- rewrite(code[[k]], found)
  }
  code
}

rewrite_head <- function(code, name, found) {
  if (name == "") {
    head <- rewrite(code[[1]], found)
    code[[1]] <- if (called_name(code[[1]]) == "::") head else own_call("in_scope", head)
  } else if (!name %in% syntax_names && found$is_dynamic(name)) {
    code[[1]] <- own_call("function_named", name)
  }
  code
}

# A long sum is as deep as it is long, on its left.
rewrite_chain <- function(code, found) {
  links <- list()
  while (called_name(code) %in% arithmetic_operators && length(code) == 3) {
    links[[length(links) + 1]] <- code
    code <- code[[2]]
  }
  code <- rewrite(code, found)
  for (link in rev(links)) code <- as.call(list(link[[1]], code, rewrite(link[[3]], found)))
  code
}

rewrite_function <- function(code, found) {
  outer <- found$first
  on.exit(found$first <- outer)
  arguments <- as.list(code[[2]])
  found$first <- if (length(arguments) > 0 && names(arguments)[[1]] != "...") {
    as.name(names(arguments)[[1]])
  }
  found$locals <- c(found$locals, names(arguments))
  if (length(arguments) > 0) {
    found$names <- c(found$names, all.names(as.expression(arguments), unique = TRUE))
    code[[2]] <- as.pairlist(rewrite_arguments(arguments, found, seq_along(arguments)))
  }
  rewrite_arguments(code, found, 3)
}

# R evaluates the value before it looks at the target, so that is the moment to make the target
# tracked. A stand-in for `[<-` would copy the vector every time.
rewrite_assignment <- function(code, found) {
  is_definition <- called_name(code[[3]]) == "function"
  code <- rewrite_arguments(code, found, 3)
  if (!is.call(code[[2]])) {
    if (!is_definition) found$locals <- c(found$locals, as.character(code[[2]]))
    return(code)
  }
  target <- code[[2]] <- rewrite_target(code[[2]], found)
  if (!called_name(target) %in% c("[", "[[")) {
    return(code)
  }
  is_outer <- identical(code[[1]], quote(`<<-`))
  whole <- target[[2]]
  read <- if (is_outer) read_outside(whole) else whole
  set_to <- function(value) call(if (is_outer) "<<-" else "<-", whole, value)
  demotion <- if (is_outer || is.call(whole)) set_to(own_call("gpu_constant", read))
  promotion <- set_to(own_call("promoted", read, demotion))
  `[[<-`(code, 3, own_call("assignable", code[[3]], read, promotion, called_name(target)))
}

rewrite_target <- function(target, found) {
  if (!is.call(target) || length(target) < 2) {
    return(target)
  }
  if (called_name(target[[1]]) == "::" && identical(target[[1]][[2]], quote(base))) {
    target[[1]] <- target[[1]][[3]]
  }
  found$names <- c(found$names, paste0(called_name(target), "<-"))
  target[[2]] <- rewrite_target(target[[2]], found)
  target
}

read_outside <- function(target) {
  if (is.call(target)) {
    return(`[[<-`(target, 2, read_outside(target[[2]])))
  }
  own_call("outer_variable", as.character(target))
}

# The code as the user wrote it, for messages.
unwritten <- function(code) {
  if (!is.call(code)) {
    return(code)
  }
  if (called_name(code[[1]]) == ":::" && identical(code[[1]][[2]], quote(gpugp))) {
    is_named <- identical(code[[1]][[3]], quote(function_named))
    return(if (is_named) as.name(code[[2]]) else unwritten(code[[2]]))
  }
  for (k in seq_along(code)) if (is.call(code[[k]])) code[[k]] <- unwritten(code[[k]])
  code
}

# What the rewritten code calls -------------------------------------------------------------------

function_named <- function(name) in_scope(get(name, parent.frame(), mode = "function"))

outer_variable <- function(name) get(name, parent.env(parent.frame()))

loop_items <- function(x) if (is_tracked(x)) as.list(x) else x

assignable <- function(value, target, promotion, operator) {
  if (isS4(value) && is_tracked(value) && !isS4(target)) {
    locate_inputs(list(value))
    if (is.numeric(target) || is.logical(target) || (is.null(target) && operator == "[")) {
      force(promotion)
    } else if (operator == "[" && is.list(target) && !is.data.frame(target)) {
      return(as.list(value))
    }
  }
  value
}

# A variable that may outlive the evaluation is made plain again when that ends.
promoted <- function(x, demotion) {
  if (!is.null(substitute(demotion))) {
    append_to(session$tape, "demotions", function() try(demotion, silent = TRUE))
  }
  add_step(check_constants(list(x = x))$x + 0)
}

# Which variables some code uses, and which parts of them.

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

# The name of the function that `code` calls, without any package, or "".
called_name <- function(code) {
  head <- if (is.call(code)) code[[1]]
  if (is.call(head) && identical(head[[1]], quote(`::`))) head <- head[[3]]
  if (is.name(head)) as.character(head) else ""
}

value_arguments <- function(call) {
  parts <- as.list(unclass(call))[-1]
  if (called_name(call) %in% c("$", "@")) {
    parts[1]
  } else if (!called_name(call) %in% c("::", ":::")) {
    parts
  }
}

is_extraction <- function(code) called_name(code) %in% c("$", "[[", "[") && length(code) > 2

steady_functions <- c(
  "(", ":", "+", "-", "*", "!", "&", "|", "==", "!=", "<", ">", "<=", ">=", "%in%", "$", "[", "[[",
  "c", "which", "is.na", "seq_len", "length", "nrow", "ncol", "names", "paste0"
)

# Whether an index is the same whenever it is evaluated.
is_steady <- function(index, varying) {
  names <- all.vars(index)
  !any(names %in% varying) && all(all.names(index) %in% c(names, steady_functions))
}

# For each name that the code has not bound itself, a list of its uses. A use is the name, a chain
# of extractions from it such as `a$b[, 2]`, or "(" for a function to call. An index that depends on
# a `varying` name could pick any part, and so ends the chain.
outside_uses <- function(code, varying = character()) {
  found <- new.env()
  note <- function(name, use, bound) {
    name <- as.character(name)
    if (nzchar(name) && !name %in% bound) found[[name]] <- unique(c(found[[name]], list(use)))
  }
  each <- function(parts, bound) for (k in seq_along(parts)) walk(parts[[k]], bound)
  assigned <- assigned_names(code)
  walk_extraction <- function(code, bound) {
    use <- code
    while (is_extraction(code)) {
      indices <- value_arguments(code)[-1]
      each(indices, bound)
      code <- code[[2]]
      if (!all(vapply(indices, is_steady, NA, c(bound, assigned, varying)))) use <- code
    }
    if (is.name(code)) note(code, use, bound) else walk(code, bound)
  }
  # Gives the names that are sure to be bound afterwards.
  walk <- function(code, bound) {
    # A long sum is as deep as it is long, on its left.
    while (called_name(code) %in% c("+", "-", "*", "/", "&", "|") && length(code) == 3) {
      note(called_name(code), "(", NULL)
      walk(code[[3]], bound)
      code <- code[[2]]
    }
    if (is.name(code)) note(code, code, bound)
    if (!is.call(code)) {
      return(bound)
    }
    head <- code[[1]]
    parts <- as.list(code)[-1]
    # A call looks past a local variable that is no function.
    if (is.name(head)) note(head, "(", NULL) else walk(head, bound)
    switch(if (is_extraction(code)) "extraction" else called_name(code),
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
      extraction = walk_extraction(code, bound),
      with = each(c(with_as_extraction(parts), parts[-1]), bound),
      `@` = each(parts[1], bound),
      `::` = ,
      `:::` = NULL,
      each(parts, bound)
    )
    bound
  }
  walk(code, character())
  as.list(found, all.names = TRUE, sorted = TRUE)
}

# Any name that a branch of the code may assign to.
assigned_names <- function(code) {
  if (!is.call(code) || !any(c("<-", "=", "<<-") %in% all.names(code))) {
    return(character())
  }
  own <- if (called_name(code) %in% c("<-", "=", "<<-")) all.vars(code[[2]])
  c(own, unlist(lapply(as.list(code), assigned_names)))
}

# with(a, b + c) can use no more of `a` than a[c("b", "c")].
with_as_extraction <- function(parts) {
  is_plain <- length(parts) == 2 && is.null(names(parts))
  if (is_plain) list(call("[", parts[[1]], unique(all.names(parts[[2]])))) else parts[1]
}

# A `value` with nothing in it but what these uses of its `name` give. Indices are found in `env`.
used_part <- function(value, name, uses, env) {
  results <- function(value) {
    lapply(uses, evaluate_again, stats::setNames(list(value), name), env)
  }
  if (!all(vapply(uses, is_extraction, NA))) {
    return(value)
  }
  part <- tryCatch(
    along_paths(value, lapply(uses, extraction_steps, env)),
    error = function(error) value
  )
  # A class may extract in a way of its own.
  is_faithful <- is.environment(value) || identical(results(part), results(value))
  if (is_faithful) part else value
}

# From the inside out, each is a list of indices, with TRUE for one that was left empty.
extraction_steps <- function(use, env) {
  if (!is_extraction(use)) {
    return(list())
  }
  indices <- as.list(use)[-(1:2)]
  indices[c("drop", "exact")] <- NULL
  indices <- lapply(seq_along(indices), function(k) {
    if (called_name(use) == "$") {
      return(as.character(indices[[k]]))
    }
    if (identical(unname(indices[k]), unname(alist(, )[1]))) {
      TRUE
    } else {
      eval(indices[[k]], env)
    }
  })
  c(extraction_steps(use[[2]], env), list(structure(indices, operator = called_name(use))))
}

along_paths <- function(value, paths) {
  # d[rows, ]$x uses one column.
  is_rows <- function(path) length(path) > 1 && length(path[[1]]) == 2 && isTRUE(path[[1]][[2]])
  if (is.data.frame(value)) {
    paths <- lapply(paths, function(path) if (is_rows(path)) path[-1] else path)
  }
  if (any(lengths(paths) == 0) || isS4(value)) {
    return(value)
  }
  steps <- lapply(paths, `[[`, 1)
  if (is.environment(value)) {
    fields <- unlist(steps)
    value <- mget(fields[vapply(fields, exists, NA, value, inherits = FALSE)], value)
  }
  if (is.list(value)) used_elements(value, paths) else used_cells(value, steps)
}

used_elements <- function(value, paths) {
  positions <- stats::setNames(seq_along(value), names(value))
  steps <- lapply(paths, `[[`, 1)
  indices <- lapply(steps, function(step) step[[length(step)]])
  at <- Map(steps, indices, f = function(step, index) {
    if (attr(step, "operator") == "$") pmatch(index, names(value)) else positions[index]
  })
  rest <- Map(steps, paths, f = function(step, path) if (attr(step, "operator") != "[") path[-1])
  is_used <- positions %in% unlist(at)
  part <- lapply(unname(positions), function(k) {
    own <- rest[vapply(at, function(found) k %in% found, NA)]
    if (length(own) > 0) {
      along_paths(.subset2(value, k), own)
    } else if (is.data.frame(value)) {
      logical(nrow(value))
    }
  })
  if (!is.null(names(value))) names(part) <- ifelse(is_used, names(value), paste0("V", positions))
  if (all(vapply(indices, is.character, NA))) part <- part[is_used]
  if (!is.data.frame(value)) {
    return(part)
  }
  structure(part, class = "data.frame", row.names = attr(value, "row.names"))
}

used_cells <- function(value, steps) {
  is_used <- structure(logical(length(value)), dim = dim(value), dimnames = dimnames(value))
  if (!is.array(value)) names(is_used) <- names(value)
  for (step in steps) is_used <- do.call(`[<-`, c(list(is_used), step, list(value = TRUE)))
  value[!is_used] <- NA
  if (!is.array(value) && !is.null(names(value))) names(value)[!is_used] <- ""
  for (k in which(lengths(dimnames(value)) > 0)) dimnames(value)[[k]][!apply(is_used, k, any)] <- ""
  value
}

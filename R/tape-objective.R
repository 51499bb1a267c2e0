#' @rdname gpu_gradient
#' @export
gpu_objective <- function(fn, par, ...) program_objective(program_state(fn, par, list(...)))

program_state <- function(fn, par, arguments) {
  par <- check_parameters(par)
  start <- flatten(par)
  names(start) <- flat_names(par)
  state <- list2env(parent = emptyenv(), list(
    format = 2L, program = new_program(check_function(fn, "fn"), arguments), start = start,
    shape = map_parameters(par, function(x, k) own_handle(x))
  ))
  first <- evaluate_program(state, check_finite(start, "par"))
  if (!is.null(first$error)) stop(first$error)
  state$failure_value <- first$value + 100 * (abs(first$value) + 1)
  state
}

# Here the function follows its own environment. What is saved is a copy, with the values that it
# uses at that time.
new_program <- function(fn, arguments) {
  given <- list(fn = fn, arguments = arguments)
  program <- new_workspace()
  list2env(
    list(given = given, to_save = function() small_parts(given)), native_workspace_content(program)
  )
  program
}

# Format 1 held the function and its arguments as they were.
program_of <- function(state) {
  content <- native_workspace_content(state$program)
  found <- if (identical(state$format, 1L)) state else content$given %||% content$to_save
  if (!is.function(found$fn)) stop_damaged("objective", "it has no function.")
  found
}

# Saved objectives hold these closures as they are, so what they call must keep its name.
program_objective <- function(state) {
  force(state)
  list(
    par = state$start,
    fn = function(par) program_value(state, par),
    gr = function(par) program_gradient(state, par),
    he = function(par) program_hessian(state, par),
    unpack = function(par) program_parameters(state, par)
  )
}

flatten <- function(par) unlist(lapply(parameter_list(par), as.double), use.names = FALSE)

# As unlist() names them.
flat_names <- function(par) {
  blanks <- map_parameters(par, function(x, k) stats::setNames(logical(length(x)), names(x)))
  if (!is.list(par) && is.null(names(par))) blanks <- list(par = blanks)
  make.unique(names(unlist(blanks)) %||% character())
}

check_flat <- function(state, par) {
  if (!identical(state$format, 2L)) check_format(state$format, "objective")
  is_ready <- is.double(par) && !is.object(par) && length(par) == length(state$start) &&
    (is.null(names(par)) || identical(names(par), names(state$start)))
  if (is_ready) {
    # A copy, since optimisers in C may change their vector in place.
    return(as.vector(par) + 0)
  }
  par <- check_numeric(par, "par", length(state$start))
  unname(in_order_of(par, names(state$start)))
}

program_parameters <- function(state, par) {
  par <- check_flat(state, par)
  if (is.numeric(state$shape)) {
    return(`attributes<-`(par, attributes(state$shape)))
  }
  counts <- vapply(parameter_list(state$shape), length, 0)
  map_parameters(state$shape, function(x, k) {
    cells <- par[sum(counts[seq_len(k - 1)]) + seq_len(counts[[k]])]
    if (!is_gpu_matrix(x)) {
      return(replace(x, seq_along(x), cells))
    }
    upload(matrix(cells, nrow(x), ncol(x), dimnames = dimnames(x)), place_of(x), gpu_view(x))
  })
}

# Whether an error comes from the parameters' values, and not from a mistake in the function.
is_bad_point <- function(error, tape) {
  inherits(error, c("gpugp_not_positive_definite", "gpugp_check_failed", "gpugp_out_of_range")) ||
    (inherits(error, "simpleError") && isTRUE(tape$compared_missing))
}

# Gives the error if the point is bad, and otherwise NULL.
attempt <- function(tape, code) {
  callCC(function(leave) {
    withCallingHandlers(code, error = function(error) if (is_bad_point(error, tape)) leave(error))
    NULL
  })
}

# What an objective remembers between calls, which is not saved.
memory_of <- function(state) {
  if (is.null(state$memory)) state$memory <- new_workspace()
  native_workspace_content(state$memory)
}

# The latest evaluation keeps its tape until its gradient is taken or the point moves.
evaluate_program <- function(state, par) {
  check_not_nested()
  flat <- check_flat(state, par)
  memory <- memory_of(state)
  if (identical(memory$latest$flat, flat) && is_still_true(memory$latest)) {
    return(memory$latest)
  }
  forget_latest(memory)
  tape <- new_tape()
  on.exit(if (is.null(memory$latest$tape)) release_tape(tape))
  parameters <- map_parameters(program_parameters(state, flat), function(x, k) {
    if (is_gpu_matrix(x)) on.exit(native_free(x))
    keep_on(tape, x)
  })
  program <- program_of(state)
  compute <- function(par) call_on(in_scope(program$fn), c(list(par), program$arguments))
  error <- attempt(tape, {
    record_on(tape, compute, parameters)
    if (!is.finite(tape$value)) {
      abort("check_failed", must_be_message("the value of `fn`", tape$value, "finite"))
    }
  })
  memory$latest <- list(
    flat = flat, error = error, value = tape$value, tape = if (is.null(error)) tape,
    is_tracked = !is.null(tape$output), followed = tape$followed,
    captured = captured_values(tape$followed), arguments = program$arguments
  )
  memory$latest
}

# The variables that these functions name, as they are now.
captured_values <- function(followed) {
  lapply(followed, function(own) values_named(own$names, own$env, "any"))
}

# Whether the function would see what it saw, as far as can be known.
is_still_true <- function(evaluation) {
  identical(captured_values(evaluation$followed), evaluation$captured, num.eq = FALSE) &&
    (isTRUE(evaluation$has_no_gradient) ||
      !(can_change(evaluation$captured) || can_change(evaluation$arguments)))
}

# These change in place, or lead to variables that no function names.
can_change <- function(x) {
  for (own in unclass(x)) {
    if (is.atomic(own) || is.null(own)) next
    is_open <- switch(typeof(own),
      list = inherits(own, "data.table") || can_change(own),
      closure = identical(own, get) || identical(own, get0) || identical(own, mget) ||
        identical(own, eval) || identical(own, getOption),
      builtin = ,
      special = FALSE,
      S4 = is.environment(own),
      TRUE
    )
    if (is_open) {
      return(TRUE)
    }
  }
  FALSE
}

forget_latest <- function(memory) {
  tape <- memory$latest$tape
  memory$latest <- NULL
  if (!is.null(tape)) release_tape(tape)
}

program_value <- function(state, par) {
  evaluation <- evaluate_program(state, par)
  if (is.null(evaluation$error)) evaluation$value else state$failure_value
}

differentiated_program <- function(state, par) {
  evaluation <- evaluate_program(state, par)
  tape <- evaluation$tape
  if (is.null(tape)) {
    return(evaluation)
  }
  # The sweep uses up the tape, even if it is interrupted.
  memory <- memory_of(state)
  memory$latest <- evaluation$tape <- NULL
  on.exit(release_tape(tape))
  evaluation$error <- attempt(tape, {
    gradient <- gradient_from(tape, state$shape)
    evaluation$slopes <- slopes <- flatten(gradient)
    lapply(parameter_list(gradient), free_any)
    if (!all(is.finite(slopes))) {
      gpu_check(slopes, is.finite(slopes), "finite", "the gradient", "gpu_objective")
    }
  })
  evaluation$has_no_gradient <- !is.null(evaluation$error)
  memory$latest <- evaluation
  if (evaluation$has_no_gradient) {
    warn("no_gradient", "this point counts as failed. ", conditionMessage(evaluation$error))
  }
  evaluation
}

program_gradient <- function(state, par) {
  evaluation <- differentiated_program(state, par)
  if (is.null(evaluation$error)) state$last_good <- evaluation$flat
  slopes <- if (is.null(evaluation$error)) evaluation$slopes else way_out(state, evaluation)
  `names<-`(slopes, names(state$start))
}

# At a failed point the slope rises away from the last good one. Zero would pass for an optimum.
way_out <- function(state, evaluation) {
  away <- evaluation$flat - (state$last_good %||% unname(state$start))
  if (identical(sum(away^2), 0)) stop(evaluation$error)
  replace(away, !is.finite(away), 0)
}

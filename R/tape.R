# The record of one evaluation, and the sweep back through it. docs/differentiation.md explains.

#' @include matrix-class.R
#' @exportClass gpu_tracked
setClass(
  "gpu_tracked",
  contains = "gpugp_value", slots = c(value = "ANY", id = "integer", tape = "numeric")
)

is_tracked <- function(x) isS4(x) && inherits(x, "gpu_tracked")

new_tape <- function() {
  session$tapes <- (session$tapes %||% 0) + 1
  # The time tells it from a tape of another process, whose tracked values may have been saved.
  key <- c(session$tapes, as.double(Sys.time()))
  list2env(list(key = key, steps = list(), owned = list(), is_open = TRUE), parent = emptyenv())
}

# Gives back all the device memory that the evaluation holds, without waiting for R's collector.
release_tape <- function(tape) {
  for (x in tape$owned) native_free(x)
  for (clean_up in tape$clean_ups) clean_up()
  tape$owned <- tape$steps <- tape$clean_ups <- list()
}

at_tape_end <- function(tape, clean_up) tape$clean_ups <- c(tape$clean_ups, clean_up)

# A handle on the same cells, which stays valid whatever happens to x's, and is in no scope.
own_handle <- function(x) {
  if (is_gpu_matrix(x)) attr(x, "handle") <- native_with_view(x, native_describe(x)[[3]])
  x
}

keep_on <- function(tape, x) {
  if (!is_gpu_matrix(x)) {
    return(x)
  }
  x <- own_handle(x)
  tape$owned[[length(tape$owned) + 1]] <- x
  x
}

free_any <- function(x) if (is_gpu_matrix(x)) native_free(x)

# Evaluates `code`, which gives a list, and frees every gpu_matrix that it made on the way. Those in
# the list pass to the tape.
scoped <- function(tape, code) {
  outer <- session$scope
  session$scope <- list()
  on.exit({
    for (x in session$scope) native_free(x)
    session$scope <- outer
  })
  lapply(code, keep_on, tape = tape)
}

enter_scope <- function(x) {
  session$scope[[length(session$scope) + 1]] <- x
  x
}

# For code whose matrices may outlive a scope.
unscoped <- function(code) {
  outer <- session$scope
  session$scope <- NULL
  on.exit(session$scope <- outer)
  code
}

# What an adjoint must look like, and what a rearrangement needs to know of its input.
form_of <- function(value) {
  if (is_gpu_matrix(value)) {
    fields <- native_describe(value)
    return(list(length = prod(fields[1:2]), dim = fields[1:2], place = fields[4:5]))
  }
  # The package proxy, which sf loads, gives a "dist" a dim() that is not that of its cells.
  list(length = length(value), dim = attr(value, "dim"), attributes = attributes(value))
}

# The tape that the tracked ones among `inputs` are on, and their steps there, or 0.
locate_inputs <- function(inputs) {
  tape <- session$tape
  vapply(inputs, function(x) {
    if (!is_tracked(x)) {
      return(0L)
    }
    if (!identical(x@tape, tape$key)) {
      bad_argument(
        "this tracked value is from an evaluation that has ended. To keep a value, store ",
        "gpu_constant() of it."
      )
    }
    if (!tape$is_open) {
      bad_argument("a gpu_primitive() can use a tracked value only as one of its own arguments.")
    }
    x@id
  }, 0L, USE.NAMES = FALSE)
}

# `reverse(bar)` gives a list with the adjoint of each input. The value is on the tape already.
add_step <- function(tape, value, inputs, reverse) {
  if (!is_gpu_matrix(value) && (!is.numeric(value) || length(dim(value)) > 2)) {
    bad_argument("a tracked value must be a vector or a matrix of numbers.")
  }
  id <- length(tape$steps) + 1L
  tape$steps[[id]] <- list(
    inputs = inputs, reverse = reverse, form = form_of(value), held = if (isS4(value)) value
  )
  x <- session$empty_tracked
  attr(x, "value") <- value
  attr(x, "id") <- id
  attr(x, "tape") <- tape$key
  x
}

# Applies `forward` to the values of `inputs`. If any is tracked, so is the result, and
# `reverse(bar, result, wanted, ...)` will get the values again, to give a list of their adjoints.
# It need give only those that are `wanted`, and fit_adjoint() sees to their shape and place.
track <- function(inputs, forward, reverse) {
  if (!any_of(is_tracked, inputs)) {
    return(do.call(forward, inputs))
  }
  ids <- locate_inputs(inputs)
  tape <- session$tape
  values <- lapply(inputs, function(x) if (is_tracked(x)) x@value else keep_on(tape, x))
  result <- scoped(tape, list(do.call(forward, values)))[[1]]
  add_step(tape, result, ids, function(bar) do.call(reverse, c(list(bar, result, ids > 0), values)))
}

# Gives the adjoints of the first `count` steps, which are the parameters. Each step is dropped as
# the sweep passes it.
sweep_back <- function(tape, output, count) {
  bars <- vector("list", length(tape$steps))
  bars[output] <- scoped(tape, list(fit_adjoint(1, tape$steps[[output]]$form)))
  for (id in rev(seq_along(bars)[-seq_len(count)])) {
    step <- tape$steps[[id]]
    adjoints <- if (!is.null(bars[[id]])) scoped(tape, step_adjoints(tape, step, bars[[id]]))
    for (k in which(!vapply(adjoints, is.null, NA))) {
      input <- step$inputs[[k]]
      new <- adjoints[[k]]
      if (is.list(new)) {
        if (is.null(bars[[input]])) bars[[input]] <- fit_adjoint(double(), tape$steps[[input]]$form)
        bars[[input]][new$at] <- bars[[input]][new$at] + new$values
      } else {
        bars[[input]] <- add_adjoints(tape, bars[[input]], new)
      }
    }
    free_any(bars[[id]])
    free_any(step$held)
    bars[id] <- tape$steps[id] <- list(NULL)
  }
  bars[seq_len(count)]
}

step_adjoints <- function(tape, step, bar) {
  if (step$form$length == 0) {
    return(list())
  }
  adjoints <- step$reverse(bar)
  lapply(seq_along(adjoints), function(k) {
    if (step$inputs[[k]] > 0 && !is.null(adjoints[[k]])) {
      form <- tape$steps[[step$inputs[[k]]]]$form
      if (form$length > 0) fit_adjoint(adjoints[[k]], form)
    }
  })
}

add_adjoints <- function(tape, old, new) {
  if (is.null(old) || !is_gpu_matrix(new)) {
    return(if (is.null(old)) new else old + new)
  }
  total <- scoped(tape, list(old + new))[[1]]
  native_free(old)
  native_free(new)
  total
}

# Gives an adjoint the shape and place of its value. One that is longer is summed, since the value
# was recycled, and one that is shorter is padded with zeros. A list of `at` and `values` stands for
# a few cells of a value on the host.
fit_adjoint <- function(bar, form) {
  if (is.list(bar)) {
    return(bar)
  }
  if (length(bar) != form$length) bar <- undo_recycling(bar, form$length)
  if (is_gpu_matrix(bar) && identical(place_of(bar), form$place)) {
    if (bar@is_logical) bar <- bar * 1
    is_ready <- length(bar@labels) == 0 && identical(dim(bar), form$dim)
    return(if (is_ready) bar else recycle_to(bar, form$dim))
  }
  bar <- as.double(bar)
  dim(bar) <- form$dim
  if (is.null(form$place)) bar else upload(bar, form$place)
}

undo_recycling <- function(bar, count) {
  if (count == 1) {
    return(if (is_gpu_matrix(bar)) fold(bar, "sum") else sum(bar))
  }
  if (is_gpu_matrix(bar) && length(bar) %% count == 0 && length(bar) > 0) {
    return(rowSums(recycle_to(bar, c(count, length(bar) / count))))
  }
  rounds <- max(1, ceiling(length(bar) / count))
  .rowSums(c(as.double(bar), double(rounds * count - length(bar))), count, rounds)
}

# The record of one evaluation, and who frees what. docs/differentiation.md explains.

#' @include matrix-class.R
#' @exportClass gpu_tracked
setClass(
  "gpu_tracked",
  contains = "gpugp_value", slots = c(value = "ANY", step = "integer", tape = "ANY")
)

is_tracked <- function(x) isS4(x) && inherits(x, "gpu_tracked")

any_tracked <- function(inputs) any(native_steps_of(inputs) != 0L)

new_tape <- function() {
  tape <- new.env(FALSE, emptyenv())
  tape$record <- native_start_tape(session$empty_tracked)
  tape
}

# Gives back all the device memory that the evaluation holds, without waiting for R's collector.
release_tape <- function(tape) {
  for (x in tape$owned) native_free(x)
  for (clean_up in tape$clean_ups) clean_up()
  tape$owned <- tape$clean_ups <- NULL
  native_end_tape(tape$record)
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
  append_to(tape, "owned", x)
  x
}

# R would copy a list that the environment still held.
append_to <- function(env, name, x) {
  held <- env[[name]] %||% list()
  env[[name]] <- NULL
  held[[length(held) + 1]] <- x
  env[[name]] <- held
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
  if (any_of(isS4, code)) lapply(code, keep_on, tape = tape) else code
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

# The steps of the tracked ones among `inputs`, and 0 for the others.
locate_inputs <- function(inputs) {
  steps <- native_steps_of(inputs)
  if (any(steps < 0L)) {
    if (any(steps == -1L)) {
      bad_argument(
        "this tracked value is from an evaluation that has ended. To keep a value, store ",
        "gpu_constant() of it."
      )
    }
    bad_argument("a gpu_primitive() can use a tracked value only as one of its own arguments.")
  }
  steps
}

# `reverse(bar)` gives a list with the adjoint of each input, and a parameter has none. A value on a
# device belongs to the tape already.
add_step <- function(value, inputs = integer(), reverse = NULL) {
  if (!is.numeric(value) && !is_gpu_matrix(value)) {
    bad_argument("a tracked value must be a vector, a matrix or an array of numbers.")
  }
  # The sweep finds these three there, and adds `bar`.
  force(inputs)
  native_add_step(value, environment(), is.null(reverse))
}

# Applies `forward` to the values of `inputs`. If any is tracked, so is the result, and
# `reverse(bar, result, wanted, ...)` will get the values again, to give a list of their adjoints.
# It need give only those that are `wanted`, and pass_adjoint() sees to their shape and place.
track <- function(inputs, forward, reverse) {
  steps <- locate_inputs(inputs)
  if (all(steps == 0L)) {
    return(do.call(forward, inputs))
  }
  values <- native_values_of(inputs)
  if (!native_are_plain(values)) {
    values[steps == 0L] <- lapply(values[steps == 0L], keep_on, tape = session$tape)
  }
  result <- scoped(session$tape, list(do.call(forward, values)))[[1]]
  add_step(result, steps, function(bar) {
    # By name, or else an input that is called `b` would be taken for `bar`.
    do.call(reverse, c(list(bar = bar, result = result, wanted = steps > 0L), values))
  })
}

# A `value` on the host that depends on the `inputs`, there too, cell by cell by their `slopes`. All
# are recycled to `count` cells. This is quicker than track(), and suits slopes that cost little.
track_slopes <- function(value, inputs, slopes, count = length(value)) {
  native_add_sloped_step(value, locate_inputs(inputs), slopes, count)
}

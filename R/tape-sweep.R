# The sweep back. src/tape/record.h takes the commonest steps on the host, and stops at the others.

# Leaves each parameter's adjoint with its step.
sweep_back <- function(tape, output) {
  scoped(tape, pass_adjoint(tape, output, 1))
  while (!is.null(reached <- native_sweep_back())) {
    step <- reached[[1]]
    if (isS4(step$value)) {
      is_reached <- !is.null(step$bar) || !is.null(step$is_called_for)
      if (is_reached && length(step$value) > 0) apply_rule(tape, step, step$bar)
      free_any(step$bar)
      native_free(step$value)
    } else {
      # The package proxy, which sf loads, gives a "dist" a dim() that is not that of its cells.
      apply_rule(tape, step, `dim<-`(reached[[2]], attr(step$value, "dim")))
    }
  }
}

# The rule of this step on a device will run even if no adjoint reaches it.
call_for_rule <- function(step) {
  own <- native_step(step)
  own$is_called_for <- TRUE
  NULL
}

apply_rule <- function(tape, step, bar) {
  scoped(tape, {
    adjoints <- step$reverse(bar)
    for (k in seq_along(adjoints)) {
      if (step$inputs[[k]] > 0L && !is.null(adjoints[[k]])) {
        pass_adjoint(tape, step$inputs[[k]], adjoints[[k]])
      }
    }
  })
}

# Adds to a step's adjoint. One that is longer is summed, since the value was recycled, and one that
# is shorter is padded with zeros.
pass_adjoint <- function(tape, to, bar) {
  step <- native_step(to)
  if (!is.environment(step)) {
    if (isS4(bar) && step > 0) bar <- as.double(undo_recycling(bar, step))
    if (step > 0) native_add_adjoint(to, bar)
  } else if (length(step$value) > 0) {
    bar <- placed_like(undo_recycling(bar, length(step$value)), step$value)
    old <- step$bar
    step$bar <- keep_on(tape, if (is.null(old)) bar else old + bar)
    free_any(old)
  }
  NULL
}

placed_like <- function(bar, value) {
  if (!is_gpu_matrix(bar) || !identical(place_of(bar), place_of(value))) {
    return(upload(`dim<-`(as.double(bar), dim(value)), place_of(value)))
  }
  if (bar@is_logical) bar <- bar * 1
  is_ready <- length(bar@labels) == 0 && identical(dim(bar), dim(value))
  if (is_ready) bar else recycle_to(bar, dim(value))
}

undo_recycling <- function(bar, count) {
  if (length(bar) == count) {
    return(bar)
  }
  if (count == 1) {
    return(if (is_gpu_matrix(bar)) fold(bar, "sum") else sum(bar))
  }
  if (is_gpu_matrix(bar) && length(bar) %% count == 0 && length(bar) > 0) {
    return(rowSums(recycle_to(bar, c(count, length(bar) / count))))
  }
  rounds <- max(1, ceiling(length(bar) / count))
  .rowSums(c(as.double(bar), double(rounds * count - length(bar))), count, rounds)
}

adjoint_of <- function(step) {
  own <- native_step(step)
  if (is.environment(own)) own$bar else native_adjoint(step)
}

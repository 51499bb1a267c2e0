# Fits leave their factors on the device, but only the latest few and only while they are small
# beside its memory. Any that is dropped is rebuilt when it is next needed.

most_cached_factors <- 4
cached_share_of_memory <- 1 / 8

cell_bytes <- function(solver) if (solver_precision(solver) == "single") 4 else 8

# Of the whole square, which leaves room for what is made beside the half that is stored.
factor_bytes <- function(solver) cell_bytes(solver) * nrow(solver$points)^2

is_on_opencl <- function(solver) solver_place(solver)[[1]] != 0L

format_bytes <- function(bytes) {
  format(structure(bytes, class = "object_size"), units = "auto", standard = "IEC")
}

# The most new points that solver_sampler() should be given. A dense draw holds their factor and
# their covariances with the data. The CPU back end would take minutes long before it ran out of
# memory.
most_drawn_points <- function(solver) {
  if (!solver$traits$draws_densely) {
    return(Inf)
  }
  size <- nrow(solver$points)
  cells <- device_usage(solver)$limit / cell_bytes(solver) / 2
  min((sqrt(size^2 + 4 * cells) - size) / 2, if (!is_on_opencl(solver)) 15000)
}

device_usage <- function(solver) native_usage(solver_place(solver), FALSE)

cached_besides <- function(solver) {
  Filter(function(entry) {
    engine <- native_referent(entry$reference)
    native_is_held(engine) && !identical(engine, solver$engine)
  }, session$factors)
}

drop_factors <- function(entries = session$factors) {
  for (entry in entries) native_release(native_referent(entry$reference))
}

is_latest_factor <- function(solver) {
  length(session$factors) > 0 &&
    identical(native_referent(session$factors[[1]]$reference), solver$engine)
}

remember_factor <- function(solver) {
  if (!is_latest_factor(solver)) {
    entry <- list(reference = native_weak_reference(solver$engine), bytes = factor_bytes(solver))
    session$factors <- c(list(entry), cached_besides(solver))
  }
}

# Drops the oldest factors, to leave room for this solver's.
claim_room <- function(solver) {
  if (!is_latest_factor(solver)) {
    others <- cached_besides(solver)
    bytes <- factor_bytes(solver) + cumsum(vapply(others, `[[`, 0, "bytes"))
    room <- cached_share_of_memory * device_usage(solver)$limit
    drop_factors(others[seq_along(others) >= most_cached_factors | bytes > room])
    remember_factor(solver)
  }
}

# Runs `work()`, and once more without the other fits' factors if memory runs out.
with_room <- function(solver, work, advice = NULL) {
  tryCatch(work(), gpugp_out_of_memory = function(error) {
    others <- cached_besides(solver)
    if (length(others) == 0) {
      stop_with_advice(error, if (!isTRUE(endsWith(error$message, toString(advice)))) advice)
    }
    drop_factors(others)
    with_room(solver, work, advice)
  })
}

# About 2^27 cells, within the rows that keep a device busy, and fewer if memory is short.
batch_rows <- function(solver, copies) {
  size <- nrow(solver$points)
  usage <- device_usage(solver)
  affordable <- (usage$limit - usage$in_use) / (2 * copies * cell_bytes(solver) * size)
  rows <- min(max(2^27 / size, 2048), 4096, affordable)
  unit <- if (rows >= usage$block_size) usage$block_size else 1
  max(rows %/% unit * unit, 1)
}

# Stacks `work(points, rows)`, which has `width` columns, over batches that hold `copies` matrices
# each.
in_batches <- function(solver, points, width, copies, work) {
  result <- base::matrix(0, nrow(points), width)
  size <- nrow(points)
  if (size > 1) size <- min(batch_rows(solver, copies), nrow(points))
  if (size < min(nrow(points), 2048)) {
    drop_factors(cached_besides(solver))
    size <- min(batch_rows(solver, copies), nrow(points))
  }
  batches <- ceiling(nrow(points) / max(size, 1))
  report <- prediction_progress(batches, batches > 1)
  for (last in seq_len(batches) * size) {
    # The last batch overlaps the one before, so that all of them reuse the same buffers.
    rows <- min(last, nrow(points)) - size + seq_len(size)
    batch <- centred(points[rows, , drop = FALSE], solver$centre)
    result[rows, ] <- with_room(solver, function() work(batch, rows))
    report(1)
  }
  result
}

# Vecchia's approximation with its sums spread over a cluster. Each worker keeps a shard: a run of
# the sets, with only the records that they name. This process keeps the whole on the host, for
# what a fit needs only once.

# nolint start: object_name, object_length.

solver_workers <- function(solver) {
  if (is.null(solver$workers)) solver$workers <- new_workers(solver$cluster)
  solver$workers
}

#' @export
place_sets.gp_shards <- function(solver, records, members) {
  workers <- solver_workers(solver)
  count <- min(length(workers$seats), ncol(members))
  ends <- round(seq(0, ncol(members), length.out = count + 1))
  key <- next_ticket()
  shards <- lapply(seq_len(count), function(k) {
    own <- members[, seq(ends[[k]] + 1, ends[[k + 1]]), drop = FALSE] + 2L
    used <- tabulate(own, ncol(records) + 1)[-1] > 0
    own[] <- c(-1L, cumsum(used) - 1L)[as.vector(own)]
    list(used = which(used), members = own)
  })
  jobs <- Map(function(shard, seat) {
    list(
      key, seat, records[, shard$used, drop = FALSE], ncol(solver$points), shard$members,
      solver$settings$precision
    )
  }, shards, workers$seats[seq_len(count)])
  solver$precisions <- unlist(ask_workers(workers, "worker_keep", jobs))
  solver$shards <- list(key = key, used = lapply(shards, `[[`, "used"))
  native_vecchia(records, ncol(solver$points), members, place_at(device = "cpu"))
}

# The workers get them with the next request.
#' @export
place_variances.gp_shards <- function(solver, variances) {
  solver$shards$unsent <- variances
  NextMethod()
}

#' @export
sum_sets.gp_shards <- function(solver, system, mixing, diagonal = FALSE) {
  ask <- function() {
    vecchia_engine(solver, system)
    job <- list(solver$shards$key, describe_system(solver, system), system$nugget, mixing)
    jobs <- lapply(solver$shards$used, function(used) {
      c(job, list(diagonal, solver$shards$unsent[used]))
    })
    ask_workers(solver$workers, "worker_sums", jobs)
  }
  replies <- ask()
  # Workers keep only their latest shards.
  if (any(lengths(replies) == 0)) {
    solver_release(solver)
    replies <- ask()
  }
  solver$shards$unsent <- NULL
  total <- list(sums = 0, diagonal = if (diagonal) double(nrow(solver$points)))
  for (k in seq_along(replies)) {
    used <- solver$shards$used[[k]]
    own <- split_sums(replies[[k]], diagonal * length(used))
    total$sums <- total$sums + own$sums
    if (diagonal) total$diagonal[used] <- total$diagonal[used] + own$diagonal
  }
  total
}

#' @export
solver_precision.gp_shards <- function(solver) {
  if ("single" %in% solver$precisions) "single" else "double"
}

# This runs on the way out of errors too, so it leaves a cluster in trouble alone.
#' @export
solver_release.gp_shards <- function(solver) {
  shards <- solver$shards
  solver$shards <- NULL
  if (!is.null(shards) && !solver$workers$is_waiting) {
    jobs <- rep(list(list(shards$key)), length(shards$used))
    tryCatch(ask_workers(solver$workers, "worker_drop", jobs), gpugp_error = function(error) NULL)
  }
  NextMethod()
}

# nolint end

# What the workers run.

most_kept_shards <- 4

# Returns the precision in which this worker computes.
worker_keep <- function(key, seat, records, inputs, members, precision) {
  for (old in utils::head(names(session$shards), 1 - most_kept_shards)) worker_drop(old)
  engine <- in_seat(seat, function() native_vecchia(records, inputs, members, place_at(precision)))
  session$shards <- c(
    session$shards, stats::setNames(list(list(engine = engine, seat = seat)), key)
  )
  computing_precision(place_at(precision))
}

# NULL if the shard is no longer here.
worker_sums <- function(key, description, noise_variance, mixing, diagonal, variances) {
  shard <- session$shards[[key]]
  if (!is.null(shard)) {
    in_seat(shard$seat, function() {
      if (!is.null(variances)) native_vecchia_variances(shard$engine, variances)
      native_vecchia_sums(shard$engine, description, noise_variance, mixing, diagonal)
    })
  }
}

worker_drop <- function(key) {
  if (key %in% names(session$shards)) native_release(session$shards[[key]]$engine)
  session$shards <- session$shards[names(session$shards) != key]
  NULL
}

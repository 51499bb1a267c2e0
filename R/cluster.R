# The calling side of `cluster =`. R/cluster-worker.R has what the workers run.

check_cluster <- function(cluster) {
  if (!is.null(cluster) && (!inherits(cluster, "cluster") || length(cluster) == 0)) {
    bad_argument(
      "`cluster` must come from parallel::makeCluster() or the like, and have a worker, but it is ",
      describe_type(cluster), "."
    )
  }
  cluster
}

refuse_idle_cluster <- function(model) {
  if (has_cluster(model) && !is_vecchia(model)) {
    bad_argument("`cluster` needs method = \"vecchia\", or several `starts` in gp_fit().")
  }
}

# The token does not survive saving, after which the connections' numbers would mean nothing.
attach_cluster <- function(model, cluster) {
  model$cluster <- cluster
  model$cluster_token <- if (!is.null(cluster)) native_token()
}

has_cluster <- function(model) native_is_held(model$cluster_token)

next_ticket <- function() {
  session$tickets <- (session$tickets %||% 0) + 1
  paste(Sys.getpid(), session$tickets)
}

note_best <- function(model, plan, theta, evaluation) {
  if (evaluation$value > (model$best$value %||% -Inf)) {
    model$best <- list(
      value = evaluation$value, parameters = parameters_at(plan, theta, evaluation$beta)
    )
  }
}

# Calls one of our functions on the workers, with each list of arguments in `jobs`. A failure
# reports the best parameters so far, or else `theta`.
ask_workers <- function(model, name, jobs, plan, theta) {
  ticket <- next_ticket()
  model$is_waiting <- TRUE
  replies <- tryCatch(
    parallel::clusterApply(model$cluster, jobs, worker_reply, name, ticket),
    error = identity
  )
  in_step <- function(reply) is.list(reply) && identical(reply[["ticket"]], ticket)
  if (inherits(replies, "error") || !all(vapply(replies, in_step, NA))) {
    cause <- if (inherits(replies, "error")) {
      conditionMessage(replies)
    } else {
      "its reply was to another request, as after an interrupt"
    }
    abort(
      c("worker_failed", "device_error"),
      "a worker of the cluster died or failed (", cause, "). Make a new cluster, ",
      "and continue with `starts = error$parameters`, which are the best so far.",
      data = list(parameters = model$best$parameters %||% parameters_at(plan, theta, NULL))
    )
  }
  model$is_waiting <- FALSE
  for (reply in replies) {
    if (!is.null(reply$error)) stop_with_advice(reply$error, "That was on a worker.")
  }
  lapply(replies, `[[`, "value")
}

# Each worker's `rank` among the `peers` on its host.
worker_seats <- function(model, plan, theta) {
  jobs <- rep(list(list()), length(model$cluster))
  hosts <- unlist(ask_workers(model, "worker_host", jobs, plan, theta))
  lapply(seq_along(hosts), function(k) {
    list(rank = sum(hosts[seq_len(k)] == hosts[[k]]), peers = sum(hosts == hosts[[k]]))
  })
}

# A shard is a run of the sets, with only the records that they name.
send_shards <- function(model, records, members, plan, theta) {
  count <- min(length(model$cluster), ncol(members))
  ends <- round(seq(0, ncol(members), length.out = count + 1))
  seats <- worker_seats(model, plan, theta)
  key <- next_ticket()
  jobs <- lapply(seq_len(count), function(k) {
    own <- members[, seq(ends[[k]] + 1, ends[[k + 1]]), drop = FALSE] + 2L
    used <- tabulate(own, ncol(records) + 1)[-1] > 0
    own[] <- c(-1L, cumsum(used) - 1L)[as.vector(own)]
    list(
      key, seats[[k]], records[, used, drop = FALSE], ncol(model$points), own,
      model$settings$precision
    )
  })
  ask_workers(model, "worker_keep", jobs, plan, theta)
  model$shards <- list(key = key, count = count)
}

sum_shards <- function(model, request, plan, theta) {
  ask <- function() {
    jobs <- rep(list(c(list(model$shards$key), request)), model$shards$count)
    ask_workers(model, "worker_sums", jobs, plan, theta)
  }
  sums <- ask()
  # Workers keep only their latest shards.
  if (any(lengths(sums) == 0)) {
    release_model(model)
    ready_vecchia(model, plan, theta)
    sums <- ask()
  }
  Reduce(`+`, sums)
}

# This runs on the way out of errors too, so it leaves a cluster in trouble alone.
drop_shards <- function(model) {
  if (!is.null(model$shards) && has_cluster(model) && !model$is_waiting) {
    jobs <- rep(list(list(model$shards$key)), model$shards$count)
    try(parallel::clusterApply(model$cluster, jobs, worker_reply, "worker_drop", ""), silent = TRUE)
  }
  model$shards <- NULL
}

# One ascent from each start, on the workers.
ascend_on_workers <- function(model, plan, spaces, curvature, run, jitter) {
  first <- spaces[[1]]$value
  seats <- rep_len(worker_seats(model, plan, first), length(spaces))
  fields <- as.list(model)
  fields <- fields[setdiff(names(fields), c("cluster", "cluster_token", "engine"))]
  fields$jitter <- jitter
  limits <- as.list(run)
  limits$bar <- NULL
  limits$max_evaluations <- ceiling(run$max_evaluations / length(spaces))
  limits$max_seconds <- run$max_seconds - (elapsed_seconds() - run$began)
  jobs <- Map(
    function(seat, space) list(seat, fields, plan, space, curvature, limits), seats, spaces
  )
  # A round at a time, so that a worker's death does not lose the rounds before.
  results <- list()
  known <- first
  for (batch in split(jobs, (seq_along(jobs) - 1) %/% length(model$cluster))) {
    results <- c(results, ask_workers(model, "worker_ascend", batch, plan, known))
    best <- results[[which.max(vapply(results, function(found) found$evaluation$value, 0))]]
    known <- best$theta
  }
  model$evaluations <- sum(vapply(results, `[[`, 0L, "evaluations"))
  if (!is_subset_of(run, model)) run$evaluations <- model$evaluations
  best
}

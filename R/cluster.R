# Talking to the workers of a cluster. R/solver-cluster.R and R/search-workers.R give them work.

check_cluster <- function(cluster) {
  if (is.null(cluster)) {
    return(NULL)
  }
  if (!inherits(cluster, "cluster") || length(cluster) == 0) {
    bad_argument(
      "`cluster` must come from parallel::makeCluster() or the like, and have a worker, but it is ",
      describe_type(cluster), "."
    )
  }
  if (!is_connected(cluster)) bad_argument("`cluster` has been stopped or saved. Make a new one.")
  cluster
}

# R writes to a connection by its number, and gives a closed one's number to the next that is
# opened, such as a user's file. Only the identifier tells the two apart.
is_connected <- function(cluster) {
  open <- getAllConnections()
  all(vapply(cluster, function(node) {
    link <- if (is.list(node)) node[["con"]]
    !inherits(link, "connection") ||
      link %in% open && identical(attr(getConnection(link), "conn_id"), attr(link, "conn_id"))
  }, NA))
}

next_ticket <- function() {
  session$tickets <- (session$tickets %||% 0) + 1
  paste(Sys.getpid(), session$tickets)
}

stop_worker_failed <- function(...) abort(c("worker_failed", "device_error"), ...)

# The cluster, with the `seats` of its workers: each one's `rank` among the `peers` on its host.
new_workers <- function(cluster) {
  workers <- list2env(list(cluster = cluster, is_waiting = FALSE), parent = emptyenv())
  # This must run on a worker that lacks gpugp, so it refers to nothing of ours.
  greet <- function(job, name, ticket) {
    version <- if (requireNamespace("gpugp", quietly = TRUE)) getNamespaceVersion("gpugp")[[1]]
    list(ticket = ticket, value = list(host = Sys.info()[["nodename"]], version = version))
  }
  environment(greet) <- baseenv()
  greetings <- ask_workers(workers, "", vector("list", length(cluster)), greet)
  ours <- getNamespaceVersion("gpugp")[[1]]
  for (k in seq_along(greetings)) {
    theirs <- greetings[[k]]$version
    if (!identical(theirs, ours)) {
      stop_worker_failed(
        "worker ", k, " of the cluster ",
        if (is.null(theirs)) "cannot load gpugp" else paste("has gpugp", theirs),
        ". Install gpugp ", ours, " in one of its .libPaths()."
      )
    }
  }
  hosts <- vapply(greetings, `[[`, "", "host")
  workers$seats <- lapply(seq_along(hosts), function(k) {
    list(rank = sum(hosts[seq_len(k)] == hosts[[k]]), peers = sum(hosts == hosts[[k]]))
  })
  workers
}

# Calls one of our functions on the workers, with each list of arguments in `jobs`.
ask_workers <- function(workers, name, jobs, reply = worker_reply) {
  if (!is_connected(workers$cluster)) {
    stop_worker_failed("the cluster has been stopped. Make a new one.")
  }
  ticket <- next_ticket()
  workers$is_waiting <- TRUE
  replies <- tryCatch(
    parallel::clusterApply(workers$cluster, jobs, reply, name, ticket),
    error = identity
  )
  in_step <- function(reply) is.list(reply) && identical(reply[["ticket"]], ticket)
  if (inherits(replies, "error") || !all(vapply(replies, in_step, NA))) {
    cause <- if (inherits(replies, "error")) {
      conditionMessage(replies)
    } else {
      "its reply was to another request, as after an interrupt"
    }
    stop_worker_failed("a worker of the cluster died or failed (", cause, "). Make a new cluster.")
  }
  workers$is_waiting <- FALSE
  for (reply in replies) {
    if (!is.null(reply$error)) stop_with_advice(reply$error, "That was on a worker.")
  }
  lapply(replies, `[[`, "value")
}

# Runs `work`. If a worker fails, its error gains the parameters that `best()` gives.
reporting_best <- function(work, best) {
  withCallingHandlers(work, gpugp_worker_failed = function(error) {
    if (is.null(error$parameters)) {
      error$parameters <- best()
      stop_with_advice(error, "`starts = error$parameters` continues from the best so far.")
    }
  })
}

# These two run on the workers.

worker_reply <- function(arguments, name, ticket) {
  tryCatch(
    list(ticket = ticket, value = do.call(name, arguments)),
    gpugp_error = function(error) list(ticket = ticket, error = error)
  )
}

# Workers share out their host's GPUs and cores, unless they were given their own.
in_seat <- function(seat, work) {
  if (is.null(session$device) && first_choice() %in% c("auto", "gpu")) {
    # In the same order for every worker, whatever each has measured.
    gpus <- sort(if (first_choice() == "gpu") working_gpus() else faster_gpus())
    if (length(gpus) > 0) gpu_use(gpus[[(seat$rank - 1) %% length(gpus) + 1]])
  }
  if (is.null(getOption("gpugp.threads"))) {
    previous <- options(gpugp.threads = min(max(native_host()$cores %/% seat$peers, 1), 16))
    on.exit(options(previous))
  }
  work()
}

# What the workers of a cluster run.

most_kept_shards <- 4

worker_reply <- function(arguments, name, ticket) {
  tryCatch(
    list(ticket = ticket, value = do.call(name, arguments)),
    gpugp_error = function(error) list(ticket = ticket, error = error)
  )
}

worker_host <- function() Sys.info()[["nodename"]]

# Workers share out their host's GPUs and cores, unless they were given their own.
in_seat <- function(seat, work) {
  if (is.null(session$device) && Sys.getenv("GPUGP_DEVICE") %in% c("", "auto", "gpu")) {
    found <- opencl_devices()
    gpus <- found$id[found$type == "gpu" & found$double]
    if (length(gpus) > 0) gpu_use(gpus[[(seat$rank - 1) %% length(gpus) + 1]])
  }
  if (is.null(getOption("gpugp.threads"))) {
    previous <- options(gpugp.threads = min(max(native_host()$cores %/% seat$peers, 1), 16))
    on.exit(options(previous))
  }
  work()
}

worker_keep <- function(key, seat, records, inputs, members, precision) {
  for (old in utils::head(names(session$shards), 1 - most_kept_shards)) worker_drop(old)
  engine <- in_seat(seat, function() native_vecchia(records, inputs, members, place_at(precision)))
  session$shards <- c(
    session$shards, stats::setNames(list(list(engine = engine, seat = seat)), key)
  )
  NULL
}

# NULL if the shard is no longer here.
worker_sums <- function(key, description, noise_variance, mixing) {
  shard <- session$shards[[key]]
  if (!is.null(shard)) {
    in_seat(shard$seat, function() {
      native_vecchia_sums(shard$engine, description, noise_variance, mixing)
    })
  }
}

worker_drop <- function(key) {
  if (key %in% names(session$shards)) native_release(session$shards[[key]]$engine)
  session$shards <- session$shards[names(session$shards) != key]
  NULL
}

worker_ascend <- function(seat, fields, plan, space, curvature, limits) {
  model <- list2env(fields, parent = emptyenv())
  on.exit(release_model(model))
  run <- list2env(limits, parent = emptyenv())
  run$began <- elapsed_seconds()
  found <- in_seat(seat, function() ascend_from(model, plan, space, curvature, run))
  c(found, list(jitter = model$jitter, evaluations = model$evaluations))
}

# A run is the limits on one fit's search, and how far it has got.

new_run <- function(control, model, starts, frame = parent.frame()) {
  known <- c("tolerance", "max_evaluations", "max_seconds", "progress")
  if (!is.list(control) || (length(control) > 0 && is.null(usable_names(names(control))))) {
    bad_argument("`control` must be a named list.")
  }
  unknown <- setdiff(names(control), known)
  if (length(unknown) > 0) {
    bad_argument("`control` has no ", backquote(unknown), ". It takes ", backquote(known), ".")
  }
  limit <- function(name, default) {
    label <- paste0("control$", name)
    value <- check_numeric(control[[name]] %||% default, label, 1)
    check_each(value, value > 0, label, "positive")
  }
  run <- list2env(parent = emptyenv(), list(
    rows = nrow(model$points), evaluations = 0L, began = elapsed_seconds(),
    max_evaluations = limit("max_evaluations", 1000 * starts),
    max_seconds = limit("max_seconds", Inf)
  ))
  if (!is.null(control$tolerance)) {
    tolerance <- limit("tolerance")
    ok <- tolerance >= 1e-15 && tolerance <= 0.1
    run$tolerance <- check_each(tolerance, ok, "control$tolerance", "from 1e-15 to 0.1")
  }
  if (check_flag(control$progress %||% interactive(), "control$progress")) {
    run$bar <- cli::cli_progress_bar(
      format = "{cli::pb_spin} Fitting {cli::pb_status} [{cli::pb_elapsed}]", .envir = frame
    )
  }
  run
}

elapsed_seconds <- function() proc.time()[["elapsed"]]

is_subset_of <- function(run, model) nrow(model$points) < run$rows

run_tolerance <- function(run, model) {
  usual <- if (model$settings$precision == "single") 1e-5 else if (run$rows > 5000) 1e-8 else 1e-10
  max(run$tolerance %||% usual, if (is_subset_of(run, model)) 1e-6)
}

# Why no more evaluations may start, or NULL.
exhausted <- function(run, model) {
  if (elapsed_seconds() - run$began >= run$max_seconds) {
    return("it reached `max_seconds`")
  }
  done <- if (is_subset_of(run, model)) model$evaluations %||% 0 else run$evaluations
  most <- if (is_subset_of(run, model)) max(run$max_evaluations, 1000) else run$max_evaluations
  if (done >= most) "it reached `max_evaluations`"
}

count_evaluation <- function(run, model, best = NULL) {
  model$evaluations <- (model$evaluations %||% 0L) + 1L
  if (!is_subset_of(run, model)) run$evaluations <- model$evaluations
  if (!is.null(run$bar)) {
    status <- paste0(
      nrow(model$points), " of ", run$rows, " rows: evaluation ", model$evaluations,
      if (!is.null(best)) paste(", log likelihood", format(round(best, 2), nsmall = 2))
    )
    cli::cli_progress_update(id = run$bar, status = status, force = is_slow(run))
  }
}

# cli redraws on a timer that slow evaluations would keep missing.
is_slow <- function(run) {
  now <- elapsed_seconds()
  on.exit(run$shown <- now)
  now - (run$shown %||% now) > 1
}

search_record <- function(found, run) {
  list(
    converged = found$converged, message = found$message, evaluations = run$evaluations,
    rows = run$rows, seconds = elapsed_seconds() - run$began
  )
}

# A budget is the limits on one fit's search, and how far it has got.

new_budget <- function(control, model, starts, frame = parent.frame()) {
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
  budget <- list2env(parent = emptyenv(), list(
    rows = nrow(model$points), counts = list(), began = elapsed_seconds(),
    max_evaluations = limit("max_evaluations", 1000 * starts),
    max_seconds = limit("max_seconds", Inf)
  ))
  if (!is.null(control$tolerance)) {
    tolerance <- limit("tolerance")
    ok <- tolerance >= 1e-15 && tolerance <= 0.1
    budget$tolerance <- check_each(tolerance, ok, "control$tolerance", "from 1e-15 to 0.1")
  }
  if (check_flag(control$progress %||% interactive(), "control$progress")) {
    budget$bar <- cli::cli_progress_bar(
      format = "{cli::pb_spin} Fitting {cli::pb_status} [{cli::pb_elapsed}]", .envir = frame
    )
  }
  budget
}

elapsed_seconds <- function() proc.time()[["elapsed"]]

is_subset_of <- function(budget, model) nrow(model$points) < budget$rows

search_tolerance <- function(budget, problem) {
  model <- problem$model
  usual <- if (model$settings$precision == "single") {
    1e-5
  } else {
    if (budget$rows > 5000) 1e-8 else 1e-10
  }
  least <- problem$solver$traits$resolution / nrow(model$points)
  max(budget$tolerance %||% usual, if (is_subset_of(budget, model)) 1e-6, least)
}

# Each subset of the rows has a count of its own.
evaluations_on <- function(budget, rows) budget$counts[[as.character(rows)]] %||% 0L

add_evaluations <- function(budget, rows, count) {
  budget$counts[[as.character(rows)]] <- evaluations_on(budget, rows) + count
}

seconds_left <- function(budget) budget$max_seconds - (elapsed_seconds() - budget$began)

# Why no more evaluations may start, or NULL.
exhausted <- function(budget, model) {
  if (seconds_left(budget) <= 0) {
    return("it reached `max_seconds`")
  }
  most <- if (is_subset_of(budget, model)) {
    max(budget$max_evaluations, 1000)
  } else {
    budget$max_evaluations
  }
  if (evaluations_on(budget, nrow(model$points)) >= most) "it reached `max_evaluations`"
}

stop_ascent <- function(reason, converged = FALSE, is_doubtful = FALSE) {
  stop(errorCondition(
    reason,
    converged = converged, is_doubtful = is_doubtful, class = "gpugp_stopped"
  ))
}

# Counts an evaluation that is about to start, or stops the ascent if none may.
spend_evaluation <- function(budget, model, best = NULL) {
  reason <- exhausted(budget, model)
  if (!is.null(reason)) stop_ascent(reason)
  count_evaluation(budget, model, best)
}

count_evaluation <- function(budget, model, best = NULL) {
  rows <- nrow(model$points)
  add_evaluations(budget, rows, 1L)
  if (!is.null(budget$bar)) {
    status <- paste0(
      rows, " of ", budget$rows, " rows: evaluation ", evaluations_on(budget, rows),
      if (!is.null(best)) paste(", log likelihood", format(round(best, 2), nsmall = 2))
    )
    cli::cli_progress_update(id = budget$bar, status = status, force = is_slow(budget))
  }
}

# cli redraws on a timer that slow evaluations would keep missing.
is_slow <- function(budget) {
  now <- elapsed_seconds()
  on.exit(budget$shown <- now)
  now - (budget$shown %||% now) > 1
}

search_record <- function(found, budget) {
  list(
    converged = found$converged, message = found$message,
    evaluations = evaluations_on(budget, budget$rows), rows = budget$rows,
    seconds = elapsed_seconds() - budget$began
  )
}

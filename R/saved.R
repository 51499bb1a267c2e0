# A fit or an objective is plain data beside a `workspace`, which is saved empty. Everything that
# uses one opens it here first: that brings it to the present format and checks it, once, and keeps
# its solver and its caches in the workspace. docs/formats.md describes the formats.

saved_format <- 3L

new_workspace <- function() native_workspace()

# The environment behind a workspace, or NULL for one that was lost, as by saving with version = 2.
workspace_of <- function(saved) native_workspace_content(saved[["workspace"]])

stop_damaged <- function(what, ...) {
  bad_argument("this ", what, " is damaged: ", ..., " Make it again, or read it again from a file.")
}

# Runs checks and migrations, to which a damaged object may do anything.
checking <- function(what, work) {
  tryCatch(work, error = function(error) {
    if (inherits(error, "gpugp_error")) stop(error)
    stop_damaged(what, conditionMessage(error), ".")
  })
}

format_of <- function(saved, what) {
  format <- saved[["format"]]
  if (!is_count(format, Inf)) stop_damaged(what, "it has no `format`.")
  if (format > saved_format) {
    bad_argument("this ", what, " was saved by a later version of gpugp. Update the package.")
  }
  format
}

open_fit <- function(fit) {
  if (!inherits(fit, "gp_fit") || !is.list(fit)) {
    bad_argument("`fit` must come from gp_fit(), but it is ", describe_type(fit), ".")
  }
  if (inherits(fit, "gp_delta_fit")) {
    bad_argument("this is not defined for a gp_delta() fit as a whole. Use it on each gp_part().")
  }
  known <- workspace_of(fit)
  if (!is.null(known) && identical(known$fit, fit)) {
    return(fit)
  }
  switch(format_of(fit, "fit"),
    open_fit_format_1(fit),
    open_fit_format_2(fit),
    in_workspace(check_saved_fit(fit))
  )
}

# What a workspace caches follows from these fields alone.
solved_fields <- c(
  "model", "plan", "theta", "space", "beta", "weights", "beta_root", "trend_weights", "posterior",
  "recipe", "data"
)

# Marks a sound fit as opened.
in_workspace <- function(fit) {
  if (is.null(workspace_of(fit))) fit$workspace <- new_workspace()
  workspace <- workspace_of(fit)
  if (!identical(workspace$fit[solved_fields], fit[solved_fields])) {
    rm(list = names(workspace), envir = workspace)
  }
  workspace$fit <- fit
  fit
}

# The value of `make()`, which is found once for each fit.
cached <- function(fit, name, make) {
  workspace <- workspace_of(fit)
  if (is.null(workspace[[name]])) workspace[[name]] <- make()
  workspace[[name]]
}

# A fit follows the device in use.
solver_of <- function(fit) {
  workspace <- workspace_of(fit)
  if (!is.null(workspace$solver) && is_on_other_device(workspace$solver)) {
    solver_release(workspace$solver)
    workspace$solver <- NULL
  }
  if (is.null(workspace$solver)) {
    workspace$solver <- new_solver(fit$model, fit$plan, gives_way = TRUE)
  }
  workspace$solver
}

problem_of <- function(fit) new_problem(fit$model, fit$plan, solver_of(fit))

# What an objective's closures hold.
saved_objective <- function(search) {
  problem <- search$problem
  problem$model$layout <- problem$solver$layout
  saved <- list(
    format = saved_format, model = problem$model, plan = problem$plan,
    space = search$space[c(space_fields, "value")], failure_value = search$failure_value,
    workspace = new_workspace()
  )
  list2env(list(saved = saved, search = search), workspace_of(saved))
  saved
}

space_fields <- c("name", "kind", "free", "lower", "upper", "scale", "step")

# The search behind an objective.
open_objective <- function(saved) {
  if (!is.list(saved) && !is.environment(saved)) stop_damaged("objective", "it has no data.")
  workspace <- workspace_of(saved)
  if (!is.null(workspace) && identical(workspace$saved, saved)) {
    return(workspace$search)
  }
  format <- format_of(saved, "objective")
  opened <- if (format == 1) objective_from_format_1(saved) else saved
  opened <- check_saved_objective(if (format <= 2) objective_from_format_2(opened) else opened)
  problem <- repeatable(new_problem(opened$model, opened$plan))
  search <- new_search(problem, opened$space)
  search$failure_value <- opened$failure_value
  if (format == 1) saved$workspace <- new_workspace()
  list2env(list(saved = saved, search = search), workspace_of(saved) %||% new.env())
  search
}

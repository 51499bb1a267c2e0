#' Add observations to a fit, or refit it
#'
#' `gp_add()` conditions on more rows, with the same covariance and noise, and estimates the trend
#' again. It extends the fit's Cholesky factor, which costs `n^2` operations for each new row and
#' not `n^3`. It factors afresh if that factor has been dropped, if two do not fit in memory, for a
#' [family][gp_families], and where [groups or responses][gp_models] gain levels or rows.
#'
#' `update()` runs the fit's call again, with any changes, and so estimates the parameters again. It
#' keeps added rows unless it is given new `data`. An added row that has since joined the fit's own
#' data counts once. A term of the trend is changed through `trend`, as in `trend = ~ . - x`.
#'
#' A saved fit holds only the rows and variables that it uses. Where the call's `data` cannot be
#' found, `update()` works on those, with their weights and known errors.
#'
#' @param fit,object,x A fit from [gp_fit()]. It is left as it is.
#' @param newdata A data frame with the response and every variable of the fit. Rows with missing
#'   values are left out.
#' @inheritParams predict.gp_fit
#' @param formula. Changes to the formula, as in [stats::update.formula()].
#' @param ... Arguments of [gp_fit()] to change. `NULL` removes one, and a dot in `trend` stands for
#'   the present trend.
#' @param evaluate With `FALSE`, the new call is returned.
#' @return A new fit, or from `getCall()` the call that `update()` would change.
#' @examples
#' fit <- gp_fit(dist ~ speed, cars[1:40, ])
#' more <- gp_add(fit, cars[41:50, ])
#' nobs(more)
#' update(more, covariance = cov_gaussian())
#' @export
gp_add <- function(fit, newdata, known_sd = NULL, weights = NULL) UseMethod("gp_add")

#' @export
gp_add.default <- function(fit, newdata, known_sd = NULL, weights = NULL) {
  given <- fit
  fit <- open_fit(fit)
  newdata <- as_new_data(fit, newdata)
  if (!is.list(newdata)) bad_argument("`newdata` must be a data frame.")
  newdata <- as.data.frame(newdata, optional = TRUE)
  by_row <- list(known_sd = substitute(known_sd), weights = substitute(weights))
  by_row <- lapply(by_row, evaluate_in, newdata, parent.frame(), "newdata")
  larger <- with_more_rows(fit, c(list(data = newdata), by_row))
  if (nrow(larger$data) == nrow(fit$data)) {
    return(given)
  }
  # The exact method may have been taken only because the rows were few.
  settings <- fit$model$settings
  is_retried <- settings$method == "exact" && !is.null(settings$asked)
  if (is_retried) larger$model$settings <- settings$asked
  problem <- new_problem(larger$model, larger$plan, gives_way = TRUE)
  on.exit(solver_release(problem$solver))
  system <- problem_system(problem, fit$theta)
  if (!is.null(system)) solver_extend(problem$solver, system, solver_of(fit))
  larger <- finished_fit(with_solution(larger, problem, fit$theta), problem$solver)
  if (is_retried) {
    larger <- improved_fit(larger, function(larger, problem, start) {
      with_solution(larger, problem, fit$theta)
    })
  }
  # What the formulas do to rows has not changed, unless a group has new levels.
  inherited <- c(if (identical(larger$recipe, fit$recipe)) "reader", "row_dependent", "movable")
  inherited <- intersect(inherited, names(workspace_of(fit)))
  list2env(mget(inherited, workspace_of(fit)), workspace_of(larger))
  if (larger$model$jitter > fit$model$jitter) warn_of_jitter(larger$model$jitter)
  on.exit()
  larger
}

# The fit with a new, unsolved model that has the complete rows of an addition too. That is a list
# of `data`, and any `known_sd` and `weights`.
with_more_rows <- function(fit, addition) {
  newdata <- addition$data
  design <- withCallingHandlers(
    read_new_data(fit, newdata, response = TRUE),
    gpugp_not_estimable = function(warning) {
      bad_argument(
        "the new rows would determine a coefficient that is NA in the fit. Fit all rows afresh."
      )
    }
  )
  design$known_sd <- new_known_sd(fit$recipe, newdata, addition$known_sd, nrow(newdata))
  design$weights <- new_weights(fit$recipe, newdata, addition$weights, nrow(newdata))
  if (!is.null(fit$recipe$weights) && is.null(design$weights)) {
    stop_no_weights(fit$recipe, "weights")
  }
  kept <- is_complete(design) & rowSums(!is.na(as.matrix(design$y))) > 0 &
    !is.na(design$known_sd + (design$weights %||% 1))
  more <- comparable_rows(fit, newdata)[kept, , drop = FALSE]
  more[] <- Map(
    bare_column, more, !names(more) %in% variables_in_calls(variables_of(fit$recipe$terms))
  )
  responses <- responses_of(fit$model)
  cells <- observed_cells(design_rows(design, kept), responses, nrow(fit$data))
  added <- all_additions(fit)
  fit$data <- append_rows(fit$data, more, fit$na.action)
  inputs <- fit$model$inputs
  if (length(design$groups) > 0 || !is.null(responses)) {
    fit$recipe$groups <- if (length(design$groups) > 0) lapply(design$groups, levels)
    inputs <- design_inputs(fit$recipe, list(term = own_terms(inputs)))
    inputs <- with_stacking(inputs, responses, nrow(fit$data))
    fit$plan <- plan_covariance(fit$plan$covariance, inputs)
    fit$workspace <- new_workspace()
  }
  fit$model <- model_with_rows(fit$model, cells, inputs)
  fit$offset <- c(fit$offset, cells$offset)
  used <- list(data = more, known_sd = design$known_sd[kept], weights = design$weights[kept])
  fit$additions <- c(fit$additions, list(used))
  with_unsaved(fit, "additions", c(added, list(addition)))
}

all_additions <- function(fit) unsaved(fit, "additions") %||% fit$additions

# The fit's variables in `newdata`, in the fit's units.
comparable_rows <- function(fit, newdata, names = base::names(fit$data)) {
  structure(new_columns(fit, newdata, names), class = "data.frame")
}

# New rows keep their names, unless one is taken. Then they are numbered on from the others.
append_rows <- function(data, more, omitted) {
  taken <- c(row.names(data), names(omitted))
  if (any(row.names(more) %in% taken)) {
    numbers <- setdiff(length(taken) + seq_len(length(taken) + nrow(more)), taken)
    row.names(more) <- numbers[seq_len(nrow(more))]
  }
  both <- rbind(data, more)
  row.names(both) <- c(attr(data, "row.names"), attr(more, "row.names"))
  both
}

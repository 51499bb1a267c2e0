#' Add observations to a fit, or refit it
#'
#' `gp_add()` conditions on more rows, with the same covariance and noise, and estimates the trend
#' again. It extends the fit's Cholesky factor, which costs `n^2` operations for each new row and
#' not `n^3`. If that factor has been dropped, or two do not fit in memory, it factors afresh.
#'
#' `update()` runs the fit's call again, with any changes, and so estimates the parameters again. It
#' keeps added rows unless it is given new `data`. An added row that has since joined the fit's own
#' data counts once.
#'
#' @param fit,object A fit from [gp_fit()]. It is left as it is.
#' @param newdata A data frame with the response and every variable of the fit. Rows with missing
#'   values are left out.
#' @inheritParams predict.gp_fit
#' @param formula. Changes to the formula, as in [stats::update.formula()].
#' @param ... Arguments of [gp_fit()] to change. `NULL` removes one, and a dot in `trend` stands for
#'   the present trend.
#' @param evaluate With `FALSE`, the new call is returned.
#' @return A new fit.
#' @examples
#' fit <- gp_fit(dist ~ speed, cars[1:40, ])
#' more <- gp_add(fit, cars[41:50, ])
#' nobs(more)
#' update(more, covariance = cov_gaussian())
#' @export
gp_add <- function(fit, newdata, known_sd = NULL) {
  given <- fit
  fit <- open_fit(fit)
  newdata <- as_data(newdata, "newdata")
  if (!is.list(newdata)) bad_argument("`newdata` must be a data frame.")
  newdata <- as.data.frame(newdata, optional = TRUE)
  known_sd <- evaluate_in(substitute(known_sd), newdata, parent.frame(), "newdata")
  larger <- with_more_rows(fit, newdata, known_sd)
  if (nrow(larger$data) == nrow(fit$data)) {
    return(given)
  }
  problem <- new_problem(larger$model, fit$plan, new_solver(larger$model, gives_way = TRUE))
  on.exit(solver_release(problem$solver))
  system <- problem_system(problem, fit$theta)
  if (!is.null(system)) solver_extend(problem$solver, system, solver_of(fit))
  larger <- finished_fit(with_solution(larger, problem, fit$theta), problem$solver)
  # What the formulas do to rows has not changed.
  inherited <- intersect(c("reader", "row_dependent", "movable"), names(workspace_of(fit)))
  list2env(mget(inherited, workspace_of(fit)), workspace_of(larger))
  if (larger$model$jitter > fit$model$jitter) warn_of_jitter(larger$model$jitter)
  on.exit()
  larger
}

# The fit with a new, unsolved model that has the complete rows of `newdata` too.
with_more_rows <- function(fit, newdata, known_sd) {
  design <- read_new_data(fit, newdata, response = TRUE)
  design$known_sd <- new_known_sd(fit$recipe, newdata, known_sd, nrow(newdata))
  response <- deparse1(fit$recipe$formula[[2]])
  check_rows_finite(cbind(design$y), response, design$rows, "newdata", allow_missing = TRUE)
  kept <- is_complete(design) & !is.na(design$y + design$known_sd)
  design <- design_rows(design, kept)
  more <- comparable_rows(fit, newdata)[kept, , drop = FALSE]
  fit$model <- model_with_rows(fit$model, design)
  fit$offset <- c(fit$offset, design$offset)
  fit$data <- append_rows(fit$data, more, fit$na.action)
  fit$additions <- c(fit$additions, list(list(data = newdata, known_sd = known_sd)))
  fit
}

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

# From format 2 to format 3. In format 2 a family's likelihood was always Laplace's, and a fit kept
# the mode in place of the posterior.

model_from_format_2 <- function(model) {
  model$layout$is_tolerant <- NULL
  if (inherits(model$observation, "gp_laplace")) {
    class(model$observation) <- "gp_from_family"
    model$observation$approximation <- "laplace"
    names(model$by_row)[names(model$by_row) == "size"] <- "row_size"
  }
  model
}

# The fit's own workspace keeps the result, so that each is brought forward only once.
open_fit_format_2 <- function(fit) {
  known <- workspace_of(fit) %||% new.env()
  if (!identical(known$given, fit)) {
    known$opened <- in_workspace(check_saved_fit(checking("fit", fit_from_format_2(fit))))
    known$given <- fit
  }
  known$opened
}

fit_from_format_2 <- function(fit) {
  if (inherits(fit$model$observation, "gp_laplace")) {
    fit[c("weights", "trend_weights", "precision_diagonal")] <- NULL
    fit[c("mode", "curvature", "trend_variance")] <- NULL
  }
  fit$model <- model_from_format_2(fit$model)
  fit$format <- 3L
  fit$workspace <- NULL
  fit
}

objective_from_format_2 <- function(saved) {
  checking(
    "objective", replace(saved, c("format", "model"), list(3L, model_from_format_2(saved$model)))
  )
}

# From format 1 to format 2. In format 1 a model was an environment that also held its caches, and
# a factor input had a column for each level.

# The old model's environment takes the workspace, so that each fit is brought forward only once.
open_fit_format_1 <- function(fit) {
  require_fields("fit", "", model = is.environment(fit[["model"]]))
  old <- fit$model
  if (is.null(workspace_of(old))) old$workspace <- new_workspace()
  known <- workspace_of(old)
  given <- list(fit, mget(c("points", "y", "trend", "known_sd"), old, ifnotfound = list(NULL)))
  if (!identical(known$given, given)) {
    known$opened <- in_workspace(checking("fit", fit_from_format_1(fit)))
    known$given <- given
  }
  known$opened
}

fit_from_format_1 <- function(fit) {
  old <- fit$model
  replanned(fit[["plan"]], old$inputs, "fit")
  fit$format <- 2L
  fit$model <- with_factor_codes(model_from_format_1(old), fit$recipe$levels)
  fit$plan <- plan_covariance(fit$plan$covariance, fit$model$inputs)
  fit$space <- space_from_format_1(fit$space)
  fit$precision_diagonal <- old$precision_diagonal
  fit$search$precision <- if (identical(old$device, "cpu")) "double" else old$settings$precision
  with_frozen_terms(check_saved_fit(fit_from_format_2(fit)))
}

objective_from_format_1 <- function(saved) {
  checking("objective", list(
    format = 2L, model = model_from_format_1(saved$model), plan = saved$plan,
    space = space_from_format_1(saved$space), failure_value = saved$failure_value
  ))
}

model_from_format_1 <- function(old) {
  kept <- c(
    "points", "inputs", "y", "trend", "known_sd", "reml", "settings", "centre", "basis", "jitter"
  )
  model <- c(mget(kept, old), list(observation = gaussian_observation()))
  model$layout <- old$metric
  model
}

space_from_format_1 <- function(space) {
  space$scale <- rep("log", length(space$kind))
  space$step <- ifelse(space$kind == "period", 0.01, 1)
  space
}

with_factor_codes <- function(model, levels) {
  inputs <- model$inputs
  own_levels <- unname(levels[inputs$labels[inputs$term]])
  is_factor <- lengths(own_levels) > 0
  kept <- which(!is_factor | !duplicated(inputs$term))
  for (k in intersect(kept, which(is_factor))) {
    indicators <- model$points[, inputs$term == inputs$term[[k]], drop = FALSE]
    model$points[, k] <- max.col(indicators, "first")
  }
  model$points <- model$points[, kept, drop = FALSE]
  model$centre <- (model$centre * !is_factor)[kept]
  model$inputs <- formula_inputs(inputs$labels, inputs$term[kept], own_levels[kept])
  if (!is.null(model$layout) && any(is_factor)) {
    metric <- lapply(model$layout, `[`, model$layout$column %in% kept)
    metric$column <- match(metric$column, kept)
    metric$levels <- model$inputs$levels[metric$column]
    # On a circle, a factor's levels were a fixed chord apart.
    on_circle <- metric$levels > 0 & !is.na(metric$period)
    chord <- sqrt(8) * abs(sinpi(sqrt(0.5) / metric$period))
    metric$weight[on_circle] <- (metric$weight * chord)[on_circle]
    metric$period[on_circle] <- NA
    model$layout <- metric
  }
  model
}

# Format 1 left calls inside terms unfrozen. They can be frozen now unless rows that the fit left
# out had a part in them, and otherwise new rows are refused.
with_frozen_terms <- function(fit) {
  frozen <- fit$recipe
  frozen$terms <- freeze_terms(frozen$terms, fit$data, names(fit$data), nrow(fit$data))
  if (identical(frozen, fit$recipe)) {
    return(fit)
  }
  reader <- new_reader(frozen)
  design <- read_rows(reader, fit$data, response = TRUE, "data")
  same <- function(a, b) isTRUE(all.equal(a, b, tolerance = 1e-12, check.attributes = FALSE))
  reproduced <- same(design$points, fit$model$points) && same(design$trend, fit$model$trend) &&
    same(design$offset, fit$offset) && same(as.double(design$response) - design$offset, fit$model$y)
  if (reproduced) fit$recipe <- frozen
  fit
}

# The known errors and weights of rows, old and new.

check_known_sd <- function(known_sd, size, unit) {
  if (is.null(known_sd)) {
    return(0)
  }
  if (!is.null(unit)) known_sd <- term_numbers(known_sd, "known_sd", unit)
  known_sd <- as_observations(known_sd, "known_sd", c(1, size))
  check_each(known_sd, !is.infinite(known_sd), "known_sd", "finite")
  droppable <- is.na(known_sd) & length(known_sd) > 1
  check_each(known_sd, droppable | known_sd >= 0, "known_sd", "non-negative")
}

check_weights <- function(weights, size) {
  if (!is.null(weights)) {
    weights <- as_observations(weights, "weights", c(1, size))
    ok <- (is.na(weights) & length(weights) > 1) | (weights >= 0 & is.finite(weights))
    rep_len(check_each(weights, ok, "weights", "non-negative and finite"), size)
  }
}

# How to find such values for new rows: a number, an expression in their columns, or NULL.
by_row_recipe <- function(expression, value, data) {
  columns <- intersect(variable_names(expression), names(data))
  if (is.name(expression) && length(value) > 1) columns <- as.character(expression)
  if (length(value) == 1 && length(columns) == 0) {
    return(list(expression = value, columns = character()))
  }
  if (length(columns) > 0) list(expression = expression, columns = columns)
}

new_known_sd <- function(recipe, newdata, given, size) {
  env <- environment(recipe$terms)
  if (is.null(given)) {
    absent <- setdiff(recipe$known_sd$columns, names(newdata))
    if (is.null(recipe$known_sd) || length(absent) > 0) {
      bad_argument(
        "the fit has known errors, so the new rows need them too. Give `known_sd`",
        if (length(absent) > 0) paste0(", or the column ", backquote(absent)), "."
      )
    }
    given <- evaluate_in(recipe$known_sd$expression, newdata, env, "newdata")
  }
  rep_len(check_known_sd(given, size, recipe$unit), size)
}

# NULL if there is no telling.
new_weights <- function(recipe, newdata, given, size) {
  rule <- recipe$weights
  if (is.null(given) && all(rule$columns %in% names(newdata))) {
    given <- evaluate_in(rule$expression, newdata, environment(recipe$terms), "newdata")
  }
  check_weights(given, size)
}

stop_no_weights <- function(recipe, what) {
  columns <- recipe$weights$columns
  bad_argument(
    "the fit has ", what, ", so the new rows need them too. Give `weights`",
    if (length(columns) > 0) paste0(", or the column ", backquote(columns)), "."
  )
}

# The design of `newdata`, or of the training rows, with what their new observations depend on.
# `expressions` are the user's `known_sd` and `weights`.
with_new_noise <- function(fit, design, newdata, expressions, env) {
  columns <- if (is.null(newdata)) fit$data else as_new_data(fit, newdata)
  given <- lapply(expressions, evaluate_in, columns, env, "newdata")
  size <- length(design$rows)
  if (!is.null(newdata) || !is.null(given$known_sd)) {
    design$known_sd <- new_known_sd(fit$recipe, columns, given$known_sd, size)
  }
  law <- response_law(fit)
  are_weighted <- !isFALSE(law$is_sized) && any(model_design(fit)$weights != 1)
  if (is.null(given$weights) && (is.null(newdata) || !are_weighted)) {
    return(design)
  }
  design$weights <- if (is.null(given$weights) && isTRUE(fit$recipe$has_trials)) {
    has_response <- all(reader_of(fit)$response_needs %in% names(columns))
    if (has_response) pmax.int(read_new_data(fit, newdata, response = TRUE)$trials, 1)
  } else {
    new_weights(fit$recipe, columns, given$weights, size)
  }
  if (isTRUE(law$has_trials)) {
    trials <- design$weights %||% stop_no_weights(fit$recipe, "numbers of trials")
    check_each(
      trials, is.na(trials) | (is_whole(trials) & trials > 0), "weights", "a count of trials"
    )
  } else if (is.null(design$weights)) {
    warn("assumed_weights", "the fit has weights, and the new rows have none, so theirs are 1.")
  }
  design
}

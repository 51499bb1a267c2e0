# From formulas and data to a recipe, which holds what it takes to treat new rows as the first ones
# were treated.

# Evaluates code that reads variables, and says which are missing if it fails.
naming_absent <- function(code, expression, data, env, name) {
  tryCatch(code, error = function(error) {
    if (inherits(error, "gpugp_error")) stop(error)
    absent <- Filter(function(variable) {
      value <- get0(variable, env)
      is.null(value) || is.function(value)
    }, setdiff(variable_names(expression), names(data)))
    if (length(absent) > 0) bad_argument("`", name, "` has no column ", backquote(absent), ".")
    bad_argument("cannot use `", name, "`: ", conditionMessage(error))
  })
}

evaluate_in <- function(expression, data, env, name = "data") {
  naming_absent(eval(expression, data, env), expression, data, env, name)
}

# The recipe, and the design of the training rows. `subset` and `known_sd` are expressions.
read_training_data <- function(formula, trend, data, subset, known_sd, na_action) {
  if (!inherits(formula, "formula") || length(formula) != 3) {
    bad_argument("`formula` must be a formula with a response, such as y ~ x1 + x2.")
  }
  if (!inherits(trend, "formula") || length(trend) != 2) {
    bad_argument("`trend` must be a one-sided formula, such as ~ 1, ~ 0 or ~ x1.")
  }
  env <- with_sphere(environment(formula) %||% globalenv())
  response <- formula[[2]]
  expanded <- terms_of(formula, data)
  inputs <- input_expressions(expanded)
  # With the response beside it, a dot in the trend leaves that out.
  trend_terms <- stats::delete.response(
    terms_of(stats::as.formula(call("~", response, trend[[2]]), baseenv()), data)
  )
  right <- sum_of(c(inputs, variables_of(trend_terms)))
  whole <- stats::as.formula(call("~", response, right), env)
  env <- with_trend_variables(env, trend, c(names(data), all.names(formula)))
  used <- variable_names(whole)
  environment(whole) <- env <- with_usable_variables(env, setdiff(used, names(data)))
  if (is.environment(data)) data <- with_usable_variables(data, used)

  y <- evaluate_in(response, data, env)
  size <- NROW(y)
  unit <- if (inherits(y, "units")) y[0]
  known <- check_known_sd(evaluate_in(known_sd, data, env), size, unit)
  arguments <- list(
    whole, data = quote(data), row = seq_len(size),
    subset = as_variable(evaluate_in(subset, data, env), "subset"),
    known_sd = if (length(known) > 1) known, drop.unused.levels = TRUE
  )
  arguments$na.action <- na_action
  frame <- naming_absent(do.call(stats::model.frame, arguments), whole, data, env, "data")
  if (nrow(frame) == 0) bad_argument("`data` has no complete rows to fit.")
  rows_of <- function(names) row_variables(names, data, env, size)[frame[["(row)"]], , drop = FALSE]
  variables <- rows_of(used)
  row.names(variables) <- attr(frame, "row.names")

  check_joined_units(inputs, variables)
  terms <- freeze_terms(attr(frame, "terms"), data, names(variables), size)
  known_sd <- known_sd_recipe(known_sd, known, data)
  outside <- setdiff(c(all.names(whole), all.names(known_sd$expression)), names(data))
  environment(terms) <- small_environment(outside, env)
  recipe <- list(
    formula = stats::as.formula(call("~", response, expanded[[3]]), environment(terms)),
    terms = terms, trend = trend_terms, inputs = positions_among(inputs, variables_of(terms)),
    levels = lapply(Filter(is_categorical, frame[-1]), function(x) levels(as.factor(x))),
    kinds = vapply(variables, kind_of, ""), known_sd = known_sd, unit = unit
  )
  reader <- new_reader(recipe)
  values <- as.list(frame)[seq_along(reader$calls)]
  design <- design_of(reader, values, attr(frame, "row.names"), "data")
  recipe$contrasts <- attr(design$trend, "contrasts")
  design$known_sd <- frame[["(known_sd)"]] %||% known
  list(
    recipe = recipe, design = design, data = variables, na_action = attr(frame, "na.action"),
    rows_of = rows_of
  )
}

# Variables from outside the data need the same care as its columns.
with_usable_variables <- function(env, names) {
  usable <- new.env(parent = env)
  for (name in names) {
    value <- tryCatch(get0(name, env), error = function(error) NULL)
    if (inherits(value, c("integer64", "units", "hms"))) usable[[name]] <- as_variable(value, name)
  }
  if (length(usable) > 0) usable else env
}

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

# How to find the known errors of new rows: a number, an expression in their columns, or NULL.
known_sd_recipe <- function(expression, value, data) {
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

# The variables that have a value for each row, as they were before any transformation.
row_variables <- function(names, data, env, size) {
  inside <- names %in% names(data)
  values <- Map(function(name, inside) if (inside) data[[name]] else get0(name, env), names, inside)
  by_row <- vapply(values, function(value) NROW(value) == size && !is.function(value), NA)
  with_rows_of(values[by_row & (inside | size > 1)], size)
}

# A data frame of these very columns, which may be matrices.
with_rows_of <- function(columns, size) {
  names(columns) <- as.character(names(columns))
  structure(columns, class = "data.frame", row.names = .set_row_names(size))
}

# From formulas and data to a design: the points, trend matrix and offset of some rows. A recipe
# holds what it takes to treat new rows as the first ones were treated.

terms_of <- function(formula, data) {
  tryCatch(
    stats::terms(formula, data = if (is.list(data)) data),
    error = function(error) bad_argument("cannot read the formula: ", conditionMessage(error))
  )
}

variables_of <- function(terms) as.list(attr(terms, "variables"))[-1]

position_among <- function(expression, others) which(vapply(others, identical, NA, expression))[[1]]

input_expressions <- function(terms) {
  labels <- attr(terms, "term.labels")
  if (any(attr(terms, "order") > 1)) {
    bad_argument(
      "`formula` has the interaction ", backquote(labels[attr(terms, "order") > 1][[1]]),
      ". The covariance lets its inputs interact already: join them with `+`."
    )
  }
  if (!is.null(attr(terms, "offset"))) bad_argument("offset() belongs in `trend`.")
  if (length(labels) == 0) bad_argument("`formula` names no inputs on its right side.")
  variables_of(terms)[apply(attr(terms, "factors") > 0, 2, which)]
}

as_data <- function(data, name) {
  if (is.null(data) || is.environment(data) || (is.list(data) && !is.data.frame(data))) {
    return(data)
  }
  if (!is.data.frame(data) && !is.matrix(data) && !isS4(data)) {
    bad_argument("`", name, "` must be a data frame, but it is ", describe_type(data), ".")
  }
  data <- as.data.frame(data)
  # model.frame() takes no lists, which is what these times are.
  for (k in which(vapply(data, inherits, NA, "POSIXlt"))) data[[k]] <- as.POSIXct(data[[k]])
  data
}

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
  right <- Reduce(function(a, b) call("+", a, b), c(inputs, variables_of(trend_terms)))
  whole <- stats::as.formula(call("~", response, right), env)
  environment(whole) <- env <- with_trend_variables(env, trend, c(names(data), all.names(formula)))

  size <- NROW(evaluate_in(response, data, env))
  known <- check_known_sd(evaluate_in(known_sd, data, env), size)
  arguments <- list(
    whole, data = quote(data), subset = evaluate_in(subset, data, env), row = seq_len(size),
    known_sd = if (length(known) > 1) known, drop.unused.levels = TRUE
  )
  arguments$na.action <- na_action
  frame <- naming_absent(do.call(stats::model.frame, arguments), whole, data, env, "data")
  variables <- row_variables(whole, data, env, size)[frame[["(row)"]], , drop = FALSE]
  row.names(variables) <- attr(frame, "row.names")

  terms <- attr(frame, "terms")
  known_sd <- known_sd_recipe(known_sd, known, data)
  outside <- setdiff(c(all.names(whole), all.names(known_sd$expression)), names(data))
  environment(terms) <- small_environment(outside, env)
  recipe <- list(
    formula = stats::as.formula(call("~", response, expanded[[3]]), environment(terms)),
    terms = terms, trend = trend_terms,
    inputs = vapply(inputs, position_among, 0L, variables_of(terms)),
    levels = lapply(Filter(is_categorical, frame[-1]), function(x) levels(as.factor(x))),
    kinds = vapply(variables, kind_of, ""),
    known_sd = known_sd
  )
  if (nrow(frame) == 0) bad_argument("`data` has no complete rows to fit.")
  design <- design_of(recipe, frame, "data")
  recipe$contrasts <- attr(design$trend, "contrasts")
  design$y <- response_of(frame)
  design$known_sd <- frame[["(known_sd)"]] %||% known
  list(recipe = recipe, design = design, data = variables, na_action = attr(frame, "na.action"))
}

check_known_sd <- function(known_sd, size) {
  if (is.null(known_sd)) {
    return(0)
  }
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
  rep_len(check_known_sd(given, size), size)
}

# The variables that have a value for each row, as they were before any transformation.
row_variables <- function(formula, data, env, size) {
  variables <- data.frame(row.names = seq_len(size))
  for (name in variable_names(formula)) {
    inside <- name %in% names(data)
    value <- if (inside) data[[name]] else get0(name, env)
    if (NROW(value) == size && !is.function(value) && (inside || size > 1)) {
      variables[[name]] <- value
    }
  }
  variables
}

is_categorical <- function(x) is.factor(x) || is.character(x)

kind_of <- function(x) {
  if (is_categorical(x)) {
    return("a factor")
  }
  kinds <- c(Date = "a date", POSIXt = "a time", difftime = "a duration", logical = "logical")
  c(kinds[intersect(names(kinds), class(x))], "numeric")[[1]]
}

response_of <- function(frame) {
  as_observations(frame[[1]], names(frame)[[1]], nrow(frame))
}

# The design of new rows, any of which may have missing values.
read_new_data <- function(fit, newdata, response = FALSE) {
  recipe <- fit$recipe
  terms <- if (response) recipe$terms else stats::delete.response(recipe$terms)
  environment(terms) <- with_sphere(environment(terms))
  needed <- intersect(names(recipe$kinds), variable_names(attr(terms, "variables")))
  newdata <- check_new_columns(as_data(newdata, "newdata"), fit, needed)
  if (length(needed) > 0 && NROW(newdata[[needed[[1]]]]) == 0) {
    return(c(design_rows(training_design(fit), integer()), list(y = double())))
  }
  frame <- naming_absent(
    stats::model.frame(terms, newdata, na.action = stats::na.pass),
    attr(terms, "variables"), newdata, environment(terms), "newdata"
  )
  design <- design_of(recipe, frame, "newdata")
  same_inputs <- identical(design$inputs$term, fit$model$inputs$term)
  if (!same_inputs || ncol(design$trend) != ncol(fit$model$trend)) {
    bad_argument("a matrix in `newdata` does not have the columns that it had in the fit.")
  }
  if (response) design$y <- response_of(frame)
  design
}

check_new_columns <- function(newdata, fit, needed) {
  absent <- setdiff(needed, names(newdata))
  if (length(absent) > 0) bad_argument("`newdata` has no column ", backquote(absent), ".")
  # A column must not stand in for what was a constant in the formula.
  newdata <- with_rows_of(as.list(newdata)[needed], newdata)
  for (name in needed) {
    value <- newdata[[name]]
    if (is.logical(value) && all(is.na(value)) && is.null(dim(value))) {
      newdata[[name]] <- fit$data[[name]][rep(NA_integer_, length(value))]
    } else if (kind_of(value) != fit$recipe$kinds[[name]]) {
      bad_argument(
        "`newdata$", name, "` is ", kind_of(value), ", but in the fit it was ",
        fit$recipe$kinds[[name]], "."
      )
    } else if (inherits(value, "difftime")) {
      units(newdata[[name]]) <- units(fit$data[[name]])
    }
  }
  newdata
}

with_rows_of <- function(columns, data) {
  if (!is.data.frame(data)) {
    return(columns)
  }
  structure(columns, class = "data.frame", row.names = .row_names_info(data, 0L))
}

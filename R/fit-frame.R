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

check_formulas <- function(formulas) {
  if (!inherits(formulas$formula, "formula") || length(formulas$formula) != 3) {
    bad_argument("`formula` must be a formula with a response, such as y ~ x1 + x2.")
  }
  examples <- c(trend = "~ 1, ~ 0 or ~ x1", random = "~ station", dispersion = "~ x1")
  for (name in union("trend", names(Filter(Negate(is.null), formulas[-1])))) {
    if (!inherits(formulas[[name]], "formula") || length(formulas[[name]]) != 2) {
      bad_argument("`", name, "` must be a one-sided formula, such as ", examples[[name]], ".")
    }
  }
}

# What the formulas name: the `inputs`, with any for random effects after the `visible` ones; the
# terms of the `trend` and any `dispersion`; and a formula of the `whole`.
read_formulas <- function(formulas, data) {
  check_formulas(formulas)
  response <- formulas$formula[[2]]
  expanded <- terms_of(formulas$formula, data)
  # With the response beside it, a dot leaves that out.
  right_side <- function(formula) {
    beside <- stats::as.formula(call("~", response, formula[[2]]), baseenv())
    stats::delete.response(terms_of(beside, data))
  }
  found <- with_random_inputs(input_expressions(expanded), formulas$random)
  found$trend <- right_side(formulas$trend)
  if (!is.null(formulas$dispersion)) {
    found$dispersion <- dispersion_of(right_side(formulas$dispersion))
  }
  right <- sum_of(c(found$inputs, variables_of(found$trend), variables_of(found$dispersion)))
  c(found, list(own = call("~", response, expanded[[3]]), whole = call("~", response, right)))
}

# noise_sd stands in for the intercept.
dispersion_of <- function(terms) {
  if (!is.null(attr(terms, "offset"))) {
    bad_argument("`dispersion` takes no offset(). Give known differences in noise as `weights`.")
  }
  if (length(attr(terms, "term.labels")) > 0) structure(terms, intercept = 1L)
}

# The recipe, and the design of the training rows. `by_row` has the expressions `subset`, `known_sd`
# and `weights`.
read_training_data <- function(formulas, data, by_row, na_action, observation) {
  parts <- read_formulas(formulas, data)
  env <- with_sphere(environment(formulas$formula) %||% globalenv())
  taken <- c(names(data), all.names(formulas$formula))
  for (other in Filter(Negate(is.null), formulas[-1])) {
    env <- with_trend_variables(env, other, taken)
  }
  used <- variable_names(parts$whole)
  env <- with_usable_variables(env, setdiff(used, names(data)))
  whole <- stats::as.formula(parts$whole, env)
  if (is.environment(data)) data <- with_usable_variables(data, used)

  y <- evaluate_in(whole[[2]], data, env)
  observation <- observation_for_response(observation, y, whole[[2]])
  size <- NROW(y)
  unit <- if (inherits(y, "units")) y[0]
  known <- check_known_sd(evaluate_in(by_row$known_sd, data, env), size, unit)
  weights <- check_weights(evaluate_in(by_row$weights, data, env), size)
  arguments <- list(
    data = quote(data), row = seq_len(size), weights = weights,
    subset = as_variable(evaluate_in(by_row$subset, data, env), "subset"),
    known_sd = if (length(known) > 1) known, drop.unused.levels = TRUE
  )
  arguments$na.action <- if (is.null(observation$responses)) na_action else keeping_gaps(na_action)
  make <- function(formula) do.call(stats::model.frame, c(list(formula), arguments))
  frame <- naming_absent(frame_with_geometry(whole, data, make), whole, data, env, "data")
  if (nrow(frame) == 0) bad_argument("`data` has no complete rows to fit.")
  if (is_categorical(y)) {
    observation$levels <- response_levels(if (nlevels(y) == 2) y else frame[[1]])
  }
  rows_of <- function(names) row_variables(names, data, env, size)[frame[["(row)"]], , drop = FALSE]
  variables <- rows_of(used)
  row.names(variables) <- attr(frame, "row.names")

  check_joined_units(parts$inputs, variables)
  warn_of_unused_geometry(data, parts$inputs, variables, frame[["(row)"]])
  recipe <- list(
    terms = freeze_terms(attr(frame, "terms"), data, names(variables), size), trend = parts$trend,
    inputs = positions_among(parts$inputs, variables_of(attr(frame, "terms"))),
    levels = lapply(Filter(is_categorical, frame[-1]), function(x) levels(as.factor(x))),
    kinds = vapply(variables, kind_of, ""), known_sd = by_row_recipe(by_row$known_sd, known, data),
    unit = unit
  )
  recipe$dispersion <- parts$dispersion
  if (!is.null(weights)) recipe$weights <- by_row_recipe(by_row$weights, weights, data) %||% list()
  rules <- lapply(recipe[c("known_sd", "weights")], function(rule) all.names(rule$expression))
  outside <- setdiff(c(all.names(whole), unlist(rules)), names(data))
  environment(recipe$terms) <- small_environment(outside, env)
  recipe$formula <- stats::as.formula(parts$own, environment(recipe$terms))
  recipe <- with_random_groups(recipe, parts, frame)

  reader <- new_reader(recipe)
  values <- as.list(frame)[seq_along(reader$calls)]
  design <- design_of(reader, values, attr(frame, "row.names"), "data")
  design <- with_response(design, observation, reader, "data")
  recipe$contrasts <- attr(design$trend, "contrasts")
  recipe$dispersion_contrasts <- attr(check_dispersion(design$dispersion), "contrasts")
  recipe$has_trials <- if (!is.null(design$trials)) TRUE
  design$known_sd <- frame[["(known_sd)"]] %||% known
  design$weights <- frame[["(weights)"]]
  list(
    recipe = recipe, design = design, data = variables, na_action = attr(frame, "na.action"),
    rows_of = rows_of, observation = observation
  )
}

# With several responses, a row is incomplete only if it has none of them.
keeping_gaps <- function(na_action) {
  act <- match.fun(na_action %||% getOption("na.action", stats::na.omit))
  function(frame) {
    responses <- frame[[1]]
    frame[[1]] <- replace(seq_len(nrow(frame)), rowSums(!is.na(responses)) == 0, NA)
    frame <- act(frame)
    frame[[1]] <- responses[frame[[1]], , drop = FALSE]
    frame
  }
}

check_dispersion <- function(terms) {
  if (!is.null(terms) && qr(cbind(1, scale(terms, scale = FALSE)))$rank <= ncol(terms)) {
    bad_argument("`dispersion` is rank-deficient: a term is constant, or a combination of others.")
  }
  terms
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

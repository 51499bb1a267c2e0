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
    columns <- intersect(variable_names(expression), names(data))
    for (column in columns) refuse_written_values(data[[column]], column)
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
read_formulas <- function(formulas, data, smooths) {
  formulas <- lapply(formulas, without_source)
  refuse_foreign_terms(formulas)
  response <- formulas$formula[[2]]
  expanded <- terms_of(formulas$formula, data)
  # With the response beside it, a dot leaves that out.
  right_side <- function(formula) {
    beside <- stats::as.formula(call("~", response, formula[[2]]), baseenv())
    stats::delete.response(terms_of(beside, data))
  }
  found <- with_random_inputs(input_expressions(expanded), formulas$random, smooth_effects(smooths))
  if (length(found$inputs) == 0) {
    bad_argument(
      "`formula` names no inputs on its right side, and there is no `random` or smooth either."
    )
  }
  found$trend <- right_side(formulas$trend)
  if (attr(expanded, "intercept") < attr(found$trend, "intercept")) {
    bad_argument("`formula` has no intercept to leave out. Write `trend = ~0`.")
  }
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
# and `weights`. `observation_for(response)` gives the observation.
read_training_data <- function(formulas, data, by_row, na_action, observation_for, covariance) {
  check_formulas(formulas)
  read <- function(smooths) {
    own <- replace(formulas, "trend", list(trend_with_smooths(formulas$trend, smooths)))
    read_rows_by(own, smooths, data, by_row, na_action, observation_for, covariance)
  }
  smooths <- smooths_in(formulas$trend)
  found <- read(smooths)
  # A basis is made from the rows that are fitted, which a first reading finds.
  if (length(smooths) > 0) {
    found <- read(lapply(smooths, with_basis, found$rows_of, environment(formulas$trend)))
    found$recipe$written_trend <- small_parts(formulas$trend)
  }
  found
}

read_rows_by <- function(formulas, smooths, data, by_row, na_action, observation_for, covariance) {
  parts <- read_formulas(formulas, data, smooths)
  if (!identical(parts$visible, 0L)) {
    parts$identifiers <- identifier_inputs(covariance, parts)
    parts$tabled <- tabled_levels(covariance, visible_terms(parts))
  }
  by_row <- lapply(by_row, without_source)
  env <- with_sphere(environment(formulas$formula) %||% globalenv())
  taken <- c(names(data), all.names(formulas$formula))
  for (other in Filter(Negate(is.null), formulas[-1])) {
    env <- with_trend_variables(env, other, taken)
  }
  env <- with_smooth_functions(env, smooths)
  used <- variable_names(parts$whole)
  labels <- label_variables(parts)
  env <- with_usable_variables(env, setdiff(used, names(data)), labels)
  whole <- stats::as.formula(parts$whole, env)
  data <- if (is.environment(data)) {
    with_usable_variables(data, used, labels)
  } else {
    as_data(data, "data", labels)
  }

  y <- evaluate_in(whole[[2]], data, env)
  refuse_backward_intervals(y, whole[[2]], function(code) evaluate_in(code, data, env))
  observation <- observation_for_response(observation_for(y), y, whole[[2]])
  size <- NROW(y)
  whole_variables <- row_variables(used, data, env, size)
  check_text_and_factors(parts, whole_variables, env, is_text_response(y, observation))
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
  used_response <- take_rows(frame[[1]], (frame[["(weights)"]] %||% rep(1, nrow(frame))) > 0)
  if (NROW(used_response) == 0) used_response <- frame[[1]]
  observation <- with_response_levels(observation, y, used_response, deparse1(whole[[2]]))
  rows_of <- function(names) row_variables(names, data, env, size)[frame[["(row)"]], , drop = FALSE]
  rules <- Filter(length, list(
    known_sd = by_row_recipe(by_row$known_sd, known, data),
    weights = if (!is.null(weights)) by_row_recipe(by_row$weights, weights, data)
  ))
  kept <- kept_variables(
    whole_variables, frame[["(row)"]],
    c(variables_of(attr(frame, "terms")), lapply(unname(rules), `[[`, "expression")),
    c(names(data), unlist(lapply(rules, `[[`, "columns"))), env
  )
  variables <- kept$data
  row.names(variables) <- attr(frame, "row.names")

  check_joined_units(parts$inputs, variables)
  warn_of_unused_geometry(data, parts$inputs, variables, frame[["(row)"]])
  recipe <- list(
    terms = freeze_terms(attr(frame, "terms"), data, names(variables), size), trend = parts$trend,
    inputs = positions_among(parts$inputs, variables_of(attr(frame, "terms"))),
    levels = lapply(Filter(is_categorical, frame[-1]), function(x) levels(as.factor(x))),
    kinds = vapply(variables, kind_of, ""), known_sd = rules$known_sd, unit = unit
  )
  recipe$dispersion <- parts$dispersion
  recipe <- with_family_terms(recipe, observation)
  if (!is.null(weights)) recipe$weights <- rules$weights %||% list()
  environment(recipe$terms) <- kept$env
  recipe$formula <- stats::as.formula(parts$own, environment(recipe$terms))
  recipe <- with_random_groups(recipe, parts, frame)

  reader <- new_reader(recipe)
  values <- as.list(frame)[seq_along(reader$calls)]
  design <- design_of(reader, values, attr(frame, "row.names"), "data")
  design <- with_response(design, observation, reader, "data")
  recipe$contrasts <- attr(design$trend, "contrasts")
  recipe$aliases <- find_aliases(design$trend, frame[["(weights)"]])
  design$trend <- without_aliases(design$trend, recipe$aliases)
  recipe$dispersion_contrasts <- attr(check_dispersion(design$dispersion), "contrasts")
  recipe$has_trials <- if (!is.null(design$trials)) TRUE
  design$known_sd <- frame[["(known_sd)"]] %||% known
  design$weights <- frame[["(weights)"]]
  list(
    recipe = recipe, design = design, data = variables, na_action = attr(frame, "na.action"),
    rows_of = rows_of, observation = observation
  )
}

# A family may stand in for the intercept, or have terms on which its mean depends.
with_family_terms <- function(recipe, observation) {
  definition <- if (inherits(observation, "gp_from_family")) definition_of(observation)
  if (isTRUE(definition$replaces_intercept)) {
    attr(recipe$trend, "intercept") <- 1L
    recipe$drops_intercept <- TRUE
  }
  recipe$is_mean_dispersed <- if (!is.null(definition$mean_share)) TRUE
  recipe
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
    bad_argument(
      "`dispersion` or `zero` is rank-deficient: a term is constant, or a combination of others."
    )
  }
  terms
}

# Variables from outside the data need the same care as its columns.
with_usable_variables <- function(env, names, labels) {
  usable <- new.env(parent = env)
  for (name in names) {
    value <- tryCatch(get0(name, env), error = function(error) NULL)
    if (inherits(value, c("integer64", "units", "hms", "haven_labelled")) ||
      name %in% labels && is_wide(value)) {
      usable[[name]] <- as_variable(value, name, name %in% labels)
    }
  }
  if (length(usable) > 0) usable else env
}

# A design is the `points`, `trend` matrix and `offset` of some `rows`, and at times their `y`,
# `trials`, `span`, `known_sd`, `weights` and `dispersion` matrix.

# What reading rows by a recipe needs, worked out once. Positions count the formulas' variables, of
# which the response is the first.
new_reader <- function(recipe) {
  variables <- variables_of(recipe$terms)
  classes <- attr(recipe$terms, "dataClasses")[seq_along(variables)]
  trend <- recipe$trend
  in_trend <- positions_among(variables_of(trend), variables)
  in_dispersion <- positions_among(variables_of(recipe$dispersion), variables)
  named_by <- function(at) {
    intersect(names(recipe$kinds), variable_names(as.call(c(quote(list), variables[at]))))
  }
  in_smooths <- recipe$inputs[unlist(lapply(Filter(is_smooth, recipe$effects), `[[`, "slope"))]
  in_mean <- c(in_trend, in_smooths, if (isTRUE(recipe$is_mean_dispersed)) in_dispersion)
  factors <- attr(trend, "factors")
  is_sum <- all(attr(trend, "order") == 1) && is.null(recipe$drops_intercept)
  summands <- if (is_sum && length(factors) > 0) in_trend[row(factors)[factors > 0]]
  list(
    recipe = recipe, names = names(classes), calls = as.list(attr(recipe$terms, "predvars"))[-1],
    env = with_sphere(environment(recipe$terms)), in_trend = in_trend,
    offsets = in_trend[attr(trend, "offset")], in_dispersion = in_dispersion,
    # Variables that only the random effects need, and those that only the noise does.
    for_random = setdiff(named_by(recipe$inputs), named_by(c(visible_inputs(recipe), in_mean))),
    for_noise = setdiff(named_by(in_dispersion), named_by(c(recipe$inputs, in_mean))),
    in_noise = named_by(in_dispersion),
    as_text = named_by(which(classes %in% c("factor", "ordered", "character"))),
    # model.matrix() is slow beside a small prediction, and a sum of plain numbers does without it.
    summands = if (is_sum && all(classes[summands] == "numeric")) as.integer(summands),
    needed = named_by(-1), response_needs = named_by(1)
  )
}

# From the value of each variable. The response may be NULL.
design_of <- function(reader, values, rows, name) {
  recipe <- reader$recipe
  names(values) <- reader$names
  places <- vector("list", length(values))
  for (k in base::which(vapply(values, is.object, NA))) {
    if (is_geometry(values[[k]])) {
      found <- geometry_numbers(values[[k]], reader$names[[k]], rows, name)
      values[[k]] <- found$coordinates
      places[[k]] <- found$input
    }
    unit <- if (k == 1 || k %in% reader$offsets) recipe$unit
    if (!inherits(values[[k]], "Surv")) {
      values[[k]] <- term_numbers(values[[k]], reader$names[[k]], unit)
    }
  }
  for (variable in names(recipe$levels)) {
    values[[variable]] <- with_levels(values[[variable]], recipe$levels[[variable]], variable)
  }
  size <- length(rows)
  labels <- reader$names[recipe$inputs]
  groups <- grouped(recipe, values)
  blocks <- lapply(seq_along(recipe$inputs), function(input) {
    k <- recipe$inputs[[input]]
    input_numbers(groups[input][[1]] %||% places[[k]] %||% values[[k]], reader$names[[k]])
  })
  term <- rep.int(seq_along(blocks), lengths(blocks) %/% size)
  design <- list(
    points = base::matrix(unlist(blocks), size), trend = trend_matrix(reader, values, size),
    offset = double(size), rows = rows, term = term
  )
  for (k in reader$offsets) design$offset <- design$offset + as.double(values[[k]])
  design$dispersion <- dispersion_matrix(reader, values, size)
  cells <- cbind(design$points, design$trend, design$dispersion, design$offset)
  labels <- c(labels[term], colnames(design$trend), colnames(design$dispersion), "offset")
  check_rows_finite(cells, labels, rows, name, name == "newdata")
  design$groups <- groups
  design$response <- values[[1]]
  design
}

# The design with its `response` as the observation reads it.
with_response <- function(design, observation, reader, name) {
  label <- reader$names[[1]]
  found <- read_response(observation, design$response, label, design$rows, name)
  may_lack <- name == "newdata" || is.matrix(found$y)
  check_rows_finite(cbind(found$y), colnames(found$y) %||% label, design$rows, name, may_lack)
  c(design[names(design) != "response"], found)
}

# A model's `inputs`: a label for each term, and for each column its term and a factor's levels.
formula_inputs <- function(labels, term, level_names) {
  list(
    labels = labels, term = term, from_formula = TRUE, levels = lengths(level_names),
    level_names = level_names
  )
}

design_inputs <- function(recipe, design) {
  labels <- names(attr(recipe$terms, "dataClasses"))[recipe$inputs]
  inputs <- formula_inputs(labels, design$term, input_levels(recipe)[design$term])
  c(inputs, recipe[intersect(c("visible", "effects"), names(recipe))])
}

# For each input, the levels of a factor or of a group, or NULL.
input_levels <- function(recipe) {
  labels <- names(attr(recipe$terms, "dataClasses"))[recipe$inputs]
  lapply(seq_along(labels), function(k) recipe$groups[k][[1]] %||% recipe$levels[[labels[[k]]]])
}

visible_inputs <- function(recipe) utils::head(recipe$inputs, recipe$visible %||% Inf)

check_rows_finite <- function(cells, labels, rows, name, allow_missing = FALSE) {
  bad <- if (allow_missing) is.infinite(cells) else !is.finite(cells)
  if (any(bad)) {
    at <- which(bad, arr.ind = TRUE)[1, ]
    bad_argument(
      backquote(labels[[at[[2]]]]), " is ", cells[at[[1]], at[[2]]], " in row ", rows[[at[[1]]]],
      " of `", name, "`, but it must be finite!"
    )
  }
}

with_levels <- function(values, levels, name) {
  if (is.factor(values) && identical(levels(values), levels)) {
    return(values)
  }
  unseen <- setdiff(as.character(unique(values)), c(levels, NA))
  if (length(unseen) > 0) {
    bad_argument(
      backquote(name), " has the level ", toString(dQuote(unseen, FALSE), 200),
      ", which the fit has not seen."
    )
  }
  factor(values, levels, exclude = if (!anyNA(levels)) NA)
}

# A factor is the codes of its levels.
input_numbers <- function(values, label) {
  is_plain <- is.factor(values) || (is.numeric(values) && !is.object(values) && !is.array(values))
  as.double(if (is_plain) values else as_number_column(values, label))
}

trend_matrix <- function(reader, values, size) {
  recipe <- reader$recipe
  if (!is.null(reader$summands) && all(lengths(values[reader$summands]) == size)) {
    has_intercept <- attr(recipe$trend, "intercept") == 1
    labels <- c(if (has_intercept) "(Intercept)", attr(recipe$trend, "term.labels"))
    cells <- c(rep.int(1, has_intercept * size), unlist(values[reader$summands], use.names = FALSE))
    return(base::matrix(cells, size, length(labels), dimnames = list(NULL, labels)))
  }
  whole <- model_matrix(
    recipe$trend, values[reader$in_trend], size, recipe$contrasts, recipe, "the trend"
  )
  if (is.null(recipe$drops_intercept)) {
    return(whole)
  }
  structure(
    whole[, -1, drop = FALSE], assign = attr(whole, "assign")[-1],
    contrasts = attr(whole, "contrasts")
  )
}

dispersion_matrix <- function(reader, values, size) {
  recipe <- reader$recipe
  if (length(reader$in_dispersion) > 0) {
    whole <- model_matrix(
      recipe$dispersion, values[reader$in_dispersion], size, recipe$dispersion_contrasts, recipe,
      "`dispersion`"
    )
    structure(whole[, -1, drop = FALSE], contrasts = attr(whole, "contrasts"))
  }
}

model_matrix <- function(terms, used, size, contrasts, recipe, what) {
  for (k in which(vapply(used, function(x) is.complex(x) || is.raw(x), NA))) {
    bad_argument(backquote(names(used)[[k]]), " must be real, but it is ", typeof(used[[k]]), ".")
  }
  single <- intersect(names(recipe$levels)[lengths(recipe$levels) < 2], names(used))
  if (length(single) > 0) {
    bad_argument(what, " is rank-deficient: ", backquote(single), " has only one level.")
  }
  cells <- stats::model.matrix(terms, structure(with_rows_of(used, size), terms = terms), contrasts)
  rownames(cells) <- NULL
  cells
}

# Of the model's rows, and of the data's. They differ only with several responses.
model_design <- function(fit) {
  model <- fit$model
  list(
    points = model$points, trend = model$trend, offset = fit$offset,
    rows = attr(fit$data, "row.names")[data_rows(model)], known_sd = known_sd_by_row(model),
    weights = model$by_row$row_size %||% model$by_row$weights, dispersion = model$by_row$dispersion
  )
}

training_design <- function(fit) without_stacking(fit$model, model_design(fit))

row_fields <- c(
  "points", "trend", "whole_trend", "offset", "rows", "y", "trials", "span", "known_sd", "weights",
  "dispersion", "blocks"
)

design_rows <- function(design, rows) {
  if (is.logical(rows) && all(rows)) {
    return(design)
  }
  fields <- intersect(names(design), row_fields)
  design[fields] <- lapply(design[fields], take_rows, rows)
  design
}

is_complete <- function(design) {
  if (!anyNA(design[c("points", "trend", "offset", "dispersion")], recursive = TRUE)) {
    return(rep.int(TRUE, length(design$rows)))
  }
  !is.na(rowSums(cbind(design$points, design$trend, design$offset, design$dispersion)))
}

# The design of `newdata`, or of the training rows. Polygons are refused without `block_points`.
design_for <- function(fit, newdata, block_points = NULL, random = TRUE) {
  blocks <- if (!is.null(newdata) && !is.null(block_points)) read_blocks(fit, newdata, block_points)
  design <- blocks %||% if (is.null(newdata)) training_design(fit) else read_new_data(fit, newdata)
  if (check_flag(random, "random")) design else without_effects(design, fit$model$inputs)
}

# Spreads values for the complete rows over all rows.
with_gaps <- function(values, complete, names = NULL) {
  if (!all(complete)) values <- take_rows(values, replace(cumsum(complete), !complete, NA))
  if (is.matrix(values)) rownames(values) <- names else names(values) <- names
  values
}

warn_of_constant_inputs <- function(model) {
  points <- take_rows(model$points, rows_that_count(model))
  varies <- apply(points, 2, function(column) any(column != column[[1]]))
  is_constant <- !tapply(varies, model$inputs$term, any)
  constant <- model$inputs$labels[which(utils::head(is_constant, model$inputs$visible %||% Inf))]
  if (length(constant) > 0) {
    warn(
      "constant_input", "the data say nothing about the length scale of a constant input. Take ",
      backquote(constant), " out of the formula."
    )
  }
}

# A design is the `points`, `trend` matrix and `offset` of some `rows`, and at times their `y`.

# What reading rows by a recipe needs, worked out once. Positions count the formulas' variables, of
# which the response is the first.
new_reader <- function(recipe) {
  variables <- variables_of(recipe$terms)
  classes <- attr(recipe$terms, "dataClasses")[seq_along(variables)]
  trend <- recipe$trend
  in_trend <- positions_among(variables_of(trend), variables)
  factors <- attr(trend, "factors")
  is_sum <- all(attr(trend, "order") == 1)
  summands <- if (is_sum && length(factors) > 0) in_trend[row(factors)[factors > 0]]
  list(
    recipe = recipe, names = names(classes), calls = as.list(attr(recipe$terms, "predvars"))[-1],
    env = with_sphere(environment(recipe$terms)), in_trend = in_trend,
    offsets = in_trend[attr(trend, "offset")],
    # model.matrix() is slow beside a small prediction, and a sum of plain numbers does without it.
    summands = if (is_sum && all(classes[summands] == "numeric")) as.integer(summands),
    needed = intersect(names(recipe$kinds), variable_names(as.call(c(quote(list), variables[-1])))),
    response_needs = intersect(names(recipe$kinds), variable_names(variables[[1]]))
  )
}

# From the value of each variable. The response may be NULL.
design_of <- function(reader, values, rows, name) {
  recipe <- reader$recipe
  names(values) <- reader$names
  for (k in which(vapply(values, is.object, NA))) {
    unit <- if (k == 1 || k %in% reader$offsets) recipe$unit
    values[[k]] <- term_numbers(values[[k]], reader$names[[k]], unit)
  }
  for (variable in names(recipe$levels)) {
    values[[variable]] <- with_levels(values[[variable]], recipe$levels[[variable]], variable)
  }
  size <- length(rows)
  labels <- reader$names[recipe$inputs]
  blocks <- lapply(recipe$inputs, function(k) input_numbers(values[[k]], reader$names[[k]]))
  term <- rep.int(seq_along(blocks), lengths(blocks) %/% size)
  design <- list(
    points = matrix(unlist(blocks), size), trend = trend_matrix(reader, values, size),
    offset = double(size), rows = rows, term = term
  )
  for (k in reader$offsets) design$offset <- design$offset + as.double(values[[k]])
  cells <- cbind(design$points, design$trend, design$offset)
  check_rows_finite(
    cells, c(labels[term], colnames(design$trend), "offset"), rows, name, name == "newdata"
  )
  if (!is.null(values[[1]])) design$y <- as_observations(values[[1]], reader$names[[1]], size)
  design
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
  formula_inputs(labels, design$term, unname(recipe$levels[labels[design$term]]))
}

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
    return(matrix(cells, size, length(labels), dimnames = list(NULL, labels)))
  }
  used <- values[reader$in_trend]
  for (k in which(vapply(used, function(x) is.complex(x) || is.raw(x), NA))) {
    bad_argument(backquote(names(used)[[k]]), " must be real, but it is ", typeof(used[[k]]), ".")
  }
  single <- intersect(names(recipe$levels)[lengths(recipe$levels) < 2], names(used))
  if (length(single) > 0) {
    bad_argument("the trend is rank-deficient: ", backquote(single), " has only one level.")
  }
  frame <- structure(with_rows_of(used, size), terms = recipe$trend)
  trend <- stats::model.matrix(recipe$trend, frame, recipe$contrasts)
  rownames(trend) <- NULL
  trend
}

training_design <- function(fit) {
  list(
    points = fit$model$points, trend = fit$model$trend, offset = fit$offset,
    rows = attr(fit$data, "row.names")
  )
}

design_rows <- function(design, rows) {
  if (is.logical(rows) && all(rows)) {
    return(design)
  }
  for (field in intersect(names(design), c("points", "trend"))) {
    design[[field]] <- design[[field]][rows, , drop = FALSE]
  }
  for (field in intersect(names(design), c("offset", "rows", "y", "known_sd"))) {
    design[[field]] <- design[[field]][rows]
  }
  design
}

is_complete <- function(design) {
  if (!anyNA(design[c("points", "trend", "offset")], recursive = TRUE)) {
    return(rep.int(TRUE, length(design$rows)))
  }
  !is.na(rowSums(design$points) + rowSums(design$trend) + design$offset)
}

# The design of `newdata`, or of the training rows.
design_for <- function(fit, newdata) {
  if (is.null(newdata)) training_design(fit) else read_new_data(fit, newdata)
}

# Spreads values for the complete rows over all rows.
with_gaps <- function(values, complete, names = NULL) {
  at <- replace(cumsum(complete), !complete, NA)
  if (!is.matrix(values)) {
    return(stats::setNames(values[at], names))
  }
  values <- values[at, , drop = FALSE]
  rownames(values) <- names
  values
}

warn_of_constant_inputs <- function(model) {
  varies <- apply(model$points, 2, function(column) any(column != column[[1]]))
  constant <- model$inputs$labels[!tapply(varies, model$inputs$term, any)]
  if (length(constant) > 0) {
    warn(
      "constant_input", "the input ", backquote(constant), " is constant, so the data say ",
      "nothing about its length scale. Take it out of the formula."
    )
  }
}

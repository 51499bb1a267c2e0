# What a fit keeps of the variables that its formulas name.

# The variables that have a value for each row, as they were before any transformation.
row_variables <- function(names, data, env, size) {
  inside <- names %in% names(data)
  values <- Map(function(name, inside) if (inside) data[[name]] else get0(name, env), names, inside)
  by_row <- vapply(values, function(value) NROW(value) == size && !is.function(value), NA)
  with_rows_of(values[by_row & (inside | size > 1)], size)
}

# The `data`: these `rows` of the `variables`. And the `env`, which has the other things that the
# `code` uses, but for the `columns` that new rows must bring.
kept_variables <- function(variables, rows, code, columns, env) {
  columns <- c(columns, names(variables))
  uses <- outside_uses(as.call(c(quote(list), code)), columns)
  data <- Map(variables, uses[names(variables)], names(variables), f = function(value, own, name) {
    used_part(value, name, Filter(Negate(is.character), own), env)
  })
  data <- with_rows_of(data, nrow(variables))[rows, , drop = FALSE]
  data <- Map(bare_column, data, !names(data) %in% variables_in_calls(code))
  # A function may share its name with a column.
  is_column <- names(uses) %in% columns
  uses[is_column] <- lapply(uses[is_column], Filter, f = is.character)
  list(data = with_rows_of(data, length(rows)), env = small_environment(uses, env))
}

# What gives a column its meaning. Names of rows, and labels and notes as haven leaves them, do not.
column_attributes <- c(
  "class", "dim", "dimnames", "levels", "contrasts", "units", "tzone", "tsp", "crs", "precision",
  "bbox", "n_empty", "classes", "z_range", "m_range"
)

bare_column <- function(column, may_drop_levels) {
  if (is.data.frame(column)) {
    return(with_rows_of(lapply(column, bare_column, FALSE), nrow(column)))
  }
  if (is.factor(column) && may_drop_levels && is.null(attr(column, "contrasts"))) {
    column <- droplevels(column)
  }
  if (is.matrix(column)) rownames(column) <- NULL
  notes <- c("names", "label", "labels", "comment")
  is_known <- !is.object(column) || kind_of(column) != "numeric" || inherits(column, "units")
  for (name in names(attributes(column))) {
    if (if (is_known) !name %in% column_attributes else name %in% notes) attr(column, name) <- NULL
  }
  column
}

# Those whose unused levels may count, as they do in as.integer().
variables_in_calls <- function(code) {
  is_computed <- function(term) {
    is.call(term) && (!is_label_call(term) || "relevel" %in% all.names(term))
  }
  unlist(lapply(Filter(is_computed, code), all.vars))
}

# A data frame of these very columns, which may be matrices.
with_rows_of <- function(columns, size) {
  names(columns) <- as.character(names(columns))
  structure(columns, class = "data.frame", row.names = .set_row_names(size))
}

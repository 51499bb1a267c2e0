# The design of new rows, any of which may have missing values.

reader_of <- function(fit) {
  cached(fit, "reader", function() {
    # A fit that was read from a file needs the methods of its columns' classes.
    for (name in names(fit$data)) as_variable(.subset2(fit$data, name), name)
    new_reader(fit$recipe)
  })
}

as_new_data <- function(fit, newdata) {
  wide <- cached(
    fit, "wide_labels", function() as.character(names(Filter(is_wide_labels, fit$data)))
  )
  as_data(newdata, "newdata", wide)
}

read_new_data <- function(fit, newdata, response = FALSE) {
  reader <- reader_of(fit)
  refuse_row_dependence(fit, response)
  needed <- if (response) union(reader$response_needs, reader$needed) else reader$needed
  newdata <- new_columns(fit, as_new_data(fit, newdata), needed)
  if (length(needed) > 0 && NROW(newdata[[1]]) == 0) {
    empty <- design_rows(training_design(fit), integer())
    responses <- length(responses_of(fit$model))
    return(c(empty, list(y = if (responses > 0) matrix(0, 0, responses) else double())))
  }
  design <- read_rows(reader, newdata, response, "newdata")
  model <- fit$model
  is_alike <- identical(design$term, own_terms(model$inputs)) &&
    ncol(design$trend) == length(trend_is_estimated(fit)) / max(length(responses_of(model)), 1) &&
    identical(ncol(design$dispersion), ncol(model$by_row$dispersion))
  if (!is_alike) {
    bad_argument("a matrix in `newdata` does not have the columns that it had in the fit.")
  }
  design$whole_trend <- if (!is.null(fit$recipe$aliases)) design$trend
  design$trend <- estimable_trend(design$trend, fit$recipe$aliases, design$rows)
  if (response) with_response(design, model$observation, reader, "newdata") else design
}

# New rows need not have the variables that will have no effect. The fit's first row stands in.
with_stand_ins <- function(fit, newdata, random = TRUE, noise = FALSE) {
  reader <- reader_of(fit)
  unused <- c(
    if (!check_flag(random, "random")) setdiff(reader$for_random, if (noise) reader$in_noise),
    if (!noise) reader$for_noise
  )
  if (is.null(newdata) || length(unused) == 0) newdata else with_first_row(fit, newdata, unused)
}

with_first_row <- function(fit, newdata, names) {
  newdata <- as_new_data(fit, newdata)
  if (is.environment(newdata)) newdata <- as.list(newdata)
  present <- c(newdata[intersect(setdiff(reader_of(fit)$needed, names), names(newdata))], 1)
  size <- if (is.data.frame(newdata)) nrow(newdata) else NROW(present[[1]])
  for (name in names) newdata[[name]] <- take_rows(fit$data[[name]], rep(1L, size))
  newdata
}

refuse_row_dependence <- function(fit, response) {
  reader <- reader_of(fit)
  terms <- cached(fit, "row_dependent", function() row_dependent_terms(reader, fit$data))
  if (!response) terms <- terms[terms != reader$names[[1]]]
  if (length(terms) > 0) {
    bad_argument(
      "the value of ", backquote(terms), " for one row depends on the other rows, so it has none ",
      "for new rows. Make it a column of the data, and fit again."
    )
  }
}

# Only the columns that are needed, since one must not stand in for a constant of the formula.
new_columns <- function(fit, newdata, needed) {
  newdata <- with_geometry_column(fit, newdata, needed[!needed %in% names(newdata)])
  if (!all(needed %in% names(newdata))) {
    bad_argument("`newdata` has no column ", backquote(setdiff(needed, names(newdata))), ".")
  }
  columns <- if (is.environment(newdata)) mget(needed, newdata) else .subset(newdata, needed)
  for (name in needed) {
    value <- columns[[name]]
    fitted <- .subset2(fit$data, name)
    if (!is_plain_numbers(value) || !is_plain_numbers(fitted) || is.matrix(value)) {
      label <- paste0("newdata$", name)
      value <- if (is_wide_labels(fitted) && is.numeric(value)) {
        wide_labels(value)
      } else {
        as_variable(value, label)
      }
      if (is.character(value)) {
        refuse_blank_text(value, label, c(levels(fitted), if (is.character(fitted)) fitted))
      }
      columns[[name]] <- like_fitted(value, fitted, label)
    }
    if (name %in% reader_of(fit)$as_text) columns[[name]] <- stored_like(columns[[name]], fitted)
  }
  structure(columns, row.names = if (is.data.frame(newdata)) attr(newdata, "row.names"))
}

# `columns` is a list, whose "row.names" name the rows if it has them.
read_rows <- function(reader, columns, response, name) {
  wanted <- seq_along(reader$calls) > !response
  call <- as.call(c(quote(list), reader$calls[wanted]))
  values <- vector("list", length(wanted))
  values[wanted] <- naming_absent(eval(call, columns, reader$env), call, columns, reader$env, name)
  sizes <- vapply(values[wanted], NROW, 0L)
  rows <- attr(columns, "row.names") %||% seq_len(sizes[[1]])
  for (k in base::which(wanted)[sizes != length(rows)]) {
    bad_argument(
      backquote(reader$names[[k]]), " has ", NROW(values[[k]]), " rows, but `", name, "` has ",
      length(rows), "."
    )
  }
  design_of(reader, values, rows, name)
}

# One row from a plain vector, such as optim() supplies. It has a cell for each numeric variable, or
# for each column of one that is a matrix: by name if the names are those, and otherwise in order.
row_from_vector <- function(fit, cells, random) {
  reader <- reader_of(fit)
  movable <- movable_variables(fit)
  given <- c(movable$name, reader$for_noise, if (isFALSE(random)) reader$for_random)
  others <- reader$needed[!reader$needed %in% given]
  if (length(others) > 0) {
    bad_argument("`newdata` must be a data frame, since ", backquote(others), " is not numeric.")
  }
  labels <- names(cells)
  cells <- check_numeric(cells, "newdata", length(movable$label))
  if (any(labels %in% movable$label)) {
    absent <- setdiff(movable$label, labels)
    if (length(absent) > 0) bad_argument("`newdata` has no element ", backquote(absent), ".")
    cells <- cells[movable$label]
  }
  row <- list()
  for (name in unique.default(movable$name)) {
    value <- unname(cells[movable$name == name])
    fitted <- .subset2(fit$data, name)
    if (is.matrix(fitted)) value <- matrix(value, 1, dimnames = list(NULL, colnames(fitted)))
    if (is_geometry(fitted)) {
      value <- points_at(rbind(value), fitted)
    } else if (is.object(fitted)) {
      kept <- attributes(fitted)[intersect(names(attributes(fitted)), c("class", "units", "tzone"))]
      attributes(value) <- c(attributes(value), kept)
    }
    row[[name]] <- value
  }
  row
}

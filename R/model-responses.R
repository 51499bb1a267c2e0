# Several responses are stacked: the model has a row, here called a cell, for each value that was
# observed. Its points have two more columns: the response, and the row of the data. A new point's
# row is 0, which is no row at all, so it has no part in the noise.

responses_of <- function(model) model$observation$responses

# The terms of the columns that come from the formulas.
own_terms <- function(inputs) inputs$term[!inputs$term %in% inputs$stacking]

with_stacking <- function(inputs, responses, rows) {
  if (is.null(responses)) {
    return(inputs)
  }
  inputs$visible <- inputs$visible %||% max(inputs$term)
  inputs$stacking <- max(inputs$term) + 1:2
  inputs$term <- c(inputs$term, inputs$stacking)
  inputs$labels <- c(inputs$labels, "(response)", "(row)")
  inputs$levels <- c(inputs$levels, length(responses), rows)
  inputs$level_names <- c(inputs$level_names, list(responses, NULL))
  inputs
}

# For each of the model's rows, its row in the data and its response.
data_rows <- function(model) {
  points <- model$points
  if (is.null(responses_of(model))) seq_len(nrow(points)) else points[, ncol(points)]
}

response_codes <- function(points) points[, ncol(points) - 1]

# The design of the cells that have these rows and responses. Each response has a trend of its own.
cells_of_design <- function(design, responses, row, response, row_code = 0) {
  cells <- design_rows(design, row)
  terms <- ncol(design$trend)
  cells$points <- cbind(cells$points, response, rep_len(row_code, length(row)), deparse.level = 0)
  cells$trend <- cells$trend[, rep(seq_len(terms), length(responses)), drop = FALSE] *
    outer(response, rep(seq_along(responses), each = terms), `==`)
  colnames(cells$trend) <- paste0(
    rep(responses, each = terms), ":", colnames(design$trend),
    recycle0 = TRUE
  )
  if (!is.null(cells$blocks)) {
    cells$blocks <- Map(function(block, own) {
      rows <- seq_len(nrow(block$points))
      cells_of_design(block, responses, rows, rep(own, length(rows)))
    }, cells$blocks, response)
  }
  cells
}

# The observed cells of a design whose `y` is a matrix, row by row. `before` rows come earlier.
observed_cells <- function(design, responses, before = 0) {
  if (is.null(responses)) {
    return(design)
  }
  y <- t(design$y)
  at <- which(!is.na(y), arr.ind = TRUE)
  design$y <- NULL
  design$known_sd <- rep_len(design$known_sd, ncol(y))
  c(cells_of_design(design, responses, at[, 2], at[, 1], before + at[, 2]), list(y = y[at]))
}

# Every cell of a design, response by response.
every_cell <- function(fit, design) {
  responses <- responses_of(fit$model)
  if (is.null(responses)) {
    return(design)
  }
  size <- nrow(design$points)
  cells_of_design(
    design, responses, rep(seq_len(size), length(responses)), rep(seq_along(responses), each = size)
  )
}

# The way back from every_cell(), over all the rows of a design. A vector becomes a matrix with a
# column for each response, and a matrix an array with a layer for each.
by_response <- function(fit, values, complete, names) {
  responses <- responses_of(fit$model)
  if (is.null(responses)) {
    return(with_gaps(values, complete, names))
  }
  size <- sum(complete)
  layers <- lapply(seq_along(responses), function(k) {
    with_gaps(take_rows(values, (k - 1) * size + seq_len(size)), complete)
  })
  inner <- if (is.matrix(values)) list(colnames(values))
  array(
    unlist(layers), c(length(complete), if (is.matrix(values)) ncol(values), length(responses)),
    c(list(names), inner, list(responses))
  )
}

# From a value for each of the model's rows to one for each of the data's, or for each cell.
by_data_row <- function(fit, values) {
  model <- fit$model
  responses <- responses_of(model)
  if (is.null(responses)) {
    return(stats::setNames(values, row.names(fit$data)))
  }
  table <- matrix(
    NA, nrow(fit$data), length(responses), dimnames = list(row.names(fit$data), responses)
  )
  replace(table, cbind(data_rows(model), response_codes(model$points)), values)
}

# The design of the data's rows, from that of the model's.
without_stacking <- function(model, design) {
  count <- length(responses_of(model))
  if (count == 0) {
    return(design)
  }
  design <- design_rows(design, which(!duplicated(data_rows(model))))
  terms <- seq_len(ncol(design$trend) / count)
  labels <- substring(colnames(design$trend)[terms], nchar(responses_of(model)[[1]]) + 2)
  design$trend <- design$trend %*% kronecker(matrix(1, count), diag(1, length(terms)))
  colnames(design$trend) <- labels
  design$points <- design$points[, seq_along(own_terms(model$inputs)), drop = FALSE]
  design
}

response_spreads <- function(model) {
  if (is.null(responses_of(model))) {
    return(process_spread(model))
  }
  response <- factor(response_codes(model$points), seq_along(responses_of(model)))
  left <- model$basis$data[, ncol(model$basis$data)]
  mapply(spread_about, split(model$y, response), split(left, response), USE.NAMES = FALSE)
}

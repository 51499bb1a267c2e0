# The derivatives of a design by the user's variables.

# The variables on the right of the formulas that can be moved continuously.
numeric_variables <- function(fit) {
  reader <- reader_of(fit)
  at <- sort(union(fit$recipe$inputs[lengths(input_levels(fit$recipe)) == 0], reader$in_trend))
  continuous <- variables_of(fit$recipe$terms)[at[!reader$names[at] %in% names(fit$recipe$levels)]]
  kinds <- fit$recipe$kinds
  candidates <- names(kinds)[!kinds %in% c("a factor", "logical")]
  candidates <- Filter(function(name) !is.list(as_cells(fit$data[[name]])), candidates)
  intersect(unlist(lapply(continuous, variable_names)), candidates)
}

# The `name`, `column` and `label` of each column of those variables. One that only ever stands
# alone as a term, in plain numbers, has a `slope` that is the same in every row.
movable_variables <- function(fit) {
  cached(fit, "movable", function() {
    names <- numeric_variables(fit)
    labels <- lapply(names, function(name) column_labels(fit$data[[name]], name))
    name <- rep(names, lengths(labels))
    inside_calls <- unlist(lapply(Filter(is.call, reader_of(fit)$calls[-1]), variable_names))
    slopes <- lapply(name, function(own) if (!own %in% inside_calls) constant_slope(fit, own))
    list(
      name = name, column = sequence(lengths(labels)), label = as.character(unlist(labels)),
      slope = slopes
    )
  })
}

constant_slope <- function(fit, name) {
  reader <- reader_of(fit)
  value <- fit$data[[name]]
  at <- which(vapply(reader$calls, identical, NA, as.name(name)))
  is_summed <- !is.null(reader$summands) || !any(at %in% reader$in_trend)
  if (is.object(value) || !is.null(dim(value)) || !is_summed) {
    return(NULL)
  }
  in_trend <- reader$summands %in% at
  is_moved <- fit$recipe$inputs %in% at & lengths(input_levels(fit$recipe)) == 0
  list(
    points = is_moved[own_terms(fit$model$inputs)],
    trend = c(logical(ncol(training_design(fit)$trend) - length(in_trend)), in_trend)
  )
}

# A design for each column of the movable variables. `design` is that of `newdata` itself.
design_slopes <- function(fit, newdata, design) {
  movable <- movable_variables(fit)
  size <- length(design$rows)
  in_every_row <- function(row) base::matrix(rep(as.double(row), each = size), size, length(row))
  slopes <- lapply(seq_along(movable$name), function(k) {
    slope <- movable$slope[[k]]
    if (is.null(slope)) {
      return(design_slope(fit, as_new_data(fit, newdata), movable$name[[k]], movable$column[[k]]))
    }
    list(
      points = in_every_row(slope$points), trend = in_every_row(slope$trend), offset = double(size)
    )
  })
  names(slopes) <- movable$label
  slopes
}

# Points move by their coordinates.
as_cells <- function(value) if (has_points(value)) coordinates_of(value) else value

column_labels <- function(value, name) {
  value <- as_cells(value)
  if (NCOL(value) > 1) paste0(name, colnames(value) %||% seq_len(ncol(value))) else name
}

design_slope <- function(fit, newdata, name, column) {
  newdata <- with_geometry_column(fit, newdata, setdiff(name, names(newdata)))
  given <- newdata[[name]]
  value <- as_cells(given)
  if (column > NCOL(value)) bad_argument("`newdata$", name, "` lacks a coordinate of the fit's.")
  # A date or a quantity with units cannot be added to a plain number.
  shifted <- function(by) `attributes<-`(as.double(value) + by, attributes(value))
  cells <- function(x) matrix(as.double(x), NROW(x), NCOL(x))[, column]
  here <- cells(value)
  fitted <- fit$data[[name]]
  if (is_geometry(fitted)) fitted <- like_fitted_geometry(fitted, given, name)
  fitted <- cells(as_cells(fitted))
  spread <- root_mean_square(fitted - mean(fitted))
  if (!isTRUE(spread > 0)) spread <- 1
  # Smaller near zero, where logarithms and roots bend, but never lost in the rounding of `here`.
  step <- pmax(1e-5 * pmin(spread, pmax(abs(here), 1e-3 * spread)), 1e-13 * abs(here))
  design_at <- function(at) {
    value <- shifted(c(outer(at - here, seq_len(NCOL(value)) == column)))
    newdata[[name]] <- if (is_geometry(given)) points_at(value, given) else value
    design <- suppressWarnings(read_new_data(fit, newdata))
    list(at = cells(value), cells = cbind(design$points, design$trend, design$offset))
  }
  centre <- design_at(here)
  # At the edge of a transformation's domain, the difference is one-sided.
  sides <- lapply(c(-1, 1), function(sign) {
    side <- tryCatch(design_at(here + sign * step), gpugp_bad_argument = function(error) centre)
    outside <- is.na(rowSums(side$cells))
    side$at[outside] <- here[outside]
    side$cells[outside, ] <- centre$cells[outside, ]
    side
  })
  slope <- unname(sides[[2]]$cells - sides[[1]]$cells) / (sides[[2]]$at - sides[[1]]$at)
  is_code <- fit$model$inputs$levels[seq_along(own_terms(fit$model$inputs))] > 0
  slope[, which(is_code)] <- 0
  list(
    points = slope[, seq_along(is_code), drop = FALSE],
    trend = slope[, -c(seq_along(is_code), ncol(slope)), drop = FALSE],
    offset = slope[, ncol(slope)]
  )
}

#' Longitude and latitude as an input
#'
#' Places points on a sphere, so that distances are chords, in the units of `radius`. Every
#' covariance is valid in those, the date line and the poles need no care, and over 1,000 km a
#' chord is only 0.1% shorter than the great circle. In a formula the three coordinates are one
#' term, with one length scale.
#'
#' @param lon,lat Degrees. Any longitude will do: -10, 350 and 710 are the same.
#' @param radius By default the Earth's, in kilometres.
#' @return A matrix with the columns `x`, `y` and `z`.
#' @examples
#' dist(sphere(lon = c(179.5, -179.5), lat = c(0, 0)))
#' gp_fit(depth ~ sphere(long, lat), quakes[1:200, ], cov_exponential())
#' @export
sphere <- function(lon, lat, radius = 6371) {
  lon <- unname(check_numeric(lon, "lon"))
  lat <- unname(check_numeric(lat, "lat", length(lon)))
  check_each(lon, !is.infinite(lon), "lon", "finite")
  check_each(lat, is.na(lat) | abs(lat) <= 90, "lat", "from -90 to 90")
  ring <- cospi(lat / 180)
  check_positive(radius, "radius") *
    cbind(x = ring * cospi(lon / 180), y = ring * sinpi(lon / 180), z = sinpi(lat / 180))
}

# A list of `points`, `trend`, `offset` and `rows` (their names), from a model frame.
design_of <- function(recipe, frame, name) {
  for (variable in names(recipe$levels)) {
    frame[[variable]] <- with_levels(frame[[variable]], recipe$levels[[variable]], variable)
  }
  has_response <- attr(attr(frame, "terms"), "response")
  inputs <- frame[recipe$inputs - 1 + has_response]
  blocks <- Map(input_columns, inputs, names(inputs))
  offsets <- variables_of(recipe$trend)[attr(recipe$trend, "offset")]
  offsets <- frame[vapply(offsets, position_among, 0L, variables_of(attr(frame, "terms")))]
  design <- list(
    points = do.call(cbind, unname(blocks)), trend = trend_matrix(recipe, frame),
    offset = Reduce(`+`, lapply(offsets, as.double), double(nrow(frame))),
    rows = attr(frame, "row.names"),
    inputs = list(
      labels = names(inputs), term = rep(seq_along(blocks), vapply(blocks, ncol, 0L)),
      from_formula = TRUE
    )
  )
  labels <- c(names(inputs)[design$inputs$term], colnames(design$trend), "offset")
  cells <- cbind(design$points, design$trend, design$offset)
  check_rows_finite(cells, labels, design$rows, name, allow_missing = name == "newdata")
  design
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

# A factor's levels are the corners of a simplex whose edges have length 1.
input_columns <- function(values, label) {
  if (is.factor(values)) {
    return(diag(sqrt(0.5), nlevels(values))[as.integer(values), , drop = FALSE])
  }
  matrix(as.double(as_number_column(values, label)), NROW(values))
}

trend_matrix <- function(recipe, frame) {
  used <- vapply(variables_of(recipe$trend), deparse1, "")
  single <- intersect(names(recipe$levels)[lengths(recipe$levels) < 2], used)
  if (length(single) > 0) {
    bad_argument("the trend is rank-deficient: ", backquote(single), " has only one level.")
  }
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
  for (field in intersect(names(design), c("points", "trend"))) {
    design[[field]] <- design[[field]][rows, , drop = FALSE]
  }
  for (field in intersect(names(design), c("offset", "rows", "y", "known_sd"))) {
    design[[field]] <- design[[field]][rows]
  }
  design
}

is_complete <- function(design) {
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

# The space in which neighbours are near. A metric is plain data, with an element for each axis:
#
# * `column` and `weight`.
# * `period`, if the axis is a circle, and otherwise NA.
# * `levels`, where there are factors. All of a factor's levels are `weight` apart.
# * `partner` and `angle`, where there is rotation: the axis is turned towards that column.
# * `origin` and `step`, where there are regular grids, which are counted in whole steps.
#
# Distances that differ only by rounding are ties, so the order and the neighbours do not depend on
# the inputs' units or origin.

# Each column takes its shortest length scale.
metric_for <- function(points, plan, theta) {
  axis <- entry_axes(plan)
  weight <- ifelse(is.na(plan$scale_at), 1, 1 / theta[plan$scale_at])
  is_lag <- entry_trait(plan, "scale") == "lag"
  weight[is_lag] <- -log(pmax.int(abs(rep(theta[plan$shape_at], plan$entries)[is_lag]), 1e-3))
  levels <- entry_levels(plan)
  period <- ifelse(axis == "circle", rep(theta[plan$shape_at], plan$entries), NA)
  # On a circle, a factor's levels are a fixed chord apart.
  chord <- sqrt(8) * abs(sinpi(sqrt(0.5) / period))
  weight <- weight * ifelse(levels > 0 & !is.na(period), chord, 1)
  period[levels > 0] <- NA

  entries <- order(match(axis, c("line", "circle", "fallback")), -weight)
  if (any(axis != "fallback")) entries <- entries[axis[entries] != "fallback"]
  entries <- entries[!duplicated(plan$column[entries])]
  entries <- entries[order(plan$column[entries])]
  metric <- list(column = plan$column[entries], weight = weight[entries], period = period[entries])
  if (any(levels[entries] > 0)) metric$levels <- levels[entries]
  with_grids(in_range(c(metric, rotated_axes(plan, theta, entries)), points), points)
}

axis_levels <- function(metric) metric$levels %||% integer(length(metric$column))

# A power of two keeps squared distances in range, and breaks no ties.
in_range <- function(metric, points) {
  weight <- metric$weight / max(metric$weight, 1e-300)
  reach <- vapply(metric$column, function(k) max(abs(range(points[, k]))), 0)
  reach[!is.na(metric$period) | axis_levels(metric) > 0] <- 1
  metric$weight <- weight / 2^ceiling(log2(max(weight * reach, 1e-300)))
  metric
}

with_grids <- function(metric, points) {
  is_factor <- axis_levels(metric) > 0
  grids <- vapply(metric$column, function(k) grid_of(points[, k]), double(2))
  grids[, is_factor | !is.na(metric$angle %||% NA)] <- NA
  c(metric, list(origin = grids[1, ], step = grids[2, ]))
}

# The origin and step of a regular grid that the values fill at least half of, or NA.
grid_of <- function(values) {
  lowest <- min(values)
  span <- max(values) - lowest
  if (span == 0) {
    return(c(lowest, 1))
  }
  rounding <- 8 * .Machine$double.eps * max(abs(lowest), abs(lowest + span))
  # The first few values rule out most data, whose smallest gap is already too small.
  for (count in unique(c(min(length(values), 4 * sqrt(length(values)) + 100), length(values)))) {
    gaps <- diff(sort(unique(c(lowest, lowest + span, values[seq_len(count)]))))
    gaps <- gaps[gaps > rounding]
    if (length(gaps) == 0 || !isTRUE(span / min(gaps) < 2 * length(values))) {
      return(c(NA, NA))
    }
  }
  steps <- sum(round(gaps / min(gaps)))
  at <- (values - lowest) / span * steps
  is_regular <- max(abs(at - round(at))) <= min(1e-3, max(rounding / span * steps, 1e-9))
  if (is_regular && steps <= 2 * length(gaps)) c(lowest, span / steps) else c(NA, NA)
}

# Whether the two differ in shape enough to change many neighbours.
metrics_differ <- function(a, b) {
  if (!identical(is.na(a$period), is.na(b$period)) || turned_apart(a, b)) {
    return(TRUE)
  }
  stretch <- diff(range(log(a$weight / b$weight)))
  !isTRUE(stretch < log(1.5)) || any(abs(a$period / b$period - 1) > 0.01, na.rm = TRUE)
}

check_metric <- function(metric, columns) {
  axes <- if (is.list(metric)) metric
  is_whole <- all(c("column", "weight", "period") %in% names(axes)) &&
    all(vapply(axes, function(field) is.numeric(field) || is.logical(field), NA)) &&
    all(lengths(axes) == max(length(axes$column), 1)) && all(
      c(axes$column, axes$partner) %in% seq_len(columns)
    )
  if (!is_whole) bad_argument("the space in which neighbours are found is damaged.")
  metric
}

# The PointList of src/spatial/point_tree.h.
metric_space <- function(points, metric) {
  levels <- axis_levels(check_metric(metric, ncol(points)))
  caps <- ifelse(levels > 0, pmin(pmax(metric$weight, 1e-150), 1e90), Inf)
  axes <- lapply(seq_along(levels), function(k) {
    if (levels[[k]] == 0) {
      return(on_axis(points, metric, k))
    }
    2 * caps[[k]] * points[, metric$column[[k]]]
  })
  list(points = do.call(rbind, axes), caps = rep(caps, ifelse(is.na(metric$period), 1, 2)))
}

# The points' place on a line, or their two coordinates on a circle.
on_axis <- function(points, metric, axis) {
  x <- points[, metric$column[[axis]]]
  angle <- metric$angle[axis] %||% NA
  if (!is.na(angle)) x <- cos(angle) * x + sin(angle) * points[, metric$partner[[axis]]]
  weight <- metric$weight[[axis]]
  period <- metric$period[[axis]]
  step <- metric$step[axis] %||% NA
  if (!is.na(step)) {
    x <- (x - metric$origin[[axis]]) / step
    on_grid <- which(abs(x - round(x)) <= 1e-3)
    x[on_grid] <- round(x[on_grid])
    if (is.na(period)) weight <- weight * step else period <- period / step
  }
  if (is.na(period)) {
    return(pmin(pmax(weight * x, -1e100), 1e100))
  }
  turns <- (x %% period) / period
  # Points whole periods apart must coincide.
  turns <- round(turns * 2^24) / 2^24
  weight * rbind(cospi(2 * turns), sinpi(2 * turns))
}

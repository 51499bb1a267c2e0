# The order of the points and their neighbours. `members` has a column for each point: its
# neighbours and then itself, counted from 0, after any padding of -1.

most_neighbours <- 2000

check_neighbours <- function(neighbours) {
  if (!is.matrix(neighbours)) {
    return(check_count(neighbours, "neighbours", most_neighbours))
  }
  if (!is.numeric(neighbours) || !ncol(neighbours) %in% seq_len(most_neighbours + 1)) {
    bad_argument(
      "a `neighbours` matrix must be numeric, with 1 to ", most_neighbours + 1, " columns."
    )
  }
  own <- row(neighbours)
  ok <- is.na(neighbours) | (neighbours >= 1 & neighbours < own & neighbours == round(neighbours))
  ok[, 1] <- neighbours[, 1] == own[, 1]
  check_each(
    neighbours, ok, "neighbours", "the row's number in column 1, else an earlier row or NA"
  )
  members <- replace(as.integer(neighbours) - 1L, is.na(neighbours), -1L)
  members <- matrix(members[order(own, members)], ncol(neighbours))
  later <- members[-1, , drop = FALSE]
  repeated <- which(colSums(later >= 0 & later == members[-nrow(members), , drop = FALSE]) > 0)
  if (length(repeated) > 0) {
    bad_argument("row ", repeated[[1]], " of `neighbours` names a point twice.")
  }
  members
}

ordered_rows <- function(points, metric, ordering) {
  switch(ordering,
    maxmin = native_order_in(metric_space(points, metric)) + 1L,
    random = native_shuffled_order(nrow(points)) + 1L,
    none = seq_len(nrow(points))
  )
}

# The members of each row after the `first`: its `count` nearest among all earlier rows, or if
# `among_first`, among those first ones.
nearest_members <- function(points, metric, first, among_first, count) {
  native_nearest_in(metric_space(points, metric), first, among_first, count)
}

neighbour_count <- function(model) {
  given <- model$settings$neighbours
  if (is.matrix(given)) nrow(given) - 1L else given
}

# The space in which neighbours are near: a `weight` for each `column`. Each takes its shortest
# length scale. One that only a periodic covariance sees lies on a circle, with that `period`.
neighbour_metric <- function(model, plan, theta) {
  family <- rep(covariance_families[plan$family + 1L], plan$entries)
  weight <- 1 / theta[plan$scale_at]
  period <- ifelse(family == "periodic", rep(theta[plan$shape_at], plan$entries), NA)
  entries <- order(family == "linear", family == "periodic", -weight)
  if (any(family != "linear")) entries <- entries[family[entries] != "linear"]
  entries <- entries[!duplicated(plan$column[entries])]
  entries <- entries[order(plan$column[entries])]
  column <- plan$column[entries]
  weight <- weight[entries] / max(weight[entries])
  reach <- vapply(column, function(k) max(abs(range(model$points[, k]))), 0)
  reach[!is.na(period[entries])] <- 1
  # A power of two keeps squared distances in range, and breaks no ties.
  unit <- 2^ceiling(log2(max(weight * reach, 1e-300)))
  list(column = column, weight = weight / unit, period = period[entries])
}

# The points in that space, one to a column.
in_metric <- function(points, metric) {
  axes <- Map(function(column, weight, period) {
    x <- points[, column]
    if (is.na(period)) {
      return(pmin(pmax(weight * x, -1e100), 1e100))
    }
    turns <- (x %% period) / period
    weight * rbind(cospi(2 * turns), sinpi(2 * turns))
  }, metric$column, metric$weight, metric$period)
  do.call(rbind, axes)
}

order_points <- function(scaled, ordering) {
  switch(ordering,
    maxmin = native_coarse_to_fine_order(scaled) + 1L,
    random = native_shuffled_order(ncol(scaled)) + 1L,
    none = seq_len(ncol(scaled))
  )
}

# The `order` of the model's rows, and the `members` of the rows in that order.
arrange_points <- function(model) {
  size <- nrow(model$points)
  given <- model$settings$neighbours
  if (is.matrix(given)) {
    if (ncol(given) != size) {
      bad_argument("`neighbours` has ", ncol(given), " rows, but there are ", size, " points.")
    }
    return(list(order = seq_len(size), members = given))
  }
  scaled <- in_metric(model$points, model$metric)
  order <- order_points(scaled, model$settings$ordering)
  members <- native_neighbours(scaled[, order, drop = FALSE], 0L, FALSE, min(given, size - 1L))
  list(order = order, members = members)
}

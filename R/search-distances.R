# The length scales that the data could support run from their whole range down to the distance
# between near neighbours. Clusters and outlying points put those far apart.

most_sampled_rows <- 4000

# Evenly spread, with no random numbers.
spread_rows <- function(size, wanted) {
  if (wanted >= size) {
    return(seq_len(size))
  }
  sort(order((seq_len(size) * (sqrt(5) - 1) / 2) %% 1)[seq_len(wanted)])
}

sampled_points <- function(model) {
  rows <- rows_that_count(model)
  take_rows(model$points, rows[spread_rows(length(rows), most_sampled_rows)])
}

# The values with their wide gaps closed up. Even random points have gaps of ten times the median.
closed_up <- function(values) {
  distinct <- sort(unique(values))
  if (length(distinct) < 3) {
    return(values)
  }
  gaps <- diff(distinct)
  cumsum(c(0, pmin(gaps, 12 * stats::median(gaps))))[match(values, distinct)]
}

# For each of the plan's parameters, the share of its usual start that suits the crowded parts of
# the data. It is 1 for most data, and for all but length scales.
crowding_of <- function(problem) {
  points <- sampled_points(problem$model)
  whole <- covariance_ranges(problem$plan, points, 1)
  for (k in which(!is_factor_column(problem$model$inputs) & rep(TRUE, ncol(points)))) {
    points[, k] <- closed_up(points[, k])
  }
  share <- covariance_ranges(problem$plan, points, 1)$start / whole$start
  ifelse(whole$is_distance & share < 1 / 3, share, 1)
}

# The usual distance from a point to the nearest other one, in units of the `chosen` length scales.
neighbour_distance <- function(problem, theta, chosen) {
  plan <- problem$plan
  entries <- which(plan$scale_at %in% which(chosen))
  entries <- entries[order(theta[plan$scale_at[entries]])]
  entries <- entries[!duplicated(plan$column[entries])]
  points <- t(sampled_points(problem$model)[, plan$column[entries], drop = FALSE]) /
    theta[plan$scale_at[entries]]
  nearest <- vapply(spread_rows(ncol(points), 25), function(row) {
    squares <- colSums((points - points[, row])^2)
    min(squares[squares > 0], Inf)
  }, 0)
  sqrt(stats::median(nearest))
}

# Values of theta from its own down to the finest worth trying, about four times finer at each step:
# first to the length scales of the crowded parts, and then all of them together.
scale_ladder <- function(problem, space) {
  chosen <- space$automatic & space$is_distance
  if (!any(chosen)) {
    return(list(space$value))
  }
  crowded <- ifelse(chosen, space$crowding, 1)
  finest <- min(2 * neighbour_distance(problem, space$value * crowded, chosen), 1, na.rm = TRUE)
  steps <- function(ratio) {
    count <- min(round(-log(ratio, 4)), 8)
    seq_len(count) / count
  }
  c(
    list(space$value), lapply(steps(min(crowded)), function(power) space$value * crowded^power),
    lapply(steps(finest), function(power) space$value * crowded * ifelse(chosen, finest^power, 1))
  )
}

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

# A pool has this many candidates for each neighbour.
pool_share <- 8L

# The members of the solver's points, in their order. They are the nearest, unless its settings say
# at which parameters to choose them (src/cpu/chosen_neighbours.h). Then each additive part puts its
# own nearest in the pool.
earlier_members <- function(solver, system, points, count) {
  at <- solver$settings$chosen_at
  if (is.null(at)) {
    return(nearest_members(points, vecchia_metric(solver, system), 0L, FALSE, count))
  }
  plan <- system$plan
  metrics <- unique(lapply(summands_of(plan), function(leaves) {
    metric_for(points, sub_plan(plan, leaves), at$theta)
  }))
  each <- min((pool_share * count) %/% length(metrics) + 1L, nrow(points) - 1L)
  description <- describe_covariance(plan, at$theta, double(ncol(points)))
  least <- 100 * latent_nugget_share * max(prior_variances(plan, at$theta, points))
  noise <- rep(if (is_latent(solver)) least else at$noise, nrow(points))
  # Pools are large, so only some rows have theirs at a time.
  do.call(cbind, lapply(runs_of_columns(nrow(points), each * length(metrics) / 8), function(run) {
    so_far <- take_rows(points, seq_len(max(run)))
    pool <- lapply(metrics, nearest_members, points = so_far, run[[1]] - 1L, FALSE, each)
    native_chosen_members(description, points, noise, do.call(rbind, pool), count)
  }))
}

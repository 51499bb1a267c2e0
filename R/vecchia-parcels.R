# What a new point is conditioned on: parcels of a tree of the observations, which are single ones
# nearby and summaries of many further off. docs/large-data.md has the method.
#
# `solver$parcels` keeps the `tree`, which depends on the points alone; its `summaries`, which
# depend on a system too; and the `columns` that those hold.

# Boxes cannot separate a factor's levels, so a search of the tree may meet each of them.
most_levels_in_parcels <- 500

# Fewer sets than this are done on the host before a device would have started.
fewest_device_sets <- 1000

most_sets_in_batch <- 2^17

parcel_summaries <- function(solver, system, columns = NULL) {
  metric <- vecchia_metric(solver, system)
  if (!identical(solver$parcels$metric, metric) || !native_is_held(solver$parcels$tree)) {
    release_parcels(solver)
    tree <- native_parcel_tree(metric_space(solver$points, metric))
    solver$parcels <- list2env(list(metric = metric, tree = tree), parent = emptyenv())
  }
  parcels <- solver$parcels
  source <- system[matrix_fields]
  if (!identical(parcels$source, source)) {
    if (!is.null(parcels$summaries)) native_release(parcels$summaries)
    parcels$source <- parcels$columns <- NULL
    parcels$summaries <- native_summarise_parcels(
      parcels$tree, centred(solver$points, solver$centre), input_periods(solver, system, metric),
      rep_len(system$nugget + system$variance, nrow(solver$points)), describe_system(solver, system)
    )
    parcels$source <- source
  }
  if (!is.null(columns) && !identical(parcels$columns, columns)) {
    parcels$columns <- NULL
    native_set_parcel_data(parcels$summaries, columns)
    parcels$columns <- columns
  }
  parcels$summaries
}

release_parcels <- function(solver) {
  for (owner in c(solver$parcels$summaries, solver$parcels$tree)) native_release(owner)
  solver$parcels <- NULL
  if (!is.null(solver$inner)) release_parcels(solver$inner$value)
}

# For each input: its period if it is a circle, NaN for a factor, and otherwise 0.
input_periods <- function(solver, system, metric) {
  plan <- system$plan
  periods <- double(ncol(solver$points))
  on_circle <- entry_axes(plan) == "circle" & plan$column %in% metric$column[!is.na(metric$period)]
  periods[plan$column[on_circle]] <- rep(system$theta[plan$shape_at], plan$entries)[on_circle]
  replace(periods, plan$column[entry_levels(plan) > 0], NaN)
}

# The NewPoints of src/spatial/prediction_sets.h. Without `points` they are the solver's own, each
# given the others.
new_points <- function(solver, system, points, columns = NULL, earlier = NULL) {
  metric <- vecchia_metric(solver, system)
  size <- nrow(solver$points)
  are_left_out <- is.null(points)
  points <- points %||% solver$points
  budget <- min(prediction_neighbours(solver), size - are_left_out)
  nearest <- if (prod(pmax(axis_levels(metric), 1)) > most_levels_in_parcels) {
    nearest_members(rbind(solver$points, points), metric, size, TRUE, budget + are_left_out)
  }
  list(
    summaries = parcel_summaries(solver, system, columns), budget = budget,
    coordinates = metric_space(points, metric)$points, points = centred(points, solver$centre),
    are_left_out = are_left_out, are_in_gaps = FALSE, nearest = nearest, earlier = earlier
  )
}

# Single precision cannot hold the small errors of large parcels beside the prior variance.
place_for_sets <- function(solver, count) {
  is_small <- count < fewest_device_sets || solver$settings$precision == "single"
  if (is_small) cpu_place else solver_place(solver)
}

# A point in a gap of the data gets more parcels (src/spatial/gaps.h).
gap_budget <- function(budget) max(budget, min(4L * budget, 400L))

# The new points in groups, each with its own `wanted` and `place`, and its `rows` counted from 0.
# Sets in gaps are done on the host, where those of a tile share one factor.
group_points <- function(solver, wanted) {
  size <- nrow(solver$points)
  finds_gaps <- !wanted$are_left_out && is.null(wanted$nearest) &&
    wanted$budget < min(gap_budget(wanted$budget), size)
  found <- native_locate_points(wanted$summaries, wanted$coordinates, finds_gaps)
  group <- function(wanted, rows, place) list(wanted = wanted, rows = rows, place = place)
  rows <- found$order
  if (length(found$rows) == 0) {
    return(list(group(wanted, rows, place_for_sets(solver, length(rows)))))
  }
  rows <- rows[!replace(logical(length(rows)), found$rows + 1L, TRUE)[rows + 1L]]
  centres <- matrix(found$centres, ncol = length(found$rows))
  in_gaps <- replace(wanted, "are_in_gaps", TRUE)
  in_gaps$coordinates[, found$rows + 1L] <- centres
  in_gaps$budget <- min(gap_budget(wanted$budget), size)
  by_tile <- do.call(order, lapply(seq_len(nrow(centres)), function(axis) centres[axis, ]))
  list(
    group(wanted, rows, place_for_sets(solver, length(rows))),
    group(in_gaps, found$rows[by_tile], cpu_place)
  )
}

# A matrix with a row for each new point and `width` columns. `work(wanted, rows, place)` gives
# those of a batch of rows that lie together. With this many `columns` of data, a batch's records
# take at most 1 GiB, and far less where its points share parcels.
rows_by_parcels <- function(solver, wanted, columns, width, work) {
  count <- nrow(wanted$points)
  found <- matrix(0, count, width)
  report <- prediction_progress(count, count > 1)
  for (group in if (count > 0) group_points(solver, wanted)) {
    reals <- (group$wanted$budget + 1) * (ncol(wanted$points) + columns + 1)
    # The host's batches take about as long whatever the size of their sets.
    in_time <- if (identical(group$place, cpu_place)) 2^27 %/% (group$wanted$budget + 1)^2
    each <- max(min(2^27 %/% reals, in_time, most_sets_in_batch), 1)
    for (batch in runs_of(length(group$rows), each)) {
      rows <- group$rows[batch]
      found[rows + 1L, ] <- work(group$wanted, rows, group$place)
      report(length(rows))
    }
  }
  found
}

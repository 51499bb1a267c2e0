# A rough picture of the process, from the data alone: what is left of the response after least
# squares on the trend and on the covariance's parts of low rank.

# The additive parts that only give groups their own levels and slopes.
low_rank_parts <- function(plan) {
  is_flat <- !leaf_trait(plan, "is_stationary") & !leaf_flag(plan, "is_noise")
  if (any(is_flat)) Filter(function(leaves) all(is_flat[leaves]), additive_parts(plan$whole))
}

# For each response, some `points`, the `values` there, and their `share` of the response's spread.
rough_sample <- function(problem) {
  model <- problem$model
  rows <- rows_that_count(model)
  whole <- rough_process(model)
  parts <- low_rank_parts(problem$plan)
  by_response <- if (is.null(responses_of(model))) {
    list(rows)
  } else {
    split(rows, response_codes(model$points))
  }
  lapply(unname(by_response), function(rows) {
    points <- take_rows(model$points, rows)
    terms <- unlist(lapply(parts, low_rank_terms, problem$plan, points), recursive = FALSE)
    left <- backfitted(whole[rows], terms, take_rows(trend_columns(model), rows))
    kept <- spread_rows(length(rows), most_sampled_rows)
    list(points = take_rows(points, kept), values = left$values[kept], share = left$share)
  })
}

# Each is a `slope` for every `group`.
low_rank_terms <- function(leaves, plan, points) {
  is_own <- leaf_of_entry(plan) %in% leaves
  is_group <- entry_trait(plan, "scale") == "none" | entry_levels(plan) > 0
  group <- rep(1, nrow(points))
  for (column in unique(plan$column[is_own & is_group])) {
    pairs <- group + as.double(nrow(points)) * match(points[, column], points[, column])
    group <- match(pairs, unique(pairs))
  }
  slopes <- lapply(plan$column[is_own & !is_group], function(column) points[, column])
  lapply(if (length(slopes) > 0) slopes else list(1 + 0 * group), function(slope) {
    list(group = group, slope = slope, squares = pmax(rowsum(slope^2, group), 1e-300))
  })
}

# Backfitting (Buja, Hastie and Tibshirani 1989), for as long as the terms explain most of what is
# left. Terms with a level for nearly every row would leave nothing to go by.
backfitted <- function(values, terms, basis) {
  left <- length(values) - sum(vapply(terms, function(term) length(term$squares), 0))
  if (length(terms) == 0 || left < max(length(values) / 10, 5)) {
    return(list(values = values, share = 1))
  }
  first <- spread <- root_mean_square(values)
  for (sweep in 1:200) {
    for (term in terms) {
      effects <- rowsum(term$slope * values, term$group) / term$squares
      values <- values - term$slope * effects[term$group]
    }
    values <- values - drop(basis %*% crossprod(basis, values))
    before <- spread
    spread <- root_mean_square(values)
    if (!isTRUE(spread < 0.98 * before)) break
  }
  list(
    values = values,
    share = if (isTRUE(spread > 0)) spread / first * sqrt(length(values) / left) else 1
  )
}

# Beside effects that dwarf them, the other parts start and are bounded on a scale of their own.
with_fine_magnitudes <- function(space, plan, precision) {
  share <- max(vapply(space$rough, `[[`, 0, "share"))
  if (share < 0.2) {
    is_fine <- space$is_magnitude & !space$leaf %in% unlist(low_rank_parts(plan))
    space$start[is_fine] <- space$start[is_fine] * max(share, 1e-6)
    # Much further, and rounding errors in the large effects would swamp them.
    if (precision == "double") space$lower[is_fine] <- space$lower[is_fine] * max(share, 1e-2)
  }
  space
}

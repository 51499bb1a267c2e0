# Starting values and bounds for a covariance. Each is a multiple of a spread of the data, so units
# do not matter.

# For each of the plan's parameters, the columns of `parameter_kinds` in the units of the data;
# `is_magnitude`, for a sigma that scales the whole covariance; and `is_distance`, for a length
# scale that is a distance between points. `spread` is that of the response, or of each.
covariance_ranges <- function(plan, points, spread) {
  parameters <- plan$parameters
  kind <- parameters$kind
  ranges <- lapply(parameter_kinds[-1], `[`, match(kind, parameter_kinds$kind))
  ranges$least <- rep(-Inf, length(kind))
  is_scale <- kind == "lengthscale"
  # Between levels, the standard deviations stand in for sigma.
  is_size <- kind == ifelse(parameters$leaf %in% plan$loaded, "sd", "sigma")
  ranges$is_magnitude <- is_size & !in_later_factor(plan$whole)[parameters$leaf]
  measures <- entry_trait(plan, "scale") == "distance" & !entry_levels(plan)
  ranges$is_distance <- seq_along(kind) %in% plan$scale_at[measures]

  unit <- ifelse(ranges$is_magnitude, spread[[1]], 1)
  for (k in seq_along(plan$whole$leaves)) {
    own <- ranges$is_magnitude & parameters$leaf == k
    unit[own] <- added_unit(plan, k, points, spread) %||%
      (unit[own] / table_spread(plan$whole$leaves[[k]]))
  }
  unit[is_scale] <- typical_scales(plan, points)
  unit[kind == "period"] <- parameters$value[kind == "period"]
  for (field in c("start", "lower", "upper")) ranges[[field]] <- ranges[[field]] * unit
  # Where no two rows are a step apart, a correlation of zero would have no slope.
  ranges$start[intersect(plan$shape_at, which(kind == "correlation"))] <- 0.5
  ranges <- with_custom_ranges(ranges, plan)
  # Equal parts of a sum would have equal gradients for ever, so later ones start finer and weaker.
  rank <- pmin(earlier_twins(plan), 5)[parameters$leaf]
  ranges$start <- ranges$start * ifelse(is_scale, 0.2, ifelse(kind == "sigma", 0.5, 1))^rank
  ranges
}

# A typical size for each length scale.
typical_scales <- function(plan, points) {
  scale <- entry_trait(plan, "scale")
  is_factor <- entry_levels(plan) > 0
  spread <- vapply(seq_along(plan$column), function(entry) {
    input_spread(points[, plan$column[[entry]]], scale[[entry]], is_factor[[entry]])
  }, 0)
  # Rotated axes belong to neither column.
  for (leaf in which(!is.na(plan$angle_at))) {
    own <- leaf_of_entry(plan) == leaf
    spread[own] <- root_mean_square(spread[own])
  }
  units <- vapply(split(spread, plan$scale_at), root_mean_square, 0, USE.NAMES = FALSE)
  # More inputs put points further apart, and longer scales make up for that.
  widening <- sqrt(plan$entries)[plan$parameters$leaf[plan$parameters$kind == "lengthscale"]]
  replace(units, units == 0, 1) * widening
}

# A factor counts as the corners of a simplex whose edges have length 1.
input_spread <- function(values, scale, is_factor) {
  if (scale == "wave") {
    return(1)
  }
  if (is_factor) {
    same <- if (scale == "distance") sum((tabulate(values) / length(values))^2) else 0
    return(sqrt(max(1 - same, 0) / 2))
  }
  root_mean_square(if (scale == "distance") values - mean(values) else values)
}

# Whether each leaf is in a later factor of a product, where its sigma has no unit.
in_later_factor <- function(covariance) {
  is_later <- fold_tree(
    covariance, function(k) FALSE, function(is_product, left, right) c(left, right | is_product)
  )
  is_later[order(covariance$tree[covariance$tree > 0])]
}

# How many earlier functions of distance, outside later factors, see the same columns as each leaf.
earlier_twins <- function(plan) {
  columns <- vapply(split(plan$column, leaf_of_entry(plan)), toString, "")
  counted <- leaf_trait(plan, "scale") == "distance" & !in_later_factor(plan$whole)
  counted * (stats::ave(as.double(counted), columns, FUN = cumsum) - 1)
}

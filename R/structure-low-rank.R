# Additive parts that see few distinct points, on top of an inner node for the rest. Such a part is
# Z G Z', where G is its covariance among its `knots`. With G = L L', the effects L u have standard
# normal u, whose posterior precision is H = I + L' Z' inverse(A) Z L.

# nolint start: object_name, object_length.

# Past this, an inner solve for each level would cost more than any dense factor that fits.
most_low_rank <- 20000

# A factor cov_linear() sees a point as a sum of unit points, if no other leaf sees its columns.
linear_columns <- function(plan) {
  for (leaves in factors_of(plan)) {
    columns <- columns_of(plan, leaves)
    is_own <- all(leaf_of_entry(plan)[plan$column %in% columns] %in% leaves)
    is_numeric <- all(entry_levels(plan)[plan$column %in% columns] == 0)
    if (identical(leaf_trait(plan, "name")[leaves], "linear") && is_own && is_numeric) {
      return(columns)
    }
  }
}

# The design of these points, and the `knots` of its levels.
knotted_design <- function(plan, points) {
  slopes <- linear_columns(plan)
  others <- setdiff(plan$column, slopes)
  sites <- if (length(others) > 0) distinct_rows(points, others)
  sites <- sites %||% list(first = 1L, of = rep(1L, nrow(points)))
  count <- length(sites$first)
  copies <- max(length(slopes), 1)
  knots <- take_rows(points, rep(sites$first, copies))
  if (length(slopes) == 0) {
    return(c(indicator_design(sites$of, count), list(knots = knots)))
  }
  knots[, slopes] <- diag(copies)[rep(seq_len(copies), each = count), ]
  list(
    level = matrix(
      sites$of + rep(count * (seq_len(copies) - 1L), each = nrow(points)), ncol = copies
    ),
    slope = points[, slopes, drop = FALSE], count = count * copies, knots = knots
  )
}

designs_side_by_side <- function(designs) {
  counts <- vapply(designs, function(design) as.integer(design$count), 0L)
  before <- cumsum(counts) - counts
  list(
    level = do.call(cbind, Map(function(design, before) design$level + before, designs, before)),
    slope = do.call(cbind, lapply(designs, `[[`, "slope")), count = sum(counts),
    levels = Map(function(count, before) before + seq_len(count), counts, before)
  )
}

correction_cost <- function(inner, count, setting) {
  by_level <- if ("gp_noise_node" %in% inner$class) 0 else 2 * inner$cost[["column"]]
  c(
    whole = inner$cost[["whole"]] + 2 * inner$cost[["column"]] + count * by_level +
      1e-7 * count^2 + 5e-11 * count^3 / setting$speed,
    column = 2 * inner$cost[["column"]] + 1e-10 * count^2
  )
}

# It tries the one part of least rank, then the two, and so on.
#' @include structure.R
structure_finders$low_rank <- function(points, plan, setting) {
  summands <- summands_of(plan)
  can_be_low <- length(summands) > 1 || any(leaf_trait(plan, "name") == "linear")
  if (!can_be_low || isTRUE(setting$is_corrected)) {
    return(list())
  }
  is_noise <- leaf_flag(plan, "is_noise")
  parts <- lapply(Filter(function(leaves) !any(is_noise[leaves]), summands), function(leaves) {
    own <- sub_plan(plan, leaves)
    list(leaves = leaves, plan = own, design = knotted_design(own, points))
  })
  ranks <- vapply(parts, function(part) as.double(part$design$count), 0)
  parts <- parts[order(ranks)]
  totals <- cumsum(sort(ranks))
  lapply(which(totals <= min(nrow(points) / 2, most_low_rank)), function(count) {
    taken <- parts[seq_len(count)]
    rest <- setdiff(seq_along(plan$entries), unlist(lapply(taken, `[[`, "leaves")))
    inner <- cheapest_blueprint(
      points, if (length(rest) > 0) sub_plan(plan, rest), c(setting, is_corrected = TRUE)
    )
    cost <- correction_cost(inner, totals[[count]], setting) + c(1e-7, 1e-8) * count * nrow(points)
    or_dense(blueprint(
      "gp_low_rank_node", points, plan, setting, cost,
      paste(if (count > 1) "parts" else "a part", "of rank", counted(totals[[count]], NULL)),
      list(inner),
      parts = lapply(taken, function(part) list(plan = part$plan, knots = part$design$knots)),
      design = designs_side_by_side(lapply(taken, `[[`, "design"))
    ))
  })
}

# The `root` L of a matrix that may be singular, by pivoted Cholesky of its correlations, and the
# `pivots`: the rows in which L is a triangle.
knot_root <- function(g) {
  if (!all(is.finite(g))) stop_overflowing()
  scales <- sqrt(pmax.int(diag(g), 1e-300))
  if (sum(g != 0) == sum(diag(g) != 0)) {
    return(list(root = diag(scales, nrow(g)), pivots = seq_len(nrow(g))))
  }
  upper <- suppressWarnings(chol(g / tcrossprod(scales), pivot = TRUE, tol = .Machine$double.eps))
  kept <- seq_len(attr(upper, "rank"))
  pivot <- attr(upper, "pivot")
  list(root = scales * t(upper[kept, order(pivot), drop = FALSE]), pivots = pivot[kept])
}

knot_covariance <- function(part, theta, x = part$knots, x2 = NULL) {
  planned_covariance(part$plan, theta, cpu_place, x, x2)
}

# The identity loses about the digits of H's largest cell. Where a dense factor is cheap, few may
# go.
most_precision_ratio <- function(node) if (nrow(node$points) <= 4096) 1e8 else 1e13

#' @export
structure_factor.gp_low_rank_node <- function(node, theta, noise) {
  inner <- node$inner[[1]]
  place <- node$setting$place
  stop_cancelling <- function(...) {
    stop_unsuited("with so little noise, the parts of low rank would lose too many digits.")
  }
  node$correction <- NULL
  logarithm <- withCallingHandlers(
    structure_factor(inner, theta, noise),
    gpugp_not_positive_definite = function(error) if (any(noise == 0)) stop_cancelling()
  )
  node$theta <- theta
  node$roots <- lapply(node$parts, function(part) knot_root(knot_covariance(part, theta)))
  ranks <- vapply(node$roots, function(own) ncol(own$root), 0L)
  node$effects <- Map(function(rank, end) end - rank + seq_len(rank), ranks, cumsum(ranks))
  root <- matrix(0, node$design$count, sum(ranks))
  for (k in seq_along(ranks)) {
    root[node$design$levels[[k]], node$effects[[k]]] <- node$roots[[k]]$root
  }
  found <- structure_gram(inner, node$design)
  h <- product_at(place, root, product_at(place, found$gram, root), TRUE) + diag(ncol(root))
  if (isTRUE(max(diag(h)) > most_precision_ratio(node))) stop_cancelling()
  posterior <- inverse_root(h, place)
  node$posterior_root <- posterior$root
  node$correction <- c(
    found, list(design = node$design, root = product_at(place, root, posterior$root))
  )
  logarithm + posterior$log_determinant
}

#' @export
structure_solve.gp_low_rank_node <- function(node, columns) {
  corrected_solve(node$inner[[1]], node$correction, columns)
}

#' @export
structure_sums.gp_low_rank_node <- function(node, left, right, wanted) {
  sums <- structure_corrected_sums(node$inner[[1]], node$correction, left, right, wanted)
  if (!"slopes" %in% wanted) {
    return(sums)
  }
  place <- node$setting$place
  gram <- node$correction$gram
  sides <- lapply(list(left, right), level_sums, design = node$design)
  shared <- if ("inverse" %in% wanted) product_at(place, gram, node$correction$root)
  for (k in seq_along(node$parts)) {
    own <- node$design$levels[[k]]
    weights <- placed_product(take_rows(sides[[1]], own), take_rows(sides[[2]], own), FALSE, TRUE)
    if (!is.null(shared)) {
      rows <- take_rows(shared, own)
      weights <- weights - gram[own, own] + product_at(place, rows, rows, FALSE, TRUE)
    }
    part <- node$parts[[k]]
    sums$slopes <- sums$slopes +
      planned_slopes(part$plan, node$theta, cpu_place, weights, part$knots)
  }
  sums
}

# A new point's parts are its `loadings` times u, and something that the data cannot see.
#' @export
structure_explained.gp_low_rank_node <- function(node, theta, points) {
  designs <- lapply(node$parts, function(part) knotted_design(part$plan, points))
  design <- designs_side_by_side(designs)
  if (design$count * as.double(nrow(node$posterior_root)) > 2^25 && nrow(points) > 1) {
    halves <- runs_of(nrow(points), ceiling(nrow(points) / 2))
    return(unlist(lapply(halves, function(rows) {
      structure_explained(node, theta, take_rows(points, rows))
    })))
  }
  loadings <- matrix(0, design$count, nrow(node$posterior_root))
  for (k in seq_along(designs)) {
    part <- node$parts[[k]]
    pivots <- node$roots[[k]]$pivots
    cross <- knot_covariance(part, theta, take_rows(part$knots, pivots), designs[[k]]$knots)
    loadings[design$levels[[k]], node$effects[[k]]] <-
      t(forwardsolve(take_rows(node$roots[[k]]$root, pivots), cross))
  }
  seen <- 0
  for (run in runs_of_columns(ncol(loadings), nrow(points))) {
    seen <- seen + rowSums(design_times(design, loadings[, run, drop = FALSE])^2)
  }
  own <- function(run) {
    design_times(design, placed_product(loadings, node$posterior_root[, run, drop = FALSE]))
  }
  inner <- node$inner[[1]]
  structure_explained(inner, theta, points) + seen -
    correction_variance(inner, node$correction, theta, points, own)
}

#' @export
structure_smooth.gp_low_rank_node <- function(node, theta, weights, points = NULL) {
  smoothed <- structure_smooth(node$inner[[1]], theta, weights, points)
  by_level <- level_sums(node$design, weights)
  designs <- if (!is.null(points)) {
    lapply(node$parts, function(own) knotted_design(own$plan, points))
  }
  effects <- lapply(seq_along(node$parts), function(k) {
    part <- node$parts[[k]]
    knots <- designs[[k]]$knots %||% part$knots
    own <- take_rows(by_level, node$design$levels[[k]])
    do.call(rbind, lapply(runs_of_columns(nrow(knots), nrow(own)), function(run) {
      placed_product(knot_covariance(part, theta, take_rows(knots, run), part$knots), own)
    }))
  })
  design <- if (is.null(points)) node$design else designs_side_by_side(designs)
  smoothed + design_times(design, do.call(rbind, effects))
}

#' @export
structure_release.gp_low_rank_node <- function(node) {
  node$correction <- node$roots <- node$posterior_root <- NULL
}

# nolint end

# Independent blocks of rows. Multiplied out, each term of the covariance is zero between points
# that differ in its `key`, a set of columns. The small blocks are done together by
# src/structure/blocks.h, and each of the others is an inner node.

# nolint start: object_name, object_length.

# The most that the compiled code takes, and the most that can have no better structure.
most_small_block_rows <- 256
most_plain_block_rows <- 128

# So many are done sooner in threads than by a dense solver each, one after another.
least_threaded_blocks <- 4

# NULL if some term has none. A key that holds another adds nothing.
block_keys <- function(plan) {
  separates <- vapply(plan$whole$leaves, FUN.VALUE = NA, function(leaf) {
    (leaf$family == "group" || isTRUE(leaf$rank == 0)) && !isTRUE(leaf$is_constant)
  })
  keys <- if (any(separates)) {
    multiplied_out(plan, function(leaf) columns_of(plan, leaf[separates[[leaf]]]))
  }
  keys <- unique(lapply(keys, sort))
  holds_another <- function(key) sum(vapply(keys, function(other) all(other %in% key), NA)) > 1
  if (all(lengths(keys) > 0)) Filter(Negate(holds_another), keys)
}

small_block_cost <- function(sizes) {
  cbind(whole = 3e-8 * sizes^2 + 2e-10 * sizes^3 + 1e-6, column = 1e-9 * sizes^2 + 2e-8 * sizes)
}

#' @include structure.R
structure_finders$blocks <- function(points, plan, setting) {
  keys <- block_keys(plan)
  if (length(keys) == 0) {
    return(list())
  }
  leaders <- native_joined_rows(do.call(cbind, lapply(keys, function(key) {
    sites <- distinct_rows(points, key)
    sites$first[sites$of]
  })))
  block <- cumsum(leaders == seq_along(leaders))[leaders]
  sizes <- tabulate(block)
  if (length(sizes) == 1) {
    return(list())
  }
  inner_plan <- plan
  for (leaf in which(leaf_trait(plan, "name") == "group" & length(keys) == 1)) {
    inner_plan$whole$leaves[[leaf]]$is_constant <- all(columns_of(plan, leaf) %in% keys[[1]])
  }
  large <- which(sizes > most_plain_block_rows)
  rows <- split(seq_along(block), factor(match(block, large), seq_along(large)))
  inner <- lapply(unname(rows), function(rows) {
    cheapest_blueprint(take_rows(points, rows), inner_plan, setting)
  })
  costs <- small_block_cost(sizes)
  own_costs <- matrix(vapply(inner, `[[`, double(2), "cost"), ncol = 2, byrow = TRUE)
  is_dense <- vapply(inner, `[[`, "", "class") == "gp_dense_node"
  gains <- 2 * own_costs[, 1] < costs[large, "whole"] &
    !(is_dense & sum(sizes[large] <= most_small_block_rows) >= least_threaded_blocks)
  is_apart <- sizes[large] > most_small_block_rows | gains
  large <- large[is_apart]
  costs[large, ] <- own_costs[is_apart, ]
  list(blueprint(
    "gp_blocks_node", points, plan, setting, colSums(costs),
    counted(length(sizes), "independent blocks"), inner[is_apart],
    keys = keys, block = block, large = large, large_rows = unname(rows[is_apart]),
    small = setdiff(seq_along(sizes), large)
  ))
}

# Those of some `rows` that are in small blocks, block by block, and how many each block has.
in_small_blocks <- function(node, rows, block) {
  at <- match(block, node$small)
  list(rows = rows[order(at, na.last = NA)], sizes = tabulate(at, length(node$small)))
}

# NULL if no block is small. Its points are the `small_rows`, in their own order.
small_blocks <- function(node) {
  if (length(node$small) > 0 && !native_is_held(node$engine)) {
    node$small_rows <- which(node$block %in% node$small)
    sorted <- in_small_blocks(node, seq_along(node$small_rows), node$block[node$small_rows])
    points <- take_rows(node$points, node$small_rows[sorted$rows])
    node$engine <- native_blocks(points, sorted$sizes, sorted$rows)
  }
  node$engine
}

small_part <- function(node, x) if (length(node$large) > 0) take_rows(x, node$small_rows) else x

# A matrix of `width` columns, from `for_small(engine)` and each `for_large(inner node, rows)`.
over_blocks <- function(node, width, for_small, for_large) {
  engine <- small_blocks(node)
  if (length(node$large) == 0) {
    return(for_small(engine))
  }
  found <- matrix(0, nrow(node$points), width)
  if (!is.null(engine)) found[node$small_rows, ] <- for_small(engine)
  for (k in seq_along(node$large)) {
    found[node$large_rows[[k]], ] <- for_large(node$inner[[k]], node$large_rows[[k]])
  }
  found
}

describe_node <- function(node, theta) {
  describe_covariance(node$plan, theta, double(ncol(node$points)))
}

#' @export
structure_factor.gp_blocks_node <- function(node, theta, noise) {
  node$theta <- theta
  engine <- small_blocks(node)
  by_small <- if (!is.null(engine)) {
    native_blocks_factor(engine, describe_node(node, theta), noise_of_rows(noise, node$small_rows))
  }
  sum(by_small, unlist(Map(function(inner, rows) {
    structure_factor(inner, theta, noise_of_rows(noise, rows))
  }, node$inner, node$large_rows)))
}

#' @export
structure_solve.gp_blocks_node <- function(node, columns) {
  over_blocks(
    node, ncol(columns), function(engine) native_blocks_solve(engine, small_part(node, columns)),
    function(inner, rows) structure_solve(inner, take_rows(columns, rows))
  )
}

#' @export
structure_sums.gp_blocks_node <- function(node, left, right, wanted) {
  slopes <- 0
  for_small <- function(engine) {
    found <- native_blocks_sums(
      engine, small_part(node, left), small_part(node, right), "inverse" %in% wanted,
      "slopes" %in% wanted
    )
    slopes <<- slopes + gradient_from_sums(node$plan, node$theta, found$sums)
    found$diagonal
  }
  diagonal <- over_blocks(node, 1, for_small, function(inner, rows) {
    found <- structure_sums(
      inner, take_rows(left, rows), take_rows(right, rows), union(wanted, "diagonal")
    )
    slopes <<- slopes + found$slopes
    found$diagonal
  })
  sums_with_diagonal(slopes, as.vector(diagonal))
}

# A new point may meet a block through each key. This adds up `for_small(engine, points, sizes)` and
# `for_large(inner node, its rows, points)` over those.
over_new_blocks <- function(node, points, width, for_small, for_large) {
  met <- lapply(node$keys, function(key) node$block[matching_rows(points, node$points, key)])
  # Points that are in order already spare three copies of a wide result.
  at <- match(met[[1]], node$small)
  if (length(met) == 1 && length(at) > 0 && !anyNA(at) && !is.unsorted(at)) {
    return(for_small(small_blocks(node), points, tabulate(at, length(node$small))))
  }
  found <- matrix(0, nrow(points), width)
  for (k in seq_along(met)) {
    block <- met[[k]]
    for (earlier in met[seq_len(k - 1)]) block[which(block == earlier)] <- NA
    small <- in_small_blocks(node, seq_along(block), block)
    if (length(small$rows) > 0) {
      found[small$rows, ] <- found[small$rows, ] +
        for_small(small_blocks(node), take_rows(points, small$rows), small$sizes)
    }
    for (rows in split(seq_along(block), match(block, node$large))) {
      own <- match(block[[rows[[1]]]], node$large)
      found[rows, ] <- found[rows, ] +
        for_large(node$inner[[own]], node$large_rows[[own]], take_rows(points, rows))
    }
  }
  found
}

#' @export
structure_explained.gp_blocks_node <- function(node, theta, points) {
  as.vector(over_new_blocks(
    node, points, 1,
    function(engine, ...) native_blocks_explain(engine, describe_node(node, theta), ...),
    function(inner, rows, points) structure_explained(inner, theta, points)
  ))
}

#' @export
structure_smooth.gp_blocks_node <- function(node, theta, weights, points = NULL) {
  description <- describe_node(node, theta)
  for_large <- function(inner, rows, points = NULL) {
    structure_smooth(inner, theta, take_rows(weights, rows), points)
  }
  if (is.null(points)) {
    multiply <- function(engine) {
      native_blocks_multiply(engine, description, small_part(node, weights))
    }
    return(over_blocks(node, ncol(weights), multiply, for_large))
  }
  smooth <- function(engine, points, sizes) {
    native_blocks_smooth(engine, description, points, sizes, small_part(node, weights))
  }
  over_new_blocks(node, points, ncol(weights), smooth, for_large)
}

#' @export
structure_homes.gp_blocks_node <- function(node, points) {
  if (length(node$keys) > 1) {
    return(list())
  }
  at <- split(seq_len(nrow(points)), node$block[matching_rows(points, node$points, node$keys[[1]])])
  rows <- split(seq_along(node$block), node$block)[names(at)]
  Map(function(rows, points) list(rows = rows, points = points), rows, at)
}

#' @export
structure_release.gp_blocks_node <- function(node) {
  if (!is.null(node$engine)) native_release(node$engine)
  node$engine <- NULL
}

# nolint end

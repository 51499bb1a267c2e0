# A product whose two sides see different columns, on a grid of the distinct points of each:
# stations by times, or points by responses. A full grid has K = K1 x K2 + I x N, in which the
# second side runs fastest. N is the noise, which must be even, plus any noise between responses.
#
# The second side is small. Its `basis` T makes T' K2 T and T' N T diagonal, with the `values` and
# the `noises`. R/structure-grid.R diagonalises the first side too, and R/structure-layers.R leaves
# it to inner nodes. Either stands inside a node of R/structure-gaps.R, which has the user's rows.

most_second_points <- 4096

# Sets of leaves, each of some factors, that share no column with each other.
separate_factors <- function(plan, factors) {
  columns <- lapply(factors, columns_of, plan = plan)
  partners <- outer(seq_along(factors), seq_along(factors), Vectorize(function(j, k) {
    if (any(columns[[j]] %in% columns[[k]])) k else j
  }))
  unname(lapply(split(factors, native_joined_rows(partners)), unlist))
}

#' @include structure.R
structure_finders$sides <- function(points, plan, setting) {
  if (!setting$is_even || length(plan$entries) < 2) {
    return(list())
  }
  is_noise <- leaf_flag(plan, "is_noise")
  parts <- Filter(function(leaves) !any(is_noise[leaves]), summands_of(plan))
  if (length(parts) != 1) {
    return(list())
  }
  product <- sub_plan(plan, parts[[1]])
  sides <- separate_factors(product, factors_of(product))
  noise <- if (any(is_noise)) sub_plan(plan, which(is_noise))
  do.call(c, lapply(if (length(sides) > 1) sides, function(leaves) {
    second <- sub_plan(product, leaves)
    if (is.null(noise) || setequal(second$column, noise$column)) {
      first <- sub_plan(product, setdiff(seq_along(product$entries), leaves))
      grid_blueprints(points, plan, setting, list(first = first, second = second, noise = noise))
    }
  }))
}

grid_blueprints <- function(points, plan, setting, plans) {
  down <- distinct_rows(points, setdiff(plan$column, plans$second$column))
  across <- distinct_rows(points, unique(plans$second$column))
  sizes <- c(length(down$first), length(across$first))
  if (prod(sizes) > 2 * nrow(points) || !sizes[[2]] %in% 2:most_second_points) {
    return(NULL)
  }
  cell <- across$of + sizes[[2]] * (down$of - 1L)
  if (any(tabulate(cell) > 1)) {
    return(NULL)
  }
  sides <- c(plans, list(
    sizes = sizes, down = take_rows(points, down$first), across = take_rows(points, across$first)
  ))
  label <- if (is.null(plans$noise)) {
    paste0("a grid of ", counted(sizes[[1]], "by "), counted(sizes[[2]], NULL))
  } else {
    paste(sizes[[2]], "responses at", counted(sizes[[1]], "points"))
  }
  lapply(list(grid_blueprint(sides, setting), layers_blueprint(sides, setting)), function(full) {
    or_dense(gaps_blueprint(points, plan, setting, full, cell, label))
  })
}

# Adds the `basis`, `values` and `noises` to a node, and gives the basis's share of the determinant.
diagonalise_second <- function(node, theta, noise) {
  if (any(noise != noise[[1]] | noise < 0)) {
    stop_unsuited("a grid needs the same noise in each row.")
  }
  sides <- node$sides
  node$theta <- theta
  k <- planned_covariance(sides$second, theta, cpu_place, sides$across)
  if (is.null(sides$noise)) {
    parts <- placed_spectrum(k)
    node$basis <- parts$vectors
    node$values <- parts$values
    node$noises <- rep(noise[[1]], nrow(k))
    return(0)
  }
  between <- second_noise(node, theta) + diag(noise[[1]], nrow(k))
  # Either may be nearly singular alone.
  whole <- inverse_root(k + between, cpu_place)
  parts <- placed_spectrum(crossprod(whole$root, k %*% whole$root))
  node$basis <- whole$root %*% parts$vectors
  node$values <- parts$values
  node$noises <- pmax.int(colSums(node$basis * (between %*% node$basis)), 0)
  sides$sizes[[1]] * whole$log_determinant
}

second_noise <- function(node, theta) {
  planned_covariance(node$sides$noise, theta, cpu_place, node$sides$across)
}

# The `slopes` and `trace` from the weights of K2 and of N, which are in the basis.
second_sums <- function(node, by_second, by_noise) {
  slopes_of <- function(plan, weights) {
    weights <- placed_product(placed_product(node$basis, weights), node$basis, FALSE, TRUE)
    planned_slopes(plan, node$theta, cpu_place, weights, node$sides$across)
  }
  slopes <- slopes_of(node$sides$second, by_second)
  if (!is.null(node$sides$noise)) slopes <- slopes + slopes_of(node$sides$noise, by_noise)
  list(slopes = slopes, trace = sum(placed_product(node$basis, node$basis, TRUE) * by_noise))
}

# For each new point, the sum over the second side of the product of its two `tables`' cells.
# `by_first(points)` has `width` columns for each of that side's points in turn, and
# `by_second(points)` one.
over_both_sides <- function(node, points, width, by_first, by_second) {
  count <- node$sides$sizes[[2]]
  down <- distinct_rows(points, unique(node$sides$first$column))
  found <- matrix(0, nrow(points), width)
  longest <- max(2^24 %/% (width * count), 1)
  for (rows in split(seq_along(down$of), (down$of - 1) %/% longest)) {
    own <- sort(unique(down$of[rows]))
    at <- down$of[rows] - own[[1]] + 1
    first <- by_first(take_rows(points, down$first[own]))
    across <- distinct_rows(take_rows(points, rows), unique(node$sides$second$column))
    second <- by_second(take_rows(points, rows[across$first]))
    found[rows, ] <- if (nrow(first) * as.double(nrow(second)) <= 4 * length(rows)) {
      table <- placed_product(matrix(first, ncol = count), second, FALSE, TRUE)
      cells <- at + nrow(table) * (across$of - 1)
      table[cells + rep(nrow(first) * (seq_len(width) - 1), each = length(cells))]
    } else {
      Reduce(init = 0, x = seq_len(count), function(total, k) {
        total + first[at, (k - 1) * width + seq_len(width)] * second[across$of, k]
      })
    }
  }
  found
}

second_covariance <- function(node, theta, points) {
  planned_covariance(node$sides$second, theta, cpu_place, points, node$sides$across)
}

# `by_first` has the variance that each layer explains of the first side alone.
explained_by_layers <- function(node, theta, points, by_first) {
  as.vector(over_both_sides(node, points, 1, by_first, function(points) {
    placed_product(second_covariance(node, theta, points), node$basis)^2
  }))
}

# The first inner node has the first side's points. A new point has no part in the noise.
#' @export
structure_smooth.gp_sides_node <- function(node, theta, weights, # nolint: object_name.
                                           points = NULL) {
  sizes <- node$sides$sizes
  by_level <- matrix(weights, sizes[[2]])
  by_first <- function(points) {
    structure_smooth(node$inner[[1]], theta, matrix(t(by_level), sizes[[1]]), points)
  }
  if (!is.null(points)) {
    by_second <- function(points) second_covariance(node, theta, points)
    return(over_both_sides(node, points, ncol(weights), by_first, by_second))
  }
  k <- second_covariance(node, theta, node$sides$across)
  smoothed <- placed_product(k, matrix(by_first(NULL), ncol = sizes[[2]]), FALSE, TRUE)
  if (!is.null(node$sides$noise)) {
    smoothed <- smoothed + placed_product(second_noise(node, theta), by_level)
  }
  matrix(smoothed, ncol = ncol(weights))
}

# A full grid as independent layers, one for each column of the basis. A layer's matrix is its value
# times K1 plus its noise, and has an inner node of its own.

# nolint start: object_name, object_length.

layers_blueprint <- function(sides, setting) {
  count <- sides$sizes[[2]]
  setting$memory <- setting$memory / count
  inner <- cheapest_blueprint(sides$down, sides$first, setting)
  by_cell <- prod(sides$sizes) * (3e-8 + 1e-10 * count)
  cost <- count * (inner$cost + c(5e-4, 0)) + c(2e-10 * count^3 + 3 * by_cell, by_cell)
  blueprint(
    c("gp_layers_node", "gp_sides_node"), NULL, NULL, setting, cost, NULL, rep(list(inner), count),
    sides = sides
  )
}

# From columns of cells to a matrix with a column for each layer, and back.
as_layers <- function(node, columns) {
  placed_product(matrix(columns, nrow(node$basis)), node$basis, TRUE)
}

from_layers <- function(node, layers, basis = node$basis) {
  matrix(placed_product(basis, layers, FALSE, TRUE), prod(node$sides$sizes))
}

layer_of <- function(node, layers, k) matrix(layers[, k], node$sides$sizes[[1]])

#' @export
structure_factor.gp_layers_node <- function(node, theta, noise) {
  logarithm <- diagonalise_second(node, theta, noise)
  # Rounding errors have hidden any smaller value.
  node$values <- pmax.int(node$values, 1e-20 * max(node$values), 1e-150 * node$noises)
  if (!all(node$values > 0)) stop_singular()
  by_layer <- Map(structure_factor, node$inner, list(theta), node$noises / node$values)
  logarithm + sum(unlist(by_layer)) + node$sides$sizes[[1]] * sum(log(node$values))
}

#' @export
structure_solve.gp_layers_node <- function(node, columns) {
  layers <- as_layers(node, columns)
  for (k in seq_along(node$inner)) {
    layers[, k] <- structure_solve(node$inner[[k]], layer_of(node, layers, k)) / node$values[[k]]
  }
  from_layers(node, layers)
}

# The positions of some `sigma`s whose squares scale the whole covariance together.
scaling_sigmas <- function(plan) {
  plan$sigma_at[fold_tree(plan$whole, identity, function(is_product, left, right) {
    c(left, if (!is_product) right)
  })]
}

#' @export
structure_sums.gp_layers_node <- function(node, left, right, wanted) {
  # Weights are in the dual basis.
  dual <- t(solve(node$basis, tol = 0))
  lefts <- placed_product(matrix(left, nrow(dual)), dual, TRUE)
  rights <- placed_product(matrix(right, nrow(dual)), dual, TRUE)
  inner <- lapply(seq_along(node$inner), function(k) {
    own <- layer_of(node, rights, k)
    scaled <- node$values[[k]] * layer_of(node, lefts, k)
    found <- structure_sums(node$inner[[k]], scaled, own, union(wanted, "diagonal"))
    c(found, list(precision = (paired_diagonal(scaled, own) - found$diagonal) / node$values[[k]]))
  })
  precisions <- do.call(cbind, lapply(inner, `[[`, "precision"))
  diagonal <- paired_diagonal(left, right) - as.vector(from_layers(node, precisions, node$basis^2))
  if (!"slopes" %in% wanted) {
    return(sums_with_diagonal(NULL, diagonal))
  }
  smoothed <- if (length(rights) > 0) {
    structure_smooth(node$inner[[1]], node$theta, matrix(rights, node$sides$sizes[[1]]))
  }
  by_second <- placed_product(lefts, matrix(as.double(smoothed), ncol = ncol(lefts)), TRUE)
  at <- scaling_sigmas(node$sides$first)
  by_scale <- vapply(inner, function(own) sum(own$slopes[at] * node$theta[at]) / 2, 0)
  diag(by_second) <- by_scale / node$values
  by_noise <- placed_product(lefts, rights, TRUE) - diag(colSums(precisions))
  slopes <- Reduce(
    `+`, lapply(inner, `[[`, "slopes"), second_sums(node, by_second, by_noise)$slopes
  )
  sums_with_diagonal(slopes, diagonal)
}

#' @export
structure_explained.gp_layers_node <- function(node, theta, points) {
  explained_by_layers(node, theta, points, function(points) {
    do.call(cbind, Map(function(inner, value) {
      structure_explained(inner, theta, points) / value
    }, node$inner, node$values))
  })
}

# nolint end

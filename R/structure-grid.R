# A full grid by the eigenvectors of both sides (Saatci 2011). With K1 = U diag(kappa) U', the basis
# U x T makes inverse(K) the diagonal `precision`, which has a row for each of kappa and a column
# for each layer.
#
# A `stack` is some columns in that basis, on the device. Its cells run through kappa, then the
# columns, then the layers, so that either side's product needs only a change of shape.

# nolint start: object_name, object_length.

# Below this, a device would wait for its launches.
least_device_side <- 600

grid_blueprint <- function(sides, setting) {
  sizes <- sides$sizes
  if (max(sizes) < least_device_side) setting[c("place", "speed")] <- list(cpu_place, 1)
  by_column <- prod(sizes) * (6e-11 * (sum(sizes) + sizes[[2]] / 10) + 1e-8) / setting$speed
  cost <- c(whole = 2e-3 + 2.5e-10 * sum(sizes^3) / setting$speed, column = by_column)
  if (grid_bytes(sizes) > setting$memory) cost <- cost + c(too_large_cost, 0)
  blueprint(
    c("gp_grid_node", "gp_sides_node"), NULL, NULL, setting, cost + 2e-8 * prod(sizes), NULL,
    list(dense_blueprint(sides$down, sides$first, setting)),
    sides = sides, gap_cost = by_column / 6
  )
}

grid_bytes <- function(sizes) 6 * 8 * sum(sizes^2)

#' @export
structure_bytes.gp_grid_node <- function(node) grid_bytes(node$sides$sizes)

#' @export
structure_factor.gp_grid_node <- function(node, theta, noise) {
  logarithm <- diagonalise_second(node, theta, noise)
  first <- node$sides$first
  description <- describe_covariance(first, theta, double(ncol(node$sides$down)))
  if (!identical(node$first$key, description)) structure_release(node)
  kappa <- kept_for(node, "first", description, function() {
    freeing_temporaries(
      placed_spectrum(planned_covariance(first, theta, node$setting$place, node$sides$down))
    )
  })$values
  variance <- outer(kappa, node$values) + rep(node$noises, each = length(kappa))
  least <- 32 * .Machine$double.eps * mean(kappa) * mean(node$values)
  if (!isTRUE(all(variance > least & variance < Inf))) stop_singular()
  node$precision <- 1 / variance
  logarithm + sum(log(variance))
}

#' @export
structure_release.gp_grid_node <- function(node) {
  if (is_gpu_matrix(node$first$value$vectors)) native_free(node$first$value$vectors)
  node$first <- NULL
}

# `turned` has a row for each column, and a column for each cell.
as_stack <- function(node, turned, basis = node$basis) {
  sizes <- node$sides$sizes
  count <- nrow(turned)
  dim(turned) <- c(count * sizes[[2]], sizes[[1]])
  half <- placed_product(node$first$value$vectors, turned, TRUE, TRUE)
  dim(half) <- c(sizes[[1]] * count, sizes[[2]])
  placed_product(half, basis)
}

from_stack <- function(node, stack) {
  sizes <- node$sides$sizes
  half <- placed_product(stack, node$basis, FALSE, TRUE)
  dim(half) <- c(sizes[[1]], length(half) / sizes[[1]])
  turned <- placed_product(half, node$first$value$vectors, TRUE, TRUE)
  dim(turned) <- c(length(turned) / prod(sizes), prod(sizes))
  turned
}

# A stack times a table like `precision`.
scaled_stack <- function(node, stack, table) {
  shape <- dim(stack)
  layers <- rep(seq_len(ncol(table)), each = shape[[1]] / nrow(table))
  factors <- placed(table, node$setting$place)[, layers, drop = FALSE]
  dim(factors) <- shape
  stack * factors
}

# Stacks that fit a processor's cache, or that keep a device busy.
stack_runs <- function(node, count) {
  cells <- if (node$setting$speed > 1) min(2^26, node$setting$memory / 256) else 2^18
  least <- if (node$setting$place[[1]] == 0L) 512 / node$sides$sizes[[2]] else 1
  runs_of(count, ceiling(max(cells / prod(node$sides$sizes), least)))
}

turned_columns <- function(node, columns, run) {
  t(placed(columns[, run, drop = FALSE], node$setting$place))
}

#' @export
structure_solve.gp_grid_node <- function(node, columns) {
  for (run in stack_runs(node, ncol(columns))) {
    columns[, run] <- freeing_temporaries({
      stack <- as_stack(node, turned_columns(node, columns, run))
      in_memory(t(from_stack(node, scaled_stack(node, stack, node$precision))))
    })
  }
  columns
}

# left' right. So small and deep a product would leave most of a device idle, so there it is the sum
# of a wider one's diagonal blocks.
by_layers <- function(left, right) {
  layers <- seq_len(ncol(left))
  pieces <- if (is_gpu_matrix(left)) seq_len(1024 %/% ncol(left))
  pieces <- max(pieces[nrow(left) %% pieces == 0], 1)
  if (pieces > 1) dim(left) <- dim(right) <- c(nrow(left) / pieces, pieces * ncol(left))
  wide <- in_memory(placed_product(left, right, TRUE))
  Reduce(`+`, lapply(seq_len(pieces), function(piece) {
    own <- piece + pieces * (layers - 1)
    wide[own, own]
  }))
}

# The weights of K1, K2 and N in the basis, from two stacks of weights.
stack_weights <- function(node, left, right) {
  if (is_gpu_matrix(right)) right <- gpu_compute(right)
  size <- node$sides$sizes[[1]]
  weights <- list(
    second = by_layers(left * node$first$value$values, right), noise = by_layers(left, right)
  )
  left <- scaled_stack(node, left, matrix(node$values, size, ncol(left), TRUE))
  dim(left) <- dim(right) <- c(size, length(left) / size)
  c(weights, list(first = placed_product(left, right, FALSE, TRUE)))
}

# `more` has a function for each further stack of weights, and `known` what stack_weights() would
# give for others.
grid_sums <- function(node, left, right, wanted, more = list(), known = NULL) {
  vectors <- node$first$value$vectors
  precision <- ("inverse" %in% wanted) * node$precision
  total <- list(
    second = -diag(as.vector(node$first$value$values %*% precision)),
    noise = -diag(colSums(precision)),
    first = placed_product(-precision, cbind(node$values))[, 1] * placed_identity(vectors)
  )
  if (!is.null(known)) total <- Map(`+`, total, known)
  add <- function(left, right = left) {
    sums <- Map(`+`, total, stack_weights(node, left, right))
    if (is_gpu_matrix(total$first)) {
      sums$first <- gpu_compute(sums$first)
      native_free(total$first)
    }
    sums
  }
  diagonal <- if ("diagonal" %in% wanted) {
    by_cell <- placed_product(
      in_memory(placed_product(vectors^2, precision)), node$basis^2, FALSE, TRUE
    )
    paired_diagonal(left, right) - as.vector(t(by_cell))
  }
  # Weights are in the dual basis.
  dual <- if (is.null(node$sides$noise)) node$basis else t(solve(node$basis, tol = 0))
  is_same <- identical(left, right)
  for (run in stack_runs(node, ncol(left))) {
    stack_of <- function(columns) as_stack(node, turned_columns(node, columns, run), dual)
    total <- freeing_temporaries(
      if (is_same) add(stack_of(left)) else add(stack_of(left), stack_of(right))
    )
  }
  for (make in more) {
    total <- freeing_temporaries({
      stack <- make()
      if (!is.null(diagonal)) diagonal <- diagonal + as.vector(colSums(from_stack(node, stack)^2))
      add(stack)
    })
  }
  sums <- second_sums(node, total$second, total$noise)
  if ("slopes" %in% wanted) {
    weights <- placed_product(placed_product(vectors, total$first), vectors, FALSE, TRUE)
    sums$slopes <- sums$slopes +
      planned_slopes(node$sides$first, node$theta, node$setting$place, weights, node$sides$down)
  }
  if (is_gpu_matrix(total$first)) native_free(total$first)
  c(sums, list(diagonal = diagonal))
}

#' @export
structure_sums.gp_grid_node <- function(node, left, right, wanted) {
  freeing_temporaries(grid_sums(node, left, right, wanted))
}

#' @export
structure_explained.gp_grid_node <- function(node, theta, points) {
  sides <- node$sides
  explained_by_layers(node, theta, points, function(points) {
    do.call(rbind, lapply(runs_of_columns(nrow(points), sides$sizes[[1]]), function(run) {
      freeing_temporaries({
        cross <- planned_covariance(
          sides$first, theta, node$setting$place, take_rows(points, run), sides$down
        )
        in_memory(placed_product(placed_product(cross, node$first$value$vectors)^2, node$precision))
      })
    }))
  })
}

# nolint end

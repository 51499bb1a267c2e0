# The average information of several responses on a grid, whose hundreds of parameters would make
# tangents too costly. In the grid's basis each tangent is a few of the same columns. Gaps count as
# observed, which is near enough to guide a search.

# For a cov_levels() of full rank, whose matrix is B: each parameter is `at` some place in theta,
# and its derivative of B is own other' + other own', with a column of those for each parameter.
level_derivatives <- function(plan, theta, levels) {
  leaf <- with_values(plan$whole, plan$parameters, theta)$leaves[[1]]
  root <- level_root(leaf)
  level <- c(seq_along(leaf$sd), root_cells(leaf)$partial[, 1])
  # A parameter moves only its own level's row of the root.
  by_root <- vapply(seq_len(ncol(root)), FUN.VALUE = as.double(level), function(k) {
    level_root_adjoint(leaf, col(root) == k)
  })
  list(
    at = which(plan$parameters$leaf == 1)[-1], own = 1 * outer(levels, level, `==`),
    other = take_rows(tcrossprod(root, by_root), levels)
  )
}

# NULL for any other structure. `solved` is inverse(K) times the residuals.
responses_information <- function(root, system, solved) {
  gaps <- root$chosen
  grid <- gaps$inner[[1]]
  if (!inherits(gaps, "gp_gaps_node") || !inherits(grid, "gp_grid_node")) {
    return(NULL)
  }
  sides <- grid$sides
  if (is.null(sides$noise) || length(sides$second$entries) > 1) {
    return(NULL)
  }
  solved <- on_full_grid(gaps, solved)
  own <- which(!is.na(sides$first$parameters$leaf) & system$plan$parameters$free)
  multiply <- function(system) {
    structure_smooth(grid, covariance_part(system$plan, system$theta), solved)
  }
  in_basis <- function(columns, basis) {
    freeing_temporaries(in_memory(as_stack(grid, placed(t(columns), grid$setting$place), basis)))
  }
  tangents <- difference_quotients(system, multiply(system), multiply, own)
  tangents <- if (length(own) > 0) in_basis(tangents, grid$basis)
  weights <- in_basis(solved, t(solve(grid$basis, tol = 0)))
  by_level <- lapply(sides[c("second", "noise")], function(plan) {
    found <- level_derivatives(plan, grid$theta, sides$across[, plan$column[[1]]])
    c(found["at"], lapply(found[c("own", "other")], crossprod, x = grid$basis))
  })
  count <- ncol(weights)
  parts <- lapply(seq_len(count), function(layer) {
    columns <- cbind(
      grid$first$value$values * weights, weights,
      matrix(as.double(tangents[, layer]), nrow(weights))
    )
    mix <- matrix(0, ncol(columns), length(grid$theta))
    for (k in 1:2) {
      by <- by_level[[k]]
      mix[(k - 1) * count + seq_len(count), by$at] <-
        by$own * rep(by$other[layer, ], each = count) +
        by$other * rep(by$own[layer, ], each = count)
    }
    mix[cbind(2 * count + seq_along(own), own)] <- 1
    gram <- placed_product(columns, grid$precision[, layer] * columns, TRUE)
    list(mix = mix, weighed = gram %*% mix)
  })
  stacked <- function(field) do.call(rbind, lapply(parts, `[[`, field))
  placed_product(stacked("mix"), stacked("weighed"), TRUE) * (length(gaps$cell) / gaps$size / 2)
}

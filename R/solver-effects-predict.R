# Predictions with random effects u. Given u, a solver for the process alone predicts from the data
# less Z u. The result is linear in u, so what is not known of u carries over through
#
#   G = (Z at the new points) - (the process's prediction of the columns of Z)

# nolint start: object_name, object_length.

# Up to this many levels their posterior covariance is exact. Beyond, it is that of as many draws.
most_root_columns <- 512

# Solves for that covariance may leave these errors. Draws have one of 6% in any case.
root_slack <- c(exact = 1e-4, drawn = 1e-3)

# Draws of the effects less their posterior mean, by Matheron's rule. `noise(rows)` gives
# uncorrelated numbers of unit variance, with a column for each draw.
effect_errors <- function(solver, system, noise, slack = 0) {
  effects <- effects_of(solver, system$plan)
  size <- nrow(solver$points)
  drawn <- sqrt(effect_variances(effects, system$theta)) * noise(effects$count)
  process <- native_latent_draw(regressed_engine(solver, system), noise(size))
  data <- process + design_times(effects, drawn) + sqrt(latent_noise(solver, system)) * noise(size)
  drawn - latent_solve(solver, system, data, slack = slack)$effects
}

# A matrix whose outer product is the effects' posterior covariance.
effect_root <- function(solver, system) {
  kept_for(solver, "root", system[matrix_fields], function() {
    count <- effects_of(solver, system$plan)$count
    runs <- runs_of(min(count, most_root_columns), most_solved_columns)
    if (count > most_root_columns) {
      stream <- 0L
      return(do.call(cbind, lapply(runs, function(run) {
        effect_errors(solver, system, slack = root_slack[["drawn"]], function(rows) {
          stream <<- stream + 1L
          matrix(native_fixed_signs(as.double(rows) * length(run), stream), rows)
        })
      })) / sqrt(most_root_columns))
    }
    covariance <- do.call(cbind, lapply(runs, function(run) {
      no_data <- matrix(0, nrow(solver$points), length(run))
      pull <- diag(count)[, run, drop = FALSE]
      latent_solve(solver, system, no_data, pull = pull, slack = root_slack[["exact"]])$effects
    }))
    scales <- sqrt(pmax(diag(covariance), 1e-300))
    parts <- eigen((covariance + t(covariance)) / tcrossprod(scales) / 2, symmetric = TRUE)
    scales * t(t(parts$vectors) * sqrt(pmax(parts$values, 0)))
  })
}

# What every question about new points needs: their `design`, with `unseen` the part of that whose
# levels the data lack; the `process` solver and its `system`; and `given(columns)`, its posterior.
new_effects <- function(solver, system, points, theta = system$theta) {
  known <- effects_of(solver, system$plan)
  design <- effect_design(points, solver$inputs, known)
  design <- with_effect_parameters(design, system$plan, solver$inputs)
  design$slope <- design$slope * (theta[design$sigma_at] != 0)[design$level]
  design$variances <- effect_variances(design, system$theta)
  is_unseen <- design$level > known$count
  seen <- design
  seen$slope[is_unseen] <- 0
  seen$level[is_unseen] <- 1L
  design$slope[!is_unseen] <- 0
  own <- process_system(solver, system)
  list(
    known = known, seen = seen, unseen = design, process = inner_solver(solver, system, TRUE),
    system = own, points = points, theta = theta,
    given = function(columns, weights = NULL) {
      list(system = own, columns = columns, weights = weights)
    }
  )
}

# G times a matrix with a row for each level.
carried <- function(new, by_level) {
  posterior <- new$given(design_times(new$known, by_level))
  kriged <- solver_kriging(new$process, posterior, new$points, FALSE)(new$theta)
  design_times(new$seen, by_level) - kriged$smoothed
}

# The sum of `work(columns)` over a few of the root's columns at a time, which bounds the memory.
sum_over_root <- function(solver, system, work) {
  root <- effect_root(solver, system)
  total <- 0
  for (run in runs_of(ncol(root), most_solved_columns)) {
    total <- total + work(root[, run, drop = FALSE])
  }
  total
}

# The effects' posterior `mean` for each column, and the `rest` of the columns.
effects_in <- function(solver, posterior) {
  system <- posterior$system
  kept_for(solver, "means", list(system[matrix_fields], posterior$columns), function() {
    mean <- latent_solve(solver, system, posterior$columns)$effects
    list(mean = mean, rest = posterior$columns - design_times(solver$effects, mean))
  })
}

unseen_variance <- function(design) rowSums(design$slope^2 * design$variances[design$level])

#' @export
solver_kriging.gp_effects <- function(solver, posterior, points, variance) {
  system <- posterior$system
  found <- effects_in(solver, posterior)
  function(theta) {
    new <- new_effects(solver, system, points, theta)
    rest <- new$given(found$rest, posterior$weights)
    kriged <- solver_kriging(new$process, rest, points, variance)(theta)
    kriged$smoothed <- kriged$smoothed + design_times(new$seen, found$mean)
    kriged$left <- if (variance) {
      kriged$left + unseen_variance(new$unseen) +
        sum_over_root(solver, system, function(root) rowSums(carried(new, root)^2))
    }
    kriged
  }
}

#' @export
solver_slopes.gp_effects <- function(solver, posterior, points) {
  system <- posterior$system
  new <- new_effects(solver, system, points)
  inputs <- solver$inputs
  slope_columns <- match(lapply(inputs$effects, function(effect) effect$slope %||% 0), inputs$term)
  # A design is linear in each column that is a slope.
  at_one <- points
  at_one[, stats::na.omit(slope_columns)] <- 1
  unit <- new_effects(solver, system, at_one)
  by_column <- function(design, column) {
    design$slope[, !slope_columns %in% column] <- 0
    design
  }
  with_effects <- function(columns, by_level, weights = NULL) {
    kriged <- solver_slopes(new$process, new$given(columns, weights), points)
    kriged$smoothed <- kriged$smoothed + design_times(new$seen, by_level)
    kriged$smoothed_slopes <- Map(function(slopes, column) {
      slopes + design_times(by_column(unit$seen, column), by_level)
    }, kriged$smoothed_slopes, seq_len(ncol(points)))
    kriged
  }
  found <- effects_in(solver, posterior)
  result <- with_effects(found$rest, found$mean, posterior$weights)
  spread <- sum_over_root(solver, system, function(root) {
    part <- with_effects(-design_times(new$known, root), root)
    by <- lapply(part$smoothed_slopes, function(slopes) 2 * rowSums(slopes * part$smoothed))
    cbind(rowSums(part$smoothed^2), do.call(cbind, by))
  })
  by_unseen <- lapply(seq_len(ncol(points)), function(column) {
    2 * points[, column] * unseen_variance(by_column(unit$unseen, column))
  })
  result$left <- result$left + unseen_variance(new$unseen) + spread[, 1]
  result$left_slopes <- result$left_slopes + spread[, -1] + do.call(cbind, by_unseen)
  result
}

#' @export
solver_joint.gp_effects <- function(solver, system, points) {
  new <- new_effects(solver, system, points)
  joint <- solver_joint(new$process, new$system, points) +
    sum_over_root(solver, system, function(root) tcrossprod(carried(new, root)))
  unseen <- new$unseen
  for (k in seq_len(ncol(unseen$level))) {
    levels <- unseen$level[, k]
    spreads <- unseen$slope[, k] * sqrt(unseen$variances[levels])
    joint <- joint + outer(levels, levels, `==`) * tcrossprod(spreads)
  }
  joint
}

#' @export
solver_sampler.gp_effects <- function(solver, system, points, normals, conditional) {
  new <- new_effects(solver, system, points)
  effects <- do.call(cbind, lapply(runs_of(ncol(normals), most_solved_columns), function(run) {
    noise <- function(rows) matrix(stats::rnorm(rows * length(run)), rows)
    prior <- sqrt(new$unseen$variances) * noise(new$unseen$count)
    design_times(new$unseen, prior) + if (conditional) {
      carried(new, effect_errors(solver, system, noise))
    } else {
      design_times(new$seen, prior)
    }
  }))
  draw <- solver_sampler(new$process, new$system, points, normals, conditional)
  function(jitter) draw(jitter) + effects
}

#' @export
solver_block_variance.gp_effects <- function(solver, system, blocks, jitters) {
  if (length(blocks) == 0) {
    return(double())
  }
  new <- new_effects(solver, system, do.call(rbind, lapply(blocks, `[[`, "points")))
  shares <- lapply(blocks, `[[`, "shares")
  block <- rep(seq_along(blocks), lengths(shares))
  shares <- unlist(shares)
  variance <- solver_block_variance(new$process, new$system, blocks, jitters) +
    sum_over_root(solver, system, function(root) {
      rowSums(rowsum(shares * carried(new, root), block)^2)
    })
  unseen <- new$unseen
  for (k in seq_len(ncol(unseen$level))) {
    levels <- unseen$level[, k]
    pair <- block + length(blocks) * as.double(levels)
    sums <- rowsum(shares * unseen$slope[, k] * sqrt(unseen$variances[levels]), pair, FALSE)
    variance <- variance + drop(rowsum(sums^2, block[!duplicated(pair)]))
  }
  unname(variance)
}

# By Woodbury's identity. No row can be less certain than it is with no data at all.
#' @export
left_out_precision.gp_effects <- function(solver, system) {
  process <- inner_solver(solver, system, TRUE)
  own <- process_system(solver, system)
  taken <- sum_over_root(solver, system, function(root) {
    rowSums(latent_solve(process, own, design_times(solver$effects, root))$solved^2)
  })
  prior <- point_variance(system$plan, system$theta, solver$points)$value
  pmax(left_out_precision(process, own) - taken, 1 / (prior + latent_noise(solver, system)))
}

#' @export
solver_adapt.gp_effects <- function(solver, plan, theta) {
  plan <- effects_of(solver, plan)$process
  solver_adapt.gp_vecchia(solver, plan, theta)
}

# nolint end

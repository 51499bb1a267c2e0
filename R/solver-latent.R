# Vecchia's approximation of the process itself, with the noise and any random effects added
# exactly. src/gp/latent.h has the notation, and R/solver-latent-engine.R keeps the device's state.

start_latent <- function(solver) {
  if (solver$settings$precision == "single") {
    bad_argument(
      "with method = \"vecchia\", a `family`, `random` and `latent` need precision = \"double\"."
    )
  }
  if (!is.null(solver$inputs$effects)) solver$effects <- effect_design(solver$points, solver$inputs)
  class(solver) <- c(if (!is.null(solver$effects)) "gp_effects", "gp_latent", "gp_vecchia")
  unknowns <- count_unknowns(solver)
  set_traits(
    solver,
    description = paste(
      "By Vecchia's approximation of the latent process, with", neighbours_text(solver)
    ),
    takes_negative_variance = TRUE, resolution = if (count_probes(unknowns) < unknowns) 0.01 else 0
  )
}

is_latent <- function(solver) inherits(solver, "gp_latent")

# nolint start: object_name, object_length.

# D' inverse(C) D is the least value of a sum of squares, so in that form the errors of the
# iterative solve count only to second order.
#' @export
solver_factor.gp_latent <- function(solver, system) {
  logarithm <- latent_determinant(solver, system)$logarithm
  found <- latent_solution(solver, system)
  effects <- effects_of(solver, system$plan)
  left <- system$data - found$process - design_times(effects, found$effects)
  products <- crossprod(left, left / latent_noise(solver, system)) +
    crossprod(found$process, found$solved) +
    crossprod(found$effects, found$effects / effect_variances(effects, system$theta))
  list(log_determinant = logarithm, cross_products = as.vector(products + t(products)) / 2)
}

#' @export
solver_solve.gp_latent <- function(solver, system, columns = NULL) {
  if (is.null(columns)) {
    return(latent_solution(solver, system)["solved"])
  }
  latent_solve(solver, system, columns)["solved"]
}

#' @export
solver_log_determinant.gp_latent <- function(solver, system) {
  latent_determinant(solver, system)$logarithm
}

#' @export
solver_multiply.gp_latent <- function(solver, system, columns) {
  effects <- effects_of(solver, system$plan)
  engine <- regressed_engine(solver, system)
  product <- with_room(solver, function() native_latent_multiply(engine, columns))
  if (effects$count == 0) {
    return(product)
  }
  by_level <- effect_variances(effects, system$theta) * level_sums(effects, columns)
  product + design_times(effects, by_level)
}

#' @export
solver_sums.gp_latent <- function(solver, system, mix, wanted = character()) {
  weights <- latent_solution(solver, system)$solved %*% mix
  solver_paired_sums(solver, system, weights, weights, wanted)
}

#' @export
solver_paired_sums.gp_latent <- function(solver, system, left, right, wanted = character()) {
  determinant <- latent_determinant(solver, system)
  engine <- weighed_engine(solver, system)
  sums <- with_room(solver, function() native_latent_sums(engine, left, right))
  effects <- effects_of(solver, system$plan)
  theta <- covariance_part(system$plan, system$theta)
  slopes <- gradient_from_sums(effects$process, theta, sums)
  if (effects$count > 0) {
    paired <- rowSums(level_sums(effects, left) * level_sums(effects, right))
    by_level <- effect_variances(effects, theta) * paired - determinant$by_effects
    at <- unique(effects$sd_at)
    slopes[at] <- rowsum(by_level, effects$sd_at, reorder = FALSE) / theta[at]
  }
  diagonal <- drop(rowSums(left * right) - determinant$by_noise) / 2
  # The nugget and the least noise are shares of the prior variance, and so move with theta.
  is_floored <- latent_noise(solver, system) > system$nugget + system$variance
  by_prior <- latent_nugget_share * sums[[1]] + noise_share(effects) * sum(diagonal[is_floored])
  diagonal[is_floored] <- 0
  slopes <- slopes + by_prior * largest_variance_slopes(solver, system)
  list(sums = sum(diagonal), slopes = slopes, diagonal = diagonal)
}

# Differences are good enough for a guess at the curvature.
#' @export
solver_tangents.gp_latent <- function(solver, system, mix) {
  parameters <- system$plan$parameters
  if (sum(parameters$free) > most_tangent_entries) {
    return(NULL)
  }
  solved <- latent_solution(solver, system)$solved %*% mix
  here <- solver_multiply(solver, system, solved)
  tangents <- difference_quotients(system, here, function(moved) {
    solver_multiply(solver, moved, solved)
  })
  list(tangents = tangents, solved = drop(solved))
}

#' @export
solver_rough_diagonal.gp_latent <- function(solver, system) {
  drop(latent_determinant(solver, system)$by_noise)
}

#' @export
solver_precision_diagonal.gp_latent <- function(solver, system) {
  if (solver$traits$resolution == 0) {
    return(solver_rough_diagonal(solver, system))
  }
  left_out_precision(solver, system)
}

# The reciprocal of each observation's variance given the others.
left_out_precision <- function(solver, system) UseMethod("left_out_precision")

#' @export
left_out_precision.gp_latent <- function(solver, system) {
  1 / (left_out_variance(solver, system) + latent_noise(solver, system))
}

# An exact factor of so few rows is quicker than iterations, and has no random error.
#' @export
solver_for_subset.gp_latent <- function(solver, model) {
  if (nrow(site_points(model)) > 1500) {
    return(if (!has_given_neighbours(solver)) new_solver(model))
  }
  model$settings <- list(precision = "double", method = "exact")
  new_solver(model, solver$plan, gives_way = TRUE)
}

#' @export
solver_release.gp_latent <- function(solver) {
  if (!is.null(solver$inner)) solver_release(solver$inner$value)
  release_latent(solver)
  NextMethod()
}

# nolint end

# A column for each parameter of the covariance: how `work(system)`, which is `here` at the system
# itself, changes with that. Those that are held get zeros, unless only `some` are wanted.
difference_quotients <- function(system, here, work, some = NULL) {
  parameters <- system$plan$parameters
  theta <- covariance_part(system$plan, system$theta)
  # Steps go towards zero, which keeps them inside every domain.
  is_relative <- kind_trait(parameters$kind, "scale") == "log"
  steps <- -1e-5 * ifelse(is_relative, theta, ifelse(theta < 0, -1, 1))
  wanted <- some %||% seq_along(theta)
  columns <- matrix(0, length(here), length(wanted))
  for (k in intersect(wanted, which(parameters$free & steps != 0))) {
    moved <- system
    moved$theta[[k]] <- theta[[k]] + steps[[k]]
    columns[, wanted == k] <- (work(moved) - here) / steps[[k]]
  }
  columns
}

largest_variance_slopes <- function(solver, system) {
  largest <- largest_variance(solver, system)
  plan <- effects_of(solver, system$plan)$process
  point <- solver$points[largest$at, , drop = FALSE]
  drop(difference_quotients(system, largest$value, function(moved) {
    point_variance(plan, moved$theta, point)$value
  }))
}

# The nodes that end a tree, a dense factor and noise alone; and the way back to a dense factor.

# nolint start: object_name, object_length.

# What does not fit in memory is left to be refused, if nothing else will do.
too_large_cost <- 1e30

dense_cost <- function(size, setting) {
  seconds <- (1e-11 * size^3 + 2e-8 * size^2) / setting$speed
  if (dense_bytes(size, setting) > setting$memory) seconds <- seconds + too_large_cost
  c(whole = 2e-4 + seconds, column = 5e-11 * size^2 / setting$speed + 1e-8 * size)
}

# As solver_require_room() has it.
dense_bytes <- function(size, setting) 4 * size^2 * (1 + setting$is_for_family)

dense_blueprint <- function(points, plan, setting) {
  blueprint("gp_dense_node", points, plan, setting, dense_cost(nrow(points), setting))
}

dense_solver_of <- function(node) {
  if (is.null(node$solver)) {
    node$solver <- dense_solver(node$points, "double", node$setting$place)
    node$solver$gives_way <- isTRUE(node$gives_way)
    class(node$solver) <- c("gp_signed", class(node$solver))
  }
  node$solver
}

dense_system <- function(node, theta, noise = 0) {
  list(
    plan = node$plan, theta = theta, nugget = 0, variance = noise,
    data = matrix(0, nrow(node$points))
  )
}

#' @export
structure_factor.gp_dense_node <- function(node, theta, noise) {
  node$system <- dense_system(node, theta, noise)
  solver_factor(dense_solver_of(node), node$system)$log_determinant
}

#' @export
structure_solve.gp_dense_node <- function(node, columns) {
  solver_solve(dense_solver_of(node), node$system, columns)$solved
}

#' @export
structure_sums.gp_dense_node <- function(node, left, right, wanted) {
  solver <- dense_solver_of(node)
  system <- node$system
  diagonal <- paired_diagonal(left, right)
  slopes <- NULL
  if ("inverse" %in% wanted) diagonal <- diagonal - solver_precision_diagonal(solver, system)
  # The solver's own way is for thin columns.
  is_thin <- ncol(left) <= 16
  if (all(c("inverse", "slopes") %in% wanted)) {
    thin <- function(x) cbind(if (is_thin) x, system$data)
    sums <- solver_paired_sums(solver, system, thin(left), thin(right))$sums
    slopes <- 2 * gradient_from_sums(node$plan, system$theta, sums)
  }
  if ("slopes" %in% wanted && (is.null(slopes) || !is_thin)) {
    slopes <- (slopes %||% 0) + dense_pair_slopes(node, left, right)
  }
  sums_with_diagonal(slopes, diagonal)
}

dense_pair_slopes <- function(node, left, right) {
  place <- node$setting$place
  size <- nrow(node$points)
  Reduce(`+`, lapply(runs_of_columns(size, size), function(run) {
    freeing_temporaries({
      weights <- placed_product(placed(left, place), take_rows(right, run), FALSE, TRUE)
      planned_slopes(
        node$plan, node$system$theta, place, weights, node$points, take_rows(node$points, run)
      )
    })
  }))
}

#' @export
structure_explained.gp_dense_node <- function(node, theta, points) {
  posterior <- list(system = node$system, weights = node$system$data)
  krige_exactly(dense_solver_of(node), posterior, points, theta, TRUE)[[1]][, 2]
}

# A family asks for many products at the same parameters, so the solver keeps its matrix.
#' @export
structure_smooth.gp_dense_node <- function(node, theta, weights, points = NULL) {
  system <- dense_system(node, theta)
  if (is.null(points) && node$setting$is_for_family) {
    return(solver_multiply(dense_solver_of(node), system, weights))
  }
  posterior <- list(system = system, weights = weights)
  krige_exactly(dense_solver_of(node), posterior, points %||% node$points, theta, FALSE)[[1]]
}

#' @export
structure_bytes.gp_dense_node <- function(node) dense_bytes(nrow(node$points), node$setting)

#' @export
structure_release.gp_dense_node <- function(node) {
  if (!is.null(node$solver)) solver_release(node$solver)
}

# Noise alone --------------------------------------------------------------------------------------

noise_blueprint <- function(points, setting) {
  blueprint("gp_noise_node", points, NULL, setting, c(whole = 0, column = 5e-9 * nrow(points)))
}

# Whether negative noise leaves a posterior is for the node outside to say.
#' @export
structure_factor.gp_noise_node <- function(node, theta, noise) {
  if (any(noise == 0)) stop_singular()
  node$noise <- rep_len(noise, nrow(node$points))
  node$theta <- theta
  sum(log(abs(node$noise)))
}

#' @export
structure_solve.gp_noise_node <- function(node, columns) columns / node$noise

#' @export
structure_sums.gp_noise_node <- function(node, left, right, wanted) {
  sums_with_diagonal(
    0 * node$theta, paired_diagonal(left, right) - ("inverse" %in% wanted) / node$noise
  )
}

#' @export
structure_explained.gp_noise_node <- function(node, theta, points) double(nrow(points))

#' @export
structure_smooth.gp_noise_node <- function(node, theta, weights, points = NULL) {
  matrix(0, nrow(points %||% node$points), ncol(weights))
}

# The way back -------------------------------------------------------------------------------------

# Some nodes suit only some parameters. At others a dense factor takes over; or if that would not
# fit, they count as a singular matrix does.
stop_unsuited <- function(...) abort(c("unsuited", "not_positive_definite"), ...)

or_dense <- function(first) {
  blueprint(
    "gp_either_node", first$points, first$plan, first$setting, first$cost, NULL, list(first)
  )
}

spare_node <- function(node) {
  if (is.null(node$spare)) {
    node$spare <- built_node(dense_blueprint(node$points, node$plan, node$setting))
  }
  node$spare
}

#' @export
structure_factor.gp_either_node <- function(node, theta, noise) {
  node$chosen <- node$inner[[1]]
  tryCatch(structure_factor(node$chosen, theta, noise), gpugp_unsuited = function(error) {
    if (structure_bytes(spare_node(node)) > node$setting$memory) {
      stop_with_advice(error, "A dense factor would not fit in memory.", too_many_rows)
    }
    node$chosen <- node$spare
    structure_factor(node$chosen, theta, noise)
  })
}

#' @export
structure_solve.gp_either_node <- function(node, columns) structure_solve(node$chosen, columns)

#' @export
structure_sums.gp_either_node <- function(node, left, right, wanted) {
  structure_sums(node$chosen, left, right, wanted)
}

#' @export
structure_gram.gp_either_node <- function(node, design) structure_gram(node$chosen, design)

#' @export
structure_corrected_sums.gp_either_node <- function(node, correction, left, right, wanted) {
  structure_corrected_sums(node$chosen, correction, left, right, wanted)
}

#' @export
structure_explained.gp_either_node <- function(node, theta, points) {
  structure_explained(node$chosen, theta, points)
}

#' @export
structure_smooth.gp_either_node <- function(node, theta, weights, points = NULL) {
  tryCatch(structure_smooth(node$inner[[1]], theta, weights, points), gpugp_unsuited = function(e) {
    structure_smooth(spare_node(node), theta, weights, points)
  })
}

#' @export
structure_release.gp_either_node <- function(node) {
  if (!is.null(node$spare)) structure_release(node$spare)
}

# nolint end

# The exact solver for a model that has structure. Its `root` is a node of R/structure.R, and works
# in double precision whatever was asked for.

# nolint start: object_name, object_length.

# How much faster than two cores a GPU is taken to be at dense work. It is a desktop card's figure.
gpu_speed <- 20

place_speed <- function(place) {
  if (place[[1]] != 0L && native_devices()[[place[[1]]]]$type == "gpu") gpu_speed else 1
}

structure_setting <- function(solver) {
  place <- solver_place(solver)
  if (precision_at(place) == "single") place <- cpu_place
  list(
    place = place, speed = place_speed(place), memory = native_usage(place, FALSE)$limit,
    is_for_family = solver$is_for_family, inputs = solver$inputs, is_even = solver$has_even_noise
  )
}

# The commonest model has no structure, and that is seen at once.
lacks_structure <- function(points, plan) {
  nrow(points) < least_structured_rows || (
    length(plan$entries) == 1 && length(plan$column) > 1 && leaf_trait(plan, "is_stationary") &&
      !anyDuplicated.default(points[, plan$column[[1]]])
  )
}

# NULL if one dense factor is as good.
structure_for <- function(solver) {
  plan <- solver$plan
  if (is.null(plan) || lacks_structure(solver$points, plan)) {
    return(NULL)
  }
  setting <- structure_setting(solver)
  found <- cheapest_blueprint(solver$points, plan, setting)
  as_asked <- setting
  as_asked$speed <- place_speed(solver_place(solver))
  if (found$cost[["whole"]] < dense_cost(nrow(solver$points), as_asked)[["whole"]]) found
}

#' @include solver.R
solver_methods$exact <- list(start = function(solver, model) {
  found <- structure_for(solver)
  class(solver) <- if (is.null(found)) "gp_dense" else "gp_structured"
  if (is.null(found)) {
    return(invisible())
  }
  solver$root <- built_node(found)
  solver$nodes <- nodes_within(solver$root)
  dense <- Filter(function(node) inherits(node, "gp_dense_node"), solver$nodes)
  if (length(dense) == 1) dense[[1]]$gives_way <- solver$gives_way
  set_traits(
    solver,
    structure = paste0("Exact, by its structure: ", structure_label(found)),
    takes_negative_variance = TRUE
  )
})

# Of several inner nodes, the first speaks for all.
structure_label <- function(node) {
  inner <- if (length(node$inner) > 0) structure_label(node$inner[[1]])
  paste(c(trimws(node$label), inner[nzchar(inner)]), collapse = "; ")
}

input_label <- function(before, setting, column) {
  label <- setting$inputs$labels[setting$inputs$term[[column]]]
  if (length(label) == 1) paste0(before, label)
}

factored_root <- function(solver, system) {
  root <- solver$root
  kept_for(solver, "determinant", system[matrix_fields], function() {
    root$factor_number <- (root$factor_number %||% 0) + 1
    theta <- covariance_part(system$plan, system$theta)
    unscoped(structure_factor(root, theta, system$nugget + system$variance))
  })
  root
}

#' @export
solver_log_determinant.gp_structured <- function(solver, system) {
  factored_root(solver, system)
  solver$determinant$value
}

#' @export
solver_factor.gp_structured <- function(solver, system) {
  list(
    log_determinant = solver_log_determinant(solver, system),
    cross_products = unscoped(structure_products(solver$root, system$data))
  )
}

#' @export
solver_solve.gp_structured <- function(solver, system, columns = NULL) {
  root <- factored_root(solver, system)
  if (is.null(columns)) {
    return(list(solved = solved_data(root, system$data)))
  }
  list(solved = structure_solve(root, columns))
}

# `work(root, wanted)` gives structure_sums(). Moving a point would break the structure, so the
# derivatives by the points are the dense solver's.
halved_sums <- function(solver, system, wanted, work, densely) {
  if ("points" %in% wanted) {
    return(with_dense_twin(solver, densely))
  }
  found <- work(factored_root(solver, system), c("inverse", "slopes", wanted))
  diagonal <- if ("diagonal" %in% wanted) found$diagonal / 2
  list(sums = found$trace / 2, slopes = found$slopes / 2, diagonal = diagonal)
}

#' @export
solver_sums.gp_structured <- function(solver, system, mix, wanted = character()) {
  halved_sums(
    solver, system, wanted,
    function(root, wanted) structure_data_sums(root, system$data, mix, wanted),
    function(dense) solver_sums(dense, system, mix, wanted)
  )
}

#' @export
solver_paired_sums.gp_structured <- function(solver, system, left, right, wanted = character()) {
  halved_sums(
    solver, system, wanted, function(root, wanted) structure_sums(root, left, right, wanted),
    function(dense) solver_paired_sums(dense, system, left, right, wanted)
  )
}

#' @export
solver_precision_diagonal.gp_structured <- function(solver, system) {
  none <- matrix(0, nrow(solver$points), 0)
  -structure_sums(factored_root(solver, system), none, none, c("inverse", "diagonal"))$diagonal
}

# A row of a fold takes one solve, and solving the other rows afresh takes dozens.
#' @export
solver_precision_blocks.gp_structured <- function(solver, system, folds, use) {
  cost <- solver$root$cost
  cheap <- which(lengths(folds) <= 20 + cost[["whole"]] / cost[["column"]])
  found <- vector("list", length(folds))
  found[cheap] <- solver_precision_blocks.default(solver, system, folds[cheap], use)
  found
}

#' @export
solver_multiply.gp_structured <- function(solver, system, columns) {
  structure_smooth(solver$root, covariance_part(system$plan, system$theta), columns)
}

#' @export
solver_tangents.gp_structured <- function(solver, system, mix) {
  solved <- solver_solve(solver, system)$solved %*% mix
  information <- responses_information(solver$root, system, solved)
  if (!is.null(information)) {
    return(list(information = information))
  }
  if (length(system$theta) <= min(200, max(2^26 / length(solved), 8))) {
    multiply <- function(system) solver_multiply(solver, system, solved)
    list(tangents = difference_quotients(system, multiply(system), multiply), solved = drop(solved))
  }
}

# Only a costly factor is worth the products that spare a new one.
#' @export
solver_holds.gp_structured <- function(solver, system) {
  cost <- solver$root$cost
  cost[["whole"]] > 100 * cost[["column"]] + 0.01 &&
    identical(solver$determinant$key, system[matrix_fields])
}

# A thinned series or panel is another problem, and costs little less than the whole.
#' @export
solver_for_subset.gp_structured <- function(solver, model) {
  is_dense <- function(node) {
    inherits(node, c("gp_dense_node", "gp_grid_node")) && node$cost[["whole"]] > 0.01
  }
  part <- if (any(vapply(solver$nodes, is_dense, NA))) NextMethod()
  cost <- part$root$cost %||% dense_cost(nrow(model$points), solver$root$setting)
  if (cost[["whole"]] < solver$root$cost[["whole"]] / 5) part
}

#' @export
solver_require_room.gp_structured <- function(solver) {
  limit <- native_usage(solver$root$setting$place, FALSE)$limit
  refuse_if_too_large(solver, sum(vapply(solver$nodes, structure_bytes, 0)), limit)
}

#' @export
solver_precision.gp_structured <- function(solver) "double"

# A lone dense factor gives way by itself.
#' @export
solver_rest.gp_structured <- function(solver) {
  nodes <- c(solver$nodes, unlist(lapply(solver$nodes, `[[`, "spare")))
  for (node in nodes) if (!is.null(node$solver)) solver_rest(node$solver)
  own <- Filter(function(node) !isTRUE(node$gives_way), nodes)
  room <- cached_share_of_memory / most_cached_factors * solver$root$setting$memory
  if (sum(vapply(own, structure_bytes, 0)) > room) solver_release(solver)
  if (!is.null(solver$twin)) solver_rest(solver$twin)
}

#' @export
solver_release.gp_structured <- function(solver) {
  solver$determinant <- solver$root$solved_data <- NULL
  for (node in solver$nodes) structure_release(node)
  if (!is.null(solver$twin)) solver_release(solver$twin)
  invisible()
}

# nolint end

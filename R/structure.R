# A model's structure is a tree of nodes. Each stands for the matrix K of some `points` under a
# `plan`, plus a diagonal of noise, and may leave the rest of its work to the nodes `inner` to it.
# docs/structure.md has the methods.
#
# A finder in `structure_finders` takes points, a plan and a `setting`, and gives a list of any
# blueprints that suit them. A blueprint is plain data, and the cheapest becomes a node: an
# environment with the same fields, which also keeps its latest factor. Its `cost` has the rough
# seconds of one likelihood with its gradient, and of each further `column` that is solved.
#
# Here `theta` is the covariance's alone, and `noise` has a variance for each point or one for all.
# Some may be negative, as in R/solver.R.

structure_finders <- new.env(parent = emptyenv())

blueprint <- function(class, points, plan, setting, cost, label = NULL, inner = list(), ...) {
  cost[["whole"]] <- cost[["whole"]] + 2e-4
  list(
    class = class, points = points, plan = plan, setting = setting, cost = cost, label = label,
    inner = inner, ...
  )
}

# With no plan there is only noise.
cheapest_blueprint <- function(points, plan, setting) {
  if (is.null(plan)) {
    return(noise_blueprint(points, setting))
  }
  found <- list(dense_blueprint(points, plan, setting))
  for (name in if (nrow(points) >= least_structured_rows) sort(names(structure_finders))) {
    found <- c(found, structure_finders[[name]](points, plan, setting))
  }
  found[[which.min(vapply(found, function(own) own$cost[["whole"]], 0))]]
}

# Below this, one dense factor takes less time than R would to look for anything better.
least_structured_rows <- 100

built_node <- function(blueprint) {
  blueprint$inner <- lapply(blueprint$inner, built_node)
  structure(list2env(blueprint, parent = emptyenv()), class = blueprint$class)
}

# A node or a blueprint, and all that are inside it.
nodes_within <- function(node) c(list(node), do.call(c, lapply(node$inner, nodes_within)))

# The logarithm of the size of K's determinant. The next four generics use this factor.
structure_factor <- function(node, theta, noise) UseMethod("structure_factor")

structure_solve <- function(node, columns) UseMethod("structure_solve")

# For the symmetric weights W = left right', less inverse(K) if "inverse" is wanted: their `trace`,
# and if those are wanted their `diagonal` and the `slopes` of sum(W * K) by theta.
structure_sums <- function(node, left, right, wanted) UseMethod("structure_sums")

# The variance that the data explain at new points, of the additive part that `theta` leaves.
structure_explained <- function(node, theta, points) UseMethod("structure_explained")

# D' inverse(K) D, and the sums for both sides inverse(K) D `mix`.
structure_products <- function(node, data) UseMethod("structure_products")
structure_data_sums <- function(node, data, mix, wanted) UseMethod("structure_data_sums")

# The covariances between `points`, by default the node's own, and the node's, times the weights.
# It needs no factor.
structure_smooth <- function(node, theta, weights, points = NULL) UseMethod("structure_smooth")

# Sets of the node's `rows` that are independent of the rest, each with the new `points` that depend
# on it alone. It need not list any.
structure_homes <- function(node, points) UseMethod("structure_homes")

# The node's own bytes on its device, and giving those and its factor up.
structure_bytes <- function(node) UseMethod("structure_bytes")
structure_release <- function(node) UseMethod("structure_release")

# nolint start: object_name, object_length.

solved_data <- function(node, data) {
  kept_for(node, "solved_data", list(node$factor_number, data), function() {
    structure_solve(node, data)
  })
}

# Only a tree's root is asked for these two, and its `factor_number` is kept by its solver.
#' @export
structure_products.default <- function(node, data) {
  products <- placed_product(data, solved_data(node, data), TRUE)
  as.vector(products + t(products)) / 2
}

#' @export
structure_data_sums.default <- function(node, data, mix, wanted) {
  weights <- placed_product(solved_data(node, data), mix)
  structure_sums(node, weights, weights, wanted)
}

#' @export
structure_bytes.default <- function(node) 0

#' @export
structure_homes.default <- function(node, points) list()

#' @export
structure_release.default <- function(node) invisible()

# nolint end

sums_with_diagonal <- function(slopes, diagonal) {
  list(slopes = slopes, trace = sum(diagonal), diagonal = diagonal)
}

# For the same points.
added_sums <- function(a, b) {
  add <- function(field) if (!is.null(a[[field]]) && !is.null(b[[field]])) a[[field]] + b[[field]]
  list(slopes = add("slopes"), trace = add("trace"), diagonal = add("diagonal"))
}

paired_diagonal <- function(left, right) .rowSums(left * right, nrow(left), ncol(left))

noise_of_rows <- function(noise, rows) if (length(noise) == 1) noise else noise[rows]

stop_singular <- function() {
  abort("not_positive_definite", "the covariance matrix is not positive definite.")
}

counted <- function(count, what) paste(format(count, big.mark = ",", scientific = FALSE), what)

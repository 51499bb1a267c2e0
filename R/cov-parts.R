# Parts of a planned covariance, as plans of their own that read the same theta.

# The covariance that is left when every other leaf is cut from the tree.
sub_plan <- function(plan, leaves) {
  leaves <- sort(leaves)
  kept <- leaf_of_entry(plan) %in% leaves
  whole <- plan$whole
  whole$tree <- fold_tree(
    whole, function(leaf) which(leaves == leaf),
    function(is_product, left, right) {
      c(left, right, if (length(left) > 0 && length(right) > 0) -is_product)
    }
  )
  whole$leaves <- whole$leaves[leaves]
  parameters <- replace(plan$parameters, "leaf", list(match(plan$parameters$leaf, leaves)))
  c(
    lapply(plan[c("family", "entries", "sigma_at", "shape_at", "angle_at")], `[`, leaves),
    lapply(plan[c("column", "levels", "scale_at")], `[`, kept),
    list(
      whole = whole, parameters = parameters, steps = steps_of(whole),
      loaded = which(leaves %in% plan$loaded)
    )
  )
}

# The leaves of each part of the outermost sum, and of each factor of the outermost product.
summands_of <- function(plan) operands_of(plan, FALSE)
factors_of <- function(plan) operands_of(plan, TRUE)

operands_of <- function(plan, of_product) {
  fold_tree(plan$whole, list, function(is_product, left, right) {
    if (is_product == of_product) c(left, right) else list(unlist(c(left, right)))
  })
}

# Multiplied out, the covariance is a sum of products. This is the union of `at_leaf(leaf)` over
# each of those, or NULL if there are too many.
multiplied_out <- function(plan, at_leaf = identity) {
  fold_tree(plan$whole, function(leaf) list(at_leaf(leaf)), function(is_product, left, right) {
    terms <- if (is_product) {
      Map(union, rep(left, each = length(right)), rep(right, length(left)))
    } else {
      c(left, right)
    }
    if (length(left) > 0 && length(right) > 0 && length(terms) <= 64) terms
  })
}

columns_of <- function(plan, leaves) sort(unique(plan$column[leaf_of_entry(plan) %in% leaves]))

# Between two sets of points, or among one, in the place that placed() would choose.
planned_covariance <- function(plan, theta, place, x, x2 = NULL) {
  description <- describe_covariance(plan, theta, double(ncol(x)))
  freeing_temporaries({
    k <- new_matrix(native_covariance(
      description, upload(x, place), if (!is.null(x2)) upload(x2, place)
    ))
    list(if (place[[1]] == 0L) as.matrix(k) else k)
  })[[1]]
}

# The derivatives of sum(weights * that matrix) by each of theta.
planned_slopes <- function(plan, theta, place, weights, x, x2 = NULL) {
  description <- describe_covariance(plan, theta, double(ncol(x)))
  sums <- freeing_temporaries({
    native_covariance_adjoint(
      description, upload(x, place), if (!is.null(x2)) upload(x2, place),
      if (is_gpu_matrix(weights)) weights else upload(weights, place), FALSE
    )$sums
  })
  gradient_from_sums(plan, theta, sums)
}

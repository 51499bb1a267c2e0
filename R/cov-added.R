# The parts that a model adds to the user's covariance K: random effects, and for several responses
# B x K + N x I. They see inputs that K does not. A `helper` has no free parameter, and no name in
# what users see.

added_leaf <- function(covariance, name, ...) {
  covariance$leaves[[1]] <- c(
    replace(covariance$leaves[[1]], "name", name), list(is_added = TRUE, ...)
  )
  covariance
}

# `inputs$effects` has the `name`, the `groups` and any `slope` of each random effect.
with_added_parts <- function(covariance, inputs) {
  response <- inputs$stacking[1]
  whole <- covariance
  if (!is.null(response)) {
    if (is.null(whole)) bad_argument("several responses need inputs on the right of `formula`.")
    whole$leaves[[1]] <- as_multiplier(whole$leaves[[1]])
    between <- added_leaf(cov_levels(response), "between")
    # The user's leaves stay first, though B is the first factor, which has the response's units.
    count <- length(whole$leaves)
    whole$leaves <- c(whole$leaves, between$leaves)
    whole$tree <- c(count + 1L, whole$tree, -1L)
    noise <- added_leaf(cov_levels(response), "noise", is_noise = TRUE)
    whole <- whole + noise * helper(cov_group(1, inputs$stacking[[2]]), "noise.row")
  }
  Reduce(
    `+`, c(if (!is.null(whole)) list(whole), lapply(inputs$effects, effect_covariance, response))
  )
}

helper <- function(covariance, name) added_leaf(covariance, name, is_helper = TRUE)

# Each of several responses has effects of its own.
effect_covariance <- function(effect, response) {
  name <- paste0("random.", effect$name)
  part <- if (is.null(response)) {
    added_leaf(cov_group(columns = effect$groups), name, is_effect = TRUE, slope = effect$slope)
  } else {
    added_leaf(cov_levels(response, 0), name, slope = effect$slope) *
      helper(cov_group(1, effect$groups), paste0(name, ".group"))
  }
  if (is.null(effect$slope)) {
    return(part)
  }
  line <- cov_linear(1, 1, columns = effect$slope, fixed = "lengthscale")
  part * helper(line, paste0(name, ".slope"))
}

leaf_flag <- function(plan, flag) vapply(plan$whole$leaves, function(leaf) isTRUE(leaf[[flag]]), NA)

# The unit of an added leaf's standard deviations, or NULL for one of the user's.
added_unit <- function(plan, k, points, spread) {
  leaf <- plan$whole$leaves[[k]]
  if (!isTRUE(leaf$is_added) || isTRUE(leaf$is_helper)) {
    return(NULL)
  }
  if (!is.null(leaf$slope)) {
    line <- match(paste0(leaf$name, ".slope"), leaf_names(plan$whole))
    size <- root_mean_square(points[, plan$column[leaf_of_entry(plan) == line]])
    if (size > 0) spread <- spread / size
  }
  spread * if (leaf$name == "between") 1 else 0.4
}

# For gp_parameters(): the matrices `between` and `noise`, and the effects' standard deviations.
added_values <- function(plan, theta) {
  is_added <- leaf_flag(plan, "is_added") & !leaf_flag(plan, "is_helper")
  if (!any(is_added)) {
    return(list())
  }
  parameters <- plan$parameters
  theta <- covariance_part(plan, theta)
  leaves <- with_values(plan$whole, parameters, theta)$leaves
  names(leaves) <- leaf_names(plan$whole)
  values <- lapply(leaves[is_added & names(leaves) %in% c("between", "noise")], level_matrix)
  is_random <- parameters$free & (is_added & startsWith(names(leaves), "random."))[parameters$leaf]
  if (any(is_random)) {
    values$random <- stats::setNames(theta, sub("^random[.]", "", parameters$name))[is_random]
  }
  values
}

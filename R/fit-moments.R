# The latent function's mean and variance at new points.

normal_of <- function(fit) cached(fit, "normal", function() fit_posterior(fit))

# Gives `work(solver, posterior)`. That may need more jitter than the fit did: on another device, or
# where an approximation predicts from more neighbours than it fitted with.
ask_solver <- function(fit, work) {
  posterior <- normal_of(fit)
  solver <- solver_of(fit)
  on.exit(solver_rest(solver))
  own <- fit$model$jitter
  delayedAssign("levels", jitter_levels(problem_of(fit), fit$theta))
  found <- with_jitter(own, levels, function(jitter) {
    work(solver, with_more_nugget(posterior, jitter - own))
  })
  if (found$jitter > own) warn_of_much_jitter(found$jitter, levels)
  found$result
}

with_more_nugget <- function(posterior, more) {
  if (more > 0) posterior$system$nugget <- posterior$system$nugget + more
  posterior
}

trend_mean <- function(fit, design, beta = normal_of(fit)$beta) {
  c(design$trend %*% as.double(beta)) + design$offset
}

# At a complete design: the `mean`, on request the `variance`, and `trend_root`, whose outer product
# is the covariance that comes of estimating the trend.
predictor_moments <- function(fit, design, variance, kriged = NULL) {
  if (!is.null(design$blocks)) kriged <- krige_blocks(fit, design, variance)
  kriged <- kriged %||% ask_solver(fit, function(solver, posterior) {
    solver_kriging(solver, posterior, design$points, variance)(fit$theta)
  })
  root <- design$trend %*% normal_of(fit)$beta_root - kriged$smoothed[, -1, drop = FALSE]
  list(
    mean = trend_mean(fit, design) + kriged$smoothed[, 1], trend_root = root,
    variance = if (variance) kriged$left + .rowSums(root^2, nrow(root), ncol(root))
  )
}

# The leaves of each part of the outermost sum.
additive_parts <- function(covariance) {
  parts <- fold_tree(covariance, list, function(is_product, left, right) {
    if (is_product) list(unlist(c(left, right))) else c(left, right)
  })
  names <- leaf_names(covariance)
  is_named <- !vapply(covariance$leaves, function(leaf) isTRUE(leaf$is_helper), NA)
  label <- function(leaves) paste(names[leaves[is_named[leaves]]], collapse = ":")
  stats::setNames(parts, vapply(parts, label, ""))
}

is_approximate <- function(fit) length(solver_of(fit)$traits$description) > 0

krige_parts <- function(krige, system, parts) {
  lapply(parts, function(leaves) krige(replace(system$theta, system$plan$sigma_at[-leaves], 0)))
}

# The `mean` and `variance` of each of some additive parts.
part_moments <- function(fit, points, parts, variance) {
  parts <- ask_solver(fit, function(solver, posterior) {
    if (is_approximate(fit) && has_unlike_parts(fit$plan)) {
      return(kriged_parts(solver, fit$model, posterior, points, parts, variance))
    }
    krige_parts(solver_kriging(solver, posterior, points, variance), posterior$system, parts)
  })
  lapply(parts, function(kriged) {
    smoothed <- kriged$smoothed
    list(mean = smoothed[, 1], variance = kriged$left + rowSums(smoothed[, -1, drop = FALSE]^2))
  })
}

# As predictor_moments(), with a column for the trend and for each additive part.
term_moments <- function(fit, design, variance) {
  is_noise <- leaf_flag(fit$plan, "is_noise")
  parts <- Filter(function(leaves) !any(is_noise[leaves]), additive_parts(fit$plan$whole))
  parts <- part_moments(fit, design$points, parts, variance)
  trend <- list(
    mean = trend_mean(fit, design),
    variance = rowSums((design$trend %*% normal_of(fit)$beta_root)^2)
  )
  parts <- c(list(trend = trend), parts)
  # A part of the covariance may itself be called "trend".
  if (anyDuplicated(names(parts))) names(parts)[[1]] <- "(trend)"
  gather <- function(field) {
    cells <- unlist(lapply(parts, `[[`, field), use.names = FALSE)
    matrix(cells, nrow(design$points), length(parts), dimnames = list(NULL, names(parts)))
  }
  list(mean = gather("mean"), variance = if (variance) gather("variance"))
}

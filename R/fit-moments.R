# The latent function's mean and variance at new points, found in batches.

# The prior variance at each point, and its `slope` by each of the first `inputs` columns.
prior_variance <- function(plan, theta, points, inputs = 0) {
  leaf_of_entry <- rep(seq_along(plan$entries), plan$entries)
  at_leaf <- function(k) {
    variance <- theta[[plan$sigma_at[[k]]]]^2
    slope <- matrix(0, nrow(points), inputs)
    if (covariance_families[[plan$family[[k]] + 1]] != "linear") {
      return(list(value = rep(variance, nrow(points)), slope = slope))
    }
    columns <- plan$column[leaf_of_entry == k]
    weights <- rep(variance / theta[plan$scale_at[leaf_of_entry == k]]^2, each = nrow(points))
    seen <- points[, columns, drop = FALSE]
    if (inputs > 0) slope[, columns] <- 2 * weights * seen
    list(value = rowSums(weights * seen^2), slope = slope)
  }
  fold_tree(plan$covariance, at_leaf, function(is_product, a, b) {
    if (!is_product) {
      return(Map(`+`, a, b))
    }
    list(value = a$value * b$value, slope = a$slope * b$value + a$value * b$slope)
  })
}

# About 2^27 cells, within the rows that keep a device busy, and fewer if memory is short.
batch_rows <- function(model, copies) {
  size <- nrow(model$points)
  usage <- device_usage(model)
  affordable <- (usage$limit - usage$in_use) / (2 * copies * cell_bytes(model) * size)
  rows <- min(max(2^27 / size, 2048), 4096, affordable)
  unit <- if (rows >= usage$block_size) usage$block_size else 1
  max(rows %/% unit * unit, 1)
}

# Stacks `work(points)`, which has `width` columns, over batches that hold `copies` matrices each.
in_batches <- function(model, points, width, work, copies = 1) {
  result <- matrix(0, nrow(points), width)
  size <- min(batch_rows(model, copies), nrow(points))
  if (size < min(nrow(points), 2048)) {
    drop_factors(cached_besides(model))
    size <- min(batch_rows(model, copies), nrow(points))
  }
  for (last in seq_len(ceiling(nrow(points) / max(size, 1))) * size) {
    # The last batch overlaps the one before, so that all of them reuse the same buffers.
    rows <- min(last, nrow(points)) - size + seq_len(size)
    batch <- centred(points[rows, , drop = FALSE], model$centre)
    result[rows, ] <- with_room(model, function() work(batch))
  }
  result
}

# k(points, data) weights, or its derivative by one column of the points.
smooth_at <- function(fit, points, weights, theta = fit$theta, by_input = 0) {
  model <- fit$model
  weights <- as.matrix(weights)
  if (ncol(weights) == 0) {
    return(matrix(0, nrow(points), 0))
  }
  description <- describe_covariance(fit$plan, theta, model$centre)
  x <- centred(model$points, model$centre)
  in_batches(model, points, ncol(weights), function(batch) {
    native_smooth(description, batch, x, weights, by_input, model_place(model))
  })
}

# The variance that would be left if the trend were known, and then its derivatives, as columns.
process_variance <- function(fit, points, theta = fit$theta, inputs = 0) {
  if (nrow(points) == 0) {
    return(matrix(0, 0, 1 + inputs))
  }
  engine <- factored_engine(fit)
  description <- describe_covariance(fit$plan, theta, fit$model$centre)
  explain <- function(batch) native_explained_variance(engine, description, batch, inputs)
  explained <- in_batches(fit$model, points, 1 + inputs, explain, copies = 1 + (inputs > 0))
  prior <- prior_variance(fit$plan, theta, points, inputs)
  cbind(pmax(prior$value - explained[, 1], 0), prior$slope - explained[, -1, drop = FALSE])
}

# A function of the parameters of the part to predict, which gives the `smoothed` weights and trend
# weights, and on request the variance `left`.
kriging_at <- function(fit, points, variance) {
  if (is_vecchia(fit$model)) {
    return(local_kriging(fit, points))
  }
  function(theta) {
    # The factor comes first, so that batches are sized to the memory that it leaves.
    left <- if (variance) process_variance(fit, points, theta)[, 1]
    smoothed <- smooth_at(fit, points, cbind(fit$weights, fit$trend_weights), theta)
    list(smoothed = smoothed, left = left)
  }
}

trend_mean <- function(fit, design) {
  drop(design$trend %*% matrix(as.double(fit$beta), ncol = 1)) + design$offset
}

# The `mean` at a complete design, and `trend_root`, whose outer product is the covariance that
# comes of estimating the trend.
latent_mean <- function(fit, design, smoothed = NULL) {
  smoothed <- smoothed %||% kriging_at(fit, design$points, FALSE)(fit$theta)$smoothed
  list(
    mean = trend_mean(fit, design) + smoothed[, 1],
    trend_root = design$trend %*% fit$beta_root - smoothed[, -1, drop = FALSE]
  )
}

latent_moments <- function(fit, design, variance) {
  kriged <- kriging_at(fit, design$points, variance)(fit$theta)
  moments <- latent_mean(fit, design, kriged$smoothed)
  list(mean = moments$mean, variance = if (variance) kriged$left + rowSums(moments$trend_root^2))
}

# The leaves of each part of the outermost sum.
additive_parts <- function(covariance) {
  parts <- fold_tree(covariance, list, function(is_product, left, right) {
    if (is_product) list(unlist(c(left, right))) else c(left, right)
  })
  names <- leaf_names(covariance)
  stats::setNames(parts, vapply(parts, function(leaves) paste(names[leaves], collapse = ":"), ""))
}

# As latent_moments(), with a column for the trend and for each additive part.
term_moments <- function(fit, design, variance) {
  krige <- kriging_at(fit, design$points, variance)
  parts <- lapply(additive_parts(fit$plan$covariance), function(leaves) {
    kriged <- krige(replace(fit$theta, fit$plan$sigma_at[-leaves], 0))
    smoothed <- kriged$smoothed
    list(mean = smoothed[, 1], variance = kriged$left + rowSums(smoothed[, -1, drop = FALSE]^2))
  })
  trend <- list(
    mean = trend_mean(fit, design), variance = rowSums((design$trend %*% fit$beta_root)^2)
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

# Between a plan and the compiled code, which alone holds the formulas.

# The covariance at given values, as src/covariance_description.cpp reads it.
describe_covariance <- function(plan, values, centre) {
  shape <- values[plan$shape_at]
  shape[is.na(plan$shape_at)] <- 1
  scale <- values[plan$scale_at]
  scale[is.na(plan$scale_at)] <- 1
  description <- list(
    family = plan$family, entries = plan$entries, column = plan$column - 1L, steps = plan$steps,
    variance = values[plan$sigma_at]^2, shape = shape,
    angle = values[plan$angle_at], inverse_lengthscale = 1 / scale,
    centre = centre[plan$column], levels = plan$levels
  )
  if (length(plan$loaded) > 0) {
    leaves <- with_values(plan$whole, plan$parameters, values)$leaves
    description$loadings <- lapply(leaves, function(leaf) if (!is.null(leaf$sd)) level_root(leaf))
    description$is_low_rank <- vapply(leaves, function(leaf) !is.null(leaf$rank), NA)
  }
  description
}

# From the CovarianceSums of src/core/covariance.h to a derivative for each parameter.
gradient_from_sums <- function(plan, values, sums) {
  leaves <- length(plan$sigma_at)
  by_leaf <- base::matrix(sums[1 + seq_len(3 * leaves)], 3)
  terms <- 1 + 3 * leaves + seq_along(plan$column)
  has_shape <- !is.na(plan$shape_at)
  has_angle <- !is.na(plan$angle_at)
  has_scale <- !is.na(plan$scale_at)
  scales <- base::which(plan$parameters$kind == "lengthscale" & !is.na(plan$parameters$leaf))
  gradient <- double(length(values))
  gradient[plan$sigma_at] <- 2 * values[plan$sigma_at] * by_leaf[1, ]
  gradient[plan$shape_at[has_shape]] <- by_leaf[2, has_shape]
  gradient[plan$angle_at[has_angle]] <- by_leaf[3, has_angle]
  owners <- plan$scale_at[has_scale]
  by_scale <- sums[terms][has_scale]
  if (!identical(owners, scales)) by_scale <- rowsum(by_scale, owners)
  gradient[scales] <- -2 * by_scale / values[scales]

  done <- max(terms)
  for (k in plan$loaded) {
    leaf <- with_values(plan$whole, plan$parameters, values)$leaves[[k]]
    by_root <- sums[done + seq_len(length(leaf$sd) * plan$entries[[k]])]
    done <- done + length(by_root)
    gradient[which(plan$parameters$leaf == k)[-1]] <- level_root_adjoint(leaf, by_root)
  }
  gradient
}

# Each point's covariance with itself, as `value`, and with `slopes` its `slope` by each column.
point_variance <- function(plan, theta, points, slopes = FALSE) {
  native_point_variance(describe_covariance(plan, theta, double(ncol(points))), points, slopes)
}

# The same values, or one for all where the covariance is stationary.
prior_variances <- function(plan, theta, points) {
  is_constant <- nrow(points) > 1 && all(leaf_trait(plan, "is_stationary"))
  point_variance(plan, theta, if (is_constant) points[1, , drop = FALSE] else points)$value
}

# Each entry has a pass of its own over the cells, so with many that costs more than a gradient.
most_tangent_entries <- 64

has_tangents <- function(plan) {
  length(plan$loaded) == 0 && length(plan$column) <= most_tangent_entries
}

# A column for each parameter: the derivative of the points' covariance matrix, times `vector`.
covariance_tangents <- function(plan, theta, points, centre, vector, place) {
  by_sum <- native_covariance_tangents(
    describe_covariance(plan, theta, centre), centred(points, centre), matrix(vector), place
  )
  by_sum <- matrix(by_sum, nrow(points))
  chain <- apply(diag(ncol(by_sum)), 2, gradient_from_sums, plan = plan, values = theta)
  tcrossprod(by_sum, matrix(chain, length(theta)))
}

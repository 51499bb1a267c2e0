# Between a plan and the compiled code, which alone holds the formulas.

# The covariance at given values, as src/covariance_description.cpp reads it. A matrix of values has
# a column for each of several sets.
describe_covariance <- function(plan, values, centre) {
  extras <- leaf_trait(plan, "extra")
  is_plain <- all(is.na(extras))
  if (!is_plain) plan <- with_slope_leaves(plan)
  at <- function(places, otherwise) {
    found <- take_rows(values, places)
    found[is.na(places)] <- otherwise
    found
  }
  description <- list(
    family = plan$family, entries = plan$entries, column = plan$column - 1L, steps = plan$steps,
    variance = at(plan$sigma_at, NA)^2, shape = at(plan$shape_at, 1),
    angle = at(plan$angle_at, NA), inverse_lengthscale = 1 / at(plan$scale_at, 1),
    centre = centre[plan$column], levels = plan$levels
  )
  if (!is_plain) {
    description$extras <- lapply(seq_along(plan$family), function(k) {
      extra <- leaf_trait(plan, "extra")[[k]]
      if (!is.na(extra)) get(extra, mode = "function")(plan, k, as.matrix(values))
    })
    description$is_low_rank <- vapply(plan$whole$leaves, function(leaf) !is.null(leaf$rank), NA)
  }
  description
}

leaf_at <- function(plan, k, values) with_values(plan$whole, plan$parameters, values)$leaves[[k]]

leaf_loadings <- function(plan, k, values) {
  do.call(cbind, lapply(asplit(values, 2), function(own) level_root(leaf_at(plan, k, c(own)))))
}

# From the CovarianceSums of src/core/covariance.h to a derivative for each parameter. Both may have
# a column for each of several sets.
gradient_from_sums <- function(plan, values, sums) {
  given <- values
  dim(values) <- c(NROW(given), NCOL(given))
  dim(sums) <- c(length(sums) / NCOL(given), NCOL(given))
  wired <- with_slope_leaves(plan)
  by_leaf <- function(which, places) sums[3 * base::which(!is.na(places)) - 2 + which, ]
  known <- function(places) places[!is.na(places)]
  gradient <- array(0, dim(values))
  gradient[plan$sigma_at, ] <- 2 * values[plan$sigma_at, ] * by_leaf(1, plan$sigma_at)
  gradient[known(wired$shape_at), ] <- by_leaf(2, wired$shape_at)
  gradient[known(plan$angle_at), ] <- by_leaf(3, plan$angle_at)
  done <- 1 + 3 * length(wired$family)
  scales <- base::which(plan$parameters$kind == "lengthscale" & !is.na(plan$parameters$leaf))
  by_scale <- sums[done + base::which(!is.na(plan$scale_at)), , drop = FALSE]
  if (!identical(known(plan$scale_at), scales)) by_scale <- rowsum(by_scale, known(plan$scale_at))
  gradient[scales, ] <- -2 * by_scale / values[scales, ]

  done <- done + length(wired$column)
  for (k in plan$loaded) {
    for (set in seq_len(NCOL(given))) {
      leaf <- leaf_at(plan, k, values[, set])
      own <- done + seq_len(length(leaf$sd) * plan$entries[[k]])
      gradient[which(plan$parameters$leaf == k)[-1], set] <- level_root_adjoint(
        leaf, sums[own, set]
      )
    }
    done <- max(own)
  }
  `dim<-`(gradient, dim(given))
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

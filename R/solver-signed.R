# For a family, some variances may be negative. A solver that cannot take those is given them as
# positive, and Woodbury's identity then turns their signs.

# nolint start: object_name, object_length.

has_negative_variance <- function(system) any(system$variance < 0)

as_positive <- function(system) replace(system, "variance", list(abs(system$variance)))

# For any solver. With P the positive matrix, inverse(K) = inverse(P) - G G', where G is the
# `weights` and P G the `columns`. The `log_ratio` is that of the two determinants' sizes.
negative_part <- function(solver, system) {
  negative <- which(system$variance < 0)
  sizes <- -system$variance[negative]
  units <- matrix(0, length(system$variance), length(negative))
  units[cbind(negative, seq_along(negative))] <- sqrt(2 * sizes)
  solved <- solver_solve(solver, as_positive(system), units)$solved
  inner <- sqrt(2 * sizes) * solved[negative, , drop = FALSE] - diag(length(negative))
  root <- tryCatch(chol((inner + t(inner)) / 2), error = function(error) {
    abort("not_positive_definite", "the posterior precision is not positive definite.")
  })
  root_inverse <- backsolve(root, diag(length(negative)))
  units[negative, ] <- sqrt(2 * sizes) * root_inverse
  list(weights = solved %*% root_inverse, columns = units, log_ratio = 2 * sum(log(diag(root))))
}

signs_of <- function(solver, system) {
  kept_for(solver, "signs", system[matrix_fields], function() {
    negative_part(solver, system)[c("weights", "log_ratio")]
  })
}

#' @export
solver_factor.gp_signed <- function(solver, system) {
  if (!has_negative_variance(system)) {
    return(NextMethod())
  }
  summary <- solver_factor(solver, as_positive(system))
  signs <- signs_of(solver, system)
  list(
    log_determinant = summary$log_determinant + signs$log_ratio,
    cross_products = summary$cross_products - c(crossprod(crossprod(signs$weights, system$data)))
  )
}

#' @export
solver_solve.gp_signed <- function(solver, system, columns = NULL) {
  if (!has_negative_variance(system)) {
    return(NextMethod())
  }
  weights <- signs_of(solver, system)$weights
  solved <- solver_solve(solver, as_positive(system), columns)$solved
  list(solved = solved - weights %*% crossprod(weights, columns %||% system$data))
}

#' @export
solver_precision_diagonal.gp_signed <- function(solver, system) {
  if (!has_negative_variance(system)) {
    return(NextMethod())
  }
  weights <- signs_of(solver, system)$weights
  solver_precision_diagonal(solver, as_positive(system)) - rowSums(weights^2)
}

#' @export
solver_paired_sums.gp_signed <- function(solver, system, left, right, wanted = character()) {
  if (!has_negative_variance(system)) {
    return(NextMethod())
  }
  weights <- signs_of(solver, system)$weights
  solver_paired_sums(
    solver, as_positive(system), cbind(left, weights), cbind(right, weights), wanted
  )
}

#' @export
solver_holds.gp_signed <- function(solver, system) {
  if (has_negative_variance(system)) solver_holds(solver, as_positive(system)) else NextMethod()
}

#' @export
solver_rest.gp_signed <- function(solver) {
  solver$signs <- NULL
  NextMethod()
}

#' @export
solver_release.gp_signed <- function(solver) {
  solver$signs <- NULL
  NextMethod()
}

# nolint end

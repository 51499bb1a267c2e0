#' Covariance matrices and their adjoint
#'
#' `gp_cov()` builds a covariance matrix on the device. `gp_cov_adjoint()` is its reverse mode:
#' for each free parameter `theta` it gives `sum(cov_bar * dK/dtheta)`, in one pass and without
#' forming any `dK/dtheta`.
#'
#' @param covariance A [covariance][covariances] whose parameters all have values.
#' @param x,x2 Points, one in each row: a vector, matrix, numeric data frame or `gpu_matrix`. Dates
#'   count in days and times in seconds. Named columns of `x2` are matched to those of `x` by name.
#' @param cov_bar A weight for every cell of the covariance matrix. It need not be symmetric.
#' @param precision `"double"` or `"single"`. By default, that of any `gpu_matrix` among the
#'   arguments. Ordinary points are centred in double before they are rounded to single.
#' @return `gp_cov()`: a `gpu_matrix`, of view `"symmetric"` if `x2` is `NULL`. `gp_cov_adjoint()`:
#'   a vector named and ordered as `coef(covariance)`.
#' @examples
#' x <- cbind(c(0, 1, 2), c(0, 1, 0))
#' covariance <- cov_matern52(sigma = 2, lengthscale = c(1, 3))
#' gp_cov(covariance, x)
#' gp_cov_adjoint(covariance, x, matrix(1, 3, 3))
#' @export
gp_cov <- function(covariance, x, x2 = NULL, precision = NULL) {
  job <- prepare_covariance(covariance, x, x2, choose_place(precision, x, x2))
  on.exit(lapply(job$uploaded, gpu_free))
  new_matrix(native_covariance(job$description, job$x, job$x2))
}

#' @rdname gp_cov
#' @export
gp_cov_adjoint <- function(covariance, x, cov_bar, x2 = NULL, precision = NULL) {
  place <- choose_place(precision, cov_bar, x, x2)
  job <- prepare_covariance(covariance, x, x2, place)
  on.exit(lapply(job$uploaded, gpu_free))
  bar <- check_shape(
    as_operand(cov_bar, "cov_bar", place), "cov_bar", c(nrow(job$x), nrow(job$x2 %||% job$x))
  )
  sums <- native_covariance_adjoint(job$description, job$x, job$x2, bar)
  if (!all(is.finite(sums))) check_finite_cells(bar, "cov_bar", keep = FALSE)
  parameters <- job$plan$parameters
  stats::setNames(
    gradient_from_sums(job$plan, parameters$value, sums), parameters$name
  )[parameters$free]
}

choose_place <- function(precision, ...) {
  place <- common_place(...)
  if (is.null(precision)) {
    return(place)
  }
  wanted <- replace(place, 2, place_at(precision, "cpu")[[2]])
  if (!identical(wanted, place) && any(vapply(list(...), is_gpu_matrix, NA))) {
    bad_argument("`precision` is \"", precision, "\", but a gpu_matrix among the arguments is not.")
  }
  wanted
}

prepare_covariance <- function(covariance, x, x2, place) {
  sets <- list(x = as_points(x, "x"))
  if (!is.null(x2)) sets$x2 <- as_points(align_columns(x2, sets$x), "x2")
  plan <- plan_covariance(covariance, inputs_of(sets$x))
  values <- check_representable(check_complete(plan$parameters), place)$value
  on_host <- !vapply(sets, is_gpu_matrix, NA)
  centre <- if (all(on_host)) centre_for(sets$x, place) else double(ncol(sets$x))
  sets[on_host] <- lapply(sets[on_host], function(points) upload(centred(points, centre), place))
  list(
    plan = plan, description = describe_covariance(plan, values, centre),
    x = sets[["x"]], x2 = sets[["x2"]], uploaded = sets[on_host]
  )
}

#' Covariance matrices and their adjoint
#'
#' `gp_cov()` builds a covariance matrix on the device. `gp_cov_adjoint()` is its reverse mode:
#' for each free parameter `theta` it gives `sum(cov_bar * dK/dtheta)`, in one pass and without
#' forming any `dK/dtheta`.
#'
#' @param covariance A [covariance][covariances] whose parameters all have values.
#' @param x,x2 Points, one in each row: a vector, matrix, numeric data frame or `gpu_matrix`. Dates
#'   count in days and times in seconds. Named columns of `x2` are matched to those of `x` by name.
#'   A data frame may have factors for [cov_group()] and [cov_levels()].
#' @param cov_bar A weight for every cell of the covariance matrix. It need not be symmetric.
#' @param precision `"double"` or `"single"`. By default, that of any `gpu_matrix` among the
#'   arguments. Ordinary points are centred in double before they are rounded to single.
#' @param points Whether to find the adjoints of the points too, in the same pass.
#' @return `gp_cov()`: a `gpu_matrix`, of view `"symmetric"` if `x2` is `NULL`. `gp_cov_adjoint()`:
#'   a vector named and ordered as `coef(covariance)`. With `points`, its attributes `"x"` and, if
#'   that is given, `"x2"` are matrices with the shapes of those arguments: a `gpu_matrix` for one
#'   that is, and otherwise an ordinary one. Where a covariance has a corner at distance zero, as
#'   `cov_exponential()` has, coincident points count as having no slope.
#' @examples
#' x <- cbind(c(0, 1, 2), c(0, 1, 0))
#' covariance <- cov_matern52(sigma = 2, lengthscale = c(1, 3))
#' gp_cov(covariance, x)
#' gp_cov_adjoint(covariance, x, matrix(1, 3, 3))
#' @export
gp_cov <- function(covariance, x, x2 = NULL, precision = NULL) {
  if (is_tracked_covariance(covariance) || is_tracked(x) || is_tracked(x2)) {
    return(tracked_covariance_matrix(covariance, x, x2, precision))
  }
  job <- prepare_covariance(covariance, x, x2, choose_place(precision, x, x2))
  on.exit(lapply(job$uploaded, gpu_free))
  covariance_of_job(job)
}

covariance_of_job <- function(job) new_matrix(native_covariance(job$description, job$x, job$x2))

#' @rdname gp_cov
#' @export
gp_cov_adjoint <- function(covariance, x, cov_bar, x2 = NULL, precision = NULL, points = FALSE) {
  check_flag(points, "points")
  place <- choose_place(precision, cov_bar, x, x2)
  job <- prepare_covariance(covariance, x, x2, place)
  on.exit(lapply(job$uploaded, gpu_free))
  bar <- check_shape(
    as_operand(cov_bar, "cov_bar", place), "cov_bar", c(nrow(job$x), nrow(job$x2 %||% job$x))
  )
  adjoint_of_job(job, bar, x, x2, points)
}

adjoint_of_job <- function(job, bar, x, x2, points) {
  found <- native_covariance_adjoint(job$description, job$x, job$x2, bar, points)
  if (!all(is.finite(found$sums))) check_finite_cells(bar, "cov_bar", keep = FALSE)
  parameters <- job$plan$parameters
  slopes <- gradient_from_sums(job$plan, job$values, found$sums)
  structure(
    stats::setNames(slopes, parameters$name)[parameters$free],
    x = if (points) shaped_as_points(found[["x"]], x, x),
    x2 = if (points && !is.null(x2)) shaped_as_points(found[["x2"]], x2, x)
  )
}

# From a handle whose columns are those of `x`, to the place and the columns of `given`.
shaped_as_points <- function(handle, given, x) {
  adjoint <- new_matrix(handle)
  from <- if (any(usable_names(colnames(x)) %in% colnames(given))) {
    match(colnames(given), colnames(x))
  }
  is_aligned <- is.null(from) || identical(from, seq_len(ncol(adjoint)))
  if (is_gpu_matrix(given) && is_aligned) {
    return(adjoint)
  }
  on.exit(gpu_free(adjoint))
  cells <- as.matrix(adjoint)
  if (!is_aligned) {
    cells <- cells[, from, drop = FALSE]
    cells[, is.na(from)] <- 0
  }
  if (is_gpu_matrix(given)) {
    return(upload(cells, common_place(given)))
  }
  if (ncol(cells) == length(colnames(given))) colnames(cells) <- colnames(given)
  cells
}

#' Distances between points
#'
#' Euclidean distances between rows, on the device. They come from differences, so near points and
#' large offsets cost no accuracy.
#'
#' @inheritParams gp_cov
#' @param x,x2 Points, one in each row: a vector, matrix, numeric data frame or `gpu_matrix`. Every
#'   cell must be finite. Named columns of `x2` are matched to those of `x` by name.
#' @return A `gpu_matrix` with a row for each of `x` and a column for each of `x2`. If `x2` is
#'   `NULL` it is `x`, and the view is `"symmetric"`.
#' @examples
#' gpu_dist(cbind(c(0, 3, 3), c(0, 0, 4)))
#' @export
gpu_dist <- function(x, x2 = NULL, precision = NULL) {
  gp_cov(distance_as_covariance(), x, x2, precision)
}

# No covariance, but it takes the same kernels, and gp_cov_adjoint() gives its points' adjoints.
distance_as_covariance <- function() {
  given <- list(sigma = 1, lengthscale = 1, ard = FALSE, rotate = FALSE)
  new_covariance("distance", c(given, list(fixed = c("sigma", "lengthscale"))))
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
  given <- split_covariance(covariance)
  sets <- read_point_sets(given$form, x, x2)
  inputs <- attr(sets, "inputs")
  # A likelihood calls this again and again, with only the values changed.
  plan <- kept_for(session, "plan", list(given$form, inputs), function() {
    plan_covariance(given$form, inputs)
  })
  parameters <- plan$parameters
  if (!is.null(given$values)) parameters$value <- given$values[parameters$value]
  values <- check_representable(check_complete(parameters), place)$value
  on_host <- !vapply(sets, is_gpu_matrix, NA)
  centre <- if (all(on_host)) centre_for(sets$x, place) else double(ncol(sets$x))
  centre[plan$column[entry_trait(plan, "scale") == "none"]] <- 0
  sets[on_host] <- lapply(sets[on_host], function(points) upload(centred(points, centre), place))
  list(
    plan = plan, values = values, description = describe_covariance(plan, values, centre),
    x = sets[["x"]], x2 = sets[["x2"]], uploaded = sets[on_host]
  )
}

#' Covariance functions
#'
#' With `r` the Euclidean distance after dividing each input by its length scale, the covariance is
#' `sigma^2` times
#'
#' | Constructor | |
#' |---|---|
#' | `cov_matern52` | `(1 + sqrt(5) r + 5 r^2 / 3) exp(-sqrt(5) r)` |
#' | `cov_matern32` | `(1 + sqrt(3) r) exp(-sqrt(3) r)` |
#' | `cov_exponential` | `exp(-r)` |
#' | `cov_gaussian` | `exp(-r^2 / 2)` |
#' | `cov_spherical` | `1 - 1.5 r + 0.5 r^3` until `r` is 1, and then 0; on at most three columns |
#' | `cov_matern` | `2^(1 - nu) / gamma(nu) s^nu K_nu(s)`, where `s = sqrt(2 nu) r` |
#' | `cov_rational` | `(1 + r^2 / (2 alpha))^-alpha` |
#' | `cov_periodic` | the product over inputs of `exp(-2 sin^2(pi d / period) / lengthscale^2)` |
#' | `cov_linear` | the dot product of the scaled points |
#'
#' Here `d` is the difference in one input. For factors, see [cov_group()], [cov_levels()] and
#' [cov_known()]; for areas, [cov_car()]; for whole steps, [cov_ar1()]; and for your own,
#' [cov_custom()].
#'
#' Covariances combine with `+` and `*`, up to 32 in all. A product has only one free magnitude, so
#' the first `sigma` of each later factor is a fixed multiplier, 1 by default.
#'
#' In `cov_linear()` only the ratios of `sigma` to the length scales count, so a fit holds one of
#' them at its start.
#'
#' `coef()` gives the free parameters, and `coef<-` sets them, in order or by name. They are
#' `sigma`; `lengthscale` or `lengthscale.<group>`; `nu`, `alpha` or `period`; and `angle`. In a
#' combination each has its constructor's `name` or position in front, as in `k2.sigma`.
#'
#' @section Rotation:
#' With `rotate = TRUE` a covariance on two columns, such as `cbind(x, y)` or `x + y`, has two axes
#' at right angles, with the length scales `lengthscale.1` and `lengthscale.2`. `angle` is in
#' radians, anticlockwise from the first column to the first axis. Unless it is given a value, a fit
#' tries every direction, and reports the longer axis first, at an angle from 0 to `pi`.
#'
#' @param sigma The standard deviation. For this and `lengthscale`, `NULL` means "start from the
#'   data" when fitting, and is an error elsewhere.
#' @param lengthscale One number shared by all inputs, or one for each group, matched by name if it
#'   has names. That of `cov_periodic()` has no unit.
#' @param nu,alpha,period The smoothness (at most 1000), the tail's power and the period. Like any
#'   other parameter, each is estimated unless it is named in `fixed`. Where a fit has other
#'   values to find too, it looks for a cycle within a factor of 1.4 of the given period.
#' @param columns The numbers or names of the inputs that this covariance sees. By default it sees
#'   all but the inputs that a [cov_group()] or [cov_levels()] beside it names.
#' @param groups A label for each of those inputs. Equal labels share a length scale. By default
#'   each input is its own group.
#' @param fixed Names of parameters that are not optimised. `"lengthscale"` covers every group.
#' @param name What to call this part of a combination.
#' @param ard Whether a `NULL` length scale becomes one for each group, or one shared by all.
#' @param rotate,angle See "Rotation". Giving an `angle` rotates. Outside a fit, `NULL` means 0.
#' @param ... Must be empty.
#' @return An object of class `gp_covariance`.
#' @examples
#' seasonal <- cov_gaussian(2, 90) * cov_periodic(lengthscale = 1, period = 1, fixed = "period")
#' covariance <- cov_matern52(60, 70, name = "trend") + seasonal
#' covariance
#' coef(covariance)
#' coef(covariance) <- c(trend.sigma = 50)
#' @name covariances
NULL

most_leaves <- 32

#' @rdname covariances
#' @export
cov_matern52 <- function(sigma = NULL, lengthscale = NULL, ..., columns = NULL, groups = NULL,
                         fixed = NULL, name = NULL, ard = TRUE, rotate = FALSE, angle = NULL) {
  new_covariance("matern52", environment(), ...)
}

#' @rdname covariances
#' @export
cov_matern32 <- function(sigma = NULL, lengthscale = NULL, ..., columns = NULL, groups = NULL,
                         fixed = NULL, name = NULL, ard = TRUE, rotate = FALSE, angle = NULL) {
  new_covariance("matern32", environment(), ...)
}

#' @rdname covariances
#' @export
cov_exponential <- function(sigma = NULL, lengthscale = NULL, ..., columns = NULL, groups = NULL,
                            fixed = NULL, name = NULL, ard = TRUE, rotate = FALSE, angle = NULL) {
  new_covariance("exponential", environment(), ...)
}

#' @rdname covariances
#' @export
cov_gaussian <- function(sigma = NULL, lengthscale = NULL, ..., columns = NULL, groups = NULL,
                         fixed = NULL, name = NULL, ard = TRUE, rotate = FALSE, angle = NULL) {
  new_covariance("gaussian", environment(), ...)
}

#' @rdname covariances
#' @export
cov_spherical <- function(sigma = NULL, lengthscale = NULL, ..., columns = NULL, groups = NULL,
                          fixed = NULL, name = NULL, ard = TRUE, rotate = FALSE, angle = NULL) {
  new_covariance("spherical", environment(), ...)
}

#' @rdname covariances
#' @export
cov_linear <- function(sigma = NULL, lengthscale = NULL, ..., columns = NULL, groups = NULL,
                       fixed = NULL, name = NULL, ard = TRUE, rotate = FALSE, angle = NULL) {
  new_covariance("linear", environment(), ...)
}

#' @rdname covariances
#' @export
cov_matern <- function(sigma = NULL, lengthscale = NULL, nu = 1.5, ..., columns = NULL,
                       groups = NULL, fixed = NULL, name = NULL, ard = TRUE, rotate = FALSE,
                       angle = NULL) {
  new_covariance("matern", environment(), ...)
}

#' @rdname covariances
#' @export
cov_rational <- function(sigma = NULL, lengthscale = NULL, alpha = 1, ..., columns = NULL,
                         groups = NULL, fixed = NULL, name = NULL, ard = TRUE, rotate = FALSE,
                         angle = NULL) {
  new_covariance("rational", environment(), ...)
}

#' @rdname covariances
#' @export
cov_periodic <- function(sigma = NULL, lengthscale = NULL, period, ..., columns = NULL,
                         groups = NULL, fixed = NULL, name = NULL, ard = TRUE, rotate = FALSE,
                         angle = NULL) {
  if (missing(period)) bad_argument("`period` is required.")
  new_covariance("periodic", environment(), ...)
}

# `.given` is the constructor's frame, which may have further `.fields` for the leaf. The dots in
# these names keep a user's stray argument from matching them. `tree` is in postfix order: a leaf's
# position, or 0 for a sum and -1 for a product.
new_covariance <- function(.family, .given, ...) {
  if (length(tracked_arguments(.given)) > 0) {
    return(tracked_constructor(.given, function() new_covariance(.family, .given, ...)))
  }
  check_no_dots(...)
  shape <- family_trait(.family, "shape")
  optional <- function(name, check) if (!is.null(.given[[name]])) check(.given[[name]], name)
  leaf <- list(
    family = .family,
    sigma = unname(optional("sigma", check_positive)),
    lengthscale = optional("lengthscale", check_lengthscale),
    shape = if (!is.na(shape)) check_shape_parameter(.given[[shape]], shape),
    columns = optional("columns", check_columns),
    groups = optional("groups", check_labels),
    fixed = optional("fixed", check_labels),
    name = optional("name", function(x, name) check_labels(check_string(x, name), name)),
    ard = check_flag(.given$ard, "ard")
  )
  leaf <- c(leaf, .given$.fields)
  if (check_flag(.given$rotate, "rotate") || !is.null(.given$angle)) {
    leaf <- rotated_leaf(leaf, .given$angle)
  }
  check_leaf(leaf)
  as_covariance(leaf)
}

# The format is the lowest whose readers know all that the leaf holds.
as_covariance <- function(leaf) {
  format <- max(family_trait(leaf$family, "format"), if (!is.null(leaf$angle)) 2L)
  structure(list(format = format, leaves = list(leaf), tree = 1L), class = "gp_covariance")
}

check_lengthscale <- function(lengthscale, name = "lengthscale") {
  lengthscale <- check_positive(lengthscale, name, NULL)
  if (length(lengthscale) == 0) bad_argument("`lengthscale` is empty.")
  if (length(lengthscale) == 1) {
    return(unname(lengthscale))
  }
  if (!identical(usable_names(names(lengthscale)), names(lengthscale))) {
    bad_argument("`lengthscale` must have a different name for each element, or none.")
  }
  lengthscale
}

check_shape_parameter <- function(value, name) {
  value <- check_positive(value, name)
  limit <- kind_trait(name, "limit")
  check_each(value, value <= limit, name, paste("at most", limit))
  stats::setNames(value, name)
}

check_labels <- function(labels, name) {
  if (!is.atomic(labels)) bad_argument("`", name, "` must be a vector of names.")
  labels <- as.character(labels)
  check_each(labels, !is.na(labels) & nzchar(labels), name, "a name")
}

check_columns <- function(columns, name) {
  if (length(columns) == 0) bad_argument("`columns` is empty.")
  if (is.character(columns)) {
    columns <- check_labels(columns, name)
  } else {
    columns <- unname(check_positive(columns, name, NULL))
    check_each(columns, columns == round(columns), name, "a whole number")
  }
  check_each(columns, !duplicated(columns), name, "different from the others")
}

# What can be checked before the inputs are known.
check_leaf <- function(leaf) {
  if (length(leaf$lengthscale) > 1 && !is.null(leaf$groups)) match_scales(leaf, unique(leaf$groups))
  known <- c(
    "sigma", "lengthscale", names(c(leaf$shape, leaf$parameters)), if (!is.null(leaf$angle)) "angle"
  )
  unknown <- leaf$fixed[!leaf$fixed %in% known & !startsWith(
    as.character(leaf$fixed), "lengthscale."
  )]
  if (length(unknown) > 0) stop_unknown_parameters("fixed", unknown, known)
  if (!is.null(leaf$lengthscale)) leaf_parameters(leaf)
}

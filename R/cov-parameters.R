# A covariance's parameters as one vector, fixed ones included.

stop_unknown_parameters <- function(argument, unknown, known) {
  bad_argument(
    "`", argument, "` names ", backquote(unknown), ", which is not a parameter. They are ",
    backquote(utils::head(known, 20)), if (length(known) > 20) " and more", "."
  )
}

# Each parameter answers to its name. A length scale also answers to its number, and to
# "lengthscale" alone.
answers_to <- function(parameters, names) {
  parameters$name %in% names | parameters$alias %in% names | parameters$family_name %in% names
}

check_parameter_names <- function(parameters, names, argument) {
  unknown <- setdiff(names, unlist(parameters[c("name", "alias", "family_name")]))
  if (length(unknown) > 0) stop_unknown_parameters(argument, unknown, parameters$name)
  names
}

# A list of equally long vectors. A value that is still to come from the data is NA.
leaf_parameters <- function(leaf) {
  if (leaf$family == "levels") {
    return(level_parameters(leaf))
  }
  scales <- if (family_trait(leaf$family, "has_lengthscale")) leaf$lengthscale %||% NA_real_
  suffix <- function(labels) {
    if (length(scales) == 1) "lengthscale" else paste0("lengthscale.", labels, recycle0 = TRUE)
  }
  labels <- names(scales) %||% unique(leaf$groups) %||% seq_along(scales)
  others <- c(leaf$shape, angle = leaf$angle, leaf$parameters)
  family_name <- c("sigma", rep("lengthscale", length(scales)), names(others))
  kind <- c(family_name[seq_len(length(family_name) - length(leaf$parameters))], custom_kinds(leaf))
  parameters <- list(
    name = c("sigma", suffix(labels), names(others)),
    alias = c("sigma", suffix(seq_along(scales)), names(others)),
    family_name = family_name, kind = kind,
    value = unname(c(leaf$sigma %||% NA_real_, scales, others))
  )
  if (!is.null(leaf$lengthscale)) check_parameter_names(parameters, leaf$fixed, "fixed")
  parameters$free <- !answers_to(parameters, leaf$fixed)
  parameters
}

# Leaves after the first `own` are a model's additions, which do not change the others' names.
covariance_parameters <- function(covariance, own = length(covariance$leaves)) {
  parts <- lapply(covariance$leaves, leaf_parameters)
  parameters <- do.call(Map, c(list(c), parts))
  parameters$leaf <- rep(seq_along(parts), vapply(parts, function(part) length(part$name), 0L))
  if (length(parts) > 1 || own == 0) {
    prefix <- paste0(leaf_names(covariance), ".")
    if (own == 1) prefix[[1]] <- ""
    for (field in c("name", "alias", "family_name")) {
      parameters[[field]] <- paste0(prefix[parameters$leaf], parameters[[field]])
    }
    is_effect <- vapply(covariance$leaves, function(leaf) isTRUE(leaf$is_effect), NA)
    is_effect <- is_effect[parameters$leaf]
    parameters$name[is_effect] <- leaf_names(covariance)[parameters$leaf[is_effect]]
  }
  parameters
}

# A position could not stand in for one of their values, which need not be any positive number.
#' @include cov-families.R parameter-kinds.R
families_with_bounds <- c(
  "levels", "custom", covariance_families[kind_trait(covariance_traits$shape, "scale") != "log"]
)

# Its `values`, and a `form` that has their positions in their place. Where any may be absent or
# wrong, or belongs to a level, the form is the covariance itself.
split_covariance <- function(covariance) {
  leaves <- if (is.list(covariance)) covariance[["leaves"]]
  values <- double()
  for (k in seq_along(leaves)) {
    leaf <- leaves[[k]]
    if (!is.list(leaf) || isTRUE(leaf[["family"]] %in% families_with_bounds)) {
      return(list(form = covariance))
    }
    for (field in c("sigma", "lengthscale", "shape", "angle")) {
      own <- leaf[[field]]
      if (is.null(own)) next
      if (!is.double(own) || !all(is.finite(own) & (own > 0 | field == "angle"))) {
        return(list(form = covariance))
      }
      leaves[[k]][[field]][] <- length(values) + seq_along(own)
      values <- c(values, own, use.names = FALSE)
    }
  }
  if (length(values) > 0) covariance[["leaves"]] <- leaves
  list(form = covariance, values = if (length(values) > 0) values)
}

# An angle that nobody chose is 0.
check_complete <- function(parameters) {
  parameters$value[parameters$kind == "angle" & is.na(parameters$value)] <- 0
  absent <- parameters$name[is.na(parameters$value)]
  if (length(absent) > 0) {
    bad_argument(
      "the covariance has no value for ", backquote(utils::head(absent, 20)),
      ". Only fitting can start from NULL."
    )
  }
  parameters
}

with_values <- function(covariance, parameters, values) {
  for (k in seq_along(covariance$leaves)) {
    own <- function(kinds) values[which(parameters$leaf == k & parameters$kind %in% kinds)]
    leaf <- covariance$leaves[[k]]
    leaf$sigma <- own("sigma")
    if (family_trait(leaf$family, "has_lengthscale")) {
      leaf$lengthscale <- stats::setNames(own("lengthscale"), names(leaf$lengthscale))
    }
    if (!is.null(leaf$shape)) leaf$shape[] <- own(names(leaf$shape))
    if (!is.null(leaf$angle)) leaf$angle <- own("angle")
    if (!is.null(leaf$parameters)) leaf$parameters[] <- own(custom_kinds(leaf))
    if (!is.null(leaf$level_names)) {
      leaf[c("sd", "partials")] <- list(own("sd"), own(c("correlation", "loading")))
    }
    covariance$leaves[[k]] <- leaf
  }
  covariance
}

#' @export
coef.gp_covariance <- function(object, ...) {
  check_no_dots(...)
  parameters <- check_complete(covariance_parameters(check_covariance(object)))
  stats::setNames(parameters$value, parameters$name)[parameters$free]
}

#' @rdname covariances
#' @param object A covariance.
#' @param value A value for every free parameter, or named values for some.
#' @export
`coef<-` <- function(object, ..., value) {
  # nlme has a generic of the same name, and either may hide the other.
  if (!inherits(object, "gp_covariance") && !is_tracked_covariance(object) &&
    isNamespaceLoaded("nlme")) {
    return(nlme::`coef<-`(object, ..., value = value))
  }
  UseMethod("coef<-")
}

#' @export
#' @rawNamespace S3method(nlme::`coef<-`, gpu_tracked_covariance)
`coef<-.gpu_tracked_covariance` <- function(object, ..., value) { # nolint: object_name.
  check_no_dots(...)
  set_tracked_coefficients(object, value)
}

#' @export
#' @rawNamespace S3method(nlme::`coef<-`, gp_covariance)
`coef<-.gp_covariance` <- function(object, ..., value) { # nolint: object_name_linter.
  check_no_dots(...)
  if (is_tracked(value)) {
    return(set_tracked_coefficients(object, value))
  }
  parameters <- covariance_parameters(check_covariance(object))
  at <- which(parameters$free)
  value <- check_numeric(value, "value", if (is.null(names(value))) length(at))
  if (!is.null(names(value))) {
    unknown <- setdiff(names(value), parameters$name[at])
    if (length(unknown) > 0) stop_unknown_parameters("value", unknown, parameters$name[at])
    at <- match(names(value), parameters$name)
  }
  parameters$value[at] <- check_in_domain(value, parameters$kind[at], "value")
  for (nu in parameters$value[parameters$kind == "nu"]) check_shape_parameter(nu, "nu")
  object <- with_values(object, parameters, check_complete(parameters)$value)
  for (leaf in object$leaves) check_within_limits(leaf$parameters, leaf$lower, leaf$upper, "value")
  object
}

check_in_domain <- function(values, kinds, name) {
  scales <- kind_trait(kinds, "scale")
  for (own in unique(scales)) {
    scale <- parameter_scales[[own]]
    inside <- values > scale$domain[[1]] & values < scale$domain[[2]]
    must_be <- if (own == "log") "positive and finite" else scale$must_be
    check_each(values, scales != own | inside, name, must_be)
  }
  values
}

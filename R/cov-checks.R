# A covariance is a plain list that may have been edited, or read from a damaged file.

covariance_format <- 3L

check_covariance <- function(covariance) {
  if (!is.null(covariance) && identical(covariance, session$sound_covariance)) {
    return(covariance)
  }
  if (!inherits(covariance, "gp_covariance") || !is.list(covariance)) {
    bad_argument(
      "`covariance` must be made by a constructor such as cov_matern52(), but it is ",
      describe_type(covariance), "."
    )
  }
  damaged <- function(...) stop_damaged("covariance", "`", ..., "` is not as gpugp left it.")
  format <- covariance[["format"]]
  if (!is_count(format, Inf)) damaged("format")
  if (format > covariance_format) {
    bad_argument("this covariance was saved by a later version of gpugp. Update the package.")
  }
  leaves <- covariance[["leaves"]]
  if (!is.list(leaves) || !length(leaves) %in% seq_len(most_leaves)) damaged("leaves")
  if (!is_sound_tree(covariance[["tree"]], length(leaves))) damaged("tree")
  for (k in seq_along(leaves)) {
    for (field in damaged_fields(leaves[[k]])) damaged("leaves[[", k, "]]$", field)
  }
  session$sound_covariance <- covariance
  covariance
}

# In postfix order, a step needs two values before it, and one value is left at the end.
is_sound_tree <- function(tree, leaves) {
  is_numbers(tree, 2 * leaves - 1) && all(tree %in% -1:leaves) &&
    identical(tabulate(tree, leaves), rep(1L, leaves)) && all(cumsum(2 * (tree > 0) - 1) > 0)
}

damaged_fields <- function(leaf) {
  family <- if (is.list(leaf)) leaf[["family"]]
  if (!is.character(family) || !isTRUE(family %in% covariance_families)) {
    return("family")
  }
  shape <- family_trait(family, "shape")
  has_scales <- family_trait(family, "has_lengthscale")
  domain <- parameter_scales[[kind_trait(shape, "scale")]]$domain
  is_text <- function(x) is.null(x) || (is.character(x) && !anyNA(x))
  sound <- c(
    sigma = are_values(leaf$sigma, c(0, Inf), 0:1),
    lengthscale = are_values(leaf$lengthscale, c(0, Inf), if (!has_scales) 0),
    shape = are_values(
      leaf$shape, domain + c(-1e-9, 1e-9) * (family == "bym2"), sum(!is.na(shape))
    ) &&
      (is.na(shape) || identical(names(leaf$shape), shape)),
    angle = are_values(leaf$angle, c(-Inf, Inf), c(0, length(leaf$lengthscale) == 2)),
    columns = is_text(leaf$columns) ||
      (is_numbers(leaf$columns, length(leaf$columns)) && all(leaf$columns >= 1)),
    groups = is_text(leaf$groups), fixed = is_text(leaf$fixed),
    name = is_text(leaf$name) && length(leaf$name) <= 1,
    ard = isTRUE(leaf$ard) || isFALSE(leaf$ard),
    levels = has_sound_levels(leaf),
    table = !family_trait(family, "is_tabled") || has_sound_table(leaf),
    formula = if (family == "custom") has_sound_formula(leaf) else is.null(leaf$parameters)
  )
  names(sound)[!sound]
}

# Each is inside the open interval, or is NA for a value that is still to come.
are_values <- function(x, domain, lengths = NULL) {
  is_shaped <- if (is.null(x)) TRUE else is.numeric(x) && length(x) > 0
  is_shaped && (is.null(lengths) || length(x) %in% lengths) &&
    all(x > domain[[1]] & x < domain[[2]], na.rm = TRUE)
}

has_sound_levels <- function(leaf) {
  if (leaf$family != "levels") {
    return(is.null(c(leaf$level_names, leaf$sd, leaf$rank)))
  }
  if (!is.null(leaf$rank) && !(is_numbers(leaf$rank, 1) && leaf$rank %in% 0:most_level_rank)) {
    return(FALSE)
  }
  count <- length(leaf$level_names)
  is.null(c(leaf$level_names, leaf$sd)) || (
    is.character(leaf$level_names) && are_values(leaf$sd, c(0, Inf), count) &&
      length(leaf$partials) == sum(partials_by_level(count, leaf$rank)) &&
      (length(leaf$partials) == 0 || are_values(leaf$partials, c(-1, 1)))
  )
}

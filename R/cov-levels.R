#' Covariances for factors
#'
#' `cov_group()` is `sigma^2` where two rows have the same level in each of its columns, and
#' otherwise 0. Added to another covariance it is a random intercept, which [gp_fit()] also has as
#' `random`. Times another, it gives each level a curve of its own. A level that the fit has not
#' seen takes the prior. Its cost does not depend on the number of levels.
#'
#' `cov_levels()` learns a covariance matrix between the levels of one factor, which `as.matrix()`
#' gives. Times another covariance, it gives each level a curve that is correlated with the others'.
#'
#' @section The parameters of `cov_levels()`:
#' Each level has a standard deviation, `sd.<level>`. In a later factor of a product the first of
#' these is fixed, at 1 by default. The rest lie between -1 and 1, and any values make a valid
#' matrix.
#' * At full rank, for up to 50 levels, `cor.<first>.<level>` is a level's correlation with the
#'   first, and `pcor.<a>.<b>` the partial correlation of `a` and `b` given the levels before `a`.
#' * With a `rank`, the levels share that many hidden factors and are otherwise independent.
#'   `loading.<level>.<k>` is a level's partial correlation with factor `k`, given the earlier
#'   factors. An evaluation then costs the same for any number of levels, though a search has more
#'   parameters to find.
#'
#' `fixed` may name `"sd"`, `"correlation"` or `"loading"` for all of that kind.
#'
#' @inheritParams covariances
#' @param sigma The standard deviation. `NULL` means "start from the data" when fitting.
#' @param columns The numbers or names of the inputs that it sees; by default, all. For
#'   `cov_levels()` there must be one. Numbers that it names are levels, as a factor's are, unless
#'   another part names them too.
#' @param rank `NULL` for any covariance matrix, or from 0 to 50 for one of that rank plus a
#'   diagonal.
#' @param value A positive definite matrix with the levels as its row names, as a start or for
#'   [gp_cov()]. Only at full rank.
#' @param x A covariance that has one `cov_levels()` part, such as [gp_parameters()] gives.
#' @return An object of class `gp_covariance`. `as.matrix()`: the matrix between the levels.
#' @examples
#' # A common growth curve, and a departure from it for each chick.
#' chicks <- subset(ChickWeight, Diet == 2)
#' gp_fit(
#'   log(weight) ~ Time + Chick, chicks,
#'   cov_matern52() + cov_matern52() * cov_group(columns = "Chick")
#' )
#'
#' # Correlated curves for two types of plant.
#' fit <- gp_fit(uptake ~ log(conc) + Type, CO2, cov_levels(columns = "Type") * cov_matern52())
#' as.matrix(gp_parameters(fit)$covariance)
#' @export
cov_group <- function(sigma = NULL, columns = NULL, ..., fixed = NULL, name = NULL) {
  if (length(tracked_arguments(environment())) > 0) {
    return(tracked_constructor(environment(), function() {
      cov_group(sigma, columns, ..., fixed = fixed, name = name)
    }))
  }
  check_no_dots(...)
  leaf <- factor_leaf("group", columns, fixed, name)
  if (!is.null(sigma)) leaf$sigma <- unname(check_positive(sigma, "sigma"))
  check_parameter_names(leaf_parameters(leaf), leaf$fixed, "fixed")
  as_covariance(leaf)
}

most_level_rank <- 50

#' @rdname cov_group
#' @export
cov_levels <- function(columns = NULL, rank = NULL, ..., value = NULL, fixed = NULL, name = NULL) {
  check_no_dots(...)
  leaf <- factor_leaf("levels", columns, fixed, name)
  if (!is.null(rank)) {
    rank <- check_numeric(rank, "rank", 1)[[1]]
    must_be <- paste("a whole number from 0 to", most_level_rank)
    leaf$rank <- check_each(rank, rank %in% 0:most_level_rank, "rank", must_be)
  }
  if (!is.null(value)) leaf <- with_level_matrix(leaf, value, "value")
  as_covariance(leaf)
}

factor_leaf <- function(family, columns, fixed, name) {
  list(
    family = family, sigma = NULL,
    columns = if (!is.null(columns)) check_columns(columns, "columns"),
    groups = NULL, fixed = if (!is.null(fixed)) check_labels(fixed, "fixed"),
    name = if (!is.null(name)) check_labels(check_string(name, "name"), "name"), ard = FALSE
  )
}

#' @rdname cov_group
#' @export
as.matrix.gp_covariance <- function(x, ...) {
  check_no_dots(...)
  leaves <- Filter(function(leaf) leaf$family == "levels", check_covariance(x)$leaves)
  if (length(leaves) != 1) {
    bad_argument(
      "only a covariance with one cov_levels() part has a matrix of its own. gp_cov() gives the ",
      "matrix for some points."
    )
  }
  check_complete(level_parameters(leaves[[1]]))
  level_matrix(leaves[[1]])
}

# Binding -----------------------------------------------------------------------------------------

# The factors that a covariance's cov_group() and cov_levels() parts name.
factors_taken <- function(covariance, inputs) {
  named <- lapply(covariance$leaves, function(leaf) {
    if (family_trait(leaf$family, "scale") == "none") select_inputs(leaf, inputs)
  })
  intersect(unlist(named), c(inputs$term[inputs$levels > 0], inputs$identifiers))
}

# The inputs that those parts name, and that no other part does. Numbers there only tell rows apart.
identifiers_among <- function(covariance, inputs) {
  names_some <- function(leaf) !is.null(leaf$columns) || family_trait(leaf$family, "is_tabled")
  named_by <- function(leaves) unlist(lapply(Filter(names_some, leaves), select_inputs, inputs))
  families <- vapply(covariance$leaves, `[[`, "", "family")
  is_grouping <- family_trait(families, "scale") == "none"
  if (any(is_grouping)) {
    setdiff(named_by(covariance$leaves[is_grouping]), named_by(covariance$leaves[!is_grouping]))
  }
}

bind_factor_leaf <- function(leaf, inputs) {
  column <- which(inputs$term %in% select_inputs(leaf, inputs))
  if (leaf$family != "group" && (length(column) != 1 || !isTRUE(inputs$levels[column] > 0))) {
    bad_argument(
      "cov_", leaf$family, "() needs one factor, but it sees ",
      if (length(column) == 1) "numbers" else paste(length(column), "columns"),
      ". Name a factor in `columns`."
    )
  }
  if (leaf$family == "levels") {
    leaf <- with_level_names(leaf, inputs$level_names[[column]])
    column <- rep(column, root_width(leaf))
  }
  list(
    leaf = leaf, column = column, scale = rep(NA_integer_, length(column)),
    binding = if (!is.null(leaf$labels)) table_binding(leaf, inputs$level_names[[column]])
  )
}

with_level_names <- function(leaf, names) {
  names <- replace(names, is.na(names), "NA")
  if (identical(leaf$level_names, names)) {
    return(leaf)
  }
  if (!is.null(leaf$level_names) && !anyNA(c(leaf$sd, leaf$partials))) {
    for (name in setdiff(names, leaf$level_names)) {
      bad_argument("cov_levels() has values, but none for the level \"", name, "\".")
    }
    if (!is.null(leaf$rank)) {
      bad_argument(
        "cov_levels() has values for the levels ", toString(leaf$level_names, 200), ". With a ",
        "`rank`, the factor must have just those, in that order."
      )
    }
    return(with_level_matrix(leaf, level_matrix(leaf)[names, names, drop = FALSE], "value"))
  }
  check_level_count(length(names), leaf$rank)
  leaf$level_names <- names
  leaf$sd <- rep(NA_real_, length(names))
  leaf$partials <- rep(NA_real_, sum(partials_by_level(length(names), leaf$rank)))
  leaf
}

check_level_count <- function(count, rank) {
  if (is.null(rank) && count > most_level_rank) {
    bad_argument(
      "at full rank cov_levels() takes at most ", most_level_rank, " levels, but there are ", count,
      ". Give it a `rank`, or use cov_group()."
    )
  }
  if (isTRUE(rank >= count)) {
    bad_argument("`rank` is ", rank, ", but it must be below the number of levels, ", count, ".")
  }
}

# The `axis` of each entry. Where a group multiplies a function of distance, the neighbours that
# matter are those in the same group.
entry_axes <- function(plan) {
  axis <- leaf_trait(plan, "axis")
  is_group <- leaf_trait(plan, "name") == "group"
  for (leaves in additive_parts(plan$whole)) {
    if (any(axis[leaves] != "fallback")) axis[leaves[is_group[leaves]]] <- "line"
  }
  rep(axis, plan$entries)
}

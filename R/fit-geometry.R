# Geometry columns in formulas and in new rows.

# The frame that `make(formula)` gives, but model.frame() takes no lists. So a geometry goes through
# it as its row numbers.
frame_with_geometry <- function(formula, data, make) {
  env <- environment(formula)
  is_spatial <- function(name) {
    value <- if (name %in% names(data)) data[[name]] else get0(name, env)
    inherits(value, c("sf", "sfc"))
  }
  if (!any(vapply(variable_names(formula), is_spatial, NA))) {
    return(make(formula))
  }
  terms <- stats::terms(formula)
  calls <- as.list(attr(terms, "predvars") %||% attr(terms, "variables"))[-1]
  calls <- lapply(calls, without_coordinates_call, data, env)
  values <- lapply(calls, eval, data, env)
  at <- which(vapply(values, is_geometry, NA))
  stand_ins <- replace(values, at, lapply(values[at], seq_along))
  frame <- make(structure(terms, predvars = as.call(c(quote(list), stand_ins))))
  for (k in at) frame[[k]] <- values[[k]][frame[[k]]]
  terms <- attr(frame, "terms")
  structure(frame, terms = structure(
    terms,
    predvars = as.call(c(quote(list), Map(stats::makepredictcall, values, calls))),
    dataClasses = replace(attr(terms, "dataClasses"), at, "other")
  ))
}

# st_coordinates() would lose the CRS, which says how far apart the points are.
without_coordinates_call <- function(call, data, env) {
  is_coordinates <- is.call(call) && length(call) == 2 &&
    deparse1(call[[1]]) %in% c("st_coordinates", "sf::st_coordinates")
  value <- if (is_coordinates) eval(call[[2]], data, env)
  if (inherits(value, "sf")) {
    return(bquote(sf::st_geometry(.(call[[2]]))))
  }
  if (is_geometry(value)) call[[2]] else call
}

# gstat reads `z ~ dist` as a trend, and finds the places for itself. `rows` are those fitted.
warn_of_unused_geometry <- function(data, inputs, variables, rows) {
  names <- if (is.list(data)) names(Filter(is_geometry, as.list(data)))
  if (length(names) == 0) {
    return(invisible())
  }
  used <- variables[intersect(unlist(lapply(inputs, variable_names)), names(variables))]
  geometry <- data[[names[[1]]]][rows]
  east <- if (inherits(geometry, "sfc_POINT")) coordinates_of(geometry)[, "X"]
  is_place <- function(x) {
    inherits(x, c("sf", "sfc")) || is.numeric(x) && are_same_values(as.matrix(x)[, 1], east)
  }
  if (!any(vapply(used, is_place, NA))) {
    warn(
      "unused_geometry", "the geometry is not being used, since no input in `formula` names it. ",
      "To krige, write `~ ", names[[1]], "` there and put covariates in `trend`. Otherwise, use ",
      "sf::st_drop_geometry()."
    )
  }
}

# The names of the fit's geometry columns among `names`.
geometry_names <- function(fit, names = reader_of(fit)$needed) {
  names[vapply(.subset(fit$data, names), is_geometry, NA)]
}

# A geometry column's name comes from the file that it was read from, so any name will do.
with_geometry_column <- function(fit, newdata, absent) {
  wanted <- if (length(absent) > 0) geometry_names(fit, absent)
  if (length(wanted) != 1) {
    return(newdata)
  }
  found <- setdiff(names(Filter(is_geometry, as.list(newdata))), names(fit$data))
  if (length(found) != 1) {
    bad_argument(
      "`newdata` has no geometry column `", wanted, "`. sf::st_as_sf() makes one from coordinates."
    )
  }
  newdata[[wanted]] <- newdata[[found]]
  newdata
}

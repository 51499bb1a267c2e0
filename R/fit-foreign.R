# What other packages write in a formula or take as data, and what to write here.

is_bar <- function(code) called_name(code) %in% c("|", "||")

smooth_advice <- paste(
  "Each input of `formula` is smoothed already, so write the variable alone there. `trend` takes",
  "mgcv's s() and t2() as terms of their own."
)

foreign_calls <- c(
  s = smooth_advice, te = smooth_advice, ti = smooth_advice, t2 = smooth_advice, lo = smooth_advice,
  gp = smooth_advice, f = smooth_advice, Error = "Write the groups in `random`.",
  strata = "Write the groups in `random` or `trend`."
)

foreign_packages <- c("mgcv", "gam", "VGAM", "brms", "INLA", "survival")

# The operands of a formula's operators.
formula_operands <- function(side) {
  found <- list()
  waiting <- list(side)
  while (length(waiting) > 0) {
    code <- waiting[[length(waiting)]]
    waiting[[length(waiting)]] <- NULL
    if (called_name(code) %in% c("~", "(", "+", "-", "*", ":", "/", "%in%", "^")) {
      waiting <- c(waiting, as.list(code)[-1])
    } else if (is.call(code)) {
      found[[length(found) + 1]] <- code
    }
  }
  found
}

refuse_foreign_terms <- function(formulas) {
  response <- formulas$formula[[2]]
  if (is_bar(response) && is.call(response[[3]]) &&
    called_name(response[[3]]) %in% c("trials", "weights", "se", "cens")) {
    bad_argument(
      "the response has ", backquote(deparse1(response[[3]])), ". Write trials as ",
      "cbind(successes, failures), and give `weights` and `known_sd` as arguments."
    )
  }
  for (name in intersect(c("formula", "trend", "dispersion"), names(Filter(length, formulas)))) {
    formula <- formulas[[name]]
    for (term in formula_operands(formula[[length(formula)]])) {
      advice <- foreign_advice(term, environment(formula) %||% globalenv())
      if (!is.null(advice)) {
        bad_argument("`", name, "` has ", backquote(toString(deparse1(term), 60)), ". ", advice)
      }
    }
  }
}

foreign_advice <- function(term, env) {
  if (is_bar(term)) {
    return(paste0(
      "Random effects are written `random = ~ (", toString(deparse1(term), 60), ")`, and a ",
      "logical \"or\" goes inside I()."
    ))
  }
  if (is_foreign_call(term, env)) foreign_calls[[called_name(term)]]
}

# A function of the user's own may have such a name.
is_foreign_call <- function(term, env) {
  name <- called_name(term)
  name %in% names(foreign_calls) && {
    called <- if (is.name(term[[1]])) {
      get0(name, env, mode = "function")
    } else {
      evaluate_again(term[[1]], NULL, env)
    }
    is.null(called) || environmentName(environment(called) %||% baseenv()) %in% foreign_packages
  }
}

# predict() and gp_total() read a SpatRaster before this is asked.
foreign_data <- c(
  SpatRaster = "terra::as.data.frame(x, xy = TRUE)", Raster = "raster::as.data.frame(x, xy = TRUE)",
  SpatVector = "sf::st_as_sf(x)", stars = "as.data.frame(x)"
)

refuse_foreign_data <- function(data, name) {
  for (class in names(foreign_data)[inherits(data, names(foreign_data), which = TRUE) > 0]) {
    bad_argument(
      "`", name, "` is a ", class, ", but it must be a data frame. ", foreign_data[[class]],
      " makes one."
    )
  }
}

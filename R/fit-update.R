#' @rdname gp_add
#' @export
update.gp_fit <- function(object, formula., ..., evaluate = TRUE) { # nolint: object_name.
  object <- open_fit(object)
  changes <- as.list(match.call(expand.dots = FALSE)$...)
  updated(
    object, object, if (!missing(formula.)) formula., changes, evaluate, parent.frame(), object
  )
}

# `object` is the `whole` fit, or the part of it that has its formulas, and `with_rows` the one with
# its rows.
updated <- function(whole, object, change, changes, evaluate, caller, with_rows) {
  if (length(changes) > 0 && is.null(usable_names(names(changes) %||% ""))) {
    bad_argument("every change after the formula must be a named argument of gp_fit().")
  }
  call <- getCall(whole)
  formula <- object$recipe$formula
  if (!is.null(change)) {
    call$formula <- formula <- changed_formula(object, stats::as.formula(change))
  }
  call <- as.call(utils::modifyList(as.list(call), changes))
  trend <- object$recipe$written_trend %||% stats::formula(object$recipe$trend)
  if ("trend" %in% names(changes)) {
    given <- eval(changes$trend, caller) %||% ~1
    has_dot <- inherits(given, "formula") && "." %in% all.names(given)
    if (has_dot) call$trend <- given <- stats::update.formula(trend, given)
    trend <- given
  }
  call <- small_call(call)
  if (!evaluate) {
    return(call)
  }

  # Variables are the caller's, as for lm(). The fit's copies stand in for any that are gone.
  copies <- saved_variables(object)
  gone <- vapply(names(copies), function(name) is.null(own_binding(name, caller)), NA)
  env <- list2env(copies[gone], parent = caller)
  complete <- call
  environment(formula) <- env
  complete$formula <- formula
  complete$trend <- trend
  # The other formulas find their variables where the main one does.
  for (name in intersect(c("random", "dispersion"), setdiff(names(call), names(changes)))) {
    given <- eval(call[[name]], caller)
    if (!is.null(given)) environment(given) <- env
    complete[[name]] <- given
  }
  kept <- setdiff(names(call)[-1], c(names(changes), "formula", "trend"))
  for (name in setdiff(kept, setdiff(row_arguments, "cluster"))) {
    require_variables(call, name, caller)
  }
  original <- if (!"data" %in% names(changes)) original_data(object, call, kept, caller)
  if (identical(original, not_saved)) {
    return(with_call(fitted_to_own_rows(with_rows, complete, kept, caller), call))
  }
  for (name in kept) if (identical(call[[name]], not_saved)) require_variables(call, name, caller)
  if (!"data" %in% names(changes)) {
    complete$data <- structure(
      list(original = original, earlier = whole), class = "gp_extended_data"
    )
  }
  with_call(eval(complete, caller), call)
}

# update.formula() passes over a term that is taken away but is not there.
changed_formula <- function(fit, change) {
  side <- change[[length(change)]]
  labels <- function(terms) attr(terms, "term.labels")
  inputs <- labels(stats::terms(fit$recipe$formula))
  while (called_name(side) %in% c("+", "-") && length(side) == 3) {
    removed <- if (called_name(side) == "-") {
      labels(terms_of(stats::as.formula(call("~", side[[3]])), NULL))
    }
    for (term in setdiff(removed, c(inputs, all.vars(side[[2]])))) {
      bad_argument(
        backquote(term), " is not among the inputs, ", toString(inputs, 200), ".",
        if (term %in% labels(fit$recipe$trend)) {
          paste0(" To take it out of the trend, write `trend = ~ . - ", term, "`.")
        }
      )
    }
    side <- side[[2]]
  }
  stats::update.formula(fit$recipe$formula, change)
}

# The constants and functions that the fit's formulas use.
saved_variables <- function(fit) {
  small <- environment(fit$recipe$terms)
  functions <- parent.env(small)
  is_own <- !identical(functions, topenv(functions)) && !identical(functions, emptyenv())
  copies <- c(as.list(small, all.names = TRUE), if (is_own) as.list(functions, all.names = TRUE))
  copies[!duplicated(names(copies))]
}

require_variables <- function(call, name, env) {
  uses <- outside_uses(call[[name]])
  is_needed <- vapply(uses, function(own) !all(vapply(own, is.character, NA)), NA)
  absent <- Filter(function(variable) !exists(variable, env), names(uses)[is_needed])
  if (length(absent) > 0 && !"~" %in% all.names(call[[name]])) {
    cause <- if (identical(call[[name]], not_saved)) {
      "was not saved"
    } else {
      paste0("uses ", backquote(absent), ", which is not here")
    }
    bad_argument("the fit's `", name, "` ", cause, ". Give `", name, "` to update().")
  }
}

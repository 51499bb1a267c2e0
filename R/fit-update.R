#' @rdname gp_add
#' @export
update.gp_fit <- function(object, formula., ..., evaluate = TRUE) { # nolint: object_name.
  object <- open_fit(object)
  caller <- parent.frame()
  changes <- as.list(match.call(expand.dots = FALSE)$...)
  if (length(changes) > 0 && is.null(usable_names(names(changes) %||% ""))) {
    bad_argument("every change after the formula must be a named argument of gp_fit().")
  }
  call <- getCall.gp_fit(object)
  formula <- object$recipe$formula
  if (!missing(formula.)) {
    call$formula <- formula <- changed_formula(object, stats::as.formula(formula.))
  }
  call <- as.call(utils::modifyList(as.list(call), changes))
  trend <- stats::formula(object$recipe$trend)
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
    return(with_call(fitted_to_own_rows(object, complete, kept, caller), call))
  }
  for (name in kept) if (identical(call[[name]], not_saved)) require_variables(call, name, caller)
  if (!"data" %in% names(changes)) {
    complete$data <- structure(
      list(original = original, earlier = object), class = "gp_extended_data"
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

# The call's `data`, which may be NULL, or `not_saved` if its rows cannot be had again.
original_data <- function(fit, call, kept, env) {
  is_lost <- vapply(as.list(call)[intersect(kept, row_arguments)], identical, NA, not_saved)
  data <- tryCatch(eval(call$data, env), error = function(error) not_saved)
  is_there <- function(name) {
    name %in% names(data) || !is.function(get0(name, env, ifnotfound = get0))
  }
  is_found <- !is.function(data) && !is.name(data) &&
    (!is.null(data) || all(vapply(names(fit$data), is_there, NA)))
  if (is_found && !any(is_lost)) data else not_saved
}

fitted_to_own_rows <- function(fit, call, kept, env) {
  formulas <- as.list(call)[intersect(c("formula", "trend", "random", "dispersion"), names(call))]
  named <- unlist(lapply(Filter(function(x) called_name(x) == "~", formulas), variable_names))
  absent <- Filter(
    function(name) is.function(get0(name, environment(call$formula), ifnotfound = get0)),
    setdiff(named, c(".", names(fit$data)))
  )
  if (length(absent) > 0 || "subset" %in% setdiff(names(call), kept)) {
    bad_argument(
      "the fit's data are not here, and it holds only the rows and variables that it uses",
      if (length(absent) > 0) paste(", without", backquote(absent)), ". Give `data` to update()."
    )
  }
  call$data <- fit$data
  call$subset <- NULL
  own <- intersect(c("known_sd", "weights"), kept)
  values <- list(known_sd = training_design(fit)$known_sd, weights = given_weights(fit))
  for (name in own) call[[name]] <- values[[name]]
  found <- eval(call, env)
  # New rows go on finding theirs in the same columns.
  found$recipe[own] <- fit$recipe[own]
  if (nrow(found$data) == nrow(fit$data)) found$na.action <- fit$na.action
  small <- environment(found$recipe$terms)
  needed <- setdiff(
    unlist(lapply(fit$recipe[own], function(rule) all.names(rule$expression))), names(small)
  )
  list2env(saved_variables(fit)[intersect(needed, names(saved_variables(fit)))], small)
  found
}

# A family's weights count the trials too.
given_weights <- function(fit) {
  trials <- if (isTRUE(fit$recipe$has_trials)) read_new_data(fit, fit$data, response = TRUE)$trials
  if (!is.null(fit$recipe$weights)) fit$model$by_row$weights / pmax(trials %||% 1, 1)
}

# The earlier fit's additions, less any rows that its own data have gained since. `rows_of(names)`
# gives those variables for the rows that are being fitted now.
additions_to_keep <- function(earlier, rows_of) {
  additions <- all_additions(earlier)
  if (length(additions) == 0) {
    return(list())
  }
  now <- rows_of(names(earlier$data))
  keys <- function(rows) {
    exact <- function(x) if (is_categorical(x)) as.character(x) else sprintf("%a", as.double(x))
    columns <- lapply(comparable_rows(earlier, rows, names(now)), function(column) {
      column <- as_cells(column)
      cells <- if (is.atomic(column)) exact(column) else character(nrow(rows))
      do.call(paste, asplit(matrix(cells, nrow(rows)), 2))
    })
    do.call(paste, c(unname(columns), sep = "\r"))
  }
  added <- lapply(additions, function(addition) keys(addition$data))
  fitted <- keys(earlier$data)
  all_added <- unlist(added)
  distinct <- unique(all_added)
  count <- function(keys) tabulate(match(keys, distinct), length(distinct))
  # The earlier fit has its own rows and the added ones, except those that it left out.
  gained <- count(keys(now)) - pmax(count(fitted) - count(all_added), 0)
  nth <- stats::ave(seq_along(all_added), all_added, FUN = seq_along)
  source <- factor(rep(seq_along(added), lengths(added)), seq_along(added))
  kept <- split(nth > gained[match(all_added, distinct)], source)
  Map(function(addition, kept) {
    lapply(addition, function(field) {
      if (is.data.frame(field)) {
        return(field[kept, , drop = FALSE])
      }
      if (length(field) > 1) field[kept] else field
    })
  }, additions, kept)
}

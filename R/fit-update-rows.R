# The rows that update() fits: those of the call's data and any added ones, or else the fit's own.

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
  if (inherits(found, "gp_delta_fit")) {
    found$parts[] <- lapply(found$parts, with_rules_of, fit, own)
    return(found)
  }
  with_rules_of(found, fit, own)
}

# New rows go on finding their `own` arguments in the same columns.
with_rules_of <- function(found, fit, own) {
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

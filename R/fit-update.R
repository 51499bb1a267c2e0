#' Add observations to a fit, or refit it
#'
#' `gp_add()` conditions on more rows, with the same covariance and noise, and estimates the trend
#' again. It extends the fit's Cholesky factor, which costs `n^2` operations for each new row and
#' not `n^3`. If that factor has been dropped, or two do not fit in memory, it factors afresh.
#'
#' `update()` runs the fit's call again, with any changes, and so estimates the parameters again. It
#' keeps added rows unless it is given new `data`.
#'
#' @param fit,object A fit from [gp_fit()]. It is left as it is.
#' @param newdata A data frame with the response and every variable of the fit. Rows with missing
#'   values are left out.
#' @inheritParams predict.gp_fit
#' @param formula. Changes to the formula, as in [stats::update.formula()].
#' @param ... Arguments of [gp_fit()] to change. `NULL` removes one, and a dot in `trend` stands for
#'   the present trend.
#' @param evaluate With `FALSE`, the new call is returned.
#' @return A new fit.
#' @examples
#' fit <- gp_fit(dist ~ speed, cars[1:40, ])
#' more <- gp_add(fit, cars[41:50, ])
#' nobs(more)
#' update(more, covariance = cov_gaussian())
#' @export
gp_add <- function(fit, newdata, known_sd = NULL) {
  check_fit(fit)
  newdata <- as_data(newdata, "newdata")
  if (!is.list(newdata)) bad_argument("`newdata` must be a data frame.")
  newdata <- as.data.frame(newdata, optional = TRUE)
  known_sd <- evaluate_in(substitute(known_sd), newdata, parent.frame(), "newdata")
  larger <- with_more_rows(fit, newdata, known_sd)
  if (nobs.gp_fit(larger) == nobs.gp_fit(fit)) {
    return(fit)
  }
  model <- larger$model
  on.exit(release_model(model))
  model$jitter <- fit$model$jitter
  evaluation <- if (!is_vecchia(model) && has_factor(fit)) extend_factor(larger, fit)
  claim_engine(model)
  larger <- with_solution(larger, evaluation)
  if (model$jitter > fit$model$jitter) warn_of_jitter(model$jitter)
  on.exit()
  larger
}

# The evaluation of `larger`, or NULL if it must be factored afresh.
extend_factor <- function(larger, fit) {
  model <- larger$model
  tryCatch(
    {
      summary <- native_extend(model_engine(model), fit$model$engine)
      model$factored_at <- fit$model$factored_at
      make_room_for(model)
      remember_factor(model)
      profile_trend(model, summary)
    },
    gpugp_out_of_memory = function(error) NULL,
    gpugp_not_positive_definite = function(error) NULL
  )
}

# The fit with a new, unsolved model that has the complete rows of `newdata` too.
with_more_rows <- function(fit, newdata, known_sd) {
  design <- read_new_data(fit, newdata, response = TRUE)
  design$known_sd <- new_known_sd(fit$recipe, newdata, known_sd, nrow(newdata))
  response <- deparse1(fit$recipe$formula[[2]])
  check_rows_finite(cbind(design$y), response, design$rows, "newdata", allow_missing = TRUE)
  kept <- is_complete(design) & !is.na(design$y + design$known_sd)
  design <- design_rows(design, kept)
  old <- fit$model
  fit$model <- new_model(
    rbind(old$points, design$points), c(old$y, design$y - design$offset),
    rbind(old$trend, design$trend), c(rep_len(old$known_sd, nrow(old$points)), design$known_sd),
    old$reml, old$settings, old$inputs
  )
  # A factor can be extended only about the centre that it was made with.
  fit$model$centre <- old$centre
  fit$offset <- c(fit$offset, design$offset)
  fit$data <- append_rows(fit$data, newdata[kept, names(fit$data), drop = FALSE], fit$na.action)
  fit$additions <- c(fit$additions, list(list(data = newdata, known_sd = known_sd)))
  fit
}

# New rows keep their names, unless one is taken. Then they are numbered on from the others.
append_rows <- function(data, more, omitted) {
  taken <- c(row.names(data), names(omitted))
  if (any(row.names(more) %in% taken)) {
    numbers <- setdiff(length(taken) + seq_len(length(taken) + nrow(more)), taken)
    row.names(more) <- numbers[seq_len(nrow(more))]
  }
  both <- rbind(data, more)
  row.names(both) <- c(attr(data, "row.names"), attr(more, "row.names"))
  both
}

#' @rdname gp_add
#' @export
update.gp_fit <- function(object, formula., ..., evaluate = TRUE) { # nolint: object_name.
  call <- check_fit(object)$call
  caller <- parent.frame()
  changes <- as.list(match.call(expand.dots = FALSE)$...)
  if (length(changes) > 0 && is.null(usable_names(names(changes) %||% ""))) {
    bad_argument("every change after the formula must be a named argument of gp_fit().")
  }
  # Variables are the caller's, as for lm(). The fit's copies stand in for any that are gone.
  copies <- as.list(environment(object$recipe$terms), all.names = TRUE)
  gone <- vapply(names(copies), function(name) is.null(own_binding(name, caller)), NA)
  env <- list2env(copies[gone], parent = caller)
  formula <- object$recipe$formula
  if (!missing(formula.)) call$formula <- formula <- stats::update.formula(formula, formula.)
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

  complete <- call
  environment(formula) <- env
  complete$formula <- formula
  complete$trend <- trend
  if (length(object$additions) > 0 && !"data" %in% names(changes)) {
    data <- list(original = eval(call$data, caller), additions = object$additions)
    complete$data <- structure(data, class = "gp_extended_data")
  }
  fit <- eval(complete, caller)
  fit$call <- call
  fit
}

#' Presence, and the amount where present
#'
#' A delta or hurdle model of a response that is zero or positive. [gp_fit()] fits two parts:
#' whether the response is above zero, by logit; and its amount in those rows. They have the same
#' formulas and covariance, and each its own parameters, whose names start with `presence.` and
#' `positive.`.
#'
#' In `fixed`, `lower`, `upper` and `prior`, a name without that start is for both parts, or for the
#' positive family's own parameter. `shape` and any `offset()` are the positive part's alone.
#' `weights` multiply the log likelihood of presence, and mean what they do for the positive family.
#'
#' `predict()`, `fitted()`, `simulate()` and [gp_total()] give the product of the two parts. The fit
#' also has `coef()`, `vcov()`, `confint()`, `logLik()`, `summary()`, `residuals()`, `update()`,
#' [gp_parameters()], [gp_loo()], [gp_cv()] and [gp_add()]. For any other method, take a part: each
#' is an ordinary fit.
#'
#' @param positive The amounts' family: `Gamma("log")`, [gp_beta()], or a [gp_family()] of positive
#'   numbers.
#' @param fit,object A fit with this family.
#' @param part `"presence"` or `"positive"`. For `predict()`, `NULL` is their product.
#' @param weights The new rows' weights, as in [predict.gp_fit()].
#' @inheritParams predict.gp_fit
#' @param ... Must be empty.
#' @return `gp_delta()`: a `family` object. `gp_part()`: a `gp_fit`. `predict()`: as for any fit.
#' @examples
#' excess <- transform(na.omit(airquality), over = pmax(Ozone - 30, 0))
#' fit <- gp_fit(over ~ Temp, excess, family = gp_delta())
#' coef(fit)
#' predict(fit, data.frame(Temp = c(70, 90)), interval = "confidence")
#' predict(fit, data.frame(Temp = c(70, 90)), part = "presence")
#' @export
gp_delta <- function(positive = stats::Gamma("log")) {
  own <- as_observation(positive)
  if (!isTRUE(own$family %in% c("Gamma", "gp_beta", "gp_family"))) {
    bad_argument(
      "`positive` must be a family of positive amounts: Gamma(\"log\"), gp_beta() or a gp_family()."
    )
  }
  structure(
    list(family = "gp_delta", link = "logit", positive = observation_family(own)),
    class = c("gp_delta", "family")
  )
}

delta_parts <- c(presence = "presence", positive = "positive")

delta_fit <- function(given, call) {
  check_formulas(given[c("formula", "trend")])
  response <- given$formula[[2]]
  data <- if (inherits(given$data, "gp_extended_data")) given$data$original else given$data
  evaluate <- function(code) {
    evaluate_in(code, as_data(data, "data"), environment(given$formula) %||% globalenv())
  }
  y <- evaluate(response)
  y <- as_observations(y, deparse1(response), NROW(y))
  for (row in intersect(seq_along(y)[evaluate(given$by_row$subset) %||% TRUE], which(y < 0))) {
    bad_argument(
      backquote(deparse1(response)), " is ", y[[row]], " in row ", row,
      ", but for gp_delta() it must be zero or positive!"
    )
  }
  if (!any(y > 0, na.rm = TRUE)) {
    bad_argument(
      backquote(deparse1(response)), " is never positive, so there are no amounts to fit."
    )
  }
  parts <- lapply(delta_parts, function(part) {
    own <- part_arguments(given, part, response)
    own_call <- small_call(call)
    changed <- c(
      own[c("formula", "trend", "family")], own$by_row["subset"],
      own[intersect(named_arguments, names(call))]
    )
    if (part == "presence") own_call$shape <- NULL
    own_call[names(changed)] <- changed
    own_call$family <- if (part == "presence") {
      quote(stats::binomial())
    } else {
      call("$", call$family, quote(positive))
    }
    withCallingHandlers(single_fit(
      own, as.call(Filter(Negate(is.null), as.list(own_call)))
    ), gpugp_warning = function(warning) {
      warning$message <- paste0(conditionMessage(warning), " That is in the ", part, " part.")
      warning(warning)
      invokeRestart("muffleWarning")
    })
  })
  with_call(new_delta_fit(parts), call)
}

new_delta_fit <- function(parts) {
  structure(list(format = 1L, parts = parts), class = c("gp_delta_fit", "gp_fit"))
}

# These are named by parameter.
named_arguments <- c("fixed", "lower", "upper", "prior", "starts")

part_arguments <- function(given, part, response) {
  is_present <- call(">", response, 0)
  own_names <- parameter_names(as_observation(given$family$positive))
  for (name in named_arguments) given[name] <- list(for_part(given[[name]], part, own_names, name))
  if (inherits(given$data, "gp_extended_data")) {
    given$data$earlier <- gp_part(given$data$earlier, part)
  }
  if (part == "presence") {
    given$formula[[2]] <- call("I", is_present)
    given$trend[[2]] <- without_offsets(given$trend[[2]])
    return(replace(given, c("family", "shape"), list(stats::binomial(), NULL)))
  }
  rows <- given$by_row$subset
  given$by_row$subset <- if (is.null(rows)) {
    call("which", is_present)
  } else {
    bquote(seq_along(.(response))[.(rows)][which((.(is_present))[.(rows)])])
  }
  replace(given, "family", list(given$family$positive))
}

# Their variables stay, so that both parts leave out the same rows.
without_offsets <- function(side) {
  if (called_name(side) == "offset") {
    return(call("offset", call("*", 0, side[[2]])))
  }
  if (called_name(side) %in% c("+", "-", "(")) {
    as.call(lapply(as.list(side), without_offsets))
  } else {
    side
  }
}

for_part <- function(values, part, family_names, argument) {
  if (argument == "starts" && identical(names(values), unname(delta_parts))) {
    return(values[[part]])
  }
  names <- if (argument == "fixed") values else names(values)
  if (!is.character(names) || "covariance" %in% names) {
    return(values)
  }
  prefix <- paste0(part, ".")
  is_kept <- !startsWith(names, paste0(setdiff(delta_parts, part), ".")) &
    (part == "positive" | !names %in% family_names)
  own <- ifelse(startsWith(names, prefix), substring(names, nchar(prefix) + 1), names)
  # A part's own name outranks one for both.
  is_kept <- is_kept & !(own == names & paste0(prefix, names) %in% names)
  if (any(is_kept)) {
    if (argument == "fixed") own[is_kept] else stats::setNames(values, own)[is_kept]
  } else if (argument == "starts") {
    1
  }
}

#' @rdname gp_delta
#' @export
gp_part <- function(fit, part) {
  if (!inherits(fit, "gp_delta_fit")) bad_argument("`fit` must have the family gp_delta().")
  if (!is_count(fit$format, Inf) || !identical(names(fit$parts), names(delta_parts))) {
    stop_damaged("fit", "it has no parts.")
  }
  if (fit$format > 1) {
    bad_argument("this fit was saved by a later version of gpugp. Update the package.")
  }
  open_fit(fit$parts[[check_choice(part, "part", delta_parts)]])
}

# A fit's parts, whose means multiply.
parts_of <- function(fit) {
  if (inherits(fit, "gp_delta_fit")) {
    lapply(delta_parts, gp_part, fit = fit)
  } else {
    list(open_fit(fit))
  }
}

# The methods of a delta fit, from those of its parts. The presence part has all the rows.

# nolint start: object_name, object_length.

#' @export
coef.gp_delta_fit <- function(object, ...) unlist(lapply(parts_of(object), coef, ...))

#' @export
gp_parameters.gp_delta_fit <- function(fit) lapply(parts_of(fit), gp_parameters)

#' @export
vcov.gp_delta_fit <- function(object, which = "all", ..., complete = TRUE) {
  blocks <- lapply(parts_of(object), vcov.gp_fit, which, ..., complete = complete)
  names <- names(coef(object, which, complete = complete))
  whole <- matrix(0, length(names), length(names), dimnames = list(names, names))
  owner <- rep(1:2, vapply(blocks, nrow, 0L))
  for (k in 1:2) whole[owner == k, owner == k] <- blocks[[k]]
  whole
}

#' @export
confint.gp_delta_fit <- function(object, parm, level = 0.95, ...) {
  names <- names(coef(object))
  parm <- if (missing(parm)) names else if (is.character(parm)) parm else names[parm]
  if (!all(parm %in% names)) stop_unknown_parameters("parm", setdiff(parm, names), names)
  found <- do.call(rbind, lapply(delta_parts, function(part) {
    own <- parm[startsWith(parm, part)]
    if (length(own) > 0) {
      `rownames<-`(
        confint.gp_fit(gp_part(object, part), substring(own, nchar(part) + 2), level, ...), own
      )
    }
  }))
  found[parm, , drop = FALSE]
}

#' @export
logLik.gp_delta_fit <- function(object, ...) {
  each <- lapply(parts_of(object), logLik.gp_fit, ...)
  structure(
    each[[1]] + each[[2]], nall = nobs(object), nobs = attr(each[[1]], "nobs"),
    df = attr(each[[1]], "df") + attr(each[[2]], "df")
  )
}

#' @export
deviance.gp_delta_fit <- function(object, ...) -2 * c(logLik.gp_delta_fit(object))

#' @export
nobs.gp_delta_fit <- function(object, ...) nobs.gp_fit(gp_part(object, "presence"), ...)

#' @export
formula.gp_delta_fit <- function(x, ...) formula.gp_fit(gp_part(x, "positive"))

#' @export
family.gp_delta_fit <- function(object, ...) gp_delta(family.gp_fit(gp_part(object, "positive")))

#' @export
getCall.gp_delta_fit <- function(x, ...) unsaved(x, "call") %||% x$call

#' @export
print.gp_delta_fit <- function(x, ...) print_parts(x, parts_of(x), ...)

#' @export
summary.gp_delta_fit <- function(object, ...) {
  parts <- lapply(parts_of(object), summary.gp_fit, ...)
  table <- `rownames<-`(do.call(rbind, lapply(parts, `[[`, "coefficients")), names(coef(object)))
  structure(list(coefficients = table, fit = object, parts = parts), class = "summary.gp_delta_fit")
}

#' @export
print.summary.gp_delta_fit <- function(x, ...) {
  print_parts(x$fit, x$parts, ...)
  invisible(x)
}

print_parts <- function(fit, parts, ...) {
  print_call(getCall.gp_delta_fit(fit), "Delta model of two Gaussian processes")
  for (part in delta_parts) {
    lines <- utils::capture.output(print(parts[[part]], ...))
    # Its own heading ends at the second blank line.
    writeLines(c("", paste("== The", part, "part"), lines[-seq_len(which(lines == "")[[2]] - 1)]))
  }
  writeLines(c("", paste("Together, log likelihood", two_decimals(c(logLik.gp_delta_fit(fit))))))
  invisible(fit)
}

#' @export
fitted.gp_delta_fit <- function(object, ...) {
  check_no_dots(...)
  predict.gp_delta_fit(object)
}

#' @export
residuals.gp_delta_fit <- function(object, type = "response", ...) {
  check_choice(type, "type", "response")
  parts <- parts_of(object)
  stats::naresid(parts$presence$na.action, delta_response(parts)) - fitted.gp_delta_fit(object, ...)
}

#' @export
update.gp_delta_fit <- function(object, formula., ..., evaluate = TRUE) {
  parts <- parts_of(object)
  changes <- as.list(match.call(expand.dots = FALSE)$...)
  updated(
    object, parts$positive, if (!missing(formula.)) formula., changes, evaluate, parent.frame(),
    parts$presence
  )
}

#' @export
gp_add.gp_delta_fit <- function(fit, newdata, known_sd = NULL, weights = NULL) {
  parts <- parts_of(fit)
  newdata <- as.data.frame(as_new_data(parts$presence, newdata), optional = TRUE)
  by_row <- lapply(
    list(substitute(known_sd), substitute(weights)), evaluate_in, newdata, parent.frame(), "newdata"
  )
  formula <- stats::formula(fit)
  y <- evaluate_in(formula[[2]], newdata, environment(formula), "newdata")
  check_each(y, is.na(y) | y >= 0, deparse1(formula[[2]]), "zero or positive")
  fit$parts[] <- Map(parts, list(seq_along(y), which(y > 0)), f = function(part, rows) {
    own <- lapply(by_row, function(values) if (length(values) > 1) values[rows] else values)
    if (length(rows) == 0) {
      part
    } else {
      do.call(gp_add, c(list(part, newdata[rows, , drop = FALSE]), own))
    }
  })
  fit
}

#' @export
gp_loo.gp_delta_fit <- function(fit) {
  parts <- parts_of(fit)
  law <- response_law(parts$positive)
  absent <- which(parts$presence$model$y == 0)
  design <- design_rows(positive_design(parts), absent)
  others <- c(law$marginals(design, predictive_parts), list(row_sizes = law$row_sizes(design)))
  amounts <- joined_marginals(
    list(law$left_out(), others), list(which(parts$presence$model$y > 0), absent)
  )
  delta_scores(parts, response_law(parts$presence)$left_out(), amounts)
}

#' @export
gp_cv.gp_delta_fit <- function(fit, folds = 10, refit = FALSE, cluster = NULL) {
  parts <- parts_of(fit)
  presence <- parts$presence
  labels <- fold_labels(presence, folds)
  folds <- unname(split(seq_along(labels), labels, drop = TRUE))
  if (length(folds) < 2) bad_argument("`folds` must make at least two folds.")
  chances <- fold_moments(presence, folds, check_flag(refit, "refit"), check_cluster(cluster))
  design <- positive_design(parts)
  amounts <- joined_marginals(rows = folds, lapply(folds, function(rows) {
    found <- held_out_moments(
      which(which(presence$model$y > 0) %in% rows), parts$positive, refit, design_rows(design, rows)
    )
    found[names(found) != "converged"]
  }))
  table <- delta_scores(parts, chances, amounts)
  table$fold <- labels[stats::naresid(presence$na.action, seq_along(labels))]
  y <- delta_response(parts)
  law <- family_law(parts$positive)
  present <- chances$response_mean
  scores <- list(observed = y, crps = NA * y, covered = NA & y)
  if (!is.null(law$cdf)) {
    up_to <- 1 - present *
      ifelse(y > 0, 1 - mixture_cdf(law, replace(y, y == 0, max(y)), amounts), 1)
    scores[-1] <- list(
      mixture_crps(law, y, amounts, present), up_to >= 0.025 & up_to * (y > 0) <= 0.975
    )
  }
  table[names(scores)] <- table_by_row(presence, lapply(scores, scored, fit = presence))
  structure(table, class = c("gp_cv", "data.frame"))
}

# nolint end

delta_response <- function(parts) {
  present <- parts$presence$model$y
  replace(present, present > 0, parts$positive$model$y)
}

# Of all the rows.
positive_design <- function(parts) {
  design <- read_new_data(parts$positive, parts$presence$data)
  replace(design, "weights", list(parts$presence$model$by_row$weights))
}

# From each row's marginals for the `chances` of presence, and for the `amounts`.
delta_scores <- function(parts, chances, amounts) {
  law <- family_law(parts$positive)
  y <- delta_response(parts)
  present <- chances$response_mean
  own <- mixture_moments(law, amounts)
  rows <- which(y > 0)
  seen <- marginal_rows(amounts, rows)
  scores <- replace(
    log1p(-present), rows, log(present[rows] * mixture_density(law, y[rows], seen$row_sizes, seen))
  )
  table_by_row(parts$presence, list(
    mean = present * own$mean, sd = sqrt(present * (own$sd^2 + (1 - present) * own$mean^2)),
    log_score = scored(parts$presence, scores)
  ))
}

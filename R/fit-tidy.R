#' Tidy a fit
#'
#' Methods for the generics of the 'generics' and 'broom' packages, which gpugp does not need.
#'
#' @param x A fit from [gp_fit()].
#' @param conf.int,conf.level Whether to add the limits of [confint()][gp_fit-methods], and their
#'   coverage.
#' @param exponentiate Whether to give `exp()` of the trend's estimates and limits, as for a log or
#'   logit link. As in 'broom', the standard errors stay on the scale of the link.
#' @param data The training rows, to which columns are added; by default, the fit's variables.
#' @param newdata Other rows to predict at.
#' @param se_fit,interval As `se.fit` and `interval` in [predict()][predict.gp_fit].
#' @param ... Must be empty.
#' @return A tibble if that package is installed, and otherwise a data frame.
#' * `tidy()`: a row for each coefficient, with `term`, `component`, `estimate` and `std.error`,
#'   and for the trend a Wald test's `statistic` and `p.value`.
#' * `glance()`: one row of `sigma`, `df`, `logLik`, `AIC`, `BIC`, `nobs` and `converged`.
#' * `augment()`: the rows with `.fitted`; `.resid` if they have the response; and on request
#'   `.se.fit`, `.lower` and `.upper`. An sf object stays one.
#' @examplesIf requireNamespace("generics", quietly = TRUE)
#' fit <- gp_fit(dist ~ speed, cars)
#' generics::tidy(fit, conf.int = TRUE)
#' generics::glance(fit)
#' generics::augment(fit, se_fit = TRUE)
#' @name gp_fit-tidiers
NULL

# nolint start: object_name.

#' @rdname gp_fit-tidiers
#' @exportS3Method generics::tidy
tidy.gp_fit <- function(x, conf.int = FALSE, conf.level = 0.95, ..., exponentiate = FALSE) {
  check_no_dots(...)
  x <- open_fit(x)
  estimate <- coef(x)
  components <- c("covariance", "noise", "trend")
  table <- data.frame(
    term = as.character(names(estimate)),
    component = components[1 + is_among(x, "noise") + 2 * is_among(x, "trend")],
    estimate = unname(estimate), std.error = unname(standard_errors(x))
  )
  if (check_flag(conf.int, "conf.int")) {
    limits <- unname(confint.gp_fit(x, level = check_level(conf.level, "conf.level")))
    table <- cbind(table, conf.low = limits[, 1], conf.high = limits[, 2])
  }
  tests <- trend_tests(table$estimate, replace(table$std.error, !is_among(x, "trend"), NA))
  if (check_flag(exponentiate, "exponentiate")) {
    columns <- intersect(c("estimate", "conf.low", "conf.high"), names(table))
    table[is_among(x, "trend"), columns] <- exp(table[is_among(x, "trend"), columns])
  }
  as_table(cbind(table, statistic = tests[, 1], p.value = tests[, 2]))
}

#' @rdname gp_fit-tidiers
#' @exportS3Method generics::glance
glance.gp_fit <- function(x, ...) {
  check_no_dots(...)
  x <- open_fit(x)
  as_table(data.frame(
    sigma = if (is.null(responses_of(x$model))) sigma.gp_fit(x) else NA_real_,
    df = sum(is_estimated(x)), logLik = x$loglik, AIC = stats::AIC(x),
    BIC = stats::BIC(x), nobs = nobs.gp_fit(x), converged = x$search$converged
  ))
}

#' @rdname gp_fit-tidiers
#' @exportS3Method generics::augment
augment.gp_fit <- function(x, data = NULL, newdata = NULL, se_fit = FALSE, interval = "none",
                           conf.level = 0.95, ...) {
  check_no_dots(...)
  x <- open_fit(x)
  given <- newdata %||% data %||% x$data
  table <- as.data.frame(if (is_geometry(given)) as_data(given, "newdata") else given)
  if (is.null(newdata)) {
    # Rows that the fit left out get NA, if the table has them.
    omitted <- if (nrow(table) != nrow(x$data)) x$na.action
    if (nrow(table) != nrow(x$data) + length(omitted)) {
      bad_argument("`data` does not have the fit's rows. Give other rows as `newdata`.")
    }
    x$na.action <- if (!is.null(omitted)) structure(omitted, class = "exclude")
  }
  se_fit <- check_flag(se_fit, "se_fit")
  predicted <- predict.gp_fit(
    x, newdata, se_fit, interval, check_level(conf.level, "conf.level"), "mean"
  )
  columns <- predicted_columns(x, predicted, se_fit)
  for (name in names(columns)) table[[name]] <- without_row_names(columns[[name]])
  response <- intersect(variable_names(x$recipe$formula[[2]]), names(x$data))
  if (is.null(newdata)) {
    table$.resid <- without_row_names(residuals.gp_fit(x))
  } else if (all(response %in% names(table)) && !has_polygons(x, table)) {
    table$.resid <- read_new_data(x, with_stand_ins(x, table), response = TRUE)$y - table$.fitted
  }
  is_spatial <- inherits(given, c("sf", "sfc")) ||
    is.null(newdata %||% data) && length(geometry_names(x, names(table))) > 0
  if (!is_spatial) {
    return(as_table(table))
  }
  sf::st_as_sf(as_table(table), sf_column_name = attr(given, "sf_column"))
}

# nolint end

predicted_columns <- function(fit, predicted, with_errors) {
  if (!is.list(predicted)) predicted <- list(fit = predicted)
  if (is.null(responses_of(fit$model)) && is.matrix(predicted$fit)) {
    predicted[c("fit", "lwr", "upr")] <- lapply(1:3, function(k) predicted$fit[, k])
  }
  names <- c(
    .fitted = "fit", .lower = "lwr", .upper = "upr", if (with_errors) c(.se.fit = "se.fit")
  )
  lapply(names[names %in% names(predicted)], function(name) predicted[[name]])
}

as_table <- function(table) {
  if (requireNamespace("tibble", quietly = TRUE)) tibble::as_tibble(table) else table
}

#' Tidy a fit
#'
#' Methods for the generics of the 'generics' and 'broom' packages, which gpugp does not need.
#'
#' @param x A fit from [gp_fit()].
#' @param conf.int,conf.level Whether to add the limits of [confint()][gp_fit-methods], and their
#'   coverage.
#' @param data The training rows, to which columns are added; by default, the fit's variables.
#' @param newdata Other rows to predict at.
#' @param se_fit,interval As `se.fit` and `interval` in [predict()][predict.gp_fit].
#' @param ... Must be empty.
#' @return A tibble if that package is installed, and otherwise a data frame.
#' * `tidy()`: a row for each coefficient, with `term`, `component`, `estimate` and `std.error`.
#' * `glance()`: one row of `sigma`, `df`, `logLik`, `AIC`, `BIC`, `nobs` and `converged`.
#' * `augment()`: the rows with `.fitted`; `.resid` if they have the response; and on request
#'   `.se.fit`, `.lower` and `.upper`.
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
tidy.gp_fit <- function(x, conf.int = FALSE, conf.level = 0.95, ...) {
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
  as_table(table)
}

#' @rdname gp_fit-tidiers
#' @exportS3Method generics::glance
glance.gp_fit <- function(x, ...) {
  check_no_dots(...)
  x <- open_fit(x)
  as_table(data.frame(
    sigma = sigma.gp_fit(x), df = length(coef(x)), logLik = x$loglik, AIC = stats::AIC(x),
    BIC = stats::BIC(x), nobs = nobs.gp_fit(x), converged = x$search$converged
  ))
}

#' @rdname gp_fit-tidiers
#' @exportS3Method generics::augment
augment.gp_fit <- function(x, data = NULL, newdata = NULL, se_fit = FALSE, interval = "none",
                           conf.level = 0.95, ...) {
  check_no_dots(...)
  x <- open_fit(x)
  table <- as.data.frame(newdata %||% data %||% x$data)
  if (is.null(newdata)) {
    # Rows that the fit left out get NA, if the table has them.
    omitted <- if (nrow(table) != nobs.gp_fit(x)) x$na.action
    if (nrow(table) != nobs.gp_fit(x) + length(omitted)) {
      bad_argument("`data` does not have the fit's rows. Give other rows as `newdata`.")
    }
    x$na.action <- if (!is.null(omitted)) structure(omitted, class = "exclude")
  }
  se_fit <- check_flag(se_fit, "se_fit")
  predicted <- predict.gp_fit(x, newdata, se_fit, interval, check_level(conf.level, "conf.level"))
  values <- unname(as.matrix(if (se_fit) predicted$fit else predicted))
  table[c(".fitted", ".lower", ".upper")[seq_len(ncol(values))]] <- as.data.frame(values)
  if (se_fit) table$.se.fit <- unname(predicted$se.fit)
  response <- intersect(variable_names(x$recipe$formula[[2]]), names(x$data))
  if (is.null(newdata)) {
    table$.resid <- unname(residuals.gp_fit(x))
  } else if (all(response %in% names(table))) {
    table$.resid <- read_new_data(x, table, response = TRUE)$y - table$.fitted
  }
  as_table(table)
}

# nolint end

as_table <- function(table) {
  if (requireNamespace("tibble", quietly = TRUE)) tibble::as_tibble(table) else table
}

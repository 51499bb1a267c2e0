#' Print and summarise a fit
#'
#' @param x,object A fit from [gp_fit()], or its summary.
#' @param se Whether to find the standard errors of the covariance's parameters and the noise, which
#'   take an evaluation of the likelihood for each; see [vcov()][gp_fit-methods].
#' @param digits Significant digits.
#' @param ... Must be empty for `summary()`; ignored by `print()`.
#' @return `summary()`: a list that has the `coefficients`, as a matrix of estimates, standard
#'   errors, 95% limits and Wald tests of the trend, and the `fit`. With
#'   [`method = "vecchia"`][gp_vecchia] it also has the `check` of that approximation.
#'   `print()`: its argument, invisibly.
#' @examples
#' fit <- gp_fit(log(Ozone) ~ Temp + Wind, airquality, trend = ~Solar.R)
#' fit
#' summary(fit)
#' @export
summary.gp_fit <- function(object, se = TRUE, ...) {
  check_no_dots(...)
  object <- open_fit(object)
  estimate <- coef(object)
  is_trend <- is_among(object, "trend")
  shown <- which(check_flag(se, "se") | is_trend)
  table <- cbind(estimate, standard_errors(object, se), matrix(NA_real_, length(estimate), 2))
  table[shown, 3:4] <- confint.gp_fit(object, shown, method = "wald")
  table <- cbind(table, trend_tests(table[, 1], replace(table[, 2], !is_trend, NA)))
  colnames(table) <- c("Estimate", "Std. Error", "2.5 %", "97.5 %", "z value", "Pr(>|z|)")
  result <- list(coefficients = table, fit = object)
  result$check <- approximation_check(object)
  structure(result, class = "summary.gp_fit")
}

#' @rdname summary.gp_fit
#' @export
print.gp_fit <- function(x, digits = 4, ...) {
  fit <- open_fit(x)
  print_heading(fit, digits)
  if (length(whole_beta(fit)) > 0) {
    writeLines("\nTrend:")
    print(whole_beta(fit), digits = digits)
  }
  print_ending(fit)
  invisible(x)
}

#' @rdname summary.gp_fit
#' @export
print.summary.gp_fit <- function(x, digits = 4, ...) {
  fit <- open_fit(x$fit)
  print_heading(fit, digits)
  if (nrow(x$coefficients) > 0) {
    # Rows have different units, so each is formatted apart.
    writeLines("\nEstimates:")
    cells <- t(apply(x$coefficients, 1, vapply, format, "", digits = digits))
    cells[, 6] <- format.pval(x$coefficients[, 6], max(digits - 2, 1))
    cells[is.na(x$coefficients[, 5]), 5:6] <- ""
    print(cells, quote = FALSE, right = TRUE)
  }
  print_ending(fit)
  writeLines(paste0("AIC ", two_decimals(stats::AIC(fit)), ", BIC ", two_decimals(stats::BIC(fit))))
  if (isTRUE(fit$search$converged)) {
    writeLines(paste("Converged after", fit$search$evaluations, "evaluations"))
  }
  if (!is.null(x$check)) {
    verdict <- if (x$check$is_poor) "is poor." else "passes its check."
    text <- c("The approximation", verdict, check_text(x$check), x$check$advice[x$check$is_poor])
    writeLines(c("", strwrap(paste(text, collapse = " "))))
  }
  invisible(x)
}

trend_tests <- function(estimates, errors) {
  unname(cbind(estimates / errors, 2 * stats::pnorm(-abs(estimates / errors))))
}

two_decimals <- function(value) format(round(value, 2), nsmall = 2)

print_call <- function(call, title) {
  call <- deparse(call, width.cutoff = 70, nlines = 6)
  if (length(call) == 6) call[[6]] <- "    ..."
  writeLines(c(title, "", "Call:", call))
}

print_heading <- function(fit, digits) {
  print_call(getCall.gp_fit(fit), "Gaussian-process regression")
  if (!is.null(fit$plan$covariance)) {
    writeLines("\nCovariance:")
    print(gp_parameters(fit)$covariance, digits = digits)
  }
  random <- gp_parameters(fit)$random
  if (length(random) > 0) {
    writeLines("\nStandard deviations of the random effects:")
    print(random, digits = digits)
  }
  writeLines(c("", response_law(fit)$lines(digits), prior_lines(all_priors(fit$model))))
}

print_ending <- function(fit) {
  omitted <- if (!is.null(fit$na.action)) paste0(" (", stats::naprint(fit$na.action), ")")
  on_bound <- fit$space$name[!is.na(estimates_on_bound(fit))]
  writeLines(c(
    "",
    paste0(
      if (fit$model$reml) "Restricted log" else "Log", " likelihood ", two_decimals(fit$loglik),
      " on ", nobs.gp_fit(fit),
      if (!is.null(responses_of(fit$model))) paste(" values in", nrow(fit$data)),
      " rows", omitted
    ),
    solver_of(fit)$traits$description, strwrap(solver_of(fit)$traits$structure, exdent = 2),
    if (!is.null(fit$model$settings$asked)) {
      paste(
        if (is_approximate(fit)) "Its plain form" else "Not by Vecchia's approximation, which",
        "failed its check"
      )
    },
    if (identical(fit$search$precision, "single")) {
      "Computed in single precision"
    } else if (fit$model$settings$precision == "single") {
      "Computed in double precision, since the CPU has no other"
    },
    if (fit$model$jitter > 0) paste("Jitter of variance", signif(fit$model$jitter, 3), "was added"),
    if (length(on_bound) > 0) paste("On a bound:", toString(on_bound)),
    if (is.na(fit$search$converged)) "The covariance and noise were given, not estimated",
    if (isFALSE(fit$search$converged)) paste("Not converged:", fit$search$message),
    if (!is.na(fit$search$converged) && fit$search$rows < nrow(fit$model$points)) {
      paste("The covariance and noise date from the first", fit$search$rows, "rows")
    }
  ))
}

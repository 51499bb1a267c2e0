# Methods for car and multcomp, whose defaults take every coefficient for a column of the trend.

# nolint start: object_name.

#' @exportS3Method car::Anova
Anova.gp_fit <- function(mod, type = "II", ...) {
  check_no_dots(...)
  fit <- open_fit(mod)
  type <- check_choice(as.character(type), "type", c("II", "III", "2", "3"))
  labels <- attr(fit$recipe$trend, "term.labels")
  if (type %in% c("III", "3")) {
    return(drop1.gp_fit(fit, labels, "Wald"))
  }
  term <- term_of_columns(fit)
  scaled <- standardised_trend(fit)
  has <- attr(fit$recipe$trend, "factors") > 0
  statistics <- vapply(seq_along(labels), function(k) {
    within <- setdiff(which(colSums(has[, k] & !has) == 0), k)
    refuse_hidden_aliases(fit, k, within)
    wald_statistic(term %in% c(k, within), scaled) - wald_statistic(term %in% within, scaled)
  }, 0)
  chi_squared_table(
    data.frame(row.names = labels), tabulate(term, length(labels)), statistics,
    "Wald tests of the trend's terms, each given all the others that do not contain it"
  )
}

#' @exportS3Method multcomp::modelparm
modelparm.gp_fit <- function(model, coef. = NULL, vcov. = NULL, df = NULL, ...) {
  check_no_dots(...)
  fit <- open_fit(model)
  is_estimated <- trend_is_estimated(fit)
  estimates <- if (is.function(coef.)) coef.(fit) else coef. %||% coef(fit, "trend")
  if (length(estimates) == length(coef(fit))) estimates <- estimates[is_among(fit, "trend")]
  covariance <- given_covariance(fit, vcov. %||% vcov.gp_fit(fit, "trend"))
  structure(class = "modelparm", list(
    coef = check_numeric(estimates, "coef.", length(is_estimated))[is_estimated], vcov = covariance,
    df = df %||% 0, estimable = unname(is_estimated)
  ))
}

# nolint end

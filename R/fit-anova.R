#' Test the trend's terms, or compare fits
#'
#' `anova()` of one fit gives a Wald test for each term of the trend, given those before it. Of
#' several, it gives the likelihood ratio between each and the one before. They must have the same
#' rows, response, family and weights, and REML fits must also have the same trend. The test means
#' something only if one model is a special case of the other, and is cautious where that puts a
#' variance at zero.
#'
#' `drop1()` tests each term that can be dropped, given all the others. The likelihood ratio takes a
#' search for each.
#'
#' The 'emmeans' package, `car::Anova()` and `multcomp::glht()` also work on the trend, and
#' `car::linearHypothesis()` on all of `coef()`. `ggplot2::geom_smooth(method = gp_fit)` draws
#' a fit with its confidence band. For a [family][gp_families], 'emmeans' takes the mode and
#' curvature of the trend's accurate posterior, which by default are `coef()` and `vcov()`.
#'
#' @param object A fit from [gp_fit()].
#' @param ... For `anova()`, further fits. Otherwise it must be empty.
#' @param scope The terms to drop, as a formula or their labels.
#' @param test For `drop1()`, `"LRT"` (or `"Chisq"`) or `"Wald"`: by default the first, but a REML
#'   fit has only the second. `anova()` has no choice of tests.
#' @return A table of class `anova`.
#' @examples
#' days <- na.omit(airquality)
#' fit <- gp_fit(log(Ozone) ~ Temp, days, trend = ~ Wind + Solar.R)
#' anova(fit)
#' drop1(fit)
#' anova(update(fit, trend = ~Wind), fit)
#' @importFrom stats anova
#' @export
anova.gp_fit <- function(object, ..., test = "Chisq") {
  check_choice(test, "test", c("Chisq", "LRT"))
  if (...length() > 0) {
    label <- function(call) if (is.language(call)) deparse(call, nlines = 1) else "fit"
    labels <- vapply(as.list(substitute(list(object, ...)))[-1], label, "")
    return(compare_fits(lapply(list(object, ...), open_fit), labels))
  }
  fit <- open_fit(object)
  term <- term_of_columns(fit)
  labels <- attr(fit$recipe$trend, "term.labels")
  # Each term's test is its own in the trend that ends with it.
  first <- order(term)
  scaled <- standardised_trend(fit)
  root <- if (length(term) > 0) chol(solve(scaled$correlation[first, first]))
  squares <- if (length(term) > 0) drop(root %*% scaled$estimate[first])^2
  statistics <- vapply(seq_along(labels), function(k) sum(squares[term[first] == k]), 0)
  chi_squared_table(
    data.frame(row.names = labels), tabulate(term, length(labels)), statistics,
    "Wald tests of the trend's terms, each given those before it"
  )
}

term_of_columns <- function(fit) {
  is_estimated <- trend_is_estimated(fit)
  rep_len(attr(model.matrix.gp_fit(fit), "assign"), length(is_estimated))[is_estimated]
}

# Of the hypothesis that the chosen coefficients are all zero.
wald_statistic <- function(chosen, scaled) {
  estimate <- scaled$estimate[chosen]
  if (any(chosen)) sum(estimate * solve(scaled$correlation[chosen, chosen], estimate)) else 0
}

standardised_trend <- function(fit) {
  covariance <- vcov.gp_fit(fit, "trend", complete = FALSE)
  if (anyNA(covariance)) bad_argument("the data do not determine the trend's standard errors.")
  errors <- sqrt(diag(covariance))
  list(estimate = fit$beta / errors, correlation = covariance / tcrossprod(errors))
}

chi_squared_table <- function(table, df, statistics, heading) {
  chances <- stats::pchisq(statistics, df, lower.tail = FALSE)
  table[c("Df", "Chisq", "Pr(>Chisq)")] <- list(
    df, statistics, replace(chances, which(df == 0), NA)
  )
  structure(table, heading = paste0(heading, "\n"), class = c("anova", "data.frame"))
}

likelihood_table <- function(likelihoods, labels) {
  data.frame(
    npar = vapply(likelihoods, attr, 0, "df"), logLik = unlist(likelihoods),
    AIC = vapply(likelihoods, stats::AIC, 0), BIC = vapply(likelihoods, stats::BIC, 0),
    row.names = make.unique(unname(labels))
  )
}

compare_fits <- function(fits, labels) {
  for (other in fits[-1]) check_comparable(fits[[1]], other)
  table <- likelihood_table(lapply(fits, logLik.gp_fit), labels)
  df <- diff(table$npar)
  chi_squared_table(
    table, c(NA, abs(df)), c(NA, pmax(2 * diff(table$logLik) * sign(df), 0)),
    "Likelihood ratio tests, each against the fit before"
  )
}

check_comparable <- function(a, b) {
  same <- function(x, y) isTRUE(all.equal(x, y, tolerance = 1e-10, check.attributes = FALSE))
  sorted <- function(fit) fit$model$trend[, order(as.character(colnames(fit$model$trend)))]
  censored <- function(fit) which(is_censored(fit$model))
  if (!same(observed(a), observed(b)) || !same(censored(a), censored(b)) ||
    nobs.gp_fit(a) != nobs.gp_fit(b)) {
    bad_argument("the fits have different rows or responses, so their likelihoods do not compare.")
  }
  kinds <- vapply(list(a, b), function(fit) family.gp_fit(fit)$family, "")
  if (kinds[[1]] != kinds[[2]]) {
    bad_argument(
      "the fits have the families ", kinds[[1]], " and ", kinds[[2]], ", so the ratio of their ",
      "likelihoods has no chi-squared test. Compare them by gp_cv()."
    )
  }
  weights <- function(fit) rep_len(fit$model$by_row$weights %||% 1, length(fit$model$y))
  if (!same(weights(a), weights(b)) || !same(known_sd_by_row(a$model), known_sd_by_row(b$model))) {
    bad_argument("the fits have different `weights` or `known_sd`, so they do not compare.")
  }
  if (a$model$reml != b$model$reml) bad_argument("one fit has `reml = TRUE`, and another has not.")
  if (a$model$reml && !(same(sorted(a), sorted(b)) && same(a$offset, b$offset))) {
    bad_argument("REML fits with different trends do not compare. Fit them with `reml = FALSE`.")
  }
  if (length(unique(c(a$model$observation$approximation, b$model$observation$approximation))) > 1) {
    bad_argument("the fits have different `approximation`s, so their likelihoods do not compare.")
  }
  # An approximation that improved itself is as near the exact method as one that had no need to.
  described <- lapply(list(a$model, b$model), function(model) {
    model$settings <- model$settings$asked %||% model$settings
    new_solver(model)$traits$description
  })
  if (!identical(described[[1]], described[[2]])) {
    bad_argument("the fits have different `method`s or `neighbours`, so they do not compare.")
  }
}

#' @rdname anova.gp_fit
#' @importFrom stats drop1
#' @export
drop1.gp_fit <- function(object, scope, test = NULL, ...) {
  check_no_dots(...)
  fit <- open_fit(object)
  labels <- attr(fit$recipe$trend, "term.labels")
  if (missing(scope)) scope <- stats::drop.scope(fit$recipe$trend)
  if (inherits(scope, "formula")) {
    scope <- attr(terms_of(stats::update.formula(fit$recipe$trend, scope), NULL), "term.labels")
  }
  check_each(scope, scope %in% labels, "scope", "a term of the trend")
  test <- check_choice(
    test %||% if (fit$model$reml) "Wald" else "LRT", "test", c("LRT", "Chisq", "Wald")
  )
  dropped <- lapply(match(scope, labels), `==`, term_of_columns(fit))
  refuse_hidden_aliases(fit, match(scope, labels))
  df <- vapply(dropped, sum, 0)
  if (test == "Wald") {
    statistics <- vapply(dropped, wald_statistic, 0, standardised_trend(fit))
    heading <- "Wald tests of the trend's terms, each given all the others"
    return(chi_squared_table(data.frame(row.names = scope), df, statistics, heading))
  }
  if (fit$model$reml) {
    bad_argument("REML fits with different trends do not compare. Use test = \"Wald\".")
  }
  likelihoods <- lapply(dropped, function(own) {
    model <- model_rows(fit$model, seq_along(fit$model$y), which(!own))
    smaller <- refitted(fit, model, !is.na(fit$search$converged))
    solver_release(solver_of(smaller))
    if (isFALSE(smaller$search$converged)) warn("not_converged", "a search did not converge.")
    logLik.gp_fit(smaller)
  })
  table <- likelihood_table(c(list(logLik.gp_fit(fit)), likelihoods), c("<none>", scope))
  chi_squared_table(
    table, c(NA, df), c(NA, pmax(2 * (fit$loglik - table$logLik[-1]), 0)),
    "Likelihood ratio tests of dropping each of the trend's terms"
  )
}

# Without a term, a column of another that it made aliased would count again.
refuse_hidden_aliases <- function(fit, terms, also_dropped = NULL) {
  aliases <- fit$recipe$aliases
  assign <- attr(model.matrix.gp_fit(fit), "assign")
  for (term in if (!is.null(aliases)) terms) {
    parts <- abs(aliases$combination) * aliases$sizes[aliases$kept]
    parts <- colSums(parts[assign[aliases$kept] == term, , drop = FALSE])
    is_hidden <- parts > sqrt(.Machine$double.eps) * aliases$sizes[!aliases$kept] &
      !assign[!aliases$kept] %in% c(term, also_dropped)
    for (name in aliases$names[!aliases$kept][is_hidden]) {
      bad_argument(
        backquote(attr(fit$recipe$trend, "term.labels")[[term]]), " cannot be tested apart from ",
        backquote(name), ", which is aliased with it. Take one of them out of the trend."
      )
    }
  }
}

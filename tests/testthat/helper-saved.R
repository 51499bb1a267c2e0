# What a saved object is asked. A fixture holds the answers of the release that saved it, so
# questions may be added here, but none changed.

fit_answers <- function(fit, new) {
  predicted <- predict(fit, new, se.fit = TRUE, interval = "prediction", parameters = "known")
  terms <- predict(fit, new, se.fit = TRUE, type = "terms")
  loo <- gp_loo(fit)
  more <- gp_add(fit, new)
  list(
    coef = as.list(coef(fit)), loglik = logLik(fit), fitted = fitted(fit),
    residuals = residuals(fit), limits = predicted$fit, se = predicted$se.fit,
    terms = terms$fit, term_se = terms$se.fit, loo_mean = loo$mean, loo_sd = loo$sd,
    errors = as.list(sqrt(diag(vcov(fit)))), draws = simulate(fit, 2, seed = 1, newdata = new),
    added_loglik = logLik(more), added_fitted = fitted(more), formula = deparse(formula(fit)),
    frame = dim(model.frame(fit)), search = fit$search, jitter = fit$model$jitter
  )
}

objective_answers <- function(objective) {
  par <- objective$par + seq(0.1, 0.2, length.out = length(objective$par))
  parts <- objective$unpack(par)
  list(
    value = objective$fn(par), gradient = as.list(objective$gr(par)),
    covariance = as.list(coef(parts$covariance)), noise_sd = parts$noise_sd,
    beta = as.list(parts$beta), outside = objective$fn(pmin(objective$upper + 1, 1e3))
  )
}

covariance_answers <- function(covariance, x) {
  list(
    text = format(covariance), coef = as.list(coef(covariance)),
    cells = as.matrix(gp_cov(covariance, x)),
    adjoint = as.list(gp_cov_adjoint(covariance, x, outer(seq_len(nrow(x)), x[, 1])))
  )
}

order_key <- function(points, metric, ordering) {
  numbers <- signif(c(sum(points * seq_along(points)), metric$weight, length(metric$step)), 8)
  paste(ordering, toString(numbers))
}

# Vecchia's approximation takes the points in the order that it did when the fixtures were saved, so
# that all else can be held to their answers.
local_saved_orders <- function(frame = parent.frame()) {
  orders <- readRDS(testthat::test_path("fixtures", "orders-format-2.rds"))
  today <- ordered_rows
  local_binding("ordered_rows", function(...) orders[[order_key(...)]] %||% today(...), frame)
}

# Those releases took an approximation's fitted values from its weights, not from its predictions.
local_fitted_by_weights <- function(frame = parent.frame()) {
  local_binding("is_approximate", function(fit) FALSE, frame)
}

catalogue_answers <- function(fit, new) {
  list(coef = coef(fit), loglik = c(logLik(fit)), fitted = fitted(fit), new = predict(fit, new))
}

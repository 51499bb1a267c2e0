# Methods for the emmeans package, whose means are those of the trend.

# nolint start: object_name.

#' @exportS3Method emmeans::recover_data
recover_data.gp_fit <- function(object, data = NULL, ...) {
  fit <- open_fit(object)
  formula <- fit$recipe$formula
  formula[[3]] <- fit$recipe$trend[[2]]
  trend <- stats::delete.response(stats::terms(formula))
  constants <- setdiff(variable_names(formula[[3]]), names(fit$data))
  emmeans::recover_data(call("gp_fit", formula), trend, NULL, data %||% fit$data, constants, ...)
}

#' @exportS3Method emmeans::emm_basis
emm_basis.gp_fit <- function(object, trms, xlev, grid, ...) {
  fit <- open_fit(object)
  rows <- with_first_row(fit, grid, setdiff(reader_of(fit)$needed, names(grid)))
  law <- response_law(fit)
  misc <- link_labels(family.gp_fit(fit), law$link)
  accurate <- law$accurate()
  if (!is.null(responses_of(fit$model))) misc$ylevs <- list(response = responses_of(fit$model))
  list(
    X = every_cell(fit, read_new_data(fit, rows))$trend, bhat = as.double(accurate$beta),
    nbasis = matrix(NA), V = vcov.gp_fit(accurate, "trend"), dffun = function(k, dfargs) Inf,
    dfargs = list(), misc = misc
  )
}

# nolint end

# emmeans knows R's own links by name, and is given a user's as functions.
link_labels <- function(family, link) {
  if (family$link != "custom") {
    return(emmeans::.std.link.labels(family, list()))
  }
  slope <- function(eta) {
    step <- tolerances$parameter_step * (1 + abs(eta))
    (link$from(eta + step) - link$from(eta - step)) / (2 * step)
  }
  list(inv.lbl = "response", tran = list(
    linkfun = link$to, linkinv = link$from, mu.eta = slope, valideta = function(eta) TRUE,
    name = "link"
  ))
}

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
  misc <- emmeans::.std.link.labels(family.gp_fit(fit), list())
  if (!is.null(responses_of(fit$model))) misc$ylevs <- list(response = responses_of(fit$model))
  list(
    X = every_cell(fit, read_new_data(fit, rows))$trend, bhat = as.double(fit$beta),
    nbasis = matrix(NA), V = vcov.gp_fit(fit, "trend"), dffun = function(k, dfargs) Inf,
    dfargs = list(), misc = misc
  )
}

# nolint end

# Methods for the emmeans package, whose means are those of the trend.

# nolint start: object_name.

#' @exportS3Method emmeans::recover_data
recover_data.gp_fit <- function(object, data = NULL, ...) {
  fit <- open_fit(object)
  variables <- variables_of(fit$recipe$terms)
  trend <- fit$recipe$trend
  at <- positions_among(variables_of(trend), variables)
  attr(trend, "predvars") <- attr(fit$recipe$terms, "predvars")[c(1, at + 1)]
  environment(trend) <- with_sphere(environment(fit$recipe$terms))
  formula <- fit$recipe$formula
  formula[[3]] <- trend[[2]]
  constants <- setdiff(variable_names(formula[[3]]), names(fit$data))
  found <- emmeans::recover_data(
    call("gp_fit", formula), trend, NULL, data %||% fit$data, constants, ...
  )
  weights <- if (is.null(data)) given_weights(fit)
  if (is.data.frame(found) && nrow(found) == length(weights)) found[["(weights)"]] <- weights
  found
}

#' @exportS3Method emmeans::emm_basis
emm_basis.gp_fit <- function(object, trms, xlev, grid, vcov. = NULL, ...) {
  fit <- open_fit(object)
  rows <- with_first_row(fit, grid, setdiff(reader_of(fit)$needed, names(grid)))
  law <- response_law(fit)
  if (!is.null(law$categories) || any(vapply(fit$model$inputs$effects, is_smooth, NA))) {
    bad_argument("emmeans cannot be used with gp_ordinal() or a smooth in `trend`. Use predict().")
  }
  misc <- link_labels(family.gp_fit(fit), law$link)
  accurate <- law$accurate()
  if (!is.null(responses_of(fit$model))) misc$ylevs <- list(response = responses_of(fit$model))
  # emmeans finds for itself which means are estimable.
  design <- suppressWarnings(read_new_data(fit, rows), classes = "gpugp_not_estimable")
  design$trend <- design$whole_trend %||% design$trend
  covariance <- given_covariance(fit, vcov. %||% vcov.gp_fit(accurate, "trend"))
  list(
    X = every_cell(fit, design)$trend, bhat = as.double(whole_beta(accurate)),
    nbasis = null_basis(fit), V = covariance, dffun = function(k, dfargs) Inf, dfargs = list(),
    misc = misc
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

# The part for the trend's estimates, of a matrix or of what a function gives.
given_covariance <- function(fit, given) {
  given <- as.matrix(if (is.function(given)) given(fit) else given)
  is_trend <- is_among(fit, "trend")
  for (present in list(TRUE, is_estimated(fit), is_trend, is_trend & is_estimated(fit))) {
    own <- (is_trend & is_estimated(fit))[present]
    if (all(dim(given) == length(own))) {
      return(given[own, own, drop = FALSE])
    }
  }
  bad_argument(
    "`vcov.` is ", describe_shape(dim(given)), ", but it must have a row and a column for each ",
    "coefficient, or for each of the trend's."
  )
}

# Orthonormal directions of the coefficients in which the data say nothing, or NA.
null_basis <- function(fit) {
  aliases <- fit$recipe$aliases
  if (is.null(aliases)) {
    return(matrix(NA))
  }
  basis <- matrix(0, length(aliases$kept), sum(!aliases$kept))
  basis[aliases$kept, ] <- aliases$combination
  basis[!aliases$kept, ] <- -diag(ncol(basis))
  kronecker(diag(max(length(responses_of(fit$model)), 1)), qr.Q(qr(basis)))
}

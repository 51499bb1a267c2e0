#' Large data: Vecchia's approximation and clusters
#'
#' With `method = "vecchia"`, [gp_loglik()], [gp_objective()] and [gp_fit()] put the points in an
#' order, and condition each on its nearest earlier neighbours instead of on all earlier points.
#' Time and memory then grow in proportion to the rows. It is never chosen for you.
#'
#' @section Arguments:
#' * `method`: `"exact"`, the default, or `"vecchia"`.
#' * `neighbours`: how many; 30 by default, and at most 2,000. It may also be a matrix in the form
#'   of 'GpGp': row `i` holds `i`, and then earlier rows or `NA`.
#' * `ordering`: `"maxmin"`, the default, goes from coarse to fine, in an approximation of the
#'   max-min order. `"random"` is a fixed shuffle, which uses none of R's random numbers. `"none"`
#'   keeps the rows' own order.
#' * `cluster`: a cluster of the 'parallel' package, with gpugp installed on every worker.
#'
#' @section Neighbours:
#' They are nearest after each input is divided by its shortest length scale. An objective finds
#' them once, at its start. [gp_fit()] finds them again, up to three times, while its estimates
#' change a ratio of length scales by more than half. So its log likelihood can differ a little from
#' that of [gp_loglik()] at the same parameters.
#'
#' @section Using a fit:
#' [predict()][predict.gp_fit] conditions each new point on twice as many summaries of the data as
#' there are `neighbours`: single rows nearby, and averages of ever more rows further away. So noise
#' is averaged out as by the exact method, and no row's answer depends on which others are asked
#' for. A first prediction builds the summaries, and later ones reuse them.
#'
#' [simulate()][simulate.gp_fit] draws about that mean, one point after another. The `cov` of
#' [gp_posterior()] has the correlations of such draws, and its `gradient` is the slope between the
#' small steps that a prediction takes where its summaries change.
#'
#' `fitted()`, `residuals()` and [gp_loo()] use the inverse covariance of the approximation, so
#' fitted values differ from predictions at the same rows. [gp_add()] solves afresh.
#'
#' A `family` needs the exact method. Random effects reach further than a point's neighbours do, so
#' with them the trend's standard errors can be much too small.
#'
#' @section Clusters:
#' Each worker gets a share of the rows once. An evaluation then sends parameters, and gets back a
#' few sums. Workers take the GPUs of their host in turn, unless [gpu_use()] or `GPUGP_DEVICE` has
#' chosen for them. With the exact method, [gp_fit()] spreads its `starts` over the workers instead.
#'
#' If a worker dies, the error has the class `gpugp_worker_failed`, and its `parameters` will do as
#' `starts`. They are the best so far, or with the exact method the first start. Make a new cluster
#' after that, or after an interrupt. A fit does not keep its cluster, and an objective that has
#' been saved works without it.
#'
#' @seealso `vignette("large-data", package = "gpugp")`
#' @examples
#' fit <- gp_fit(depth ~ sphere(long, lat), quakes, cov_exponential(),
#'   method = "vecchia", neighbours = 10
#' )
#' fit
#' predict(fit, data.frame(long = 180, lat = -20), se.fit = TRUE)
#' @name gp_vecchia
NULL

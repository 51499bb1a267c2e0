#' Large data: Vecchia's approximation and clusters
#'
#' With `method = "vecchia"`, [gp_loglik()], [gp_objective()] and [gp_fit()] put the points in an
#' order, and condition each on its nearest earlier neighbours instead of on all earlier points.
#' Time and memory then grow in proportion to the rows. It is never chosen for you.
#'
#' @section Arguments:
#' * `method`: `"exact"`, the default; [`"dense"`][gp_structure]; or `"vecchia"`.
#' * `neighbours`: how many; 30 by default, and at most 2,000. It may also be a matrix in the form
#'   of 'GpGp': row `i` holds `i`, and then earlier rows or `NA`.
#' * `ordering`: `"maxmin"`, the default, goes from coarse to fine, in an approximation of the
#'   max-min order. `"random"` is a fixed shuffle, which uses none of R's random numbers. `"none"`
#'   keeps the rows' own order.
#' * `latent`: whether to approximate the process alone, and add the noise exactly. By default, with
#'   a `family` or `random` effects, and where the check below calls for it.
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
#' for. A point in a gap of the data gets four times as many, which takes longer. A first prediction
#' builds the summaries, and later ones reuse them until [gp_release()].
#'
#' [simulate()][simulate.gp_fit] draws about that mean, one point after another. The `cov` of
#' [gp_posterior()] has the correlations of such draws, and its `gradient` is the slope between the
#' small steps that a prediction takes where its summaries change.
#'
#' `fitted()` is the prediction at the fit's own rows. [gp_loo()] uses the inverse covariance of the
#' approximation, and [gp_add()] solves afresh.
#'
#' Where the parts of a sum see different inputs, `type = "terms"` solves the model again: exactly
#' if that is quick, and otherwise with neighbours for each part. A term then depends on its own
#' inputs alone, and the terms add up to the prediction only as nearly as that is to the exact one.
#' Without the exact solve, their standard errors are uncertain by about 4%.
#'
#' @section Noise, families and random effects:
#' A few noisy neighbours say little of a point, and none says what its group shares. With
#' `latent = TRUE` the neighbours are those of the process itself, which has no noise. The noise or
#' the [family][gp_families], and any [random effects][gp_models], are added exactly. This stays
#' near the exact method however noisy the data are, but each evaluation takes much longer.
#'
#' Its solves are iterative, in double precision, and on one device. One that does not converge
#' gives the warning `gpugp_solve_not_converged`. The determinant is estimated from fixed probes: a
#' result is the same on every call, and uses none of R's random numbers, but the gradient is not
#' exactly the slope of the value. So `optim()` may report a failed line search at the top. With
#' more than 512 levels of random effects, their share of a standard error is uncertain by about 3%.
#' A family's cavities come from kriging, so its answers are as good as the neighbours are: near the
#' exact ones in two or three dimensions, and out by 0.1 in a probability in eight.
#'
#' @section The check:
#' Every fit is compared with the exact method on two subsets of 1,000 rows, one compact and one
#' spread out. [summary()][summary.gp_fit] shows the larger gap between the log likelihoods, and the
#' least ratio of the trend's standard errors to their true size. Rounding errors do not count, and
#' errors that show only in more rows than that can pass.
#'
#' With a ratio below 0.93, or a gap above 0.8 (rising to 4 at 100,000 rows), a fit improves itself.
#' It is made again in the cheapest way that passes, and says so when it is printed:
#'
#' * with `latent = TRUE`;
#' * with neighbours that are chosen for what they add to each other, and not for being nearest;
#' * with twice the neighbours;
#' * or by the exact method, where that costs less, or little and nothing else passes.
#'
#' It changes only what you left out: `latent = FALSE` and a `neighbours` matrix are final, and a
#' number of `neighbours` leaves only `latent` open. [gp_loglik()], and [gp_objective()] at its
#' start, do the same for a Gaussian response if you give none of `neighbours`, `ordering` and
#' `latent`.
#'
#' If the gap is still above both 2 and 0.005 for each row, or the ratio below 0.8, a fit gives the
#' warning `gpugp_poor_approximation`, with what to try.
#'
#' @section Clusters:
#' Each worker gets a share of the rows once. An evaluation then sends parameters, and gets back a
#' few sums. Workers take the GPUs of their host in turn, unless [gpu_use()] or `GPUGP_DEVICE` has
#' chosen for them. With the exact method or `latent`, [gp_fit()] spreads its `starts` over the
#' workers instead.
#'
#' [predict()][predict.gp_fit] takes a `cluster` too, and sends every worker all the observations
#' and a share of the new rows. Draws and [gp_posterior()] are joint, and cannot be split.
#'
#' If a worker dies, the error has the class `gpugp_worker_failed`, and its `parameters` will do as
#' `starts`. They are the best so far, or with the exact method the first start. Make a new cluster
#' after that, or after an interrupt. A fit does not keep its cluster, and an objective that has
#' been saved works without it.
#'
#' @seealso `vignette("large-data", package = "gpugp")`
#' @examples
#' fit <- gp_fit(depth ~ sphere(long, lat), quakes, cov_exponential(), method = "vecchia")
#' summary(fit)
#' predict(fit, data.frame(long = 180, lat = -20), se.fit = TRUE)
#' @name gp_vecchia
NULL

#' Predict from a Gaussian process
#'
#' Gives the posterior mean, which is the universal kriging predictor, in the shapes of
#' [stats::predict.lm()]. Standard errors are those of the latent function. They include the
#' uncertainty of the trend, and take the covariance's parameters as known.
#'
#' Limits also include the uncertainty of the estimated parameters, so they are wider than the
#' standard errors suggest, and need not be symmetric. They are those of a mixture of predictions,
#' at fixed points of the parameters' posterior under the priors of [gp_sample()]. Up to 200 rows
#' that posterior is sampled, and beyond it is taken as normal, which costs a gradient and two
#' predictions for each parameter. Where the data would move the limits by under 1%, or with over 40
#' parameters, the parameters are taken as known.
#'
#' For a [family][gp_families], `"response"` is the posterior mean of the response's mean, and
#' `"link"` that of the linear predictor. Confidence limits are their posterior quantiles, and
#' prediction limits are quantiles of a new observation. Far from the data, or from any row that
#' tells much, a mean count can truly be huge; `type = "median"` gives the typical one. Limits for
#' terms and for polygons are those of a normal.
#'
#' Work goes in batches, so device memory does not grow with `newdata`. Means need no Cholesky
#' factor. Standard errors reuse the fit's, or rebuild it if it has been dropped. [gp_vecchia] says
#' how that approximation predicts. A long prediction can be interrupted, and in an interactive
#' session shows its progress.
#'
#' @param object A fit from [gp_fit()].
#' @param newdata A data frame, or a [raster][gp_total]; by default, the training rows. Rows with
#'   missing values give `NA`.
#' @param coordinates For a raster, the names of the variables that its cells' x and y are.
#' @param se.fit Whether to return standard errors.
#' @param interval `"none"`, `"confidence"` for the latent function, or `"prediction"` for a new
#'   observation, which adds the noise and any known error.
#' @param level The intervals' coverage.
#' @param type `"response"`; `"link"` for the linear predictor of a [family][gp_families];
#'   `"median"`, which is `"response"` with the posterior median in place of the mean; `"mean"`,
#'   which differs from `"response"` only for [ordered levels][gp_responses]; or `"terms"` for a
#'   column each for the trend and every additive part of the covariance, which add up to the linear
#'   predictor.
#' @param known_sd,weights The new rows' known errors and weights, looked up in `newdata` first. By
#'   default the fit's own are evaluated there. For a binomial response the weights are the trials.
#' @param random With `FALSE`, the [random effects][gp_models] are left out.
#' @param block_points How many points stand for each polygon of `newdata`; see [gp_spatial].
#' @param cluster For a fit by [Vecchia's approximation][gp_vecchia], a cluster of the 'parallel'
#'   package whose workers share the rows. The answer is the same. An exact fit refuses it.
#' @param parameters With `"known"`, limits take the estimated parameters as they are.
#' @param ... Must be empty.
#' @return A vector, or with an `interval` a matrix of `fit`, `lwr` and `upr`. With `se.fit`, a list
#'   of that `fit`, `se.fit`, `df` (infinite) and `residual.scale` (the noise's standard deviation).
#'   For terms or several responses these are matrices, and intervals come as `lwr` and `upr` in the
#'   list. For both they are arrays, with a layer for each response.
#' @examples
#' fit <- gp_fit(log(Ozone) ~ Temp + Wind, airquality)
#' days <- data.frame(Temp = c(65, 90), Wind = 10)
#' predict(fit, days, se.fit = TRUE)
#' exp(predict(fit, days, interval = "prediction"))
#' predict(fit, days, type = "terms")
#' @export
predict.gp_fit <- function(object, newdata = NULL, se.fit = FALSE, # nolint: object_name.
                           interval = "none", level = 0.95, type = "response", ...,
                           known_sd = NULL, weights = NULL, random = TRUE, block_points = 400,
                           cluster = NULL, parameters = "uncertain", coordinates = NULL) {
  check_no_dots(...)
  fit <- open_fit(object)
  if (is_raster(newdata)) {
    return(predicted_raster(fit, newdata, coordinates, match.call(), parent.frame()))
  }
  if (!is.null(check_cluster(cluster))) {
    solver <- solver_of(fit)
    on.exit(lend_cluster(solver, NULL))
    lend_cluster(solver, cluster)
  }
  is_known <- check_choice(parameters, "parameters", c("uncertain", "known")) == "known"
  by_row <- list(known_sd = substitute(known_sd), weights = substitute(weights))
  predicted(
    fit, newdata, se.fit, interval, level, type, by_row, parent.frame(), random, block_points,
    if (!is_known) parameter_spread
  )
}

# `spread_of(fit, share)` is as parameter_spread(). It serves the limits alone, unless it
# `is_for_all` of the answer.
predicted <- function(fit, newdata, with_errors, interval, level, type, by_row, frame, random,
                      block_points, spread_of, is_for_all = FALSE) {
  law <- response_law(fit)
  interval <- check_choice(interval, "interval", c("none", "confidence", "prediction"))
  type <- check_choice(type, "type", c("response", "terms", "link", "median", "mean"))
  tails <- (1 + c(lwr = -1, upr = 1) * check_level(level)) / 2
  wants_spread <- check_flag(with_errors, "se.fit") || interval != "none"
  has_noise <- interval == "prediction"
  newdata <- with_stand_ins(fit, newdata, random, has_noise)
  design <- design_for(fit, newdata, block_points, random)
  check_prediction(design, law, type, interval, wants_spread)
  if (has_noise) design <- with_new_noise(fit, design, newdata, by_row, frame)

  complete <- is_complete(design)
  cells <- every_cell(fit, design_rows(design, complete))
  wanted <- c(if (wants_spread) "variance", if (interval != "none") "quantiles")
  answer <- function(fit) answer_at(fit, cells, type, wanted, has_noise)
  found <- answer(fit)
  spread <- if (!is.null(spread_of) && (is_for_all || interval != "none") && any(complete)) {
    spread_of(fit, found$share)
  }
  mixture <- answers_over(fit, spread, answer, found)
  if (is_for_all) found <- mixed_moments(mixture$parts, mixture$shares)
  result <- c(list(fit = found$fit), if (wants_spread) list(se.fit = sqrt(found$fit_variance)))
  if (interval != "none") {
    result <- c(result, lapply(tails, mixed_limit, mixture$parts, mixture$shares))
  }
  result <- lapply(result, function(values) {
    every_row <- by_response(fit, values, complete, design$rows)
    stats::napredict(if (is.null(newdata)) fit$na.action, every_row)
  })
  in_shapes_of_lm(result, with_errors, type == "terms", law$scale)
}

check_prediction <- function(design, law, type, interval, wants_spread) {
  has_noise <- interval == "prediction"
  link <- link_for(law, type)
  if (type == "response" && !is.null(law$categories)) {
    refuse_for_blocks(design, TRUE, "chances of levels. Use type = \"mean\"")
    if (interval != "none") {
      bad_argument("the levels' chances have no limits. Use type = \"mean\" or \"link\".")
    }
  }
  if (has_noise && type %in% c("link", "terms") && !isTRUE(law$is_normal)) {
    bad_argument("for this family, interval = \"prediction\" needs type = \"response\".")
  }
  refuse_for_blocks(design, has_noise, "noise. Use interval = \"confidence\"")
  refuse_for_blocks(design, type == "terms", "terms")
  refuse_for_blocks(
    design, (wants_spread || type == "median") && !is_identity(link),
    "closed form for its error or median on this scale. Use simulate(), or type = \"link\""
  )
}

# The `marginals` of the linear predictor, and the `fit` and `fit_variance` on the link's own scale.
# Terms, and the linear predictor's mean over a polygon, are taken as normal.
predicted_marginals <- function(fit, law, cells, link, type, wanted) {
  is_plain <- is_identity(link)
  if (type == "response" && !is.null(law$categories)) {
    return(law$level_chances(law$marginals(cells, "quantiles"), length(wanted) > 0))
  }
  if (!is.null(cells$blocks) && !is_plain) {
    fine <- points_of_blocks(cells)
    return(list(fit = drop(fine$means(law$marginals(fine, "response")$response_mean))))
  }
  marginals <- if (type == "terms" || !is.null(cells$blocks)) {
    moments <- if (type == "terms") term_moments else predictor_moments
    moments(fit, cells, length(wanted) > 0)[c("mean", "variance")]
  } else {
    needs_response <- !is_plain && (type != "median" || length(wanted) > 0)
    law$marginals(
      cells, union(wanted, c("response", "quantiles")[c(needs_response, type == "median")])
    )
  }
  found <- marginals[paste0(if (!is_plain) "response_", c("mean", "variance"))]
  list(
    fit = if (type == "median") link$from(marginal_quantiles(marginals, 0)) else found[[1]],
    fit_variance = found[[2]], marginals = marginals
  )
}

# Limits stand beside the fit if that is a vector, and otherwise in the list.
in_shapes_of_lm <- function(result, with_errors, by_term, scale) {
  if (by_term) attr(result$fit, "constant") <- 0
  if (is.null(dim(result$fit)) && !is.null(result$lwr)) {
    result <- list(fit = do.call(cbind, result[c("fit", "lwr", "upr")]), se.fit = result$se.fit)
  }
  is_list <- with_errors || !is.null(result$lwr)
  if (is_list) c(result, list(df = Inf, residual.scale = scale)) else result$fit
}

check_level <- function(level, name = "level") {
  level <- unname(check_numeric(level, name, 1))
  check_each(level, level > 0 & level < 1, name, "between 0 and 1")
}

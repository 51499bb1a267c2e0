#' Predict from a Gaussian process
#'
#' Gives the posterior mean, which is the universal kriging predictor, in the shapes of
#' [stats::predict.lm()]. Standard errors are those of the latent function. They include the
#' uncertainty of the trend, and take the covariance's parameters as known.
#'
#' Work goes in batches, so device memory does not grow with `newdata`. Means need no Cholesky
#' factor. Standard errors reuse the fit's, or rebuild it if it has been dropped.
#'
#' @param object A fit from [gp_fit()].
#' @param newdata A data frame; by default, the training rows. Rows with missing values give `NA`.
#' @param se.fit Whether to return standard errors.
#' @param interval `"none"`, `"confidence"` for the latent function, or `"prediction"` for a new
#'   observation, which adds the noise and any known error.
#' @param level The intervals' coverage.
#' @param type `"response"`, or `"terms"` for a column each for the trend and every additive part of
#'   the covariance. The columns add up to the response.
#' @param known_sd The new rows' known errors, looked up in `newdata` first. By default the fit's
#'   own `known_sd` is evaluated there.
#' @param ... Must be empty.
#' @return A vector, or with an `interval` a matrix of `fit`, `lwr` and `upr`. With `se.fit`, a list
#'   of that `fit`, `se.fit`, `df` (infinite) and `residual.scale` (the noise's standard deviation).
#'   For terms these are matrices, and intervals come as `lwr` and `upr` in the list.
#' @examples
#' fit <- gp_fit(log(Ozone) ~ Temp + Wind, airquality)
#' days <- data.frame(Temp = c(65, 90), Wind = 10)
#' predict(fit, days, se.fit = TRUE)
#' exp(predict(fit, days, interval = "prediction"))
#' predict(fit, days, type = "terms")
#' @export
predict.gp_fit <- function(object, newdata = NULL, se.fit = FALSE, # nolint: object_name.
                           interval = "none", level = 0.95, type = "response", ...,
                           known_sd = NULL) {
  check_no_dots(...)
  fit <- open_fit(object)
  interval <- check_choice(interval, "interval", c("none", "confidence", "prediction"))
  by_term <- check_choice(type, "type", c("response", "terms")) == "terms"
  quantile <- stats::qnorm((1 + check_level(level)) / 2)
  wants_variance <- check_flag(se.fit, "se.fit") || interval != "none"
  design <- design_for(fit, newdata)
  complete <- is_complete(design)
  noise <- 0
  if (interval == "prediction") {
    known <- known_sd_for(fit, newdata, substitute(known_sd), parent.frame(), length(complete))
    noise <- sigma.gp_fit(fit)^2 + known^2
  }

  find_moments <- if (by_term) term_moments else latent_moments
  moments <- find_moments(fit, design_rows(design, complete), wants_variance)
  every_row <- function(values) with_gaps(values, complete, design$rows)
  padded <- function(values) stats::napredict(if (is.null(newdata)) fit$na.action, values)
  mean <- every_row(moments$mean)
  result <- list(fit = padded(mean))
  if (wants_variance) {
    variance <- every_row(moments$variance)
    result$se.fit <- padded(sqrt(variance))
  }
  if (interval != "none") {
    reach <- quantile * sqrt(variance + noise)
    limits <- list(lwr = padded(mean - reach), upr = padded(mean + reach))
    if (by_term) result <- c(result, limits) else result$fit <- do.call(cbind, c(result[1], limits))
  }
  if (by_term) attr(result$fit, "constant") <- 0
  if (!se.fit && !(by_term && wants_variance)) {
    return(result$fit)
  }
  c(result, list(df = Inf, residual.scale = sigma.gp_fit(fit)))
}

check_level <- function(level, name = "level") {
  level <- unname(check_numeric(level, name, 1))
  check_each(level, level > 0 & level < 1, name, "between 0 and 1")
}

# The known errors of `newdata`, or of the training rows. `expression` is the user's own, or NULL.
known_sd_for <- function(fit, newdata, expression, env, size) {
  columns <- if (is.null(newdata)) fit$data else as_data(newdata, "newdata")
  given <- evaluate_in(expression, columns, env, "newdata")
  if (is.null(newdata) && is.null(given)) {
    return(rep_len(fit$model$known_sd, size))
  }
  new_known_sd(fit$recipe, columns, given, size)
}

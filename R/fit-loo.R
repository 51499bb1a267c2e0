#' Leave-one-out predictions
#'
#' Predicts each observation from all the others, in closed form and at the cost of about one
#' factorisation. The trend is estimated anew each time, and the covariance's parameters are not.
#'
#' @param fit A fit from [gp_fit()].
#' @return A data frame of `mean` and `sd`, which includes the noise and any known error. Both are
#'   `NA` for a row without which the trend cannot be estimated.
#' @examples
#' fit <- gp_fit(dist ~ speed, cars)
#' loo <- gp_loo(fit)
#' sqrt(mean((cars$dist - loo$mean)^2))
#' @export
gp_loo <- function(fit) {
  loo <- loo_moments(check_fit(fit))
  as.data.frame(stats::napredict(fit$na.action, cbind(mean = loo$mean, sd = loo$sd)))
}

loo_moments <- function(fit) {
  precision <- loo_precision(fit)
  list(mean = observed(fit) - fit$weights / precision, sd = 1 / sqrt(precision))
}

# The diagonal of inverse(K), less what estimating the trend takes from it.
loo_precision <- function(fit) {
  model <- fit$model
  if (is.null(model$loo_precision)) {
    # The factor is inverted where it lies, since there may be no room for two.
    whole <- model$precision_diagonal %||%
      with_room(model, function() native_precision_diagonal(factored_engine(fit)))
    left <- whole - rowSums(fit$trend_weights^2)
    leverage <- rowSums(model$basis$data[, seq_along(fit$beta), drop = FALSE]^2)
    model$loo_precision <- replace(left, leverage > 1 - 1e-10 | left <= 0, NA)
  }
  model$loo_precision
}

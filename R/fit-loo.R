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
  fit <- open_fit(fit)
  loo <- loo_moments(fit)
  as.data.frame(stats::napredict(fit$na.action, cbind(mean = loo$mean, sd = loo$sd)))
}

loo_moments <- function(fit) {
  precision <- loo_precision(fit)
  list(mean = observed(fit) - fit$weights / precision, sd = 1 / sqrt(precision))
}

# The diagonal of inverse(K), less what estimating the trend takes from it.
loo_precision <- function(fit) {
  cached(fit, "loo_precision", function() {
    whole <- fit$precision_diagonal %||% ask_solver(fit, function(solver, posterior) {
      solver_precision_diagonal(solver, posterior$system)
    })
    left <- whole - rowSums(fit$trend_weights^2)
    leverage <- rowSums(fit$model$basis$data[, seq_along(fit$beta), drop = FALSE]^2)
    replace(left, leverage > 1 - 1e-10 | left <= 0, NA)
  })
}

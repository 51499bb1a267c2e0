#' A first-order autoregression
#'
#' `sigma^2 * correlation^lag`, where the lag is the difference in one input of whole numbers, such
#' as years or dates. Steps may be missing or repeated. `sigma` is the series' own standard
#' deviation, not that of its innovations.
#'
#' With a positive correlation this is [cov_exponential()] with the length scale
#' `-1 / log(correlation)`, which unlike this takes [linear time][gp_structure] on one long series.
#'
#' @inheritParams covariances
#' @param sigma The standard deviation. For this and `correlation`, `NULL` means "start from the
#'   data".
#' @param correlation Between -1 and 1.
#' @param columns The number or name of its input.
#' @return An object of class `gp_covariance`.
#' @examples
#' levels <- data.frame(year = 1875:1972, feet = c(LakeHuron))
#' gp_fit(feet ~ year, levels, cov_ar1(), noise_sd = 0)
#' @export
cov_ar1 <- function(sigma = NULL, correlation = NULL, columns = NULL, ..., fixed = NULL,
                    name = NULL) {
  unscaled_covariance("ar1", environment(), ...)
}

bind_lag_leaf <- function(leaf, column, inputs) {
  if (length(column) != 1 || isTRUE(inputs$levels[column] > 0)) {
    bad_argument(
      "cov_", leaf$family, "() needs one column of whole numbers, but it sees ",
      if (length(column) == 1) "a factor" else paste(length(column), "columns"),
      ". Name one in `columns`."
    )
  }
  list(leaf = leaf, column = column, scale = NA_integer_)
}

check_whole_lags <- function(plan, model) {
  for (column in plan$column[entry_trait(plan, "scale") == "lag"]) {
    values <- model$points[, column]
    for (value in values[abs(values - round(values)) > 1e-6]) {
      label <- model$inputs$labels[model$inputs$term[[column]]] %||% paste("column", column)
      bad_argument(
        backquote(label), " has the value ", value, ", but cov_ar1() needs whole numbers. For any ",
        "others, use cov_exponential()."
      )
    }
  }
}

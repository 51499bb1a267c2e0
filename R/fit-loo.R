#' Leave-one-out predictions
#'
#' Predicts each observation from all the others, in closed form and at the cost of about one
#' factorisation. The trend is estimated anew each time, and the covariance's parameters are not.
#' For a [family][gp_families], the row is taken out of the posterior's approximation, and the
#' other rows' parts in that stay as they are.
#'
#' @param fit A fit from [gp_fit()].
#' @return A data frame of `mean` and `sd`, which includes the noise and any known error, and
#'   `log_score`: the logarithm of the row's own chance or density, where higher is better. All are
#'   `NA` for a row without which the trend cannot be estimated. A family adds `link` and `link_sd`,
#'   those of the linear predictor. With several responses they are matrices, and the row's other
#'   responses stay in.
#' @seealso [gp_cv()], which leaves out many rows at a time.
#' @examples
#' fit <- gp_fit(dist ~ speed, cars)
#' loo <- gp_loo(fit)
#' sqrt(mean((cars$dist - loo$mean)^2))
#' @export
gp_loo <- function(fit) UseMethod("gp_loo")

#' @export
gp_loo.default <- function(fit) {
  fit <- open_fit(fit)
  law <- response_law(fit)
  marginals <- law$left_out()
  table_by_row(
    fit, c(law$predictive(marginals), list(log_score = scored(fit, law$log_score(marginals))))
  )
}

# A row of no weight has no noise that could be scored.
scored <- function(fit, scores) replace(scores, which(fit$model$by_row$weights == 0), NA)

# A data frame over the data's rows, from columns over the model's.
table_by_row <- function(fit, columns) {
  columns <- lapply(
    columns, function(values) stats::napredict(fit$na.action, by_data_row(fit, values))
  )
  names <- rownames(as.matrix(columns[[1]]))
  bare <- lapply(columns, without_row_names)
  `row.names<-`(with_rows_of(bare, length(names)), names)
}

without_row_names <- function(x) if (is.matrix(x)) `rownames<-`(x, NULL) else unname(x)

left_out_residuals <- function(fit, type) {
  law <- response_law(fit)
  y <- observed(fit)
  if (type != "quantile") {
    marginals <- law$left_out()
    predicted <- law$predictive(marginals)
    scale <- if (type == "loo") 1 else finite_spread(law, marginals, predicted$sd)
    return((y - predicted$mean) / scale)
  }
  chances <- law$chances(law$left_out())
  shares <- (seq_along(y) * (sqrt(5) - 1) / 2) %% 1
  places <- chances$below + shares * (chances$up_to - chances$below)
  chances$normal %||% stats::qnorm(pmin.int(pmax.int(places, 1e-15), 1 - 1e-15))
}

# Where the standard deviation is infinite, as for Student's t with few degrees of freedom, it is
# half the width of the interval that would hold one on each side for a normal.
finite_spread <- function(law, marginals, sd) {
  rows <- which(sd == Inf)
  if (length(rows) > 0 && !isTRUE(law$lacks_cdf)) {
    ends <- lapply(stats::pnorm(c(-1, 1)), law$quantile, marginal_rows(marginals, rows))
    sd[rows] <- (ends[[2]] - ends[[1]]) / 2
  }
  sd
}

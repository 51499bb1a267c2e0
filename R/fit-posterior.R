#' The posterior at new points, with its gradients
#'
#' Gives the latent function's joint distribution as ordinary R objects, for acquisition functions,
#' sensitivity analysis and the like. As in [predict()][predict.gp_fit], it includes the uncertainty
#' of the trend and not the noise. For a [family][gp_families] these are the moments of the linear
#' predictor, which need not be normal. Several responses come one after another, each with all the
#' rows.
#'
#' The process is differentiated exactly. Transformations in the formulas, such as `log(x)` or
#' `poly(x, 3)`, are differentiated numerically, to about eight digits.
#'
#' @param fit A fit from [gp_fit()].
#' @param newdata A data frame; by default, the training rows. One point may also be a plain vector,
#'   such as [optim()] supplies, with an element for each column of the gradients.
#' @param gradient Whether to add derivatives by the variables of `newdata`.
#' @param random With `FALSE`, the [random effects][gp_models] are left out.
#' @param cov Whether to add the covariance matrix, which has a row and column for each new row.
#' @return A list of `mean`, `var` and, unless `cov` is `FALSE`, `cov`. With `gradient`, also
#'   `mean_gradient` and `var_gradient`: matrices with a row for each row of `newdata` and a column
#'   for each numeric variable, in its own units. Dates count in days and times in seconds.
#' @examples
#' fit <- gp_fit(log(Ozone) ~ Temp + log(Wind), airquality)
#' gp_posterior(fit, data.frame(Temp = c(70, 75), Wind = 10), gradient = TRUE)
#' @export
gp_posterior <- function(fit, newdata = NULL, gradient = FALSE, cov = TRUE, random = TRUE) {
  fit <- open_fit(fit)
  gradient <- check_flag(gradient, "gradient")
  cov <- check_flag(cov, "cov")
  if (is.numeric(newdata) && is.null(dim(newdata))) newdata <- row_from_vector(fit, newdata, random)
  newdata <- with_stand_ins(fit, newdata, random)
  whole <- design_for(fit, newdata, random = random)
  complete <- is_complete(whole)
  cells_of <- function(design) every_cell(fit, design_rows(design, complete))
  design <- cells_of(whole)
  responses <- responses_of(fit$model)
  names <- if (is.null(responses)) whole$rows else t(outer(responses, whole$rows, paste, sep = ":"))
  every_row <- function(values) with_gaps(values, rep_len(complete, length(names)), c(names))

  found <- ask_solver(fit, function(solver, posterior) {
    # One point's covariance is its variance.
    is_joint <- cov && nrow(design$points) != 1
    joint <- if (is_joint) list(joint = solver_joint(solver, posterior$system, design$points))
    c(joint, if (gradient) {
      solver_slopes(solver, posterior, design$points)
    } else {
      solver_kriging(solver, posterior, design$points, TRUE)(fit$theta)
    })
  })
  moments <- predictor_moments(fit, design, TRUE, found)
  result <- list(mean = every_row(moments$mean), var = every_row(moments$variance))
  if (cov) {
    joint <- (found$joint %||% 0) + base::tcrossprod(moments$trend_root)
    joint[seq.int(1, by = nrow(joint) + 1, length.out = nrow(joint))] <- moments$variance
    result$cov <- every_row(t(every_row(joint)))
  }
  if (gradient) {
    slopes <- lapply(design_slopes(fit, newdata %||% fit$data, whole), cells_of)
    result <- c(result, lapply(chain_gradients(fit, slopes, found, moments$trend_root), every_row))
  }
  result
}

# From derivatives by the columns of the design to those by the user's variables.
chain_gradients <- function(fit, slopes, found, trend_root) {
  size <- nrow(trend_root)
  mean <- base::matrix(0, size, length(slopes), dimnames = list(NULL, names(slopes)))
  variance <- mean
  for (k in seq_along(slopes)) {
    slope <- slopes[[k]]
    smoothed <- 0 * found$smoothed
    left <- 0
    for (input in base::which(!.colSums(slope$points != 0, size, ncol(slope$points)) %in% 0)) {
      smoothed <- smoothed + found$smoothed_slopes[[input]] * slope$points[, input]
      left <- left + found$left_slopes[, input] * slope$points[, input]
    }
    root <- slope$trend %*% normal_of(fit)$beta_root - smoothed[, -1, drop = FALSE]
    mean[, k] <- trend_mean(fit, slope) + smoothed[, 1]
    variance[, k] <- left + 2 * .rowSums(trend_root * root, size, ncol(root))
  }
  list(mean_gradient = mean, var_gradient = variance)
}

#' The posterior at new points, with its gradients
#'
#' Gives the latent function's joint distribution as ordinary R objects, for acquisition functions,
#' sensitivity analysis and the like. As in [predict()][predict.gp_fit], it includes the uncertainty
#' of the trend and not the noise.
#'
#' The process is differentiated exactly. Transformations in the formulas, such as `log(x)` or
#' `poly(x, 3)`, are differentiated numerically, to about eight digits.
#'
#' @param fit A fit from [gp_fit()].
#' @inheritParams predict.gp_fit
#' @param gradient Whether to add derivatives by the variables of `newdata`.
#' @param cov Whether to add the covariance matrix, which has a row and column for each new row.
#' @return A list of `mean`, `var` and, unless `cov` is `FALSE`, `cov`. With `gradient`, also
#'   `mean_gradient` and `var_gradient`: matrices with a row for each row of `newdata` and a column
#'   for each numeric variable, in its own units. Dates count in days and times in seconds.
#' @examples
#' fit <- gp_fit(log(Ozone) ~ Temp + log(Wind), airquality)
#' gp_posterior(fit, data.frame(Temp = c(70, 75), Wind = 10), gradient = TRUE)
#' @export
gp_posterior <- function(fit, newdata = NULL, gradient = FALSE, cov = TRUE) {
  check_fit(fit)
  gradient <- check_flag(gradient, "gradient")
  cov <- check_flag(cov, "cov")
  whole <- design_for(fit, newdata)
  complete <- is_complete(whole)
  design <- design_rows(whole, complete)
  every_row <- function(values) with_gaps(values, complete, whole$rows)
  if (is_vecchia(fit$model)) {
    return(lapply(vecchia_posterior(fit, design, gradient, cov), every_row))
  }

  left <- process_variance(fit, design$points, inputs = gradient * ncol(design$points))
  moments <- latent_mean(fit, design)
  variance <- left[, 1] + rowSums(moments$trend_root^2)
  result <- list(mean = every_row(moments$mean), var = every_row(variance))
  if (cov) {
    joint <- process_covariance(fit, design$points) + tcrossprod(moments$trend_root)
    diag(joint) <- variance
    result$cov <- every_row(t(every_row(joint)))
  }
  if (gradient) {
    slopes <- lapply(design_slopes(fit, newdata %||% fit$data), design_rows, complete)
    gradients <- chain_gradients(fit, design, slopes, left[, -1, drop = FALSE], moments$trend_root)
    result <- c(result, lapply(gradients, every_row))
  }
  result
}

process_covariance <- function(fit, points) {
  cells <- if (nrow(points) > 0) {
    engine <- factored_engine(fit)
    points <- centred(points, fit$model$centre)
    with_room(fit$model, function() native_conditional_covariance(engine, points))
  }
  matrix(as.double(cells), nrow(points), nrow(points))
}

# From derivatives by the columns of the design to those by the user's variables.
chain_gradients <- function(fit, design, slopes, variance_by_input, trend_root) {
  weights <- cbind(fit$weights, fit$trend_weights)
  smooth_by_input <- lapply(seq_len(ncol(design$points)), function(input) {
    smooth_at(fit, design$points, weights, by_input = input)
  })
  mean <- matrix(0, nrow(design$points), length(slopes), dimnames = list(NULL, names(slopes)))
  variance <- mean
  for (k in seq_along(slopes)) {
    slope <- slopes[[k]]
    smoothed <- Reduce(`+`, lapply(seq_along(smooth_by_input), function(input) {
      smooth_by_input[[input]] * slope$points[, input]
    }))
    root <- slope$trend %*% fit$beta_root - smoothed[, -1, drop = FALSE]
    mean[, k] <- trend_mean(fit, slope) + smoothed[, 1]
    variance[, k] <- rowSums(variance_by_input * slope$points) + 2 * rowSums(trend_root * root)
  }
  list(mean_gradient = mean, var_gradient = variance)
}

# The variables on the right of the formulas that can be moved continuously.
numeric_variables <- function(fit) {
  variables <- variables_of(fit$recipe$terms)[-1]
  frame_names <- names(attr(fit$recipe$terms, "dataClasses"))[seq_along(variables) + 1]
  continuous <- variables[!frame_names %in% names(fit$recipe$levels)]
  kinds <- fit$recipe$kinds
  candidates <- names(kinds)[!kinds %in% c("a factor", "logical")]
  candidates <- Filter(function(name) !is.list(fit$data[[name]]), candidates)
  intersect(unlist(lapply(continuous, variable_names)), candidates)
}

# The derivative of the design by each numeric variable, or each column of one that is a matrix.
design_slopes <- function(fit, newdata) {
  newdata <- as_data(newdata, "newdata")
  slopes <- list()
  for (name in numeric_variables(fit)) {
    labels <- column_labels(fit$data[[name]], name)
    for (column in seq_along(labels)) {
      slopes[[labels[[column]]]] <- design_slope(fit, newdata, name, column)
    }
  }
  slopes
}

column_labels <- function(value, name) {
  if (NCOL(value) > 1) paste0(name, colnames(value) %||% seq_len(ncol(value))) else name
}

design_slope <- function(fit, newdata, name, column) {
  value <- newdata[[name]]
  cells <- function(x) matrix(as.double(x), NROW(x), NCOL(x))[, column]
  here <- cells(value)
  spread <- root_mean_square(cells(fit$data[[name]]) - mean(cells(fit$data[[name]])))
  if (!isTRUE(spread > 0)) spread <- 1
  # Smaller near zero, where logarithms and roots bend, but never lost in the rounding of `here`.
  step <- pmax(1e-5 * pmin(spread, pmax(abs(here), 1e-3 * spread)), 1e-13 * abs(here))
  design_at <- function(at) {
    if (is.matrix(value)) value[, column] <- at else value <- value + (at - here)
    newdata[[name]] <- value
    design <- suppressWarnings(read_new_data(fit, newdata))
    list(at = cells(value), cells = cbind(design$points, design$trend, design$offset))
  }
  centre <- design_at(here)
  # At the edge of a transformation's domain, the difference is one-sided.
  sides <- lapply(c(-1, 1), function(sign) {
    side <- tryCatch(design_at(here + sign * step), gpugp_bad_argument = function(error) centre)
    outside <- is.na(rowSums(side$cells))
    side$at[outside] <- here[outside]
    side$cells[outside, ] <- centre$cells[outside, ]
    side
  })
  slope <- unname(sides[[2]]$cells - sides[[1]]$cells) / (sides[[2]]$at - sides[[1]]$at)
  inputs <- ncol(fit$model$points)
  list(
    points = slope[, seq_len(inputs), drop = FALSE],
    trend = slope[, inputs + seq_along(fit$beta), drop = FALSE], offset = slope[, ncol(slope)]
  )
}

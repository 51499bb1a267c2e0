# Standard errors and intervals for a fit's parameters.

#' @rdname gp_fit-methods
#' @export
vcov.gp_fit <- function(object, which = "all", ..., complete = TRUE) {
  check_no_dots(...)
  fit <- open_fit(object)
  names <- names(coef(fit))
  wanted <- is_among(fit, which) & (check_flag(complete, "complete") | is_estimated(fit))
  is_trend <- is_among(fit, "trend") & is_estimated(fit)
  is_other <- !is_among(fit, "trend")
  result <- matrix(0, length(names), length(names), dimnames = list(names, names))
  law <- response_law(fit)
  if (any(wanted & is_other)) result[is_other, is_other] <- parameter_covariance(fit)
  if (any(wanted & is_trend)) result[is_trend, is_trend] <- law$trend_covariance()
  if (any(wanted & is_trend) && law$moves_trend && !is.na(fit$search$converged)) {
    others <- parameter_covariance(fit)
    others[is.na(others)] <- 0
    shared <- trend_slopes(fit) %*% others
    result[is_trend, is_other] <- shared
    result[is_other, is_trend] <- t(shared)
    result[is_trend, is_trend] <- result[is_trend, is_trend] + tcrossprod(shared, trend_slopes(fit))
  }
  result[!is_estimated(fit), ] <- NA
  result[, !is_estimated(fit)] <- NA
  result[wanted, wanted, drop = FALSE]
}

# A search at the estimates, over those that are not on a bound.
search_at_estimates <- function(fit) {
  space <- fit$space
  space$value <- fit$theta
  space$free <- space$free & is.na(estimates_on_bound(fit))
  new_search(problem_of(fit), space)
}

# The observed information on the unbounded scales, or NA.
information_at_estimates <- function(fit, search) {
  cached(fit, "information", function() {
    tryCatch(observed_information(search), gpugp_not_positive_definite = function(error) NA)
  })
}

# The derivative of the trend's estimate by each free parameter.
trend_slopes <- function(fit) {
  cached(fit, "trend_slopes", function() {
    search <- search_at_estimates(fit)
    on.exit(solver_rest(search$problem$solver))
    slopes <- matrix(0, length(fit$beta), length(fit$theta))
    for (k in seq_along(search$chart$at)) {
      at <- search$chart$at[[k]]
      sides <- lapply(attr(information_at_estimates(fit, search), "sides"), `[[`, k)
      if (length(sides) == 0) {
        sides <- lapply(c(-10, 10) * usual_step(search), function(step) {
          try_evaluation(search$problem, stepped_start(search, k, step))
        })
      }
      change <- (sides[[2]]$beta %||% NA) - (sides[[1]]$beta %||% NA)
      slopes[, at] <- change / (sides[[2]]$theta[[at]] - sides[[1]]$theta[[at]])
    }
    slopes[, fit$space$free, drop = FALSE]
  })
}

# The covariance of the free parameters.
parameter_covariance <- function(fit) {
  cached(fit, "parameter_covariance", function() {
    free <- fit$space$free
    search <- search_at_estimates(fit)
    result <- matrix(NA_real_, length(free), length(free))
    if (length(search$chart$at) > 0) {
      on.exit(solver_rest(search$problem$solver))
      at <- search$chart$at
      information <- information_at_estimates(fit, search)
      result[at, at] <- tcrossprod(chart_slopes(search$chart, fit$theta)) *
        (if (anyNA(information)) NA else invert_information(information))
    }
    result[free, free, drop = FALSE]
  })
}

#' @rdname gp_fit-methods
#' @export
confint.gp_fit <- function(object, parm, level = 0.95, ..., method = "profile") {
  check_no_dots(...)
  is_profiled <- check_choice(method, "method", c("profile", "wald")) == "profile"
  fit <- open_fit(object)
  estimate <- coef(fit)
  at <- seq_along(estimate)
  if (!missing(parm)) {
    at <- if (is.character(parm)) match(parm, names(estimate)) else at[as_variable(parm, "parm")]
    if (anyNA(at)) stop_unknown_parameters("parm", parm[is.na(at)], names(estimate))
  }
  tails <- (1 + c(-1, 1) * check_level(level)) / 2
  scales <- c(fit$space$scale[fit$space$free], rep("identity", length(whole_beta(fit))))[at]
  estimate <- estimate[at]
  errors <- standard_errors(fit, !all(is_among(fit, "trend")[at]))[at]
  errors <- errors / on_scales(estimate, scales, "slope")
  reach <- outer(errors, stats::qnorm(tails))
  limits <- on_scales(on_scales(estimate, scales, "to") + reach, rep(scales, 2), "from")
  # A profile falls from a peak, which given parameters need not be.
  own <- which(at <= sum(fit$space$free) & is_profiled & !is.na(fit$search$converged))
  if (length(own) > 0) limits[own, ] <- profile_limits(fit, at[own], level, errors[own])
  percentages <- format(100 * tails, trim = TRUE, scientific = FALSE, digits = 3)
  dimnames(limits) <- list(names(estimate), paste(percentages, "%"))
  limits
}

# Without `all`, only the trend's, which for a Gaussian fit cost nothing.
standard_errors <- function(fit, all = TRUE) {
  which <- if (all) "all" else "trend"
  errors <- NA_real_ * coef(fit)
  replace(errors, is_among(fit, which), sqrt(diag(vcov.gp_fit(fit, which))))
}

# What a finished fit warns of.

estimates_on_bound <- function(fit) {
  replace(bound_reached(fit$space, fit$theta), is.na(fit$search$converged), NA)
}

warn_of_outcome <- function(fit) {
  if (fit$model$jitter > 0) warn_of_jitter(fit$model$jitter)
  response_law(fit)$warn()
  check <- approximation_check(fit)
  if (isTRUE(check$is_poor)) {
    warn("poor_approximation", "the approximation is poor. ", check_text(check), " ", check$advice)
  }
  if (isFALSE(fit$search$converged)) {
    warn(
      "not_converged", "the search did not converge (", fit$search$message, "). Continue it with ",
      "`starts = gp_parameters(fit)`, raise the limits in `control`, or try a simpler covariance."
    )
  }
  side <- estimates_on_bound(fit)
  if (any(!is.na(side))) {
    at <- which(!is.na(side))
    advice <- unlist(Map(kind_trait, fit$space$kind[at], paste0("if_", side[at])))
    facts <- paste0("`", fit$space$name[at], "` is on its ", side[at], " bound", collapse = ", ")
    warn(
      "on_bound", facts, ". ",
      paste0(unique(advice[!is.na(advice)]), " ", collapse = "", recycle0 = TRUE),
      "`lower` and `upper` move the bounds, and `fixed` holds a parameter."
    )
  }
}

# The result of solver_check().
approximation_check <- function(fit) {
  cached(fit, "check", function() {
    # Any jitter that the check needs is its own affair.
    list(suppressWarnings(ask_solver(fit, solver_check), "gpugp_jitter"))
  })[[1]]
}

check_text <- function(check) {
  paste0(
    "On ", check$rows, " rows, its log likelihood is ", two_decimals(check$gap), " from the exact ",
    "one, and the trend's standard errors are at least ", two_decimals(check$error_ratio),
    " of their true size."
  )
}

# Jitter is a variance added to the diagonal of a matrix that would not factor without it.

# As shares of the largest prior variance.
jitter_levels <- function(model) {
  if (model$settings$precision == "single") 10^(-6:-2) else 10^c(-12, -10, -8, -6, -4)
}

# Moves to the next level, or returns FALSE if there is none.
raise_jitter <- function(model, plan, theta) {
  levels <- jitter_levels(model) * max(prior_variance(plan, theta, model$points)$value)
  higher <- levels[levels > 3 * model$jitter]
  if (length(higher) > 0) model$jitter <- higher[[1]]
  length(higher) > 0
}

# Repeats `work()` with more jitter for as long as it meets a singular matrix.
with_jitter <- function(model, plan, theta, work) {
  repeat {
    result <- tryCatch(work(), gpugp_not_positive_definite = identity)
    if (!inherits(result, "error")) {
      return(result)
    }
    if (!raise_jitter(model, plan, theta)) stop(result)
  }
}

evaluate_with_jitter <- function(model, plan, theta) {
  with_jitter(model, plan, theta, function() evaluate_model(model, plan, theta))
}

warn_of_jitter <- function(jitter) {
  warn(
    "jitter", "the covariance matrix was numerically singular, so jitter of variance ",
    format(jitter, digits = 3), " was added to its diagonal. Some noise, or a rougher covariance, ",
    "avoids that."
  )
}

# Jitter is a variance added to the diagonal of a matrix that would not factor without it.

# As shares of the largest prior variance at the points.
jitter_levels <- function(problem, theta, points = problem$model$points) {
  is_single <- problem$model$settings$precision == "single"
  shares <- if (is_single) 10^(-6:-2) else 10^c(-12, -10, -8, -6, -4)
  shares * max(point_variance(problem$plan, theta, points)$value)
}

# NULL if there is no higher level.
next_jitter <- function(jitter, levels) {
  higher <- levels[which(levels > 3 * jitter & is.finite(levels))]
  if (length(higher) > 0) higher[[1]]
}

# Repeats `work(jitter)` at higher levels for as long as it meets a singular matrix. Gives its
# `result`, and the `jitter` that it took.
with_jitter <- function(jitter, levels, work) {
  repeat {
    result <- tryCatch(work(jitter), gpugp_not_positive_definite = identity)
    if (!inherits(result, "error")) {
      return(list(result = result, jitter = jitter))
    }
    jitter <- next_jitter(jitter, levels) %||% stop(result)
  }
}

jittered <- function(problem, jitter) {
  problem$model$jitter <- jitter
  problem
}

# The same for `work(problem)`, from the model's own jitter on.
with_problem_jitter <- function(problem, theta, work) {
  with_jitter(problem$model$jitter, jitter_levels(problem, theta), function(jitter) {
    work(jittered(problem, jitter))
  })
}

warn_of_jitter <- function(jitter) {
  warn(
    "jitter", "the covariance matrix was numerically singular, so jitter of variance ",
    format(jitter, digits = 3), " was added to its diagonal. Some noise, or a rougher covariance, ",
    "avoids that."
  )
}

# For predictions and draws, which the first three levels do not change to speak of.
warn_of_much_jitter <- function(jitter, levels) if (jitter > levels[[3]]) warn_of_jitter(jitter)

# The reverse rule of gp_loglik(), which is the solver's own gradient.

# Gives gp_loglik()'s frame plain values, and returns those that were tracked. The covariance's
# entry is its tracked parameters, and the attribute "at" says which those are.
untrack_likelihood <- function(frame) {
  tracked <- tracked_arguments(frame)
  list2env(lapply(tracked, value_of), frame)
  if (is_tracked_covariance(frame$covariance)) {
    parts <- covariance_parts(frame$covariance)
    frame$covariance <- freeing_tracked(parts)$covariance
    tracked <- structure(c(tracked, list(covariance = parts$values)), at = parts$at)
  }
  if (length(tracked) > 0 && !isFALSE(frame$gradient)) {
    stop_untrackable("`gradient = TRUE`", "here. Leave it out", advise = FALSE)
  }
  tracked
}

# The tape takes over the solver, so that the sweep back finds the factor there.
tracked_likelihood <- function(tracked, problem, parameters) {
  at_tape_end(session$tape, function() solver_release(problem$solver))
  if (nrow(problem$model$points) == 0) {
    return(0)
  }
  evaluation <- evaluate_problem(problem, parameters$value)
  # An argument that is not a parameter is part of the data.
  count <- length(problem$plan$parameters$name)
  at <- lapply(names(tracked), function(name) {
    own <- count + which(parameters$name[-seq_len(count)] == name)
    if (name == "covariance") attr(tracked, "at") else own
  })
  data <- names(tracked)[lengths(at) == 0]
  result <- track(unname(c(tracked)), function(...) evaluation$value, function(bar, ...) {
    found <- unscoped(problem_gradient(problem, evaluation, wanted = data))
    solver_release(problem$solver)
    lapply(seq_along(at), function(k) {
      own <- at[[k]]
      bar * if (length(own) > 0) found$slopes[own] else data_slopes(found, names(tracked)[[k]])
    })
  })
  if (length(evaluation$beta) > 0) attr(result, "beta") <- refusing_slopes(result, evaluation$beta)
  result
}

data_slopes <- function(found, name) {
  found$by_data[[name]] %||% stop_untrackable(
    backquote(name), "with this method, family and data. Use gpu_constant() if none should",
    "gp_loglik",
    advise = FALSE
  )
}

# The trend's estimate can be read, but it has no rule.
refusing_slopes <- function(likelihood, beta) {
  track(list(likelihood), function(likelihood) beta, function(...) {
    stop_untrackable(
      "the attribute \"beta\"", "here. Make it a parameter, and subtract the trend from `y`",
      "gp_loglik",
      advise = FALSE
    )
  })
}

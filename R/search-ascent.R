# One ascent, from a search that has been evaluated at its start.

# An optimiser that asks this often in a row for one point is going nowhere.
most_repeats <- 50

# nlminb() sees steps from the start, and a value of about -n, so that its relative tests and its
# whole path are the same in any units.
ascend <- function(search, curvature, budget) {
  model <- search$problem$model
  chart <- search$chart
  budget$search <- search
  first <- search$latest
  origin <- to_chart(chart, search$space$value)
  is_sd <- kind_trait(search$space$kind[chart$at], "is_sd")
  tolerance <- search_tolerance(budget, search$problem)
  slight <- slight_gain(tolerance, nrow(model$points))
  bounds <- list(lower = chart$least - origin, upper = chart$most - origin)
  state <- list2env(list(repeats = 0, met_singular = FALSE, met_failure = FALSE))
  theta_at <- function(step) {
    if (!all(is.finite(step))) stop_ascent("the optimiser's step was not finite")
    theta <- locate(search, origin + step)$theta
    state$repeats <- if (identical(theta, search$latest$theta)) state$repeats + 1 else 0
    if (state$repeats > most_repeats) stop_ascent("the optimiser stalled")
    if (state$repeats == 0) {
      spend_evaluation(budget, model, search$best$value)
      state$bests <- c(search$best$value, utils::head(state$bests, creeping_steps))
    }
    theta
  }
  value_at <- function(step) {
    evaluation <- evaluate_at(search, theta_at(step))
    if (!is.null(evaluation$error)) state$met_singular <- TRUE
    first$value - evaluation$value - nrow(model$points)
  }
  differentiated <- function(step) {
    evaluation <- differentiate_at(search, theta_at(step), wants_information(chart))
    if (!is.null(evaluation$error)) {
      state$met_failure <- TRUE
      stop_ascent("the gradient overflowed")
    }
    # The larger fit would do better to begin where this one did.
    if (isTRUE(evaluation$is_doubtful) && is_subset_of(budget, model)) {
      stop_ascent("the approximation became poor", is_doubtful = TRUE)
    }
    if (is_creeping(state$bests, evaluation, lapply(bounds, `-`, step), slight)) {
      stop_ascent("the top is flat", converged = TRUE)
    }
    evaluation
  }
  optimise <- function() {
    if (!is.null(exhausted(budget, model))) stop_ascent(exhausted(budget, model))
    found <- newton_ascent(value_at, differentiated, bounds, is_sd, tolerance * nrow(model$points))
    if (found$convergence == 0) {
      return(found)
    }
    found <- stats::nlminb(
      found$par, value_at, function(step) differentiated(step)$descent,
      curvature_model(differentiated(found$par), curvature, differentiated, is_sd),
      lower = bounds$lower, upper = bounds$upper,
      control = list(rel.tol = tolerance, sing.tol = tolerance, eval.max = 1e6, iter.max = 1e6)
    )
    # nlminb() stops alike at a flat top and where rounding errors block it. The slope tells which.
    left <- gain_left(differentiated(found$par), lapply(bounds, `-`, found$par))
    found$is_rough <- found$convergence == 0 && left > slight
    replace(found, "convergence", if (left <= slight) 0 else found$convergence)
  }
  result <- tryCatch(optimise(), gpugp_stopped = function(stop) {
    list(
      convergence = if (stop$converged) 0 else 1, message = conditionMessage(stop),
      is_doubtful = stop$is_doubtful
    )
  })
  best <- search$best %||% first
  # Among values that differ by rounding errors, the slopes chose better.
  if (isTRUE(best$value - search$latest$value < 4 * result$rounding)) best <- search$latest
  list(
    start = first$theta, theta = best$theta, value = best$value, jitter = model$jitter,
    gain = best$value - first$value, handicap = best$handicap %||% 0,
    converged = result$convergence == 0, message = result$message,
    met_singular = state$met_singular, met_failure = state$met_failure,
    is_rough = isTRUE(result$is_rough), is_doubtful = isTRUE(result$is_doubtful)
  )
}

# Inputs that nearly repeat each other can trade length scales along a curved and almost level
# ridge, which short steps would follow for hundreds of evaluations. `bests` are the best values
# before each of the latest evaluations, newest first. Failed steps gain nothing either, so the
# slope must agree that the top is near.
is_creeping <- function(bests, evaluation, room, slight) {
  is_slow <- length(bests) > creeping_steps && bests[[1]] - bests[[length(bests)]] < slight
  is_slow && has_information(evaluation) && gain_left(evaluation, room) < slight
}

has_information <- function(evaluation) {
  is_numbers(evaluation$information, length(evaluation$descent)^2)
}

# About twice what Newton's step would gain. With no information it errs on the large side.
gain_left <- function(evaluation, room) {
  information <- if (has_information(evaluation)) evaluation$information else 0
  hessian <- diag(ridge_curvature, length(evaluation$descent)) + information
  step <- boxed_step((hessian + t(hessian)) / 2, evaluation$descent, room)
  if (is.null(step)) Inf else -sum(step * evaluation$descent)
}

creeping_steps <- 10

# What so many steps must gain together. Only a tolerance finer than the usual asks for under 1e-4.
slight_gain <- function(tolerance, rows) {
  max(creeping_steps * tolerance * rows, min(1e6 * tolerance, 1e-4))
}

# Near a singular matrix, rounding errors in the values stop an ascent at a point of their own
# choosing. The gradient still says where the top is, so a few of Newton's steps use it alone.
follow_gradient <- function(search, found, budget) {
  inside <- search$space$free & is.na(bound_reached(search$space, found$theta))
  if (!any(inside) || sum(inside) > 30) {
    return(found)
  }
  space <- exact_start(search$space, found$theta)
  space$free <- inside
  search <- new_search(search$problem, space)
  polished <- tryCatch(
    newton_steps(search, budget),
    gpugp_stopped = function(stop) NULL, gpugp_not_positive_definite = function(error) NULL
  )
  # Rounding errors in the value are well under 1, or the matrix would not have factored.
  if (!is.null(polished) && polished$value > found$value - 1) {
    found[c("theta", "value")] <- polished[c("theta", "value")]
  }
  found
}

newton_steps <- function(search, budget) {
  model <- search$problem$model
  spend <- function() spend_evaluation(budget, model)
  at <- function(par) {
    spend()
    sound_gradient(search, locate(search, par)$theta)
  }
  parts <- eigen(central_curvature(search, 0.1, spend), symmetric = TRUE)
  kept <- parts$values > 0.05
  root <- t(parts$vectors[, kept, drop = FALSE]) / sqrt(parts$values[kept])
  best <- at(to_chart(search$chart, search$space$value))
  for (step in 1:6) {
    left <- root %*% best$descent
    other <- at(to_chart(search$chart, best$theta) - drop(crossprod(root, left)))
    if (!(sum((root %*% other$descent)^2) < sum(left^2))) break
    best <- other
  }
  best
}

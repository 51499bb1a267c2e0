# The Hessian of minus the log likelihood in a search's chart: guesses for the optimiser, and
# differences of the gradient for standard errors.

# Beyond this many parameters, the information costs more than the evaluations that it saves.
wants_information <- function(chart) length(chart$at) <= 200

# A Hessian for nlminb(), or NULL to leave it to its own updates. `differentiated(step)` is the
# evaluation there, and `first` is that at the start.
curvature_model <- function(first, guess, differentiated) {
  has_information <- !is.null(first$information) && all(is.finite(first$information))
  if (!has_information && is.null(guess)) {
    return(NULL)
  }
  state <- new.env()
  if (!has_information) state$hessian <- made_positive(guess)
  function(at) {
    here <- differentiated(at)
    pair <- if (any(at != state$at)) list(step = at - state$at, change = here$descent - state$slope)
    state$at <- at + 0
    state$slope <- here$descent
    if (has_information && all(is.finite(here$information))) {
      # The information is close, and recent short steps show how it is wrong.
      is_local <- !is.null(pair) && max(abs(pair$step)) < 0.5
      state$pairs <- if (is_local) c(utils::tail(state$pairs, length(at) - 1), list(pair))
      state$hessian <- Reduce(secant_update, state$pairs, damped(here))
    } else if (!is.null(pair)) {
      state$hessian <- secant_update(state$hessian, pair)
    }
    state$hessian
  }
}

# Towards a bound of zero the information vanishes faster than the slope, and steps would be wild.
damped <- function(evaluation) {
  information <- (evaluation$information + t(evaluation$information)) / 2
  information + diag(abs(evaluation$descent) / 2 + 1e-10 * diag(information), nrow(information))
}

made_positive <- function(guess) {
  guess[!is.finite(guess)] <- 0
  parts <- eigen(guess, symmetric = TRUE)
  parts$vectors %*% (pmax(abs(parts$values), 0.1) * t(parts$vectors))
}

# A BFGS update, damped so that the Hessian stays positive definite.
secant_update <- function(hessian, pair) {
  change <- pair$change
  expected <- drop(hessian %*% pair$step)
  bend <- sum(pair$step * expected)
  if (sum(pair$step * change) < 0.2 * bend) {
    share <- 0.8 * bend / (bend - sum(pair$step * change))
    change <- share * change + (1 - share) * expected
  }
  update <- tcrossprod(change) / sum(pair$step * change) - tcrossprod(expected) / bend
  if (all(is.finite(update))) hessian + update else hessian
}

sound_gradient <- function(search, theta, information = FALSE) {
  evaluation <- differentiate_at(search, theta, information)
  if (!is.null(evaluation$error)) stop(evaluation$error)
  evaluation
}

# A matrix with a column for each parameter of the chart: the descent after a step along it, over
# the step's length. `before()` is called ahead of each evaluation.
stepped_descents <- function(search, step, before) {
  columns <- vapply(seq_along(search$chart$at), function(k) {
    before()
    sound_gradient(search, stepped_start(search, k, step))$descent / (step * search$chart$step[[k]])
  }, double(length(search$chart$at)))
  matrix(columns, length(search$chart$at))
}

# Not made symmetric, since its asymmetry shows its error.
forward_curvature <- function(search, step, before = function() NULL) {
  here <- sound_gradient(search, search$space$value)$descent
  steps <- step * search$chart$step
  stepped_descents(search, step, before) - outer(here, steps, `/`)
}

central_curvature <- function(search, step, before = function() NULL) {
  both <- (stepped_descents(search, step, before) + stepped_descents(search, -step, before)) / 2
  (both + t(both)) / 2
}

usual_step <- function(search) {
  if (solver_precision(search$problem$solver) == "single") 2e-2 else 1e-3
}

# A cheap guess at the search's start, or NULL if there is no time for one.
guess_curvature <- function(search, run) {
  in_time <- function() if (seconds_left(run) <= 0) stop_ascent("")
  guess <- function() {
    in_time()
    information <- sound_gradient(search, search$space$value, TRUE)$information
    guess <- information %||% forward_curvature(search, usual_step(search), in_time)
    (guess + t(guess)) / 2
  }
  tryCatch(guess(), gpugp_stopped = function(stop) NULL)
}

# The observed information. Short forward differences reuse the factor at the estimates and take
# half the evaluations of central ones, which are kept for when rounding errors spoil those.
observed_information <- function(search) {
  if (length(search$chart$at) > 1 && solver_precision(search$problem$solver) == "double") {
    rough <- forward_curvature(search, 1e-6)
    symmetric <- (rough + t(rough)) / 2
    parts <- eigen(symmetric, symmetric = TRUE)
    root <- t(parts$vectors) / sqrt(pmax(abs(parts$values), least_curvature))
    if (max(abs(root %*% (rough - symmetric) %*% t(root))) < 2e-5) {
      return(symmetric)
    }
  }
  central_curvature(search, usual_step(search))
}

least_curvature <- 1e-4

# Parameters along which the likelihood is flat, or curves upwards, get NA.
invert_information <- function(information) {
  result <- NA * information
  parts <- eigen(information, symmetric = TRUE)
  flat <- parts$values < least_curvature
  known <- rowSums(parts$vectors[, flat, drop = FALSE]^2) < 1e-2
  root <- t(parts$vectors[known, !flat, drop = FALSE]) / sqrt(parts$values[!flat])
  result[known, known] <- crossprod(root)
  result
}

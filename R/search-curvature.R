# The Hessian of minus the log likelihood in a search's chart: guesses for the optimiser, and
# differences of the gradient for standard errors.

# Beyond this many parameters, the information costs more than the evaluations that it saves.
wants_information <- function(chart) length(chart$at) <= 1000

# A Hessian for nlminb(), or NULL to leave it to its own updates. `differentiated(step)` is the
# evaluation there, and `first` is that at the start. `is_sd` marks the standard deviations.
curvature_model <- function(first, guess, differentiated, is_sd) {
  has_information <- !is.null(first$information) && all(is.finite(first$information))
  if (!has_information && is.null(guess)) {
    return(NULL)
  }
  state <- new.env()
  if (!has_information) state$hessian <- made_positive(guess)
  function(at) {
    here <- differentiated(at)
    point <- list(at = at + 0, slope = here$descent)
    last <- if (length(state$path) > 0) state$path[[length(state$path)]]
    if (!identical(last$at, point$at)) state$path <- c(utils::tail(state$path, 20), list(point))
    if (has_information && all(is.finite(here$information))) {
      state$hessian <- corrected_information(here$information, state$path, is_sd)
    } else if (!is.null(last) && !identical(last$at, point$at)) {
      pair <- list(step = point$at - last$at, change = point$slope - last$slope)
      state$hessian <- secant_update(state$hessian, pair)
    }
    state$hessian
  }
}

# The information is close, and the recent short steps of the `path` show how it is wrong. Near
# zero the likelihood is quadratic in a variance, and not in its logarithm, so a faint one's steps
# are measured as variances.
corrected_information <- function(information, path, is_sd) {
  here <- path[[length(path)]]
  hessian <- (information + t(information)) / 2
  hessian <- hessian + diag(1e-10 * diag(hessian), nrow(hessian))
  # Towards a bound the information vanishes faster than the slope, and steps would be wild.
  is_damped <- diag(hessian) < faint_information
  is_faint <- is_sd & is_damped
  hessian <- hessian + diag(ridge_curvature * !is_damped, nrow(hessian))
  seen <- lapply(path, function(point) {
    ratio <- ifelse(is_faint, exp(2 * (point$at - here$at)), 1)
    list(at = ifelse(is_faint, ratio / 2, point$at), slope = point$slope / ratio)
  })
  pairs <- list()
  for (k in utils::head(rev(seq_along(seen)[-1]), nrow(hessian))) {
    pair <- stats::setNames(Map(`-`, seen[[k]], seen[[k - 1]]), c("step", "change"))
    pair$change <- pair$change + drift_since(path[k - 0:1], information, pair$step, !is_faint)
    if (!all(is.finite(unlist(pair))) || max(abs(pair$step[!is_faint]), 0) >= 1) break
    pairs <- c(list(pair), pairs)
  }
  Reduce(secant_update, pairs, hessian) + diag(abs(here$slope) * is_damped / 2, nrow(hessian))
}

faint_information <- 25

# A smooth response gives a ridge, along which `sigma` and the length scales grow together. The
# information vanishes there, but the determinant keeps about this much curvature.
ridge_curvature <- 0.5

# A step between two `ends` showed the curvature as it was there. This is what to add to its change
# of slope, if the `chosen` parameters' curvature has since moved as their information has.
drift_since <- function(ends, information, step, chosen) {
  then <- ends[[1]]$information + ends[[2]]$information
  if (length(then) == 0) 0 else chosen * drop((information - then / 2) %*% (step * chosen))
}

made_positive <- function(guess) {
  guess[!is.finite(guess)] <- 0
  parts <- eigen(guess, symmetric = TRUE)
  parts$vectors %*% (pmax(abs(parts$values), 0.1) * t(parts$vectors))
}

# A BFGS update, with Powell's damping so that the Hessian stays positive definite.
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

# For each parameter of the chart, `theta`, `beta` and the `descent` after a step along it.
# `before()` is called ahead of each evaluation.
stepped_gradients <- function(search, step, before) {
  chart <- search$chart
  if (gains_together(search$problem, length(chart$at))) {
    before()
    steps <- diag(step * chart$step, length(chart$at))
    found <- evaluate_in_chart(search, to_chart(chart, search$space$value) + steps, TRUE)
    if (all(found$value > -Inf)) {
      return(lapply(seq_along(chart$at), function(k) {
        list(theta = found$thetas[, k], beta = found$beta[, k], descent = -found$slopes[, k])
      }))
    }
  }
  lapply(seq_along(search$chart$at), function(k) {
    before()
    sound_gradient(search, stepped_start(search, k, step))[c("theta", "beta", "descent")]
  })
}

# A column for each of those: the change in the descent since `here`, over the step's length.
descent_quotients <- function(search, stepped, step, here = 0) {
  descents <- matrix(unlist(lapply(stepped, `[[`, "descent")), length(stepped))
  t(t(descents - here) / (step * search$chart$step))
}

# Not made symmetric, since its asymmetry shows its error.
forward_curvature <- function(search, step, before = function() NULL) {
  here <- sound_gradient(search, search$space$value)$descent
  descent_quotients(search, stepped_gradients(search, step, before), step, here)
}

# It keeps its two `sides`, which also show how the trend moves.
central_curvature <- function(search, step, before = function() NULL) {
  sides <- lapply(c(step, -step), stepped_gradients, search = search, before = before)
  both <- descent_quotients(search, sides[[1]], step) + descent_quotients(search, sides[[2]], -step)
  structure((both + t(both)) / 4, sides = sides)
}

has_fine_gradient <- function(search) {
  solver <- search$problem$solver
  solver_precision(solver) == "double" && solver$traits$resolution == 0
}

usual_step <- function(search) if (has_fine_gradient(search)) 1e-3 else 2e-2

# A cheap guess at the search's start, or NULL if there is no time for one.
guess_curvature <- function(search, budget) {
  in_time <- function() if (seconds_left(budget) <= 0) stop_ascent("")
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
  is_exact <- has_fine_gradient(search) && has_exact_gradient(search$problem$model)
  if (length(search$chart$at) > 1 && is_exact) {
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
  result <- matrix(NA_real_, nrow(information), ncol(information))
  parts <- eigen(information, symmetric = TRUE)
  flat <- parts$values < least_curvature
  known <- rowSums(parts$vectors[, flat, drop = FALSE]^2) < 1e-2
  root <- t(parts$vectors[known, !flat, drop = FALSE]) / sqrt(parts$values[!flat])
  result[known, known] <- crossprod(root)
  result
}

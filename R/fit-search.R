# Maximises the likelihood. A result has `theta`, its `evaluation`, `converged` and a `message`.

find_optimum <- function(model, plan, spaces, run) {
  part <- subset_model(model, spaces[[1]])
  learnt <- list(spaces = spaces)
  if (!is.null(part)) {
    learnt <- learn_from_subset(part, plan, spaces, run, nrow(model$points) / nrow(part$points))
  }
  # Where some rows make a singular matrix, so do all.
  jitter <- part$jitter %||% 0
  best <- if (has_cluster(model) && !is_vecchia(model) && length(learnt$spaces) > 1) {
    ascend_on_workers(model, plan, learnt$spaces, learnt$curvature, run, jitter)
  } else {
    ascend_from_each(model, plan, learnt, run, jitter)
  }
  model$jitter <- best$jitter
  if (is_vecchia(model)) {
    best <- refresh_neighbours(model, plan, spaces[[1]], best, learnt$curvature, run)
  }
  best
}

ascend_from_each <- function(model, plan, learnt, run, jitter) {
  claim_engine(model)
  best <- NULL
  for (space in learnt$spaces) {
    model$jitter <- jitter
    found <- with_room(model, function() ascend_from(model, plan, space, learnt$curvature, run))
    found$jitter <- model$jitter
    if (is.null(best) || found$evaluation$value > best$evaluation$value) best <- found
    if (!is.null(exhausted(run, model))) break
  }
  best
}

# An ascent that stalls is begun again, with more jitter if singular matrices were in its way.
ascend_from <- function(model, plan, space, curvature, run) {
  for (attempt in 1:6) {
    search <- with_jitter(model, plan, space$value, function() {
      count_evaluation(run, model)
      start_search(new_search(model, plan, space))
    })
    found <- ascend(search, curvature, run)
    if (found$converged || !is.null(exhausted(run, model)) || attempt == 6) break
    space <- exact_start(space, found$theta)
    curvature <- NULL
    if (found$met_singular && raise_jitter(model, plan, found$theta)) next
    # Where a fresh ascent gains nothing, rounding errors hide whatever is left.
    negligible <- max(1e-3, 100 * run_tolerance(run, model) * nrow(model$points))
    if (attempt > 1 && found$gain < negligible) {
      return(replace(found, c("converged", "message"), list(TRUE, "no gain beyond rounding error")))
    }
  }
  found
}

# One run of nlminb(). It sees steps from the start, and a value of about -n, so that its relative
# tests and its whole path are the same in any units.
ascend <- function(search, curvature, run) {
  model <- search$model
  objective <- as_objective(search)
  first <- search$latest
  state <- list2env(list(best = first, met_singular = FALSE))
  value_at <- function(step) {
    par <- objective$par + step
    if (!identical(locate(search, par)$theta, search$latest$theta)) {
      reason <- exhausted(run, model)
      if (!is.null(reason)) stop(errorCondition(reason, class = "gpugp_exhausted"))
      count_evaluation(run, model, state$best$value)
    }
    value <- objective$fn(par)
    if (!is.null(search$latest$error)) {
      state$met_singular <- TRUE
      return(Inf)
    }
    if (search$latest$value > state$best$value) state$best <- search$latest
    value + first$value - nrow(model$points)
  }
  slope_at <- function(step) objective$gr(objective$par + step)
  tolerance <- run_tolerance(run, model)
  result <- tryCatch(
    stats::nlminb(
      0 * objective$par, value_at, slope_at,
      if (!is.null(curvature)) secant_curvature(curvature, slope_at),
      lower = objective$lower - objective$par, upper = objective$upper - objective$par,
      control = list(rel.tol = tolerance, sing.tol = tolerance, eval.max = 1e6, iter.max = 1e6)
    ),
    gpugp_exhausted = function(stop) list(convergence = 1, message = conditionMessage(stop))
  )
  list(
    theta = state$best$theta, evaluation = state$best, gain = state$best$value - first$value,
    # "Singular" means that no step of moderate length gains anything: the top is flat.
    converged = result$convergence == 0 || startsWith(result$message, "singular convergence"),
    message = result$message, met_singular = state$met_singular
  )
}

# A Hessian for nlminb(): a first guess made positive definite, and then damped BFGS updates.
secant_curvature <- function(guess, slope_at) {
  guess[!is.finite(guess)] <- 0
  parts <- eigen(guess, symmetric = TRUE)
  state <- new.env()
  state$hessian <- parts$vectors %*% (pmax(abs(parts$values), 0.1) * t(parts$vectors))
  function(at) {
    slope <- slope_at(at)
    if (!is.null(state$at) && any(at != state$at)) {
      step <- at - state$at
      change <- slope - state$slope
      expected <- drop(state$hessian %*% step)
      bend <- sum(step * expected)
      if (sum(step * change) < 0.2 * bend) {
        share <- 0.8 * bend / (bend - sum(step * change))
        change <- share * change + (1 - share) * expected
      }
      update <- tcrossprod(change) / sum(step * change) - tcrossprod(expected) / bend
      if (all(is.finite(update))) state$hessian <- state$hessian + update
    }
    state$at <- at + 0
    state$slope <- slope
    state$hessian
  }
}

# The negative Hessian of the log likelihood by the logarithms of the free parameters, from
# differences of the gradient. Central ones cost twice as much.
log_curvature <- function(model, plan, theta, free, central = FALSE) {
  slope <- function(at) {
    evaluation <- evaluate_model(model, plan, at)
    (model_gradient(model, plan, at, evaluation) * at)[free]
  }
  step <- if (model$settings$precision == "single") 2e-2 else 1e-3
  # A period acts through every cycle that the data span, so it needs a finer step.
  steps <- ifelse(c(plan$parameters$kind, "noise_sd") == "period", step / 100, step)
  here <- if (!central) slope(theta)
  columns <- vapply(which(free), function(k) {
    moved <- function(by) slope(replace(theta, k, theta[[k]] * exp(by)))
    ((here %||% moved(-steps[[k]])) - moved(steps[[k]])) / (steps[[k]] * (1 + central))
  }, double(sum(free)))
  columns <- matrix(columns, sum(free))
  (columns + t(columns)) / 2
}

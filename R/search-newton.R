# Newton's method on the corrected information. Unlike nlminb() it learns from a step that fails,
# and it gives up at the first real trouble, which nlminb() handles better.

# `value_at` and `differentiated` take steps from the start. The result is in nlminb()'s form, and
# has converged if less than `enough` is left to gain, or far less than the values' `rounding`.
newton_ascent <- function(value_at, differentiated, bounds, is_sd, enough) {
  point_at <- function(at) {
    found <- differentiated(at)
    list(at = at, slope = found$descent, value = found$value, information = found$information)
  }
  here <- point_at(0 * bounds$lower)
  path <- list()
  reach <- 1
  failures <- rounding <- 0
  while (failures < 3 && length(path) < 100 && is_numbers(here$information, length(is_sd)^2)) {
    hessian <- corrected_information(here$information, c(path, list(here)), is_sd)
    reaches <- reach * ifelse(diag(here$information) < faint_information, 2, 1)
    found <- newton_move(hessian, here, bounds, reaches)
    if (is.null(found) || !is.finite(value_at(found$at))) break
    if (found$gain < max(enough, rounding^2)) {
      return(list(
        par = found$at, convergence = 0, message = "relative convergence", rounding = rounding
      ))
    }
    trial <- point_at(found$at)
    hiding <- hiding_error(here, trial)
    rounding <- max(rounding, hiding)
    gains <- trial$value > here$value || hiding > 0
    failures <- if (gains) 0 else failures + 1
    reach <- if (gains) min(2 * reach, 1) else max(abs(found$at - here$at) * reach / reaches) / 2
    path <- c(path, list(if (gains) here else trial))
    if (gains) here <- trial
  }
  list(par = here$at, convergence = 1)
}

# Near a singular matrix, rounding errors in the values can hide what a short step gains, which the
# slopes at its ends still show. This is the size of such an error, or else 0.
hiding_error <- function(here, trial) {
  step <- trial$at - here$at
  gain <- -sum(step * (here$slope + trial$slope)) / 2
  error <- gain - (trial$value - here$value)
  # The slopes' own error is of third order in the step.
  doubt <- sum(step^2 * pmax.int(abs(here$slope), abs(trial$slope)))
  if (gain > 0 && error >= gain && error > doubt && error < 0.25) error else 0
}

# Where the next step goes, inside the bounds and `reaches`, by Levenberg and Marquardt's damping;
# and the `gain` that is thought to be left. NULL if the Hessian is of no use.
newton_move <- function(hessian, here, bounds, reaches) {
  room <- lapply(bounds, `-`, here$at)
  gain <- NULL
  for (damping in c(0, sqrt(sum(here$slope^2)) / min(reaches) * 2^(-20:1))) {
    step <- boxed_step(hessian + diag(damping + 1e-12, nrow(hessian)), here$slope, room)
    if (is.null(step)) next
    gain <- gain %||% -sum(step * (here$slope + drop(hessian %*% step) / 2))
    if (all(abs(step) <= reaches)) {
      return(if (gain >= 0) list(at = here$at + step, gain = gain))
    }
  }
}

# A step down a quadratic, with each parameter held at any bound that it meets on the way.
boxed_step <- function(hessian, slope, room) {
  step <- 0 * slope
  free <- !(room$lower >= 0 & slope > 0) & !(room$upper <= 0 & slope < 0)
  while (any(free)) {
    root <- tryCatch(chol(hessian[free, free]), error = function(error) NULL)
    if (is.null(root)) {
      return(NULL)
    }
    pull <- (slope + drop(hessian %*% (step * !free)))[free]
    before <- step
    step[free] <- -backsolve(root, backsolve(root, pull, transpose = TRUE))
    if (!all(is.finite(step))) {
      return(NULL)
    }
    inside <- pmin.int(pmax.int(step, room$lower), room$upper)
    if (all(inside == step)) break
    # Cutting each parameter short by itself would leave a ridge's crest, and lose.
    share <- ifelse(inside == step, Inf, (inside - before) / (step - before))
    first <- which.min(share)
    step <- replace(before + share[[first]] * (step - before), first, inside[[first]])
    free[[first]] <- FALSE
  }
  step
}

# The mode of the latent values, by Newton's method.
#
# The linear predictor of the rows is eta = offset + X beta + Z f, where Z picks each row's site and
# f = K a. A `point` has a, f, beta and eta, and so does a step from one. With W the curvature
# summed over each site, a Newton step is a Gaussian problem with covariance C = K + 1 / W.
#
# The log densities are those of `latent$rows`. That also has the `unit` of eta over which their
# curvature changes. It may have a `hidden_gain`, which their errors could hide; a `faint` curvature
# for each site, under which changes do not matter; and `is_rough`, if the curvature is not exact.

sum_by_site <- function(latent, values) {
  sites <- latent$model$sites
  if (is.null(sites)) {
    return(values)
  }
  sums <- rowsum(values, sites$of, reorder = FALSE)
  if (is.matrix(values)) unname(sums) else as.vector(sums)
}

site_of_rows <- function(model, values) {
  if (is.null(model$sites)) {
    return(values)
  }
  if (is.matrix(values)) values[model$sites$of, , drop = FALSE] else values[model$sites$of]
}

# The step, or the point less the offset, with these a and beta.
latent_vector <- function(latent, a, beta) {
  f <- 0 * a
  if (!isTRUE(all(a == 0))) {
    f <- drop(solver_multiply(latent$solver, latent$system, cbind(a))) + latent$system$nugget * a
  }
  list(a = a, f = f, beta = beta, eta = site_of_rows(latent$model, f) + drop(latent$x %*% beta))
}

plus <- function(vector, times, other) {
  list(
    a = vector$a + times * other$a, f = vector$f + times * other$f,
    beta = vector$beta + times * other$beta, eta = vector$eta + times * other$eta
  )
}

latent_point <- function(latent, a, beta) {
  point <- latent_vector(latent, a, beta)
  point$eta <- point$eta + latent$model$by_row$offset
  point
}

# The log of the joint density of the response and f, less the constants of f's.
joint_density <- function(latent, point) {
  if (!all(is.finite(point$eta))) {
    return(-Inf)
  }
  value <- latent$rows$density(point$eta) - sum(point$a * point$f) / 2 -
    latent$penalty * sum((point$beta - latent$origin)^2) / 2
  site <- latent$trend_site
  if (!is.null(site)) value <- value + log_site(site, site_gaps(site, point$beta))
  if (is.finite(value)) value else -Inf
}

# The slope of the trend's log prior, and minus its Hessian.
trend_pull <- function(latent, beta) {
  pull <- latent$penalty * (latent$origin - beta)
  if (is.null(latent$trend_site)) pull else pull + site_slope(latent$trend_site, beta)
}

trend_stiffness <- function(latent) {
  stiffness <- diag(latent$penalty, ncol(latent$x))
  if (is.null(latent$trend_site)) {
    stiffness
  } else {
    stiffness + site_curvature_matrix(latent$trend_site)
  }
}

# A slope has a part by `f` and one by `beta`.
slope_from_rows <- function(latent, rows, a, beta) {
  list(
    f = sum_by_site(latent, rows) + a,
    beta = drop(crossprod(latent$x, rows)) + beta
  )
}

along_step <- function(slope, step) sum(slope$f * step$f) + sum(slope$beta * step$beta)

stop_no_mode <- function(...) {
  abort(c("no_mode", "not_positive_definite"), "the latent mode was not found: ", ...)
}

site_curvature <- function(latent, curvature) {
  w <- sum_by_site(latent, curvature)
  held <- pmax.int(w, latent$least_curvature)
  is_negative <- if (!latent$law$is_concave) which(w < -latent$least_curvature)
  held[is_negative] <- w[is_negative]
  held
}

# A `guide` keeps what a step needs: the `system` of C, the trend's `means` over each site, C's
# inverse times those, and the `root` of the trend's information.
new_guide <- function(latent, curvature, point) {
  if (!all(is.finite(curvature))) stop_no_mode("the likelihood's curvature overflows.")
  w <- site_curvature(latent, curvature)
  means <- sum_by_site(latent, curvature * latent$x) / w
  system <- c(latent$system, list(variance = 1 / w, data = cbind(means, point$f + point$a / w)))
  guide <- list(
    system = system, w = w, means = means, solved = means, root = diag(0), root_inverse = diag(0)
  )
  count <- ncol(means)
  if (count > 0) {
    guide$solved <- solver_solve(latent$solver, system)$solved[, seq_len(count), drop = FALSE]
    left <- latent$x - site_of_rows(latent$model, means)
    information <- crossprod(left, curvature * left) + crossprod(means, guide$solved)
    # Rounding errors must not outweigh the penalty.
    extra <- trend_stiffness(latent) +
      diag((if (latent$is_single) 1e-6 else 1e-15) * diag(information), count)
    guide$root <- tryCatch(chol(information + extra), error = function(error) {
      abort("not_positive_definite", "the trend's information matrix is not positive definite.")
    })
    guide$root_inverse <- backsolve(guide$root, diag(count))
  }
  latent$memo$guide <- guide
}

# Newton's step for a slope, at the guide's curvature. Unless `free`, beta stays where it is.
guided_step <- function(latent, guide, slope, free) {
  a <- drop(solver_solve(latent$solver, guide$system, cbind(slope$f / guide$w))$solved)
  beta <- 0 * slope$beta
  if (free && length(beta) > 0) {
    left <- slope$beta + crossprod(guide$means, a - slope$f)
    beta <- drop(guide$root_inverse %*% crossprod(guide$root_inverse, left))
    a <- a - drop(guide$solved %*% beta)
  }
  latent_vector(latent, a, beta)
}

# Conjugate directions, preconditioned by a guide from other parameters or another curvature. That
# makes the preconditioner unsymmetric, so each direction is held conjugate to all before it. Gives
# the `step`, twice its `gain`, and a guess at twice the gain that is `left`.
conjugate_step <- function(latent, guide, slope, curvature, free, budget) {
  done <- list()
  stiffness <- trend_stiffness(latent)
  found <- list(gain = 0, left = Inf)
  for (count in seq_len(budget)) {
    direction <- guided_step(latent, guide, slope, free)
    for (earlier in done) {
      direction <- plus(
        direction, -along_step(earlier$bend, direction) / earlier$norm, earlier$step
      )
    }
    bend <- slope_from_rows(
      latent, curvature * direction$eta, direction$a, drop(stiffness %*% direction$beta)
    )
    norm <- along_step(bend, direction)
    rise <- along_step(slope, direction)
    if (!isTRUE(norm > 0 && is.finite(rise / norm))) {
      # The density curves upwards along this direction, or there is no slope at all.
      return(if (count > 1) found else list(step = direction, gain = abs(rise), left = abs(rise)))
    }
    stride <- rise / norm
    step <- plus(found$step %||% plus(direction, -1, direction), stride, direction)
    gain <- stride * rise
    left <- if (count > 1 && gain < last_gain) gain^2 / last_gain else gain
    found <- list(step = step, gain = found$gain + gain, left = left)
    wanted <- found$gain * min(1e-3, step_reach(latent, step)^2)
    if (left <= max(wanted, latent$tolerance / 4)) {
      return(c(found, list(is_done = TRUE)))
    }
    slope <- Map(function(slope, bend) slope - stride * bend, slope, bend)
    done <- c(done, list(list(step = direction, bend = bend, norm = norm)))
    last_gain <- gain
  }
  found
}

# The largest change in eta, against the distance over which the curvature changes.
step_reach <- function(latent, step) max(abs(step$eta) / latent$rows$unit)

# Any factor that the solver still holds may spare a new one.
newton_step <- function(latent, point, slopes, free) {
  slope <- slope_from_rows(latent, slopes$first, -point$a, trend_pull(latent, point$beta))
  if (!all(is.finite(slope$f))) stop_no_mode("the likelihood's slope overflows.")
  guide <- latent$memo$guide
  is_held <- !is.null(guide) && solver_holds(latent$solver, guide$system)
  conjugate <- function(guide, budget) {
    conjugate_step(latent, guide, slope, slopes$curvature, free, budget)
  }
  if (!is.null(slopes$expected)) {
    if (!is_held || !is_guide_for(latent, guide, slopes)) {
      guide <- new_guide(latent, slopes$working, point)
    }
    return(conjugate(guide, most_conjugate_steps))
  }
  # About as many products as one factorisation costs.
  budget <- min(length(point$a) %/% 60, 25)
  if (!is.null(latent$rows$faint)) budget <- max(budget, 4)
  is_near <- is_held && budget >= 3 && isTRUE(curvature_change(latent, guide, slopes) < 0.5)
  found <- if (is_near) conjugate(guide, budget)
  if (isTRUE(found$is_done)) {
    return(found)
  }
  guide <- new_guide(latent, pmax.int(slopes$working, 0), point)
  if (!latent$law$is_concave && any(slopes$working < 0)) {
    return(conjugate(guide, most_conjugate_steps))
  }
  step <- guided_step(latent, guide, slope, free)
  gain <- abs(along_step(slope, step))
  list(step = step, gain = gain, left = gain * (if (latent$is_single) 1e-4 else 1e-12))
}

most_conjugate_steps <- 30

curvature_change <- function(latent, guide, slopes) {
  faint <- latent$rows$faint %||% 0
  mean(abs(log((abs(site_curvature(latent, slopes$working)) + faint) / (abs(guide$w) + faint))))
}

is_guide_for <- function(latent, guide, slopes) {
  identical(guide$system[names(latent$system)], latent$system) &&
    identical(guide$w, site_curvature(latent, slopes$working))
}

# Halves a step until it gains, or doubles it for as long as that gains more. NULL if nothing gains.
searched_point <- function(latent, point, step) {
  at <- function(times) {
    moved <- plus(point, times, step)
    c(moved, list(value = joint_density(latent, moved)))
  }
  here <- point$value %||% joint_density(latent, point)
  best <- at(1)
  if (best$value >= here) {
    for (times in if (step_reach(latent, step) > 0.5 || !latent$law$is_concave) 2^(1:8)) {
      further <- at(times)
      if (!(further$value > best$value)) break
      best <- further
    }
    return(best)
  }
  for (times in c(2^-(1:10), 8^-(4:40))) {
    nearer <- at(times)
    if (nearer$value > here) {
      return(nearer)
    }
  }
}

find_mode <- function(latent, point, free, tolerance = latent$tolerance) {
  latent$tolerance <- tolerance
  hidden <- latent$rows$hidden_gain %||% 0
  level <- if (hidden > 0) sqrt(hidden) else 1e12 * tolerance
  before <- Inf
  for (count in seq_len(tolerances$most_newton_steps)) {
    found <- newton_step(latent, point, latent$rows$slopes(point$eta), free)
    reach <- step_reach(latent, found$step)
    if (!is.finite(found$gain + reach)) stop_no_mode("Newton's step overflows.")
    moved <- if (is_short_step(found, reach, hidden)) {
      plus(point, 1, found$step)
    } else {
      searched_point(latent, point, found$step)
    }
    is_level <- found$gain < level || (is.null(moved) && found$gain < 1e-4)
    is_stalled <- is_level && (is.null(moved) || (reach < 1e-3 && found$gain > before / 2))
    share_left <- if (isTRUE(latent$rows$is_rough)) 1 else min(10 * reach, 1)^2
    if (is_stalled || found$left + found$gain * share_left <= tolerance) {
      return(moved %||% point)
    }
    point <- moved %||% stop_no_mode("no step gains.")
    before <- found$gain
  }
  stop_no_mode("it was still moving after ", tolerances$most_newton_steps, " steps.")
}

# So short a step cannot overshoot, and errors in the density could hide its gain.
is_short_step <- function(found, reach, hidden) {
  (reach < 0.01 && found$left < found$gain) || (reach < 2 && found$gain < hidden)
}

# One whole step from `point`, with the log densities taken as quadratics that have these `slopes`
# at `eta`.
linearised_start <- function(latent, point, eta, slopes, free) {
  slopes$first <- slopes$first + slopes$working * (eta - point$eta)
  plus(point, 1, newton_step(latent, point, slopes, free)$step)
}

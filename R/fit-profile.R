# Limits where the likelihood, at its best over the other parameters, has fallen by half a quantile
# of chi-squared. A limit that its bound comes before is the end of the parameter's domain.

most_profile_steps <- 40

# A function of the parameter's unbounded value: the root of twice the fall there. Each ascent
# starts from the last two, extended in a line.
profile_root <- function(fit, problem, at, top) {
  space <- c(fit$space, list(value = fit$theta, automatic = logical(length(fit$theta))))
  space$free[[at]] <- FALSE
  unbounded <- function(theta) on_scales(theta, space$scale, "to")
  path <- list(fit$theta)
  function(place) {
    theta <- replace(path[[1]], at, on_scales(place, space$scale[[at]], "from"))
    starts <- list(theta)
    if (length(path) > 1) {
      along <- ifelse(space$free, unbounded(path[[1]]) - unbounded(path[[2]]), 0)
      times <- (place - unbounded(path[[1]])[[at]]) / (
        unbounded(path[[1]]) - unbounded(path[[2]])
      )[[at]]
      if (is.finite(times)) {
        starts[[2]] <- with_start(
          replace(space, "value", list(theta)), moved_by(theta, space$scale, times * along)
        )$value
      }
    }
    found <- best_of(lapply(starts, try_evaluation, problem = problem))
    if (any(space$free) && found$value > -Inf) {
      budget <- new_budget(list(progress = FALSE, tolerance = 1e-7), problem$model, 1)
      search <- restart_search(problem, replace(space, "value", list(found$theta)), budget)
      found <- ascend_until_done(search, NULL, budget)
    }
    if (found$value > -Inf) path <<- c(list(found$theta), path[1])
    sqrt(2 * max(top - found$value, 0))
  }
}

# `side` is -1 or 1, and `error` a guess at the standard error on the unbounded scale.
profile_limit <- function(fit, problem, at, top, side, score, error) {
  scale <- parameter_scales[[fit$space$scale[[at]]]]
  root_at <- profile_root(fit, problem, at, top)
  centre <- scale$to(fit$theta[[at]])
  bound <- if (side < 0) fit$space$lower[[at]] else fit$space$upper[[at]]
  room <- min(abs(scale$to(bound) - centre), if (fit$space$kind[[at]] == "angle") pi / 2)
  inside <- c(0, 0)
  distance <- min(score * error, fit$space$step[[at]], room)
  for (step in seq_len(most_profile_steps)) {
    root <- if (distance > 0) root_at(centre + side * distance) else 0
    if (root >= score) break
    if (distance >= room || step == most_profile_steps) {
      return(scale$domain[[(3 + side) / 2]])
    }
    inside <- c(distance, root)
    distance <- min(distance * min(1.1 * score / root, 2.5), room)
  }
  found <- stats::uniroot(
    function(distance) min(root_at(centre + side * distance), 100) - score,
    c(inside[[1]], distance),
    f.lower = inside[[2]] - score, f.upper = min(root, 100) - score, tol = 2e-4 * distance
  )
  scale$from(centre + side * found$root)
}

# A row for each of the free parameters that are `wanted`, by their numbers among those.
profile_limits <- function(fit, wanted, level, errors) {
  # The fit's own solver would start from wherever it was last.
  problem <- new_problem(fit$model, fit$plan, gives_way = TRUE)
  on.exit(solver_release(problem$solver))
  top <- try_evaluation(problem, fit$theta)$value
  score <- stats::qnorm((1 + level) / 2)
  report <- progress_of("Profiling", 2 * length(wanted))
  limits <- Map(which(fit$space$free)[wanted], errors, f = function(at, error) {
    vapply(c(-1, 1), FUN.VALUE = 0, function(side) {
      on.exit(report(1))
      profile_limit(fit, problem, at, top, side, score, if (isTRUE(error > 0)) error else Inf)
    })
  })
  do.call(rbind, limits)
}

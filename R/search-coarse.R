# A coarse search over the values that the user left out. An optimiser accepts the first step that
# improves on its start, and from a poor start that is often a plateau, such as that of all noise.

most_coarse_starts <- 3

# The values of theta that are worth an ascent, the best first, and as their `floor` the lowest
# value on the ladder of scales. `in_time()` says whether another evaluation may start.
coarse_starts <- function(problem, space, in_time = function() TRUE) {
  if (!any(space$automatic)) {
    return(list(space$value))
  }
  tried <- FALSE
  try_at <- function(theta) {
    if (tried && !in_time()) {
      return(list(theta = theta, value = -Inf))
    }
    tried <<- TRUE
    try_start(problem, space, theta)
  }
  is_scale <- space$automatic & kind_trait(space$kind, "is_length")
  is_noise <- space$automatic & kind_trait(space$kind, "is_noise")
  # A given value that the data can improve, such as a period, must be right before anything else.
  given <- ranked(lapply(clue_starts(problem, space, !space$automatic), try_at))
  if (length(given) > 0) {
    given <- ranked(c(given, list(try_at(space$value))))
    space$value[!space$automatic] <- given[[1]]$theta[!space$automatic]
  }
  # With too little noise, the finest scale would always win by standing in for it.
  rungs <- lapply(scale_ladder(problem, space), function(theta) {
    best_of(lapply(unique(list(theta, theta * space$noisier)), try_at))
  })
  for (extra in 1:20) {
    last <- rungs[[length(rungs)]]
    if (best_of(rungs)$value > -Inf || !any(is_scale & last$theta > 4 * space$lower)) break
    rungs <- c(rungs, list(try_at(last$theta / 4^is_scale)))
  }
  # A handicap is there to let the smoothest peak win, so that must be found.
  smoothest <- Filter(function(rung) isTRUE(rung$is_handicapped), rungs[1])
  starts <- lapply(unique(c(peaks_of(rungs), smoothest)), function(best) {
    best <- climb(try_at, best, is_scale & !space$is_distance, 1 / 4)
    climb(try_at, climb(try_at, best, is_noise, 1 / 3), is_scale, 2)
  })
  starts <- ranked(starts)
  for (clue in lapply(clue_starts(problem, space, space$automatic), try_at)) {
    if (clue$value > starts[[1]]$value) starts[[1]] <- climb(try_at, clue, is_noise, 1 / 3)
  }
  best <- best_of(starts)$theta
  for (other in utils::head(given[-1], 1)) {
    starts <- c(starts, list(try_at(ifelse(space$automatic, best, other$theta))))
  }
  starts <- with_turns(starts, problem$plan, space, try_at)
  starts <- with_near_scales(starts, problem$plan, is_scale, try_at)
  values <- vapply(starts, `[[`, 0, "value")
  # An ascent gains more from a rough start when there are more rows.
  near <- values >= max(values) - 5 - nrow(problem$model$points) / 10
  structure(
    lapply(ranked(starts[near]), `[[`, "theta"), floor = min(vapply(rungs, `[[`, 0, "value"))
  )
}

# For each angle that is left to the data, the best start gives way to its best two turns.
with_turns <- function(starts, plan, space, try_at) {
  for (leaf in which(space$automatic[plan$angle_at])) {
    starts <- ranked(starts)
    turned <- lapply(turned_starts(plan, space, starts[[1]]$theta, leaf), try_at)
    starts <- c(starts[-1], ranked(turned)[1:2])
  }
  starts
}

with_near_scales <- function(starts, plan, is_scale, try_at) {
  is_bumpy <- is_scale & seq_along(is_scale) %in% plan$scale_at[entry_trait(plan, "is_bumpy")]
  best <- best_of(starts)$theta
  c(starts, lapply(if (any(is_bumpy)) 1.5^c(-2, -1, 1, 2), function(by) try_at(best * by^is_bumpy)))
}

# Values of theta from the clues of each kind, for its `chosen` parameters.
clue_starts <- function(problem, space, chosen) {
  clues <- replace(kind_trait(space$kind, "clues"), !(chosen & space$free), NA)
  do.call(c, lapply(unique(clues[!is.na(clues)]), function(name) {
    get(name, mode = "function")(problem, space, which(clues == name))
  }))
}

ranked <- function(found) found[order(-vapply(found, `[[`, 0, "value"))]

best_of <- function(found) found[[which.max(vapply(found, `[[`, 0, "value"))]]

# The highest few that are above those on either side.
peaks_of <- function(rungs) {
  values <- vapply(rungs, `[[`, 0, "value")
  peaks <- which(values > c(-Inf, values)[seq_along(values)] & values >= c(values[-1], -Inf))
  if (length(peaks) == 0) peaks <- length(rungs)
  rungs[utils::head(peaks[order(-values[peaks])], most_coarse_starts)]
}

# Multiplies the chosen parameters by `factor`, or failing that divides them, for as long as each
# step gains a useful amount.
climb <- function(try_at, best, chosen, factor) {
  for (step in if (any(chosen)) c(factor, 1 / factor)) {
    before <- best$value
    for (count in 1:4) {
      other <- try_at(best$theta * step^chosen)
      if (!(other$value > best$value + 1)) break
      best <- other
    }
    if (best$value > before) break
  }
  best
}

# The log likelihood at theta, after scaling the whole covariance by the best factor if that is
# free to change, which takes no further factorisation.
try_start <- function(problem, space, theta) {
  bounded <- function(theta) ifelse(space$automatic, within_bounds(space, theta), theta)
  theta <- bounded(theta)
  evaluation <- try_evaluation(problem, theta)
  scalable <- all((space$automatic | theta == 0)[space$is_magnitude])
  best <- if (scalable) evaluation$rescaled
  if (is.null(best)) {
    handicap <- evaluation$handicap %||% 0
    return(list(theta = theta, value = evaluation$value - handicap, is_handicapped = handicap > 0))
  }
  list(theta = bounded(theta * best$factor^space$is_magnitude), value = best$value)
}

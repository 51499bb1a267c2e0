# Derivatives by differences, with a step for each variable that is found by trial.

# A rung of the ladder has two steps, in a `ratio` that rounding cannot mimic. The next rung is
# `stride` times as long or as short. A `tolerance` on the two steps' disagreement ends the search,
# and above `rough` it goes on even where a rung is no better than the last.
ladder <- list(
  start = 1e-4, ratio = 0.618, stride = 16, tolerance = 2e-7, rough = 1e-3, most_down = 12,
  most_up = 3
)

# `values_at(points)` gives a column for each column of `points`, with NA where it fails, and
# `centre` is its value at `at`. There are as many values as variables. Gives the `slopes` by each
# variable as a column, and their `errors`, as shares of the roots of their two diagonal cells.
differenced_jacobian <- function(values_at, at, centre) {
  rung_of <- function(k) function(step) differenced_rung(values_at, at, centre, k, step)
  # The diagonal comes first, since it sets the scale of the rest.
  rungs <- lapply(seq_along(at), function(k) {
    first <- rung_of(k)(ladder$start * max(abs(at[[k]]), 1))
    best_rung(first, rung_of(k), function(rung) {
      if (rung$is_level) 0 else if (identical(rung$slopes[[k]], 0)) NA else shares_of(rung, 0)[[k]]
    })
  })
  roots <- sqrt(abs(vapply(seq_along(at), function(k) rungs[[k]]$slopes[[k]], 0)))
  roots[is.na(roots)] <- 0
  rungs <- Map(rungs, seq_along(at), f = function(rung, k) {
    error_of <- function(rung) max(shares_of(rung, roots * roots[[k]]))
    if (length(at) > 1) rung <- best_rung(rung, rung_of(k), error_of)
    list(slopes = rung$slopes, errors = shares_of(rung, roots * roots[[k]]))
  })
  lapply(c(slopes = "slopes", errors = "errors"), function(part) {
    matrix(vapply(rungs, `[[`, centre, part), length(at))
  })
}

shares_of <- function(rung, scales) {
  ifelse(rung$errors == 0, 0, rung$errors / pmax(abs(rung$slopes), scales))
}

best_rung <- function(first, rung_at, error_of) {
  error_or_worst <- function(rung) if (is.na(error <- error_of(rung))) Inf else error
  best <- first
  least <- error_or_worst(first)
  for (way in c(-1, 1)) {
    for (count in seq_len(if (way < 0) ladder$most_down else ladder$most_up)) {
      if (least <= ladder$tolerance) break
      rung <- rung_at(first$step * ladder$stride^(way * count))
      error <- error_or_worst(rung)
      if (error >= least && least < ladder$rough) break
      if (error < least) {
        best <- rung
        least <- error
      }
    }
    if (best$step < first$step && least < ladder$rough) break
  }
  best
}

# Central differences at two steps, and Richardson's extrapolation. At the edge of a domain it takes
# the three-point formula on the side that works.
differenced_rung <- function(values_at, at, centre, k, step) {
  changes_at <- function(moves) {
    points <- matrix(at, length(at), length(moves))
    points[k, ] <- at[[k]] + moves
    values_at(points) - centre
  }
  # These are exactly the distances that the points will have moved.
  steps <- (abs(at[[k]]) + step * c(1, ladder$ratio)) - abs(at[[k]])
  changes <- changes_at(c(steps, -steps))
  sides <- list(changes[, 1:2, drop = FALSE], changes[, 3:4, drop = FALSE])
  works <- vapply(sides, function(side) all(is.finite(side)), NA)
  rises <- if (sum(works) == 1) {
    way <- c(1, -1)[works]
    way * (4 * sides[[which(works)]] - changes_at(2 * way * steps))
  } else {
    sides[[1]] - sides[[2]]
  }
  slopes <- rises / rep(2 * steps, each = length(at))
  correction <- (slopes[, 2] - slopes[, 1]) / ((steps[[1]] / steps[[2]])^2 - 1)
  list(
    step = step, slopes = slopes[, 2] + correction, errors = abs(correction),
    is_level = isTRUE(all(changes[k, ] == 0)) && steps[[2]] > 0
  )
}

# Each pair of variables has two estimates, of which this takes the better.
differenced_hessian <- function(gradients_at, at, gradient) {
  found <- differenced_jacobian(gradients_at, unname(at), unname(gradient))
  errors <- replace(found$errors, is.na(found$errors), Inf)
  is_better <- errors < t(errors) | (errors == t(errors) & lower.tri(errors))
  is_rough <- rowSums(pmin(errors, t(errors)) > ladder$rough) > 0
  if (any(is_rough)) {
    warn(
      "rough_hessian", "the gradient does not change smoothly with ",
      backquote(utils::head(names(at)[is_rough], 5)), " here, so its second derivatives are rough."
    )
  }
  hessian <- ifelse(is_better, found$slopes, t(found$slopes))
  `dimnames<-`(hessian, list(names(at), names(at)))
}

# An optimiser may ask at a failed point. With this, its step follows the gradient that leads out.
hessian_at_failure <- function(at) `dimnames<-`(diag(length(at)), list(names(at), names(at)))

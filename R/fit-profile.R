# Limits where the likelihood, at its best over the other parameters, has fallen by half a quantile
# of chi-squared. A limit that its bound comes before is the end of the parameter's domain. All the
# limits are sought in step, by the root of twice the fall, which is nearly a straight line.

most_profile_steps <- 60

# A row for each of the free parameters that are `wanted`, by their numbers among those. `errors`
# are guesses at their standard errors on the unbounded scales.
profile_limits <- function(fit, wanted, level, errors) {
  # The fit's own solver would start from wherever it was last.
  problem <- new_problem(fit$model, fit$plan, gives_way = TRUE)
  on.exit(solver_release(problem$solver))
  search <- new_search(problem, c(fit$space, list(value = fit$theta)))
  chart <- search$chart
  evaluate <- function(pars) evaluate_in_chart(search, pars, TRUE)
  centre <- unname(to_chart(chart, fit$theta))
  top <- try_evaluation(problem, fit$theta)$value
  score <- stats::qnorm((1 + level) / 2)
  curvature <- made_positive(curvature_together(evaluate, centre, chart$step))
  k <- rep(match(which(fit$space$free)[wanted], chart$at), each = 2)
  hunts <- Map(
    new_hunt, k, c(-1, 1), rep(errors, each = 2) * score / chart$unit[k],
    MoreArgs = list(search = search, centre = centre, curvature = curvature)
  )
  report <- progress_of("Profiling", length(hunts))
  for (step in seq_len(most_profile_steps)) {
    open <- which(vapply(hunts, function(hunt) is.null(hunt$limit), NA))
    if (length(open) == 0) break
    starts <- vapply(hunts[open], hunt_start, centre, chart = chart)
    found <- ascend_together(
      evaluate, base::matrix(starts, length(centre)), lapply(hunts[open], `[[`, "curvature"),
      chart$step,
      chart$least, chart$most, outer(seq_along(centre), k[open], `==`),
      max(1e-7, problem$solver$traits$resolution / 10)
    )
    for (own in seq_along(open)) {
      point <- list(
        at = found$at[, own], root = min(sqrt(2 * max(top - found$value[[own]], 0)), 100)
      )
      hunt <- replace(hunts[[open[[own]]]], "curvature", found$curvatures[own])
      hunts[[open[[own]]]] <- hunt <- hunt_after(hunt, point, score)
      if (!is.null(hunt$limit)) report(1)
    }
  }
  limits <- vapply(hunts, FUN.VALUE = 0, function(hunt) {
    distance <- hunt$limit %||% if (is.null(hunt$outside)) Inf else hunt$distance
    scale <- parameter_scales[[chart$scale[[hunt$k]]]]
    scale$from((centre[[hunt$k]] + hunt$side * distance) * chart$unit[[hunt$k]])
  })
  matrix(limits, ncol = 2, byrow = TRUE)
}

# A hunt is for one limit of the chart's parameter `k`, on the `side` -1 or 1. It has the `distance`
# to try next, the last points that were `inside` and `outside`, and the `slant` at which the other
# parameters follow. It ends with a distance for its `limit`.
new_hunt <- function(k, side, guess, search, centre, curvature) {
  chart <- search$chart
  room <- abs((if (side < 0) chart$least else chart$most)[[k]] - centre[[k]])
  if (search$space$kind[[chart$at[[k]]]] == "angle") room <- min(room, pi / 2)
  slant <- chart$step * solve(curvature, seq_along(centre) == k, tol = 0)
  list(
    k = k, side = side, room = room, curvature = curvature, slant = side * slant / slant[[k]],
    inside = list(at = centre, root = 0, distance = 0), limit = if (room < 1e-4) Inf,
    distance = min(if (isTRUE(guess > 0)) guess, chart$step[[k]], room)
  )
}

hunt_start <- function(hunt, chart) {
  start <- hunt$inside$at + (hunt$distance - hunt$inside$distance) * hunt$slant
  pmin.int(pmax.int(start, chart$least), chart$most)
}

# Outwards until it has passed the limit, and then by false position, kept off the ends.
hunt_after <- function(hunt, point, score) {
  point$distance <- hunt$distance
  before <- hunt$inside
  is_inside <- point$root < score
  hunt[[if (is_inside) "inside" else "outside"]] <- point
  if (is_inside) hunt$slant <- (point$at - before$at) / (point$distance - before$distance)
  if (is.null(hunt$outside)) {
    if (point$distance >= hunt$room) hunt$limit <- Inf
    hunt$distance <- min(point$distance * min(1.05 * score / point$root, 2.5), hunt$room)
    return(hunt)
  }
  span <- hunt$outside$distance - hunt$inside$distance
  share <- (score - hunt$inside$root) / (hunt$outside$root - hunt$inside$root)
  if (abs(point$root - score) < 1e-4 || span < 2e-4 * point$distance) {
    hunt$limit <- hunt$inside$distance + share * span
  }
  hunt$repeats <- if (identical(hunt$was_inside, is_inside)) hunt$repeats + 1 else 0
  hunt$was_inside <- is_inside
  # The Illinois method: an end that keeps its place counts for less.
  odds <- share / (1 - share) * 2^(hunt$repeats * (2 * is_inside - 1))
  hunt$distance <- hunt$inside$distance +
    span * min(max(odds / (1 + odds), 1e-3, na.rm = TRUE), 0.999)
  hunt
}

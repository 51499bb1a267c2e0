# Many ascents in step, so that each step of all of them is one batch of evaluations. Each is the
# BFGS method, inside a box of trust and any bounds.

most_together_steps <- 200

# `evaluate(at)` gives the `value` and `slopes` at some columns, and `at` has a column for each
# start. `curvature` is a guess for all or a list of them, in units of `scale`. Elements that are
# `held` do not move. An ascent ends once it expects to gain under `tolerance`, or all do when
# `is_over()`.
ascend_together <- function(evaluate, at, curvature, scale, lower = -Inf, upper = Inf, held = FALSE,
                            tolerance = 1e-8, is_over = function(count) FALSE) {
  count <- ncol(at)
  found <- evaluate(at)
  value <- found$value
  slopes <- found$slopes * scale
  held <- array(held, dim(at))
  curvatures <- if (is.list(curvature)) curvature else rep(list(curvature), count)
  radius <- rep(1, count)
  active <- which(value > -Inf)
  for (step in seq_len(most_together_steps)) {
    is_free <- !held & !(at <= lower & slopes < 0) & !(at >= upper & slopes > 0)
    moves <- array(0, dim(at))
    for (k in active) {
      free <- is_free[, k]
      if (any(free)) moves[free, k] <- uphill_move(curvatures[[k]][free, free], slopes[free, k])
    }
    gains <- colSums(moves * slopes) / 2
    active <- active[gains[active] > tolerance & radius[active] > 1e-9]
    if (length(active) == 0 || is_over(length(active))) break
    moves <- moves[, active, drop = FALSE]
    reach <- apply(abs(moves), 2, max)
    from <- at[, active, drop = FALSE]
    moves <- scale * moves * rep(pmin.int(radius[active] / reach, 1), each = nrow(at))
    to <- replace(from, TRUE, pmin.int(pmax.int(from + moves, lower), upper))
    found <- evaluate(to)
    for (own in which(found$value > -Inf)) {
      k <- active[[own]]
      curvatures[[k]] <- secant_update(curvatures[[k]], list(
        step = (to[, own] - from[, own]) / scale, change = slopes[, k] - found$slopes[, own] * scale
      ))
    }
    # Near the top, rounding hides a gain that the slopes still show.
    is_better <- found$value > value[active] - 1e-14 * abs(value[active]) * (gains[active] < 1e-6)
    reach <- pmin.int(reach, radius[active])
    radius[active] <- ifelse(is_better, pmax.int(radius[active], 2 * reach), reach / 4)
    at[, active[is_better]] <- to[, is_better]
    value[active[is_better]] <- found$value[is_better]
    slopes[, active[is_better]] <- (found$slopes * scale)[, is_better]
  }
  list(at = at, value = value, slopes = slopes / scale, curvatures = curvatures)
}

uphill_move <- function(curvature, slope) {
  move <- tryCatch(base::solve(curvature, slope, tol = 0), error = function(error) NA)
  if (isTRUE(sum(move * slope) > 0 && sum(move^2) < Inf)) move else slope / max(abs(curvature))
}

# Minus the Hessian at a point, in units of `scale`, from one batch. It is 0 where that fails.
curvature_together <- function(evaluate, at, scale) {
  step <- 1e-3
  found <- evaluate(cbind(at, at + diag(step * scale, length(at)), deparse.level = 0))
  bends <- scale * (found$slopes[, 1] - found$slopes[, -1, drop = FALSE]) / step
  bends[!is.finite(bends)] <- 0
  (bends + t(bends)) / 2
}

# So many starts first climb together. Only the best few peaks then get a whole search.
least_starts_together <- 8
most_starts_kept <- 3

promising_spaces <- function(problem, spaces, budget) {
  is_exact <- !vapply(spaces, function(space) any(space$automatic), NA)
  if (sum(is_exact) < least_starts_together || !gains_together(problem, sum(is_exact))) {
    return(spaces)
  }
  search <- new_search(problem, spaces[is_exact][[1]])
  chart <- search$chart
  evaluate <- function(pars) evaluate_in_chart(search, pars, TRUE)
  starts <- do.call(cbind, lapply(spaces[is_exact], function(space) to_chart(chart, space$value)))
  found <- ascend_together(
    evaluate, starts, made_positive(curvature_together(evaluate, starts[, 1], chart$step)),
    chart$step,
    chart$least, chart$most, tolerance = 1e-4, is_over = function(count) {
      add_evaluations(budget, nrow(problem$model$points), count - 1L)
      count_evaluation(budget, problem$model)
      !is.null(exhausted(budget, problem$model))
    }
  )
  # A start that needs jitter fails here, and only a whole search can tell what it is worth.
  best <- order(-found$value)
  is_new <- !(-diff(c(Inf, found$value[best])) < 0.01) %in% TRUE
  best <- utils::head(best[is_new], most_starts_kept)
  ends <- lapply(best, function(k) {
    exact_start(search$space, from_chart(chart, found$at[, k], search$space$value))
  })
  c(ends, spaces[!is_exact])
}

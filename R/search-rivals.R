# An ascent ends on the nearest peak. The others differ from it in a few known ways, so each of
# those is tried with one evaluation, and climbed if it is not much lower. It is a variable
# neighbourhood search (Mladenovic and Hansen 1997).

# Past these multiples of its usual start, a length scale's input is weak, idle, and then dead.
weak_ratio <- 1.5
idle_ratio <- 3
dead_ratio <- 300

# The most that are climbed without a gain, and the most gains.
most_lost_rivals <- 2
most_won_rivals <- 8

# A signal is faint if the best peak is less than this above the coarse search's lowest rung.
faint_signal <- 15

# The least gain that makes a peak another.
least_rival_gain <- 0.01

# Each has a `theta`, and the `margin` by which it may be lower and still be worth an ascent.
rivals_of <- function(plan, space, theta, is_faint) {
  scales <- which(space$automatic & kind_trait(space$kind, "is_length"))
  if (length(scales) < 2) {
    return(list())
  }
  ratio <- theta[scales] / space$value[scales]
  is_noise <- space$automatic & kind_trait(space$kind, "is_noise")
  # What was taken for noise may be the process.
  quieter <- ifelse(is_noise, pmax(theta, space$value / 10) / 3, theta)
  rival <- function(theta, at, value, margin) {
    list(theta = replace(theta, at, value), margin = margin)
  }
  active <- scales[ratio <= idle_ratio & space$is_distance[scales]]
  active <- setdiff(active, plan$scale_at[!is.na(plan$angle_at[leaf_of_entry(plan)])])
  # A clear signal with one part leaves no doubt about its scale.
  if (!is_faint && sum(leaf_trait(plan, "scale") == "distance") < 2) active <- NULL
  idle <- scales[ratio > idle_ratio]
  # Several weak inputs together may stand in for one that is missing.
  weak <- scales[ratio > weak_ratio & ratio < dead_ratio]
  without_weak <- replace(quieter, weak, space$upper[weak])
  instead <- function(k) rival(without_weak, k, space$value[[k]], 10)
  finer <- function(by, margin) function(k) rival(quieter, k, theta[[k]] / by, margin)
  c(
    lapply(idle, function(k) rival(quieter, k, space$value[[k]], 10)),
    lapply(if (length(weak) > 1 && any(ratio >= dead_ratio)) union(idle, weak), instead),
    lapply(
      intersect(idle, scales[ratio < dead_ratio]), function(k) rival(theta, k, space$upper[[k]], 0)
    ),
    lapply(if (length(active) <= 4) active, finer(4, 4)),
    lapply(if (length(active) <= 2) active, finer(32, 3)),
    lapply(unlike_twins(plan, space), function(at) rival(quieter, c(at), theta[at[, 2:1]], Inf))
  )
}

# Parts of a sum that see the same columns, but are of different families, can trade roles. Each
# pair is two columns of positions in theta.
unlike_twins <- function(plan, space) {
  columns <- vapply(split(plan$column, leaf_of_entry(plan)), toString, "")
  leaves <- which(leaf_trait(plan, "scale") == "distance" & space$is_magnitude[plan$sigma_at])
  positions <- function(leaf) c(plan$sigma_at[[leaf]], unique(axis_scales(plan, leaf)))
  pairs <- if (length(leaves) > 1) utils::combn(leaves, 2, simplify = FALSE)
  pairs <- Filter(x = pairs, function(pair) {
    at <- lapply(pair, positions)
    columns[[pair[[1]]]] == columns[[pair[[2]]]] && diff(plan$family[pair]) != 0 &&
      diff(lengths(at)) == 0 && all(space$automatic[unlist(at)])
  })
  lapply(pairs, function(pair) sapply(pair, positions))
}

# `climb(theta)` gives the result of an ascent from there, and `floor` is that lowest rung's value.
best_among_rivals <- function(problem, space, best, floor, budget, climb) {
  height <- function(found) found$value - found$handicap
  for (round in seq_len(most_won_rivals)) {
    if (!is.null(exhausted(budget, problem$model))) break
    rivals <- rivals_of(
      problem$plan, space, best$theta, isTRUE(height(best) - floor < faint_signal)
    )
    tried <- lapply(rivals, function(rival) {
      found <- if (seconds_left(budget) > 0) {
        try_start(jittered(problem, best$jitter), space, rival$theta)
      }
      if (isTRUE(found$value > height(best) - rival$margin)) found
    })
    before <- height(best)
    for (rival in utils::head(ranked(Filter(length, tried)), most_lost_rivals)) {
      if (!is.null(exhausted(budget, problem$model))) break
      found <- climb(rival$theta)
      if (height(found) > before + least_rival_gain) {
        best <- found
        break
      }
    }
    if (height(best) == before) break
  }
  best
}

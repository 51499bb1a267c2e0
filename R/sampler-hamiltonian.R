# Hamiltonian Monte Carlo with a random length of path (Neal 2011), for what importance sampling
# cannot reach. The chains share their step and their metric.

chain_count <- 4
most_leapfrog_steps <- 128
wanted_acceptance <- 0.85

# A path whose energy errs by this much has met a curvature that its step cannot follow.
divergent_error <- 1000

# A `state` has the point `u`, with the target's `value` and `slope`. The next one also has its
# `acceptance`, and whether it `diverged`.
hamiltonian_move <- function(target, state, root, step) {
  momentum <- stats::rnorm(length(state$u))
  energy <- sum(momentum^2) / 2 - state$value
  step <- step * stats::runif(1, 0.7, 1.3)
  moved <- state
  for (leap in seq_len(min(ceiling(stats::runif(1, 0.5, 3) / step), most_leapfrog_steps))) {
    momentum <- momentum + step / 2 * drop(root %*% moved$slope)
    u <- moved$u + step * drop(momentum %*% root)
    moved <- c(target$with_slope(u), list(u = u))
    momentum <- momentum + step / 2 * drop(root %*% moved$slope)
    error <- sum(momentum^2) / 2 - moved$value - energy
    if (!isTRUE(error < divergent_error)) break
  }
  acceptance <- if (is.finite(error)) min(exp(-error), 1) else 0
  kept <- if (stats::runif(1) < acceptance) moved else state
  c(
    kept[c("u", "value", "slope")], acceptance = acceptance,
    diverged = isTRUE(is.finite(error) && error >= divergent_error)
  )
}

# `chains` has the `states`, the `root` and the `step`. After some more moves it also has their
# `points`, by move, chain and parameter, and how many `diverged`.
moved_chains <- function(target, chains, moves, adapts, report) {
  points <- array(0, c(moves, chain_count, length(target$start)))
  chains$diverged <- 0
  for (move in seq_len(moves)) {
    chains$states <- lapply(
      chains$states, hamiltonian_move, target = target, chains$root, chains$step
    )
    field <- function(name) vapply(chains$states, `[[`, chains$states[[1]][[name]], name)
    points[move, , ] <- t(field("u"))
    chains$diverged <- chains$diverged + sum(field("diverged"))
    # Robbins and Monro's steps.
    gain <- adapts * 2 / (move + 5)^0.6
    chains$step <- min(
      chains$step * exp(gain * (mean(field("acceptance")) - wanted_acceptance)), 1.5
    )
    report(1)
  }
  replace(chains, "points", list(points))
}

# For one parameter's moves by chains: the `r_hat` of the halves of the chains, and the effective
# `size` by Geyer's initial positive sequence. Both are of the ranks (Vehtari et al. 2021).
chain_accuracy <- function(values) {
  half <- nrow(values) %/% 2
  values <- values[seq_len(2 * half), ]
  scores <- matrix(stats::qnorm((rank(values) - 0.5) / length(values)), half)
  centred <- rbind(scores - rep(colMeans(scores), each = half), 0 * scores)
  lagged <- Re(stats::mvfft(Mod(stats::mvfft(centred))^2, inverse = TRUE))[seq_len(half), ]
  lagged <- rowMeans(lagged) / (2 * half^2)
  variance <- lagged[[1]] + stats::var(colMeans(scores))
  correlations <- 1 - (lagged[[1]] - lagged) / variance
  pairs <- colSums(matrix(correlations[seq_len(half %/% 2 * 2)], 2))
  time <- 2 * sum(cummin(pairs)[cummin(pairs) > 0]) - 1
  found <- c(r_hat = sqrt(variance / lagged[[1]]), size = length(values) / max(time, 1))
  if (anyNA(found)) c(r_hat = Inf, size = 1) else found
}

most_r_hat <- 1.02
most_divergent_share <- 0.002
warm_up_moves <- c(50, 100, 200, 100)

# At least so many `draws`, and up to eight times as many if the effective size is not yet `wanted`.
hamiltonian_sample <- function(target, peaks, draws, wanted, report) {
  count <- length(target$start)
  moves <- max(ceiling(draws / chain_count), 250)
  each <- function(more) report(more / (moves + sum(warm_up_moves)))
  chains <- list(root = peaks[[1]]$root, step = 0.5 / count^0.25)
  chains$states <- lapply(rep_len(peaks, chain_count), function(peak) {
    c(target$with_slope(peak$at), list(u = peak$at))
  })
  for (window in seq_along(warm_up_moves)) {
    chains <- moved_chains(target, chains, warm_up_moves[[window]], TRUE, each)
    if (window == length(warm_up_moves)) break
    spread <- stats::cov(matrix(chains$points, ncol = count))
    kept <- count / (count + warm_up_moves[[window]])
    chains$root <- chol((1 - kept) * spread + kept * diag(diag(spread) + 1e-12, count))
  }
  points <- NULL
  diverged <- 0
  for (more in moves * c(1, 1, 2, 4)) {
    chains <- moved_chains(target, chains, more, FALSE, if (is.null(points)) each else identity)
    points <- rbind(points, matrix(chains$points, more))
    diverged <- diverged + chains$diverged
    by_chain <- array(points, c(nrow(points), chain_count, count))
    accuracy <- apply(by_chain, 3, chain_accuracy)
    is_mixed <- max(accuracy["r_hat", ]) < most_r_hat && min(accuracy["size", ]) >= wanted
    # More moves would not cure divergence.
    is_smooth <- diverged <= most_divergent_share * nrow(points) * chain_count
    if (is_mixed || !is_smooth) break
  }
  list(
    points = matrix(by_chain, ncol = count), r_hat = max(accuracy["r_hat", ]),
    sizes = accuracy["size", ], diverged = diverged, is_good = is_mixed && is_smooth
  )
}

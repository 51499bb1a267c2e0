# Hamiltonian Monte Carlo with a random length of path (Neal 2011), for what importance sampling
# cannot reach. Many short chains move in step, and share their step and their metric (Hoffman,
# Radul and Sountsov 2021).

most_leapfrog_steps <- 128
wanted_acceptance <- 0.85

# A path whose energy errs by this much has met a curvature that its step cannot follow.
divergent_error <- 1000

# `chains` has a column of `u` for each, with the target's `value` and `slopes`; and their `root`
# and `step`. After a move it also has each one's `acceptance`, and whether it `diverged`.
hamiltonian_move <- function(target, chains) {
  count <- ncol(chains$u)
  momenta <- array(stats::rnorm(length(chains$u)), dim(chains$u))
  energy <- colSums(momenta^2) / 2 - chains$value
  steps <- array(
    rep(chains$step * stats::runif(count, 0.7, 1.3), each = nrow(momenta)), dim(momenta)
  )
  moved <- chains
  error <- double(count)
  for (leap in seq_len(min(ceiling(stats::runif(1, 0.5, 3) / chains$step), most_leapfrog_steps))) {
    live <- which(error < divergent_error)
    if (length(live) == 0) break
    kick <- function() (steps / 2 * (chains$root %*% moved$slopes))[, live]
    momenta[, live] <- momenta[, live] + kick()
    moved$u[, live] <- (moved$u + steps * crossprod(chains$root, momenta))[, live]
    found <- target$evaluate(moved$u[, live, drop = FALSE], TRUE)
    moved$value[live] <- found$value
    moved$slopes[, live] <- replace(found$slopes, !is.finite(found$slopes), 0)
    momenta[, live] <- momenta[, live] + kick()
    error <- colSums(momenta^2) / 2 - moved$value - energy
  }
  chains$acceptance <- pmin.int(exp(-replace(error, is.na(error), Inf)), 1)
  chains$diverged <- is.finite(error) & error >= divergent_error
  taken <- stats::runif(count) < chains$acceptance
  chains$value[taken] <- moved$value[taken]
  for (field in c("u", "slopes")) chains[[field]][, taken] <- moved[[field]][, taken]
  chains
}

# After some more moves they have their `points`, by move, chain and parameter, and `divergences`.
moved_chains <- function(target, chains, moves, adapts, report) {
  points <- array(0, c(moves, rev(dim(chains$u))))
  chains$divergences <- 0
  for (move in seq_len(moves)) {
    chains <- hamiltonian_move(target, chains)
    points[move, , ] <- t(chains$u)
    chains$divergences <- chains$divergences + sum(chains$diverged)
    # Robbins and Monro's steps.
    gain <- adapts * 2 / (move + 5)^0.6
    chains$step <- min(chains$step * exp(gain * (mean(chains$acceptance) - wanted_acceptance)), 1.5)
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

# More chains learn their metric in fewer moves. The last window only tunes the step.
warm_up_moves <- function(chains) pmax.int(c(200, 400, 800, 400) %/% chains, c(15, 15, 20, 15))

# At least so many `draws`, and up to eight times as many if the effective size is not yet `wanted`.
hamiltonian_sample <- function(target, peaks, draws, wanted, report) {
  count <- length(target$start)
  moves <- ceiling(max(draws, 1000) / target$chains)
  windows <- warm_up_moves(target$chains)
  each <- function(more) report(more / (moves + sum(windows)))
  u <- base::matrix(vapply(rep_len(peaks, target$chains), `[[`, target$start, "at"), count)
  chains <- c(
    target$evaluate(u, TRUE)[c("value", "slopes")],
    list(u = u, root = peaks[[1]]$root, step = 0.5 / count^0.25)
  )
  for (window in seq_along(windows)) {
    chains <- moved_chains(target, chains, windows[[window]], TRUE, each)
    if (window == length(windows)) break
    spread <- stats::cov(matrix(chains$points, ncol = count))
    kept <- count / (count + windows[[window]] * target$chains / 4)
    chains$root <- chol((1 - kept) * spread + kept * diag(diag(spread) + 1e-12, count))
  }
  points <- NULL
  diverged <- 0
  for (more in moves * c(1, 1, 2, 4)) {
    chains <- moved_chains(target, chains, more, FALSE, if (is.null(points)) each else identity)
    points <- rbind(points, matrix(chains$points, more))
    diverged <- diverged + chains$divergences
    # Short chains are judged end to end, in four groups. One that is stuck still shows.
    by_group <- array(points, c(length(points) / (4 * count), 4, count))
    accuracy <- apply(by_group, 3, chain_accuracy)
    is_mixed <- max(accuracy["r_hat", ]) < most_r_hat && min(accuracy["size", ]) >= wanted
    # More moves would not cure divergence.
    is_smooth <- diverged <= most_divergent_share * length(points) / count
    if (is_mixed || !is_smooth) break
  }
  list(
    points = matrix(by_group, ncol = count), r_hat = max(accuracy["r_hat", ]),
    sizes = accuracy["size", ], diverged = diverged, is_good = is_mixed && is_smooth
  )
}

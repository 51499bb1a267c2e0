# Adaptive importance sampling from mixtures of Student's t. Every round's points are weighed
# against all the rounds' mixtures together (Cornuet, Marin, Mira and Robert 2012).
#
# A mixture is a list of components, each with a `share`, a centre `at` and an upper `root`.

proposal_df <- 5

# A row for each point, and a column for each component.
component_logs <- function(mixture, points) {
  count <- ncol(points)
  logs <- vapply(mixture, FUN.VALUE = double(nrow(points)), function(own) {
    squares <- colSums(backsolve(own$root, t(points) - own$at, transpose = TRUE)^2)
    log(own$share) - sum(log(abs(diag(own$root)))) -
      (proposal_df + count) / 2 * log1p(squares / proposal_df)
  })
  matrix(logs, nrow(points))
}

row_log_sums <- function(logs) {
  largest <- logs[cbind(seq_len(nrow(logs)), max.col(logs, "first"))]
  largest + log(rowSums(exp(logs - largest)))
}

# `uniforms` has a column for each parameter, and two more.
mixture_points <- function(mixture, uniforms) {
  ends <- cumsum(vapply(mixture, `[[`, 0, "share"))
  component <- findInterval(uniforms[, 1], ends[-length(ends)]) + 1
  points <- stats::qnorm(uniforms[, -(1:2), drop = FALSE]) /
    sqrt(stats::qchisq(uniforms[, 2], proposal_df) / proposal_df)
  for (k in unique(component)) {
    own <- component == k
    points[own, ] <- take_rows(points, own) %*% mixture[[k]]$root + rep(
      mixture[[k]]$at, each = sum(own)
    )
  }
  points
}

weights_from <- function(logs) proportions(exp(logs - max(logs)))

effective_size <- function(weights) 1 / sum(weights^2)

# The effective size of each column's mean, by the delta method, where the rows are taken `counts`
# times each. Systematic resampling only rounds the weights.
mean_sizes <- function(points, counts) {
  weights <- proportions(counts)
  squares <- (points - rep(colSums(weights * points), each = nrow(points)))^2
  pmin(colSums(weights * squares) / colSums(weights^2 * squares), sum(counts), na.rm = TRUE)
}

winding_order <- function(points) {
  band <- ceiling(rank(points[, 1]) / sqrt(nrow(points)))
  order(band, (-1)^band * points[, min(ncol(points), 2)])
}

# A sample has `points`, their `logs` under the target and under the `proposals` so far, the
# `rounds` that made them, and their `weights`. This adds a round.
with_round <- function(sample, target, mixture, uniforms) {
  points <- mixture_points(mixture, uniforms)
  # Neighbours follow each other, for likelihoods that start from the last one.
  order <- if (target$chains > 4) seq_len(nrow(points)) else winding_order(points)
  logs <- replace(double(nrow(points)), order, target$evaluate(t(take_rows(points, order)))$value)
  under <- function(round, points) {
    log(round$size) + row_log_sums(component_logs(round$mixture, points))
  }
  round <- list(mixture = mixture, size = nrow(points))
  rounds <- c(sample$rounds, list(round))
  earlier <- if (!is.null(sample)) {
    row_log_sums(cbind(sample$proposals, under(round, sample$points)))
  }
  proposals <- c(earlier, row_log_sums(do.call(cbind, lapply(rounds, under, points))))
  logs <- c(sample$logs, replace(logs, !is.finite(logs), -Inf))
  if (all(logs == -Inf)) abort("not_positive_definite", "the posterior fails at every point tried.")
  list(
    points = rbind(sample$points, points), logs = logs, proposals = proposals, rounds = rounds,
    weights = weights_from(logs - proposals)
  )
}

# Systematic resampling: `count` rows, in their order.
resampled <- function(weights, count, offset = 0.5) {
  pmin.int(findInterval((seq_len(count) - offset) / count, cumsum(weights)) + 1, length(weights))
}

# The share of a mixture that is kept wide, which bounds the weights.
defensive_share <- 0.1

# A mixture that fits the sample, by weighted EM from the `peaks` and from some of its points.
adapted_mixture <- function(sample, peaks, most_components) {
  points <- sample$points
  count <- ncol(points)
  weights <- sample$weights
  # Too few good points would make it too narrow, so their weights are tempered.
  for (step in 1:10) {
    if (effective_size(weights) < 5 * (count + 1)) weights <- proportions(weights^0.7)
  }
  size <- effective_size(weights)
  fitted_to <- function(own, before) {
    share <- sum(own)
    at <- colSums(own * points) / share
    # The root `before` counts as a few points.
    kept <- (count + 1) / (count + 1 + size * share)
    spread <- (1 - kept) * crossprod(sqrt(own / share) * (points - rep(at, each = nrow(points)))) +
      kept * crossprod(before)
    list(share = share, at = at, root = chol(spread + diag(1e-12 * diag(spread), count)))
  }
  whole <- fitted_to(weights, peaks[[1]]$root)
  more <- min(most_components, size %/% (20 * (count + 1))) - length(peaks)
  mixture <- c(peaks, lapply(if (more > 0) resampled(weights, more), function(row) {
    list(at = points[row, ], root = whole$root / 2)
  }))
  mixture <- lapply(mixture, function(own) c(own[c("at", "root")], share = 1))
  for (step in seq_len(if (length(mixture) > 1) 12 else 1)) {
    logs <- component_logs(mixture, points)
    shares <- weights * exp(logs - row_log_sums(logs))
    mixture <- lapply(
      which(colSums(shares) > 1e-4), function(k) fitted_to(shares[, k], mixture[[k]]$root)
    )
  }
  total <- sum(vapply(mixture, `[[`, 0, "share")) / (1 - defensive_share)
  c(
    lapply(
      mixture,
      function(own) replace(own, c("share", "root"), list(own$share / total, 0.9 * own$root))
    ),
    list(list(share = defensive_share, at = whole$at, root = 1.5 * whole$root))
  )
}

# The first mixture has a component at each peak, by its rough mass.
peak_mixture <- function(peaks) {
  masses <- vapply(peaks, function(own) own$value + sum(log(abs(diag(own$root)))), 0)
  shares <- proportions(weights_from(masses) + 0.1)
  Map(function(own, share) list(share = share, at = own$at, root = 1.2 * own$root), peaks, shares)
}

# The shape of a generalised Pareto distribution through the largest weights, by Zhang and Stephens
# (2009). Past 0.7, estimates are not to be trusted (Vehtari et al. 2024).
pareto_shape <- function(weights) {
  count <- ceiling(min(length(weights) / 5, 3 * sqrt(length(weights))))
  largest <- utils::tail(sort(weights), count + 1)
  x <- largest[-1] - largest[[1]]
  quartile <- x[[floor(count / 4 + 0.5)]]
  if (quartile <= 0) {
    return(if (x[[count]] > 0) Inf else -Inf)
  }
  grid <- seq_len(30 + floor(sqrt(count)))
  rates <- 1 / x[[count]] + (1 - sqrt(length(grid) / (grid - 0.5))) / (3 * quartile)
  shapes <- vapply(rates, function(rate) mean(log1p(-rate * x)), 0)
  rate <- sum(rates * weights_from(count * (log(-rates / shapes) - shapes - 1)))
  (count * mean(log1p(-rate * x)) + 5) / (count + 10)
}

most_pareto_shape <- 0.7

# Rounds go on until the effective size is `wanted`. NULL if that seems out of reach.
importance_sample <- function(target, peaks, wanted, report) {
  count <- length(target$start)
  mixture <- peak_mixture(peaks)
  sample <- NULL
  size <- 100 * (count + 2)
  for (round in 1:12) {
    before <- if (round > 1) effective_size(sample$weights) else 0
    uniforms <- matrix(stats::runif(size * (count + 2)), size)
    sample <- with_round(sample, target, mixture, uniforms)
    found <- effective_size(sample$weights)
    report(max(min(found, wanted) - min(before, wanted), 0) / wanted)
    sample$pareto_shape <- pareto_shape(sample$weights)
    if (found >= wanted && sample$pareto_shape < most_pareto_shape) {
      return(sample)
    }
    efficiency <- found / length(sample$weights)
    if (round > 3 && efficiency < 0.03) break
    mixture <- adapted_mixture(sample, peaks, 6)
    if (round > 1) size <- ceiling(min(max((wanted - found) / efficiency, wanted / 4), 2 * wanted))
  }
}

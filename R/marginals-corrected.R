# The normal at a new point has the wrong tails: beside a run of zero counts, its exponential has a
# mean of thousands. So it is corrected by the likelihoods of the few bundles that it is most
# correlated with (src/family/corrected.h). This file chooses those.

# Beyond this many at one site, only its strongest bundles are looked at.
most_bundles_at_site <- 16

# The share of the precision that is left after the first correction which the others may take out.
most_precision_removed <- 0.7

# For each bundle, the quadratic that stands for its log density, and its marginal's spread.
bundle_normals <- function(fit) {
  cached(fit, "bundle_normals", function() {
    posterior <- posterior_of(fit)
    bundles <- posterior_rows(fit)$bundles
    list(
      spread = sqrt(posterior$variance), slope = sum_by_bundle(bundles, posterior$first),
      curvature = sum_by_bundle(bundles, posterior$curvature)
    )
  })
}

# As the `trend_root` of predictor_moments(), for the model's own rows.
row_roots <- function(fit) {
  cached(fit, "row_roots", function() {
    normal <- normal_of(fit)
    smoothed <- (normal$columns - normal$system$variance * normal$weights)[, -1, drop = FALSE]
    fit$model$trend %*% normal$beta_root - site_of_rows(fit$model, smoothed)
  })
}

# The bundles that are far enough from normal to matter, by site and then by strength; and for each
# site, where its own `start` among them and their `count`.
abnormal_bundles <- function(fit, law) {
  cached(fit, "abnormal_bundles", function() {
    posterior <- posterior_of(fit)
    bundles <- posterior_rows(fit)$bundles
    has_tail <- law$link$growth != 0 & posterior$variance > tolerances$largest_tame_variance
    counts <- sum_by_bundle(bundles, fit$model$by_row$weight) > 0
    chosen <- which(counts & (posterior$abnormality > tolerances$abnormality | has_tail))
    chosen <- chosen[order(bundles$site[chosen], -abs(bundle_normals(fit)$curvature[chosen]))]
    count <- tabulate(bundles$site[chosen], length(posterior$weights))
    list(
      bundle = chosen, start = cumsum(c(1L, count)), count = pmin.int(count, most_bundles_at_site)
    )
  })
}

# For each point in turn, `counts` of corrections: each with its `bundle`, `correlation` and
# `power`. `moments` are those of predictor_moments(). For rows that are left out they also have the
# `joint_variance` with the row in, its `own_bundle`, and the `own_power` of that bundle's other
# rows.
corrections_for <- function(fit, law, points, moments) {
  abnormal <- abnormal_bundles(fit, law)
  spreads <- bundle_normals(fit)$spread
  # One that is far surer than every such bundle cannot be much correlated with any.
  wanting <- which(moments$variance > min(spreads[abnormal$bundle]^2, Inf) / 4)
  found <- list(point = integer(), bundle = integer(), correlation = double(), power = double())
  if (length(wanting) > 0) {
    moments <- lapply(moments, take_rows, wanting)
    found <- chosen_corrections(
      fit, correlations_with(fit, abnormal, take_rows(points, wanting), moments), moments
    )
    found$point <- wanting[found$point]
  }
  counts <- tabulate(found$point, nrow(points))
  c(found, list(counts = counts, starts = cumsum(c(1L, counts))))
}

# Pairs of a `point` and an abnormal `bundle` that may be close, and their `correlation`.
correlations_with <- function(fit, abnormal, points, moments) {
  first <- posterior_rows(fit)$bundles$first
  spreads <- bundle_normals(fit)$spread
  variance <- moments$joint_variance %||% moments$variance
  roots <- take_rows(row_roots(fit), first)
  has_any <- abnormal$count > 0
  strongest <- ifelse(has_any, abnormal$bundle[abnormal$start[seq_along(has_any)]], 1L)
  near <- ask_solver(fit, function(solver, posterior) {
    solver_correlated_sites(
      solver, posterior$system,
      list(points = points, precision = 1 / variance, root = moments$trend_root),
      list(precision = has_any / spreads[strongest]^2, root = take_rows(roots, strongest)),
      min(tolerances$correcting_bundles + !is.null(moments$own_bundle), sum(has_any))
    )
  })
  counts <- abnormal$count[near$site]
  point <- rep.int(c(row(near$site)), counts)
  bundle <- abnormal$bundle[sequence(counts, abnormal$start[near$site])]
  covariance <- rep.int(c(near$covariance), counts)
  for (k in seq_len(ncol(roots))) {
    covariance <- covariance + moments$trend_root[point, k] * roots[bundle, k]
  }
  correlation <- covariance / (sqrt(variance[point]) * spreads[bundle])
  list(point = point, bundle = bundle, correlation = pmin.int(pmax.int(correlation, -1), 1))
}

# The strongest few for each point. Each correction takes its bundle's quadratic out, as if the
# others' were independent of it, and together they could take out more precision than there is.
chosen_corrections <- function(fit, pairs, moments) {
  normals <- bundle_normals(fit)
  pairs$power <- rep(1, length(pairs$point))
  is_own <- pairs$bundle == moments$own_bundle[pairs$point]
  pairs$power[is_own] <- moments$own_power[pairs$point][is_own]
  useful <- which(pairs$correlation^2 > tolerances$least_shared_variance & pairs$power > 1e-6)
  pairs <- lapply(pairs, `[`, useful[order(pairs$point[useful], -abs(pairs$correlation[useful]))])
  pairs <- lapply(
    pairs, `[`, !duplicated(pairs$point + length(moments$mean) * as.double(pairs$bundle))
  )
  rank <- sequence(rle(pairs$point)$lengths)
  pairs <- lapply(pairs, `[`, rank <= tolerances$correcting_bundles)
  rank <- rank[rank <= tolerances$correcting_bundles]

  shared <- pairs$correlation^2
  leverage <- pmin.int(pmax.int(normals$curvature * normals$spread^2, 0), 1)[pairs$bundle]
  removed <- pairs$power * leverage * shared / (1 - leverage * (1 - shared))
  counts <- rle(pairs$point)$lengths
  whole <- ((moments$joint_variance %||% moments$variance) / moments$variance)[pairs$point]
  left <- pmax.int(whole - rep.int(removed[rank == 1], counts), 0)
  wanted <- rep.int(native_run_sums(removed * (rank > 1), counts), counts)
  is_cut <- rank > 1 & wanted > most_precision_removed * left
  pairs$power[is_cut] <- (pairs$power * most_precision_removed * left / wanted)[is_cut]
  pairs
}

# The Predictors of src/family/corrected.h, for some rows.
corrected_rows <- function(corrections, moments, rows) {
  counts <- corrections$counts[rows]
  own <- sequence(counts, corrections$starts[rows])
  list(
    mean = moments$mean[rows], spread = sqrt(moments$variance[rows]),
    joint_mean = (moments$joint_mean %||% moments$mean)[rows],
    joint_spread = sqrt((moments$joint_variance %||% moments$variance)[rows]),
    starts = c(0L, cumsum(counts)), bundles = corrections$bundle[own] - 1L,
    correlation = corrections$correlation[own], power = corrections$power[own]
  )
}

# Expectation propagation (Minka 2001; Rasmussen and Williams 2006, section 3.6). A sweep takes the
# bundles' curvatures, reads their cavities' variances from that Gaussian problem, finds the mode of
# the log densities that those smooth, and reads the curvatures there. Its `state` has the `point`,
# the `guide`, the `cavities` and the tilted laws' `slopes`.

# The curvature of each row at its peak.
peak_curvatures <- function(latent) latent$model$by_row$weight / peaks_of_rows(latent)$width^2

# With the `rows` that these cavities smooth. The mode's search asks twice about most points.
with_smoothed_rows <- function(latent, cavities) {
  bundles <- latent$bundles
  constant <- kept_for(latent$memo, "constant", latent$own, function() {
    sum(bundle_constants(latent))
  })
  last <- new.env()
  at <- function(eta) kept_for(last, "sweep", eta, function() tilted_sweep(latent, eta, cavities))
  by_site <- double(nrow(latent$solver$points))
  by_site[bundles$site] <- cavities$variance
  latent$least_curvature <- tolerance_for(latent, "least_site_precision") / by_site
  latent$rows <- list(
    density = function(eta) sum(at(eta)$value) + constant,
    slopes = function(eta) {
      found <- at(eta)
      refuse_undefined_laws(latent, eta, found)
      if (any(found$value == -Inf)) stop_no_mode("a row's likelihood cannot be integrated.")
      c(found, list(working = found$curvature))
    },
    unit = pmax.int(
      cavities$spread[bundles$of], if (latent$law$is_concave) 1 else peaks_of_rows(latent)$width
    ),
    hidden_gain = tolerance_for(latent, "hidden_gain"), faint = 1e-3 / by_site,
    is_rough = bundles$splits
  )
  latent
}

# For each bundle, its cavity's `variance`, and the `spread` and `leverage` of its marginal.
# `curvature` is that of the guide's rows.
cavities_of <- function(latent, guide, curvature, trend_root) {
  bundles <- latent$bundles
  found <- solver_site_variances(latent$solver, guide$system, isTRUE(latent$is_thorough))
  sites <- lapply(found[c("variance", "kept")], `[`, bundles$site)
  own <- sum_by_bundle(bundles, curvature)
  by_trend <- if (latent$integrates_trend) {
    trend_variance(latent, guide, trend_root)[bundles$first]
  } else {
    0
  }
  # This is 1 - curvature times variance, which would cancel where the data fix a site.
  share <- own / guide$w[bundles$site]
  kept <- 1 - share + share * sites$kept - own * by_trend
  kept <- pmax.int(kept, tolerance_for(latent, "least_cavity_precision"))
  variance <- (sites$variance + by_trend) / kept
  # Negative curvatures can take more precision from a neighbour's cavity than it has.
  unknown <- latent$prior + latent$integrates_trend * latent$memo$starts$unit^2
  widest <- if (any(guide$w < 0)) tolerances$widest_cavity * unknown else Inf
  is_capped <- any(variance > widest)
  variance <- pmin.int(variance, widest)
  sharpest <- kept_for(latent$memo, "sharpest", list(latent$own, latent$variant), function() {
    pmax.int(sum_by_bundle(bundles, peak_curvatures(latent)), 1 / latent$memo$starts$unit^2)
  })
  variance <- pmax.int(variance, tolerances$least_cavity_variance / sharpest)
  marginal <- variance / (1 + own * variance)
  if (!isTRUE(all(marginal > 0 & marginal < Inf))) stop_no_mode("a site's variance overflows.")
  list(
    variance = variance, spread = sqrt(marginal), leverage = own * marginal, is_capped = is_capped,
    is_rough = isTRUE(found$is_rough)
  )
}

# A start is the `a` and `beta` of a point, and quadratics to step from there by: their `slopes` at
# `eta`. One from an earlier state with the same bundles also has its `cavities`.
start_from_data <- function(latent) {
  curvature <- peak_curvatures(latent)
  list(
    a = double(nrow(latent$solver$points)), beta = latent$origin,
    eta = latent$memo$starts$etas[[1]],
    slopes = list(first = 0 * curvature, curvature = curvature, working = curvature)
  )
}

start_from_state <- function(state) {
  slopes <- state$slopes[c("first", "working")]
  slopes$curvature <- slopes$working
  c(state$point[c("a", "beta", "eta")], list(slopes = slopes, cavities = state$cavities))
}

# Sweeps until the mismatch is under `enough(value)`. Unless `free`, beta stays where it is.
propagate <- function(latent, start, enough, free = TRUE) {
  latent$tolerance <- enough(NULL) / 100
  if (!is.null(start$cavities)) latent <- with_smoothed_rows(latent, start$cavities)
  latent$rows <- latent$rows %||% list(unit = latent$memo$starts$unit)
  point <- latent_point(latent, start$a, start$beta)
  point <- linearised_start(latent, point, start$eta, start$slopes, free)
  curvature <- start$slopes$working
  # Most of a change in the curvatures comes from the means, which move without a new factor.
  if (!is.null(start$cavities)) {
    point <- find_mode(latent, point, free, max(enough(NULL), tolerances$first_mode_gain))
    curvature <- latent$rows$slopes(point$eta)$working
  }
  # Only a trend that has run as far as it will shows whether the data set it a bound.
  may_be_rough <- is.null(start$cavities) && !latent$integrates_trend
  first_mismatch <- may_be_rough * tolerances$cold_mismatch_for_each_row * length(curvature)
  mixer <- nearest <- list()
  for (sweep in seq_len(tolerances$most_sweeps)) {
    rough <- tolerances$mode_share * (mixer$mismatch %||% first_mismatch)
    state <- swept(latent, point, curvature, free, max(enough(NULL) / 100, rough))
    latent$least_curvature <- state$least_curvature
    state$is_clipped <- isTRUE(latent$clips)
    state$is_stationary <- !state$is_clipped && !state$cavities$is_capped
    mixer <- mixed(mixer, latent, state)
    is_settled <- max(state$mismatch, rough) <= enough(state$value, state$is_stationary)
    if (is_settled || mixer$is_stalled) {
      return(state)
    }
    if (state$mismatch < (nearest$mismatch %||% Inf)) nearest <- state
    if (mixer$idle >= tolerances$idle_sweeps * (1 + state$is_clipped)) break
    point <- state$point
    curvature <- mixer$curvature
  }
  abort(
    c("not_settled", "not_positive_definite"), "the posterior had not settled after ", sweep,
    " sweeps of expectation propagation.", data = list(nearest = nearest)
  )
}

# One sweep. Its `mismatch` is about what the value would gain if the curvatures were right.
swept <- function(latent, point, curvature, free, tolerance) {
  found <- proper_guide(latent, curvature, point)
  guide <- found$guide
  roots <- if (latent$integrates_trend) trend_roots(latent, guide)
  cavities <- cavities_of(latent, guide, found$curvature, roots$firm)
  latent <- with_smoothed_rows(latent, cavities)
  point$value <- joint_density(latent, point)
  if (point$value == -Inf) point <- possible_point(latent, point, free)
  point <- find_mode(
    latent, point, free, tolerance / max(1, cavities$spread / latent$memo$starts$unit)^2
  )
  slopes <- latent$rows$slopes(point$eta)
  if (isTRUE(slopes$is_impossible)) stop_no_mode("some rows are impossible wherever it was sought.")
  if (isTRUE(latent$clips)) {
    least <- tolerances$clipped_precision / (cavities$variance * diff(latent$bundles$starts))
    slopes$working <- pmax.int(
      slopes$working, least[latent$bundles$of] * (latent$model$by_row$weight > 0)
    )
  }
  own <- sum_by_bundle(latent$bundles, found$curvature)
  value <- joint_density(latent, point) +
    (sum(log1p(own * cavities$variance)) - found$determinant) / 2
  if (latent$integrates_trend) value <- value + restriction_term(latent$model, roots$log_firm)
  # Many faint bundles that change together count as much as one strong one.
  leverage <- abs(cavities$leverage)
  scale <- cavities$spread^2 / sqrt(4 * (leverage + mean(leverage) + 1e-6))
  residual <- scale * (sum_by_bundle(latent$bundles, slopes$working) - own)
  list(
    value = value, point = point[c("a", "f", "beta", "eta")], guide = guide, cavities = cavities,
    slopes = slopes, trend_roots = roots, curvature = found$curvature, scale = scale,
    mismatch = sum(residual^2), least_curvature = latent$least_curvature
  )
}

# Negative curvatures are shrunk until the Gaussian problem has a posterior.
proper_guide <- function(latent, curvature, point) {
  made <- function(curvature) {
    guide <- new_guide(latent, curvature, point)
    list(guide = guide, curvature = curvature, determinant = guide_determinant(latent, guide))
  }
  for (share in if (any(curvature < 0)) c(1, 0.5)) {
    found <- tryCatch(
      made(ifelse(curvature < 0, share * curvature, curvature)),
      gpugp_not_positive_definite = function(error) NULL
    )
    if (!is.null(found)) {
      return(found)
    }
  }
  made(pmax.int(curvature, 0))
}

# A start at which some row is impossible gives way to the trend alone.
possible_point <- function(latent, point, free) {
  origin <- latent_point(latent, 0 * point$a, if (free) latent$origin else point$beta)
  if (joint_density(latent, origin) > -Inf) origin else point
}

# The next `curvature`, by Anderson's mixing of the latest sweeps. A sweep that makes matters worse
# halves the damping, and much worse forgets the others. It `is_stalled` if rounding errors are all
# that is left.
mixed <- function(mixer, latent, state) {
  change <- state$slopes$working - state$curvature
  fixed <- max(sum(abs(state$cavities$leverage)), 1)
  is_worse <- state$mismatch > (mixer$mismatch %||% Inf)
  damping <- mixer$damping %||% 1
  damping <- if (is_worse) max(damping / 2, 1 / 16) else min(1.5 * damping, 1)
  # The sweeps are about linear once curvatures change by under a third.
  is_linear <- state$mismatch < 0.03 * fixed
  is_much_worse <- state$mismatch > tolerances$much_worse * (mixer$mismatch %||% Inf)
  past <- if (is_linear && !is_much_worse) utils::tail(mixer$past, tolerances$remembered_sweeps)
  curvature <- state$curvature + damping * change
  if (length(past) > 0) {
    differences <- function(field, now) vapply(past, function(own) own[[field]] - now, now)
    changes <- matrix(differences("change", change), length(change))
    by_bundle <- function(x) state$scale * sum_by_bundle(latent$bundles, x)
    weights <- qr.coef(
      qr(matrix(apply(changes, 2, by_bundle), ncol = length(past))), -by_bundle(change)
    )
    moves <- matrix(differences("curvature", state$curvature), length(change)) + damping * changes
    extrapolated <- curvature + drop(moves %*% replace(weights, is.na(weights), 0))
    curvature <- if (latent$law$is_concave) pmax.int(extrapolated, curvature / 4) else extrapolated
  }
  is_better <- state$mismatch < (mixer$least %||% Inf) / 2
  idle <- if (is_better) 0 else mixer$idle + 1
  excused <- max(tolerance_for(latent, "stalled_mismatch") * fixed, latent$resolution)
  list(
    curvature = curvature, mismatch = state$mismatch, damping = damping, idle = idle,
    least = if (is_better) state$mismatch else mixer$least,
    past = c(past, list(list(curvature = state$curvature, change = change))),
    is_stalled = idle >= tolerances$stalled_sweeps[[2 - state$is_stationary]] &&
      state$mismatch < excused
  )
}

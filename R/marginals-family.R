# The marginals of a family's fit: at its own rows, at new points, and with each row left out.

# Rows are integrated this many at a time, which bounds the memory for their nodes.
rows_in_integration <- 2^14

wanted_chances <- function(wanted) stats::pnorm(knot_scores["quantiles" %in% wanted])

# The marginals with these moments, from the discrete `laws` of src/family.cpp. Each row has the law
# that it is `of`, whose nodes are shifts from its mean. Those that are `shaped` keep their knots.
marginals_of_laws <- function(law, laws, of, mean, variance, wanted, shaped) {
  found <- list(mean = mean, variance = variance)
  if (any(c("response", "noise") %in% wanted)) eta <- native_law_nodes(laws, of, mean)
  if ("response" %in% wanted) {
    found[c("response_mean", "response_variance")] <-
      native_law_moments(laws, of, law$link$from(eta))
  }
  if ("noise" %in% wanted) found$noise <- native_law_moments(laws, of, law$variance(eta))$mean
  if ("quantiles" %in% wanted) {
    quantiles <- matrix(laws$quantiles, ncol = length(knot_scores), byrow = TRUE)
    found$knots <- quantiles[of[shaped], , drop = FALSE] / sqrt(variance[shaped])
    found$shape <- replace(cumsum(shaped), !shaped, NA)
  }
  found
}

# Joins `work(rows)` over runs of some rows, which is asked even if there are none.
in_runs_of_rows <- function(rows, work) {
  runs <- lapply(runs_of(length(rows), rows_in_integration), function(run) rows[run])
  if (length(runs) == 0) runs <- list(integer())
  report <- prediction_progress(length(runs), length(runs) > 1)
  joined_marginals(rows = runs, lapply(runs, function(run) {
    on.exit(report(1))
    work(run)
  }))
}

# The growth of what is integrated against a law.
wanted_growth <- function(law, wanted) {
  if (any(c("response", "noise") %in% wanted)) law$link$growth else 0
}

# Where a linear predictor is a bundle's but for its `mean`, it has that bundle's tilted law.
tilted_marginals <- function(fit, law, bundle, mean, wanted) {
  posterior <- posterior_of(fit)
  if (length(wanted) == 0) {
    return(list(mean = mean, variance = posterior$variance[bundle]))
  }
  given <- native_bundles(posterior_rows(fit), posterior$eta)
  cavities <- posterior_cavities(posterior)
  in_runs_of_rows(order(bundle), function(rows) {
    own <- bundle[rows]
    named <- unique(own)
    laws <- native_tilted_laws(
      given, cavities, list(bundles = named - 1L), wanted_growth(law, wanted),
      wanted_chances(wanted)
    )
    shaped <- posterior$abnormality[own] > tolerances$own_abnormality
    marginals_of_laws(
      law, laws, match(own, named), mean[rows], posterior$variance[own], wanted, shaped
    )
  })
}

# Elsewhere it is a normal with these `moments`, corrected for the rows that bear most on it.
corrected_marginals <- function(fit, law, points, moments, wanted) {
  if (length(wanted) == 0) {
    return(moments[c("mean", "variance")])
  }
  corrections <- corrections_for(fit, law, points, moments)
  is_corrected <- corrections$counts > 0
  # A link may know its moments under a normal.
  is_known <- !is_corrected & !"noise" %in% wanted &
    (!is.null(law$link$moments) | !"response" %in% wanted)
  known <- lapply(moments[c("mean", "variance")], `[`, is_known)
  if ("response" %in% wanted) {
    closed <- if (any(is_known)) law$link$moments(known$mean, known$variance)
    known$response_mean <- as.double(closed$mean)
    known$response_variance <- as.double(closed$variance)
  }
  if (all(is_known) && length(is_known) > 0) {
    return(known)
  }
  given <- native_bundles(posterior_rows(fit), posterior_of(fit)$eta)
  normals <- bundle_normals(fit)
  found <- in_runs_of_rows(which(!is_known), function(rows) {
    laws <- native_corrected_laws(
      given, normals, corrected_rows(corrections, moments, rows), law$link$step,
      wanted_growth(law, wanted), if (any(is_corrected[rows])) wanted_chances(wanted) else double()
    )
    marginals_of_laws(
      law, laws, seq_along(rows), moments$mean[rows], moments$variance[rows], wanted,
      is_corrected[rows]
    )
  })
  joined_marginals(list(found, known), list(which(!is_known), which(is_known)))
}

# Those of a complete design. `kriged` is what predictor_moments() gives there, if that is at hand.
family_marginals <- function(fit, law, design, wanted, kriged = NULL) {
  is_plain <- is_identity(law$link) && "response" %in% wanted
  own <- if (is_plain) setdiff(wanted, "response") else wanted
  own <- setdiff(own, "variance")
  twin <- twin_rows(fit, design)
  old <- which(!is.na(twin))
  new <- which(is.na(twin))
  parts <- list()
  if (length(old) > 0) {
    mean <- posterior_of(fit)$eta[twin[old]] + design$offset[old] -
      fit$model$by_row$offset[twin[old]]
    parts <- list(tilted_marginals(fit, law, posterior_rows(fit)$bundles$of[twin[old]], mean, own))
  }
  if (length(new) > 0 || length(old) == 0) {
    rest <- design_rows(design[c("points", "trend", "offset")], is.na(twin))
    needs_variance <- length(own) > 0 || "variance" %in% wanted
    moments <- if (is.null(kriged)) {
      predictor_moments(fit, rest, needs_variance)
    } else {
      lapply(kriged, take_rows, new)
    }
    moments$variance <- moments$variance %||% (NA * moments$mean)
    parts <- c(parts, list(corrected_marginals(fit, law, rest$points, moments, own)))
  }
  found <- joined_marginals(parts, list(old, new))
  if (is_plain) found[c("response_mean", "response_variance")] <- found[c("mean", "variance")]
  warn_of_overflow(found)
}

warn_of_overflow <- function(marginals) {
  if (any(marginals$response_mean == Inf, na.rm = TRUE)) {
    warn("overflow", "the linear predictor is so uncertain that the response's mean overflows.")
  }
  marginals
}

# For each row of a design, one of the fit's that counts and has the same point and trend, or NA.
twin_rows <- function(fit, design) {
  model <- fit$model
  counted <- which(model$by_row$weight > 0)
  are_own <- identical(design[c("points", "trend")], model[c("points", "trend")])
  if (are_own && length(counted) == length(model$y)) {
    return(counted)
  }
  twin <- rep(NA_integer_, nrow(design$points))
  near <- seq_along(twin)
  for (k in seq_len(ncol(model$points))) near <- near[design$points[near, k] %in% model$points[, k]]
  if (length(near) == 0) {
    return(twin)
  }
  keys <- function(rows, of) {
    cbind(take_rows(of$points, rows), trend_keys(take_rows(of$trend, rows), model$trend))
  }
  alike <- find_sites(rbind(keys(counted, model), keys(near, design)))
  if (!is.null(alike)) {
    twin[near] <- counted[alike$first[alike$of[length(counted) + seq_along(near)]]]
  }
  twin
}

# Takes each row's own quadratic out of its bundle's marginal. A row that alone fixes part of the
# trend has NA.
left_out_marginals <- function(fit, law, wanted) {
  posterior <- posterior_of(fit)
  rows <- posterior_rows(fit)
  of <- rows$bundles$of
  slopes <- if (rows$bundles$are_single) {
    posterior
  } else {
    tilted_sweep(rows, posterior$eta, posterior_cavities(posterior), TRUE)
  }
  variance <- posterior$variance[of]
  others <- sum_by_bundle(rows$bundles, slopes$curvature)[of] - slopes$curvature
  kept <- variance / posterior$cavity[of] + others * variance
  is_lost <- !(kept > 0) | rowSums(trend_columns(fit$model)^2) > 1 - 1e-10
  left <- which(!is_lost)
  whole <- sum_by_bundle(rows$bundles, abs(slopes$curvature))[of]
  moments <- lapply(FUN = take_rows, rows = left, list(
    mean = posterior$eta - slopes$first * variance / kept, variance = variance / kept,
    joint_mean = posterior$eta, joint_variance = variance, trend_root = row_roots(fit),
    own_bundle = of, own_power = ifelse(whole > 0, 1 - abs(slopes$curvature) / whole, 0)
  ))
  found <- corrected_marginals(fit, law, take_rows(fit$model$points, left), moments, wanted)
  warn_of_overflow(marginal_rows(found, match(seq_along(of), left)))
}

# A bundle is the rows whose linear predictors move together, and so share one integral: those at a
# site, if the trend is known or they have the same row of it. src/family/ does the integrals.

# The bundle that each row is `of`, and each bundle's `first` row and `site`. Its `members` and
# their `starts` count from 0. A bundle `splits` if its rows differ in the trend.
new_bundles <- function(model, by_trend) {
  rows <- seq_along(model$y)
  site <- model$sites$of %||% rows
  found <- model$sites
  splits <- FALSE
  if (!is.null(found) && ncol(model$trend) > 0) {
    alike <- find_sites(cbind(site, trend_keys(model$trend, model$trend)))
    splits <- !identical(alike, found)
    if (by_trend) found <- alike
  }
  of <- found$of %||% rows
  first <- found$first %||% rows
  list(
    of = of, first = first, site = site[first], members = order(of) - 1L,
    starts = c(0L, cumsum(tabulate(of))), splits = splits && !by_trend,
    are_single = is.null(found)
  )
}

# Rows that differ only by rounding, as those of poly() may, get the same whole numbers.
trend_keys <- function(trend, fitted) {
  sizes <- pmax.int(apply(abs(fitted), 2, max), 1e-300)
  round(t(t(trend) / sizes) * 2^30 + 1 / 3)
}

sum_by_bundle <- function(bundles, values) {
  if (bundles$are_single) {
    values
  } else {
    native_run_sums(values[bundles$members + 1L], diff(bundles$starts))
  }
}

# What src/family.cpp needs of the rows at `eta`. `peaks` need only be roughly right.
native_bundles <- function(latent, eta, peaks = peaks_of_rows(latent)) {
  model <- latent$model
  by_row <- model$by_row
  compiled <- if (!is.null(latent$law$compiled)) latent$law$compiled(by_row$row_size)
  density <- function(rows, eta) {
    latent$law$log_density(model$y[rows], by_row$row_size[rows], eta, by_row$row[rows])
  }
  c(latent$bundles[c("members", "starts")], lapply(FUN = as.double, list(
    y = model$y, row_size = by_row$row_size, weight = by_row$weight, eta = eta, peak = peaks$peak,
    width = peaks$width, step = rep_len(compiled$step %||% 0, length(eta))
  )), list(
    is_concave = latent$law$is_concave,
    density = if (is.null(compiled)) {
      density
    } else {
      list(name = compiled$name, parameters = as.double(compiled$parameters))
    }
  ))
}

# What a compiled density leaves out of each bundle's.
bundle_constants <- function(latent, peaks = peaks_of_rows(latent)) {
  if (is.null(latent$law$compiled)) {
    return(0)
  }
  whole <- weighted(latent$model, row_densities(latent, peaks$peak))
  sum_by_bundle(
    latent$bundles, whole - native_row_densities(native_bundles(latent, peaks$peak, peaks))
  )
}

# The tilted laws of src/family/tilted.h, whose means are `eta`. `cavities` has each one's
# `variance`, and a guess at the law's `spread`.
tilted_sweep <- function(latent, eta, cavities, splits = latent$bundles$splits,
                         peaks = peaks_of_rows(latent)) {
  given <- native_bundles(latent, eta, peaks)
  found <- native_sweep(given, cavities, splits)
  if (any(found$value == -Inf)) found <- with_unintegrated(latent, given, cavities, found)
  if (latent$law$is_concave) found$curvature <- pmax.int(found$curvature, 0)
  found
}

# Far up a density's wall, its rounding errors are wider than the law, which is then a normal. Where
# a row is impossible, a steep quadratic leads back to its peak.
with_unintegrated <- function(latent, given, cavities, found) {
  model <- latent$model
  bundles <- latent$bundles
  densities <- native_row_densities(given)
  impossible <- which(densities == -Inf & is.finite(given$eta))
  pull <- (tolerances$impossible_pull / given$width^2)[impossible]
  way <- (given$peak - given$eta)[impossible]
  densities[impossible] <- -2 * tolerances$steep_density - pull * way^2 / 2
  densities <- sum_by_bundle(bundles, densities)
  steep <- which(found$value == -Inf & densities < -tolerances$steep_density & densities > -Inf)
  if (length(steep) == 0) {
    return(found)
  }
  slopes <- latent$law$slopes(
    model$y, model$by_row$row_size, given$eta, given$width, model$by_row$row
  )
  rows <- which(bundles$of %in% steep)
  for (field in c("first", "curvature")) {
    found[[field]][rows] <- weighted(model, slopes[[field]])[rows]
  }
  found$first[impossible] <- pull * way
  found$curvature[impossible] <- pull
  found$is_impossible <- length(impossible) > 0
  ratio <- 1 + pmax.int(sum_by_bundle(bundles, found$curvature)[steep], 0) *
    cavities$variance[steep]
  found$value[steep] <- densities[steep] - log(ratio) / 2
  found$variance[steep] <- cavities$variance[steep] / ratio
  found$skewness[steep] <- 0
  found$kurtosis[steep] <- 3
  found
}

# Raises an error if a law's mass meets a density that is NaN.
refuse_undefined_laws <- function(latent, eta, found) {
  shifts <- replace(found$undefined_at, found$value == -Inf, 0)
  rows <- if (!all(is.na(shifts))) which(!is.na(shifts[latent$bundles$of]))
  if (length(rows) > 0) refuse_undefined(latent, eta[rows] + shifts[latent$bundles$of[rows]], rows)
}

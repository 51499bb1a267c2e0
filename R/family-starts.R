# Where searches start, for a response from a family.

# What the data alone say of eta: `etas` to start from, the `beta` of the first, the `spread` about
# that, and eta's `unit`. Where outliers are expected, the first start has them pulled in.
family_starts <- function(model) {
  law <- law_at(model$observation)
  x <- trend_columns(model)
  offset <- model$by_row$offset
  counted <- model$by_row$weight > 0
  whole <- row_peaks(model, law) - offset
  whole[!counted] <- if (any(counted)) stats::median(whole[counted]) else 0
  has_unit <- is_identity(law$link)
  tame <- whole
  centre <- stats::median(whole)
  for (round in if (!law$is_concave && has_unit) 1:10) {
    reach <- 4 * stats::mad((whole - centre)[counted], 0)
    if (isTRUE(reach > 0)) tame <- pmin.int(pmax.int(whole, centre - reach), centre + reach)
    if (ncol(x) > 0) centre <- drop(x %*% crossprod(x, tame))
  }
  beta <- drop(crossprod(x, tame))
  spread <- spread_about(tame, tame - drop(x %*% beta))
  list(
    etas = lapply(unique(list(tame, whole)), `+`, offset), beta = beta,
    spread = if (has_unit) spread else max(spread, 0.1), unit = if (has_unit) spread else 1
  )
}

# The process's share of its usual start, where the family's noise explains the rest.
noisy_process_share <- 0.4

# The best values of the positive parameters at the positions `own` in the space, for a sample of
# the rows about a rough trend. The `first` parameters are the covariance's.
parameters_without_process <- function(model, space, first, own) {
  starts <- family_starts(model)
  rows <- spread_rows(length(model$y), most_sampled_rows)
  eta <- (model$by_row$offset + drop(trend_columns(model) %*% starts$beta))[rows]
  sample <- list(
    observation = model$observation, y = model$y[rows],
    by_row = lapply(model$by_row, take_rows, rows)
  )
  deviance <- function(par) {
    theta <- replace(space$value, own, exp(par[-1]))
    densities <- row_densities(
      rows_at(sample, theta[-seq_len(first)]), eta + starts$unit * par[[1]]
    )
    total <- -sum(weighted(sample, densities))
    if (is.finite(total)) total else Inf
  }
  # The intercept moves too, since the peaks' mean is not the mean's peak.
  found <- stats::nlminb(
    c(0, log(space$value[own])), deviance,
    lower = c(-Inf, log(space$lower[own])), upper = c(Inf, log(space$upper[own])),
    control = list(rel.tol = 1e-6)
  )
  if (all(is.finite(found$par))) exp(found$par[-1]) else space$value[own]
}

# A family's likelihood integrates the process out, by one of these approximations. Both replace
# each row's log density by a quadratic, find the mode (R/approximation-mode.R), and take the
# determinant of the Gaussian problem there. Each has
#
#   state(latent, problem)  its `value`, the `point` of its mode, and the `guide` there
#   gradient(latent, state, wanted)  the columns `left` and `right` of the covariance's weights; the
#                           slopes by the family's own parameters, in `scores` that add up to them;
#                           and on request the slope `by_eta` in each row. Or else all the `slopes`
#   trend_slope(latent, state, step)  the slope by beta, after beta has taken that step
#   corrections(problem)    other problems, whose values times their `sign` are added to its own
#   is_iterated             whether its gradient is short of full precision
#   tries_all_noise         whether a search also starts where the family explains nearly everything
#   largest_spread          of the process, on a link's scale. Where the process separates the
#                           response, the true likelihood rises for ever, by less and less
approximations <- list(
  auto = list(
    state = function(...) propagation_state(...),
    gradient = function(...) propagation_gradient(...),
    trend_slope = function(...) propagation_trend_slope(...), is_iterated = TRUE,
    corrections = function(...) correcting_problems(...), tries_all_noise = TRUE,
    largest_spread = 300
  ),
  laplace = list(
    state = function(...) best_laplace_state(...), gradient = function(...) laplace_gradient(...),
    trend_slope = function(...) laplace_trend_slope(...), is_iterated = FALSE,
    corrections = function(...) list(), tries_all_noise = FALSE, largest_spread = Inf,
    line = "The likelihood is Laplace's approximation"
  )
)

approximation_of <- function(model) approximations[[model$observation$approximation]]

# What every step needs at theta. X is the trend's orthonormal basis. `rows` gives the log `density`
# of all the rows at some eta, and their `slopes` there, as the approximation sees them.
latent_problem <- function(problem, theta) {
  solver <- problem$solver
  memo <- solver$memo
  if (is.null(memo$starts)) {
    list2env(
      list(starts = family_starts(problem$model), last_values = list(), sweep_starts = list()), memo
    )
  }
  latent <- c(rows_at(problem$model, observation_part(problem$plan, theta)), list(
    problem = problem, variant = "plain", solver = solver, memo = memo,
    x = trend_columns(problem$model),
    system = list(plan = problem$plan, theta = theta, nugget = problem$model$jitter),
    prior = max(prior_variances(problem$plan, theta, solver$points), 1e-100),
    penalty = tolerances$penalty / memo$starts$unit^2, origin = memo$starts$beta,
    trend_site = problem$trend_site,
    is_single = solver_precision(solver) == "single", resolution = solver$traits$resolution
  ))
  latent$least_curvature <- tolerances$least_laplace_precision / latent$prior
  latent
}

# The `law` at the observation's `own` parameters, and the `model` with its rows' sizes there.
rows_at <- function(model, own) {
  model$by_row$row_size <- model$by_row$row_size / dispersion_factors(own, model$by_row)
  list(model = model, law = law_at(model$observation, own), own = own)
}

row_peaks <- function(model, law) model$by_row$peak %||% law$peak(model$y, model$by_row$row_size)

# The `peak` of each row's density, and its `width`.
peaks_of_rows <- function(latent) {
  kept_for(latent$memo %||% new.env(), "peaks", latent$own, function() {
    by_row <- latent$model$by_row
    peak <- row_peaks(latent$model, latent$law)
    width <- latent$law$width(latent$model$y, by_row$row_size, peak, by_row$row)
    if (!isTRUE(all(width > 0 & width < Inf))) stop_no_mode("the likelihood's curvature overflows.")
    list(peak = peak, width = width)
  })
}

# A row of no weight counts for nothing, even where its density overflows.
weighted <- function(model, values) {
  weight <- model$by_row$weight
  values <- weight * values
  if (anyNA(values)) values[weight == 0] <- 0
  values
}

row_densities <- function(latent, eta) {
  model <- latent$model
  latent$law$log_density(model$y, model$by_row$row_size, eta, model$by_row$row)
}

# Names the first of some rows whose density is NaN at its eta. So far out that this may be an
# overflow, it is only a failed point.
refuse_undefined <- function(latent, eta, rows = seq_along(eta)) {
  model <- latent$model
  by_row <- lapply(
    model$by_row[c("row_size", "weight", if (!is.null(model$by_row$row)) "row")], `[`, rows
  )
  densities <- latent$law$log_density(model$y[rows], by_row$row_size, eta, by_row$row)
  at <- which(!(densities < Inf) %in% TRUE & by_row$weight > 0 & is.finite(eta))
  for (k in utils::head(at[order(abs(eta[at]))], 1)) {
    is_far <- abs(eta[[k]]) >= tolerances$largest_ordinary_eta * latent$memo$starts$unit
    stop_bad_family(
      latent$law, "log_density", by_row$row[k] %||% rows[[k]], model$y[[rows[[k]]]], eta[[k]],
      paste("is", densities[[k]]), ", where the posterior has mass",
      if (is_far) "not_positive_definite"
    )
  }
}

# The trend's covariance in two parts, as roots in the orthonormal basis: the `firm` one, and any
# that is `loose` because only the penalty holds it. `log_firm` is that root's log determinant.
trend_roots <- function(latent, guide) {
  if (length(guide$root) == 0) {
    return(list(firm = guide$root_inverse, log_firm = 0))
  }
  parts <- svd(guide$root_inverse)
  # The process alone can leave a coefficient this uncertain.
  usual <- 10 * sqrt(latent$prior * nrow(latent$x))
  unit <- latent$memo$starts$unit
  is_loose <- parts$d > min(max(tolerances$loose_spread * unit, usual), 0.1 / sqrt(latent$penalty))
  if (!any(is_loose)) {
    return(list(firm = guide$root_inverse, log_firm = -sum(log(diag(guide$root)))))
  }
  scaled <- function(kept) t(t(parts$u) * parts$d * kept)
  list(firm = scaled(!is_loose), loose = scaled(is_loose), log_firm = sum(log(parts$d[!is_loose])))
}

# The process's share of the trend's columns times a root, at each site.
smoothed_trend <- function(latent, guide, root) {
  weights <- guide$solved %*% root
  if (length(weights) == 0) {
    return(weights)
  }
  solver_multiply(latent$solver, latent$system, weights) + latent$system$nugget * weights
}

# The variance that integrating the trend out adds to each row's eta.
trend_variance <- function(latent, guide, root) {
  rowSums((latent$x %*% root - site_of_rows(latent$model, smoothed_trend(latent, guide, root)))^2)
}

# What integrating the trend out adds to the value, given the log determinant of its root.
restriction_term <- function(model, log_root) {
  log_root - sum(log(abs(diag(model$basis$r)))) + ncol(model$trend) * log(2 * pi) / 2
}

# log det(I + W K).
guide_determinant <- function(latent, guide) {
  solver_log_determinant(latent$solver, guide$system) + sum(log(abs(guide$w)))
}

# How far a search has risen since its last evaluation, or 0 outside one.
search_stride <- function(latent, problem, value) {
  if (is.null(problem$tolerance)) {
    0
  } else {
    value - (latent$memo$last_values[[latent$variant]] %||% value)
  }
}

# What a latent solver knows of its own points' posterior, one by one. Its probes are right only in
# sums, so this comes from kriging each point from its parcels.

# nolint start: object_name, object_length.

#' @export
solver_site_variances.gp_latent <- function(solver, system, thorough = FALSE) {
  if (solver$traits$resolution == 0) {
    return(NextMethod())
  }
  w <- 1 / latent_noise(solver, system)
  positive <- replace(system, "variance", list(ifelse(w > 0, system$variance, -1e6 / w)))
  cavity <- cavity_variances(solver, positive, thorough)
  # Negative precisions must leave the marginal some.
  kept <- function(scale) 1 / pmax.int(1 + w * scale * cavity, 0.1)
  scale <- calibrating_scale(
    function(scale) sum(1 - kept(scale)), sum(1 - solver_rough_diagonal(solver, system) / w),
    count_probes(count_unknowns(solver))
  )
  list(
    variance = scale * cavity * kept(scale), kept = kept(scale), is_rough = !is.null(solver$effects)
  )
}

# In many dimensions, parcels see too few observations. This is the factor for their variances that
# brings the degrees of freedom, `fixed(scale)`, within three standard errors of the probes'.
calibrating_scale <- function(fixed, probed, probes) {
  error <- 3 * sqrt(2 * max(probed, 1) / probes)
  found <- fixed(1)
  wanted <- min(max(found, probed - error), probed + error)
  if (wanted == found) {
    return(1)
  }
  gap <- function(log_scale) fixed(exp(log_scale)) - wanted
  end <- if (wanted < found) log(1e-3) else log(2)
  if (gap(end) * (found - wanted) >= 0) {
    exp(end)
  } else {
    exp(stats::uniroot(gap, c(0, end), tol = 1e-4)$root)
  }
}

# The variance of the latent value at each point, given the others.
cavity_variances <- function(solver, system, thorough) UseMethod("cavity_variances")

#' @export
cavity_variances.gp_latent <- function(solver, system, thorough) left_out_variance(solver, system)

# The effects add to each point's variance, and take from the precision that it keeps.
#' @export
cavity_variances.gp_effects <- function(solver, system, thorough) {
  w <- 1 / latent_noise(solver, system)
  cavity <- cavity_variances(inner_solver(solver, system, TRUE), process_system(solver, system))
  given_effects <- 1 / (1 + w * cavity)
  probes <- max(count_probes(count_unknowns(solver)), thorough * most_thorough_probes)
  added <- variance_from_effects(solver, system, w * given_effects, probes)
  kept <- given_effects - w * added
  # Where that difference cancels, inverse(C) is near enough to diagonal to be probed itself.
  cancels <- if (thorough) which(kept < given_effects / 3 & kept < 1 / 2)
  if (length(cancels) > 0) {
    diagonal <- sum_over_probes(length(w), probes, function(signs) {
      rowSums(signs * latent_solve(solver, system, signs)$solved)
    })
    kept[cancels] <- pmin.int(diagonal / w, 1 / 2)[cancels]
  }
  prior <- point_variance(system$plan, system$theta, solver$points)$value
  cavity <- replace(
    (cavity * given_effects + added) / kept, cancels, ((1 - kept) / (w * kept))[cancels]
  )
  ifelse(kept > 0, pmin.int(cavity, prior), prior)
}

most_thorough_probes <- 256

# The sum of `work(signs)` over a few probes at a time. Each of `count` unknowns has a sign in one.
sum_over_probes <- function(count, probes, work) {
  probes <- min(count, probes)
  signs <- native_fixed_signs(count, 0L)
  Reduce(`+`, lapply(runs_of(probes, most_solved_columns), function(run) {
    work(signs * outer(seq_len(count) %% probes + 1, run, `==`))
  }))
}

# The diagonal of G S G', where S is the effects' posterior covariance and G is what the process's
# own smoothing leaves of their design. The probes are scaled by a guess at S, from the `precision`
# that the process leaves each point. It is exact if each level has its own.
variance_from_effects <- function(solver, system, precision, probes) {
  effects <- effects_of(solver, system$plan)
  process <- inner_solver(solver, system, TRUE)
  squared <- replace(effects, "slope", list(effects$slope^2))
  scale <- sqrt(
    1 / effect_variances(effects, system$theta) + drop(level_sums(squared, cbind(precision)))
  )
  pmax.int(0, sum_over_probes(effects$count, probes, function(signs) {
    solved <- latent_solve(
      solver, system, matrix(0, length(precision), ncol(signs)), TRUE, scale * signs
    )
    guessed <- design_times(effects, signs / scale)
    smoothed <- latent_solve(process, process_system(solver, system), guessed, TRUE)$process
    rowSums((design_times(effects, solved$effects) + solved$process) * (guessed - smoothed))
  }))
}

# The nearest few sites stand for the most correlated.
#' @export
solver_correlated_sites.gp_latent <- function(solver, system, new, own, count) {
  site <- nearest_sites(solver, system, new$points, which(own$precision > 0), count)
  list(site = site, covariance = covariances_by_parcels(solver, system, new$points, site))
}

sites_for_each_level <- 4

# So do the strongest of those that share a level with the point.
#' @export
solver_correlated_sites.gp_effects <- function(solver, system, new, own, count) {
  parts <- new_effects(solver, system, new$points)
  counted <- which(own$precision > 0)
  site <- nearest_sites(parts$process, parts$system, new$points, counted, count)
  strongest <- counted[order(latent_noise(solver, system)[counted])]
  for (k in seq_len(ncol(parts$known$level))) {
    others <- strongest
    for (rank in seq_len(sites_for_each_level)) {
      levels <- parts$known$level[others, k]
      sharing <- others[match(parts$seen$level[, k], levels)]
      site <- cbind(site, ifelse(is.na(sharing), site[, 1], sharing))
      others <- others[duplicated(levels)]
    }
  }
  named <- unique(c(site))
  both <- new_effects(solver, system, rbind(new$points, take_rows(solver$points, named)))
  rows <- seq_len(nrow(site))
  by_effects <- sum_over_root(solver, system, function(root) {
    roots <- carried(both, root)
    apply(site, 2, function(own) {
      rowSums(take_rows(roots, rows) * take_rows(roots, nrow(site) + match(own, named)))
    })
  })
  by_process <- covariances_by_parcels(parts$process, parts$system, new$points, site)
  list(site = site, covariance = by_process + by_effects)
}

# nolint end

# A row for each point, with some of the sites `among` which to choose. Where its parcels would be
# all of the observations, they are all of those sites.
nearest_sites <- function(solver, system, points, among, count) {
  if (nrow(solver$points) <= min(prediction_neighbours(solver), 64) || length(among) <= count) {
    return(matrix(among, nrow(points), length(among), byrow = TRUE))
  }
  members <- nearest_members(
    rbind(take_rows(solver$points, among), points), vecchia_metric(solver, system), length(among),
    TRUE, count
  )
  matrix(among[t(members[seq_len(count), , drop = FALSE]) + 1L], nrow(points))
}

# The posterior covariance of the process between each point and its row of `site`.
covariances_by_parcels <- function(solver, system, points, site) {
  others <- centred(solver$points, solver$centre)
  # Observations with this much noise change no digit that matters.
  silent <- 1e10 * largest_variance(solver, system)$value
  wanted <- new_points(solver, system, points)
  rows_by_parcels(solver, wanted, ncol(site), ncol(site), function(wanted, rows, place) {
    native_covariances_by_parcels(
      wanted, rows, take_rows(others, c(site[rows + 1L, ])), silent,
      describe_system(solver, system),
      place
    )
  })
}

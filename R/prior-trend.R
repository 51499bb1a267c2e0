# Priors on the trend's coefficients. An observation knows only normal ones, so each is replaced by
# a `site`: a quadratic in that coefficient, with a `slope` at its `centre` and a `precision`. Its
# `rows` give the coefficients from those of the orthonormal basis. Sites are refitted until they
# give the true prior's mode or, where the trend is integrated out, its moments (Minka 2001).

trend_names <- function(model) {
  paste0("trend.", colnames(model$trend) %||% seq_len(ncol(model$trend)), recycle0 = TRUE)
}

# Besides those of read_prior(), an entry has its `name`, its `support`, and a `start` in that.
bound_trend_prior <- function(prior, model) {
  names <- trend_names(model)
  unknown <- setdiff(names(prior), c(names, if (length(names) > 0) "trend"))
  if (length(unknown) > 0) stop_unknown_parameters("prior", unknown, names)
  entries <- Map(read_prior, prior, names(prior))
  source <- ifelse(names %in% names(prior), names, "trend")
  lapply(which(source %in% names(prior)), function(k) {
    with_support(c(entries[[source[[k]]]], list(name = names[[k]])))
  })
}

with_support <- function(entry) {
  given <- as.double(unlist(Filter(is.numeric, entry$arguments)))
  ladder <- c(0, outer(c(-1, 1), 10^seq(-8, 12, 0.25)))
  ladder <- c(if (length(given) > 0) c(given, mean(given)), ladder)
  ladder <- ladder[is.finite(ladder)]
  heights <- tryCatch(log_densities(entry, ladder), error = function(error) 0)
  start <- ladder[[which.max(replace(heights, heights == Inf, -Inf))]]
  check_prior_at(entry, start)
  reach <- vapply(c(-1, 1), FUN.VALUE = 0, function(side) {
    is_past <- function(gap) !is.finite(log_densities(entry, start + side * gap))
    if (is_past(1e12)) bisected(1, is_past, TRUE) * (1 - 1e-10) else Inf
  })
  c(entry, list(start = start, support = start + c(-1, 1) * reach))
}

site_gaps <- function(site, basis_beta) drop(site$rows %*% basis_beta) - site$centre

# `gaps` may have a column for each of several trends.
log_site <- function(site, gaps) colSums(cbind(gaps * (site$slope - site$precision * gaps / 2)))

site_slope <- function(site, basis_beta) {
  drop(crossprod(site$rows, site$slope - site$precision * site_gaps(site, basis_beta)))
}

site_curvature_matrix <- function(site) crossprod(site$rows, site$precision * site$rows)

# A row of `values` for each prior.
trend_log_densities <- function(prior, values) {
  values <- cbind(values)
  for (k in seq_along(prior)) values[k, ] <- log_densities(prior[[k]], values[k, ])
  values
}

first_site <- function(model) {
  prior <- model$trend_prior
  at <- match(vapply(prior, `[[`, "", "name"), trend_names(model))
  centre <- vapply(prior, `[[`, 0, "start")
  widths <- searched_widths(function(values) c(trend_log_densities(prior, values)), centre)
  spans <- vapply(prior, function(entry) diff(entry$support), 0)
  list(
    at = at, rows = trend_root(model, diag(ncol(model$trend)))[at, , drop = FALSE], centre = centre,
    slope = 0 * centre, precision = 1 / ifelse(is.finite(spans), spans, widths)^2
  )
}

most_site_rounds <- 100

value_with_trend_prior <- function(problem, theta) {
  model <- problem$model
  memo <- problem$solver$memo
  site <- kept_for(memo, "first_site", model[c("trend_prior", "basis")], function() {
    memo$trend_site <- NULL
    first_site(model)
  })
  site <- memo$trend_site %||% site
  enough <- if (has_exact_gradient(model) && problem$solver$traits$resolution == 0) 1e-7 else 1e-4
  for (round in seq_len(most_site_rounds)) {
    problem$trend_site <- site
    evaluation <- observed_value(problem, theta)
    mean <- unname(evaluation$beta[site$at])
    covariance <- tcrossprod(site$rows %*% evaluation$root_inverse)
    refit <- if (model$reml) sites_by_moments else sites_by_mode
    found <- refit(model$trend_prior, about(site, mean), covariance)
    if (found$change < enough * 10^(round %/% 20)) {
      memo$trend_site <- evaluation$trend_site <- site
      evaluation$value <- evaluation$value + found$correction - log_site(site, mean - site$centre)
      evaluation$beta[site$at] <- found$site$centre
      evaluation$log_trend_prior <- found$log_prior
      return(evaluation)
    }
    site <- found$site
  }
  abort("not_positive_definite", "the trend did not settle under its priors.")
}

# The same quadratics, but for their constants.
about <- function(site, centre) {
  site$slope <- site$slope - site$precision * (centre - site$centre)
  replace(site, "centre", list(centre))
}

# These two take sites about the trend's present mean. They give new ones, how far those `change`
# it in standard deviations, and a `correction` for the value.
sites_by_mode <- function(prior, site, covariance) {
  sd <- sqrt(diag(covariance))
  support <- vapply(prior, `[[`, c(0, 0), "support")
  within <- function(values) pmin.int(pmax.int(values, support[1, ]), support[2, ])
  # Differences over a step that is moved, if need be, to lie inside the support.
  differences <- function(values, step) {
    step <- pmin.int(step, (support[2, ] - support[1, ]) / 2.1)
    middle <- pmin.int(pmax.int(values, support[1, ] + step * 1.01), support[2, ] - step * 1.01)
    logs <- trend_log_densities(prior, middle + outer(step, -1:1))
    list(slope = (logs[, 3] - logs[, 1]) / (2 * step), bend = drop(logs %*% c(-1, 2, -1)) / step^2)
  }
  information <- solve(stats::cov2cor(covariance), tol = 0) / tcrossprod(sd) -
    diag(site$precision, length(sd))
  by_data <- function(values) -site$slope - drop(information %*% (values - site$centre))
  posterior_at <- function(values) {
    values <- drop(values)
    list(
      value = sum((by_data(values) - site$slope) * (values - site$centre)) / 2 +
        sum(trend_log_densities(prior, values)),
      slopes = cbind(by_data(values) + differences(values, 1e-5 * sd)$slope)
    )
  }
  mode <- drop(ascend_together(
    posterior_at, cbind(within(site$centre)), solve(stats::cov2cor(covariance), tol = 0), sd,
    support[1, ], support[2, ], tolerance = 1e-16
  )$at)
  precision <- pmax.int(differences(mode, sd)$bend, 0)
  change <- max(abs(mode - site$centre) / sd, 1e-4 * abs(precision - site$precision) * sd^2)
  site[c("centre", "slope", "precision")] <- list(mode, -by_data(mode), precision)
  list(site = site, change = change, correction = 0, log_prior = trend_log_densities(prior, mode))
}

sites_by_moments <- function(prior, site, covariance) {
  mean <- first <- site$centre
  sd <- sqrt(diag(covariance))
  correction <- change <- 0
  for (k in seq_along(prior)) {
    site <- about(site, mean)
    variance <- covariance[[k, k]]
    tilted <- tilted_coefficient(
      prior[[k]], mean[[k]], variance, site$slope[[k]], site$precision[[k]]
    )
    correction <- correction + tilted$log_mass
    change <- max(change, abs(tilted$variance / variance - 1))
    site$slope[[k]] <- site$slope[[k]] + tilted$shift / tilted$variance
    site$precision[[k]] <- site$precision[[k]] + 1 / tilted$variance - 1 / variance
    along <- covariance[, k] / variance
    mean <- mean + tilted$shift * along
    covariance <- covariance + (tilted$variance - variance) * tcrossprod(along)
  }
  list(
    site = about(site, mean), change = max(change, abs(mean - first) / sd), correction = correction
  )
}

# The law of one coefficient, with its true prior in place of its site: its `log_mass`, its mean's
# `shift` and its `variance`. Gauss-Legendre panels close in on that mass.
tilted_coefficient <- function(entry, mean, variance, slope, precision) {
  limits <- entry$support - mean
  ends <- pmin.int(pmax.int(c(-12, 12) * sqrt(variance), limits[[1]]), limits[[2]])
  if (diff(ends) == 0) {
    ends <- pmin.int(pmax.int(ends + c(-1, 1) * sqrt(variance), limits[[1]]), limits[[2]])
  }
  nodes <- outer(legendre_rule$nodes, 0:15, `+`) / 16
  # The data alone may be level, but no more than that.
  bend <- max(1 / variance - precision, 0)
  for (round in 1:8) {
    gaps <- ends[[1]] + diff(ends) * nodes
    logs <- log_densities(entry, mean + gaps) - gaps * (slope + bend * gaps / 2)
    held <- range(gaps[logs > max(logs) - 40])
    wanted <- pmin.int(pmax.int(held + c(-1, 1) * diff(ends) / 16, limits[[1]]), limits[[2]])
    is_cut <- abs(held - ends) < diff(ends) / 500 & ends != limits
    if (round == 8 || (!any(is_cut) && diff(wanted) > diff(ends) / 3)) break
    ends <- pmin.int(pmax.int(wanted + c(-1, 1) * is_cut * diff(ends), limits[[1]]), limits[[2]])
  }
  masses <- legendre_rule$weights * exp(logs - max(logs)) * diff(ends) / 16
  shift <- sum(masses * gaps) / sum(masses)
  list(
    log_mass = log(sum(masses)) + max(logs) - log(2 * pi * variance) / 2, shift = shift,
    variance = sum(masses * (gaps - shift)^2) / sum(masses)
  )
}

# So many draws of the trend, given its `mean` and a `root` of its covariance
# under the site. Each is picked by its true prior from among wider candidates.
trend_draws <- function(model, site, mean, root, count) {
  candidates <- 200
  normals <- matrix(stats::rnorm(length(mean) * count * candidates), length(mean))
  widths <- 1.5^(1 / sqrt(length(mean)))
  draws <- mean + widths * root %*% normals
  own <- draws[site$at, , drop = FALSE]
  logs <- colSums(trend_log_densities(model$trend_prior, own)) - log_site(site, own - site$centre) -
    (widths^2 - 1) * colSums(normals^2) / 2
  # The largest after adding Gumbel noise has just its share of the chances.
  scores <- matrix(logs - log(stats::rexp(length(logs))), count)
  draws[, seq_len(count) + count * (max.col(scores, "first") - 1), drop = FALSE]
}

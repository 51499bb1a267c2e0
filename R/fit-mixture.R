# A prediction as a mixture of `parts`, which are the answers at several values of the parameters.

# What predicted_marginals() gives, and for the limits: their `quantile(p)` and `cdf(x, rows)` on a
# scale that `from` turns into the answer's and `to` back, that scale's `spacing`, and the process's
# largest `share` of their variance. That scale `varies` if it depends on the parameters.
answer_at <- function(fit, cells, type, wanted, has_noise) {
  law <- response_law(fit)
  link <- link_for(law, type)
  shares <- if (!is_identity(link)) law$mean_shares(cells)
  found <- c(predicted_marginals(fit, law, cells, link, type, wanted), share = 1, spacing = 0)
  if (type == "median") found$fit <- found$fit * (shares %||% 1)
  marginals <- found$marginals
  if (has_noise) marginals$row_sizes <- rep_len(law$row_sizes(cells), length(marginals$mean))
  if (has_noise && !isTRUE(law$is_normal)) {
    found$spacing <- law$spacing(marginals$row_sizes)
    return(c(
      found, from = function(x, rows) x, quantile = function(p) law$quantile(p, marginals),
      cdf = function(x, rows) law$cdf(x, marginal_rows(marginals, rows))
    ))
  }
  if (has_noise) {
    whole <- marginals$variance + marginals$row_sizes
    found$share <- max(marginals$variance / whole, 0, na.rm = TRUE)
    marginals$variance <- whole
  }
  c(
    found, falls = isTRUE(link$falls), varies = isTRUE(law$mean_varies) && !is_identity(link),
    from = function(x, rows) link$from(x) * (shares[rows] %||% 1),
    to = function(x, rows) link$to(x / (shares[rows] %||% 1)),
    quantile = function(p) marginal_quantiles(marginals, stats::qnorm(p)),
    cdf = function(x, rows) stats::pnorm(marginal_scores(marginal_rows(marginals, rows), x))
  )
}

link_for <- function(law, type) if (type %in% c("link", "terms")) links$identity else law$link

# The `parts`, each an `answer(fit)`, and their `shares`. With no spread there is only the `own`
# one.
answers_over <- function(fit, spread, answer, own) {
  parts <- if (!is.null(spread)) over_parameters(fit, spread$thetas, answer, function(error) NULL)
  # As in the likelihood, parameters that fail have no share.
  is_sound <- lengths(parts) > 0
  if (any(is_sound)) {
    list(parts = parts[is_sound], shares = proportions(spread$shares[is_sound]))
  } else {
    list(parts = list(own), shares = 1)
  }
}

mixed_moments <- function(parts, shares) {
  mean_of <- function(value) {
    Reduce(`+`, Map(function(part, share) share * value(part), parts, shares))
  }
  mean <- mean_of(function(part) part$fit)
  list(
    fit = mean,
    fit_variance = mean_of(function(part) (part$fit_variance %||% 0) + (part$fit - mean)^2)
  )
}

mixed_limit <- function(p, parts, shares) {
  first <- parts[[1]]
  if (isTRUE(first$falls)) p <- 1 - p
  # From one part's scale to another's.
  moved <- function(x, rows, from, to) {
    if (isTRUE(first$varies)) to$to(from$from(x, rows), rows) else x
  }
  limit <- first$quantile(p)
  if (length(parts) > 1) {
    own <- lapply(parts, function(part) moved(part$quantile(p), TRUE, part, first))
    cdf <- function(k, x, rows) parts[[k]]$cdf(moved(x, rows, first, parts[[k]]), rows)
    limit[] <- mixed_quantile(p, shares, own, cdf, first$spacing)
  }
  replace(limit, TRUE, first$from(limit, TRUE))
}

# The quantile of a mixture, from each part's `own` quantile and its `cdf(x, rows)`. It lies between
# those, and is found by bisection; on a grid of this `spacing`, or else with a last straight line.
mixed_quantile <- function(p, shares, own, cdf, spacing = 0) {
  low <- do.call(pmin.int, own)
  high <- do.call(pmax.int, own)
  spacing <- rep_len(spacing, length(low))
  low <- low - spacing
  gap <- function(x, rows) {
    Reduce(`+`, Map(function(share, k) share * cdf(k, x, rows), shares, seq_along(shares))) - p
  }
  below <- rep(-1, length(low))
  above <- -below
  for (step in seq_len(if (any(spacing > 0)) 60 else 9)) {
    rows <- which(high - low > 1.5 * spacing & is.finite(high - low))
    if (length(rows) == 0) break
    middle <- (low[rows] + high[rows]) / 2
    if (any(spacing > 0)) middle <- round(middle / spacing[rows]) * spacing[rows]
    found <- gap(middle, rows)
    is_above <- !is.na(found) & found >= 0
    high[rows[is_above]] <- middle[is_above]
    above[rows[is_above]] <- found[is_above]
    low[rows[!is_above]] <- middle[!is_above]
    below[rows[!is_above]] <- found[!is_above]
  }
  share <- ifelse(abs(below) < 1 & above < 1, below / (below - above), 0.5)
  ifelse(
    spacing > 0 | !is.finite(high - low), high,
    low + replace(share, is.na(share), 0.5) * (high - low)
  )
}

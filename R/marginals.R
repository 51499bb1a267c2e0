# Marginals are the posteriors of the linear predictor in some rows. They have its `mean` and
# `variance`, and what is `wanted` of
#
#   response   the `response_mean` and `response_variance` of the response's mean
#   noise      the mean of the family's variance function
#   quantiles  for each row that is not normal, its `shape`: a row of `knots`, which are its
#              standardised quantiles at the normal scores `knot_scores`

knot_scores <- seq(-5, 5, by = 0.2)

marginal_rows <- function(marginals, rows) {
  by_row <- names(marginals) != "knots"
  marginals[by_row] <- lapply(marginals[by_row], function(x) if (length(x) > 0) x[rows])
  marginals
}

# Those of some rows, which come one set after another in `parts`, in the order of their `rows`.
joined_marginals <- function(parts, rows) {
  before <- cumsum(c(0, vapply(parts, function(part) NROW(part$knots), 0)))
  for (k in seq_along(parts)) {
    parts[[k]]$shape <- before[[k]] + (parts[[k]]$shape %||% (NA * parts[[k]]$mean))
  }
  fields <- setdiff(names(parts[[1]]), "knots")
  back <- order(unlist(rows))
  joined <- sapply(
    fields, function(field) unlist(lapply(parts, `[[`, field))[back], simplify = FALSE
  )
  c(joined, list(knots = do.call(rbind, lapply(parts, `[[`, "knots"))))
}

# Each row's quantile at a normal score, or at a matrix of them, which may be in `units` of its own.
# Knots are joined by straight lines.
marginal_quantiles <- function(marginals, scores, units = 1) {
  count <- length(marginals$mean)
  if (length(scores) == 1) scores <- rep_len(scores, count)
  if (length(marginals$knots) == 0) {
    return(marginals$mean + sqrt(marginals$variance) / units * scores)
  }
  native_marginal_quantiles(
    scores, rep_len(units, count), marginals$mean, sqrt(marginals$variance), marginals$shape,
    marginals$knots, knot_scores[[1]], diff(knot_scores[1:2])
  )
}

# The way back, for one eta in each row.
marginal_scores <- function(marginals, eta) {
  scores <- (eta - marginals$mean) / pmax.int(sqrt(marginals$variance), 1e-150)
  at <- which(!is.na(marginals$shape + scores))
  if (length(at) > 0) {
    knots <- marginals$knots[marginals$shape[at], , drop = FALSE]
    before <- pmin.int(pmax.int(rowSums(knots <= scores[at]), 1), length(knot_scores) - 1)
    low <- knots[cbind(seq_along(at), before)]
    rise <- pmax.int(knots[cbind(seq_along(at), before + 1)] - low, 1e-300)
    scores[at] <- knot_scores[before] + diff(knot_scores[1:2]) * (scores[at] - low) / rise
  }
  scores
}

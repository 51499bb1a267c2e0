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

# Each row's quantile at a normal score, or at a matrix of them. Knots are joined by straight lines.
marginal_quantiles <- function(marginals, scores) {
  if (length(scores) == 1) scores <- rep_len(scores, length(marginals$mean))
  if (length(marginals$knots) == 0) {
    return(marginals$mean + sqrt(marginals$variance) * scores)
  }
  native_marginal_quantiles(quantile_table(marginals, 1), scores)
}

# For src/quantiles.h, and for scores that are in these `units`.
quantile_table <- function(marginals, units) {
  count <- length(marginals$mean)
  has_knots <- length(marginals$knots) > 0
  list(
    units = rep_len(units, count), means = as.double(marginals$mean),
    spreads = sqrt(marginals$variance),
    shapes = if (has_knots) as.integer(marginals$shape) else rep(NA_integer_, count),
    knots = if (has_knots) marginals$knots else matrix(0, 0, 2),
    first = knot_scores[[1]], spacing = diff(knot_scores[1:2])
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

# Parameters that are too well known to widen one cell's limits still move all the cells together,
# and so can widen a total's. The shape of its posterior stays the same, and its level is uncertain.

# So many cells of a group show how its total moves.
most_telling_cells <- 400

# The `draws` of each group's `total`, with that uncertainty of the parameters of the parts `at`. It
# is of a factor where all is positive, and otherwise of a term.
with_uncertain_level <- function(draws, total, parts, at, cells) {
  spreads <- lapply(parts[at], parameter_spread, Inf)
  at <- at[lengths(spreads) > 0]
  if (length(at) == 0) {
    return(draws)
  }
  cells <- telling_cells(cells)
  means <- Map(cell_means, parts, cells$designs)
  sum_of <- function(means) as.vector(rowsum(cells$area * Reduce(`*`, means), cells$of))
  moved <- Map(at, Filter(length, spreads), f = function(k, spread) {
    design <- cells$designs[[k]]
    total_with <- function(part) sum_of(replace(means, k, list(cell_means(part, design))))
    totals <- over_parameters(parts[[k]], spread$thetas, total_with, function(error) sum_of(means))
    list(totals = do.call(cbind, totals), shares = spread$shares)
  })
  changes_on <- function(scale) {
    Reduce(`+`, lapply(moved, function(own) {
      changes <- scale(own$totals) - scale(sum_of(means))
      mean <- drop(changes %*% own$shares)
      spread <- sqrt(drop((changes - mean)^2 %*% own$shares))
      stats::rnorm(length(draws), mean, spread)
    }))
  }
  is_positive <- response_law(parts[[1]])$link$from(-1) > 0 && all(cells$area > 0, total > 0)
  if (is_positive) draws * exp(changes_on(log)) else draws + changes_on(identity)
}

# An even sample of each large group, by the golden ratio so as not to keep step with a grid.
telling_cells <- function(cells) {
  groups <- split(seq_along(cells$of), cells$of)
  kept <- lapply(groups, function(rows) {
    if (length(rows) <= most_telling_cells) {
      return(rows)
    }
    places <- (seq_len(most_telling_cells) * (sqrt(5) - 1) / 2) %% 1
    unique(rows[ceiling(places * length(rows))])
  })
  rows <- unlist(kept, use.names = FALSE)
  list(
    designs = lapply(cells$designs, design_rows, rows), of = cells$of[rows],
    area = cells$area[rows] * rep(lengths(groups) / lengths(kept), lengths(kept))
  )
}

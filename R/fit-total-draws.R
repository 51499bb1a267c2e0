# Joint draws of the totals of groups of cells.

# What drawn_totals() gives, over the parts' spreads of parameters.
totals_over <- function(parts, spreads, cells, nsim) {
  # Every share is a multiple of the least, so this many sets leave none out.
  count <- round(1 / min(unlist(lapply(spreads, `[[`, "shares")), 1))
  # Each part's parameters come in an order of their own.
  picks <- Map(spreads, seq_along(spreads), f = function(spread, k) {
    if (!is.null(spread)) {
      spread$thetas[resampled(spread$shares, count)[order(
        (seq_len(count) * (sqrt(5) - 1) / 2 * (k - 1)) %% 1
      )]]
    }
  })
  report <- progress_of("Drawing", count)
  at_parameters <- function(set, parts, k) {
    if (k > length(parts)) {
      return(drawn_totals(parts, cells, ceiling(nsim / count)))
    }
    with_part <- function(part) at_parameters(set, replace(parts, k, list(part)), k + 1)
    if (is.null(picks[k][[1]])) {
      with_part(parts[[k]])
    } else {
      over_parameters(parts[[k]], picks[[k]][set], with_part, function(error) NULL)[[1]]
    }
  }
  found <- Filter(length, lapply(seq_len(count), function(set) {
    on.exit(report(1))
    at_parameters(set, parts, 1)
  }))
  if (length(found) == 0) {
    abort("not_positive_definite", "the model fails at every set of its parameters.")
  }
  list(
    draws = do.call(cbind, lapply(found, `[[`, "draws")),
    excess = do.call(cbind, lapply(found, `[[`, "excess")),
    mean = Reduce(`+`, lapply(found, `[[`, "mean")) / length(found)
  )
}

# The CPU draws exactly up to so many cells, and small groups go together up to that.
most_exact_total_cells <- 3000

# A run of draws has at most this many cells. Each run factors a matrix, or many small ones, again.
most_drawn_cells <- 2^24

# For each group, the `mean` of its total and the `draws`. Each of those has an `excess`: the sum of
# the cells' squared departures, less their variances. A Gaussian fit has no need of it, and has 0.
drawn_totals <- function(parts, cells, nsim) {
  found <- list(mean = double(cells$count), draws = matrix(0, cells$count, nsim))
  found$excess <- found$draws
  sizes <- tabulate(cells$of, cells$count)
  # Groups share no limits, so they need not be drawn jointly.
  batch <- cumsum(
    c(TRUE, diff((cumsum(sizes) - 1) %/% (most_exact_total_cells / 2)) > 0)[seq_along(sizes)]
  )
  for (rows in split(seq_along(cells$of), batch[cells$of])) {
    designs <- lapply(cells$designs, design_rows, rows)
    groups <- sort(unique(cells$of[rows]))
    own <- batch_totals(parts, designs, cells$area[rows], match(cells$of[rows], groups), nsim)
    found$mean[groups] <- own$mean
    found$draws[groups, ] <- own$draws
    found$excess[groups, ] <- own$excess
  }
  found
}

# Draws come in antithetic pairs. That halves their cost, and a tail gets at most one of each pair.
batch_totals <- function(parts, designs, area, of, nsim) {
  size <- length(of)
  approximate <- size > min(vapply(parts, most_exact_cells, 0))
  samplers <- Map(predictor_sampler, parts, designs, TRUE, approximate, "response")
  factors <- lapply(samplers, function(sampler) {
    own <- sampler$marginals()
    list(mean = own$response_mean %||% own$mean, variance = own$response_variance)
  })
  moments <- Reduce(product_moments, factors, list(mean = area, variance = 0))
  laws <- lapply(parts, response_law)
  shares <- Map(function(law, design) law$mean_shares(design) %||% 1, laws, designs)
  cells <- list(weight = Reduce(`*`, shares, as.double(area)), mean = moments$mean)
  draws <- squares <- matrix(0, max(of), 2 * ceiling(nsim / 2))
  for (run in runs_of(ncol(draws) / 2, max(most_drawn_cells %/% size, 1))) {
    departures <- lapply(samplers, function(sampler) sampler$draw(bulk_normals(length(run))))
    for (sign in c(1, -1)) {
      drawn <- Map(drawn_factor, laws, samplers, departures, sign)
      found <- native_drawn_sums(drawn, cells, of, nrow(draws), length(run))
      draws[, 2 * run - (sign > 0)] <- found$sums
      squares[, 2 * run - (sign > 0)] <- found$squares
    }
  }
  kept <- seq_len(nsim)
  excess <- if (length(moments$variance) > 0) squares[, kept] - c(rowsum(moments$variance, of))
  list(mean = rowsum(moments$mean, of), draws = draws[, kept], excess = excess %||% 0)
}

# For src/totals.cpp: `scores`, with the `quantiles` and the `mean` that turn them into responses. A
# link that has no compiled form is applied here.
drawn_factor <- function(law, sampler, departures, sign) {
  quantiles <- sampler$quantiles(sign)
  if (is.null(law$link$compiled)) {
    eta <- native_marginal_quantiles(quantiles, departures)
    return(list(scores = as.double(law$link$from(eta))))
  }
  list(scores = departures, quantiles = quantiles, mean = law$link$compiled)
}

# A long tail's variance comes from rare draws in which a few cells are huge. The `excess` shows
# whether there were too many or too few of those, and is taken as a control variate.
total_errors <- function(draws, excess) {
  squares <- (draws - rowMeans(draws))^2 * ncol(draws) / (ncol(draws) - 1)
  centred <- excess - rowMeans(excess)
  slope <- pmax.int(rowSums(squares * centred) / rowSums(centred^2), 0)
  controlled <- rowMeans(squares) - slope * rowMeans(excess)
  sqrt(ifelse(is.finite(controlled) & controlled > 0, controlled, rowMeans(squares)))
}

bulk_normals <- function(nsim) {
  function(rows) native_normals(rows, nsim, sample.int(.Machine$integer.max, 2, TRUE))
}

most_exact_cells <- function(part) {
  solver <- solver_of(part)
  speed <- if (solver$traits$draws_densely) place_speed(solver_place(solver)) else Inf
  min(most_drawn_points(solver), most_exact_total_cells * speed^(1 / 3))
}

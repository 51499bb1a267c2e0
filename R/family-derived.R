# What a law works out from its log density, where its definition does not say.

# `at(values)` gives the law at other values of its parameters.
with_derived <- function(law, at, seen) {
  force(at)
  has_slopes <- !is.null(law$slopes)
  if (is.null(law$link)) {
    law$link <- if (is.null(law$mean)) links$identity else link_of_mean(law$mean)
  }
  density <- law$log_density
  law$has_peak <- !is.null(law$peak)
  derived <- list(
    peak = function(y, row_size, rows = NULL) searched_peaks(density, y, row_size, rows),
    width = function(y, row_size, peak, rows = NULL) {
      if (has_slopes) {
        return(1 / sqrt(law$slopes(y, row_size, peak)$curvature))
      }
      searched_widths(function(eta) density(y, row_size, eta, rows), peak)
    },
    slopes = function(y, row_size, eta, width, rows) {
      differenced_slopes(function(eta) density(y, row_size, eta, rows), eta, width)
    },
    by_parameter = function(y, row_size, eta, width, rows) {
      differenced_by_parameter(law, at, function(law) {
        slopes <- law$slopes(y, row_size, eta, width, rows)
        c(list(density = law$log_density(y, row_size, eta, rows)), slopes[c("first", "curvature")])
      })
    },
    variance = function(eta) integrated_variances(law, eta, seen),
    quantile = function(p, row_size, eta) inverted_cdf(law, p, row_size, eta, seen)
  )
  law <- c(law, derived[setdiff(names(derived), names(law))])
  if (is.null(law$spacing)) law$spacing <- if (length(seen) > 0) spacing_of_cdf(law, seen) else 0
  law$ends <- law$ends %||%
    function(y, row_size) list(below = y - lattice_spacing(law, row_size), up_to = y)
  law
}

# A monotone `mean`, in the form of `links`.
link_of_mean <- function(mean) {
  far <- tolerances$largest_ordinary_eta
  is_rising <- !isTRUE(tryCatch(mean(1) < mean(-1), gpugp_error = function(error) NA))
  to <- function(values) {
    bisected(length(values), function(eta) (mean(eta) >= values) == is_rising)
  }
  # How fast its logarithm grows, far out on the side where it does.
  sizes <- tryCatch(log(abs(mean(c(-far, 1 - far, far - 1, far)))), gpugp_error = function(error) 0)
  rates <- c(down = sizes[1] - sizes[2], up = sizes[4] - sizes[3])
  rates[!is.finite(rates) | rates < 0.1] <- 0
  growth <- 2 * if (rates[["down"]] > rates[["up"]]) -rates[["down"]] else rates[["up"]]
  list(to = to, from = mean, step = 0.3, growth = growth, falls = !is_rising)
}

# For each of `count` tests that turn from FALSE to TRUE along the line, where that is. It halves an
# interval of logarithms, so that numbers of any size take as long.
bisected <- function(count, is_past, is_positive = FALSE) {
  smallest <- 700
  number <- function(x) sign(x) * exp(abs(x) - smallest)
  low <- rep_len(ifelse(is_positive, 0, -2 * smallest), count)
  high <- rep(2 * smallest, count)
  for (round in 1:56) {
    middle <- (low + high) / 2
    past <- is_past(number(middle))
    past[is.na(past)] <- middle[is.na(past)] > 0
    high[past] <- middle[past]
    low[!past] <- middle[!past]
  }
  number(high)
}

# The best of a ladder of values, and then a pattern search. Where the density falls on one side
# alone, it is the place that is half a unit under the top. NA if it is nowhere finite.
searched_peaks <- function(log_density, y, row_size, rows) {
  first <- which(!duplicated(y))
  distinct <- y[first]
  density <- function(eta) log_density(distinct, row_size[first], eta, rows[first])
  rungs <- c(0, outer(c(-1, 1), c(2^(-2:9), max(abs(y), 0) * 4^(-1:2))))
  ladder <- cbind(outer(0 * distinct, rungs, `+`), distinct, log(pmax.int(abs(distinct), 1e-300)))
  heights <- matrix(apply(ladder, 2, density), length(first))
  heights[is.infinite(heights)] <- NA
  best <- cbind(seq_along(first), max.col(replace(heights, is.na(heights), -Inf), "first"))
  peak <- ladder[best]
  top <- heights[best]
  # The distance to the nearest rung on one side that is well under the top.
  fall <- function(side) {
    distances <- side * (ladder - peak)
    distances[!(distances > 0 & heights < top - 1) | is.na(heights)] <- Inf
    distances[cbind(seq_along(first), max.col(-distances, "first"))]
  }
  sides <- cbind(fall(-1), fall(1))
  has_top <- is.finite(rowSums(sides))
  way <- ifelse(has_top, 0, is.finite(sides[, 2]) - is.finite(sides[, 1]))
  sides[is.infinite(sides)] <- 0
  step <- pmax.int(sides[, 1], sides[, 2])
  for (round in 1:50) {
    step <- step / 2
    for (side in c(-1, 1)) {
      height <- density(peak + side * step)
      moves <- which(ifelse(has_top, height > top & height < Inf, way == side & height > top - 0.5))
      peak[moves] <- peak[moves] + side * step[moves]
      top[moves] <- pmax.int(top[moves], height[moves])
    }
  }
  replace(peak, !is.finite(top), NA)[match(y, distinct)]
}

# The distance over which the density changes by half a unit, which for a normal is its spread.
searched_widths <- function(density, peak) {
  top <- density(peak)
  width <- 1 + abs(peak)
  # These add up to a factor of 1e14 either way, and end within 3%.
  for (power in 16 / 2^(0:9)) {
    # A side that is impossible says nothing of the other.
    sides <- lapply(c(-1, 1), function(side) abs(density(peak + side * width) - top))
    change <- do.call(
      pmax.int, c(lapply(sides, function(x) replace(x, x == Inf, NA)), na.rm = TRUE)
    )
    width <- width * exp(ifelse(change < 0.5 & !is.na(change), power, -power))
  }
  width
}

# Central differences of seven points.
differenced_slopes <- function(density, eta, width) {
  step <- tolerances$eta_step * width
  centre <- density(eta)
  sides <- lapply(1:3, function(k) cbind(density(eta - k * step), density(eta + k * step)) - centre)
  combined <- function(weights, sign) {
    Reduce(`+`, Map(function(side, weight) weight * (side[, 2] + sign * side[, 1]), sides, weights))
  }
  list(
    first = combined(c(45, -9, 1) / 60, -1) / step,
    curvature = -combined(c(270, -27, 2) / 180, 1) / step^2,
    third = -combined(c(-13, 8, -1) / 8, -1) / step^3
  )
}

# For each parameter, the derivatives of the vectors in the list `work(law)`.
differenced_by_parameter <- function(law, at, work) {
  values <- unlist(law$values)
  Map(function(k, step) {
    sides <- lapply(c(-step, step), function(by) work(at(replace(values, k, values[[k]] + by))))
    Map(function(before, after) (after - before) / (2 * step), sides[[1]], sides[[2]])
  }, seq_along(values), parameter_steps(law))
}

# Whole numbers between which the distribution function is level are counts.
spacing_of_cdf <- function(law, seen) {
  if (is.null(law$cdf) || !all(is_whole(seen))) {
    return(0)
  }
  y <- utils::head(unique(round(seen)), 20)
  row_size <- 1 + 0 * y
  eta <- law$peak(y, row_size)
  as.double(isTRUE(all(law$cdf(y + 0.5, row_size, eta, TRUE) == law$cdf(y, row_size, eta, TRUE))))
}

inverted_cdf <- function(law, p, row_size, eta, seen) {
  chance <- function(y) law$cdf(rep_len(y, length(eta)), row_size, eta, TRUE)
  below_zero <- chance(-1e-300)
  is_positive <- min(seen) >= 0 & (is.na(below_zero) | below_zero == 0)
  # Outside its support a formula may be NaN.
  found <- bisected(length(eta), is_positive = is_positive, function(y) {
    chances <- chance(y)
    ifelse(is.na(chances), y > max(seen), chances >= p)
  })
  if (law$spacing > 0) round(found) else found
}

# Maps of the line onto the sets that a response may lie in, with the logarithms of their slopes.
supports <- list(
  counts = list(holds = function(y) y >= 0 & is_whole(y), from = function(x) round(exp(x))),
  shares = list(
    holds = function(y) y > 0 & y < 1, from = stats::plogis,
    log_slope = function(x) stats::dlogis(x, log = TRUE)
  ),
  amounts = list(holds = function(y) y > 0, from = exp, log_slope = identity),
  numbers = list(holds = is.finite, from = sinh, log_slope = function(x) log(cosh(x)))
)

# The response's variance at each eta, from a spline through a few. It is NA if the density has no
# mass of 1 on any of the supports.
integrated_variances <- function(law, eta, seen) {
  ends <- range(eta[is.finite(eta)], stats::median(eta[is.finite(eta)]) + c(-1, 1) / 2)
  knots <- stats::median(eta) + sinh(seq(
    asinh(ends[[1]] - stats::median(eta)), asinh(ends[[2]] - stats::median(eta)),
    length.out = 60
  ))
  possible <- Filter(function(support) all(support$holds(seen)), supports)
  variances <- vapply(knots, FUN.VALUE = 0, function(knot) {
    for (support in possible) {
      variance <- variance_on(support, function(y) law$log_density(y, 1 + 0 * y, knot + 0 * y))
      if (!is.na(variance)) break
    }
    variance
  })
  known <- which(variances > 0)
  if (length(known) < 2) {
    return(NA * eta)
  }
  exp(stats::spline(knots[known], log(variances[known]), xout = eta, method = "natural")$y)
}

# The trapezoid rule, on a grid that closes in on the density's mass.
variance_on <- function(support, log_density) {
  ends <- c(-80, 80)
  nodes <- 1000
  for (round in 1:8) {
    x <- seq(ends[[1]], ends[[2]], length.out = nodes)
    y <- support$from(x)
    heights <- log_density(y) + if (is.null(support$log_slope)) 0 else support$log_slope(x)
    heights[!is.finite(heights)] <- -Inf
    held <- range(which(heights >= max(heights) - 40)) + c(-1, 1)
    ends <- x[pmin.int(pmax.int(held, 1), nodes)]
    if (diff(held) > nodes / 2) break
  }
  if (is.null(support$log_slope)) {
    ends <- support$from(ends)
    x <- y <- seq(ends[[1]], ends[[2]], by = ceiling((diff(ends) + 1) / (20 * nodes)))
    heights <- log_density(y)
  }
  masses <- replace(exp(heights), !is.finite(heights), 0) * c(diff(x), 1)[[1]]
  if (abs(sum(masses) - 1) < 1e-3) sum(masses * (y - sum(masses * y))^2) else NA_real_
}

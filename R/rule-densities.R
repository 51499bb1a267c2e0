# Derivatives of densities, distribution functions and quantiles, as cell_rule() takes them.

# A density that is zero at the edge of its domain may still rise from there.
density_slopes <- function(own, density, ...) {
  slopes <- own$slopes(...)
  edges <- if (!is.null(own$edges)) own$edges(...)
  Map(slopes, c(edges, list(NULL, NULL, NULL, NULL))[seq_along(slopes)], f = function(slope, edge) {
    function() chain(density, slope()) + if (is.null(edge)) 0 else edge()
  })
}

# These two work wherever their `arguments` are.
log_density_of <- function(own, arguments) {
  names(arguments)[[1]] <- "x"
  if (isS4(arguments$x)) {
    return(call_on(own$log_density, arguments))
  }
  call_on(from_stats("d", own), c(arguments, log = TRUE))
}

log_tail_of <- function(own, arguments, side) {
  names(arguments)[[1]] <- "q"
  if (isS4(arguments$q)) {
    return(call_on(own$log_tail, c(arguments, side = side)))
  }
  call_on(from_stats("p", own), c(arguments, lower.tail = side > 0, log.p = TRUE))
}

# Stands for a slope that has no closed form. The function changes over about this `spread`, and may
# have no value for an argument that is any smaller than one `at_edge`.
by_differences <- function(spread, at_edge = FALSE) {
  list(spread = function() spread, at_edge = at_edge)
}

# Of f by one of its `arguments`, by a formula of fourth order.
differenced <- function(f, arguments, k, how) {
  step <- rounding_of(arguments[[k]])^(1 / 5) * how$spread()
  at <- function(steps) f(replace(arguments, k, list(arguments[[k]] + steps * step)))
  rise <- if (how$at_edge) {
    48 * at(1) - 25 * at(0) - 36 * at(2) + 16 * at(3) - 3 * at(4)
  } else {
    8 * (at(1) - at(-1)) - (at(2) - at(-2))
  }
  chain(rise, 1 / (12 * step))
}

# The logarithm of minus the log tail is nearly straight, whether the tail is near 0 or near 1.
differenced_log_tail <- function(own, arguments, side, k, how) {
  log_tail <- log_tail_of(own, arguments, side)
  slope <- differenced(function(moved) log(-log_tail_of(own, moved, side)), arguments, k, how)
  either(is.finite(slope) | log_tail < -rounding_of(log_tail)^(2 / 3), log_tail * slope, 0)
}

# `tail` is the probability on this `side`, or its logarithm.
tail_slopes <- function(own, arguments, side, tail, is_log) {
  log_rate <- if (is.null(own$log_rate)) {
    log_density_of(own, arguments)
  } else {
    call_on(own$log_rate, unname(arguments))
  }
  rate <- side * exp(if (is_log) log_rate - tail else log_rate)
  # Far out those two logarithms cancel, and the tail falls as its nearest term does.
  is_far <- is_log && any(far <- tail < -1 / sqrt(rounding_of(tail)), na.rm = TRUE)
  if (is_far) {
    nearest <- replace(arguments, 1, list(arguments[[1]] + (!is.null(own$counts) && side < 0)))
    far_slopes <- call_on(own$slopes, unname(nearest))
  }
  shifts <- call_on(own$shifts, unname(arguments))
  Map(shifts, seq_along(shifts), f = function(shift, k) {
    function() {
      if (is.function(shift)) {
        slope <- chain(rate, shift())
      } else {
        slope <- differenced_log_tail(own, arguments, side, k, shift)
        if (!is_log) slope <- chain(tail, slope)
      }
      if (is_far) either(far, far_slopes[[k]](), slope) else slope
    }
  })
}

# By the implicit function theorem.
quantile_slopes <- function(own, arguments, side, quantile, is_log) {
  p <- arguments[[1]]
  arguments[[1]] <- quantile
  shifts <- call_on(own$shifts, unname(arguments))
  delayedAssign("of_log_tail", tail_slopes(own, arguments, side, if (is_log) p else log(p), TRUE))
  Map(shifts, seq_along(shifts), f = function(shift, k) {
    function() {
      if (k == 1) {
        if (is_log) 1 / of_log_tail[[1]]() else side * exp(-log_density_of(own, arguments))
      } else if (is.function(shift)) {
        -shift()
      } else {
        -chain(of_log_tail[[k]](), 1 / of_log_tail[[1]]())
      }
    }
  })
}

# R's own functions give these on the host, and differences give all their slopes.
noncentral_distribution <- function(name) {
  ways <- function(...) {
    parameters <- list(...)[-1]
    sharpness <- sqrt(1 + Reduce(`+`, lapply(parameters, function(x) pmin(abs(x), 1e4))))
    spread <- switch(name, t = 1 + abs(..1), beta = ..1 * (1 - ..1), ..1)
    count <- length(parameters)
    c(
      list(by_differences(spread / sharpness)),
      lapply(parameters[-count], function(x) {
        by_differences(if (name %in% c("t", "f")) x else shape_spread(x))
      }),
      list(by_differences(if (name == "t") 1 else sqrt(1 + parameters[[count]]), name != "t"))
    )
  }
  own <- list(name = name, shifts = function(...) replace(ways(...), 1, list(function() 1)))
  own$slopes <- function(...) {
    arguments <- list(...)
    names(arguments) <- names(formals(from_stats("d", own)))[seq_along(arguments)]
    Map(ways(...), seq_along(arguments), f = function(how, k) {
      function() differenced(function(moved) log_density_of(own, moved), arguments, k, how)
    })
  }
  own
}

# A cell with no chance stays out of the logarithms, so that the density can rise from zero there.
tracked_multinomial <- function(x, size = NULL, prob, log = FALSE) {
  check_counts(list(x = x, size = size))
  x <- round(as.vector(x))
  prob <- as.vector(prob)
  stats::dmultinom(x, size, value_of(prob))
  prob <- prob / sum(prob)
  has_chance <- prob > 0
  logs <- lgamma(sum(x) + 1) - sum(lgamma(x + 1)) + sum(x[has_chance] * base::log(prob[has_chance]))
  rest <- prod(prob[!has_chance]^x[!has_chance])
  if (check_flag(log, "log")) logs + base::log(rest) else exp(logs) * rest
}

# R's distributions, for a gpu_matrix and for tracked values. inst/kernels/core/distributions.h and
# tails.h have the formulas that run on a device.

# Each function takes the variate and then the parameters. A list of slopes has a function for each
# of those, so that only the ones that are wanted are worked out.
#
#   log_density, log_tail  on a device. The second also takes `side`, which is -1 for the upper tail
#   slopes                 of the log density
#   edges                  of the density itself, where that is zero but rises
#   shifts                 of the distribution function, as multiples of the density, or else
#                          to be found by differences
#   counts                 the arguments that have no derivative
#   log_rate               if `shifts` are multiples of something else than the density
distribution <- function(name, log_density, slopes, log_tail, shifts, edges = NULL, counts = NULL,
                         tail = NULL, log_rate = NULL, quantile = NULL) {
  as.list(environment())
}

on_cells <- function(name) function(...) map_cells(name, list(...))

# For one that is symmetric about its centre. `score(z)` is the fall of its log density.
symmetric_distribution <- function(name, score, quantile = NULL) {
  standardise <- function(q, ...) {
    if (name == "norm") {
      return(map_cells("standardise", list(q = q, ...)))
    }
    (q - ..1) / ..2 + unless_valid(..2 > 0)
  }
  tail_by <- function(formula) {
    function(q, ..., side) map_cells(formula, list(q = side * standardise(q, ...)))
  }
  distribution(
    name, on_cells(paste0("log d", name)),
    function(x, ...) {
      z <- (x - ..1) / ..2
      by_centre <- function() score(z) / ..2
      list(function() -by_centre(), by_centre, function() (z * score(z) - 1) / ..2)
    },
    tail_by(paste0("log p", name)),
    function(q, ...) list(function() 1, function() -1, function() (..1 - q) / ..2),
    tail = tail_by(paste0("p", name)), quantile = quantile
  )
}

# log P(G <= x), or above it, for a gamma variate of unit scale.
log_gamma_tail <- function(x, shape, side) {
  map_cells("log gamma tail", list(x = x, shape = shape, side = side))
}

# The same for a beta variate. Its odds keep the digits of both x and 1 - x.
log_beta_tail <- function(top, bottom, a, b, side) {
  operands <- if (side > 0) list(top / bottom, a, b) else list(bottom / top, b, a)
  map_cells("log beta below", stats::setNames(operands, c("q", "shape1", "shape2")))
}

# As ifelse(), but the result is as large as the largest of the three.
either <- function(test, yes, no) {
  if (any_of(is_gpu_matrix, list(test, yes, no))) {
    return(gpu_ifelse(test, yes, no))
  }
  base::ifelse(rep_len(test, max(length(test), length(yes), length(no))), yes, no)
}

# NaN where a parameter is not valid, and otherwise zero.
unless_valid <- function(is_valid) either(is_valid, 0, NaN)

# A count below zero has none of the mass, and one at `most` has all of it.
count_tail <- function(k, most, side, log_tail) {
  either(k < 0, log(side < 0), either(k >= most, log(side > 0), log_tail))
}

# The log tail of a distribution whose cumulative hazard is this.
hazard_tail <- function(hazard, side) {
  if (side < 0) -hazard else either(hazard > log(2), log1p(-exp(-hazard)), log(-expm1(-hazard)))
}

# digamma(a + b) - digamma(a), by the asymptotic series where those would cancel.
digamma_gap <- function(a, b) {
  series <- function(x) 1 / (12 * x^2) - 1 / (120 * x^4) + 1 / (252 * x^6)
  near <- digamma(a + b) - digamma(a)
  is_far <- a > 100 & a + b > 100
  if (!any(is_far, na.rm = TRUE)) {
    return(near)
  }
  either(is_far, log1p(b / a) + b / (2 * a * (a + b)) + (series(a) - series(a + b)), near)
}

# The distance over which a shape changes its distribution.
shape_spread <- function(shape) shape / sqrt(1 + shape)

distributions <- list(
  norm = symmetric_distribution("norm", identity, function(p, mean, sd, side, is_log) {
    z <- side * map_cells(if (is_log) "qnorm of log" else "qnorm", list(p = p))
    either(is.finite(z), mean + sd * z + unless_valid(sd >= 0), z)
  }),
  logis = symmetric_distribution(
    "logis", function(z) tanh(z / 2),
    function(p, location, scale, side, is_log) {
      z <- side * if (is_log) p - hazard_tail(-p, 1) else log(p / (1 - p))
      either(is.finite(z), location + scale * z + unless_valid(scale >= 0), z)
    }
  ),
  cauchy = symmetric_distribution("cauchy", function(z) 2 / (z + 1 / z)),
  lnorm = distribution(
    "lnorm",
    function(x, meanlog, sdlog) {
      logs <- dnorm(log(abs(x)), meanlog, sdlog, log = TRUE) - log(abs(x))
      either(x > 0, logs, -Inf + unless_valid(sdlog >= 0 & !is.na(meanlog)))
    },
    function(x, meanlog, sdlog) {
      z <- (log(x) - meanlog) / sdlog
      list(function() -(1 + z / sdlog) / x, function() z / sdlog, function() (z^2 - 1) / sdlog)
    },
    function(q, meanlog, sdlog, side) {
      pnorm(log(chain(q, q > 0)), meanlog, sdlog, side > 0, log.p = TRUE)
    },
    function(q, meanlog, sdlog) {
      list(function() 1, function() -q, function() chain(q, (meanlog - log(q)) / sdlog))
    }
  ),
  unif = distribution(
    "unif",
    function(x, min, max) log(x >= min & x <= max) - log(max - min) + unless_valid(max > min),
    function(x, min, max) {
      list(function() 0, function() 1 / (max - min), function() 1 / (min - max))
    },
    function(q, min, max, side) {
      inside <- log((if (side > 0) q - min else max - q) / (max - min))
      either(q >= max, log(side > 0), either(q <= min, log(side < 0), inside)) +
        unless_valid(max >= min)
    },
    function(q, min, max) {
      list(function() 1, function() (q - max) / (max - min), function() (min - q) / (max - min))
    }
  ),
  exp = distribution(
    "exp", function(x, rate) map_cells("log dweibull", list(x = x, shape = 1, rate = 1 / rate)),
    function(x, rate) list(function() -rate, function() 1 / rate - x),
    function(q, rate, side) {
      hazard_tail(chain(rate, chain(q, q > 0)), side) + unless_valid(rate >= 0)
    },
    function(q, rate) list(function() 1, function() q / rate)
  ),
  weibull = distribution(
    "weibull", on_cells("log dweibull"),
    function(x, shape, scale) {
      list(
        function() chain(shape - 1, 1 / x) - shape / scale * (x / scale)^(shape - 1),
        function() 1 / shape + log(x / scale) * (1 - (x / scale)^shape),
        function() shape / scale * ((x / scale)^shape - 1)
      )
    },
    function(q, shape, scale, side) {
      hazard_tail((chain(q, q > 0) / scale)^shape, side) + unless_valid(shape > 0 & scale > 0)
    },
    function(q, shape, scale) {
      list(function() 1, function() chain(q, log(q / scale)) / shape, function() -q / scale)
    },
    function(x, shape, scale) list(function() chain((x == 0) * (shape == 2), 2 / scale^2))
  ),
  gamma = distribution(
    "gamma", on_cells("log dgamma"),
    function(x, shape, scale) {
      list(
        function() chain(shape - 1, 1 / x) - 1 / scale, function() log(x / scale) - digamma(shape),
        function() (x / scale - shape) / scale
      )
    },
    function(q, shape, scale, side) {
      log_gamma_tail(q / scale + unless_valid(scale > 0), shape, side)
    },
    function(q, shape, scale) {
      list(function() 1, by_differences(shape_spread(shape)), function() -q / scale)
    },
    function(x, shape, scale) list(function() chain((x == 0) * (shape == 2), 1 / scale^2))
  ),
  beta = distribution(
    "beta", on_cells("log dbeta"),
    function(x, shape1, shape2) {
      list(
        function() chain(shape1 - 1, 1 / x) - chain(shape2 - 1, 1 / (1 - x)),
        function() log(x) + digamma_gap(shape1, shape2),
        function() log1p(-x) + digamma_gap(shape2, shape1)
      )
    },
    function(q, shape1, shape2, side) {
      log_beta_tail(chain(q, q > 0), chain(1 - q, q < 1), shape1, shape2, side)
    },
    function(q, shape1, shape2) {
      list(function() 1, by_differences(shape_spread(shape1)), by_differences(shape_spread(shape2)))
    },
    function(x, shape1, shape2) {
      list(function() {
        chain((x == 0) * (shape1 == 2), shape2 * (shape2 + 1)) -
          chain((x == 1) * (shape2 == 2), shape1 * (shape1 + 1))
      })
    }
  ),
  t = distribution(
    "t", on_cells("log dt"),
    function(x, df) {
      # Written so that infinite `df` gives the normal's slopes.
      weight <- (1 + 1 / df) / (1 + x^2 / df)
      list(
        function() -weight * x,
        function() (digamma_gap(df / 2, 0.5) - log1p(x^2 / df) + (weight * x^2 - 1) / df) / 2
      )
    },
    function(q, df, side) map_cells("log pt", list(q = side * q, df = df)),
    function(q, df) list(function() 1, by_differences(df))
  ),
  f = distribution(
    "f", on_cells("log df"),
    function(x, df1, df2) {
      odds <- df1 * x / df2
      weight <- (1 + df1 / df2) / (1 + odds)
      list(
        function() chain(df1 / 2 - 1, 1 / x) - df1 / 2 * weight,
        function() {
          by_constant <- either(
            is.finite(df2), digamma_gap(df1 / 2, df2 / 2) - log1p(1 / odds),
            log(df1 * x / 2) - digamma(df1 / 2)
          )
          (by_constant + 1 - weight * x) / 2
        },
        function() {
          (digamma_gap(df2 / 2, df1 / 2) - log1p(odds) + (x - 1) * df1 / df2 / (1 + odds)) / 2
        }
      )
    },
    function(q, df1, df2, side) {
      q <- chain(q, q > 0) + unless_valid(df1 > 0 & df2 > 0)
      finite <- log_beta_tail(df1 * q, df2, df1 / 2, df2 / 2, side)
      if (all(is.finite(df1) & is.finite(df2))) {
        return(finite)
      }
      either(
        is.finite(df2),
        either(is.finite(df1), finite, log_gamma_tail(df2 / (2 * q), df2 / 2, -side)),
        log_gamma_tail(df1 * q / 2, df1 / 2, side)
      )
    },
    function(q, df1, df2) list(function() 1, by_differences(df1), by_differences(df2)),
    function(x, df1, df2) list(function() chain((x == 0) * (df1 == 4), 4 + 8 / df2))
  ),
  pois = distribution(
    "pois", on_cells("log dpois"),
    function(x, lambda) list(NULL, function() chain(x, 1 / lambda) - 1),
    function(q, lambda, side) {
      count_tail(q, Inf, side, log_gamma_tail(lambda, q + 1, -side)) + unless_valid(lambda >= 0)
    },
    function(q, lambda) list(NULL, function() -1),
    function(x, lambda) list(NULL, function() (lambda == 0) * (x == 1)),
    counts = 1
  ),
  binom = distribution(
    "binom", on_cells("log dbinom"),
    function(x, size, prob) {
      list(NULL, NULL, function() chain(x, 1 / prob) - chain(size - x, 1 / (1 - prob)))
    },
    function(q, size, prob, side) {
      is_valid <- prob >= 0 & prob <= 1 & size >= 0 & size == round(size) & size < Inf
      count_tail(q, size, side, log_beta_tail(prob, 1 - prob, q + 1, size - q, -side)) +
        unless_valid(is_valid)
    },
    function(q, size, prob) list(NULL, NULL, function() -size),
    function(x, size, prob) {
      list(NULL, NULL, function() size * ((prob == 0) * (x == 1) - (prob == 1) * (x == size - 1)))
    },
    counts = 1:2, log_rate = function(q, size, prob) dbinom(q, abs(size - 1), prob, log = TRUE)
  ),
  nbinom = distribution(
    "nbinom", on_cells("log dnbinom"),
    function(x, size, prob) {
      list(
        NULL, function() digamma_gap(size, x) + log(prob),
        function() size / prob - chain(x, 1 / (1 - prob))
      )
    },
    function(q, size, prob, side) {
      count_tail(q, Inf, side, log_beta_tail(prob, 1 - prob, size, q + 1, side)) +
        unless_valid(prob > 0 & prob <= 1 & size >= 0)
    },
    function(q, size, prob) {
      list(NULL, by_differences(shape_spread(size)), function() (size + q) / prob)
    },
    function(x, size, prob) list(NULL, NULL, function() -size * (prob == 1) * (x == 1)),
    counts = 1
  ),
  nbinom_by_mean = distribution(
    "nbinom", on_cells("log dnbinom by mean"),
    function(x, size, mu) {
      list(
        NULL, function() digamma_gap(size, x) - log1p(mu / size) + (mu - x) / (size + mu),
        function() chain(x, 1 / mu) - (1 + x / size) / (1 + mu / size)
      )
    },
    function(q, size, mu, side) {
      logs <- log_beta_tail(size, mu, size, q + 1, side)
      if (any(size == Inf, na.rm = TRUE)) {
        logs <- either(size == Inf, log_gamma_tail(mu, q + 1, -side), logs)
      }
      count_tail(q, Inf, side, logs) + unless_valid(mu >= 0 & mu < Inf & size >= 0)
    },
    function(q, size, mu) {
      list(NULL, by_differences(size), function() -(1 + q / size) / (1 + mu / size))
    },
    function(x, size, mu) list(NULL, NULL, function() (mu == 0) * (x == 1)),
    counts = 1
  )
)

# A family is all that the rest of the code knows of a distribution. It has `links`, the function
# that would `make` it for a user, and `define(settings)`, which gives the functions below. Their
# arguments are a row's response y, its `size` (trials or precision), its linear predictor eta, and
# the value of the family's own parameter, if it has one.
#
#   read          a response as the user holds it: `y`, and any `trials`
#   accepts       whether each y is possible; `must_be` says what that takes
#   weigh         the `size` of each row, and the `weight` that multiplies its log density. If it
#                 `is_sized`, the user's weights give the size, and if it `has_trials` that is a
#                 count
#   start         a finite eta that suits y
#   log_density
#   slopes        its `first` derivative by eta; the `curvature`, which is minus the second; and the
#                 curvature's own derivative, `third`. A density that is not log-concave adds the
#                 `expected` curvature, and `third` is then the derivative of that
#   parameter     its `name`, and its `start`, `lower` and `upper` for a response's spread
#   by_parameter  the derivatives by it of the log `density`, of `first` and of the `curvature`
#   variance      glm()'s variance function, of the mean; `dispersion` scales it, and the true
#                 variance is `inflation` times as large
#   spacing       the gap between possible values of y, or 0
#   cdf, quantile, draw

new_definition <- function(...) {
  usual <- list(
    read = function(response, name, count, levels) list(y = as_observations(response, name, count)),
    weigh = function(y, trials, weights) list(size = 1 + 0 * y, weight = weights),
    dispersion = function(value) 1, spacing = function(size) 0 * size, is_concave = TRUE,
    is_sized = FALSE, inflation = 1
  )
  utils::modifyList(usual, list(...))
}

# Counts that went through floating point may be a little off.
is_whole <- function(x) abs(x - round(x)) <= 1e-7 * pmax.int(abs(x), 1)

count_definition <- function(...) {
  new_definition(
    accepts = function(y) y >= 0 & is_whole(y), must_be = "a count: whole and not negative",
    start = function(y, size) log(y + 0.5), spacing = function(size) 1 + 0 * size, ...
  )
}

define_poisson <- function(settings) {
  count_definition(
    log_density = function(y, size, eta, value) stats::dpois(round(y), exp(eta), log = TRUE),
    slopes = function(y, size, eta, value) {
      mean <- exp(eta)
      list(first = round(y) - mean, curvature = mean, third = mean)
    },
    variance = function(mean, value) mean,
    cdf = function(y, size, eta, value) stats::ppois(y, exp(eta)),
    quantile = function(p, size, eta, value) stats::qpois(p, exp(eta)),
    draw = function(size, eta, value) stats::rpois(length(eta), exp(eta))
  )
}

define_negbin <- function(settings) {
  slopes <- function(y, size, eta, value) {
    p <- stats::plogis(eta - log(value))
    q <- stats::plogis(log(value) - eta)
    curvature <- (round(y) + value) * p * q
    list(first = round(y) * q - value * p, curvature = curvature, third = curvature * (q - p))
  }
  count_definition(
    log_density = function(y, size, eta, value) {
      stats::dnbinom(round(y), value, mu = exp(eta), log = TRUE)
    },
    slopes = slopes,
    parameter = function(spread) {
      list(name = "size", value = settings$size, start = 5, lower = 1e-4, upper = 1e6)
    },
    by_parameter = function(y, size, eta, value) {
      by_eta <- slopes(y, size, eta, value)
      p <- stats::plogis(eta - log(value))
      log_q <- stats::plogis(log(value) - eta, log.p = TRUE)
      list(
        density = digamma(round(y) + value) - digamma(value) + log_q - by_eta$first / value,
        first = by_eta$curvature / value - p, curvature = p * exp(log_q) - by_eta$third / value
      )
    },
    variance = function(mean, value) mean + mean^2 / value,
    cdf = function(y, size, eta, value) stats::pnbinom(y, value, mu = exp(eta)),
    quantile = function(p, size, eta, value) stats::qnbinom(p, value, mu = exp(eta)),
    draw = function(size, eta, value) stats::rnbinom(length(eta), value, mu = exp(eta))
  )
}

define_gamma <- function(settings) {
  new_definition(
    accepts = function(y) y > 0, must_be = "positive", start = function(y, size) log(y),
    log_density = function(y, size, eta, value) {
      stats::dgamma(y * exp(-eta), value, value, log = TRUE) - eta
    },
    slopes = function(y, size, eta, value) {
      curvature <- value * y * exp(-eta)
      list(first = curvature - value, curvature = curvature, third = -curvature)
    },
    parameter = function(spread) {
      list(name = "shape", start = 2 / spread^2, lower = 1e-4, upper = 1e6 / spread^2)
    },
    by_parameter = function(y, size, eta, value) {
      ratio <- y * exp(-eta)
      list(
        density = log(value) - digamma(value) + log(y) - eta + 1 - ratio, first = ratio - 1,
        curvature = ratio
      )
    },
    variance = function(mean, value) mean^2, dispersion = function(value) 1 / value,
    cdf = function(y, size, eta, value) stats::pgamma(y * exp(-eta), value, value),
    quantile = function(p, size, eta, value) exp(eta) * stats::qgamma(p, value, value),
    draw = function(size, eta, value) exp(eta) * stats::rgamma(length(eta), value, value)
  )
}

define_student <- function(settings) {
  df <- settings$df
  information <- (df + 1) / (df + 3)
  new_definition(
    accepts = is.finite, must_be = "finite", start = function(y, size) y, is_concave = FALSE,
    is_sized = TRUE, inflation = if (df > 2) df / (df - 2) else Inf,
    weigh = function(y, trials, weights) {
      list(size = replace(weights, weights == 0, 1), weight = as.double(weights > 0))
    },
    log_density = function(y, size, eta, value) {
      stats::dt((y - eta) * sqrt(size) / value, df, log = TRUE) - log(value / sqrt(size))
    },
    slopes = function(y, size, eta, value) {
      precision <- size / value^2
      share <- 1 / (df + precision * (y - eta)^2)
      list(
        first = (df + 1) * share * precision * (y - eta), third = 0 * y,
        curvature = (df + 1) * share * precision * (2 * df * share - 1),
        expected = information * precision
      )
    },
    parameter = function(spread) {
      list(name = "noise_sd", start = 0.3 * spread, lower = 1e-4 * spread, upper = 100 * spread)
    },
    by_parameter = function(y, size, eta, value) {
      share <- 1 / (df + size * ((y - eta) / value)^2)
      list(
        density = (df - df * (df + 1) * share) / value,
        first = -2 * df * (df + 1) * share^2 * size * (y - eta) / value^3,
        curvature = -2 * information * size / value^3
      )
    },
    variance = function(mean, value) 1 + 0 * mean, dispersion = function(value) value^2,
    cdf = function(y, size, eta, value) stats::pt((y - eta) * sqrt(size) / value, df),
    quantile = function(p, size, eta, value) eta + value / sqrt(size) * stats::qt(p, df),
    draw = function(size, eta, value) eta + value / sqrt(size) * stats::rt(length(eta), df)
  )
}

families <- list(
  binomial = list(
    links = c("logit", "probit", "cloglog"), make = function(link = "logit") stats::binomial(link),
    define = function(settings) define_binomial(settings)
  ),
  poisson = list(
    links = "log", make = function(link = "log") stats::poisson(link), define = define_poisson
  ),
  Gamma = list(
    links = "log", make = function(link = "inverse") stats::Gamma(link), define = define_gamma
  ),
  gp_negbin = list(
    links = "log", make = function(size = NULL) gp_negbin(size), define = define_negbin
  ),
  gp_student = list(
    links = "identity", make = function(df = 4) gp_student(df), define = define_student
  )
)

# Unlike make.link()'s, these are not held away from 0 and 1. Where a link has them, `moments` are
# those of its inverse at a normal eta.
links <- list(
  identity = list(
    to = identity, from = identity,
    moments = function(mean, variance) list(mean = mean, variance = variance)
  ),
  log = list(to = log, from = exp, moments = function(mean, variance) {
    mean <- exp(mean + variance / 2)
    if (any(mean == Inf, na.rm = TRUE)) {
      warn(
        "overflow", "the linear predictor is so uncertain that its exponential's mean overflows."
      )
    }
    list(mean = mean, variance = expm1(variance) * mean^2)
  }),
  logit = list(to = stats::qlogis, from = stats::plogis),
  probit = list(to = stats::qnorm, from = stats::pnorm),
  cloglog = list(to = function(p) log(-log1p(-p)), from = function(eta) -expm1(-exp(eta)))
)

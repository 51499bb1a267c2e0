# The binomial family, whose y is the proportion of `row_size` trials that succeeded.

# The logarithm of an outcome's chance, and with `slopes` its three derivatives by eta instead.
probit_success <- function(eta, slopes) {
  log_p <- stats::pnorm(eta, log.p = TRUE)
  if (!slopes) {
    return(log_p)
  }
  ratio <- exp(stats::dnorm(eta, log = TRUE) - log_p)
  # Far out, the sum cancels.
  far <- which(eta < -100)
  excess <- replace(eta + ratio, far, (2 / eta[far]^2 - 1) / eta[far])
  ratio[far] <- excess[far] - eta[far]
  second <- -ratio * excess
  list(ratio, second, replace(-second * excess - ratio * (1 + second), far, -2 / eta[far]^3))
}

cloglog_success <- function(eta, slopes) {
  rate <- exp(pmin.int(pmax.int(eta, -700), 300))
  if (!slopes) {
    return(ifelse(eta < -40, eta, log(-expm1(-rate))))
  }
  first <- rate / expm1(rate)
  bend <- ifelse(rate < 1e-5, -rate / 2 - rate^2 / 12, 1 - rate - first)
  list(first, first * bend, first * (bend^2 - rate - first * bend))
}

cloglog_failure <- function(eta, slopes) {
  log_q <- -exp(pmin.int(eta, 300))
  if (slopes) list(log_q, log_q, log_q) else log_q
}

mirrored_outcome <- function(outcome) {
  function(eta, slopes) {
    if (slopes) Map(`*`, outcome(-eta, TRUE), c(-1, 1, -1)) else outcome(-eta, FALSE)
  }
}

# A link's log `density`, less its constant, and its `slopes`.
by_outcomes <- function(success, failure) {
  list(
    density = function(y, row_size, eta) {
      successes <- y * row_size
      successes * success(eta, FALSE) + (row_size - successes) * failure(eta, FALSE)
    },
    slopes = function(y, row_size, eta) {
      parts <- Map(
        function(success, failure) row_size * (y * success + (1 - y) * failure),
        success(eta, TRUE), failure(eta, TRUE)
      )
      list(first = parts[[1]], curvature = -parts[[2]], third = -parts[[3]])
    }
  )
}

binomial_outcomes <- list(
  logit = list(
    density = function(...) native_logit_density(...),
    slopes = function(...) native_logit_slopes(...)
  ),
  probit = by_outcomes(probit_success, mirrored_outcome(probit_success)),
  cloglog = by_outcomes(cloglog_success, cloglog_failure)
)

binomial_density <- function(y, eta, row_size, outcomes, chance) {
  density <- outcomes$density(y, row_size, eta)
  mixed <- which(y > 0 & y < 1)
  if (length(mixed) == 0) {
    return(density)
  }
  successes <- y * row_size
  density[mixed] <- density[mixed] - log1p(row_size[mixed]) -
    lbeta(successes[mixed] + 1, (row_size - successes)[mixed] + 1)
  # That sum cancels when both counts are large.
  large <- mixed[pmin.int(successes, row_size - successes)[mixed] > 1e3 & abs(eta[mixed]) < 30]
  large <- large[is_whole(successes[large]) & is_whole(row_size[large])]
  large <- large[chance(eta[large]) < 0.999]
  replace(density, large, stats::dbinom(
    round(successes[large]), round(row_size[large]), chance(eta[large]),
    log = TRUE
  ))
}

define_binomial <- function(settings) {
  outcomes <- binomial_outcomes[[settings$link]]
  link <- links[[settings$link]]
  chance <- link$from
  define_family(
    function(y, eta, row_size) binomial_density(y, eta, row_size, outcomes, chance),
    link = link, read = read_binomial, weigh = weigh_binomial, is_sized = TRUE, has_trials = TRUE,
    is_concave = TRUE, spacing = 1,
    accepts = function(y) y >= 0 & y <= 1, must_be = "a proportion, from 0 to 1",
    peak = function(y, row_size) link$to((row_size * y + 0.5) / (row_size + 1)),
    slopes = function(y, eta, row_size) outcomes$slopes(y, row_size, eta),
    variance = function(eta) chance(eta) * (1 - chance(eta)),
    cdf = function(y, eta, row_size) {
      stats::pbinom(round(y * row_size), round(row_size), chance(eta))
    },
    quantile = function(p, eta, row_size) stats::qbinom(p, round(row_size), chance(eta)) / row_size,
    draw = function(eta, row_size) {
      stats::rbinom(length(eta), round(row_size), chance(eta)) / row_size
    },
    # Many trials of one outcome make any link as sharp as the complementary log-log.
    compiled = function(row_size) {
      list(name = settings$link, step = pmax.int(link$step / sqrt(row_size), link$step / 2))
    }
  )
}

#' @include family-definition.R
NULL

families$binomial <- list(
  links = names(binomial_outcomes), make = function(link = "logit") stats::binomial(link),
  define = define_binomial
)

# `levels` are those of the fit's response, if that was a factor. A cell that cannot be read is a
# `fault`: its row, its value and what it must be.
read_binomial <- function(response, name, count, levels) {
  if (is.data.frame(response)) response <- as.matrix(response)
  if (is.factor(response) || is.character(response)) {
    levels <- levels %||% response_levels(response)
    codes <- match(as.character(response), utils::head(levels, 2))
    bad <- which(is.na(codes) & !is.na(response))
    must_be <- paste("one of two levels:", toString(dQuote(utils::head(levels, 2), FALSE)))
    return(list(
      y = as_observations(codes - 1, name, count),
      fault = if (length(bad) > 0) list(bad[[1]], dQuote(response[[bad[[1]]]], FALSE), must_be)
    ))
  }
  if (NCOL(response) != 2) {
    return(list(y = as_observations(response, name, count)))
  }
  counts <- cbind(
    as_observations(response[, 1], name, count), as_observations(response[, 2], name, count)
  )
  bad <- which(rowSums(counts < 0 | is.infinite(counts) | !is_whole(counts), na.rm = TRUE) > 0)
  trials <- round(counts[, 1]) + round(counts[, 2])
  list(
    y = round(counts[, 1]) / pmax.int(trials, 1), trials = trials,
    fault = if (length(bad) > 0) {
      list(bad[[1]], toString(counts[bad[[1]], ]), "two counts: whole and not negative")
    }
  )
}

# Two declared levels both count, even if one is unused, or all successes would read as failures.
response_levels <- function(response) {
  if (nlevels(response) == 2) levels(response) else levels(factor(response))
}

# Without `trials`, weights are the trials, except for fractional ones on a single outcome.
weigh_binomial <- function(y, trials, weights) {
  if (!is.null(trials)) {
    return(list(row_size = pmax.int(trials, 1), weight = weights * (trials > 0)))
  }
  are_trials <- weights > 0 & (is_whole(weights) | (y > 0 & y < 1))
  row_size <- ifelse(are_trials, weights, 1)
  list(
    row_size = row_size, weight = ifelse(are_trials, 1, weights),
    doubt = list(which(weights > 0 & abs(y * row_size - round(y * row_size)) > 1e-3), paste(
      "is no whole number of successes. Give the trials as `weights`, or the response as",
      "cbind(successes, failures)."
    ))
  )
}

#' Amounts with zeros, proportions, ratings and detection limits
#'
#' Further [families][gp_families], with the same likelihood, posterior and methods.
#'
#' | Family | Response | Mean | Parameters |
#' |---|---|---|---|
#' | `gp_tweedie()` | Zero or a positive amount | `exp(eta)` | `power`, `phi` |
#' | `gp_beta()` | Strictly between 0 and 1 | `plogis(eta)` | `phi` |
#' | `gp_zero_inflated()` | A count, or 0 with chance `p` | `(1 - p) * exp(eta)` | `zero.<name>` |
#' | `gp_ordinal()` | An ordered factor | See below | `threshold.<a>|<b>` |
#' | `gaussian`, with `survival::Surv()` | A censored number | `eta` | `noise_sd` |
#'
#' With the mean `mu`, Tweedie's variance is `phi * mu^power / weights`, and the beta's is
#' `mu * (1 - mu) / (1 + phi)`. But for Tweedie's, `weights` multiply the rows' log likelihoods.
#' [gp_delta()] is another model of amounts with zeros.
#'
#' @section Ordered levels:
#' As in `MASS::polr()`, the chance of a level or any before it is `plogis(threshold - eta)`, or the
#' same for another `link`. The thresholds replace the trend's intercept. A level that no row has
#' gets no threshold, and the chance 0.
#'
#' `fitted()` and `predict()` have a column of chances for each level, and `simulate(noise = TRUE)`
#' gives levels. Everything else, and `predict(type = "mean")`, counts the levels that occur as 1, 2
#' and so on. Limits need that type, or `"link"`.
#'
#' @section Censoring:
#' It may be on the left, on the right or to an interval.
#' For a detection limit, write `Surv(pmax(value, limit), value > limit, type = "left")`.
#' Predictions and draws are of the value itself, uncensored. A censored row's residual is from its
#' limit, or the middle of its interval, but its quantile residual and its log score use all that is
#' known of it.
#'
#' @param power A start, from 1.01 to 1.99, or `NULL` for 1.5. `fixed = "power"` holds it.
#' @param link `"logit"`, `"probit"` or `"cloglog"`.
#' @param family `poisson` or [gp_negbin()].
#' @param zero A one-sided formula for the logit of `p`, which always has an intercept.
#' @return A `family` object.
#' @examples
#' swiss$share <- swiss$Agriculture / 100
#' gp_fit(share ~ Education, swiss, family = gp_beta())
#'
#' mtcars$gears <- ordered(mtcars$gear)
#' fit <- gp_fit(gears ~ wt, mtcars, family = gp_ordinal())
#' predict(fit, data.frame(wt = c(2, 4)))
#'
#' if (requireNamespace("survival", quietly = TRUE)) {
#'   gp_fit(survival::Surv(log(pmax(Ozone, 15)), Ozone > 15, type = "left") ~ Temp, airquality)
#' }
#' @name gp_responses
NULL

#' @rdname gp_responses
#' @include family-definition.R
#' @export
gp_tweedie <- function(power = NULL) {
  if (!is.null(power)) {
    power <- unname(check_numeric(power, "power", 1))
    is_inside <- power >= tweedie_powers[[1]] & power <= tweedie_powers[[2]]
    check_each(power, is_inside, "power", "between 1.01 and 1.99")
  }
  new_family("gp_tweedie", "log", power = power)
}

# Nearer to 1 the density is a row of spikes, which rounded amounts would fit without limit.
tweedie_powers <- c(1.01, 1.99)

# As src/tweedie.cpp has them: the count's `rate`, and the amounts' `shape` and `scale`.
tweedie_parts <- function(eta, power, phi) {
  list(
    rate = exp((2 - power) * eta) / (phi * (2 - power)), shape = (2 - power) / (power - 1),
    scale = phi * (power - 1) * exp((power - 1) * eta)
  )
}

# The series is summed where the mean is the amount, and the rest has a closed form.
tweedie_density <- function(y, eta, power, phi, row_size) {
  phi <- phi / row_size
  peak <- log(replace(y, y <= 0, 1))
  own <- tweedie_parts(peak, power, phi)
  top <- native_tweedie(0, y / own$scale, own$rate, own$shape) - log(own$scale)
  fall <- own$rate * (own$shape * expm1((1 - power) * (eta - peak)) +
    expm1((2 - power) * (eta - peak)))
  ifelse(y > 0, top - fall, -tweedie_parts(eta, power, phi)$rate)
}

define_tweedie <- function(settings) {
  start <- settings$power %||% 1.5
  with_parts <- function(work) {
    function(x, eta, power, phi, row_size) {
      work(rep_len(x, length(eta)), tweedie_parts(eta, power, phi / row_size))
    }
  }
  draw <- with_parts(
    function(x, own) {
      own$scale * stats::rgamma(length(x), own$shape * stats::rpois(length(x), own$rate))
    }
  )
  define_family(
    tweedie_density,
    learn = function(design) list(typical = if (any(design$y > 0)) mean(design$y) else 1),
    parameters = list(
      power = function(spread, row_size) {
        list(
          value = settings$power, start = start, lower = tweedie_powers[[1]],
          upper = tweedie_powers[[2]], least = tweedie_powers[[1]], limit = tweedie_powers[[2]],
          domain = c(1, 2), step = 0.1
        )
      },
      phi = function(spread, row_size) {
        unit <- (settings$typical %||% 1)^(2 - c(start, 1, 2)) * row_size
        list(start = unit[[1]], lower = 1e-6 * min(unit), upper = 1e4 * max(unit))
      }
    ),
    link = links$log, is_sized = TRUE, is_concave = TRUE, spacing = 0,
    accepts = function(y) y >= 0, must_be = "zero or positive",
    peak = function(y, power, phi, row_size) {
      ifelse(y > 0, log(abs(y)), log(phi / row_size * (2 - power) / 2) / (2 - power))
    },
    ends = function(y, row_size) list(below = y - (y == 0), up_to = y),
    draw = function(eta, ...) draw(0, eta, ...),
    cdf = with_parts(function(y, own) native_tweedie(1, y / own$scale, own$rate, own$shape)),
    quantile = with_parts(function(p, own) own$scale * native_tweedie(2, p, own$rate, own$shape)),
    variance = function(eta, power, phi) exp(power * eta), dispersion = function(power, phi) phi,
    slopes = function(y, eta, power, phi, row_size) {
      seen <- row_size / phi * ifelse(y > 0, y * exp((1 - power) * eta), 0)
      expected <- row_size / phi * exp((2 - power) * eta)
      list(
        first = seen - expected, curvature = (power - 1) * seen + (2 - power) * expected,
        third = (2 - power)^2 * expected - (power - 1)^2 * seen
      )
    },
    compiled = function(power, phi, row_size) {
      list(name = "tweedie", parameters = c(power, phi), step = 0.3 / max(power - 1, 2 - power))
    }
  )
}

families$gp_tweedie <- list(
  links = "log", make = function(power = NULL) gp_tweedie(power), define = define_tweedie
)

#' @rdname gp_responses
#' @include family-definition.R
#' @export
gp_zero_inflated <- function(family = stats::poisson(), zero = ~1) {
  counts <- as_observation(family)
  if (!isTRUE(counts$family %in% c("poisson", "gp_negbin"))) {
    bad_argument("extra zeros need `family` to be poisson or gp_negbin().")
  }
  if (!inherits(zero, "formula") || length(zero) != 2) {
    bad_argument("`zero` must be a one-sided formula, such as ~ 1 or ~ depth.")
  }
  new_family(
    "gp_zero_inflated", "log", counts = counts$family, size = counts$settings$size,
    zero = small_parts(zero)
  )
}

# The terms of `zero` take the place of those of `dispersion`, so a row's size is exp(-2 terms).
define_inflated <- function(settings) {
  counts <- families[[settings$counts]]$define(settings)
  # Each `work` is given the log odds of an extra zero, and a way to call the counts' own functions.
  with_odds <- function(work) {
    function(..., `zero.(Intercept)`, size = NULL, row_size = 1) { # nolint: object_name.
      own <- function(name, ...) do.call(counts[[name]], c(list(...), size = size))
      work(`zero.(Intercept)` - log(row_size) / 2, own, ...)
    }
  }
  found <- define_counts(
    with_odds(function(odds, own, y, eta) {
      density <- own("log_density", y, eta)
      ifelse(y > 0.5, density, odds - stats::plogis(odds - density, log.p = TRUE)) +
        stats::plogis(-odds, log.p = TRUE)
    }),
    parameters = c(counts$parameters, list(`zero.(Intercept)` = function(spread, row_size) {
      list(start = -1, lower = -15, upper = 15, kind = "zero", scale = "identity")
    })),
    takes_size = TRUE, row_terms = "zero",
    mean_share = with_odds(function(odds, own) stats::plogis(-odds)),
    width = with_odds(function(odds, own, y) 1 / sqrt(own("slopes", y, log(y + 0.5))$curvature)),
    draw = with_odds(
      function(odds, own, eta) own("draw", eta) * (stats::rlogis(length(eta)) > odds)
    ),
    cdf = with_odds(
      function(odds, own, y, eta) {
        (y >= 0) * stats::plogis(odds) + stats::plogis(-odds) * own("cdf", y, eta)
      }
    ),
    quantile = with_odds(
      function(odds, own, p, eta) {
        own("quantile", pmax.int(1 - (1 - p) / stats::plogis(-odds), 0), eta)
      }
    ),
    variance = with_odds(function(odds, own, eta) own("variance", eta)),
    compiled = function(..., row_size) {
      list(
        name = paste("inflated", sub("gp_", "", settings$counts)), parameters = c(...), step = 0.3
      )
    }
  )
  replace(found, "is_concave", FALSE)
}

families$gp_zero_inflated <- list(
  links = "log", define = define_inflated,
  make = function(counts = "poisson", size = NULL, zero = ~1) {
    gp_zero_inflated(if (counts == "poisson") counts else gp_negbin(size), zero)
  }
)

# The moments of the response, from those of its counts, which are kept with the chance `share`.
thinned_marginals <- function(marginals, share) {
  if (!is.null(marginals$noise)) {
    marginals$noise <- share *
      (marginals$noise + (1 - share) * (marginals$response_variance + marginals$response_mean^2))
  }
  if (!is.null(marginals$response_mean)) {
    marginals$response_mean <- share * marginals$response_mean
    marginals$response_variance <- share^2 * marginals$response_variance
  }
  marginals
}

# The intercept is the logit where every term is zero, which may be far from any row.
with_zero_terms <- function(parameters, terms) {
  if (is.null(terms)) {
    return(parameters)
  }
  coefficients <- term_coefficients(terms, "zero")
  last <- length(parameters$name)
  widening <- min(sum(abs(colMeans(terms)) * coefficients$upper), 300)
  parameters$lower[[last]] <- parameters$lower[[last]] - widening
  parameters$upper[[last]] <- parameters$upper[[last]] + widening
  Map(c, parameters, coefficients)
}

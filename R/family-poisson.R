#' @include family-definition.R
NULL

families$poisson <- list(
  links = "log", make = function(link = "log") stats::poisson(link),
  define = function(settings) {
    define_counts(
      function(y, eta) stats::dpois(round(y), exp(eta), log = TRUE),
      draw = function(eta) stats::rpois(length(eta), exp(eta)),
      cdf = function(y, eta) stats::ppois(y, exp(eta)),
      quantile = function(p, eta) stats::qpois(p, exp(eta)), variance = function(eta) exp(eta),
      slopes = function(y, eta) {
        mean <- exp(eta)
        list(first = round(y) - mean, curvature = mean, third = mean)
      },
      compiled = function() list(name = "poisson", step = 0.3)
    )
  }
)

#' @rdname gp_responses
#' @include family-definition.R
#' @export
gp_beta <- function() new_family("gp_beta", "logit")

families$gp_beta <- list(
  links = "logit", make = function() gp_beta(),
  define = function(settings) {
    by_shapes <- function(f, ...) {
      function(x, eta, phi) f(x, phi * stats::plogis(eta), phi * stats::plogis(-eta), ...)
    }
    peak <- function(y, phi, ...) stats::qlogis((y * phi + 0.5) / (phi + 1))
    define_family(
      by_shapes(stats::dbeta, log = TRUE),
      parameters = list(
        phi = function(spread, row_size) list(start = 20 / spread^2, lower = 1e-2, upper = 1e7)
      ),
      link = links$logit, spacing = 0, accepts = function(y) y > 0 & y < 1,
      must_be = "above 0 and below 1", peak = peak,
      width = function(y, phi, ...) {
        mean <- stats::plogis(peak(y, phi))
        1 / (phi * mean * (1 - mean) * sqrt(trigamma(phi * mean) + trigamma(phi * (1 - mean))))
      },
      draw = function(eta, phi) by_shapes(stats::rbeta)(length(eta), eta, phi),
      cdf = by_shapes(stats::pbeta), quantile = function(p, eta, phi, ...) {
        suppressWarnings(by_shapes(stats::qbeta)(p, eta, phi))
      },
      variance = function(eta, phi) stats::dlogis(eta), dispersion = function(phi) 1 / (1 + phi),
      compiled = function(phi) list(name = "beta", parameters = phi, step = 0.3)
    )
  }
)

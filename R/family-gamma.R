#' @include family-definition.R
NULL

# As in glm(), a row's weight multiplies its shape.
families$Gamma <- list(
  links = "log", make = function(link = "inverse") stats::Gamma(link),
  define = function(settings) {
    define_family(
      function(y, eta, shape, row_size) {
        stats::dgamma(y * exp(-eta), shape * row_size, shape * row_size, log = TRUE) - eta
      },
      parameters = list(shape = function(spread, row_size) {
        lapply(list(start = 2 / spread^2, lower = 1e-4, upper = 1e6 / spread^2), `/`, row_size)
      }),
      link = links$log, is_sized = TRUE, is_concave = TRUE, spacing = 0,
      accepts = function(y) y > 0, must_be = "positive", peak = function(y, ...) log(y),
      draw = function(eta, shape, row_size) {
        exp(eta) * stats::rgamma(length(eta), shape * row_size, shape * row_size)
      },
      cdf = function(y, eta, shape, row_size) {
        stats::pgamma(y * exp(-eta), shape * row_size, shape * row_size)
      },
      quantile = function(p, eta, shape, row_size) {
        exp(eta) * stats::qgamma(p, shape * row_size, shape * row_size)
      },
      variance = function(eta, shape) exp(2 * eta), dispersion = function(shape) 1 / shape,
      slopes = function(y, eta, shape, row_size) {
        curvature <- shape * row_size * y * exp(-eta)
        list(first = curvature - shape * row_size, curvature = curvature, third = -curvature)
      },
      by_parameter = function(y, eta, shape, row_size) {
        ratio <- y * exp(-eta)
        density <- log(shape * row_size) - digamma(shape * row_size) + log(y) - eta + 1 - ratio
        list(lapply(list(density = density, first = ratio - 1, curvature = ratio), `*`, row_size))
      },
      compiled = function(shape, row_size) list(name = "gamma", parameters = shape, step = 0.3)
    )
  }
)

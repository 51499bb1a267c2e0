#' @rdname gp_families
#' @include family-definition.R
#' @export
gp_negbin <- function(size = NULL) {
  new_family("gp_negbin", "log", size = if (!is.null(size)) unname(check_positive(size, "size")))
}

negbin_slopes <- function(y, eta, size) {
  p <- stats::plogis(eta - log(size))
  q <- stats::plogis(log(size) - eta)
  curvature <- (round(y) + size) * p * q
  list(first = round(y) * q - size * p, curvature = curvature, third = curvature * (q - p))
}

negbin_by_size <- function(y, eta, size) {
  by_eta <- negbin_slopes(y, eta, size)
  p <- stats::plogis(eta - log(size))
  log_q <- stats::plogis(log(size) - eta, log.p = TRUE)
  list(list(
    density = digamma(round(y) + size) - digamma(size) + log_q - by_eta$first / size,
    first = by_eta$curvature / size - p, curvature = p * exp(log_q) - by_eta$third / size
  ))
}

families$gp_negbin <- list(
  links = "log", make = function(size = NULL) gp_negbin(size),
  define = function(settings) {
    define_counts(
      function(y, eta, size) stats::dnbinom(round(y), size, mu = exp(eta), log = TRUE),
      parameters = list(size = function(spread, row_size) {
        list(value = settings$size, start = 5, lower = 1e-4, upper = 1e6)
      }),
      draw = function(eta, size) stats::rnbinom(length(eta), size, mu = exp(eta)),
      cdf = function(y, eta, size) stats::pnbinom(y, size, mu = exp(eta)),
      quantile = function(p, eta, size) stats::qnbinom(p, size, mu = exp(eta)),
      variance = function(eta, size) exp(eta) + exp(2 * eta) / size,
      slopes = negbin_slopes, by_parameter = negbin_by_size,
      # A large size makes it as sharp as Poisson's.
      compiled = function(size) list(name = "negbin", parameters = size, step = 0.3)
    )
  }
)

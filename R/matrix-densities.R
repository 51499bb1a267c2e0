# Densities and special functions. inst/kernels/core/distributions.h has their formulas.

#' @include matrix-class.R
#' @importFrom stats dbinom dgamma dnorm dpois dt plogis pnorm
#' @exportMethod dnorm dbinom dpois dgamma dt pnorm plogis besselK
NULL

# Applies a function to cells, with base R's rule that the first of the longest arguments gives the
# result its shape. `slopes(result, ...)` gives a function for the derivative by each argument.
cell_by_cell <- function(arguments, on_host, on_device, slopes) {
  shape <- arguments[[which.max(vapply(arguments, length, 0))]]
  place <- if (!is_plain_vector(shape)) do.call(device_place, unname(arguments))
  if (is.null(place) || min(vapply(arguments, length, 0)) == 0) {
    arguments <- lapply(arguments, function(x) if (is_on_device(x)) as.matrix(x) else x)
    return(cell_rule(check_constants(arguments), on_host, slopes))
  }
  for (name in names(arguments)) {
    own <- arguments[[name]]
    if (length(own) > 1 || is_on_device(own) || !is_plain_vector(own)) {
      arguments[[name]] <- recycled(own, name, dim(shape), place)
    }
  }
  result <- cell_rule(arguments, on_device, slopes)
  dimnames(result) <- dimnames(shape)
  result
}

# `log_slopes` are those of the log density. A density that is zero at the edge of its domain may
# still rise from there, by its `edge_slopes`.
density_at <- function(name, on_host, arguments, is_log, log_slopes, edge_slopes = NULL) {
  check_flag(is_log, "log")
  cell_by_cell(
    arguments,
    function(...) on_host(..., log = is_log),
    function(...) {
      logs <- map_cells(paste("log", name), list(...))
      if (is_log) logs else exp(logs)
    },
    function(result, ...) {
      if (is_log) {
        return(log_slopes(...))
      }
      edges <- if (is.null(edge_slopes)) list(NULL) else edge_slopes(...)
      Map(log_slopes(...), edges, f = function(slope, edge) {
        if (!is.null(slope)) function() chain(result, slope()) + if (is.null(edge)) 0 else edge()
      })
    }
  )
}

set_methods("dnorm", c("x", "mean", "sd"), function(x, mean = 0, sd = 1, log = FALSE) {
  density_at("dnorm", stats::dnorm, list(x = x, mean = mean, sd = sd), log, normal_slopes)
})

set_methods("dpois", c("x", "lambda"), function(x, lambda, log = FALSE) {
  arguments <- list(x = as_count(x, "x"), lambda = lambda)
  density_at("dpois", stats::dpois, arguments, log, poisson_slopes, poisson_edges)
})

set_methods("dbinom", c("x", "size", "prob"), function(x, size, prob, log = FALSE) {
  arguments <- list(x = as_count(x, "x"), size = as_count(size, "size"), prob = prob)
  density_at("dbinom", stats::dbinom, arguments, log, binomial_slopes, binomial_edges)
})

set_methods("dgamma", c("x", "shape", "rate", "scale"), function(x, shape, rate = 1,
                                                                 scale = 1 / rate, log = FALSE) {
  if (!missing(rate) && !missing(scale)) bad_argument("give `rate` or `scale`, but not both.")
  if (missing(scale)) scale <- 1 / rate
  density_at(
    "dgamma", stats::dgamma, list(x = x, shape = shape, scale = scale), log, gamma_slopes,
    gamma_edges
  )
})

set_methods("dt", c("x", "df"), function(x, df, ncp, log = FALSE) {
  if (!missing(ncp)) bad_argument("`ncp` is not supported for a gpu_matrix or a tracked value.")
  density_at("dt", stats::dt, list(x = x, df = df), log, student_slopes)
})

as_count <- function(x, name) {
  if (is_tracked(x)) bad_argument("`", name, "` is a count, so it cannot be a tracked value.")
  x
}

# For a distribution that is symmetric about its centre.
probability_at <- function(name, on_host, arguments, is_lower, is_log, log_density, standardise,
                           far_ratio = NULL) {
  side <- if (check_flag(is_lower, "lower.tail")) 1 else -1
  check_flag(is_log, "log.p")
  cell_by_cell(
    arguments,
    function(...) on_host(..., lower.tail = is_lower, log.p = is_log),
    function(...) {
      map_cells(paste0(if (is_log) "log ", name), list(q = side * standardise(...)))
    },
    function(result, ...) {
      probability_slopes(
        side, log_density, if (is_log) result else 0, ..1, ..2, ..3, if (is_log) far_ratio
      )
    }
  )
}

# nolint start: object_name_linter. The argument names are base R's.
set_methods("pnorm", c("q", "mean", "sd"), function(q, mean = 0, sd = 1, lower.tail = TRUE,
                                                    log.p = FALSE) {
  arguments <- list(q = q, mean = mean, sd = sd)
  log_density <- function(z) dnorm(z, log = TRUE)
  standardise <- function(...) map_cells("standardise", list(...))
  probability_at(
    "pnorm", stats::pnorm, arguments, lower.tail, log.p, log_density, standardise, far_normal_ratio
  )
})

set_methods("plogis", c("q", "location", "scale"), function(q, location = 0, scale = 1,
                                                            lower.tail = TRUE, log.p = FALSE) {
  arguments <- list(q = q, location = location, scale = scale)
  log_density <- function(z) -abs(z) - 2 * log1p(exp(-abs(z)))
  standardise <- function(q, location, scale) (q - location) / ifelse(scale > 0, scale, NaN)
  probability_at("plogis", stats::plogis, arguments, lower.tail, log.p, log_density, standardise)
})

set_methods("besselK", c("x", "nu"), function(x, nu, expon.scaled = FALSE) {
  scaled <- check_flag(expon.scaled, "expon.scaled")
  cell_by_cell(
    list(x = x, nu = nu),
    function(x, nu) base::besselK(x, nu, scaled),
    function(x, nu) map_cells("besselK", list(x = x, nu = nu, expon.scaled = scaled)),
    function(result, x, nu) bessel_slopes(result, x, nu, scaled)
  )
})
# nolint end

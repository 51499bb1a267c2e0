# Special functions of two arguments. inst/kernels/core/distributions.h has their formulas.

#' @include matrix-class.R
#' @exportMethod besselI besselK beta choose lbeta lchoose
NULL

# `slopes(result, x, nu, scaled)` is as for cell_by_cell().
set_bessel_methods <- function(name, slopes) {
  force(slopes)
  on_host <- get(name, baseenv())
  set_methods(name, c("x", "nu"), function(x, nu, expon.scaled = FALSE) { # nolint: object_name.
    scaled <- check_flag(as.logical(expon.scaled), "expon.scaled")
    cell_by_cell(
      list(x = x, nu = nu),
      function(x, nu) on_host(x, nu, scaled),
      function(x, nu) map_cells(name, list(x = x, nu = nu, expon.scaled = scaled)),
      function(result, x, nu) slopes(result, x, nu, scaled)
    )
  })
}

set_bessel_methods("besselK", function(result, x, nu, scaled) {
  list(
    function() (scaled - abs(nu) / x) * result - besselK(x, abs(nu) - 1, scaled),
    function() map_anywhere("besselK by nu", list(x = x, nu = nu, expon.scaled = scaled))
  )
})

set_bessel_methods("besselI", function(result, x, nu, scaled) {
  at <- function(arguments) besselI(arguments[[1]], arguments[[2]], scaled)
  list(
    function() (at(list(x, nu - 1)) + at(list(x, nu + 1))) / 2 - scaled * result,
    function() {
      spread <- sqrt(1 + x) / (1 + abs(log(x + (x == 0))) / 3)
      differenced(at, list(x, nu), 2, by_differences(spread))
    }
  )
})

beta_function <- function(a, b, is_log) {
  cell_by_cell(
    list(a = a, b = b), if (is_log) base::lbeta else base::beta,
    function(a, b) (if (is_log) identity else exp)(map_cells("lbeta", list(a = a, b = b))),
    function(result, a, b) {
      by_first <- function(a, b) -digamma_gap(a, b) * if (is_log) 1 else result
      list(function() by_first(a, b), function() by_first(b, a))
    }
  )
}

set_methods("lbeta", c("a", "b"), function(a, b) beta_function(a, b, TRUE))
set_methods("beta", c("a", "b"), function(a, b) beta_function(a, b, FALSE))

binomial_coefficient <- function(n, k, is_log) {
  check_counts(list(k = k))
  on_device <- function(n, k) map_cells(if (is_log) "lchoose" else "choose", list(n = n, k = k))
  on_host <- if (is_log) base::lchoose else base::choose
  cell_by_cell(list(n = n, k = k), on_host, on_device, function(result, n, k) {
    k <- round(k)
    # The sum of 1 / (n - j), for j from 0 to below k.
    of_log <- chain(k > 0, either(n < 0, -digamma_gap(abs(n), k), digamma_gap(n - k + 1, k)))
    # The polynomial crosses zero at each of those j.
    at_root <- function() (-1)^(k - n - 1) / (k * choose(k - 1, n))
    by_n <- if (is_log) of_log else either(result == 0 & k > 0, at_root(), result * of_log)
    list(function() by_n, NULL)
  })
}

set_methods("lchoose", c("n", "k"), function(n, k) binomial_coefficient(n, k, TRUE))
set_methods("choose", c("n", "k"), function(n, k) binomial_coefficient(n, k, FALSE))

tracked_angle <- function(y, x) {
  cell_by_cell(list(y = y, x = x), atan2, NULL, function(result, y, x) {
    list(function() chain(x, 1 / (x^2 + y^2)), function() chain(-y, 1 / (x^2 + y^2)))
  })
}

# A definition is all that the rest of the code knows of a distribution. Users' families and the
# built-in ones are all made by define_family(), and only the log density is required. Each function
# is vectorised, and also takes the family's parameters by name. If the family `takes_size`, those
# marked * take `row_size` too, which is one number of each row's own. If it `is_sized`, that is the
# number of trials if it `has_trials`, or else a precision, and new rows have it from their weights.
#
#   log_density(y, eta)*
#   parameters        by name, functions of the response's spread and a typical `row_size`, which
#                     give arguments for own_parameter(), and any `domain` that is wider than those
#   mean(eta)         or else a `link`, which is one of `links`
#   draw(eta)*, cdf(y, eta)*
#   mean_share()*     what multiplies the mean that the link gives
#   categories        the levels that are `declared`, and those `occurring`, which y counts
#
# R/family-derived.R works these out from the others, if they are not given:
#
#   peak(y)*          the eta that suits y best; or if that is infinite, one where the density turns
#   width(y)*         the distance from there over which the density falls by about a half
#   ends(y, row_size) what an observation is above, as `below`, and at most, as `up_to`
#   slopes(y, eta)*   the `first` derivative by eta; the `curvature`, which is minus the second; and
#                     the curvature's own derivative, `third`. If Laplace's approximation is to take
#                     the `expected` curvature, `third` is the derivative of that
#   by_parameter(y, eta)*  for each parameter, the derivatives by it of the log `density`, of
#                     `first` and of the `curvature`
#   variance(eta)     glm()'s variance function; `dispersion()` scales it, and the true variance is
#                     `inflation` times as large
#   quantile(p, eta)*
#   spacing           the gap between possible values of y times `row_size`, or 0
#
# The rest have the defaults below:
#
#   read              a response as the user holds it: `y`, and any `trials` or `span`
#   read_levels       the `levels` of a factor, and anything `learnt` from it
#   learn(design)     what it keeps from the first data. That and the levels join its settings
#   row_terms         the name of the formula, and of the parameters, by which rows' sizes vary. Its
#                     last parameter stands in for their intercept
#   replaces_intercept  whether its parameters, moved together, do what the trend's intercept would
#   accepts           whether each y is possible; `must_be` says what that takes
#   weigh             `row_size`, and the `weight` that multiplies its log density
#   is_concave        whether the log density is sure to be concave in eta
#   handicap          what a peak of the likelihood gives up to a rival, for each degree of freedom
#                     that the process takes
#   compiled()*       its twin in src/family/density.cpp, which threads can run: the `name`, its
#                     `parameters`, and the `step` at which the trapezoid rule is exact to rounding
define_family <- function(log_density, ..., is_sized = FALSE) {
  definition <- list(
    log_density = log_density, is_sized = is_sized, takes_size = is_sized, parameters = list(),
    read_levels = function(whole, used, name) {
      list(
        levels = if (is_categorical(whole)) {
          response_levels(if (nlevels(whole) == 2) whole else used)
        }
      )
    },
    learn = function(design) NULL, accepts_size = function(row_size) row_size > 0,
    replaces_intercept = FALSE,
    read = function(response, name, count, levels) list(y = as_observations(response, name, count)),
    accepts = is.finite, must_be = "finite", weigh = if (is_sized) weigh_by_size else weigh_plainly,
    dispersion = function(...) 1, inflation = 1, is_concave = FALSE, handicap = 0
  )
  replace(definition, ...names(), list(...))
}

weigh_plainly <- function(y, trials, weights) list(row_size = 1 + 0 * y, weight = weights)

weigh_by_size <- function(y, trials, weights) {
  list(row_size = replace(weights, weights == 0, 1), weight = as.double(weights > 0))
}

# Counts that went through floating point may be a little off.
is_whole <- function(x) abs(x - round(x)) <= 1e-7 * pmax.int(abs(x), 1)

define_counts <- function(log_density, ...) {
  define_family(
    log_density, ...,
    link = links$log, accepts = function(y) y >= 0 & is_whole(y),
    must_be = "a count: whole and not negative", peak = function(y, ...) log(y + 0.5), spacing = 1,
    is_concave = TRUE
  )
}

# Each family's own file adds its entry: its `links`, the function that would `make` it for a user,
# and `define(settings)`, where the settings are that function's arguments.
families <- list()

# Unlike make.link()'s, these are not held away from 0 and 1. `from` is resolved by nodes a `step`
# apart, and its square grows at most as exp(growth eta). Where a link has them, `moments` are those
# of `from` at a normal eta, and `compiled` is its name among the functions of cells.
links <- list(
  identity = list(
    to = identity, from = identity, compiled = "identity", step = Inf, growth = 0,
    moments = function(mean, variance) list(mean = mean, variance = variance)
  ),
  log = list(
    to = log, from = exp, compiled = "exp", step = 0.5, growth = 2,
    moments = function(mean, variance) {
      mean <- exp(mean + variance / 2)
      list(mean = mean, variance = expm1(variance) * mean^2)
    }
  ),
  logit = list(
    to = stats::qlogis, from = stats::plogis, compiled = "plogis", step = 0.6, growth = 0
  ),
  probit = list(to = stats::qnorm, from = stats::pnorm, compiled = "pnorm", step = 0.5, growth = 0),
  cloglog = list(
    to = function(p) log(-log1p(-p)), from = function(eta) -expm1(-exp(eta)), step = 0.3, growth = 0
  )
)

is_identity <- function(link) identical(link, links$identity)

# Optimisers see each parameter on an unbounded scale. A scale has the way `to` it and back `from`
# it, the `slope` of a parameter by its unbounded value, the `domain` of its parameters, and how
# far out it may go, in double and single precision, before squares or reciprocals overflow.
parameter_scales <- list(
  log = list(
    to = log, from = exp, slope = identity, domain = c(0, Inf), must_be = "positive",
    extent = c(double = 300, single = 40)
  ),
  identity = list(
    to = identity, from = identity, slope = function(value) 1, domain = c(-Inf, Inf),
    must_be = "finite", extent = c(double = 1e100, single = 1e10)
  ),
  atanh = list(
    to = atanh, from = tanh, slope = function(value) 1 - value^2, domain = c(-1, 1),
    must_be = "between -1 and 1", extent = c(double = 15, single = 6)
  ),
  logit = list(
    to = stats::qlogis, from = stats::plogis, slope = function(value) value * (1 - value),
    domain = c(0, 1), must_be = "between 0 and 1", extent = c(double = 30, single = 12)
  )
)

# Applies the function `way` of each value's own scale.
on_scales <- function(values, scales, way) {
  for (name in unique.default(scales)) {
    own <- scales == name
    values[own] <- parameter_scales[[name]][[way]](values[own])
  }
  values
}

scale_field <- function(scales, field, element) {
  vapply(parameter_scales[scales], function(scale) scale[[field]][[element]], 0, USE.NAMES = FALSE)
}

# The values after a step on the unbounded scales. Those that do not move keep their exact value.
moved_by <- function(values, scales, step) {
  moves <- step != 0
  unbounded <- on_scales(values[moves], scales[moves], "to") + step[moves]
  replace(values, moves, on_scales(unbounded, scales[moves], "from"))
}

# A chart says where the free parameters of a space stand in an optimiser's vector: their positions
# `at` in theta, with the positive ones first, and their `name`, `scale`, `lower` and `upper`. One
# on the identity scale may have any `unit`, so there it counts in steps.
new_chart <- function(space, precision, free = space$free) {
  at <- which(free)[order(space$scale[free] != "log")]
  scale <- space$scale[at]
  step <- space$step[at] %||% rep(1, length(at))
  chart <- list(at = at, name = space$name[at], scale = scale, unit = step^(scale == "identity"))
  chart$step <- step / chart$unit
  chart[c("lower", "upper")] <- lapply(space[c("lower", "upper")], to_chart, chart = chart)
  extent <- scale_field(scale, "extent", precision)
  c(chart, list(least = pmax.int(chart$lower, -extent), most = pmin.int(chart$upper, extent)))
}

to_chart <- function(chart, theta) {
  stats::setNames(on_scales(theta[chart$at], chart$scale, "to") / chart$unit, chart$name)
}

from_chart <- function(chart, par, theta) {
  replace(theta, chart$at, on_scales(par * chart$unit, chart$scale, "from"))
}

# The derivative of each free parameter by its place in the chart.
chart_slopes <- function(chart, theta) on_scales(theta[chart$at], chart$scale, "slope") * chart$unit

# The search's start, after `step` of the usual steps along one parameter of its chart.
stepped_start <- function(search, k, step) {
  space <- search$space
  moved_by(
    space$value, space$scale, step * space$step * (seq_along(space$step) == search$chart$at[[k]])
  )
}

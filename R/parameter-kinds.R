# All that a search knows of each kind of parameter.

most_nu <- 1000

# * `start`, `lower` and `upper`: multiples of a unit that comes from the data. An observation gives
#   its own parameters theirs.
# * `limit`: no value may be above it.
# * `reach`: the factor, or on the identity scale the distance, by which further starts move it.
# * `step`: the relative size of a step for a finite difference.
# * `scale`: on which it is searched: one of `parameter_scales`.
# * `is_sd`, `is_noise` and `is_length`: whether it is a standard deviation, that of the noise, or a
#   length scale.
# * `clues`: the name of a function of R/search-clues.R that finds starts for it in the data.
# * `if_lower` and `if_upper`: advice for an estimate on that bound.
parameter_kind <- function(kind, start = NA, lower = NA, upper = NA, limit = Inf, reach = 3,
                           step = 1, scale = "log", is_sd = FALSE, is_noise = FALSE,
                           is_length = FALSE, clues = NA, if_lower = NA, if_upper = NA) {
  data.frame(
    kind, start, lower, upper, limit, reach, step, scale, is_sd, is_noise, is_length, clues,
    if_lower, if_upper
  )
}

parameter_kinds <- rbind(
  parameter_kind(
    "sigma", 1, 1e-5, 1e4,
    is_sd = TRUE, if_lower = "A part with so small a sigma can be left out.",
    if_upper = "A richer `trend` may suit the data better."
  ),
  parameter_kind(
    "lengthscale", 0.5, 1e-5, 1e4,
    is_length = TRUE, clues = "starts_by_roughness",
    if_lower = "So short a length scale acts as noise: try other `starts`.",
    if_upper = "An input with so long a length scale has little effect: try without it."
  ),
  parameter_kind(
    "nu", 1, 0.05, 50,
    limit = most_nu, reach = 2, if_upper = "So smooth a Matern is close to cov_gaussian()."
  ),
  parameter_kind(
    "alpha", 1, 1e-3, 1e4,
    if_upper = "With so large an alpha, cov_gaussian() is the same."
  ),
  # Under the square root of 2, so that the given period chooses among a cycle's harmonics.
  parameter_kind("period", 1, 1e-2, 1e2, reach = 1.4, step = 0.01, clues = "starts_by_periodogram"),
  parameter_kind("angle", 0, -Inf, Inf, reach = pi / 2, scale = "identity"),
  parameter_kind("sd", 1, 1e-5, 1e4, is_sd = TRUE),
  parameter_kind("correlation", 0, -0.99999, 0.99999, reach = 1, scale = "atanh"),
  # At zero, a loading's gradient would vanish.
  parameter_kind("loading", 0.4, -0.99999, 0.99999, reach = 1, scale = "atanh"),
  parameter_kind(
    "dependence", 0.5, -0.9999, 0.9999, reach = 1, scale = "atanh",
    if_upper = "So strong a dependence is close to cov_bym2()'s."
  ),
  parameter_kind(
    "mixing", 0.5, 1e-4, 1 - 1e-4, reach = 2, scale = "logit",
    if_lower = "The areas are as good as independent.",
    if_upper = "The areas need no independent part: hold `mixing` at 1."
  ),
  # A custom covariance's own.
  parameter_kind("positive"),
  parameter_kind("real", reach = 1, scale = "identity"),
  parameter_kind(
    "noise_sd",
    is_sd = TRUE, is_noise = TRUE,
    if_lower = "If the data have no noise of their own, set `noise_sd = 0`."
  ),
  parameter_kind("size", if_upper = "So large a size is the same as poisson()."),
  parameter_kind("zero", if_lower = "The counts have no extra zeros."),
  parameter_kind("other")
)

kind_trait <- function(kind, trait) {
  kinds <- .subset2(parameter_kinds, "kind")
  .subset2(parameter_kinds, trait)[match(kind, kinds, nomatch = length(kinds))]
}

# An observation says how the response depends on the process. A model holds one as plain data, and
# its class chooses the methods here. They ask a solver for everything large.

# Its `family`, as glm() would give it.
observation_family <- function(observation) UseMethod("observation_family")

# `y`, and any `trials`, from a response as the user holds it. It may have NA. `rows` and `source`
# say where a wrong value is.
read_response <- function(observation, response, label, rows, source) UseMethod("read_response")

# With the `levels` of a response that has some. That is `whole` as it was given, and `used` in the
# rows that count.
with_response_levels <- function(observation, whole, used, name) UseMethod("with_response_levels")

# With whatever it keeps from a new model's design.
learnt_observation <- function(observation, design) UseMethod("learnt_observation")

#' @export
with_response_levels.default <- function(observation, whole, used, name) observation

#' @export
learnt_observation.default <- function(observation, design) observation

# A model's `y` and `by_row`, from a design.
observed_rows <- function(observation, design) UseMethod("observed_rows")

# Whether rows at one point are to share one latent value, so that the solver sees that point once.
shares_sites <- function(observation) UseMethod("shares_sites")

# Whether a model's `observation` and `by_row`, which may have come from a file, are fit to use.
rows_are_sound <- function(model) UseMethod("rows_are_sound", model$observation)

# Its own parameters, in the form of covariance_parameters() and covariance_ranges() together.
# `given` is a list of the user's values.
observation_parameters <- function(model, given) {
  UseMethod("observation_parameters", model$observation)
}

# The size of the process that the response suggests.
process_spread <- function(model) UseMethod("process_spread", model$observation)

# The process plus noise at each row, roughly, after least squares on the trend.
rough_process <- function(model) UseMethod("rough_process", model$observation)

# The search's space, with `noisier`: the factors for theta that give a second start, at which the
# process does less and the observation's own noise more.
with_noisier_start <- function(model, space) UseMethod("with_noisier_start", model$observation)

#' @export
with_noisier_start.default <- function(model, space) {
  c(space, list(noisier = 5^(space$automatic & kind_trait(space$kind, "is_noise"))))
}

# The largest size of the process that makes a difference, as a share of the usual bound.
process_limit <- function(model) UseMethod("process_limit", model$observation)

#' @export
process_limit.default <- function(model) 1

# The solver's `system` at theta, if that is known without solving anything, or else NULL.
problem_system <- function(problem, theta) UseMethod("problem_system", problem$model$observation)

# An evaluation: the log likelihood's `value` at `theta`, with the trend `beta` at its best, and
# the solver's `system`. If scaling every magnitude by one `factor` has a known best, `rescaled`
# gives that and the `value` there. Any `handicap` is taken from the value where peaks are compared.
# `root_inverse` is a root of the trend's covariance in its orthonormal basis. The trend's prior is
# flat but for the problem's `trend_site`, which R/prior-trend.R defines.
observed_value <- function(problem, theta) UseMethod("observed_value", problem$model$observation)

evaluate_problem <- function(problem, theta) {
  if (is.null(problem$model$trend_prior)) {
    observed_value(problem, theta)
  } else {
    value_with_trend_prior(problem, theta)
  }
}

# What R/many.R says, but for priors, if `count` sets take less time together than in turn.
takes_many <- function(problem, count) UseMethod("takes_many", problem$model$observation)
observed_many <- function(problem, thetas, with_slopes) {
  UseMethod("observed_many", problem$model$observation)
}

#' @export
takes_many.default <- function(problem, count) FALSE

# The `slopes` by each element of theta. If `information` is wanted and cheap, also that: a
# positive guess at the negative Hessian. `wanted` names arguments of gp_loglik() that are data, and
# the list `by_data` has the derivative by each cell of those that it can give. `is_doubtful`
# says that the likelihood is an approximation, and a poor one here.
observed_gradient <- function(problem, evaluation, information, wanted) {
  UseMethod("observed_gradient", problem$model$observation)
}

problem_gradient <- function(problem, evaluation, information = FALSE, wanted = character()) {
  problem$trend_site <- evaluation$trend_site
  observed_gradient(problem, evaluation, information, wanted)
}

# Whether that gradient is right to rounding error, if the solver is.
has_exact_gradient <- function(model) UseMethod("has_exact_gradient", model$observation)

# The fields that a fit keeps, from which every later question is answered. One is `beta_root`, a
# matrix whose outer product is the covariance of the estimate of beta.
observed_solution <- function(problem, evaluation) {
  UseMethod("observed_solution", problem$model$observation)
}

problem_solution <- function(problem, evaluation) {
  problem$trend_site <- evaluation$trend_site
  observed_solution(problem, evaluation)
}

# The solver's `posterior` for a fit, with the trend's posterior mean `beta` and a `beta_root` of
# its covariance. With F the trend, the columns are the residuals from F beta, and F beta_root. For
# a family this is the normal that has the posterior's moments.
fit_posterior <- function(fit) UseMethod("fit_posterior", fit$model$observation)

# A list of the values of its own parameters, as gp_parameters() gives them.
observation_values <- function(model, values) UseMethod("observation_values", model$observation)

# Raises an error unless a fit's fields of its own, which may have come from a file, are fit to use.
check_saved_solution <- function(fit) UseMethod("check_saved_solution", fit$model$observation)

# What a fit says of the response, as a list. `marginals` are those of R/marginals.R, with their
# rows' `row_sizes`: whatever else a new observation there depends on.
#
#   link, scale               one of `links`; and what sigma() gives
#   lines(digits)             for a printed fit
#   warn()                    of anything that is amiss
#   is_normal                 whether a new observation is the linear predictor plus normal noise
#   row_sizes(design)         with `is_sized` and `has_trials`, as in R/family-definition.R
#   marginals(design, wanted) without sizes. They have a variance only if something is wanted.
#                             Unless `is_normal`, predictor_moments() there may be a third argument
#   draws(row_sizes, eta)     new observations, a column for each of those of eta
#   quantile(p, marginals)    of a new observation, as are the next two
#   predictive(marginals)     its `mean` and `sd`, and any further columns for gp_loo()
#   cdf(y, marginals)         the chance of y or less
#   spacing(row_sizes)        of its possible values; 0 or absent if it is continuous
#   chances(marginals)        for the model's own rows, as are the next two: that a new observation
#                             is `below` the row's, and `up_to` it; and that as a `normal` quantile
#   crps(marginals)           the continuous ranked probability score
#   log_score(marginals)      the logarithm of the density
#   lacks_cdf                 whether `quantile`, `cdf`, `chances` and `crps` are refused
#   mean_shares(design)       what multiplies the link's mean in each row, or NULL
#   mean_varies               whether the mean depends on the family's parameters
#   categories                for ordered levels, with level_chances(marginals, with_variance)
#   fitted()                  for each row of the data
#   residuals(type)           the same: "response", "pearson" or "deviance"
#   left_out()                the `marginals` of each of the model's rows, given the others
#   folds(folds)              those of each set of rows, or NULL where there is no cheap closed form
#   trend_covariance()        given the other parameters
#   moves_trend               whether that estimate moves with those
#   accurate()                the fit, with the trend of the accurate likelihood if it has another
response_law <- function(fit) UseMethod("response_law", fit$model$observation)

# A parameter for observation_parameters(). A `value` of NULL is left to the data.
own_parameter <- function(name, value, start, lower, upper, kind = name, step = 1, scale = "log",
                          least = -Inf, limit = Inf) {
  count <- length(name)
  lapply(length.out = count, FUN = rep_len, X = list(
    name = as.character(name), alias = as.character(name), family_name = as.character(kind),
    kind = as.character(kind), value = unname(value %||% NA_real_), free = !identical(value, 0),
    leaf = 0L, start = as.double(start), lower = as.double(lower), upper = as.double(upper),
    least = least, limit = limit, reach = if (scale == "log") 10 else step, step = step,
    is_magnitude = kind_trait(kind, "is_sd"), is_distance = FALSE, scale = scale
  ))
}

# Those of a problem's observation, whose names must be their own.
own_parameters <- function(problem, given) {
  own <- observation_parameters(problem$model, given)
  taken <- unlist(problem$plan$parameters[c("name", "alias", "family_name")])
  for (name in intersect(own$name, taken)) {
    bad_argument(
      "the family and the covariance both have a parameter `", name, "`. Rename the family's."
    )
  }
  own
}

refuse_other_parameters <- function(given, own, family) {
  for (name in setdiff(names(Filter(Negate(is.null), given)), own)) {
    bad_argument(
      "the ", family, " family has no `", name, "`.",
      if (name == "noise_sd") " For variation between rows or groups, use `random =` in gp_fit()."
    )
  }
}

# The size of what a trend has `left` of some values, unless that is only rounding error.
spread_about <- function(whole, left) {
  left <- root_mean_square(left)
  whole <- root_mean_square(whole)
  if (left > 1e-13 * whole) left else if (whole > 0) whole else 1
}

# With a = inverse(K) r, the mean of the observed and expected information is about
# (dK a)' P (dK a) / 2. P is inverse(K), less what estimating the trend with this `basis` takes.
tangent_information <- function(solver, system, tangents, basis) {
  solved <- solver_solve(solver, system, tangents)$solved
  (crossprod(tangents, solved) - tcrossprod(crossprod(solved, basis))) / 2
}

covariance_part <- function(plan, theta) theta[seq_along(plan$parameters$name)]
observation_part <- function(plan, theta) theta[-seq_along(plan$parameters$name)]

parameters_at <- function(model, plan, theta, beta) {
  c(
    list(covariance = with_values(plan$covariance, plan$parameters, covariance_part(plan, theta))),
    added_values(plan, theta), observation_values(model, observation_part(plan, theta)),
    list(beta = beta)
  )
}

# A model is the data and settings of a likelihood: a plain list, which is never changed in place.
# What a device holds for it belongs to a solver. `by_row` has the observation's own vectors and
# matrices, with an element or a row for each of the model's rows.

new_model <- function(points, y, trend, known_sd, reml, settings, inputs = inputs_of(points),
                      observation = gaussian_observation(), by_row = NULL) {
  size <- nrow(points)
  y <- check_finite(as_observations(y, "y", size), "y")
  known_sd <- as_observations(known_sd %||% 0, "known_sd", c(1, size))
  model <- list(
    points = points, inputs = inputs, y = y, trend = trend,
    known_sd = check_non_negative(known_sd, "known_sd", NULL), reml = check_flag(reml, "reml"),
    observation = observation, settings = settings[names(settings) != "cluster"],
    centre = centre_for(points, place_at(settings$precision, "cpu")) * !is_factor_column(inputs),
    basis = trend_basis(trend, counted_values(y, by_row$weights)), jitter = 0
  )
  model$by_row <- by_row
  model$sites <- if (shares_sites(observation)) find_sites(points)
  if (model$reml && size <= ncol(trend)) {
    bad_argument(
      "REML needs more rows than the trend's ", ncol(trend), " columns, but there are ", size, "."
    )
  }
  model
}

# The model of a design whose response has been read.
model_of_design <- function(design, reml, settings, inputs, observation) {
  observation <- learnt_observation(observation, design)
  observed <- observed_rows(observation, design)
  new_model(
    design$points, observed$y, design$trend, design$known_sd, reml, settings, inputs, observation,
    observed$by_row
  )
}

# A row of no weight may hold anything, which must not disturb the others even by rounding.
counted_values <- function(y, weights) {
  if (any(weights == 0) && any(weights > 0)) replace(y, weights == 0, mean(y[weights > 0])) else y
}

counted_rows <- function(model) nrow(model$points) - sum(model$by_row$weights == 0)

rows_that_count <- function(model) {
  weights <- model$by_row$weights
  if (any(weights == 0) && any(weights > 0)) which(weights > 0) else seq_len(nrow(model$points))
}

is_factor_column <- function(inputs) (inputs$levels %||% 0L) > 0

# The `...` of the likelihood functions.
model_settings <- function(..., precision = "double", method = "exact", neighbours = NULL,
                           ordering = NULL, latent = NULL, cluster = NULL) {
  check_no_dots(...)
  settings <- c(
    list(precision = check_choice(precision, "precision", c("double", "single"))),
    solver_settings(method, neighbours, ordering, latent)
  )
  settings$cluster <- check_cluster(cluster)
  settings
}

# For the functions that take x, y and a design matrix. `by_row` has their `known_sd`, `weights` and
# `offset`.
problem_from_arguments <- function(x, y, covariance, trend, by_row, reml, family = "gaussian",
                                   ..., approximation = "auto") {
  settings <- model_settings(...)
  if (is_gpu_matrix(x) && !"precision" %in% ...names()) settings$precision <- gpu_precision(x)
  sets <- read_point_sets(covariance, if (is_gpu_matrix(x)) as.matrix(x) else x)
  points <- sets$x
  if (inherits(trend, "formula")) {
    bad_argument("`trend` must be a design matrix, such as model.matrix() makes, not a formula.")
  }
  if (is_gpu_matrix(trend)) trend <- as.matrix(trend)
  is_empty <- is.null(trend) || NCOL(trend) == 0
  trend <- if (is_empty) matrix(0, nrow(points), 0) else as_points(trend, "trend")
  if (nrow(trend) != nrow(points)) {
    bad_argument("`trend` has ", nrow(trend), " rows, but `x` has ", nrow(points), ".")
  }
  observation <- as_observation(family, approximation)
  observation <- with_response_levels(
    censored_observation(observation, y, approximation), y, y, "y"
  )
  if (length(all.vars(observation$settings$zero)) > 0) {
    bad_argument("terms in `zero` need a data frame, so use gp_fit().")
  }
  design <- c(list(points = points, trend = trend), given_rows(by_row, nrow(points)))
  design <- c(design, read_response(observation, in_memory(y), "y", design$rows, NULL))
  check_finite(design$y, "y")
  model <- model_of_design(design, reml, settings, attr(sets, "inputs"), observation)
  problem <- new_problem(
    model, plan_covariance(covariance, model$inputs), cluster = settings$cluster
  )
  refuse_idle_cluster(problem$solver, settings$cluster)
  problem
}

given_rows <- function(by_row, size) {
  read <- function(name) as_observations(by_row[[name]] %||% 0, name, c(1, size))
  list(
    rows = seq_len(size), known_sd = check_non_negative(read("known_sd"), "known_sd", NULL),
    offset = rep_len(check_finite(read("offset"), "offset"), size),
    weights = if (!is.null(by_row$weights)) {
      rep_len(check_non_negative(read("weights"), "weights", NULL), size)
    }
  )
}

# A model, the plan of its covariance, and a solver for the two. The parameters, `theta`, are those
# of the plan and then those of the model's observation.
new_problem <- function(model, plan, solver = new_solver(model, plan, ...), ...) {
  check_whole_lags(plan, model)
  list(model = model, plan = plan, solver = solver)
}

# One whose values must not depend on the evaluations before them.
repeatable <- function(problem) c(problem, list(is_repeatable = TRUE))

# Finer than lm()'s, which takes a time in seconds for the intercept.
trend_rank_tolerance <- 1e-10

# The device sees an orthonormal basis of the trend, and what least squares leaves of y. That keeps
# the trend's own conditioning, and a large mean, out of the cross products.
trend_basis <- function(trend, y) {
  if (ncol(trend) == 0) {
    return(list(r = matrix(0, 0, 0), projection = double(), data = matrix(y)))
  }
  if (nrow(trend) < ncol(trend)) {
    bad_argument(
      "the trend has ", ncol(trend), " columns, but there are only ", nrow(trend), " rows."
    )
  }
  decomposition <- qr(trend, tol = trend_rank_tolerance)
  if (decomposition$rank < ncol(trend)) {
    redundant <- decomposition$pivot[seq(decomposition$rank + 1, ncol(trend))]
    bad_argument(
      "the trend is rank-deficient: column ", backquote(colnames(trend)[redundant] %||% redundant),
      " is a combination of the others."
    )
  }
  q <- qr.Q(decomposition)
  list(
    r = qr.R(decomposition), projection = drop(crossprod(q, y)),
    data = cbind(q, qr.resid(decomposition, y))
  )
}

# The trend's orthonormal basis, and the way from its coefficients to the user's.
trend_columns <- function(model) model$basis$data[, seq_len(ncol(model$trend)), drop = FALSE]

trend_root <- function(model, root) {
  if (ncol(model$trend) > 0) backsolve(model$basis$r, root) else root
}

trend_coefficients <- function(model, beta) {
  if (length(beta) > 0) stats::setNames(trend_root(model, beta), colnames(model$trend))
}

known_sd_by_row <- function(model) rep_len(model$known_sd, nrow(model$points))

take_rows <- function(x, rows) if (is.null(dim(x))) x[rows] else x[rows, , drop = FALSE]

# The model of some of its rows and of its trend's columns. A rare level may be missing from these
# rows, so by default the columns are those that they can tell apart.
model_rows <- function(model, rows, columns = independent_columns(model, rows)) {
  part <- new_model(
    take_rows(model$points, rows), model$y[rows], model$trend[rows, columns, drop = FALSE],
    known_sd_by_row(model)[rows], model$reml, model$settings, model$inputs, model$observation,
    if (!is.null(model$by_row)) lapply(model$by_row, take_rows, rows)
  )
  with_priors_of(part, model)
}

independent_columns <- function(model, rows) {
  pivoted <- qr(take_rows(model$trend, rows), tol = 1e-9)
  pivoted$pivot[seq_len(pivoted$rank)]
}

# The model with the rows of a design after its own.
model_with_rows <- function(model, design, inputs) {
  observed <- observed_rows(model$observation, design)
  # Only weights can be absent from one side.
  join <- function(name) {
    first <- model$by_row[[name]] %||% rep(1, nrow(model$points))
    more <- observed$by_row[[name]] %||% rep(1, nrow(design$points))
    if (is.matrix(first)) rbind(first, more) else c(first, more)
  }
  fields <- union(names(model$by_row), names(observed$by_row))
  larger <- new_model(
    rbind(model$points, design$points), c(model$y, observed$y), rbind(model$trend, design$trend),
    c(known_sd_by_row(model), design$known_sd), model$reml, model$settings, inputs,
    model$observation, if (length(fields) > 0) sapply(fields, join, simplify = FALSE)
  )
  # A factor can be extended only about the centre, and at the jitter, that it was made with.
  larger[c("centre", "jitter")] <- model[c("centre", "jitter")]
  with_priors_of(larger, model)
}

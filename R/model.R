# A model is the data and settings of a likelihood: a plain list, which is never changed in place.
# What a device holds for it belongs to a solver.

new_model <- function(points, y, trend, known_sd, reml, settings, inputs = inputs_of(points),
                      observation = gaussian_observation()) {
  size <- nrow(points)
  y <- check_finite(as_observations(y, "y", size), "y")
  known_sd <- as_observations(known_sd %||% 0, "known_sd", c(1, size))
  model <- list(
    points = points, inputs = inputs, y = y, trend = trend,
    known_sd = check_non_negative(known_sd, "known_sd", NULL), reml = check_flag(reml, "reml"),
    observation = observation, settings = settings[names(settings) != "cluster"],
    centre = centre_for(points, place_at(settings$precision, "cpu")) * !is_factor_column(inputs),
    basis = trend_basis(trend, y), jitter = 0
  )
  if (model$reml && size <= ncol(trend)) {
    bad_argument(
      "REML needs more rows than the trend's ", ncol(trend), " columns, but there are ", size, "."
    )
  }
  model
}

is_factor_column <- function(inputs) (inputs$levels %||% 0L) > 0

# The `...` of the likelihood functions.
model_settings <- function(..., precision = "double", method = "exact", neighbours = NULL,
                           ordering = NULL, cluster = NULL) {
  check_no_dots(...)
  settings <- c(
    list(precision = check_choice(precision, "precision", c("double", "single"))),
    solver_settings(method, neighbours, ordering)
  )
  settings$cluster <- check_cluster(cluster)
  settings
}

# For the functions that take x, y and a design matrix.
problem_from_arguments <- function(x, y, covariance, trend, known_sd, reml, ...) {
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
  model <- new_model(points, y, trend, known_sd, reml, settings, attr(sets, "inputs"))
  solver <- new_solver(model, settings$cluster)
  refuse_idle_cluster(solver, settings$cluster)
  new_problem(model, plan_covariance(covariance, model$inputs), solver)
}

# A model, the plan of its covariance, and a solver for the two. The parameters, `theta`, are those
# of the plan and then those of the model's observation.
new_problem <- function(model, plan, solver) list(model = model, plan = plan, solver = solver)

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
  decomposition <- qr(trend, tol = 1e-10)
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

known_sd_by_row <- function(model) rep_len(model$known_sd, nrow(model$points))

# The model of some of its rows.
model_rows <- function(model, rows) {
  trend <- model$trend[rows, , drop = FALSE]
  # A rare level may be missing from these rows.
  pivoted <- qr(trend, tol = 1e-9)
  new_model(
    model$points[rows, , drop = FALSE], model$y[rows],
    trend[, pivoted$pivot[seq_len(pivoted$rank)], drop = FALSE], known_sd_by_row(model)[rows],
    model$reml, model$settings, model$inputs, model$observation
  )
}

# The model with the rows of a design after its own.
model_with_rows <- function(model, design) {
  larger <- new_model(
    rbind(model$points, design$points), c(model$y, design$y - design$offset),
    rbind(model$trend, design$trend), c(known_sd_by_row(model), design$known_sd), model$reml,
    model$settings, model$inputs, model$observation
  )
  # A factor can be extended only about the centre, and at the jitter, that it was made with.
  larger[c("centre", "jitter")] <- model[c("centre", "jitter")]
  larger
}

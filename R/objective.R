#' A Gaussian-process objective for optim()
#'
#' Uploads the data once, and returns the negative log likelihood and its gradient as functions of
#' the logarithms of the free parameters. Parameters that need not be positive come last, on an
#' unbounded scale. `fn` costs one Cholesky factorisation. `gr` at the same point reuses that
#' factor, and costs two more.
#'
#' The functions are safe for optimisers that ignore bounds or take wild steps. Outside the bounds
#' they give the value at the nearest point inside, plus `n` times the squared distance to it. Where
#' the matrix cannot be factored they give a finite value, well above that at the start. So does a
#' point whose gradient is found to overflow, with the warning `gpugp_overflow`. The start itself
#' must factor. Values that you leave out come from a coarse search, which takes 10 to 20
#' factorisations.
#'
#' An objective can be saved or sent to a worker, and uploads its data again there.
#'
#' @inheritParams gp_loglik
#' @param covariance A [covariance][covariances]. Its values are starts, and `NULL` ones come from
#'   the data.
#' @param noise_sd A start for the noise's standard deviation. With 0 the model interpolates, and
#'   the noise is no parameter.
#' @param fixed Names of parameters to hold at their given values, besides the constructors' own.
#' @param lower,upper Named bounds, on the natural scale, in place of those chosen from the data.
#' @param prior A list of [priors][gp_priors], whose log density joins the log likelihood.
#' @return A list of
#' * `par`: the start, as named logarithms;
#' * `fn(par)`, `gr(par)`, and `he(par)` as from [gpu_hessian()];
#' * `lower` and `upper`, also logarithms;
#' * `unpack(par)`, which gives a list of `covariance`, `noise_sd` (or the family's own parameter)
#'   and `beta` at the nearest point inside the bounds;
#' * the function `many`, which takes a matrix `pars` and gives `fn` at each row. If its argument
#'   `gradient` is `TRUE`, the rows' gradients are the attribute of that name. A row that fails
#'   gives `Inf`, and harms no other. For a Gaussian response by the dense method, in double
#'   precision, the rows share their launches on a device (up to 4,096 points) or the CPU's threads
#'   (up to 200).
#' @examples
#' x <- matrix(runif(200), ncol = 2)
#' y <- sin(5 * x[, 1]) + x[, 2] + rnorm(100, sd = 0.1)
#' objective <- gp_objective(x, y, cov_matern52())
#' best <- optim(objective$par, objective$fn, objective$gr, method = "BFGS")
#' objective$unpack(best$par)
#' @export
gp_objective <- function(x, y, covariance, noise_sd = NULL, trend = NULL, reml = FALSE,
                         known_sd = NULL, fixed = NULL, lower = NULL, upper = NULL, ...,
                         family = "gaussian", weights = NULL, offset = NULL, shape = NULL,
                         approximation = "auto", prior = NULL) {
  by_row <- list(known_sd = known_sd, weights = weights, offset = offset)
  problem <- repeatable(problem_from_arguments(
    x, y, covariance, trend, by_row, reml, family, ..., approximation = approximation
  ))
  if (nrow(problem$model$points) == 0) bad_argument("`x` has no rows.")
  on.exit(solver_release(problem$solver))
  space <- search_space(problem, list(noise_sd = noise_sd, shape = shape), fixed, lower, upper)
  problem$model <- with_priors(problem$model, prior, space)
  search <- reporting_best(
    {
      space <- settle_start(problem, space, coarse_starts(problem, space)[[1]])
      problem <- improved_problem(problem, space$value)
      start_search(problem, space)
    },
    function() best_parameters(new_search(problem, space))
  )
  # L-BFGS-B stops on Inf, and takes a huge value for convergence.
  value <- search$latest$value
  search$failure_value <- abs(value) - value + nrow(problem$model$points)
  on.exit()
  as_objective(saved_objective(search), search$chart)
}

# An approximation was made for the first rung of the coarse search, whose shape may have changed.
settle_start <- function(problem, space, theta) {
  if (any(space$automatic & space$crowding < 1)) solver_adapt(problem$solver, problem$plan, theta)
  with_start(space, theta)
}

# Saved objectives hold these closures as they are, so what they call must keep its name.
as_objective <- function(search, chart) {
  bounds <- chart[c("lower", "upper")]
  par <- to_chart(chart, search$space$value)
  functions <- local(envir = list2env(list(search = search), parent = topenv()), list(
    fn = function(par) objective_value(search, par),
    gr = function(par) objective_gradient(search, par),
    he = function(par) objective_hessian(search, par),
    unpack = function(par) objective_parameters(search, par),
    many = function(pars, gradient = FALSE) objective_values(search, pars, gradient)
  ))
  c(list(par = par), functions[c("fn", "gr", "he")], bounds, functions[c("unpack", "many")])
}

locate_given <- function(search, par) {
  # The gradient is nearly always asked for where the value was.
  if (!is.null(par) && identical(search$located$par, par)) {
    return(search$located)
  }
  names <- search$chart$name
  is_plain <- is.double(par) && !is.object(par) && length(par) == length(names) &&
    is.finite(sum(par))
  if (!is_plain) par <- check_finite(check_numeric(par, "par", length(names)), "par")
  # Optimisers in C may change their vector in place.
  search$located <- c(locate(search, in_order_of(par, names)), list(par = if (is_plain) par + 0))
}

# Only a cluster's errors need the handler, which would slow small problems.
on_search <- function(search, work) {
  if (is.null(search$problem$solver$cluster)) {
    return(work)
  }
  reporting_best(work, function() best_parameters(search))
}

objective_value <- function(search, par) {
  search <- open_objective(search)
  at <- locate_given(search, par)
  evaluation <- on_search(search, evaluate_at(search, at$theta))
  value <- if (is.null(evaluation$error)) -evaluation$value else search$failure_value
  value + nrow(search$problem$model$points) * sum(at$outside^2)
}

objective_gradient <- function(search, par) {
  search <- open_objective(search)
  at <- locate_given(search, par)
  factored <- is.null(on_search(search, evaluate_at(search, at$theta))$error)
  descent <- on_search(search, differentiate_at(search, at$theta))$descent
  if (is.null(descent)) descent <- if (factored) retreat(search, at$theta) else 0
  size <- nrow(search$problem$model$points)
  stats::setNames(descent * (at$outside == 0) + 2 * size * at$outside, search$chart$name)
}

objective_values <- function(saved, pars, gradient) {
  search <- open_objective(saved)
  names <- search$chart$name
  if (is.data.frame(pars)) pars <- as.matrix(pars)
  if (!is.matrix(pars) || !is.numeric(pars) || ncol(pars) != length(names)) {
    bad_argument("`pars` must be a numeric matrix with ", length(names), " columns.")
  }
  with_slopes <- check_flag(gradient, "gradient")
  if (setequal(colnames(pars), names) && !anyDuplicated(names)) pars <- pars[, names, drop = FALSE]
  values <- rep(Inf, nrow(pars))
  slopes <- if (with_slopes) {
    matrix(NA_real_, nrow(pars), length(names), dimnames = list(NULL, names))
  }
  rows <- which(is.finite(rowSums(pars)))
  if (length(rows) > 0) {
    given <- t(pars[rows, , drop = FALSE])
    inside <- replace(given, TRUE, pmin.int(pmax.int(given, search$chart$least), search$chart$most))
    outside <- given - inside
    size <- nrow(search$problem$model$points)
    found <- on_search(search, evaluate_in_chart(search, inside, with_slopes))
    values[rows] <- size * colSums(outside^2) - found$value
    if (with_slopes) {
      slopes[rows, ] <- t(2 * size * outside - found$slopes * (outside == 0))
      slopes[values == Inf, ] <- NA
    }
  }
  structure(values, gradient = slopes)
}

objective_hessian <- function(saved, par) {
  search <- open_objective(saved)
  chart <- search$chart
  par <- check_finite(check_numeric(par, "par", length(chart$name)), "par")
  at <- stats::setNames(in_order_of(par, chart$name), chart$name)
  sides_of <- function(points) (points > chart$most) - (points < chart$least)
  # The penalty beyond a bound is another function.
  gradients_at <- function(points) {
    points[, colSums(sides_of(points) != sides_of(at)) > 0] <- NA
    unname(t(attr(objective_values(saved, t(points), TRUE), "gradient")))
  }
  gradient <- c(gradients_at(matrix(at)))
  if (anyNA(gradient)) hessian_at_failure(at) else differenced_hessian(gradients_at, at, gradient)
}

# The optimiser may have accepted this point's value already, and would take a gradient of zero for
# the optimum. So this one leads back to the best point.
retreat <- function(search, theta) {
  warn("overflow", "the gradient overflows at these parameters, so this point counts as failed.")
  chart <- search$chart
  away <- to_chart(chart, theta) - to_chart(chart, search$best$theta %||% search$space$value)
  if (all(away == 0)) stop(search$latest$error)
  nrow(search$problem$model$points) * away / max(abs(away))
}

objective_parameters <- function(search, par) {
  search <- open_objective(search)
  problem <- search$problem
  theta <- locate_given(search, par)$theta
  evaluation <- if (ncol(problem$model$trend) > 0) on_search(search, evaluate_at(search, theta))
  if (!is.null(evaluation$error)) stop(evaluation$error)
  parameters_at(problem$model, problem$plan, theta, evaluation$beta)
}

# The response is the trend plus the process plus Gaussian noise, whose one parameter is noise_sd.

# nolint start: object_name, object_length.

gaussian_observation <- function() structure(list(), class = "gp_gaussian")

#' @export
process_spread.gp_gaussian <- function(model) {
  left <- root_mean_square(model$basis$data[, ncol(model$basis$data)])
  whole <- root_mean_square(model$y)
  if (left > 1e-13 * whole) left else if (whole > 0) whole else 1
}

#' @export
observation_parameters.gp_gaussian <- function(model, given) {
  noise_sd <- given$noise_sd
  value <- if (is.null(noise_sd)) NA_real_ else unname(check_non_negative(noise_sd, "noise_sd"))
  spread <- process_spread(model)
  least <- if (model$settings$precision == "single") 1e-3 else 1e-5
  list(
    name = "noise_sd", alias = "noise_sd", family_name = "noise_sd", kind = "noise_sd",
    value = value, free = !identical(value, 0), leaf = 0L, start = 0.3 * spread,
    lower = least * spread, upper = 100 * spread, limit = Inf, reach = 10, step = 1,
    is_magnitude = TRUE, is_distance = FALSE, scale = "log"
  )
}

#' @export
observation_values.gp_gaussian <- function(model, values) list(noise_sd = values[[1]])

gaussian_system <- function(model, plan, theta) {
  list(
    plan = plan, theta = theta, nugget = theta[[length(theta)]]^2 + model$jitter,
    variance = model$known_sd^2, data = model$basis$data
  )
}

#' @export
problem_system.gp_gaussian <- function(problem, theta) {
  gaussian_system(problem$model, problem$plan, theta)
}

#' @export
evaluate_problem.gp_gaussian <- function(problem, theta) {
  model <- problem$model
  system <- gaussian_system(model, problem$plan, theta)
  evaluation <- withCallingHandlers(
    profile_trend(model, solver_factor(problem$solver, system)),
    gpugp_not_positive_definite = function(error) {
      stop_with_advice(
        error, "Repeated or very close points need a larger `noise_sd`.",
        if (solver_precision(problem$solver) == "single") {
          single_precision_advice(solver_place(problem$solver))
        }
      )
    }
  )
  count <- nrow(model$points) - model$reml * ncol(model$trend)
  ratio <- evaluation$squares / count
  if (ratio > 0 && all(model$known_sd == 0)) {
    gain <- count * (ratio - 1 - log(ratio)) / 2
    evaluation$rescaled <- list(factor = sqrt(ratio), value = evaluation$value + gain)
  }
  c(evaluation, list(theta = theta, system = system))
}

# The log likelihood with the trend profiled out. `mix` turns the data's columns into those whose
# outer products the gradient needs, of which the first is the residuals.
profile_trend <- function(model, summary) {
  count <- ncol(model$trend)
  own <- seq_len(count)
  products <- matrix(summary$cross_products, count + 1)
  if (!all(is.finite(products))) {
    abort("not_positive_definite", "the covariance matrix is numerically singular.")
  }
  root_inverse <- matrix(0, count, count)
  if (count > 0) {
    root <- tryCatch(chol(products[own, own]), error = function(error) NULL)
    if (is.null(root)) {
      abort("not_positive_definite", "the trend's information matrix is not positive definite.")
    }
    root_inverse <- backsolve(root, diag(count))
  }
  explained <- drop(products[own, count + 1] %*% root_inverse)
  shift <- drop(root_inverse %*% explained)
  squares <- products[[length(products)]] - sum(explained^2)
  deviance <- summary$log_determinant + squares +
    (nrow(model$points) - model$reml * count) * log(2 * pi)
  mix <- matrix(c(-shift, 1))
  if (model$reml && count > 0) {
    deviance <- deviance + 2 * sum(log(diag(root)) + log(abs(diag(model$basis$r))))
    mix <- cbind(mix, rbind(root_inverse, 0))
  }
  beta <- if (count > 0) {
    stats::setNames(backsolve(model$basis$r, model$basis$projection + shift), colnames(model$trend))
  }
  list(
    value = -deviance / 2, beta = beta, squares = squares, mix = mix, root_inverse = root_inverse
  )
}

#' @export
problem_gradient.gp_gaussian <- function(problem, evaluation, information = FALSE,
                                         wanted = character()) {
  theta <- evaluation$theta
  last <- length(theta)
  # The sums may spoil the factor, so they come second.
  information <- if (information) average_information(problem, evaluation)
  by_data <- if (any(c("y", "trend") %in% wanted)) slopes_by_mean(problem, evaluation) else list()
  known_sd <- problem$model$known_sd
  by_row <- "known_sd" %in% wanted && length(known_sd) > 1
  found <- solver_sums(
    problem$solver, evaluation$system, evaluation$mix, c("diagonal", "points")[c(by_row, "x" %in% wanted)]
  )
  sums <- found$sums
  by_data$x <- found$points
  by_variance <- if (length(known_sd) > 1) found$diagonal else sums[[1]]
  if (!is.null(by_variance)) by_data$known_sd <- 2 * known_sd * by_variance
  slopes <- c(gradient_from_sums(problem$plan, theta[-last], sums), 2 * theta[[last]] * sums[[1]])
  list(slopes = slopes, information = information, by_data = by_data)
}

# The trend's estimate is at an optimum, so that its own change adds nothing.
slopes_by_mean <- function(problem, evaluation) {
  solution <- problem_solution(problem, evaluation)
  by_trend <- outer(solution$weights, as.double(evaluation$beta))
  if (problem$model$reml) by_trend <- by_trend - solution$trend_weights %*% t(solution$beta_root)
  list(y = -solution$weights, trend = by_trend)
}

# With a = inverse(K) r, the mean of the observed and expected information is about
# (dK a)' P (dK a) / 2, where P is inverse(K) less what estimating the trend takes from it.
average_information <- function(problem, evaluation) {
  system <- evaluation$system
  found <- solver_tangents(problem$solver, system, evaluation$mix[, 1])
  if (!is.null(found)) {
    tangents <- cbind(found$tangents, 2 * system$theta[[length(system$theta)]] * found$solved)
    solved <- solver_solve(problem$solver, system, tangents)$solved
    basis <- system$data[, -ncol(system$data), drop = FALSE] %*% evaluation$root_inverse
    (crossprod(tangents, solved) - tcrossprod(crossprod(solved, basis))) / 2
  }
}

#' @export
problem_solution.gp_gaussian <- function(problem, evaluation) {
  found <- solver_solve(problem$solver, evaluation$system)
  root_inverse <- evaluation$root_inverse
  has_trend <- nrow(root_inverse) > 0
  list(
    weights = drop(found$solved %*% evaluation$mix[, 1]),
    beta_root = if (has_trend) backsolve(problem$model$basis$r, root_inverse) else root_inverse,
    trend_weights = found$solved[, -ncol(found$solved), drop = FALSE] %*% root_inverse,
    nugget = evaluation$system$nugget, precision_diagonal = found$precision_diagonal
  )
}

#' @export
fit_posterior.gp_gaussian <- function(fit) {
  model <- fit$model
  list(
    system = gaussian_system(model, fit$plan, fit$theta),
    columns = cbind(model$y - model$trend %*% as.double(fit$beta), model$trend %*% fit$beta_root),
    weights = cbind(fit$weights, fit$trend_weights)
  )
}

#' @export
observation_is_sound.gp_gaussian <- function(fit) {
  is_numbers(fit$nugget, 1) && fit$nugget >= 0 && length(observation_part(fit$plan, fit$theta)) == 1
}

# nolint end

# The response is the trend plus the process plus Gaussian noise. R/observation-noise.R says how
# that varies from row to row.

# nolint start: object_name, object_length.

gaussian_observation <- function() structure(list(), class = "gp_gaussian")

#' @export
observation_family.gp_gaussian <- function(observation) stats::gaussian()

#' @export
read_response.gp_gaussian <- function(observation, response, label, rows, source) {
  list(y = as_observations(response, label, length(rows)))
}

#' @export
observed_rows.gp_gaussian <- function(observation, design) {
  by_row <- Filter(Negate(is.null), list(weights = design$weights, dispersion = design$dispersion))
  list(y = design$y - design$offset, by_row = if (length(by_row) > 0) by_row)
}

#' @export
shares_sites.gp_gaussian <- function(observation) FALSE

#' @export
rows_are_sound.gp_gaussian <- function(model) {
  all(names(model$by_row) %in% c("weights", "dispersion"), model$by_row$weights >= 0)
}

#' @export
process_spread.gp_gaussian <- function(model) {
  whole <- counted_values(model$y, model$by_row$weights)
  spread_about(whole, model$basis$data[, ncol(model$basis$data)])
}

#' @export
rough_process.gp_gaussian <- function(model) model$basis$data[, ncol(model$basis$data)]

#' @export
observation_parameters.gp_gaussian <- function(model, given) {
  refuse_other_parameters(given, "noise_sd", "gaussian")
  value <- if (!is.null(given$noise_sd)) unname(check_non_negative(given$noise_sd, "noise_sd"))
  spread <- process_spread(model)
  least <- if (model$settings$precision == "single") 1e-3 else 1e-5
  noise <- own_parameter("noise_sd", value, 0.3 * spread, least * spread, 100 * spread)
  with_varying_noise(noise, model$by_row)
}

#' @export
observation_values.gp_gaussian <- function(model, values) {
  c(list(noise_sd = values[[1]]), dispersion_values(model, values))
}

# A row of no weight gets so much noise that it tells nothing, and its share of the likelihood is
# then a known constant.
ignored_variance <- function(model) (1e8 * process_spread(model))^2

ignored_rows_term <- function(model, facts) {
  ignored <- nrow(model$points) - facts$counted
  if (ignored > 0) ignored * log(2 * pi * ignored_variance(model)) / 2 else 0
}

gaussian_system <- function(model, plan, theta) {
  own <- observation_part(plan, theta)
  system <- list(
    plan = plan, theta = theta, nugget = model$jitter, variance = model$known_sd^2,
    data = model$basis$data
  )
  if (!has_varying_noise(model$by_row)) {
    return(replace(system, "nugget", own[[1]]^2 + model$jitter))
  }
  system$variance <- system$variance + noise_variances(own, model$by_row)
  ignored <- which(model$by_row$weights == 0)
  if (length(ignored) > 0) {
    system$variance[ignored] <- ignored_variance(model)
    system$ignored <- ignored
  }
  system
}

# What would otherwise take a pass over the rows at every evaluation.
row_facts <- function(problem) {
  model <- problem$model
  rows <- model$by_row
  kept_for(problem$solver$memo, "row_facts", list(rows, model$known_sd), function() {
    facts <- list(
      counted = counted_rows(model), has_known_sd = any(model$known_sd != 0),
      varies = has_varying_noise(rows)
    )
    has_only_weights <- facts$varies && is.null(rows$dispersion) && !facts$has_known_sd &&
      facts$counted == nrow(model$points)
    if (has_only_weights && problem$solver$traits$takes_noise_shares) {
      # A share near 1 cannot overflow in single precision.
      facts$typical_weight <- stats::median(rows$weights)
      facts$noise_shares <- facts$typical_weight / rows$weights
    }
    facts
  })
}

# The same K as gaussian_system(), in the form that is quickest for the likelihood.
likelihood_system <- function(problem, theta, facts) {
  model <- problem$model
  if (is.null(facts$noise_shares) || model$jitter > 0) {
    return(gaussian_system(model, problem$plan, theta))
  }
  list(
    plan = problem$plan, theta = theta, variance = 0, data = model$basis$data,
    nugget = observation_part(problem$plan, theta)[[1]]^2 / facts$typical_weight,
    noise_shares = facts$noise_shares
  )
}

#' @export
problem_system.gp_gaussian <- function(problem, theta) {
  gaussian_system(problem$model, problem$plan, theta)
}

#' @export
has_exact_gradient.gp_gaussian <- function(model) TRUE

#' @export
observed_value.gp_gaussian <- function(problem, theta) {
  model <- problem$model
  facts <- row_facts(problem)
  system <- likelihood_system(problem, theta, facts)
  evaluation <- withCallingHandlers(
    profile_trend(model, with_site_products(problem, solver_factor(problem$solver, system))),
    gpugp_not_positive_definite = function(error) {
      stop_with_advice(
        error, "Repeated or very close points need a larger `noise_sd`.",
        if (solver_precision(problem$solver) == "single") {
          single_precision_advice(solver_place(problem$solver))
        }
      )
    }
  )
  evaluation$value <- evaluation$value + ignored_rows_term(model, facts)
  count <- facts$counted - model$reml * ncol(model$trend)
  ratio <- evaluation$squares / count
  if (ratio > 0 && !facts$has_known_sd) {
    gain <- count * (ratio - 1 - log(ratio)) / 2
    evaluation$rescaled <- list(factor = sqrt(ratio), value = evaluation$value + gain)
  }
  c(evaluation, list(theta = theta, system = system))
}

# A normal prior on the trend is as good as further data.
with_site_products <- function(problem, summary) {
  site <- problem$trend_site
  if (!is.null(site)) {
    gaps <- site_gaps(site, problem$model$basis$projection)
    pull <- site_slope(site, problem$model$basis$projection)
    summary$cross_products <- summary$cross_products + c(rbind(
      cbind(site_curvature_matrix(site), pull), c(pull, -2 * log_site(site, gaps))
    ))
  }
  summary
}

# The log likelihood with the trend profiled out. `mix` turns the data's columns into those whose
# outer products the gradient needs, of which the first is the residuals. Small problems would feel
# the dispatch of the package's own matrix() and drop().
profile_trend <- function(model, summary) {
  count <- ncol(model$trend)
  own <- seq_len(count)
  products <- base::matrix(summary$cross_products, count + 1)
  if (!all(is.finite(products))) {
    abort("not_positive_definite", "the covariance matrix is numerically singular.")
  }
  root_inverse <- base::matrix(0, count, count)
  if (count > 0) {
    root <- tryCatch(chol(products[own, own]), error = function(error) NULL)
    if (is.null(root)) {
      abort("not_positive_definite", "the trend's information matrix is not positive definite.")
    }
    root_inverse <- backsolve(root, diag(count))
  }
  explained <- base::drop(products[own, count + 1] %*% root_inverse)
  shift <- base::drop(root_inverse %*% explained)
  squares <- products[[length(products)]] - sum(explained^2)
  mix <- base::matrix(c(-shift, 1))
  if (model$reml && count > 0) mix <- cbind(mix, rbind(root_inverse, 0))
  value <- gaussian_value(model, summary$log_determinant + squares, -sum(log(diag(root_inverse))))
  beta <- trend_coefficients(model, model$basis$projection + shift)
  list(value = value, beta = beta, squares = squares, mix = mix, root_inverse = root_inverse)
}

# From the log determinant plus the squares, and the log determinant of the trend's root.
gaussian_value <- function(model, deviance, log_root) {
  value <- -(deviance + nrow(model$points) * log(2 * pi)) / 2
  if (model$reml) value + restriction_term(model, -log_root) else value
}

#' @export
observed_gradient.gp_gaussian <- function(problem, evaluation, information, wanted) {
  model <- problem$model
  own <- observation_part(problem$plan, evaluation$theta)
  # The sums may spoil the factor, so they come second.
  information <- if (information) average_information(problem, evaluation, own)
  by_mean <- any(c("y", "trend", "offset") %in% wanted)
  by_data <- if (by_mean) slopes_by_mean(problem, evaluation) else list()
  facts <- row_facts(problem)
  has_shares <- !is.null(evaluation$system$noise_shares)
  varies <- facts$varies && !has_shares
  by_row <- varies || ("known_sd" %in% wanted && length(model$known_sd) > 1)
  found <- solver_sums(
    problem$solver, evaluation$system, evaluation$mix,
    c("diagonal", "points")[c(by_row, "x" %in% wanted)]
  )
  by_data$x <- found$points
  by_variance <- if (length(model$known_sd) > 1) found$diagonal else found$sums[[1]]
  if (!is.null(by_variance)) by_data$known_sd <- 2 * model$known_sd * by_variance
  by_own <- if (varies) {
    drop(found$diagonal %*% noise_slopes(own, model$by_row))
  } else {
    2 * own[[1]] * found$sums[[1]] / (if (has_shares) facts$typical_weight else 1)
  }
  slopes <- c(covariance_slopes(problem$plan, evaluation$theta, found), by_own)
  list(slopes = slopes, information = information, by_data = by_data)
}

# The trend's estimate is at an optimum, so that its own change adds nothing.
slopes_by_mean <- function(problem, evaluation) {
  solution <- problem_solution(problem, evaluation)
  by_trend <- outer(solution$weights, as.double(evaluation$beta))
  if (problem$model$reml) by_trend <- by_trend - solution$trend_weights %*% t(solution$beta_root)
  list(y = -solution$weights, offset = solution$weights, trend = by_trend)
}

average_information <- function(problem, evaluation, own) {
  found <- solver_tangents(problem$solver, evaluation$system, evaluation$mix[, 1])
  if (!is.null(found$information)) {
    return(rbind(cbind(found$information, 0), 0))
  }
  if (!is.null(found)) {
    tangents <- cbind(found$tangents, noise_slopes(own, problem$model$by_row) * found$solved)
    basis <- trend_columns(problem$model) %*% evaluation$root_inverse
    tangent_information(problem$solver, evaluation$system, tangents, basis)
  }
}

#' @export
observed_solution.gp_gaussian <- function(problem, evaluation) {
  system <- problem_system(problem, evaluation$theta)
  found <- solver_solve(problem$solver, system)
  root_inverse <- evaluation$root_inverse
  list(
    weights = drop(found$solved %*% evaluation$mix[, 1]),
    beta_root = trend_root(problem$model, root_inverse),
    trend_weights = found$solved[, -ncol(found$solved), drop = FALSE] %*% root_inverse,
    nugget = system$nugget, precision_diagonal = found$precision_diagonal
  )
}

#' @export
fit_posterior.gp_gaussian <- function(fit) {
  model <- fit$model
  y <- counted_values(model$y, model$by_row$weights)
  list(
    system = gaussian_system(model, fit$plan, fit$theta),
    columns = cbind(y - model$trend %*% as.double(fit$beta), model$trend %*% fit$beta_root),
    weights = cbind(fit$weights, fit$trend_weights), beta = fit$beta, beta_root = fit$beta_root
  )
}

#' @export
check_saved_solution.gp_gaussian <- function(fit) {
  size <- nrow(fit$model$points)
  require_fields(
    "fit", "",
    weights = is_numbers(fit[["weights"]], size),
    trend_weights = is_numbers_in(fit[["trend_weights"]], size, ncol(fit$model$trend)),
    precision_diagonal = is_numbers(fit[["precision_diagonal"]] %||% double(), c(0, size)),
    nugget = is_numbers(fit[["nugget"]], 1) && fit$nugget >= 0
  )
}

# nolint end

# The contract of R/solver.R. With every earlier point as a neighbour, an approximation is exact, so
# one base-R reference serves all solvers.

solver_cases <- list(
  exact = function() list(),
  vecchia = function() list(method = "vecchia", neighbours = 60),
  latent = function() list(method = "vecchia", neighbours = 60, latent = TRUE),
  cluster = function() {
    list(method = "vecchia", neighbours = 60, cluster = local_cluster(parent.frame()))
  }
)

contract_case <- function(arguments) {
  data <- wavy_data(40)
  settings <- do.call(model_settings, arguments)
  points <- as_points(data[c("a", "b")], "x")
  model <- new_model(points, data$y, cbind(1, data$z), NULL, FALSE, settings)
  plan <- plan_covariance(cov_matern52(0.8, c(0.3, 0.5)), model$inputs)
  system <- list(
    plan = plan, theta = plan$parameters$value, nugget = 0.04, variance = runif(40, 0, 0.1),
    data = random_matrix(40, 3)
  )
  k_at <- function(theta, other = points) {
    theta[[1]]^2 * reference_profiles$matern52(reference_distance(other, points, theta[2:3]))
  }
  list(
    solver = new_solver(model, settings$cluster), model = model, system = system, k_at = k_at,
    k = k_at(system$theta) + diag(system$nugget + system$variance),
    new = cbind(runif(5), runif(5))
  )
}

# Gives the answer, or NULL after checking that a refusal says why.
unless_refused <- function(code) {
  tryCatch(code, gpugp_bad_argument = function(error) {
    testthat::expect_match(conditionMessage(error), "method = ")
    NULL
  })
}

expect_likelihood_contract <- function(case) {
  solver <- case$solver
  system <- case$system
  inverse <- solve(case$k)
  summary <- solver_factor(solver, system)
  whole <- case$k + diag(if (is_latent(solver)) latent_nugget_share * 0.8^2 else 0, 40)
  testthat::expect_equal(summary$log_determinant, c(determinant(whole)$modulus), tolerance = 1e-11)
  expect_each_close(summary$cross_products, t(system$data) %*% inverse %*% system$data, 1e-9)
  testthat::expect_equal(solver_solve(solver, system)$solved, inverse %*% system$data)
  columns <- random_matrix(40, 2)
  testthat::expect_equal(solver_solve(solver, system, columns)$solved, inverse %*% columns)

  mix <- random_matrix(3, 2)
  slopes <- lapply(1:3, function(k) {
    step <- 1e-5 * (1:3 == k)
    (case$k_at(system$theta + step) - case$k_at(system$theta - step)) / 2e-5
  })
  found <- solver_tangents(solver, system, mix[, 1])
  if (!is.null(found)) {
    solved <- drop(inverse %*% system$data %*% mix[, 1])
    testthat::expect_equal(found$solved, solved)
    for (k in 1:3) {
      testthat::expect_equal(
        found$tangents[, k], drop(slopes[[k]] %*% solved),
        tolerance = if (is_latent(solver)) 1e-4 else 1e-7
      )
    }
  }
  weights <- (tcrossprod(inverse %*% system$data %*% mix) - inverse) / 2
  found <- solver_sums(solver, system, mix, "diagonal")
  expect_each_close(
    c(found$sums[[1]], covariance_slopes(system$plan, system$theta, found)),
    c(sum(diag(weights)), vapply(slopes, function(slope) sum(slope * weights), 0)), 1e-6
  )
  testthat::expect_equal(found$diagonal, diag(weights))
  expect_each_close(solver_precision_diagonal(solver, system), diag(inverse), 1e-9)
}

expect_prediction_contract <- function(case) {
  solver <- case$solver
  system <- case$system
  posterior <- list(system = system, columns = system$data, weights = solve(case$k, system$data))
  prior <- 0.8^2 * reference_profiles$matern52(reference_distance(case$new, , c(0.3, 0.5)))
  moments_at <- function(points) {
    cross <- case$k_at(system$theta, points)
    list(smoothed = cross %*% posterior$weights, explained = cross %*% solve(case$k, t(cross)))
  }
  expected <- moments_at(case$new)
  left <- prior - expected$explained
  kriged <- solver_kriging(solver, posterior, case$new, TRUE)(system$theta)
  testthat::expect_equal(kriged, list(smoothed = expected$smoothed, left = diag(left)))
  means <- solver_kriging(solver, posterior, case$new, FALSE)(system$theta)
  testthat::expect_equal(means$smoothed, expected$smoothed)

  joint <- unless_refused(solver_joint(solver, system, case$new))
  if (!is.null(joint)) testthat::expect_equal(joint, left)
  found <- unless_refused(solver_slopes(solver, posterior, case$new))
  for (k in seq_along(found$smoothed_slopes)) {
    step <- 1e-5 * (col(case$new) == k)
    change <- Map(`-`, moments_at(case$new + step), moments_at(case$new - step))
    testthat::expect_equal(found$smoothed_slopes[[k]], change$smoothed / 2e-5, tolerance = 1e-6)
    testthat::expect_equal(found$left_slopes[, k], -diag(change$explained) / 2e-5, tolerance = 1e-6)
  }
  shares <- 1:5 / 15
  block <- list(points = case$new, shares = shares)
  testthat::expect_equal(
    solver_block_variance(solver, system, list(block), 1e-12), sum(shares * left %*% shares)
  )
  own <- solver_precision_blocks(solver, system, list(c(3, 9)), function(fold, block) block)[[1]]
  if (!is.null(own)) testthat::expect_equal(own, solve(case$k)[c(3, 9), c(3, 9)])
  # Draws are linear in the normals, so those of the identity are a root of their covariance.
  for (conditional in c(TRUE, FALSE)) {
    root <- solver_sampler(solver, system, case$new, diag(5), conditional)(1e-3)
    testthat::expect_equal(tcrossprod(root), (if (conditional) left else prior) + diag(1e-3, 5))
  }
}

expect_latent_contract <- function(case) {
  solver <- case$solver
  system <- case$system
  inverse <- solve(case$k)
  columns <- random_matrix(40, 2)
  testthat::expect_equal(
    solver_multiply(solver, system, columns), case$k_at(system$theta) %*% columns
  )
  solver_precision_diagonal(solver, system)
  # An iterative solver has no factor to hold.
  testthat::expect_identical(solver_holds(solver, system), !is_latent(solver))
  testthat::expect_false(solver_holds(solver, replace(system, "nugget", 1)))
  testthat::expect_equal(solver_solve(solver, system, columns)$solved, inverse %*% columns)
  weights <- (tcrossprod(columns, columns[, 2:1]) - inverse) / 2
  found <- solver_paired_sums(solver, system, columns, columns[, 2:1])
  by_sigma <- covariance_slopes(system$plan, system$theta, found)[[1]]
  expected <- c(sum(diag(weights)), 2 * sum(weights * case$k_at(system$theta)) / 0.8)
  expect_each_close(c(found$sums[[1]], by_sigma), expected, 1e-9)
  expect_correlated_sites(case)
}

expect_correlated_sites <- function(case) {
  noise <- case$system$nugget + case$system$variance
  between <- case$k_at(case$system$theta, case$new) %*% solve(case$k, diag(noise))
  new <- list(points = case$new, precision = rep(5, 5), root = random_matrix(5, 2) / 20)
  own <- list(precision = runif(40, 2, 5) * (1:40 > 3), root = random_matrix(40, 2) / 20)
  found <- solver_correlated_sites(case$solver, case$system, new, own, 3)
  expect_each_close(found$covariance, between[cbind(c(row(found$site)), c(found$site))], 1e-7, 1)
  scores <- t(between + tcrossprod(new$root, own$root))^2 * own$precision
  for (point in 1:5) {
    testthat::expect_true(all(order(-scores[, point])[1:3] %in% found$site[point, ]))
  }
  testthat::expect_gt(min(found$site), 3)
}

for (method in c("exact", "vecchia")) {
  test_on_devices(paste("a family's", method, "solver takes negative variances"), {
    case <- contract_case(list(method = method, neighbours = if (method == "vecchia") 60))
    solver <- new_solver(replace(case$model, "observation", list(as_observation(poisson))))
    system <- case$system
    system$nugget <- 0
    system$variance <- replace(runif(40, 0.1, 0.3), c(4, 19), c(-2, -0.9))
    prior <- case$k_at(system$theta)
    inverse <- solve(prior + diag(system$variance))
    summary <- solver_factor(solver, system)
    expect_equal(summary$log_determinant, -c(determinant(inverse)$modulus))
    expect_each_close(summary$cross_products, t(system$data) %*% inverse %*% system$data, 1e-7)
    expect_equal(solver_solve(solver, system)$solved, inverse %*% system$data)
    sites <- solver_site_variances(solver, system)
    expect_each_close(sites$variance, diag(prior - prior %*% inverse %*% prior), 1e-7)
    expect_each_close(sites$kept, diag(inverse) * system$variance, 1e-7)
    found <- solver_paired_sums(solver, system, system$data, system$data)
    by_sigma <- sum((tcrossprod(system$data) - inverse) * prior) / 0.8
    expect_each_close(covariance_slopes(system$plan, system$theta, found)[[1]], by_sigma, 1e-7)
    system$variance[[4]] <- -1e-3
    expect_error(solver_factor(solver, system), class = "gpugp_not_positive_definite")
  })
}

for (name in names(solver_cases)) {
  test_on_devices(paste("the", name, "solver keeps the contract"), {
    case <- contract_case(solver_cases[[name]]())
    solver <- case$solver
    # A device keeps the table of the last covariance that it saw.
    gpu_free(gp_cov(case$system$plan$covariance, case$new))
    held <- memory_held()
    expect_likelihood_contract(case)
    expect_prediction_contract(case)
    if (is.null(unless_refused(!is.null(solver_require(solver, "latent", "a family"))))) {
      expect_bad_argument(solver_require(solver, "latent", "a family"), "a family cannot")
    } else {
      expect_latent_contract(case)
    }
    # It rebuilds what it releases, and is not misled by what it last solved.
    solver_release(solver)
    expect_likelihood_contract(case)
    case$system$variance <- rev(case$system$variance)
    case$k <- case$k_at(case$system$theta) + diag(0.04 + case$system$variance)
    solver_rest(solver)
    expect_likelihood_contract(case)
    # A latent solver sets a floor under the noise, and so fails only by its covariance.
    unsound <- if (is_latent(solver)) list(theta = c(1e200, 0.3, 0.5)) else list(nugget = -5)
    expect_error(
      solver_factor(solver, replace(case$system, names(unsound), unsound)),
      class = "gpugp_not_positive_definite"
    )
    expect_likelihood_contract(case)

    expect_true(solver_is_sound(solver))
    expect_identical(solver_precision(solver), "double")
    expect_identical(solver_uses_cluster(solver), name == "cluster")
    expect_type(solver_describe(solver), "character")
    subset <- solver_for_subset(solver, model_rows(case$model, 1:9))
    expect_identical(class(subset), if (is_latent(solver)) "gp_exact" else class(solver))
    solver_adapt(solver, case$system$plan, case$system$theta)
    expect_false(solver_adapt(solver, case$system$plan, case$system$theta))
    solver_release(solver)
    expect_equal(memory_held(), held)
  })
}

test_on_devices("every solver gives the same answer after being told of an earlier one", {
  for (name in c("exact", "vecchia")) {
    case <- contract_case(solver_cases[[name]]())
    earlier <- new_solver(model_rows(case$model, 1:30))
    first <- case$system
    first[c("variance", "data")] <- list(first$variance[1:30], first$data[1:30, ])
    solver_factor(earlier, first)
    solver_extend(case$solver, case$system, earlier)
    expect_likelihood_contract(case)
  }
})

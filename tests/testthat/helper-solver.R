# The contract of R/solver.R, as a check for each generic. With every earlier point as a neighbour,
# an approximation is exact, so one reference in base R serves all solvers.

# The whole of a new solver, as it would stand in a file of its own.
plain_matrix <- function(solver, system) {
  covariance_between(solver, system, solver$points, solver$points) +
    diag(system$nugget + system$variance, nrow(solver$points))
}

plain_root <- function(solver, system) {
  tryCatch(chol(plain_matrix(solver, system)), error = function(error) {
    abort("not_positive_definite", conditionMessage(error))
  })
}

factor_plainly <- function(solver, system) {
  root <- plain_root(solver, system)
  list(
    log_determinant = 2 * sum(log(diag(root))),
    cross_products = c(crossprod(backsolve(root, system$data, transpose = TRUE)))
  )
}

solve_plainly <- function(solver, system, columns = NULL) {
  list(solved = chol2inv(plain_root(solver, system)) %*% (columns %||% system$data))
}

local_plain_solver <- function(frame = parent.frame()) {
  assign("plain", list(start = function(solver, model) class(solver) <- "plain"), solver_methods)
  withr::defer(rm("plain", envir = solver_methods), frame)
  registerS3method("solver_factor", "plain", factor_plainly, asNamespace("gpugp"))
  registerS3method("solver_solve", "plain", solve_plainly, asNamespace("gpugp"))
}

all_neighbours <- list(method = "vecchia", neighbours = 60)
solver_cases <- list(
  plain = list(method = "plain"), exact = list(), vecchia = all_neighbours,
  latent = c(all_neighbours, latent = TRUE), effects = c(all_neighbours, random = ~g),
  cluster = all_neighbours, plain_family = list(method = "plain", family = "poisson"),
  exact_family = list(family = "poisson"), latent_family = c(all_neighbours, family = "poisson"),
  structured = list(random = ~g), structured_family = list(random = ~g, family = "poisson")
)

contract_case <- function(name, cluster = NULL) {
  withr::local_seed(1)
  arguments <- solver_cases[[name]]
  data <- data.frame(a = stats::runif(40), b = stats::runif(40), g = gl(4, 1, 40), y = 1:40 %% 3)
  formulas <- list(formula = y ~ a + b, trend = ~1, random = arguments$random)
  observation_for <- function(y) as_observation(arguments$family %||% "gaussian")
  read <- read_training_data(formulas, data, list(), NULL, observation_for, cov_matern52())
  settings <- do.call(model_settings, arguments[setdiff(names(arguments), c("random", "family"))])
  fit <- unsolved_fit(read, cov_matern52(0.8, c(0.3, 0.5)), FALSE, settings)
  has_effects <- !is.null(arguments$random)
  system <- list(
    plan = fit$plan, theta = c(0.8, 0.3, 0.5, if (has_effects) 0.6), nugget = 0.04,
    variance = stats::runif(40, 0, 0.1), data = random_matrix(40, 3)
  )
  points <- fit$model$points
  k_at <- function(theta = system$theta, x = points, x2 = points) {
    distances <- reference_distance(x[, 1:2], x2[, 1:2], theta[2:3])
    theta[[1]]^2 * reference_profiles$matern52(distances) +
      if (has_effects) theta[[4]]^2 * outer(x[, 3], x2[, 3], `==`) else 0
  }
  # The effects become a part of low rank, however few the rows are.
  local_binding("least_structured_rows", 1)
  local_binding("dense_cost", function(size, setting) c(whole = 1, column = 1e-9))
  local_binding("correction_cost", function(...) c(whole = 1e-3, column = 1e-3))
  plan <- if (startsWith(name, "structured")) fit$plan
  case <- list(
    name = name, solver = new_solver(fit$model, plan, if (name == "cluster") cluster),
    model = fit$model,
    k_at = k_at, new = cbind(stats::runif(5), stats::runif(5), if (has_effects) c(1, 3, 3, 5, 5)),
    columns = random_matrix(40, 2), mix = random_matrix(3, 2),
    is_signed = !is.null(arguments$family)
  )
  with_system(case, system)
}

# `signed` is the same case with some negative variances, where the solver must take those.
with_system <- function(case, system) {
  solved <- function(system) {
    k <- case$k_at() + diag(system$nugget + system$variance)
    utils::modifyList(case, list(system = system, k = k, inverse = solve(k), signed = NULL))
  }
  case$system <- NULL
  signed <- if (case$is_signed) {
    variance <- replace(system$variance + 0.1, c(4, 19), c(-2, -0.9))
    solved(replace(system, c("nugget", "variance"), list(0, variance)))
  }
  c(solved(system), list(signed = signed))
}

close_to <- function(actual, expected, tolerance = 1e-7) {
  is_close <- length(actual) == length(expected) &&
    isTRUE(max(abs(c(actual) - c(expected))) <= tolerance * max(abs(expected)))
  if (!is_close) stop(deparse1(substitute(actual)), " is wrong.")
}

covariance_derivatives <- function(case) {
  theta <- case$system$theta
  lapply(seq_along(theta), function(k) {
    step <- 1e-5 * (seq_along(theta) == k)
    (case$k_at(theta + step) - case$k_at(theta - step)) / 2e-5
  })
}

check_sums <- function(case, found, weights) {
  close_to(found$sums[[1]], sum(diag(weights)))
  slopes <- covariance_slopes(case$system$plan, case$system$theta, found)
  Map(close_to, slopes, lapply(covariance_derivatives(case), function(k) sum(k * weights)), 1e-6)
}

dense_posterior <- function(case) {
  list(
    system = case$system, columns = case$system$data, weights = case$inverse %*% case$system$data
  )
}

kriged_at <- function(case, points = case$new, theta = case$system$theta) {
  cross <- case$k_at(theta, points)
  list(
    smoothed = cross %*% case$inverse %*% case$system$data,
    left = case$k_at(theta, points, points) - cross %*% case$inverse %*% t(cross)
  )
}

holds_memory <- function(solver) {
  inner <- c(solver$twin, unlist(lapply(solver$nodes, `[[`, "solver")))
  native_is_held(solver$engine) || native_is_held(solver$iterative$engine) ||
    !is.null(solver$prior) || any(vapply(inner, holds_memory, NA))
}

is_dense_case <- function(case) inherits(case$solver, "gp_dense")
is_exact_case <- function(case) inherits(case$solver, c("gp_dense", "gp_structured"))

# These hold with negative variances too.
signed_checks <- list(
  factor = function(case) {
    found <- solver_factor(case$solver, case$system)
    nugget <- if (is_latent(case$solver)) latent_nugget_share * 0.8^2 else 0
    close_to(found$log_determinant, determinant(case$k + diag(nugget, 40))$modulus, 1e-11)
    close_to(found$cross_products, t(case$system$data) %*% case$inverse %*% case$system$data, 1e-8)
  },
  solve = function(case) {
    close_to(solver_solve(case$solver, case$system)$solved, case$inverse %*% case$system$data)
    close_to(
      solver_solve(case$solver, case$system, case$columns)$solved, case$inverse %*% case$columns
    )
  },
  log_determinant = function(case) {
    close_to(solver_log_determinant(case$solver, case$system), determinant(case$k)$modulus)
  },
  precision_diagonal = function(case) {
    close_to(solver_precision_diagonal(case$solver, case$system), diag(case$inverse), 1e-8)
  },
  rough_diagonal = function(case) {
    close_to(solver_rough_diagonal(case$solver, case$system), diag(case$inverse), 1e-8)
  },
  paired_sums = function(case) {
    found <- solver_paired_sums(case$solver, case$system, case$columns, case$columns[, 2:1])
    check_sums(case, found, (tcrossprod(case$columns, case$columns[, 2:1]) - case$inverse) / 2)
  },
  site_variances = function(case) {
    noise <- case$system$nugget + case$system$variance
    found <- solver_site_variances(
      case$solver, replace(case$system, c("nugget", "variance"), list(0, noise))
    )
    close_to(found$variance, diag(case$k_at() - case$k_at() %*% case$inverse %*% case$k_at()))
    close_to(found$kept, diag(case$inverse) * noise)
  },
  holds = function(case) {
    solver_precision_diagonal(case$solver, case$system)
    stopifnot(
      identical(solver_holds(case$solver, case$system), is_dense_case(case)),
      identical(solver_holds(case$solver, replace(case$system, "nugget", 1)), FALSE)
    )
  }
)

likelihood_checks <- list(
  sums = function(case) {
    weights <- (tcrossprod(case$inverse %*% case$system$data %*% case$mix) - case$inverse) / 2
    found <- solver_sums(case$solver, case$system, case$mix, "diagonal")
    check_sums(case, found, weights)
    close_to(found$diagonal, diag(weights))
  },
  takes_many = function(case) {
    stopifnot(identical(solver_takes_many(case$solver, case$system$plan, 99), is_dense_case(case)))
  },
  many = function(case) {
    if (is_dense_case(case)) {
      both <- list(theta = cbind(case$system$theta, case$system$theta), nugget = c(0.04, 1.04))
      found <- solver_many(case$solver, utils::modifyList(case$system, both), character())
      expected <- c(determinant(case$k)$modulus, determinant(case$k + diag(40))$modulus)
      close_to(found$log_determinant, expected)
    }
  },
  tangents = function(case) {
    found <- solver_tangents(case$solver, case$system, case$mix[, 1])
    stopifnot(is.null(found) != (is_exact_case(case) || is_latent(case$solver)))
    solved <- case$inverse %*% case$system$data %*% case$mix[, 1]
    for (k in if (!is.null(found)) seq_along(case$system$theta)) {
      close_to(found$solved, solved)
      expected <- covariance_derivatives(case)[[k]] %*% solved
      close_to(found$tangents[, k], expected, if (is_dense_case(case)) 1e-7 else 1e-4)
    }
  },
  multiply = function(case) {
    close_to(solver_multiply(case$solver, case$system, case$columns), case$k_at() %*% case$columns)
  },
  precision_blocks = function(case) {
    found <- solver_precision_blocks(
      case$solver, case$system, list(c(3, 9)), function(fold, block) block
    )
    if (inherits(case$solver, "gp_vecchia")) {
      return(stopifnot(identical(found, list(NULL))))
    }
    close_to(found[[1]], case$inverse[c(3, 9), c(3, 9)])
  },
  extend = function(case) {
    earlier <- new_solver(model_rows(case$model, 1:30))
    on.exit(solver_release(earlier))
    first <- case$system
    first[c("variance", "data")] <- list(first$variance[1:30], first$data[1:30, ])
    solver_factor(earlier, first)
    solver_release(case$solver)
    solver_extend(case$solver, case$system, earlier)
    stopifnot(solver_holds(case$solver, case$system) == is_dense_case(case))
    signed_checks$factor(case)
  }
)

prediction_checks <- list(
  kriging = function(case) {
    for (theta in list(case$system$theta, if (length(case$system$theta) > 3) c(0.8, 0.3, 0.5, 0))) {
      theta <- theta %||% case$system$theta
      expected <- kriged_at(case, theta = theta)
      found <- solver_kriging(case$solver, dense_posterior(case), case$new, TRUE)(theta)
      close_to(found$smoothed, expected$smoothed)
      close_to(found$left, diag(expected$left))
      means <- solver_kriging(case$solver, dense_posterior(case), case$new, FALSE)(theta)
      close_to(means$smoothed, expected$smoothed)
    }
  },
  slopes = function(case) {
    found <- solver_slopes(case$solver, dense_posterior(case), case$new)
    close_to(found$smoothed, kriged_at(case)$smoothed)
    close_to(found$left, diag(kriged_at(case)$left))
    for (k in 1:2) {
      step <- 1e-5 * (col(case$new) == k)
      change <- Map(`-`, kriged_at(case, case$new + step), kriged_at(case, case$new - step))
      close_to(found$smoothed_slopes[[k]], change$smoothed / 2e-5, 1e-6)
      close_to(found$left_slopes[, k], diag(change$left) / 2e-5, 1e-6)
    }
  },
  joint = function(case) {
    close_to(solver_joint(case$solver, case$system, case$new), kriged_at(case)$left)
  },
  sampler = function(case) {
    # Draws are linear in the normals, so those of the identity are a root of their covariance.
    # Random effects take further normals, so there it is a mean over many draws.
    copies <- if (case$name == "effects") 400 else 1
    normals <- matrix(diag(sqrt(5), 5), 5, 5 * copies)
    for (conditional in c(TRUE, FALSE)) {
      draws <- solver_sampler(case$solver, case$system, case$new, normals, conditional)(1e-3)
      expected <- if (conditional) kriged_at(case)$left else case$k_at(x = case$new, x2 = case$new)
      close_to(
        tcrossprod(draws) / ncol(draws), expected + diag(1e-3, 5), if (copies > 1) 0.1 else 1e-7
      )
    }
  },
  block_variance = function(case) {
    shares <- 1:5 / 15
    blocks <- list(list(points = case$new, shares = shares))
    found <- solver_block_variance(case$solver, case$system, blocks, 1e-12)
    close_to(found, sum(shares * kriged_at(case)$left %*% shares))
  },
  correlated_sites = function(case) {
    noise <- case$system$nugget + case$system$variance
    between <- case$k_at(x = case$new) %*% case$inverse %*% diag(noise)
    new <- list(points = case$new, precision = rep(5, 5), root = case$columns[1:5, ] / 20)
    own <- list(precision = (2 + 1:40 %% 4) * (1:40 > 3), root = case$columns / 20)
    found <- solver_correlated_sites(case$solver, case$system, new, own, 3)
    close_to(found$covariance, between[cbind(c(row(found$site)), c(found$site))], 1e-6)
    scores <- t(between + tcrossprod(new$root, own$root))^2 * own$precision
    for (point in 1:5) stopifnot(order(-scores[, point])[1:3] %in% found$site[point, ])
    stopifnot(found$site > 3)
  }
)

housekeeping_checks <- list(
  adapt = function(case) {
    solver <- new_solver(case$model)
    adapt <- function(scales) {
      solver_adapt(solver, case$system$plan, replace(case$system$theta, 2:3, scales))
    }
    is_approximate <- inherits(solver, "gp_vecchia")
    found <- c(adapt(c(1, 1)), adapt(c(2, 2)), adapt(c(1, 10)))
    stopifnot(identical(found, c(is_approximate, FALSE, is_approximate)))
  },
  for_subset = function(case) {
    subset <- solver_for_subset(case$solver, model_rows(case$model, 1:9))
    if (inherits(case$solver, "gp_structured")) {
      return(stopifnot(identical(subset$points, case$solver$points[1:9, ])))
    }
    expected <- if (is_latent(case$solver)) "gp_dense" else class(case$solver)
    stopifnot(
      identical(subset$points, case$solver$points[1:9, ]), inherits(subset, expected, TRUE) > 0
    )
  },
  check = function(case) {
    found <- solver_check(case$solver, dense_posterior(case))
    if (!inherits(case$solver, "gp_vecchia")) {
      return(stopifnot(is.null(found)))
    }
    stopifnot(found$gap < 1e-6, abs(found$error_ratio - 1) < 1e-6, !found$is_poor, found$rows == 40)
  },
  require_room = function(case) {
    solver_require_room(case$solver)
    withr::local_options(gpugp.memory_limit = 1000)
    refused <- tryCatch(solver_require_room(case$solver), gpugp_out_of_memory = identity)
    stopifnot(inherits(refused, "error") == is_exact_case(case))
  },
  is_sound = function(case) {
    solver_factor(case$solver, case$system)
    stopifnot(isTRUE(solver_is_sound(case$solver)))
    damaged <- new_solver(case$model)
    damaged$layout <- list(column = 9)
    stopifnot(solver_is_sound(damaged) != inherits(damaged, "gp_vecchia"))
  },
  precision = function(case) stopifnot(identical(solver_precision(case$solver), "double")),
  rest = function(case) {
    solver_release(case$solver)
    solver_precision_diagonal(case$solver, case$system)
    solver_rest(case$solver)
    stopifnot(!holds_memory(case$solver))
    solver_factor(case$solver, replace(case$system, "nugget", 1))
    solver_multiply(case$solver, case$system, case$columns)
    solver_rest(case$solver)
    # Only a factor is worth keeping.
    stopifnot(holds_memory(case$solver) == is_exact_case(case), is.null(case$solver$prior))
    signed_checks$solve(case)
  },
  release = function(case) {
    solver_factor(case$solver, case$system)
    solver_release(case$solver)
    stopifnot(!holds_memory(case$solver))
    signed_checks$solve(case)
  }
)

solver_checks <- c(signed_checks, likelihood_checks, prediction_checks, housekeeping_checks)

# Raises an error if the solver breaks that part of the contract.
check_solver <- function(case, part) {
  only_for_families <- c("paired_sums", "site_variances", "correlated_sites")
  if (part %in% only_for_families && !case$solver$traits$takes_families) {
    return(invisible())
  }
  withr::local_seed(1)
  solver_checks[[part]](case)
  if (case$is_signed && part %in% names(signed_checks)) solver_checks[[part]](case$signed)
  invisible()
}

# How near Vecchia's approximation is to the exact method, on two subsets that are small enough for
# both. One is compact, and so as dense as the data. The other is spread out, and sees what reaches
# far.

checked_rows <- 1000

# Beyond these, estimates and intervals are usually out by more than their own uncertainty allows.
most_gap_per_row <- 0.005
least_error_ratio <- 0.8

checked_subsets <- function(solver, system, checked_rows) {
  rows <- seq_len(nrow(solver$points))
  if (length(system$ignored) < length(rows) && !has_given_neighbours(solver)) {
    rows <- setdiff(rows, system$ignored)
  }
  # Only the first rows are sure to have their given neighbours among them.
  if (length(rows) <= checked_rows || has_given_neighbours(solver)) {
    return(list(utils::head(rows, checked_rows)))
  }
  space <- metric_space(solver$points[rows, , drop = FALSE], solver$layout)
  spread <- spread_rows(length(rows), checked_rows)
  sample <- space$points[, spread, drop = FALSE]
  centre <- sample[, which.min(colSums(abs(sample - apply(sample, 1, stats::median))))]
  distances <- colSums(pmin(abs(space$points - centre), space$caps)^2)
  list(rows[sort(order(distances)[seq_len(checked_rows)])], rows[spread])
}

# The `gap` between the two log likelihoods, and the least `ratio` of a trend coefficient's claimed
# standard error to its true one.
compare_with_exact <- function(solver, posterior, rows, settings) {
  model <- list(
    points = solver$points[rows, , drop = FALSE], centre = solver$centre, inputs = solver$inputs,
    layout = solver$layout, settings = settings
  )
  if (has_given_neighbours(solver)) {
    model$settings$neighbours <- model$settings$neighbours[, rows, drop = FALSE]
  }
  # Single precision's rounding errors are not the approximation's.
  is_single <- solver_precision(solver) == "single"
  model$settings$precision <- "double"
  near <- new_solver(model)
  near$place <- if (is_single) place_at(device = "cpu") else solver_place(solver)
  exact <- dense_solver(model$points, "double", place_at(device = "cpu"), model$centre)
  on.exit(lapply(list(near, exact), solver_release))

  trend <- posterior$columns[rows, -1, drop = FALSE]
  trend <- qr(if (any(trend != 0)) trend else rep(1, length(rows)))
  own <- seq_len(min(trend$rank, 20))
  trend <- qr.Q(trend)[, own, drop = FALSE]
  system <- posterior$system[matrix_fields]
  system$variance <- rep_len(system$variance, nrow(solver$points))[rows]
  system$data <- cbind(trend, posterior$columns[rows, 1])
  loglik <- function(solver, system) {
    found <- solver_factor(solver, system)
    -(found$log_determinant + utils::tail(found$cross_products, 1)) / 2
  }
  # A few epsilon on the diagonal move the exact value as far as its own rounding errors do.
  shaken <- system
  shaken$variance <- system$variance +
    4 * .Machine$double.eps * point_variance(system$plan, system$theta, model$points)$value
  exact_values <- c(loglik(exact, shaken), loglik(exact, system))
  gap <- max(abs(loglik(near, system) - exact_values[[2]]) - 2 * abs(diff(exact_values)), 0)
  solved <- solver_solve(near, system)$solved[, own, drop = FALSE]
  claimed <- solve(crossprod(trend, solved), tol = 0)
  # These columns times the data are the estimates.
  weights <- solved %*% claimed
  noise <- system$nugget + system$variance
  true <- colSums(weights * (solver_multiply(exact, system, weights) + noise * weights))
  c(gap = gap, ratio = sqrt(min(diag(claimed) / true)))
}

# For the solver's own `settings`, or for others that it might have.
check_against_exact <- function(solver, posterior, settings = NULL, rows = checked_rows) {
  subsets <- checked_subsets(solver, posterior$system, rows)
  found <- vapply(
    subsets, compare_with_exact, double(2),
    solver = solver, posterior = posterior,
    settings = settings %||% replace(solver$settings, "latent", is_latent(solver))
  )
  list(rows = length(subsets[[1]]), gap = max(found["gap", ]), error_ratio = min(found["ratio", ]))
}

#' @export
solver_check.gp_vecchia <- function(solver, posterior) { # nolint: object_name.
  check <- check_against_exact(solver, posterior)
  rows <- check$rows
  is_far <- check$gap > max(most_gap_per_row * rows, 2)
  check$is_poor <- !isFALSE(is_far || check$error_ratio < least_error_ratio)
  groups <- any(entry_levels(posterior$system$plan) > 0) && is.null(solver$effects)
  advice <- c(
    if (groups) "`random =` for the effects of groups",
    if (!is_latent(solver)) "`latent = TRUE`, which suits noisy data",
    "more `neighbours`", "or method = \"exact\"."
  )
  c(check, list(advice = paste("Try", paste(advice, collapse = "; "))))
}

# A large fit first fits an evenly spread quarter of its rows.

# NULL if there are too few rows to gain by that.
subset_problem <- function(problem, space) {
  size <- nrow(problem$solver$points)
  wanted <- max(size %/% 4, 500, 40 * sum(space$free), 4 * ncol(problem$model$trend))
  if (3 * wanted <= size) {
    units <- row_units(problem$model)
    chosen <- spread_rows(max(units), ceiling(wanted / size * max(units)))
    model <- model_rows(problem$model, which(units %in% chosen))
    solver <- if (length(chosen) < max(units)) solver_for_subset(problem$solver, model)
    if (!is.null(solver)) new_problem(model, problem$plan, solver)
  }
}

# What a subset tells of the whole: the `spaces` to start from, the likelihood's `curvature` in the
# chart, and the `jitter` that it needed.
learn_from_subset <- function(problem, spaces, budget, cluster) {
  space <- spaces[[1]]
  is_given <- !any(space$automatic)
  part <- if (!is_given || length(spaces) == 1) subset_problem(problem, space)
  if (is.null(part) || seconds_left(budget) <= 0) {
    return(list(spaces = spaces))
  }
  on.exit(solver_release(part$solver))
  found <- list(theta = space$value, jitter = 0)
  if (!is_given) found <- find_optimum(part, spaces, budget, cluster)
  if (isTRUE(found$is_doubtful)) {
    return(list(spaces = list(exact_start(space, found$start))))
  }
  curvature_at <- function(theta) {
    with_problem_jitter(jittered(part, found$jitter), theta, function(part) {
      guess_curvature(new_search(part, exact_start(space, theta)), budget)
    })
  }
  theta <- found$theta
  guessed <- curvature_at(theta)
  if (!is_given && !is.null(guessed$result)) {
    nearer <- pulled_back(space, theta, guessed$result, part$model$settings$precision)
    if (any(nearer != theta)) guessed <- curvature_at(nearer)
    theta <- nearer
  }
  growth <- nrow(problem$model$points) / nrow(part$model$points)
  list(
    spaces = list(exact_start(space, theta)), jitter = guessed$jitter,
    curvature = if (!is.null(guessed$result)) growth * guessed$result
  )
}

# What the subset cannot see drifts to where the gradient vanishes, and would never come back.
pulled_back <- function(space, theta, curvature, precision) {
  chart <- new_chart(space, precision)
  par <- to_chart(chart, theta)
  finest <- to_chart(chart, space$value * space$crowding) - log(20)
  nearer <- pmin(pmax(par, finest), to_chart(chart, space$value) + log(20))
  adrift <- !(diag(curvature) > 0.2) & nearer != par
  replace(theta, chart$at[adrift], from_chart(chart, nearer, theta)[chart$at[adrift]])
}

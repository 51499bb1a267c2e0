# An approximation that its check finds wanting gives way to the cheapest that passes. Only what the
# user left open may change: settings name that in `open`, and later ones keep the first as `asked`.

# Small data are held to a log likelihood within about 2. Large data would pay dearly for that.
good_gap <- function(size) min(max(size / 25000, 0.8), 4)
good_error_ratio <- 0.93

is_good_check <- function(check, size) {
  isTRUE(check$gap <= good_gap(size) && check$error_ratio >= good_error_ratio)
}

# In the seconds of R/structure.R.
vecchia_seconds <- function(settings, size) {
  share <- settings$neighbours / 30
  size * (2.5e-6 * share^2.4 * (1 + !is.null(settings$chosen_at)) + 3e-5 * share * settings$latent)
}

# On the CPU, so that every device makes the same choice.
exact_seconds <- function(solver, plan) {
  setting <- replace(structure_setting(solver), "speed", 1)
  cheapest_blueprint(solver$points, plan, setting)$cost[["whole"]]
}

# An evaluation may always take this long, and otherwise this many times as long as it did.
cheap_seconds <- 1
most_slowdown <- 50

# All that cost more than the solver's own, cheapest first.
better_settings <- function(solver, system) {
  now <- replace(solver$settings, "latent", is_latent(solver))
  now$asked <- now$asked %||% solver$settings
  can <- function(name) name %in% now$open
  options <- expand.grid(
    latent = unique(c(now$latent, if (can("latent") && now$precision == "double") TRUE)),
    is_chosen = unique(c(!is.null(now$chosen_at), if (can("neighbours")) TRUE)),
    neighbours = unique(c(now$neighbours, if (can("neighbours")) 2L * now$asked$neighbours))
  )
  chosen_at <- list(
    theta = covariance_part(system$plan, system$theta),
    noise = stats::median(system$nugget + system$variance)
  )
  found <- lapply(seq_len(nrow(options))[-1], function(k) {
    settings <- replace(now, c("latent", "neighbours"), options[k, c("latent", "neighbours")])
    settings$chosen_at <- if (options$is_chosen[[k]]) chosen_at
    settings
  })
  found[order(vapply(found, vecchia_seconds, 0, size = 1))]
}

# NULL if there is nothing to gain. `check` is the solver's own.
improved_vecchia <- function(solver, posterior, check) {
  size <- nrow(solver$points)
  settings <- solver$settings
  if (length(settings$open) == 0 || is_good_check(check, size)) {
    return(NULL)
  }
  exact <- list(
    precision = settings$precision, method = "exact", asked = settings$asked %||% settings
  )
  by_exact <- if ("method" %in% settings$open) exact_seconds(solver, posterior$system$plan)
  best <- NULL
  gap <- check$gap / 2
  for (trial in better_settings(solver, posterior$system)) {
    if (isTRUE(by_exact < vecchia_seconds(trial, size))) {
      return(exact)
    }
    found <- tryCatch(
      check_against_exact(solver, posterior, trial),
      gpugp_not_positive_definite = function(error) NULL
    )
    if (is_good_check(found, size)) {
      return(trial)
    }
    if (isTRUE(found$gap < gap)) {
      best <- trial
      gap <- found$gap / 2
    }
  }
  plain <- vecchia_seconds(list(neighbours = 30, latent = FALSE), size)
  if (isTRUE(by_exact < max(cheap_seconds, most_slowdown * plain))) exact else best
}

with_settings <- function(problem, settings, ...) {
  model <- replace(problem$model, "settings", list(settings))
  model$layout <- if (settings$method == "vecchia") problem$solver$layout
  solver_release(problem$solver)
  release_parcels(problem$solver)
  replace(problem, c("model", "solver"), list(model, new_solver(model, problem$plan, ...)))
}

# `estimate(fit, problem, theta)` fits again: from there, or if that is NULL from the beginning.
improved_fit <- function(fit, estimate) {
  for (round in 1:3) {
    if (length(fit$model$settings$open) == 0) break
    check <- approximation_check(fit)
    improve <- function(solver, posterior) improved_vecchia(solver, posterior, check)
    settings <- suppressWarnings(ask_solver(fit, improve), "gpugp_jitter")
    if (is.null(settings)) break
    problem <- with_settings(jittered(problem_of(fit), 0), settings, gives_way = TRUE)
    start <- if (settings$method == "vecchia") fit$theta
    fit$precision_diagonal <- NULL
    fit <- finished_fit(estimate(fit, problem, start), problem$solver)
  }
  fit
}

# A likelihood alone is checked on so few rows first, which costs little beside its set-up. They
# show about this share of the gap.
screened_rows <- 250
screened_share <- 0.2

# For gp_loglik() and gp_objective(), if the user gave nothing but the method.
improved_problem <- function(problem, theta) {
  solver <- problem$solver
  size <- nrow(solver$points)
  is_open <- all(c("method", "ordering") %in% solver$settings$open)
  system <- if (is_open && size > neighbour_count(solver) + 1) problem_system(problem, theta)
  if (is.null(system)) {
    return(problem)
  }
  last <- ncol(system$data)
  posterior <- list(
    system = system, columns = system$data[, c(last, seq_len(last - 1)), drop = FALSE]
  )
  vecchia_metric(solver, process_system(solver, system))
  improve <- function() {
    screen <- check_against_exact(solver, posterior, rows = screened_rows)
    if (!is_good_check(replace(screen, "gap", screen$gap / screened_share), size)) {
      improved_vecchia(solver, posterior, solver_check(solver, posterior))
    }
  }
  settings <- tryCatch(improve(), gpugp_not_positive_definite = function(error) NULL)
  if (is.null(settings)) problem else with_settings(problem, settings)
}

# What a latent solver keeps on the device. Its `iterative` is an environment with the `engine`, and
# with what that has been given so far, so that nothing is computed twice.

# Shares of the process's largest variance. This much goes on its diagonal, or a smooth process's
# neighbours would be singular.
latent_nugget_share <- 1e-11

# The noise is at least this. An effect and the process can trade values, which only the noise
# resists, so rounding errors call for more of it there.
noise_share <- function(effects) if (effects$count > 0) 1e-8 else 1e-14

most_solve_steps <- 1000L

# Memory grows with the columns that are solved together.
most_solved_columns <- 32

count_unknowns <- function(solver) nrow(solver$points) + (solver$effects$count %||% 0)

# Up to 256 unknowns, each has a probe of its own, and nothing is left to chance.
count_probes <- function(unknowns) min(unknowns, max(32, 2^16 %/% unknowns))

# Branches that are next to each other in the tree would wait for each other in a triangular solve.
# So each of its levels is visited in 64 interleaved passes.
interleaved_positions <- function(size) {
  position <- seq_len(size)
  reversed <- Reduce(function(passes, bit) c(2L * passes, 2L * passes + 1L), 1:6, 0L)
  order(floor(log2(position)), reversed[position %% 64L + 1L])
}

# As arrange_points(), and each point's place in the tree, by which near ones get different probes.
arrange_latent <- function(solver, system) {
  metric <- vecchia_metric(solver, system)
  in_tree <- ordered_rows(solver$points, metric, "maxmin")
  arranged <- if (solver$settings$ordering == "maxmin" && !has_given_neighbours(solver)) {
    order <- in_tree[interleaved_positions(length(in_tree))]
    count <- min(neighbour_count(solver), length(order) - 1L)
    ordered <- solver$points[order, , drop = FALSE]
    list(order = order, members = earlier_members(solver, system, ordered, count))
  } else {
    arrange_points(solver, system)
  }
  c(arranged, list(place = order(in_tree)[arranged$order]))
}

latent_state_of <- function(solver, system) {
  if (!native_is_held(solver$iterative$engine)) {
    effects <- effects_of(solver, system$plan)
    arranged <- arrange_latent(solver, process_system(solver, system))
    ordered <- function(x) x[arranged$order, , drop = FALSE]
    probes <- count_probes(count_unknowns(solver))
    colours <- c(arranged$place, nrow(solver$points) + seq_len(effects$count)) %% probes
    engine <- with_room(solver, function() {
      native_latent(
        as_records(solver, ordered(solver$points), NULL, 0), ncol(solver$points), arranged$members,
        arranged$order - 1L, t(ordered(effects$level)) - 1L, t(ordered(effects$slope)), colours,
        probes, solver_place(solver)
      )
    })
    solver$iterative <- list2env(list(engine = engine), parent = emptyenv())
  }
  solver$iterative
}

release_latent <- function(solver) {
  if (!is.null(solver$iterative)) native_release(solver$iterative$engine)
  solver$iterative <- NULL
}

# The process's largest prior variance, and the point that it is `at`.
largest_variance <- function(solver, system) {
  plan <- effects_of(solver, system$plan)$process
  theta <- covariance_part(plan, system$theta)
  kept_for(solver, "largest", list(plan, theta), function() {
    variances <- prior_variances(plan, theta, solver$points)
    list(value = max(variances, 1e-280), at = c(which.max(variances), 1)[[1]])
  })
}

latent_noise <- function(solver, system) {
  least <- noise_share(effects_of(solver, system$plan)) * largest_variance(solver, system)$value
  noise <- rep_len(system$nugget + system$variance, nrow(solver$points))
  if (!isTRUE(min(noise) >= least)) noise[which(abs(noise) < least)] <- least
  noise
}

regressed_engine <- function(solver, system) {
  state <- latent_state_of(solver, system)
  description <- describe_system(solver, process_system(solver, system))
  kept_for(state, "regressed", description, function() {
    state$weighed <- NULL
    nugget <- latent_nugget_share * largest_variance(solver, system)$value
    with_room(solver, function() native_latent_regress(state$engine, description, nugget))
    state$engine
  })
}

weighed_engine <- function(solver, system) {
  engine <- regressed_engine(solver, system)
  kept_for(solver$iterative, "weighed", system[matrix_fields], function() {
    variances <- effect_variances(effects_of(solver, system$plan), system$theta)
    precisions <- 1 / latent_noise(solver, system)
    with_room(solver, function() native_latent_weigh(engine, precisions, variances))
    engine
  })
}

# Latent::Determinant. The engine keeps these probes for the sums.
latent_determinant <- function(solver, system) {
  kept_for(latent_state_of(solver, system), "probed", system[matrix_fields], function() {
    engine <- weighed_engine(solver, system)
    iterated(solver, function(steps) native_latent_probe(engine, steps))
  })
}

latent_solution <- function(solver, system) {
  kept_for(latent_state_of(solver, system), "solution", system, function() {
    latent_solve(solver, system, system$data, TRUE)
  })
}

# For each of the columns: `solved`, and the posterior mean of the `effects` and, on request, of the
# `process`. `pull` has a row for each level, and `slack` is a relative error that would do.
latent_solve <- function(solver, system, columns, wants_process = FALSE, pull = NULL, slack = 0) {
  engine <- weighed_engine(solver, system)
  parts <- lapply(runs_of(ncol(columns), most_solved_columns), function(own) {
    own_pull <- if (is.null(pull)) double() else t(pull[, own, drop = FALSE])
    found <- iterated(solver, function(steps) {
      native_latent_solve(
        engine, columns[, own, drop = FALSE], own_pull, wants_process, slack, steps
      )
    })
    replace(found, "effects", list(matrix(found$effects, ncol = length(own), byrow = TRUE)))
  })
  fields <- c("solved", "process", "effects")
  sapply(fields, function(field) do.call(cbind, lapply(parts, `[[`, field)), simplify = FALSE)
}

# Runs `work(most_steps)`. One warning serves all of a solver's solves.
iterated <- function(solver, work) {
  most <- solver$most_steps %||% most_solve_steps
  found <- with_room(solver, function() work(most))
  if (!found$has_converged && is.null(solver$has_warned)) {
    solver$has_warned <- TRUE
    warn(
      "solve_not_converged", "an iterative solve had not converged after ", most, " steps, so the ",
      "result may be inaccurate. Try a rougher covariance, more noise, or method = \"exact\"."
    )
  }
  found
}

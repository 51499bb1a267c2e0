# Vecchia's approximation. Its `layout` is the space in which points are near. The first system
# fixes that, and the same order and neighbours follow from it, so a saved model need not hold them.

# nolint start: object_name, object_length.

vecchia_settings <- function(neighbours, ordering, latent = NULL) {
  orderings <- if (is.matrix(neighbours)) "none" else c("maxmin", "random", "none")
  settings <- list(
    method = "vecchia", neighbours = check_neighbours(neighbours %||% 30),
    ordering = check_choice(ordering %||% orderings[[1]], "ordering", orderings)
  )
  if (!is.null(latent)) settings$latent <- check_flag(latent, "latent")
  # What R/vecchia-improve.R may change.
  is_open <- c(
    latent = is.null(latent), neighbours = is.null(neighbours), ordering = is.null(ordering)
  )
  is_open <- c(is_open, method = all(is_open[c("latent", "neighbours")]))
  if (!is.matrix(neighbours) && !isFALSE(latent)) settings$open <- names(which(is_open))
  settings
}

#' @include solver.R
solver_methods$vecchia <- list(settings = vecchia_settings, start = function(solver, model) {
  for (name in leaf_trait(solver$plan, "name")[leaf_trait(solver$plan, "is_tabled")]) {
    bad_argument(
      "cov_", name,
      "() cannot be used with method = \"vecchia\", since its levels have no distances."
    )
  }
  set_traits(
    solver,
    spreads_predictions = TRUE, draws_densely = FALSE, longest_sum = neighbour_count(solver)
  )
  # A family needs the latent process, and random effects reach further than neighbours do.
  if (model$settings$latent %||% (!is.null(model$inputs$effects) || solver$is_for_family)) {
    return(start_latent(solver))
  }
  class(solver) <- c(if (!is.null(solver$cluster)) "gp_shards", "gp_vecchia")
  set_traits(
    solver,
    description = paste("By Vecchia's approximation, with", neighbours_text(solver)),
    takes_families = FALSE, chosen_by = "method = \"vecchia\" and `latent = FALSE`",
    spreads_likelihood = !is.null(solver$cluster), takes_noise_shares = is.null(solver$cluster)
  )
})

has_given_neighbours <- function(solver) is.matrix(solver$settings$neighbours)

neighbour_count <- function(solver) {
  given <- solver$settings$neighbours
  if (is.matrix(given)) nrow(given) - 1L else given
}

neighbours_text <- function(solver) {
  paste(
    neighbour_count(solver),
    if (is.null(solver$settings$chosen_at)) "neighbours" else "chosen neighbours"
  )
}

vecchia_metric <- function(solver, system) {
  if (is.null(solver$layout)) solver$layout <- metric_for(solver$points, system$plan, system$theta)
  solver$layout
}

# The `order` of the rows, and the `members` of the rows in that order.
arrange_points <- function(solver, system) {
  size <- nrow(solver$points)
  metric <- vecchia_metric(solver, system)
  given <- solver$settings$neighbours
  if (is.matrix(given)) {
    if (ncol(given) != size) {
      bad_argument("`neighbours` has ", ncol(given), " rows, but there are ", size, " points.")
    }
    return(list(order = seq_len(size), members = given))
  }
  # Ignored rows come last and are nobody's neighbours, so the others are as they would be alone.
  ignored <- if (length(system$ignored) < size) system$ignored
  counted <- if (length(ignored) > 0) seq_len(size)[-ignored] else seq_len(size)
  points_of <- function(rows) solver$points[rows, , drop = FALSE]
  order <- counted[ordered_rows(points_of(counted), metric, solver$settings$ordering)]
  count <- min(given, size - 1L)
  members <- earlier_members(solver, system, points_of(order), count)
  if (length(ignored) > 0) {
    order <- c(order, ignored)
    last <- nearest_members(points_of(order), metric, length(counted), TRUE, count)
    members <- cbind(members, last)
  }
  list(order = order, members = members)
}

# The records of Neighbourhoods in src/core/vecchia.h.
as_records <- function(solver, points, data, variance) {
  t(unname(cbind(centred(points, solver$centre), data, variance)))
}

# A search changes the variances at every step, and that leaves the sets where they are.
vecchia_engine <- function(solver, system) {
  observed <- list(system$data, system$ignored)
  if (!native_is_held(solver$engine) || !identical(solver$observed, observed)) {
    solver_release(solver)
    arranged <- arrange_points(solver, system)
    records <- as_records(solver, solver$points, system$data, system$variance)
    solver$engine <- place_sets(solver, records[, arranged$order, drop = FALSE], arranged$members)
    solver$order <- arranged$order
    solver$observed <- observed
    solver$variance <- list(system$variance, NULL)
  }
  variance <- list(system$variance, system$noise_shares)
  if (!identical(solver$variance, variance)) {
    solver$variance <- NULL
    if (is.null(system$noise_shares)) {
      place_variances(solver, rep_len(system$variance, nrow(solver$points))[solver$order])
    } else {
      native_vecchia_variances(solver$engine, system$noise_shares[solver$order], TRUE)
    }
    solver$variance <- variance
  }
  solver$engine
}

# R/solver-cluster.R puts the sets elsewhere, through these three. The last gives the `sums`, and
# if asked the `diagonal`. Both that and the variances are in the order of the records.
place_sets <- function(solver, records, members) UseMethod("place_sets")
place_variances <- function(solver, variances) UseMethod("place_variances")
sum_sets <- function(solver, system, mixing, diagonal = FALSE) UseMethod("sum_sets")

# `points` is how many the diagonal that follows the sums has.
split_sums <- function(numbers, points) {
  count <- length(numbers) - points
  list(sums = numbers[seq_len(count)], diagonal = if (points > 0) numbers[count + seq_len(points)])
}

#' @export
place_sets.gp_vecchia <- function(solver, records, members) {
  native_vecchia(records, ncol(solver$points), members, solver_place(solver))
}

#' @export
place_variances.gp_vecchia <- function(solver, variances) {
  native_vecchia_variances(solver$engine, variances)
}

#' @export
sum_sets.gp_vecchia <- function(solver, system, mixing, diagonal = FALSE) {
  engine <- vecchia_engine(solver, system)
  split_sums(
    native_vecchia_sums(engine, describe_system(solver, system), system$nugget, mixing, diagonal),
    diagonal * nrow(solver$points)
  )
}

#' @export
solver_factor.gp_vecchia <- function(solver, system) {
  sums <- sum_sets(solver, system, double())$sums
  if (!all(is.finite(sums))) {
    abort(
      "not_positive_definite", "the covariance of a point and its neighbours is not positive ",
      "definite."
    )
  }
  list(log_determinant = sums[[1]], cross_products = sums[-1])
}

#' @export
solver_sums.gp_vecchia <- function(solver, system, mix, wanted = character()) {
  found <- sum_sets(solver, system, tcrossprod(mix), "diagonal" %in% wanted)
  if (!is.null(found$diagonal)) found$diagonal[solver$order] <- found$diagonal
  found
}

#' @export
solver_solve.gp_vecchia <- function(solver, system, columns = NULL) {
  system$data <- columns %||% system$data
  engine <- vecchia_engine(solver, system)
  last <- ncol(system$data) + 1
  cells <- matrix(0, nrow(solver$points), last)
  cells[solver$order, ] <-
    native_apply_precision(engine, describe_system(solver, system), system$nugget)
  list(solved = cells[, -last, drop = FALSE], precision_diagonal = cells[, last])
}

#' @export
solver_precision_diagonal.gp_vecchia <- function(solver, system) {
  solver_solve(solver, system)$precision_diagonal
}

#' @export
solver_adapt.gp_vecchia <- function(solver, plan, theta) {
  if (has_given_neighbours(solver)) {
    return(FALSE)
  }
  metric <- metric_for(solver$points, plan, theta)
  if (!is.null(solver$layout) && !metrics_differ(metric, solver$layout)) {
    return(FALSE)
  }
  solver_release(solver)
  solver$layout <- metric
  TRUE
}

#' @export
solver_for_subset.gp_vecchia <- function(solver, model) {
  if (!has_given_neighbours(solver)) new_solver(model, solver$plan, solver$cluster)
}

#' @export
solver_is_sound.gp_vecchia <- function(solver) {
  given <- solver$settings$neighbours
  own <- seq_len(nrow(solver$points)) - 1L
  sound_sets <- if (is.matrix(given)) {
    is.integer(given) && identical(given[nrow(given), ], own) &&
      all(given >= -1 & given <= rep(own, each = nrow(given)))
  } else {
    is_count(given, most_neighbours)
  }
  chosen_at <- solver$settings$chosen_at
  metric <- solver$layout
  size <- length(metric$column)
  all(
    is.null(chosen_at) || is_numbers(chosen_at$noise, 1) && is.numeric(chosen_at$theta),
    sound_sets, isTRUE(solver$settings$ordering %in% c("maxmin", "random", "none")), size > 0,
    metric$column %in% seq_len(ncol(solver$points)), is_numbers(metric$weight, size),
    length(metric$period) == size, is.na(metric$period) | metric$period > 0
  )
}

#' @export
solver_release.gp_vecchia <- function(solver) {
  if (!is.null(solver$engine)) native_release(solver$engine)
  solver$engine <- solver$order <- solver$observed <- solver$variance <- NULL
  invisible()
}

# nolint end

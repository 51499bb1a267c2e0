# Vecchia's approximation behind a model. Its first evaluation fixes `model$metric`, from which the
# same order and neighbours can be found again, so a saved model need not hold them.

is_vecchia <- function(model) model$settings$method == "vecchia"

# The records of Neighbourhoods in src/core/vecchia.h.
as_records <- function(model, points, data, variance) {
  t(unname(cbind(centred(points, model$centre), data, variance)))
}

# With a cluster, the workers hold the devices, and this process only the neighbours.
ready_vecchia <- function(model, plan, theta) {
  if (native_is_held(model$engine)) {
    return(invisible())
  }
  release_model(model)
  model$metric <- model$metric %||% neighbour_metric(model, plan, theta)
  arranged <- arrange_points(model)
  records <- as_records(model, model$points, model$basis$data, model$known_sd^2)
  records <- records[, arranged$order, drop = FALSE]
  if (has_cluster(model)) send_shards(model, records, arranged$members, plan, theta)
  place <- if (has_cluster(model)) place_at(device = "cpu") else model_place(model)
  model$order <- arranged$order
  model$engine <- native_vecchia(records, ncol(model$points), arranged$members, place)
}

vecchia_sums <- function(model, plan, theta, mixing = double()) {
  ready_vecchia(model, plan, theta)
  request <- list(
    describe_covariance(plan, theta, model$centre), noise_variance(model, theta), mixing
  )
  if (has_cluster(model)) {
    return(sum_shards(model, request, plan, theta))
  }
  native_vecchia_sums(model$engine, request[[1]], request[[2]], request[[3]])
}

# What native_factor() gives for the exact method.
vecchia_summary <- function(model, plan, theta) {
  sums <- vecchia_sums(model, plan, theta)
  if (!all(is.finite(sums))) {
    abort(
      "not_positive_definite", "the covariance of a point and its neighbours is not positive ",
      "definite."
    )
  }
  list(log_determinant = sums[[1]], cross_products = sums[-1])
}

# inverse(K) times the model's data, and then the diagonal of inverse(K).
vecchia_precision <- function(model, plan, theta) {
  ready_vecchia(model, plan, theta)
  description <- describe_covariance(plan, theta, model$centre)
  cells <- native_apply_precision(model$engine, description, noise_variance(model, theta))
  result <- matrix(0, nrow(model$points), ncol(model$basis$data) + 1)
  result[model$order, ] <- cells
  result
}

# Finds neighbours again at the estimates, and climbs on, while that changes them much.
refresh_neighbours <- function(model, plan, space, found, curvature, run) {
  if (is.matrix(model$settings$neighbours)) {
    return(found)
  }
  for (round in 1:3) {
    metric <- neighbour_metric(model, plan, found$theta)
    if (!is.null(exhausted(run, model)) || !metrics_differ(metric, model$metric)) break
    release_model(model)
    model$metric <- metric
    model$best <- NULL
    found <- ascend_from(model, plan, exact_start(space, found$theta), curvature, run)
  }
  found
}

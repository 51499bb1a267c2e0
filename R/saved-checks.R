# What must hold of a fit or an objective before anything is computed from it.

is_count <- function(x, most) is_numbers(x, 1) && x >= 1 && x <= most && x == round(x)

is_numbers <- function(x, lengths) is.numeric(x) && length(x) %in% lengths && all(is.finite(x))

is_numbers_in <- function(x, rows, cols) {
  is.matrix(x) && nrow(x) == rows && is_numbers(x, as.double(rows) * cols) && ncol(x) == cols
}

# Each further argument is named after a field, and says whether that is sound. They are evaluated
# in order, so each may rely on those before.
require_fields <- function(what, prefix, ...) {
  for (k in seq_len(...length())) {
    if (!isTRUE(tryCatch(...elt(k), error = identity, warning = identity))) {
      stop_damaged(what, "`", prefix, ...names()[[k]], "` is not as gpugp left it.")
    }
  }
}

check_saved_model <- function(model, what) {
  require_fields(what, "", model = is.list(model) && is.list(model$inputs))
  size <- NROW(model$points)
  inputs <- NCOL(model$points)
  terms <- NCOL(model$trend)
  levels <- model$inputs$levels %||% integer(inputs)
  require_fields(
    what, "model$",
    points = size > 0 && inputs > 0 && is_numbers_in(model$points, size, inputs),
    inputs = is_numbers(model$inputs$term, inputs) && is_numbers(levels, inputs),
    points = all(vapply(which(levels > 0), function(k) {
      all(model$points[, k] %in% seq_len(levels[[k]]))
    }, NA)),
    y = is_numbers(model$y, size), trend = is_numbers_in(model$trend, size, terms),
    known_sd = is_numbers(model$known_sd, c(1, size)) && all(model$known_sd >= 0),
    reml = isTRUE(model$reml) || isFALSE(model$reml), centre = is_numbers(model$centre, inputs),
    prior = is_sound_prior(all_priors(model)),
    jitter = is_numbers(model$jitter, 1) && model$jitter >= 0,
    basis = is_numbers_in(model$basis$data, size, terms + 1) &&
      is_numbers_in(model$basis$r, terms, terms) && is_numbers(model$basis$projection, terms),
    by_row = all(vapply(model$by_row, function(x) NROW(x) == size && is_numbers(x, length(x)), NA)),
    observation = rows_are_sound(model) && is_numbers(process_spread(model), 1),
    sites = identical(model$sites, if (shares_sites(model$observation)) find_sites(model$points)),
    settings = model$settings$precision %in% c("double", "single") &&
      solver_is_sound(new_solver(model))
  )
}

# A plan follows from its covariance and the inputs, so it is made again and compared. The fresh one
# is the one to use, since it has any fields that were added after this one was saved.
replanned <- function(plan, inputs, what) {
  require_fields(
    what, "", plan = inherits(plan$covariance, "gp_covariance") || identical(inputs$visible, 0L)
  )
  fresh <- checking(what, plan_covariance(plan$covariance, inputs))
  same <- c("family", "entries", "column", "steps", "sigma_at", "shape_at", "scale_at")
  same_parameters <- c("name", "kind", "leaf")
  require_fields(
    what, "",
    plan = identical(lapply(plan[same], as.double), lapply(fresh[same], as.double)) &&
      identical(plan$parameters[same_parameters], fresh$parameters[same_parameters])
  )
  fresh
}

is_sound_space <- function(space, model, plan) {
  count <- length(plan$parameters$name) + length(observation_parameters(model, list())$name)
  all(
    lengths(space[space_fields]) == count, space$scale %in% names(parameter_scales),
    is.logical(space$free), !anyNA(space$free), is.character(space$name), is.numeric(space$lower),
    is.numeric(space$upper), space$lower <= space$upper, is_numbers(space$step, count)
  )
}

# Only a parameter that is held may lie on the edge of its domain, as a noise of 0 does.
is_sound_theta <- function(theta, space) {
  edge <- function(side) scale_field(space$scale, "domain", side)
  is_numbers(theta, length(space$name)) && all(theta >= edge(1) & theta <= edge(2)) &&
    all((theta > edge(1) & theta < edge(2)) | !space$free)
}

check_saved_objective <- function(saved) {
  check_saved_model(saved$model, "objective")
  saved$plan <- replanned(saved$plan, saved$model$inputs, "objective")
  require_fields(
    "objective", "",
    space = is_sound_space(saved$space, saved$model, saved$plan) &&
      is_sound_theta(saved$space$value, saved$space),
    failure_value = is_numbers(saved$failure_value, 1)
  )
  saved
}

check_saved_fit <- function(fit) {
  model <- fit[["model"]]
  check_saved_model(model, "fit")
  fit$plan <- replanned(fit[["plan"]], model$inputs, "fit")
  terms <- ncol(model$trend)
  require_fields(
    "fit", "",
    space = is_sound_space(fit[["space"]], model, fit$plan),
    theta = is_sound_theta(fit[["theta"]], fit$space), loglik = is_numbers(fit[["loglik"]], 1),
    beta = is_numbers(fit[["beta"]] %||% double(), terms),
    beta_root = is_numbers_in(fit[["beta_root"]], terms, terms),
    offset = is_numbers(fit[["offset"]], length(model$y)),
    data = is.data.frame(fit[["data"]]) && nrow(fit$data) == max(data_rows(model)),
    recipe = is_sound_recipe(fit[["recipe"]], fit$data, model$inputs),
    call = is.call(fit[["call"]]),
    na.action = is.null(fit[["na.action"]]) || is.numeric(fit$na.action),
    search = is.logical(fit[["search"]]$converged) && length(fit$search$converged) == 1 &&
      is_numbers(fit$search$rows, 1)
  )
  check_saved_solution(fit)
  fit
}

is_sound_recipe <- function(recipe, data, inputs) {
  all(
    inherits(recipe$terms, "terms"), inherits(recipe$trend, "terms"),
    inherits(recipe$formula, "formula"), is.environment(environment(recipe$terms)),
    length(recipe$inputs) == max(own_terms(inputs)),
    recipe$inputs %in% seq_along(variables_of(recipe$terms)),
    identical(as.character(names(recipe$kinds)), names(data)),
    lengths(input_levels(recipe))[own_terms(inputs)] == inputs$levels[seq_along(own_terms(inputs))]
  )
}

# A response from a family (R/family-definition.R), with the process integrated out by one of the
# approximations of R/approximation.R.

# nolint start: object_name, object_length.

family_observation <- function(family, settings, approximation) {
  structure(
    list(family = family, settings = settings, approximation = approximation),
    class = "gp_from_family"
  )
}

#' @export
observation_family.gp_from_family <- function(observation) {
  make <- families[[observation$family]]$make
  do.call(make, observation$settings[intersect(names(observation$settings), names(formals(make)))])
}

#' @export
read_response.gp_from_family <- function(observation, response, label, rows, source) {
  law <- definition_of(observation)
  found <- law$read(response, label, length(rows), observation$levels)
  bad <- which(!is.na(found$y) & !(is.finite(found$y) & law$accepts(found$y)))
  fault <- found$fault %||% if (length(bad) > 0) list(bad[[1]], found$y[[bad[[1]]]], law$must_be)
  if (!is.null(fault)) {
    bad_argument(
      backquote(label), " is ", format(fault[[2]], digits = 15), " in row ", rows[[fault[[1]]]],
      if (!is.null(source)) paste0(" of `", source, "`"), ", but for the ",
      family_name(observation),
      " family it must be ", fault[[3]], "!"
    )
  }
  found[intersect(names(found), c("y", "trials", "span"))]
}

#' @export
with_response_levels.gp_from_family <- function(observation, whole, used, name) {
  found <- definition_of(observation)$read_levels(whole, used, name)
  observation$levels <- found$levels
  observation$learnt <- found$learnt
  observation
}

#' @export
learnt_observation.gp_from_family <- function(observation, design) {
  observation$learnt <- c(observation$learnt, definition_of(observation)$learn(design))
  observation
}

#' @export
observed_rows.gp_from_family <- function(observation, design) {
  law <- law_at(observation)
  if (any(design$known_sd > 0)) {
    bad_argument("`known_sd` needs the gaussian family, not ", law$name, ".")
  }
  if (!is.null(design$dispersion) && is.null(law$row_terms)) stop_no_dispersion(law$name)
  weights <- design$weights %||% rep(1, length(design$y))
  found <- law$weigh(design$y, design$trials %||% design$span, weights)
  for (row in utils::head(found$doubt[[1]], 1)) {
    warn("doubtful_response", "the response in row ", design$rows[[row]], " ", found$doubt[[2]])
  }
  by_row <- c(
    found[c("row_size", "weight")],
    list(offset = design$offset, weights = weights * (design$trials %||% 1))
  )
  by_row$dispersion <- design$dispersion
  list(y = design$y, by_row = c(by_row, if (!law$has_peak) searched_rows(law, design, found)))
}

stop_no_dispersion <- function(family) {
  bad_argument(
    "`dispersion` needs the `noise_sd` of gaussian or gp_student(), which the ", family,
    " family lacks."
  )
}

# A search for the peaks is worth keeping, and so is the number by which a message names each `row`.
searched_rows <- function(law, design, found) {
  peak <- law$peak(design$y, found$row_size, design$rows)
  for (at in utils::head(which(is.na(peak) & found$weight > 0), 1)) {
    fault <- paste("is", law$log_density(design$y[[at]], found$row_size[[at]], 0))
    stop_bad_family(
      law, "log_density", design$rows[[at]], design$y[[at]], 0, fault, ", and is finite at no eta"
    )
  }
  numbers <- suppressWarnings(as.double(design$rows))
  list(peak = replace(peak, is.na(peak), 0), row = if (anyNA(numbers)) seq_along(peak) else numbers)
}

#' @export
shares_sites.gp_from_family <- function(observation) TRUE

#' @export
process_spread.gp_from_family <- function(model) family_starts(model)$spread

#' @export
rough_process.gp_from_family <- function(model) {
  starts <- family_starts(model)
  starts$etas[[1]] - model$by_row$offset - drop(trend_columns(model) %*% starts$beta)
}

# With the noise that the family would need if there were no process.
#' @export
with_noisier_start.gp_from_family <- function(model, space) {
  first <- length(space$name) - length(observation_parameters(model, list())$name)
  # A user's family must be given starts, which need not suit the data.
  may_move <- space$free & space$scale == "log" & (space$automatic | space$kind == "family")
  own <- intersect(first + seq_along(parameter_names(model$observation)), which(may_move))
  if (!approximation_of(model)$tries_all_noise || length(own) == 0 || !any(space$automatic)) {
    return(NextMethod())
  }
  noisier <- noisy_process_share^(space$automatic & space$is_magnitude)
  noisier[own] <- parameters_without_process(model, space, first, own) / space$value[own]
  c(space, list(noisier = noisier))
}

#' @export
process_limit.gp_from_family <- function(model) {
  largest <- approximation_of(model)$largest_spread
  if (is_identity(law_at(model$observation)$link)) {
    return(1)
  }
  min(largest / (process_spread(model) * kind_trait("sigma", "upper")), 1)
}

#' @export
observation_parameters.gp_from_family <- function(model, given) {
  law <- definition_of(model$observation)
  refuse_other_parameters(given, names(law$parameters), family_name(model$observation))
  row_sizes <- model$by_row$row_size[model$by_row$weight > 0]
  delayedAssign("spread", process_spread(model))
  each <- Map(function(name, describe) {
    own <- describe(spread, if (length(row_sizes) > 0) stats::median(row_sizes) else 1)
    own["value"] <- list(if (is.null(given[[name]])) own$value else checked_value(given, name, own))
    do.call(own_parameter, c(list(name), own[names(own) != "domain"]))
  }, names(law$parameters), law$parameters)
  parameters <- Reduce(
    function(a, b) Map(c, a, b), each, own_parameter(NULL, NULL, NULL, NULL, NULL)
  )
  parameters$free[] <- TRUE
  switch(law$row_terms %||% "none",
    dispersion = with_varying_noise(parameters, model$by_row),
    zero = with_zero_terms(parameters, model$by_row$dispersion),
    parameters
  )
}

checked_value <- function(given, name, own) {
  check <- if (identical(own$scale, "identity")) check_numeric else check_positive
  value <- check_finite(check(given[[name]], name, 1), name)
  ok <- value >= (own$least %||% -Inf) & value <= (own$limit %||% Inf)
  check_each(value, ok, name, "inside the family's limits")
}

#' @export
observation_values.gp_from_family <- function(model, values) {
  names <- parameter_names(model$observation)
  own <- stats::setNames(as.list(values[seq_along(names)]), names)
  terms <- model$by_row$dispersion
  if (is.null(terms)) {
    return(own)
  }
  name <- definition_of(model$observation)$row_terms
  c(own, stats::setNames(list(stats::setNames(values[-seq_along(names)], colnames(terms))), name))
}

#' @export
problem_system.gp_from_family <- function(problem, theta) NULL

#' @export
has_exact_gradient.gp_from_family <- function(model) {
  !approximation_of(model)$is_iterated && !is.null(definition_of(model$observation)$slopes)
}

#' @export
observed_value.gp_from_family <- function(problem, theta) {
  approximation <- approximation_of(problem$model)
  corrections <- lapply(approximation$corrections(problem), function(other) {
    list(problem = other, evaluation = observed_value(other, theta))
  })
  added <- vapply(corrections, function(own) own$problem$sign * own$evaluation$value, 0)
  latent <- latent_problem(problem, theta)
  state <- approximation$state(latent, problem)
  list(
    theta = theta, value = state$value + sum(added), system = state$guide$system, state = state,
    beta = trend_coefficients(problem$model, state$point$beta), corrections = corrections,
    root_inverse = state$trend_roots$firm %||% state$guide$root_inverse,
    handicap = latent$law$handicap * sum(state$cavities$leverage)
  )
}

#' @export
observed_gradient.gp_from_family <- function(problem, evaluation, information, wanted) {
  found <- state_gradient(problem, evaluation, information, wanted)
  for (own in evaluation$corrections) {
    more <- state_gradient(own$problem, own$evaluation, FALSE, wanted)
    plus_more <- function(sum, term) {
      if (length(sum) > 0 && length(term) > 0) sum + own$problem$sign * term
    }
    found$slopes <- plus_more(found$slopes, more$slopes)
    found$by_data$offset <- plus_more(found$by_data$offset, more$by_data$offset)
  }
  found
}

state_gradient <- function(problem, evaluation, information, wanted) {
  latent <- latent_problem(problem, evaluation$theta)
  guide <- evaluation$state$guide
  own <- approximation_of(problem$model)$gradient(latent, evaluation$state, wanted)
  if (!is.null(own$slopes)) {
    return(list(slopes = drop(own$slopes), by_data = list()))
  }
  information <- if (information) guide_information(latent, guide, own$spread_scores)
  # Moving one of the rows that share a site would make another model.
  by_points <- "x" %in% wanted && is.null(problem$model$sites)
  found <- solver_paired_sums(
    problem$solver, guide$system, own$left, own$right, "points"[by_points]
  )
  list(
    slopes = c(
      covariance_slopes(problem$plan, evaluation$theta, found),
      if (!is.null(own$scores)) colSums(own$scores)
    ),
    information = information, by_data = list(x = found$points, offset = own$by_eta),
    is_doubtful = own$is_doubtful
  )
}

# That of the Gaussian problem at the mode, and for the family's parameters the spread of their
# `scores`.
guide_information <- function(latent, guide, scores) {
  last <- ncol(guide$system$data)
  found <- solver_tangents(latent$solver, guide$system, as.double(seq_len(last) == last))
  if (!is.null(found)) {
    basis <- guide$means %*% guide$root_inverse
    result <- tangent_information(latent$solver, guide$system, found$tangents, basis)
    if (is.null(scores)) {
      return(result)
    }
    own <- crossprod(scores)
    if (latent$law$replaces_intercept) {
      # The process and the trend take up most of a common shift.
      shared <- 2 * c(
        tangent_information(latent$solver, guide$system, cbind(1 + 0 * guide$w), basis)
      )
      own <- own - tcrossprod(rowSums(own)) / sum(own) * max(1 - shared / sum(own), 0)
    }
    between <- matrix(0, nrow(result), ncol(scores))
    rbind(cbind(result, between), cbind(t(between), own))
  }
}

#' @export
observed_solution.gp_from_family <- function(problem, evaluation) {
  latent <- latent_problem(problem, evaluation$theta)
  roots <- trend_roots(latent, evaluation$state$guide)
  list(
    beta_root = trend_root(problem$model, roots$firm),
    loose_root = if (!is.null(roots$loose)) trend_root(problem$model, roots$loose),
    posterior = propagated_posterior(latent, evaluation$state)
  )
}

#' @export
fit_posterior.gp_from_family <- function(fit) normal_posterior(fit)

#' @export
check_saved_solution.gp_from_family <- function(fit) {
  require_fields(
    "fit", "",
    loose_root = is_numbers(fit[["loose_root"]] %||% double(), c(0, length(fit$beta)^2)),
    posterior = is.null(fit[["posterior"]]) || is_sound_posterior(fit$posterior, fit$model)
  )
}

#' @export
rows_are_sound.gp_from_family <- function(model) {
  observation <- model$observation
  made <- as_observation(observation_family(observation), observation$approximation)
  law <- law_at(observation)
  bare <- function(own) {
    lapply(c(own$settings, own$approximation), function(x) if (is.call(x)) deparse(x) else x)
  }
  fields <- c("row_size", "weight", "offset", "weights", if (!law$has_peak) c("peak", "row"))
  all(
    identical(bare(made), bare(observation), ignore.environment = TRUE),
    law$accepts(model$y), fields %in% names(model$by_row), law$accepts_size(model$by_row$row_size),
    model$by_row$weight >= 0
  )
}

# nolint end

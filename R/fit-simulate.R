#' Simulate from a Gaussian process
#'
#' Draws the function jointly at all rows of `newdata`. That takes a Cholesky factor of their
#' covariance, on the device. It is often numerically singular, so 1e-12 of the prior variance is
#' added to its diagonal, or more if need be, with a warning above 1e-8. In single precision those
#' shares are 1e-6 and 1e-4.
#'
#' For a [family][gp_families], each row's draws have its own skewed posterior, as in
#' [predict()][predict.gp_fit], and are joined by a normal copula.
#'
#' @section Many points:
#' An exact draw needs memory for the square of the number of points. Past half of the device's, or
#' 15,000 points on the CPU back end, it is approximate instead, with the warning
#' `gpugp_approximate`. The prior is then drawn from coarse to fine, each point given its 60 nearest
#' earlier ones, as in [Vecchia's approximation][gp_vecchia], and conditioned on the data exactly.
#' Time and memory grow in step with the points. The mean stays exact.
#'
#' @inheritParams predict.gp_fit
#' @param type `"response"` for the response's mean, or `"link"` for the linear predictor.
#' @param approximate Whether to approximate; by default, only if there are too many points.
#' @param nsim The number of draws.
#' @param seed As in [stats::simulate()]. Given one, the random-number stream is left as it was.
#' @param noise Whether to add the noise and any known errors, and so draw new observations.
#' @param conditional With `TRUE`, draws come from the posterior, the trend's uncertainty included.
#'   With `FALSE` they come from the fitted covariance about the fitted trend.
#' @return A data frame with a column for each draw, and the attribute `"seed"`. With several
#'   responses each column is a matrix.
#' @examples
#' fit <- gp_fit(dist ~ speed, cars)
#' speeds <- data.frame(speed = seq(0, 30, by = 0.5))
#' matplot(speeds$speed, simulate(fit, 20, seed = 1, newdata = speeds), type = "l")
#' @importFrom stats simulate
#' @export
simulate.gp_fit <- function(object, nsim = 1, seed = NULL, newdata = NULL, noise = FALSE,
                            conditional = TRUE, ..., known_sd = NULL, weights = NULL,
                            type = "response", random = TRUE, block_points = 400,
                            approximate = NULL) {
  if ("cluster" %in% ...names()) {
    bad_argument("draws cannot be split over a `cluster`, since they are joint. Leave it out.")
  }
  check_no_dots(...)
  fit <- open_fit(object)
  law <- response_law(fit)
  nsim <- check_count(nsim, "nsim")
  on_link <- check_choice(type, "type", c("response", "link")) == "link"
  if (check_flag(noise, "noise") && on_link && !isTRUE(law$is_normal)) {
    bad_argument("for this family, `noise = TRUE` needs type = \"response\".")
  }
  newdata <- with_stand_ins(fit, newdata, random, noise)
  whole <- design_for(fit, newdata, block_points, random)
  refuse_for_blocks(whole, noise, "noise")
  if (noise) {
    by_row <- list(known_sd = substitute(known_sd), weights = substitute(weights))
    whole <- with_new_noise(fit, whole, newdata, by_row, parent.frame())
  }
  complete <- is_complete(whole)
  design <- every_cell(fit, design_rows(whole, complete))
  if (!is.null(design$blocks)) design <- points_of_blocks(design)

  stream <- start_stream(seed)
  on.exit(stream$restore())
  sampler <- predictor_sampler(fit, design, check_flag(conditional, "conditional"), approximate)
  departures <- sampler$draw(function(rows) matrix(stats::rnorm(rows * nsim), rows, nsim))
  draws <- native_marginal_quantiles(sampler$quantiles(1), departures)
  if (noise) draws <- law$draws(law$row_sizes(design), draws)
  if (!noise && !on_link) draws <- response_means(fit, design, draws)
  if (!is.null(design$means)) draws <- design$means(draws)
  colnames(draws) <- paste0("sim_", seq_len(nsim))
  draws <- by_response(fit, draws, complete, whole$rows)
  table <- draws_table(stats::napredict(if (is.null(newdata)) fit$na.action, draws))
  if (noise && !is.null(law$categories)) {
    table[] <- lapply(
      table, function(codes) ordered(law$categories$occurring[codes], law$categories$declared)
    )
  }
  structure(table, seed = stream$seed)
}

response_means <- function(fit, design, eta) {
  law <- response_law(fit)
  `attributes<-`(law$link$from(eta) * (law$mean_shares(design) %||% 1), attributes(eta))
}

# With several responses, each draw is a matrix.
draws_table <- function(draws) {
  if (is.matrix(draws)) {
    # With its rows named, the matrix would have those names copied for each column.
    table <- as.data.frame(`rownames<-`(draws, NULL))
    return(`.rowNamesDF<-`(table, make.names = TRUE, value = rownames(draws)))
  }
  table <- with_rows_of(lapply(asplit(draws, 2), `rownames<-`, NULL), nrow(draws))
  `row.names<-`(table, rownames(draws))
}

# The `marginals()` that draws are given, with what else is `wanted` of them; and `draw(normals)`,
# where `normals(rows)` has a column for each. That gives departures, which the table
# `quantiles(sign)` turns into draws, or with a sign of -1 into their mirror images.
predictor_sampler <- function(fit, design, conditional, approximate, wanted = character()) {
  law <- response_law(fit)
  is_shaped <- conditional && !isTRUE(law$is_normal)
  delayedAssign("moments", if (conditional) {
    predictor_moments(fit, design, is_shaped)
  } else {
    list(mean = trend_mean(fit, design, fit$beta))
  })
  delayedAssign(
    "marginals", if (is_shaped) law$marginals(design, c("quantiles", wanted), moments) else moments
  )
  kept <- new.env()
  draw <- function(normals) {
    departures <- draw_process(fit, design$points, normals, conditional, approximate, kept)
    if (!conditional) {
      return(departures)
    }
    departures + moments$trend_root %*% normals(ncol(moments$trend_root))
  }
  quantiles <- function(sign) {
    if (!is_shaped) {
      unscaled <- list(mean = moments$mean, variance = rep(1, nrow(design$points)))
      return(quantile_table(unscaled, sign))
    }
    quantile_table(marginals, sign * pmax.int(sqrt(moments$variance), 1e-150))
  }
  list(marginals = function() marginals, draw = draw, quantiles = quantiles)
}

# Gives the `seed` attribute that stats::simulate() documents, and a way to `restore()` the stream.
start_stream <- function(seed) {
  user <- globalenv()
  if (is.null(user$.Random.seed)) stats::runif(1)
  before <- user$.Random.seed
  if (is.null(seed)) {
    return(list(seed = before, restore = function() NULL))
  }
  set.seed(check_finite(check_numeric(seed, "seed", 1), "seed"))
  list(
    seed = structure(seed, kind = as.list(RNGkind())),
    restore = function() user$.Random.seed <- before # nolint: object_name.
  )
}

# Draws of the process alone, about zero. `normals(rows)` has a column for each.
draw_process <- function(fit, points, normals, conditional, approximate, kept) {
  levels <- if (nrow(points) > 0) jitter_levels(problem_of(fit), fit$theta, points) else 0
  if (is.null(approximate)) {
    approximate <- nrow(points) > most_drawn_points(solver_of(fit))
    if (approximate) warn_of_approximate_draws(nrow(points))
  }
  is_corrected <- check_flag(approximate, "approximate") && conditional
  observed <- if (is_corrected) nrow(solver_of(fit)$points) else 0
  standard <- normals(observed + nrow(points))
  noise <- normals(observed)
  if (levels[[1]] == 0) {
    return(matrix(0, nrow(points), ncol(standard)))
  }
  found <- ask_solver(fit, function(solver, posterior) {
    draw <- if (approximate) {
      approximate_sampler(solver, posterior$system, points, standard, noise, kept)
    } else {
      solver_sampler(solver, posterior$system, points, standard, conditional)
    }
    with_jitter(levels[[1]], levels, draw)
  })
  warn_of_much_jitter(found$jitter, levels)
  found$result
}

# Matheron's rule: a draw from the prior, less its prediction from a noisy copy of itself at the
# data. Only that first draw is approximate. Without `noise` it is all that is wanted.
approximate_sampler <- function(solver, system, points, normals, noise, kept) {
  observed <- seq_len(nrow(noise))
  kept$draw <- kept$draw %||%
    prior_sampler(system, rbind(take_rows(solver$points, observed), points))
  function(jitter) {
    prior <- kept$draw(normals, jitter)
    if (length(observed) == 0) {
      return(prior)
    }
    columns <- take_rows(prior, observed) + sqrt(system$nugget + system$variance) * noise
    weights <- solver_solve(solver, system, columns)$solved
    posterior <- list(system = system, columns = columns, weights = weights)
    take_rows(prior, -observed) - solver_kriging(
      solver, posterior, points, FALSE
    )(system$theta)$smoothed
  }
}

warn_of_approximate_draws <- function(count) {
  warn(
    "approximate", "an exact draw at ", count, " points is too large for this device, so it is ",
    "approximate: see ?simulate.gp_fit. `approximate = TRUE` or `FALSE` makes the choice yours."
  )
}

#' Simulate from a Gaussian process
#'
#' Draws the function jointly at all rows of `newdata`. That takes a Cholesky factor of their
#' covariance, on the device. It is often numerically singular, so 1e-12 of the prior variance is
#' added to its diagonal, or more if need be, with a warning above 1e-8. In single precision those
#' shares are 1e-6 and 1e-4.
#'
#' @inheritParams predict.gp_fit
#' @param nsim The number of draws.
#' @param seed As in [stats::simulate()]. Given one, the random-number stream is left as it was.
#' @param noise Whether to add the noise and any known errors, and so draw new observations.
#' @param conditional With `TRUE`, draws come from the posterior, the trend's uncertainty included.
#'   With `FALSE` they come from the fitted covariance about the fitted trend.
#' @return A data frame with a column for each draw, and the attribute `"seed"`.
#' @examples
#' fit <- gp_fit(dist ~ speed, cars)
#' speeds <- data.frame(speed = seq(0, 30, by = 0.5))
#' matplot(speeds$speed, simulate(fit, 20, seed = 1, newdata = speeds), type = "l")
#' @importFrom stats simulate
#' @export
simulate.gp_fit <- function(object, nsim = 1, seed = NULL, newdata = NULL, noise = FALSE,
                            conditional = TRUE, ..., known_sd = NULL) {
  check_no_dots(...)
  fit <- open_fit(object)
  nsim <- check_count(nsim, "nsim")
  conditional <- check_flag(conditional, "conditional")
  whole <- design_for(fit, newdata)
  complete <- is_complete(whole)
  design <- design_rows(whole, complete)
  if (check_flag(noise, "noise")) {
    known <- known_sd_for(fit, newdata, substitute(known_sd), parent.frame(), length(complete))
  }

  stream <- start_stream(seed)
  on.exit(stream$restore())
  normals <- function(rows) matrix(stats::rnorm(rows * nsim), rows, nsim)
  draws <- draw_process(fit, design$points, normals(sum(complete)), conditional)
  if (conditional) {
    moments <- latent_moments(fit, design, FALSE)
    draws <- draws + moments$mean + moments$trend_root %*% normals(length(fit$beta))
  } else {
    draws <- draws + trend_mean(fit, design)
  }
  if (noise) draws <- draws + sqrt(sigma.gp_fit(fit)^2 + known[complete]^2) * normals(sum(complete))

  draws <- with_gaps(draws, complete, whole$rows)
  colnames(draws) <- paste0("sim_", seq_len(nsim))
  if (is.null(newdata)) draws <- stats::napredict(fit$na.action, draws)
  structure(as.data.frame(draws), seed = stream$seed)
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

# Draws of the process alone, about zero.
draw_process <- function(fit, points, normals, conditional) {
  levels <- if (nrow(points) > 0) jitter_levels(problem_of(fit), fit$theta, points) else 0
  if (levels[[1]] == 0) {
    return(0 * normals)
  }
  found <- ask_solver(fit, function(solver, posterior) {
    draw <- solver_sampler(solver, posterior$system, points, normals, conditional)
    with_jitter(levels[[1]], levels, draw)
  })
  warn_of_much_jitter(found$jitter, levels)
  found$result
}

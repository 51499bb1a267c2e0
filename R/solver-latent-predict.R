# A latent solver's weights a = inverse(K + N) y come of all the observations, where a point's
# parcels see only some. For any other noise S, (K + S) a are data with the same prediction. With a
# small S the nearest of them screen off the rest, so means are kriged from those. Variances are the
# parcels'.

# nolint start: object_name, object_length.

sharpened_noise_share <- 1e-3

# A solver and a posterior for the means.
sharpened <- function(solver, posterior) {
  system <- posterior$system
  sharp <- kept_for(solver, "sharp_posterior", posterior, function() {
    noise <- rep_len(system$nugget + system$variance, nrow(solver$points))
    least <- 1e-8 * largest_variance(solver, system)$value
    less <- pmin.int(noise, pmax.int(sharpened_noise_share * noise, least))
    list(
      system = list(plan = system$plan, theta = system$theta, nugget = 0, variance = less),
      columns = posterior$columns - (noise - less) * posterior$weights
    )
  })
  list(solver = inner_solver(solver, system, latent = FALSE), posterior = sharp)
}

# A solver of the same points with no random effects, which lives as long as this one.
inner_solver <- function(solver, system, latent) {
  layout <- vecchia_metric(solver, process_system(solver, system))
  inner <- kept_for(solver, "inner", layout, function() {
    settings <- replace(solver$settings, "latent", latent)
    new_solver(list(
      points = solver$points, centre = solver$centre, settings = settings, layout = layout
    ))
  })
  inner$place <- solver_place(solver)
  inner$borrowed <- solver$borrowed
  inner
}

#' @export
solver_kriging.gp_latent <- function(solver, posterior, points, variance) {
  if (is.null(posterior$weights)) {
    return(NextMethod())
  }
  function(theta) {
    sharp <- sharpened(solver, posterior)
    kriged <- solver_kriging(sharp$solver, sharp$posterior, points, FALSE)(theta)
    no_data <- list(system = posterior$system)
    kriged$left <- if (variance) solver_kriging(solver, no_data, points, TRUE)(theta)$left
    kriged
  }
}

#' @export
solver_slopes.gp_latent <- function(solver, posterior, points) {
  if (is.null(posterior$weights)) {
    return(NextMethod())
  }
  sharp <- sharpened(solver, posterior)
  means <- solver_slopes(sharp$solver, sharp$posterior, points)
  spreads <- solver_slopes(solver, posterior[c("system", "columns")], points)
  c(means[c("smoothed", "smoothed_slopes")], spreads[c("left", "left_slopes")])
}

# nolint end

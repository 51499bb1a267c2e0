# What a fit by Laplace's approximation says of its response.

# nolint start: object_name, object_length.

#' @export
response_law.gp_laplace <- function(fit) {
  model <- fit$model
  own <- observation_part(fit$plan, fit$theta)
  law <- law_at(model$observation, own)
  sizes <- function(design) {
    weights <- if (law$is_sized) design$weights
    rep_len((weights %||% 1) / dispersion_factors(own, design), nrow(design$points))
  }
  fitted <- function() {
    moments <- mode_moments(fit, law)
    link_moments(law$link, moments$mean, moments$variance)$mean
  }
  list(
    link = law$link, scale = sqrt(law_dispersion(law)), sizes = sizes, is_sized = law$is_sized,
    has_trials = law$has_trials,
    lines = function(digits) {
      c(family_line(model, law, digits), dispersion_lines(model, own, digits))
    },
    warn = function() warn_of_laplace(fit, law),
    draws = function(sizes, eta) {
      replace(eta, TRUE, law$draw(rep_len(sizes, length(eta)), as.vector(eta), law$value))
    },
    quantile = function(p, moments) {
      mixture_quantile(law, p, moments$sizes, moments$mean, moments$variance)
    },
    predictive = function(moments) mixture_moments(law, moments),
    chances = function(y, moments) {
      cdf <- function(y) mixture_cdf(law, y, moments$sizes, moments$mean, moments$variance)
      list(below = cdf(y - law$spacing(moments$sizes)), up_to = cdf(y))
    },
    crps = function(y, moments) mixture_crps(law, y, moments),
    fitted = function() by_data_row(fit, fitted()),
    residuals = function(type) {
      by_data_row(fit, family_residuals(law, model, sizes(model_design(fit)), fitted(), type))
    },
    left_out = function() cavity_moments(fit, law, sizes(model_design(fit))),
    folds = function(folds) vector("list", length(folds)),
    trend_covariance = function() laplace_trend_covariance(fit), moves_trend = !model$reml
  )
}

# nolint end

family_line <- function(model, law, digits) {
  settings <- model$observation$settings
  values <- c(
    df = settings$df, stats::setNames(as.double(law$value), parameter_name(model$observation))
  )
  shown <- paste0(
    ", ", names(values), " ", vapply(values, format, "", digits = digits), recycle0 = TRUE
  )
  paste0(
    "Family: ", model$observation$family, ", ", settings$link, " link", paste(shown, collapse = "")
  )
}

# The posterior of each row's linear predictor.
mode_moments <- function(fit, law) {
  cached(fit, "mode_moments", function() {
    model <- fit$model
    left <- 1 - precision_diagonal_of(fit) / fit$curvature
    variance <- site_of_rows(model, left / fit$curvature) + fit$trend_variance
    # Where a site tells next to nothing, that difference is rounding error.
    is_single <- fit$search$precision == "single"
    faint <- which(site_of_rows(model, left) < if (is_single) 1e-3 else 1e-7)
    if (length(faint) > 0) {
      variance[faint] <- latent_moments(fit, design_rows(model_design(fit), faint), TRUE)$variance
    }
    list(mean = fit$mode, variance = variance)
  })
}

# Takes each row's own quadratic term out of the posterior.
cavity_moments <- function(fit, law, sizes) {
  model <- fit$model
  model$by_row$size <- sizes
  moments <- mode_moments(fit, law)
  slopes <- row_slopes(list(model = model, law = law), fit$mode)
  left <- 1 - slopes$working * moments$variance
  is_lost <- left < 1e-12 | rowSums(trend_columns(model)^2) > 1 - 1e-10
  variance <- moments$variance / replace(left, is_lost, NA)
  list(mean = fit$mode - slopes$first * variance, variance = variance, sizes = sizes)
}

family_residuals <- function(law, model, sizes, mean, type) {
  y <- model$y
  if (type == "response") {
    return(y - mean)
  }
  if (type == "pearson") {
    scaled <- (y - mean) * sqrt(sizes / law$variance(mean, law$value))
    return(sqrt(model$by_row$weight) * replace(scaled, y == mean, 0))
  }
  density <- function(mean) {
    eta <- law$link$to(mean)
    if (!identical(law$link$to, identity)) eta <- pmin.int(pmax.int(eta, -700), 700)
    law$log_density(y, sizes, eta, law$value)
  }
  gap <- weighted(model, density(y) - density(mean))
  sign(y - mean) * sqrt(2 * law_dispersion(law) * pmax.int(gap, 0))
}

# The determinant also bends the likelihood along the trend, so its curvature comes from differences
# of the slope, in steps of a hundredth of a standard error.
laplace_trend_covariance <- function(fit) {
  count <- length(fit$beta)
  if (count == 0 || fit$model$reml || is_separated(fit)) {
    return(tcrossprod(cbind(fit$beta_root, fit$loose_root)))
  }
  cached(fit, "trend_covariance", function() {
    latent <- latent_problem(problem_of(fit), fit$theta)
    on.exit(solver_rest(latent$solver))
    r <- fit$model$basis$r
    root <- r %*% fit$beta_root
    mode <- latent_point(latent, fit$weights, drop(r %*% fit$beta))
    centre <- laplace_state(latent, mode)
    slope_after <- function(step) {
      state <- laplace_state(latent, mode_after(latent, mode, centre$guide, step))
      drop(crossprod(root, with_shift(latent, state)$by_beta))
    }
    size <- if (latent$is_single) 0.3 else 0.01
    bends <- matrix(
      apply(size * root, 2, function(step) slope_after(-step) - slope_after(step)), count
    )
    fit$beta_root %*% invert_information((bends + t(bends)) / (4 * size)) %*% t(fit$beta_root)
  })
}

# Whether only the ridge holds some combination of the trend's coefficients.
is_separated <- function(fit) !is.null(fit$loose_root)

warn_of_laplace <- function(fit, law) {
  if (is_separated(fit)) {
    warn_of_separation()
  } else if (!is.na(fit$search$converged)) {
    if (law$is_concave) warn_of_skewness(fit, law) else warn_of_interpolation(fit, law)
  }
}

# Where the process fits a row by itself, its density counts as a normal one of the same height and
# the expected curvature. The area of that is not 1, and a search is drawn to the excess.
warn_of_interpolation <- function(fit, law) {
  curvature <- law$slopes(0, 1, 0, law$value)$expected
  area <- law$log_density(0, 1, 0, law$value) + log(2 * pi / curvature) / 2
  leverages <- 1 - precision_diagonal_of(fit) / fit$curvature
  excess <- area * sum(leverages)
  if (excess > 2 && sum(leverages) > sum(fit$model$by_row$weight) / 2) {
    warn(
      "poor_approximation", "the process fits most rows by itself, where Laplace's log likelihood ",
      "is too high by about ", round(excess), ". Raise `df`, or bound `noise_sd` with `lower`."
    )
  }
}

warn_of_skewness <- function(fit, law) {
  third <- row_slopes(list(model = fit$model, law = law), fit$mode)$third
  variance <- (1 - precision_diagonal_of(fit) / fit$curvature) / fit$curvature
  if (is_too_skewed(fit$model, third, site_of_rows(fit$model, variance))) {
    warn(
      "poor_approximation", "the latent posterior is far from normal at these estimates, so ",
      "Laplace's likelihood, and they, may be far out. Bound `sigma` with `upper`, or the length ",
      "scale with `lower`."
    )
  }
}

warn_of_separation <- function() {
  warn(
    "separation", "no finite trend fits best, since the response is separated by it or all of one ",
    "extreme value. Its estimates are arbitrarily large, and predictions' errors too small. Use a ",
    "simpler `trend`."
  )
}

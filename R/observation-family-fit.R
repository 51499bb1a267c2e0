# What a family's fit says of its response.

# nolint start: object_name, object_length.

#' @export
response_law.gp_from_family <- function(fit) {
  model <- fit$model
  own <- observation_part(fit$plan, fit$theta)
  law <- family_law(fit)
  row_sizes <- function(design) {
    weights <- if (law$is_sized) design$weights
    rep_len((weights %||% 1) / dispersion_factors(own, design), nrow(design$points))
  }
  own_sizes <- function() rows_at(model, own)$model$by_row$row_size
  mean_shares <- function(design) if (!is.null(law$mean_share)) law$mean_share(row_sizes(design))
  thinned <- function(found, design) {
    if (is.null(law$mean_share)) found else thinned_marginals(found, mean_shares(design))
  }
  marginals <- function(design, wanted, ...) {
    thinned(family_marginals(fit, law, design, wanted, ...), design)
  }
  fitted <- function() {
    cached(fit, "fitted", function() marginals(model_design(fit), "response")$response_mean)
  }
  with_cdf <- function(purpose, work) {
    function(...) {
      require_function(law, "cdf", purpose)
      work(law, ...)
    }
  }
  list(
    link = law$link, scale = sqrt(law$dispersion), row_sizes = row_sizes, is_sized = law$is_sized,
    mean_shares = mean_shares,
    mean_varies = length(law$values) > 0 && !is.null(c(law$mean, law$mean_share)),
    categories = law$categories, level_chances = function(...) level_chances(law, ...),
    spacing = function(row_sizes) lattice_spacing(law, row_sizes), has_trials = law$has_trials,
    lacks_cdf = is.null(law$cdf),
    marginals = marginals,
    lines = function(digits) {
      c(
        family_line(model, law, digits), dispersion_lines(model, own, digits),
        approximation_of(model)$line
      )
    },
    warn = function() if (is_separated(fit)) warn_of_separation(),
    draws = function(row_sizes, eta) {
      require_function(law, "draw", "`noise = TRUE` needs")
      replace(eta, TRUE, law$draw(rep_len(row_sizes, length(eta)), as.vector(eta)))
    },
    quantile = with_cdf("prediction limits need", mixture_quantile),
    predictive = function(marginals) mixture_moments(law, marginals),
    cdf = with_cdf("prediction limits need", mixture_cdf),
    chances = with_cdf("quantile residuals need", function(law, marginals) {
      lapply(law$ends(model$y, own_sizes()), mixture_cdf, law = law, marginals = marginals)
    }),
    crps = with_cdf("scores need", function(law, marginals) {
      replace(mixture_crps(law, model$y, marginals), is_censored(model), NA)
    }),
    log_score = function(marginals) log(mixture_density(law, model$y, own_sizes(), marginals)),
    fitted = function() by_data_row(fit, fitted()),
    residuals = function(type) {
      by_data_row(fit, family_residuals(law, model, own_sizes(), fitted(), type))
    },
    left_out = function() {
      cached(fit, "left_out", function() {
        c(
          thinned(left_out_marginals(fit, law, predictive_parts), model_design(fit)),
          list(row_sizes = row_sizes(model_design(fit)))
        )
      })
    },
    folds = function(folds) vector("list", length(folds)),
    trend_covariance = function() family_trend_covariance(fit), moves_trend = !model$reml,
    accurate = function() accurate_fit(fit)
  )
}

# nolint end

family_law <- function(fit) {
  cached(
    fit, "law",
    function() law_at(fit$model$observation, observation_part(fit$plan, fit$theta), fit$model$y)
  )
}

family_line <- function(model, law, digits) {
  settings <- model$observation$settings
  values <- c(df = settings$df, unlist(law$values))
  shown <- paste0(
    ", ", names(values), " ", vapply(values, format, "", digits = digits), recycle0 = TRUE
  )
  link <- if (is.null(settings$log_density)) paste0(", ", settings$link, " link")
  strwrap(paste0("Family: ", law$name, link, paste(shown, collapse = "")), 100, exdent = 2)
}

family_residuals <- function(law, model, row_sizes, mean, type) {
  y <- model$y
  if (type == "response") {
    return(y - mean)
  }
  share <- if (is.null(law$mean_share)) 1 else law$mean_share(row_sizes)
  eta_at <- function(mean) {
    eta <- law$link$to(mean)
    if (is_identity(law$link)) eta else pmin.int(pmax.int(eta, -700), 700)
  }
  if (type == "pearson") {
    counts <- list(
      noise = known_variances(law, law$variance(eta_at(mean / share))),
      response_mean = mean / share, response_variance = 0
    )
    variances <- if (is.null(law$mean_share)) {
      counts$noise
    } else {
      thinned_marginals(counts, share)$noise
    }
    scaled <- (y - mean) * sqrt(row_sizes^law$is_sized / variances)
    return(sqrt(model$by_row$weight) * replace(scaled, y == mean, 0))
  }
  density <- function(eta) law$log_density(y, row_sizes, eta, model$by_row$row)
  # A user's density need not be highest where its mean is y.
  best <- density(eta_at(y))
  best <- pmax.int(best, density(law$peak(y, row_sizes)), na.rm = TRUE)
  # A range that is open at one end can be made certain.
  best[rowSums(is.infinite(do.call(cbind, law$ends(y, row_sizes)))) > 0] <- 0
  gap <- weighted(model, best - density(eta_at(mean / share)))
  sign(y - mean) * sqrt(2 * law$dispersion * pmax.int(gap, 0))
}

known_variances <- function(law, variances) {
  if (length(variances) > 0 && all(is.na(variances))) {
    bad_argument(
      "these residuals need the response's variance, but the density of the ", law$name, " family ",
      "does not have a mass of 1. Use type = \"deviance\" or \"quantile\"."
    )
  }
  variances
}

# The curvature of the likelihood along the trend comes from differences of its slope, in steps of a
# hundredth of a standard error, or more where that slope is rough.
family_trend_covariance <- function(fit) {
  count <- length(fit$beta)
  if (count == 0 || fit$model$reml || is_separated(fit) || !is.null(fit$model$trend_prior)) {
    return(tcrossprod(cbind(fit$beta_root, fit$loose_root)))
  }
  cached(fit, "trend_covariance", function() {
    problem <- problem_of(fit)
    on.exit(solver_rest(problem$solver))
    state <- evaluate_problem(problem, fit$theta)$state
    latent <- latent_problem(problem, fit$theta)
    approximation <- approximation_of(fit$model)
    root <- fit$model$basis$r %*% fit$beta_root
    slope_after <- function(step) {
      drop(crossprod(root, approximation$trend_slope(latent, state, step)))
    }
    is_rough <- latent$is_single || (approximation$is_iterated && latent$resolution > 0)
    stride <- if (is_rough) 0.3 else 0.01
    slopes_after <- function(steps) {
      matrix(vapply(asplit(steps, 2), function(step) slope_after(c(step)), double(count)), count)
    }
    ahead <- slopes_after(stride * root)
    behind <- cbind(slope_after(-stride * root[, 1]), -ahead[, -1, drop = FALSE])
    # The slope is zero at the estimate. Where the two sides agree to within a rough solver's error
    # in the first direction, which is usually the intercept's, one will do for the others.
    if (count > 1 && !(is_rough && max(abs(ahead[, 1] + behind[, 1])) < 0.02 * stride)) {
      behind[, -1] <- slopes_after(-stride * root[, -1, drop = FALSE])
    }
    bends <- behind - ahead
    fit$beta_root %*% invert_information((bends + t(bends)) / (4 * stride)) %*% t(fit$beta_root)
  })
}

# The fit at the same parameters, with the trend that the accurate likelihood gives.
accurate_fit <- function(fit) {
  if (fit$model$observation$approximation == "auto") {
    return(fit)
  }
  cached(fit, "accurate", function() {
    model <- fit$model
    model$observation$approximation <- "auto"
    refitted(fit, model, FALSE)
  })
}

# Whether only the penalty holds some combination of the trend's coefficients.
is_separated <- function(fit) !is.null(fit$loose_root)

warn_of_separation <- function() {
  warn(
    "separation", "no finite trend fits best, since the response is separated by it or all of one ",
    "extreme value. Its estimates are arbitrarily large, and predictions' errors too small. Use a ",
    "simpler `trend`."
  )
}

# What a Gaussian fit says of its response. A row's `row_size` is the variance of its noise.

# nolint start: object_name, object_length.

#' @export
response_law.gp_gaussian <- function(fit) {
  model <- fit$model
  own <- observation_part(fit$plan, fit$theta)
  spread <- function(moments) sqrt(moments$variance + moments$row_sizes)
  list(
    link = links$identity, scale = own[[1]], is_normal = TRUE, warn = function() NULL,
    lines = function(digits) {
      known <- if (any(model$known_sd > 0)) ", besides the known errors"
      noise <- paste0("Noise standard deviation: ", format(own[[1]], digits = digits), known)
      c(noise, dispersion_lines(model, own, digits))
    },
    row_sizes = function(design) noise_variances(own, design) + design$known_sd^2,
    marginals = function(design, wanted) {
      moments <- predictor_moments(fit, design, length(wanted) > 0)
      moments[c("mean", "variance")]
    },
    draws = function(row_sizes, eta) eta + sqrt(row_sizes) * stats::rnorm(length(eta)),
    quantile = function(p, moments) moments$mean + stats::qnorm(p) * spread(moments),
    predictive = function(moments) list(mean = moments$mean, sd = spread(moments)),
    chances = function(moments) {
      y <- observed(fit)
      chance <- stats::pnorm(y, moments$mean, spread(moments))
      list(below = chance, up_to = chance, normal = (y - moments$mean) / spread(moments))
    },
    log_score = function(moments) {
      stats::dnorm(observed(fit), moments$mean, spread(moments), log = TRUE)
    },
    mean_shares = function(design) NULL,
    crps = function(moments) {
      z <- (observed(fit) - moments$mean) / spread(moments)
      spread(moments) * (z * (2 * stats::pnorm(z) - 1) + 2 * stats::dnorm(z) - 1 / sqrt(pi))
    },
    fitted = function() by_data_row(fit, observed(fit) - noise_estimates(fit)),
    residuals = function(type) {
      weights <- (model$by_row$weights %||% 1) / dispersion_factors(own, model$by_row)
      by_data_row(fit, noise_estimates(fit) * if (type == "response") 1 else sqrt(weights))
    },
    left_out = function() {
      precision <- loo_precision(fit)
      list(
        mean = counted_response(fit) - fit$weights / precision, variance = 1 / precision,
        row_sizes = 0
      )
    },
    folds = function(folds) gaussian_folds(fit, folds),
    trend_covariance = function() tcrossprod(fit$beta_root), moves_trend = FALSE,
    accurate = function() fit
  )
}

# nolint end

# The response as the solver saw it.
counted_response <- function(fit) counted_values(fit$model$y, fit$model$by_row$weights) + fit$offset

# The posterior mean of each row's noise. An approximation predicts better than its weights tell.
noise_estimates <- function(fit) {
  if (is_approximate(fit)) {
    return(cached(fit, "noise_estimates", function() {
      observed(fit) - predictor_moments(fit, training_design(fit), FALSE)$mean
    }))
  }
  variance <- gaussian_system(fit$model, fit$plan, fit$theta)$variance
  (fit$nugget + variance) * fit$weights + (observed(fit) - counted_response(fit))
}

# The diagonal of inverse(K), less what estimating the trend takes from it.
loo_precision <- function(fit) {
  cached(fit, "loo_precision", function() {
    left <- precision_diagonal_of(fit) - rowSums(fit$trend_weights^2)
    leverage <- rowSums(trend_columns(fit$model)^2)
    replace(left, leverage > 1 - 1e-10 | left <= 0, NA)
  })
}

precision_diagonal_of <- function(fit) {
  fit$precision_diagonal %||% ask_solver(fit, function(solver, posterior) {
    solver_precision_diagonal(solver, posterior$system)
  })
}

# The same with a fold's block of that matrix.
gaussian_folds <- function(fit, folds) {
  response <- counted_response(fit)
  basis <- trend_columns(fit$model)
  ask_solver(fit, function(solver, posterior) {
    solver_precision_blocks(solver, posterior$system, folds, function(rows, block) {
      left <- block - tcrossprod(take_rows(fit$trend_weights, rows))
      keeps_trend <- ncol(basis) == 0 || norm(take_rows(basis, rows), "2") < 1 - 1e-8
      root <- if (keeps_trend) tryCatch(chol(left), error = function(error) NULL)
      if (!is.null(root)) {
        inverse <- chol2inv(root)
        mean <- response[rows] - drop(inverse %*% fit$weights[rows])
        list(mean = mean, variance = diag(inverse), row_sizes = 0 * mean)
      }
    })
  })
}

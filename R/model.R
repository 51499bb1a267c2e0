# A model is the data of a likelihood, on the host, with a cache of what the device holds for it.
# It is an environment, and can be saved: the device's part is rebuilt when it is next needed.

new_model <- function(points, y, trend, known_sd, reml, settings, inputs = inputs_of(points)) {
  size <- nrow(points)
  y <- check_finite(as_observations(y, "y", size), "y")
  model <- new.env(parent = emptyenv())
  model$format <- 1L
  model$points <- points
  model$inputs <- inputs
  model$y <- y
  model$trend <- trend
  model$known_sd <- check_non_negative(
    as_observations(known_sd %||% 0, "known_sd", c(1, size)), "known_sd", NULL
  )
  model$reml <- check_flag(reml, "reml")
  model$settings <- settings[names(settings) != "cluster"]
  attach_cluster(model, settings$cluster)
  model$centre <- centre_for(points, place_at(settings$precision, "cpu"))
  model$basis <- trend_basis(trend, y)
  model$jitter <- 0
  if (model$reml && size <= ncol(trend)) {
    bad_argument(
      "REML needs more rows than the trend's ", ncol(trend), " columns, but there are ", size, "."
    )
  }
  model
}

# The `...` of the likelihood functions.
model_settings <- function(..., precision = "double", method = "exact", neighbours = NULL,
                           ordering = NULL, cluster = NULL) {
  check_no_dots(...)
  settings <- list(
    precision = check_choice(precision, "precision", c("double", "single")),
    method = check_choice(method, "method", c("exact", "vecchia"))
  )
  settings$cluster <- check_cluster(cluster)
  if (settings$method == "exact") {
    if (!is.null(neighbours) || !is.null(ordering)) {
      bad_argument("`neighbours` and `ordering` need method = \"vecchia\".")
    }
    return(settings)
  }
  orderings <- if (is.matrix(neighbours)) "none" else c("maxmin", "random", "none")
  c(settings, list(
    neighbours = check_neighbours(neighbours %||% 30),
    ordering = check_choice(ordering %||% orderings[[1]], "ordering", orderings)
  ))
}

# For the functions that take x, y and a design matrix.
model_from_arguments <- function(x, y, trend, known_sd, reml, ...) {
  settings <- model_settings(...)
  if (is_gpu_matrix(x) && !"precision" %in% ...names()) settings$precision <- gpu_precision(x)
  points <- as_points(if (is_gpu_matrix(x)) as.matrix(x) else x, "x")
  if (inherits(trend, "formula")) {
    bad_argument("`trend` must be a design matrix, such as model.matrix() makes, not a formula.")
  }
  if (is_gpu_matrix(trend)) trend <- as.matrix(trend)
  is_empty <- is.null(trend) || NCOL(trend) == 0
  trend <- if (is_empty) matrix(0, nrow(points), 0) else as_points(trend, "trend")
  if (nrow(trend) != nrow(points)) {
    bad_argument("`trend` has ", nrow(trend), " rows, but `x` has ", nrow(points), ".")
  }
  model <- new_model(points, y, trend, known_sd, reml, settings)
  refuse_idle_cluster(model)
  model
}

# The device sees an orthonormal basis of the trend, and what least squares leaves of y. That keeps
# the trend's own conditioning, and a large mean, out of the cross products.
trend_basis <- function(trend, y) {
  if (ncol(trend) == 0) {
    return(list(r = matrix(0, 0, 0), projection = double(), data = matrix(y)))
  }
  if (nrow(trend) < ncol(trend)) {
    bad_argument(
      "the trend has ", ncol(trend), " columns, but there are only ", nrow(trend), " rows."
    )
  }
  decomposition <- qr(trend, tol = 1e-10)
  if (decomposition$rank < ncol(trend)) {
    redundant <- decomposition$pivot[seq(decomposition$rank + 1, ncol(trend))]
    bad_argument(
      "the trend is rank-deficient: column ", backquote(colnames(trend)[redundant] %||% redundant),
      " is a combination of the others."
    )
  }
  q <- qr.Q(decomposition)
  list(
    r = qr.R(decomposition), projection = drop(crossprod(q, y)),
    data = cbind(q, qr.resid(decomposition, y))
  )
}

model_place <- function(model) place_at(model$settings$precision)

release_model <- function(model) {
  if (!is.null(model$engine)) native_release(model$engine)
  drop_shards(model)
  model$engine <- NULL
  model$order <- NULL
  model$factored_at <- NULL
}

suggesting_vecchia <- function(work) {
  withCallingHandlers(work, gpugp_out_of_memory = function(error) {
    stop_with_advice(error, "For this many rows, try the approximation method = \"vecchia\".")
  })
}

# The device's object for this model, made on the device in use if there is none.
model_engine <- function(model) {
  if (!native_is_held(model$engine)) {
    release_model(model)
    known_variance <- matrix(rep_len(model$known_sd^2, nrow(model$points)))
    model$engine <- suggesting_vecchia(native_likelihood(
      centred(model$points, model$centre), model$basis$data, known_variance, model_place(model)
    ))
  }
  model$engine
}

noise_variance <- function(model, theta) theta[[length(theta)]]^2 + model$jitter

is_factored_at <- function(model, theta) {
  native_is_held(model$engine) && identical(model$factored_at, c(theta, model$jitter))
}

# `theta` is the value of every parameter of the plan, and then noise_sd.
factor_model <- function(model, plan, theta) {
  model$factored_at <- NULL
  summary <- if (is_vecchia(model)) {
    vecchia_summary(model, plan, theta)
  } else {
    engine <- model_engine(model)
    description <- describe_covariance(plan, theta, model$centre)
    suggesting_vecchia(native_factor(engine, description, noise_variance(model, theta)))
  }
  model$factored_at <- c(theta, model$jitter)
  summary
}

# The log likelihood with the trend profiled out. `mix` turns the data's columns into those whose
# outer products the gradient needs.
profile_trend <- function(model, summary) {
  count <- ncol(model$trend)
  own <- seq_len(count)
  products <- matrix(summary$cross_products, count + 1)
  if (!all(is.finite(products))) {
    abort("not_positive_definite", "the covariance matrix is numerically singular.")
  }
  root_inverse <- matrix(0, count, count)
  if (count > 0) {
    root <- tryCatch(chol(products[own, own]), error = function(error) NULL)
    if (is.null(root)) {
      abort("not_positive_definite", "the trend's information matrix is not positive definite.")
    }
    root_inverse <- backsolve(root, diag(count))
  }
  explained <- drop(crossprod(root_inverse, products[own, count + 1]))
  shift <- drop(root_inverse %*% explained)
  deviance <- summary$log_determinant + products[[length(products)]] - sum(explained^2) +
    (nrow(model$points) - model$reml * count) * log(2 * pi)
  mix <- matrix(c(-shift, 1))
  if (model$reml && count > 0) {
    deviance <- deviance + 2 * sum(log(diag(root)) + log(abs(diag(model$basis$r))))
    mix <- cbind(mix, rbind(root_inverse, 0))
  }
  beta <- if (count > 0) {
    stats::setNames(backsolve(model$basis$r, model$basis$projection + shift), colnames(model$trend))
  }
  list(value = -deviance / 2, beta = beta, mix = mix, root_inverse = root_inverse)
}

evaluate_model <- function(model, plan, theta) {
  if (nrow(model$points) == 0) {
    return(list(value = 0))
  }
  evaluation <- withCallingHandlers(
    profile_trend(model, factor_model(model, plan, theta)),
    gpugp_not_positive_definite = function(error) {
      stop_with_advice(
        error, "Repeated or very close points need a larger `noise_sd`.",
        single_precision_advice(place_at(model$settings$precision, "cpu"))
      )
    }
  )
  if (has_cluster(model)) note_best(model, plan, theta, evaluation)
  evaluation
}

# The derivative by each element of theta, given what evaluate_model() returned for it.
model_gradient <- function(model, plan, theta, evaluation) {
  if (nrow(model$points) == 0) {
    return(0 * theta)
  }
  if (is_vecchia(model)) {
    sums <- vecchia_sums(model, plan, theta, tcrossprod(evaluation$mix))
  } else {
    if (!is_factored_at(model, theta)) factor_model(model, plan, theta)
    model$factored_at <- NULL
    sums <- suggesting_vecchia(native_gradient_sums(model$engine, evaluation$mix))
  }
  last <- length(theta)
  c(gradient_from_sums(plan, theta[-last], sums), 2 * theta[[last]] * sums[[1]])
}

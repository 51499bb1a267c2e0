# Seeded random models of each structure. Each has the arguments of gp_fit(), and `nodes`: the
# classes that it must be solved by.

# Unsorted, with ties, near ties and a huge gap.
rough_times <- function(size) {
  gaps <- stats::rexp(size) * sample(c(1, 1e-6, 0, 1e5), size, TRUE, c(90, 4, 5, 0.3))
  sample(cumsum(gaps))
}

any_matern <- function(columns, scale = 10^stats::runif(1, -1.5, 3)) {
  make <- sample(c(cov_exponential, cov_matern32, cov_matern52), 1)[[1]]
  make(stats::runif(1, 0.5, 2), scale, columns = columns)
}

with_some_missing <- function(x, share) replace(x, stats::runif(length(x)) < share, NA)

panel_data <- function(sizes) {
  id <- rep(seq_along(sizes), sizes)
  size <- length(id)
  data.frame(
    id = factor(id), t = stats::runif(size, 0, 10), s = stats::runif(size),
    visit = sequence(sizes) %% 7, item = factor(sample(9, size, TRUE)), ward = factor(id %/% 4)
  )[sample(size), ]
}

grid_data <- function(stations, days, missing) {
  data <- expand.grid(station = factor(seq_len(stations)), day = cumsum(stats::rexp(days)))
  data[c("a", "b")] <- matrix(stats::runif(2 * stations), stations)[data$station, ]
  data[sample(nrow(data), round((1 - missing) * nrow(data))), ]
}

responses_model <- function(size, formula, covariance, missing, ...) {
  data <- data.frame(
    a = stats::runif(size), b = stats::runif(size), g = factor(sample(5, size, TRUE))
  )
  for (name in c("u", "v", "w")) {
    data[[name]] <- with_some_missing(sin(5 * data$a) + stats::rnorm(size), missing)
  }
  random_matrix <- function(scale) {
    root <- matrix(stats::rnorm(12), 4, dimnames = list(NULL, c("u", "v", "w")))
    scale * crossprod(root)
  }
  starts <- list(covariance = covariance, between = random_matrix(0.5), noise = random_matrix(0.05))
  list(formula = formula, data = data, covariance = covariance, starts = starts, ...)
}

structured_models <- list(
  series = function() {
    list(y ~ t, data.frame(t = rough_times(1100)), any_matern("t"), nodes = "series")
  },
  series_sum = function() {
    covariance <- any_matern("t") + any_matern("t") + cov_matern(1, 3, 1.5, fixed = "nu")
    list(y ~ t, data.frame(t = rough_times(600)), covariance, nodes = "series")
  },
  seasons = function() {
    covariance <- any_matern("t", 80) * cov_periodic(1, stats::runif(1, 0.7, 3), 7.3) +
      cov_periodic(0.5, 2, 50) + any_matern("t")
    list(y ~ t, data.frame(t = rough_times(600)), covariance, nodes = "series")
  },
  sites = function() {
    data <- grid_data(40, 8, 0.3)
    list(y ~ a + b, data, cov_gaussian(1.2, c(0.3, 0.5)), nodes = c("sites", "dense"))
  },
  blocks = function() {
    covariance <- cov_group(1.3, "id") * cov_rational(1, c(3, 0.5), 2, columns = c("t", "s")) +
      cov_group(0.6, "ward") * any_matern("t", 3)
    list(y ~ t + s + id + ward, panel_data(sample(25, 30, TRUE)), covariance, nodes = "blocks")
  },
  long_blocks = function() {
    covariance <- cov_group(1.3, "id") * any_matern("t", 2) + cov_group(0.7, "id")
    list(y ~ t + id, panel_data(c(300, 1, 20, 270)), covariance, nodes = c("blocks", "series"))
  },
  common_curve = function() {
    covariance <- cov_group(1, "id") * any_matern("t", 2) + cov_gaussian(1, 30, columns = "visit")
    list(
      y ~ t + id + visit, panel_data(sample(25, 30, TRUE)), covariance,
      random = ~ item + (s || id), starts = c(0.5, 0.4, 0.8), nodes = c("low_rank", "blocks")
    )
  },
  effects = function() {
    covariance <- any_matern("t", 1) + cov_linear(0.7, c(1, 3), columns = c("s", "visit"))
    list(
      y ~ t + s + visit, panel_data(rep(20, 20)), covariance,
      random = ~ item + id, starts = c(0.5, 2), nodes = c("low_rank", "series")
    )
  },
  only_low_rank = function() {
    covariance <- cov_linear(0.7, c(1, 3), columns = c("s", "t")) * cov_group(1, "item")
    covariance <- covariance + cov_linear(1, 2, columns = "visit")
    list(y ~ t + s + visit + item, panel_data(rep(20, 20)), covariance, nodes = "low_rank")
  },
  stations = function() {
    covariance <- any_matern(1, c(0.4)) * cov_gaussian(1, 2, columns = "day") +
      cov_exponential(0.8, 0.3, columns = 1) + cov_linear(1, 20, columns = "day") +
      cov_matern32(0.5, 3, columns = "day")
    list(
      y ~ cbind(a, b) + day, grid_data(25, 16, 0.05), covariance,
      nodes = c("low_rank", "gaps", "grid"), is_even = TRUE
    )
  },
  long_stations = function() {
    covariance <- any_matern(1, 0.4) * any_matern("day", 5)
    list(
      y ~ cbind(a, b) + day, grid_data(3, 400, 0.003), covariance,
      nodes = c("gaps", "layers", "series"), is_even = TRUE
    )
  },
  responses = function() {
    responses_model(
      120, cbind(u, v, w) ~ a + b, cov_matern52(1, c(0.3, 0.6)) + cov_exponential(0.3, 0.1), 0.05,
      nodes = c("gaps", "grid"), is_even = TRUE
    )
  },
  response_series = function() {
    responses_model(
      400, cbind(u, v, w) ~ a, any_matern("a", 0.1), 0.003,
      nodes = c("gaps", "layers", "series"), is_even = TRUE
    )
  },
  response_blocks = function() {
    responses_model(
      120, cbind(u, v, w) ~ a + g, cov_gaussian(1, 0.2, columns = "a") * cov_group(1, "g"), 0.4,
      nodes = "blocks", is_even = TRUE
    )
  }
)

# So that small models are solved as large ones would be, on any device.
local_structure_first <- function(frame = parent.frame()) {
  local_binding("gpu_speed", 1, frame)
  local_binding("least_device_side", 20, frame)
  usual <- dense_cost
  local_binding("dense_cost", function(size, setting) {
    usual(size, setting) * if (size > 200) 1e4 else 1
  }, frame)
}

# A function of further arguments to gp_fit(), at the model's own parameters.
structured_fitter <- function(model) {
  names(model)[1:3] <- c("formula", "data", "covariance")
  data <- model$data
  size <- nrow(data)
  data$x <- stats::rnorm(size)
  data$y <- data$x + stats::rnorm(size)
  data$count <- stats::rpois(size, exp(data$y / 2))
  data$weight <- replace(stats::rexp(size), 1:3, 0)
  arguments <- c(model[c("formula", "covariance")], list(data = data, trend = ~x, optimize = FALSE))
  arguments$random <- model$random
  if (is.list(model$starts)) {
    arguments$starts <- model$starts
  } else {
    arguments$noise_sd <- 10^stats::runif(1, -1, 0.3)
    if (!is.null(model$starts)) {
      unsolved <- suppressWarnings(do.call(gp_fit, arguments))
      effects <- grep("^random", names(coef(unsolved)), value = TRUE)
      arguments$starts <- stats::setNames(model$starts, effects)
    }
  }
  structure(
    function(...) {
      do.call(gp_fit, Filter(Negate(is.null), replace(arguments, ...names(), list(...))))
    },
    data = data
  )
}

node_classes <- function(fit) {
  unique(
    sub("gp_(.*)_node", "\\1", vapply(solver_of(fit)$nodes, function(own) class(own)[[1]], ""))
  )
}

# Half are rows of the data, and the others have moved or have new levels.
new_rows_for <- function(data, count) {
  new <- data[sample(nrow(data), count, TRUE), ]
  for (name in intersect(names(new), c("t", "s", "a", "day", "visit"))) {
    new[[name]] <- new[[name]] + stats::rnorm(count, sd = 0.3) * (seq_len(count) %% 2)
  }
  for (name in intersect(names(new), c("id", "ward"))) {
    new[[name]] <- replace(as.character(new[[name]]), sample(count, 2), c("new", "1"))
  }
  new
}

fit_gradient <- function(fit) {
  problem <- problem_of(fit)
  found <- problem_gradient(problem, evaluate_problem(problem, fit$theta))$slopes
  (found * ifelse(fit$space$scale == "log", fit$theta, 1))[fit$space$free]
}

# Each is compared on the scale of its largest element.
structure_answers <- function(fit, new) {
  few <- new[1:4, ]
  added <- gp_add(fit, utils::tail(new, 3), weights = if (!is.null(fit$model$by_row)) 1:3)
  list(
    loglik = logLik(fit), gradient = fit_gradient(fit), trend = fit$beta,
    errors = sqrt(diag(vcov(fit, "trend"))), fitted = fitted(fit),
    predicted = predict(fit, new), many = predict(fit, new, se.fit = TRUE)$se.fit,
    few = predict(fit, few[1, ], se.fit = TRUE)$se.fit,
    terms = predict(fit, new, type = "terms"),
    term_errors = predict(fit, new, type = "terms", se.fit = TRUE)$se.fit^2,
    draws = as.matrix(simulate(fit, 2, 1, few)), loo = Filter(is.numeric, gp_loo(fit)),
    added = logLik(added), after = predict(added, few)
  )
}

answer_gaps <- function(found, expected) {
  mapply(found, expected, FUN = function(found, expected) {
    found <- as.double(unlist(found))
    expected <- as.double(unlist(expected))
    stopifnot(identical(is.finite(found), is.finite(expected)))
    is_finite <- is.finite(expected)
    max(abs(found - expected)[is_finite], 0) / max(abs(expected[is_finite]), 1e-300)
  })
}

# For tests of the dense solver, whose small models may happen to have a structure.
local_dense_only <- function(frame = parent.frame()) {
  local_binding("least_structured_rows", Inf, frame)
}

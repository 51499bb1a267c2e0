# What gpu_selftest() checks. A case has run(precision) and reference(), which give the same list.

# Evenly spread between 0 and 1, with no use of the user's random numbers.
spread_numbers <- function(rows, cols, offset = 0) {
  matrix(((offset + seq_len(rows * cols))^2 * sqrt(2)) %% 1, rows)
}

# Each job runs on gpu_matrix objects, and on base R's. 150 rows span two tiles or more.
matrix_cases <- function(size = 150) {
  general <- spread_numbers(size, size) - 0.5 + diag(sqrt(size), size)[c(2:size, 1), ]
  positive <- crossprod(general)
  jobs <- list(
    expressions = function(a, k) list(exp(-a * a) / (1 + abs(t(a))), lgamma(abs(a) + 3)),
    reductions = function(a, k) list(sum(a * a), max(a), rowSums(a), colSums(a)),
    indexing = function(a, k) list(a[c(size, 1, 7), size:2], replace(a, c(2, size^2), 1:2)),
    products = function(a, k) list(a %*% k, crossprod(a), a %*% k[, 1], k[1:3, ] %*% a),
    Cholesky = function(a, k) list(chol(k)),
    `triangular solves` = function(a, k) {
      list(backsolve(chol(k), a), forwardsolve(t(chol(k)), a), backsolve(chol(k), a[, 1]))
    },
    inverse = function(a, k) list(chol2inv(chol(k))),
    LU = function(a, k) list(solve(a, k), determinant(a)$modulus)
  )
  lapply(jobs, function(job) {
    list(
      run = function(precision) {
        job(gpu_matrix(general, precision = precision), gpu_matrix(positive, precision = precision))
      },
      reference = function() job(general, positive)
    )
  })
}

selftest_points <- function() {
  x <- spread_numbers(150, 2)
  list(x = x, y = sin(6 * x[, 1]) + spread_numbers(150, 1, 300)[, 1])
}

selftest_loglik <- function(covariance, precision, ...) {
  data <- selftest_points()
  value <- gp_loglik(data$x, data$y, covariance, 1, gradient = TRUE, precision = precision, ...)
  as.list(c(value, attr(value, "gradient")))
}

likelihood_case <- function() {
  reference <- function() {
    data <- selftest_points()
    distance <- as.matrix(stats::dist(data$x))
    k <- exp(-distance) + diag(nrow(distance))
    solved <- solve(k, data$y)
    weights <- tcrossprod(solved) - solve(k)
    list(
      -(sum(solved * data$y) + determinant(2 * pi * k)$modulus[[1]]) / 2,
      sum(weights * exp(-distance)), sum(weights * exp(-distance) * distance) / 2,
      sum(diag(weights))
    )
  }
  run <- function(precision) selftest_loglik(cov_exponential(1, 1), precision)
  list(likelihood = list(run = run, reference = reference))
}

# Two sums hold every family between them, which keeps the compiling short.
model_cases <- function() {
  scales <- c(0.3, 0.6)
  usual <- cov_matern52(1, scales)
  simple <- cov_matern32(1, 0.5) + cov_gaussian(1, 0.4) * cov_linear(1, 1)
  shaped <- cov_matern(1, 0.4, nu = 1.2) * cov_periodic(1, 2, period = 0.7) +
    cov_rational(1, 0.3, alpha = 1.5)
  vecchia <- function(neighbours) {
    function(precision) {
      selftest_loglik(usual, precision, method = "vecchia", neighbours = neighbours)
    }
  }
  jobs <- list(
    `Matern 5/2` = function(precision) selftest_loglik(usual, precision),
    `sums and products` = function(precision) selftest_loglik(simple, precision),
    `shape parameters` = function(precision) selftest_loglik(shaped, precision),
    `covariance matrix` = function(precision) {
      x <- selftest_points()$x
      list(gp_cov(usual, x, x[1:20, ], precision = precision))
    },
    `Vecchia, 10 neighbours` = vecchia(10),
    `Vecchia, 90 neighbours` = vecchia(90)
  )
  lapply(jobs, function(job) list(run = job, reference = function() job("double")))
}

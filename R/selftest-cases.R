# What gpu_selftest() checks. A case has run(precision) and reference(), which give the same list.

# Evenly spread between 0 and 1, with no use of the user's random numbers.
spread_numbers <- function(rows, cols, offset = 0) {
  matrix(((offset + seq_len(rows * cols))^2 * sqrt(2)) %% 1, rows)
}

with_product <- function(setting, code) {
  previous <- Sys.getenv("GPUGP_PRODUCT", NA)
  on.exit(
    if (is.na(previous)) Sys.unsetenv("GPUGP_PRODUCT") else Sys.setenv(GPUGP_PRODUCT = previous)
  )
  Sys.setenv(GPUGP_PRODUCT = setting)
  code
}

# Each job runs on gpu_matrix objects, and on base R's. 150 rows span two tiles or more.
matrix_cases <- function(size = 150) {
  general <- spread_numbers(size, size) - 0.5 + diag(sqrt(size), size)[c(2:size, 1), ]
  positive <- crossprod(general)
  jobs <- list(
    expressions = function(a, k) list(exp(-a * a) / (1 + abs(t(a))), lgamma(abs(a) + 3)),
    reductions = function(a, k) list(sum(a * a), max(a), rowSums(a), colSums(a)),
    indexing = function(a, k) list(a[c(size, 1, 7), size:2], replace(a, c(2, size^2), 1:2)),
    products = function(a, k) list(a %*% k, crossprod(a)),
    `8-bit product` = function(a, k) with_product("8-bit", list(a %*% k)),
    `thin products` = function(a, k) {
      mirrored <- if (is_gpu_matrix(k)) gpu_matrix(k, "symmetric") else k
      list(a %*% k[, 1], k[1:3, ] %*% a, mirrored %*% a[, 1])
    },
    Cholesky = function(a, k) list(chol(k)),
    `triangular solves` = function(a, k) list(backsolve(chol(k), a), forwardsolve(t(chol(k)), a)),
    `thin solves` = function(a, k) {
      list(backsolve(chol(k), a[, 1]), forwardsolve(t(chol(k)), a[, 1:3]))
    },
    inverse = function(a, k) list(chol2inv(chol(k))),
    LU = function(a, k) list(solve(a, k), determinant(a)$modulus),
    # Vectors have no fixed sign, so they are multiplied back.
    eigen = function(a, k) {
      found <- eigen(k, symmetric = TRUE)
      list(found$values, found$vectors %*% (found$values * t(found$vectors)))
    },
    svd = function(a, k) {
      found <- svd(a)
      list(found$d, found$u %*% (found$d * t(found$v)))
    },
    qr = function(a, k) list(abs(qr.R(qr(a))), qr.coef(qr(a), k))
  )
  lapply(jobs, function(job) {
    list(
      compute = function(precision) {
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

selftest_loglik <- function(covariance, precision, ..., method = "dense",
                            data = selftest_points()) {
  value <- gp_loglik(
    data$x, data$y, covariance, 1,
    gradient = TRUE, precision = precision, method = method, ...
  )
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
  compute <- function(precision) selftest_loglik(cov_exponential(1, 1), precision)
  list(likelihood = list(compute = compute, reference = reference))
}

selftest_factors <- function() {
  data <- selftest_points()
  data$x <- data.frame(
    east = data$x[, 1], north = data$x[, 2], site = gl(3, 1, 150), day = gl(15, 10)
  )
  data
}

# Three sums hold every family between them, which keeps the compiling short.
model_cases <- function() {
  scales <- c(0.3, 0.6)
  usual <- cov_matern52(1, scales)
  simple <- cov_matern32(1, 0.5) + cov_gaussian(1, 0.4) * cov_linear(1, 1)
  shaped <- cov_matern(1, 0.4, nu = 1.2) * cov_periodic(1, 2, period = 0.7) +
    cov_rational(1, 0.3, alpha = 1.5)
  between <- array(diag(3) + 0.5, c(3, 3), list(1:3, NULL))
  grouped <- cov_spherical(1, scales, columns = c("east", "north"), rotate = TRUE, angle = 0.4) *
    cov_levels("site", value = between) + cov_group(0.5, "day")
  vecchia <- function(neighbours, ...) {
    function(precision) {
      selftest_loglik(usual, precision, method = "vecchia", neighbours = neighbours, ...)
    }
  }
  jobs <- list(
    `Matern 5/2` = function(precision) selftest_loglik(usual, precision),
    `sums and products` = function(precision) selftest_loglik(simple, precision),
    `shape parameters` = function(precision) selftest_loglik(shaped, precision),
    `factors and rotation` = function(precision) {
      selftest_loglik(grouped, precision, data = selftest_factors())
    },
    `covariance tangents` = function(precision) {
      data <- selftest_points()
      plan <- plan_covariance(usual, inputs_of(data$x))
      theta <- plan$parameters$value
      list(covariance_tangents(plan, theta, data$x, c(0, 0), data$y, place_at(precision)))
    },
    `points' adjoints` = function(precision) {
      x <- selftest_points()$x
      found <- gp_cov_adjoint(usual, x, spread_numbers(150, 20), x[1:20, ], precision, TRUE)
      list(found, attr(found, "x"), attr(found, "x2"))
    },
    `covariance matrix` = function(precision) {
      x <- selftest_points()$x
      list(gp_cov(usual, x, x[1:20, ], precision = precision))
    },
    `Vecchia, 10 neighbours` = vecchia(10),
    `Vecchia, 90 neighbours` = vecchia(90),
    `Vecchia, latent` = vecchia(10, latent = TRUE)
  )
  lapply(jobs, function(job) list(compute = job, reference = function() job("double")))
}

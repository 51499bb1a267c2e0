expect_untrackable <- function(code, pattern = "no derivative can pass") {
  expect_error(code, pattern, fixed = TRUE, class = "gpugp_not_differentiable")
}

process_data <- function(size = 40) {
  x <- matrix(runif(2 * size), size)
  list(x = x, y = sin(5 * x[, 1]) + x[, 2] + rnorm(size, sd = 0.1))
}

process_loss <- function(p, data) {
  k <- gp_cov(cov_matern52(exp(p$log_sigma), exp(p$log_scale)), data$x)
  diag(k) <- diag(k) + exp(2 * p$log_noise)
  r <- chol(k)
  sum(log(diag(r))) + sum(backsolve(r, data$y, transpose = TRUE)^2) / 2
}

process_start <- list(log_sigma = 0, log_scale = c(0, 0), log_noise = -1)

test_that("a gradient has its parameters' shape, names and place", {
  par <- list(
    v = c(a = 1L, b = 2L), m = matrix(1:4, 2, dimnames = list(NULL, c("u", "w"))),
    g = gpu_matrix(diag(2) + 1, "lower"), unused = 1:3, empty = double()
  )
  found <- gpu_gradient(function(p, power) sum(p$v^power, p$m^power, p$g^power), par, power = 2)
  expect_identical(found$value, 44)
  expect_identical(
    found$gradient[-3], list(v = 2 * par$v, m = 2 * par$m, unused = double(3), empty = double())
  )
  expect_identical(gpu_view(found$gradient$g), "lower")
  expect_same(found$gradient$g, rbind(c(4, 0), c(2, 4)))
  expect_identical(gpu_gradient(function(p) 7, 1:2), list(value = 7, gradient = c(0, 0)))
  expect_identical(gpu_gradient(function(p) p, 3), list(value = 3, gradient = 1))
  expect_bad_argument(gpu_gradient(function(p) p, 1:2), "must return one number")
  expect_bad_argument(gpu_gradient(sum, list(1, 2)), "a different name for each")
  expect_bad_argument(gpu_gradient(sum, list(a = "text")), "`par$a` must be numeric")
  expect_bad_argument(gpu_gradient("sum", 1), "`fn` must be a function")
})

test_that("control flow follows the values", {
  newton_root <- function(p) {
    root <- p
    while (abs(root^2 - p) > 1e-14) root <- (root + p / root) / 2
    if (crossprod(gpu_matrix(root)) > 1) root else -root
  }
  expect_equal(gpu_gradient(newton_root, 4)$gradient, 0.25)
  filled <- function(p) {
    z <- double(3)
    for (k in 1:3) z[k] <- k * p[k] + if (k > 1) z[k - 1] else 0
    sum(z)
  }
  expect_identical(gpu_gradient(filled, c(1, 1, 1))$gradient, c(3, 4, 3))
  expect_identical(gpu_gradient(function(p) p * gpu_constant(p), 3)$gradient, 3)
})

test_that("a derivative is never dropped silently", {
  covariance <- function(p) cov_gaussian(p[1], 1)
  for (body in alist(
    rnorm(1, p[1]), sum(`[<-`(1:2, p)), besselJ(p[1], 0), sum(fft(p)), Mod(p[1] * 1i), log(3, p[2]),
    optimize(function(x) (x - p[1])^2, c(0, 3))$minimum, optim(1:2, function(x) sum(x * p))$value,
    nlminb(1, function(x) (x - p[1])^2)$objective, nlm(function(x) (x - p[1])^2, 0)$minimum,
    coef(lm(p ~ 1)), mean(as.list(p)), sum(ts(p)), sum(runmed(p, 1)), sum(rle(p)$values),
    structure(p[1], class = "logLik"), integrate(function(x) dunif(x, 0, p[1]), 0, 3)$value,
    Re(eigen(rbind(c(0, p[1]), -p))$values[1]), splinefun(p, 1:2)(1),
    gp_fit(y ~ x, list(x = 1:3, y = 1:3), covariance(p)), gp_objective(1:2, p, cov_gaussian()),
    gp_cov_adjoint(covariance(p), 1:2, diag(2)), cov_gaussian(columns = p[1]),
    gp_loglik(1:2, p, cov_gaussian(1, 1), 1, gradient = TRUE),
    attr(gp_loglik(1:2, p, cov_gaussian(1, 1), 1, trend = c(1, 1)), "beta")
  )) {
    expect_error(
      suppressWarnings(gpu_gradient(function(p) eval(body), c(1, 2))),
      class = "gpugp_not_differentiable", label = deparse1(body)
    )
  }
  by_points <- function(p) gp_loglik(p, 1:3, cov_gaussian(1, 1), 1, method = "vecchia")
  expect_untrackable(gpu_gradient(by_points, 1:3), "through `x` with this method")
  expect_error(gpu_gradient(function(p) stop("not numeric"), 1), "^not numeric$")
})

test_on_devices("repeated points, zero distances and untaken branches give no NaN", {
  x <- rbind(c(0, 0), c(0, 0), c(3, 4))
  slopes <- function(fn, par) on_host(gpu_gradient(fn, par)$gradient)
  apart <- rbind(c(-1.2, -1.6), c(-1.2, -1.6), c(2.4, 3.2))
  expect_equal(slopes(function(p) sum(gpu_dist(p)), x), apart)
  guarded <- function(p) sum(ifelse(p > 0, log(p), 0))
  expect_equal(slopes(guarded, gpu_matrix(x)), (x > 0) / pmax(x, 1))
  if (!is_slow_to_build()) {
    by_hand <- function(p) {
      squares <- rowSums(p^2)
      sum(sqrt(outer(squares, squares, "+") - 2 * tcrossprod(p)))
    }
    expect_equal(slopes(by_hand, x), apart)
    expect_equal(slopes(by_hand, gpu_matrix(x)), apart)
    expect_equal(slopes(function(p) 2 * sum(dist(p)), x), apart)
    expect_equal(slopes(function(p) sum(gp_cov(cov_exponential(1, 1), p)), x), -exp(-5) * apart)
    expect_identical(slopes(function(p) sum(ifelse(p > 0, 1 / p, p)), c(0, 2)), c(1, -0.25))
  }
})

test_that("vectors of repeated values, and what else a decomposition cannot give, are refused", {
  root <- function(p) with(eigen(p, TRUE), sum(vectors %*% (sqrt(abs(values)) * t(vectors))))
  expect_error(gpu_gradient(root, diag(2)), class = "gpugp_repeated_values")
  expect_error(gpu_gradient(function(p) sum(svd(p)$u), diag(2)), class = "gpugp_repeated_values")
  squares <- function(p) sum(eigen(p, TRUE)$values^2)
  expect_equal(gpu_gradient(squares, diag(2))$gradient, 2 * diag(2))
  low_rank <- function(p) with(eigen(tcrossprod(p)), sum(vectors %*% (values * t(vectors))))
  expect_equal(expect_silent(gpu_gradient(low_rank, 1:4))$gradient, rep(20, 4))
  tall <- cbind(1, 1:3)
  for (body in alist(
    qr(p)$qr, qr(p)$qraux, qr.Q(qr(p), TRUE), qr.qy(qr(p), 1:3), svd(p, 3)$u, qr.R(qr(cbind(p, p)))
  )) {
    expect_error(
      gpu_gradient(function(p) sum(eval(body)), tall),
      class = "gpugp_bad_argument", label = deparse1(body)
    )
  }
})

test_on_devices("an objective finds the optimum of the built-in one", {
  data <- process_data()
  objective <- gpu_objective(process_loss, process_start, data = data)
  built_in <- gp_objective(data$x, data$y, cov_matern52(1, c(1, 1)), exp(-1))
  expect_named(objective$par, c("log_sigma", "log_scale1", "log_scale2", "log_noise"))
  expect_equal(objective$fn(objective$par) + 20 * log(2 * pi), built_in$fn(built_in$par))
  expect_equal(unname(objective$gr(objective$par) / built_in$gr(built_in$par)), rep(1, 4))
  best <- lapply(list(objective, built_in), function(own) {
    optim(own$par, own$fn, own$gr, method = "BFGS", control = list(reltol = 1e-12))$par
  })
  expect_equal(unname(exp(best[[1]] - best[[2]])), rep(1, 4), tolerance = 1e-4)
  expect_identical(objective$unpack(objective$par), process_start)
})

test_that("gr after fn at the same point repeats nothing", {
  calls <- 0
  objective <- gpu_objective(function(p) {
    calls <<- calls + 1
    sum(p^2)
  }, c(a = 1, b = 2))
  expect_identical(objective$fn(c(3, 4)), 25)
  for (again in 1:2) expect_identical(objective$gr(c(3, 4)), c(a = 6, b = 8))
  expect_identical(objective$fn(c(b = 4, a = 3)), 25)
  expect_identical(calls, 2)
  expect_bad_argument(objective$fn(1:3), "`par` has length 3")
  saved <- unserialize(serialize(objective, NULL))
  expect_identical(saved$gr(c(1, 0)), c(a = 2, b = 0))
})

test_that("an optimiser backs off from a failed point", {
  withr::local_seed(1)
  data <- process_data()
  data$x[2, ] <- data$x[1, ]
  objective <- gpu_objective(process_loss, process_start, data = data)
  start <- objective$fn(objective$par)
  wilds <- list(c(0, 9, 9, -400), c(800, 0, 0, 0), c(0, -800, 0, 0), c(0, 0, 0, 800), NaN + 1:4)
  for (wild in wilds) {
    value <- objective$fn(wild)
    expect_true(is.finite(value) && value > start + 1)
    expect_true(all(is.finite(objective$gr(wild))))
  }
  on_host <- gpu_objective(function(p) sum(chol(p * diag(2))) + if (sqrt(2 - p) > 9) 1 else 0, 1)
  expect_gt(min(on_host$fn(-1), suppressWarnings(on_host$fn(3))), 100)
  steep <- gpu_objective(function(p) asin(p), 0)
  expect_warning(slope <- steep$gr(1), class = "gpugp_no_gradient")
  expect_gt(slope, 0)
  expect_gt(steep$fn(1), 50)
  root <- function(p) chol(gpu_matrix(p))
  expect_error(gpu_objective(root, -1), class = "gpugp_not_positive_definite")
  expect_error(gpu_objective(function(p) if (p > 1) stop("mine") else p, 0)$fn(2), "mine")
})

test_that("a saved objective with a pending gradient opens and works", {
  withr::local_seed(1)
  data <- process_data()
  whole <- function(p) {
    process_loss(p, data) + gp_loglik(data$x, data$y, cov_gaussian(1, 1), exp(p$log_noise))
  }
  objective <- gpu_objective(whole, process_start)
  saved <- unserialize(serialize(objective, NULL))
  expect_identical(saved$gr(saved$par), objective$gr(objective$par))
})

test_on_devices("memory stays flat, without the collector", {
  data <- process_data()
  objective <- gpu_objective(process_loss, process_start, data = data)
  objective$gr(objective$par)
  gc()
  before <- gpu_memory()$in_use
  host <- double()
  evaluations <- if (is_slow_to_build()) 20 else 1000
  most <- 0
  for (step in seq_len(evaluations)) {
    par <- objective$par + step / 1e4
    if (step %% 4 > 0) objective$fn(par) else objective$gr(par)
    if (step %% 4 == 0) most <- max(most, gpu_memory()$in_use)
    if (step %in% (evaluations / c(5, 1))) host <- c(host, gc()[[1, "used"]])
  }
  expect_lte(most, before)
  expect_lt(diff(host), 4000)
})

test_that("an error or an interrupt leaves nothing behind, and nesting is refused", {
  withr::local_seed(1)
  data <- process_data()
  gc()
  before <- gpu_memory()$in_use
  kept <- NULL
  leaving_by <- function(leave) {
    gpu_gradient(par = process_start, function(p) {
      kept <<- process_loss(p, data) +
        gp_loglik(data$x, data$y, cov_gaussian(1, 1), exp(p$log_noise))
      leave()
    })
  }
  expect_error(leaving_by(function() stop("mine")), "mine")
  interrupt <- function() signalCondition(structure(list(), class = c("interrupt", "condition")))
  expect_true(tryCatch(leaving_by(interrupt), interrupt = function(condition) TRUE))
  expect_bad_argument(leaving_by(function() gpu_gradient(sum, 1)), "cannot be nested")
  inner <- gpu_objective(sum, 1)
  expect_bad_argument(leaving_by(function() inner$fn(2)), "cannot be nested")
  expect_lte(gpu_memory()$in_use, before)
  expect_bad_argument(kept + 1, "an evaluation that has ended")
  expect_bad_argument(gpu_gradient(function(p) p * kept, 1), "an evaluation that has ended")
  expect_identical(gpu_gradient(function(p) p^2, 3)$gradient, 6)
})

test_that("a constant outlives its evaluation, and so do the user's matrices", {
  data <- gpu_matrix(diag(2))
  kept <- NULL
  gpu_gradient(par = data, function(p) {
    kept <<- gpu_constant(list(square = p %*% data * 2, covariance = cov_gaussian(p[1, 1], 2)))
    sum(p * data)
  })
  expect_same(kept$square + data, 3 * diag(2))
  expect_identical(kept$covariance, cov_gaussian(1, 2))
})

test_that("a primitive's adjoint is checked", {
  scaled <- function(adjoint) gpu_primitive(function(x, by = 2) x * by, adjoint)
  right <- scaled(function(bar, result, x, by = 2) list(bar * by, sum(bar * x)))
  expect_identical(right(1:2), c(2, 4))
  by_name <- function(p) sum(right(by = p[1], x = p))
  expect_identical(gpu_gradient(by_name, c(3, 4))$gradient, c(10, 3))
  expect_identical(gpu_gradient(function(p) sum(right(p)), c(3, 4))$gradient, c(2, 2))
  through <- function(f) gpu_gradient(function(p) sum(f(p, 2)), c(3, 4))$gradient
  expect_identical(through(scaled(function(...) list(NULL, NULL))), c(0, 0))
  expect_bad_argument(through(scaled(function(bar, ...) bar)), "must return a list of 2")
  expect_bad_argument(through(scaled(function(...) list(1:3, NULL))), "has 3 cells")
  hidden <- function(p) gpu_primitive(function(x) x * p, function(bar, ...) list(bar))(p)
  expect_bad_argument(gpu_gradient(hidden, 1), "only as one of its own arguments")
})

test_on_devices("single precision is kept", {
  x <- gpu_matrix(matrix(1:4, 2), precision = "single")
  found <- gpu_gradient(function(p) sum(p$x * p$s), list(x = x, s = 3))$gradient
  expect_identical(gpu_precision(found$x), "single")
  expect_identical(c(found$x, found$s), c(3, 3, 3, 3, 10))
})

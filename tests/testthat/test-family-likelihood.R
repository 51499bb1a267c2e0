# The default likelihood of a family, against the integral itself.

# Of exp(log_density(eta)) under N(mean, sd^2), in pieces that no peak can hide in.
log_integral <- function(log_density, mean, sd) {
  z <- seq(-12, 12, by = min(2e-3, 0.01 / sd))
  terms <- log_density(mean + sd * z) + dnorm(z, log = TRUE)
  max(terms) + log(sum(exp(terms - max(terms))) * diff(z[1:2]))
}

test_on_devices("where rows are independent it is the integral", {
  for (name in names(family_cases)) {
    case <- family_cases[[name]]
    data <- count_data(6, name)
    for (sigma in c(0.01, 0.7, 4, 25)) {
      found <- do.call(gp_loglik, c(case_arguments(case), list(
        1:6, data$y, cov_gaussian(sigma, 1e-3),
        offset = data$z, weights = case$size
      )))
      # R's inverse links stop short of 0 and 1.
      density <- function(row) {
        if (is.null(case$size)) {
          return(case_density(case, data$y[[row]]))
        }
        chance <- list(logit = plogis, probit = pnorm, cloglog = function(eta) -expm1(-exp(eta)))
        function(eta) dbinom(data$y[[row]] * case$size, case$size, chance[[name]](eta), log = TRUE)
      }
      each <- vapply(1:6, function(row) log_integral(density(row), data$z[[row]], sigma), 0)
      expect_each_close(c(found), sum(each), 1e-8, 1)
    }
  }
})

test_that("rows at one site share one integral, with the trend at its best or integrated out", {
  withr::local_seed(1)
  data <- data.frame(g = gl(25, 4), t = 1:4)
  data$y <- rbinom(100, 1, plogis(rnorm(25, sd = 4)[data$g] - 0.3 * data$t))
  data$w <- rep(c(1, 0.5), 50)
  integral <- function(beta) {
    sum(vapply(split(data, data$g), FUN.VALUE = 0, function(own) {
      log_integral(mean = 0, sd = 4, function(effect) {
        colSums(own$w * logit_density(own$y)(outer(beta[[1]] + beta[[2]] * own$t, effect, `+`)))
      })
    }))
  }
  fit <- gp_fit(y ~ g, data, cov_group(4), ~t, optimize = FALSE, family = binomial, weights = w)
  expect_each_close(c(logLik(fit)), integral(fit$beta), 1e-8, 1)
  expect_lt(max(abs(central_slopes(integral, fit$beta))), 1e-6)
  information <- -numDeriv::hessian(integral, fit$beta, method.args = list(d = 0.03, r = 2))
  expect_each_close(c(vcov(fit, "trend")), c(solve(information)), 1e-3)
  # Gauss-Hermite over the trend.
  nodes <- as.matrix(expand.grid(-1:1, -1:1)) * sqrt(3)
  ratios <- apply(nodes, 1, function(z) {
    exp(integral(fit$beta + backsolve(chol(information), z)) - logLik(fit) + sum(z^2) / 2)
  })
  restricted <- logLik(fit) + log(2 * pi * sum(ratios * c(1, 4, 1) %o% c(1, 4, 1)) / 36) -
    c(determinant(information)$modulus) / 2
  expect_each_close(c(logLik(update(fit, reml = TRUE))), c(restricted), 0.06, 1)
})

test_that("herds' effects have the estimates of quadrature", {
  skip_if_not_installed("lme4")
  fit <- gp_fit(
    cbind(incidence, size - incidence) ~ herd, lme4::cbpp, cov_group(), ~period,
    family = binomial
  )
  expect_each_close(c(logLik(fit), coef(fit)[["sigma"]]), c(-91.9834, 0.6475), 1e-4, 1)
})

test_that("correlated rows are near their integral by Monte Carlo, and nearer than Laplace's", {
  withr::local_seed(1)
  errors <- replicate(4, {
    x <- runif(25)
    y <- rbinom(25, 1, plogis(2 * sin(6 * x)))
    k <- 4 * reference_profiles$matern52(reference_distance(x, , 0.3)) + diag(1e-8, 25)
    integral <- log(mean(exp(colSums(logit_density(y)(t(chol(k)) %*% random_matrix(25, 2e5))))))
    value <- function(...) gp_loglik(x, y, cov_matern52(2, 0.3), family = binomial, ...)
    c(value(), value(approximation = "laplace")) - integral
  })
  expect_lt(max(abs(errors[1, ])), 0.05)
  expect_lt(mean(abs(errors[1, ])), mean(abs(errors[2, ])) / 2)
})

test_on_devices("the gradient is the value's, with weights, repeated sites, a trend and outliers", {
  for (name in names(family_cases)) {
    case <- family_cases[[name]]
    data <- count_data(24, name)
    data[19:24, 1:2] <- data[1:6, 1:2]
    if (name == "student") data$y[c(3, 17)] <- c(4, -3)
    weights <- rep(case$size %||% c(1, 2, 0.5), length.out = 24)
    for (reml in c(FALSE, TRUE)[c(TRUE, gpu_device() == "cpu")]) {
      expect_true_gradient(do.call(gp_objective, c(case_arguments(case), list(
        data[1:2], data$y, cov_matern52(1.5, c(0.3, 0.5)),
        trend = cbind(1, data$z), reml = reml, weights = replace(weights, 5, 0), offset = data$a
      ))))
    }
  }
})

test_on_devices("negative curvatures give both solvers the same value and gradient", {
  data <- count_data(30, "student")
  data$y[c(3, 17, 22)] <- c(4, -3, 2.5)
  loglik <- function(...) {
    with_attributes(case_loglik(family_cases$student, data, gradient = TRUE, ...))
  }
  fit <- given_family_fit(data, gp_student(5), noise_sd = 0.5, trend = ~0)
  expect_gt(sum(fit$posterior$precision < 0), 2)
  expect_each_close(loglik(method = "vecchia"), loglik(), 1e-6)
})

test_that("a posterior with many modes still has a value, and its gradient", {
  withr::local_seed(7)
  x <- runif(30)
  y <- sin(8 * x) + rnorm(30, sd = 0.2) + rnorm(30, sd = 2) * (runif(30) < 0.15)
  objective <- gp_objective(x, y, cov_matern52(1, 0.4), 0.05, family = gp_student(1))
  objective$fn(objective$par)
  expect_false(open_objective(environment(objective$fn)$search)$latest$state$is_stationary)
  expect_true_gradient(objective, 1e-5)
})

test_that("sweeps that do not settle are a failed point", {
  data <- outbreak_data()
  objective <- gp_objective(data$day, data$y, cov_matern52(2, 20), family = poisson)
  first <- objective$fn(objective$par)
  local_binding("tolerances", replace(tolerances, "most_sweeps", 2))
  expect_gt(objective$fn(objective$par + 1), first + 50)
  expect_error(
    gp_loglik(data$day, data$y, cov_matern52(12, 45), family = poisson),
    class = "gpugp_not_settled"
  )
})

test_on_devices("a value does not depend on earlier calls, however wild", {
  data <- count_data(260, "cloglog")
  few <- count_data(30, "student")
  objectives <- list(
    gp_objective(
      data[1:2], data$y, cov_matern52(1, c(0.3, 0.5)),
      trend = cbind(1, data$z), family = binomial
    ),
    gp_objective(
      data[1:2], data$y, cov_matern52(1, c(0.3, 0.5)),
      trend = cbind(1, data$z), family = binomial, approximation = "laplace"
    ),
    gp_objective(
      few[1:2], few$y, cov_matern52(1, c(0.3, 0.5)), 0.5, fixed = "noise_sd", family = gp_student()
    )
  )
  if (gpu_device() == "cpu") {
    objectives$probed <- gp_objective(
      data[1:2], data$y, cov_exponential(1, c(0.3, 0.5)),
      family = binomial, method = "vecchia", neighbours = 10
    )
  }
  for (objective in objectives) {
    first <- objective$fn(objective$par)
    for (step in list(0.01, c(0.3, -0.2, 0.1), c(3, -4, 2), c(-30, 50, -50), c(40, 9, 9))) {
      wild <- objective$par + step
      expect_true(all(is.finite(c(objective$fn(wild), objective$gr(wild)))))
      expect_each_close(objective$fn(objective$par), first, 1e-9, 1)
    }
  }
})

test_that("searches end at the true peaks", {
  fit <- quietly(gp_fit(ht ~ age + lwt, MASS::birthwt, family = binomial))
  expect_lt(abs(logLik(fit) + 44.1), 0.05)
  expect_lt(abs(mean(predict(fit, transform(MASS::birthwt, age = age + 0.5))) - 0.063), 0.01)

  simulated <- function(seed, size, draw) {
    withr::with_seed(seed, transform(data.frame(x = runif(size)), y = draw(x)))
  }
  sparse <- simulated(10, 200, function(x) rpois(200, exp(-2.5 + 0.7 * sin(6 * x))))
  fit <- gp_fit(y ~ x, sparse, family = poisson)
  expect_gt(logLik(fit), -64.65)
  expect_each_close(predict(fit, data.frame(x = 1:3 / 4)), c(0.13, 0.13, 0.06), 0.05, 1)

  wide <- simulated(1, 200, function(x) rnbinom(200, mu = exp(1 + sin(6 * x)), size = 0.5))
  fit <- gp_fit(y ~ x, wide, family = gp_negbin())
  expect_each_close(c(coef(fit)[["size"]], logLik(fit)), c(0.365, -436.5), 1, c(0.001, 0.06))

  light <- simulated(9, 150, function(x) 0.5 * sin(5 * x) + rnorm(150))
  fit <- gp_fit(y ~ x, light, family = gp_student())
  expect_each_close(c(sigma(fit), logLik(fit)), c(0.81, -214.9), 1, c(0.005, 0.05))
  expect_lt(sqrt(mean((fitted(fit) - 0.5 * sin(5 * light$x))^2)), 0.135)
})

test_that("a weight multiplies a Gamma row's shape, as in glm()", {
  withr::local_seed(1)
  data <- data.frame(x = runif(200), w = sample(c(1, 50), 200, TRUE))
  data$y <- rgamma(200, 2 * data$w, 2 * data$w / exp(sin(5 * data$x)))
  fit <- gp_fit(y ~ x, data, family = Gamma("log"), weights = w)
  expect_lt(abs(coef(fit)[["shape"]] - 2), 0.45)
  expect_equal(
    c(gp_loglik(
      data$x, data$y, cov_gaussian(1e-9, 1), family = Gamma("log"), weights = data$w, shape = 2
    )),
    sum(dgamma(data$y, 2 * data$w, 2 * data$w, log = TRUE))
  )
  limits <- predict(fit, data.frame(x = 0.5, w = c(1, 50)), interval = "prediction")
  expect_gt(diff(limits[1, 2:3]), 4 * diff(limits[2, 2:3]))
})

test_that("Student's t has a gradient by a noise that varies", {
  withr::local_seed(1)
  data <- count_data(25, "student")[c(1:25, 1:5), ]
  data$z <- rnorm(30)
  fit <- quietly(given_family_fit(
    data, gp_student(), noise_sd = 0.4, dispersion = ~z, starts = c(dispersion.z = 0.3)
  ))
  search <- search_at_estimates(fit)
  value <- function(theta) evaluate_problem(search$problem, theta)$value
  found <- problem_gradient(search$problem, evaluate_problem(search$problem, fit$theta))$slopes
  expect_each_close(found, central_slopes(value, fit$theta, 1e-5), 1e-5)
})

test_that("a family's likelihood is differentiable by its points, offset and parameters", {
  withr::local_seed(1)
  data <- count_data(12, "gamma")
  loss <- function(p) {
    covariance <- cov_matern32(p[1], 0.5)
    gp_loglik(
      data$a * p[2], data$y, covariance, trend = data$b, family = Gamma("log"), shape = p[3],
      offset = p[4] * data$z
    )
  }
  p <- c(0.7, 1.2, 3, 0.4)
  expect_each_close(
    gpu_gradient(loss, p)$gradient,
    numDeriv::grad(function(p) c(loss(p)), p, method.args = list(d = 0.01)), 1e-5
  )
})

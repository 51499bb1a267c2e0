secret <- "s3cr3t-marker"

expect_no_secret <- function(x) {
  force(x)
  # A compressed or lazily held copy would escape the search.
  bytes <- serialize(x, NULL)
  testthat::expect_length(grepRaw(secret, bytes, fixed = TRUE), 0)
  invisible(unserialize(bytes))
}

# The copy must still answer as the fit does.
expect_private_fit <- function(fit, new = cars[c(3, 30), ]) {
  force(fit)
  testthat::expect_equal(predict(expect_no_secret(fit), new), predict(fit, new), tolerance = 1e-9)
}

# Runs code as if it were typed in a file that also holds the secret.
from_source <- function(text, env = parent.frame()) {
  eval(parse(text = c(paste("#", secret), text), keep.source = TRUE), env)
}

patients <- cbind(cars, name = paste0(secret, 1:50), w = rep(1:2, 25))

test_that("the search for the secret can succeed", {
  expect_failure(expect_no_secret(lm(dist ~ speed, patients)))
})

test_that("a fit holds no unused column, level, name or note of its data", {
  expect_private_fit(gp_fit(dist ~ speed, patients))
  expect_private_fit(gp_fit(dist ~ . - name - w, patients))
  expect_private_fit(gp_fit(dist ~ speed, list2env(patients)))
  noted <- structure(as.list(cars), note = secret)
  noted$speed <- structure(noted$speed, label = secret, names = patients$name, comment = secret)
  noted$m <- matrix(c(cars$speed, sin(1:50)), 50, dimnames = list(patients$name, NULL))
  expect_private_fit(gp_fit(dist ~ speed, noted))
  expect_private_fit(gp_fit(dist ~ m, noted), list(m = cbind(10, 0)))

  grouped <- transform(cars, g = factor(c(secret, rep(c("a", "b"), length.out = 49))))
  new <- data.frame(speed = 9, g = "a")
  expect_private_fit(gp_fit(dist ~ speed, grouped[-1, ], trend = ~g), new)
  expect_private_fit(gp_fit(dist ~ speed, grouped, trend = ~ factor(g), subset = -1), new)
  expect_private_fit(suppressWarnings(gp_fit(dist ~ speed, grouped, random = ~g, subset = -1)), new)
  expect_private_fit(gp_add(gp_fit(dist ~ speed + g, grouped[2:40, ]), grouped[41:50, ]), new)

  skip_if_not_installed("haven")
  cars$speed <- haven::labelled(cars$speed, stats::setNames(4, secret), secret)
  expect_private_fit(gp_fit(dist ~ speed, cars))
})

test_that("added rows keep only the model's variables, but update() sees them all until saved", {
  patients$z <- sin(1:50)
  more <- gp_add(gp_fit(dist ~ speed, patients[1:40, ], weights = w), patients[41:50, ])
  expect_private_fit(more)
  all <- gp_fit(dist ~ speed, patients, trend = ~z, weights = w)
  expect_equal(logLik(update(more, trend = ~z)), logLik(all))
  expect_private_fit(update(more, trend = ~z), patients[1:2, ])
  opened <- expect_no_secret(more)
  expect_equal(logLik(update(opened)), logLik(update(more)))
  expect_bad_argument(update(opened, trend = ~z), "added rows have no `z`")
})

test_that("a fit holds only the parts of outside variables that its formulas use", {
  settings <- list(k = 2, token = secret, model = list(k = 2, note = secret))
  values <- stats::setNames(c(2, 7), c("k", secret))
  table <- data.frame(k = 2, who = secret)
  store <- list2env(settings)
  field <- "k"
  scaled <- function(x) x / settings$model[["k"]]
  terms <- alist(
    settings$k, settings[["k"]], settings[[1]], settings$model$k, settings[[field]], values["k"],
    values[[1]], table$k, table[1, "k"], store$k, with(settings, k), scaled(4)
  )
  for (k in terms) {
    trend <- eval(bquote(~ I(speed^.(k))))
    fit <- eval(bquote(gp_fit(
      dist ~ speed, cars, cov_matern52(20, 5), trend, 10, speed / .(k),
      optimize = FALSE
    )))
    expect_private_fit(fit)
    expect_private_fit(update(expect_no_secret(fit)))
  }
  expect_private_fit(gp_fit(patients$dist ~ patients$speed), NULL)
  expect_private_fit(gp_fit(patients[, 2] ~ patients[["speed"]], weights = patients$w), NULL)
  cells <- cbind(as.matrix(cars), matrix(0, 50, 1, dimnames = list(NULL, secret)))
  expect_private_fit(gp_fit(cells[, "dist"] ~ cells[, 1]), NULL)
  # Rows that `subset` leaves out are not used either.
  speed <- c(123456.789, cars$speed[-1])
  fit <- gp_fit(dist ~ speed, cars["dist"], subset = -1)
  marked <- writeBin(speed[[1]], raw(), endian = "big")
  expect_length(grepRaw(marked, serialize(fit, NULL), fixed = TRUE), 0)
})

test_that("a fit's call holds no data, text of a source file or environment", {
  token <- secret
  expect_private_fit(do.call(gp_fit, list(dist ~ speed, patients)))
  literal <- eval(bquote(gp_fit(dist ~ speed, cbind(cars, name = .(secret)))))
  expect_private_fit(literal)
  expect_private_fit(eval(bquote(gp_fit(dist ~ speed, cars, subset = speed != .(secret)))))
  expect_private_fit(do.call(gp_fit, list(
    dist ~ speed, patients,
    family = poisson(), na.action = function(frame) na.omit(frame),
    weights = stats::setNames(patients$w, patients$name), trend = ~speed
  )))
  expect_private_fit(from_source("gp_fit(dist ~ sapply(speed, function(v) { v + 1 }), cars)"))
  expect_private_fit(from_source(
    "gp_fit(dist ~ speed, cars, na.action = function(x) { x }, trend = ~ I({ speed }))"
  ))
  expect_match(deparse1(getCall(literal)), secret, fixed = TRUE)
  expect_no_secret(update(literal, reml = TRUE))
  fit <- gp_fit(dist ~ speed, patients)
  for (result in list(summary(fit), gp_cv(fit, 2), gp_loo(fit), gp_parameters(fit), anova(fit))) {
    expect_no_secret(result)
  }
})

test_that("families and objectives hold only what their functions use", {
  settings <- list(sd = 15, token = secret)
  family <- from_source(
    "gp_family(function(y, eta) { f <- function(z) { z }; dnorm(y, f(eta), settings$sd, TRUE) })"
  )
  expect_identical(expect_no_secret(family)$log_density(1, 2), dnorm(1, 2, 15, TRUE))
  expect_private_fit(do.call(gp_fit, list(dist ~ speed, cars, family = family)))

  pool <- 1:9
  drawing <- gp_family(function(y, eta) -(y - eta)^2, draw = function(eta) eta + pool[sample(9, 1)])
  expect_setequal(replicate(200, drawing$draw(0)), pool)

  named <- function(x) stats::setNames(x, patients$name)
  objective <- gp_objective(
    as.matrix(named(cars$speed)), named(cars$dist), cov_matern52(),
    trend = cbind(1, named(cars$speed)), weights = named(patients$w), known_sd = named(patients$w)
  )
  expect_identical(expect_no_secret(objective)$fn(objective$par), objective$fn(objective$par))

  program <- from_source(
    "gpu_objective(function(p) { sum((p - patients$dist)^2) / settings$sd }, 1)"
  )
  settings$sd <- 30
  expect_equal(program$fn(2), sum((2 - cars$dist)^2) / 30)
  twice <- expect_no_secret(expect_no_secret(program))
  expect_equal(twice$gr(3), c(par = sum(2 * (3 - cars$dist)) / 30))
})

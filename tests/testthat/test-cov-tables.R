# A ring of five, a pair and an island.
area_names <- c("e", "d", "c", "b", "a", "p", "q", "isle")
area_adjacency <- local({
  adjacency <- matrix(0, 8, 8, dimnames = list(area_names, area_names))
  adjacency[cbind(c(1:5, 6, 1), c(2:5, 1, 7, 3))] <- 1
  adjacency + t(adjacency)
})

car_matrix <- function(rho) solve(diag(pmax(rowSums(area_adjacency), 1)) - rho * area_adjacency)

bym2_matrix <- function(mixing) {
  scaled <- diag(8)
  for (own in list(1:5, 6:7)) {
    inverse <- MASS::ginv(diag(rowSums(area_adjacency)[own]) - area_adjacency[own, own])
    scaled[own, own] <- inverse / exp(mean(log(diag(inverse))))
  }
  `dimnames<-`((1 - mixing) * diag(8) + mixing * scaled, dimnames(area_adjacency))
}

area_data <- function(rows) {
  data <- data.frame(
    area = sample(area_names[-2], rows, TRUE), year = sample(2001:2012, rows, TRUE), x = runif(rows)
  )
  cbind(data, y = match(data$area, area_names) / 4 + sin(data$year) + rnorm(rows, sd = 0.5))
}

test_on_devices("tables and lags have their definitions, and add, multiply and differentiate", {
  withr::local_seed(1)
  data <- area_data(150)
  known <- tcrossprod(matrix(rnorm(24), 8, dimnames = list(rev(area_names), NULL)))
  at <- function(table) unname(table[data$area, data$area])
  lags <- abs(outer(data$year, data$year, "-"))
  covariance <- cov_car(area_adjacency, 2, 0.7, "area") * cov_ar1(1, -0.6, "year") +
    cov_bym2(area_adjacency, 3, 0.4, "area") + cov_known(known, 0.5, "area")
  expected <- function(p) {
    p[1]^2 * at(car_matrix(p[2])) * p[3]^lags + p[4]^2 * at(bym2_matrix(p[5])) + p[6]^2 * at(known)
  }
  values <- c(2, 0.7, -0.6, 3, 0.4, 0.5)
  expect_identical(unname(coef(covariance)), values)
  expect_each_close(as.matrix(gp_cov(covariance, data[1:2])), expected(values), 1e-12, 10)
  weights <- matrix(rnorm(150^2), 150)
  slopes <- numDeriv::grad(function(p) sum(weights * expected(p)), values)
  expect_each_close(unname(gp_cov_adjoint(covariance, data[1:2], weights)), slopes, 1e-7)
  found <- gpu_gradient(function(p) {
    sum(
      gp_cov(cov_car(area_adjacency, p[1], p[2], "area") * cov_ar1(1, p[3], "year"), data[1:2]) *
        weights
    )
  }, values[1:3])
  expect_each_close(unname(found$gradient), slopes[1:3], 1e-7)
})

test_on_devices("fits match levels by name, predict those without data, and are saved", {
  withr::local_seed(1)
  data <- area_data(220)
  for (make in list(cov_car, cov_bym2)) {
    fit <- suppressWarnings(
      gp_fit(y ~ area + year, data, make(area_adjacency, columns = "area") * cov_ar1())
    )
    p <- coef(fit)
    table <- (if (identical(make, cov_car)) car_matrix else bym2_matrix)(p[[2]])
    k <- function(a, b) p[[1]]^2 * table[a$area, b$area] * p[[3]]^abs(outer(a$year, b$year, "-"))
    new <- data.frame(area = c("d", "isle"), year = c(2005, 2014))
    expected <- p[[5]] + drop(
      k(new, data) %*% solve(k(data, data) + diag(p[[4]]^2, 220), data$y - p[[5]])
    )
    expect_each_close(
      unname(predict(unserialize(serialize(fit, NULL)), new)), unname(expected), 1e-8
    )
    order <- sample(8)
    shuffled <- suppressWarnings(update(
      fit, data = transform(data, area = factor(area)),
      covariance = make(area_adjacency[order, ], columns = "area") * cov_ar1()
    ))
    expect_equal(logLik(shuffled), logLik(fit), tolerance = 1e-7)
  }
  expect_bad_argument(predict(fit, data.frame(area = "z", year = 1)), "no level \"z\"")
  expect_bad_argument(update(fit, method = "vecchia"), "cov_bym2() cannot be used")
})

test_that("a known matrix may be singular, and numbers may be its levels", {
  withr::local_seed(1)
  ids <- 1e5 * 1:12
  known <- outer(1:12 %% 4, 1:12 %% 4, "==") + 0
  dimnames(known) <- list(ids, ids)
  data <- data.frame(
    id = as.integer(rep(ids, 3)), y = rnorm(4)[1:36 %% 4 + 1] + rnorm(36, sd = 0.3)
  )
  fit <- gp_fit(y ~ id, data, cov_known(Matrix::Matrix(known)), reml = TRUE)
  peer <- nlme::lme(y ~ 1, transform(data, family = factor(1:36 %% 4)), ~ 1 | family)
  expect_equal(c(logLik(fit)), c(logLik(peer)), tolerance = 1e-7)
  expect_each_close(unname(predict(fit, data.frame(id = ids))), unname(fitted(peer)[1:12]), 1e-4)
})

test_that("lists, matrices and polygons give the same neighbours", {
  skip_if_not_installed("sf")
  cells <- sf::st_make_grid(sf::st_bbox(c(xmin = 0, ymin = 0, xmax = 3, ymax = 1)), n = c(3, 1))
  names <- c("w", "m", "e")
  nb <- structure(list(2L, c(1L, 3L), 2L), class = "nb", region.id = names)
  adjacency <- matrix(abs(outer(1:3, 1:3, "-")) == 1, 3, dimnames = list(names, NULL))
  for (other in list(adjacency, sf::st_sf(area = names, cells))) {
    expect_identical(cov_car(other, columns = "area"), cov_car(nb, columns = "area"))
  }
})

test_that("faults in a table or its levels are named", {
  expect_bad_argument(cov_known(diag(2)), "never matched by position")
  square <- function(...) matrix(c(...), 2, dimnames = list(c("a", "b"), NULL))
  expect_bad_argument(cov_known(square(1, 0.5, 0.4, 1)), "[\"b\", \"a\"] is 0.5")
  expect_bad_argument(cov_known(square(1, NA, NA, 1)), "is NA")
  expect_bad_argument(cov_known(square(1, 2, 2, 1)), "indefinite")
  expect_bad_argument(cov_car(square(0, 1, 0, 0)), "\"a\" is a neighbour of \"b\", but not")
  expect_bad_argument(cov_bym2(square(0, 1, 1, 0), mixing = 1), "between 0 and 1")
  data <- data.frame(g = c("a", "b", "c"), t = c(1, 2, 2.5), y = 1:3)
  expect_bad_argument(gp_fit(y ~ g, data, cov_known(square(1, 0, 0, 1))), "no level \"c\"")
  expect_bad_argument(gp_fit(y ~ t, data, cov_ar1()), "`t` has the value 2.5")
  expect_bad_argument(gp_fit(y ~ g, data, cov_ar1()), "a factor")
})

test_that("an autoregression is arima()'s, with either sign and by either method", {
  for (sign in c(1, -1)) {
    data <- data.frame(t = 1:98, y = (c(LakeHuron) - 579) * sign^(1:98))
    peer <- arima(data$y, c(1, 0, 0), method = "ML")
    for (method in c("exact", "vecchia")) {
      fit <- gp_fit(y ~ t, data, cov_ar1(), noise_sd = 0, method = method)
      expect_equal(c(logLik(fit)), peer$loglik, tolerance = if (method == "exact") 1e-6 else 1e-3)
      expect_equal(coef(fit)[["correlation"]], coef(peer)[["ar1"]], tolerance = 5e-3)
    }
  }
})

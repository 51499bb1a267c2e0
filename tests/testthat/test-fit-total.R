quake_fit <- function(...) gp_fit(depth ~ cbind(long, lat), quakes[1:150, ], cov_exponential(), ...)

test_on_devices("a Gaussian total has the joint posterior's moments, by group", {
  fit <- quake_fit()
  grid <- expand.grid(long = seq(178, 186, 1), lat = seq(-28, -14, 1), KEEP.OUT.ATTRS = FALSE)
  grid <- transform(grid, zone = ifelse(lat > -20, "north", "far"), size = cospi(lat / 180))
  stream <- .Random.seed
  found <- gp_total(fit, grid, zone, size, 0.9, parameters = "known")
  expect_identical(.Random.seed, stream)
  joint <- gp_posterior(fit, grid)
  sums <- grid$size * outer(grid$zone, c("far", "north"), "==")
  se <- sqrt(colSums(sums * joint$cov %*% sums))
  expect_identical(found$zone, c("far", "north"))
  expect_each_close(found$total, drop(joint$mean %*% sums), 1e-10)
  expect_each_close(
    found[c("se", "lower", "upper")],
    c(se, found$total - qnorm(0.95) * se, found$total + qnorm(0.95) * se), 0.15, se
  )
  expect_identical(gp_total(fit, grid, "zone", "size", 0.9, parameters = "known"), found)
  if (gpu_device() != "cpu") return()
  local_binding("most_exact_total_cells", 20)
  expect_each_close(gp_total(fit, grid, zone, size, parameters = "known")$se, se, 0.06)
  expect_each_close(gp_total(fit, grid, zone, size, nsim = 1000)$se, 1.05 * se, 0.12)
  draws <- gp_sample(fit, 50, 1)
  expect_each_close(
    gp_total(draws, grid, zone, size, nsim = 50)$total, drop(predict(draws, grid) %*% sums), 1e-8
  )
  expect_bad_argument(gp_total(fit, rbind(grid, NA)), "row 136 of `newdata` has a missing value")
})

test_that("a raster goes in and out with its cells, CRS, layers and gaps", {
  skip_if_not_installed("terra")
  skip_if_not_installed("sf")
  raster <- terra::rast(
    nrows = 7, ncols = 5, xmin = 170, xmax = 180, ymin = -28, ymax = -14,
    crs = "+proj=longlat +datum=WGS84"
  )
  raster <- c(
    terra::rast(raster, names = "mag", vals = c(rep(NA, 10), 11:35 / 6)),
    terra::rast(raster, names = "other", vals = NA)
  )
  cells <- stats::setNames(
    terra::as.data.frame(raster, xy = TRUE, na.rm = FALSE)[1:3], c("long", "lat", "mag")
  )
  local_binding("cells_read_at_once", 10)
  fit <- quake_fit(~mag)
  found <- predict(fit, raster, se.fit = TRUE, interval = "prediction", parameters = "known")
  expect_true(terra::compareGeom(found, raster))
  expected <- predict(fit, cells, se.fit = TRUE, interval = "prediction", parameters = "known")
  expect_equal(
    terra::values(found), cbind(expected$fit, se.fit = expected$se.fit), ignore_attr = "dimnames"
  )
  expect_identical(names(found), c("fit", "lwr", "upr", "se.fit"))
  expect_equal(gp_total(fit, raster, nsim = 10)$total, sum(expected$fit[, 1], na.rm = TRUE))

  points <- sf::st_transform(
    sf::st_as_sf(quakes[1:80, ], coords = c("long", "lat"), crs = 4326), 3460
  )
  mapped <- gp_fit(depth ~ geometry, points, trend = ~mag)
  expected <- predict(mapped, sf::st_as_sf(cells, coords = 1:2, crs = 4326))
  expect_equal(c(terra::values(predict(mapped, raster))), unname(expected))
  renamed <- gp_fit(depth ~ b + a, transform(quakes[1:50, ], a = long, b = lat))
  expect_bad_argument(predict(renamed, raster), "give their names as `coordinates`")
  expected <- predict(renamed, data.frame(a = cells$long, b = cells$lat))[-(1:10)]
  expect_equal(
    c(terra::values(predict(renamed, raster, coordinates = c("a", "b"))))[-(1:10)], unname(expected)
  )
})

test_that("well known parameters still widen a total, as the mixture over them does", {
  withr::local_seed(1)
  data <- data.frame(x = 1:500)
  data$y <- rpois(500, exp(7 + 1.6 * arima.sim(list(ar = 0.5), 500)))
  fit <- gp_fit(y ~ x, data, cov_exponential(), family = poisson)
  expect_null(parameter_spread(open_fit(fit), 1))
  far <- data.frame(x = 600 + 1:1400 * 10)
  found <- gp_total(fit, far, nsim = 6000)
  # So long a tail makes the draws' spread too rough to compare.
  width_of <- function(total) log(total$upper / total$lower)
  known <- gp_total(fit, far, nsim = 6000, parameters = "known")
  expect_gt(width_of(found), 1.15 * width_of(known))
  spread <- parameter_spread(open_fit(fit), Inf)
  local_binding("parameter_spread", function(...) spread)
  expect_each_close(width_of(found), width_of(gp_total(fit, far, nsim = 6000)), 0.1)
})

test_that("a family's predictions from blocks are those of the dense solver", {
  withr::local_seed(1)
  data <- data.frame(a = runif(450), b = runif(450), year = gl(3, 150))
  data$y <- rpois(450, exp(3 * sin(5 * data$a * as.integer(data$year)) - 1))
  covariance <- cov_exponential(2, 0.3, columns = c("a", "b")) * cov_group(1, columns = "year")
  new <- data.frame(a = runif(205), b = runif(205), year = factor(rep(1:3, c(100, 5, 100))))
  means <- lapply(c("exact", "dense"), function(method) {
    fit <- gp_fit(
      y ~ a + b + year, data, covariance,
      family = poisson, method = method, optimize = FALSE
    )
    predict(fit, new)
  })
  expect_each_close(means[[1]], means[[2]], 1e-4)
})

test_that("a long-tailed total has the lognormal's error, whatever the seed", {
  data <- data.frame(x = -1000 - 1:5, y = c(0, 3, 1, 8, 2))
  fit <- gp_fit(y ~ x, data, cov_exponential(2, 3), ~0, family = poisson, optimize = FALSE)
  grid <- data.frame(x = 1:300, size = rep(1:2, 150))
  between <- 4 * exp(-as.matrix(dist(grid$x)) / 3)
  truth <- sqrt(sum(tcrossprod(grid$size) * exp(4) * expm1(between)))
  found <- sapply(1:20, function(seed) unlist(gp_total(fit, grid, area = size, seed = seed)))
  expect_each_close(found["total", ], rep(450 * exp(2), 20), 1e-8)
  # The draws' own spread is off by 12%.
  expect_lt(sqrt(mean((found["se", ] / truth - 1)^2)), 0.05)
})

test_that("normals in bulk are independent and standard, on any number of threads", {
  on_threads <- function(n) withr::with_options(c(gpugp.threads = n), native_normals(2^15, 6, 1:2))
  normals <- on_threads(2)
  expect_identical(on_threads(1), normals)
  expect_gt(ks.test(c(normals), "pnorm")$p.value, 0.01)
  others <- cbind(normals[c(2:2^15, 1), 1], native_normals(2^15, 1, c(1L, 3L)))
  expect_lt(max(abs(cor(cbind(normals, others)) - diag(8))), 4 / sqrt(2^15))
  expect_identical(dim(native_normals(0, 3, 1:2)), c(0L, 3L))
})

test_that("approximate draws are the prior's root times their normals, across panels' edges", {
  withr::local_seed(1)
  fit <- open_fit(quake_fit())
  points <- fit$model$points[1:40, ]
  draw <- prior_sampler(normal_of(fit)$system, points)
  root <- draw(diag(40), 0)
  truth <- fitted_covariance(fit, points, "exponential")
  expect_each_close(tcrossprod(root), truth, 1e-9, truth[[1]])
  for (nsim in c(1, 15, 16, 17, 33)) {
    normals <- matrix(rnorm(40 * nsim), 40)
    expect_each_close(draw(normals, 0), root %*% normals, 1e-12, max(abs(root)))
  }
})

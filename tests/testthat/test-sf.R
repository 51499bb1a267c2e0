meuse_sf <- function(name = "meuse") {
  skip_if_not_installed("sf")
  sf::st_as_sf(meuse_data(name), coords = c("x", "y"), crs = 28992)
}

zinc_fit <- function(formula = log(zinc) ~ geometry, data = meuse_sf(), lengthscale = 200, ...) {
  gp_fit(formula, data, cov_exponential(0.4, lengthscale), noise_sd = 0.2, optimize = FALSE, ...)
}

test_that("both spellings of a geometry follow the CRS", {
  sites <- meuse_sf()
  cells <- sf::st_transform(meuse_sf("meuse.grid")[1:3, ], 4326)
  for (formula in c(log(zinc) ~ geometry, log(zinc) ~ sf::st_coordinates(geometry))) {
    fit <- gp_fit(formula, sites, cov_exponential(), ~ sqrt(dist), reml = TRUE)
    expect_each_close(predict(fit, cells), c(7.0255, 7.0462, 6.7519), 2e-5)
    # Degrees go on the sphere, in kilometres.
    round <- zinc_fit(formula, sf::st_transform(sites, 4326), 0.2)
    expect_each_close(predict(round, sites[1:9, ]), predict(zinc_fit(), sites[1:9, ]), 1e-3)
  }
  expect_equal(predict(unserialize(serialize(fit, NULL)), cells), predict(fit, cells))
  expect_s3_class(generics::augment(fit, newdata = cells, se_fit = TRUE), "sf")
  expect_s3_class(generics::augment(fit), "sf")
  expect_identical(
    colnames(gp_posterior(fit, sites[1:2, ], TRUE)$mean_gradient),
    c("geometryX", "geometryY", "dist")
  )
  added <- gp_add(update(fit, data = sites[1:150, ]), sf::st_transform(sites[151:155, ], 3035))
  expect_equal(logLik(update(added))[[1]], logLik(fit)[[1]], tolerance = 1e-6)
})

test_that("a geometry that cannot be used is named", {
  sites <- meuse_sf()
  fit <- zinc_fit()
  expect_warning(zinc_fit(log(zinc) ~ sqrt(dist)), class = "gpugp_unused_geometry")
  expect_bad_argument(predict(fit, sf::st_set_crs(sites, NA)), "has no CRS")
  expect_bad_argument(predict(fit, meuse_data()), "no geometry column")
  mixed <- c(sites$geometry[1], sf::st_buffer(sites$geometry[2], 9))
  expect_bad_argument(predict(fit, mixed), "mixes a POINT")
  expect_bad_argument(zinc_fit(data = sf::st_buffer(sites, 9)), "has polygons")
  sites$geometry[[3]] <- sf::st_point()
  expect_bad_argument(zinc_fit(data = sites), "is empty in row 3")
})

test_that("a transformation that fails is named, with PROJ's downloads if those are on", {
  skip_if_not_installed("sf")
  sites <- sf::st_transform(meuse_sf(), 4326)
  fit <- zinc_fit(data = sf::st_transform(sites, "+proj=ortho +lat_0=51 +lon_0=6 +datum=WGS84"))
  sites$geometry[[2]] <- sf::st_point(c(-174, -51))
  expect_bad_argument(predict(fit, sites), "cannot transform row 2 of")
  # No grid is needed here, and none would come from outside.
  sf::sf_proj_network(TRUE, paste0("file://", tempdir()))
  withr::defer(sf::sf_proj_network(FALSE))
  expect_bad_argument(gp_add(fit, sites), "PROJ_NETWORK=OFF")
  sites$geometry[[2]] <- sf::st_point()
  expect_bad_argument(gp_add(fit, sites), "PROJ_NETWORK=OFF")
})

test_on_devices("block means and their errors are gstat's", {
  skip_if_not_installed("gstat")
  centres <- data.frame(x = c(179500, 180500), y = c(331000, 332500))
  points <- sf::st_as_sf(centres, coords = 1:2, crs = 28992)
  squares <- sf::st_buffer(points, 200, endCapStyle = "SQUARE")
  offsets <- expand.grid(x = seq(-190, 190, by = 20), y = seq(-190, 190, by = 20))
  model <- gstat::vgm(0.16, "Exp", 200, 0.04)
  expected <- gstat::krige(
    log(zinc) ~ 1, ~ x + y, meuse_data(), centres, model, block = offsets, debug.level = 0
  )
  found <- predict(zinc_fit(), squares, TRUE)
  expect_each_close(found[1:2], c(expected$var1.pred, sqrt(expected$var1.var)), 1e-5)
  by_vecchia <- predict(zinc_fit(method = "vecchia"), squares, TRUE, block_points = 100)
  expect_each_close(by_vecchia[1:2], found[1:2], 0.03)
  draws <- as.matrix(simulate(zinc_fit(), 2000, newdata = squares, block_points = 100))
  expect_each_close(c(rowMeans(draws), apply(draws, 1, sd)), found[1:2], 0.08, found$se.fit)
  expect_bad_argument(predict(zinc_fit(), squares, interval = "prediction"), "has no noise")
})

test_that("polygons work with families, effects and several responses, and are mapped", {
  withr::local_seed(1)
  withr::local_pdf(NULL)
  sites <- meuse_sf()
  discs <- sf::st_buffer(sites[c(9, 80), ], 150)
  counts <- gp_fit(
    lead ~ geometry, sites, cov_exponential(0.5, 300), optimize = FALSE, family = poisson
  )
  draws <- as.matrix(simulate(counts, 2000, newdata = discs, block_points = 50))
  expect_each_close(predict(counts, discs, block_points = 50), rowMeans(draws), 0.01)
  expect_bad_argument(predict(counts, discs, TRUE), "Use simulate()")
  both <- quietly(
    gp_fit(
      log(cbind(zinc, lead)) ~ geometry, sites, cov_exponential(1, 300), optimize = FALSE,
      random = ~soil
    )
  )
  tiny <- sf::st_buffer(sites[1:2, ], 1e-3)
  expect_equal(
    predict(both, tiny, TRUE, block_points = 4), predict(both, sites[1:2, ], TRUE), tolerance = 1e-4
  )
  expect_identical(dim(nlme::ranef(both)$soil), c(3L, 2L))
  for (newdata in list(NULL, discs, sf::st_transform(sites, 4326))) {
    expect_s3_class(plot(counts, "fit", newdata), "gp_fit")
  }
  expect_s3_class(plot(both, "fit", discs), "gp_fit")
})

test_that("the order of the axes changes nothing", {
  skip_if_not_installed("sf")
  withr::local_seed(1)
  places <- data.frame(lon = runif(40, 100, 110), lat = runif(40, 55, 60))
  places$z <- sin(places$lon) + places$lat / 3 + rnorm(40, sd = 0.1)
  answers <- function(axes) {
    sites <- sf::st_as_sf(places, coords = axes, crs = 4326)
    fit <- gp_fit(z ~ geometry, sites, trend = ~geometry)
    corners <- cbind(lon = c(102, 105, 105, 102), lat = c(56, 56, 58, 56))[, axes]
    area <- sf::st_sfc(sf::st_polygon(list(corners)), crs = 4326)
    c(coef(fit), predict(fit, sites[1:2, ]), predict(fit, area))
  }
  expected <- answers(c("lon", "lat"))
  was <- sf::st_axis_order(TRUE)
  withr::defer(sf::st_axis_order(was))
  expect_each_close(answers(c("lat", "lon")), expected, 1e-8)
})

test_on_devices("matrices and objectives open in a new process with no GPU", {
  a <- matrix(c(1, NA, NaN, 4), 2, dimnames = list(c("a", "b"), NULL))
  objective <- gp_objective(1:9, sin(1:9), cov_matern32(), trend = rep(1, 9))
  par <- objective$par + 0.1
  objective$fn(par)
  things <- c(lapply(all_views, gpu_matrix, x = a), gpu_matrix(a) > 2, exp(gpu_matrix(a)))
  path <- withr::local_tempfile()
  saveRDS(list(things = things, objective = objective), path)
  opened <- in_new_process(function(path, par) {
    saved <- readRDS(path)
    list(
      saved$things, lapply(saved$things, as.matrix), saved$objective$gr(par),
      saved$objective$unpack(par)
    )
  }, path, par, device = "cpu")
  expect_identical(lapply(opened[[1]], gpu_view), lapply(things, gpu_view))
  expect_identical(opened[[2]], lapply(things, as.matrix))
  expect_each_close(opened[[3]], objective$gr(par), tolerance = 1e-9)
  expect_equal(opened[[4]], objective$unpack(par), tolerance = 1e-9)
})

test_on_devices("a cluster's workers take and return matrices", {
  skip_on_cran()
  cluster <- parallel::makeCluster(1)
  withr::defer(parallel::stopCluster(cluster))
  parallel::clusterEvalQ(cluster, library(gpugp))
  expect_same(parallel::clusterCall(cluster, "%*%", gpu_matrix(diag(2)), 1:2)[[1]], matrix(c(1, 2)))
})

test_on_devices("save() and lazy-load databases, which knitr's cache uses, keep the cells", {
  held <- list2env(list(x = gpu_matrix(diag(2), "lower")))
  base <- file.path(withr::local_tempdir(), "cache")
  save(list = "x", envir = held, file = base)
  tools:::makeLazyLoadDB(held, base)
  gpu_free(held$x)
  load(base)
  expect_same(x, diag(2))
  lazyLoad(base, held)
  expect_same(held$x, diag(2))
})

test_that("what cannot be opened says why", {
  x <- gpu_matrix(1:3)
  expect_bad_argument(as.matrix(unserialize(serialize(x, NULL, version = 2))), "version = 2")
  expect_bad_argument(restore_matrix(list(format = 2L)), "later version")
  gpu_free(x)
  expect_bad_argument(as.matrix(unserialize(serialize(x, NULL))), "freed")
})

test_on_devices("format 1 opens", {
  saved <- readRDS(test_path("fixtures", "format-1.rds"))
  a <- matrix(c(4, 1, NA, 3), 2, dimnames = list(c("a", "b"), NULL))
  for (view in all_views) expect_same(saved$matrices[[view]], seen_as(a, view))
  expect_same(saved$matrices$logical, a > 2)
  expect_identical(gpu_precision(saved$matrices$single), "single")
  expect_identical(
    coef(saved$covariance), c(k1.sigma = 2, k1.lengthscale = 3, k2.lengthscale = 1, k2.period = 5)
  )
  k <- reference_profiles$matern32(reference_distance(1:9)) + diag(9)
  expect_equal(saved$objective$fn(c(0, 0, 0)), -reference_loglik(k, sin(1:9)), tolerance = 1e-12)
  expect_each_close(
    saved$objective$gr(c(0, 0, 0)), numDeriv::grad(saved$objective$fn, c(0, 0, 0)),
    tolerance = 1e-6
  )
  expect_identical(saved$objective$unpack(c(0, 0, 0))$noise_sd, 1)
})

test_on_devices("a Vecchia fit and objective of format 1 open, and give what they gave", {
  saved <- readRDS(test_path("fixtures", "vecchia-format-1.rds"))
  local_nearest_only()
  predicted <- predict(saved$fit, data.frame(times = c(10, 20)), se.fit = TRUE)
  expect_equal(predicted, saved$predicted, tolerance = 1e-9)
  # mcycle has ties, among which the choice of neighbours is not part of the format.
  model <- open_objective(environment(saved$objective$fn)$search)$problem$model
  order <- ordered_rows(model$points, model$layout, "maxmin")
  x <- model$points[order, , drop = FALSE]
  theta <- unname(exp(saved$objective$par + 0.1))
  expected <- gp_loglik(
    x, model$y[order], cov_matern52(theta[[1]], theta[[2]]), theta[[3]],
    gradient = TRUE, method = "vecchia", neighbours = earlier_neighbours(round(10 * x), 10)
  )
  expect_each_close(saved$objective$gr(log(theta)), -theta * attr(expected, "gradient"), 1e-9)
})

test_that("a gpu_objective() of either format opens", {
  for (format in 1:2) {
    objective <- readRDS(test_path("fixtures", paste0("program-format-", format, ".rds")))
    expect_identical(environment(objective$fn)$state$format, format)
    expect_equal(objective$fn(c(2, 1)), 59)
    expect_equal(objective$gr(c(2, 1)), c(a = 70, b = -22))
  }
})

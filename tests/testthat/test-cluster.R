local_unimproved()

shards_held <- function(cluster) {
  unlist(parallel::clusterEvalQ(cluster, length(asNamespace("gpugp")$session$shards)))
}

test_on_devices("two workers give one process's answer", {
  cluster <- local_cluster()
  data <- vecchia_data(500)
  expect_each_close(
    vecchia_parts(data, reml = TRUE, cluster = cluster), vecchia_parts(data, reml = TRUE),
    tolerance = 1e-10
  )
  expect_equal(shards_held(cluster), c(0, 0))

  objective_on <- function(cluster) {
    gp_objective(
      data$x, data$y, cov_matern52(1, c(0.3, 0.6)), 0.2, data$trend,
      method = "vecchia", neighbours = 10, cluster = cluster
    )
  }
  objectives <- replicate(most_kept_shards + 1, objective_on(cluster), simplify = FALSE)
  expect_equal(shards_held(cluster), rep(most_kept_shards, 2))
  par <- objectives[[1]]$par + 0.1
  expected <- objective_on(NULL)$gr(par)
  expect_each_close(objectives[[1]]$gr(par), expected, tolerance = 1e-10)
  expect_each_close(unserialize(serialize(objectives[[2]], NULL))$gr(par), expected, 1e-10)
})

test_that("a cluster follows noise that changes from row to row", {
  withr::local_seed(1)
  data <- vecchia_data(200)
  weights <- replace(runif(200, 0.3, 3), 1:5, 0)
  slopes_on <- function(cluster) {
    objective <- gp_objective(
      data$x, data$y, cov_matern52(1, c(0.3, 0.6)), 0.2, data$trend,
      method = "vecchia", neighbours = 10, cluster = cluster, weights = weights
    )
    lapply(c(0, 0.1, -0.2), function(shift) {
      c(objective$fn(objective$par + shift), objective$gr(objective$par + shift))
    })
  }
  expect_each_close(slopes_on(local_cluster()), slopes_on(NULL), 1e-10)
})

test_that("a cluster spreads the starts of an exact fit", {
  cluster <- local_cluster()
  spread <- gp_fit(dist ~ speed, cars, starts = 3, cluster = cluster)
  alone <- gp_fit(dist ~ speed, cars, starts = 3)
  expect_equal(logLik(spread), logLik(alone), tolerance = 1e-10)
  expect_equal(spread$search$evaluations, alone$search$evaluations)
  expect_null(solver_of(spread)$cluster)
  expect_error(gp_fit(dist ~ speed, cars, cluster = cluster), class = "gpugp_bad_argument")
})

test_that("a fit continues from the error of a worker that dies", {
  withr::local_seed(1)
  cluster <- local_cluster()
  data <- with(vecchia_data(300), data.frame(x, y))
  fit_with <- function(...) {
    quietly(gp_fit(y ~ cbind(a, b), data, method = "vecchia", neighbours = 10, ...))
  }
  whole <- fit_with(cluster = cluster)
  parallel::clusterEvalQ(cluster[2], {
    count <- list2env(list(calls = 0))
    die_later <- function() if ((count$calls <- count$calls + 1) > 16) quit("no")
    trace("worker_sums", quote(die_later()), where = asNamespace("gpugp"), print = FALSE)
  })
  error <- expect_error(fit_with(cluster = cluster), "died", class = "gpugp_worker_failed")
  expect_named(error$parameters$beta, "(Intercept)")
  expect_equal(logLik(fit_with(starts = error$parameters)), logLik(whole), tolerance = 1e-7)
})

test_that("nothing is written to a connection that has taken a stopped cluster's number", {
  cluster <- local_cluster()
  data <- withr::with_seed(1, vecchia_data(50))
  objective <- gp_objective(data$x, data$y, cov_matern52(), method = "vecchia", cluster = cluster)
  objective$fn(objective$par)
  parallel::stopCluster(cluster)
  paths <- c(withr::local_tempfile(), withr::local_tempfile())
  files <- lapply(paths, file, "wb")
  expect_error(objective$gr(objective$par + 1), "stopped", class = "gpugp_worker_failed")
  expect_bad_argument(vecchia_parts(data, cluster = cluster), "has been stopped")
  expect_bad_argument(gp_fit(dist ~ speed, cars, starts = 2, cluster = cluster), "has been stopped")
  rm(objective)
  gc()
  lapply(files, close)
  expect_identical(file.size(paths), c(0, 0))
})

test_that("a worker without gpugp is named", {
  cluster <- local_cluster()
  # R's own library is hidden too, since gpugp may be installed there.
  hide <- function() assign(".lib.loc", tempdir(), environment(.libPaths))
  environment(hide) <- baseenv()
  parallel::clusterCall(cluster[2], hide)
  expect_error(
    gp_fit(dist ~ speed, cars, starts = 2, cluster = cluster), "worker 2 .* cannot load gpugp",
    class = "gpugp_worker_failed"
  )
})

test_that("a cluster from parallelly works, and is refused once it is stopped", {
  skip_on_cran()
  cluster <- parallelly::makeClusterPSOCK(1, rscript_libs = .libPaths())
  data <- withr::with_seed(1, vecchia_data(100))
  parallel::clusterEvalQ(cluster, gpugp::gpu_use("cpu"))
  expect_each_close(vecchia_parts(data, cluster = cluster), vecchia_parts(data), tolerance = 1e-10)
  parallel::stopCluster(cluster)
  expect_bad_argument(vecchia_parts(data, cluster = cluster), "has been stopped")
})

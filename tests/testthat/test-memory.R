test_on_devices("a loop that makes 100 times the limit in garbage runs within it", {
  x <- gpu_matrix(random_matrix(200))
  gc()
  room <- 4e6
  withr::local_options(gpugp.memory_limit = gpu_memory()$in_use + room)
  total <- 0
  for (step in seq_len(100 * room / (8 * length(x)))) {
    total <- total + gpu_compute(x + step)[[1, 1]] - step
  }
  expect_equal(total / step, x[[1, 1]], tolerance = 1e-9)
  expect_lte(gpu_memory()$in_use, gpu_memory()$limit)
})

test_on_devices("after running out of memory, everything still works", {
  x <- gpu_matrix(diag(3))
  gc()
  withr::with_options(list(gpugp.memory_limit = gpu_memory()$in_use + 1e7), {
    kept <- list()
    expect_error(
      repeat kept <- c(kept, list(gp_cov(cov_exponential(1, 1), 1:500))),
      "^gp_cov: [0-9]+ bytes .*are needed, but [0-9]+ bytes .*are available",
      class = "gpugp_out_of_memory"
    )
    gpu_free(kept[[1]])
    expect_identical(gp_cov(cov_exponential(1, 1), 1:500)[[1, 1]], kept[[2]][[1, 1]])
  })
  expect_same(x %*% x, diag(3))
  withr::local_options(gpugp.memory_limit = "plenty")
  expect_bad_argument(gpu_matrix(1), "gpugp.memory_limit")
})

test_on_devices("gpu_free() gives memory back at once", {
  gc()
  before <- gpu_memory()$in_use
  x <- gpu_matrix(random_matrix(300))
  expect_gte(gpu_memory()$in_use - before, 8 * 300^2)
  gpu_free(x)
  expect_identical(gpu_memory()$in_use, before)
})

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

# Leaves room for a few more matrices like x.
local_room_for <- function(count, x, frame = parent.frame()) {
  gc()
  before <- gpu_memory()$in_use
  one <- gpu_compute(x + 1)
  room <- (count + 0.5) * (gpu_memory()$in_use - before)
  gpu_free(one)
  withr::local_options(gpugp.memory_limit = before + room, .local_envir = frame)
}

test_on_devices("values that have given up their memory to later ones still hold their cells", {
  a <- random_matrix(256)
  x <- gpu_matrix(a)
  local_room_for(4, x)
  # All are kept, so the collector cannot be what makes room.
  apart <- lapply(1:30, function(step) gpu_compute(x + step))
  chain <- Reduce(function(y, step) gpu_compute(y + step), 1:30 / 7, x, accumulate = TRUE)
  gpu_free(x)
  options(gpugp.memory_limit = NULL)
  expected <- Reduce(`+`, 1:30 / 7, a, accumulate = TRUE)
  for (step in c(30, 1, 17)) expect_identical(as.matrix(apart[[step]]), a + step)
  for (step in c(31, 2, 4)) expect_identical(as.matrix(chain[[step]]), expected[[step]])
  expect_same(chain[[25]] %*% a, expected[[25]] %*% a)
})

test_that("a chain of such values is cut before it is too deep to walk", {
  x <- gpu_matrix(matrix(0, 100, 100))
  local_room_for(12, x)
  for (step in 1:5000) {
    x <- x + 1
    if (step == 1900) kept <- x
  }
  expect_identical(c(range(x), range(kept)), c(5000, 5000, 1900, 1900))
})

test_that("a value from two large matrices does not hold on to them", {
  x <- gpu_matrix(random_matrix(256))
  y <- gpu_matrix(random_matrix(256))
  local_room_for(4, x)
  expect_error(lapply(1:9, function(step) gpu_compute(x + step * y)), class = "gpugp_out_of_memory")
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

test_on_devices("a download takes the host's memory once", {
  x <- gpu_matrix(matrix(1.5, 1000, 1000))
  for (warm_up in 1:3) as.matrix(x)
  before <- gc(reset = TRUE)["Vcells", "used"]
  cells <- as.matrix(x)
  expect_lt(gc()["Vcells", "max used"] - before, 1.5 * length(cells))
})

test_on_devices("a forked child gives the answer, or an error that names a cluster", {
  skip_on_os("windows")
  skip_on_cran()
  seen <- in_new_process(function() {
    x <- gpu_matrix(diag(400))
    sum(x %*% x)
    parallel::mclapply(1:2, mc.cores = 2, function(k) {
      result <- tryCatch(
        sum(x %*% x + gpu_matrix(diag(400))),
        gpugp_device_error = conditionMessage
      )
      gpu_free(x)
      gc()
      result
    })
  })
  if (gpu_device() == "cpu") {
    expect_identical(seen, list(800, 800))
  } else {
    expect_match(unlist(seen), "makeCluster")
  }
})

test_on_devices("an interrupt stops long work, and leaves objects valid", {
  skip_on_os("windows")
  skip_on_cran()
  seen <- in_new_process(function() {
    small <- gpu_matrix(diag(200))
    sum(small %*% small)
    is_gpu <- gpu_devices()$type[gpu_devices()$id == gpu_device()] == "gpu"
    size <- if (is_gpu) 60000 else if (gpu_device() == "cpu") 12000 else 4000
    x <- gp_cov(cov_exponential(1, 1), seq_len(size))
    sum(x)
    system2("sh", c("-c", shQuote(paste("sleep 2; kill -INT", Sys.getpid()))), wait = FALSE)
    outcome <- tryCatch(x %*% x %*% x, interrupt = function(condition) "interrupted")
    list(outcome, x[[2, 1]], sum(small %*% small))
  })
  expect_equal(seen, list("interrupted", exp(-1), 200))
})

test_on_devices("unloading the package frees its matrices, and it loads again", {
  skip_on_cran()
  seen <- in_new_process(function() {
    x <- gpu_matrix(diag(3))
    unloadNamespace("gpugp")
    library.dynam.unload("gpugp", find.package("gpugp"))
    gc()
    library(gpugp)
    list(tryCatch(sum(x), gpugp_error = function(error) "refused"), sum(gpu_matrix(1:3)))
  })
  expect_identical(seen, list("refused", 6))
})

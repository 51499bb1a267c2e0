# What is chosen, what the list says of the device under test, and what asking for it gives.
choice_and_reason <- function(id) {
  x <- 1:30
  list(
    chosen = gpu_device(), fit = class(gp_fit(y ~ x, data.frame(x = x, y = sin(x) + x %% 3)))[[1]],
    note = gpu_devices()$note[gpu_devices()$id == id],
    printed = paste(capture.output(gpu_devices()), collapse = " "),
    gpu = tryCatch(gpu_use("gpu"), gpugp_device_error = conditionMessage),
    by_id = tryCatch(c(gpu_use(id), sum(gpu_matrix(1))), gpugp_device_error = conditionMessage)
  )
}

test_on_devices(
  "a GPU that cannot work is passed over, with the reason",
  {
    reasons <- c(
      DEVICE_VERSION = "it has OpenCL 1.1 Mesa, and gpugp needs 1.2",
      NO_COMPILER = "it has no compiler", BUILDS_FAIL = "could not build the kernel"
    )
    for (habit in names(reasons)) {
      habits <- c(IS_GPU = "yes", stats::setNames("OpenCL 1.1 Mesa", habit))
      seen <- with_habits(habits, choice_and_reason, gpu_device(), device = "auto")
      expect_identical(c(seen$chosen, seen$fit), c("cpu", "gp_fit"))
      for (text in seen[c("note", "gpu", "by_id")]) expect_match(text, reasons[[habit]])
      expect_match(seen$printed, "passes over opencl:.*No GPU works")
    }
  },
  opencl_test_devices
)

test_on_devices(
  "\"auto\" goes by measured speed, and leaves a device that is then refused",
  {
    seen <- with_habits(c(IS_GPU = "yes"), device = "auto", function() {
      measured <- gpu_devices()
      first <- gpu_device()
      session <- gpugp:::session
      session$speeds$cpu <- 1
      gpu_use("auto")
      second <- gpu_device()
      kept <- gpu_matrix(1:3)
      read <- gpugp:::kernel_file
      wrong <- function(name) gsub("exp(-r)", "r", read(name), fixed = TRUE)
      assignInNamespace("kernel_file", wrong, "gpugp")
      k <- function() as.matrix(gp_cov(cov_exponential(1, 1), 0:1))[[2]]
      refusal <- tryCatch(k(), gpugp_device_error = conditionMessage)
      list(
        measured = measured, first = first, second = second, refusal = refusal, again = k(),
        third = gpu_device(), kept = as.vector(kept), notes = gpu_devices()$note
      )
    })
    expect_true(all(seen$measured$gflops > 0))
    expect_identical(seen$first, seen$measured$id[[which.max(seen$measured$gflops)]])
    expect_match(seen$measured$note[seen$measured$id != seen$first], "times as fast")
    expect_identical(c(seen$second, seen$third), c(gpu_device(), "cpu"))
    expect_match(c(seen$refusal, seen$notes[[2]]), "kernel covariance gave a wrong answer")
    expect_equal(seen$again, exp(-1))
    expect_identical(seen$kept, c(1, 2, 3))
  },
  opencl_test_devices
)

errors_with_heavy_kernels <- function() {
  set.seed(1)
  a <- matrix(rnorm(200 * 150), 200)
  job <- function() {
    on_device <- gpu_matrix(a)
    value <- gp_loglik(a[, 1:2], a[, 3], cov_exponential(1, 1), 1, gradient = TRUE)
    list(value, attr(value, "gradient"), t(on_device) * 2, rowSums(on_device), max(on_device))
  }
  block <- gpugp:::native_usage(gpugp:::current_place(), FALSE)$block_size
  ours <- lapply(job(), as.vector)
  gpu_use("cpu")
  errors <- mapply(function(own, right) max(abs(own / as.vector(right) - 1)), ours, job())
  list(block = block, error = max(errors))
}

test_on_devices(
  "kernels that the driver cannot run in large work-groups get small ones",
  {
    # NVIDIA's driver is not asked ahead about the kernels that fix the size of tiles.
    if (!gpu_devices()$matrix_units[gpu_devices()$id == gpu_device()]) {
      habits <- c(IS_GPU = "yes", HEAVY_KERNELS = "product", ordinary_product)
      seen <- with_habits(habits, errors_with_heavy_kernels)
      expect_identical(seen$block, 64)
      expect_lt(seen$error, 1e-10)
    }
    seen <- with_habits(c(HEAVY_KERNELS = "evaluate covariance_adjoint"), errors_with_heavy_kernels)
    expect_identical(seen$block, 128)
    expect_lt(seen$error, 1e-10)
  },
  opencl_test_devices
)

test_on_devices(
  "AMD's cards get the product's narrow pieces",
  {
    seen <- with_habits(c(IS_AMD = "yes", portable_product), function() {
      # Wide pieces would not build.
      read <- gpugp:::kernel_file
      only_narrow <- "\n#if defined(BLOCK) && BLOCK != 4 * SIDE\n#error wide\n#endif\n"
      guarded <- function(name) {
        paste0(read(name), if (name == "linalg/product/product.cl") only_narrow)
      }
      assignInNamespace("kernel_file", guarded, "gpugp")
      a <- matrix(sin(1:(300 * 260)), 300)
      product <- gpu_matrix(a) %*% t(a)
      max(abs(as.matrix(product) - tcrossprod(a)))
    })
    expect_lt(seen, 1e-11)
  },
  opencl_test_devices
)

test_on_devices(
  "a buffer refused for want of resources is asked for again, after collecting garbage",
  {
    seen <- with_habits(character(), function() {
      garbage <- gpu_matrix(diag(300))
      rm(garbage)
      Sys.setenv(REFUSALS = "1")
      kept <- gpu_matrix(diag(600))
      held <- gpu_memory()
      Sys.setenv(REFUSALS = "2")
      refusal <- tryCatch(gpu_matrix(diag(900)), gpugp_out_of_memory = conditionMessage)
      list(held = held$in_use + held$pooled, refusal = refusal, sum = sum(kept))
    })
    expect_identical(seen$held, 8 * 640^2)
    expect_match(seen$refusal, "The device refused them")
    expect_identical(seen$sum, 600)
  },
  opencl_test_devices
)

test_on_devices(
  "a lost device is a classed error, and the CPU carries on",
  {
    seen <- with_habits(character(), function() {
      x <- gpu_matrix(1:3)
      before <- sum(x)
      Sys.setenv(DEVICE_IS_LOST = "yes")
      message <- tryCatch(sum(x), gpugp_device_error = conditionMessage)
      gpu_use("cpu")
      list(before, message, sum(gpu_matrix(1:4)))
    })
    expect_identical(seen[-2], list(6, 10))
    expect_match(seen[[2]], "restart R, or go on with gpu_use")
  },
  opencl_test_devices
)

test_on_devices(
  "a long expression is cut into several launches, with the same answer",
  {
    is_gpu <- gpu_devices()$type[gpu_devices()$id == gpu_device()] == "gpu"
    size <- if (is_gpu) 40000 else 1100
    k <- gp_cov(cov_exponential(1, 1), seq_len(size))
    costly <- function(x) lgamma(x + 1) + lgamma(x + 2) + digamma(x + 3) + lgamma(x + 4)
    profile <- gpu_profile(total <- sum(costly(k)))
    expect_gt(profile$launches[profile$kernel == "reduction"], 3)
    lags <- seq_len(size) - 1
    counts <- (size - lags) * ifelse(lags == 0, 1, 2)
    expect_equal(total, sum(counts * costly(exp(-lags))), tolerance = 1e-11)
    if (!is_gpu) expect_same(costly(k), costly(as.matrix(k)))
  },
  opencl_test_devices
)

test_on_devices(
  "a driver that will not say whether it has doubles has none",
  {
    habits <- c(NO_WORD_ON_DOUBLES = "yes", IS_GPU = "yes")
    devices <- with_habits(habits, function() gpu_devices(), device = "cpu")
    expect_identical(devices$double, devices$id == "cpu")
    # The advice for such a device must work.
    answers <- function(precision) {
      fit <- gp_fit(dist ~ speed, cars, precision = precision)
      c(logLik(fit), predict(fit, cars[1, ], se.fit = TRUE)$se.fit, gp_variogram(fit)$model[[1]])
    }
    found <- with_habits(habits, answers, "single")
    expect_each_close(found, answers("double"), 0.01)
  },
  opencl_test_devices
)

# Limits are read when a device is opened, so each case has its own process.
errors_under_limits <- function(size) {
  set.seed(1)
  error <- function(actual, expected) max(abs(as.matrix(actual) - expected)) / max(abs(expected))
  x <- matrix(runif(2 * size), size)
  y <- rnorm(size)
  a <- matrix(rnorm(size^2), size)
  k <- exp(-as.matrix(dist(x))) + diag(size)
  dimnames(k) <- NULL
  on_device <- gpu_matrix(a)
  likelihood <- function() gp_loglik(x, y, cov_exponential(1, 1), 1, gradient = TRUE)
  flat <- function(value) c(value, attr(value, "gradient"))
  errors <- c(
    product = error(on_device %*% on_device, a %*% a),
    expression = error(on_device + t(on_device), a + t(a)),
    inverse = error(chol2inv(chol(gpu_matrix(k))), solve(k))
  )
  ours <- flat(likelihood())
  refused <- tryCatch(gp_cov(cov_exponential(1, 1), 1:2000), gpugp_out_of_memory = conditionMessage)
  units <- gpu_devices()$matrix_units[gpu_devices()$id == gpu_device()]
  gpu_use("cpu")
  list(
    errors = c(errors, likelihood = error(ours, flat(likelihood()))), refused = refused,
    units = units
  )
}

test_on_devices(
  "matrices larger than a buffer work, in groups of 64 with 32 KiB",
  {
    limits <- c(
      GPUGP_MAX_BUFFER = "131072", GPUGP_MAX_WORK_GROUP = "64", GPUGP_MAX_LOCAL_MEMORY = "32768"
    )
    seen <- in_new_process(errors_under_limits, 250, env = c(limits, quick_builds))
    expect_lt(max(seen$errors), 1e-12)
    expect_match(seen$refused, "bytes .* are needed, but 655360 bytes are available")
  },
  opencl_test_devices
)

test_on_devices(
  "groups of 256 with 32 KiB use the portable product",
  {
    limits <- c(GPUGP_MAX_WORK_GROUP = "256", GPUGP_MAX_LOCAL_MEMORY = "32768")
    seen <- in_new_process(errors_under_limits, 300, env = c(limits, ordinary_product))
    expect_lt(max(seen$errors), 1e-12)
    expect_false(seen$units)
  },
  opencl_test_devices
)

test_on_devices(
  "the matrix instruction of compute capability 8.0 gives the same answers",
  {
    has_units <- gpu_devices()$matrix_units[gpu_devices()$id == gpu_device()]
    skip_if_not(has_units, "Needs a GPU with matrix units.")
    limits <- c(GPUGP_MAX_COMPUTE_CAPABILITY = "80", ordinary_product)
    seen <- in_new_process(errors_under_limits, 1700, env = limits)
    expect_lt(max(seen$errors), 1e-11)
    expect_true(seen$units)
  },
  opencl_test_devices
)

# At 35 blocks the inverse is in place, and its top level stages more than one panel.
test_on_devices(
  "past 32 blocks, the inverse in place agrees with base R",
  {
    skip_on_cran()
    seen <- in_new_process(env = c(GPUGP_MAX_WORK_GROUP = "64"), function() {
      set.seed(1)
      size <- 34 * 64 + 5
      lower <- matrix(rnorm(size^2) / sqrt(size), size) + diag(3, size)
      inverse <- as.matrix(gpu_tri_inverse(gpu_matrix(lower, "lower")))
      list(
        block = gpugp:::native_usage(gpugp:::current_place(), FALSE)$block_size,
        error = max(abs(inverse - forwardsolve(lower, diag(size))))
      )
    })
    expect_identical(seen$block, 64)
    expect_lt(seen$error, 1e-14)
  },
  opencl_test_devices
)

test_on_devices(
  "an iterative solve that needs a larger buffer than the driver's says so",
  {
    seen <- in_new_process(env = c(GPUGP_MAX_BUFFER = "131072", quick_builds), function() {
      value <- function(rows) {
        gp_loglik(1:rows, sin(1:rows), cov_exponential(1, 5), 1, method = "vecchia", latent = TRUE)
      }
      list(tryCatch(value(2000), gpugp_out_of_memory = conditionMessage), value(20))
    })
    expect_match(seen[[1]], "allows no more in one piece")
    expect_equal(seen[[2]], gp_loglik(1:20, sin(1:20), cov_exponential(1, 5), 1))
  },
  opencl_test_devices
)

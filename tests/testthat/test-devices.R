test_that("the CPU is always listed, and every device under test exists", {
  devices <- gpu_devices()
  expect_named(devices, c("id", "name", "type", "memory", "double", "matrix_units"))
  expect_identical(devices$id[[1]], "cpu")
  for (device in test_devices) {
    local_device(device)
    expect_true(gpu_device() %in% devices$id)
  }
})

test_that("gpu_use() returns the previous id, and keeps it after an error", {
  local_device("cpu")
  expect_identical(expect_invisible(gpu_use("cpu")), "cpu")
  expect_bad_argument(gpu_use("tpu"), "gpu_use: `device` is \"tpu\"")
  expect_bad_argument(gpu_use(1), "`device` must be one string")
  expect_error(gpu_use("opencl:99"), "no device \"opencl:99\"", class = "gpugp_device_error")
  expect_identical(gpu_device(), "cpu")
})

test_that("with no driver the CPU is chosen, and the listing says what to install", {
  skip_on_os(c("mac", "windows"))
  seen <- in_new_process(
    function() {
      list(
        device = gpu_device(), listing = paste(capture.output(gpu_devices()), collapse = " "),
        sum = sum(gpu_matrix(1:3)), error = tryCatch(gpu_use("gpu"), error = class)
      )
    },
    device = "auto", env = c(OCL_ICD_VENDORS = withr::local_tempdir(), OCL_ICD_FILENAMES = "")
  )
  expect_identical(seen$device, "cpu")
  expect_match(seen$listing, "No GPU: .*Install")
  expect_identical(seen$sum, 6)
  expect_true("gpugp_device_error" %in% seen$error)
})

test_on_devices(
  "operands on different devices are refused, and can be moved",
  {
    here <- gpu_matrix(diag(2))
    local_device("cpu")
    there <- gpu_matrix(diag(2))
    expect_bad_argument(here + there, "different devices")
    expect_bad_argument(here %*% there, "different devices")
    expect_bad_argument(forwardsolve(here, there), "different devices")
    expect_same(gpu_matrix(here) + there, 2 * diag(2))
    expect_same(here + diag(2), 2 * diag(2))
  },
  opencl_test_devices
)

test_on_devices(
  "the profile counts each kernel, and survives an error",
  {
    size <- usage()$block_size + 1
    k <- gp_cov(cov_exponential(1, 1), seq_len(size))
    expect_error(gpu_profile(stop("mine")), "mine")
    profile <- gpu_profile(gpu_chol(k))
    expect_identical(profile$launches[profile$kernel == "factor tile"], 2)
    expect_true(all(profile$seconds > 0))
    expect_lte(sum(profile$seconds), attr(profile, "elapsed"))
    expect_identical(gpu_profile(sum(exp(-k * k) + t(k)))$kernel, "reduction")
  },
  opencl_test_devices
)

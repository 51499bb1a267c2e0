test_that("the CPU is always listed, and every device under test exists", {
  devices <- gpu_devices()
  expect_named(devices[1:6], c("id", "name", "type", "memory", "double", "matrix_units"))
  expect_identical(devices$id[devices$note == ""], resolve_device("auto"))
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

test_that("with no OpenCL library the package loads, and says what is missing", {
  seen <- in_new_process(
    function() list(sum(gpu_matrix(1:3)), paste(capture.output(gpu_devices()), collapse = " ")),
    device = "auto", env = c(GPUGP_OPENCL_LIBRARY = tempfile())
  )
  expect_identical(seen[[1]], 6)
  expect_match(seen[[2]], "OpenCL library was not found|built without OpenCL")
})

test_that("nothing loads OpenCL while only the CPU is asked for", {
  skip_on_os(c("mac", "windows", "solaris"))
  seen <- in_new_process(device = "auto", function() {
    is_loaded <- function() any(grepl("libOpenCL", readLines("/proc/self/maps")))
    previous <- gpu_use("cpu")
    fit <- gp_fit(dist ~ speed, cars)
    capture.output(fit, summary(fit), predict(fit), gpu_memory(), gpu_selftest(size = 10))
    before <- is_loaded()
    gpu_use(previous)
    list(previous = previous, before = before, after = is_loaded())
  })
  expect_identical(seen[1:2], list(previous = "auto", before = FALSE))
  if (length(opencl_test_devices) > 0) expect_true(seen$after)
})

test_that("GPUs are ranked by speed alone, and each loser has its reason", {
  devices <- data.frame(
    id = c("cpu", paste0("opencl:", 1:5)), type = c("cpu", "gpu", "gpu", "gpu", "gpu", "cpu"),
    double = c(TRUE, TRUE, TRUE, FALSE, TRUE, TRUE), gflops = c(100, 50, 200, NA, NA, NA),
    problem = c("", "", "", "", "it has no compiler", "")
  )
  devices$works <- devices$problem == ""
  expect_identical(working_gpus(devices), c("opencl:2", "opencl:1"))
  expect_identical(faster_gpus(devices), "opencl:2")
  expect_identical(why_passed_over(devices), c(
    paste("\"opencl:2\" is", c(2, 4), "times as fast in double precision"), "",
    "it has no double precision", "it has no compiler", "it is not a GPU"
  ))
})

test_that("threads keep to the limits that the environment sets", {
  withr::local_options(gpugp.threads = 8)
  threads_under <- function(openmp, check) {
    withr::with_envvar(c(OMP_THREAD_LIMIT = openmp, `_R_CHECK_LIMIT_CORES_` = check), cpu_threads())
  }
  expect_identical(threads_under(NA, NA), 8L)
  expect_identical(threads_under("3", "false"), 3L)
  expect_identical(threads_under("3", "TRUE"), 2L)
  expect_identical(threads_under("1", "warn"), 1L)
  expect_identical(threads_under("many", NA), 8L)

  skip_on_os(c("mac", "windows", "solaris"))
  pinned <- in_new_process(device = "cpu", function() {
    parallel::mcaffinity(parallel::mcaffinity()[[1]])
    gpugp:::cpu_threads()
  })
  expect_identical(pinned, 1L)
})

test_that("the host's memory is the least limit of the process's control groups", {
  limit_in <- function(groups, limits) {
    root <- withr::local_tempdir()
    files <- c(`proc/self/cgroup` = paste(groups, collapse = "\n"), limits)
    names(files)[-1] <- paste0("sys/fs/cgroup/", names(limits))
    for (name in names(files)) {
      dir.create(dirname(file.path(root, name)), FALSE, recursive = TRUE)
      writeLines(files[[name]], file.path(root, name))
    }
    native_cgroup_memory(root)
  }
  nested <- c(`jobs/memory.max` = "8589934592", `jobs/mine/memory.max` = "max")
  expect_identical(limit_in("0::/jobs/mine", c(nested, `jobs/other/memory.max` = "1")), 2^33)
  expect_identical(limit_in("0::/", c(memory.max = "max")), Inf)
  old_style <- c(`memory/memory.limit_in_bytes` = "1048576")
  expect_identical(limit_in(c("3:cpu:/a", "2:memory:/docker/unseen", "0::/"), old_style), 2^20)
  expect_lte(gpu_devices()$memory[[1]], native_cgroup_memory(""))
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
    # A GPU factors several tiles in one launch.
    factoring <- profile[startsWith(profile$kernel, "factor"), ]
    expect_identical(factoring$launches, if (factoring$kernel == "factor tile") 2 else 1)
    expect_true(all(profile$seconds > 0))
    expect_lte(sum(profile$seconds), attr(profile, "elapsed"))
    expect_identical(gpu_profile(sum(exp(-k * k) + t(k)))$kernel, "reduction")
  },
  opencl_test_devices
)

test_that("the advice on drivers suits the system", {
  advice <- function(sysname, release = "1") driver_advice(c(sysname = sysname, release = release))
  expect_match(advice("Linux", "5.15.153.1-microsoft-standard-WSL2"), "R for Windows")
  expect_match(advice("Linux"), "RUSTICL_ENABLE")
  expect_match(advice("Darwin"), "no double precision")
})

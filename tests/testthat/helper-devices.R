# GPUGP_TEST_DEVICES names the devices to test, which must then exist. Without it, as under
# R CMD check, only "cpu" is tested.
test_devices <- strsplit(Sys.getenv("GPUGP_TEST_DEVICES", "cpu"), ",")[[1]]
opencl_test_devices <- setdiff(test_devices, "cpu")
options(gpugp.threads = 2)
gpu_use("cpu")
# A test that sets no seed of its own still draws the same data in every run.
set.seed(1)
# Conda lets PROJ download datum grids, and its transformations then fail without a network.
Sys.setenv(PROJ_NETWORK = "OFF")

# The tests make hundreds of variants of these kernels, and PoCL builds each in half the time
# without its optimiser. To keep that, set the variable to "none".
is_pocl <- function(device) {
  driver <- native_devices()[[device_number(resolve_device(device, "GPUGP_TEST_DEVICES"))]]$driver
  grepl("pocl", driver, ignore.case = TRUE)
}
builds_quickly <- any(vapply(opencl_test_devices, is_pocl, NA)) &&
  Sys.getenv("GPUGP_UNOPTIMISED") != "none"
if (builds_quickly) {
  Sys.setenv(GPUGP_UNOPTIMISED = "evaluate,covariance_adjoint,covariance_tangents")
}

# The environment for a process whose small job needs variants of the large kernels too.
quick_builds <- if (builds_quickly) c(GPUGP_UNOPTIMISED = "all")

# The environment for a process that tests one product, whatever this one's is or "auto" would take.
ordinary_product <- c(GPUGP_PRODUCT = "ordinary")
portable_product <- c(ordinary_product, GPUGP_MAX_COMPUTE_CAPABILITY = "0")

local_device <- function(device, frame = parent.frame()) {
  previous <- gpu_use(device)
  withr::defer(gpu_use(previous), frame)
}

# One seeded test for each device.
test_on_devices <- function(description, code, devices = test_devices) {
  code <- substitute(code)
  for (device in devices) {
    test <- bquote(test_that(.(paste0(description, " [", device, "]")), {
      local_device(.(device))
      withr::local_seed(1)
      .(code)
    }))
    eval(test, parent.frame())
  }
}

usage <- function() native_usage(current_place(), FALSE)

# Sizes on both sides of the first tile edges.
edge_sizes <- function() {
  tile <- usage()$block_size
  c(1, 2, 17, tile - 1, tile, tile + 1, 2 * tile, 2 * tile + 1, 3 * tile + 7)
}

# Runs a function in a new R process that has gpugp attached and uses the given device.
in_new_process <- function(fun, ..., device = gpu_device(), env = character()) {
  environment(fun) <- globalenv()
  run <- function(fun, arguments) {
    library(gpugp)
    do.call(fun, arguments)
  }
  env <- c(callr::rcmd_safe_env(), GPUGP_DEVICE = device, env)
  callr::r(run, list(fun, list(...)), env = env, timeout = 300)
}

test_on_devices("the self-test passes with no kernel repaired, and leaves the session alone", {
  device <- gpu_device()
  if (is_slow_to_build()) {
    # Other files build most of these kernels, but few of those for single precision.
    cases <- c(matrix_cases(), likelihood_case(), model_cases())
    for (name in names(cases)) {
      expect_true(run_case(cases[[name]], device, "double")$passed, label = name)
    }
    device <- "cpu"
  }
  local_device("cpu")
  seed <- .Random.seed
  report <- gpu_selftest(device, size = 200)
  expect_identical(report$checks$check[!report$checks$passed], character())
  expect_identical(report$repaired, character())
  expect_gt(report$timing$seconds, 0)
  expect_output(print(report), paste0("Device: +", device, ".*svd.*200 points.*All checks passed"))
  expect_identical(gpu_device(), "cpu")
  expect_identical(.Random.seed, seed)
  expect_bad_argument(gpu_selftest("tpu"), "gpu_selftest: `device` is \"tpu\"")
  expect_bad_argument(gpu_selftest(size = 0), "`size`")
})

# Makes the stores of one kernel's file a little wrong, and then runs a job that needs it.
with_planted_fault <- function(file, from, to, method = "exact", reports = FALSE) {
  read <- gpugp:::kernel_file
  stopifnot(grepl(from, read(file), fixed = TRUE))
  wrong <- function(name) if (name == file) gsub(from, to, read(name), fixed = TRUE) else read(name)
  assignInNamespace("kernel_file", wrong, "gpugp")
  x <- cbind(sin(1:140), cos(1:140 / 3))
  job <- function() {
    value <- gp_loglik(x, x[, 1]^2, cov_exponential(1, 1), 1, gradient = TRUE, method = method)
    c(value, attr(value, "gradient"))
  }
  answers <- lapply(1:2, function(attempt) tryCatch(job(), gpugp_device_error = conditionMessage))
  # The likelihood's case is enough to show the refusal.
  for (cases in c("matrix_cases", "model_cases")) assignInNamespace(cases, list, "gpugp")
  report <- if (reports) gpu_selftest(size = 10)
  repaired <- gpugp:::native_devices()[[gpugp:::device_number(gpu_device())]]$repaired
  gpu_use("cpu")
  list(answers = answers, right = job(), report = report, repaired = repaired)
}

test_on_devices(
  "a wrong kernel gets its device refused, and the self-test says so",
  {
    faults <- list(
      covariance_adjoint = list("gp/covariance_formulas.h", "-0.5 * decay", "-0.5000005 * decay"),
      vecchia = list("gp/covariance_formulas.h", "-0.5 * decay", "-0.5000005 * decay", "vecchia"),
      product = list(
        "linalg/product/product.cl", "alpha * sums", "1.000001 * alpha * sums", reports = TRUE
      )
    )
    for (kernel in names(faults)) {
      run <- c(list(with_planted_fault), faults[[kernel]], list(env = portable_product))
      seen <- do.call(in_new_process, run)
      expect_match(unlist(seen$answers), paste("is refused: its kernel", kernel, "gave a wrong"))
    }
    expect_false(seen$report$passed)
    expect_output(print(seen$report), "gave a wrong answer.*checks FAILED")
  },
  opencl_test_devices
)

test_on_devices(
  "a kernel that is wrong only when optimised is rebuilt, and gives the right answer",
  {
    fault <- "\n#ifndef UNOPTIMISED\n1.01 *\n#endif\n-0.5 * decay"
    repaired <- list(evaluate = "covariance_adjoint", `evaluate,covariance_adjoint` = character())
    for (unoptimised in names(repaired)) {
      seen <- in_new_process(
        with_planted_fault, "gp/covariance_formulas.h", "-0.5 * decay", fault,
        env = c(GPUGP_UNOPTIMISED = unoptimised)
      )
      expect_identical(seen$repaired, repaired[[unoptimised]])
      for (answer in seen$answers) expect_lt(max(abs(answer / seen$right - 1)), 1e-10)
    }
  },
  opencl_test_devices
)

# Runs the tests against the installed gpugp, a file to a process: most of the time goes on building
# kernels, which takes one core. With CI=true, a skip fails unless its reason starts "Needs a GPU".
Sys.setenv(NOT_CRAN = "true", OPENBLAS_NUM_THREADS = Sys.getenv("OPENBLAS_NUM_THREADS", "1"))
# Most test code runs once or twice, which does not repay compiling it.
Sys.setenv(R_ENABLE_JIT = "0")
filter <- c(commandArgs(trailingOnly = TRUE), ".")[[1]]
files <- dir("tests/testthat", "^test-", full.names = TRUE)
files <- grep(filter, files, value = TRUE, perl = TRUE)
# The longest go first, so that the cores finish together.
longest <- c(
  "rules", "distributions", "selftest", "drivers", "limits", "saved[.]", "accuracy", "fit[.]",
  "famil", "programs", "matrix-base", "posterior", "structure"
)
files <- files[order(!grepl(paste(longest, collapse = "|"), files))]
cores <- min(gpugp:::native_host()$cores, 16)
shares <- ifelse(grepl("test-(rules|distributions)[.]R", files), ceiling(cores / 3), 1)
parts <- paste0(sequence(shares), "/", rep(shares, shares))

# test_file()'s own value leaves out a skip outside any test, which ends the whole file.
count_results <- function(file) {
  record <- testthat::SilentReporter$new()
  testthat::test_file(
    file,
    reporter = testthat::MultiReporter$new(list(testthat::CheckReporter$new(), record)),
    package = "gpugp", load_package = "installed", stop_on_failure = FALSE
  )
  results <- record$expectations()
  passed <- vapply(results, inherits, NA, "expectation_success")
  skipped <- vapply(results, inherits, NA, "expectation_skip")
  if (Sys.getenv("CI") == "true") {
    reasons <- vapply(results[skipped], conditionMessage, "")
    expected <- startsWith(reasons, "Reason: Needs a GPU")
    writeLines(paste("An unexpected skip.", reasons[!expected], recycle0 = TRUE))
    skipped[skipped] <- expected
  }
  # The guard's repairs would hide a kernel that a driver miscompiles.
  devices <- if (Sys.getenv("GPUGP_TEST_DEVICES", "cpu") != "cpu") gpugp:::native_devices()
  repaired <- unlist(lapply(devices, `[[`, "repaired"))
  writeLines(paste("Right only without optimisation:", repaired, recycle0 = TRUE))
  c(sum(passed), sum(!passed & !skipped) + length(repaired), sum(skipped))
}

run_file <- function(file, part) {
  Sys.setenv(GPUGP_TEST_PART = part)
  start <- proc.time()
  log <- tempfile()
  limit <- as.double(Sys.getenv("GPUGP_TEST_SECONDS", "600"))
  counts <- tryCatch(
    callr::r(count_results, list(file), stdout = log, stderr = "2>&1", timeout = limit),
    error = function(error) {
      cat(conditionMessage(error), "\n", file = log, append = TRUE)
      c(0, 1, 0)
    }
  )
  if (counts[[2]] > 0) writeLines(readLines(log))
  seconds <- summary(proc.time() - start)
  cat(sprintf(
    "%-30s %5d ok %3d not ok %5.0f s %5.0f core-s\n", basename(file), counts[[1]], counts[[2]],
    seconds[[3]], seconds[[1]] + seconds[[2]]
  ))
  counts
}

counts <- parallel::mcmapply(
  run_file, rep(files, shares), parts,
  SIMPLIFY = FALSE, mc.cores = cores, mc.preschedule = FALSE
)
# A runner that was killed gives no counts.
counts[!vapply(counts, is.numeric, NA)] <- list(c(0, 1, 0))
totals <- Reduce(`+`, counts, c(0, 0, 0))
cat(sprintf("%d passed, %d failed, %d skipped\n", totals[[1]], totals[[2]], totals[[3]]))
quit(status = totals[[2]] > 0 || totals[[1]] == 0)

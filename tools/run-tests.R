# Runs the tests against the installed gpugp, a file to a process: most of the time goes on building
# kernels, which takes one core.
Sys.setenv(NOT_CRAN = "true", OPENBLAS_NUM_THREADS = "2")
filter <- c(commandArgs(trailingOnly = TRUE), ".")[[1]]
files <- grep(filter, dir("tests/testthat", "^test-", full.names = TRUE), value = TRUE)

run_file <- function(file) {
  start <- Sys.time()
  log <- tempfile()
  run <- function(file) {
    results <- as.data.frame(testthat::test_file(
      file,
      reporter = "check", package = "gpugp", load_package = "installed", stop_on_failure = FALSE
    ))
    c(
      sum(results$passed), sum(results$failed, results$error, results$warning), sum(results$skipped)
    )
  }
  limit <- as.double(Sys.getenv("GPUGP_TEST_SECONDS", "600"))
  counts <- tryCatch(
    callr::r(run, list(file), stdout = log, stderr = "2>&1", timeout = limit),
    error = function(error) {
      cat(conditionMessage(error), "\n", file = log, append = TRUE)
      c(0, 1, 0)
    }
  )
  if (counts[[2]] > 0) writeLines(readLines(log))
  seconds <- as.double(Sys.time() - start, units = "secs")
  cat(
    sprintf("%-30s %5d ok %3d not ok %5.0f s\n", basename(file), counts[[1]], counts[[2]], seconds)
  )
  counts
}

cores <- min(parallel::detectCores(), 16)
counts <- parallel::mclapply(files, run_file, mc.cores = cores, mc.preschedule = FALSE)
totals <- Reduce(`+`, counts, c(0, 0, 0))
cat(sprintf("%d passed, %d failed, %d skipped\n", totals[[1]], totals[[2]], totals[[3]]))
quit(status = totals[[2]] > 0 || totals[[1]] == 0)

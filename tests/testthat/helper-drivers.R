# Runs a function in a new process whose driver has the habits of stand-in-driver.c that are named.
with_habits <- function(habits, fun, ..., device = gpu_device()) {
  testthat::skip_on_os(c("windows", "mac"))
  driver <- file.path(tempdir(), "stand-in-driver.so")
  if (!file.exists(driver)) {
    source <- testthat::test_path("stand-in-driver.c")
    compiler <- system2(file.path(R.home("bin"), "R"), "CMD config CC", stdout = TRUE)
    system(paste(compiler, "-shared -fPIC", shQuote(source), "-o", shQuote(driver), "-ldl"))
  }
  preload <- c(LD_PRELOAD = trimws(paste(Sys.getenv("LD_PRELOAD"), driver)))
  in_new_process(fun, ..., device = device, env = c(habits, preload, quick_builds))
}

# Lints every R file under version control, and fails if there is anything to report.
patterns <- shQuote(c("*.R", "*.Rmd", ":!R/RcppExports.R"))
files <- system2("git", c("ls-files", patterns), stdout = TRUE)
invisible(loadNamespace("gpugp"))

# Tests and benchmarks run with these in scope.
library(testthat)
shared <- c("tests/testthat/helper-*.R", "bench/*common.R", "bench/peak-problems.R")
for (file in Sys.glob(shared)) {
  for (call in as.list(parse(file))) {
    if (identical(call[[1]], quote(`<-`))) assign(as.character(call[[2]]), function(...) NULL)
  }
}

lints <- parallel::mclapply(files, function(file) as.data.frame(lintr::lint(file)))
lints <- do.call(rbind, lints)
writeLines(paste0(lints$filename, ":", lints$line_number, ": ", lints$message, recycle0 = TRUE))
quit(status = nrow(lints) > 0)

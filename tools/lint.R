# Lints every R file under version control, and fails if there is anything to report.
patterns <- shQuote(c("*.R", "*.Rmd", "tools/demo", ":!R/RcppExports.R"))
files <- system2("git", c("ls-files", patterns), stdout = TRUE)
invisible(loadNamespace("gpugp"))
lints <- parallel::mclapply(files, function(file) as.data.frame(lintr::lint(file)))
lints <- do.call(rbind, lints)
writeLines(paste0(lints$filename, ":", lints$line_number, ": ", lints$message, recycle0 = TRUE))
quit(status = nrow(lints) > 0)

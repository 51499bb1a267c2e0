# Runs the R code of docs/other-packages.md, which stops if a translation is wrong.
#
#   Rscript bench/fit-translations.R
lines <- readLines("docs/other-packages.md")
is_code <- cumsum(lines == "```r") > cumsum(lines == "```") & lines != "```r"
source(textConnection(lines[is_code]))
cat("Every translation agrees.\n")

library(testthat)
library(gpugp)

test_check("gpugp")

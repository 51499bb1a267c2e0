# sdmTMB's side of bench/survey.R, apart so that it can run under another R.
#   Rscript bench/survey-peer.R DATA tweedie|delta [CUTOFF]
arguments <- commandArgs(trailingOnly = TRUE)
read <- function(name) utils::read.csv(Sys.glob(file.path(arguments[[1]], paste0(name, ".csv*"))))
tows <- transform(read("pcod"), fyear = factor(year))
grid <- transform(merge(read("qcs_grid"), unique(tows["year"])), fyear = factor(year))
family <- if (arguments[[2]] == "tweedie") sdmTMB::tweedie() else sdmTMB::delta_gamma()
cutoff <- as.double(c(arguments[-(1:2)], 10)[[1]])

fitting <- system.time(fit <- sdmTMB::sdmTMB(
  density ~ 0 + fyear, tows, sdmTMB::make_mesh(tows, c("X", "Y"), cutoff = cutoff),
  time = "year", family = family, spatial = "off"
))
totalling <- system.time(
  index <- sdmTMB::get_index(fit, newdata = grid, area = 4, bias_correct = TRUE)
)
cat(sprintf("sdmTMB: fit %.1f s, totals %.1f s\n", fitting[[3]], totalling[[3]]))
print(index[c("year", "est", "lwr", "upr")], digits = 4)

# Draws the times from bench/sizes.R.   Rscript bench/plot-sizes.R FILE.csv docs/time-by-size.png
arguments <- commandArgs(trailingOnly = TRUE)
times <- read.csv(arguments[[1]])
colours <- c("firebrick", "grey30")

png(arguments[[2]], width = 1000, height = 620, res = 130)
par(mar = c(4, 5, 1, 1), las = 1)
matplot(
  times$n, times[c("gpu", "cpu")],
  type = "o", log = "xy", pch = 19, lty = 1, col = colours, axes = FALSE,
  xlab = "Points", ylab = "Value and gradient (ms)"
)
axis(1, times$n[c(TRUE, FALSE)], format(times$n[c(TRUE, FALSE)], big.mark = ",", trim = TRUE))
axis(2, 10^(-1:3), c("0.1", "1", "10", "100", "1,000"))
box()
legend("topleft", c("GPU", "CPU back end"), col = colours, pch = 19, lty = 1, bty = "n")
invisible(dev.off())

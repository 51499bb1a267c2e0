# Draws vignettes/outbreak.png: mean counts from gpugp, from Laplace's normal and from MCMC.
#   Rscript bench/outbreak.R
source("bench/common.R")
helpers <- new.env(parent = asNamespace("gpugp"))
for (name in c("references", "families", "mcmc")) {
  sys.source(paste0("tests/testthat/helper-", name, ".R"), helpers)
}
data <- helpers$outbreak_data()
fit <- gp_fit(y ~ day, data, family = poisson)
set.seed(1)
draws <- helpers$true_draws_for(
  fit, helpers$fitted_covariance(fit, data$day), helpers$poisson_density(data$y), matrix(1, 100),
  chains = 400, steps = 1000
)

# The normal at the mode, at Laplace's own estimates, with the trend's variance added.
laplace_means <- function(fit) {
  k <- helpers$fitted_covariance(fit, data$day)
  mode <- helpers$reference_laplace(k, helpers$poisson_density(data$y), fit$beta)$mode
  wide <- k + 1e6
  variance <- diag(wide - wide %*% solve(wide + diag(exp(-mode)), wide))
  exp(mode + variance / 2)
}
means <- cbind(
  laplace = laplace_means(update(fit, approximation = "laplace")), gpugp = fitted(fit),
  mcmc = rowMeans(exp(draws))
)
print(colSums(means))

colours <- c("#C8553D", "#14508C", "#E0A100")
grDevices::png("vignettes/outbreak.png", 1000, 520, res = 130)
graphics::par(mar = c(3.5, 4.2, 0.6, 0.6), mgp = c(2.3, 0.7, 0), las = 1)
graphics::matplot(data$day, means, type = "n", log = "y", xlab = "Day", ylab = "", yaxt = "n")
graphics::title(ylab = "Mean count", line = 3)
graphics::axis(2, 10^seq(-3, 9, 3), parse(text = paste0("10^", seq(-3, 9, 3))))
graphics::points(data$day, means[, "mcmc"], pch = 16, cex = 0.7, col = colours[[3]])
graphics::matlines(data$day, means[, 1:2], lty = 2:1, lwd = 2, col = colours)
graphics::legend(
  "top", c("Laplace's normal", "gpugp", "MCMC"),
  col = colours, lty = c(2, 1, NA), pch = c(NA, NA, 16), lwd = 2, bty = "n"
)
invisible(grDevices::dev.off())

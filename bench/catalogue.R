# Whole fits of known covariances and of areas, a custom covariance beside its built-in twin, and a
# total over many cells.
#   Rscript bench/catalogue.R JOB:SIZE ...    where JOB is kinship, areas, custom or total
source("bench/common.R")
seconds <- function(work) system.time(work)[["elapsed"]]

# A genomic relationship matrix, of lower rank than its size.
kinship <- function(size, markers = 500) {
  genes <- scale(matrix(stats::rbinom(size * markers, 2, 0.3), size)) / sqrt(markers)
  records <- data.frame(id = as.character(seq_len(size)))
  records$y <- drop(genes %*% stats::rnorm(markers)) + stats::rnorm(size)
  matrix <- as.matrix(tcrossprod(gpu_matrix(genes)))
  dimnames(matrix) <- list(records$id, records$id)
  checking <- seconds(known <- cov_known(matrix))
  fitting <- seconds(fit <- gp_fit(y ~ id, records, known, reml = TRUE))
  sprintf("check %.2f s, fit %.2f s; %s", checking, fitting, toString(signif(coef(fit), 3)))
}

areas <- function(size) {
  map <- expand.grid(east = 1:50, north = seq_len(size / 50))
  map$area <- as.character(seq_len(size))
  neighbours <- 1 * (as.matrix(stats::dist(map[1:2])) == 1)
  risk <- 0.5 * sin(map$east / 6) * cos(map$north / 5) + stats::rnorm(size, sd = 0.15)
  map$cases <- stats::rpois(size, 10 * exp(risk))
  building <- seconds(covariance <- cov_bym2(neighbours))
  fitting <- seconds(fit <- gp_fit(cases ~ area, map, covariance, family = stats::poisson))
  sprintf("build %.2f s, fit %.2f s; %s", building, fitting, toString(signif(coef(fit), 3)))
}

custom <- function(size) {
  data <- headline_data(size)
  matern <- function(r) (1 + sqrt(5) * r + 5 * r^2 / 3) * exp(-sqrt(5) * r)
  own <- cov_custom(matern, sigma = 1, lengthscale = rep(1, 8))
  objectives <- list(gp_objective(data$x, data$y, own, sqrt(0.1)), headline_objective(data))
  taken <- vapply(objectives, function(objective) time_ms(headline_job(objective), 0.5), 0)
  sprintf("%.1f ms, beside %.1f ms built in", taken[[1]], taken[[2]])
}

total <- function(size) {
  fit <- gp_fit(y ~ cbind(a, b), binary_data(500), cov_exponential(), family = stats::binomial)
  grid <- data.frame(a = stats::runif(size), b = stats::runif(size))
  taken <- seconds(found <- gp_total(fit, grid, area = 1 / size))
  sprintf("%.1f s; %s", taken, toString(signif(unlist(found), 3)))
}

jobs <- list(kinship = kinship, areas = areas, custom = custom, total = total)
for (job in strsplit(arguments, ":")) {
  set.seed(1)
  cat(job, jobs[[job[[1]]]](as.double(job[[2]])), "\n")
}

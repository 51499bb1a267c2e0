vecchia_data <- function(size) {
  x <- matrix(runif(2 * size), size, dimnames = list(NULL, c("a", "b")))
  list(x = x, y = sin(5 * x[, 1]) + x[, 2] + rnorm(size, sd = 0.1), trend = cbind(1, x[, 1]))
}

# The value, the gradient and the trend, as one vector.
loglik_parts <- function(data, covariance = cov_matern52(1, c(0.3, 0.6)), noise_sd = 0.2, ...) {
  with_attributes(gp_loglik(data$x, data$y, covariance, noise_sd, data$trend, gradient = TRUE, ...))
}

vecchia_parts <- function(data, ..., neighbours = 10) {
  loglik_parts(data, ..., method = "vecchia", neighbours = neighbours)
}

# Row i holds i and then its nearest earlier rows, by brute force.
earlier_neighbours <- function(x, count) {
  distance <- as.matrix(dist(x))
  t(vapply(seq_len(nrow(x)), function(i) {
    c(i, order(distance[i, seq_len(i - 1)])[seq_len(count)])
  }, integer(count + 1)))
}

# Replaces one of the package's own objects, for the rest of a test.
local_binding <- function(name, value, frame = parent.frame()) {
  was <- asNamespace("gpugp")[[name]]
  set <- function(value) {
    unlockBinding(name, asNamespace("gpugp"))
    assign(name, value, asNamespace("gpugp"))
    table <- asNamespace("gpugp")$.__S3MethodsTable__.
    if (exists(name, table, inherits = FALSE)) assign(name, value, table)
  }
  withr::defer(set(was), frame)
  set(value)
}

# Predicts from the nearest observations alone, as the releases that saved the fixtures did.
local_nearest_only <- function(frame = parent.frame()) {
  local_binding("most_levels_in_parcels", 0, frame)
}

# For tests of an approximation itself, which would otherwise give way to a better one.
local_unimproved <- function(frame = parent.frame()) {
  local_binding("is_good_check", function(...) TRUE, frame)
}

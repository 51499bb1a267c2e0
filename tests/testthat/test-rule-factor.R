# Functions of an upper factor `r` and of data. Those of the first list depend on it through the
# covariance alone, and so must do without Murray's rule.
of_covariance <- list(
  function(r, y) 2 * sum(log(diag(r))) + sum(backsolve(r, y[, 1], transpose = TRUE)^2),
  function(r, y) sum(log(diag(t(r)))) + 3 * log(sum(forwardsolve(t(r), y)^2)),
  function(r, y) sum(y[, 2] * backsolve(r, backsolve(r, y[, 1], transpose = TRUE))),
  function(r, y) log(prod(diag(r))) + sum(log(diag(r))),
  function(r, y) sum(crossprod(backsolve(r, y, transpose = TRUE))^2),
  function(r, y) 2 * gpu_dmvnorm(y[, 1], 0.3, t(r)),
  function(r, y) gpu_dmvnorm(y[, 1], y[1, 2], t(r)) + gpu_dmvnorm(1 + double(nrow(y)), y[, 2], t(r))
)

of_factor <- list(
  function(r, y) sum(diag(r) * y[, 2]),
  function(r, y) sum(log(diag(r))) + sum(backsolve(r, y, transpose = TRUE)^3),
  function(r, y) sum(backsolve(r, y[, 1])^2),
  function(r, y) sum(backsolve(r, y[, 1], transpose = TRUE)^2 * (1 + 1e-4 * y[, 2])),
  function(r, y) sum(r %*% y) + sum(log(diag(r))) + gpu_dmvnorm(y[, 1], 0, t(r)),
  function(r, y) sum(forwardsolve(r, y[, 1])^2) + sum(backsolve(r, y[, 1], k = 1))
)

test_on_devices("a factor's rule is right whether or not its terms have the quick form", {
  for (size in c(1, 5, if (!is_slow_to_build()) usage()$block_size + 3)) {
    distances <- abs(outer(seq_len(size), seq_len(size), "-"))
    fixed <- matrix(rnorm(2 * size), size)
    expect_right <- function(read) {
      fn <- function(p) {
        k <- gpu_matrix(p[[1]] * exp(-distances / p[[2]]))
        read(chol(k), fixed + p[[3]] * cos(fixed))
      }
      par <- c(1.3, 2, 0.4)
      expected <- numDeriv::grad(fn, par)
      expect_each_close(gpu_gradient(fn, par)$gradient, expected, 1e-7, pmax(abs(expected), 0.1))
    }
    lapply(of_factor, expect_right)
    local({
      local_binding("native_cholesky_adjoint", function(...) stop("Murray's rule was used."))
      lapply(of_covariance, expect_right)
    })
  }
})

# The same mathematics in base R, written without gpugp.

reference_distance <- function(x, x2 = x, lengthscale = 1) {
  x <- as.matrix(x)
  x2 <- as.matrix(x2)
  lengthscale <- rep_len(lengthscale, ncol(x))
  squares <- matrix(0, nrow(x), nrow(x2))
  for (k in seq_len(ncol(x))) squares <- squares + (outer(x[, k], x2[, k], "-") / lengthscale[k])^2
  unname(sqrt(squares))
}

reference_profiles <- list(
  matern52 = function(r) (1 + sqrt(5) * r + 5 * r^2 / 3) * exp(-sqrt(5) * r),
  matern32 = function(r) (1 + sqrt(3) * r) * exp(-sqrt(3) * r),
  exponential = function(r) exp(-r),
  gaussian = function(r) exp(-r^2 / 2)
)

reference_loglik <- function(k, y) {
  root <- chol(k)
  -sum(
    backsolve(root, y, transpose = TRUE)^2
  ) / 2 - sum(log(diag(root))) - length(y) * log(2 * pi) / 2
}

random_matrix <- function(rows, cols = rows) matrix(rnorm(rows * cols), rows, cols)

random_orthogonal <- function(size) qr.Q(qr(random_matrix(size), LAPACK = TRUE))

random_conditioned <- function(size, condition, symmetric = TRUE) {
  q <- random_orthogonal(size)
  scaled <- condition^-seq(0, 1, length.out = size) * t(
    if (symmetric) q else random_orthogonal(size)
  )
  a <- q %*% scaled
  if (symmetric) (a + t(a)) / 2 else a
}

seen_as <- function(x, view) {
  switch(view,
    lower = x[upper.tri(x)] <- 0,
    upper = x[lower.tri(x)] <- 0,
    diagonal = x[row(x) != col(x)] <- 0,
    symmetric = x[upper.tri(x)] <- t(x)[upper.tri(x)]
  )
  x
}

all_views <- c("full", "lower", "upper", "diagonal", "symmetric")

on_host <- function(x) if (is_gpu_matrix(x)) as.matrix(x) else x

# A matrix must have stayed on the device, and anything else must not have.
expect_same <- function(actual, expected, tolerance = 1e-12, ...) {
  expect_identical(is_gpu_matrix(actual), is.matrix(expected), ...)
  expect_identical(is.logical(on_host(actual)), is.logical(expected), ...)
  expect_equal(on_host(actual), expected, tolerance = tolerance, ...)
}

# Each call in `code` gives the same for x = a as for its gpu_matrix.
expect_as_base <- function(code, a, view = "full") {
  code <- substitute(code)
  for (one in if (identical(code[[1]], quote(list))) as.list(code)[-1] else list(code)) {
    assigns <- identical(one[[1]], quote(`<-`))
    run <- function(x) {
      eval(if (assigns) call("{", one, quote(x)) else one, list(x = x), globalenv())
    }
    expect_same(run(gpu_matrix(a, view)), run(a), label = deparse1(one))
  }
}

# On an OpenCL device that is not a GPU each kernel takes long to build, so tests take a sample.
is_slow_to_build <- function() {
  gpu_device() != "cpu" && opencl_devices()$type[[place_at()[[1]]]] != "gpu"
}

# A GPU's driver takes minutes to build some files' kernels, so tools/run-tests.R shares their cases
# out between processes. This one does part k of "k/count".
own_part <- function(cases) {
  part <- as.integer(strsplit(Sys.getenv("GPUGP_TEST_PART", "1/1"), "/")[[1]])
  cases[(seq_along(cases) - 1) %% part[[2]] + 1 == part[[1]]]
}

expect_bad_argument <- function(code, pattern) {
  expect_error(code, pattern, fixed = TRUE, class = "gpugp_bad_argument")
}

expect_check_failed <- function(code, pattern) {
  expect_error(code, pattern, fixed = TRUE, class = "gpugp_check_failed")
}

volcano_data <- function() {
  x <- 10 * unname(as.matrix(expand.grid(seq_len(nrow(volcano)), seq_len(ncol(volcano)))))
  train <- seq(1, 5307, by = 4)
  y <- as.vector(volcano) - mean(volcano[train])
  list(x = x[train, ], y = y[train], test_x = x[-train, ], test_y = y[-train])
}

# Holds each element to its own size, or to its `scale`. expect_equal() pools a vector's errors, so
# a large element would hide a wrong small one.
expect_each_close <- function(actual, expected, tolerance, scale = abs(expected)) {
  label <- deparse1(substitute(actual))
  actual <- unlist(actual)
  expected <- unlist(expected)
  if (length(actual) != length(expected) || length(expected) == 0) {
    return(fail(paste(label, "has", length(actual), "elements, not", length(expected))))
  }
  errors <- ifelse(actual == expected, 0, abs(actual - expected) / scale)
  worst <- which.max(replace(errors, is.na(errors), Inf))
  expect(
    isTRUE(errors[[worst]] <= tolerance),
    paste0(
      "Element ", worst, " of ", label, " is ", format(actual[[worst]], digits = 15), ", not ",
      format(expected[[worst]], digits = 15), ": off by ", signif(errors[[worst]], 2), "."
    )
  )
}

# A likelihood's value, gradient and trend.
with_attributes <- function(value) c(value, attr(value, "gradient"), attr(value, "beta"))

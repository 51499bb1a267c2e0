# The 8-bit product. Without NVIDIA's matrix units its portable version runs.
local_product <- function(setting, frame = parent.frame()) {
  withr::local_envvar(GPUGP_PRODUCT = setting, .local_envir = frame)
}

product_by <- function(setting, a, b) {
  local_product(setting)
  as.matrix(gpu_matrix(a) %*% gpu_matrix(b))
}

# The largest error of a cell, in roundings of the sum of its terms' sizes.
cell_error <- function(actual, a, b) {
  withr::local_options(matprod = "internal") # sums in extended precision
  error <- abs(as.matrix(actual) - a %*% b)
  max(0, (error / (abs(a) %*% abs(b)))[error > 0]) / .Machine$double.eps
}

# The ordinary kernel's error grows with the depth when all terms have one sign, and this does not.
test_on_devices(
  "8-bit products are accurate in every shape, and are not the ordinary ones",
  {
    tile <- usage()$block_size
    for (shape in list(c(tile + 1, 128, 70), c(90, 300, 2 * tile + 5), c(tile, 4500, 40))) {
      a <- abs(random_matrix(shape[[1]], shape[[2]])) * 10^runif(shape[[1]], -140, 140)
      b <- -abs(random_matrix(shape[[2]], shape[[3]]))
      a[2, ] <- b[, 3] <- 0
      ours <- product_by("8-bit", a, b)
      expect_lt(cell_error(ours, a, b), 4, label = toString(shape))
      expect_gt(mean(ours != product_by("ordinary", a, b)), 0.3)
      expect_identical(product_by("8-bit", a, b), ours)
    }
  },
  opencl_test_devices
)

test_on_devices(
  "8-bit products of whole numbers and with a permutation are exact",
  {
    a <- matrix(sample(-1e6:1e6, 140 * 200, TRUE), 140)
    b <- matrix(sample(-1e6:1e6, 200 * 150, TRUE), 200)
    b[, 1] <- c(a[1, 101:200], -a[1, 1:100])
    expect_identical(product_by("8-bit", a, b), a %*% b)
    for (size in c(128, 260)) {
      order <- sample(size)
      even <- matrix(runif(70 * size, 1, 1.01), 70)
      expect_identical(product_by("8-bit", even, diag(size)[, order]), even[, order])
    }
    # Every cell is as large as the moduli allow.
    for (value in sqrt(2 / 128) * c(1 - 1e-5, 1 - 1e-9, 1 + 1e-9)) {
      full <- matrix(c(value, -value), 70, 128)
      expect_lt(cell_error(product_by("8-bit", full, t(full)), full, t(full)), 8)
    }
  },
  opencl_test_devices
)

test_on_devices(
  "wide ranges, NaN and Inf give what the ordinary kernel gives",
  {
    tile <- usage()$block_size
    a <- random_matrix(tile + 9, 200)
    b <- random_matrix(200, tile + 20)
    spread <- 10^sample(seq(-150, 150, length.out = 200))
    expect_ordinary <- function(a, b) {
      expect_identical(product_by("8-bit", a, b), product_by("ordinary", a, b))
    }
    expect_ordinary(t(t(a) * spread), b / spread)
    expect_ordinary(a * 1e200, b * 1e107)
    expect_ordinary(a * 1e-315, b * 1e100)
    decaying <- exp(-abs(outer(1:200, 1:200, "-")))
    expect_ordinary(decaying, decaying)
    for (pair in list(list(t(t(a) * spread), b), list(a * 10^runif(length(a), -150, 150), b))) {
      expect_lt(cell_error(product_by("8-bit", pair[[1]], pair[[2]]), pair[[1]], pair[[2]]), 10)
    }
    expect_equal(product_by("8-bit", a * 1e-160, b * 1e-155) / 1e-315, a %*% b, tolerance = 1e-7)

    for (special in c(NA, NaN, Inf, -Inf)) {
      odd <- replace(a, 5, special)
      ours <- product_by("8-bit", odd, b)
      ordinary <- product_by("ordinary", odd, b)
      expect_identical(ours[1:tile, ], ordinary[1:tile, ])
      expect_lt(cell_error(ours[-(1:tile), ], a[-(1:tile), ], b), 2)
      expect_false(identical(ours, ordinary))
    }
  },
  opencl_test_devices
)

test_on_devices(
  "8-bit products use views, and a small workspace changes little",
  {
    local_product("8-bit")
    a <- random_matrix(2 * usage()$block_size + 9)
    views <- c("full", "lower", "upper")
    for (left in views) {
      for (right in views) {
        product <- gpu_matrix(a, left) %*% gpu_matrix(a, right)
        expect_lt(cell_error(product, seen_as(a, left), seen_as(a, right)), 10)
      }
    }
    x <- gpu_matrix(a)
    withr::local_options(gpugp.memory_limit = memory_held() + 2e7)
    profile <- gpu_profile(product <- tcrossprod(x))
    expect_gt(profile$launches[profile$kernel == "product, 8-bit"], 3)
    expect_lt(cell_error(product, a, t(a)), 2)
  },
  opencl_test_devices
)

test_on_devices(
  "8-bit factors, solves and inverses are as good when a covariance is badly scaled",
  {
    local_product("8-bit")
    size <- 300
    k <- as.matrix(gp_cov(cov_matern32(1, 0.3), matrix(runif(2 * size), size))) + diag(0.01, size)
    scale <- 10^runif(size, -150, 150)
    both <- tcrossprod(scale)
    profile <- gpu_profile(upper <- chol(gpu_matrix(k * both)))
    expect_true("product, 8-bit" %in% profile$kernel)
    expect_lt(max(abs(tcrossprod(t(as.matrix(upper)) / scale) - k)), 1e-14)
    expect_equal(as.matrix(chol2inv(upper)) * both, solve(k), tolerance = 1e-11)
    b <- random_matrix(size, 70)
    solved <- backsolve(upper, forwardsolve(t(upper), b * scale))
    expect_equal(as.matrix(solved) * scale, solve(k, b), tolerance = 1e-11)

    # Scaled by columns, a triangle is no computed factor, and its rows' norms say nothing.
    lower <- t(chol(k) * scale)
    solved <- forwardsolve(gpu_matrix(lower, "lower"), b)
    expect_equal(as.matrix(solved) * scale, forwardsolve(t(chol(k)), b), tolerance = 1e-11)
    inverse <- gpu_tri_inverse(gpu_matrix(lower, "lower"))
    expect_equal(as.matrix(inverse) * scale, solve(t(chol(k))), tolerance = 1e-11)

    b[cbind(c(3, 5, 7), 1:3)] <- c(NA, NaN, Inf)
    factor <- gpu_chol(k)
    expect_same(forwardsolve(factor, b), forwardsolve(as.matrix(factor), b), tolerance = 1e-10)
    k[200, 200] <- -1
    expect_error(gpu_chol(k), "order 200", class = "gpugp_not_positive_definite")
  },
  opencl_test_devices
)

test_on_devices(
  "the 8-bit likelihood agrees with the CPU's, and tiny jitter factors to full accuracy",
  {
    local_product("8-bit")
    x <- matrix(runif(800), 400)
    y <- rnorm(400)
    likelihood <- function() gp_loglik(x, y, cov_matern52(1, c(0.2, 0.4)), 0.1, gradient = TRUE)
    ours <- likelihood()
    k <- gp_cov(cov_gaussian(1, 0.2), seq(0, 1, length.out = 600))
    diag(k) <- 1 + 1e-12
    a <- as.matrix(k)
    expect_lt(norm(tcrossprod(as.matrix(gpu_chol(k))) - a, "F") / norm(a, "F"), 2e-15)
    gpu_use("cpu")
    expected <- likelihood()
    expect_equal(c(ours), c(expected), tolerance = 1e-12)
    expect_lt(max(abs(attr(ours, "gradient") / attr(expected, "gradient") - 1)), 1e-9)
  },
  opencl_test_devices
)

test_on_devices(
  "an unknown product is refused by name",
  {
    expect_bad_argument(product_by("4-bit", diag(200), diag(200)), "GPUGP_PRODUCT")
  },
  opencl_test_devices
)

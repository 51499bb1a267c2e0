# Up to 16 vectors have kernels of their own, in three widths.
thin_counts <- c(1, 3, 16)

# Past the edge of a half tile, a tile and four tiles, and on a GPU past one wave of work-groups.
thin_sizes <- function() {
  tile <- usage()$block_size
  c(tile + 1, 1.5 * tile, 4 * tile + 70, if (gpu_device_type() == "GPU") 3001)
}

gpu_device_type <- function() toupper(gpu_devices()$type[gpu_devices()$id == gpu_device()])

test_on_devices("products with a few vectors equal base R's, for each view and side", {
  for (size in c(5, thin_sizes())) {
    a <- random_matrix(size)
    for (view in c("full", "lower", "upper", "symmetric")) {
      x <- gpu_matrix(a, view)
      dense <- seen_as(a, view)
      for (count in thin_counts) {
        b <- random_matrix(size, count)
        expect_same(x %*% b, dense %*% b)
        expect_same(t(b) %*% x, t(b) %*% dense)
      }
    }
  }
})

test_on_devices("thin products take thin and long operands", {
  long <- random_matrix(5000, 7)
  x <- gpu_matrix(long)
  expect_same(crossprod(x), crossprod(long))
  expect_same(crossprod(x, long[, 1:2]), crossprod(long, long[, 1:2]))
  expect_same(x %*% long[1:7, ], long %*% long[1:7, ])
  expect_same(gpu_matrix(t(long)) %*% long[, 1], t(long) %*% long[, 1])
  # The result's padding must be zero, since a wide product reads it.
  wide <- random_matrix(7, 40)
  expect_same((x %*% long[1:7, ]) %*% wide, long %*% long[1:7, ] %*% wide)
})

test_on_devices("a symmetric matrix times vectors carries Inf as base R does", {
  size <- usage()$block_size + 9
  a <- seen_as(random_matrix(size), "symmetric")
  for (count in 1:2) {
    b <- replace(random_matrix(size, count), 7, Inf)
    expect_same(gpu_matrix(a, "symmetric") %*% b, a %*% b)
  }
})

test_on_devices("solves for a few vectors equal base R's, and read only their half", {
  for (size in thin_sizes()) {
    a <- random_matrix(size) / size + diag(runif(size, 1, 2))
    for (upper in c(FALSE, TRUE)) {
      junk <- gpu_matrix(replace(a, if (upper) lower.tri(a) else upper.tri(a), NA))
      packed <- gpu_matrix(a, if (upper) "upper" else "lower")
      for (count in thin_counts) {
        b <- random_matrix(size, count)
        for (turn in c(FALSE, TRUE)) {
          expected <- backsolve(a, b, upper.tri = upper, transpose = turn)
          expect_same(backsolve(junk, b, upper.tri = upper, transpose = turn), expected)
          expect_same(backsolve(packed, b, upper.tri = upper, transpose = turn), expected)
        }
      }
    }
  }
})

test_on_devices("a missing cell spoils only the later rows of its own vector", {
  size <- 2 * usage()$block_size + 9
  a <- random_matrix(size) / size + diag(size)
  b <- random_matrix(size, 3)
  b[100, 2] <- readBin(as.raw(rep(255, 8)), "double") # the NaN with every bit set
  for (upper in c(FALSE, TRUE)) {
    ours <- as.matrix(backsolve(gpu_matrix(a), b, upper.tri = upper))
    expect_equal(ours, backsolve(a, b, upper.tri = upper), tolerance = 1e-12)
  }
})

test_on_devices("LU pivots as LAPACK does, over several panels", {
  for (size in c(65, thin_sizes())) {
    a <- random_matrix(size)
    b <- random_matrix(size, 2)
    x <- as.matrix(solve(gpu_matrix(a), b))
    expect_lapack_ratio(a %*% x - b, norm(a, "1") * norm(x, "1") / sqrt(size), size)
    expect_equal(determinant(gpu_matrix(a)), determinant(a), tolerance = 1e-12)
    shuffle <- diag(size)[sample(size), ]
    expect_identical(solve(gpu_matrix(shuffle), b[, 1]), solve(shuffle, b[, 1]))
    expect_identical(det(gpu_matrix(shuffle)), det(shuffle))
  }
})

test_on_devices("large matrices go to the device and back unchanged", {
  a <- random_matrix(2100)
  for (view in c("full", "lower", "upper")) {
    expect_identical(as.matrix(gpu_matrix(a, view)), seen_as(a, view))
  }
  a[2100, 2099] <- NA
  expect_false(native_known_finite(gpu_matrix(a)))
  expect_true(native_known_finite(gpu_matrix(a, "upper")))
})

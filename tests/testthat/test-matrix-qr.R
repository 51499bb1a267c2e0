expect_qr <- function(a, label) {
  ours <- qr(gpu_matrix(a))
  expect_identical(ours[c("rank", "pivot")], qr(a)[c("rank", "pivot")], label = label)
  q <- as.matrix(qr.Q(ours))
  # Each column is held to its own size.
  sizes <- rep(pmax(apply(abs(a), 2, max), 1e-300)[ours$pivot], each = nrow(a))
  error <- (a[, ours$pivot, drop = FALSE] - q %*% as.matrix(qr.R(ours))) / sizes
  expect_lapack_ratio(error, sqrt(nrow(a)), label)
  expect_orthonormal(q, label)
}

test_on_devices("qr() holds base R's numbers, on both sides of tile edges", {
  tile <- usage()$block_size
  shapes <- list(
    c(1, 1), c(1, 3), c(5, 1), c(17, 17), c(tile, tile), c(tile + 1, tile + 1), c(3 * tile + 7, 20),
    c(2 * tile + 1, tile + 1), c(tile - 1, 2 * tile + 3)
  )
  for (shape in shapes) {
    a <- random_matrix(shape[[1]], shape[[2]])
    expect_same(qr(gpu_matrix(a))$qr, qr(a)$qr, tolerance = 1e-11)
    expect_qr(a, toString(shape))
  }
  triangle <- seen_as(random_matrix(6), "upper")
  expect_same(qr(gpu_matrix(triangle, "upper"))$qr, qr(triangle)$qr)
})

test_on_devices("qr() finds base R's rank and pivot", {
  size <- usage()$block_size + 20
  a <- random_matrix(size + 10, size)
  matrices <- list(
    copies = a[, sample(size %/% 2, size, replace = TRUE)], zero_column = cbind(0, a),
    low_rank = a[, 1:7] %*% a[1:7, ], zero = 0 * a, ones = 0 * a + 1,
    wide = cbind(a[1:30, 1:5], a[1:30, ]), indicators = cbind(1, diag(6)[rep(1:6, 4), ], 1:24),
    scaled = a * rep(10^seq(-250, 250, length.out = size), each = nrow(a)),
    nearly = cbind(a[, 1:3], a[, 1] + 1e-9 * a[, 4], a[, 2] + 1e-5 * a[, 5])
  )
  for (name in names(matrices)) expect_qr(matrices[[name]], name)
})

test_on_devices("least squares agree with base R, with an aliased column", {
  a <- cbind(one = 1, wt = mtcars$wt, twice = 2 * mtcars$wt, hp = mtcars$hp)
  rownames(a) <- rownames(mtcars)
  ours <- qr(gpu_matrix(a))
  theirs <- qr(a)
  several <- as.matrix(mtcars[c("mpg", "qsec")])
  for (use in c(qr.coef, qr.fitted, qr.resid)) {
    for (y in list(several, several[, 1], mtcars$mpg)) expect_same(use(ours, y), use(theirs, y))
    expect_same(use(theirs, gpu_matrix(several)), use(theirs, several))
  }
  expect_same(qr.fitted(ours, several, k = 1), qr.fitted(theirs, several, k = 1))
  expect_same(qr.X(ours), qr.X(theirs))
  expect_check_failed(qr.solve(ours, several), "is 32 x 4, and has rank 3")
})

test_that("the other uses of a decomposition agree with base R", {
  for (shape in list(c(5, 3), c(4, 4), c(3, 5))) {
    a <- random_matrix(shape[[1]], shape[[2]])
    colnames(a) <- letters[seq_len(ncol(a))]
    y <- random_matrix(nrow(a), 2)
    ours <- unserialize(serialize(qr(gpu_matrix(a)), NULL))
    for (complete in c(FALSE, TRUE)) {
      for (use in c(qr.Q, qr.R)) expect_same(use(ours, complete), use(qr(a), complete))
      expect_same(unname(qr.X(ours, complete)), unname(qr.X(qr(a), complete)))
    }
    expect_same(qr.Q(ours, Dvec = 4:1), qr.Q(qr(a), Dvec = 4:1))
    for (use in c(qr.qy, qr.qty, qr.coef, qr.solve, solve)) {
      expect_same(use(ours, y), use(qr(a), y))
      expect_same(use(qr(a), gpu_matrix(y)), use(qr(a), y))
    }
    expect_same(qr.solve(gpu_matrix(a), y[, 1]), qr.solve(a, y[, 1]))
    expect_same(qr.solve(a, gpu_matrix(y)), qr.solve(a, y))
  }
  expect_same(qr.solve(gpu_matrix(a[, 1:3])), qr.solve(a[, 1:3]))
})

test_that("bad arguments to qr() and its uses are refused", {
  x <- gpu_matrix(random_matrix(3, 2))
  expect_bad_argument(qr(x, LAPACK = TRUE), "`LAPACK = TRUE` is not supported")
  expect_bad_argument(qr(x, tol = -1), "`tol`")
  expect_check_failed(qr(x / 0), "must be finite")
  expect_bad_argument(qr.coef(qr(x), 1:2), "qr.coef: `y` has 2 rows, but it must have 3")
  expect_bad_argument(qr.solve(x), "must be square to be inverted")
  expect_bad_argument(qr.coef(qr(diag(3), LAPACK = TRUE), x), "`LAPACK = TRUE`")
})

test_on_devices("triangular solves read the half that base R reads", {
  size <- usage()$block_size + 20
  a <- random_matrix(size) / size + diag(size)
  b <- random_matrix(size, 3)
  for (view in all_views) {
    for (upper in c(FALSE, TRUE)) {
      for (turn in c(FALSE, TRUE)) {
        expected <- backsolve(seen_as(a, view), b, upper.tri = upper, transpose = turn)
        expect_same(
          backsolve(gpu_matrix(a, view), b, upper.tri = upper, transpose = turn), expected
        )
      }
    }
  }
  junk <- replace(a, upper.tri(a), NA)
  expect_same(forwardsolve(junk, gpu_matrix(b)), forwardsolve(junk, b))
  expect_same(forwardsolve(gpu_matrix(a), b[, 1]), forwardsolve(a, b[, 1]))
  expect_same(forwardsolve(gpu_matrix(a), b, k = 5), forwardsolve(a, b, k = 5))
  expect_same(forwardsolve(gpu_matrix(a), replace(b, 4, NA)), forwardsolve(a, replace(b, 4, NA)))
  triangular <- forwardsolve(gpu_matrix(a), gpu_matrix(a, "lower"))
  expect_identical(gpu_view(triangular), "lower")
  expect_same(triangular, diag(size))
})

test_on_devices("solve() and determinant() equal base R's for every view", {
  for (size in c(1, 4, usage()$block_size + 2)) {
    a <- random_matrix(size) / size + diag(sample(c(-1, 2), size, TRUE), size)
    a <- structure(a, dimnames = list(paste0("r", 1:size), paste0("c", 1:size)))
    for (view in all_views) {
      x <- gpu_matrix(a, view)
      dense <- seen_as(a, view)
      expect_same(solve(x), solve(dense))
      expect_same(solve(x, seq_len(size)), solve(dense, seq_len(size)))
      expect_equal(determinant(x), determinant(dense), tolerance = 1e-12)
      if (view %in% c("lower", "upper", "diagonal")) expect_same(gpu_tri_inverse(x), solve(dense))
    }
    expect_same(solve(a, x), solve(a, dense))
    shuffled <- a[sample(size), , drop = FALSE]
    expect_equal(det(gpu_matrix(shuffled)), det(shuffled), tolerance = 1e-12)
  }
})

test_on_devices("chol() reads and gives the upper half", {
  a <- random_conditioned(6, 10)
  dimnames(a) <- list(letters[1:6], LETTERS[1:6])
  junk <- replace(a, lower.tri(a), NA)
  expect_same(chol(gpu_matrix(junk)), chol(a))
  expect_identical(gpu_view(chol(gpu_matrix(a))), "upper")
  expect_identical(gpu_view(gpu_chol(a)), "lower")
  expect_same(chol2inv(gpu_matrix(junk), 3), chol2inv(a, 3))
  expect_same(gpu_chol(gpu_matrix(diag(c(4, 9)), "diagonal")), diag(c(2, 3)))
})

test_on_devices("empty matrices go through", {
  none <- matrix(0, 0, 0)
  x <- gpu_matrix(none)
  for (result in list(
    gpu_chol(x), chol(x), chol2inv(x), solve(x), forwardsolve(x, x), gpu_tri_inverse(gpu_chol(x))
  )) {
    expect_same(result, none)
  }
  expect_identical(det(x), 1)
  expect_same(solve(gpu_matrix(diag(2) + 1), matrix(0, 2, 0)), matrix(0, 2, 0))
})

test_on_devices("errors name the cell or the minor", {
  size <- usage()$block_size + 30
  a <- diag(size)
  bad <- function(i, j, value) gpu_matrix(`[<-`(a, i, j, value))
  minor <- paste("leading minor of order", size - 5)
  expect_error(gpu_chol(bad(size - 5, size - 5, -1)), minor, class = "gpugp_not_positive_definite")
  expect_error(
    chol(gpu_matrix(matrix(1, 2, 2))), "^chol: .* order 2",
    class = "gpugp_not_positive_definite"
  )
  expect_check_failed(gpu_chol(bad(3, 2, NaN)), "gpu_chol: x[3, 2] = NaN, but it must be finite!")
  expect_check_failed(
    gpu_chol(bad(2, 3, 0.5)), "x[3, 2] = 0, but it must be symmetric with x[2, 3] = 0.5!"
  )
  expect_check_failed(chol(bad(2, 3, Inf)), "x[2, 3] = Inf")
  expect_check_failed(
    forwardsolve(bad(4, 4, 0), a), "forwardsolve: l[4, 4] = 0, but it must be non-zero!"
  )
  expect_check_failed(gpu_tri_inverse(gpu_matrix(bad(4, 4, 0), "upper")), "x[4, 4] = 0")
  expect_check_failed(solve(bad(4, 4, 0)), "exactly singular: pivot 4")
  expect_check_failed(solve(bad(4, 4, 1e-20)), "reciprocal condition number is 1e-20")
  expect_check_failed(det(bad(1, 2, NA)), "x[1, 2] = NA")
  expect_identical(det(bad(4, 4, 0)), 0)
  expect_bad_argument(gpu_chol(matrix(1, 2, 3)), "`x` is 2 x 3, but it must be square")
  expect_bad_argument(gpu_tri_inverse(gpu_matrix(a)), "`x` has the view \"full\"")
  expect_bad_argument(backsolve(gpu_matrix(a), 1:3), "`x` has 3 rows")
  expect_bad_argument(chol(gpu_matrix(a), pivot = TRUE), "`pivot`")
})

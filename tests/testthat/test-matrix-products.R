test_on_devices("products equal base R's in every shape and transposition", {
  sizes <- c(0, edge_sizes())
  for (case in 1:40) {
    shape <- sample(sizes, 3, TRUE)
    a <- random_matrix(shape[[1]], shape[[2]])
    b <- random_matrix(shape[[2]], shape[[3]])
    turned <- function(m, turn) if (turn) t(gpu_matrix(t(m))) else gpu_matrix(m)
    expect_same(
      turned(a, case %% 2 == 0) %*% turned(b, case %% 4 < 2), a %*% b,
      label = toString(shape)
    )
  }
})

test_on_devices("products use and keep views", {
  size <- 2 * usage()$block_size + 9
  a <- random_matrix(size)
  for (left in all_views) {
    x <- gpu_matrix(a, left)
    dense <- seen_as(a, left)
    for (right in all_views) {
      product <- x %*% gpu_matrix(a, right)
      expect_same(product, dense %*% seen_as(a, right), label = paste(left, right))
      triangles <- setdiff(c(left, right), "diagonal")
      if (all(triangles == "lower")) expect_true(gpu_view(product) %in% c("lower", "diagonal"))
    }
    expect_same(crossprod(x), crossprod(dense))
    expect_same(tcrossprod(x), tcrossprod(dense))
    expect_same(x %*% a[, 1], dense %*% a[, 1])
    expect_same(a[1:3, ] %*% t(x), a[1:3, ] %*% t(dense))
  }
  expect_identical(gpu_view(crossprod(gpu_matrix(a))), "symmetric")
})

test_on_devices("products carry NA and Inf through a view's zeros", {
  size <- usage()$block_size + 3
  a <- seen_as(abs(random_matrix(size)), "lower")
  b <- replace(abs(random_matrix(size)), c(size, 2 * size), c(NA, Inf))
  expect_same(gpu_matrix(a, "lower") %*% b, a %*% b)
  expect_same(gpu_matrix(a, "diagonal") %*% b, seen_as(a, "diagonal") %*% b)
  positive <- abs(random_matrix(size))
  b[size] <- 1
  expect_same(gpu_matrix(b) %*% positive %*% positive, b %*% positive %*% positive)
})

test_on_devices("vectors and names behave as in base R", {
  a <- matrix(rnorm(6), 2, dimnames = list(r = c("a", "b"), c = c("x", "y", "z")))
  x <- gpu_matrix(a)
  expect_same(x %*% 1:3, a %*% 1:3)
  expect_same(1:2 %*% x, 1:2 %*% a)
  expect_same(1:3 %*% x[1, , drop = FALSE], 1:3 %*% a[1, , drop = FALSE])
  expect_same(x[, 1, drop = FALSE] %*% 1:3, a[, 1, drop = FALSE] %*% 1:3)
  expect_same(crossprod(x), crossprod(a))
  expect_same(crossprod(1:2, x), crossprod(1:2, a))
  expect_same(crossprod(x, a), crossprod(a, a))
  expect_same(tcrossprod(a, x), tcrossprod(a, a))
  expect_same(tcrossprod(1:3, x), tcrossprod(1:3, a))
  expect_bad_argument(x %*% x, "%*%: non-conformable arguments: `x` is 2 x 3 and `y` is 2 x 3.")
})

named_matrix <- function() matrix(rnorm(30), 5, dimnames = list(letters[1:5], LETTERS[1:6]))

test_on_devices("subscripts pick what base R picks", {
  expect_as_base(list(
    x[2:4, 3:5], x[c(5, 1, 1), -2], x["b", ], x[, "C", drop = FALSE], x[2, 3], x[[2, 3]], x[[7]],
    x[c(TRUE, FALSE), ], x[c(1, NA), 2:3], x[0, ], x[, ], x[], x[2.9, 1:2], x[c(3, 40, NA)], x[-1],
    x[x > 0], x[cbind(c(1, 5, NA), c(6, 2, 1))], x[cbind("a", "B")], x[NULL], diag(x), head(x, 2)
  ), named_matrix())
})

test_on_devices("assignment changes what base R changes", {
  expect_as_base(list(
    x[2:3, 2:4] <- 1:6, x[c(4, 1, 4), ] <- 1:3, x["a", "B"] <- NA,
    x[-1, 1] <- x[-5, 2, drop = FALSE],
    x[x > 0] <- 0, x[x > 0] <- seq_len(sum(x > 0)), x[c(2, 30, 2)] <- 1:3, x[] <- 1:2,
    x[cbind(1:2, 3:4)] <- 9, x[0, ] <- 1, x[c(1, NA), 1] <- 5, diag(x) <- 1:5, diag(x) <- 0
  ), named_matrix())
  expect_as_base(list(x[[1, 2]] <- NA, x[1, 1] <- 2, x[0] <- 2), named_matrix() > 0)
})

test_on_devices("assigning outside a view makes it full", {
  view_after <- function(view, i, j) gpu_view(`[<-`(gpu_matrix(diag(3), view), i, j, value = 7))
  expect_identical(view_after("lower", 2:3, 1:2), "lower")
  expect_identical(view_after("lower", 1:2, 2), "full")
  expect_identical(view_after("diagonal", 2, 2), "diagonal")
  expect_identical(view_after("symmetric", 2, 1), "full")
  a <- seen_as(random_matrix(4), "symmetric")
  expect_as_base(list(x[2, 1] <- 0, diag(x) <- 1:4, x[2] <- 3), a, "symmetric")
})

test_on_devices("binding follows base R", {
  expect_as_base(list(
    cbind(x, x), rbind(x, 1:6, x), cbind(one = 1, x, NULL), rbind(diag(6), x), cbind(x > 0, TRUE),
    cbind(x[, 0], x), do.call(cbind, rep(list(x), 12))
  ), named_matrix())
  expect_bad_argument(cbind(gpu_matrix(1:2), gpu_matrix(1:3)), "do not match")
})

test_on_devices("bad subscripts are named", {
  x <- gpu_matrix(named_matrix())
  expect_bad_argument(x[c(1, 6), ], "`i[2]` = 6, but it must be at most 5!")
  expect_bad_argument(x[, "z"], "`j` = z, but it must be the name of a column!")
  expect_bad_argument(x[c(-1, 1), ], "mixes negative")
  expect_bad_argument(x[[31]], "one cell")
  expect_bad_argument(x[1, 1, 1], "one or two subscripts")
  expect_bad_argument(x[list(1)], "the subscript `i`")
  expect_bad_argument(x[31] <- 0, "at most 30")
  expect_bad_argument(x[1:2, 1] <- 1:3, "`value` has 3 cells")
  expect_bad_argument(diag(x) <- 1:2, "the diagonal has 5 cells")
})

test_on_devices("a gpu_matrix is a subscript as the same ordinary matrix would be", {
  a <- matrix(101:120 + 0, 4)
  x <- gpu_matrix(a)
  expect_identical(x[gpu_matrix(cbind(c(4, 1), c(2, 5)))], c(108, 117))
  for (index in list(cbind(c(4, 1), c(2, 5)), cbind(c(4, 1), 2, 5), cbind(3:1), a > 110)) {
    expect_identical(x[gpu_matrix(index)], a[index])
    expect_same(`[<-`(x, gpu_matrix(index), value = 0), `[<-`(a, index, value = 0))
  }
  expect_same(x[gpu_matrix(c(4, 1)), gpu_matrix(t(2:3))], a[c(4, 1), 2:3])
  expect_bad_argument(x[gpu_matrix(cbind(5, 1))], "at most 4")
})

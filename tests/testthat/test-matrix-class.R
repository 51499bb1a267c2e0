test_on_devices("every view and shape makes the round trip", {
  for (size in c(0, edge_sizes())) {
    a <- random_matrix(size)
    for (view in all_views) {
      x <- gpu_matrix(a, view)
      expect_identical(gpu_view(x), view)
      expect_identical(as.matrix(x), seen_as(a, view))
    }
    for (other in c(0, 1, 3, 200)) {
      wide <- random_matrix(other, size)
      expect_identical(as.matrix(gpu_matrix(wide)), wide)
      expect_identical(as.matrix(t(gpu_matrix(wide))), t(wide))
    }
  }
})

test_on_devices("a gpu_matrix takes another view without a copy", {
  a <- random_matrix(5)
  for (first in all_views) {
    x <- gpu_matrix(a, first)
    for (second in all_views) {
      before <- gpu_memory()$in_use
      y <- gpu_matrix(x, second)
      expect_lte(gpu_memory()$in_use, before)
      expect_identical(as.matrix(y), seen_as(seen_as(a, first), second))
    }
  }
})

test_on_devices("data come in as users hold them", {
  frame <- data.frame(a = 1:3, b = c(0.5, NA, NaN))
  expect_identical(as.matrix(gpu_matrix(frame)), as.matrix(frame))
  expect_identical(as.matrix(gpu_matrix(tibble::as_tibble(frame))), as.matrix(frame))
  expect_identical(as.matrix(gpu_matrix(c(u = TRUE, v = NA))), as.matrix(c(u = TRUE, v = NA)))
  expect_identical(as.vector(gpu_matrix(matrix(1:4, 2))), c(1, 2, 3, 4))
  expect_bad_argument(gpu_matrix(iris), "gpu_matrix: `x$Species` must be numeric")
  expect_bad_argument(gpu_matrix("a"), "`x` must be numeric")
  expect_bad_argument(gpu_matrix(array(0, c(2, 2, 2))), "3 dimensions")
  expect_bad_argument(gpu_matrix(1:3, "lower"), "`x` is 3 x 1, but it must be square")
  expect_bad_argument(gpu_matrix(1, "banded"), "`view` is \"banded\"")
})

test_on_devices("shape, names and printing follow base R", {
  a <- matrix(1:600 / 2, 20, dimnames = list(rows = letters[1:20], NULL))
  x <- gpu_matrix(a)
  expect_identical(list(dim(x), length(x), dimnames(x)), list(dim(a), length(a), dimnames(a)))
  expect_true(all.equal(x, a))
  expect_match(all.equal(x, x + 1), "relative difference")
  expect_output(print(x), "gpu_matrix 20 x 30.*showing the first 10 x 6")
  expect_output(str(x), "20 x 30.* 0.5 1.0")
  colnames(x) <- colnames(a) <- 1:30
  expect_same(x, a)
  dim(x) <- dim(a) <- c(30, 20)
  expect_same(x, a)
  expect_bad_argument(rownames(x) <- 1:2, "names for a 30 x 20 matrix")
  expect_bad_argument(as.list(x), "not supported")
  expect_bad_argument(base::eigen(x), "eigen: this is not supported")
  expect_bad_argument(base::apply(x, 1, sum), "apply: this is not supported")
  expect_bad_argument(base::ifelse(x > 1, 1, 0), "use gpu_ifelse()")
  expect_identical(lapply(list(x), as.matrix), list(do.call(as.matrix, list(x))))
})

test_on_devices("printing computes only the corner", {
  huge <- exp(recycle_to(gpu_matrix(1:3), c(1e6, 1e6)))
  expect_output(show(huge), "1000000 x 1000000")
  expect_error(as.matrix(huge), "8000000000000 bytes", class = "gpugp_out_of_memory")
})

test_on_devices("a copy and pending expressions keep their values", {
  a <- random_matrix(3)
  x <- gpu_matrix(a)
  pending <- x * 2
  y <- x
  y[1, 1] <- 0
  expect_same(x, a)
  expect_false(identical(x, y))
  plain_copy <- x
  gpu_free(x)
  expect_same(pending, a * 2)
  expect_bad_argument(x + 1, "has been freed")
  expect_bad_argument(as.matrix(plain_copy), "has been freed")
  expect_output(print(x), "freed")
  expect_null(gpu_free(x))
})

test_that("Matrix can be attached alongside", {
  skip_if_not_installed("Matrix")
  seen <- in_new_process(function() {
    library(Matrix)
    x <- gpu_matrix(diag(2) * 2)
    c(sum(crossprod(x)), sum(diag(x)), sum(t(x) %*% x), sum(crossprod(Diagonal(2))), rowSums(x))
  })
  expect_identical(seen, c(8, 4, 8, 2, 2, 2))
})

test_that("a damaged gpu_matrix gives a classed error", {
  x <- gpu_matrix(matrix(1:6, 2, dimnames = list(c("a", "b"), NULL)))
  damages <- list(
    handle = NULL, handle = raw(24), handle = "text", labels = NULL, labels = list(letters, NULL),
    labels = list("a"), labels = list(1:2, NULL), labels = 1:2, is_logical = NULL,
    is_logical = NA, is_logical = "no", is_logical = logical()
  )
  uses <- alist(
    as.matrix(x), x + 1, t(x), x[1, ], sum(x), x %*% 1:3, dim(x), dimnames(x), cbind(x, 1),
    print(x), rowSums(x), diag(x), crossprod(x), `[<-`(x, 1, value = 0), gpu_view(x), pmax(x, 1),
    gpu_gradient(sum, x), gp_cov(cov_gaussian(1, 1), x), as.vector(x), gpu_matrix(x)
  )
  for (k in seq_along(damages)) {
    damaged <- `attr<-`(x, names(damages)[[k]], damages[[k]])
    is_refused <- vapply(uses, function(use) {
      said <- tryCatch(is.null(eval(use, list(x = damaged))), gpugp_bad_argument = conditionMessage)
      grepl("damaged", said)
    }, NA)
    expect_identical(uses[!is_refused], list(), label = deparse1(damages[k]))
  }
  expect_bad_argument(dim(new("gpu_matrix")), "damaged")
  expect_bad_argument(dim(structure(list(), class = "gpu_matrix")), "damaged")
  expect_identical(sum(x), 21)
})

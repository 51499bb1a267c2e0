local_unimproved()

metric_of <- function(x, covariance, levels = NULL) {
  plan <- plan_covariance(covariance, c(inputs_of(x), list(levels = levels)))
  if (!is.null(levels)) plan$levels <- levels[plan$column]
  metric_for(x, plan, plan$parameters$value)
}

arranged <- function(x, metric, count = 10) {
  order <- ordered_rows(x, metric, "maxmin")
  list(order = order, members = nearest_members(x[order, , drop = FALSE], metric, 0, FALSE, count))
}

# From squared distances, with ties to the earlier row.
members_by_force <- function(squares, count, first = 0, among_first = FALSE) {
  vapply(seq(first + 1, nrow(squares)), function(i) {
    nearest <- order(squares[i, seq_len(if (among_first) first else i - 1)])[seq_len(count)]
    c(rev(replace(nearest, is.na(nearest), 0L)), i) - 1L
  }, integer(count + 1))
}

squares_of <- function(x, weights = rep(1, ncol(x)), differ = `-`) {
  along <- function(k) (weights[[k]] * outer(x[, k], x[, k], differ))^2
  Reduce(`+`, lapply(seq_len(ncol(x)), along))
}

test_that("neighbours are the nearest, and ties go to the earlier row", {
  withr::local_seed(1)
  for (columns in c(1, 2, 3, 7)) {
    for (size in c(2, 33, 34, 700)) {
      for (draw in list(runif, function(count) sample(4, count, TRUE) + 0)) {
        x <- matrix(draw(size * columns), size)
        metric <- metric_of(x, cov_gaussian(1, 1))
        first <- size %/% 2
        for (case in list(list(0, FALSE), list(first, FALSE), list(first, TRUE))) {
          expect_identical(
            nearest_members(x, metric, case[[1]], case[[2]], 12),
            members_by_force(squares_of(x), 12, case[[1]], case[[2]])
          )
        }
      }
    }
  }
})

test_that("all levels of a factor are equally far apart, however many there are", {
  withr::local_seed(1)
  for (levels in list(3, 40, 500, c(30, 2, 12), c(9, 10, 11, 12, 13))) {
    codes <- vapply(levels, function(count) sample(count, 500, TRUE) + 0, double(500))
    x <- cbind(runif(500), runif(500), codes)
    for (scale in c(0.01, 4, 1000)) {
      scales <- c(1, 2, scale * runif(length(levels), 1, 2))
      metric <- metric_of(x, cov_gaussian(1, scales), c(0L, 0L, as.integer(levels)))
      squares <- squares_of(x[, 1:2], 1 / scales) + squares_of(codes, 1 / scales[-(1:2)], `!=`)
      found <- nearest_members(x, metric, 0, FALSE, 8)[, -(1:8)] + 1
      expected <- members_by_force(squares, 8)[, -(1:8)] + 1
      own <- rep(9:500, each = 9)
      expect_lt(max(abs(squares[cbind(own, c(found))] - squares[cbind(own, c(expected))]) /
        (squares[cbind(own, c(expected))] + 1e-300)), 1e-8)
      expect_false(any(apply(found, 2, anyDuplicated) > 0))
      expect_setequal(ordered_rows(x, metric, "maxmin"), 1:500)
    }
  }
})

test_that("orders are permutations that leave the random numbers alone", {
  x <- as.matrix(expand.grid(1:31, 1:31)) + 0
  metric <- metric_of(x, cov_gaussian(1, 1))
  withr::local_seed(1)
  before <- .Random.seed
  for (ordering in c("maxmin", "random")) expect_setequal(ordered_rows(x, metric, ordering), 1:961)
  expect_identical(.Random.seed, before)
  expect_gte(min(dist(x[ordered_rows(x, metric, "maxmin")[1:31], ])), 3)
})

test_that("units and origins change neither the order nor the neighbours", {
  withr::local_seed(1)
  designs <- list(
    cbind(1:80 / 80), cbind(1:3000 / 7)[-(5:90), , drop = FALSE],
    as.matrix(expand.grid(1:23 / 10, 1:17 / 10)), as.matrix(expand.grid(1:7 / 3, 1:7 / 3, 1:9)),
    cbind(runif(500)), matrix(runif(1000), 500), round(matrix(runif(600), 300), 3)
  )
  for (k in seq_along(designs)) {
    x <- designs[[k]]
    at <- function(factor, shift) {
      moved <- x * factor + shift
      covariance <- cov_matern52(1, c(0.3, 0.3, 0.9)[seq_len(ncol(x))] * factor)
      arranged(moved, metric_of(moved, covariance))
    }
    for (change in list(c(1e12, 0), c(1, 1000), c(1 / 3e7, -1e-5))) {
      expect_identical(at(change[[1]], change[[2]]), at(1, 0), label = paste(k, toString(change)))
    }
  }
  days <- cbind(1:200)
  weekly <- function(unit) {
    arranged(days * unit, metric_of(days * unit, cov_periodic(1, 1, 7 * unit)))
  }
  expect_identical(weekly(1 / 365.25), weekly(1))
})

test_that("very many rows at one site take the first rows as neighbours", {
  x <- matrix(1, 1e5, 2)
  members <- arranged(x, metric_of(x, cov_gaussian(1, 1)), 5)$members
  expect_true(all(members[1:5, -(1:5)] == 4:0))
})

test_that("a damaged metric is refused", {
  x <- cbind(1:5, c(2, 7, 1, 8, 3))
  metric <- metric_of(x, cov_gaussian(1, 1))
  damages <- list(
    list(column = c(1, 9)), list(weight = 1), list(weight = c(NA, 1)), list(period = NULL)
  )
  for (damage in damages) {
    expect_bad_argument(ordered_rows(x, modifyList(metric, damage), "maxmin"), "damaged")
  }
  expect_bad_argument(nearest_members(x, metric, 6, FALSE, 2), "damaged")
})

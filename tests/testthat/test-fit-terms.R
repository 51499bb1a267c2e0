data <- withr::with_seed(1, transform(wavy_data(24), f = factor(rep(1:3, 8)), s = c("u", "v")))

as_input_and_trend <- function(term, env = parent.frame()) {
  list(
    at_given(eval(bquote(y ~ .(term)), env), data),
    at_given(y ~ z, data, trend = eval(bquote(~ .(term)), env))
  )
}

test_that("bases and summaries keep their fitted values, wherever they stand in a term", {
  terms <- expression(
    cbind(scale(a), scale(b)), base::scale(cbind(a, b)), I(a / max(a) - mean(b)),
    stats::poly(a, 2)[, 2], cbind(poly(a, 2), b), log(scale(a) + 5), scale(scale(a)^2),
    findInterval(a, quantile(a)), I(a > median(a)), I(a - tapply(a, f, mean)[f]),
    sweep(cbind(a, b), 2, colMeans(cbind(a, b))), match(s, unique(s)), as.numeric(f)
  )
  for (term in terms) {
    for (fit in as_input_and_trend(term)) {
      for (rows in list(c(9, 2, 5), 8)) {
        expect_equal(predict(fit, data[rows, ]), fitted(fit)[rows], label = deparse1(term))
      }
    }
  }
})

test_that("rows that the fit left out keep their part in a summary", {
  fit <- gp_fit(
    y ~ I(a - mean(a)), data, cov_matern52(1, 0.5), noise_sd = 0.2, optimize = FALSE, subset = 1:12
  )
  expect_equal(predict(fit, data[1:3, ]), fitted(fit)[1:3])
})

test_that("a term that depends on other rows can be fitted, but new rows are refused", {
  standard <- function(x) (x - mean(x)) / sd(x)
  curved <- function(x) poly(x, 2)[, 2]
  terms <- expression(
    standard(a), curved(a), rank(a), cumsum(a), cut(a, 3), ave(a, f), as.numeric(factor(s)),
    c(0, diff(a)), I(1:24), I(a / length(a)), prcomp(cbind(a, b))$x, I(a * c(1, -1))
  )
  for (term in terms) {
    for (fit in as_input_and_trend(term)) {
      expect_bad_argument(predict(fit, data[24:1, ]), "depends on the other rows")
    }
  }
  expect_equal(predict(fit), fitted(fit))
  expect_bad_argument(gp_add(at_given(rank(y) ~ a, data), data[1, ]), "`rank(y)` for one row")
})

test_that("a formula can have 2,000 columns", {
  x <- withr::with_seed(1, matrix(runif(12 * 2000), 12))
  wide <- data.frame(x, y = data$y[1:12])
  fit <- at_given(y ~ ., wide, lengthscale = 20)
  expect_same_fit(fit, at_given(wide$y ~ x, NULL, lengthscale = 20))
  expect_equal(predict(unserialize(serialize(fit, NULL)), rev(wide[2:3, ])), fitted(fit)[2:3])
  expect_output(print(fit), "on 12 rows")
  total <- str2lang(paste0("I(", paste(names(wide)[1:2000], collapse = " + "), ")"))
  expect_same_fit(at_given(eval(bquote(y ~ .(total))), wide), at_given(wide$y ~ rowSums(x), NULL))
})

test_that("a formula past the limits is refused before it is expanded", {
  wide <- data.frame(matrix(1, 2, 2600), y = 1:2)
  expect_bad_argument(gp_fit(y ~ ., wide), "at most 2500 variables")
  expect_bad_argument(gp_fit(y ~ X1, wide[c(1:30, 2601)], trend = ~ .^30), "at most 5000 terms")
  nested <- Reduce(function(inner, k) call("+", quote(a), call("(", inner)), 1:3000, quote(b))
  repeated <- Reduce(function(left, k) call("+", left, quote(a)), 1:6000, quote(b))
  for (right in list(nested, repeated)) {
    expect_bad_argument(gp_fit(eval(call("~", quote(y), right)), data), "at most 5000 terms")
  }
})

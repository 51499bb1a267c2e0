# Random programs. Each step maps vectors `a` and `b` of four moderate numbers to another.

smooth_steps <- alist(
  a + b, a - b, a * b, a / (2 + b^2), (1 + a^2)^sin(b), exp(-a^2), log1p(a^2), sqrt(1 + b^2), -a,
  a[c(2, 2, 4, 1)], rev(a), a * b[[3]], c(1, a[-1]), c(a[1:2], b[4:3]), cumsum(a) / 2, cumprod(a),
  sum(1, a) * b / 4, a - mean(b), as.vector(matrix(a, 2) %*% matrix(b, 2)), c(t(matrix(a, 2))),
  c(outer(a[1:2], b[3:4], "-")), solve(diag(4) + tcrossprod(a), b), dnorm(a, b, 2), pnorm(a, b),
  dgamma(1 + a^2, 2 + b^2), pbeta(plogis(a), 1 + b^2, 2), lbeta(1 + a^2, 1 + b^2), lgamma(2 + a^2),
  sapply(1:4, function(k) a[k] * b[5 - k]), mapply(function(x, y) x * cos(y), a, b),
  ave(a, c(1, 2, 1, 2)), rowsum(c(a, b), c(1:4, 4:1))[, 1], drop(toeplitz(a) %*% b),
  c(stats::filter(a, b[1] / 3, "recursive")), convolve(a, b), unlist(lapply(split(a, 1:2), rev)),
  Reduce(function(x, y) x / 2 + y, a, accumulate = TRUE), apply(rbind(a, b, 1), 2, prod),
  replace(a, c(1, 1, 3), b[1:3]), ifelse(c(TRUE, FALSE, FALSE, TRUE), a, b),
  {
    z <- double(4)
    for (k in 1:4) z[k] <- a[k] + z[max(k - 1, 1)] * b[k]
    z
  },
  {
    z <- a
    z[1] <- b[2]
    earlier <- z
    z[2:3] <- z[1] * b[3:4]
    z[1] <- 0
    z + earlier * a
  },
  {
    z <- matrix(1, 2, 2)
    diag(z) <- a[1:2]
    z[1, ] <- z[, 2] * b[1:2]
    c(z)
  }
)

# At a tie, central differences of these give what equal shares do.
kinked_steps <- alist(
  abs(a), pmax(a, 0), pmin(a, b), pmax(0, a) + log1p(exp(-abs(a))), rep(max(a[1], b[2]), 4),
  rep(min(0, a[3]), 4), c(sort(a[1:2]), cummax(b[3:4])), sqrt(a^2), abs(a)^3, (a^2)^1.5 * b,
  c(range(a[1:2]), median(b[1:2]), norm(matrix(a), "O"))
)

random_program <- function(steps) {
  lines <- lapply(seq_along(steps), function(k) {
    operands <- lapply(paste0("v", c(k + 1, sample.int(k + 1, 1))), as.name)
    code <- do.call(substitute, list(steps[[k]], list(a = operands[[1]], b = operands[[2]])))
    bquote(.(as.name(paste0("v", k + 2))) <- unname(tanh(.(code))))
  })
  last <- bquote(sum(.(as.name(paste0("v", length(steps) + 2))) * .(rnorm(4))))
  code <- as.call(c(quote(`{`), quote(v1 <- p[1:4]), quote(v2 <- p[5:8]), lines, last))
  `body<-`(function(p) NULL, globalenv(), code)
}

expect_differences <- function(fn, par, step, tolerance) {
  expected <- vapply(seq_along(par), FUN.VALUE = 0, function(k) {
    at <- function(by) fn(replace(par, k, par[[k]] + by))
    (at(step) - at(-step)) / (2 * step)
  })
  found <- gpu_gradient(fn, par)
  expect(
    isTRUE(abs(found$value - fn(par)) < 1e-12 && all(abs(found$gradient - expected) < tolerance)),
    paste(c(deparse(body(fn)), toString(par), toString(found$gradient - expected)), collapse = "\n")
  )
}

test_that("random programs have the gradient of their differences, at zeros and ties too", {
  withr::local_seed(1)
  for (count in 1:150) {
    fn <- random_program(sample(smooth_steps, 6, replace = TRUE))
    expect_differences(fn, rnorm(8), 1e-5, 1e-8)
    expect_differences(fn, sample(-1:1, 8, replace = TRUE) + 0, 1e-5, 1e-8)
  }
})

test_that("at a kink they have the mean of its two slopes", {
  withr::local_seed(1)
  for (count in 1:150) {
    fn <- random_program(c(sample(kinked_steps, 1), sample(smooth_steps, 3, replace = TRUE)))
    expect_differences(fn, sample(c(0, 0, 1, -1), 8, replace = TRUE), 1e-7, 1e-5)
  }
})

test_that("at the edge of a domain they have the slope from inside it", {
  edge_steps <- alist(
    a^2, a^1, a^0, a^2.5, a^(2 + b), a^2 * sqrt(a), dpois(0:3, a), dbinom(0:3, 3, a),
    pexp(a, 1 + b), dgamma(a, 1:4), dbeta(a, 1:4, 4:1), dweibull(a, 1:4), ppois(0:3, a),
    dnbinom(0:3, 2, mu = a), pbinom(0:3, 3, a), pgamma(a, 1:4), cumprod(a), prod(a) * b,
    ifelse(a > -1, a, log(a)), plnorm(a), dlnorm(a), besselI(a, 0:3), pweibull(a, 2 + b),
    pbeta(a, 1:4, 2), dexp(a, 1 + b), dchisq(a, 2 * 1:4)
  )
  withr::local_seed(1)
  for (edge in rep(edge_steps, 4)) {
    fn <- random_program(c(edge, sample(smooth_steps, 2)))
    par <- sample(c(0, 0, 0.5, 1), 8, replace = TRUE)
    inwards <- ifelse(par == 1, -1, 1)
    expected <- vapply(1:8, FUN.VALUE = 0, function(k) {
      at <- function(steps) fn(replace(par, k, par[[k]] + steps * 1e-6 * inwards[[k]]))
      inwards[[k]] * (4 * at(1) - at(2) - 3 * at(0)) / 2e-6
    })
    expect_lt(max(abs(gpu_gradient(fn, par)$gradient - expected)), 1e-6, label = deparse1(edge))
  }
})

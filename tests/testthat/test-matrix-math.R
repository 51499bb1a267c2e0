awkward <- c(
  NA, NaN, Inf, -Inf, 0, 1, -1, 2, -2, 0.5, -0.5, 1.5, 2.5, -7.25, 0.1, 12.345, 2^-30, 170
)

# Cell by cell, because expect_equal() averages, and takes NaN for NA.
expect_cells <- function(actual, expected, label, tolerance = 1e-13) {
  actual <- on_host(actual)
  expect_identical(is.na(actual), is.na(expected), label = label)
  expect_identical(is.logical(actual), is.logical(expected), label = label)
  close <- actual == expected | abs(actual - expected) <= tolerance * abs(expected)
  expect_true(all(close[!is.na(expected)]), label = label)
}

test_on_devices("the Math group equals base R's, at awkward values too", {
  a <- matrix(awkward, 6)
  x <- gpu_matrix(a)
  for (name in c(
    methods::getGroupMembers("Math"), "log2", "is.na", "is.nan", "is.finite", "is.infinite", "!",
    "-", "+"
  )) {
    expected <- suppressWarnings(do.call(name, list(a)))
    actual <- do.call(name, list(x))
    expect_cells(actual, expected, name, 1e-12)
    expect_identical(is.nan(on_host(actual)), is.nan(expected), label = name)
  }
  for (base in c(2, 10, 3)) expect_cells(log(x, base), suppressWarnings(log(a, base)), "log")
})

test_on_devices("rounding equals base R's", {
  a <- matrix(c(awkward, 0.15, 0.25, 0.35, 2.675, 1234.5678, -1250, rnorm(96, sd = 100)), 6)
  x <- gpu_matrix(a)
  expect_cells(round(x), round(a), "round", 0)
  expect_cells(signif(x), signif(a), "signif", 1e-15)
  for (digits in c(-2, 1, 2, 8, 30)) {
    expect_cells(round(x, digits), round(a, digits), "round", 1e-15)
  }
  for (digits in c(3, 9)) {
    expect_cells(signif(x[5:6, 5:20], digits), signif(a[5:6, 5:20], digits), "signif", 1e-15)
  }
})

test_on_devices("operators equal base R's for every pair of awkward values", {
  a <- matrix(awkward, length(awkward), length(awkward))
  x <- gpu_matrix(a)
  # R leaves it to the platform which of NA and NaN wins.
  settled <- !(is.na(a) & is.na(t(a)))
  for (name in c(
    "+", "-", "*", "/", "^", "%%", "%/%", "==", "!=", "<", "<=", ">", ">=", "&", "|"
  )) {
    expected <- do.call(name, list(a, t(a)))
    actual <- as.matrix(do.call(name, list(x, t(x))))
    expect_cells(actual, expected, name, 1e-12)
    expect_identical(is.nan(actual)[settled], is.nan(expected)[settled], label = name)
  }
})

test_on_devices("ordinary operands are recycled, and lend their names", {
  a <- random_matrix(4, 6)
  named <- matrix(1:24, 4, dimnames = list(letters[1:4], NULL))
  x <- gpu_matrix(a)
  expect_same(x - named, a - named)
  expect_same(named / x, named / a)
  for (size in c(1, 3, 4, 24)) expect_same(seq_len(size) - x, seq_len(size) - a)
  expect_warning(expect_same(x + 1:5, suppressWarnings(a + 1:5)), class = "gpugp_recycling")
  expect_same(gpu_ifelse(x > 0, 1:4, x), ifelse(a > 0, 1:4, a))
  expect_same(gpu_ifelse(x > 0, NA, x < -1), ifelse(a > 0, NA, a < -1))
  expect_same(sweep(x, 1, 1:4), sweep(a, 1, 1:4))
  expect_same(sweep(x, 2, colSums(x), "/"), sweep(a, 2, colSums(a), "/"))
  expect_same(sweep(x, 2:1, t(x), `*`), sweep(a, 2:1, t(a), `*`))
  expect_bad_argument(x + t(x), "+: non-conformable matrices: one is 4 x 6")
  expect_bad_argument(x * "a", "`e2` must be numeric")
  expect_bad_argument(x + 1:25, "cannot be recycled")
  expect_bad_argument(sweep(x, 3, 1), "`MARGIN`")
})

test_on_devices("a view is kept only where its zeros stay zero", {
  a <- random_matrix(4)
  view <- function(name, values = a) gpu_matrix(values, name)
  lower <- view("lower")
  with_na <- view("full", replace(a, 13, NA))
  expected <- list(
    lower = list(
      lower * lower, lower + view("diagonal"), 2 * lower, sin(lower), lower * view("full"),
      lower > 0, lower[2:3, 2:3]
    ),
    upper = list(t(lower), -t(lower)^2),
    diagonal = list(lower * view("upper")),
    symmetric = list(exp(view("symmetric")) + view("diagonal")),
    full = list(
      exp(lower), lower + 1, lower * Inf, lower / lower, lower * with_na, lower[1:2, 2:3],
      lower + view("upper")
    )
  )
  for (name in names(expected)) expect_setequal(vapply(expected[[name]], gpu_view, ""), name)
  expect_same(lower * with_na, seen_as(a, "lower") * replace(a, 13, NA))
})

test_on_devices("an expression is one pass, with no temporary, and is built once", {
  a <- random_matrix(300)
  x <- gpu_matrix(a)
  total <- function(m, rate) sum(exp(-rate * m * m) + t(m))
  total(x, 0.5)
  gc()
  held <- gpu_memory(reset_peak = TRUE)$peak
  before <- usage()
  for (rate in c(1, 2.5, 0)) expect_equal(total(x, rate), total(a, rate), tolerance = 1e-12)
  expect_identical(usage()[c("programs", "allocations")], before[c("programs", "allocations")])
  withr::local_options(gpugp.memory_limit = gpu_memory()$in_use + 8 * length(a) / 10)
  expect_equal(total(x, 3), total(a, 3), tolerance = 1e-12)
  expect_identical(gpu_memory()$peak, held)
})

test_on_devices("long chains and shared subexpressions stay cheap", {
  a <- matrix(c(1, 2, 3, 5), 2)
  before <- usage()$programs
  x <- y <- z <- gpu_matrix(a)
  for (step in 1:10000) x <- x + 1
  for (step in 1:60) y <- y + y
  for (step in 1:60) z <- (z + t(z)) / 2
  expect_same(x, a + 10000)
  expect_same(y, a * 2^60)
  expect_same(z, (a + t(a)) / 2)
  expect_lt(usage()$programs - before, 15)
  parts <- lapply(1:30, function(k) gpu_matrix(a * k))
  expect_same(Reduce(`+`, parts), a * sum(1:30))
})

test_on_devices("fusing does not change the rounding", {
  a <- random_matrix(30)
  x <- gpu_matrix(a)
  expect_identical(as.matrix(x * t(x) + x / 3 - t(x) * 0.1), a * t(a) + a / 3 - t(a) * 0.1)
})

test_on_devices("an expression that gains operands after it was built still evaluates", {
  leaves <- lapply(1:6, function(k) gpu_matrix(diag(k, 2), "diagonal"))
  parts <- lapply(leaves, sin)
  total <- Reduce(`+`, Map(`+`, leaves, parts))
  lapply(parts, gpu_compute)
  expect_same(gpu_compute(total), diag(sum(1:6 + sin(1:6)), 2))
})

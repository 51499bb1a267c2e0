labelled <- function(rows = 6, cols = 4) {
  matrix(rnorm(rows * cols), rows, dimnames = list(paste0("r", 1:rows), paste0("c", 1:cols)))
}

test_on_devices("shapes and choices follow base R", devices = breadth_devices(), {
  expect_as_base(list(
    drop(x), drop(x[1, , drop = FALSE]), drop(crossprod(x[, 1, drop = FALSE])), c(x), c(x, 1, x),
    append(x, 0, 2), matrix(x, 3), matrix(x, ncol = 8, byrow = TRUE), matrix(x), tail(x, 2),
    subset(x, x[, 1] > 0, 2:3), subset(x, select = 1, drop = TRUE), subset(x, c(NA, TRUE)),
    kronecker(x, diag(2)), 1:2 %x% x, kronecker(x, x, "+", make.dimnames = TRUE),
    ifelse(x > 0, x, 0), ifelse(x > 0, 1:6, -x), ifelse(x > 0, TRUE, NA), pmax(x, 2), pmax(0, x),
    ifelse(c(TRUE, FALSE), x, 0), pmin(x, -x, 1:6), pmax(x, NA), pmax(x, NA, na.rm = TRUE),
    upper.tri(x), lower.tri(x, TRUE), x[upper.tri(x)] <- 0, cumsum(x), which(x > 0), which.max(x),
    which.min(x), rev(x), diff(x), sum(x[lower.tri(x)]), rep(x, 2), sort(x), order(-x),
    suppressWarnings(1:3 / x[1, 1, drop = FALSE])
  ), labelled())
  column <- labelled(5, 1)
  x <- gpu_matrix(column)
  expect_same(outer(x, 1:4), outer(column[, 1], 1:4))
  expect_same(outer(1:2, x, function(a, b) abs(a - b)), abs(outer(1:2, column[, 1], "-")))
  expect_bad_argument(outer(cbind(x, x), 1:4), "outer: `X` and `Y` must be vectors")
  expect_identical(which(x > 0, arr.ind = TRUE), which(column > 0, arr.ind = TRUE))
})

test_on_devices("statistics follow base R", devices = breadth_devices(), {
  complete <- labelled()
  for (a in list(complete, replace(complete, 2, NA))) {
    expect_as_base(list(
      sd(x), sd(x, TRUE), var(x), var(x, na.rm = TRUE), cov(x), cov(x, 1:6), cor(x), cor(1:6, x),
      cor(x, use = "complete.obs"), scale(x), scale(x, FALSE), scale(x, 1:4, FALSE), median(x),
      median(x, TRUE), quantile(x, na.rm = TRUE), apply(x, 1, sum), apply(x, 2, max),
      apply(x, 2, "sd", na.rm = TRUE), apply(x, 1, median), apply(x, 2, range), apply(x, 1, prod),
      apply(x, 1, which.min), apply(x, 2, which.max), apply(x, 1, function(row) row[1]),
      apply(x, 2, cumsum), apply(x, 2, mean, trim = 0.2), apply(x, 2, quantile, 0:1, TRUE),
      apply(x > 0, 2, any), isSymmetric(x), isSymmetric(crossprod(x))
    ), a)
    expect_identical(summary(gpu_matrix(a)), summary(a))
  }
  expect_as_base(list(
    cov2cor(cov(x)), mahalanobis(x, colMeans(x), cov(x)), mahalanobis(1:4, 0, cov(x), TRUE),
    norm(x), norm(x, "F"), norm(x, "i"), norm(x, "M"), norm(x * 1e200, "F"), as.vector(dist(x)),
    c(hclust(dist(x))$merge), rownames(as.matrix(dist(x)))
  ), complete)
  x <- gpu_matrix(complete)
  expect_bad_argument(cor(x, method = "spearman"), "cor: `method` is \"spearman\"")
  expect_bad_argument(dist(x, "manhattan"), "dist: `method` is \"manhattan\"")
})

test_on_devices("a large matrix is searched on the device", devices = breadth_devices(), {
  a <- replace(round(labelled(300, 250), 2), c(7, 40000), c(NA, Inf))
  x <- gpu_matrix(a)
  expect_as_base(list(
    which(x > 3.2), which(x > 0), which.max(x), which.min(x), median(x), median(x, TRUE),
    apply(x, 1, which.max),
    apply(x, 2, median), quantile(x, c(0, 0.3, 1), TRUE), x[x > 3 & !is.na(x)],
    isSymmetric(crossprod(x[-c(7, 100), ])), isSymmetric(x[1:250, 1:250])
  ), a)
  expect_bad_argument(apply(x, 1, function(row) row[1]), "apply: for a large matrix on the device")
  expect_identical(summary(x[, 1:220]), summary(a[, 1:220]))
})

test_on_devices("densities equal R's, in their tails and at their edges", {
  edges <- c(-Inf, -40, -1, 0, 1e-9, 0.5, 1, 3, 20, 1e4, Inf, NA)
  grid <- as.matrix(expand.grid(edges, edges, edges))
  calls <- alist(
    dnorm(a, b, c, log = TRUE), pnorm(a, b, c, log.p = TRUE), dgamma(a, b, scale = c, log = TRUE),
    dbinom(a, b, c, log = TRUE), dt(a, b, log = TRUE), besselK(a, b), dpois(a, b, log = TRUE),
    dnorm(a, b, c), pnorm(a, b, c, FALSE), plogis(a, b, c), plogis(a, b, c, FALSE, TRUE),
    dpois(a, b), dt(a, b), dgamma(a, b, c), besselK(a, b, TRUE)
  )
  for (call in if (is_slow_to_build()) calls[1:6] else calls) {
    # R has no consistent answer for an infinite order or size.
    is_bounded <- as.character(call[[1]]) %in% c("besselK", "dbinom")
    cells <- if (is_bounded) grid[is.finite(grid[, 2]), ] else grid
    columns <- lapply(c(a = 1, b = 2, c = 3), function(k) unname(cells[, k, drop = FALSE]))
    expected <- suppressWarnings(eval(call, columns))
    actual <- as.matrix(eval(call, lapply(columns, gpu_matrix)))
    scale <- if (isTRUE(call$log)) pmax(abs(expected), 1) else abs(expected) + 1e-300
    agrees <- ifelse(
      is.na(expected), is.na(actual), actual == expected | abs(actual - expected) < 1e-12 * scale
    )
    wrong <- cbind(cells, expected, actual)[!agrees %in% TRUE, , drop = FALSE]
    expect(nrow(wrong) == 0, paste(c(deparse1(call), capture.output(head(wrong))), collapse = "\n"))
  }
})

test_on_devices("statistics and searches run on every device", devices = opencl_test_devices, {
  expect_as_base(list(cor(x), pmax(x, 0), which.max(x), x[upper.tri(x)]), labelled(300, 250))
})

test_that("what base R would answer wrongly is refused", {
  x <- gpu_matrix(labelled())
  for (call in alist(
    unique(x), seq(x), lengths(x), ts(x), lag(x), chisq.test(x), Re(x),
    base::outer(x, 1:2), na.omit(x + NA), xy.coords(x), `names<-`(x, 1:24), type.convert(x)
  )) {
    expect_bad_argument(eval(call), "not supported for a gpu_matrix")
  }
  expect_bad_argument(base::pmax(x, 2), "without `base::`")
})

test_that("attaching gpugp prints nothing, and changes nothing, beside Matrix in either order", {
  skip_if_not_installed("Matrix")
  answers <- function(packages) {
    noise <- utils::capture.output(type = "message", {
      for (package in packages) library(package, character.only = TRUE)
      a <- matrix(c(4, 1, 1, 3), 2, dimnames = list(NULL, c("u", "v")))
      counts <- table(mtcars$cyl, mtcars$am)
      found <- eval(envir = environment(), quote(list(
        ifelse(c(p = TRUE, q = NA), Sys.Date() > 0, stop("not reached")), pmax(a, 2), norm(a),
        pmin(as.Date("2020-01-01") + 0:2, as.Date("2020-01-02")), outer(1:2, 1:2, "+"), drop(a),
        apply(a, 1, function(row) row[1]), matrix(1:4, ncol = 2), sd(1:3), var(trees), cor(a),
        suppressWarnings(chisq.test(counts))$data.name, ts(1:3, 2000), dist(a), which(a > 1, TRUE),
        kronecker(a, 1:2), dgamma(1, 2, scale = 3), dt(1, 2), dt(1, 2, 1), append(1:2, 0, 1),
        length(sample(5)), mahalanobis(a, 0, a), cov2cor(a), besselK(1, 2), upper.tri(a)
      )))
      if ("gpugp" %in% packages) {
        x <- gpu_matrix(a)
        slopes <- gpu_gradient(function(p) norm(p) + det(p) + sum(drop(solve(p, 1:2)), diag(p)), x)
        sparse <- Diagonal(2)
        stopifnot(
          norm(x) == 5, identical(which(x > 1), c(1L, 4L)), isSymmetric(unname(cov2cor(x))),
          is.finite(sum(slopes$gradient)), inherits(kronecker(x, x), "gpu_matrix"),
          is.null(dim(drop(x[, 1, drop = FALSE]))), norm(sparse) == 1,
          inherits(kronecker(sparse, sparse), "Matrix"), sum(crossprod(chol(x))) > 0
        )
      }
    })
    list(noise = noise, found = found)
  }
  environment(answers) <- globalenv()
  run <- function(...) callr::r(answers, list(c(...)), env = c(GPUGP_DEVICE = "cpu"))
  expected <- run("stats")
  expect_identical(run("gpugp", "Matrix"), expected)
  expect_identical(run("Matrix", "gpugp"), expected)
})

test_that("an error in an argument keeps its class on its way through a generic", {
  fail <- function() stop(errorCondition("mine", class = "own"))
  for (call in alist(
    drop(fail()), matrix(fail()), which(fail()), outer(1, fail()), dnorm(1, sd = fail()),
    ifelse(fail(), 1, 2), diag(fail()), crossprod(1, fail()), apply(fail(), 1, sum)
  )) {
    expect_error(eval(call), "^mine$", class = "own", label = deparse1(call))
  }
})

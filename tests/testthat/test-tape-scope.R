slope_of <- function(fn, par, ...) gpu_gradient(fn, par, ...)$gradient

test_that("the user's functions are followed however they are reached", {
  padded <- function(x) sum(c(1, x)^2)
  model <- list(own = padded)
  made <- (function(f) function(x) f(x))(padded)
  size <- function(x, ...) UseMethod("size")
  size.numeric <- function(x, ...) padded(x) # nolint: object_name.
  size.default <- function(x, ...) 0 # nolint: object_name.
  logLik.own <- function(object, ...) if (is.numeric(object$p)) padded(object$p) else 0 # nolint
  `+.own` <- function(e1, e2) padded(e1$p)
  in_package <- `environment<-`(function(x) sum(c(1, x)^2), asNamespace("testthat"))
  for (fn in c(
    padded, made, in_package, function(p) model$own(p), function(p) do.call("padded", list(p)),
    function(p) sapply(list(p), model$own), function(p) sapply(list(p), "padded"),
    function(p) size(p), function(p, f = padded) f(p), function(p) eval(quote(padded(p))),
    function(p) eval(parse(text = "z <- 1; z[2:3] <- p; sum(z^2)")), compiler::cmpfun(padded),
    function(p) with(list(x = p), base::sum(base::c(1, x)^2)),
    function(p) sum(Vectorize(padded)(p)), function(p) with(list2env(list(x = p)), sum(0, x^2)),
    function(p) logLik(structure(list(p = p), class = "own")),
    function(p) structure(list(p = p), class = "own") + 0,
    function(p) (\(x) if (length(x) == 0) 0 else sum(0, x[1]^2, Recall(x[-1])))(p)
  )) {
    expect_equal(slope_of(fn, c(2, 3)), c(4, 6), label = deparse1(body(fn)))
  }
  line <- approxfun(0:2, c(0, 3, 4))
  expect_equal(slope_of(function(p) sum(line(p)) * environment(line)$y[2], c(0.5, 1.5)), c(9, 3))
  expect_equal(slope_of(function(p, own) own(p), c(2, 3), own = padded), c(4, 6))
})

test_that("variables may share their names with functions, and `<<-` reaches them", {
  c <- 2
  beta <- 3
  helper <- function(x) x
  fn <- function(p) {
    max <- 5
    beta <<- beta + 1
    first <- helper(p)
    helper <<- function(x) sum(0, 10 * x)
    sum(c(c, p)) * c + beta(beta, 1) * p + max(0, p) * max + first + helper(p)
  }
  expect_equal(slope_of(fn, 1), 2 + 1 / 4 + 5 + 1 + 10)
  expect_identical(c(beta, helper(1)), c(4, 10))
  filter <- function(x, ...) 7 * x
  expect_equal(slope_of(function(p) filter(p) + stats::filter(p, 2), 1), 9)
})

test_that("assignment makes its target tracked, and leaves outer variables plain", {
  workspace <- c(a = 0, b = 0)
  holder <- list2env(list(z = double(2)))
  fn <- function(p) {
    state <- list(inner = list(m = matrix(NA, 2, 2)), items = list())
    state$inner$m[, 2] <- p
    base::diag(state$inner$m)[1] <- p[1]^2
    state$items[1:2] <- p
    state$items[[3]] <- p
    grown <- NULL
    for (value in p) grown[length(grown) + 2] <- value
    workspace[["b"]] <<- p[2]
    holder$z[1] <- p[1]
    frame <- data.frame(k = 1:2)
    frame$k[2] <- p[2]
    sum(state$inner$m, unlist(state$items), grown, workspace, holder$z, frame$k, na.rm = TRUE)
  }
  for (again in 1:2) expect_equal(slope_of(fn, c(3, 4)), c(11, 6))
  expect_identical(list(workspace, holder$z), list(c(a = 0, b = 4), c(3, 0)))
})

test_that("an earlier version of a vector keeps its cells, and a loop of assignments shares one", {
  versions <- function(p) {
    z <- double(3)
    kept <- list()
    for (k in c(1, 2, 1, 3)) {
      z[c(k, k)] <- z[k] + p * k
      kept <- c(kept, list(z))
    }
    seen <<- gpu_constant(kept)
    sum(kept[[2]] * kept[[3]], kept[[1]], z)
  }
  seen <- NULL
  expect_equal(gpu_gradient(versions, 2), list(value = 40, gradient = 32))
  expect_identical(seen, list(c(2, 0, 0), c(2, 4, 0), c(4, 4, 0), c(4, 4, 6)))
  skip_if_not(capabilities("profmem"))
  recursion <- function(p) {
    z <- double(1e4)
    for (k in 2:length(z)) z[k] <- p * z[k - 1] + 1
    z[[length(z)]]
  }
  file <- withr::local_tempfile()
  utils::Rprofmem(file, threshold = 8e4 - 1)
  found <- slope_of(recursion, 0.5)
  utils::Rprofmem(NULL)
  expect_equal(found, 4)
  expect_lt(sum(grepl("^[0-9]", readLines(file))), 20)
})

test_that("it is all the same under the byte compiler, and for a very long expression", {
  level <- compiler::enableJIT(3)
  withr::defer(compiler::enableJIT(level))
  filled <- function(x) {
    z <- double(3)
    for (value in x) for (k in 1:3) z[k] <- z[k] + max(0, value) * is.numeric(value)
    sum(c(1, z))
  }
  fn <- function(p) filled(p) + filled(p) + filled(-p)
  for (again in 1:3) expect_equal(slope_of(fn, c(1, -1)), c(6, -3))
  long <- Reduce(function(code, k) call("+", code, quote(p$a)), 1:1000, 0)
  expect_equal(slope_of(`body<-`(function(p) NULL, value = long), list(a = 1)), list(a = 1000))
})

test_that("an objective follows whatever its function reads", {
  scale <- 2
  inner <- function(x) x * shift
  shift <- 1
  box <- list(own = list2env(list(by = 1)))
  for (fn in c(function(p) scale * inner(p^2), function(p) scale * inner(p^2) * box$own$by)) {
    scale <- 2
    shift <- 1
    objective <- gpu_objective(fn, 3)
    scale <- 5
    expect_equal(objective$fn(3), 45)
    shift <- 2
    expect_equal(objective$gr(3), c(par = 60))
  }
  box$own$by <- 10
  expect_equal(objective$gr(3), c(par = 600))
  inner <- function(x) -x
  expect_equal(objective$fn(3), -450)
  branching <- gpu_objective(function(p) if (p > 0) p^2 else -p, 1)
  expect_equal(unname(sapply(c(2, -2, 2), branching$gr)), c(4, -1, 4))
})

test_that("what cannot work is named, with the user's call, its line and one way round", {
  message_of <- function(...) {
    lines <- c("inner <- function(x) {", "  y <- 2 * x", ..., "}", "function(p) sum(1, inner(p))")
    fn <- eval(parse(text = lines, srcfile = srcfilecopy("model.R", lines), keep.source = TRUE))
    conditionMessage(expect_error(gpu_gradient(fn, 1), class = "gpugp_not_differentiable"))
  }
  expect_match(
    message_of("  z <- 0", "  z[1] <- sum(base::besselJ(y, 0))"),
    "^besselJ: .*\nIn `base::besselJ.y, 0.`, at line 4 of model.R.\nGive it a rule with gpu_prim"
  )
  expect_match(message_of("  exp(rgamma(1, y))"), "In `rgamma.1, y.`, at line 3.*qgamma\\(\\).$")
  expect_match(message_of("optimize(function(t) t * y, 0:1)"), "^optimize: .*line 3.*gpu_constant")
  expect_match(message_of("for (k in 1:2) {", "  1 + log(3, y)", "}"), "`log.3, y.`, at line 4")
})

test_that("integrals are differentiated at singular ends, kinks and narrow peaks", {
  integral <- function(f, from, to) function(p) integrate(f, from, to, p = p)$value
  expect_equal(slope_of(integral(function(x, p) x^p, 0, 1), -0.5), -4, tolerance = 1e-9)
  expect_equal(slope_of(integral(function(x, p) x^p, 0, 1), 0), -1, tolerance = 1e-9)
  singular <- integral(function(x, p) (1 - x)^p, 0, 1)
  expect_equal(slope_of(singular, -0.3), -1 / 0.49, tolerance = 1e-7)
  expect_equal(slope_of(integral(function(x, p) abs(x - p), 0, 1), 0.3), -0.4, tolerance = 1e-6)
  narrow <- integral(function(x, p) x * dnorm(x, p, 0.01), 0, 1)
  expect_equal(slope_of(narrow, 0.5), 1, tolerance = 1e-9)
  expect_equal(slope_of(integral(function(x, p) x^2 * dnorm(x, p), -Inf, Inf), 1), 2)
  expect_equal(slope_of(integral(function(x, p) (1 - x)^-p, -Inf, 0), 2), -1, tolerance = 1e-9)
  # With the default tolerance, R's root has four digits.
  root <- function(p) uniroot(function(x) exp(x) - p, c(-20, 20))$root
  expect_equal(slope_of(root, 1e-3), 1e3, tolerance = 1e-8)
})

test_that("a sparse design multiplies a tracked value, on either side", {
  skip_if_not_installed("Matrix")
  dense <- rbind(c(1, 0), c(0, 2), c(3, 0))
  loss <- function(p, z) {
    sum((z %*% p)^2, (c(p, 1) %*% z)^3, crossprod(z, cbind(c(p, 1), 2))^2, tcrossprod(p %o% p, z)^2)
  }
  sparse <- Matrix::Matrix(dense, sparse = TRUE)
  expect_equal(gpu_gradient(loss, 1:2, sparse), gpu_gradient(loss, 1:2, dense))
})

test_that("a saved objective still knows R's functions among its arguments and variables", {
  total <- base::sapply
  fn <- function(p, density) -sum(total(1:3, function(y) density(y, p, log = TRUE)))
  saved <- unserialize(serialize(gpu_objective(fn, 1, stats::dnorm), NULL))
  expect_equal(unname(saved$gr(3)), 3)
})

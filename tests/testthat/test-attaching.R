# Each line's value, or its error, in a new process after attaching these packages.
answers_after <- function(packages, code) {
  callr::r(args = list(packages, code), env = c(GPUGP_DEVICE = "cpu"), function(packages, code) {
    for (package in packages) suppressMessages(library(package, character.only = TRUE))
    lapply(code, function(line) {
      set.seed(1)
      tryCatch(
        suppressWarnings(eval(line, new.env())),
        error = function(error) structure(conditionMessage(error), class = "failed")
      )
    })
  })
}

plain_code <- alist(
  coef(MASS::fitdistr(rgamma(50, 2), dgamma, list(rate = 1, shape = 2))),
  coef(MASS::fitdistr(rnorm(9), dnorm, list(sd = 1, mean = 0))),
  Vectorize(dbinom, "size")(1, 1:3, 0.5), compiler::cmpfun(sd)(1:3), chisq.test(c(9, 5))$data.name,
  attr(dist(1:3), "call"), ts(1:4, frequency = 2), ifelse(TRUE, 1, stop("not lazy")),
  local({
    own <- function(v) sum(v)
    list(apply(diag(2), 1, "own"), outer(1:2, 1:2, "+"), sweep(diag(2), 1, 1:2, "/"))
  }),
  pmax(c(a = 1), 2), pmin(factor(1, ordered = TRUE), factor(1, ordered = TRUE)), sample(5),
  diag(nrow = 2),
  matrix(ncol = 2), cor(cars, method = "k"), var(1:3, use = "complete"), scale(cars, FALSE)[1, ],
  which(c(a = TRUE)), norm(diag(2), "2"), append(1:2, 0, 1),
  aggregate(cars, list(rep(1:2, 25)), sd),
  do.call(matrix, list(1:2)), backsolve(diag(2), 1:2), dgamma(1, 2, scale = 3), kronecker(1:2, 1:2),
  lapply(list(dnorm, dgamma, sd, sample, matrix, ifelse, outer, apply, ts, dist, cor), function(f) {
    formals(f)[names(formals(f)) != "..."]
  }),
  tryCatch(sd(stop(errorCondition("own", class = "mine"))), mine = function(error) "kept")
)

others_code <- list(
  MASS = list(), mgcv = alist(coef(gam(dist ~ s(speed), data = cars))),
  nlme = alist({
    structure <- Initialize(corAR1(0.2), cars)
    coef(structure) <- 1
    coef(structure)
  }),
  lme4 = alist(fixef(lmer(Reaction ~ Days + (1 | Subject), sleepstudy))),
  Matrix = alist(
    as.matrix(crossprod(Diagonal(2)) + solve(Matrix(diag(2)))), diag(Diagonal(2)),
    rowSums(Diagonal(2)), which(Diagonal(2) > 0), drop(Matrix(1:2)), norm(Diagonal(2))
  ),
  spam = alist(
    backsolve(chol(diag.spam(2, 3)), 1:3), forwardsolve(chol(diag.spam(2, 3)), 1:3),
    diag(diag.spam(2)), rowSums(diag.spam(2)), as.matrix(crossprod(diag.spam(2))),
    norm(diag.spam(2))
  ),
  terra = alist(
    values(which.max(c(rast(diag(2)), rast(1 - diag(2))))), values(scale(rast(diag(2)))),
    c(values(app(c(rast(diag(2)), rast(1 - diag(2))), sd)))
  )
)

own_code <- alist(
  {
    k <- cov_matern52(1, 2)
    coef(k) <- c(3, 4)
    all(coef(k) == 3:4)
  },
  {
    a <- matrix(c(2, 1, 1, 3), 2)
    x <- gpu_matrix(a)
    results <- function(x) {
      list(
        backsolve(chol(x), x), forwardsolve(t(chol(x)), x), crossprod(x), tcrossprod(x), solve(x),
        chol2inv(chol(x)), diag(x), rowSums(x), colMeans(x), norm(x, "F"), det(x), x %*% x,
        which(x > 1), which.max(x), kronecker(x, x), cov2cor(x), var(x), exp(x), max(x)
      )
    }
    all.equal(lapply(results(x), as.double), lapply(results(a), as.double))
  }
)

naming_gpugp <- function(code) {
  do.call(
    substitute, list(code, alist(backsolve = gpugp::backsolve, forwardsolve = gpugp::forwardsolve))
  )
}

test_that("attaching gpugp changes nothing for plain values", {
  skip_if_not_installed("callr")
  expected <- answers_after(character(), plain_code)
  expect_false(any(vapply(expected, inherits, NA, "failed")))
  expect_identical(answers_after("gpugp", plain_code), expected)
})

for (package in names(others_code)) {
  test_that(paste("gpugp and", package, "work in either order"), {
    skip_on_cran()
    skip_if_not_installed(package)
    code <- c(others_code[[package]], plain_code)
    expected <- c(answers_after(package, code), rep(list(TRUE), length(own_code)))
    expect_false(any(vapply(expected[seq_along(others_code[[package]])], inherits, NA, "failed")))
    for (order in list(c(package, "gpugp"), c("gpugp", package))) {
      # spam's own generics hide ours, as ?gpu_matrix-base says.
      is_hidden <- identical(order, c("gpugp", "spam"))
      own <- if (is_hidden) lapply(own_code, naming_gpugp) else own_code
      expect_equal(answers_after(order, c(code, own)), expected, label = toString(order))
    }
  })
}

test_that("dist() keeps its gradient once sf is loaded", {
  skip_if_not_installed("sf")
  loadNamespace("sf")
  x <- rbind(c(0, 0), c(1, 0), c(3, 4))
  for (f in c(function(p) sum(dist(p)), function(p) sum(exp(-dist(p))[-1] * 1:2))) {
    expect_equal(c(gpu_gradient(f, x)$gradient), numDeriv::grad(function(p) f(matrix(p, 3)), c(x)))
  }
})

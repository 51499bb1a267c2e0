# Every reverse rule, as an expression in these variables:
#
#   x, y  m x n, with cells from 0.2 to 0.8      v  a vector of m such numbers, on the host
#   a     m x m, well conditioned, of any view   u  one of n
#   k     m x m, symmetric positive definite     s  one number
#
# `m` and `n` are at least 3, or at least 1 in the first table. Those marked by sampled() also run
# on an OpenCL device that is not a GPU, where each kernel takes long to build.
sampled <- identity

rules_of_any_shape <- alist(
  x + y, x - y, x * y, x / y, x^y, x^2, -x, +x, (10 * x) %% y, s - x, v * x, x / v, s^x, x^s,
  sampled((x * v + s) / y^s), a * t(a), a + s, a * s, exp(a), a^2 - a * v, v + s, v * v[1],
  abs(x - 0.5), sqrt(x), exp(x), expm1(x), log(x), log(x, s), log(x, 3), log2(x), log10(x),
  log1p(x), cos(x), sin(x), tan(x), cospi(x), sinpi(x), tanpi(x / 2), acos(x), asin(x), atan(x),
  cosh(x), sinh(x), tanh(x), acosh(1 + x), asinh(x), atanh(x), gamma(x), lgamma(x), digamma(x),
  trigamma(x), trigamma(-x), cumsum(x), cumprod(x), cummax(x), cummin(x),
  x * floor(5 * y) + ceiling(5 * x) * sign(y - 0.5) + trunc(5 * x) + round(y, 1) + signif(x, 1),
  x * (x > y) + y * (x <= 0.5 | y >= 0.6) + x * (!(x < 0.4 & y != 0)) + (x == y) + x %/% y,
  ifelse(x > y, x^2, y), ifelse(x > 0.5, s, v), ifelse(v > 0.5, x, s), gpu_ifelse(x > y, x, s),
  pmax(x, y, s), pmin(x, 0.5), pmax(0.5, x), pmin(v, s), sweep(x, 2, u, "/"), sweep(x, 1, v),
  sum(x), sum(a, v, 1), prod(x + 0.5), min(x), max(x, s), range(x), mean(x), mean(a),
  rowSums(x), colSums(a), rowMeans(a), colMeans(x), median(x), quantile(x, c(0.1, 0.7)),
  t(x), t(v), diag(a), diag(x), diag(v, m), `diag<-`(a, v), `diag<-`(x, s), drop(x), c(x, s, v),
  append(1:2, x, 1), array(v, c(m, 2)), rep(v, 2), rev(v), sort(v), as.vector(x), as.numeric(a),
  as.matrix(a), rep(x, each = 2), sort(x), do.call(c, Map(`^`, v, seq_len(m))),
  do.call(c, lapply(v, exp)), `dim<-`(x, c(n, m)), `names<-`(v, seq_len(m)),
  `dimnames<-`(x, list(seq_len(m), NULL)), matrix(x, n), matrix(v, n, m, byrow = TRUE),
  cbind(x, v, a, s), rbind(u, x, y), cbind(v, 1, s), tail(x, 1), x[], x[1, ], x[[1]], x[[m, n]],
  subset(x, seq_len(m) != 2, -2), subset(v, seq_along(v) != 2),
  outer(v, u), outer(x[, 1, drop = FALSE], u, "^"), v %o% u, kronecker(x, t(v)), t(u) %x% x,
  a %*% x, a %*% a, v %*% x, x %*% u, v %*% v, crossprod(x), crossprod(a), crossprod(x, y),
  crossprod(a, v), crossprod(v), tcrossprod(x), tcrossprod(x, y), tcrossprod(v), tcrossprod(v, u),
  chol(k), chol(k + a / 9), gpu_chol(gpu_matrix(k, "symmetric")), chol2inv(a), chol2inv(chol(k)),
  gpu_tri_inverse(gpu_matrix(a, "lower")), gpu_tri_inverse(gpu_matrix(a, "upper")),
  gpu_tri_inverse(gpu_matrix(a, "diagonal")), gpu_matrix(x), gpu_matrix(a, "symmetric"),
  forwardsolve(a, x), forwardsolve(a, v, transpose = TRUE), backsolve(a, v),
  backsolve(a, x, transpose = TRUE), backsolve(a, a, upper.tri = FALSE), solve(a), solve(a, x),
  solve(a, v), sampled(backsolve(chol(k), x, transpose = TRUE)), determinant(a)$modulus, det(a),
  determinant(a, FALSE)$modulus, gpu_dmvnorm(v, s, gpu_chol(gpu_matrix(k, "symmetric"))),
  gpu_check(x, x > 0, "positive"), gpu_compute(gpu_matrix(x) * s),
  gpu_primitive(function(p, q) p * q, function(bar, result, p, q) list(bar * q, bar * p))(x, y),
  dnorm(x, v, s), dnorm(v, x, y, log = TRUE), pnorm(x, s, y), plogis(x, v, s),
  pnorm(30 * x, lower.tail = FALSE, log.p = TRUE), plogis(-90 * x, log.p = TRUE),
  dpois(seq_len(m) - 1, x), dbinom(seq_len(m) - 1, m, x, log = TRUE), dgamma(x, 3 * y, s),
  dgamma(x, v, scale = y, log = TRUE), dt(x, 5 * y), besselK(x, y), besselK(9 * x, 2 * s, TRUE),
  dbeta(x, y, s), pbeta(x, v, s), dcauchy(x, v, s), pcauchy(x, v, s), dchisq(x, y), pchisq(x, s),
  dexp(x, v), pexp(x, y), df(x, y, s), pf(x, v, s), pgamma(x, y, s), dgeom(2, x), pgeom(2, x),
  dlnorm(x, y, s), plnorm(x, v, s), dlogis(x, v, s), dnbinom(2, x, mu = v), pnbinom(2, s, x),
  ppois(1, x), pbinom(1, 3, x), pt(x, y), dunif(x, -y, 1 + s), punif(x, -y, 1 + s), qnorm(x, y, s),
  dweibull(x, y, s), pweibull(x, v, s), qlogis(x, v, s), dt(x, y, s), besselI(x, y), beta(x, v),
  lbeta(s, x), choose(x, 3), lchoose(x + 3, 2),
  norm(x), norm(x, "F"), norm(x, "I"), norm(x, "M"), mahalanobis(t(x), v, k), cov2cor(k),
  apply(x, 1, sum), apply(x, 2, max), apply(x, 1, prod), apply(x, 2, range), apply(x, 1, mean),
  gp_cov(cov_matern52(s, u), x), gp_cov(cov_matern32(s, 1), x, y), gp_cov(cov_gaussian(1, s), v),
  gp_cov(cov_exponential(s, u, fixed = "sigma") + cov_linear(1, u), x[, , drop = FALSE], y),
  gp_cov(cov_matern(1, u, 3 * s) * cov_periodic(s, 2, v[1]) + cov_rational(2, 1, v[m]), x, y),
  gp_cov(`coef<-`(cov_matern52(s, u), value = c(sigma = v[[1]])), x),
  eigen(k, TRUE)$values, eigen(k + a / 9, TRUE, TRUE)$values,
  eigen(k + diag(seq_len(m), m), TRUE)$vectors^2,
  sampled(with(eigen(k, TRUE), vectors %*% (log(values) * t(vectors)))), svd(x)$d, norm(x, "2"),
  with(svd(x), u %*% (sqrt(d) * t(v))), svd(x, 1, 0)$u^2, svd(t(x))$v^2, qr.Q(qr(x)), qr.R(qr(x)),
  qr.solve(a, x), solve(qr(a), v), solve(qr(a)), qr.X(qr(a)), diag(qr(a)$qr),
  gp_cov(cov_spherical(s, 2) + cov_gaussian(1, v[1]), v),
  gpu_dist(x), gpu_dist(x, y), coef(cov_gaussian(s, u) * cov_matern32(v[1], s))
)

by_level <- matrix(c(2, 1, 1, 2), 2, dimnames = list(c("p", "q"), NULL))
three_rows <- data.frame(f = c("p", "q", "p"))
two_areas <- matrix(c(0, 1, 1, 0), 2, dimnames = list(c("p", "q"), c("p", "q")))

rules_of_wide_shapes <- alist(
  sampled(x[c(2, 1, 2, 2), c(3, 3, 1)]), x[-1, -2], a[2:3, ], x[c(1, 1, 5)], x[x > 0.5],
  x[cbind(c(1, 1, 3), c(2, 2, 1))], v[c(3, 3, 1)], head(x, 2), a[upper.tri(a)], a[lower.tri(a)],
  sampled(`[<-`(x, c(1, 3, 1), 2:3, value = y[1:3, 1:2])), `[<-`(a, 2, , value = v),
  `[<-`(x, c(2, 5, 2), value = v[1:3]), `[<-`(x, x > 0.5, value = s), `[[<-`(x, 2, 3, value = s),
  `[<-`(v, c(1, 1), value = u[1:2]), replace(a, cbind(1:2, 2:3), s), diff(x), diff(v, 2),
  x * v[1:3][seq_len(if (m %% 3 == 0) 3 else 1)], backsolve(a, x, k = 2), chol2inv(a, 2),
  sd(x), var(v), var(x), cov(x, y), cor(x), cor(x, v), scale(x), scale(x, u, FALSE),
  apply(x, 2, sd), apply(x, 1, var), apply(x, 2, median), apply(x, 1, min),
  sum(replace(x, 2, NA) * y, na.rm = TRUE), colMeans(replace(x, 2, NA), na.rm = TRUE),
  max(replace(x, 2, NA), na.rm = TRUE), prod(replace(x + 0.5, 2, 0)), x - gpu_constant(1),
  dist(x), exp(-as.matrix(dist(x)) / s), apply(x, 1, function(row) row / sum(row)),
  sum(matrix(c(1, NA, 2:(m * n - 1)), m) %*% u, na.rm = TRUE),
  gp_loglik(x, v, cov_matern52(s, u), y[[1]], known_sd = y[, 2]),
  gp_loglik(x, v, cov_exponential(1, s) * cov_gaussian(u[1], 2), 0.3, known_sd = u[2]),
  gp_loglik(x, v, cov_matern32(1, 1), s, trend = y[, 1:2]),
  gp_loglik(x, v, cov_matern32(1, 1), s, trend = y[, 1:2], reml = TRUE),
  gp_loglik(
    seq_len(m), v, cov_matern32(s, 2), u[1],
    known_sd = u[2], method = "vecchia", neighbours = 2
  ),
  qr.coef(qr(x[, 1:2]), y), qr.fitted(qr(x[, 1:2]), v), qr.resid(qr(x[, c(1, 1, 2)]), y),
  qr.coef(qr(x[, c(1, 1, 2)]), v)[-2], qr.qy(qr(diag(m) + 1), v), qr.qty(qr(diag(m) + 1), x),
  gp_cov(cov_matern32(s, u[1:2], rotate = TRUE, angle = v[1]), x[, 1:2]),
  gp_cov(cov_group(s), c(1, 2, 1)), gp_cov(cov_ar1(s, v[1]), c(1, 2, 5)),
  gp_cov(cov_car(two_areas, s, v[1], "f") + cov_bym2(two_areas, v[2], v[3], "f"), three_rows),
  gp_cov(cov_known(two_areas + diag(2, 2), s, "f"), three_rows),
  gp_cov(cov_custom(function(r) exp(-r^2), sigma = s, lengthscale = u), x),
  gp_cov(`coef<-`(cov_levels("f", value = by_level), value = v[1:3]), three_rows),
  sampled(tcrossprod(forwardsolve(a, cbind(x, y, x^2, y^2, a, k)) / s)),
  crossprod(2 * t(s * backsolve(a, cbind(x, a, k), transpose = TRUE))),
  with(list(w = backsolve(a, cbind(k, a, v)) * s), w %*% c(v, s, v^2) + sum(w^2)),
  crossprod(t(forwardsolve(a, cbind(k, a), transpose = TRUE)), rbind(x, y)),
  tcrossprod(forwardsolve(a, cbind(k, a)), t(rbind(x, y))), crossprod(backsolve(a, cbind(k, a))),
  na.omit(x), na.exclude(x), withr::with_seed(1, sample(v))
)

# Out of the package's namespace, whose functions get no scope.
cube <- local(function(x, y) array(c(x, y), c(dim(x), 2), list(NULL, NULL, c("one", "two"))))
groups_of <- function(v) rep_len(c("q", "p"), length(v))

# These need a scope, or an array.
rules_on_host <- alist(
  c(1, v, NULL, s), c(a = 1, b = v)[c("b2", "a")], sum(1, v, s), max(0.5, v), min(0.5, x, s),
  prod(2, v), range(0.5, v, Inf, finite = TRUE), sum(NA, v, s, na.rm = TRUE), cbind(1, v, s),
  rbind(NULL, 1:n, u), do.call("c", c(list(1), v)), unlist(list(1, a = list(v, NULL, b = s), x)),
  unlist(list(1, v), recursive = FALSE), unlist(append(list(1), v)), `length<-`(v, 2),
  unique(c(v, v)), rep_len(v, 7), rep.int(v, 2), toeplitz(v), embed(v, 2), embed(x, 2),
  sapply(v, function(own) c(own, s)), sapply(1:2, function(k) x^k, simplify = "array"),
  vapply(u, function(own) v * own, double(m)), mapply(function(a, b) a^b, v, s),
  unlist(sapply(1:2, function(k) v[1:k])), replicate(2, v * s), simplify2array(list(x, y)),
  tapply(v, groups_of(v), prod), tapply(1:m, groups_of(v), function(k) sum(k * s)),
  tapply(v, list(groups_of(v), 1:m), identity, default = 0), c(by(v, groups_of(v), max)),
  unlist(tapply(v, groups_of(v), function(own) own * s, simplify = FALSE)),
  c(by(data.frame(k = 1:m), groups_of(v), function(own) sum(own$k) * s)), ave(v, groups_of(v)),
  ave(1:m, groups_of(v), FUN = function(k) cumsum(k * s)), unsplit(split(v, 1:m %% 2), 1:m %% 2),
  Reduce(function(a, b) a * s + b, v, 1, accumulate = TRUE), replace(double(m), 2, s),
  outer(1:2, v, function(a, b) b^a), outer(x, u), outer(1:2, 1:3, function(a, b) a + b * s),
  apply(diag(2), 1, function(row) row * s), apply(cube(x, y), c(1, 3), prod), aperm(cube(x, y)),
  cube(x, y)[2, , "two"] * cube(y, x)[, 1, , drop = FALSE][1], rowSums(cube(x, y), dims = 2),
  colMeans(cube(x, y)), rowMeans(cube(x, y)), sweep(cube(x, y), 2, u, "/"), proportions(x, 2),
  marginSums(cube(x, y), 3), rowsum(x, groups_of(v)), rowsum(v, groups_of(v), reorder = FALSE),
  rowsum(c(v, NA), c(groups_of(v), "p"), na.rm = TRUE), with(data.frame(v, w = s), v * w),
  stats::filter(c(v, x), u)[2:9], stats::filter(x, u[1:2], sides = 1)[-1, ],
  stats::filter(v, u[1:2], circular = TRUE), stats::filter(x, u, "recursive", init = y[1:n, ]),
  stats::filter(1:5, s, "r"), convolve(x[1:3], u[1:3]), convolve(x[1:3], u[1:3], FALSE),
  convolve(v, u, type = "open"), convolve(v, u, FALSE, "open"), convolve(c(x), u, type = "filter"),
  approx(v, y[, 1], c(0, s, 1), rule = 2)$y, unlist(approx(c(1, 1, 3), u[1:3], n = 4, ties = mean)),
  approx(1:m, v, c(0, 1.5, 2), "constant", yleft = s, f = 0.3)$y, sapply(1 + u, approxfun(1:m, v)),
  sapply(2 * u, splinefun(1:m, v, "natural")), spline(1:m, v, 5)$y, seq(s, v[1], length.out = 3),
  seq(s, by = v[1], length.out = 3), seq(to = s, by = v[1], length.out = 3), seq(0, 1, s / 3), s:3,
  s * diag(2 + s), spline(v)$y, sapply(u, stepfun(0.5, v[1:2])), na.omit(rbind(x, NA)),
  atan2(x - 0.5, y - 0.5), dmultinom(1:m, prob = v), qt(v, 3 * s), qgamma(x, s, v),
  unlist(relist(c(x), list(a = 0, b = matrix(0, 2, 2)))), structure(v, dim = c(1, m)),
  `attr<-`(v, "dim", c(1, m)), weighted.mean(1:m, v), lm.fit(x[, 1:2], v)$residuals,
  lm.wfit(x[, 1:2], v, y[, 1])$coefficients, binomial()$dev.resids(y, x, s),
  binomial()$linkfun(v), binomial("cloglog")$linkinv(v), poisson()$dev.resids(1:m, v, 1),
  binomial()$mu.eta(v), eigen(a + diag(1:m))$values, eigen(a + diag(1:m))$vectors^2,
  stats::sd(v), base::rowSums(base::matrix(x, n)), base::ifelse(v > 0.5, s, v), base::pmax(0.5, x),
  integrate(function(t, rate) t^s * exp(-rate * t), v[1], Inf, rate = u[1], rel.tol = 1e-12)$value,
  integrate(function(t) abs(t - s)^3, 1, -v[1], rel.tol = 1e-12)$value, integrate(exp, 0, s)$value,
  uniroot(function(t, w) t^3 + w * t - s, c(0, 2), w = v[1], tol = 1e-15)$root
)

rule_variables <- function(m, n, view) {
  cells <- function(count) stats::runif(count, 0.2, 0.8)
  square <- function() matrix(stats::runif(m * m, -1, 1), m) / (2 * m)
  k <- square()
  list(
    x = matrix(cells(m * n), m), y = matrix(cells(m * n), m), a = square() + diag(1, m),
    k = k + t(k) + diag(2, m), v = cells(m), u = cells(n), s = cells(1)
  )
}

# A case's random numbers depend on that case alone, and not on which others ran before it.
local_rule_seed <- function(..., frame = parent.frame()) {
  codes <- utf8ToInt(deparse1(list(...)))
  withr::local_seed(sum(codes * seq_along(codes)), frame)
}

# Holds a weighted sum of the rule's result, and its derivative by each variable along a random
# direction, to those of the same expression on plain values on the host. Variables `on_device` go
# there, and one that is `constant` is not tracked.
expect_rule <- function(rule, m, n, view = "full", on_device = c("x", "y", "a", "k"),
                        constant = NULL) {
  force(view)
  force(on_device)
  local_rule_seed(rule, m, n, view, constant)
  values <- rule_variables(m, n, view)
  values <- values[intersect(names(values), all.vars(rule))]
  result_at <- eval(bquote(function(values) with(c(values, m = m, n = n), .(rule))))
  viewed <- function(values) {
    if (!is.null(values$a)) values$a <- seen_as(values$a, if ("a" %in% on_device) view else "full")
    values
  }
  plain_at <- function(values) {
    local_device("cpu")
    as.double(result_at(viewed(values)))
  }
  expected <- plain_at(values)
  weights <- stats::rnorm(length(expected))
  placed <- Map(function(value, name) {
    if (name %in% on_device) gpu_matrix(value, if (name == "a") view else "full") else value
  }, values, names(values))
  tracked <- if (length(values) > 1) setdiff(names(values), constant) else names(values)
  found <- gpu_gradient(
    function(p) sum(result_at(c(p, placed[!names(placed) %in% tracked])) * weights), placed[tracked]
  )
  terms <- expected * weights
  errors <- c(value = abs(found$value - sum(terms)) / sum(abs(terms), 1e-9))
  for (name in tracked) {
    direction <- stats::rnorm(length(values[[name]]))
    moved <- function(step) plain_at(`[[<-`(values, name, values[[name]] + step * direction))
    slopes_over <- function(step) (moved(step) - moved(-step)) / (2 * step) * weights
    slopes <- slopes_over(1e-7)
    gradient <- found$gradient[[name]]
    has_form <- identical(dim(gradient), dim(placed[[name]])) &&
      is_gpu_matrix(gradient) == is_gpu_matrix(placed[[name]])
    # The differences are no better than the rounding of the values allows.
    scale <- sum(abs(slopes)) + sum(abs(terms)) / 100 + 1e-9
    error_from <- function(slopes) abs(sum(as.double(gradient) * direction) - sum(slopes)) / scale
    error <- error_from(slopes)
    # Where the result bends sharply, as nearly equal eigenvalues do, the differences are off by a
    # multiple of the step's square. Richardson's extrapolation removes that.
    if (isTRUE(error > 1e-6)) error <- error_from((4 * slopes_over(5e-8) - slopes) / 3)
    errors[[name]] <- if (has_form) error else Inf
  }
  wrong <- !(errors <= ifelse(names(errors) == "value", 1e-11, 2e-6)) | is.na(errors)
  expect(!any(wrong), sprintf(
    "%s, %d x %d, view %s, with %s on the device: %s", deparse1(rule), m, n, view,
    toString(on_device), toString(paste(names(errors), "is off by", signif(errors, 2))[wrong])
  ))
}

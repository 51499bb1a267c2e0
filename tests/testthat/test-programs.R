# Programs in plain base R, which know nothing of the device.

test_program <- function(description, code) {
  eval.parent(substitute(test_on_devices(description, code, breadth_devices())))
}

uniform <- function(rows, cols) matrix(runif(rows * cols), rows)

squared_distances <- function(a, b = a) {
  pmax(outer(rowSums(a^2), rowSums(b^2), "+") - 2 * tcrossprod(a, b), 0)
}

rbf <- function(a, b = a, scale = 1) exp(-squared_distances(a / scale, b / scale) / 2)

test_program("Laplace's approximation for classification", {
  x <- uniform(30, 2)
  expect_program(function(p, x, y) {
    k <- exp(2 * p$log_sigma) * rbf(x, scale = exp(p$log_scale))
    f <- rep(0, length(y))
    for (step in 1:8) {
      chance <- plogis(f)
      w <- sqrt(chance * (1 - chance))
      r <- chol(diag(length(y)) + (w %o% w) * k)
      b <- w^2 * f + y - chance
      a <- b - w * backsolve(r, forwardsolve(t(r), w * drop(k %*% b)))
      f <- drop(k %*% a)
    }
    list(sum(dbinom(y, 1, plogis(f), log = TRUE)) - sum(a * f) / 2 - sum(log(diag(r))), f)
  }, x, rbinom(30, 1, x[, 1]), par = list(log_sigma = 0.3, log_scale = -1))
})

test_program("a sparse bound, by its inducing points", {
  x <- uniform(60, 2)
  expect_program(function(p, x, y) {
    n <- nrow(x)
    l <- t(chol(rbf(p$z, scale = p$scale) + diag(1e-4, nrow(p$z))))
    a <- forwardsolve(l, rbf(p$z, x, p$scale)) / p$noise
    b <- diag(nrow(a)) + a %*% t(a)
    projected <- forwardsolve(t(chol(b)), a %*% y) / p$noise
    -n * log(p$noise) - determinant(b)$modulus[[1]] / 2 - sum(y^2) / (2 * p$noise^2) +
      sum(projected^2) / 2 - n / (2 * p$noise^2) + sum(a^2) / 2
  }, x, sin(5 * x[, 1]), par = list(z = uniform(6, 2), scale = 0.3, noise = 0.4))
})

test_program("a process on a grid, by Kronecker's product", {
  expect_program(function(p, rows, cols, y) {
    k1 <- exp(-as.matrix(dist(rows)) / p$scales[1])
    k2 <- rbf(cols, scale = p$scales[2])
    e1 <- eigen(k1, symmetric = TRUE)
    e2 <- eigen(k2, symmetric = TRUE)
    spectrum <- outer(e1$values, e2$values) + p$noise
    turned <- crossprod(e1$vectors, y) %*% e2$vectors
    whole <- kronecker(k2, k1) + p$noise * diag(length(y))
    list(sum(log(spectrum)) + sum(turned^2 / spectrum), matrix(solve(whole, c(y)), nrow(y)))
  }, uniform(7, 1), uniform(5, 2), uniform(7, 5), par = list(scales = c(0.5, 0.3), noise = 0.1))
})

test_program("kernel principal components", {
  expect_program(function(p, x) {
    k <- rbf(scale(x), scale = p$width)
    centred <- sweep(sweep(k, 1, rowMeans(k)), 2, colMeans(k)) + mean(k)
    parts <- eigen(centred, symmetric = TRUE)
    scores <- parts$vectors[, 1:3] %*% diag(sqrt(parts$values[1:3]))
    shares <- cumsum(parts$values) / sum(parts$values)
    list(shares[3] + sum(scores^4), abs(scores), which(shares > 0.9)[1], apply(scores, 2, sd))
  }, uniform(25, 3), par = list(width = 1.5))
})

test_program("REML for a genomic relationship matrix", {
  markers <- matrix(rbinom(30 * 50, 2, 0.3), 30)
  expect_program(function(p, markers, design, y) {
    frequency <- colMeans(markers) / 2
    z <- sweep(markers, 2, 2 * frequency)
    g <- tcrossprod(z) / (2 * sum(frequency * (1 - frequency)))
    v <- p$variances[1] * g + p$variances[2] * diag(nrow(g))
    vi <- solve(v)
    information <- t(design) %*% vi %*% design
    projector <- vi - vi %*% design %*% solve(information, t(design) %*% vi)
    list(
      as.numeric(determinant(v)$modulus + log(det(information)) + t(y) %*% projector %*% y),
      p$variances[1] * g %*% projector %*% y, mean(g[upper.tri(g)]), cov2cor(v)
    )
  }, markers, cbind(1, rnorm(30)), rnorm(30), par = list(variances = c(0.6, 0.4)))
})

test_program("ridge regression by the SVD, with generalised cross-validation", {
  expect_program(function(p, x, y) {
    s <- svd(sweep(scale(x), 2, p$weights, "*"))
    shrinkage <- s$d^2 / (s$d^2 + p$lambda)
    uy <- drop(crossprod(s$u, y))
    fitted <- s$u %*% (shrinkage * uy)
    path <- sapply(c(0.1, 1), function(l) drop(gpu_constant(s$v %*% (s$d / (s$d^2 + l) * uy))))
    list(mean((y - fitted)^2) / (1 - sum(shrinkage) / length(y))^2, path, rowSums(s$u^2))
  }, uniform(25, 4), rnorm(25), par = list(lambda = 2, weights = 1:4 / 2))
})

test_program("a deep kernel", {
  par <- list(w1 = uniform(3, 5) - 0.5, b1 = rnorm(5), w2 = uniform(5, 2), log_noise = -1)
  expect_program(function(p, x, y) {
    hidden <- tanh(x %*% p$w1 + matrix(p$b1, nrow(x), 5, byrow = TRUE))
    k <- rbf(ifelse(hidden > 0, hidden, 0.1 * hidden) %*% p$w2)
    diag(k) <- diag(k) + exp(2 * p$log_noise)
    r <- chol(k)
    sum(log(diag(r))) + drop(y %*% chol2inv(r) %*% y) / 2 + norm(p$w1, "F")^2
  }, uniform(20, 3), rnorm(20), par = par)
})

test_program("expected improvement, by the candidates", {
  x <- uniform(12, 2)
  expect_program(function(p, x, y) {
    ki <- solve(rbf(x, scale = 0.3) + 1e-3 * diag(nrow(x)))
    cross <- rbf(p$candidates, x, 0.3)
    mu <- cross %*% ki %*% y
    sigma <- sqrt(pmax(1 - rowSums((cross %*% ki) * cross), 1e-12))
    z <- (min(y) - mu) / sigma
    gain <- (min(y) - mu) * pnorm(z) + sigma * dnorm(z)
    list(max(gain), gain, p$candidates[which.max(gain), ], order(gain, decreasing = TRUE)[1:3])
  }, x, cos(4 * x[, 1]) + x[, 2], par = list(candidates = uniform(15, 2)))
})

test_program("a Student-t process with a Matern covariance of any smoothness", {
  expect_program(function(p, x, y) {
    d <- sqrt(2 * p$nu) * as.matrix(dist(x)) / p$range
    k <- ifelse(d > 0, 2^(1 - p$nu) / gamma(p$nu) * d^p$nu * besselK(d + (d == 0), p$nu), 1.05)
    n <- length(y)
    lgamma((p$df + n) / 2) - lgamma(p$df / 2) - n / 2 * log(p$df * pi) - log(det(k)) / 2 -
      (p$df + n) / 2 * log1p(mahalanobis(y, rep(0, n), k) / p$df) + dgamma(p$df, 2, 0.1, log = TRUE)
  }, uniform(15, 2), rnorm(15), par = list(nu = 1.3, range = 0.4, df = 5))
})

test_program("Poisson regression by reweighted least squares", {
  expect_program(function(p, x, y) {
    design <- cbind(1, x^p$power)
    eta <- log(y + 0.5)
    for (step in 1:6) {
      mu <- exp(eta)
      decomposition <- qr(design * sqrt(mu))
      beta <- qr.coef(decomposition, sqrt(mu) * (eta + (y - mu) / mu))
      eta <- as.vector(design %*% beta)
    }
    errors <- sqrt(diag(chol2inv(qr.R(decomposition))))
    list(sum(dpois(y, exp(eta), log = TRUE)), beta, errors, rowSums(qr.Q(decomposition)^2))
  }, uniform(30, 2), rpois(30, 4), par = list(power = 1.5))
})

test_program("ordinary kriging", {
  expect_program(function(p, sites, targets, z) {
    n <- nrow(sites)
    h <- as.matrix(dist(rbind(sites, targets))) / p$range
    semivariance <- p$sill * ifelse(h < 1, 1.5 * h - 0.5 * h^3, 1)
    system <- rbind(cbind(semivariance[1:n, 1:n], 1), c(rep(1, n), 0))
    right <- rbind(semivariance[1:n, -(1:n)], 1)
    weights <- solve(system, right)
    predictions <- crossprod(weights[1:n, ], z)
    list(sum(predictions^2) + mean(colSums(weights * right)), predictions, median(predictions))
  }, uniform(14, 2), uniform(5, 2), rnorm(14), par = list(range = 0.7, sill = 2))
})

test_program("a Kalman filter", {
  par <- list(move = matrix(c(0.8, 0.1, -0.2, 0.7), 2), log_variances = c(-1, -2))
  expect_program(function(p, loadings, y) {
    state <- matrix(0, 2, 1)
    spread <- diag(2)
    total <- 0
    for (i in seq_len(nrow(y))) {
      state <- p$move %*% state
      spread <- p$move %*% spread %*% t(p$move) + diag(exp(p$log_variances))
      surprise <- y[i, ] - loadings %*% state
      s <- loadings %*% tcrossprod(spread, loadings) + diag(0.2, 3)
      gain <- t(solve(s, loadings %*% spread))
      state <- state + gain %*% surprise
      spread <- spread - gain %*% s %*% t(gain)
      total <- total + log(det(s)) + sum(surprise * solve(s, surprise))
    }
    list(total, state, spread)
  }, uniform(3, 2), uniform(6, 3), par = par)
})

test_program("a mixture of normals", {
  expect_program(function(p, x) {
    shares <- exp(p$logits) / sum(exp(p$logits))
    logs <- do.call(cbind, lapply(1:3, function(k) {
      log(shares[k]) - mahalanobis(x, p$centres[k, ], cov(x) * p$spread) / 2
    }))
    top <- apply(logs, 1, max)
    totals <- top + log(rowSums(exp(logs - top)))
    list(sum(totals), exp(logs - totals), apply(logs, 1, which.max))
  }, uniform(20, 2), par = list(logits = rnorm(3), centres = uniform(3, 2), spread = 0.5))
})

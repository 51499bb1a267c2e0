n <- 40
x <- sort(runif(n, 0, 10))
w <- rnorm(n)
y <- rpois(n, 3)
b <- rbinom(n, 1, 0.5)
site <- sample(c("north", "south", "east"), n, replace = TRUE)
herd <- matrix(rpois(24, 8) + 1, 6, 4, dimnames = list(age = 1:6, year = 2001:2004))
coords <- cbind(runif(n), runif(n))

list(
  lee_carter = list(c(seq(1.8, 2.3, 0.1), 0.2, 0.1, 0.3, 0.1, 0.2, 0.3, -0.1, 0.1), function(p) {
    loadings <- c(p[7:11], 1 - sum(p[7:11]))
    index <- scale(c(p[12:14], 0), scale = FALSE)
    -sum(dpois(herd, exp(p[1:6] + loadings %*% t(index)), log = TRUE))
  }),
  catch_at_age = list(c(0.3, 3, 1, 4), function(p) {
    fishing <- p[1] / (1 + exp(-(seq_len(nrow(herd)) - p[2]) / p[3]))
    numbers <- herd * NA
    numbers[1, ] <- exp(p[4])
    numbers[-1, 1] <- exp(p[4] - cumsum(0.2 + fishing[-6]))
    for (year in 2:ncol(herd)) numbers[-1, year] <- (numbers[, year - 1] * exp(-0.2 - fishing))[-6]
    caught <- numbers * fishing / (fishing + 0.2) * -expm1(-fishing - 0.2)
    sum((log(herd) - log(caught))^2)
  }),
  chain_ladder = list(c(1.5, 4, 20), function(p) {
    growth <- pweibull(col(herd), p[1], p[2]) - pweibull(col(herd) - 1, p[1], p[2])
    seen <- row(herd) + col(herd) <= 7
    -sum((herd * log(p[3] * growth) - p[3] * growth)[seen])
  }),
  panjer = list(c(2, 0.4), function(p) {
    severity <- dgeom(0:11, p[2])
    total <- exp(-p[1])
    for (s in 1:12) total <- append(total, p[1] / s * sum((1:s) * severity[1:s] * rev(total)))
    -sum(log(total[y + 1]))
  }),
  threshold_excess = list(list(size = 2, shape = 0.1), function(p) {
    excess <- x[x > 3] - 3
    with(p, length(excess) * log(size) + (1 + 1 / shape) * sum(log1p(shape * excess / size)))
  }),
  aftershocks = list(c(0.5, 0.2, 0.1, 1.3), function(p) {
    lags <- outer(x, x, "-")
    lags[upper.tri(lags, diag = TRUE)] <- NA
    rates <- p[1] + rowSums(p[2] / (lags + p[3])^p[4], na.rm = TRUE)
    10 * p[1] + sum(p[2] * (p[3]^(1 - p[4]) - (10 - x + p[3])^(1 - p[4])) / (p[4] - 1)) -
      sum(log(rates))
  }),
  spatial_capture = list(c(-1, 0.2, 3), function(p) {
    mask <- as.matrix(expand.grid(1:4 / 5, 1:4 / 5))
    apart <- as.matrix(dist(rbind(mask, coords[1:5, ])))[1:16, -(1:16)]
    chance <- plogis(p[1]) * exp(-apart^2 / 2 / p[2]^2)
    each <- numeric(0)
    for (i in 1:3) {
      each[i] <- mean(apply(t(t(chance)^b[i + 0:4] * t(1 - chance)^(1 - b[i + 0:4])), 1, prod))
    }
    p[3] * mean(1 - apply(1 - chance, 1, prod)) - sum(log(p[3] * each))
  }),
  matern_field = list(c(1, 0.2, 1.2, 0.3), function(p) {
    u <- as.matrix(dist(coords)) / p[2]
    k <- p[1] * 2^(1 - p[3]) / gamma(p[3]) * u^p[3] * besselK(u, p[3])
    k[u == 0] <- p[1] + p[4]
    inverse <- chol2inv(chol(k))
    level <- sum(inverse %*% w) / sum(inverse)
    c(determinant(k)$modulus + t(w - level) %*% inverse %*% (w - level))
  }),
  step_selection = list(c(2, 0.4, 0.3), function(p) {
    own <- data.frame(
      score = p[3] * w + dgamma(x, p[1], p[2], log = TRUE), set = rep(1:8, 5), used = 1:n <= 8
    )
    -sum(sapply(split(own, own$set), function(s) s$score[s$used] - log(sum(exp(s$score)))))
  }),
  site_effects = list(c(north = 1, south = 1.2, east = 0.9, slope = 0.1), function(p) {
    mu <- exp(p[site] + p["slope"] * w)
    sum(aggregate(mu - y * log(mu), list(site), sum)$x)
  }),
  laplace_effects = list(c(1, 0.5), function(p) {
    total <- 0
    for (own in unique(site)) {
      k <- y[site == own]
      u <- 0
      while (TRUE) {
        curvature <- length(k) * exp(p[1] + u) + 1 / p[2]^2
        step <- (sum(k - exp(p[1] + u)) - u / p[2]^2) / curvature
        u <- u + step
        if (abs(step) < 1e-13) break
      }
      total <- total - sum(dpois(k, exp(p[1] + u), log = TRUE)) - dnorm(u, 0, p[2], log = TRUE) +
        log(curvature) / 2
    }
    total
  }),
  engine_replacement = list(c(3, 0.4), function(p) {
    value <- rep(0, 10)
    for (round in 1:30) {
      choices <- cbind(
        keep = -p[2] * 0:9 + 0.8 * value[c(2:10, 10)], replace = -p[1] + 0.8 * value[1]
      )
      value <- log(rowSums(exp(choices)))
    }
    -sum(dbinom(b, 1, exp(choices[, "replace"] - value)[ceiling(x)], log = TRUE))
  }),
  demand_moments = list(c(0.5, 0.2), function(p) {
    moments <- cbind(1, w, x) * as.vector(y - exp(cbind(1, w) %*% p))
    average <- colMeans(moments)
    drop(average %*% solve(cov(moments), average))
  }),
  quantile_loss = list(c(2.5, 0.3), function(p) {
    e <- y - p[1] - p[2] * w
    sum(e * (0.7 - (e < 0))) + mad(e) + IQR(e)
  }),
  twin_study = list(c(0.6, 0.3, 0.5), function(p) {
    pairs <- matrix(w, ncol = 2)
    loss <- function(kin, rows) {
      s <- kronecker(matrix(c(1, kin, kin, 1), 2), p[1]^2) + p[2]^2 + diag(p[3]^2, 2)
      length(rows) * log(det(s)) + sum(diag(solve(s, crossprod(pairs[rows, ]))))
    }
    sum(mapply(loss, c(1, 0.5), list(1:10, 11:20)))
  }),
  polychoric = list(c(0.3, -0.2, 0.4), function(p) {
    slice <- function(z) dnorm(z) * pnorm((p[3] - p[1] * z) / sqrt(1 - p[1]^2))
    both <- integrate(slice, -Inf, p[2], rel.tol = 1e-11)$value
    cells <- c(both, pnorm(p[2:3]) - both)
    -sum(c(12, 5, 9, 14) * log(c(cells, 1 - sum(cells))))
  }),
  neural_network = list(list(a = matrix(-2:3 / 7, 2), bias = 1:-1 / 9, out = 3:5 / 9), function(p) {
    hidden <- pmax(sweep(coords %*% p$a, 2, p$bias, "+"), 0)
    -mean(dbinom(b, 1, 1 / (1 + exp(-hidden %*% p$out)), log = TRUE)) + 0.01 * sum(unlist(p)^2)
  }),
  spike_train = list(c(0.8, 0.3, -0.2, 0.1), function(p) {
    drive <- filter(w, p[-1], sides = 1)
    rate <- exp(p[1] + na.omit(drive))
    sum(rate - tail(y, length(rate)) * log(rate))
  }),
  serology = list(c(0.1, 0.2, 0.9), function(p) {
    force_at <- stepfun(4, p[1:2])
    exposure <- sapply(x, function(age) sum(force_at(seq(0.25, age + 0.25, 0.5))) / 2)
    -sum(dbinom(b, 1, p[3] * (1 - exp(-exposure)), log = TRUE))
  }),
  fatigue = list(c(3, 0.8), function(p) {
    z <- (sqrt(x / p[1]) - sqrt(p[1] / x)) / p[2]
    each <- dnorm(z, log = TRUE) + log((sqrt(x / p[1]) + sqrt(p[1] / x)) / (2 * p[2] * x))
    each[!is.finite(each)] <- -1e6
    result <- try(-sum(each), silent = TRUE)
    if (inherits(result, "try-error") || is.na(result)) 1e10 else unname(result)
  })
)

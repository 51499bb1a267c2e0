# Forty more, from other fields and in other habits of writing. Each is a start and a function.

n <- 50
d <- data.frame(x = rnorm(n), z = runif(n), g = gl(5, 10), time = rexp(n) + 0.05)
d$y <- 1 + 0.5 * d$x + rnorm(n)
d$k <- rpois(n, exp(0.3 + 0.4 * d$x))
d$event <- rbinom(n, 1, 0.6)
design <- model.matrix(~ x + z, d)
returns <- diff(log(EuStockMarkets[1:41, 1:2])) * 100
ring <- matrix(0, n, n)
ring[abs(row(ring) - col(ring)) == 1] <- 0.5

unpack <- function(p) list(mean = p[1:2], sd = exp(p[3:4]), rho = tanh(p[5]))
log_sum_exp <- function(v) max(v) + log(sum(exp(v - max(v))))
runge_kutta <- function(rates, state, times, ...) {
  path <- matrix(nrow = length(times), ncol = length(state))
  path[1, ] <- state
  for (i in seq_along(times)[-1]) {
    h <- times[i] - times[i - 1]
    a <- rates(state, ...)
    b <- rates(state + h / 2 * a, ...)
    state <- state + h * b
    path[i, ] <- state
  }
  path
}

list(
  heckman = list(c(0.2, 0.1, 1, 0.4, 1.1, 0.3), function(p) {
    select <- p[1] + p[2] * d$z
    e <- (d$y - p[3] - p[4] * d$x) / p[5]
    each <- numeric(n)
    seen <- d$event == 1
    each[!seen] <- pnorm(-select[!seen], log.p = TRUE)
    each[seen] <- (pnorm((select + p[6] * e) / sqrt(1 - p[6]^2), log.p = TRUE) +
      dnorm(e, log = TRUE) - log(p[5]))[seen]
    -sum(each)
  }),
  spatial_lag = list(0.3, function(p) {
    a <- diag(n) - p * ring
    e <- qr.resid(qr(design), a %*% d$y)
    n / 2 * log(crossprod(e) / n) - determinant(a)$modulus
  }),
  box_cox = list(0.4, function(p) {
    z <- if (abs(p) < 1e-8) log(d$time) else (d$time^p - 1) / p
    n / 2 * log(sum(lm.fit(design, z)$residuals^2)) - (p - 1) * sum(log(d$time))
  }),
  bivariate_normal = list(c(0, 0, 0.1, 0.2, 0.5), function(p) {
    own <- unpack(p)
    s <- diag(own$sd) %*% matrix(c(1, own$rho, own$rho, 1), 2) %*% diag(own$sd)
    sum(mahalanobis(returns, own$mean, s)) / 2 + nrow(returns) / 2 * log(det(s))
  }),
  dynamic_correlation = list(c(0.05, 0.8), function(p) {
    mean_q <- cor(returns)
    q <- array(mean_q, c(2, 2, 40))
    total <- 0
    for (t in 2:40) {
      q[, , t] <- (1 - sum(p)) * mean_q + p[1] * returns[t - 1, ] %o% returns[t - 1, ] +
        p[2] * q[, , t - 1]
      r <- cov2cor(q[, , t])
      total <- total + log(det(r)) + returns[t, ] %*% solve(r) %*% returns[t, ]
    }
    as.numeric(total)
  }),
  hamilton_filter = list(c(0.9, 0.8, 0.5, 2), function(p) {
    moves <- rbind(c(p[1], 1 - p[1]), c(1 - p[2], p[2]))
    densities <- sapply(p[3:4], dnorm, x = returns[, 1], mean = 0)
    state <- c(0.5, 0.5)
    each <- NULL
    for (t in 1:40) {
      joint <- crossprod(moves, state) * densities[t, ]
      each[t] <- sum(joint)
      state <- joint / each[t]
    }
    -sum(log(each))
  }),
  jump_diffusion = list(c(0, 0.6, 0.1, 2), function(p) {
    terms <- lapply(0:5, function(j) {
      dpois(j, p[3]) * dnorm(returns[, 1], p[1], sqrt(p[2]^2 + j * p[4]^2))
    })
    -sum(log(Reduce("+", terms)))
  }),
  interest_rate = list(c(0.5, 2.4, 0.4), function(p) {
    unit <- 2 * p[1] / (p[3]^2 * (1 - exp(-p[1])))
    centre <- 2 * unit * head(lh, -1) * exp(-p[1])
    -sum(log(2 * unit * dchisq(2 * unit * tail(lh, -1), 4 * p[1] * p[2] / p[3]^2, ncp = centre)))
  }),
  nelson_siegel = list(c(1, -1, 0.5, 0.7), function(p) {
    u <- d$time / p[4]
    basis <- cbind(level = 1, slope = (1 - exp(-u)) / u, bend = (1 - exp(-u)) / u - exp(-u))
    weighted.mean((d$y - basis %*% p[1:3])^2, 1 / u)
  }),
  bass_diffusion = list(c(0.03, 0.4, 60), function(p) {
    share <- function(t) (1 - exp(-(p[1] + p[2]) * t)) / (1 + p[2] / p[1] * exp(-sum(p[1:2]) * t))
    -sum(dpois(d$k[1:12], p[3] * diff(share(0:12)), TRUE))
  }),
  nested_logit = list(c(0.4, 0.7), function(p) {
    d$v <- p[1] * d$x / p[2]
    inclusive <- with(d, c(by(v, g, log_sum_exp)))
    chosen <- c(3, 14, 28)
    nest <- d$g[chosen]
    -sum(d$v[chosen] + (p[2] - 1) * inclusive[nest] - log_sum_exp(p[2] * inclusive))
  }),
  bradley_terry = list(c(0.1, -0.2, 0.3, 0), function(p) {
    ability <- setNames(c(0, p), levels(d$g))
    gap <- ability[as.character(d$g)] - ability[as.character(rev(d$g))]
    -sum(dbinom(d$event, 1, plogis(gap), log = TRUE))
  }),
  plackett_luce = list(c(0.1, -0.2, 0.3), function(p) {
    worth <- exp(append(p, 0, after = 0))
    orders <- rbind(1:4, c(3, 1, 4, 2), 4:1)
    -sum(apply(orders, 1, function(o) sum(log(worth[o] / rev(cumsum(rev(worth[o])))))))
  }),
  dixon_coles = list(c(1.4, 1.1, -0.1), function(p) {
    table <- dpois(0:8, p[1]) %o% dpois(0:8, p[2])
    table[1:2, 1:2] <- table[1:2, 1:2] *
      matrix(c(1 - prod(p), 1 + p[2] * p[3], 1 + p[1] * p[3], 1 - p[3]), nrow = 2)
    -sum(log(table[cbind(d$k, rev(d$k)) + 1]))
  }),
  graded_response = list(c(1.2, -0.5, 0.8), function(p) {
    above <- cbind(1, plogis(p[1] * outer(d$x, p[-1], "-")), 0)
    chances <- -t(apply(above, 1, diff))
    -sum(log(chances[cbind(seq_len(n), pmin(d$k, 2) + 1)]))
  }),
  latent_class = list(c(0.2, -1, 0.5, 1, -0.5), function(p) {
    own <- relist(p, list(share = 0, chance = matrix(0, 2, 2)))
    answers <- cbind(d$event, d$k > 0)
    given <- vapply(1:2, FUN.VALUE = numeric(n), function(class) {
      apply(dbinom(t(answers), 1, plogis(own$chance[class, ])), 2, prod)
    })
    -sum(log(given %*% plogis(c(1, -1) * own$share)))
  }),
  signal_detection = list(c(1, 1.2, -0.3, 0.5, 1.2), function(p) {
    bounds <- c(-Inf, sort(p[3:5]), Inf)
    expected <- rbind(noise = diff(pnorm(bounds)), signal = diff(pnorm(bounds, p[1], p[2])))
    -sum(rbind(c(20, 15, 9, 6), c(6, 9, 15, 20)) * log(expected))
  }),
  ex_gaussian = list(c(mu = 0.3, sigma = 0.2, tau = 0.7), function(p) {
    density <- function(x, mu, sigma, tau) {
      exp((mu - x) / tau + sigma^2 / (2 * tau^2)) * pnorm((x - mu) / sigma - sigma / tau) / tau
    }
    -sum(log(do.call(density, c(list(x = d$time), as.list(p)))))
  }),
  psychometric = list(c(0.1, 1.3, 0.05), function(p) {
    chance <- pmin(pmax(1e-6, p[3] + (1 - 2 * p[3]) * pcauchy(d$x, p[1], p[2])), 1 - 1e-6)
    sum(binomial()$dev.resids(d$event, chance, 1)) / 2
  }),
  pharmacokinetics = list(c(ka = 1.5, ke = 0.1, volume = 0.4), function(p) {
    own <- subset(Theoph, Subject == 1 & Time > 0)
    rates <- function(s, k) c(-k["ka"] * s[1], k["ka"] * s[1] - k["ke"] * s[2])
    grid <- seq(0, 25, 0.5)
    path <- runge_kutta(rates, c(4, 0), grid, k = p)
    sum((own$conc - approxfun(grid, path[, 2] / p["volume"])(own$Time))^2)
  }),
  michaelis_menten = list(c(top = 200, half = 0.1, sd = 20), function(p) {
    mu <- eval(quote(top * conc / (half + conc)), c(as.list(p), Puromycin))
    -sum(dnorm(Puromycin$rate, mu, p["sd"], log = TRUE))
  }),
  cure_model = list(c(-0.5, 0.2, 1.1), function(p) {
    cured <- plogis(p[1])
    own <- transform(d,
      f = dlogis(log(time), p[2], p[3]) / time, s = 1 - plogis(log(time), p[2], p[3])
    )
    -with(own, sum(log(ifelse(event == 1, (1 - cured) * f, cured + (1 - cured) * s))))
  }),
  piecewise_hazard = list(c(-0.5, 0, 0.3), function(p) {
    starts <- c(0, 0.5, 1.5)
    piece <- findInterval(d$time, starts)
    before <- cumsum(c(0, exp(p[-3]) * diff(starts)))
    sum(before[piece] + exp(p[piece]) * (d$time - starts[piece]) - d$event * p[piece])
  }),
  illness_death = list(c(0.3, 0.1, 0.6), function(p) {
    rates <- matrix(0, 3, 3)
    rates[upper.tri(rates)] <- p
    diag(rates) <- -rowSums(rates)
    power <- function(m, k) if (k == 0) diag(nrow(m)) else m %*% power(m, k - 1)
    moves <- Reduce(`+`, lapply(0:12, function(k) power(rates, k) / factorial(k)))
    -sum(c(30, 8, 6, 12, 9) * log(moves[c(1, 4, 7, 5, 8)]))
  }),
  jolly_seber = list(c(0.8, 0.6, 0.5), function(p) {
    cells <- matrix(0, 3, 4)
    for (i in 1:3) {
      for (j in i:3) cells[i, j] <- p[1]^(j - i + 1) * (1 - p[2 + (j > 2)])^(j - i) * p[2 + (j > 2)]
      cells[i, 4] <- 1 - sum(cells[i, 1:3])
    }
    seen <- rbind(c(11, 2, 1, 8), c(0, 24, 3, 33), c(0, 0, 34, 44))
    -sum(seen * log(cells), na.rm = TRUE)
  }),
  population_size = list(c(90, 0.3), function(p) {
    -(lfactorial(p[1]) - lfactorial(p[1] - 70) + 120 * log(p[2]) + (4 * p[1] - 120) * log1p(-p[2]))
  }),
  leslie_growth = list(c(0.6, 0.8, 1.5), function(p) {
    leslie <- rbind(c(0, p[3], p[3]), cbind(diag(p[1:2]), 0))
    growth <- Re(eigen(leslie)$values[1])
    sum((d$z - log(growth))^2)
  }),
  power_law = list(2.2, function(p) {
    p * sum(log(d$k + 1)) + n * log(sum(seq_len(1e3)^-p))
  }),
  allele_frequencies = list(c(a = 0.3, b = 0.1), function(p) {
    p["o"] <- 1 - sum(p)
    pairs <- outer(p, p)
    blood <- c("a", "ab", "a", "ab", "b", "b", "a", "b", "o")
    -dmultinom(c(186, 13, 38, 284), prob = tapply(pairs, blood, sum), log = TRUE)
  }),
  substitution = list(c(0.2, 0.3), function(p) {
    change <- function(t) {
      m <- matrix((1 - exp(-4 * t / 3)) / 4, 4, 4)
      replace(m, row(m) == col(m), 1 / 4 + 3 / 4 * exp(-4 * t / 3))
    }
    branches <- Map(change, p)
    site <- function(a, b) log(mean(branches[[1]][, a] * branches[[2]][, b]))
    -sum(mapply(site, 1:4, c(1, 2, 4, 4)))
  }),
  dirichlet = list(c(2, 3, 1.5), function(p) {
    parts <- sweep(abs(design), 1, rowSums(abs(design)), "/")
    -n * (lgamma(sum(p)) - sum(lgamma(p))) - sum(colSums(log(parts)) * (p - 1))
  }),
  whittle = list(c(0.5, 0.2), function(p) {
    frequencies <- 2 * pi * (1:23) / 48
    spectrum <- p[2] / Mod(1 - p[1] * exp(-1i * frequencies))^2
    sum(log(spectrum) + Mod(fft(lh))[2:24]^2 / 48 / spectrum)
  }),
  variogram = list(c(0.2, 1, 0.4), function(p) {
    model <- function(h, kind) {
      switch(kind,
        spherical = ifelse(h < p[3], 1.5 * h / p[3] - 0.5 * (h / p[3])^3, 1),
        stop("unknown kind")
      )
    }
    stopifnot(is.numeric(p), length(p) == 3)
    sum((dist(d$y)^2 / 2 - p[1] - p[2] * model(c(dist(d$z)), "spherical"))^2)
  }),
  student_copula = list(c(0.5, 6), function(p) {
    z <- qt(apply(returns, 2, rank) / 41, p[2])
    form <- (rowSums(z^2) - 2 * p[1] * z[, 1] * z[, 2]) / (1 - p[1]^2)
    margins <- rowSums(dt(z, p[2], log = TRUE))
    sum(log(1 - p[1]^2) / 2 + (p[2] + 2) / 2 * log1p(form / p[2]) + margins)
  }),
  zero_inflated = list(c(0.2, 0.3, 0, -1, 2), function(p) {
    mu <- poisson()$linkinv(design %*% p[1:3])
    zero <- binomial("probit")$linkinv(p[4])
    -sum(log(zero * (d$k == 0) + (1 - zero) * dnbinom(d$k, size = p[5], mu = mu)))
  }),
  conway_maxwell = list(c(1.5, 0.9), function(p) {
    total <- term <- 1
    j <- 0
    repeat {
      j <- j + 1
      term <- term * p[1] / j^p[2]
      total <- total + term
      if (term < 1e-17 * total) break
    }
    n * log(total) - sum(d$k * log(p[1]) - p[2] * lfactorial(d$k))
  }),
  meta_analysis = list(c(0.5, 0.3, 0.6), function(p) {
    spread <- sqrt(d$z + p[2]^2)
    cut <- qnorm(0.975) * sqrt(d$z)
    kept <- p[3] + (1 - p[3]) * pnorm(cut, p[1], spread, lower.tail = FALSE)
    -sum(dnorm(d$y, p[1], spread, TRUE), log(ifelse(d$y > cut, 1, p[3])), -log(kept))
  }),
  two_level = list(c(1, 0.4, 0.5, 0.1, 0.3, 1), function(p) {
    root <- matrix(0, 2, 2)
    root[lower.tri(root, diag = TRUE)] <- p[3:5]
    total <- 0
    for (own in split(d, d$g)) {
      x <- cbind(1, own$x)
      v <- x %*% tcrossprod(root) %*% t(x) + diag(p[6], nrow(own))
      r <- chol(v)
      total <- total + sum(log(diag(r))) + sum(forwardsolve(t(r), own$y - x %*% p[1:2])^2) / 2
    }
    total
  }),
  supernovae = list(c(0.3, 1), function(p) {
    distance <- sapply(d$z[1:8], function(z) {
      (1 + z) * integrate(function(u) (p[1] * (1 + u)^3 + 1 - p[1])^-0.5, 0, z)$value
    })
    sum((d$y[1:8] - p[2] - 5 * log10(distance))^2)
  }),
  smooth_rate = list(c(0.1, 0.5, 0.3, -0.2), function(p) {
    curve <- splinefun(seq(0, 1, length.out = 4), p, method = "natural")
    -sum(dpois(d$k, exp(curve(d$z)), log = TRUE)) + sum(diff(p, differences = 2)^2)
  })
)

# Negative log likelihoods as textbooks write them, in base R. Each is a start and a function.

n <- 60
x <- rnorm(n)
design <- cbind(1, x, runif(n))
y <- drop(design %*% c(1, 0.5, -1)) + rnorm(n)
series <- as.numeric(arima.sim(list(ar = 0.6), n))
counts <- rpois(n, exp(0.5 + 0.4 * x))
times <- rweibull(n, 1.4, 3)
died <- rbinom(n, 1, 0.7)
group <- factor(rep(letters[1:6], each = 10))
rating <- cut(y, quantile(y, 0:4 / 4), labels = FALSE, include.lowest = TRUE)
shares <- rbeta(n, 2, 3)
visits <- matrix(rbinom(n * 3, 1, 0.3), n)

list(
  garch = list(c(0.1, 0.1, 0.7), function(p) {
    h <- numeric(n)
    h[1] <- var(series)
    for (t in 2:n) h[t] <- p[1] + p[2] * series[t - 1]^2 + p[3] * h[t - 1]
    -sum(dnorm(series, 0, sqrt(h), log = TRUE))
  }),
  arma = list(c(0.5, 0.2, 1), function(p) {
    w <- stats::filter(series, c(1, -p[1]), sides = 1)[-1]
    e <- stats::filter(w, -p[2], method = "recursive")
    -sum(dnorm(e, 0, p[3], log = TRUE))
  }),
  autoregression = list(c(0.1, 0.5, 0.1, 1), function(p) {
    lags <- embed(series - p[1], 3)
    -sum(dnorm(lags[, 1] - lags[, -1] %*% p[2:3], sd = p[4], log = TRUE))
  }),
  stationary = list(c(0.5, 1), function(p) {
    s <- toeplitz(p[2] * p[1]^(0:(n - 1)))
    0.5 * (determinant(s)$modulus + sum(series * solve(s, series)))
  }),
  local_level = list(c(9, 7), function(p) {
    a <- Nile[1]
    v <- 1e4
    total <- 0
    for (flow in Nile[-1]) {
      f <- v + exp(p[1])
      total <- total + dnorm(flow, a, sqrt(f), log = TRUE)
      a <- a + v / f * (flow - a)
      v <- v * (1 - v / f) + exp(p[2])
    }
    -total
  }),
  holt_winters = list(c(0.3, 0.1, 0.2), function(p) {
    z <- log(AirPassengers)[1:48]
    level <- mean(z[1:12])
    slope <- 0
    season <- z[1:12] - level
    errors <- c()
    for (t in 13:48) {
      errors <- c(errors, z[t] - level - slope - season[t - 12])
      new <- p[1] * (z[t] - season[t - 12]) + (1 - p[1]) * (level + slope)
      slope <- p[2] * (new - level) + (1 - p[2]) * slope
      level <- new
      season[t] <- p[3] * (z[t] - level) + (1 - p[3]) * season[t - 12]
    }
    18 * log(mean(errors^2))
  }),
  hidden_markov = list(c(0, 1, -1, -2), function(p) {
    moves <- diag(2)
    moves[!moves] <- exp(p[3:4])
    moves <- moves / apply(moves, 1, sum)
    state <- solve(t(diag(2) - moves + 1), rep(1, 2))
    total <- 0
    for (k in counts) {
      state <- state %*% moves * dpois(k, exp(p[1:2]))
      total <- total + log(sum(state))
      state <- state / sum(state)
    }
    -total
  }),
  ordered_probit = list(c(0.4, -0.7, 0, 0.7), function(p) {
    cuts <- c(-Inf, p[-1], Inf)
    -sum(log(pnorm(cuts[rating + 1] - p[1] * x) - pnorm(cuts[rating] - p[1] * x)))
  }),
  multinomial_logit = list(seq(-0.4, 0.4, length.out = 9), function(p) {
    odds <- exp(cbind(0, design %*% matrix(p, 3)))
    -sum(log(prop.table(odds, 1)[cbind(1:n, rating)]))
  }),
  conditional_logit = list(c(0.2, -0.3), function(p) {
    utility <- exp(drop(design[, -1] %*% p))
    chance <- utility / ave(utility, group, FUN = sum)
    -sum(log(chance[!duplicated(group)]))
  }),
  tobit = list(c(1, 0.3, -0.5, 1), function(p) {
    mu <- design %*% p[1:3]
    seen <- stats::dnorm(y, mu, p[4], log = TRUE)
    -base::sum(base::ifelse(y > 0, seen, stats::pnorm(-mu / p[4], log.p = TRUE)))
  }),
  frontier = list(c(a = 1, b = 0.5, sigma = 1.2, lambda = 0.8), function(p) {
    e <- (y - p["a"] - p["b"] * x) / p["sigma"]
    -sum(log(2) - log(p["sigma"]) + dnorm(e, log = TRUE) + pnorm(-e * p["lambda"], log.p = TRUE))
  }),
  weibull = list(c(1.2, 1, 0.1), function(p) {
    size <- exp(p[2] + p[3] * x)
    -sum(
      died * dweibull(times, p[1], size, log = TRUE),
      (1 - died) * pweibull(times, p[1], size, lower.tail = FALSE, log.p = TRUE)
    )
  }),
  cox = list(c(0.1, -0.2), function(p) {
    eta <- design[, -1] %*% p
    -sum(sapply(which(died == 1), function(i) eta[i] - log(sum(exp(eta[times >= times[i]])))))
  }),
  makeham = list(c(0.05, 0.1, 0.2), function(p) {
    hazard <- function(t) p[1] + p[2] * exp(p[3] * t)
    exposure <- vapply(times[1:10], function(t) integrate(hazard, 0, t)$value, numeric(1))
    sum(exposure) - sum(died[1:10] * log(hazard(times[1:10])))
  }),
  grouped_gamma = list(c(2, 0.7), function(p) {
    breaks <- c(0, 1, 2, 4, Inf)
    -sum(table(cut(times, breaks)) * log(diff(pgamma(breaks, shape = p[1], rate = p[2]))))
  }),
  epidemic = list(c(beta = 0.6, gamma = 0.3, size = 4), function(p) {
    with(as.list(p), {
      state <- matrix(NA, 21, 2, dimnames = list(NULL, c("s", "i")))
      state[1, ] <- c(99, 1)
      for (t in 1:20) {
        infected <- beta * state[t, "s"] * state[t, "i"] / 100
        state[t + 1, ] <- state[t, ] + c(-infected, infected - gamma * state[t, "i"])
      }
      -sum(dnbinom(counts[1:20], mu = -diff(state[, "s"]), size = size, log = TRUE))
    })
  }),
  back_calculation = list(c(0.5, 0.02, 1, 0.5), function(p) {
    delay <- diff(plnorm(0:8, p[3], p[4]))
    expected <- convolve(exp(p[1] + p[2] * 1:n), rev(delay), type = "open")[1:n]
    -sum(dpois(counts, expected, log = TRUE))
  }),
  final_size = list(1.8, function(p) {
    attack <- uniroot(function(z) 1 - exp(-p * z) - z, c(0.01, 1), tol = 1e-13)$root
    -dbinom(70, 100, attack, log = TRUE)
  }),
  occupancy = list(c(0.5, 0.2, -0.5), function(p) {
    present <- plogis(p[1] + p[2] * x)
    history <- apply(visits, 1, function(seen) prod(dbinom(seen, 1, plogis(p[3]))))
    -sum(log(present * history + (1 - present) * (rowSums(visits) == 0)))
  }),
  n_mixture = list(c(1, -0.5), function(p) {
    site <- rep(NA, 10)
    for (i in 1:10) {
      seen <- outer(0:15, counts[i + 0:2 * 10], function(size, k) dbinom(k, size, plogis(p[2])))
      site[i] <- sum(dpois(0:15, exp(p[1])) * apply(seen, 1, prod))
    }
    -sum(log(site))
  }),
  ring_recovery = list(c(0.6, 0.2), function(p) {
    cells <- cumprod(c(1, rep(p[1], 3))) * (1 - p[1]) * p[2]
    -dmultinom(c(12, 7, 5, 2, 124), prob = c(cells, 1 - sum(cells)), log = TRUE)
  }),
  distance_sampling = list(c(2, 2.5), function(p) {
    detection <- function(d, size, shape) 1 - exp(-(d / size)^(-shape))
    width <- integrate(detection, 0, 10, size = p[1], shape = p[2], rel.tol = 1e-11)$value
    -sum(log(detection(times, p[1], p[2]) / width))
  }),
  surplus_production = list(c(r = 0.4, k = 50, sd = 0.5), function(p) {
    biomass <- p[["k"]]
    for (t in 1:19) {
      grown <- biomass[t] + p[["r"]] * biomass[t] * (1 - biomass[t] / p[["k"]])
      biomass[t + 1] <- max(0.01, grown - counts[t])
    }
    q <- exp(mean(log(times[1:20] / biomass)))
    -sum(dlnorm(times[1:20], log(q * biomass), p[["sd"]], log = TRUE))
  }),
  von_mises = list(c(0.3, 1.5), function(p) {
    n * log(2 * pi * besselI(p[2], 0)) - p[2] * sum(cos(x - p[1]))
  }),
  beta_binomial = list(c(2, 3), function(p) {
    k <- rowSums(visits)
    -sum(lchoose(3, k) + lbeta(k + p[1], 3 - k + p[2]) - lbeta(p[1], p[2]))
  }),
  beta_regression = list(c(-0.3, 0.1, 0.1, 4), function(p) {
    mu <- make.link("logit")$linkinv(design %*% p[1:3])
    -sum(dbeta(shares, mu * p[4], (1 - mu) * p[4], log = TRUE))
  }),
  mixture = list(c(0.4, -0.5, 1, 0.8, 1.1), function(p) {
    parts <- mapply(function(w, m, s) w * dnorm(y, m, s), c(p[1], 1 - p[1]), p[2:3], p[4:5])
    -sum(log(rowSums(parts)))
  }),
  extreme_value = list(c(2, 1.5, 0.1), function(p) {
    z <- 1 + p[3] * (times - p[1]) / p[2]
    if (any(z <= 0) || p[2] <= 0) {
      return(1e6)
    }
    n * log(p[2]) + sum(z^(-1 / p[3])) + (1 + 1 / p[3]) * sum(log(z))
  }),
  copula = list(c(0.3, 0.4, 2, 3), function(p) {
    a <- qnorm(pexp(times, p[2]))
    b <- qnorm(pbeta(shares, p[3], p[4]))
    joint <- -log(1 - p[1]^2) / 2 - (p[1]^2 * (a^2 + b^2) - 2 * p[1] * a * b) / (2 * (1 - p[1]^2))
    -sum(joint + dexp(times, p[2], log = TRUE) + dbeta(shares, p[3], p[4], log = TRUE))
  }),
  factor_analysis = list(rep(c(0.7, 0.5), each = 4), function(p) {
    s <- tcrossprod(p[1:4])
    diag(s) <- diag(s) + p[5:8]
    log(det(s)) + sum(diag(solve(s) %*% cor(swiss[1:4])))
  }),
  item_response = list(c(1, 0.8, 1.2, 0.5, 0.7, 0.9), function(p) {
    ability <- seq(-3, 3, 0.5)
    right <- outer(ability, 1:3, function(a, j) plogis(p[j] * (a - p[j + 3])))
    pattern <- exp(visits %*% t(log(right)) + (1 - visits) %*% t(log(1 - right)))
    -sum(log(pattern %*% (dnorm(ability) / 2)))
  }),
  random_intercept = list(c(0.4, 0.6), function(p) {
    marginal <- function(k) {
      given <- Vectorize(function(u) prod(dpois(k, exp(p[1] + u))) * dnorm(u, 0, p[2]))
      integrate(given, -Inf, Inf, rel.tol = 1e-10, abs.tol = 0)$value
    }
    -log(marginal(counts[1:3])) - log(marginal(counts[4:6]))
  }),
  reinforcement = list(c(0.3, 2), function(p) {
    worth <- c(0.5, 0.5)
    total <- 0
    for (t in seq_len(n)) {
      choice <- visits[t, 1] + 1
      total <- total - log(exp(p[2] * worth[choice]) / sum(exp(p[2] * worth)))
      worth[choice] <- worth[choice] + p[1] * (died[t] - worth[choice])
    }
    total
  }),
  frailty = list(c(0.3, 0.2, 0.5), function(p) {
    rate <- p[1] * exp(p[2] * x)
    exposure <- tapply(rate * times, group, sum)
    deaths <- tapply(died, group, sum)
    k <- 1 / p[3]
    -sum(died * log(rate)) -
      sum(lgamma(k + deaths) - lgamma(k) + k * log(k) - (k + deaths) * log(k + exposure))
  }),
  exchangeable = list(c(0.5, 0.4, 1, 0.3), function(p) {
    parts <- lapply(split(y - p[1] - p[2] * x, group), function(e) {
      s <- matrix(p[4], length(e), length(e))
      diag(s) <- p[3] + p[4]
      log(det(s)) + t(e) %*% solve(s) %*% e
    })
    sum(unlist(parts)) / 2
  }),
  broken_line = list(c(-1, 0.4, 2, 0.2, 1), function(p) {
    -sum(dt((y - approx(c(-5, p[4], 5), p[1:3], xout = x)$y) / p[5], 4, log = TRUE) - log(p[5]))
  }),
  hawkes = list(c(0.3, 0.2, 0.8), function(p) {
    at <- cumsum(times)
    echo <- Reduce(function(a, gap) exp(-p[3] * gap) * (1 + a), diff(at), 0, accumulate = TRUE)
    p[1] * max(at) + p[2] / p[3] * sum(1 - exp(-p[3] * (max(at) - at))) -
      sum(log(p[1] + p[2] * echo))
  }),
  fixed_effects_poisson = list(c(0.3, 0.1), function(p) {
    rate <- exp(design[, -1] %*% p)
    -sum(counts * log(rate / rowsum(rate, group)[group]))
  }),
  multi_state = list(c(0.5, 0.3, -1), function(p) {
    moves <- array(0, c(2, 2, n))
    moves[1, 2, ] <- plogis(p[1] + p[2] * x)
    moves[2, 1, ] <- plogis(p[3])
    moves[1, 1, ] <- 1 - moves[1, 2, ]
    moves[2, 2, ] <- 1 - moves[2, 1, ]
    -sum(log(moves[cbind(visits[, 1] + 1, visits[, 2] + 1, 1:n)]))
  })
)

# Valid parameters for each of R's distributions, and variates across its support.
distribution_cases <- list(
  beta = list(c(1e-9, 0.02, 0.4, 0.97), shape1 = c(0.3, 1, 2.5, 400), shape2 = c(0.6, 3, 90)),
  binom = list(c(0, 1, 4, 30), size = c(30, 400), prob = c(0.01, 0.4, 0.93)),
  cauchy = list(c(-1e7, -2, 0.3, 40), location = c(-1, 0.3), scale = c(0.2, 3)),
  chisq = list(c(1e-5, 0.7, 9, 300), df = c(0.5, 2, 7, 250)),
  exp = list(c(1e-9, 0.7, 9, 300), rate = c(0.01, 2)),
  f = list(c(1e-5, 0.7, 9, 300), df1 = c(0.7, 5, 300), df2 = c(1, 9, 700)),
  gamma = list(c(1e-7, 0.7, 9, 2990), shape = c(0.05, 1, 4.5, 3000), rate = c(1, 0.3)),
  gamma = list(c(0.7, 9), shape = c(0.4, 4.5), scale = c(1, 0.3)),
  geom = list(c(0, 1, 4, 300), prob = c(0.001, 0.4, 0.93)),
  lnorm = list(c(1e-5, 0.7, 9, 300), meanlog = c(-1, 2), sdlog = c(0.2, 3)),
  logis = list(c(-800, -2, 0.3, 40), location = c(-1, 0.3), scale = c(0.2, 3)),
  nbinom = list(c(0, 1, 4, 300), size = c(0.2, 3, 500), prob = c(0.01, 0.4, 0.93)),
  nbinom = list(c(0, 1, 4, 300), size = c(0.2, 3, 5000), mu = c(0.01, 4, 280)),
  norm = list(c(-80, -2, 0.3, 40), mean = c(-1, 0.3), sd = c(0.2, 3)),
  pois = list(c(0, 1, 4, 3000), lambda = c(0.01, 4, 2900)),
  t = list(c(-1e30, -40, -2, 0.01, 7), df = c(0.6, 4, 3e4)),
  unif = list(c(0.3, 0.9), min = c(-1, 0.2), max = c(1, 7)),
  weibull = list(c(1e-7, 0.7, 9), shape = c(0.3, 1, 4.5), scale = c(0.6, 20))
)

noncentral_cases <- list(
  beta = list(c(0.2, 0.7), shape1 = c(0.8, 4), shape2 = 3, ncp = 1.5),
  chisq = list(c(0.7, 9), df = c(1.5, 7), ncp = 2), t = list(c(-1, 2), df = c(3, 9), ncp = 0.7),
  f = list(c(0.7, 3), df1 = 4, df2 = c(3, 12), ncp = 2)
)

flags_of <- function(prefix) {
  if (prefix == "d") {
    return(list(list(log = FALSE), list(log = TRUE)))
  }
  Map(list, lower.tail = c(TRUE, FALSE), log.p = c(FALSE, FALSE, TRUE, TRUE))
}

cells_of <- function(case) {
  cells <- as.list(expand.grid(case))
  stats::setNames(cells, c("", names(cells)[-1]))
}

# Calls `check(f, cells, label)` for each function of each case, with each setting of its flags.
for_each_function <- function(cases, prefixes, check) {
  for (k in seq_along(cases)) {
    for (prefix in prefixes) {
      name <- paste0(prefix, names(cases)[[k]])
      for (flags in flags_of(prefix)) {
        f <- function(cells) do.call(name, c(cells, flags))
        check(f, cells_of(cases[[k]]), paste(name, k, toString(flags)))
      }
    }
  }
}

expect_cells <- function(found, expected, tolerance, label, floor = 0) {
  is_same <- (is.na(found) & is.na(expected)) | found == expected |
    abs(found - expected) <= tolerance * abs(expected) + floor
  wrong <- utils::head(which(!is_same | is.na(is_same)), 3)
  expect(
    length(wrong) == 0,
    paste(label, "in", toString(wrong), ":", toString(paste(found, "for", expected)[wrong]))
  )
}

# Each cell's slope by each real argument, against Richardson's differences of R's own function.
expect_slopes <- function(f, cells, label, place = identity, tolerance = 1e-6) {
  values <- f(cells)
  used <- which(is.finite(values) & abs(values) > 1e-280)
  is_count <- grepl("binom|geom|pois", label) & !nzchar(names(cells)) |
    grepl("^.binom", label) & names(cells) == "size"
  for (k in which(!is_count)) {
    at <- function(x) f(replace(cells, k, list(x)))
    x <- cells[[k]]
    unit <- if (all(x > 0 & x < 1)) x * (1 - x) else abs(x)
    pace <- abs(log(abs(at(x + 1e-9 * unit) / values))) / 1e-9
    step <- 1e-3 * unit / pmax(pace, 3)
    rise <- 8 * (at(x + step) - at(x - step)) - at(x + 2 * step) + at(x - 2 * step)
    expected <- rise / (12 * step)
    found <- c(on_host(gpu_gradient(function(p) sum(at(p)[used]), place(x))$gradient))
    floor <- (tolerance / 1e6 * (abs(values) + grepl("^d.*TRUE", label)) / step)[used]
    expect_cells(found[used], expected[used], tolerance, paste(label, "by", k), floor)
  }
}

test_on_devices("densities and both tails on a device are R's", {
  cases <- if (is_slow_to_build()) distribution_cases[c("gamma", "t")] else distribution_cases
  for_each_function(own_part(cases), c("d", "p"), function(f, cells, label) {
    found <- as.vector(f(replace(cells, 1, list(gpu_matrix(cells[[1]])))))
    expect_cells(found, f(cells), 2e-11, label, 1e-305 + 1e-14 * grepl("^d.*TRUE", label))
  })
})

test_that("they are R's at the edges of their domains and beyond, too", {
  edges <- lapply(distribution_cases, function(case) {
    c(list(c(-Inf, -1, 0, 1, 2.5, Inf, NA)), lapply(case[-1], function(x) c(-1, x[[1]], 1, 2, NA)))
  })
  for_each_function(edges, c("d", "p"), function(f, cells, label) {
    found <- as.vector(f(lapply(cells, gpu_matrix)))
    # R's own F density is NaN at infinity, for some degrees of freedom.
    used <- !(startsWith(label, "df") & cells[[1]] %in% Inf)
    expect_cells(found[used], suppressWarnings(f(cells))[used], 1e-11, label, 1e-15)
  })
})

test_that("every density and tail has its slope by every real argument", {
  for_each_function(distribution_cases, c("d", "p"), expect_slopes)
  for_each_function(noncentral_cases, c("d", "p"), function(...) {
    expect_slopes(..., tolerance = 1e-5)
  })
})

test_on_devices("so it has on a device", {
  cases <- if (is_slow_to_build()) distribution_cases["pois"] else distribution_cases
  on_device <- function(...) expect_slopes(..., place = gpu_matrix)
  for_each_function(own_part(cases), c("d", "p"), on_device)
})

test_that("quantiles have their slopes", {
  cases <- c(distribution_cases, noncentral_cases["chisq"])
  cases <- cases[!names(cases) %in% c("binom", "geom", "nbinom", "pois")]
  for (k in seq_along(cases)) {
    name <- paste0("q", names(cases)[[k]])
    for (flags in flags_of("q")) {
      cells <- cells_of(c(list(c(0.03, 0.45, 0.9)), lapply(cases[[k]][-1], utils::head, 2)))
      if (flags$log.p) cells[[1]] <- log(cells[[1]])
      expect_slopes(function(cells) do.call(name, c(cells, flags)), cells, name, tolerance = 1e-5)
    }
  }
})

test_on_devices("quantiles and special functions on a device are R's, with their slopes", {
  chances <- c(1e-300, 1e-9, 0.02, 0.3, 0.5, 0.5 + 1e-12, 0.8, 1 - 1e-9)
  sizes <- c(1e-3, 0.4, 1, 2.5, 17, 600)
  cases <- list(
    qnorm = list(chances, 0, 2), qlogis = list(chances[-6], 0, 2),
    function(p) qnorm(p, lower.tail = FALSE, log.p = TRUE), list(-c(1e-200, 1e-5, 0.5, 3, 300)),
    function(p) qlogis(p, log.p = TRUE), list(-c(1e-200, 1e-5, 0.5, 3, 3000))
  )
  cases <- c(
    list(list(qnorm, cases$qnorm), list(qlogis, cases$qlogis), cases[3:4], cases[5:6]),
    lapply(list(lbeta, beta, besselI, function(x, nu) besselI(x, nu - 2, TRUE)), function(f) {
      list(f, list(sizes, sizes[-6] + 0.1))
    }),
    lapply(list(lchoose, choose), list, list(c(-7, -2.3, 0.4, 3, 6.5, 700), c(0, 1, 5)))
  )
  for (k in if (is_slow_to_build()) c(1, 7) else seq_along(cases)) {
    f <- function(cells) do.call(cases[[k]][[1]], cells)
    cells <- unname(as.list(expand.grid(cases[[k]][[2]])))
    expect_cells(as.vector(f(lapply(cells, gpu_matrix))), f(cells), 1e-12, paste("case", k), 1e-15)
    if (k <= 2) cells <- list(chances[3:7] - 0.01, rep(1, 5), rep(2, 5))
    if (k > 8) {
      counts <- cells[[2]]
      f <- function(cells) cases[[k]][[1]](cells[[1]], counts)
      cells <- cells[1]
    }
    names(cells) <- character(length(cells))
    for (place in if (is_slow_to_build()) c(identity) else c(identity, gpu_matrix)) {
      expect_slopes(f, cells, paste("case", k), place)
    }
  }
})

test_that("slopes are true far into a tail, at the edge of a domain, and for a huge size", {
  slope <- function(fn, par) gpu_gradient(fn, par)$gradient
  upper <- function(f, ...) f(..., lower.tail = FALSE, log.p = TRUE)
  found <- slope(function(p) upper(pweibull, p[1], 5, p[2]), c(1e4, 1))
  expect_each_close(found, c(-5e16, 5e20), 1e-8)
  expect_each_close(slope(function(p) upper(pexp, 1e18, p), 2), -1e18, 1e-8)
  expect_each_close(slope(function(p) upper(pgamma, p, 3), 1e15), -1, 1e-8)
  expect_each_close(slope(function(p) ppois(2, p, log.p = TRUE), 1e15), -1, 1e-8)
  expect_equal(slope(function(p) sum(dbeta(p, 2:3, 3:2)), c(0, 1)), c(12, -12))
  expect_equal(slope(function(p) dweibull(p, 2, 2) + df(p, 4, 8), 0), 5.5)
  expect_equal(slope(function(p) dgeom(1, 1 - p) + dnbinom(1, 3, mu = p), 0), 2)
  expect_equal(slope(function(p) sum(pbinom(c(0, 2), 3, p)), c(0, 1)), c(-3, -3))
  expect_equal(slope(function(p) sum(pgamma(c(-1, 0, Inf), p[1], p[2])), 2:3), c(0, 0))
  expect_equal(slope(function(p) dmultinom(c(1, 2), prob = c(p, 1 - p)), 0), 3)
  expect_equal(slope(function(p) pchisq(3, 2, p), 0), (pchisq(3, 4) - pchisq(3, 2)) / 2)
  expect_equal(slope(function(p) choose(p, 3), 1), -1 / 6)
  # To first order, the log density exceeds Poisson's by ((y - mu)^2 - y) / (2 size).
  expect_each_close(slope(function(p) dnbinom(7, p, mu = 2, log = TRUE), 1e9), -9e-18, 1e-5)
  expect_bad_argument(slope(function(p) dbinom(1, p, 0.5), 3), "`size` is a count")
})

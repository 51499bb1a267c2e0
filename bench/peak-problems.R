# Small seeded problems whose likelihoods tend to have several peaks. Each kind is a function of a
# `variant`, which counts from 1, and gives the arguments of gp_fit().

uniform_inputs <- function(rows, columns, from = 0, to = 1) {
  x <- matrix(stats::runif(rows * columns, from, to), rows)
  stats::setNames(as.data.frame(x), paste0("x", seq_len(columns)))
}

noisy <- function(mean, sd) mean + stats::rnorm(length(mean), sd = sd)

process_at <- function(x, covariance) {
  drop(stats::rnorm(NROW(x)) %*% chol(as.matrix(gp_cov(covariance, x)) + diag(1e-8, NROW(x))))
}

one_of <- function(variant, ...) switch((variant - 1) %% ...length() + 1, ...)

idle_inputs <- function(variant) {
  with_response <- function(x, response) cbind(x, y = response(x))
  data <- one_of(
    variant,
    with_response(uniform_inputs(100, 10, -pi, pi), function(x) {
      sin(x$x1) + 7 * sin(x$x2)^2 + 0.1 * x$x3^4 * sin(x$x1)
    }),
    with_response(uniform_inputs(100, 10), function(x) {
      noisy(10 * sin(pi * x$x1 * x$x2) + 20 * (x$x3 - 0.5)^2 + 10 * x$x4 + 5 * x$x5, 1)
    }),
    with_response(uniform_inputs(120, 6), function(x) noisy(sin(20 * x$x1), 0.3)),
    with_response(uniform_inputs(80, 5), function(x) {
      noisy(process_at(cbind(x$x2, x$x4), cov_matern52(1, 0.25)), 0.1)
    })
  )
  list(y ~ ., data)
}

periods <- function(variant) {
  if (variant == 1) {
    # A period as long as the series would fit better, and is no cycle.
    data <- data.frame(t = 1821:1934, y = log10(c(datasets::lynx)))
    return(list(y ~ t, data, cov_periodic(period = 11), upper = c(period = 20)))
  }
  period <- stats::runif(1, 4, 15)
  t <- if (variant %% 2 == 0) 1:120 else sort(stats::runif(120, 0, 120))
  cycle <- process_at(t, cov_periodic(1, stats::runif(1, 0.7, 2), period))
  guess <- cov_periodic(period = period * sample(c(0.85, 0.95, 1.05, 1.15), 1))
  y <- noisy(cycle / stats::sd(cycle), 0.4)
  one_of(
    variant,
    list(y ~ t, data.frame(t, y), guess),
    list(y ~ t, data.frame(t, y = y + process_at(t, cov_matern52(2, 30))), cov_matern52() + guess),
    list(y ~ t, data.frame(t, y = y * (1 + sin(t / 30) / 2)), cov_gaussian() * guess)
  )
}

sums <- function(variant) {
  data <- uniform_inputs(150, 2)
  part <- function(columns, ...) process_at(data[columns], cov_matern52(...))
  one_of(
    variant,
    list(
      y ~ x1, cbind(data, y = noisy(part(1, 1, 0.4) + part(1, 0.3, 0.02), 0.1)),
      cov_matern52() + cov_matern52()
    ),
    list(
      y ~ x1 + x2, cbind(data, y = noisy(part(1, 1, 0.5) + part(2, 0.4, 0.03), 0.2)),
      cov_matern52(columns = 1) + cov_matern52(columns = 2)
    ),
    list(
      y ~ cbind(x1, x2), cbind(data, y = noisy(part(1:2, 1, 0.6) + part(1:2, 0.4, 0.08), 0.1)),
      cov_gaussian() + cov_exponential()
    ),
    list(
      y ~ x1, cbind(data, y = noisy(20 * data$x1 + part(1, 0.5, 0.05), 0.2)),
      cov_linear() + cov_matern32()
    )
  )
}

groups <- function(variant) {
  data <- cbind(uniform_inputs(144, 1), g = factor(rep(1:12, 12)), h = factor(sample(6, 144, TRUE)))
  effect <- function(group, sd) stats::rnorm(nlevels(group), sd = sd)[group]
  y <- noisy(process_at(data$x1, cov_matern52(1, 0.15)) + effect(data$g, 0.7), 0.3)
  curves <- cov_group(columns = "g") * cov_matern52(columns = "x1")
  own <- unsplit(lapply(split(data$x1, data$g), process_at, cov_matern52(0.7, 0.3)), data$g)
  one_of(
    variant,
    list(y ~ x1, cbind(data, y = y + effect(data$h, 0.2)), random = ~ g + h),
    list(y ~ x1, cbind(data, y = y + effect(data$g, 2) * data$x1), random = ~ (1 + x1 || g)),
    list(y ~ x1 + g, cbind(data, y = y + own), cov_matern52(columns = "x1") + curves),
    list(y ~ x1 + g + h, cbind(data, y))
  )
}

rotation <- function(variant) {
  data <- uniform_inputs(150, 2)
  scales <- stats::runif(1, 0.3, 1) / c(1, one_of(variant, 2, 5, 20))
  truth <- cov_matern52(1, scales, angle = stats::runif(1, 0, pi))
  fitted <- one_of(variant, cov_matern52(rotate = TRUE), cov_exponential(rotate = TRUE))
  list(y ~ x1 + x2, cbind(data, y = noisy(process_at(data, truth), 0.3)), fitted)
}

several_responses <- function(variant) {
  data <- uniform_inputs(50, 2)
  count <- one_of(variant, 2, 3)
  shared <- replicate(count, process_at(data, cov_matern52(1, c(0.2, one_of(variant, 0.2, 1, 20)))))
  y <- noisy(shared %*% matrix(stats::rnorm(count^2), count), 0.3)
  y[sample(length(y), 8)] <- NA
  data$y <- y %*% diag(100^(seq_len(count) - 1)) + 0 * y
  list(y ~ x1 + x2, data)
}

unequal_magnitudes <- function(variant) {
  data <- cbind(uniform_inputs(150, 2), g = factor(rep(1:10, 15)))
  y <- noisy(sin(12 * data$x1), 0.1)
  large <- 10^stats::runif(1, 2, 5)
  effects <- large * stats::rnorm(10)[data$g]
  one_of(
    variant,
    list(y ~ x1, cbind(data, y = y + effects), random = ~g),
    list(y ~ x1 + g, cbind(data, y = y + effects), cov_matern52() + cov_group(columns = "g")),
    list(
      y ~ x1 + x2, cbind(data, y = y + large * data$x2),
      cov_matern52(columns = 1) + cov_linear(columns = 2)
    ),
    list(y ~ x1, cbind(data, y = y + effects * data$x2), random = ~ (0 + x2 | g))
  )
}

no_weight <- function(variant) {
  data <- uniform_inputs(160, 2)
  data$y <- noisy(process_at(data, cov_matern52(1, c(0.1, 0.4))), 0.2)
  data$w <- as.double(seq_len(160) > one_of(variant, 10, 60, 100))
  ignored <- data$w == 0
  data$y[ignored] <- -9999
  if (variant %% 2 == 0) data$x1[ignored] <- 1e4 * data$x1[ignored]
  list(y ~ x1 + x2, data, weights = quote(w))
}

survey_years <- function(variant) {
  data <- read_data(arguments[[1]], "pcod")
  data <- data[data$year == unique(data$year)[(variant + 1) %/% 2], ]
  one_of(
    variant,
    list(log(density) ~ cbind(X, Y) + depth, data[data$present == 1, ]),
    list(present ~ cbind(X, Y) + depth, data[c(TRUE, FALSE), ], family = binomial)
  )
}

problem_counts <- c(
  idle_inputs = 36, periods = 30, sums = 28, groups = 24, rotation = 18, several_responses = 18,
  unequal_magnitudes = 20, no_weight = 12, survey_years = 14
)

problems <- data.frame(
  kind = rep(names(problem_counts), problem_counts), variant = sequence(problem_counts)
)

# Other `sets` are the same kinds with other seeds.
problem_arguments <- function(k, set = 0) {
  set.seed(k + 1000 * set)
  get(problems$kind[[k]])(problems$variant[[k]])
}

# With next to no process, a fit must give what these packages give for lm().
as_linear <- function(linear, data, ...) {
  data$x <- seq_len(nrow(data))
  trend <- stats::formula(linear)
  formula <- stats::as.formula(call("~", trend[[2]], quote(x)))
  trend[[2]] <- NULL
  gp_fit(formula, data, cov_matern52(1e-7, 1), trend, sigma(linear), optimize = FALSE, ...)
}

cars_by_class <- transform(mtcars, cyl = factor(cyl), am = factor(am), w = carb)

test_that("emmeans follows poly(), prior weights, `vcov.` and aliases", {
  skip_if_not_installed("emmeans")
  same_means <- function(fit, linear, ...) {
    found <- lapply(list(fit, linear), function(model) {
      as.data.frame(suppressMessages(emmeans::emmeans(model, ...)))[c("emmean", "SE")]
    })
    expect_equal(found[[1]], found[[2]], tolerance = 1e-7, ignore_attr = TRUE)
  }
  linear <- lm(mpg ~ cyl + am + poly(wt, 2) + scale(hp), cars_by_class, weights = w)
  fit <- as_linear(linear, cars_by_class, weights = cars_by_class$w)
  for (weights in c("equal", "proportional", "cells")) {
    same_means(fit, linear, "cyl", weights = weights)
  }
  same_means(fit, linear, "wt", at = list(wt = 2:4))
  same_means(fit, linear, "cyl", vcov. = 4 * vcov(linear))
  same_means(fit, linear, "cyl", vcov. = function(model, ...) 4 * vcov(model))
  expect_bad_argument(emmeans::emmeans(fit, "cyl", vcov. = diag(2)), "`vcov.` is 2 x 2")

  data <- subset(cars_by_class, cyl != 8 | am != 1)
  linear <- lm(mpg ~ cyl * am, data)
  same_means(as_linear(linear, data), linear, ~ cyl * am)
  same_means(as_linear(linear, data), linear, "cyl")
})

test_that("car and multcomp test the trend as they do lm()'s", {
  skip_if_not_installed("car")
  skip_if_not_installed("multcomp")
  linear <- lm(mpg ~ wt * am + cyl, cars_by_class)
  fit <- as_linear(linear, cars_by_class)
  ratio <- function(table) table$Chisq / table$Df
  expect_equal(ratio(car::Anova(fit)), car::Anova(linear)$`F value`[1:4])
  expect_equal(ratio(car::Anova(fit, type = 3)), car::Anova(linear, type = 3)$`F value`[2:5])
  pairs <- lapply(list(fit, linear), multcomp::glht, multcomp::mcp(cyl = "Tukey"))
  expect_equal(coef(pairs[[1]]), coef(pairs[[2]]))
  expect_equal(vcov(pairs[[1]]), vcov(pairs[[2]]))

  fit <- gp_fit(mpg ~ hp, cars_by_class, trend = ~wt)
  z <- summary(fit)$coefficients["trend.wt", "z value"]
  expect_equal(car::linearHypothesis(fit, "trend.wt = 0")$Chisq[[2]], z^2)
  expect_equal(summary(multcomp::glht(fit, "trend.wt = 0"))$test$tstat[[1]], z)
})

test_that("tidy() exponentiates the trend's estimates and limits alone", {
  skip_if_not_installed("generics")
  fit <- gp_fit(dist ~ speed, cars, trend = ~speed, family = Gamma("log"))
  expected <- generics::tidy(fit, conf.int = TRUE)
  columns <- c("estimate", "conf.low", "conf.high")
  is_trend <- expected$component == "trend"
  expected[is_trend, columns] <- exp(expected[is_trend, columns])
  expect_identical(generics::tidy(fit, conf.int = TRUE, exponentiate = TRUE), expected)
})

# With next to no process, the trend is lm()'s.
empty_cell <- subset(warpbreaks, wool != "B" | tension != "M")
empty_cell$x <- seq_len(nrow(empty_cell))
linear <- lm(breaks ~ wool * tension, empty_cell)
aliased <- gp_fit(
  breaks ~ x, empty_cell, cov_matern52(1e-6, 1), ~ wool * tension, sigma(linear),
  optimize = FALSE
)

test_that("an aliased coefficient is NA, as in lm()", {
  same <- function(a, b) expect_equal(a, b, ignore_attr = TRUE, tolerance = 1e-8)
  same(coef(aliased, "trend"), coef(linear))
  same(coef(aliased, "trend", complete = FALSE), coef(linear, complete = FALSE))
  same(vcov(aliased, "trend"), vcov(linear))
  same(vcov(aliased, "trend", complete = FALSE), vcov(linear, complete = FALSE))
  same(confint(aliased)[-(1:3), ], confint.default(linear))
  same(gp_parameters(aliased)$beta, coef(linear))
  same(model.matrix(aliased), model.matrix(linear))
  same(fitted(aliased), fitted(linear))
  same(df.residual(aliased), df.residual(linear))
  same(with(anova(aliased), Chisq / Df), anova(linear)$`F value`[1:3])
  same(with(drop1(aliased, test = "Wald"), Chisq / Df), drop1(linear, test = "F")$`F value`[-1])
  expect_identical(attr(logLik(aliased), "df"), 8L)
  expect_output(print(summary(aliased)), "woolB:tensionM +NA")
})

test_that("a trend that the data do not determine is not predicted", {
  new <- data.frame(x = 1, wool = "B", tension = c("L", "M", "H"))
  expect_warning(found <- predict(aliased, new), "row 2", class = "gpugp_not_estimable")
  expect_equal(found, replace(c(suppressWarnings(predict(linear, new))), 2, NA))
  expect_bad_argument(gp_add(aliased, cbind(new, breaks = 1)), "NA in the fit")
  expect_identical(nobs(gp_add(aliased, cbind(new, breaks = 1)[-2, ])), 47L)
})

test_that("aliases work with families, several responses, weights, starts and saving", {
  days <- transform(na.omit(airquality)[1:50, ], twice = 2 * Wind, first = seq_along(Wind) == 1)
  cases <- alist(
    gp_fit(Ozone ~ Temp, days, trend = trend, family = poisson),
    gp_fit(cbind(Ozone, Solar.R) ~ Temp, days, trend = trend, reml = TRUE),
    gp_fit(Ozone ~ Temp, days, trend = trend, method = "vecchia")
  )
  for (case in cases) {
    fits <- lapply(c(~ Wind + twice, ~Wind), function(trend) suppressWarnings(eval(case)))
    fit <- unserialize(serialize(fits[[1]], NULL))
    expect_equal(coef(fit)[!grepl("twice", names(coef(fit)))], coef(fits[[2]]))
    expect_equal(vcov(fit, complete = FALSE), vcov(fits[[2]]))
    expect_equal(
      predict(fit, days[1:3, ], se.fit = TRUE), predict(fits[[2]], days[1:3, ], se.fit = TRUE)
    )
    expect_equal(gp_loo(fit), gp_loo(fits[[2]]))
    expect_bad_argument(drop1(fit, "Wind", "Wald"), "`twice`, which is aliased")
  }
  fit <- gp_fit(Ozone ~ Temp, days, trend = ~first, weights = 1 - first)
  expect_identical(coef(fit)[["trend.firstTRUE"]], NA_real_)
  expect_equal(
    logLik(update(fit, starts = coef(fit))), logLik(gp_fit(Ozone ~ Temp, days[-1, ])),
    tolerance = 1e-6
  )
})

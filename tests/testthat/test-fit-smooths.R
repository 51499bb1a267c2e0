test_that("with no inputs a fit is a mixed model, as nlme and lme4 have it", {
  data <- as.data.frame(nlme::Orthodont)
  fit <- gp_fit(distance ~ 1, data, trend = ~ age + Sex, random = ~Subject, reml = TRUE)
  peer <- nlme::lme(distance ~ age + Sex, data, ~ 1 | Subject)
  expect_equal(c(logLik(fit)), c(logLik(peer)), tolerance = 1e-8)
  fit <- unserialize(serialize(fit, NULL))
  expect_each_close(unname(fitted(fit)), c(unname(fitted(peer))), 1e-5)
  expect_each_close(
    unname(predict(fit, data[1:3, ], random = FALSE)), c(predict(peer, data[1:3, ], 0)), 1e-5
  )
  expect_null(gp_parameters(fit)$covariance)
  expect_output(print(summary(fit)), "random.Subject")
  expect_equal(logLik(update(fit, starts = gp_parameters(fit))), logLik(fit))
  expect_bad_argument(update(fit, covariance = cov_gaussian()), "no process")
  expect_bad_argument(gp_fit(distance ~ 1, data), "names no inputs")
  skip_if_not_installed("lme4")
  slopes <- gp_fit(Reaction ~ 1, lme4::sleepstudy, trend = ~Days, random = ~ (Days || Subject))
  peer <- lme4::lmer(Reaction ~ Days + (Days || Subject), lme4::sleepstudy, REML = FALSE)
  expect_equal(logLik(slopes)[[1]], logLik(peer)[[1]], tolerance = 1e-7)
  herds <- gp_fit(
    cbind(incidence, size - incidence) ~ 1, lme4::cbpp, trend = ~period, random = ~herd,
    family = binomial
  )
  expect_each_close(c(logLik(herds), coef(herds)[["random.herd"]]), c(-91.9834, 0.6475), 2e-4, 1)
})

test_that("smooths in the trend are mgcv's, in the fit's rows and in new ones", {
  skip_if_not_installed("mgcv")
  data <- transform(airquality, summer = factor(Month %in% 7:8))
  new <- data.frame(Temp = c(60, 80, NA), Wind = c(5, 14, 9), summer = c("TRUE", "FALSE", "TRUE"))
  knots <- 6
  for (trend in c(
    ~ s(Temp) + s(log(Wind), k = knots, bs = "cs"), ~ summer + s(Wind, by = summer, k = 5),
    ~ t2(Temp, Wind, k = 4)
  )) {
    fit <- suppressWarnings(gp_fit(Ozone ~ 1, data, trend = trend, reml = TRUE))
    peer <- mgcv::gam(update(trend, Ozone ~ .), data = data, method = "REML")
    found <- predict(unserialize(serialize(fit, NULL)), new[1:2, ], se.fit = TRUE, random = FALSE)
    expected <- predict(peer, new[1:2, ], se.fit = TRUE)
    expect_each_close(found[1:2], lapply(expected, c), 0.01, rep(expected$se.fit, 2))
  }
  expect_true(is.na(predict(fit, new)[[3]]))
  expect_bad_argument(gp_fit(Ozone ~ Day, data, trend = ~ te(Temp, Wind)), "s() and t2()")
  expect_bad_argument(gp_fit(Ozone ~ Day, data, trend = ~ s(Month)), "mgcv cannot make `s(Month)`")
})

test_on_devices("a smooth works beside a process, exactly and by Vecchia's method", {
  skip_if_not_installed("mgcv")
  data <- quakes[1:150, ]
  exact <- gp_fit(depth ~ cbind(lat, long), data, cov_exponential(), ~ s(long, k = 6))
  near <- update(exact, method = "vecchia", neighbours = 50)
  expect_each_close(c(logLik(near)), c(logLik(exact)), 0.1, 1)
  found <- lapply(list(near, exact), predict, quakes[151:160, ], se.fit = TRUE)
  expect_each_close(found[[1]][1:2], found[[2]][1:2], 0.1, rep(found[[2]]$se.fit, 2))
  larger <- gp_add(exact, quakes[151:160, ])
  expect_equal(fitted(larger), predict(larger, quakes[1:160, ]))
})

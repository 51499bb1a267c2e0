test_on_devices("gpu_check() names the first failing cell in column order", {
  a <- matrix(1, 200, 150)
  a[cbind(c(190, 3, 140), c(130, 131, 130))] <- c(-1, -2, NA)
  model <- function(rates) gpu_check(rates, rates > 0, "positive")
  expect_check_failed(model(gpu_matrix(a)), "model: rates[140, 130] = NA, but it must be positive!")
  expect_check_failed(model(a), "model: rates[140, 130] = NA")
  expect_check_failed(model(gpu_matrix(diag(2), "lower")), "rates[2, 1] = 0")
  expect_check_failed(model(-0.5), "model: rates = -0.5, but")
  expect_check_failed(
    gpu_check(1:3, 1:3 < 2, "%s {small}", "n%d", "f"), "f: n%d[2] = 2, but it must be %s {small}!"
  )
  x <- gpu_matrix(1:3)
  expect_identical(model(x), x)
  expect_check_failed(gpu_check(x, FALSE, "other", fn = "f"), "f: x[1, 1] = 1")
  expect_bad_argument(gpu_check(x, x, "fine"), "`ok` must be logical")
  expect_bad_argument(gpu_check(x, t(x) > 0, "fine"), "`ok` is 1 x 3")
})

test_on_devices("the operand is evaluated once, by the kernel that checks it", {
  calls <- 0
  x <- gpu_matrix(random_matrix(20))
  rates <- function() {
    calls <<- calls + 1
    exp(x)
  }
  profile <- gpu_profile(checked <- gpu_check(rates(), rates() > 0, "positive"))
  expect_identical(calls, 1)
  expect_identical(sum(profile$launches), if (gpu_device() == "cpu") 0 else 1)
  expect_same(checked, exp(as.matrix(x)))
})

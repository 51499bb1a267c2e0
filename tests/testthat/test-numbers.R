# Every way in which an ordinary number reaches a gpu_matrix.
number_routes <- list(
  function(x, v) gpu_matrix(v),
  function(x, v) gpu_matrix(list2DF(list(a = v, b = 1:3))),
  function(x, v) x * v,
  function(x, v) v - x,
  function(x, v) x %*% v,
  function(x, v) crossprod(v, x),
  function(x, v) solve(x, v),
  function(x, v) forwardsolve(x, v),
  function(x, v) sweep(x, 2, v),
  function(x, v) gpu_ifelse(x > 1, v, 0),
  function(x, v) cbind(x, v),
  function(x, v) log(x, v[2]),
  function(x, v) round(x / 7, v),
  function(x, v) max(x, v),
  function(x, v) x[v],
  function(x, v) x[v, v],
  function(x, v) x[[v[2], 1]],
  function(x, v) `[<-`(x, v, value = 0),
  function(x, v) `[<-`(x, 1, , value = v),
  function(x, v) `diag<-`(x, v),
  function(x, v) `dim<-`(x[, 1, drop = FALSE], v[1:2]),
  function(x, v) gpu_dmvnorm(v, v[2], gpu_chol(x)),
  function(x, v) gp_cov(cov_gaussian(v[2], 1), v)
)

test_that("numbers with a class are converted, or refused by name", {
  skip_if_not_installed("units")
  x <- gpu_matrix(diag(3) + 0.5)
  plain <- c(1, 3, 2)
  for (route in number_routes) {
    label <- deparse1(body(route))
    expected <- on_host(route(x, plain))
    for (classed in list(bit64::as.integer64(plain), I(plain), ts(plain))) {
      expect_equal(on_host(route(x, classed)), expected, ignore_attr = TRUE, label = label)
    }
    expect_bad_argument(route(x, units::set_units(plain, "km")), "of type units")
    expect_bad_argument(route(x, as.difftime(plain, units = "mins")), "of type difftime")
  }
  expect_same(gpu_matrix(dist(1:3)), as.matrix(dist(1:3)))
  expect_identical(as.vector(gpu_matrix(bit64::as.integer64(c(NA, 2^40)))), c(NA, 2^40))
  expect_bad_argument(x + utils::as.roman(1:3), "of type roman, which has arithmetic of its own")
})

test_that("64-bit integers are read before their package has been loaded", {
  file <- withr::local_tempfile()
  saveRDS(bit64::as.integer64(1:3), file)
  seen <- in_new_process(function(file) as.vector(gpu_matrix(readRDS(file))), file)
  expect_identical(seen, c(1, 2, 3))
})

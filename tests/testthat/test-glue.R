# The compiled code must survive whatever a damaged object passes to it.

expect_refused <- function(call, message) expect_error(call, message, class = "gpugp_bad_argument")

one_exponential <- function(...) {
  description <- list(
    family = 2L, entries = 1L, column = 0L, steps = integer(), variance = 1, shape = 1,
    inverse_lengthscale = 1, centre = 0
  )
  utils::modifyList(description, list(...))
}

an_engine <- function() native_exact(matrix(c(1, 2, 3)), current_place(), 0)

test_that("a pointer of another kind or package is refused", {
  other_kind <- native_vecchia(rbind(1, 0), 1L, matrix(0L), 0:1)
  expect_refused(native_solve(other_kind, NULL), "kind expected")
  expect_refused(native_apply_precision(an_engine(), one_exponential(), 1), "kind expected")
  foreign <- getLoadedDLLs()$stats[["info"]]
  expect_refused(native_solve(foreign, NULL), "one of gpugp's")
  expect_refused(native_release(foreign), "one of gpugp's")
  expect_refused(native_referent(1), "weak")
  expect_false(native_is_held(unserialize(serialize(an_engine(), NULL))))
})

test_that("a value that cannot be converted is a classed error", {
  expect_refused(native_exact(1:3, current_place(), 0), "wrong form")
  expect_refused(native_shuffled_order("a"), "wrong form")
  expect_refused(native_covariance(list(a = 1), gpu_matrix(1), NULL), "wrong form")
  expect_refused(native_wait(integer()), "place")
})

test_that("a damaged covariance is refused", {
  x <- gpu_matrix(c(0, 1))
  expect_equal(new_matrix(native_covariance(one_exponential(), x, NULL))[2, 1], exp(-1))
  damages <- list(
    list(family = 99L), list(family = NA_integer_), list(entries = 2L), list(column = 1L),
    list(column = -1L), list(variance = double()), list(steps = c(0L, 0L, 5L)),
    list(centre = 1:2)
  )
  for (damage in damages) {
    expect_refused(native_covariance(do.call(one_exponential, damage), x, NULL), "covariance")
  }
})

test_that("shapes and indices that do not fit are refused", {
  place <- current_place()
  k <- one_exponential()
  column <- function(rows) matrix(as.double(seq_len(rows)))
  expect_refused(native_set_weights(an_engine(), column(2)), "each point")
  expect_refused(native_observe(an_engine(), column(2), column(3)), "each point")
  expect_refused(native_factor(an_engine(), k, 1), "needs data")
  expect_refused(native_predict(an_engine(), k, column(2), FALSE, 0L), "needs weights")
  expect_refused(native_draw(NULL, k, column(3), column(2), 0, place), "each point")
  records <- rbind(1:3, 0)
  for (members in list(c(0L, 3L), c(-1L, -1L), c(-2L, 0L), c(0L, -1L, 1L), c(NA, 0L))) {
    expect_refused(native_krige(records, 1L, matrix(members), k, k, place), "among the points")
  }
  expect_refused(native_krige(records, 2L, matrix(0L), k, k, place), "record")

  x <- gpu_matrix(matrix(1:6, 2))
  expect_refused(native_multiply(x, x), "3 x 3, not 2 x 3")
  expect_refused(native_cholesky(x, FALSE), "2 x 2")
  expect_refused(native_remap(x, 3L, 3L, along(1), along(2)), "inside the matrix")
  expect_refused(native_remap(x, 1L, 3L, along(1, 0, gpu_matrix(2)), along(2)), "inside the matrix")
  expect_refused(native_replace_cells(x, gpu_matrix(cbind(0, 3, 1))), "inside the matrix")
  expect_refused(native_with_view(x, 1L), "square")
})

test_that("bundles that do not fit their rows are refused", {
  given <- list(
    members = 0:1, starts = 0:2, y = c(0, 1), row_size = c(1, 1), weight = c(1, 1), eta = c(0, 0),
    peak = c(-1, 1), width = c(2, 2), step = c(0, 0), is_concave = TRUE,
    density = list(name = "logit", parameters = double())
  )
  cavities <- list(variance = c(1, 1), spread = c(1, 1))
  expect_equal(native_sweep(given, cavities, FALSE)$first[[2]], 0.5, tolerance = 1e-8)
  damages <- list(
    members = c(0L, 2L), members = c(0, 1), starts = c(0L, 0L, 2L), starts = c(0L, 1L), eta = 0,
    width = c(0, NA), density = function(rows, eta) 1
  )
  for (k in seq_along(damages)) {
    expect_refused(
      native_sweep(replace(given, names(damages)[[k]], damages[k]), cavities, TRUE), "damaged"
    )
  }
  for (wild in c(0, -1, NaN, Inf, 1e300)) {
    expect_length(
      native_sweep(given, list(variance = c(wild, 1), spread = c(1, wild)), TRUE)$value, 2
    )
  }
  expect_refused(native_tilted_laws(given, cavities, list(bundles = 2L), 0, double()), "must exist")
  expect_refused(native_run_sums(1:3 / 2, c(2L, 2L)), "among the values")
})

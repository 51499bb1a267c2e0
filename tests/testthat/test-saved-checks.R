# Every way to reach a field of nested lists.
field_paths <- function(x, path = integer()) {
  inner <- if (is.list(x) && !is.data.frame(x)) {
    unlist(lapply(seq_along(x), function(k) field_paths(x[[k]], c(path, k))), recursive = FALSE)
  }
  c(if (length(path) > 0) list(path), inner)
}

damages <- list(
  removed = function(x) NULL, shortened = function(x) if (is.atomic(x)) x[-1] else x,
  missing = function(x) if (is.atomic(x)) x[NA] else NA, text = function(x) "text"
)

test_that("a damaged fit gives its own answer or a classed error", {
  data <- withr::with_seed(1, wavy_data(12))
  ask <- function(fit) predict(fit, data[1:2, ], se.fit = TRUE)
  counts <- given_family_fit(transform(data, y = round(y)), poisson)
  for (fit in list(given_fit(data), given_fit(data, method = "vecchia", neighbours = 4), counts)) {
    expected <- ask(fit)
    for (path in field_paths(fit)) {
      for (damage in names(damages)) {
        broken <- fit
        broken[[path]] <- damages[[damage]](fit[[path]])
        found <- tryCatch(ask(broken), gpugp_bad_argument = function(e) expected, error = identity)
        # A posterior that is lost is found again.
        is_same <- if (identical(fit, counts)) {
          isTRUE(all.equal(found, expected, 1e-6))
        } else {
          identical(found, expected)
        }
        if (!is_same) fail(paste(damage, toString(path)))
      }
    }
    expect_identical(ask(fit), expected)
  }
})

test_that("the damaged field is named, whichever method meets it", {
  data <- withr::with_seed(1, wavy_data(12))
  fit <- given_fit(data)
  expect_bad_argument(predict(replace(fit, "weights", list(1:3)), data), "`weights`")
  fit$plan$family <- 99L
  methods <- list(
    predict, fitted, residuals, simulate, summary, print, vcov, coef, logLik, gp_loo, gp_posterior,
    gp_parameters, update, function(fit) gp_add(fit, data)
  )
  for (method in methods) expect_bad_argument(method(fit), "damaged: `plan`")
})

test_that("a damaged objective is refused", {
  objective <- gp_objective(1:9, sin(1:9), cov_matern32())
  saved <- environment(objective$fn)$search
  for (field in list(c("plan", "column"), c("model", "y"), c("space", "value"))) {
    broken <- saved
    broken[[field]] <- 99L
    expect_bad_argument(objective_value(broken, objective$par), "damaged")
  }
})

# Compares lists part by part, so that each quantity is on its own scale.
expect_same_answers <- function(actual, expected, tolerance, label) {
  for (name in names(expected)) {
    # Differences of gradients amplify rounding errors.
    own <- if (name == "errors") max(tolerance, 1e-3) else tolerance
    testthat::expect_equal(
      actual[[name]], expected[[name]],
      tolerance = own, label = paste(label, name)
    )
  }
}

# Before format 3, a family's answers came from Laplace's normal. Such a fit keeps its parameters
# and likelihood, and its other answers are those of a new fit there.
kept_answers <- function(fit, answers, new) {
  fit <- list(old = fit, opened = open_fit(fit))
  if (fit$old$format >= 3 || family(fit$old)$family == "gaussian") {
    return(answers)
  }
  model <- fit$opened$model
  model$observation$approximation <- "auto"
  fresh <- refitted(fit$opened, model, FALSE)
  testthat::expect_equal(fitted(fit$old), fitted(fresh), tolerance = 1e-6)
  testthat::expect_equal(predict(fit$old, new, TRUE), predict(fresh, new, TRUE), tolerance = 1e-5)
  answers[c("coef", "loglik", "errors", "added_loglik", "formula", "frame", "search", "jitter")]
}

test_that("released functions keep their arguments' names and order", {
  released <- strsplit(readLines(test_path("fixtures", "arguments.txt"))[-1], " ")
  for (line in released) {
    now <- as.character(names(formals(asNamespace("gpugp")[[line[[1]]]])))
    was <- line[-1]
    # After the dots, arguments are matched by their whole names, so new ones may come anywhere.
    by_position <- seq_len(match("...", was, length(was)))
    expect_identical(now[by_position], was[by_position], label = line[[1]])
    expect_identical(intersect(now, was), was, label = line[[1]])
  }
  is_method <- grepl(".", vapply(released, `[[`, "", 1), fixed = TRUE)
  expect_true(all(vapply(released[!is_method], `[[`, "", 1) %in% getNamespaceExports("gpugp")))
})

for (file in dir(test_path("fixtures"), "^all-format-")) {
  test_on_devices(paste("everything in", file, "gives what it gave"), {
    saved <- readRDS(test_path("fixtures", file))
    local_nearest_only()
    local_fitted_by_weights()
    local_saved_orders()
    on_cpu <- gpu_device() == "cpu"
    # The fixtures were made on the CPU, which has no single precision.
    chosen <- function(things) names(things)[on_cpu | !grepl("single", names(things))]
    for (name in names(saved$covariances)) {
      answers <- covariance_answers(saved$covariances[[name]], saved$x)
      expect_same_answers(answers, saved$answers$covariances[[name]], 1e-11, name)
    }
    for (things in saved[c("unasked", if (on_cpu) "asked")]) {
      for (name in chosen(things$objectives)) {
        answers <- objective_answers(things$objectives[[name]])
        expect_same_answers(answers, saved$answers$objectives[[name]], 1e-8, name)
      }
      for (name in chosen(things$fits)) {
        new <- if (name == "given") transform(saved$new, y = NA_real_) else saved$new
        answers <- fit_answers(things$fits[[name]], new)
        expected <- kept_answers(things$fits[[name]], saved$answers$fits[[name]], new)
        if (name %in% c("vecchia", "given")) {
          # These draws were given fewer of the observations and of each other.
          expect_same_answers(answers, expected["draws"], 0.01, name)
          expected$draws <- NULL
        }
        # Jitter of 1e-12 leaves four digits, and none in differences of gradients.
        if (name == "jitter") expected$errors <- NULL
        expect_same_answers(answers, expected, if (name == "jitter") 1e-3 else 1e-8, name)
      }
    }
  })
}

test_that("saved latent fits and objectives give what they gave", {
  saved <- readRDS(test_path("fixtures", "latent-format-2.rds"))
  local_saved_orders()
  local_fitted_by_weights()
  expect_same_answers(objective_answers(saved$objective), saved$answers$objective, 1e-7, "latent")
  for (name in names(saved$fits)) {
    answers <- fit_answers(saved$fits[[name]], saved$new)
    expected <- kept_answers(saved$fits[[name]], saved$answers$fits[[name]], saved$new)
    expect_same_answers(answers, expected, 1e-6, name)
  }
  for (damage in list(NA, "text", logical())) {
    saved$fits$noisy$model$settings$latent <- damage
    expect_bad_argument(predict(unserialize(serialize(saved$fits$noisy, NULL))), "damaged")
  }
})

test_that("a saved objective by Vecchia's method takes today's order, as a new one does", {
  saved <- readRDS(test_path("fixtures", "latent-format-2.rds"))
  model <- environment(saved$objective$fn)$search$model
  fresh <- gp_objective(
    model$points, model$y, saved$objective$unpack(saved$objective$par)$covariance,
    family = poisson, method = "vecchia", approximation = "laplace"
  )
  expect_same_answers(objective_answers(saved$objective), objective_answers(fresh), 1e-7, "latent")
  expect_lt(abs(objective_answers(fresh)$value - saved$answers$objective$value), 0.01)
})

test_on_devices("saved families, a user's too, give what they gave", {
  saved <- readRDS(test_path("fixtures", "families-format-3.rds"))
  for (name in names(saved$objectives)) {
    answers <- objective_answers(saved$objectives[[name]])
    expect_same_answers(answers, saved$answers$objectives[[name]], 1e-6, name)
  }
  for (name in names(saved$fits)) {
    answers <- fit_answers(saved$fits[[name]], saved$new)
    expect_same_answers(answers, saved$answers$fits[[name]], 1e-6, name)
  }
})

test_on_devices("saved tables, further families, smooths and priors give what they gave", {
  skip_if_not_installed("mgcv")
  saved <- readRDS(test_path("fixtures", "catalogue-format-3.rds"))
  for (name in names(saved$fits)) {
    answers <- catalogue_answers(saved$fits[[name]], saved$new)
    expect_same_answers(answers, saved$answers[[name]], 1e-6, name)
  }
})

test_that("a released fit of an outbreak opens with its likelihood, and the true total", {
  saved <- readRDS(test_path("fixtures", "outbreak-format-2.rds"))
  expect_gt(saved$total, 1e10)
  expect_identical(list(coef(saved$fit), logLik(saved$fit)), list(saved$coef, saved$loglik))
  expect_equal(sum(fitted(saved$fit)), 1251, tolerance = 1e-6)
  expect_output(print(saved$fit), "is Laplace's approximation")
  # A weight multiplied a Gamma row's log density, and in a saved objective still does.
  expect_equal(saved$weighted$fn(saved$weighted$par), saved$value, tolerance = 1e-10)
})

# helper-solver.R has the checks.

solver_generics <- Filter(
  function(name) utils::isS3stdGeneric(asNamespace("gpugp")[[name]]),
  Filter(
    function(name) is.function(asNamespace("gpugp")[[name]]),
    ls(asNamespace("gpugp"), pattern = "^solver_")
  )
)

test_that("every generic of a solver has a check, and only two are compulsory", {
  expect_setequal(paste0("solver_", names(solver_checks)), solver_generics)
  has_default <- paste0(solver_generics, ".default") %in% ls(asNamespace("gpugp"))
  # The third is asked only of a solver that says that it takes many.
  expect_setequal(solver_generics[!has_default], c("solver_factor", "solver_solve", "solver_many"))
})

for (name in names(solver_cases)) {
  test_on_devices(paste("the", name, "solver keeps the contract"), {
    local_plain_solver()
    case <- contract_case(name, if (name == "cluster") local_cluster())
    # A device keeps the table of the last covariance that it saw.
    gpu_free(gp_cov(case$system$plan$covariance, case$new[, 1:2]))
    held <- memory_held()
    for (part in names(solver_checks)) expect_no_error(check_solver(case, part))
    expect_identical(case$solver$traits$spreads_likelihood, name == "cluster")

    # It is not misled by what it last solved, nor by a failure. A latent solver sets a floor under
    # the noise, and so fails only by its covariance.
    case <- with_system(case, replace(case$system, "variance", list(rev(case$system$variance))))
    unsound <- case$system
    if (is_latent(case$solver)) unsound$theta[[1]] <- 1e200 else unsound$nugget <- -5
    expect_error(solver_factor(case$solver, unsound), class = "gpugp_not_positive_definite")
    for (part in c("factor", "solve", "sums")) expect_no_error(check_solver(case, part))
    if (case$is_signed) {
      unsound <- case$signed$system
      unsound$variance[[4]] <- -1e-3
      expect_error(solver_factor(case$solver, unsound), class = "gpugp_not_positive_definite")
    }
    solver_release(case$solver)
    if (name != "effects") expect_equal(memory_held(), held)
  })
}

spoilt <- function(value) {
  switch(typeof(value),
    double = ,
    integer = value * 1.2,
    logical = !value,
    character = paste("not", value),
    list = `[<-`(value, , lapply(value, spoilt)),
    closure = function(...) spoilt(value(...)),
    `NULL` = list(1),
    NULL
  )
}

# One that is called for its effect has none, or fails if it never had one.
broken <- function(method, part) {
  body(method) <- if (!part %in% c("extend", "release", "rest", "require_room")) {
    call("{", bquote(on.exit(return(.(spoilt)(returnValue())))), body(method))
  } else if (identical(body(method), quote(invisible()))) {
    quote(stop("broken"))
  }
  method
}

test_that("the checks fail when any one method is broken", {
  local_plain_solver()
  cluster <- local_cluster()
  cases <- lapply(names(solver_cases), contract_case, cluster)
  methods <- grep("^solver_\\w+[.]", ls(asNamespace("gpugp")), value = TRUE)
  expect_gt(length(methods), 50)
  is_caught <- vapply(methods, FUN.VALUE = NA, function(method) {
    part <- sub("^solver_(\\w+)[.].*", "\\1", method)
    local_binding(method, broken(asNamespace("gpugp")[[method]], part))
    # The checks see a copy of the namespace, in which dispatch would find the sound method.
    assign(method, asNamespace("gpugp")[[method]], environment(check_solver))
    withr::defer(rm(list = method, envir = environment(check_solver)))
    class <- sub(".*[.]", "", method)
    for (case in Filter(function(case) class %in% c(class(case$solver), "default"), cases)) {
      if (inherits(try(check_solver(case, part), silent = TRUE), "try-error")) {
        return(TRUE)
      }
    }
    FALSE
  })
  expect_identical(methods[!is_caught], character())
  # It was the breaks that they caught.
  for (case in cases) expect_no_error(for (part in names(solver_checks)) check_solver(case, part))
})

test_that("a solver of two methods serves a whole fit, and a family's", {
  local_plain_solver()
  withr::local_seed(1)
  data <- transform(wavy_data(50), count = rpois(50, exp(y)), g = gl(5, 10))
  new <- data[1:4, ]
  answers <- function(...) {
    fit <- gp_fit(data = data, covariance = cov_matern32(), random = ~g, ...)
    list(
      coef(fit), logLik(fit), sqrt(diag(vcov(fit))),
      predict(fit, new, TRUE, "prediction", parameters = "known"),
      fitted(fit), gp_loo(fit), simulate(fit, 2, 1, new), logLik(gp_add(fit, new))
    )
  }
  for (model in list(list(y ~ a + b), list(count ~ a, family = poisson))) {
    expect_equal(
      do.call(answers, c(model, method = "plain")), do.call(answers, model),
      tolerance = 1e-3
    )
  }
})

test_that("a family is refused by name where the solver cannot take one", {
  expect_bad_argument(
    gp_fit(dist ~ speed, cars, family = poisson, method = "vecchia", latent = FALSE),
    "poisson family cannot be used with method = \"vecchia\" and `latent = FALSE`"
  )
})

test_on_devices("an exact fit that cannot fit in memory is refused before any work", {
  withr::local_options(gpugp.memory_limit = 2^30)
  local_binding("evaluate_problem", function(...) stop("It began to work."))
  data <- data.frame(a = runif(1e5), b = runif(1e5), y = rnorm(1e5))
  expect_error(gp_fit(y ~ ., data), "GiB are needed .*\"vecchia\"", class = "gpugp_out_of_memory")
})

# The files in likelihoods/ were written in base R, with no thought of what can be differentiated.

needs_complex_numbers <- c("leslie_growth", "whittle")

for (file in list.files(test_path("likelihoods"), full.names = TRUE)) {
  test_that(paste("the likelihoods of", basename(file), "run unchanged"), {
    skip_if_not_installed("numDeriv")
    withr::local_seed(1)
    cases <- source(file, new.env(parent = globalenv()))$value
    for (name in names(cases)) {
      par <- cases[[name]][[1]]
      fn <- cases[[name]][[2]]
      if (name %in% needs_complex_numbers) {
        expect_error(gpu_gradient(fn, par), "complex", class = "gpugp_not_differentiable")
        next
      }
      found <- gpu_gradient(fn, par)
      expect_equal(found$value, as.vector(fn(par)), tolerance = 1e-12, label = name)
      expected <- numDeriv::grad(function(p) as.vector(fn(relist(p, par))), unlist(par))
      errors <- abs(unlist(found$gradient) - expected) / (abs(expected) + 1e-3)
      expect_lt(max(errors), 1e-6, label = name)
    }
  })
}

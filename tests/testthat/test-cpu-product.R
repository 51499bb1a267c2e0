with_cpu_product <- function(name, code) withr::with_envvar(c(GPUGP_CPU_PRODUCT = name), code)

cpu_product_name <- function() native_product_name(0L)

can_run <- function(name) {
  with_cpu_product(
    name, tryCatch(cpu_product_name() == name, gpugp_bad_argument = function(e) FALSE)
  )
}

for (name in Filter(can_run, c("AVX-512", "AVX2", "NEON", "portable"))) {
  test_that(paste("products of any shape and view are base R's, with the kernels", name), {
    withr::local_envvar(GPUGP_CPU_PRODUCT = name)
    withr::local_seed(1)
    sides <- c(1:9, 23:25, 119:121, 128, 129, 257, 300)
    for (round in 1:40) {
      dims <- sample(sides, 3, TRUE)
      a <- random_matrix(dims[[1]], dims[[2]])
      b <- random_matrix(dims[[2]], dims[[3]])
      turned <- function(x) if (runif(1) < 0.5) gpu_matrix(x) else t(gpu_matrix(t(x)))
      expect_same(turned(a) %*% turned(b), a %*% b)
      expect_same(tcrossprod(turned(a)), tcrossprod(a))
      square <- gpu_matrix(random_matrix(dims[[2]]), sample(views, 1))
      expect_same(square %*% turned(b), as.matrix(square) %*% b)
    }
    wide <- random_matrix(5, 1100)
    expect_same(crossprod(gpu_matrix(wide)), crossprod(wide))
    odd <- replace(random_matrix(30), c(3, 70, 200), c(NA, Inf, NaN))
    expect_identical(is.finite(as.matrix(gpu_matrix(odd) %*% odd)), is.finite(odd %*% odd))
  })

  test_that(paste("solves and factors have LAPACK's residuals, with the kernels", name), {
    withr::local_envvar(GPUGP_CPU_PRODUCT = name)
    withr::local_seed(2)
    for (size in c(3, 7, 128, 131, 300)) {
      a <- random_conditioned(size, 1e10)
      b <- random_matrix(size, 26)
      bound <- size * .Machine$double.eps
      root <- chol(gpu_matrix(a))
      expect_lt(norm(crossprod(as.matrix(root)) - a) / norm(a), bound)
      triangle <- as.matrix(root)
      residual <- function(left, x) {
        norm(left %*% as.matrix(x) - b) / norm(left) / norm(as.matrix(x))
      }
      expect_lt(residual(triangle, backsolve(root, b)), bound)
      expect_lt(residual(t(triangle), backsolve(root, b, transpose = TRUE)), bound)
      expect_lt(residual(t(triangle), forwardsolve(gpu_matrix(t(triangle)), b)), bound)
      general <- random_matrix(size)
      expect_lt(residual(general, solve(gpu_matrix(general), b)), bound)
    }
  })

  test_that(paste("a likelihood's bits do not depend on the threads, with the kernels", name), {
    withr::local_seed(3)
    x <- random_matrix(700, 3)
    y <- rnorm(700)
    loglik <- function(name, threads) {
      withr::local_options(gpugp.threads = threads)
      found <- with_cpu_product(name, gp_loglik(x, y, cov_matern52(1, 1:3), 0.3, gradient = TRUE))
      with_attributes(found)
    }
    expect_identical(loglik(name, 1), loglik(name, 2))
    expect_each_close(loglik(name, 2), loglik("BLAS", 2), 1e-11)
  })
}

test_that("the portable kernels are always there, and an unknown choice is named", {
  expect_true(can_run("portable"))
  expect_identical(with_cpu_product("BLAS", cpu_product_name()), "BLAS")
  x <- gpu_matrix(diag(4))
  expect_bad_argument(with_cpu_product("fast", x %*% x), "GPUGP_CPU_PRODUCT must be one of")
})

test_that("the reference BLAS gives way to the kernels, in a forked child too", {
  reference <- Sys.glob(c("/usr/lib/*/blas/libblas.so.3", "/usr/lib/*/lapack/liblapack.so.3"))
  skip_if(length(reference) != 2, "Debian's reference BLAS is not installed")
  skip_if(nzchar(Sys.getenv("CONDA_PREFIX")), "this R has libraries of its own")
  preload <- paste(c(Sys.getenv("LD_PRELOAD"), reference), collapse = " ")
  found <- in_new_process(env = c(
    LD_PRELOAD = trimws(preload), GPUGP_CPU_PRODUCT = ""
  ), function() {
    x <- gpu_matrix(matrix(1, 400, 400))
    total <- sum(x %*% x)
    child <- parallel::mccollect(parallel::mcparallel(sum(x %*% x)))[[1]]
    list(gpugp:::native_product_name(0L), c(total, child))
  })
  expect_identical(found, list(with_cpu_product("own", cpu_product_name()), c(400^3, 400^3)))
})

test_that("OpenMP's number of threads is the default, which the option overrides", {
  withr::local_envvar(OMP_NUM_THREADS = "1,4", OMP_THREAD_LIMIT = "")
  expect_identical(withr::with_options(list(gpugp.threads = NULL), cpu_threads()), 1L)
  expect_identical(withr::with_options(list(gpugp.threads = 2), cpu_threads()), 2L)
})

# From 1,024 columns on, a half is held in slices.
for (name in c("own", "BLAS")) {
  test_that(paste("halves in slices give base R's answers, with the product", name), {
    withr::local_envvar(GPUGP_CPU_PRODUCT = name)
    withr::local_seed(4)
    for (size in c(1024, 1163)) {
      x <- random_matrix(size, 2)
      k <- as.matrix(gp_cov(cov_exponential(1, 1), x)) + diag(size)
      b <- random_matrix(size, 5)
      expected <- chol(k)
      root <- chol(gpu_matrix(k))
      expect_same(root, expected)
      expect_same(chol2inv(root), chol2inv(expected))
      expect_same(backsolve(root, b), backsolve(expected, b))
      expect_same(crossprod(root), k)
      expect_same(gp_cov(cov_exponential(1, 1), x) %*% b, (k - diag(size)) %*% b)
      expect_same(root[100:400, 120:1000] * 2, 2 * expected[100:400, 120:1000])
      found <- gp_loglik(x, b[, 1], cov_exponential(1, 1), 1, gradient = TRUE)
      expect_each_close(c(found), reference_loglik(k, b[, 1]), 1e-12)
      weights <- tcrossprod(solve(k, b[, 1])) - chol2inv(expected)
      slopes <- c(sum(weights * (k - diag(size))), sum(diag(weights)))
      expect_each_close(unname(attr(found, "gradient")[-2]), slopes, 1e-10)
    }
  })
}

test_that("a likelihood and its gradient hold under 0.7 n^2 cells", {
  peak <- in_new_process(function() {
    x <- matrix(seq_len(4000) %% 97, 2000)
    gp_loglik(x, sin(1:2000), cov_matern52(1, 3), 1, gradient = TRUE)
    gpu_memory()$peak
  })
  expect_lt(peak, 0.7 * 8 * 2000^2)
})

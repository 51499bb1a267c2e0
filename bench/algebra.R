# Thin products, solves, transfers and decompositions, beside PyTorch's, each with its error.
#   Rscript bench/algebra.R [JOB:N ...] [alone] [profile]
source("bench/common.R")

thin <- c(
  "times_vector", "transposed_times_vector", "symmetric_times_vector", "times_16",
  "forward_solve", "back_solve", "forward_solve_16"
)
usual <- c(
  paste0(thin, ":16384"), paste0(c("solve", "upload", "download", "qr", "qr_with_q"), ":8192"),
  paste0("eigen:", c(8192, 16384)), "svd:2048"
)
names <- grep(":", arguments, value = TRUE)
if (length(names) == 0) names <- usual
peers <- if (!"alone" %in% arguments) run_peers("algebra", names)

# Cells of full rank and no pattern, made on the device.
scrambled <- function(rows, cols = rows) {
  gpu_compute(sin(1e7 * tcrossprod(gpu_matrix(runif(rows)), gpu_matrix(runif(cols)))))
}

size_of <- function(x) sqrt(sum(x^2))

# Each gives the work to time, and the error of its result beside the sizes of the operands.
product_job <- function(a, columns = 1) {
  b <- scrambled(nrow(a), columns)
  list(run = function() a %*% b, error = function(result) {
    plain <- rowSums(t(t(a) * as.vector(b[, 1])))
    size_of(as.vector(result[, 1]) - plain) / size_of(plain)
  })
}

solve_job <- function(a, solver, columns = 1) {
  b <- scrambled(nrow(a), columns)
  list(run = function() solver(a, b), error = function(x) {
    size_of(a %*% x - b) / size_of(a) / size_of(x)
  })
}

triangle <- function(n) {
  a <- scrambled(n)
  diag(a) <- n
  gpu_compute(gpu_matrix(a, "lower"))
}

symmetric <- function(n) gpu_compute(gpu_matrix(scrambled(n), "symmetric"))

# The worse of the residual and of the columns' departure from orthonormality.
factor_job <- function(a, run, sides) {
  list(run = function() run(a), error = function(result) {
    both <- sides(result)
    products <- crossprod(both[[1]])
    diag(products) <- diag(products) - 1
    max(size_of(both[[1]] %*% both[[2]] - a) / size_of(a), size_of(products) / sqrt(nrow(a)))
  })
}

job_for <- function(kind, n) {
  switch(kind,
    times_vector = product_job(scrambled(n)),
    transposed_times_vector = product_job(t(scrambled(n))),
    symmetric_times_vector = product_job(symmetric(n)),
    times_16 = product_job(scrambled(n), 16),
    forward_solve = solve_job(triangle(n), forwardsolve),
    back_solve = solve_job(t(triangle(n)), backsolve),
    forward_solve_16 = solve_job(triangle(n), forwardsolve, 16),
    solve = solve_job(scrambled(n), solve),
    upload = ,
    download = {
      a <- scrambled(n)
      on_host <- as.matrix(a)
      run <- function() if (kind == "upload") gpu_matrix(on_host) else as.matrix(a)
      list(run = run, error = function(result) size_of(a - result))
    },
    qr = factor_job(scrambled(n), qr, function(parts) list(qr.Q(parts), qr.R(parts))),
    qr_with_q = factor_job(scrambled(n), function(a) {
      parts <- qr(a)
      list(qr.Q(parts), qr.R(parts))
    }, identity),
    eigen = factor_job(symmetric(n), eigen, function(e) list(e$vectors, e$values * t(e$vectors))),
    svd = factor_job(scrambled(n), svd, function(s) list(s$u, s$d * t(s$v)))
  )
}

set.seed(1)
for (name in names) {
  job <- job_for(sub(":.*", "", name), as.integer(sub(".*:", "", name)))
  result <- NULL
  # As in Python, a result's memory is given back when the next takes its name.
  is_one_matrix <- inherits(job$run(), "gpu_matrix")
  ms <- time_ms(leaves_garbage = !is_one_matrix, budget_seconds = 1, function(run) {
    if (is_one_matrix && run > 0) gpu_free(result)
    result <<- job$run()
  })
  peer <- if (is.null(peers)) NA else peers[[name]]
  cat(sprintf(
    "%-30s %9.2f ms | PyTorch %9.2f ms | ours takes %.2f times as long | error %.1e\n",
    name, ms, peer, ms / peer, job$error(result)
  ))
  if ("profile" %in% arguments) print_profile(gpu_profile(job$run()))
  rm(job, result)
  invisible(gc())
}

# For tests of breadth, which would build hundreds of kernels.
breadth_devices <- function() {
  Filter(function(device) {
    local_device(device)
    !is_slow_to_build()
  }, test_devices)
}

# Holds a program in base R to its own answers, with the matrices among its inputs on the device.
# It gives a number, or a list of results of which the first is one. Each is compared on its own
# scale, and so is that number's derivative by each element of `par`, along a random direction.
expect_program <- function(program, ..., par = NULL, tolerance = 1e-9) {
  on_device <- function(inputs) lapply(inputs, function(x) if (is.matrix(x)) gpu_matrix(x) else x)
  run <- function(par, inputs) {
    results <- do.call(program, c(if (length(par) > 0) list(par), inputs))
    if (is.list(results)) results else list(results)
  }
  plain <- list(...)
  placed <- on_device(plain)
  expected <- run(par, plain)
  found <- lapply(run(on_device(par), placed), function(x) if (isS4(x)) as.matrix(x) else x)
  expect_length(found, length(expected))
  for (k in seq_along(expected)) expect_equal(found[[k]], expected[[k]], tolerance = tolerance)

  differences <- lapply(stats::setNames(nm = names(par)), function(name) {
    direction <- stats::rnorm(length(par[[name]]))
    at <- function(step) c(run(`[[<-`(par, name, par[[name]] + step * direction), plain)[[1]])
    slope <- (8 * (at(1e-4) - at(-1e-4)) - (at(2e-4) - at(-2e-4))) / 12e-4
    list(direction = direction, slope = unname(slope))
  })
  starts <- list(list(on_device(par), placed), list(par, placed), list(par, plain))
  for (start in if (length(par) > 0) starts) {
    found <- gpu_gradient(function(p) run(p, start[[2]])[[1]], start[[1]])
    expect_equal(found$value, as.vector(expected[[1]]), tolerance = tolerance)
    for (name in names(par)) {
      slope <- sum(as.vector(found$gradient[[name]]) * differences[[name]]$direction)
      expect_equal(slope, differences[[name]]$slope, tolerance = 1e-6, label = name)
    }
  }
}

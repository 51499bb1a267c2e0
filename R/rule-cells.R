# Reverse rules of the functions that work cell by cell.

# A product in which zero wins, so that an infinite or missing slope does no harm where nothing
# flows, as in the branch of ifelse() that is not taken.
chain <- function(a, b) {
  if (isS4(a) || isS4(b)) {
    return(map_cells("chain", list(bar = a, slope = b)))
  }
  product <- a * b
  if (anyNA(product)) product[which(a == 0 | b == 0)] <- 0
  product
}

# `slopes(result, ...)` gives, for each input, a function for the derivative by it.
cell_rule <- function(inputs, forward, slopes) {
  track(inputs, forward, function(bar, result, wanted, ...) {
    # Only the result's shape counts, and R's densities take lengths that arithmetic would not.
    values <- if (isS4(result)) list(...) else lapply(list(...), as_cells_of, length(result))
    if (!isS4(result)) attributes(result) <- attributes(bar) <- NULL
    # R warns of NaN, which the forward pass has done already.
    suppressWarnings({
      adjoints <- do.call(slopes, c(list(result = result), values))
      for (k in seq_along(wanted)) adjoints[k] <- list(if (wanted[[k]]) chain(bar, adjoints[[k]]()))
    })
    adjoints
  })
}

# The same for single numbers on the host, as in a loop, whose slopes cost less to take at once.
one_cell_rule <- function(inputs, values, forward, slopes) {
  steps <- locate_inputs(inputs)
  result <- do.call(forward, values)
  if (all(steps == 0L)) {
    return(result)
  }
  taken <- function() {
    found <- do.call(slopes, c(list(result = result), values))
    for (k in which(steps > 0L)) found[[k]] <- found[[k]]()
    found[seq_along(steps)]
  }
  native_add_sloped_step(result, steps, withCallingHandlers(taken(), warning = muffle), 1)
}

muffle <- function(warning) invokeRestart("muffleWarning")

as_cells_of <- function(x, count) {
  if (isS4(x)) x <- as.vector(x)
  if (length(x) == 1 || length(x) == count) as.vector(x) else rep_len(x, count)
}

# Ordinary operands as plain numbers. Of their classes only "dist" matters, to as.matrix().
check_constants <- function(inputs) {
  if (native_are_plain(inputs[native_steps_of(inputs) == 0L])) {
    return(inputs)
  }
  for (k in seq_along(inputs)) {
    x <- inputs[[k]]
    if (is_value(x) || is.null(x)) next
    if (is.complex(x)) {
      where <- "here. Keep the real and imaginary parts apart, with cos() and sin()"
      if (any_tracked(inputs)) stop_untrackable("complex numbers", where, advise = FALSE)
    }
    name <- c(names(inputs)[k][nzchar(names(inputs)[k])], "...")[[1]]
    x <- if (is.data.frame(x)) as_host_matrix(x, name) else check_array(x, name)
    if (is.object(x) && !inherits(x, "dist")) {
      attributes(x) <- attributes(x)[intersect(names(attributes(x)), c("dim", "dimnames", "names"))]
    }
    inputs[[k]] <- x
  }
  inputs
}

# As check_cells(), for any number of dimensions.
check_array <- function(x, name) {
  if (length(dim(x)) > 2 && (is.numeric(x) || is.logical(x))) {
    return(array(x, dim(x), dimnames(x)))
  }
  check_cells(x, name)
}

# A function of inst/kernels/core/cell_functions.h that base R lacks. The CPU back end serves the
# host.
map_anywhere <- function(name, operands) {
  if (any_of(is_gpu_matrix, operands)) {
    return(map_cells(name, operands))
  }
  count <- max(lengths(operands))
  place <- place_at("double", "cpu")
  download(map_cells(name, lapply(operands, function(x) upload(rep_len(x, count), place))))
}

# At zero, where a root has no finite slope, it is taken as flat: that is right for a distance,
# whose square has no slope there either.
power_by_base <- function(base, power) {
  if (identical(power, 2)) {
    return(2 * base)
  }
  flat_at_zero(base + 0 * power, power, power * base^(power - 1))
}

flat_at_zero <- function(x, power, slope) ifelse(x == 0 & power < 1, 0, slope)

operator_slopes <- list(
  `*` = function(result, e1, e2) list(function() e2, function() e1),
  `/` = function(result, e1, e2) list(function() 1 / e2, function() -result / e2),
  `^` = function(result, e1, e2) {
    list(function() power_by_base(e1, e2), function() chain(result, log(e1)))
  },
  `%%` = function(result, e1, e2) list(function() 1, function() -(e1 %/% e2))
)

tracked_operator <- function(name, e1, e2) {
  operator <- get(name, baseenv())
  forward <- function(e1, e2) operator(e1, e2)
  inputs <- check_constants(list(e1 = e1, e2 = e2))
  result <- native_operate(name, inputs)
  if (!is.null(result)) {
    return(result)
  }
  if (name %in% c("+", "-")) {
    return(track(inputs, forward, function(bar, result, wanted, ...) {
      list(bar, if (name == "+") bar else if (wanted[[2]]) -bar)
    }))
  }
  if (name %in% names(operator_slopes)) {
    result <- cell_rule(inputs, forward, operator_slopes[[name]])
    return(if (name %in% c("*", "/")) note_scaled(result, name, inputs$e1, inputs$e2) else result)
  }
  result <- forward(value_of(inputs$e1), value_of(inputs$e2))
  # R's `if` cannot read a gpu_matrix.
  if (isS4(result) && length(result) == 1) result <- as.matrix(result)
  # The user's `if` may be about to fail on this, which gpu_objective() takes for an overflow.
  if (!is.null(session$tape) && !isS4(result)) session$tape$compared_missing <- anyNA(result)
  result
}

#' @include tape.R matrix-math.R
set_methods("Ops", c("e1", "e2"), class = "gpu_tracked", function(e1, e2) {
  result <- native_operate(.Generic, list(e1, e2))
  if (is.null(result)) tracked_operator(.Generic, e1, e2) else result
})

setMethod("Ops", c("gpu_tracked", "missing"), function(e1, e2) {
  if (!.Generic %in% c("+", "-")) bad_argument("this operator needs two operands.")
  if (.Generic == "+") {
    return(e1)
  }
  native_operate("-", list(e1)) %||% track(list(e1), function(x) -x, function(bar, ...) list(-bar))
})

#' @export
`!.gpu_tracked` <- function(x) !value_of(x)

# The derivative of each function at x, where its value is y.
math_slopes <- list(
  abs = function(x, y) sign(x),
  sqrt = function(x, y) flat_at_zero(x, 0.5, 0.5 / y),
  exp = function(x, y) y,
  expm1 = function(x, y) exp(x),
  log = function(x, y) 1 / x,
  log2 = function(x, y) 1 / (x * log(2)),
  log10 = function(x, y) 1 / (x * log(10)),
  log1p = function(x, y) 1 / (1 + x),
  cos = function(x, y) -sin(x),
  sin = function(x, y) cos(x),
  tan = function(x, y) 1 + y^2,
  cospi = function(x, y) -pi * sinpi(x),
  sinpi = function(x, y) pi * cospi(x),
  tanpi = function(x, y) pi * (1 + y^2),
  acos = function(x, y) -1 / sqrt((1 - x) * (1 + x)),
  asin = function(x, y) 1 / sqrt((1 - x) * (1 + x)),
  atan = function(x, y) 1 / (1 + x^2),
  cosh = function(x, y) sinh(x),
  sinh = function(x, y) cosh(x),
  tanh = function(x, y) 1 / cosh(x)^2,
  acosh = function(x, y) 1 / (sqrt(x - 1) * sqrt(x + 1)),
  asinh = function(x, y) 1 / cosh(y),
  atanh = function(x, y) 1 / ((1 - x) * (1 + x)),
  gamma = function(x, y) y * digamma(x),
  lgamma = function(x, y) digamma(x),
  digamma = function(x, y) trigamma(x),
  trigamma = function(x, y) map_anywhere("tetragamma", list(x = x))
)

tracked_math <- function(name, x) {
  if (startsWith(name, "cum")) {
    return(tracked_cumulation(name, off_device(x)))
  }
  f <- get(name, baseenv())
  if (name %in% c("sign", "floor", "ceiling", "trunc")) {
    return(f(value_of(x)))
  }
  slope <- math_slopes[[name]] %||% unsupported(x)
  cell_rule(list(x = x), function(x) f(x), function(result, x) list(function() slope(x, result)))
}

#' @export
Math.gpu_tracked <- function(x, ...) {
  result <- if (nargs() == 1L) native_operate(.Generic, list(x))
  if (!is.null(result)) {
    return(result)
  }
  switch(.Generic,
    log = tracked_logarithm(x, ...),
    round = ,
    signif = do.call(.Generic, lapply(list(x, ...), value_of), envir = baseenv()),
    tracked_math(.Generic, x)
  )
}

tracked_logarithm <- function(x, base = NULL, ...) {
  check_no_dots(...)
  logs <- tracked_math("log", x)
  if (is.null(base)) logs else logs / log(check_constants(list(base = base))$base)
}

# `choose` is ifelse() or gpu_ifelse(), and `test` is as long as either branch.
chosen <- function(test, yes, no, choose) {
  inputs <- check_constants(list(test = test, yes = yes, no = no))
  values <- native_values_of(inputs)
  if (identical(choose, base::ifelse) && native_are_plain(values)) {
    return(moved(inputs[-1], function(at) base::ifelse(values$test, at$yes, at$no)))
  }
  forward <- function(test, yes, no) {
    result <- choose(test, yes, no)
    if (holds_logical(result) && any_tracked(inputs)) result + 0 else result
  }
  track(inputs, forward, function(bar, result, wanted, test, yes, no) {
    where <- function(taken) chain(bar, taken & !is.na(taken))
    list(NULL, if (wanted[[2]]) where(test), if (wanted[[3]]) where(!test))
  })
}

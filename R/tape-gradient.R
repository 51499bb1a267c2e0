#' The gradient of any function
#'
#' `gpu_gradient()` gives the value and the gradient of a function written in ordinary R, by reverse
#' mode, at a few times the cost of the value. `gpu_objective()` does the same for [optim()].
#' [gpu_tracked] lists what the function may do.
#'
#' The objective's `gr` after `fn` at the same point repeats nothing, unless a variable that `fn`
#' reads has changed, or is an environment and so may have. Where a factorisation or a
#' check fails, a parameter overflows or the value is not finite, `fn` gives a finite value well
#' above that at the start, so that the optimiser backs off. So it does once `gr` has found a
#' gradient that is not finite, which also gives a warning. The start itself must work.
#'
#' A saved objective holds `fn` with copies of the variables that it names, as they were when it was
#' saved, and nothing else from its environment.
#'
#' @param fn A function of `par` that returns one number. It must not call `gpu_gradient()` or an
#'   objective's functions itself.
#' @param par A numeric vector, matrix, array or `gpu_matrix`, or a named list of those. A
#'   `gpu_matrix` with a view is a function of the cells that [gpu_matrix()] reads for that view.
#' @param ... Further arguments of `fn`.
#' @return `gpu_gradient()`: a list of `value` and `gradient`. That has the shape and names of
#'   `par`, and is on the device where `par` is.
#'
#'   `gpu_objective()`: a list of `par`, a flat named vector; `fn(par)`, `gr(par)`, and
#'   `he(par)` as from [gpu_hessian()]; and `unpack(par)`, which gives a flat vector its first shape
#'   again.
#' @examples
#' gpu_gradient(function(p) sum(p^2 * 1:3), c(a = 1, b = 1, c = 2))
#'
#' x <- matrix(runif(100), ncol = 2)
#' y <- sin(5 * x[, 1]) + x[, 2] + rnorm(50, sd = 0.1)
#' objective <- gpu_objective(function(p) {
#'   k <- gp_cov(cov_matern52(exp(p$log_sigma), exp(p$log_scale)), x)
#'   diag(k) <- diag(k) + exp(2 * p$log_noise)
#'   r <- chol(k)
#'   sum(log(diag(r))) + sum(backsolve(r, y, transpose = TRUE)^2) / 2
#' }, list(log_sigma = 0, log_scale = c(0, 0), log_noise = -1))
#' best <- optim(objective$par, objective$fn, objective$gr, method = "BFGS")
#' objective$unpack(best$par)
#' @export
gpu_gradient <- function(fn, par, ...) {
  par <- check_parameters(par)
  check_function(fn, "fn")
  tape <- new_tape()
  on.exit(release_tape(tape))
  record_on(tape, function(par) in_scope(fn)(par, ...), par)
  list(value = tape$value, gradient = gradient_from(tape, par))
}

check_function <- function(x, name) {
  if (!is.function(x)) {
    bad_argument("`", name, "` must be a function, but it is ", describe_type(x), ".")
  }
  x
}

check_not_nested <- function() {
  if (!is.null(session$tape)) {
    bad_argument("differentiation cannot be nested. gpu_hessian() gives second derivatives.")
  }
}

parameter_list <- function(par) if (is.list(par)) par else list(par)

# Applies f(parameter, position) to each, and keeps the shape of `par`.
map_parameters <- function(par, f) {
  if (is.list(par)) Map(f, par, seq_along(par)) else f(par, 1L)
}

check_parameters <- function(par) {
  check_not_nested()
  if (is.list(par) && (is.object(par) || length(usable_names(names(par))) == 0)) {
    bad_argument("a list `par` must be plain, with a different name for each of its elements.")
  }
  map_parameters(par, function(x, k) {
    name <- if (is.list(par)) paste0("par$", names(par)[[k]]) else "par"
    if (holds_logical(x)) bad_argument("`", name, "` must be numeric, but it is logical.")
    if (is_gpu_matrix(x)) {
      return(x)
    }
    x <- check_array(x, name)
    if (is_plain_vector(x)) check_numeric(x, name) else array(as.double(x), dim(x), dimnames(x))
  })
}

with_tape <- function(tape, is_open, code) {
  check_not_nested()
  on.exit({
    session$tape <- NULL
    native_use_tape(NULL, FALSE)
  })
  session$tape <- tape
  native_use_tape(tape$record, is_open)
  code
}

# Runs the function, and leaves its `value` on the tape with its step as `output`, if it has one.
record_on <- function(tape, compute, par) {
  on.exit(for (demote in tape$demotions) demote())
  with_tape(tape, TRUE, {
    leaves <- map_parameters(par, function(x, k) add_step(keep_on(tape, x)))
    tracked <- map_parameters(leaves, function(x, k) {
      if (is_on_device(x) && gpu_view(x) != "full") viewed(x, gpu_view(x), identity) else x
    })
    result <- explaining_failures(compute(tracked))
    if (!is.null(tape$hidden_failure)) stop(tape$hidden_failure)
    value <- value_of(result)
    if (!(is_gpu_matrix(value) || is.numeric(value) || is.logical(value)) || length(value) != 1) {
      got <- if (is_tracked(result)) c(length(value), "numbers") else c("one", describe_type(value))
      bad_argument("`fn` must return one number, but it gave ", got[[1]], " ", got[[2]], ".")
    }
    tape$output <- if (is_tracked(result)) locate_inputs(list(result))
    tape$value <- as.double(value)
  })
}

gradient_from <- function(tape, par) {
  bars <- with_tape(tape, FALSE, {
    if (!is.null(tape$output)) sweep_back(tape, tape$output)
    lapply(seq_along(parameter_list(par)), adjoint_of)
  })
  map_parameters(par, function(x, k) {
    if (!is_gpu_matrix(x)) {
      return(`attributes<-`(bars[[k]], attributes(x)))
    }
    bar <- bars[[k]] %||% spread_over(0, x)
    view <- if (gpu_view(x) == "symmetric") "lower" else gpu_view(x)
    gpu_compute(`dimnames<-`(with_view(bar, view), dimnames(x)))
  })
}

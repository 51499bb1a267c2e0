#' Second derivatives of any function
#'
#' `gpu_hessian()` gives the matrix of second derivatives of a function that [gpu_gradient()] takes.
#' At the minimum of a negative log likelihood, its inverse is the covariance of the estimates. The
#' objectives of [gpu_objective()] and [gp_objective()] have the same as `he`, for [nlminb()].
#'
#' It takes differences of the exact gradient, with Richardson's extrapolation. Each parameter's
#' step is found by trial, so their units do not matter, and at the edge of a domain it is taken on
#' one side. A smooth function needs about four gradients for each parameter, and cell `[i, j]` is
#' then right to `1e-6` of the root of the product of cells `[i, i]` and `[j, j]`. If no step gives
#' three digits, as at a kink, it warns with class `gpugp_rough_hessian`.
#'
#' @inheritParams gpu_gradient
#' @return A symmetric matrix, with a row and a column for each cell of `par`, named as by
#'   [unlist()].
#' @examples
#' loss <- function(p) -sum(dweibull(precip, p[["shape"]], p[["scale"]], log = TRUE))
#' objective <- gpu_objective(loss, c(shape = 1, scale = 30))
#' best <- nlminb(objective$par, objective$fn, objective$gr, objective$he, lower = 0)
#' cbind(estimate = best$par, se = sqrt(diag(solve(gpu_hessian(loss, best$par)))))
#' @export
gpu_hessian <- function(fn, par, ...) {
  state <- program_state(fn, par, list(...))
  on.exit(forget_latest(memory_of(state)))
  program_hessian(state, state$start)
}

program_hessian <- function(state, par) {
  at <- stats::setNames(check_flat(state, par), names(state$start))
  centre <- differentiated_program(state, at)
  if (!is.null(centre$error)) {
    way_out(state, centre)
    return(hessian_at_failure(at))
  }
  # Past the edge of its domain a function may stop(), or return a constant.
  gradient_at <- function(point) {
    own <- tryCatch(
      suppressWarnings(differentiated_program(state, point)),
      simpleError = function(error) NULL
    )
    is_usable <- !is.null(own) && is.null(own$error) && own$is_tracked == centre$is_tracked
    if (is_usable) own$slopes else NA * point
  }
  gradients_at <- function(points) matrix(apply(points, 2, gradient_at), length(at))
  differenced_hessian(gradients_at, at, centre$slopes)
}

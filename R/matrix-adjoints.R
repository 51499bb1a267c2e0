#' Reverse mode through a Cholesky factor
#'
#' Given the derivatives of some number `f` by the cells of `factor = gpu_chol(A)`, finds its
#' derivatives by the cells of `A`, taken as a function of its lower half. So `df = sum(G * dA)` for
#' a symmetric `dA`, and `G` can go straight to [gp_cov_adjoint()]. It takes twice the arithmetic of
#' the factorisation.
#'
#' @param factor A `gpu_matrix` of view `"lower"`.
#' @param factor_bar A matrix of the same shape, of which the lower half is read.
#' @return `G`, a `gpu_matrix` of view `"lower"`.
#' @references Murray, I. (2016). Differentiation of the Cholesky decomposition. arXiv:1602.07527.
#' @examples
#' factor <- gpu_chol(gp_cov(cov_exponential(1, 2), 1:3))
#' # The derivative of log det A = 2 sum(log(diag(factor))).
#' gpu_chol_adjoint(factor, diag(2 / diag(factor)))
#' @export
gpu_chol_adjoint <- function(factor, factor_bar) {
  factor <- check_factor(factor)
  bar <- check_shape(
    as_operand(factor_bar, "factor_bar", place_of(factor)), "factor_bar", dim(factor)
  )
  bar <- check_finite_cells(with_view(bar, "lower"), "factor_bar", keep = FALSE)
  new_matrix(native_cholesky_adjoint(factor, bar), dimnames(factor))
}

check_factor <- function(factor) {
  view <- gpu_view(check_gpu_matrix(factor, "factor"))
  if (!view %in% c("lower", "diagonal")) {
    bad_argument(
      "`factor` has the view \"", view, "\", but it must be \"lower\", as gpu_chol() gives."
    )
  }
  check_diagonal(
    check_finite_cells(factor, "factor"), "factor", function(cells) cells > 0, "positive"
  )
}

#' Multivariate normal log density
#'
#' @param y A vector, or a matrix or `gpu_matrix` of one column.
#' @param mean The same, or one number.
#' @param factor The lower Cholesky factor of the covariance, from [gpu_chol()].
#' @param gradient Whether to attach the gradient.
#' @return The log density. Its attribute `"gradient"` is a list of `y` and `mean`, ordinary vectors
#'   as long as those arguments, and `factor`, a `gpu_matrix` for [gpu_chol_adjoint()].
#' @examples
#' factor <- gpu_chol(gp_cov(cov_exponential(1, 2), 1:3))
#' gpu_dmvnorm(c(0.5, 0, -1), 0, factor, gradient = TRUE)
#' @export
gpu_dmvnorm <- function(y, mean, factor, gradient = FALSE) {
  if (any_tracked(list(y, mean, factor)) && isFALSE(gradient)) {
    return(tracked_normal_density(y, mean, factor))
  }
  size <- nrow(check_factor(factor))
  y <- check_finite(as_observations(y, "y", size), "y")
  mean <- check_finite(as_observations(mean, "mean", c(1, size)), "mean")
  whitened <- forwardsolve(factor, y - mean)
  diagonal <- diag(factor, names = FALSE)
  density <- -sum(whitened^2) / 2 - sum(log(diagonal)) - size * log(2 * pi) / 2
  if (!check_flag(gradient, "gradient")) {
    return(density)
  }
  solved <- forwardsolve(factor, whitened, transpose = TRUE)
  by_factor <- times_transposed(upload(solved, place_of(factor)), whitened, "lower")
  diag(by_factor) <- solved * whitened - 1 / diagonal
  by_mean <- if (length(mean) == size) solved else sum(solved)
  structure(density, gradient = list(y = -solved, mean = by_mean, factor = by_factor))
}

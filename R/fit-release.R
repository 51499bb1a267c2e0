#' Give back the device memory of fits
#'
#' The latest few fits keep their Cholesky factors on the device, so that standard errors and
#' simulations need no new factorisation. Later fits drop them as needed, and so does the garbage
#' collector. `gp_release()` drops them now, to make room for other work. The fits stay valid.
#' A fit by [Vecchia's approximation][gp_vecchia], if given, drops its summaries of the data.
#'
#' @param fit A fit from [gp_fit()], or `NULL` for all.
#' @return `NULL`, invisibly.
#' @examples
#' fit <- gp_fit(dist ~ speed, cars)
#' gp_release(fit)
#' predict(fit, data.frame(speed = 10), se.fit = TRUE)
#' @export
gp_release <- function(fit = NULL) {
  if (is.null(fit)) {
    drop_factors()
  } else {
    solver <- solver_of(open_fit(fit))
    solver_release(solver)
    release_parcels(solver)
  }
  invisible()
}

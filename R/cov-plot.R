#' Plot a covariance against distance
#'
#' Draws the covariance between two points that differ in one input. Inputs with different length
#' scales get a curve each.
#'
#' @param x A [covariance][covariances] whose parameters all have values, and whose parts are all
#'   functions of distance.
#' @param to The greatest distance; by default, three times the longest length scale or period.
#' @param add Whether to draw on the present plot.
#' @param ... Graphical parameters, for [graphics::matplot()].
#' @return Invisibly, a data frame of `distance` and each curve.
#' @examples
#' plot(cov_matern52(sigma = 1, lengthscale = c(east = 1, north = 3)))
#' plot(cov_gaussian(1, 4) * cov_periodic(lengthscale = 1, period = 1))
#' plot(cov_exponential(1, 4), to = 12, add = TRUE, col = "grey40")
#' @export
plot.gp_covariance <- function(x, to = NULL, add = FALSE, ...) {
  parameters <- check_complete(covariance_parameters(check_covariance(x)))
  family <- vapply(x$leaves, `[[`, "", "family")[parameters$leaf]
  for (name in family[!family_trait(family, "is_stationary")]) {
    bad_argument("a covariance with a ", name, " part is not a function of distance.")
  }
  is_distance <- parameters$kind == ifelse(family == "periodic", "period", "lengthscale")
  lags <- -1 / log(abs(parameters$value[family == "ar1" & parameters$kind == "correlation"]))
  to <- check_positive(to %||% (3 * max(parameters$value[is_distance], pmax.int(lags, 1))), "to")
  distance <- seq(0, to, length.out = 601)
  curves <- covariance_curves(x, distance)

  style <- utils::modifyList(keep.null = TRUE, list(
    type = "l", lty = 1, lwd = 2, col = grDevices::hcl.colors(ncol(curves), "Dark 3"),
    xlab = "Distance", ylab = "Covariance", ylim = range(0, curves)
  ), list(...))
  draw <- function(...) graphics::matplot(distance, curves, add = check_flag(add, "add"), ...)
  do.call(draw, style, quote = TRUE)
  if (ncol(curves) > 1 && !add) {
    graphics::legend(
      "topright", colnames(curves),
      col = style$col, lty = style$lty, lwd = style$lwd, bty = "n"
    )
  }
  invisible(data.frame(distance, curves, check.names = FALSE))
}

# A column for each input along which the covariance falls differently.
covariance_curves <- function(covariance, distance) {
  labels <- implied_inputs(covariance)
  origin <- matrix(0, 1, length(labels), dimnames = list(NULL, labels))
  curves <- vapply(seq_along(labels), function(input) {
    points <- origin[rep(1, length(distance)), , drop = FALSE]
    points[, input] <- distance
    values <- gp_cov(covariance, points, origin, precision = precision_at(current_place()))
    on.exit(gpu_free(values))
    as.vector(as.matrix(values))
  }, distance)
  colnames(curves) <- labels
  curves <- curves[, !duplicated(t(curves)), drop = FALSE]
  if (ncol(curves) == 1) colnames(curves) <- "covariance"
  curves
}

# Names for the fewest inputs that the covariance can be applied to.
implied_inputs <- function(covariance) {
  labels <- NA_character_
  for (leaf in covariance$leaves) {
    if (is.character(leaf$columns)) next
    at <- leaf$columns %||% seq_along(leaf$groups %||% leaf$lengthscale)
    length(labels) <- max(length(labels), at)
    own <- if (is.null(leaf$groups)) names(leaf$lengthscale) else make.unique(leaf$groups)
    if (length(own) == length(at) && !any(own %in% labels)) {
      labels[at] <- ifelse(is.na(labels[at]), own, labels[at])
    }
  }
  for (name in unlist(Filter(is.character, lapply(covariance$leaves, `[[`, "columns")))) {
    if (!name %in% labels) labels[[c(which(is.na(labels)), length(labels) + 1)[[1]]]] <- name
  }
  ifelse(is.na(labels), paste("input", seq_along(labels)), labels)
}

#' The variogram of a fit
#'
#' Compares half the mean squared difference between the residuals from the trend with what the fit
#' expects of it, over pairs of rows at each distance. The model's value is a mean over the same
#' pairs, so it allows for rotation, groups and uneven noise.
#'
#' Memory grows in step with the rows, and time with their square. For a [family][gp_families] the
#' residuals are the working residuals of each site, on the scale of the link.
#'
#' @param fit A fit from [gp_fit()].
#' @param inputs The names of the inputs that one distance is measured along, which must share a
#'   unit. By default each numeric input has a variogram of its own, except that those which share
#'   a length scale or a rotation have one together.
#' @param cutoff The longest distance. By default, a third of the diagonal of the points' extent.
#' @param bins The number of equal intervals.
#' @param max_rows With more rows than this, it uses an evenly spread sample of so many.
#' @param x What `gp_variogram()` gave.
#' @param ... Graphical parameters.
#' @return A data frame of the mean `distance`, the number of `pairs`, and the `empirical` and
#'   `model` semivariances, for each interval that has pairs. Several responses add the column
#'   `response`, and several distances the column `input`.
#' @examples
#' fit <- gp_fit(depth ~ cbind(long, lat), quakes[1:200, ], cov_exponential())
#' plot(gp_variogram(fit))
#' @export
gp_variogram <- function(fit, inputs = NULL, cutoff = NULL, bins = 15, max_rows = 10000) {
  fit <- open_fit(fit)
  bins <- check_count(bins, "bins", 1e4)
  max_rows <- check_count(max_rows, "max_rows")
  posterior <- normal_of(fit)
  points <- site_points(fit$model)
  sites <- list(
    points = points, residuals = posterior$columns[, 1],
    prior = point_variance(fit$plan, fit$theta, points)$value,
    noise = rep_len(posterior$system$nugget + posterior$system$variance, nrow(points))
  )
  distances <- distance_columns(fit, inputs)
  if (!is.null(cutoff) && length(distances) > 1) {
    bad_argument(
      "`cutoff` has one unit, so name the `inputs` that it is for: ", backquote(names(distances)),
      "."
    )
  }
  # A row that tells next to nothing, as one of no weight, would swamp the others.
  rows <- which(sites$noise <= 1e4 * stats::median(sites$prior + sites$noise))
  responses <- responses_of(fit$model)
  groups <- if (is.null(responses)) list(rows) else split(rows, response_codes(points)[rows])
  stacked <- function(tables, column, labels) {
    table <- do.call(rbind, unname(tables))
    table[[column]] <- if (length(labels) > 1) factor(rep(labels, vapply(tables, nrow, 0L)), labels)
    table
  }
  tables <- lapply(distances, function(columns) {
    sites$places <- points[, columns, drop = FALSE]
    extent <- apply(take_rows(sites$places, rows), 2, function(column) diff(range(column)))
    cutoff <- check_positive(cutoff %||% (sqrt(sum(extent^2)) / 3), "cutoff")
    stacked(column = "response", labels = responses, lapply(groups, function(rows) {
      chosen <- lapply(sites, take_rows, rows[spread_rows(length(rows), max_rows)])
      binned_pairs(fit, chosen, cutoff / bins, bins)
    }))
  })
  structure(stacked(tables, "input", names(distances)), class = c("gp_variogram", "data.frame"))
}

# The columns of each distance, by name.
distance_columns <- function(fit, chosen) {
  inputs <- fit$model$inputs
  is_numeric <- !is_factor_column(inputs) & inputs$term <= (inputs$visible %||% Inf)
  known <- inputs$labels[unique(inputs$term[is_numeric])]
  if (length(known) == 0) bad_argument("the fit has no numeric input to measure distance along.")
  unit <- inputs$term
  if (is.null(chosen)) {
    plan <- fit$plan
    is_rotated <- !is.na(plan$angle_at[leaf_of_entry(plan)])
    for (columns in split(plan$column, ifelse(is_rotated, -leaf_of_entry(plan), plan$scale_at))) {
      unit[unit %in% unit[columns]] <- unit[[columns[[1]]]]
    }
    is_numeric <- is_numeric &
      apply(fit$model$points, 2, function(column) any(column != column[[1]]))
  } else {
    at <- match(as_parsed(check_labels(chosen, "inputs")), as_parsed(known))
    check_each(chosen, !is.na(at), "inputs", paste("one of", toString(known, 200)))
    is_numeric <- is_numeric & inputs$labels[inputs$term] %in% known[at]
    unit[] <- 1
  }
  found <- split(which(is_numeric), unit[is_numeric])
  labels <- lapply(found, function(columns) unique(inputs$labels[inputs$term[columns]]))
  for (own in labels) refuse_mixed_units(fit, own)
  stats::setNames(found, vapply(labels, toString, ""))
}

refuse_mixed_units <- function(fit, labels) {
  unit_of <- function(column) {
    if (inherits(column, c("units", "difftime"))) as.character(units(column)) else kind_of(column)
  }
  units <- unique(vapply(fit$data[intersect(labels, names(fit$data))], unit_of, ""))
  if (length(units) > 1) {
    bad_argument(
      backquote(labels), " have different units (", toString(units), "). Name one in `inputs`."
    )
  }
}

# A strip of pairs at a time.
binned_pairs <- function(fit, sites, width, bins) {
  size <- nrow(sites$points)
  description <- describe_covariance(fit$plan, fit$theta, double(ncol(sites$points)))
  totals <- matrix(0, bins, 4)
  for (strip in split(seq_len(size), seq_len(size) %/% max(1e6 %/% size, 1))) {
    later <- seq(strip[[1]], size)
    between <- function(points, cells) {
      sides <- lapply(list(later, strip), function(rows) upload(take_rows(points, rows), c(0L, 0L)))
      matrices <- c(sides, cells(sides[[1]], sides[[2]]))
      on.exit(lapply(matrices, native_free))
      download(matrices[[3]])
    }
    distances <- between(sites$places, gpu_dist)
    near <- which(distances <= bins * width)
    a <- later[(near - 1) %% length(later) + 1]
    b <- strip[(near - 1) %/% length(later) + 1]
    shared <- between(
      sites$points, function(x, x2) new_matrix(native_covariance(description, x, x2))
    )
    variance <- sites$prior + sites$noise
    cells <- cbind(
      distances[near], 1, (sites$residuals[a] - sites$residuals[b])^2 / 2,
      (variance[a] + variance[b]) / 2 - shared[near]
    )[a > b, , drop = FALSE]
    sums <- rowsum(cells, pmin.int(pmax.int(ceiling(cells[, 1] / width), 1), bins))
    totals[as.integer(rownames(sums)), ] <- totals[as.integer(rownames(sums)), ] + sums
  }
  totals <- take_rows(totals, totals[, 2] > 0)
  means <- totals / totals[, 2]
  data.frame(distance = means[, 1], pairs = totals[, 2], empirical = means[, 3], model = means[, 4])
}

#' @rdname gp_variogram
#' @export
plot.gp_variogram <- function(x, ...) {
  if (nrow(x) == 0) bad_argument("no pair of rows is within the `cutoff`.")
  panels <- as.list(x)[intersect(c("response", "input"), names(x))]
  parts <- if (length(panels) == 0) list(x) else split(x, panels, drop = TRUE, sep = ", ")
  if (length(parts) > 1) {
    old <- graphics::par(mfrow = grDevices::n2mfrow(length(parts)))
    on.exit(graphics::par(old))
  }
  for (k in seq_along(parts)) {
    part <- parts[[k]]
    settings <- list(xlab = "Distance", ylab = "Semivariance", main = names(parts)[k])
    open_panel(range(0, part$distance), range(0, part$empirical, part$model), settings, list(...))
    graphics::lines(part$distance, part$model, col = "#14508C", lwd = 1.5)
    sizes <- 0.5 + sqrt(part$pairs / max(part$pairs))
    graphics::points(part$distance, part$empirical, pch = 16, cex = sizes)
  }
  invisible(x)
}

#' Plot a fit
#'
#' With one numeric input, draws the data and the posterior mean, with a dark band for the function
#' and a light one for new observations. With two, maps the posterior mean and standard deviation.
#' Then, for any fit, plots the observations against their [leave-one-out][gp_loo] predictions, and
#' the [quantile residuals][gp_fit-methods] against normal quantiles. All is on the response's
#' scale.
#'
#' Other variables, such as those only in the trend, are held at their median or commonest value,
#' unless `newdata` gives them.
#'
#' @param x A fit from [gp_fit()].
#' @param which `"fit"` for the band or the maps, `"loo"` for the diagnostics, or `"all"`.
#' @param newdata Where to draw the band or maps; by default, a grid over the data. It may be
#'   [sf points or polygons][gp_spatial]. Random effects are left out unless it has their groups.
#' @param level The bands' coverage.
#' @param ... Graphical parameters for the band or the maps, such as `xlab` or `asp`.
#' @return `x`, invisibly.
#' @examples
#' plot(gp_fit(dist ~ speed, cars))
#' plot(gp_fit(log(Ozone) ~ Temp + Wind, airquality), which = "fit")
#' @export
plot.gp_fit <- function(x, which = "all", newdata = NULL, level = 0.95, ...) {
  which <- check_choice(which, "which", c("all", "fit", "loo"))
  level <- check_level(level)
  given <- x
  x <- open_fit(x)
  axes <- plot_axes(x)
  surfaces <- if (which != "loo" && length(axes) <= 2) length(axes) else 0
  if (which == "fit" && surfaces == 0) {
    bad_argument("a band or map takes one or two numeric inputs, but there are ", length(axes), ".")
  }
  responses <- responses_of(x$model)
  panels <- max(length(responses), 1) * surfaces + 2 * (which != "fit")
  if (panels > 1) {
    old <- graphics::par(c("mfrow", "mar", "cex", "mgp"))
    on.exit(graphics::par(old))
    rows <- min(ceiling(panels / 2), 4)
    graphics::layout(
      matrix(c(if (panels %% 2 == 1) 1, seq_len(panels))[seq_len(2 * rows)], rows, 2, TRUE)
    )
    graphics::par(mar = c(3.5, 3.5, 3, if (surfaces == 2) 4 else 1), mgp = c(2.2, 0.7, 0))
  }
  if (surfaces > 0) draw_surfaces(x, axes, newdata, level, list(...))
  if (which != "fit") draw_diagnostics(x)
  invisible(given)
}

# A `view` is the `axes`, the `grid` to draw on, a `note` on the variables that it holds, and the
# `label` of one response. Random effects are left out, unless `newdata` has their groups.
draw_surfaces <- function(fit, axes, newdata, level, given) {
  grid <- as.data.frame(as_new_data(fit, newdata) %||% plot_grid(fit, axes), optional = TRUE)
  grid <- with_geometry_column(fit, grid, setdiff(reader_of(fit)$needed, names(grid)))
  for (name in intersect(names(grid), names(fit$data))) {
    grid[[name]] <- like_fitted(grid[[name]], fit$data[[name]], paste0("newdata$", name))
  }
  view <- list(axes = axes, grid = grid, note = if (is.null(newdata)) held_note(fit, axes, grid))
  random <- !is.null(newdata) && all(reader_of(fit)$for_random %in% names(grid))
  found <- if (length(axes) == 1) {
    band_limits(fit, grid, level, random)
  } else {
    has_errors <- !has_polygons(fit, grid) || is_identity(response_law(fit)$link)
    predicted <- predict.gp_fit(fit, grid, has_errors, type = "mean", random = random)
    if (has_errors) predicted[c("fit", "se.fit")] else list(fit = predicted)
  }
  labels <- responses_of(fit$model) %||% response_label(fit)
  y <- as.matrix(by_data_row(fit, observed(fit)))
  for (k in seq_along(labels)) {
    view$label <- labels[[k]]
    own <- lapply(found, function(values) as.matrix(values)[, k])
    if (length(axes) == 1) draw_band(fit, view, own, y[, k], given)
    if (length(axes) == 2) draw_maps(fit, view, own, given)
  }
}

# The `fit`, and the limits for the function and for a new observation of typical weight.
band_limits <- function(fit, grid, level, random) {
  limits <- function(...) {
    found <- predict.gp_fit(fit, grid, level = level, type = "mean", random = random, ...)
    predicted_columns(fit, found, FALSE)
  }
  weights <- model_design(fit)$weights
  weights <- weights[weights > 0]
  typical <- if (any(weights != 1)) weights[[typical_row(weights)]]
  is_binary <- all(observed(fit) %in% 0:1)
  has_noise <- !is_binary && !isTRUE(response_law(fit)$lacks_cdf) &&
    all(reader_of(fit)$in_noise %in% names(grid))
  outer <- if (has_noise) {
    do.call(limits, list(interval = "prediction", known_sd = 0, weights = typical))
  }
  c(
    limits(interval = "confidence"),
    list(low = outer$.lower, high = outer$.upper)[rep(has_noise, 2)]
  )
}

# One for each numeric variable of the inputs that varies, or each column of one that is a matrix.
plot_axes <- function(fit) {
  inputs <- variables_of(fit$recipe$terms)[visible_inputs(fit$recipe)]
  names <- intersect(unlist(lapply(inputs, variable_names)), numeric_variables(fit))
  axes <- unlist(recursive = FALSE, lapply(names, function(name) {
    labels <- column_labels(fit$data[[name]], name)
    Map(list, name = name, column = seq_along(labels), label = labels, USE.NAMES = FALSE)
  }))
  Filter(function(axis) length(unique(axis_values(fit$data, axis))) > 1, axes)
}

axis_values <- function(data, axis) {
  value <- without_units(as_cells(data[[axis$name]]))
  if (is.matrix(value)) value[, axis$column] else value
}

plot_grid <- function(fit, axes) {
  count <- if (length(axes) == 1) min(max(400, nrow(fit$data) * 3), 4000) else 80
  shares <- expand.grid(rep(list(seq(0, 1, length.out = count)), length(axes)))
  grid <- fit$data[rep(1, nrow(shares)), , drop = FALSE]
  for (name in names(grid)) {
    value <- fit$data[[name]]
    if (is_geometry(value)) {
      grid[[name]] <- take_rows(coordinates_of(value), rep(1, nrow(grid)))
    } else if (is.null(dim(value))) {
      grid[[name]] <- value[rep(typical_row(value), nrow(grid))]
    }
  }
  for (k in seq_along(axes)) {
    axis <- axes[[k]]
    ends <- range(axis_values(fit$data, axis))
    values <- pmin(ends[1] + shares[[k]] * diff(as.double(ends)), ends[2])
    if (is.matrix(grid[[axis$name]])) {
      grid[[axis$name]] <- without_units(grid[[axis$name]])
      grid[[axis$name]][, axis$column] <- values
    } else {
      grid[[axis$name]] <- values
    }
  }
  for (name in geometry_names(fit, names(grid))) {
    grid[[name]] <- points_at(grid[[name]], fit$data[[name]])
  }
  grid
}

typical_row <- function(value) {
  if (is_categorical(value)) {
    return(which.max(tabulate(match(value, value))))
  }
  order(value)[[ceiling(length(value) / 2)]]
}

held_note <- function(fit, axes, grid) {
  right <- variable_names(attr(stats::delete.response(fit$recipe$terms), "variables"))
  held <- setdiff(
    intersect(right, names(grid)), c(reader_of(fit)$for_random, vapply(axes, `[[`, "", "name"))
  )
  values <- vapply(grid[1, held, drop = FALSE], function(x) toString(format(x, digits = 3)), "")
  if (length(held) > 0) paste("at", toString(paste(held, "=", values), 60))
}

response_label <- function(fit) deparse1(fit$recipe$formula[[2]])

# An empty plot, in which the user's settings outrank ours.
open_panel <- function(x, y, settings, given, note = NULL) {
  open <- function(...) graphics::plot(x, y, ...)
  do.call(open, utils::modifyList(c(settings, type = "n"), given), quote = TRUE)
  if (!is.null(note)) graphics::mtext(note, line = 0.1, cex = 0.7)
}

# Many points are drawn smaller and fainter.
draw_points <- function(x, y, size = 0.6) {
  crowding <- min(1, (300 / length(x))^0.25)
  graphics::points(x, y, pch = 16, cex = size * crowding, col = grDevices::gray(0, 0.7 * crowding))
}

draw_band <- function(fit, view, limits, y, given) {
  axis <- view$axes[[1]]
  rows <- intersect(order(axis_values(view$grid, axis)), which(!is.na(limits$.fitted)))
  at <- axis_values(view$grid, axis)[rows]
  limits <- lapply(limits, `[`, rows)
  settings <- list(xlab = axis$label, ylab = view$label)
  heights <- range(limits, y, finite = TRUE)
  open_panel(range(at, axis_values(fit$data, axis)), heights, settings, given, view$note)
  band <- function(low, high, colour) {
    if (!is.null(low)) {
      graphics::polygon(c(at, rev(at)), c(low, rev(high)), col = colour, border = NA)
    }
  }
  band(limits$low, limits$high, "#DCE9F5")
  band(limits$.lower, limits$.upper, "#9EC3E4")
  draw_points(axis_values(fit$data, axis), y)
  graphics::lines(at, limits$.fitted, col = "#14508C", lwd = 1.5)
}

draw_diagnostics <- function(fit) {
  law <- response_law(fit)
  y <- observed(fit)
  predicted <- law$predictive(law$left_out())$mean
  label <- response_label(fit)
  if (!is.null(responses_of(fit$model))) {
    within <- function(values, f) stats::ave(values, response_codes(fit$model$points), FUN = f)
    predicted <- (predicted - within(y, mean)) / within(y, stats::sd)
    y <- (y - within(y, mean)) / within(y, stats::sd)
    label <- "Standardised responses"
  }
  limits <- range(y, predicted, finite = TRUE)
  settings <- list(xlab = "Predicted from the others", ylab = label)
  open_panel(limits, limits, settings, list(main = "Leave-one-out"))
  graphics::abline(0, 1, col = "#14508C")
  draw_points(predicted, y)

  kind <- if (isTRUE(law$lacks_cdf)) "standardized" else "quantile"
  errors <- sort(left_out_residuals(fit, kind))
  quantiles <- stats::qnorm(stats::ppoints(length(errors)))
  label <- c(standardized = "Standardised residual", quantile = "Quantile residual")[[kind]]
  settings <- list(xlab = "Normal quantile", ylab = label)
  open_panel(c(quantiles, -1, 1), c(errors, -1, 1), settings, list(main = "Leave-one-out errors"))
  graphics::abline(0, 1, col = "#14508C")
  draw_points(quantiles, errors)
}

#' Plot a fit
#'
#' With one numeric input, draws the data and the posterior mean, with a dark band for the function
#' and a light one for new observations. With two, maps the posterior mean and standard deviation.
#' Then, for any fit, plots the observations against their [leave-one-out][gp_loo] predictions, and
#' the standardised errors of those against normal quantiles.
#'
#' Other variables, such as those only in the trend, are held at their median or commonest value,
#' unless `newdata` gives them.
#'
#' @param x A fit from [gp_fit()].
#' @param which `"fit"` for the band or the maps, `"loo"` for the diagnostics, or `"all"`.
#' @param newdata Where to draw the band or maps; by default, a grid over the data.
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
  panels <- c(seq_len(surfaces), if (which != "fit") surfaces + 1:2)
  if (length(panels) > 1) {
    old <- graphics::par(c("mfrow", "mar", "cex", "mgp"))
    on.exit(graphics::par(old))
    graphics::layout(matrix(c(if (length(panels) == 3) 1, panels), ncol = 2, byrow = TRUE))
    graphics::par(mar = c(3.5, 3.5, 3, if (surfaces == 2) 4 else 1), mgp = c(2.2, 0.7, 0))
  }
  if (surfaces > 0) {
    grid <- as.data.frame(as_data(newdata, "newdata") %||% plot_grid(x, axes), optional = TRUE)
    for (name in intersect(names(grid), names(x$data))) {
      grid[[name]] <- like_fitted(grid[[name]], x$data[[name]], paste0("newdata$", name))
    }
    note <- if (is.null(newdata)) held_note(x, axes, grid)
    if (surfaces == 1) draw_band(x, axes[[1]], grid, level, note, list(...))
    if (surfaces == 2) draw_maps(x, axes, grid, note, list(...))
  }
  if (which != "fit") draw_diagnostics(x)
  invisible(given)
}

# One for each numeric variable of the inputs that varies, or each column of one that is a matrix.
plot_axes <- function(fit) {
  inputs <- variables_of(fit$recipe$terms)[fit$recipe$inputs]
  names <- intersect(unlist(lapply(inputs, variable_names)), numeric_variables(fit))
  axes <- unlist(recursive = FALSE, lapply(names, function(name) {
    labels <- column_labels(fit$data[[name]], name)
    Map(list, name = name, column = seq_along(labels), label = labels, USE.NAMES = FALSE)
  }))
  Filter(function(axis) length(unique(axis_values(fit$data, axis))) > 1, axes)
}

axis_values <- function(data, axis) {
  value <- without_units(data[[axis$name]])
  if (is.matrix(value)) value[, axis$column] else value
}

plot_grid <- function(fit, axes) {
  count <- if (length(axes) == 1) min(max(400, nobs.gp_fit(fit) * 3), 4000) else 80
  shares <- expand.grid(rep(list(seq(0, 1, length.out = count)), length(axes)))
  grid <- fit$data[rep(1, nrow(shares)), , drop = FALSE]
  for (name in names(grid)) {
    value <- fit$data[[name]]
    if (is.null(dim(value))) grid[[name]] <- value[rep(typical_row(value), nrow(grid))]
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
  held <- setdiff(intersect(right, names(grid)), vapply(axes, `[[`, "", "name"))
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

draw_band <- function(fit, axis, grid, level, note, given) {
  predicted <- predict.gp_fit(fit, grid, se.fit = TRUE)
  rows <- intersect(order(axis_values(grid, axis)), which(!is.na(predicted$fit)))
  at <- axis_values(grid, axis)[rows]
  mean <- predicted$fit[rows]
  spreads <- sqrt(outer(predicted$se.fit[rows]^2, c(sigma.gp_fit(fit)^2, 0), `+`))
  reach <- stats::qnorm((1 + level) / 2) * spreads
  settings <- list(xlab = axis$label, ylab = response_label(fit))
  heights <- range(mean - reach, mean + reach, observed(fit))
  open_panel(range(at, axis_values(fit$data, axis)), heights, settings, given, note)
  for (band in 1:2) {
    graphics::polygon(
      c(at, rev(at)), c(mean - reach[, band], rev(mean + reach[, band])),
      col = c("#DCE9F5", "#9EC3E4")[[band]], border = NA
    )
  }
  draw_points(axis_values(fit$data, axis), observed(fit))
  graphics::lines(at, mean, col = "#14508C", lwd = 1.5)
}

draw_maps <- function(fit, axes, grid, note, given) {
  predicted <- predict.gp_fit(fit, grid, se.fit = TRUE)
  x <- axis_values(grid, axes[[1]])
  y <- axis_values(grid, axes[[2]])
  title <- paste("Mean of", response_label(fit))
  maps <- list(
    list(values = predicted$fit, title = title, palette = "viridis"),
    list(values = predicted$se.fit, title = "Standard deviation", palette = "YlOrRd")
  )
  for (map in maps) {
    settings <- list(
      xlab = axes[[1]]$label, ylab = axes[[2]]$label, main = map$title, xaxs = "i", yaxs = "i"
    )
    open_panel(range(x, na.rm = TRUE), range(y, na.rm = TRUE), settings, given, note)
    colours <- grDevices::hcl.colors(64, map$palette, rev = map$palette != "viridis")
    limits <- range(map$values, na.rm = TRUE)
    if (diff(limits) <= 1e-10 * max(abs(limits))) {
      limits <- limits + c(-1, 1) * max(abs(limits), 1) / 100
    }
    draw_surface(as.double(x), as.double(y), map$values, limits, colours)
    draw_points(axis_values(fit$data, axes[[1]]), axis_values(fit$data, axes[[2]]), 0.4)
    graphics::box()
    draw_key(limits, colours)
  }
}

# As an image if the points are most of a grid, and otherwise as dots.
draw_surface <- function(x, y, values, limits, colours) {
  columns <- sort(unique(x))
  rows <- sort(unique(y))
  if (min(length(columns), length(rows)) < 2 || length(x) / length(columns) < length(rows) / 5) {
    shade <- 1 + floor((length(colours) - 1) * (values - limits[[1]]) / diff(limits))
    return(graphics::points(x, y, pch = 15, col = colours[shade]))
  }
  cells <- matrix(NA_real_, length(columns), length(rows))
  cells[cbind(match(x, columns), match(y, rows))[!is.na(x + y), ]] <- values[!is.na(x + y)]
  graphics::image(columns, rows, cells, zlim = limits, col = colours, add = TRUE)
}

# A bar of colours in the right margin.
draw_key <- function(limits, colours) {
  box <- graphics::par("usr")
  sides <- box[[2]] + c(0.6, 1.5) * graphics::par("cxy")[[1]] * graphics::par("cex")
  heights <- seq(box[[3]], box[[4]], length.out = length(colours) + 1)
  graphics::rect(
    sides[[1]], heights[-length(heights)], sides[[2]], heights[-1],
    col = colours, border = colours, xpd = NA
  )
  ticks <- pretty(limits)
  ticks <- ticks[ticks >= limits[[1]] & ticks <= limits[[2]]]
  at <- box[[3]] + (ticks - limits[[1]]) / diff(limits) * (box[[4]] - box[[3]])
  labels <- format(ticks, trim = TRUE)
  graphics::text(sides[[2]], at, labels, pos = 4, offset = 0.2, cex = 0.8, xpd = NA)
}

draw_diagnostics <- function(fit) {
  loo <- loo_moments(fit)
  y <- observed(fit)
  limits <- range(y, loo$mean, finite = TRUE)
  settings <- list(xlab = "Predicted from the others", ylab = response_label(fit))
  open_panel(limits, limits, settings, list(main = "Leave-one-out"))
  graphics::abline(0, 1, col = "#14508C")
  draw_points(loo$mean, y)

  errors <- sort((y - loo$mean) / loo$sd)
  quantiles <- stats::qnorm(stats::ppoints(length(errors)))
  settings <- list(xlab = "Normal quantile", ylab = "Standardised error")
  open_panel(c(quantiles, -1, 1), c(errors, -1, 1), settings, list(main = "Leave-one-out errors"))
  graphics::abline(0, 1, col = "#14508C")
  draw_points(quantiles, errors)
}

# Maps of a fit with two numeric inputs.

draw_maps <- function(fit, view, predicted, given) {
  axes <- view$axes
  geometry <- if (is_geometry(fit$data[[axes[[1]]$name]])) view$grid[[axes[[1]]$name]]
  polygons <- if (!is.null(geometry) && !has_points(geometry)) east_first(geometry)
  places <- if (is.null(polygons)) {
    lapply(axes, axis_values, data = view$grid)
  } else {
    split(as.double(sf::st_bbox(polygons)), 1:2)
  }
  maps <- list(
    list(values = predicted$fit, title = paste("Mean of", view$label), palette = "viridis"),
    list(values = predicted$se.fit, title = "Standard deviation", palette = "YlOrRd")
  )
  for (map in Filter(function(map) !is.null(map$values), maps)) {
    settings <- list(
      xlab = axes[[1]]$label, ylab = axes[[2]]$label, main = map$title, xaxs = "i", yaxs = "i"
    )
    if (!is.null(geometry)) settings[c("xlab", "ylab", "asp")] <- map_frame(geometry, places[[2]])
    open_panel(
      range(places[[1]], na.rm = TRUE), range(places[[2]], na.rm = TRUE), settings, given, view$note
    )
    colours <- grDevices::hcl.colors(64, map$palette, rev = map$palette != "viridis")
    limits <- range(map$values, na.rm = TRUE)
    if (diff(limits) <= 1e-10 * max(abs(limits))) {
      limits <- limits + c(-1, 1) * max(abs(limits), 1) / 100
    }
    if (is.null(polygons)) {
      draw_surface(as.double(places[[1]]), as.double(places[[2]]), map$values, limits, colours)
    } else {
      plot(polygons, col = shades(map$values, limits, colours), lwd = 0.3, add = TRUE)
    }
    draw_points(axis_values(fit$data, axes[[1]]), axis_values(fit$data, axes[[2]]), 0.4)
    graphics::box()
    draw_key(limits, colours)
  }
}

# The axes' labels, and the aspect ratio that keeps shapes true.
map_frame <- function(geometry, north) {
  if (is_longitude_latitude(geometry)) {
    list("Longitude", "Latitude", 1 / cospi(mean(range(north, na.rm = TRUE)) / 180))
  } else {
    list("X", "Y", 1)
  }
}

shades <- function(values, limits, colours) {
  colours[1 + floor((length(colours) - 1) * (values - limits[[1]]) / diff(limits))]
}

# As an image if the points are most of a grid, and otherwise as dots.
draw_surface <- function(x, y, values, limits, colours) {
  columns <- sort(unique(x))
  rows <- sort(unique(y))
  if (min(length(columns), length(rows)) < 2 || length(x) / length(columns) < length(rows) / 5) {
    return(graphics::points(x, y, pch = 15, col = shades(values, limits, colours)))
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

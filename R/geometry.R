#' Spatial data from the 'sf' package
#'
#' In `gp_fit(z ~ geometry, sites)`, the points of an sf object are one input, with one length
#' scale. `st_coordinates(geometry)` means the same.
#'
#' @section Distances:
#' With a projected CRS, or none, distances are planar and in the CRS's units, and any Z counts.
#' Longitude and latitude are placed on the [sphere()], so that distances are in kilometres, and Z
#' is left out. In a `trend`, the geometry is its coordinates as they stand, and calls such as
#' `st_distance(geometry, river)` work too.
#'
#' Axes are read as `sf::st_axis_order()` says at the time.
#'
#' New rows are transformed to the fit's CRS, and their geometry column may have another name. A CRS
#' on one side only is an error, and so are empty geometries, lines and mixtures of points with
#' polygons. If no input uses the geometry, as in `z ~ sqrt(dist)`, `gp_fit()` gives the warning
#' `gpugp_unused_geometry`: covariates of the mean belong in `trend`.
#'
#' @section Block means:
#' Given polygons as `newdata`, [predict()][predict.gp_fit] gives the mean over the area of each,
#' with its standard error, and [simulate()][simulate.gp_fit] draws those means. Each polygon is
#' covered by about `block_points` points, in rows, with its holes left out. Its other columns are
#' taken to hold all over it. Memory grows only in step with the number of points.
#'
#' A block mean has no noise, so it has no `"prediction"` interval, and it is not split into terms.
#' In longitude and latitude, edges are great circles.
#'
#' @section Maps and rasters:
#' [plot()][plot.gp_fit] maps a fit, on a grid of its own or at the points or polygons of `newdata`.
#' [augment()][gp_fit-tidiers] adds predictions to an sf object. The example fills a raster.
#' @examplesIf requireNamespace("sf", quietly = TRUE) && requireNamespace("sp", quietly = TRUE)
#' data(meuse, package = "sp")
#' sites <- sf::st_as_sf(meuse, coords = c("x", "y"), crs = 28992)
#' fit <- gp_fit(log(zinc) ~ geometry, sites, cov_matern32())
#' predict(fit, sf::st_transform(sites[1:2, ], 4326))
#' predict(fit, sf::st_buffer(sites[1:2, ], 200), interval = "confidence")
#'
#' \donttest{
#' if (requireNamespace("terra", quietly = TRUE)) {
#'   raster <- terra::rast(terra::vect(sites), resolution = 100)
#'   at_cells <- function(fit, cells) {
#'     predict(fit, sf::st_as_sf(cells, coords = c("x", "y"), crs = terra::crs(raster)))
#'   }
#'   terra::plot(terra::interpolate(raster, fit, at_cells))
#' }
#' }
#' @name gp_spatial
NULL

is_geometry <- function(x) inherits(x, "sfc")

is_longitude_latitude <- function(geometry) {
  crs <- sf::st_crs(geometry)
  is_geographic <- !is.na(crs) && isTRUE(crs$IsGeographic)
  if (is_geographic && !startsWith(tolower(crs$units_gdal), "degree")) {
    bad_argument(
      "the CRS measures angles in ", crs$units_gdal, ", not degrees. Use sf::st_transform()."
    )
  }
  is_geographic
}

# PROJ gives no error when a download fails.
grid_advice <- function() {
  if (isTRUE(sf::sf_proj_network())) {
    paste(
      " PROJ's network is on, so sf::st_transform() leaves points empty if it cannot download a",
      "datum grid. With the environment variable PROJ_NETWORK=OFF it does without."
    )
  }
}

# "POINT" or "POLYGON", which every element must be alike. `rows` names them.
geometry_shape <- function(geometry, label, rows = seq_along(geometry)) {
  is_points <- inherits(geometry, "sfc_POINT")
  types <- if (is_points) "POINT" else as.character(sf::st_geometry_type(geometry))
  is_empty <- if (is_points) is.na(coordinates_of(geometry)[, 1]) else sf::st_is_empty(geometry)
  if (any(is_empty)) {
    bad_argument(
      "`", label, "` is empty in row ", rows[is_empty][[1]], ". sf::st_is_empty() finds such ",
      "rows: leave them out.", grid_advice()
    )
  }
  shapes <- replace(types, types == "MULTIPOLYGON", "POLYGON")
  for (k in which(!shapes %in% c("POINT", "POLYGON"))) {
    bad_argument(
      "`", label, "` is a ", types[[k]], " in row ", rows[[k]], ", but it must be a point or a ",
      "polygon. sf::st_cast() and sf::st_centroid() give points."
    )
  }
  for (k in which(shapes != shapes[1])) {
    bad_argument(
      "`", label, "` mixes a ", types[[1]], " in row ", rows[[1]], " with a ", types[[k]],
      " in row ", rows[[k]], ". Give points and polygons apart."
    )
  }
  c(shapes, "POINT")[[1]]
}

has_points <- function(x) is_geometry(x) && length(x) > 0 && inherits(x[[1]], "POINT")

# After st_axis_order(TRUE), sf keeps the axes in the order that the CRS gives.
is_north_first <- function(geometry) isTRUE(sf::st_axis_order()) && isTRUE(sf::st_crs(geometry)$yx)

# For their coordinates alone: the CRS may be lost.
east_first <- function(polygons) {
  if (is_north_first(polygons)) sf::st_zm(polygons) * matrix(c(0, 1, 1, 0), 2) else polygons
}

# The columns X, which points east, Y and any Z of some points.
coordinates_of <- function(points) {
  if (length(points) == 0) {
    return(cbind(X = double(), Y = double()))
  }
  # Rows taken from a mixed column keep its class.
  if (!inherits(points, "sfc_POINT")) points <- sf::st_cast(points, "POINT")
  cells <- sf::st_coordinates(points)
  names <- c("X", "Y", if (grepl("Z", class(points[[1]])[[1]], fixed = TRUE)) "Z")
  if (is_north_first(points)) cells[, 1:2] <- cells[, 2:1]
  matrix(as.double(cells[, seq_along(names)]), nrow(cells), dimnames = list(NULL, names))
}

points_at <- function(coordinates, like) {
  columns <- seq_len(ncol(coordinates))
  if (is_north_first(like)) columns[1:2] <- 2:1
  table <- as.data.frame(unname(coordinates))
  sf::st_geometry(sf::st_as_sf(table, coords = columns, crs = sf::st_crs(like)))
}

# A term's points as `coordinates`, and as an `input` in which distances are Euclidean.
geometry_numbers <- function(geometry, label, rows, name) {
  if (geometry_shape(geometry, label, rows) == "POLYGON") {
    bad_argument(
      "`", label, "` has polygons in `", name, "`, but only predict() and simulate() take those. ",
      "sf::st_point_on_surface() gives a point for each."
    )
  }
  cells <- coordinates_of(geometry)
  if (!is_longitude_latitude(geometry)) {
    return(list(coordinates = cells, input = cells))
  }
  for (k in which(abs(cells[, "Y"]) > 90)) {
    bad_argument(
      "`", label, "` has the latitude ", cells[k, "Y"], " in row ", rows[[k]], " of `", name,
      "`. Its CRS is wrong, or its coordinates are swapped."
    )
  }
  list(coordinates = cells[, 1:2, drop = FALSE], input = sphere(cells[, "X"], cells[, "Y"]))
}

# New geometry in the CRS of the `fitted` one.
like_fitted_geometry <- function(geometry, fitted, label) {
  crs <- sf::st_crs(fitted)
  if (is.na(sf::st_crs(geometry)) != is.na(crs)) {
    has <- if (is.na(crs)) c("a", "none") else c("no", "one")
    bad_argument(
      "`", label, "` has ", has[[1]], " CRS, but the fit's data had ", has[[2]], ". Set it on ",
      "both or neither, with sf::st_set_crs()."
    )
  }
  if (has_points(fitted)) geometry_shape(geometry, label)
  if (sf::st_crs(geometry) != crs) {
    geometry <- tryCatch(sf::st_transform(geometry, crs), error = function(error) {
      bad_argument("cannot transform `", label, "` to the fit's CRS: ", conditionMessage(error))
    })
    for (row in which(sf::st_is_empty(geometry))) {
      bad_argument(
        "cannot transform row ", row, " of `", label, "` to the fit's CRS, which may have no ",
        "place for it.", grid_advice()
      )
    }
  }
  with_fitted_axes(geometry, fitted, label)
}

with_fitted_axes <- function(geometry, fitted, label) {
  if (!has_points(fitted) || length(geometry) == 0) {
    return(geometry)
  }
  axes <- c(class(geometry[[1]])[[1]], class(fitted[[1]])[[1]])
  has_height <- grepl("Z", axes, fixed = TRUE)
  needs_height <- has_height[[2]] && !is_longitude_latitude(fitted)
  if (needs_height && !(has_height[[1]] && has_points(geometry))) {
    bad_argument("the fit's points have a Z, so `", label, "` must be points with a Z too.")
  }
  if (has_height[[1]] && !has_height[[2]]) sf::st_zm(geometry) else geometry
}

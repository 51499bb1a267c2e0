# A raster of the terra package as new rows: one for each cell, with its layers and its coordinates.

cells_read_at_once <- 2^18

is_raster <- function(x) isS4(x) && inherits(x, "SpatRaster")

# The variables that the cells' x and y are: one geometry, two numbers, or none.
raster_coordinates <- function(fit, raster, given, random) {
  reader <- reader_of(fit)
  if (!is.null(given)) {
    if (!is.character(given) || length(given) != 2 || !all(given %in% reader$needed)) {
      bad_argument(
        "`coordinates` must name two of the fit's variables: ", backquote(reader$needed), "."
      )
    }
    return(given)
  }
  absent <- setdiff(
    reader$needed, c(names(raster), reader$for_noise, if (isFALSE(random)) reader$for_random)
  )
  geometry <- geometry_names(fit, absent)
  if (length(geometry) > 0 || length(absent) == 0) {
    return(geometry)
  }
  pairs <- list(
    c("x", "y"), c("lon", "lat"), c("long", "lat"), c("longitude", "latitude"),
    c("easting", "northing")
  )
  for (pair in pairs) {
    if (all(pair %in% tolower(absent))) {
      return(absent[match(pair, tolower(absent))])
    }
  }
  bad_argument(
    "the raster has no layer ", backquote(absent),
    ". If two of those are its x and y, give their names as `coordinates`."
  )
}

# The data frame of some of its rows of cells, with which of them are `kept`. A cell is left out if
# it is missing in a layer that the fit uses, or in the first if it uses none.
raster_rows <- function(fit, raster, coordinates, rows = seq_len(nrow(raster))) {
  cells <- (rows[[1]] - 1) * as.double(ncol(raster)) + seq_len(length(rows) * ncol(raster))
  table <- with_rows_of(list(), length(cells))
  if (terra::hasValues(raster)) {
    table <- terra::values(raster, dataframe = TRUE, row = rows[[1]], nrows = length(rows))
  }
  used <- intersect(names(table), reader_of(fit)$needed)
  if (length(used) == 0) used <- utils::head(names(table), 1)
  kept <- if (length(used) > 0) stats::complete.cases(table[used]) else rep(TRUE, length(cells))
  table <- table[kept, , drop = FALSE]
  xy <- terra::xyFromCell(raster, cells[kept])
  crs <- terra::crs(raster)
  if (length(coordinates) == 1) {
    like <- sf::st_sfc(sf::st_point(c(0, 0)), crs = if (nzchar(crs)) crs else sf::NA_crs_)
    table[[coordinates]] <- if (any(kept)) points_at(xy, like) else like[0]
  } else if (length(coordinates) == 2) {
    is_on_sphere <- any(vapply(reader_of(fit)$calls, function(call) {
      called_name(call) == "sphere" && all(coordinates %in% all.vars(call))
    }, NA))
    if (is_on_sphere && any(kept) && nzchar(crs) && !terra::is.lonlat(raster)) {
      xy <- terra::project(xy, crs, "+proj=longlat +datum=WGS84")
    }
    table[coordinates] <- list(xy[, 1], xy[, 2])
  }
  structure(with_fitted_types(fit, table), kept = kept)
}

# A raster holds a logical layer as numbers, and its levels may be numbers too.
with_fitted_types <- function(fit, table) {
  for (name in intersect(names(table), names(fit$data))) {
    if (is.logical(fit$data[[name]]) && is.numeric(table[[name]])) {
      table[[name]] <- table[[name]] != 0
    }
    if (is_categorical(fit$data[[name]]) && is.numeric(table[[name]])) {
      table[[name]] <- group_keys(table[[name]])
    }
  }
  table
}

# `call` is that of a method of predict() for the `object`, which is made again for each run of
# rows.
predicted_raster <- function(fit, raster, coordinates, call, frame, object = fit) {
  coordinates <- raster_coordinates(fit, raster, coordinates, eval(call$random, frame))
  call[[1]] <- stats::predict
  call$coordinates <- NULL
  runs <- runs_of(nrow(raster), max(cells_read_at_once %/% ncol(raster), 1))
  report <- prediction_progress(length(runs), length(runs) > 1)
  result <- NULL
  on.exit(if (!is.null(result)) terra::writeStop(result), add = TRUE)
  for (rows in runs) {
    table <- raster_rows(fit, raster, coordinates, rows)
    layers <- prediction_layers(
      eval(replace(call, c("object", "newdata"), list(object, table)), frame)
    )
    if (is.null(result)) {
      result <- terra::rast(raster, nlyrs = ncol(layers), names = colnames(layers))
      terra::writeStart(result, "", datatype = "FLT8S", progress = 0)
    }
    terra::writeValues(result, with_gaps(layers, attr(table, "kept")), rows[[1]], length(rows))
    report(1)
  }
  finished <- terra::writeStop(result)
  result <- NULL
  finished
}

# A named column for each number that a row's prediction has.
prediction_layers <- function(found) {
  if (!is.list(found)) found <- list(fit = found)
  found <- found[intersect(c("fit", "lwr", "upr", "se.fit"), names(found))]
  do.call(cbind, Map(found, names(found), f = function(values, name) {
    labels <- do.call(
      paste, c(expand.grid(dimnames(values)[-1], stringsAsFactors = FALSE), sep = ".")
    )
    if (length(labels) == 0) {
      labels <- name
    } else {
      if (name != "fit") labels <- paste(name, labels, sep = ".")
    }
    matrix(values, NROW(values), length(labels), dimnames = list(NULL, labels))
  }))
}

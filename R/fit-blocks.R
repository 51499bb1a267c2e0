# Means over polygons. Their design has a row for each, whose trend and offset are its means, and
# `blocks`: for each row, the design of its points with their `shares` of its area.

# Points cost far more as geometry than as numbers.
points_read_at_once <- 1e5

# The name of the variable that is polygons in `newdata`, and was points in the fit.
polygons_name <- function(fit, newdata) {
  names <- Filter(function(name) has_points(fit$data[[name]]), geometry_names(fit))
  if (length(names) > 0) {
    newdata <- as_new_data(fit, newdata)
    newdata <- with_geometry_column(fit, newdata, setdiff(names, names(newdata)))
    is_areal <- function(x) is_geometry(x) && length(x) > 0 && !has_points(x)
    Filter(function(name) is_areal(newdata[[name]]), names)
  }
}

has_polygons <- function(fit, newdata) length(polygons_name(fit, newdata)) > 0

# NULL if there are no polygons.
read_blocks <- function(fit, newdata, count) {
  name <- polygons_name(fit, newdata)
  if (length(name) != 1) {
    return(NULL)
  }
  count <- check_count(count, "block_points", 1e4)
  columns <- new_columns(fit, as_new_data(fit, newdata), reader_of(fit)$needed)
  polygons <- columns[[name]]
  rows <- attr(columns, "row.names") %||% seq_along(polygons)
  columns <- with_rows_of(columns, length(rows))
  on_sphere <- is_longitude_latitude(polygons)
  batches <- split(seq_along(rows), seq_along(rows) %/% (points_read_at_once %/% count))
  blocks <- unlist(recursive = FALSE, use.names = FALSE, lapply(batches, function(batch) {
    covers <- lapply(unclass(east_first(polygons[batch])), polygon_points, count, on_sphere)
    for (row in rows[batch][vapply(covers, anyNA, NA)]) {
      bad_argument("the polygon in row ", row, " of `newdata` has no area.")
    }
    owner <- rep(batch, vapply(covers, nrow, 0L))
    cells <- do.call(rbind, covers)
    fine <- lapply(columns[names(columns) != name], take_rows, owner)
    fine[[name]] <- points_at(cells[, 1:2, drop = FALSE], polygons)
    design <- read_new_data(fit, fine)
    lapply(split(seq_along(owner), owner), function(own) {
      c(design_rows(design, own), list(shares = cells[own, 3]))
    })
  }))
  design_of_blocks(blocks, rows)
}

design_of_blocks <- function(blocks, rows) {
  means <- function(field) {
    do.call(rbind, lapply(blocks, function(block) block$shares %*% block[[field]]))
  }
  list(
    points = means("points"), trend = means("trend"), offset = drop(means("offset")), rows = rows,
    blocks = blocks
  )
}

# The design of all the blocks' points, and a function that takes `means` of values at those.
points_of_blocks <- function(design) {
  blocks <- design$blocks
  stacked <- function(field) {
    do.call(rbind, c(list(design[[field]][0, , drop = FALSE]), lapply(blocks, `[[`, field)))
  }
  shares <- lapply(blocks, `[[`, "shares")
  owner <- rep(seq_along(blocks), lengths(shares))
  list(
    points = stacked("points"), trend = stacked("trend"), rows = seq_along(owner),
    dispersion = do.call(rbind, lapply(blocks, `[[`, "dispersion")),
    offset = as.double(unlist(lapply(blocks, `[[`, "offset"))),
    means = function(values) unname(rowsum(as.double(unlist(shares)) * values, owner))
  )
}

# What solver_kriging() gives for points.
krige_blocks <- function(fit, design, variance) {
  fine <- points_of_blocks(design)
  kriged <- ask_solver(fit, function(solver, posterior) {
    solver_kriging(solver, posterior, fine$points, FALSE)(fit$theta)
  })
  left <- if (variance) {
    levels <- jitter_levels(problem_of(fit), fit$theta)
    ask_solver(fit, function(solver, posterior) {
      solver_block_variance(solver, posterior$system, design$blocks, levels)
    })
  }
  list(smoothed = fine$means(kriged$smoothed), left = left)
}

refuse_for_blocks <- function(design, is_asked, what) {
  if (is_asked && !is.null(design$blocks)) {
    bad_argument("the mean over a polygon has no ", what, ".")
  }
}

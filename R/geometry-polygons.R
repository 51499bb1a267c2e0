# Points and weights for averaging over a polygon. They lie along level rows, cut by the polygon's
# edges, so that even a sliver, which a grid would miss, gets its share.

# A matrix of x, y and a weight, for about `count` points. The weights add up to 1, or are NaN if
# the polygon has no area.
polygon_points <- function(polygon, count, on_sphere) {
  parts <- if (inherits(polygon, "MULTIPOLYGON")) unclass(polygon) else list(unclass(polygon))
  parts <- lapply(parts[lengths(parts) > 0], if (on_sphere) gnomonic_part else planar_part)
  areas <- vapply(parts, `[[`, 0, "area")
  if (!isTRUE(sum(areas) > 0)) {
    return(cbind(0, 0, NaN))
  }
  # An island too small for a point of its own passes its area to the next in size.
  parts <- parts[order(areas)]
  reached <- cumsum(sort(areas)) / sum(areas)
  counts <- diff(c(0, round(count * reached)))
  kept <- union(which(counts > 0), length(parts))
  shares <- diff(c(0, reached[kept]))
  do.call(rbind, Map(function(part, count, share) {
    found <- part$restore(ring_points(part$rings, max(count, 1)))
    cbind(found[, 1:2, drop = FALSE], share * found[, 3] / sum(found[, 3]))
  }, parts[kept], counts[kept], shares))
}

# A part has plane `rings`, of which all but the first are holes, an `area`, and a way to `restore`
# points of that plane to the geometry's coordinates.
planar_part <- function(rings) list(rings = rings, area = rings_area(rings), restore = identity)

rings_area <- function(rings) {
  areas <- vapply(rings, function(ring) {
    x <- ring[, 1] - ring[1, 1]
    y <- ring[, 2] - ring[1, 2]
    abs(sum(x[-1] * y[-length(y)] - x[-length(x)] * y[-1])) / 2
  }, 0)
  max(areas[[1]] - sum(areas[-1]), 0)
}

# Seen from the Earth's centre on a plane that touches the part, great circles are straight, and
# neither the date line nor a pole is special.
gnomonic_part <- function(rings) {
  rings <- lapply(rings, function(ring) sphere(ring[, 1], ring[, 2], radius = 1))
  up <- colMeans(apply(rings[[1]], 2, range))
  up <- up / sqrt(sum(up^2))
  if (!isTRUE(min(rings[[1]] %*% up) > cospi(75 / 180))) {
    bad_argument("a polygon in longitude and latitude spans over 150 degrees. Cut it into parts.")
  }
  east <- if (abs(up[[3]]) < 1 - 1e-12) c(-up[[2]], up[[1]], 0) else c(0, 1, 0)
  east <- east / sqrt(sum(east^2))
  north <- up[c(2, 3, 1)] * east[c(3, 1, 2)] - up[c(3, 1, 2)] * east[c(2, 3, 1)]
  flat <- lapply(rings, function(ring) ring %*% cbind(east, north) / drop(ring %*% up))
  restore <- function(found) {
    rays <- cbind(found[, 1:2, drop = FALSE], 1) %*% rbind(east, north, up)
    lengths <- sqrt(rowSums(rays^2))
    angles <- cbind(atan2(rays[, 2], rays[, 1]), asin(pmin(pmax(rays[, 3] / lengths, -1), 1)))
    cbind(angles * 180 / pi, found[, 3] / lengths^3)
  }
  area <- rings_area(flat)
  if (area > 0) {
    probe <- ring_points(flat, 100)
    area <- area * sum(restore(probe)[, 3]) / sum(probe[, 3])
  }
  list(rings = flat, area = area, restore = restore)
}

# About `count` points inside the rings, each with the length of row that it stands for.
ring_points <- function(rings, count) {
  edges <- do.call(rbind, lapply(rings, function(ring) {
    cbind(ring[-nrow(ring), 1:2, drop = FALSE], ring[-1, 1:2, drop = FALSE])
  }))
  bottom <- min(edges[, 2])
  height <- max(edges[, 2]) - bottom
  rows <- min(max(round(height / sqrt(rings_area(rings) / count)), 1), count)
  heights <- bottom + height * (seq_len(rows) - 0.5) / rows
  # An edge crosses the rows above its lower end, up to its upper one.
  starts <- findInterval(edges[, 2], heights)
  ends <- findInterval(edges[, 4], heights)
  edge <- edges[rep(seq_along(starts), abs(ends - starts)), , drop = FALSE]
  y <- heights[sequence(abs(ends - starts), pmin(starts, ends) + 1)]
  x <- edge[, 1] + (y - edge[, 2]) / (edge[, 4] - edge[, 2]) * (edge[, 3] - edge[, 1])
  crossings <- matrix(order(y, x), 2)
  left <- x[crossings[1, ]]
  widths <- x[crossings[2, ]] - left
  pieces <- pmax(round(count * widths / sum(widths)), 1, na.rm = TRUE)
  step <- rep(widths / pieces, pieces)
  cbind(rep(left, pieces) + step * (sequence(pieces) - 0.5), rep(y[crossings[1, ]], pieces), step)
}

# A sparse design Z has a `count` of levels. For each row, the matrices `level` and `slope` hold its
# few cells that are not zero.

indicator_design <- function(level, count, slope = 1) {
  list(level = matrix(level), slope = matrix(as.double(slope), length(level)), count = count)
}

# Z times a matrix with a row for each level.
design_times <- function(design, by_level) {
  native_design_times(design$level, design$slope, by_level)
}

# Z' times a matrix with a row for each point.
level_sums <- function(design, columns) {
  native_level_sums(design$level, design$slope, design$count, columns)
}

unit_columns <- function(size, ones) {
  replace(matrix(0, size, length(ones)), cbind(ones, seq_along(ones)), 1)
}

# As native_distinct_rows().
distinct_rows <- function(points, columns = seq_len(ncol(points))) {
  size <- nrow(points)
  if (size > 1e4 && !is.unsorted(points[, columns[[1]]], strictly = TRUE)) {
    return(list(first = seq_len(size), of = seq_len(size)))
  }
  native_distinct_rows(points, columns)
}

# For each of the `new` rows, the first of `points` that is the same in these columns, or NA.
matching_rows <- function(new, points, columns) {
  both <- distinct_rows(rbind(points[, columns, drop = FALSE], new[, columns, drop = FALSE]))
  found <- both$first[both$of[-seq_len(nrow(points))]]
  replace(found, found > nrow(points), NA)
}

# Runs of 1 to `count`, short enough that so many columns of this height fit in 128 MiB.
runs_of_columns <- function(count, height) runs_of(count, max(2^24 %/% height, 1))

# Point sets and observations, as users hold them.

as_number_column <- function(column, name) {
  if (inherits(column, "POSIXlt")) column <- as.POSIXct(column)
  if (inherits(column, "difftime")) units(column) <- "days"
  if (inherits(column, c("Date", "POSIXct", "difftime"))) column <- as.double(column)
  if (is.factor(column) || is.character(column)) {
    refuse_written_values(column, name, "")
    bad_argument("`", name, "` is ", describe_type(column), ", but it must be numeric.")
  }
  check_cells(column, name)
}

# A double matrix with a row for each point, or a gpu_matrix as it is. Either is finite.
as_points <- function(x, name) {
  if (is.data.frame(x)) {
    x <- as.data.frame(x)
    for (k in seq_along(x)) x[[k]] <- as_number_column(x[[k]], paste0(name, "$", names(x)[[k]]))
  } else if (!is_gpu_matrix(x)) {
    x <- as_number_column(x, name)
  }
  if (NCOL(x) == 0) bad_argument("`", name, "` has no columns.")
  if (is_gpu_matrix(x)) {
    return(check_finite_cells(x, name))
  }
  x <- as.matrix(check_finite(if (is.data.frame(x)) as.matrix(x) else x, name))
  matrix(as.double(x), nrow(x), ncol(x), dimnames = list(NULL, colnames(x)))
}

# Named columns are matched by name, unless the two sets have no name in common.
align_columns <- function(x2, x) {
  wanted <- usable_names(colnames(x))
  if (any(wanted %in% colnames(x2))) {
    absent <- setdiff(wanted, colnames(x2))
    if (length(absent) > 0) bad_argument("`x2` has no column ", backquote(absent), ".")
    return(x2[, wanted, drop = FALSE])
  }
  if (NCOL(x2) != ncol(x)) {
    bad_argument("`x2` has ", NCOL(x2), " columns, but `x` has ", ncol(x), ".")
  }
  x2
}

usable_names <- function(names) {
  if (!anyNA(names) && all(nzchar(names)) && !anyDuplicated(names)) names
}

as_observations <- function(y, name, lengths) {
  if (is_gpu_matrix(y) || is.data.frame(y)) y <- as.matrix(y)
  if (NCOL(y) > 1 && NROW(y) > 1) {
    bad_argument("`", name, "` is ", describe_shape(dim(y)), ", but it must be a vector.")
  }
  unname(check_numeric(if (is.logical(y)) as.double(y) else y, name, lengths))
}

# Single precision would lose a small spread about a large offset, so that comes off in double.
centre_for <- function(points, place) {
  if (precision_at(place) == "single" && nrow(points) > 0) {
    unname(colMeans(points))
  } else {
    double(ncol(points))
  }
}

centred <- function(points, centre) {
  if (any(centre != 0)) points - rep(centre, each = nrow(points)) else points
}

# Scaled first, so that the squares cannot overflow or vanish.
root_mean_square <- function(values) {
  largest <- max(abs(values), 0)
  if (largest == 0) 0 else largest * sqrt(mean((values / largest)^2))
}

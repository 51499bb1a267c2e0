# A site is a point that one or more rows share. A model whose rows all differ has no `sites`.

# The `first` row at each site, and the site `of` each row. Sites are in the order of their rows.
find_sites <- function(points) {
  size <- nrow(points)
  if (size < 2) {
    return(NULL)
  }
  sorted <- do.call(order, lapply(seq_len(ncol(points)), function(k) points[, k]))
  is_new <- logical(size - 1)
  for (k in seq_len(ncol(points))) {
    is_new <- is_new | points[sorted[-1], k] != points[sorted[-size], k]
  }
  if (!all(is_new)) {
    site <- replace(integer(size), sorted, cumsum(c(1L, is_new)))
    first <- which(!duplicated(site))
    list(first = first, of = match(site, site[first]))
  }
}

site_points <- function(model) {
  if (is.null(model$sites)) model$points else take_rows(model$points, model$sites$first)
}

# A number for each row, which those that a subset must keep together share.
row_units <- function(model) {
  units <- model$sites$of %||% data_rows(model)
  match(units, unique(units))
}

# Covariances whose two axes are at an angle to the columns.

# An angle of NA is still to be chosen.
rotated_leaf <- function(leaf, angle) {
  if (!is.null(leaf$groups) || !leaf$ard) {
    bad_argument(
      "`rotate` gives a length scale to each of two axes, so it takes no `groups` or `ard`."
    )
  }
  if (length(leaf$lengthscale) > 2) {
    bad_argument(
      "`lengthscale` has length ", length(leaf$lengthscale), ", but `rotate` takes 1 or 2."
    )
  }
  if (length(leaf$lengthscale) < 2) leaf$lengthscale <- rep(leaf$lengthscale %||% NA_real_, 2)
  leaf$angle <- if (is.null(angle)) NA_real_ else check_numeric(angle, "angle", 1)[[1]]
  if (!is.null(angle)) check_finite(leaf$angle, "angle")
  leaf
}

bind_rotated_leaf <- function(leaf, column, inputs) {
  if (length(column) != 2 || any(inputs$levels[column] > 0)) {
    bad_argument(
      "`rotate` needs two numeric columns, but cov_", leaf$family, "() sees ",
      if (length(column) == 2) "a factor" else length(column), ". Choose two with `columns`."
    )
  }
  list(leaf = leaf, column = column, scale = 1:2)
}

# The `partner` and `angle` of a metric on some of the plan's entries, if any has both its axes
# there.
rotated_axes <- function(plan, theta, entries) {
  leaf <- leaf_of_entry(plan)[entries]
  is_first <- sequence(plan$entries)[entries] == 1
  other <- entries + ifelse(is_first, 1, -1)
  angle <- ifelse(other %in% entries, theta[plan$angle_at[leaf]], NA)
  if (!all(is.na(angle))) {
    partner <- plan$column[ifelse(is.na(angle), entries, other)]
    list(partner = partner, angle = ifelse(is_first, angle, -angle))
  }
}

# Whether two metrics are turned far enough apart to change many neighbours.
turned_apart <- function(a, b) {
  if (is.null(a$angle) || !identical(is.na(a$angle), is.na(b$angle))) {
    return(!identical(a$angle, b$angle))
  }
  stretch <- diff(range(log(a$weight[!is.na(a$angle)])))
  stretch * max(abs(sin(a$angle - b$angle)), na.rm = TRUE) > log(1.5) / 2
}

axis_scales <- function(plan, leaf) plan$scale_at[leaf_of_entry(plan) == leaf]

# With equal length scales the angle has no slope, so a search starts from stretched ones.
turned_starts <- function(plan, space, theta, leaf) {
  scales <- axis_scales(plan, leaf)
  theta[scales] <- theta[scales] * c(1.6, 1 / 1.6)^space$automatic[scales]
  lapply(0:5 * pi / 6, function(angle) replace(theta, plan$angle_at[[leaf]], angle))
}

# The same covariance, with its angle from 0 to pi and, where the user has not told the two axes
# apart, the longer one first.
with_usual_axes <- function(plan, space, theta) {
  for (leaf in which(space$free[plan$angle_at])) {
    angle <- plan$angle_at[[leaf]]
    scales <- axis_scales(plan, leaf)
    usual <- theta
    is_open <- all(space$free[scales]) && anyNA(plan$parameters$value[scales])
    if (is_open && theta[[scales[[1]]]] < theta[[scales[[2]]]]) {
      usual[c(scales, angle)] <- c(theta[rev(scales)], theta[[angle]] + pi / 2)
    }
    usual[[angle]] <- usual[[angle]] %% pi
    if (all((usual == within_bounds(space, usual))[c(scales, angle)])) theta <- usual
  }
  theta
}

# Reverse rules of approx() and spline(), on the host.

# nolint start: object_name_linter. The argument name is base R's.
tracked_approx <- function(x, y = NULL, xout, method = "linear", n = 50, yleft, yright, rule = 1,
                           f = 0, ties = mean, na.rm = TRUE) {
  given <- mget(names(match.call())[-1], environment())
  if (!holds_tracked(given)) {
    return(call_on(stats::approx, given))
  }
  if (!missing(ties) && !identical(ties, "ordered") && !identical(ties, mean)) {
    stop_untrackable("`ties`", "here. Leave it out, to take the mean", "approx", advise = FALSE)
  }
  knots <- ordered_knots(x, y, na.rm, identical(ties, "ordered"))
  count <- length(knots$x)
  if (missing(xout)) xout <- tracked_sequence(knots$x[1], knots$x[count], length.out = n)
  xout <- as.vector(xout)
  at <- findInterval(value_of(xout), value_of(knots$x), all.inside = count > 1)
  share <- (xout - knots$x[at]) / (knots$x[at + 1] - knots$x[at])
  if (pmatch(method, c("linear", "constant")) == 2) {
    share <- ifelse(share <= 0, 0, ifelse(share >= 1, 1, f))
  }
  rule <- rep_len(rule, 2)
  if (missing(yleft)) yleft <- if (rule[[1]] == 1) NA else knots$y[1]
  if (missing(yright)) yright <- if (rule[[2]] == 1) NA else knots$y[count]
  inside <- (1 - share) * knots$y[at] + share * knots$y[at + 1]
  from_first <- ifelse(xout > knots$x[count], yright, inside)
  list(x = xout, y = ifelse(xout < knots$x[1], yleft, from_first))
}

# The knots in order, with the mean of the values at each.
ordered_knots <- function(x, y, drop_missing, is_ordered) {
  knots <- if (!is.null(y)) {
    list(x = x, y = y)
  } else if (is.list(x)) {
    x[c("x", "y")]
  } else if (NCOL(x) > 1) {
    list(x = x[, 1], y = x[, 2])
  } else {
    list(x = seq_along(x), y = x)
  }
  knots <- lapply(check_constants(knots), function(values) as.vector(values))
  if (length(knots$x) != length(knots$y)) bad_argument("`x` and `y` must have the same length.")
  kept <- which(!is.na(knots$x) & !(drop_missing & is.na(knots$y)))
  if (length(kept) < 2) bad_argument("interpolation needs two points that are not NA.")
  places <- value_of(knots$x)[kept]
  if (is_ordered || !anyDuplicated(places)) {
    return(lapply(knots, `[`, kept[order(places)]))
  }
  sizes <- c(rowsum(rep(1, length(kept)), places))
  list(
    x = knots$x[kept[match(sort(unique(places)), places)]],
    y = as.vector(tracked_group_sums(knots$y[kept], places)) / sizes
  )
}
# nolint end

tracked_approxfun <- function(...) {
  given <- list(...)
  if (!holds_tracked(given)) {
    return(in_scope(stats::approxfun(...)))
  }
  matched <- matched_arguments(stats::approxfun, given)
  function(v) call_on(tracked_approx, c(matched, list(xout = v)))$y
}

# What the functions from approxfun(), stepfun() and ecdf() call. `method` is 1 for straight lines.
tracked_lookup <- function(x, y, v, method, ...) {
  cells <- as.vector(v)
  at <- value_of(cells)
  slopes <- if (method == 1) c(0, diff(y) / diff(x), 0)[findInterval(at, x, TRUE) + 1] else 0
  track_slopes(from_r(".approxfun")(x, y, at, method, ...), list(cells), list(slopes))
}

tracked_splinefun <- function(x, y = NULL, method = "fmm", ...) {
  if (!holds_tracked(list(x, y))) {
    curve <- stats::splinefun(x, y, method, ...)
    return(function(x, deriv = 0L, ...) {
      slopes <- function(result, x) list(function() if (deriv < 3) curve(x, deriv + 1, ...) else 0)
      cell_rule(list(x = x), function(x) curve(x, deriv, ...), slopes)
    })
  }
  check_no_dots(...)
  knots <- ordered_knots(x, y, TRUE, FALSE)
  if (is_tracked(knots$x) || is.na(pmatch(method, c("fmm", "natural", "periodic")))) {
    what <- "the knots of a spline, or a monotone one,"
    stop_untrackable(what, "here. Use approx()", "splinefun", advise = FALSE)
  }
  through <- function(values) stats::splinefun(knots$x, values, method)
  function(x, deriv = 0L) {
    # These kinds of spline are linear in the values at their knots.
    reverse <- function(bar, result, wanted, y, x) {
      basis <- function(k) suppressWarnings(through(seq_along(y) == k))(x, deriv)
      list(
        vapply(seq_along(y), function(k) sum(chain(bar, basis(k))), 0),
        if (wanted[[2]] && deriv < 3) chain(bar, through(y)(x, deriv + 1))
      )
    }
    track(list(knots$y, as.vector(x)), function(y, x) through(y)(x, deriv), reverse)
  }
}

tracked_spline <- function(x, y = NULL, n = 3 * length(x), method = "fmm", xmin = min(places),
                           xmax = max(places), xout = NULL) {
  knots <- ordered_knots(x, y, TRUE, FALSE)
  places <- x <- knots$x
  xout <- xout %||% tracked_sequence(xmin, xmax, length.out = n)
  list(x = xout, y = tracked_splinefun(places, knots$y, method)(xout))
}

tracked_stepfun <- function(x, y, right = FALSE) {
  position <- stats::stepfun(value_of(x), seq_along(y), right = right)
  function(v) y[position(value_of(v))]
}

# Reverse rules of integrate() and uniroot(), whose functions may have captured tracked values. The
# value is R's own, and a second pass gives the derivative.

# nolint start: object_name_linter. The argument names are base R's.
search_stand_ins <- function() {
  minimisers <- c(optimize = "f", nlm = "f", optim = "fn", optimHess = "fn", nlminb = "objective")
  c(Map(refusing_search, names(minimisers), minimisers), list(
    integrate = function(f, lower, upper, ..., subdivisions = 100L,
                         rel.tol = .Machine$double.eps^0.25, abs.tol = rel.tol,
                         stop.on.error = TRUE, keep.xy = FALSE, aux = NULL) {
      integrand <- in_scope(match.fun(f))
      tracked_integral(function(x) integrand(x, ...), lower, upper, function(f, lower, upper) {
        stats::integrate(
          f, lower, upper,
          subdivisions = subdivisions, rel.tol = rel.tol, abs.tol = abs.tol,
          stop.on.error = stop.on.error
        )
      })
    },
    uniroot = function(f, interval, ..., lower = min(interval), upper = max(interval), f.lower,
                       f.upper, extendInt = "no", check.conv = FALSE,
                       tol = .Machine$double.eps^0.25, maxiter = 1000, trace = 0) {
      equation <- in_scope(match.fun(f))
      if (!missing(interval)) interval <- value_of(interval)
      tracked_root(function(x) equation(x, ...), function(f) {
        stats::uniroot(
          f,
          lower = value_of(lower), upper = value_of(upper), extendInt = extendInt,
          check.conv = check.conv, tol = tol, maxiter = maxiter, trace = trace
        )
      })
    }
  ))
}
# nolint end

# R's minimisers would fail obscurely on a tracked value, or take it for NA.
refusing_search <- function(name, argument) {
  search <- from_r(name)
  function(...) {
    given <- matched_arguments(search, list(...))
    objective <- match.fun(given[[argument]])
    refuse <- function(x) if (holds_tracked(x)) stop_untrackable(paste0(name, "()"), "here") else x
    given[[argument]] <- function(...) refuse(in_scope(objective)(...))
    call_on(search, refuse(given))
  }
}

# The plain values of f, which notes the `points` that it was given and whether any `is_tracked`.
watched <- function(f) {
  watch <- list2env(list(is_tracked = FALSE))
  watch$f <- function(x) {
    value <- off_device(f(x))
    append_to(watch, "points", x + 0)
    if (is_tracked(value)) watch$is_tracked <- TRUE
    value_of(value)
  }
  watch
}

tracked_integral <- function(f, lower, upper, integrate) {
  watch <- watched(f)
  ends <- c(value_of(lower), value_of(upper))
  found <- integrate(watch$f, ends[[1]], ends[[2]])
  inputs <- list(lower, upper)
  # Leibniz's rule.
  slopes <- Map(inputs, ends, c(-1, 1), f = function(end, at, side) {
    if (is_tracked(end) && is.finite(at)) side * watch$f(at) else 0
  })
  if (watch$is_tracked && ends[[1]] != ends[[2]]) {
    rule <- fitted_quadrature(watch$f, sort(ends), unlist(watch$points))
    gap <- abs(rule$total - found$value * sign(diff(ends)))
    if (gap > 10 * found$abs.error + 1e-3 * rule$size) {
      abort(
        "check_failed", "this gives ", format(found$value), ", but a finer rule gives ",
        format(rule$total), ". Give it limits that are close to where the function is not zero.",
        fn = "integrate"
      )
    }
    inputs[[3]] <- sum(as.vector(f(rule$nodes)) * rule$weights)
    slopes[[3]] <- sign(diff(ends))
  }
  if (any_tracked(inputs)) found$value <- track_slopes(found$value, inputs, slopes)
  found
}

# Takahasi and Mori's double exponential maps of the line onto the range, which tame its ends.
line_onto <- function(ends) {
  width <- ends[[2]] - ends[[1]]
  if (is.finite(width)) {
    return(function(t) {
      near <- width * stats::plogis(-pi * sinh(abs(t)))
      list(
        x = ifelse(t < 0, ends[[1]] + near, ends[[2]] - near),
        slope = width * pi * cosh(t) * stats::dlogis(pi * sinh(t))
      )
    })
  }
  function(t) {
    u <- pi / 2 * sinh(t)
    if (all(is.infinite(ends))) {
      list(x = sinh(u), slope = pi / 2 * cosh(t) * cosh(u))
    } else if (is.finite(ends[[1]])) {
      list(x = ends[[1]] + exp(u), slope = pi / 2 * cosh(t) * exp(u))
    } else {
      list(x = ends[[2]] - exp(-u), slope = pi / 2 * cosh(t) * exp(-u))
    }
  }
}

# `reach` takes the line to within 1e-100 of a finite end. The `tolerance` is so small because the
# derivative is rougher than the function: at a kink, its error is the square root of this.
quadrature <- list(reach = 5, tolerance = 1e-13, narrowest = 1e-11, most_panels = 2000)

# Gauss-Legendre panels, halved until they fit f. They start from the points that R's own rule
# `visited`, so as to see whatever that saw.
fitted_quadrature <- function(f, ends, visited) {
  map <- line_onto(ends)
  panels_at <- function(from, width) {
    at <- map(outer(legendre_rule$nodes, width) + rep(from, each = length(legendre_rule$nodes)))
    weights <- at$slope * outer(legendre_rule$weights, width)
    is_inside <- at$x > ends[[1]] & at$x < ends[[2]]
    # Far out, a formula may give infinity times zero.
    terms <- replace(0 * weights, is_inside, suppressWarnings(f(at$x[is_inside]))) * weights
    weights[!is.finite(terms) | !is_inside] <- 0
    terms[weights == 0] <- 0
    list(x = at$x, weights = weights, sums = colSums(terms), size = sum(abs(terms)))
  }
  grid <- seq(-quadrature$reach, quadrature$reach, length.out = 2001)
  seen <- grid[pmax(findInterval(sort(visited), map(grid)$x), 1)]
  breaks <- sort(unique(c(-quadrature$reach:quadrature$reach, seen[seq(1, length(seen), 15)])))
  from <- breaks[-length(breaks)]
  width <- diff(breaks)
  whole <- panels_at(from, width)
  rule <- list(total = 0, size = whole$size)
  sums <- whole$sums
  while (length(from) > 0) {
    from <- c(from, from + width / 2)
    width <- c(width, width) / 2
    halves <- panels_at(from, width)
    rule$size <- max(rule$size, halves$size)
    errors <- rep(abs(sums - rowSums(matrix(halves$sums, ncol = 2))), 2)
    is_done <- errors <= quadrature$tolerance * rule$size | width < quadrature$narrowest
    refuse_jumps(errors / rule$size, width, halves$x, ends)
    if (length(from) > quadrature$most_panels) is_done[] <- TRUE
    is_used <- halves$weights != 0 & is_done[col(halves$x)]
    rule$nodes <- c(rule$nodes, halves$x[is_used])
    rule$weights <- c(rule$weights, halves$weights[is_used])
    rule$total <- rule$total + sum(halves$sums[is_done])
    from <- from[!is_done]
    width <- width[!is_done]
    sums <- halves$sums[!is_done]
  }
  rule
}

# A jump that moves with the parameters has a derivative that no node can see. Its error falls only
# as fast as the panel's width. Next to an end, rounding makes jumps of its own.
refuse_jumps <- function(errors, width, nodes, ends) {
  for (k in which(width < 1e-8 & errors > 1e-4 * width & errors > quadrature$tolerance)) {
    at <- nodes[[1, k]]
    if (all(abs(at - ends) > 1e-9 * abs(at))) {
      where <- paste0("at ", format(at, digits = 6), ". Integrate each side of it separately")
      stop_untrackable("the integrand's jump", where, "integrate", advise = FALSE)
    }
  }
}

# By the implicit function theorem, at the root itself and not at R's approximation to it.
tracked_root <- function(f, search) {
  watch <- watched(f)
  found <- search(watch$f)
  if (!watch$is_tracked) {
    return(found)
  }
  value_at <- function(x) {
    tryCatch(suppressWarnings(watch$f(x)), simpleError = function(error) NA_real_)
  }
  values_at <- function(points) t(vapply(points, value_at, 0))
  root <- found$root
  for (newton_step in 1:3) {
    value <- value_at(root)
    slope <- c(differenced_jacobian(values_at, root, value)$slopes)
    change <- value / slope
    if (!isTRUE(abs(change) > 1e-9 * abs(root) && abs(value_at(root - change)) < abs(value))) break
    root <- root - change
  }
  found$root <- track_slopes(found$root, list(off_device(f(root))), list(-1 / slope))
  found
}

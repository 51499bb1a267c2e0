# The apply family and unlist(), which gather their results where no method can reach.

# nolint start: object_name_linter. The argument names are base R's.
loop_stand_ins <- function() {
  list(
    lapply = function(X, FUN, ...) {
      f <- in_scope(match.fun(FUN))
      lapply(X, f, ...)
    },
    sapply = function(X, FUN, ..., simplify = TRUE, USE.NAMES = TRUE) {
      f <- in_scope(match.fun(FUN))
      simplified_if(sapply(X = X, FUN = f, ..., simplify = FALSE, USE.NAMES = USE.NAMES), simplify)
    },
    vapply = function(X, FUN, FUN.VALUE, ..., USE.NAMES = TRUE) {
      f <- in_scope(match.fun(FUN))
      results <- sapply(X = X, FUN = f, ..., simplify = FALSE, USE.NAMES = USE.NAMES)
      moved(lapply(results, in_memory), function(results) {
        vapply(results, identity, value_of(FUN.VALUE), USE.NAMES = USE.NAMES)
      })
    },
    mapply = function(FUN, ..., MoreArgs = NULL, SIMPLIFY = TRUE, USE.NAMES = TRUE) {
      f <- in_scope(match.fun(FUN))
      results <- mapply(FUN = f, ..., MoreArgs = MoreArgs, SIMPLIFY = FALSE, USE.NAMES = USE.NAMES)
      simplified_if(results, SIMPLIFY)
    },
    apply = function(X, MARGIN, FUN, ..., simplify = TRUE) {
      f <- in_scope(match.fun(FUN))
      if (is_on_device(X)) {
        return(apply(X = X, MARGIN = MARGIN, FUN = f, ..., simplify = simplify))
      }
      over_parts(X, function(part) f(part, ...), function(x, f) {
        base::apply(x, MARGIN, f, simplify = simplify)
      })
    },
    by = function(data, INDICES, FUN, ..., simplify = TRUE) {
      f <- in_scope(match.fun(FUN))
      rows <- if (is_tracked(data)) seq_len(NROW(data)) else data
      part_of <- function(rows) {
        if (!is_tracked(data)) {
          return(rows)
        }
        if (is_plain_vector(data)) data[rows] else as.data.frame(data[rows, , drop = FALSE])
      }
      over_parts(rows, function(rows) f(part_of(rows), ...), function(rows, f) {
        by(rows, INDICES, f, simplify = simplify)
      })
    },
    tapply = function(X, INDEX, FUN = NULL, ..., default = NA, simplify = TRUE) {
      if (is.null(FUN)) {
        return(tapply(value_of(X), INDEX))
      }
      f <- in_scope(match.fun(FUN))
      over_parts(off_device(X), function(part) f(part, ...), default, run = function(x, f, empty) {
        tapply(x, INDEX, f, default = empty, simplify = simplify)
      })
    }
  )
}

tracked_unlist <- function(x, recursive = TRUE, use.names = TRUE) {
  if (!is.list(x) || !holds_tracked(x)) {
    return(unlist(x, recursive, use.names))
  }
  if (!any_of(is.list, x) || !recursive) {
    return(joined(c(lapply(x, identity), list(use.names = use.names))))
  }
  leaves <- list()
  rapply(x, function(leaf) leaves[[length(leaves) + 1]] <<- off_device(leaf), how = "list")
  moved(Filter(Negate(is.null), leaves), function(leaves) {
    supply <- one_by_one(leaves)
    unlist(rapply(x, function(leaf) if (!is.null(leaf)) supply(), how = "list"), TRUE, use.names)
  })
}
# nolint end

one_by_one <- function(items) {
  given <- 0
  function(...) items[[given <<- given + 1]]
}

simplified_if <- function(results, how) {
  if (isFALSE(how) || length(results) == 0) results else simplified(results, how == "array")
}

simplified <- function(x, higher = TRUE, ...) {
  if (!is.list(x) || !any_tracked(x)) {
    return(simplify2array(x, higher, ...))
  }
  parts <- lapply(x, in_memory)
  counts <- lengths(native_values_of(parts))
  if (any(counts != counts[[1]]) || counts[[1]] == 0 || any_of(is.list, x)) {
    return(x)
  }
  moved(parts, function(parts) simplify2array(parts, higher, ...))
}

# `run(x, f, ...)` is a function of base R that cuts x into parts and gathers `f` of each.
# It runs on the positions of x's cells, and again on those of any tracked results, and of `...`.
over_parts <- function(x, f, run, ...) {
  cells <- if (is_tracked(x)) native_positions(list(value_of(x)))[[1]] else x
  results <- list()
  extras <- list(...)
  recording <- function(part) {
    result <- f(if (is_tracked(x)) cells_at(x, part) else part)
    results[length(results) + 1] <<- list(if (is_tracked(result)) in_memory(result) else result)
    value_of(results[[length(results)]])
  }
  plain <- call_on(run, c(list(cells, recording), extras))
  if (!any_tracked(results)) {
    return(plain)
  }
  if (is.list(plain)) {
    plain[!vapply(plain, is.null, NA)] <- Filter(Negate(is.null), results)
    return(plain)
  }
  moved(c(results, extras), function(given) {
    unclass(call_on(run, c(list(cells, one_by_one(given)), given[-seq_along(results)])))
  })
}

# Shaped and named like `at`.
cells_at <- function(x, at) {
  cells <- x[as.vector(at)]
  if (is.null(attributes(at)) && is.null(names(cells))) {
    return(cells)
  }
  relabelled(cells, function(cells) `attributes<-`(cells, attributes(at)))
}

tracked_relist <- function(flesh, skeleton) {
  positions <- utils::relist(as.double(seq_along(flesh)), skeleton)
  take <- function(at) cells_at(flesh, at)
  if (is.list(positions)) rapply(positions, take, how = "replace") else take(positions)
}

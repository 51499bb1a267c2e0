# The exact solver's answers about sets of points: blocks of new ones, and folds of its own.

# nolint start: object_name, object_length.

# Runs of 1 to `count`, short enough that as many columns as tall as the data fit in 128 MiB.
column_runs <- function(solver, count) runs_of(count, max(2^24 %/% nrow(solver$points), 1))

# The covariances between `at` and `points`, times `weights`, without that whole matrix.
covariance_times <- function(solver, system, at, points, weights) {
  other <- new_solver(list(points = points, centre = solver$centre, settings = solver$settings))
  on.exit(solver_release(other))
  posterior <- list(system = system, weights = as.matrix(weights))
  solver_kriging(other, posterior, at, FALSE)(system$theta)$smoothed
}

# With w the shares and a = K(data, block) w, it is w' K(block, block) w - a' inverse(K) a.
#' @export
solver_block_variance.gp_exact <- function(solver, system, blocks, jitters) {
  size <- nrow(solver$points)
  as.double(unlist(lapply(column_runs(solver, length(blocks)), function(run) {
    cells <- vapply(blocks[run], FUN.VALUE = double(size + 1), function(block) {
      at <- rbind(solver$points, block$points)
      product <- covariance_times(solver, system, at, block$points, block$shares)
      c(sum(block$shares * product[-seq_len(size)]), product[seq_len(size)])
    })
    shared <- cells[-1, , drop = FALSE]
    pmax(cells[1, ] - colSums(shared * solver_solve(solver, system, shared)$solved), 0)
  })))
}

#' @export
solver_precision_blocks.gp_exact <- function(solver, system, folds, use) {
  size <- nrow(solver$points)
  found <- vector("list", length(folds))
  cheap <- which(lengths(folds) <= max(1024, size / 16))
  width <- length(column_runs(solver, size)[[1]])
  # Small folds share a solve, and a large one takes several.
  for (group in split(cheap, cumsum(lengths(folds[cheap])) %/% min(width, 1024))) {
    rows <- unlist(folds[group])
    square <- do.call(cbind, lapply(column_runs(solver, length(rows)), function(run) {
      units <- matrix(0, size, length(run))
      units[cbind(rows[run], seq_along(run))] <- 1
      solver_solve(solver, system, units)$solved[rows, , drop = FALSE]
    }))
    places <- split(seq_along(rows), rep(seq_along(group), lengths(folds[group])))
    found[group] <- Map(function(fold, at) {
      use(fold, square[at, at, drop = FALSE])
    }, folds[group], places)
  }
  found
}

# A draw holds the new points' factor and their covariances with the data. The CPU back end would
# take minutes long before it ran out of memory.
#' @export
solver_draw_limit.gp_exact <- function(solver) {
  size <- nrow(solver$points)
  cells <- device_usage(solver)$limit / cell_bytes(solver) / 2
  min((sqrt(size^2 + 4 * cells) - size) / 2, if (solver_place(solver)[[1]] == 0L) 15000)
}

# nolint end

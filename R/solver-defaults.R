# What follows from solver_factor() and solver_solve() alone, for the likelihood. Matrices as large
# as K are taken a run of columns at a time.

# nolint start: object_name, object_length.

column_runs <- function(solver, count) runs_of_columns(count, nrow(solver$points))

inverse_columns <- function(solver, system, columns) {
  solver_solve(solver, system, unit_columns(nrow(solver$points), columns))$solved
}

# Gives `work(...)` with each matrix on the solver's device for the while.
with_uploads <- function(solver, matrices, work) {
  matrices <- lapply(matrices, upload, solver_place(solver))
  on.exit(lapply(matrices, native_free))
  do.call(work, matrices)
}

#' @export
solver_takes_many.default <- function(solver, plan, count) FALSE

#' @export
solver_sums.default <- function(solver, system, mix, wanted = character()) {
  weights <- solver_solve(solver, system)$solved %*% mix
  solver_paired_sums(solver, system, weights, weights, wanted)
}

#' @export
solver_paired_sums.default <- function(solver, system, left, right, wanted = character()) {
  points <- centred(solver$points, solver$centre)
  found <- list(sums = 0, diagonal = double(nrow(points)))
  for (run in column_runs(solver, nrow(points))) {
    weights <- (tcrossprod(left, take_rows(right, run)) - inverse_columns(solver, system, run)) / 2
    found$diagonal[run] <- weights[cbind(run, seq_along(run))]
    operands <- list(points, take_rows(points, run), weights)
    found$sums <- found$sums + with_uploads(solver, operands, function(x, x2, weights) {
      native_covariance_adjoint(describe_system(solver, system), x, x2, weights, FALSE)$sums
    })
  }
  found$sums[[1]] <- sum(found$diagonal)
  found
}

#' @export
solver_tangents.default <- function(solver, system, mix) NULL

#' @export
solver_precision_diagonal.default <- function(solver, system) {
  unlist(lapply(column_runs(solver, nrow(solver$points)), function(run) {
    inverse_columns(solver, system, run)[cbind(run, seq_along(run))]
  }))
}

#' @export
solver_precision_blocks.default <- function(solver, system, folds, use) {
  size <- nrow(solver$points)
  found <- vector("list", length(folds))
  cheap <- which(lengths(folds) <= max(1024, size / 16))
  width <- length(column_runs(solver, size)[[1]])
  # Small folds share a solve, and a large one takes several.
  for (group in split(cheap, cumsum(lengths(folds[cheap])) %/% min(width, 1024))) {
    rows <- unlist(folds[group])
    square <- do.call(cbind, lapply(column_runs(solver, length(rows)), function(run) {
      inverse_columns(solver, system, rows[run])[rows, , drop = FALSE]
    }))
    places <- split(seq_along(rows), rep(seq_along(group), lengths(folds[group])))
    found[group] <- Map(function(fold, at) {
      use(fold, square[at, at, drop = FALSE])
    }, folds[group], places)
  }
  found
}

#' @export
solver_extend.default <- function(solver, system, earlier) invisible()

#' @export
solver_multiply.default <- function(solver, system, columns) {
  covariance_times(solver, system, solver$points, solver$points, columns)
}

#' @export
solver_log_determinant.default <- function(solver, system) {
  solver_factor(solver, system)$log_determinant
}

#' @export
solver_rough_diagonal.default <- function(solver, system) solver_precision_diagonal(solver, system)

#' @export
solver_site_variances.default <- function(solver, system, thorough = FALSE) {
  noise <- system$variance
  kept <- solver_precision_diagonal(solver, system) * noise
  list(variance = (1 - kept) * noise, kept = kept)
}

#' @export
solver_check.default <- function(solver, posterior) NULL

#' @export
solver_holds.default <- function(solver, system) FALSE

#' @export
solver_adapt.default <- function(solver, plan, theta) FALSE

#' @export
solver_for_subset.default <- function(solver, model) {
  new_solver(model, solver$plan, gives_way = TRUE)
}

#' @export
solver_require_room.default <- function(solver) invisible()

#' @export
solver_is_sound.default <- function(solver) TRUE

#' @export
solver_precision.default <- function(solver) computing_precision(solver_place(solver))

#' @export
solver_rest.default <- function(solver) solver_release(solver)

#' @export
solver_release.default <- function(solver) invisible()

# nolint end

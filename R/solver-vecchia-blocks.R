# Vecchia's answers about sets of points: blocks of new ones, and folds of its own.

# nolint start: object_name, object_length.

# A draw is a root of the covariance times the normals, so the identity gives that root.
#' @export
solver_block_variance.gp_vecchia <- function(solver, system, blocks, jitters) {
  if (!is.null(solver$borrowed) && length(blocks) > 0) {
    share <- function(rows) list(blocks[rows], jitters)
    each <- nrow(blocks[[1]]$points)
    found <- ask_borrowed(solver, system, "solver_block_variance", length(blocks), share, each)
    return(unlist(found))
  }
  report <- prediction_progress(length(blocks), length(blocks) > 1)
  vapply(blocks, FUN.VALUE = 0, USE.NAMES = FALSE, function(block) {
    draw <- draws_by_parcels(solver, system, block$points, neighbour_count(solver))
    identity <- diag(nrow(block$points))
    root <- with_jitter(jitters[[1]], jitters, function(jitter) draw(identity, jitter))$result
    report(1)
    sum((block$shares %*% root)^2)
  })
}

#' @export
solver_precision_blocks.gp_vecchia <- function(solver, system, folds, use) {
  vector("list", length(folds))
}

# nolint end

# Vecchia's answers about sets of points: blocks of new ones, and folds of its own.

# nolint start: object_name, object_length.

# A draw is a root of the covariance times the normals, so the identity gives that root. Each block
# needs only the observations that are near one of its points.
#' @export
solver_block_variance.gp_vecchia <- function(solver, system, blocks, jitters) {
  size <- nrow(solver$points)
  metric <- vecchia_metric(solver, system)
  variance <- rep_len(system$variance, size)
  counts <- vapply(blocks, function(block) nrow(block$points), 0L)
  as.double(unlist(lapply(split(blocks, cumsum(counts) %/% max(size, 1e5)), function(run) {
    points <- lapply(run, `[[`, "points")
    members <- nearest_members(
      do.call(rbind, c(list(solver$points), points)), metric, size, TRUE,
      prediction_neighbours(solver, size)
    )
    columns <- split(seq_len(ncol(members)), rep(seq_along(run), vapply(points, nrow, 0L)))
    Map(function(block, own) {
      rows <- sort(unique(as.vector(members[-nrow(members), own]))) + 1L
      rows <- rows[rows > 0]
      near <- new_solver(list(
        points = solver$points[rows, , drop = FALSE], centre = solver$centre,
        settings = solver$settings, layout = metric
      ))
      system[c("variance", "data")] <- list(variance[rows], system$data[rows, , drop = FALSE])
      draw <- solver_sampler(near, system, block$points, diag(length(own)), TRUE)
      sum((block$shares %*% with_jitter(jitters[[1]], jitters, draw)$result)^2)
    }, run, columns)
  })))
}

#' @export
solver_precision_blocks.gp_vecchia <- function(solver, system, folds, use) {
  vector("list", length(folds))
}

#' @export
solver_draw_limit.gp_vecchia <- function(solver) Inf

# nolint end

# Random effects as a latent solver sees them: a sparse design Z, beside a plan for the `process`
# alone. Their leaves come last, so that plan reads the same theta.
#
# A design has a `level` and a `slope` for each point and each effect, and a `count` of levels. Each
# level has its group's `keys`, and the positions in theta of its standard deviation, `sd_at`, and
# of the `sigma_at` that predictions set to zero to leave it out.

# The levels that the points have, after those `known` from other points.
effect_design <- function(points, inputs, known = NULL) {
  effects <- inputs$effects
  size <- nrow(points)
  # A smooth is one effect for each column of its basis.
  slopes <- lapply(
    effects, function(effect) if (is.null(effect$slope)) NA else which(inputs$term == effect$slope)
  )
  owners <- rep(seq_along(effects), lengths(slopes))
  slopes <- unlist(slopes)
  effects <- effects[owners]
  design <- list(
    level = matrix(1L, size, length(effects)), slope = matrix(0, size, length(effects)),
    owners = owners,
    count = known$count %||% 0L, effect = known$effect, response = known$response, keys = known$keys
  )
  response_column <- match(inputs$stacking[1], inputs$term)
  for (k in seq_along(effects)) {
    groups <- match(effects[[k]]$groups, inputs$term)
    codes <- lapply(c(groups, response_column), function(column) as.integer(points[, column]))
    # The code 0 is no level at all.
    rows <- which(do.call(pmin.int, codes) > 0)
    keys <- (if (length(codes) == 1) codes[[1]] else do.call(paste, codes))[rows]
    seen <- which(design$effect == k)
    is_first <- !duplicated(keys) & !keys %in% design$keys[seen]
    levels <- c(seen, design$count + seq_len(sum(is_first)))
    design$count <- design$count + sum(is_first)
    design$keys <- c(design$keys, keys[is_first])
    design$effect <- c(design$effect, rep(k, sum(is_first)))
    design$response <- c(design$response, points[rows[is_first], response_column])
    design$level[rows, k] <- levels[match(keys, design$keys[levels])]
    design$slope[rows, k] <- if (is.na(slopes[[k]])) 1 else points[rows, slopes[[k]]]
  }
  design
}

with_effect_parameters <- function(design, plan, inputs) {
  names <- paste0("random.", vapply(inputs$effects, `[[`, "", "name"), recycle0 = TRUE)
  added <- replace(leaf_names(plan$whole), !leaf_flag(plan, "is_added"), NA)
  design$sigma_at <- plan$sigma_at[match(names, added)][design$owners[design$effect]]
  design$sd_at <- design$sigma_at + if (length(design$response) > 0) design$response else 0
  design
}

# The design of the solver's own points.
effects_of <- function(solver, plan) {
  kept_for(solver, "planned", plan, function() {
    design <- solver$effects %||% effect_design(solver$points, NULL)
    if (design$count == 0) {
      return(c(design, list(process = plan)))
    }
    inputs <- solver$inputs
    process <- plan_covariance(plan$covariance, inputs[names(inputs) != "effects"])
    c(with_effect_parameters(design, plan, inputs), list(process = process))
  })
}

process_system <- function(solver, system) {
  replace(system, "plan", list(effects_of(solver, system$plan)$process))
}

effect_variances <- function(design, theta) pmax(as.double(theta[design$sd_at])^2, 1e-280)

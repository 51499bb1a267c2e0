# A problem at many values of theta, each a column of `thetas`. The result has each one's `value`,
# with its log prior, and on request its `slopes`; and the trend's `beta` and `root_inverse`, as an
# evaluation has them but in columns. Where a set fails, its value is -Inf.

# A run's descriptions and results take little memory.
most_sets_at_once <- 4096
most_set_cells <- 2^24

evaluate_many <- function(problem, space, thetas, with_slopes = FALSE) {
  each <- nrow(problem$model$points) + ncol(problem$model$trend)^2
  runs <- runs_of(ncol(thetas), max(min(most_sets_at_once, most_set_cells %/% each), 1))
  found <- lapply(runs, function(run) {
    own <- thetas[, run, drop = FALSE]
    if (!gains_together(problem, length(run))) {
      return(evaluate_in_turn(problem, own, with_slopes))
    }
    found <- observed_many(problem, own, with_slopes)
    replace(found, "value", list(found$value + log_prior(problem$model$prior, own)))
  })
  found <- if (length(runs) == 1) found[[1]] else do.call(Map, c(list(side_by_side), found))
  if (with_slopes && !is.null(problem$model$prior)) {
    found$slopes <- found$slopes + prior_slopes(problem$model$prior, space, thetas)$slopes
  }
  is_sound <- is.finite(found$value + if (with_slopes) colSums(found$slopes) else 0)
  replace(found, "value", list(replace(found$value, !is_sound, -Inf)))
}

side_by_side <- function(...) if (is.matrix(..1)) cbind(...) else c(...)

# A few sets do not repay building kernels, unless a `largest_batch` will need them anyway.
gains_together <- function(problem, count) {
  is.null(problem$model$trend_prior) && takes_many(problem, max(count, problem$largest_batch))
}

# It also has each one's `trend_site`.
evaluate_in_turn <- function(problem, thetas, with_slopes) {
  terms <- ncol(problem$model$trend)
  each <- lapply(seq_len(ncol(thetas)), function(set) {
    found <- try_evaluation(problem, thetas[, set])
    if (with_slopes && is.null(found$error)) found$slopes <- problem_gradient(problem, found)$slopes
    found[intersect(names(found), c("value", "slopes", "beta", "root_inverse", "trend_site"))]
  })
  gather <- function(field, size) {
    cells <- vapply(each, function(own) as.double(own[[field]] %||% rep(NA, size)), double(size))
    base::matrix(cells, size, length(each))
  }
  list(
    value = c(gather("value", 1)), slopes = gather("slopes", nrow(thetas)),
    beta = gather("beta", terms),
    root_inverse = gather("root_inverse", terms^2), trend_site = lapply(each, `[[`, "trend_site")
  )
}

# The same for columns of a search's chart, with `slopes` in that. It adds the `thetas`.
evaluate_in_chart <- function(search, pars, with_slopes = FALSE) {
  chart <- search$chart
  thetas <- chart_thetas(search, pars)
  own <- thetas[chart$at, , drop = FALSE]
  found <- evaluate_many(search$problem, search$space, thetas, with_slopes)
  found$slopes <- if (with_slopes) {
    found$slopes[chart$at, , drop = FALSE] * on_scales(own, chart$scale, "slope") * chart$unit
  }
  c(found, list(thetas = thetas))
}

chart_thetas <- function(search, pars) {
  chart <- search$chart
  thetas <- base::matrix(search$space$value, length(search$space$value), NCOL(pars))
  thetas[chart$at, ] <- on_scales(pars * chart$unit, chart$scale, "from")
  thetas
}

# nolint start: object_name, object_length.

#' @export
takes_many.gp_gaussian <- function(problem, count) {
  solver_takes_many(problem$solver, problem$plan, count)
}

#' @export
observed_many.gp_gaussian <- function(problem, thetas, with_slopes) {
  model <- problem$model
  plan <- problem$plan
  facts <- row_facts(problem)
  is_own <- seq_len(nrow(thetas)) > length(plan$parameters$name)
  own <- thetas[is_own, , drop = FALSE]
  systems <- list(
    plan = plan, theta = thetas, data = model$basis$data, nugget = own[1, ]^2 + model$jitter,
    variance = model$known_sd^2
  )
  if (facts$varies) {
    systems$nugget[] <- model$jitter
    systems$variance <- apply(
      thetas, 2, function(theta) gaussian_system(model, plan, theta)$variance
    )
  }
  wanted <- c("reml", "sums", "diagonal")[c(model$reml, with_slopes, with_slopes && facts$varies)]
  found <- solver_many(problem$solver, systems, wanted)
  slopes <- array(NA_real_, dim(thetas))
  if (with_slopes) {
    slopes[!is_own, ] <- gradient_from_sums(plan, thetas[!is_own, , drop = FALSE], found$sums)
    slopes[is_own, ] <- if (facts$varies) {
      vapply(seq_len(ncol(own)), FUN.VALUE = own[, 1], function(set) {
        drop(found$diagonal[, set] %*% noise_slopes(own[, set], model$by_row))
      })
    } else {
      2 * own[1, ] * found$sums[1, ]
    }
  }
  list(
    value = gaussian_value(model, c(found$log_determinant + found$squares), c(found$log_root)) +
      ignored_rows_term(model, facts),
    slopes = slopes, beta = trend_root(model, model$basis$projection + found$shift),
    root_inverse = found$root_inverse, trend_site = vector("list", ncol(thetas))
  )
}

# nolint end

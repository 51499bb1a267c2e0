#' Cross-validation
#'
#' Predicts each fold from the other rows. The trend is estimated anew each time. The other
#' parameters are the fit's own, which for a Gaussian fit gives a closed form, unless `refit`.
#'
#' Random folds test interpolation among the data. To test prediction further afield, give folds
#' that are regions, as in the example.
#'
#' @param fit A fit from [gp_fit()].
#' @param folds A number of random folds, or a label for each row of the data.
#' @param refit Whether to estimate every parameter again for each fold, starting from the fit's.
#' @param cluster A cluster of the 'parallel' package, over which to spread the folds that have no
#'   closed form.
#' @param object What `gp_cv()` gave, or some of its rows.
#' @param ... Must be empty.
#' @return `gp_cv()`: the data frame that [gp_loo()] gives, and each row's `fold`, its `observed`
#'   value, its continuous ranked probability score `crps`, and whether its 95% prediction interval
#'   `covered` it. For a family that score is good to about 1%. A censored row has neither it nor a
#'   value.
#'
#'   `summary()`: the `RMSE`, `MAE`, `CRPS`, `coverage` and mean `log_score`, with a row for each of
#'   several responses. The last compares families for one response, if they agree on which of its
#'   values have a chance and which a density.
#' @examples
#' fit <- gp_fit(depth ~ cbind(long, lat), quakes[1:200, ], cov_exponential())
#' summary(gp_cv(fit))
#' summary(gp_cv(fit, cut(quakes$lat[1:200], 5)))
#' @export
gp_cv <- function(fit, folds = 10, refit = FALSE, cluster = NULL) UseMethod("gp_cv")

#' @export
gp_cv.default <- function(fit, folds = 10, refit = FALSE, cluster = NULL) {
  fit <- open_fit(fit)
  labels <- fold_labels(fit, folds)
  folds <- unname(split(seq_along(fit$model$y), labels[data_rows(fit$model)], drop = TRUE))
  if (length(folds) < 2) bad_argument("`folds` must make at least two folds.")
  law <- response_law(fit)
  moments <- if (!check_flag(refit, "refit") && all(lengths(folds) == 1)) {
    law$left_out()
  } else {
    fold_moments(fit, folds, refit, check_cluster(cluster))
  }
  y <- observed(fit)
  table <- table_by_row(fit, law$predictive(moments))
  table$fold <- labels[stats::naresid(fit$na.action, seq_along(labels))]
  scores <- c(
    list(observed = replace(y, is_censored(fit$model), NA)), fold_scores(law, y, moments),
    list(log_score = law$log_score(moments))
  )
  scores <- lapply(scores, scored, fit = fit)
  table[names(scores)] <- table_by_row(fit, scores)
  structure(table, class = c("gp_cv", "data.frame"))
}

fold_scores <- function(law, y, marginals) {
  if (isTRUE(law$lacks_cdf)) {
    warn("no_cdf", "the family has no `cdf`, so `crps` and `covered` are NA. See ?gp_family.")
    return(list(crps = NA * y, covered = rep(NA, length(y))))
  }
  chances <- law$chances(marginals)
  list(crps = law$crps(marginals), covered = chances$up_to >= 0.025 & chances$below <= 0.975)
}

fold_labels <- function(fit, folds) {
  size <- nrow(fit$data)
  if (length(folds) == 1) {
    return(sample(rep_len(seq_len(check_count(folds, "folds", size)), size)))
  }
  omitted <- as.integer(fit$na.action)
  is_vector <- is.atomic(folds) && is.null(dim(folds))
  if (!is_vector || !length(folds) %in% (size + c(0, length(omitted)))) {
    bad_argument(
      "`folds` must be a number, or a vector with a label for each of the ", size, " rows."
    )
  }
  if (length(folds) > size) folds <- folds[-omitted]
  check_each(folds, !is.na(folds), "folds", "a label")
}

fold_moments <- function(fit, folds, refit, cluster) {
  found <- if (refit) vector("list", length(folds)) else response_law(fit)$folds(folds)
  left <- which(lengths(found) == 0)
  found[left] <- if (is.null(cluster) || length(left) == 0) {
    lapply(folds[left], held_out_moments, fit, refit)
  } else {
    folds_on_workers(fit, folds[left], refit, cluster)
  }
  failed <- sum(vapply(found, function(own) isFALSE(own$converged), NA))
  if (failed > 0) {
    warn("not_converged", "the search did not converge for ", failed, " of the folds.")
  }
  joined_marginals(lapply(found, function(own) own[names(own) != "converged"]), folds)
}

held_out_moments <- function(rows, fit, refit, design = design_rows(model_design(fit), rows)) {
  kept <- setdiff(seq_along(fit$model$y), rows)
  columns <- independent_columns(fit$model, kept)
  other <- refitted(fit, model_rows(fit$model, kept, columns), refit)
  on.exit(solver_release(solver_of(other)))
  if (!is.null(responses_of(fit$model))) design$points[, ncol(design$points)] <- 0
  is_known <- is_estimable(design$trend, take_rows(fit$model$trend, kept), columns)
  design$trend <- design$trend[, columns, drop = FALSE]
  law <- response_law(other)
  known <- law$marginals(design_rows(design, is_known), predictive_parts)
  c(
    marginal_rows(known, match(seq_along(is_known), which(is_known))),
    list(row_sizes = law$row_sizes(design), converged = other$search$converged)
  )
}

# Whether each new row's trend follows from the `columns` that the `known` rows can tell apart.
is_estimable <- function(new, known, columns) {
  if (length(columns) == ncol(new)) {
    return(rep(TRUE, nrow(new)))
  }
  implied <- new[, columns, drop = FALSE] %*% qr.coef(qr(known[, columns, drop = FALSE]), known)
  rowSums(t(t(abs(new - implied)) > 1e-7 * apply(abs(rbind(new, known)), 2, max))) == 0
}

folds_on_workers <- function(fit, folds, refit, cluster) {
  workers <- new_workers(cluster)
  shares <- parallel::splitIndices(length(folds), min(length(cluster), length(folds)))
  jobs <- Map(
    function(seat, share) list(seat, fit, folds[share], refit), workers$seats[seq_along(shares)],
    shares
  )
  unlist(ask_workers(workers, "worker_hold_out", jobs), recursive = FALSE)
}

worker_hold_out <- function(seat, fit, folds, refit) {
  in_seat(seat, function() lapply(folds, held_out_moments, open_fit(fit), refit))
}

#' @rdname gp_cv
#' @export
summary.gp_cv <- function(object, ...) {
  check_no_dots(...)
  absent <- setdiff(c("mean", "observed", "crps", "covered"), names(object))
  if (length(absent) > 0) bad_argument("`object` has lost its column ", backquote(absent), ".")
  means <- function(values) colMeans(as.matrix(values), na.rm = TRUE)
  errors <- object$observed - object$mean
  scores <- cbind(
    RMSE = sqrt(means(errors^2)), MAE = means(abs(errors)), CRPS = means(object$crps),
    coverage = means(object$covered),
    log_score = if (!is.null(object$log_score)) means(object$log_score)
  )
  if (is.matrix(errors)) scores else scores[1, ]
}

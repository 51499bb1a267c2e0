# A column of the trend that is a combination of earlier ones is aliased, as lm() has it. The model
# does without it, and users see NA for its coefficient.

# NULL, or the `names` of all columns, which are `kept`, and the `combination` of those that gives
# the others.
find_aliases <- function(trend, weights) {
  if (any(weights == 0) && any(weights > 0)) trend <- take_rows(trend, weights > 0)
  # With no more rows than columns, the fault is the rows'.
  decomposition <- if (ncol(trend) %in% seq_len(nrow(trend))) qr(trend, tol = trend_rank_tolerance)
  if (isTRUE(decomposition$rank < ncol(trend))) {
    kept <- seq_len(ncol(trend)) %in% utils::head(decomposition$pivot, decomposition$rank)
    combination <- qr.coef(decomposition, trend[, !kept, drop = FALSE])[kept, , drop = FALSE]
    list(
      names = colnames(trend), kept = kept, combination = unname(combination),
      sizes = unname(apply(abs(trend), 2, max))
    )
  }
}

without_aliases <- function(trend, aliases) {
  if (is.null(aliases)) trend else trend[, aliases$kept, drop = FALSE]
}

# The same for new rows. Where the combination does not hold, the data say nothing of the trend.
estimable_trend <- function(trend, aliases, rows) {
  kept <- without_aliases(trend, aliases)
  if (!is.null(aliases)) {
    gaps <- abs(kept %*% aliases$combination - trend[, !aliases$kept, drop = FALSE])
    sizes <- abs(kept) %*% abs(aliases$combination) +
      rep(aliases$sizes[!aliases$kept], each = nrow(kept))
    # A column of zeros is an exact combination.
    unknown <- which(rowSums(gaps > sqrt(.Machine$double.eps) * sizes) > 0)
    if (length(unknown) > 0) {
      warn(
        "not_estimable", "the trend in row ", rows[[unknown[[1]]]],
        if (length(unknown) > 1) paste(" and", length(unknown) - 1, "more"), " needs ",
        backquote(utils::head(aliases$names[!aliases$kept], 5)),
        ", which the data do not determine, so it is NA."
      )
      kept[unknown, ] <- NA
    }
  }
  kept
}

# For each of the trend's coefficients that users see, by name, whether the model has it.
trend_is_estimated <- function(fit) {
  aliases <- fit$recipe$aliases
  if (is.null(aliases)) {
    return(stats::setNames(rep(TRUE, ncol(fit$model$trend)), colnames(fit$model$trend)))
  }
  responses <- responses_of(fit$model)
  names <- if (is.null(responses)) {
    aliases$names
  } else {
    t(outer(responses, aliases$names, paste, sep = ":"))
  }
  stats::setNames(rep_len(aliases$kept, length(names)), names)
}

whole_beta <- function(fit) {
  is_estimated <- trend_is_estimated(fit)
  if (length(is_estimated) > 0) with_gaps(as.double(fit$beta), is_estimated, names(is_estimated))
}

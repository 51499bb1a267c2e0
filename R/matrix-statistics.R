# Spreads, correlations and distances, written in operations that have derivatives.

#' @include matrix-class.R
#' @importFrom stats cor cov cov2cor dist mahalanobis sd var
#' @exportMethod sd var cov cor cov2cor dist mahalanobis norm apply
NULL

# Of each row, or of all the cells.
variance_of <- function(x, drop_missing, by_row) {
  total <- if (by_row) rowSums else sum
  size <- if (by_row) ncol(x) else length(x)
  count <- if (check_flag(drop_missing, "na.rm")) count_present(x, by_row) else size
  squares <- (x - unname(total(x, na.rm = drop_missing)) / count)^2
  if (drop_missing) squares <- ifelse(is.na(x), 0, squares)
  total(squares) / ifelse(count > 1, count - 1, NA)
}

# nolint start: object_name_linter. The argument names are base R's.
set_methods("sd", "x", function(x, na.rm = FALSE) sqrt(variance_of(x, na.rm, FALSE)))

set_methods("var", c("x", "y"), function(x, y = NULL, na.rm = FALSE, use) {
  if (missing(use)) use <- if (check_flag(na.rm, "na.rm")) "na.or.complete" else "everything"
  covariances_of(x, y, use, "pearson", FALSE)
})

set_methods("cov", c("x", "y"), function(x, y = NULL, use = "everything",
                                         method = c("pearson", "kendall", "spearman")) {
  covariances_of(x, y, use, method, FALSE)
})

set_methods("cor", c("x", "y"), function(x, y = NULL, use = "everything",
                                         method = c("pearson", "kendall", "spearman")) {
  covariances_of(x, y, use, method, TRUE)
})

set_methods("cov2cor", "V", function(V) {
  scales <- 1 / sqrt(diag(check_square(V, "V"), names = FALSE))
  if (!all(is.finite(scales))) warn("no_spread", "the diagonal of `V` has a zero or NA.")
  result <- sweep(V * scales, 2, scales, "*")
  diag(result) <- 1
  result
})
# nolint end

covariances_of <- function(x, y, use, method, correlate) {
  check_choice(method[1], "method", "pearson")
  given <- Filter(Negate(is.null), list(x = x, y = y))
  sides <- Map(matrix_at, given, names(given), list(device_place(x, y)))
  sides <- lapply(complete_rows(sides, use), function(side) {
    side <- sweep(side, 2, colMeans(side))
    if (!correlate) {
      return(side)
    }
    sizes <- sqrt(colSums(side^2))
    if (nrow(side) > 1 && any(sizes == 0, na.rm = TRUE)) warn("no_spread", "a column is constant.")
    sweep(side, 2, ifelse(sizes == 0, NA, sizes), "/")
  })
  count <- nrow(sides$x)
  result <- if (is.null(y)) crossprod(sides$x) else crossprod(sides$x, sides$y)
  if (correlate) result <- pmax(pmin(result, 1), -1)
  if (correlate && is.null(y)) diag(result) <- 1
  result <- result / if (count < 2) NA else if (correlate) 1 else count - 1
  if (all(vapply(given, is_plain_vector, NA))) as.vector(result) else result
}

complete_rows <- function(sides, use) {
  use <- check_choice(
    use, "use",
    c("everything", "all.obs", "complete.obs", "na.or.complete", "pairwise.complete.obs")
  )
  rows <- vapply(sides, nrow, 0L)
  if (rows[[1]] != rows[[length(rows)]]) {
    bad_argument("`x` has ", rows[[1]], " rows, but `y` has ", rows[[2]], ".")
  }
  if (use == "everything" || !any_of(anyNA, sides)) {
    return(sides)
  }
  complete <- Reduce(`&`, lapply(sides, function(side) rowSums(is.na(side)) == 0))
  if (use != "na.or.complete" && (use != "complete.obs" || !any(complete))) {
    bad_argument("`use` is \"", use, "\", which cannot take these missing values here.")
  }
  lapply(sides, function(side) side[complete, , drop = FALSE])
}

#' @exportS3Method base::scale
scale.gpugp_value <- function(x, center = TRUE, scale = TRUE) {
  x <- matrix_at(x, "x", NULL)
  per_column <- function(values, name) {
    if (length(values) != ncol(x)) {
      bad_argument(
        "`", name, "` has length ", length(values), ", but `x` has ", ncol(x), " columns."
      )
    }
    off_device(values)
  }
  if (isTRUE(center)) center <- colMeans(x, na.rm = TRUE)
  if (!isFALSE(center)) x <- sweep(x, 2, center <- per_column(center, "center"))
  if (isTRUE(scale)) {
    scale <- sqrt(colSums(x^2, na.rm = TRUE) / pmax(1, count_present(t(x), TRUE) - 1))
  }
  if (!isFALSE(scale)) x <- sweep(x, 2, scale <- per_column(scale, "scale"), "/")
  used <- Filter(Negate(isFALSE), list(`scaled:center` = center, `scaled:scale` = scale))
  for (name in names(used)) attr(x, name) <- used[[name]]
  x
}

#' @exportMethod scale
set_methods("scale", c("x", "center", "scale"), scale.gpugp_value)

set_methods("mahalanobis", c("x", "center", "cov"), function(x, center, cov, inverted = FALSE,
                                                             ...) {
  place <- device_place(x, cov)
  x <- matrix_at(if (is_plain_vector(x)) t(x) else x, "x", place)
  if (!isFALSE(center)) x <- sweep(x, 2, center)
  cov <- matrix_at(cov, "cov", place)
  weighted <- if (check_flag(inverted, "inverted")) x %*% cov else t(solve(t(cov), t(x), ...))
  stats::setNames(rowSums(weighted * x), rownames(x))
})

set_methods("dist", "x", function(x, method = "euclidean", diag = FALSE, upper = FALSE, p = 2) {
  check_choice(method, "method", "euclidean")
  size <- NROW(x)
  if (!is_on_device(x)) x <- matrix_at(x, "x", place_at("double", "cpu"))
  whole <- gpu_dist(x)
  on.exit(gpu_free(whole))
  # Base R's object is the lower half of the distances, as a vector on the host.
  cells <- as.matrix(whole)
  reshaped(cells[lower.tri(cells)], function(cells) {
    structure(
      cells,
      Size = size, Labels = rownames(x), Diag = diag, Upper = upper, method = "euclidean",
      class = "dist"
    )
  })
})

# R's own method for "ANY" would replace that of Matrix, and does not dispatch again.
for (class in c("ANY", "gpugp_value")) {
  setMethod("norm", c(class, "missing"), function(x, type, ...) norm(x, "O", ...))
}
rm(class)

set_methods("norm", "x", function(x, type, ...) {
  check_no_dots(...)
  if (is_plain_vector(x) && !identical(paste(type), "2")) bad_argument("`x` must be a matrix.")
  type <- toupper(substr(check_string(paste(type), "type"), 1, 1))
  check_choice(type, "type", c("O", "1", "I", "F", "E", "M", "2"))
  if (length(x) == 0) {
    return(0)
  }
  switch(EXPR = type,
    I = max(rowSums(abs(x))),
    M = max(abs(x)) + 0,
    `2` = if (anyNA(x)) NA_real_ else svd(x, 0, 0)$d[[1]],
    E = ,
    `F` = {
      # The squares themselves could overflow.
      unit <- max(abs(value_of(x)))
      if (is.finite(unit) && unit > 0) unit * sqrt(sum((x / unit)^2)) else unit + 0
    },
    max(colSums(abs(x)))
  )
})

#' @export
isSymmetric.gpugp_value <- function(object, tol = 100 * .Machine$double.eps, tol1 = 8 * tol, ...) {
  x <- value_of(object)
  if (!is_gpu_matrix(x) || length(x) <= few_cells) {
    return(isSymmetric(if (is_gpu_matrix(x)) as.matrix(x) else x, tol, tol1, ...))
  }
  size <- nrow(x)
  if (size != ncol(x)) {
    return(FALSE)
  }
  # These also compare the names.
  agrees <- function(i) isTRUE(all.equal(x[i, ], x[, i], tolerance = tol1 %||% Inf, ...))
  if (!all(vapply(c(1, 2, size - 1, size), agrees, NA)) || any(is.na(x) != is.na(t(x)))) {
    return(FALSE)
  }
  # As in all.equal(), the means are over the cells that differ.
  differs <- x != t(x)
  mean_of <- function(cells) mean(gpu_ifelse(differs, abs(cells), NA), na.rm = TRUE)
  typical <- mean_of(x)
  !any(differs, na.rm = TRUE) ||
    isTRUE(mean_of(x - t(x)) / (if (is.finite(typical) && typical > tol) typical else 1) <= tol)
}

# nolint start: object_name_linter. The argument names are base R's.
set_methods("apply", "X", function(X, MARGIN, FUN, ..., simplify = TRUE) {
  summarise <- match.fun(FUN)
  margin <- if (is.character(MARGIN)) match(MARGIN, names(dimnames(X))) else MARGIN
  if (is_plain_vector(X) || !isTRUE(margin %in% 1:2) || !isTRUE(simplify)) {
    bad_argument("`X` must be a matrix, `MARGIN` 1 or 2, and `simplify` TRUE.")
  }
  rows <- if (margin == 1) X else t(X)
  how <- if (is_on_device(X) && ...length() == sum(...names() == "na.rm")) summary_name(summarise)
  if (!is.null(how)) {
    return(summarise_rows(rows, how, ...))
  }
  result <- apply_on_host(rows, function(row) summarise(row, ...))
  if (is_plain_vector(result) || is.character(result) || is.list(result)) {
    return(result)
  }
  matrix_at(result, "FUN()", device_place(X))
})

apply_on_host <- function(rows, summarise) {
  if (is_on_device(rows) && length(rows) > few_cells) {
    bad_argument(
      "for a large matrix on the device `FUN` must be one of ", toString(usual_summaries), ". ",
      "Write anything else with rowSums() or sweep(), or copy `X` to the host with as.matrix()."
    )
  }
  rows <- as.matrix(rows)
  results <- lapply(seq_len(nrow(rows)), function(i) off_device(summarise(rows[i, ])))
  if (!any_tracked(results)) {
    positions <- matrix(seq_along(results), ncol = 1, dimnames = list(rownames(rows), NULL))
    return(apply(positions, 1, function(i) results[[i]]))
  }
  if (length(unique(vapply(results, length, 0))) != 1) bad_argument("`FUN` gave differing lengths.")
  cells <- rearranged(results, c)
  if (length(results[[1]]) == 1) {
    return(stats::setNames(cells, rownames(rows)))
  }
  labels <- list(names(results[[1]]), rownames(rows))
  matrix(cells, ncol = nrow(rows), dimnames = if (length(unlist(labels)) > 0) labels)
}

summarise_rows <- function(x, how, ..., na.rm = FALSE) {
  check_no_dots(...)
  drop_missing <- check_flag(na.rm, "na.rm")
  labels <- rownames(x)
  extreme <- function(how) selected(x, fold(value_of(x), how, drop_missing, TRUE), TRUE)
  if (how == "range") {
    ends <- rbind(extreme("min"), extreme("max"), deparse.level = 0)
    return(matrix_at(`colnames<-`(ends, labels), "X", device_place(x)))
  }
  result <- switch(how,
    sum = rowSums(x, drop_missing),
    mean = rowMeans(x, drop_missing),
    prod = product_of(x, drop_missing, TRUE),
    median = median_of(x, drop_missing, TRUE),
    var = variance_of(x, drop_missing, TRUE),
    sd = sqrt(variance_of(x, drop_missing, TRUE)),
    any = ,
    all = fold_logical(value_of(x), how, drop_missing, TRUE),
    which.min = first_extreme_of_rows(value_of(x), "min"),
    which.max = first_extreme_of_rows(value_of(x), "max"),
    extreme(how)
  )
  stats::setNames(result, labels)
}
# nolint end

usual_summaries <- c(
  "sum", "prod", "min", "max", "range", "any", "all", "mean", "median", "var", "sd", "which.min",
  "which.max"
)

# NULL for any other function.
summary_name <- function(summarise) {
  summarise <- attr(summarise, "original") %||% summarise
  # Attaching a package can put a generic in a function's place.
  if (methods::is(summarise, "genericFunction")) {
    return(Find(function(name) name == summarise@generic, usual_summaries))
  }
  Find(function(name) identical(summarise, get(name, asNamespace("stats"))), usual_summaries)
}

first_extreme_of_rows <- function(x, how) {
  is_best <- x == fold(x, how, TRUE, TRUE)
  at <- fold(gpu_ifelse(is_best, positions_along(x, 2), NA), "min", TRUE, TRUE)
  # Base R gives a list when a row has no answer.
  if (all(is.finite(at))) as.integer(at) else lapply(at, function(k) as.integer(k[is.finite(k)]))
}

#' A known covariance between levels
#'
#' `sigma^2` times a matrix that you give, between the levels of one factor: a kinship matrix, a
#' pedigree's or a phylogeny's. Rows are matched to levels by name, never by position. A level of
#' the data that the matrix lacks is an error, and a level of the matrix that the data lack can be
#' predicted. The matrix may be singular.
#'
#' A fit keeps the matrix, and a device half of it. It cannot be used with `method = "vecchia"`.
#'
#' @inheritParams cov_group
#' @param matrix A symmetric matrix with no negative eigenvalue, with the levels as its row or
#'   column names. One of the 'Matrix' package will do.
#' @param columns The number or name of the input that has the levels, which may be a factor, text
#'   or numbers. It may be left out if there is only one input.
#' @return An object of class `gp_covariance`.
#' @examples
#' # Two parents and their three offspring, of which one has no record.
#' animals <- c("sire", "dam", "a", "b", "c")
#' kinship <- matrix(0.5, 5, 5, dimnames = list(animals, animals)) + diag(0.5, 5)
#' kinship["sire", "dam"] <- kinship["dam", "sire"] <- 0
#' records <- data.frame(id = c("sire", "dam", "a", "b"), weight = c(61, 48, 57, 55))
#' fit <- gp_fit(weight ~ id, records, cov_known(kinship, 4), noise_sd = 3, optimize = FALSE)
#' predict(fit, data.frame(id = animals), se.fit = TRUE)
#' @export
cov_known <- function(matrix, sigma = NULL, columns = NULL, ..., fixed = NULL, name = NULL) {
  if (missing(matrix)) bad_argument("`matrix` is required.")
  unscaled_covariance("known", environment(), ..., .fields = function() {
    table <- symmetric_table(matrix, "matrix")
    list(labels = rownames(table), table = check_semidefinite(table))
  })
}

# A leaf with no length scale, from its constructor's frame as in new_covariance(). A tabled leaf's
# further fields are its levels' `labels`, and its `table` or its `edges`.
unscaled_covariance <- function(.family, .given, ..., .fields = list) {
  if (length(tracked_arguments(.given)) > 0) {
    return(
      tracked_constructor(
        .given, function() unscaled_covariance(.family, .given, ..., .fields = .fields)
      )
    )
  }
  check_no_dots(...)
  leaf <- factor_leaf(.family, .given$columns, .given$fixed, .given$name)
  if (!is.null(.given$sigma)) leaf$sigma <- unname(check_positive(.given$sigma, "sigma"))
  shape <- family_trait(.family, "shape")
  if (!is.na(shape)) {
    value <- if (!is.null(.given[[shape]])) check_numeric(.given[[shape]], shape, 1)
    is_held_on_edge <- shape == "mixing" && isTRUE(value %in% 0:1) && shape %in% leaf$fixed
    if (!is.null(value) && !is_held_on_edge) check_in_domain(value, shape, shape)
    leaf$shape <- stats::setNames(value %||% NA_real_, shape)
  }
  check_parameter_names(leaf_parameters(leaf), leaf$fixed, "fixed")
  as_covariance(c(leaf, .fields()))
}

# Cells may differ from their mirror images by this share of their diagonal cells.
table_rounding <- 1e-8

# A square matrix of doubles, whose columns are in the order of its rows' names.
named_square <- function(x, name) {
  x <- check_square_table(x, name)
  labels <- check_level_labels(rownames(x) %||% colnames(x), name)
  if (!identical(colnames(x) %||% labels, labels)) {
    for (label in setdiff(labels, colnames(x))) {
      bad_argument("`", name, "` has a row ", quoted_text(label), ", but no such column.")
    }
    x <- x[, labels]
  }
  if (!is.double(x) || is.object(x) || !identical(unname(dimnames(x)), list(labels, labels))) {
    x <- matrix(as.double(x), nrow(x), dimnames = list(labels, labels))
  }
  x
}

check_square_table <- function(x, name) {
  if (is_gpu_matrix(x) || is.data.frame(x) || inherits(x, "Matrix")) x <- as.matrix(x)
  if (!is.matrix(x) || !(is.numeric(x) || is.logical(x)) || nrow(x) != ncol(x) || nrow(x) == 0) {
    bad_argument(
      "`", name, "` must be a square matrix of numbers, but it is ", describe_type(x), "."
    )
  }
  x
}

check_level_labels <- function(labels, name) {
  if (is.null(labels) || anyNA(labels)) {
    bad_argument(
      "`", name, "` must have the levels' names, since they are never matched by position."
    )
  }
  for (label in labels[duplicated(labels)]) {
    bad_argument("`", name, "` has the level ", quoted_text(label), " twice.")
  }
  labels
}

symmetric_table <- function(x, name) {
  x <- named_square(x, name)
  at <- native_unsymmetric_cell(x, table_rounding)
  if (length(at) > 0) {
    cell <- function(at) {
      paste0("[", toString(vapply(rownames(x)[at], quoted_text, "")), "] is ", x[rbind(at)])
    }
    bad_argument(
      "`", name, "` must be finite and symmetric, but its cell ", cell(at), " and ", cell(rev(at)),
      "."
    )
  }
  x
}

# Gives `work(x)` as an ordinary matrix, from wherever a symmetric `x` is best factored.
with_symmetric_table <- function(x, work) {
  place <- if (nrow(x) >= 1000 && precision_at(current_place()) == "double") {
    current_place()
  } else {
    cpu_place
  }
  unscoped(freeing_temporaries(list(work(upload(x, place, "symmetric"))))[[1]])
}

# A singular matrix that was rounded has eigenvalues under zero by about this share of its diagonal.
table_deficit <- 1e-6

check_semidefinite <- function(table) {
  variances <- table[cbind(seq_len(nrow(table)), seq_len(nrow(table)))]
  tryCatch(
    with_symmetric_table(table, function(x) {
      diag(x) <- variances + table_deficit * max(variances, 1e-300)
      nrow(gpu_chol(x))
    }),
    gpugp_not_positive_definite = function(error) {
      bad_argument(
        "`matrix` is indefinite, so it is no covariance: some combination of its levels has a ",
        "negative variance. Matrix::nearPD() finds the nearest matrix that is one."
      )
    }
  )
  table
}

table_spread <- function(leaf) {
  spread <- if (!is.null(leaf$table)) {
    sqrt(mean(leaf$table[cbind(seq_along(leaf$labels), seq_along(leaf$labels))]))
  }
  if (isTRUE(spread > 0)) spread else 1
}

has_sound_table <- function(leaf) {
  count <- length(leaf$labels)
  edges <- leaf$edges
  is.character(leaf$labels) && if (leaf$family == "known") {
    is.double(leaf$table) && identical(dim(leaf$table), c(count, count))
  } else {
    is_numbers_in(edges, NROW(edges), 3) && all(edges[, 1:2] %in% seq_len(count), edges[, 3] > 0)
  }
}

# Binding -----------------------------------------------------------------------------------------

# For each input, the levels that all the tables which see it have, or NULL.
tabled_levels <- function(covariance, inputs) {
  found <- vector("list", max(inputs$term, 0))
  for (leaf in Filter(function(leaf) !is.null(leaf$labels), covariance$leaves)) {
    input <- select_inputs(leaf, inputs)
    if (length(input) == 1) {
      found[[input]] <- intersect(found[[input]] %||% leaf$labels, leaf$labels)
    }
  }
  found
}

# Numbers match however they are written, as 100000 and 1e+05 do.
rows_in_table <- function(levels, labels) {
  rows <- match(levels, labels)
  lost <- which(is.na(rows) & !is.na(levels))
  if (length(lost) > 0) {
    numbers <- lapply(list(levels[lost], labels), function(x) suppressWarnings(as.double(x)))
    is_exact <- abs(numbers[[1]]) < 2^53 & !numbers[[1]] %in% numbers[[2]][duplicated(numbers[[2]])]
    rows[lost] <- match(ifelse(is_exact, numbers[[1]], NA), numbers[[2]], incomparables = NA)
  }
  absent <- unique(levels[lost][is.na(rows[lost])])
  if (length(absent) > 0) {
    bad_argument(
      "the covariance's matrix or neighbours have no level ", quoted_text(absent[[1]]),
      if (length(absent) > 1) paste(", nor", length(absent) - 1, "more"), ". Theirs are ",
      toString(encodeString(utils::head(labels, 5), quote = "\""), 80),
      if (length(labels) > 5) " and more", "."
    )
  }
  rows
}

# All of a table's levels, spelt as the data have them. Its own order spares a copy of it.
with_table_order <- function(levels, labels) {
  levels <- levels[!is.na(levels)]
  replace(labels, rows_in_table(levels, labels), levels)
}

# What a plan's leaf adds to the user's: the table's `rows` for the factor's levels, unless those
# are all of them in order.
table_binding <- function(leaf, levels) {
  rows <- rows_in_table(levels, leaf$labels)
  if (!identical(rows, seq_along(leaf$labels))) list(rows = rows)
}

most_kept_tables <- 4

# The latest few tables are kept, each for the last `value` of its parameter.
kept_table <- function(leaf, value, make) {
  key <- leaf[c("family", "labels", "edges", "table", "rows")]
  is_own <- vapply(session$tables, function(kept) identical(kept$key, key), NA)
  own <- session$tables[is_own]
  session$tables <- utils::head(session$tables[!is_own], most_kept_tables - 1)
  if (length(own) == 0 || !identical(own[[1]]$value, value)) {
    own <- NULL
    parts <- lapply(
      make(), function(x) if (is.null(leaf$rows)) x else x[leaf$rows, leaf$rows, drop = FALSE]
    )
    own <- list(list(key = key, value = value, table = do.call(cbind, parts)))
  }
  session$tables <- c(own, session$tables)
  own[[1]]$table
}

known_table <- function(plan, k, values) {
  leaf <- plan$whole$leaves[[k]]
  if (is.null(leaf$rows)) leaf$table else kept_table(leaf, NULL, function() list(leaf$table))
}

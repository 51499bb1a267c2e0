# A term must treat a new row as it treated the fit's rows. model.frame() sees to that for a call
# such as poly() or scale() that is a whole term. This file does so for calls and summaries inside
# one, as in cbind(scale(a), b - mean(b)), and refuses new rows for what is left, such as rank(a).

# Calls whose arguments are not values, or whose value must follow the number of rows.
unfrozen_calls <- c(
  "function", "quote", "~", "$", "@", "with", "length", "NROW", "nrow", "dim", "NCOL", "ncol",
  "penalised", "unpenalised"
)
most_frozen_depth <- 30

# NULL if it fails. The user has had any warnings already, and must not lose random numbers.
evaluate_again <- function(expression, data, env) {
  seed <- globalenv()$.Random.seed
  on.exit(if (!is.null(seed)) assign(".Random.seed", seed, globalenv())) # nolint: object_name.
  tryCatch(suppressWarnings(eval(expression, data, env)), error = function(error) NULL)
}

are_same_values <- function(a, b) {
  plain <- function(x) if (is_categorical(x)) as.character(x) else as.double(unclass(x))
  a <- plain(a)
  b <- plain(b)
  if (is.character(a) || is.character(b) || length(a) != length(b)) {
    return(identical(a, b))
  }
  identical(is.na(a), is.na(b)) &&
    all(a == b | abs(a - b) <= 1e-8 * pmax(abs(a), abs(b), 1e-4), na.rm = TRUE)
}

# `by_row` names the variables that have a value for each of the `size` rows of `data`.
freeze_terms <- function(terms, data, by_row, size) {
  env <- with_sphere(environment(terms))
  evaluate <- function(expression) evaluate_again(expression, data, env)
  calls <- attr(terms, "predvars")
  for (k in which(vapply(calls, is.call, NA))) {
    call <- calls[[k]]
    frozen <- frozen_call(call, evaluate, by_row, size)
    is_faithful <- identical(frozen, call) || are_same_values(evaluate(frozen), evaluate(call))
    if (is_faithful) calls[[k]] <- frozen
  }
  structure(terms, predvars = calls)
}

frozen_call <- function(call, evaluate, by_row, size, depth = 0) {
  is_open <- depth <= most_frozen_depth && !deparse1(call[[1]]) %in% unfrozen_calls &&
    any(all.vars(call) %in% by_row)
  value <- if (is_open) evaluate(call)
  if (is.null(value)) {
    return(call)
  }
  if (depth > 0 && is.atomic(value) && NROW(value) != size) {
    return(value)
  }
  for (k in seq_along(call)[-1]) {
    if (is.call(call[[k]])) call[[k]] <- frozen_call(call[[k]], evaluate, by_row, size, depth + 1)
  }
  # A difference of times takes its unit from the smallest of them.
  if (inherits(value, "difftime") && !identical(call[[1]], quote(`units<-`))) {
    return(call("units<-", call, units(value)))
  }
  predicting_call(value, call)
}

# makepredictcall() knows some functions only by their bare names.
predicting_call <- function(value, call) {
  head <- call[[1]]
  if (is.call(head) && identical(head[[1]], quote(`::`))) call[[1]] <- head[[3]]
  call <- tryCatch(stats::makepredictcall(value, call), error = function(error) call)
  call[[1]] <- head
  call
}

# The names of the terms whose value for a row changes when it is taken apart from the others.
row_dependent_terms <- function(reader, data) {
  reader$names[vapply(reader$calls, depends_on_other_rows, NA, data, reader$env)]
}

depends_on_other_rows <- function(call, data, env) {
  whole <- if (is.call(call)) evaluate_again(call, data, env)
  if (NROW(whole) != nrow(data) || is.list(whole)) {
    return(FALSE)
  }
  columns <- data[intersect(all.vars(call), names(data))]
  for (rows in telling_rows(columns)) {
    apart <- evaluate_again(call, columns[rows, , drop = FALSE], env)
    together <- if (is.matrix(whole)) whole[rows, , drop = FALSE] else whole[rows]
    if (!is.null(apart) && !are_same_values(apart, together)) {
      return(TRUE)
    }
  }
  FALSE
}

# Sets of rows. Some have one: the first, the last, and those at the ends and middle of the first
# few variables. It stands twice, or poly() would take a second variable for its degree. Some have
# many, for a call that fails on one.
telling_rows <- function(columns) {
  size <- nrow(columns)
  orders <- lapply(Filter(is.atomic, utils::head(as.list(columns), 5)), function(column) {
    order(if (is.matrix(column)) column[, 1] else column)
  })
  middle <- (size + 1) %/% 2
  single <- unique(c(1, size, unlist(lapply(orders, `[`, c(1, middle, size)))))
  many <- lapply(c(orders, list(seq_len(size))), function(rows) {
    rev(utils::head(rows, min(max(size - 1, 1), 1000)))
  })
  c(lapply(single, rep, 2), many)
}

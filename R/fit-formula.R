# The terms and variables of a formula, of any length up to stated limits.

most_variables <- 2500
most_terms <- 5000

terms_of <- function(formula, data) {
  names <- all.vars(formula)
  columns <- if ("." %in% names && is.list(data)) length(data) else 0
  if (length(names) + columns > most_variables) {
    bad_argument(
      "a formula can have at most ", most_variables, " variables. Give many as one matrix column."
    )
  }
  if (term_count(formula[[length(formula)]], columns) > most_terms) {
    bad_argument("a formula can have at most ", most_terms, " terms, or 50 levels of brackets.")
  }
  tryCatch(
    stats::terms(formula, data = if (is.list(data)) data),
    error = function(error) bad_argument("cannot read the formula: ", conditionMessage(error))
  )
}

# At least the number of terms that terms() would make, for which it takes quadratic time. A dot is
# `columns` of them. A long formula is deep on its left, so only its right sides are recursed into.
term_count <- function(expression, columns, depth = 0) {
  if (depth > 50) {
    return(Inf)
  }
  operators <- c("(", "+", "-", "*", ":", "/", "%in%", "^")
  steps <- list()
  while (is.call(expression) && deparse1(expression[[1]]) %in% operators) {
    if (length(expression) < 2) break
    if (length(expression) == 3) steps[[length(steps) + 1]] <- as.list(expression)[-2]
    expression <- expression[[2]]
  }
  count <- if (identical(expression, quote(.))) max(columns, 1) else 1
  for (step in rev(steps)) {
    other <- term_count(step[[2]], columns, depth + 1)
    power <- if (is_numbers(step[[2]], 1)) max(step[[2]], 1) else 1
    count <- switch(as.character(step[[1]]),
      "^" = sum(choose(count, seq_len(min(power, count)))),
      "*" = count * other + count + other,
      ":" = count * other,
      count + other
    )
    if (count > most_terms) break
  }
  count
}

variables_of <- function(terms) as.list(attr(terms, "variables"))[-1]

positions_among <- function(expressions, others) {
  text <- function(expressions) vapply(expressions, deparse1, "", backtick = TRUE)
  match(text(expressions), text(others))
}

# Joined by halves, since a call that is as deep as it is long would overflow R's stack.
sum_of <- function(expressions) {
  if (length(expressions) == 1) {
    return(expressions[[1]])
  }
  first <- seq_len(length(expressions) %/% 2)
  call("+", sum_of(expressions[first]), sum_of(expressions[-first]))
}

input_expressions <- function(terms) {
  labels <- attr(terms, "term.labels")
  if (any(attr(terms, "order") > 1)) {
    bad_argument(
      "`formula` has the interaction ", backquote(labels[attr(terms, "order") > 1][[1]]),
      ". The covariance lets its inputs interact already: join them with `+`."
    )
  }
  if (!is.null(attr(terms, "offset"))) bad_argument("offset() belongs in `trend`.")
  if (length(labels) > 0) {
    variables_of(terms)[apply(attr(terms, "factors") > 0, 2, which)]
  } else {
    list()
  }
}

# One odd cell turns a column of numbers into text, which a formula would take for a factor.

# Text that most people would read as something else, and what to call for that.
written_kinds <- list(
  numbers = list(
    pattern = paste0(
      "^[<>~]?=? ?[-+\u2212]?[$\u00a3\u20ac]? ?([0-9][0-9 ,'.]*|[.,][0-9]+)([eE][-+]?[0-9]+)?",
      " ?[%\u20ac]?$"
    ),
    advice = "as.numeric()"
  ),
  times = list(
    pattern = "^([0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}[ T])?[0-9]{1,2}:[0-9]{2}",
    advice = "as.POSIXct(), with its `format` and `tz`"
  ),
  dates = list(
    pattern = paste0(
      "^([0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}|[0-9]{4}[-/](0[1-9]|1[0-2])|",
      "([0-9]{1,2}[- ]?)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-., ]*",
      "[0-9]{1,4}(,? [0-9]{4})?)$"
    ),
    advice = "as.Date(), with its `format`"
  )
)

most_texts_read <- 1e4

# Raises an error if most of the distinct values are of one such kind.
refuse_written_values <- function(column, name, otherwise = " If they are levels, use factor().") {
  if (!is.character(column)) {
    return(invisible())
  }
  distinct <- unique(column[!is.na(column)])
  sample <- trimws(iconv(utils::head(distinct, most_texts_read), "", "UTF-8", "?"))
  shares <- vapply(written_kinds, function(kind) {
    mean(grepl(kind$pattern, sample[nzchar(sample)], ignore.case = TRUE))
  }, 0)
  if (!isTRUE(max(shares) > 0.5)) {
    return(invisible())
  }
  # 31.12.2020 could also be a number.
  kind <- names(shares)[[max(which(shares == max(shares)))]]
  odd <- if (kind == "numbers") distinct[is.na(suppressWarnings(as.double(distinct)))]
  shown <- c(odd, distinct)[[1]]
  bad_argument(
    "`", name, "` is text that looks like ", kind, ": row ",
    (match(shown, column) - 1) %% NROW(column) + 1, " is ", quoted_text(shown),
    if (length(odd) > 0) ", which R cannot read as one. Mend it, and convert" else ". Convert",
    " the column with ", written_kinds[[kind]]$advice, ".", otherwise
  )
}

quoted_text <- function(text) toString(encodeString(text, quote = "\""), 60)

# An empty cell, or a stray space, would be a level of its own. The `known` levels are meant.
refuse_blank_text <- function(column, name, known = NULL) {
  known <- unique(known)
  distinct <- if (is.character(column)) setdiff(column, c(NA, known)) else character()
  trimmed <- gsub("^[ \t]+|[ \t\r\n]+$", "", distinct, useBytes = TRUE)
  is_padded <- nchar(trimmed, "bytes") < nchar(distinct, "bytes")
  has_twin <- trimmed %in% c(known, trimmed[duplicated(trimmed)])
  for (odd in distinct[!nzchar(trimmed) | is_padded & has_twin]) {
    bad_argument(
      "`", name, "` is ", quoted_text(odd), " in row ", match(odd, column),
      ", which would be a level of its own. Use trimws(), and NA for what is missing. If it is a ",
      "level, use factor()."
    )
  }
}

# Calls that take text, or a factor's codes, for what they are not, and give no error.
passing_calls <- c("cbind", "I", "(", "c", "offset", "ifelse", "pmin", "pmax")
ordering_calls <- c("<", ">", "<=", ">=")

# The variables of a term that reach its value or an ordering as they are, with the innermost call
# that changes their meaning as their names.
unconverted_variables <- function(code, inside = "", depth = 0) {
  name <- called_name(code)
  if (is.name(code) || name == "$") {
    return(stats::setNames(list(code), inside))
  }
  if (depth < most_frozen_depth && name %in% c(passing_calls, ordering_calls)) {
    if (name %in% c("cbind", "ifelse", ordering_calls)) inside <- name
    parts <- unname(as.list(code)[-seq_len(1 + (name == "ifelse"))])
    do.call(c, lapply(parts, unconverted_variables, inside, depth + 1))
  }
}

check_text_and_factors <- function(parts, variables, env, response_may_be_text) {
  has_text <- function(column) {
    if (is.data.frame(column)) any(vapply(column, has_text, NA)) else is_categorical(column)
  }
  texts <- names(Filter(has_text, variables))
  with_text <- function(terms) Filter(function(term) any(all.vars(term) %in% texts), terms)
  value_of_code <- function(code) evaluate_again(code, variables, env)
  if (length(texts) == 0) {
    return(invisible())
  }
  roles <- terms_by_role(parts)
  for (term in with_text(c(roles$others, if (!response_may_be_text) parts$whole[[2]]))) {
    check_quantity(term, value_of_code)
  }
  for (term in Filter(is.name, with_text(roles$groups))) {
    refuse_blank_text(value_of_code(term), deparse1(term))
  }
}

check_quantity <- function(term, value_of_code) {
  found <- unconverted_variables(term)
  if (is.call(term) && !is_label_call(term)) found <- c(found, term = term)
  for (k in seq_along(found)) {
    column <- value_of_code(found[[k]])
    name <- toString(deparse1(found[[k]]), 60)
    refuse_written_values(column, name)
    refuse_blank_text(column, name)
    if (is_categorical(column) && names(found)[[k]] == "cbind") {
      bad_argument(
        backquote(toString(deparse1(term), 60)), " joins numbers, but ", backquote(name),
        " has levels. Make that a term of its own, or convert it to numbers."
      )
    }
  }
}

is_text_response <- function(y, observation) {
  is.character(y) && !is.matrix(y) && length(unique(y[!is.na(y)])) <= 2 &&
    isTRUE(observation_family(observation)$family == "binomial")
}

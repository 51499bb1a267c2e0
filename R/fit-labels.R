# Numbers that only tell rows apart.

# The positions of the formula's inputs that the covariance takes as such.
identifier_inputs <- function(covariance, parts) identifiers_among(covariance, visible_terms(parts))

visible_terms <- function(parts) {
  own <- utils::head(parts$inputs, parts$visible %||% Inf)
  labels <- vapply(own, function(input) deparse1(input, backtick = is.call(input)), "")
  list(labels = labels, term = seq_along(own))
}

# The terms whose values are groups, and those whose values are quantities or factors.
terms_by_role <- function(parts) {
  groups <- c(parts$identifiers, unlist(lapply(parts$effects, `[[`, "groups")))
  is_group <- seq_along(parts$inputs) %in% groups
  list(
    groups = parts$inputs[is_group],
    others = c(parts$inputs[!is_group], variables_of(parts$trend), variables_of(parts$dispersion))
  )
}

label_functions <- c(
  "factor", "as.factor", "ordered", "interaction", "as.character", "paste", "paste0", "relevel"
)

is_label_call <- function(code) {
  is_plain <- function(part) !is.call(part) || is_label_call(part)
  called_name(code) %in% label_functions && length(code) < 20 &&
    all(vapply(as.list(code)[-1], is_plain, NA))
}

# The variables that the formulas use in no other way.
label_variables <- function(parts) {
  roles <- terms_by_role(parts)
  terms <- c(roles$groups, roles$others, parts$whole[[2]])
  is_label <- vapply(terms, is_label_call, NA)
  is_label[which(vapply(roles$groups, is.name, NA))] <- TRUE
  if (any(is_label)) {
    setdiff(unlist(lapply(terms[is_label], all.vars)), unlist(lapply(terms[!is_label], all.vars)))
  }
}

# R writes a double with 15 digits, and above 2^53 it cannot hold every whole number.
is_wide <- function(values) {
  if (inherits(values, "integer64")) values <- suppressWarnings(plain_numbers(values, "a column"))
  is_plain_numbers(values) && !is.array(values) && any(is.finite(values) & abs(values) >= 1e15)
}

# A factor with every digit, in the numbers' order.
wide_labels <- function(values) {
  digits <- if (inherits(values, "integer64")) {
    as.character(values)
  } else {
    sprintf("%.17g", values + 0)
  }
  is_whole <- !inherits(values, "integer64") & is.finite(values) & values == round(values)
  digits[which(is_whole)] <- sprintf("%.0f", as.double(values[which(is_whole)]) + 0)
  levels <- unique(digits[!is.na(values)])
  factor(digits, levels[order(as.double(levels), levels, method = "radix")])
}

is_wide_labels <- function(column) {
  is.factor(column) && isTRUE(any(nchar(levels(column)) > 15)) &&
    all(grepl("^-?[0-9]+$", levels(column)))
}

as_labels <- function(values) {
  if (is_categorical(values)) {
    return(values)
  }
  if (is_wide(values)) {
    wide_labels(values)
  } else {
    factor(group_keys(values), group_keys(sort(unique(values))))
  }
}

# R writes 100000L and 1e5 differently, so a term that makes text of them would see two levels.
stored_like <- function(values, fitted) {
  if (!is_plain_numbers(values) || !is_plain_numbers(fitted)) {
    return(values)
  }
  fits <- all(values == round(values) & abs(values) <= .Machine$integer.max, na.rm = TRUE)
  `storage.mode<-`(values, if (is.integer(fitted) && fits) "integer" else "double")
}

# Binds a covariance to its inputs. An input is a column, or in a formula a term of several.

inputs_of <- function(points) {
  list(labels = usable_names(colnames(points)), term = seq_len(ncol(points)))
}

# A model may add inputs of its own, after the `visible` ones that a user's covariance sees.
select_inputs <- function(leaf, inputs, taken = NULL) {
  count <- if (isTRUE(leaf$is_added)) max(inputs$term) else inputs$visible %||% max(inputs$term)
  if (!is.character(leaf$columns)) {
    columns <- leaf$columns %||% setdiff(seq_len(count), taken)
    if (length(columns) == 0) {
      bad_argument("cov_", leaf$family, "() has no input left to see. Give it `columns`.")
    }
    return(check_each(columns, columns <= count, "columns", paste("at most", count)))
  }
  inputs$labels <- inputs$labels[seq_len(count)]
  found <- match(leaf$columns, inputs$labels)
  # A term is code, however it is spaced or quoted.
  if (anyNA(found)) {
    found[is.na(found)] <- match(as_parsed(leaf$columns), as_parsed(inputs$labels))[is.na(found)]
  }
  known <- if (is.null(inputs$labels)) "but they have no names" else toString(inputs$labels, 200)
  check_each(leaf$columns, !is.na(found), "columns", paste0("the name of an input (", known, ")"))
  found
}

# Nothing is evaluated.
as_parsed <- function(labels) {
  vapply(labels, USE.NAMES = FALSE, FUN.VALUE = "", function(label) {
    tryCatch(deparse1(str2lang(label)), error = function(error) label)
  })
}

# Which of the leaf's length scales each group takes.
match_scales <- function(leaf, groups, by_name = TRUE) {
  scales <- leaf$lengthscale
  if (length(scales) == 1) {
    return(rep(1L, length(groups)))
  }
  if (length(scales) != length(groups)) {
    bad_argument(
      "`lengthscale` has length ", length(scales), ", but it must have length 1 or ",
      length(groups), "."
    )
  }
  if (is.null(names(scales)) || !by_name) {
    return(seq_along(groups))
  }
  given <- names(scales)
  if (!all(given %in% groups)) given <- groups[match(as_parsed(given), as_parsed(groups))]
  check_each(
    names(scales), !is.na(given), "names(lengthscale)", paste("one of", toString(groups, 200))
  )
  match(groups, given)
}

# Gives the leaf a place for each length scale, and finds each column's.
bind_leaf <- function(leaf, inputs, taken = NULL) {
  if (family_trait(leaf$family, "scale") == "none") {
    return(bind_factor_leaf(leaf, inputs))
  }
  terms <- select_inputs(leaf, inputs, taken)
  column <- which(inputs$term %in% terms)
  if (!family_trait(leaf$family, "has_lengthscale")) {
    return(bind_lag_leaf(leaf, column, inputs))
  }
  check_dimensions(leaf, inputs$levels[column] %||% integer(length(column)))
  if (!is.null(leaf$angle)) {
    return(bind_rotated_leaf(leaf, column[order(match(inputs$term[column], terms))], inputs))
  }
  labels <- leaf$groups %||% inputs$labels[terms]
  if (!is.null(labels) && length(labels) != length(terms)) {
    bad_argument(
      "`groups` has ", length(labels), " labels, but the covariance sees ", length(terms),
      " inputs."
    )
  }
  by_name <- !is.null(labels)
  labels <- labels %||% seq_along(terms)
  groups <- unique(labels)
  if (is.null(leaf$lengthscale)) {
    leaf$lengthscale <- rep(NA_real_, if (leaf$ard) length(groups) else 1)
  }
  to_name <- by_name && (anyNA(leaf$lengthscale) || isTRUE(inputs$from_formula))
  if (to_name && is.null(names(leaf$lengthscale)) && length(leaf$lengthscale) > 1) {
    names(leaf$lengthscale) <- groups[match_scales(leaf, groups)]
  }
  scale_of_term <- match_scales(leaf, groups, by_name)[match(labels, groups)]
  list(leaf = leaf, column = column, scale = scale_of_term[match(inputs$term[column], terms)])
}

# A factor's levels are the corners of a simplex.
check_dimensions <- function(leaf, levels) {
  dimensions <- sum(ifelse(levels > 0, levels - 1, 1))
  most <- family_trait(leaf$family, "most_dimensions")
  if (dimensions > most) {
    bad_argument(
      "cov_", leaf$family, "() is a covariance on at most ", most, " columns, but it sees ",
      dimensions, if (any(levels > 0)) ", counting a factor as one fewer than its levels", "."
    )
  }
}

# Everything that an evaluation needs, as positions in the vector of all parameters. `covariance` is
# the user's, or NULL if there is no process, and `whole` has any parts that the model adds to it.
plan_covariance <- function(covariance, inputs) {
  if (!identical(inputs$visible, 0L)) check_covariance(covariance)
  own <- seq_along(covariance$leaves)
  whole <- with_added_parts(covariance, inputs)
  bound <- lapply(whole$leaves, bind_leaf, inputs, factors_taken(covariance, inputs))
  whole$leaves <- lapply(bound, `[[`, "leaf")
  if (!is.null(covariance)) covariance$leaves <- whole$leaves[own]
  parameters <- covariance_parameters(whole, length(own))
  first_of <- function(kinds, leaves = TRUE) {
    at <- which(parameters$kind %in% kinds & rep_len(leaves, length(bound))[parameters$leaf])
    at[match(seq_along(bound), parameters$leaf[at])]
  }
  sigma_at <- first_of("sigma")
  entries <- vapply(bound, function(part) length(part$column), 0L)
  column <- unlist(lapply(bound, `[[`, "column"))
  whole$leaves <- Map(function(leaf, part) c(leaf, part$binding), whole$leaves, bound)
  families <- vapply(whole$leaves, `[[`, "", "family")
  list(
    covariance = covariance, whole = whole, parameters = parameters, entries = entries,
    family = match(families, covariance_families) - 1L,
    column = column, levels = as.integer(inputs$levels[column] %||% integer(length(column))),
    steps = steps_of(whole), sigma_at = sigma_at,
    shape_at = first_of(covariance_traits$shape, !is.na(family_trait(families, "shape"))),
    angle_at = first_of("angle"),
    scale_at = rep(sigma_at, entries) + unlist(lapply(bound, `[[`, "scale")),
    loaded = which(!is.na(first_of("sd")))
  )
}

# The tree as the triples of Covariance::Step in src/core/covariance.h.
steps_of <- function(covariance) {
  count <- length(covariance$leaves)
  join <- function(is_product, left, right) {
    # The right side's steps come after the left's, so their numbers move up.
    shift <- function(values) values + (values >= count) * ncol(left$steps)
    right$steps[2:3, ] <- shift(right$steps[2:3, ])
    steps <- cbind(left$steps, right$steps, c(is_product, left$value, shift(right$value)))
    list(value = count + ncol(steps) - 1L, steps = steps)
  }
  leaf <- function(position) list(value = position - 1L, steps = matrix(0L, 3, 0))
  as.integer(fold_tree(covariance, leaf, join)$steps)
}

# Outside this range a square or a reciprocal would overflow.
check_representable <- function(parameters, place) {
  most <- if (precision_at(place) == "single") 1e18 else 1e150
  is_magnitude <- kind_trait(parameters$kind, "is_sd")
  is_divisor <- !is_magnitude & !is.na(kind_trait(parameters$kind, "start")) &
    kind_trait(parameters$kind, "scale") == "log"
  for (k in which(is_magnitude & parameters$value > most)) {
    check_each(parameters$value[[k]], FALSE, parameters$name[[k]], paste("at most", most))
  }
  for (k in which(is_divisor & parameters$value < 1 / most^2)) {
    check_each(parameters$value[[k]], FALSE, parameters$name[[k]], paste("at least", 1 / most^2))
  }
  parameters
}

# Columns as users hold them: with units, as 64-bit integers, as dates or as factors.

# The columns named by `labels` only tell rows apart.
as_data <- function(data, name, labels = character()) {
  data <- as_table_of_columns(data, name)
  if (!is.list(data)) {
    return(data)
  }
  is_label <- (names(data) %||% "") %in% labels
  for (k in base::which(vapply(data, is.object, NA) | is_label)) {
    data[[k]] <- as_variable(data[[k]], paste0(name, "$", names(data)[[k]]), is_label[k])
  }
  data
}

as_table_of_columns <- function(data, name) {
  if (is.null(data) || is.environment(data) && !isS4(data)) {
    return(data)
  }
  if (is.object(data)) refuse_foreign_data(data, name)
  if (is_geometry(data)) data <- list2DF(list(geometry = as_variable(data, name)))
  if (!is.list(data) && !is.matrix(data) && !isS4(data)) {
    bad_argument("`", name, "` must be a data frame, but it is ", describe_type(data), ".")
  }
  is_table <- !is.list(data) || is.data.frame(data)
  if (is_table && !identical(oldClass(data), "data.frame")) as.data.frame(data) else data
}

# A variable in a form that a formula can use. Inside one, cbind() would round its other arguments
# to 64-bit integers, and model.frame() takes no lists, which is what some times are.
as_variable <- function(value, name, is_label = FALSE) {
  if (isTRUE(is_label) && is_wide(value)) {
    return(wide_labels(value))
  }
  if (inherits(value, "units") && !requireNamespace("units", quietly = TRUE)) {
    bad_argument("`", name, "` has units, which need the package units.")
  }
  if (is_geometry(value) && !requireNamespace("sf", quietly = TRUE)) {
    bad_argument("`", name, "` is a geometry, which needs the package sf.")
  }
  # Arithmetic on haven's numbers would lose the codes that mean NA.
  if (inherits(value, "haven_labelled") && !is.numeric(value)) {
    return(replace(as.vector(unclass(value)), is.na(value), NA))
  }
  if (inherits(value, c("integer64", "haven_labelled"))) {
    return(plain_numbers(value, name))
  }
  # This duration ignores a change of units.
  if (inherits(value, "hms")) class(value) <- "difftime"
  if (inherits(value, "POSIXlt")) as.POSIXct(value) else value
}

is_categorical <- function(x) is.factor(x) || is.character(x)

kind_of <- function(x) {
  if (is_plain_numbers(x)) {
    return("numeric")
  }
  if (is_categorical(x)) {
    return("a factor")
  }
  kinds <- c(
    Date = "a date", POSIXt = "a time", difftime = "a duration", logical = "logical",
    sfc = "a geometry"
  )
  c(kinds[intersect(names(kinds), class(x))], "numeric")[[1]]
}

# A new column in the units, time zone or levels of the one that was `fitted`, so that any call in
# a formula treats the two alike. Plain numbers count as being in the fit's units.
like_fitted <- function(value, fitted, name) {
  if (is.matrix(value) && is.matrix(fitted)) value <- in_fitted_order(value, fitted)
  if (is_plain_numbers(value) && is_plain_numbers(fitted)) {
    return(value)
  }
  if (is.logical(value) && all(is.na(value)) && is.null(dim(value))) {
    return(fitted[rep(NA_integer_, length(value))])
  }
  check_same_kind(value, fitted, name)
  switch(kind_of(value),
    "a factor" = with_fitted_levels(value, fitted),
    "a geometry" = like_fitted_geometry(value, fitted, name),
    "a duration" = `units<-`(value, units(fitted)),
    "a time" = structure(value, tzone = attr(fitted, "tzone")),
    in_units_of(value, fitted, name)
  )
}

is_plain_numbers <- function(x) !is.object(x) && is.numeric(x)

check_same_kind <- function(value, fitted, name) {
  kinds <- c(kind_of(value), kind_of(fitted))
  if (kinds[[1]] != kinds[[2]]) {
    refuse_written_values(value, name, "")
    bad_argument("`", name, "` is ", kinds[[1]], ", but in the fit it was ", kinds[[2]], ".")
  }
  if (inherits(value, "units") && !inherits(fitted, "units")) {
    bad_argument("`", name, "` has units, but in the fit it had none. Give it as the fit had it.")
  }
}

# A matrix whose columns have the fitted names is matched by those.
in_fitted_order <- function(value, fitted) {
  wanted <- usable_names(colnames(fitted))
  is_shuffled <- !is.null(wanted) && !identical(wanted, colnames(value)) &&
    ncol(value) == length(wanted) && all(wanted %in% colnames(value))
  if (is_shuffled) value[, wanted, drop = FALSE] else value
}

with_fitted_levels <- function(value, fitted) {
  if (!is.factor(fitted)) {
    return(as.character(value))
  }
  if (is.factor(value) && identical(levels(value), levels(fitted))) {
    return(value)
  }
  labels <- as.character(value)
  levels <- union(levels(fitted), labels[!is.na(labels)])
  factor(labels, levels, exclude = if (!anyNA(levels)) NA, ordered = is.ordered(fitted))
}

in_units_of <- function(value, like, name) {
  if (!inherits(like, "units") || !is.numeric(value)) {
    return(value)
  }
  as_variable(like, name)
  tryCatch(`units<-`(value, units(like)), error = function(error) {
    bad_argument(
      "`", name, "` is in ", as.character(units(value)), ", which cannot be converted to ",
      as.character(units(like)), "."
    )
  })
}

# cbind() drops units, and would then measure one distance in both metres and kilometres.
check_joined_units <- function(inputs, variables) {
  for (input in Filter(function(x) is.call(x) && identical(x[[1]], quote(cbind)), inputs)) {
    names <- intersect(as.character(Filter(is.name, as.list(input)[-1])), names(variables))
    columns <- Filter(function(column) inherits(column, c("units", "difftime")), variables[names])
    labels <- vapply(columns, function(column) as.character(units(column)), "")
    distinct <- columns[!duplicated(labels)]
    for (k in seq_along(distinct)) {
      for (other in seq_len(k - 1)) {
        sum <- tryCatch(distinct[[k]][1] + distinct[[other]][1], error = function(error) NULL)
        if (is.null(sum)) next
        bad_argument(
          backquote(deparse1(input)), " joins ", unique(labels)[[other]], " and ",
          unique(labels)[[k]], " under one length scale. Give its columns the same unit."
        )
      }
    }
  }
}

without_units <- function(value) {
  if (inherits(value, "units")) structure(unclass(value), units = NULL) else value
}

# The numbers in a term's value. Anything that is added to the response must share its `unit`.
term_numbers <- function(value, name, unit = NULL) {
  if (!is.object(value) || !is.numeric(value)) {
    return(value)
  }
  if (inherits(value, "units")) value <- without_units(in_units_of(value, unit, name))
  plain_numbers(value, name)
}

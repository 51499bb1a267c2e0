# nolint start: object_name_linter. The argument name is base R's.
#' @export
cbind.gpugp_value <- function(..., deparse.level = 1) {
  bound(list(...), argument_labels(substitute(list(...)), deparse.level), 2)
}

#' @export
rbind.gpugp_value <- function(..., deparse.level = 1) {
  bound(list(...), argument_labels(substitute(list(...)), deparse.level), 1)
}
# nolint end

# What base R calls a vector among the arguments: its tag, or else the variable that it came in.
argument_labels <- function(call, level) {
  arguments <- as.list(call)[-1]
  labels <- names(arguments) %||% character(length(arguments))
  for (k in which(!nzchar(labels))) {
    if (level == 2 || (level == 1 && is.name(arguments[[k]]))) {
      labels[[k]] <- deparse1(arguments[[k]])
    }
  }
  labels
}

bind_columns <- function(parts, labels, orient) {
  place <- do.call(common_place, unname(parts))
  is_matrix <- vapply(parts, function(part) length(dim(part)) == 2, NA)
  parts[is_matrix] <- lapply(
    parts[is_matrix], function(part) orient(as_operand(part, "...", place))
  )
  rows <- unique(vapply(parts[is_matrix], nrow, 0L))
  if (length(rows) > 1) {
    bad_argument("the matrices do not match: their sides are ", toString(rows), " long.")
  }

  row_names <- Find(Negate(is.null), c(
    lapply(parts[is_matrix], rownames),
    lapply(parts[!is_matrix & lengths(parts) == rows], names)
  ))
  kept <- is_matrix | lengths(parts) > 0 | rows == 0
  for (k in which(kept & !is_matrix)) parts[[k]] <- as_column(parts[[k]], rows, labels[[k]], place)
  parts <- unname(parts[kept])
  col_names <- unlist(lapply(parts, function(part) colnames(part) %||% character(ncol(part))))
  result <- join_columns(parts, place)
  dimnames(result) <- list(row_names, if (any(nzchar(col_names))) col_names)
  result
}

as_column <- function(values, rows, label, place) {
  values <- check_cells(values %||% logical(), "...")
  if (length(values) > 0 && rows %% length(values) != 0) {
    warn("recycling", "a vector's length does not divide the matrix's side.")
  }
  upload(matrix(rep_len(values, rows), rows, 1, dimnames = list(NULL, label)), place)
}

# By halves, so that many parts take few passes over the result.
join_columns <- function(parts, place) {
  if (length(parts) == 1) {
    return(parts[[1]])
  }
  first <- seq_len(length(parts) %/% 2)
  left <- join_columns(parts[first], place)
  right <- join_columns(parts[-first], place)
  cols <- as.double(ncol(left)) + ncol(right)
  if (cols > .Machine$integer.max) bad_argument("the result would be wider than R allows.")
  blank <- constant_matrix(FALSE, c(nrow(left), cols), place)
  overlay(overlay(blank, left, along(1), along(2)), right, along(1), along(2, -ncol(left)))
}

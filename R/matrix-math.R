#' Arithmetic on a gpu_matrix
#'
#' The operators, the `Math` group, [round()], [signif()], [is.na()], [is.nan()], [is.finite()],
#' [is.infinite()], [sweep()] and `gpu_ifelse()` work as in base R. The other operand may be an
#' ordinary number, vector (which is recycled) or matrix.
#'
#' They return at once, with a pending expression. When a value is needed, one kernel evaluates the
#' whole expression, with any transposition, indexing and final reduction, and makes no temporary
#' matrix. Numbers are arguments of that kernel, so a loop with changing numbers builds it once.
#' An expression of more than about 7 matrices or 24 numbers is evaluated in stages.
#'
#' Unlike base R, these give no warning when they produce `NaN`. The cumulative functions give a
#' plain vector, so they run on the host.
#'
#' @param test,yes,no As for [ifelse()]. At least one is a `gpu_matrix`, and each is a matrix of
#'   one shape or a vector to recycle.
#' @return A `gpu_matrix`. That of `gpu_ifelse()` is logical if both `yes` and `no` are.
#' @examples
#' a <- gpu_matrix(matrix(rnorm(6), 2))
#' sum(exp(-a * a) + 1:2)
#' gpu_ifelse(a > 0, a, 0)
#' sweep(a, 2, colMeans(a))
#' @name gpu_matrix-math
#' @aliases Ops,gpu_matrix,ANY-method Ops,ANY,gpu_matrix-method Ops,gpu_matrix,gpu_matrix-method
#'   Ops,gpu_matrix,missing-method sweep
#' @include matrix-class.R
NULL

recycle_to <- function(x, dims) {
  new_matrix(native_recycle(x, dims[[1]], dims[[2]]), NULL, x@is_logical)
}

# Gives a number, or a gpu_matrix of the same shape as `like`.
conform <- function(x, name, like) {
  if (is.data.frame(x)) x <- as_host_matrix(x, name)
  if (!is_gpu_matrix(x)) x <- check_cells(x, name)
  if (length(dim(x)) == 2) {
    if (!identical(dim(x), dim(like))) {
      shapes <- c(describe_shape(dim(like)), describe_shape(dim(x)))
      bad_argument(
        "non-conformable matrices: one is ", shapes[[1]], ", and `", name, "` is ", shapes[[2]], "."
      )
    }
    return(as_operand(x, name, place_of(like)))
  }
  if (length(x) == 1 || length(like) == 0) {
    return(as.double(x)[1])
  }
  if (length(x) == 0 || length(x) > length(like)) {
    bad_argument(
      "`", name, "`, of length ", length(x), ", cannot be recycled over ",
      describe_shape(dim(like)), " cells."
    )
  }
  if (length(like) %% length(x) != 0) {
    warn("recycling", "the matrix's length is not a multiple of that of `", name, "`.")
  }
  recycle_to(upload(as.vector(x), place_of(like)), dim(like))
}

# Applies a function from inst/kernels/core/cell_functions.h. The operands' names are for messages.
map_cells <- function(name, operands, is_logical = FALSE) {
  x <- native_apply(name, operands, is_logical, session$empty_matrix)
  if (is.null(x)) {
    operands <- Map(conform, operands, names(operands), list(Find(is_gpu_matrix, operands)))
    x <- native_apply(name, operands, is_logical, session$empty_matrix)
  }
  if (is.null(session$scope)) x else enter_scope(x)
}

# The method for Ops. Small matrices feel every call, so the usual case makes only one.
operate <- function(e1, e2) {
  name <- .Generic
  is_logical <- switch(name, `+` = , `-` = , `*` = , `/` = , `^` = , `%%` = , `%/%` = FALSE, TRUE)
  x <- native_apply(name, list(e1, e2), is_logical, session$empty_matrix)
  if (!is.null(x)) {
    return(if (is.null(session$scope)) x else enter_scope(x))
  }
  if (!is_logical && is_cell_beside_vector(e1, e2)) {
    return(get(name, baseenv())(off_device(e1), off_device(e2)))
  }
  map_cells(name, list(e1 = e1, e2 = e2), is_logical)
}

# In arithmetic, base R takes a 1 x 1 matrix beside a longer vector as a number.
is_cell_beside_vector <- function(e1, e2) {
  other <- if (isS4(e1)) e2 else e1
  !isS4(other) && length(other) > 1 && is_plain_vector(other) && min(length(e1), length(e2)) == 1
}

# Dispatch defines this in each method's frame.
# The last two are in the defaults of qr.X() and ts(), which their generics copy.
utils::globalVariables(c(".Generic", "R", "nseries"))

#' @export
setMethod("Ops", c("gpu_matrix", "ANY"), operate)
setMethod("Ops", c("ANY", "gpu_matrix"), operate)
setMethod("Ops", c("gpu_matrix", "gpu_matrix"), operate)
setMethod("Ops", c("gpu_matrix", "missing"), function(e1, e2) {
  if (.Generic == "-") {
    return(map_cells("negate", list(x = e1)))
  }
  if (.Generic != "+") bad_argument("this operator needs two operands.")
  e1 * 1
})

#' @export
`!.gpu_matrix` <- function(x) map_cells("!", list(x = x), TRUE)

# These groups dispatch on one argument, for which S3 does as well, and takes no time to load.
#' @export
Math.gpu_matrix <- function(x, ...) {
  if (startsWith(.Generic, "cum")) {
    return(get(.Generic, baseenv())(download(x)))
  }
  rounded <- function(digits = if (.Generic == "round") 0 else 6) {
    map_cells(.Generic, list(x = x, digits = digits))
  }
  switch(.Generic,
    log = logarithm(x, ...),
    round = ,
    signif = rounded(...),
    map_cells(.Generic, list(x = x))
  )
}

logarithm <- function(x, base = NULL, ...) {
  check_no_dots(...)
  if (is.null(base)) {
    return(map_cells("log", list(x = x)))
  }
  if (!is_value(base)) base <- check_cells(base, "base")
  if (is.numeric(base) && length(base) == 1 && base %in% c(2, 10)) {
    return(map_cells(paste0("log", base), list(x = x)))
  }
  log(x) / log(base)
}

#' @export
is.na.gpu_matrix <- function(x) map_cells("is.na", list(x = x), TRUE)

#' @export
is.nan.gpu_matrix <- function(x) map_cells("is.nan", list(x = x), TRUE)

#' @export
is.finite.gpu_matrix <- function(x) map_cells("is.finite", list(x = x), TRUE)

#' @export
is.infinite.gpu_matrix <- function(x) map_cells("is.infinite", list(x = x), TRUE)

#' @rdname gpu_matrix-math
#' @export
gpu_ifelse <- function(test, yes, no) {
  operands <- list(test = test, yes = yes, no = no)
  if (any_tracked(operands)) {
    return(chosen(value_of(test), yes, no, gpu_ifelse))
  }
  if (!any(vapply(operands, is_gpu_matrix, NA))) operands$test <- as_operand(test, "test")
  result <- map_cells("ifelse", operands, holds_logical(yes) && holds_logical(no))
  if (length(dim(test)) == 2) dimnames(result) <- dimnames(test)
  result
}

# nolint start: object_name_linter. The argument names are base R's.
#' @exportMethod sweep
set_methods("sweep", c("x", "STATS"), function(x, MARGIN, STATS, FUN = "-", check.margin = TRUE,
                                               ...) {
  combine <- match.fun(FUN)
  if (is.data.frame(x)) x <- as_host_matrix(x, "x")
  combine(x, spread_along(x, MARGIN, STATS, check.margin), ...)
})
# nolint end

spread_along <- function(x, margin, values, check) {
  if (length(dim(x)) != 2) bad_argument("`x` must be a matrix.")
  if (is.character(margin)) margin <- match(margin, names(dimnames(x)))
  if (length(margin) == 0 || !all(margin %in% 1:2) || anyDuplicated(margin)) {
    bad_argument("`MARGIN` must be 1, 2 or both.")
  }
  if (length(x) == 0) {
    return(0)
  }
  if (!is_value(values)) values <- as_host_matrix(values, "STATS")
  if (length(values) == 0) bad_argument("`STATS` is empty.")
  if (isTRUE(check) && prod(dim(x)[margin]) %% length(values) != 0) {
    warn("recycling", "`STATS` does not recycle exactly across `MARGIN`.")
  }
  fill <- if (margin[[1]] == 1) recycled else recycled_by_row
  fill(values, "STATS", dim(x), device_place(x))
}

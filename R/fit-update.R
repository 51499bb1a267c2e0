#' @rdname gp_add
#' @export
update.gp_fit <- function(object, formula., ..., evaluate = TRUE) { # nolint: object_name.
  object <- open_fit(object)
  call <- object$call
  caller <- parent.frame()
  changes <- as.list(match.call(expand.dots = FALSE)$...)
  if (length(changes) > 0 && is.null(usable_names(names(changes) %||% ""))) {
    bad_argument("every change after the formula must be a named argument of gp_fit().")
  }
  # Variables are the caller's, as for lm(). The fit's copies stand in for any that are gone.
  copies <- as.list(environment(object$recipe$terms), all.names = TRUE)
  gone <- vapply(names(copies), function(name) is.null(own_binding(name, caller)), NA)
  env <- list2env(copies[gone], parent = caller)
  formula <- object$recipe$formula
  if (!missing(formula.)) call$formula <- formula <- stats::update.formula(formula, formula.)
  call <- as.call(utils::modifyList(as.list(call), changes))
  trend <- stats::formula(object$recipe$trend)
  if ("trend" %in% names(changes)) {
    given <- eval(changes$trend, caller) %||% ~1
    has_dot <- inherits(given, "formula") && "." %in% all.names(given)
    if (has_dot) call$trend <- given <- stats::update.formula(trend, given)
    trend <- given
  }
  call <- small_call(call)
  if (!evaluate) {
    return(call)
  }

  complete <- call
  environment(formula) <- env
  complete$formula <- formula
  complete$trend <- trend
  # The other formulas find their variables where the main one does.
  for (name in intersect(c("random", "dispersion"), setdiff(names(call), names(changes)))) {
    given <- eval(call[[name]], caller)
    complete[[name]] <- if (!is.null(given)) `environment<-`(given, env)
  }
  if (length(object$additions) > 0 && !"data" %in% names(changes)) {
    data <- list(original = eval(call$data, caller), earlier = object)
    complete$data <- structure(data, class = "gp_extended_data")
  }
  fit <- eval(complete, caller)
  fit$call <- call
  fit
}

# The earlier fit's additions, less any rows that its own data have gained since. `rows_of(names)`
# gives those variables for the rows that are being fitted now.
additions_to_keep <- function(earlier, rows_of) {
  now <- rows_of(names(earlier$data))
  keys <- function(rows) {
    exact <- function(x) if (is_categorical(x)) as.character(x) else sprintf("%a", as.double(x))
    columns <- lapply(comparable_rows(earlier, rows, names(now)), function(column) {
      column <- as_cells(column)
      cells <- if (is.atomic(column)) exact(column) else character(nrow(rows))
      do.call(paste, asplit(matrix(cells, nrow(rows)), 2))
    })
    do.call(paste, c(unname(columns), sep = "\r"))
  }
  added <- lapply(earlier$additions, function(addition) keys(addition$data))
  fitted <- keys(earlier$data)
  all_added <- unlist(added)
  distinct <- unique(all_added)
  count <- function(keys) tabulate(match(keys, distinct), length(distinct))
  # The earlier fit has its own rows and the added ones, except those that it left out.
  gained <- count(keys(now)) - pmax(count(fitted) - count(all_added), 0)
  nth <- stats::ave(seq_along(all_added), all_added, FUN = seq_along)
  source <- factor(rep(seq_along(added), lengths(added)), seq_along(added))
  kept <- split(nth > gained[match(all_added, distinct)], source)
  Map(function(addition, kept) {
    lapply(addition, function(field) {
      if (is.data.frame(field)) {
        return(field[kept, , drop = FALSE])
      }
      if (length(field) > 1) field[kept] else field
    })
  }, earlier$additions, kept)
}

# Which of R's functions have a stand-in inside a scope. Each is found by what it is, not by its
# name, so `stats::filter` has one and dplyr's filter() has none.

stand_in_for <- function(fn) {
  if (is.null(session$stand_ins)) session$stand_ins <- stand_in_table()
  utils::gethash(session$stand_ins, fn) %||% link_stand_in(fn) %||% stand_in_for_copy(fn)
}

# One of R's functions that was saved comes back as a copy, at another address. Comparing code is
# slow, so each is looked for once.
stand_in_for_copy <- function(fn) {
  if (is.primitive(fn) || !isNamespace(environment(fn))) {
    return(NULL)
  }
  if (is.null(session$originals)) session$originals <- utils::hashtab("address")
  if (is.null(utils::gethash(session$originals, fn))) {
    utils::sethash(session$originals, fn, fn)
    utils::maphash(session$stand_ins, function(original, stand_in) {
      if (identical(original, fn)) utils::sethash(session$originals, fn, original)
    })
  }
  utils::gethash(session$stand_ins, utils::gethash(session$originals, fn))
}

from_r <- function(name) get0(name, asNamespace("stats")) %||% get(name, asNamespace("utils"))

# No derivative flows through their answers.
by_plain_value <- c(
  "is.matrix", "is.array", "is.numeric", "is.double", "is.vector", "is.atomic", "is.object", "isS4",
  "class", "oldClass", "inherits", "typeof", "mode", "storage.mode", "attributes", "identical",
  "match", "%in%", "findInterval", "cut", "rank", "duplicated", "anyDuplicated", "is.unsorted",
  "max.col", "seq_len", "cat", "sprintf", "formatC"
)

# They only move the cells of their first argument.
by_moving_cells <- c("array", "toeplitz", "embed", "rep_len", "rep.int")

# Their own code will do, in a scope. Each comes after those that it calls.
by_own_code <- c(
  "Reduce", "Map", "replicate", "replace", "ave", "data.frame", "marginSums", "margin.table",
  "proportions", "prop.table"
)

stand_in_table <- function() {
  table <- utils::hashtab("address")
  package <- topenv()
  enter <- function(name, stand_in) {
    attr(stand_in, "original") <- from_r(name)
    utils::sethash(table, from_r(name), stand_in)
    if (isS4(package[[name]])) utils::sethash(table, package[[name]], stand_in)
  }
  for (name in names(forcing_code)) {
    original <- get0(name, asNamespace("stats"))
    if (typeof(original) == "closure") utils::sethash(table, original, package[[name]])
  }
  diverted <- c(
    sapply(by_plain_value, on_plain_values),
    sapply(by_moving_cells, cell_mover), summary_stand_ins(), quantile_stand_ins(), own_rules()
  )
  if (exists(".approxfun", asNamespace("stats"))) diverted$.approxfun <- tracked_lookup
  for (name in names(diverted)) enter(name, diverting(name, diverted[[name]]))
  whole <- c(loop_stand_ins(), whole_stand_ins(), search_stand_ins())
  for (name in names(whole)) enter(name, whole[[name]])
  # Their scopes need the stand-ins above.
  session$stand_ins <- table
  on.exit(session$stand_ins <- NULL)
  for (name in c("outer", "sweep")) enter(name, on_host_by(scoped_copy(from_r(name)), name))
  enter("split<-", scoped_split_assignment(scoped_copy(base::`split<-.default`)))
  for (name in by_own_code) enter(name, scoped_copy(from_r(name)))
  table
}

on_plain_values <- function(name) {
  original <- from_r(name)
  function(...) call_on(original, native_values_of(list(...)))
}

# The arguments that are `given`, by their full names and in the order of f's own.
matched_arguments <- function(f, given) as.list(match.call(f, as.call(c(quote(f), given))))[-1]

# Calls `own` if an argument is tracked, and otherwise R's function, by its name for R's messages.
diverting <- function(name, own) {
  code <- bquote(function(...) if (any_tracked(list(...))) own(...) else .(as.name(name))(...))
  eval(code, stats::setNames(list(own, from_r(name)), c("own", name)), topenv())
}

cell_mover <- function(name) {
  move <- from_r(name)
  function(...) {
    arguments <- matched_arguments(move, list(...))
    moved(list(in_memory(arguments[[1]])), function(at) {
      call_on(move, c(at, native_values_of(arguments[-1])))
    })
  }
}

# nolint start: object_name_linter. The argument names are base R's.
summary_stand_ins <- function() {
  sapply(c("sum", "prod", "min", "max", "range"), function(name) {
    force(name)
    function(..., na.rm = FALSE) tracked_summary(name, list(...), na.rm)
  })
}
# nolint end

own_rules <- function() {
  list(
    c = function(...) joined(list(...)), det = tracked_det, filter = tracked_filter,
    convolve = tracked_convolution, rowsum = tracked_group_sums, dmultinom = tracked_multinomial,
    lm.fit = tracked_regression, lm.wfit = tracked_weighted_regression,
    spline = tracked_spline, stepfun = tracked_stepfun, atan2 = tracked_angle,
    relist = tracked_relist, seq = tracked_sequence, seq.int = tracked_sequence,
    `:` = tracked_sequence, unique = function(x) x[!duplicated(value_of(x))],
    attr = function(x, which, exact = FALSE) {
      attr(value_of(x), which, exact) %||%
        if (!which %in% c("class", methods::slotNames(x))) attr(x, which, TRUE)
    },
    `attr<-` = function(x, which, value) with_attributes(x, stats::setNames(list(value), which)),
    structure = function(x, ...) with_attributes(x, list(...)), unclass = identity,
    `class<-` = still_numeric, `oldClass<-` = still_numeric, `mode<-` = still_numeric,
    `storage.mode<-` = still_numeric
  )
}

still_numeric <- function(x, value) {
  if (all(value %in% c("numeric", "double", "matrix", "array"))) x else unsupported(x)
}

with_attributes <- function(x, given) {
  if (!is_tracked(x)) {
    return(call_on(structure, c(list(x), given)))
  }
  if ("class" %in% names(given) || is_on_device(x)) unsupported(x)
  relabelled(x, function(x) call_on(structure, c(list(x), given)))
}

# Those that cannot tell from their arguments alone whether anything is tracked.
whole_stand_ins <- function() {
  list(
    tryCatch = function(expr, ...) tryCatch(noting_failures(expr), ...),
    try = function(expr, ...) try(noting_failures(expr), ...),
    eval = evaluate_rewritten, approx = tracked_approx, approxfun = tracked_approxfun,
    splinefun = tracked_splinefun,
    with = function(data, expr) {
      if (is.environment(data)) {
        return(evaluate_rewritten(unwritten(substitute(expr)), data))
      }
      eval(substitute(expr), data, parent.frame())
    },
    environment = function(fun = NULL) {
      env <- if (is.null(fun)) parent.frame() else environment(fun)
      attr(env, "scope_of") %||% env
    },
    unlist = tracked_unlist, simplify2array = simplified,
    do.call = function(what, args, quote = FALSE, envir = parent.frame()) {
      if (is.character(what)) what <- get(what, envir, mode = "function")
      do.call(in_scope(what), args, quote, envir)
    }
  )
}

evaluate_rewritten <- function(expr, envir = parent.frame(),
                               enclos = if (is.list(envir)) parent.frame() else baseenv()) {
  force(enclos)
  if (is.numeric(envir)) envir <- eval(call("sys.frame", envir), parent.frame())
  if (is.expression(expr)) expr <- as.call(c(quote(`{`), as.list(expr)))
  eval(rewritten(expr, function(name) TRUE)$code, envir, enclos)
}

# R's own code takes arrays, and this package's takes a gpu_matrix.
on_host_by <- function(copy, name) {
  force(copy)
  generic <- topenv()[[name]]
  function(...) {
    arguments <- list(...)
    is_name <- vapply(arguments, function(x) is.character(x) && length(x) == 1, NA) &
      (seq_along(arguments) == match("FUN", names(formals(copy))) |
        (names(arguments) %||% "") == "FUN")
    arguments[is_name] <- lapply(arguments[is_name], get, parent.frame(), mode = "function")
    arguments <- lapply(arguments, in_scope)
    call_on(if (any_of(is_on_device, arguments)) generic else copy, arguments)
  }
}

scoped_split_assignment <- function(copy) {
  force(copy)
  function(x, f, ..., value) {
    assign_parts <- if (is.list(x) || !holds_tracked(value)) `split<-` else copy
    assign_parts(x, f, ..., value = value)
  }
}

# make.link() and the families make their functions afresh, so those are known by their code.
link_stand_in <- function(fn) {
  if (is.primitive(fn) || !identical(topenv(environment(fn)), environment(stats::make.link))) {
    return(NULL)
  }
  if (is.null(session$links)) session$links <- link_table()
  utils::gethash(session$links, body(fn))
}

link_table <- function() {
  table <- utils::hashtab()
  session$links <- table
  names <- c("probit", "cauchit", "cloglog", "log", "sqrt", "1/mu^2", "inverse")
  for (fn in unlist(lapply(names, function(name) stats::make.link(name)[1:3]))) {
    utils::sethash(table, body(fn), structure(scoped_copy(fn), original = fn))
  }
  # As R's C code has it, the odds stay between these two.
  odds <- function(eta) {
    ifelse(abs(eta) > 30, .Machine$double.eps^-sign(eta), exp(eta))
  }
  logit <- list(
    linkfun = function(mu) log(mu / (1 - mu)), linkinv = function(eta) odds(eta) / (1 + odds(eta)),
    mu.eta = function(eta) ifelse(abs(eta) > 30, .Machine$double.eps, exp(eta) / (1 + exp(eta))^2)
  )
  y_log_y <- function(y, mu) y * log(ifelse(y == 0, 1, y / mu))
  deviance <- function(y, mu, wt) 2 * wt * (y_log_y(y, mu) + y_log_y(1 - y, 1 - mu))
  in_c <- c(stats::make.link("logit")[names(logit)], stats::binomial()$dev.resids)
  Map(c(logit, deviance), in_c, f = function(own, fn) {
    stand_in <- function(...) if (any_tracked(list(...))) own(...) else fn(...)
    utils::sethash(table, body(fn), structure(stand_in, original = fn))
  })
  table
}

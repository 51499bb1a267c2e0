# Turns R code into the straight-line Formula of src/core/covariance.h, with derivatives in forward
# mode. Its functions are those of inst/kernels/core/cell_functions.h.
#
# A `listing` is an environment of `steps`. A term is a plain number, or the step that makes it.

most_formula_steps <- 1000
most_formula_depth <- 100

# For each function, its derivative by each argument. The arguments are a, b and c, and its value y.
formula_slopes <- list(
  `+` = alist(1, 1), `-` = alist(1, -1), `*` = alist(b, a), `/` = alist(1 / b, -y / b),
  `^` = alist(chain(b, a^(b - 1)), chain(y, log(a))), abs = alist(sign(a)),
  sqrt = alist(0.5 / y), exp = alist(y), expm1 = alist(y + 1), log = alist(1 / a),
  log1p = alist(1 / (1 + a)),
  log2 = alist(1 / (a * log(2))), log10 = alist(1 / (a * log(10))), cos = alist(-sin(a)),
  sin = alist(cos(a)),
  tan = alist(1 + y * y), cospi = alist(-pi * sinpi(a)), sinpi = alist(pi * cospi(a)),
  acos = alist(-1 / sqrt(1 - a * a)), asin = alist(1 / sqrt(1 - a * a)),
  atan = alist(1 / (1 + a * a)),
  cosh = alist(sinh(a)), sinh = alist(cosh(a)), tanh = alist(1 - y * y),
  acosh = alist(1 / sqrt(a * a - 1)),
  asinh = alist(1 / sqrt(a * a + 1)), atanh = alist(1 / (1 - a * a)), gamma = alist(y * digamma(a)),
  lgamma = alist(digamma(a)), digamma = alist(trigamma(a)),
  pnorm = alist(exp(-a * a / 2) / sqrt(2 * pi)),
  plogis = alist(y * (1 - y)), ifelse = alist(0, a, 1 - a),
  besselK = alist(c * y - besselK(a, b - 1, c) - b / a * y, `besselK by nu`(a, b, c), 0),
  sign = alist(0), floor = alist(0), ceiling = alist(0), `!` = alist(0), `&` = alist(0, 0),
  `|` = alist(0, 0),
  `<` = alist(0, 0), `<=` = alist(0, 0), `>` = alist(0, 0), `>=` = alist(0, 0), `==` = alist(0, 0),
  `!=` = alist(0, 0)
)

# Only those derivatives call these.
slope_functions <- c("chain", "trigamma", "besselK by nu")

is_step <- function(x) inherits(x, "gp_formula_step")

stop_formula <- function(code, ...) {
  bad_argument(
    "`correlation` has ", backquote(toString(deparse1(code), 60)), ", ", ..., ". See ?cov_custom."
  )
}

# One that is there already serves again.
formula_step <- function(listing, name, arguments = list()) {
  step <- list(name = name, arguments = unname(arguments))
  at <- Position(
    function(other) identical(other, step), listing$steps, nomatch = length(listing$steps) + 1
  )
  if (at > most_formula_steps) {
    bad_argument("`correlation` and its derivatives take more than ", most_formula_steps, " steps.")
  }
  listing$steps[[at]] <- step
  structure(list(at = at), class = "gp_formula_step")
}

# A step, unless a constant among the arguments makes that needless.
formula_applied <- function(listing, name, arguments) {
  constants <- vapply(arguments, function(x) if (is_step(x)) NA else x, 0)
  if (name %in% c("*", "chain", "+")) {
    if (name != "+" && 0 %in% constants) {
      return(0)
    }
    neutral <- match(as.double(name != "+"), constants)
    if (!is.na(neutral)) {
      return(arguments[[3 - neutral]])
    }
  }
  if (name == "^" && constants[[2]] %in% 1:16) {
    times <- function(a, b) formula_step(listing, "*", list(a, b))
    return(Reduce(times, rep(arguments[1], constants[[2]])))
  }
  formula_step(listing, name, arguments)
}

# `scope` is an environment that holds terms, inside that of the function.
formula_term <- function(listing, code, scope, depth = 0) {
  if (depth > most_formula_depth) {
    stop_formula(code, "inside more than ", most_formula_depth, " calls")
  }
  name <- called_name(code)
  varies <- any(vapply(all.vars(code), function(name) is_step(get0(name, scope)), NA))
  if (!varies && !name %in% c("{", "<-", "=", "return")) {
    return(formula_constant(code, scope))
  }
  if (is.name(code)) {
    return(get(as.character(code), scope))
  }
  term <- function(code) formula_term(listing, code, scope, depth + 1)
  given <- as.list(code)[-1]
  own <- if (is.name(code[[1]])) get0(name, scope, mode = "function")
  if (typeof(own) == "closure" && !isNamespace(environment(own)) && !isS4(own)) {
    return(inlined_function(listing, own, lapply(given, term), depth))
  }
  form <- formula_forms[[name]]
  if (!is.null(form)) {
    return(form(given, term, scope))
  }
  formula_call(listing, code, lapply(given, term))
}

# A call of one of R's own functions, whose arguments are terms already.
formula_call <- function(listing, code, arguments) {
  name <- called_name(code)
  if (length(arguments) == 1 && name %in% c("+", "-")) {
    return(formula_applied(listing, "*", c(arguments, if (name == "+") 1 else -1)))
  }
  if (name == "besselK") {
    arguments <- as.list(match.call(base::besselK, as.call(c(quote(fn), arguments))))[-1]
    arguments$expon.scaled <- arguments$expon.scaled %||% 0
  } else if (any(nzchar(names(arguments)))) {
    stop_formula(code, "whose arguments must have no names")
  }
  is_internal <- name %in% slope_functions && isTRUE(listing$is_deriving)
  if (!is_internal && (length(formula_slopes[[name]]) != length(arguments) || name == "")) {
    stop_formula(code, "which cannot be compiled")
  }
  formula_applied(listing, name, arguments)
}

formula_constant <- function(code, scope) {
  value <- tryCatch(
    eval(code, scope),
    error = function(error) stop_formula(code, "which fails: ", conditionMessage(error))
  )
  if (!(is.numeric(value) || is.logical(value)) || length(value) != 1 || is.na(value)) {
    stop_formula(code, "which must be one number")
  }
  as.double(value)
}

# Each takes a call's arguments as code, and a function that makes a `term` of code.
formula_forms <- local({
  first <- function(given, term, scope) term(given[[1]])
  assignment <- function(given, term, scope) {
    if (!is.name(given[[1]])) stop_formula(given[[1]], "which cannot be assigned to")
    assign(as.character(given[[1]]), term(given[[2]]), scope)
  }
  extreme <- function(beats) {
    function(given, term, scope) {
      term(Reduce(function(a, b) call("ifelse", call(beats, a, b), a, b), given))
    }
  }
  list(
    `(` = first, `return` = first, `<-` = assignment, `=` = assignment,
    `{` = function(given, term, scope) {
      for (code in given[-length(given)]) {
        if ("return" %in% all.names(code)) stop_formula(code, "which returns early. Use ifelse()")
        if (called_name(code) %in% c("<-", "=") && called_name(code[[3]]) == "function") {
          eval(code, scope)
        } else {
          term(code)
        }
      }
      term(if (length(given) > 0) given[[length(given)]])
    },
    `if` = function(given, term, scope) {
      test <- term(given[[1]])
      if (!is_step(test)) {
        return(term(if (test != 0) given[[2]] else given[3][[1]] %||% 0))
      }
      if (length(given) < 3 || any(c("<-", "=") %in% all.names(as.call(given)))) {
        stop_formula(
          as.call(c(quote(`if`), given)), "which needs an `else`, and no assignment inside"
        )
      }
      term(as.call(c(quote(ifelse), given)))
    },
    pmin = extreme("<"), min = extreme("<"), pmax = extreme(">"), max = extreme(">"),
    `&&` = function(given, term, scope) term(as.call(c(quote(`&`), given))),
    `||` = function(given, term, scope) term(as.call(c(quote(`|`), given)))
  )
})

inlined_function <- function(listing, fn, arguments, depth) {
  scope <- new.env(parent = environment(fn))
  call <- tryCatch(match.call(fn, as.call(c(quote(fn), arguments))), error = function(error) {
    bad_argument("`correlation` calls a function wrongly: ", conditionMessage(error), ".")
  })
  given <- as.list(call)[-1]
  list2env(given, scope)
  defaults <- formals(fn)[setdiff(names(formals(fn)), names(given))]
  for (name in names(defaults)[nzchar(as.character(defaults))]) {
    scope[[name]] <- formula_term(listing, defaults[[name]], scope, depth + 1)
  }
  formula_term(listing, unwritten(body(fn)), scope, depth + 1)
}

# The derivative of the term `result` by the step `input`.
formula_slope <- function(listing, result, input) {
  slopes <- rep(list(0), if (is_step(result)) max(result$at, input$at) else input$at)
  slopes[[input$at]] <- 1
  listing$is_deriving <- TRUE
  for (at in setdiff(seq_along(slopes), input$at)) {
    step <- listing$steps[[at]]
    terms <- stats::setNames(step$arguments, letters[seq_along(step$arguments)])
    scope <- list2env(
      c(terms, list(y = structure(list(at = at), class = "gp_formula_step"))), parent = baseenv()
    )
    for (k in which(vapply(terms, function(x) is_step(x) && !identical(slopes[[x$at]], 0), NA))) {
      partial <- formula_term(listing, formula_slopes[[step$name]][[k]], scope)
      through <- formula_applied(listing, "chain", list(partial, slopes[[terms[[k]]$at]]))
      slopes[[at]] <- formula_applied(listing, "+", list(slopes[[at]], through))
    }
  }
  if (is_step(result)) slopes[[result$at]] else 0
}

# With the slope by one of the `parameters`. Only the first has the value and its slope by r.
compiled_formula <- function(which, fn, parameters) {
  listing <- new.env()
  inputs <- lapply(c(" r", paste("", parameters, recycle0 = TRUE)), formula_step, listing = listing)
  value <- inlined_function(listing, fn, stats::setNames(inputs, c("", parameters)), 0)
  by_shape <- if (length(parameters) > 0) formula_slope(listing, value, inputs[[1 + which]]) else 0
  results <- c(
    if (which == 1) list(1, value, formula_slope(listing, value, inputs[[1]])) else list(0, 0, 0),
    list(by_shape)
  )

  places <- function(terms) vapply(Filter(is_step, terms), `[[`, 0, "at")
  used <- places(results)
  for (at in rev(seq_along(listing$steps))) {
    if (at %in% used) used <- union(used, places(listing$steps[[at]]$arguments))
  }
  used <- sort(used[used > length(inputs)])
  arguments <- lapply(listing$steps[used], function(step) c(step$arguments, 0, 0)[1:3])
  terms <- c(results, unlist(arguments, recursive = FALSE))
  constants <- unique(unlist(Filter(Negate(is_step), terms)))
  numbers <- vapply(terms, FUN.VALUE = 0, function(term) {
    if (!is_step(term)) {
      return(length(inputs) + match(term, constants))
    }
    if (term$at <= length(inputs)) {
      term$at
    } else {
      length(inputs) + length(constants) + match(term$at, used)
    }
  })
  list(
    constants = constants, functions = vapply(listing$steps[used], `[[`, "", "name"),
    arguments = as.integer(numbers[-(1:4)] - 1), results = as.integer(numbers[1:4] - 1)
  )
}

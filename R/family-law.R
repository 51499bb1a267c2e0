# A law is a family's definition at some `values` of its parameters, with nothing left out. Its
# functions take `row_size` as an argument, and check what they return.

definition_of <- function(observation) {
  families[[observation$family]]$define(
    c(observation$settings, observation["levels"], observation$learnt)
  )
}

family_name <- function(observation) observation$settings$name %||% observation$family

parameter_names <- function(observation) names(definition_of(observation)$parameters)

# `own` may go on past the family's parameters. Without it they are at their starts. `seen` is the
# response, which shows what values a user's family takes.
law_at <- function(observation, own = NULL, seen = NULL) {
  definition <- definition_of(observation)
  starts <- lapply(definition$parameters, function(parameter) parameter(1, 1))
  values <- if (is.null(own)) lapply(starts, `[[`, "start") else as.list(own[seq_along(starts)])
  names(values) <- names(starts)
  law <- definition
  law$name <- family_name(observation)
  law$values <- values
  given <- intersect(names(law_functions), names(definition))
  law[given] <- Map(function(wrap, name) {
    wrap(with_values_bound(definition[[name]], values, definition$takes_size), law)
  }, law_functions[given], given)
  with_derived(law, function(values) law_at(observation, values, seen), seen)
}

# A function of some vectors and, by name, of `row_size`. Its call holds no data, which an
# error or a warning would have to deparse.
with_values_bound <- function(f, values, takes_size) {
  calls <- list(
    as.call(c(quote(f), quote(...), values)),
    as.call(c(quote(f), quote(...), values, list(row_size = quote(row_size))))
  )
  function(..., row_size = NULL) eval(calls[[1 + (takes_size && !is.null(row_size))]])
}

# How each function of a definition is called, given as `f`. `rows` are only for messages.
law_functions <- list(
  log_density = function(f, law) {
    function(y, row_size, eta, rows = NULL) {
      checked_values(law, "log_density", f, list(y, eta), row_size, rows, may_be_nan = TRUE)
    }
  },
  mean = function(f, law) function(eta) checked_values(law, "mean", f, list(eta)),
  draw = function(f, law) {
    function(row_size, eta) checked_values(law, "draw", f, list(eta), row_size)
  },
  cdf = function(f, law) {
    function(y, row_size, eta, may_be_nan = FALSE) {
      checked_values(law, "cdf", f, list(y, eta), row_size, may_be_nan = may_be_nan)
    }
  },
  quantile = function(f, law) function(p, row_size, eta) f(p, eta, row_size = row_size),
  peak = function(f, law) function(y, row_size, rows = NULL) f(y, row_size = row_size),
  width = function(f, law) function(y, row_size, ...) f(y, row_size = row_size),
  mean_share = function(f, law) function(row_size) f(row_size = row_size),
  slopes = function(f, law) function(y, row_size, eta, ...) f(y, eta, row_size = row_size),
  by_parameter = function(f, law) function(y, row_size, eta, ...) f(y, eta, row_size = row_size),
  variance = function(f, law) function(eta) f(eta),
  dispersion = function(f, law) f(),
  compiled = function(f, law) function(row_size) f(row_size = row_size)
)

# `vectors` end with eta. Where a mean overflows, R's distributions warn and give NaN, which is
# then no fault of the function's.
checked_values <- function(law, what, f, vectors, row_size = NULL, rows = NULL,
                           may_be_nan = FALSE) {
  eta <- vectors[[length(vectors)]]
  if (length(eta) == 0) {
    return(double())
  }
  attempt <- function(vectors, row_size) {
    tryCatch(error = identity, suppressWarnings(
      if (length(vectors) == 1) {
        f(vectors[[1]], row_size = row_size)
      } else {
        f(vectors[[1]], vectors[[2]], row_size = row_size)
      }
    ))
  }
  refuse <- function(at, ...) {
    y <- if (length(vectors) == 2) vectors[[1]][[at]]
    stop_bad_family(law, what, rows[at], y, eta[[at]], ...)
  }
  values <- attempt(vectors, row_size)
  if (inherits(values, "gpugp_not_positive_definite")) stop(values)
  if (inherits(values, "error")) {
    fails <- function(at) inherits(attempt(lapply(vectors, `[`, at), row_size[at]), "error")
    at <- first_failing(length(eta), fails)
    refuse(
      at, "fails", paste0(": ", conditionMessage(values), if (!fails(at)) ". It must be vectorised")
    )
  }
  if (!(is.numeric(values) || is.logical(values)) || length(values) != length(eta)) {
    refuse(1, "has the wrong length or type", paste0(
      ": for ", length(eta), " values of eta it must give as many numbers, but its result is ",
      describe_type(values)
    ))
  }
  if (!may_be_nan && anyNA(values)) {
    at <- which(is.na(values) & abs(eta) < tolerances$largest_ordinary_eta)
    if (length(at) > 0) refuse(at[[1]], "is NaN")
  }
  as.double(values)
}

# By bisection, where `fails(at)` says whether any of those positions does.
first_failing <- function(count, fails) {
  at <- seq_len(count)
  while (length(at) > 1) {
    half <- at[seq_len(length(at) %/% 2)]
    rest <- at[-seq_along(half)]
    if (fails(half)) at <- half else if (fails(rest)) at <- rest else break
  }
  at[[1]]
}

stop_bad_family <- function(law, what, row, y, eta, fault, detail = NULL, also = NULL) {
  values <- unlist(c(list(y = y, eta = eta), law$values))
  abort(
    c("bad_family", also, "bad_argument"), "the `", what, "` of the ", law$name, " family ", fault,
    if (length(row) > 0) paste(" in row", format(row, scientific = FALSE)), ", at ",
    toString(paste(names(values), "=", vapply(values, format, "", digits = 6))), detail, "."
  )
}

require_function <- function(law, name, purpose) {
  if (is.null(law[[name]])) {
    bad_argument(purpose, " a `", name, "`, which the ", law$name, " family lacks. See ?gp_family.")
  }
}

# The step of a central difference by each parameter, which stays inside its `domain`. That
# may be wider than its limits, on which a search can rest.
parameter_steps <- function(law) {
  as.double(Map(function(parameter, value) {
    own <- parameter(1, 1)
    scale <- if (identical(own$scale, "identity")) max(abs(value), own$step) else value
    domain <- own$domain %||% c(own$least %||% -Inf, own$limit %||% Inf)
    room <- min(value - domain[[1]], domain[[2]] - value)
    min(tolerances$parameter_step * scale, if (room > 0) room / 2)
  }, law$parameters, law$values))
}

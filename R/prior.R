#' Priors
#'
#' `prior =` in [gp_fit()] and [gp_objective()] is a list, named by parameter as [coef()] has them,
#' or by kind: `lengthscale` is each of the length scales. An entry is either a formula whose call
#' is an R density without its first argument, or a function of the value that gives its log
#' density. It is on the parameter's own scale, and is cut to the parameter's bounds.
#'
#' The fit then maximises the log likelihood plus the log prior, with no Jacobian. [logLik()] stays
#' the likelihood there, and [vcov()] and [confint()] follow the sum. [gp_sample()] gives the whole
#' posterior. A prior must be finite at the start, and at any value that should be possible.
#'
#' The trend's coefficients are `trend.<name>`, or all of them `trend`, and are otherwise flat. With
#' `reml = TRUE` they are integrated out under their priors, which [logLik()] then includes. A
#' prediction's standard error takes them as normal.
#'
#' `gp_pc_prior()` gives the penalised-complexity priors of Fuglstad, Simpson, Lindgren and Rue
#' (2019), which lean towards a long length scale and a small `sigma`.
#'
#' @param lengthscale `c(a, p)`: the length scale is under `a` with probability `p`.
#' @param sigma `c(b, q)`: `sigma` is over `b` with probability `q`.
#' @param dimensions Those of the space that the process is on.
#' @return A list for `prior =`. Join others to it with [c()].
#' @examples
#' gp_fit(dist ~ speed, cars, prior = list(lengthscale = ~ dgamma(4, 0.4), sigma = ~ dnorm(0, 50)))
#' gp_fit(dist ~ speed, cars, prior = gp_pc_prior(c(2, 0.05), c(100, 0.05), dimensions = 1))
#' @aliases gp_priors
#' @export
gp_pc_prior <- function(lengthscale = NULL, sigma = NULL, dimensions = 2) {
  check_count(dimensions, "dimensions")
  rate_of <- function(given, name, power) {
    given <- unname(check_finite(check_numeric(given, name, 2), name))
    check_each(given, given > 0 & given < c(Inf, 1), name, "a positive size, then a probability")
    -log(given[[2]]) * given[[1]]^power
  }
  as_formula <- function(call) stats::as.formula(call("~", call), topenv())
  c(
    if (!is.null(lengthscale)) {
      rate <- rate_of(lengthscale, "lengthscale", dimensions / 2)
      list(lengthscale = as_formula(call("inverse_weibull", dimensions / 2, rate)))
    },
    if (!is.null(sigma)) list(sigma = as_formula(call("dexp", rate_of(sigma, "sigma", -1))))
  )
}

# The density of x, if x^-shape is exponential.
inverse_weibull <- function(x, shape, rate, log = FALSE) {
  density <- base::log(shape * rate) - (shape + 1) * base::log(x) - rate * x^-shape
  if (log) density else exp(density)
}

half_t <- function(x, df, scale, log = FALSE) {
  density <- stats::dt(x / scale, df, log = TRUE) + base::log(2 / scale)
  if (log) density else exp(density)
}

# A model's `prior` has an entry for each parameter that has one: its place `at` in theta, its
# `name`, its `text`, and a function `fn` of the value and of any `arguments`, which `is_log` or
# not.
read_prior <- function(given, name) {
  label <- paste0("prior$", name)
  if (is.function(given)) {
    return(list(fn = small_parts(given), arguments = list(), is_log = TRUE, text = "a function"))
  }
  call <- if (inherits(given, "formula") && length(given) == 2) given[[2]]
  if (!is.call(call)) {
    bad_argument(backquote(label), " must be a function, or a formula such as ~ dgamma(2, 1).")
  }
  parts <- tryCatch(
    c(
      if (is.name(call[[1]])) {
        get(as.character(call[[1]]), environment(given), mode = "function")
      } else {
        eval(call[[1]], environment(given))
      },
      lapply(as.list(call)[-1], eval, environment(given))
    ),
    error = function(error) bad_argument(backquote(label), " failed: ", conditionMessage(error))
  )
  density_prior(parts[[1]], deparse1(call[[1]]), parts[-1])
}

density_prior <- function(fn, name, arguments) {
  shown <- lapply(arguments, function(x) if (is.double(x)) signif(x, 4) else x)
  takes_log <- "log" %in% names(formals(fn))
  list(
    fn = small_parts(fn), is_log = takes_log,
    arguments = small_parts(if (takes_log) replace(arguments, "log", TRUE) else arguments),
    text = gsub("`", "", deparse1(as.call(c(as.name(name), shown))), fixed = TRUE)
  )
}

with_priors <- function(model, prior, space) {
  if (length(prior) == 0) {
    return(model)
  }
  if (!is.list(prior) || is.null(usable_names(names(prior)))) {
    bad_argument("`prior` must be a list, with a different parameter's name for each element.")
  }
  is_trend <- grepl("^trend($|[.])", names(prior)) &
    !names(prior) %in% unlist(space[c("name", "alias", "family_name")])
  if (any(!is_trend)) model$prior <- bound_prior(prior[!is_trend], space, trend_names(model))
  if (any(is_trend)) model$trend_prior <- bound_trend_prior(prior[is_trend], model)
  model
}

with_priors_of <- function(model, other) {
  model$prior <- other$prior
  kept <- Filter(function(entry) entry$name %in% trend_names(model), other$trend_prior)
  model$trend_prior <- if (length(kept) > 0) kept
  model
}

all_priors <- function(model) c(model$prior, model$trend_prior)

# A parameter's own name outranks that of its kind.
bound_prior <- function(prior, space, trend = NULL) {
  kinds <- setdiff(names(prior), unlist(space[c("name", "alias", "family_name")]))
  unknown <- setdiff(kinds, space$kind)
  if (length(unknown) > 0) stop_unknown_parameters("prior", unknown, c(space$name, trend))
  source <- match(replace(space$kind, !space$kind %in% kinds, NA), names(prior))
  for (field in c("family_name", "alias", "name")) {
    at <- match(space[[field]], names(prior))
    source[!is.na(at)] <- at[!is.na(at)]
  }
  entries <- Map(read_prior, prior, names(prior))
  lapply(which(!is.na(source) & space$free), function(at) {
    entry <- c(entries[[source[[at]]]], list(at = at, name = space$name[[at]]))
    check_prior_at(entry, space$value[[at]])
  })
}

check_prior_at <- function(entry, value) {
  refuse <- function(...) bad_argument("the prior of ", backquote(entry$name), ...)
  density <- tryCatch(
    suppressWarnings(log_density_at(entry, value)),
    error = function(error) refuse(" failed: ", conditionMessage(error))
  )
  if (!is.numeric(density) || length(density) != 1) refuse(" must give one number for a value.")
  if (!is.finite(density)) {
    refuse(
      " has the log density ", density, " at its start, ", signif(value, 4), ". Check its ",
      "arguments, or give the parameter a value or bounds where it is finite."
    )
  }
  entry
}

log_density_at <- function(entry, value) {
  density <- do.call(entry$fn, c(list(value), entry$arguments))
  if (entry$is_log) density else log(density)
}

# Only R's own densities, and the package's, are sure to be vectorised.
log_densities <- function(entry, values) {
  owner <- environmentName(environment(entry$fn) %||% baseenv())
  found <- suppressWarnings(if (owner %in% c("stats", "gpugp")) {
    log_density_at(entry, as.vector(values))
  } else {
    vapply(values, log_density_at, 0, entry = entry)
  })
  replace(values, TRUE, replace(found, is.na(found), -Inf))
}

# `theta` may have a column for each of several sets.
log_prior <- function(prior, theta) {
  total <- 0
  for (entry in prior) total <- total + log_densities(entry, c(take_rows(theta, entry$at)))
  total
}

# The log prior's `slopes` by theta, and a `curvature` that is never negative. They come from
# differences on the search's scales, which are one-sided at the edge of a prior's support.
prior_slopes <- function(prior, space, theta) {
  slopes <- curvature <- 0 * base::as.matrix(theta)
  for (entry in prior) {
    at <- entry$at
    value <- c(take_rows(theta, at))
    scale <- parameter_scales[[space$scale[[at]]]]
    step <- 1e-4 * space$step[[at]]
    logs <- log_densities(entry, scale$from(base::outer(scale$to(value), step * -2:2, `+`)))
    rises <- logs[, -1, drop = FALSE] - logs[, -5, drop = FALSE]
    stride <- step * scale$slope(value)
    by_step <- base::drop(rises %*% c(-1, 7, 7, -1)) / 12
    is_inside <- is.finite(by_step)
    one_side <- base::ifelse(is.finite(rises[, 2]), rises[, 2], rises[, 3])
    slopes[at, ] <- replace(one_side, is_inside, by_step[is_inside]) / stride
    curvature[at, is_inside] <- (pmax.int(rises[, 2] - rises[, 3], 0) / stride^2)[is_inside]
  }
  list(slopes = `dim<-`(slopes, dim(theta)), curvature = `dim<-`(curvature, dim(theta)))
}

# Weak and proper, and in the data's own units. A standard deviation may be near zero; any other
# positive parameter is probably within a factor of 20 of its usual start.
with_weak_priors <- function(problem, space) {
  model <- problem$model
  ranges <- covariance_ranges(
    problem$plan, take_rows(model$points, rows_that_count(model)), response_spreads(model)
  )
  usual <- c(ranges$start, own_parameters(problem, list())$start)
  has_none <- setdiff(which(space$free), vapply(model$prior, `[[`, 0L, "at"))
  c(model$prior, lapply(has_none, function(at) {
    c(weak_prior(space, at, usual[[at]]), list(at = at, name = space$name[[at]]))
  }))
}

weak_prior <- function(space, at, usual) {
  kind <- space$kind[[at]]
  if (kind_trait(kind, "is_sd")) {
    return(density_prior(half_t, "half_t", list(3, 2.5 * usual)))
  }
  if (kind == "angle" || space$scale[[at]] %in% c("atanh", "logit")) {
    return(list(fn = flat_density, arguments = list(), is_log = TRUE, text = "uniform"))
  }
  if (space$scale[[at]] == "identity") {
    return(density_prior(stats::dnorm, "dnorm", list(usual, 2.5 * space$step[[at]])))
  }
  centre <- log(usual) + log(2) * kind_trait(kind, "is_length")
  density_prior(stats::dlnorm, "dlnorm", list(centre, if (kind == "period") 0.5 else 1.5))
}

flat_density <- function(x) 0 * x

prior_lines <- function(prior) {
  if (length(prior) > 0) {
    shown <- vapply(
      utils::head(prior, 20), function(own) paste0("  ", own$name, ": ", own$text), ""
    )
    c("", "Priors:", shown, if (length(prior) > 20) "  and more")
  }
}

is_sound_prior <- function(prior) {
  is_sound <- function(entry) {
    is.function(entry$fn) && is.list(entry$arguments) && is.logical(entry$is_log) &&
      (is_count(entry$at, Inf) || is.numeric(entry$support) && length(entry$support) == 2)
  }
  all(vapply(prior, is_sound, NA))
}

# The methods of R's densities, distribution functions and quantiles. R/distributions.R has what
# they need of each distribution.

#' @include matrix-class.R
#' @importFrom stats dbeta dbinom dcauchy dchisq dexp df dgamma dgeom dlnorm dlogis dnbinom dnorm
#' @importFrom stats dpois dt dunif dweibull pbeta pbinom pcauchy pchisq pexp pf pgamma pgeom plnorm
#' @importFrom stats plogis pnbinom pnorm ppois pt punif pweibull qlogis qnorm
#' @exportMethod dbeta dbinom dcauchy dchisq dexp df dgamma dgeom dlnorm dlogis dnbinom dnorm dpois
#' @exportMethod dt dunif dweibull pbeta pbinom pcauchy pchisq pexp pf pgamma pgeom plnorm plogis
#' @exportMethod pnbinom pnorm ppois pt punif pweibull qlogis qnorm
NULL

# Applies a function to cells, with base R's rule that the first of the longest arguments gives the
# result its shape. `slopes(result, ...)` gives a function for the derivative by each argument. With
# no function for a device, the host does the work and the result goes back there.
cell_by_cell <- function(arguments, on_host, on_device, slopes) {
  values <- native_values_of(arguments)
  if (native_are_plain(values)) {
    if (all(lengths(values) == 1L)) {
      return(one_cell_rule(arguments, values, on_host, slopes))
    }
    return(cell_rule(arguments, on_host, slopes))
  }
  shape <- arguments[[which.max(vapply(arguments, length, 0))]]
  place <- if (length(dim(shape)) == 2) do.call(device_place, unname(arguments))
  if (min(vapply(arguments, length, 0)) == 0) place <- NULL
  if (is.null(place) || is.null(on_device)) {
    result <- cell_rule(check_constants(lapply(arguments, in_memory)), on_host, slopes)
    return(if (is.null(place)) result else matrix_at(result, "x", place))
  }
  # A formula may work on any one of them alone, so even a number is spread over the cells.
  arguments <- Map(recycled, arguments, names(arguments), list(dim(shape)), list(place))
  result <- cell_rule(arguments, on_device, slopes)
  dimnames(result) <- dimnames(shape)
  result
}

# From the parameters of R's functions to a distribution and its own.
standard_forms <- list(
  gamma = function(shape, rate, scale) {
    if (!is.null(rate) && !is.null(scale)) bad_argument("give `rate` or `scale`, but not both.")
    list("gamma", shape = shape, scale = scale %||% (1 / (rate %||% 1)))
  },
  chisq = function(df, ncp = NULL) {
    if (!is.null(ncp)) {
      return(list("chisq", df = df, ncp = ncp))
    }
    list("gamma", shape = df / 2, scale = 2)
  },
  geom = function(prob) list("nbinom", size = 1, prob = prob),
  nbinom = function(size, prob, mu) {
    if (is.null(prob) == is.null(mu)) bad_argument("give `prob` or `mu`, but not both.")
    if (is.null(mu)) {
      return(list("nbinom", size = size, prob = prob))
    }
    list("nbinom_by_mean", size = size, mu = mu)
  }
)

distribution_names <- c(
  "beta", "binom", "cauchy", "chisq", "exp", "f", "gamma", "geom", "lnorm", "logis", "nbinom",
  "norm", "pois", "t", "unif", "weibull"
)

# The function of stats that has this `prefix` and `name`, for a gpu_matrix or a tracked value.
distribution_method <- function(prefix, name) {
  method <- get(paste0(prefix, name), asNamespace("stats"))
  arguments <- names(formals(method))
  flags <- intersect(c("log", "lower.tail", "log.p"), arguments)
  numbers <- lapply(stats::setNames(nm = setdiff(arguments, flags)), as.name)
  # R tells some forms apart by which arguments are missing.
  optional <- c("ncp", switch(name, gamma = c("rate", "scale"), nbinom = c("prob", "mu")))
  for (own in intersect(optional, arguments)) {
    numbers[[own]] <- bquote(if (!missing(.(numbers[[own]]))) .(numbers[[own]]))
  }
  body(method) <- as.call(c(
    as.name(c(d = "density_at", p = "probability_at", q = "quantile_at")[[prefix]]),
    call("given_distribution", name, as.call(c(quote(list), numbers))), lapply(flags, as.name)
  ))
  environment(method) <- topenv()
  method
}

# A list of the distribution, and of its `arguments` in their standard form.
given_distribution <- function(name, given) {
  if (is.null(given$ncp)) given$ncp <- NULL
  if (!is.null(standard_forms[[name]])) {
    standard <- do.call(standard_forms[[name]], given[-1])
    name <- standard[[1]]
    given <- c(given[1], standard[-1])
  }
  own <- if (is.null(given$ncp)) distributions[[name]] else noncentral_distribution(name)
  list(distribution = own, arguments = given)
}

check_counts <- function(arguments) {
  for (name in names(arguments)[native_steps_of(arguments) != 0L]) {
    bad_argument("`", name, "` is a count, so it cannot be a tracked value.")
  }
}

from_stats <- function(prefix, own) getExportedValue("stats", paste0(prefix, own$name))

density_at <- function(given, is_log) {
  check_flag(is_log, "log")
  own <- given$distribution
  if (!is.null(own$counts)) check_counts(given$arguments[own$counts])
  on_host <- from_stats("d", own)
  on_device <- if (!is.null(own$log_density)) {
    function(...) if (is_log) own$log_density(...) else exp(own$log_density(...))
  }
  cell_by_cell(
    given$arguments, function(...) on_host(..., log = is_log), on_device,
    function(result, ...) if (is_log) own$slopes(...) else density_slopes(own, result, ...)
  )
}

side_of <- function(is_lower) if (check_flag(is_lower, "lower.tail")) 1 else -1

probability_at <- function(given, is_lower, is_log) {
  side <- side_of(is_lower)
  check_flag(is_log, "log.p")
  own <- given$distribution
  arguments <- given$arguments
  # As in R, a count is rounded down, after a little help.
  if (!is.null(own$counts)) arguments$q <- floor(check_constants(arguments["q"])$q + 1e-7)
  check_counts(arguments[own$counts])
  on_host <- from_stats("p", own)
  on_device <- if (!is.null(own$log_tail)) {
    function(...) {
      if (is_log) {
        own$log_tail(..., side = side)
      } else if (is.null(own$tail)) {
        exp(own$log_tail(..., side = side))
      } else {
        own$tail(..., side = side)
      }
    }
  }
  cell_by_cell(
    arguments, function(...) on_host(..., lower.tail = is_lower, log.p = is_log), on_device,
    function(result, ...) tail_slopes(own, list(...), side, result, is_log)
  )
}

quantile_at <- function(given, is_lower, is_log) {
  side <- side_of(is_lower)
  check_flag(is_log, "log.p")
  own <- given$distribution
  on_host <- from_stats("q", own)
  cell_by_cell(
    given$arguments, function(...) on_host(..., lower.tail = is_lower, log.p = is_log),
    if (!is.null(own$quantile)) function(...) own$quantile(..., side = side, is_log = is_log),
    function(result, ...) quantile_slopes(own, list(...), side, result, is_log)
  )
}

local({
  with_generics <- list(d = distribution_names, p = distribution_names, q = c("logis", "norm"))
  for (prefix in names(with_generics)) {
    for (name in with_generics[[prefix]]) {
      method <- distribution_method(prefix, name)
      numbers <- setdiff(names(formals(method)), c("log", "lower.tail", "log.p"))
      set_methods(paste0(prefix, name), numbers, method)
    }
  }
})

# The other quantiles of continuous distributions have no generics.
quantile_stand_ins <- function() {
  names <- setdiff(distribution_names, c("binom", "geom", "logis", "nbinom", "norm", "pois"))
  stats::setNames(lapply(names, distribution_method, prefix = "q"), paste0("q", names))
}

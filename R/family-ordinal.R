#' @rdname gp_responses
#' @include family-definition.R
#' @export
gp_ordinal <- function(link = "logit") {
  new_family("gp_ordinal", check_choice(link, "link", names(ordinal_tails)))
}

# For each link, the logarithm of the chance under x, or with `lower.tail = FALSE` over it.
ordinal_tails <- list(
  logit = function(x, lower) stats::plogis(x, lower.tail = lower, log.p = TRUE),
  probit = function(x, lower) stats::pnorm(x, lower.tail = lower, log.p = TRUE),
  cloglog = function(x, lower) if (lower) cloglog_success(x, FALSE) else -exp(x)
)

# From whichever tail leaves the difference its digits.
log_between <- function(low, high, tail) {
  from <- function(near, far) near + log(-expm1(pmin.int(far - near, 0)))
  ifelse(
    low > -high, from(tail(low, FALSE), tail(high, FALSE)), from(tail(high, TRUE), tail(low, TRUE))
  )
}

most_ordinal_levels <- 100

# A response is the number of its level among those that occur.
read_ordinal <- function(response, name, count, levels) {
  if (is.null(levels) || !is_categorical(response)) stop_unordered(name, response)
  codes <- match(as.character(response), levels)
  bad <- utils::head(which(is.na(codes) & !is.na(response)), 1)
  must_be <- paste("a level that the fit's rows have:", toString(dQuote(levels, FALSE), 200))
  list(
    y = as.double(codes),
    fault = if (length(bad) > 0) list(bad, dQuote(response[[bad]], FALSE), must_be)
  )
}

stop_unordered <- function(name, response) {
  bad_argument(
    "gp_ordinal() needs an ordered factor, but ", backquote(name), " is ",
    if (is.factor(response)) "an unordered one" else describe_type(response),
    ". ordered() makes one."
  )
}

# `whole` is the response as it was given, and `used` that of the rows that count.
ordinal_levels <- function(whole, used, name) {
  if (!is.ordered(whole)) stop_unordered(name, whole)
  counts <- table(droplevels(used))
  if (!length(counts) %in% 2:most_ordinal_levels) {
    bad_argument(
      "from 2 to ", most_ordinal_levels, " levels of ", backquote(name), " must occur, but ",
      length(counts), " do."
    )
  }
  list(
    levels = names(counts),
    learnt = list(declared = levels(whole), shares = c(unname(proportions(counts))))
  )
}

define_ordinal <- function(settings) {
  levels <- settings$levels %||% 1:2
  count <- length(levels)
  tail <- ordinal_tails[[settings$link]]
  to <- links[[settings$link]]$to
  starts <- to(cumsum(settings$shares %||% c(0.5, 0.5))[-count])
  # Further starts, and differences, must keep them in order.
  steps <- 0.4 * pmin.int(diff(c(-Inf, starts)), diff(c(starts, Inf)), 1)
  parameters <- Map(starts, steps, f = function(start, step) {
    function(...) {
      list(
        start = start, lower = -1e4, upper = 1e4, kind = "threshold", scale = "identity",
        step = step
      )
    }
  })
  with_cuts <- function(work) {
    function(..., row_size = NULL) {
      given <- list(...)
      is_cut <- seq_along(given) > length(given) - count + 1
      cuts <- unlist(given[is_cut], use.names = FALSE)
      if (is.unsorted(cuts, strictly = TRUE)) {
        abort("not_positive_definite", "the thresholds are out of order.")
      }
      do.call(work, c(list(cuts), unname(given[!is_cut])))
    }
  }
  cdf <- function(cuts, y, eta) {
    exp(tail(c(-Inf, cuts, Inf)[pmin.int(pmax.int(floor(y), 0), count) + 1] - eta, TRUE))
  }
  moment <- function(cuts, eta, steps) {
    1 + drop(exp(tail(t(outer(cuts, c(eta), `-`)), FALSE)) %*% steps)
  }
  quantile <- function(cuts, p, eta) 1 + findInterval(eta + to(p), cuts, left.open = TRUE)
  mean <- function(cuts, eta) moment(cuts, eta, rep(1, count - 1))
  define_family(
    with_cuts(
      function(cuts, y, eta) log_between(c(-Inf, cuts)[y] - eta, c(cuts, Inf)[y] - eta, tail)
    ),
    parameters = stats::setNames(parameters, paste0("threshold.", levels[-count], "|", levels[-1])),
    read = read_ordinal, read_levels = ordinal_levels, replaces_intercept = TRUE, is_concave = TRUE,
    spacing = 1, accepts = function(y) y %in% seq_len(count), must_be = "a level",
    categories = list(occurring = levels, declared = settings$declared),
    peak = with_cuts(
      function(cuts, y) {
        ((c(cuts[[1]] - 2, cuts) + c(cuts, cuts[[count - 1]] + 2)) / 2)[pmin.int(
          pmax.int(y, 1), count
        )]
      }
    ),
    width = with_cuts(function(cuts, y) rep(if (settings$link == "logit") 1.5 else 1, length(y))),
    mean = with_cuts(mean), cdf = with_cuts(cdf), quantile = with_cuts(quantile),
    draw = with_cuts(function(cuts, eta) quantile(cuts, stats::runif(length(eta)), eta)),
    variance = with_cuts(
      function(cuts, eta) {
        pmax.int(moment(cuts, eta, 2 * seq_along(cuts) + 1) - mean(cuts, eta)^2, 0)
      }
    ),
    compiled = with_cuts(function(cuts) {
      list(
        name = paste("ordinal", settings$link), parameters = cuts,
        step = links[[settings$link]]$step / 1.5
      )
    })
  )
}

families$gp_ordinal <- list(
  links = names(ordinal_tails), make = function(link = "logit") gp_ordinal(link),
  define = define_ordinal
)

# The mean chance of each declared level, as `fit`, and on request its `fit_variance`.
level_chances <- function(law, marginals, with_variance) {
  categories <- law$categories
  count <- length(marginals$mean)
  moments <- function(power) {
    found <- matrix(
      0, count, length(categories$declared), dimnames = list(NULL, categories$declared)
    )
    for (level in seq_along(categories$occurring)) {
      y <- rep(level, count)
      found[, match(categories$occurring[[level]], categories$declared)] <-
        mixture_density(law, y, 1 + 0 * y, marginals, power)
    }
    found
  }
  mean <- moments(1)
  list(fit = mean / rowSums(mean), fit_variance = if (with_variance) pmax(moments(2) - mean^2, 0))
}

#' Counts, proportions, presence and outliers
#'
#' With a `family`, the trend plus the process is the linear predictor of a generalised linear
#' model. [gp_fit()], [gp_objective()] and [gp_loglik()] take these, given as to [stats::glm()], or
#' your own from [gp_family()]. [Further families][gp_responses] are for zeros, ratings and limits.
#'
#' | Family | Links | Response | Parameter |
#' |---|---|---|---|
#' | `gaussian` | identity | Any number | `noise_sd` |
#' | `binomial` | logit, probit, cloglog | See below | |
#' | `poisson` | log | A count | |
#' | `gp_negbin()` | log | A count, of variance `mu + mu^2 / size` | `size` |
#' | `Gamma("log")` | log | A positive number, of variance `mu^2 / shape` | `shape` |
#' | `gp_student()` | identity | Any number | `noise_sd`, its scale |
#'
#' A binomial response is 0 or 1, logical, a factor whose first of two levels is failure,
#' `cbind(successes, failures)`, or a proportion with its trials as `weights`. Predictions,
#' residuals and draws are proportions. For `gaussian` and `gp_student()`, a row's noise is
#' `noise_sd / sqrt(weights)`, and for `Gamma` its shape is `shape * weights`. Otherwise `weights`
#' multiply the rows' log likelihoods.
#'
#' Rows at the same point share one latent value, and cost what one row does. The device holds about
#' twice what it does for a Gaussian response.
#'
#' @section The likelihood:
#' The process is integrated out by expectation propagation. That is exact where the sites are
#' independent. Otherwise it is a little low, most of all for binary data with a large `sigma`: by
#' about 0.02 in 25 correlated rows where `sigma` is 2, and 0.15 where it is 5. The likelihood has
#' all its constants, and is maximised over the trend. With `reml = TRUE` the trend is integrated
#' out instead. Standard errors of the trend allow for estimating the other parameters.
#'
#' `approximation = "laplace"` gives the likelihood of 'glmmTMB' and 'GPBoost' instead, and is
#' somewhat faster. Use it to compare with those. Where rows tell little, as zero counts and rare
#' presences do, it has false peaks at a large `sigma` and a short length scale. For Student's t it
#' takes the expected curvature, and has one where the process fits each row by itself. Nothing
#' warns of these.
#'
#' Where the process separates the response, the likelihood rises for ever, by less and less.
#' `sigma` then stops at a bound of 300, where the fitted values have long ceased to change.
#'
#' @section The posterior:
#' Whichever likelihood a fit has, all its answers come from the accurate posterior at its
#' parameters, with the trend integrated out under a flat prior. `fitted()` and
#' [predict()][predict.gp_fit] give posterior means, and limits are posterior quantiles, which need
#' not be symmetric. With a canonical link and an intercept, the fitted values add up to the data's
#' sum. Against MCMC, probabilities are within 0.02, and a mean count `m` is within `0.05 * (m +
#' 1)`. Deep in a run of zeros, the linear predictor's standard error can be a fifth too small.
#'
#' Far from the data a mean can truly be huge: with a log link it is `exp(sigma^2 / 2)` times the
#' median, and comes of rare, enormous values. `predict(type = "median")` gives the typical one.
#'
#' @section Student's t:
#' If `noise_sd` is far smaller than the scatter of neighbouring rows, the posterior has many modes.
#' The likelihood is then rough, and may jump. Where it does not settle at all, a search counts that
#' point as failed, and [gp_loglik()] raises `gpugp_not_settled`.
#'
#' If the noise has lighter tails than `df` says, a process that fits each row by itself can have
#' the higher likelihood, only by making the noise more normal. So between two peaks, the default
#' search takes the smoother unless the other is higher by `0.4 / df`, and at most 0.2, for each
#' further degree of freedom of the process. With several `starts`, the highest wins.
#'
#' @section Separation:
#' If no finite trend is best, as with complete separation or a response that is all zeros, the fit
#' stops where the likelihood is level to about ten digits, with the warning `gpugp_separation`.
#'
#' @param size A start for the negative binomial's size, or `NULL` to take one from the data.
#'   `fixed = "size"` holds it.
#' @param df The degrees of freedom, which are not estimated.
#' @return A `family` object.
#' @examples
#' fit <- gp_fit(
#'   stations ~ cbind(lat, long), quakes[1:100, ], cov_exponential(), ~mag,
#'   family = gp_negbin()
#' )
#' predict(fit, quakes[101:103, ], interval = "prediction")
#'
#' gp_fit(am ~ wt, mtcars, family = binomial)
#'
#' # An outbreak. A year on, the mean is huge and the median is not.
#' set.seed(1)
#' cases <- data.frame(day = 1:100, count = rpois(100, 100 * exp(-(1:100 - 50)^2 / 50)))
#' outbreak <- gp_fit(count ~ day, cases, family = poisson)
#' days <- data.frame(day = c(50, 100, 365))
#' cbind(days, mean = predict(outbreak, days), median = predict(outbreak, days, type = "median"))
#' @name gp_families
NULL

new_family <- function(name, link, ...) {
  functions <- stats::make.link(link)[c("linkfun", "linkinv", "mu.eta", "valideta")]
  structure(c(list(family = name, link = link), functions, list(...)), class = "family")
}

# The observation for the argument `family`. A name is looked up in the table, never evaluated.
as_observation <- function(family, approximation = "auto") {
  approximation <- check_choice(approximation, "approximation", names(approximations))
  makers <- c(list(gaussian = stats::gaussian), lapply(families, `[[`, "make"))
  if (is.character(family)) family <- makers[[check_choice(family, "family", names(makers))]]
  if (is.function(family)) family <- tryCatch(family(), error = function(error) family)
  if (!inherits(family, "family")) {
    bad_argument(
      "`family` must be a family, such as binomial(), but it is ", describe_type(family), "."
    )
  }
  if (inherits(family, "gp_delta")) {
    bad_argument("gp_delta() is two models, so only gp_fit() takes it.")
  }
  name <- check_string(family$family, "family$family")
  if (inherits(family, "gp_family")) name <- "gp_family"
  if (!name %in% names(makers)) {
    bad_argument(
      "the family \"", name, "\" is not supported. Use one of ", toString(names(makers)), "."
    )
  }
  links <- families[[name]]$links %||% "identity"
  if (!check_string(family$link, "family$link") %in% links) {
    bad_argument(
      "the ", name, " family's link is \"", family$link, "\", but it must be ",
      paste(dQuote(links, FALSE), collapse = " or "), ", as in ", name, "(\"", links[[1]], "\")."
    )
  }
  if (name == "gaussian") {
    return(gaussian_observation())
  }
  settings <- intersect(names(family), names(formals(families[[name]]$make)))
  family_observation(name, unclass(family)[union("link", settings)], approximation)
}

#' @rdname gp_fit-methods
#' @importFrom stats family
#' @export
family.gp_fit <- function(object, ...) observation_family(open_fit(object)$model$observation)

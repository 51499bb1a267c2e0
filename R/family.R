#' Counts, proportions, presence and outliers
#'
#' With a `family`, the trend plus the process is the linear predictor of a generalised linear
#' model. The process is integrated out by Laplace's approximation, with no approximation of the
#' covariance. [gp_fit()], [gp_objective()] and [gp_loglik()] take these, given as to
#' [stats::glm()]:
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
#' `noise_sd / sqrt(weights)`. Otherwise `weights` multiply the rows' log likelihoods.
#'
#' Rows at the same point share one latent value, and cost what one row does. The device holds about
#' twice what it does for a Gaussian response.
#'
#' @section The likelihood:
#' It has all its constants, and is maximised over the trend, as 'glmmTMB' reports it. With
#' `reml = TRUE` the trend is integrated out instead. Standard errors of the trend allow for
#' estimating the other parameters.
#'
#' The approximation is good when the rows within a length scale of each point hold much
#' information. It is biased for binary data and small counts with few rows for each length scale:
#' `sigma` then tends to be too small, and intervals too narrow. With rare events and a weak pattern
#' it can instead have a false peak, at a very large `sigma` and a short length scale. A fit whose
#' latent posterior is as skewed as that gives the warning `gpugp_poor_approximation`.
#'
#' Student's t has negative curvature far from its centre, so the approximation takes the expected
#' curvature in place of the observed one. The process can then have several modes. The search for
#' one always starts afresh, from the data both with and without their extremes. The
#' likelihood is too high where the process fits each row by itself, by 0.1 a row at `df = 4`. With
#' few outliers a fit can end there, and then gives the same warning.
#'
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
#' @name gp_families
NULL

#' @rdname gp_families
#' @export
gp_negbin <- function(size = NULL) {
  new_family("gp_negbin", "log", size = if (!is.null(size)) unname(check_positive(size, "size")))
}

#' @rdname gp_families
#' @export
gp_student <- function(df = 4) {
  new_family("gp_student", "identity", df = unname(check_positive(df, "df")))
}

new_family <- function(name, link, ...) {
  functions <- stats::make.link(link)[c("linkfun", "linkinv", "mu.eta", "valideta")]
  structure(c(list(family = name, link = link), functions, list(...)), class = "family")
}

# The observation for the argument `family`. A name is looked up in the table, never evaluated.
as_observation <- function(family) {
  makers <- c(list(gaussian = stats::gaussian), lapply(families, `[[`, "make"))
  if (is.character(family)) family <- makers[[check_choice(family, "family", names(makers))]]
  if (is.function(family)) family <- tryCatch(family(), error = function(error) family)
  if (!inherits(family, "family")) {
    bad_argument(
      "`family` must be a family, such as binomial(), but it is ", describe_type(family), "."
    )
  }
  name <- check_string(family$family, "family$family")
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
  laplace_observation(name, family[union("link", settings)])
}

#' @rdname gp_fit-methods
#' @importFrom stats family
#' @export
family.gp_fit <- function(object, ...) observation_family(open_fit(object)$model$observation)

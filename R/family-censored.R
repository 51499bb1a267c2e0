# A Gaussian response that is known only to lie in a range. A row's size is that range's `span`: 0
# for an exact y, the width of an interval about y, or `open_span` with the sign of an open end.

open_span <- 1e300

censored_ends <- function(y, span) {
  is_open <- abs(span) >= open_span
  list(
    below = ifelse(is_open, ifelse(span > 0, y, -Inf), y - span / 2),
    up_to = ifelse(is_open, ifelse(span > 0, Inf, y), y + span / 2)
  )
}

read_censored <- function(response, name, count, levels) {
  if (!inherits(response, "Surv")) {
    return(list(y = as_observations(response, name, count), span = double(count)))
  }
  type <- attr(response, "type")
  if (!type %in% c("right", "left", "interval")) {
    bad_argument(
      backquote(name), " is a Surv() of type \"", type,
      "\", but it must be left, right or interval censored."
    )
  }
  cells <- unclass(response)
  # As an interval's status: censored on the right, exact, on the left, or between two ends.
  status <- cells[, ncol(cells)]
  if (type == "left") status <- 2 - status
  width <- ifelse(status == 3, cells[, 2] - cells[, 1], 0)
  span <- width + c(open_span, 0, -open_span, 0)[status + 1]
  list(y = unname(cells[, 1] + width / 2), span = unname(span))
}

# Surv() makes such a row NA, and it would be dropped.
refuse_backward_intervals <- function(response, call, evaluate) {
  if (called_name(call) == "Surv" && identical(attr(response, "type"), "interval")) {
    ends <- lapply(as.list(match.call(survival::Surv, call))[c("time", "time2")], evaluate)
    for (row in which(ends[[1]] > ends[[2]] & is.na(unclass(response)[, 3]))) {
      bad_argument(
        "the interval in row ", row, " ends at ", ends[[2]][[row]], ", before it starts at ",
        ends[[1]][[row]], "."
      )
    }
  }
}

censored_density <- function(y, eta, noise_sd, row_size) {
  ends <- censored_ends(y, row_size)
  # So narrow an interval's chance is its width times the density.
  ifelse(
    abs(row_size) < 1e-4 * noise_sd,
    stats::dnorm(y, eta, noise_sd, log = TRUE) + log(abs(row_size) + (row_size == 0)),
    log_between((ends$below - eta) / noise_sd, (ends$up_to - eta) / noise_sd, ordinal_tails$probit)
  )
}

#' @include family-definition.R
NULL

families$gp_censored <- list(
  links = "identity", make = function() new_family("gp_censored", "identity"),
  define = function(settings) {
    define_family(
      censored_density,
      parameters = list(
        noise_sd = function(spread, row_size) {
          lapply(list(start = 0.5, lower = 1e-4, upper = 100), `*`, spread)
        }
      ),
      read = read_censored,
      weigh = function(y, span, weights) list(row_size = span, weight = weights),
      learn = function(design) {
        span <- design$span[(design$weights %||% 1) > 0]
        if (abs(sum(sign(span) * (abs(span) >= open_span))) == length(span)) {
          bad_argument(
            "every row is censored on the same side, so the data set the response's level no bound."
          )
        }
      },
      takes_size = TRUE, accepts_size = is.finite, is_concave = TRUE, spacing = 0,
      ends = censored_ends,
      peak = function(y, ...) y, width = function(y, noise_sd, ...) rep(noise_sd, length(y)),
      draw = function(eta, noise_sd, ...) stats::rnorm(length(eta), eta, noise_sd),
      cdf = function(y, eta, noise_sd, ...) stats::pnorm(y, eta, noise_sd),
      quantile = function(p, eta, noise_sd, ...) stats::qnorm(p, eta, noise_sd),
      variance = function(eta, noise_sd) 1 + 0 * eta, dispersion = function(noise_sd) noise_sd^2,
      compiled = function(noise_sd, ...) {
        list(name = "censored", parameters = c(noise_sd, open_span), step = noise_sd / 2)
      }
    )
  }
)

# The gaussian family's observation, unless the response is censored.
censored_observation <- function(observation, response, approximation) {
  if (!inherits(response, "Surv") || identical(observation$family, "gp_censored")) {
    return(observation)
  }
  if (!inherits(observation, "gp_gaussian")) {
    bad_argument("a Surv() response needs the gaussian family, not ", family_name(observation), ".")
  }
  as_observation("gp_censored", approximation)
}

is_censored <- function(model) {
  identical(model$observation$family, "gp_censored") & (model$by_row$row_size %||% 0) != 0
}

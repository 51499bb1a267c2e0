#' Your own covariance
#'
#' `sigma^2` times a function of the scaled distance `r`, written in R's arithmetic. It is compiled
#' for the device with its derivatives, and then works as [the built-in ones][covariances] do.
#'
#' The function must tend to 1 as `r` tends to 0, where it is not evaluated. It is yours to make
#' sure that it is positive definite in the inputs' dimensions. It may use
#' * `+`, `-`, `*`, `/`, `^`, comparisons, `&`, `|`, `!`, `ifelse()`, `if`, `pmin()` and `pmax()`;
#' * `abs`, `sqrt`, `exp`, `expm1`, `log`, `log1p`, `gamma`, `lgamma`, `besselK`, the trigonometric
#'   and hyperbolic functions, and `pnorm` and `plogis` of one argument;
#' * assignments, your own functions of the same kind, and numbers from outside, as they are now.
#'
#' Only the arithmetic is kept, in up to 1,000 steps with its derivatives, so a fit does not hold
#' the function. Each parameter after the first costs one more evaluation of it.
#'
#' @inheritParams covariances
#' @param correlation A function of `r`, and of the `parameters` by name.
#' @param parameters A named vector of up to 8 values. They are starts unless they are `fixed`, and
#'   appear in `coef()`.
#' @param lower,upper Named limits, which the parameters stay strictly within. One whose `lower` is
#'   0 or more is searched on the log scale.
#' @return An object of class `gp_covariance`.
#' @examples
#' powered <- cov_custom(
#'   function(r, power) exp(-r^power),
#'   parameters = c(power = 1), lower = c(power = 0), upper = c(power = 2)
#' )
#' gp_fit(depth ~ cbind(long, lat), quakes[1:200, ], powered)
#' @export
cov_custom <- function(correlation, parameters = NULL, lower = NULL, upper = NULL, sigma = NULL,
                       lengthscale = NULL, ..., columns = NULL, groups = NULL, fixed = NULL,
                       name = NULL, ard = TRUE, rotate = FALSE, angle = NULL) {
  if (missing(correlation) || typeof(correlation) != "closure") {
    bad_argument("`correlation` must be a function, such as function(r) exp(-r).")
  }
  if (is_tracked(parameters)) {
    stop_untrackable("`parameters`", "here. `coef<-` sets any parameter", advise = FALSE)
  }
  given <- environment()
  given$.fields <- custom_fields(correlation, check_family_parameters(parameters), lower, upper)
  new_covariance("custom", given, ...)
}

most_custom_parameters <- 8

custom_fields <- function(correlation, parameters, lower, upper) {
  arguments <- names(formals(correlation))
  for (name in intersect(
    names(parameters), c(arguments[1], "sigma", "lengthscale", "angle", "noise_sd")
  )) {
    bad_argument("a parameter cannot be called `", name, "`, which has a meaning already.")
  }
  if (length(parameters) > most_custom_parameters) {
    bad_argument("there can be at most ", most_custom_parameters, " `parameters`.")
  }
  if (length(arguments) == 0 || !all(names(parameters) %in% arguments)) {
    bad_argument(
      "`correlation` must take the arguments ", backquote(c("r", names(parameters))), "."
    )
  }
  limits <- Map(
    family_limits, list(lower = lower, upper = upper), c("lower", "upper"), list(parameters)
  )
  check_within_limits(parameters, limits$lower, limits$upper, "parameters")
  formulas <- lapply(
    seq_len(max(length(parameters), 1)), compiled_formula, correlation, names(parameters)
  )
  near_zero <- vapply(c(1e-6, 1e-30, 0), FUN.VALUE = 0, function(r) {
    as.double(suppressWarnings(do.call(correlation, c(list(r), as.list(parameters)))))
  })
  if (!any(abs(near_zero - 1) < 1e-3, na.rm = TRUE)) {
    bad_argument(
      "`correlation` must tend to 1 as `r` tends to 0, but it is ", signif(near_zero[[1]], 4),
      " there."
    )
  }
  text <- gsub("\\s+", " ", deparse1(without_source(unwritten(body(correlation)))))
  c(
    if (length(parameters) > 0) c(list(parameters = parameters), limits),
    list(formulas = formulas, text = toString(text, 60))
  )
}

check_within_limits <- function(values, lower, upper, name) {
  check_each(values, values > lower & values < upper, name, "strictly between `lower` and `upper`")
}

custom_kinds <- function(leaf) c("real", "positive")[1 + (leaf$lower >= 0)]

custom_places <- function(plan, k) {
  which(plan$parameters$leaf == k & plan$parameters$kind %in% c("real", "positive"))
}

with_custom_ranges <- function(ranges, plan) {
  for (k in which(leaf_trait(plan, "name") == "custom")) {
    leaf <- plan$whole$leaves[[k]]
    for (own in seq_along(leaf$parameters)) {
      found <- user_parameter(leaf$parameters[[own]], leaf$lower[[own]], leaf$upper[[own]])()
      at <- custom_places(plan, k)[[own]]
      for (field in c("start", "lower", "upper", "least", "limit", "step")) {
        ranges[[field]][[at]] <- found[[field]]
      }
    }
  }
  ranges
}

# The compiled code checks each formula itself.
has_sound_formula <- function(leaf) {
  count <- length(leaf$parameters)
  is.list(leaf$formulas) && length(leaf$formulas) == max(count, 1) &&
    all(vapply(leaf$formulas, is.list, NA)) &&
    is_numbers(leaf$parameters %||% double(), count) && all(
      lengths(list(leaf$lower, leaf$upper)) == count
    )
}

# A leaf has one slope by a shape. So each further parameter of a custom leaf gets a last leaf of
# its own, which is added to that one and has the value 0. `formula_of` has its source and its
# number.
with_slope_leaves <- function(plan) {
  for (k in which(leaf_trait(plan, "name") == "custom")) {
    places <- custom_places(plan, k)
    plan$shape_at[[k]] <- places[1]
    entries <- which(leaf_of_entry(plan) == k)
    for (own in seq_along(places)[-1]) {
      count <- length(plan$family) + 1L
      for (field in c("family", "entries", "sigma_at", "angle_at")) {
        plan[[field]][[count]] <- plan[[field]][[k]]
      }
      for (field in c("column", "levels", "scale_at")) {
        plan[[field]] <- c(plan[[field]], plan[[field]][entries])
      }
      plan$shape_at[[count]] <- places[[own]]
      plan$whole$leaves[[count]] <- list(formula_of = c(k, own))
      plan$whole$tree <- append(plan$whole$tree, c(count, 0L), match(k, plan$whole$tree))
      plan$steps <- steps_of(plan$whole)
    }
  }
  plan
}

leaf_formula <- function(plan, k, values) {
  source <- plan$whole$leaves[[k]]$formula_of %||% c(k, 1)
  formula <- plan$whole$leaves[[source[[1]]]]$formulas[[source[[2]]]]
  constants <- base::matrix(formula$constants, length(formula$constants), ncol(values))
  c(
    formula,
    list(numbers = rbind(values[custom_places(plan, source[[1]]), , drop = FALSE], constants))
  )
}

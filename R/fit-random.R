#' Groups, several responses and uneven noise
#'
#' Further parts of a [gp_fit()]. Each has analytic gradients, and works with `reml`.
#'
#' @section Random effects:
#' `random = ~ station` gives each level an independent Gaussian effect. So does `~ (1 | station)`,
#' and `~ (0 + x | site)` gives each a slope. `a:b` and `a/b` cross and nest groups. A group may be
#' any vector, and its number of levels costs nothing. The standard deviations are the parameters
#' `random.station` and `random.site.x`. Correlations between effects are not estimated, so an
#' intercept and a slope together are written `(1 + x || site)`.
#'
#' A level that the fit has not seen takes the prior, and `predict(random = FALSE)` leaves the
#' effects out. `nlme::ranef()` gives them. [cov_group()] and [cov_levels()] are the same idea as
#' parts of a covariance, and can give each level a curve.
#'
#' With nothing on the formula's right, as in `y ~ 1`, there is no process, and the fit is a mixed
#' model.
#'
#' @section Smooths in the trend:
#' `trend` takes the terms `s()` and `t2()` of the 'mgcv' package, with their arguments. Each is
#' fitted as a mixed model (Wood 2004): its straight part is the trend's `unpenalised(s(x))`, and
#' the rest has the standard deviation `random.s(x)`. `predict(random = FALSE)` keeps it.
#'
#' @section Several responses:
#' `cbind(Cd, Ni, Zn) ~ ...` fits up to 50 Gaussian responses together, and any of them may be `NA`
#' in a row. Each has its own trend and its own random effects. Their covariance is `B x K + N x I`,
#' where `K` is the `covariance` with its first `sigma` held at 1. [gp_parameters()] gives `B` as
#' `between` and `N` as `noise`, whose parameters are those of [cov_levels()]. The cost is that of
#' one response with as many values. There are no `weights`, `known_sd` or `dispersion`.
#'
#' Predictions have a column for each response. To predict one where others are known, make those
#' rows part of the data.
#'
#' @section Uneven noise:
#' With `dispersion = ~ terms`, a row's noise is `noise_sd * exp(terms)`. The coefficients are the
#' parameters `dispersion.<name>`, and `noise_sd` stands in for their intercept. It also works with
#' [gp_student()].
#'
#' @param object A fit from [gp_fit()].
#' @param ... Must be empty.
#' @return `ranef()`: a list with a data frame for each group, with a row for each level and a
#'   column for each effect. Its attribute `"sd"` has their posterior standard deviations.
#' @examples
#' fit <- gp_fit(weight ~ Time, subset(ChickWeight, Diet == 3),
#'   random = ~ (0 + Time | Chick), dispersion = ~Time
#' )
#' fit
#' predict(fit, data.frame(Time = 10), random = FALSE, interval = "confidence")
#'
#' both <- gp_fit(cbind(log(Ozone), Temp) ~ Wind, airquality[1:61, ])
#' gp_parameters(both)$noise
#' predict(both, data.frame(Wind = 10))
#' @name gp_models
NULL

# Each effect of the formula, as its `groups` and any `slope`, which are expressions.
read_effects <- function(random) {
  by_term <- function(terms) {
    lapply(seq_along(attr(terms, "term.labels")), function(k) {
      variables_of(terms)[attr(terms, "factors")[, k] > 0]
    })
  }
  side <- function(expression) terms_of(stats::as.formula(call("~", expression), baseenv()), NULL)
  effects <- lapply(by_term(side(random[[2]])), function(variables) {
    bar <- variables[[1]]
    if (!any(vapply(variables, is_bar, NA))) {
      return(list(list(groups = variables)))
    }
    left <- if (length(variables) == 1) side(bar[[2]])
    if (is.null(left) || any(attr(left, "order") > 1)) {
      bad_argument("`random` has an interaction outside a group. Make it a column of the data.")
    }
    slopes <- c(if (attr(left, "intercept") == 1) list(NULL), unlist(by_term(left)))
    if (length(slopes) > 1 && identical(bar[[1]], quote(`|`))) {
      bad_argument(
        "`random` has ", backquote(deparse1(bar)), ", but correlations between effects are not ",
        "estimated. Write `||` for independent ones, or `0 +` for a slope alone."
      )
    }
    unlist(recursive = FALSE, lapply(by_term(side(bar[[3]])), function(groups) {
      lapply(slopes, function(slope) list(groups = groups, slope = slope))
    }))
  })
  unlist(effects, recursive = FALSE)
}

# The formula's `inputs`, and after those one for each group and each slope. The `effects` name
# them by number.
with_random_inputs <- function(inputs, random, smooths) {
  effects <- c(if (!is.null(random)) read_effects(random), smooths)
  if (length(effects) == 0) {
    return(list(inputs = inputs))
  }
  groups <- unique(unlist(lapply(effects, `[[`, "groups")))
  slopes <- unique(unlist(lapply(effects, `[[`, "slope")))
  effects <- lapply(effects, function(effect) {
    group <- paste(vapply(effect$groups, deparse1, ""), collapse = ":")
    label <- if (!is.null(effect$slope)) deparse1(effect$slope)
    c(effect["is_smooth"][is_smooth(effect)], list(
      name = effect$name %||% paste(c(group, label), collapse = "."), group = group,
      label = label %||% "(Intercept)",
      groups = length(inputs) + positions_among(effect$groups, groups),
      slope = if (!is.null(label)) {
        length(inputs) + length(groups) + positions_among(list(effect$slope), slopes)
      }
    ))
  })
  list(inputs = c(inputs, groups, slopes), visible = length(inputs), effects = unique(effects))
}

# A recipe's `groups` has the levels of each input that may meet new ones. Those that are `tabled`
# have all that their tables do, and may meet no others.
with_random_groups <- function(recipe, parts, frame) {
  keys_of <- function(values) group_keys(sort(unique(values), na.last = TRUE))
  are_numbers <- function(input) {
    values <- frame[[recipe$inputs[[input]]]]
    is.atomic(values) && NCOL(values) == 1 && !is_categorical(values)
  }
  identifiers <- Filter(are_numbers, parts$identifiers)
  tabled <- intersect(which(lengths(parts$tabled) > 0), parts$identifiers)
  if (is.null(parts$effects) && length(c(identifiers, tabled)) == 0) {
    return(recipe)
  }
  if (!is.null(parts$effects)) recipe[c("visible", "effects")] <- parts[c("visible", "effects")]
  recipe$groups <- vector("list", length(recipe$inputs))
  recipe$groups[identifiers] <- lapply(unname(frame[recipe$inputs[identifiers]]), keys_of)
  for (input in tabled) {
    values <- frame[[recipe$inputs[[input]]]]
    recipe$groups[[input]] <- with_table_order(keys_of(values), parts$tabled[[input]])
    recipe$tabled <- tabled
  }
  for (effect in parts$effects) {
    for (input in c(effect$groups, effect$slope)) {
      values <- frame[[recipe$inputs[[input]]]]
      if (!is_smooth(effect)) {
        check_effect_column(values, parts$inputs[[input]], input %in% effect$slope)
      }
      if (!input %in% effect$slope) recipe$groups[[input]] <- keys_of(values)
    }
  }
  with_only_closed_levels(recipe)
}

check_effect_column <- function(values, term, is_slope) {
  if (NCOL(values) > 1 || is.list(values) || (is_slope && is_categorical(values))) {
    bad_argument(
      "in `random`, ", backquote(deparse1(term)), " must be one column",
      if (is_slope) " of numbers", "."
    )
  }
}

# A factor that only cov_group() sees can meet new levels too.
with_open_groups <- function(recipe, plan, inputs) {
  seen <- split(inputs$term[plan$column], entry_trait(plan, "name") == "group")
  levels <- input_levels(recipe)
  for (input in intersect(setdiff(seen$`TRUE`, seen$`FALSE`), which(lengths(levels) > 0))) {
    recipe$groups <- recipe$groups %||% vector("list", length(levels))
    recipe$groups[[input]] <- levels[[input]]
  }
  if (is.null(recipe$groups)) recipe else with_only_closed_levels(recipe)
}

with_only_closed_levels <- function(recipe) {
  reader <- new_reader(recipe)
  closed <- c(recipe$inputs[lengths(recipe$groups) == 0], reader$in_trend, reader$in_dispersion)
  recipe$levels <- recipe$levels[names(recipe$levels) %in% reader$names[closed]]
  recipe
}

# Text that is the same for equal values, whether they are integers or doubles.
group_keys <- function(values) {
  if (!is.numeric(values) && !inherits(values, c("POSIXt", "difftime"))) {
    return(as.character(values))
  }
  replace(sprintf("%.16g", as.double(values) + 0), is.na(values), NA)
}

# For each input that is a group, a factor whose new levels come last.
grouped <- function(recipe, values) {
  if (!is.null(recipe$groups)) {
    Map(function(levels, k, is_tabled) {
      if (!is.null(levels)) {
        keys <- group_keys(values[[k]])
        if (is_tabled) keys <- levels[rows_in_table(keys, levels)]
        levels <- union(levels, keys[!is.na(keys)])
        structure(match(keys, levels), levels = levels, class = "factor")
      }
    }, recipe$groups, recipe$inputs, seq_along(recipe$inputs) %in% recipe$tabled)
  }
}

# The code 0 is no level at all.
without_effects <- function(design, inputs) {
  columns <- which(
    inputs$term %in% unlist(lapply(Filter(Negate(is_smooth), inputs$effects), `[[`, "groups"))
  )
  design$points[, columns] <- 0
  if (!is.null(design$blocks)) design$blocks <- lapply(design$blocks, without_effects, inputs)
  design
}

#' @rdname gp_models
#' @exportS3Method nlme::ranef
ranef.gp_fit <- function(object, ...) { # nolint: object_name.
  check_no_dots(...)
  fit <- open_fit(object)
  effects <- Filter(Negate(is_smooth), fit$model$inputs$effects)
  if (length(effects) == 0) bad_argument("the fit has no `random` effects.")
  groups <- vapply(effects, `[[`, "", "group")
  lapply(split(effects, factor(groups, unique(groups))), function(effects) {
    found <- lapply(effects, effect_moments, fit)
    table <- function(field) as.data.frame(do.call(cbind, lapply(found, `[[`, field)))
    structure(table("mean"), sd = sqrt(table("variance")))
  })
}

# Each level's effect is that part's prediction at a row of the level, with a slope's input at 1.
effect_moments <- function(effect, fit) {
  inputs <- fit$model$inputs
  design <- training_design(fit)
  columns <- match(effect$groups, inputs$term)
  codes <- lapply(columns, function(k) design$points[, k])
  rows <- do.call(order, codes)
  rows <- rows[!duplicated(do.call(paste, codes)[rows])]
  design <- design_rows(design, rows)
  design$points[, match(effect$slope, inputs$term)] <- 1
  labels <- Map(function(levels, codes) levels[codes[rows]], inputs$level_names[columns], codes)
  part <- additive_parts(fit$plan$whole)[paste0("random.", effect$name)]
  responses <- responses_of(fit$model)
  names <- list(
    do.call(paste, c(labels, sep = ":")),
    if (is.null(responses)) effect$label else paste0(responses, ":", effect$label)
  )
  moments <- part_moments(fit, every_cell(fit, design)$points, part, TRUE)[[1]]
  lapply(moments, matrix, length(rows), dimnames = names)
}

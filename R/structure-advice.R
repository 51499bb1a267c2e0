# What a model that is too large for memory could change, so as to have a structure that is not.

# Each takes a problem's `covariance`, `inputs` and `setting`. It gives them changed, with the
# `advice` that says how; or NULL if it does not apply.
smaller_models <- list(
  family = function(covariance, inputs, setting) {
    plan <- plan_covariance(covariance, inputs)
    is_other <- is.na(matern_powers(plan)) & leaf_trait(plan, "scale") == "distance"
    other <- which(is_other[seq_along(covariance$leaves)])
    families <- unique(leaf_trait(plan, "name")[other])
    for (k in other) covariance$leaves[[k]][c("family", "shape")] <- list("matern52", NULL)
    advice <- paste0("cov_matern52() in place of ", toString(paste0("cov_", families, "()")))
    if (length(other) > 0) list(covariance = covariance, advice = advice)
  },
  noise = function(covariance, inputs, setting) {
    advice <- "no `weights`, `known_sd` or `dispersion`"
    if (!setting$is_for_family) list(setting = replace(setting, "is_even", TRUE), advice = advice)
  }
)

# One covariance of all the inputs, as a product in which the input `term` has a factor of its own.
split_model <- function(covariance, inputs, term) {
  leaf <- covariance$leaves[[1]]
  terms <- select_inputs(leaf, inputs)
  if (length(covariance$leaves) > 1 || length(terms) < 2 || !term %in% terms) {
    return(NULL)
  }
  is_factor <- any(inputs$levels[inputs$term == term] > 0)
  own <- if (is_factor) cov_group(columns = term) else cov_matern52(columns = term)
  label <- if (is.null(inputs$labels)) term else encodeString(inputs$labels[[term]], quote = "\"")
  list(
    covariance = cov_matern52(columns = setdiff(terms, term)) * own,
    advice = paste0(
      "a covariance of the other inputs times ", if (is_factor) "cov_group" else "cov_matern52",
      "(columns = ", label, ")"
    )
  )
}

without_part <- function(plan, leaves) {
  names <- leaf_names(plan$whole)[leaves]
  list(
    plan = sub_plan(plan, setdiff(seq_along(plan$entries), leaves)),
    advice = paste(
      "no part", backquote(paste(names[!leaf_flag(plan, "is_helper")[leaves]], collapse = ":"))
    )
  )
}

most_advised_inputs <- 6

# A sentence, or NULL if no small change would do.
structure_advice <- function(solver) {
  plan <- solver$plan
  if (is.null(plan) || solver$settings$method != "exact") {
    return(NULL)
  }
  setting <- structure_setting(solver)
  inputs <- solver$inputs
  parts <- Filter(function(own) !any(leaf_flag(plan, "is_noise")[own]), summands_of(plan))
  changes <- c(
    lapply(smaller_models, function(change) change(plan$covariance, inputs, setting)),
    lapply(
      seq_len(min(inputs$visible %||% max(inputs$term), most_advised_inputs)), split_model,
      covariance = plan$covariance, inputs = inputs
    ),
    lapply(if (length(parts) > 1) rev(parts), without_part, plan = plan)
  )
  for (change in Filter(length, changes)) {
    changed <- if (!is.null(change$covariance)) plan_covariance(change$covariance, inputs)
    found <- cheapest_blueprint(
      solver$points, changed %||% change$plan %||% plan, change$setting %||% setting
    )
    if (found$cost[["whole"]] < too_large_cost) {
      return(paste0(
        "With ", change$advice, ", it would be exact and fit, as ", structure_label(found), ". "
      ))
    }
  }
}

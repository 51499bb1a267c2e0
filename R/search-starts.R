# Where a search starts: the user's starts, or spread-out ones.

# The number of starts, or a list of them.
read_starts <- function(starts) {
  if (is.numeric(starts) && length(starts) == 1 && is.null(names(starts))) {
    return(check_count(starts, "starts", 1e4))
  }
  if (is.data.frame(starts)) starts[] <- lapply(starts, flat_numbers, "starts")
  if (is.matrix(starts) || is.data.frame(starts)) starts <- asplit(as.matrix(starts), 1)
  if (!is.list(starts) || "covariance" %in% names(starts) || is_named_numbers(starts)) {
    starts <- list(starts)
  }
  if (length(starts) == 0) bad_argument("`starts` is empty.")
  unname(starts)
}

# A search space for each start.
starting_spaces <- function(space, starts, model) {
  if (!is.list(starts)) {
    return(lapply(seq_len(starts) - 1, spread_start, space))
  }
  lapply(starts, given_start, space, model)
}

is_named_numbers <- function(x) {
  !is.null(names(x)) && all(vapply(x, function(v) is.numeric(v) && is.null(names(v)), NA))
}

given_start <- function(start, space, model) {
  values <- start_values(start, space, model)
  space$automatic <- space$automatic & is.na(values)
  with_start(space, ifelse(is.na(values), space$value, values))
}

# One for each parameter, or NA.
start_values <- function(start, space, model) {
  if (is.list(start) && "covariance" %in% names(start)) {
    own <- plan_covariance(start[["covariance"]], model$inputs)$parameters
    others <- start[setdiff(names(start), c("covariance", "beta"))]
    others <- flat_numbers(Map(named_values, others, names(others)), "starts")
    start <- c(
      stats::setNames(own$value, own$name)[own$leaf <= length(start$covariance$leaves)], others
    )
    is_positive <- names(start) %in% space$name[space$scale == "log"]
    start <- start[!is.na(start) & !(is_positive & start == 0)]
  }
  # The trend needs no start, so coef(fit) will do as one.
  start <- flat_numbers(start, "starts")
  if (!is.null(names(start))) {
    start <- start[names(start) %in% space$name | !startsWith(names(start), "trend.")]
  }
  given_values(space, start, "starts")
}

# An element of gp_parameters(), as its parameters are named after the element's own name.
named_values <- function(value, name) {
  if (is.matrix(value)) {
    return(coef(cov_levels(value = value)))
  }
  if (length(value) == 1 && !name %in% c("random", "dispersion", "zero")) unname(value) else value
}

# Point `index` of a sequence that fills the unit cube evenly, with no random numbers: Roberts'
# generalised golden ratio.
even_point <- function(index, dimensions) {
  root <- 2
  for (step in 1:50) root <- (1 + root)^(1 / (dimensions + 1))
  (0.5 + index * root^-seq_len(dimensions)) %% 1
}

# Start 0 is the space's own. Length scales also move together, or in many dimensions their moves
# would cancel.
spread_start <- function(index, space) {
  if (index == 0) {
    return(space)
  }
  moves <- 2 * even_point(index, length(space$value) + 1) - 1
  reach <- ifelse(space$scale == "log", log(space$reach), space$reach)
  step <- reach * moves[-1] + kind_trait(space$kind, "is_length") * log(10) * moves[[1]]
  exact_start(space, moved_by(space$value, space$scale, step * space$free))
}

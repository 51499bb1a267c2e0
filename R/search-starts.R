# Where a search starts: the user's starts, or spread-out ones.

# A search space for each start.
starting_spaces <- function(space, starts, model) {
  if (is.numeric(starts) && length(starts) == 1 && is.null(names(starts))) {
    return(lapply(seq_len(check_count(starts, "starts", 1e4)) - 1, spread_start, space))
  }
  if (is.data.frame(starts)) starts[] <- lapply(starts, flat_numbers, "starts")
  if (is.matrix(starts) || is.data.frame(starts)) starts <- asplit(as.matrix(starts), 1)
  if (!is.list(starts) || !is.null(starts[["covariance"]]) || is_named_numbers(starts)) {
    starts <- list(starts)
  }
  if (length(starts) == 0) bad_argument("`starts` is empty.")
  lapply(unname(starts), given_start, space, model)
}

is_named_numbers <- function(x) {
  !is.null(names(x)) && all(vapply(x, function(v) is.numeric(v) && is.null(names(v)), NA))
}

given_start <- function(start, space, model) {
  if (is.list(start) && inherits(start[["covariance"]], "gp_covariance")) {
    own <- plan_covariance(start$covariance, model$inputs)$parameters
    others <- lapply(start[setdiff(names(start), c("covariance", "beta"))], drop_lone_name)
    others <- flat_numbers(others, "starts")
    start <- c(stats::setNames(own$value, own$name), others)
    is_positive <- names(start) %in% space$name[space$scale == "log"]
    start <- start[!is.na(start) & !(is_positive & start == 0)]
  }
  # The trend needs no start, so coef(fit) will do as one.
  start <- flat_numbers(start, "starts")
  if (!is.null(names(start))) start <- start[!names(start) %in% trend_names(model)]
  values <- given_values(space, start, "starts")
  space$automatic <- space$automatic & is.na(values)
  with_start(space, ifelse(is.na(values), space$value, values))
}

drop_lone_name <- function(value) if (length(value) == 1) unname(value) else value

# Point `index` of a sequence that fills the unit cube evenly, with no random numbers.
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
  step <- reach * moves[-1] + (space$kind == "lengthscale") * log(10) * moves[[1]]
  exact_start(space, moved_by(space$value, space$scale, step * space$free))
}

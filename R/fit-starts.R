# Where a search starts: the user's starts, spread-out ones, and fits to a subset of the rows.

# A search space for each start.
starting_spaces <- function(space, starts, model) {
  if (is.numeric(starts) && length(starts) == 1 && is.null(names(starts))) {
    return(lapply(seq_len(check_count(starts, "starts", 1e4)) - 1, spread_start, space))
  }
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

with_start <- function(space, values) {
  space$value[space$free] <- pmin(pmax(values, space$lower), space$upper)[space$free]
  space
}

# A start that start_search() leaves where it is.
exact_start <- function(space, values) {
  space$automatic[] <- FALSE
  with_start(space, values)
}

given_start <- function(start, space, model) {
  if (is.list(start) && inherits(start[["covariance"]], "gp_covariance")) {
    own <- plan_covariance(start$covariance, model$inputs)$parameters
    start <- c(stats::setNames(own$value, own$name), noise_sd = unname(start$noise_sd))
    start <- start[!is.na(start) & start != 0]
  }
  # The trend needs no start, so coef(fit) will do as one.
  start <- unlist(start)
  if (!is.null(names(start))) start <- start[!names(start) %in% trend_names(model)]
  if (length(start) > 0) check_positive(start, "starts", NULL)
  values <- given_bounds(space, start, "starts")
  space$automatic <- space$automatic & is.na(values)
  with_start(space, ifelse(is.na(values), space$value, values))
}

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
  reach <- c(sigma = 3, lengthscale = 3, noise_sd = 10, nu = 2, alpha = 3, period = 1)[space$kind]
  together <- ifelse(space$kind == "lengthscale", 10^moves[[1]], 1)
  exact_start(space, space$value * unname(reach)^moves[-1] * together)
}

# An evenly spread quarter of the rows, or NULL if there are too few to gain by that.
subset_model <- function(model, space) {
  size <- nrow(model$points)
  wanted <- max(size %/% 4, 500, 40 * sum(space$free), 4 * ncol(model$trend))
  if (3 * wanted > size || is.matrix(model$settings$neighbours)) {
    return(NULL)
  }
  rows <- sort(order((seq_len(size) * (sqrt(5) - 1) / 2) %% 1)[seq_len(wanted)])
  trend <- model$trend[rows, , drop = FALSE]
  # A rare level may be missing from these rows.
  pivoted <- qr(trend, tol = 1e-9)
  trend <- trend[, pivoted$pivot[seq_len(pivoted$rank)], drop = FALSE]
  new_model(
    model$points[rows, , drop = FALSE], model$y[rows], trend, rep_len(model$known_sd, size)[rows],
    model$reml, c(model$settings, list(cluster = model$cluster)), model$inputs
  )
}

# What a subset tells of the whole: the `spaces` to start from, and the likelihood's `curvature`.
learn_from_subset <- function(part, plan, spaces, run, growth) {
  on.exit(release_model(part))
  space <- spaces[[1]]
  curvature_at <- function(theta) {
    with_jitter(part, plan, theta, function() log_curvature(part, plan, theta, space$free))
  }
  if (!any(space$automatic)) {
    if (length(spaces) > 1) {
      return(list(spaces = spaces))
    }
    claim_engine(part)
    return(list(spaces = spaces, curvature = growth * curvature_at(space$value)))
  }
  theta <- find_optimum(part, plan, spaces, run)$theta
  curvature <- curvature_at(theta)
  # What the subset cannot see drifts to where the gradient vanishes, and would never come back.
  adrift <- replace(space$free, space$free, !diag(curvature) > 0.2)
  nearer <- pmin(pmax(theta, space$value / 20), space$value * 20)
  if (any(adrift & nearer != theta)) {
    theta[adrift] <- nearer[adrift]
    curvature <- curvature_at(theta)
  }
  list(spaces = list(exact_start(space, theta)), curvature = growth * curvature)
}

# A delta fit's predictions and draws: the product of two independent parts.

# nolint start: object_name.

#' @rdname gp_delta
#' @export
predict.gp_delta_fit <- function(object, newdata = NULL, se.fit = FALSE, interval = "none",
                                 level = 0.95, type = "response", ..., part = NULL, weights = NULL,
                                 random = TRUE, parameters = "uncertain", coordinates = NULL) {
  check_no_dots(...)
  parts <- parts_of(object)
  presence <- parts$presence
  if (is_raster(newdata)) {
    return(predicted_raster(presence, newdata, coordinates, match.call(), parent.frame(), object))
  }
  interval <- check_choice(interval, "interval", c("none", "confidence", "prediction"))
  is_known <- check_choice(parameters, "parameters", c("uncertain", "known")) == "known"
  by_row <- list(known_sd = NULL, weights = substitute(weights))
  rows <- newdata %||% presence$data
  every_row <- function(values) stats::napredict(if (is.null(newdata)) presence$na.action, values)
  if (!is.null(part)) {
    found <- predicted(
      gp_part(object, part), rows, se.fit, interval, level, type, by_row, parent.frame(), random,
      400,
      if (!is_known) parameter_spread
    )
    by_rows <- intersect(names(found), c("fit", "se.fit", "lwr", "upr"))
    return(
      if (is.list(found)) {
        replace(found, by_rows, lapply(found[by_rows], every_row))
      } else {
        every_row(found)
      }
    )
  }
  if (!check_choice(type, "type", c("response", "terms", "link", "median", "mean")) %in%
    c("response", "mean")) {
    bad_argument("type = \"", type, "\" needs a `part`.")
  }
  tails <- (1 + c(lwr = -1, upr = 1) * check_level(level)) / 2
  rows <- with_stand_ins(presence, rows, random, interval == "prediction")
  designs <- lapply(parts, design_for, rows, random = random)
  if (interval == "prediction") {
    designs$positive <- with_new_noise(
      parts$positive, designs$positive, rows, by_row, parent.frame()
    )
  }
  complete <- is_complete(designs$presence) & is_complete(designs$positive)
  result <- product_answers(
    parts, lapply(designs, design_rows, complete), interval, tails, is_known
  )
  if (!check_flag(se.fit, "se.fit") && interval == "none") result$se.fit <- NULL
  result <- lapply(
    result, function(values) every_row(with_gaps(values, complete, designs$presence$rows))
  )
  in_shapes_of_lm(result, se.fit, FALSE, sigma.gp_fit(parts$positive))
}

#' @export
simulate.gp_delta_fit <- function(object, nsim = 1, seed = NULL, newdata = NULL, ...,
                                  type = "response") {
  check_choice(type, "type", "response")
  parts <- parts_of(object)
  stream <- start_stream(seed)
  on.exit(stream$restore())
  call <- match.call()
  call[[1]] <- simulate.gp_fit
  call[c("nsim", "seed", "newdata")] <- list(nsim, NULL, newdata %||% parts$presence$data)
  frame <- parent.frame()
  # Whatever a row's weight, it is present or absent once.
  draws <- as.matrix(eval(replace(call, c("object", "weights"), list(parts$presence, 1)), frame)) *
    as.matrix(eval(replace(call, "object", list(parts$positive)), frame))
  structure(
    draws_table(stats::napredict(if (is.null(newdata)) parts$presence$na.action, draws)),
    seed = stream$seed
  )
}

# nolint end

product_answers <- function(parts, cells, interval, tails, is_known) {
  own <- Map(
    answer_at, parts, cells, "response", list(c("variance", if (interval != "none") "quantiles")),
    FALSE
  )
  factors <- lapply(own, function(part) list(mean = part$fit, variance = part$fit_variance))
  moments <- product_moments(factors$presence, factors$positive)
  mean <- moments$mean
  result <- list(fit = mean, se.fit = sqrt(moments$variance))
  if (interval == "none") {
    return(result)
  }
  marginals <- if (is_known || length(mean) == 0) {
    lapply(own, `[[`, "marginals")
  } else {
    Map(uncertain_marginals, parts, cells)
  }
  law <- response_law(parts$positive)
  if (interval == "confidence") {
    limits <- product_quantiles(marginals, law$link, tails)
    return(c(result, list(lwr = limits[1, ], upr = limits[2, ])))
  }
  amounts <- c(marginals$positive, list(row_sizes = law$row_sizes(cells$positive)))
  c(result, lapply(tails, function(p) {
    chances <- 1 - (1 - p) / own$presence$fit
    rows <- which(chances > 0)
    replace(0 * mean, rows, law$quantile(chances[rows], marginal_rows(amounts, rows)))
  }))
}

# The `mean` and `variance` of a product, from those of its two independent factors.
product_moments <- function(a, b) {
  list(
    mean = a$mean * b$mean, variance = a$variance * b$mean^2 + (a$variance + a$mean^2) * b$variance
  )
}

# Those of the linear predictor, with the uncertainty of the parameters in their knots.
uncertain_marginals <- function(fit, cells) {
  answer <- function(fit) answer_at(fit, cells, "link", c("variance", "quantiles"), FALSE)
  own <- answer(fit)
  spread <- parameter_spread(fit, 1)
  if (is.null(spread)) {
    return(own$marginals)
  }
  mixture <- answers_over(fit, spread, answer, own)
  scores <- c(-5, -3:3, 5)
  quantiles <- do.call(
    cbind, lapply(stats::pnorm(scores), mixed_limit, mixture$parts, mixture$shares)
  )
  lines <- apply(
    diag(length(scores)), 1, function(unit) stats::approx(scores, unit, knot_scores, rule = 2)$y
  )
  list(
    mean = own$fit, variance = 1 + 0 * own$fit, shape = seq_along(own$fit),
    knots = tcrossprod(quantiles - own$fit, lines)
  )
}

# A column for each row.
product_quantiles <- function(marginals, link, tails) {
  scores <- lapply(fibonacci_lattice, stats::qnorm)
  vapply(seq_along(marginals$presence$mean), FUN.VALUE = tails, function(row) {
    eta <- Map(
      function(own, scores) marginal_quantiles(marginal_rows(own, row), scores), marginals, scores
    )
    stats::quantile(stats::plogis(eta$presence) * link$from(eta$positive), tails, type = 5)
  })
}

# What a posterior sample says of the response.

most_predicted_draws <- 200
most_loo_draws <- 1000

fit_of_draws <- function(draws) {
  open_fit(
    open_draws(draws)$fit %||% bad_argument("these draws are of an objective, not of a fit.")
  )
}

# Theta for each of `count` draws that are spread through the sample.
drawn_thetas <- function(draws, fit, count) {
  rows <- round(seq(1, nrow(draws$values), length.out = count))
  free <- which(fit$space$free)
  lapply(rows, function(row) replace(fit$theta, free, draws$values[row, seq_along(free)]))
}

# nolint start: object_name.

#' @rdname gp_sample
#' @export
predict.gp_draws <- function(object, newdata = NULL, se.fit = FALSE, interval = "none",
                             level = 0.95, type = "response", ..., known_sd = NULL, weights = NULL,
                             random = TRUE, coordinates = NULL) {
  check_no_dots(...)
  fit <- fit_of_draws(object)
  if (is_raster(newdata)) {
    return(predicted_raster(fit, newdata, coordinates, match.call(), parent.frame(), object))
  }
  thetas <- drawn_thetas(object, fit, min(nrow(object$values), most_predicted_draws))
  by_row <- list(known_sd = substitute(known_sd), weights = substitute(weights))
  predicted(
    fit, newdata, se.fit, interval, level, type, by_row, parent.frame(), random, 400,
    function(...) list(thetas = thetas, shares = rep(1 / length(thetas), length(thetas))), TRUE
  )
}

#' @rdname gp_sample
#' @export
fitted.gp_draws <- function(object, ...) {
  check_no_dots(...)
  predict.gp_draws(object)
}

#' @rdname gp_sample
#' @export
simulate.gp_draws <- function(object, nsim = 1, seed = NULL, newdata = NULL, ...) {
  fit <- fit_of_draws(object)
  nsim <- check_count(nsim, "nsim")
  stream <- start_stream(seed)
  on.exit(stream$restore())
  object$values <- take_rows(object$values, sample.int(nrow(object$values), nsim, TRUE))
  # The further arguments are looked up in `newdata`, and then where they were written.
  call <- match.call()
  call[c("nsim", "seed", "newdata")] <- list(1, NULL, newdata)
  call[[1]] <- simulate.gp_fit
  frame <- parent.frame()
  tables <- over_parameters(fit, drawn_thetas(object, fit, nsim), function(own) {
    eval(replace(call, "object", list(own)), frame)
  })
  table <- tables[[1]]
  for (k in seq_len(nsim)) table[[paste0("sim_", k)]] <- tables[[k]][[1]]
  structure(table, seed = stream$seed)
}

#' @exportS3Method loo::loo
loo.gp_draws <- function(x, ...) {
  fit <- fit_of_draws(x)
  thetas <- drawn_thetas(x, fit, min(nrow(x$values), most_loo_draws))
  logs <- do.call(rbind, over_parameters(fit, thetas, function(own) {
    law <- response_law(own)
    pmax.int(law$log_score(law$left_out()), -700)
  }))
  logs <- logs[, rows_that_count(fit$model), drop = FALSE]
  if (anyNA(logs)) bad_argument("a row alone fixes part of the trend, so it cannot be left out.")
  loo::loo(logs, r_eff = rep(min(min(x$ess) / nrow(logs), 1), ncol(logs)), ...)
}

# nolint end

# Several Gaussian responses. Their noise is a part of the covariance (R/cov-added.R), so noise_sd
# is held at 0. A cell's `row_size` is the variance of its response's noise.

# nolint start: object_name, object_length.

# A Gaussian response with several columns is several responses. `call` is the formula's left side.
observation_for_response <- function(observation, response, call) {
  count <- NCOL(response)
  if (!inherits(observation, "gp_gaussian") || count < 2) {
    return(observation)
  }
  if (count > most_level_rank) {
    bad_argument("there can be at most ", most_level_rank, " responses, but there are ", count, ".")
  }
  is_bound <- is.call(call) && identical(call[[1]], quote(cbind)) && length(call) == count + 1
  names <- colnames(response) %||% character(count)
  spelt <- if (is_bound) vapply(as.list(call)[-1], deparse1, "") else paste0("Y", seq_len(count))
  names <- make.unique(ifelse(nzchar(names), names, spelt))
  structure(list(responses = unname(names)), class = c("gp_multiple", "gp_gaussian"))
}

#' @export
read_response.gp_multiple <- function(observation, response, label, rows, source) {
  count <- length(observation$responses)
  if (NCOL(response) != count) {
    bad_argument(
      backquote(label), " has ", NCOL(response), " columns, but the fit has ", count, "."
    )
  }
  columns <- lapply(seq_len(count), function(k) as_observations(response[, k], label, length(rows)))
  list(
    y = matrix(unlist(columns), length(rows), count, dimnames = list(NULL, observation$responses))
  )
}

#' @export
observed_rows.gp_multiple <- function(observation, design) {
  given <- c(
    known_sd = any(design$known_sd > 0), weights = any(design$weights != 1),
    dispersion = !is.null(design$dispersion)
  )
  for (name in names(which(given))) bad_argument("`", name, "` is for one response, not several.")
  list(y = design$y - design$offset)
}

#' @export
observation_parameters.gp_multiple <- function(model, given) {
  if (!is.null(given$noise_sd)) {
    bad_argument(
      "several responses have a matrix `noise` in place of `noise_sd`. Give its values in `starts`."
    )
  }
  observation_parameters.gp_gaussian(model, replace(given, "noise_sd", 0))
}

#' @export
observation_values.gp_multiple <- function(model, values) list()

#' @export
rows_are_sound.gp_multiple <- function(model) {
  names <- model$inputs$level_names[[ncol(model$points) - 1]]
  is.null(model$by_row) && identical(responses_of(model), names)
}

#' @export
response_law.gp_multiple <- function(fit) {
  values <- added_values(fit$plan, fit$theta)
  fitted <- function() {
    design <- training_design(fit)
    means <- predictor_moments(fit, every_cell(fit, design), FALSE)$mean
    by_response(fit, means, is_complete(design), row.names(fit$data))
  }
  printed <- function(x, digits) utils::capture.output(print(x, digits = digits))
  utils::modifyList(NextMethod(), list(
    scale = sqrt(diag(values$noise)),
    lines = function(digits) {
      c(
        "Between responses:", printed(values$between, digits), "\nNoise:",
        printed(values$noise, digits)
      )
    },
    row_sizes = function(design) unname(diag(values$noise))[response_codes(design$points)],
    draws = function(row_sizes, eta) {
      root <- level_root(leaf_named(fit, "noise"))
      for (k in seq_len(ncol(eta))) {
        eta[, k] <- eta[, k] + tcrossprod(matrix(stats::rnorm(nrow(eta)), ncol = ncol(root)), root)
      }
      eta
    },
    fitted = fitted, residuals = function(type) by_data_row(fit, observed(fit)) - fitted()
  ))
}

# nolint end

leaf_named <- function(fit, name) {
  whole <- with_values(fit$plan$whole, fit$plan$parameters, covariance_part(fit$plan, fit$theta))
  whole$leaves[[match(name, leaf_names(whole))]]
}

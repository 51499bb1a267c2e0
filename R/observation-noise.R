# Noise that differs from row to row: its standard deviation is noise_sd * exp(dispersion terms) /
# sqrt(weights). `own` is noise_sd and then the terms' coefficients, and `rows` has any `weights`
# and `dispersion`.

has_varying_noise <- function(rows) !is.null(rows$dispersion) || any(rows$weights != 1)

dispersion_terms <- function(own, rows) {
  terms <- rows$dispersion
  if (is.null(terms)) 0 else drop(terms %*% utils::tail(own, ncol(terms)))
}

dispersion_factors <- function(own, rows) exp(2 * dispersion_terms(own, rows))

# A term far from zero is made up for by a noise_sd whose square alone might overflow.
noise_variances <- function(own, rows) {
  exp(2 * (log(own[[1]]) + dispersion_terms(own, rows))) / (rows$weights %||% 1)
}

# The derivative of each row's variance by each of `own`.
noise_slopes <- function(own, rows) {
  if (!has_varying_noise(rows) || own[[1]] == 0) {
    return(if (has_varying_noise(rows)) cbind(0 * rows$weights) else 2 * own[[1]])
  }
  variances <- replace(noise_variances(own, rows), which(rows$weights == 0), 0)
  2 * variances * cbind(rep(1 / own[[1]], length(variances)), rows$dispersion)
}

# From the parameter noise_sd of rows that are all alike, to all of `own`.
with_varying_noise <- function(noise, rows) {
  if (any(rows$weights > 0)) {
    typical <- sqrt(stats::median(rows$weights[rows$weights > 0]))
    noise[c("start", "lower", "upper")] <- lapply(noise[c("start", "lower", "upper")], `*`, typical)
  }
  terms <- rows$dispersion
  if (is.null(terms)) {
    return(noise)
  }
  if (!noise$free) bad_argument("`dispersion` needs a `noise_sd` above 0.")
  coefficients <- term_coefficients(terms, "dispersion")
  # noise_sd is the noise where every term is zero, which may be far from any row.
  widening <- exp(min(5 * sum(abs(colMeans(terms)) * coefficients$step), 250))
  noise[c("lower", "upper")] <- list(noise$lower / widening, noise$upper * widening)
  Map(c, noise, coefficients)
}

term_coefficients <- function(terms, kind) {
  spreads <- pmax(apply(terms, 2, function(term) root_mean_square(term - mean(term))), 1e-100)
  own_parameter(
    paste0(kind, ".", colnames(terms)), NULL, 0, -10 / spreads, 10 / spreads, kind, 1 / spreads,
    "identity"
  )
}

dispersion_values <- function(model, own) {
  terms <- model$by_row$dispersion
  if (!is.null(terms)) list(dispersion = stats::setNames(own[-1], colnames(terms)))
}

dispersion_lines <- function(model, own, digits) {
  found <- observation_values(model, own)
  values <- found[["dispersion"]] %||% found[["zero"]]
  if (length(values) > 0) {
    text <- paste(names(values), "=", vapply(values, format, "", digits = digits))
    strwrap(
      paste(
        if (is.null(found[["zero"]])) "Its logarithm's slopes:" else "Slopes of `zero`:",
        toString(text)
      ), exdent = 2
    )
  }
}

# One input, under a sum of `terms`. Each is a Matern covariance of smoothness 1/2, 3/2 or 5/2, a
# periodic one, or their product. src/structure/series.h has the method.

# nolint start: object_name, object_length.

# By smoothness less a half: the polynomial's coefficients, as in src/structure/state_space.h.
matern_polynomials <- rbind(c(1, NA, NA), c(1, 1, NA), c(1, 1, 2 / 3))

# Each state costs memory and time for its square.
most_states <- 256

# NA for a covariance that has none.
matern_powers <- function(plan) {
  vapply(plan$whole$leaves, FUN.VALUE = 0, function(leaf) {
    nu <- if (leaf$family == "matern" && "nu" %in% leaf$fixed) leaf$shape[[1]]
    nu <- nu %||% c(exponential = 0.5, matern32 = 1.5, matern52 = 2.5)[leaf$family]
    match(nu, c(0.5, 1.5, 2.5))
  })
}

#' @include structure.R
structure_finders$series <- function(points, plan, setting) {
  varying <- which(!leaf_flag(plan, "is_constant"))
  column <- columns_of(plan, varying)
  if (length(column) != 1 || any(entry_levels(plan)[plan$column == column] > 0)) {
    return(list())
  }
  powers <- matern_powers(plan)
  is_periodic <- leaf_trait(plan, "name") == "periodic"
  terms <- lapply(multiplied_out(plan), function(leaves) {
    list(
      leaves = leaves, matern = leaves[!is.na(powers[leaves])],
      periodic = leaves[is_periodic[leaves]]
    )
  })
  has_form <- function(term) length(term$matern) <= 1 && length(term$periodic) <= 1
  is_known <- (is_periodic | !is.na(powers))[varying]
  if (length(terms) == 0 || !all(is_known, vapply(terms, has_form, NA))) {
    return(list())
  }
  # A periodic length scale of 1 takes 16 harmonics.
  states <- sum(vapply(terms, function(term) {
    max(powers[term$matern], 1) * if (length(term$periodic) > 0) 31 else 1
  }, 0))
  cost <- nrow(points) * c(whole = 1e-8 * (4 + states^2), column = 5e-9 * (4 + states))
  label <- paste0("a series", input_label(" in ", setting, column))
  found <- blueprint(
    "gp_series_node", points, plan, setting, cost, label,
    column = column, terms = terms, powers = powers
  )
  list(if (any(is_periodic | leaf_trait(plan, "name") == "matern")) or_dense(found) else found)
}

# exp(z (cos(x) - 1)) is a sum of cosines whose `weights` are Bessel's functions (Solin and Sarkka
# 2014). This has all of them that rounding would notice, with their `slopes` by log(z).
harmonics_of <- function(lengthscale) {
  z <- 1 / lengthscale^2
  most <- ceiling(9.5 * sqrt(z)) + 12
  if (most > most_states) stop_too_many_states()
  bessel <- suppressWarnings(besselI(z, 0:(most + 1), expon.scaled = TRUE))
  own <- seq_len(max(which(bessel[-(most + 2)] > 1e-18), 2))
  twice <- 2 - (own == 1)
  neighbours <- (bessel[abs(own - 2) + 1] + bessel[own + 1]) / 2
  list(weights = twice * bessel[own], slopes = twice * z * (neighbours - bessel[own]))
}

stop_too_many_states <- function() {
  stop_unsuited("so short a periodic length scale has too many harmonics for a series.")
}

# For each term, its `components` as native_series_describe() takes them. `by_scale` has the
# derivatives of their coefficients by the periodic length scale.
series_terms <- function(node, theta) {
  plan <- node$plan
  scale_at <- plan$scale_at[cumsum(plan$entries)]
  lapply(node$terms, function(term) {
    powers <- c(node$powers[term$matern], 1)[[1]]
    if (isTRUE(theta[plan$shape_at[term$matern]] != powers - 0.5)) {
      stop_unsuited("a series needs a smoothness `nu` of 0.5, 1.5 or 2.5.")
    }
    rate <- sum(sqrt(2 * powers - 1) / theta[scale_at[term$matern]])
    polynomial <- prod(theta[plan$sigma_at[term$leaves]]^2) * matern_polynomials[powers, ]
    if (length(term$periodic) == 0) {
      return(list(components = rbind(c(polynomial, rate, 0))))
    }
    lengthscale <- theta[[scale_at[[term$periodic]]]]
    harmonics <- harmonics_of(lengthscale)
    frequencies <- (seq_along(harmonics$weights) - 1) / theta[[plan$shape_at[[term$periodic]]]]
    list(
      components = cbind(outer(harmonics$weights, polynomial), rate, frequencies),
      by_scale = outer(-2 * harmonics$slopes / lengthscale, polynomial)
    )
  })
}

series_components <- function(terms) {
  components <- do.call(rbind, lapply(terms, `[[`, "components"))
  if (sum(!is.na(components[, 1:3]) * (1 + (components[, 5] != 0))) > most_states) {
    stop_too_many_states()
  }
  components
}

series_slopes <- function(node, by_component) {
  plan <- node$plan
  theta <- node$theta
  scale_at <- plan$scale_at[cumsum(plan$entries)]
  slopes <- 0 * theta
  add <- function(at, by_logarithm) slopes[at] <<- slopes[at] + by_logarithm / theta[at]
  done <- 0
  for (k in seq_along(node$terms)) {
    term <- node$terms[[k]]
    valued <- node$valued[[k]]
    own <- by_component[done + seq_len(nrow(valued$components)), , drop = FALSE]
    done <- done + nrow(own)
    along <- function(coefficients) sum(own[, 1:3] * coefficients[, 1:3], na.rm = TRUE)
    add(plan$sigma_at[term$leaves], if (anyNA(own)) NaN else 2 * along(valued$components))
    add(scale_at[term$matern], -sum(own[, 4]))
    add(plan$shape_at[term$periodic], -sum(own[, 5]))
    for (at in scale_at[term$periodic]) add(at, theta[[at]] * along(valued$by_scale))
  }
  slopes
}

new_series <- function(times, components) {
  series <- native_series(times, order(times))
  if (!is.null(components)) native_series_describe(series, components)
  series
}

# The `engine` has the factor, and the `multiplier` serves products at any parameters.
series_engine <- function(node, name) {
  if (!native_is_held(node[[name]])) node[[name]] <- new_series(node$points[, node$column], NULL)
  node[[name]]
}

#' @export
structure_factor.gp_series_node <- function(node, theta, noise) {
  node$valued <- series_terms(node, theta)
  node$theta <- theta
  node$noise <- noise
  engine <- series_engine(node, "engine")
  native_series_describe(engine, series_components(node$valued))
  native_series_factor(engine, noise)
}

#' @export
structure_solve.gp_series_node <- function(node, columns) native_series_solve(node$engine, columns)

series_sums <- function(node, found) {
  c(list(slopes = series_slopes(node, found$by_component)), found[c("trace", "diagonal")])
}

#' @export
structure_sums.gp_series_node <- function(node, left, right, wanted) {
  series_sums(
    node, native_series_sums(node$engine, left, right, "inverse" %in% wanted, "slopes" %in% wanted)
  )
}

# The engine keeps the data, so that a likelihood makes no vector as long as they are.
#' @export
structure_products.gp_series_node <- function(node, data) {
  is_kept <- identical(node$observed, data)
  node$observed <- NULL
  products <- native_series_products(node$engine, if (!is_kept) data)
  node$observed <- data
  products
}

#' @export
structure_data_sums.gp_series_node <- function(node, data, mix, wanted) {
  if (!identical(node$observed, data)) structure_products(node, data)
  series_sums(node, native_series_data_sums(node$engine, mix, "diagonal" %in% wanted))
}

# New points join the series as observations that tell nothing.
#' @export
structure_explained.gp_series_node <- function(node, theta, points) {
  own <- seq_len(nrow(node$points))
  times <- c(node$points[, node$column], points[, node$column])
  series <- new_series(times, series_components(node$valued))
  on.exit(native_release(series))
  native_series_factor(series, c(rep_len(node$noise, length(own)), rep(Inf, nrow(points))))
  native_series_explain(series, series_components(series_terms(node, theta))[, 1] != 0)[-own]
}

#' @export
structure_smooth.gp_series_node <- function(node, theta, weights, points = NULL) {
  components <- series_components(series_terms(node, theta))
  if (is.null(points)) {
    series <- series_engine(node, "multiplier")
    kept_for(node, "multiplying", components, function() {
      native_series_describe(series, components)
      TRUE
    })
    return(native_series_multiply(series, weights))
  }
  series <- new_series(c(points[, node$column], node$points[, node$column]), components)
  on.exit(native_release(series))
  product <- native_series_multiply(series, rbind(matrix(0, nrow(points), ncol(weights)), weights))
  take_rows(product, seq_len(nrow(points)))
}

#' @export
structure_release.gp_series_node <- function(node) {
  for (series in c(node$engine, node$multiplier)) native_release(series)
  node$engine <- node$multiplier <- node$multiplying <- node$observed <- NULL
}

# nolint end

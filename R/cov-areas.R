#' Covariances between neighbouring areas
#'
#' For a factor whose levels are areas, with `W` their adjacency and `D` the diagonal of its row
#' sums.
#'
#' `cov_car()` is the proper conditional autoregression, `sigma^2 * solve(D - dependence * W)`. An
#' island, which has no neighbour, is independent with variance `sigma^2`.
#'
#' `cov_bym2()` is `sigma^2 * ((1 - mixing) * I + mixing * S)`, as in Riebler, Sorbye, Simpson and
#' Rue (2016). `S` is the covariance of the intrinsic autoregression that sums to zero over each
#' connected set of areas, scaled so that the geometric mean of that set's variances is 1. An island
#' has variance 1 in it. So `sigma` is the areas' typical standard deviation, and `mixing` the share
#' of their variance that is spatial. It may be held at 0 or 1.
#'
#' Areas are matched by name, as in [cov_known()], and one without data can be predicted. Both work
#' with a dense matrix between all the areas, which `cov_car()` makes again for each `dependence`.
#' Times [cov_ar1()], either is a model in space and time.
#'
#' @inheritParams cov_known
#' @param neighbours One of
#' * a symmetric matrix of 0 and 1, or of other weights, with the areas as its row names;
#' * an `nb` of the 'spdep' package, whose `region.id` names the areas;
#' * polygons of the 'sf' package, which are neighbours where they meet. Their column that `columns`
#'   names, or else their row names, names the areas.
#' @param dependence Between -1 and 1. For this and `mixing`, `NULL` means "start from the data".
#' @param mixing Between 0 and 1.
#' @return An object of class `gp_covariance`.
#' @examples
#' if (requireNamespace("sf", quietly = TRUE)) {
#'   counties <- sf::read_sf(system.file("shape/nc.shp", package = "sf"))
#'   gp_fit(
#'     SID74 ~ NAME, sf::st_drop_geometry(counties), cov_bym2(counties, columns = "NAME"),
#'     trend = ~ offset(log(BIR74)), family = poisson
#'   )
#' }
#' @export
cov_car <- function(neighbours, sigma = NULL, dependence = NULL, columns = NULL, ..., fixed = NULL,
                    name = NULL) {
  if (missing(neighbours)) bad_argument("`neighbours` is required.")
  unscaled_covariance(
    "car", environment(), ..., .fields = function() read_areas(neighbours, columns)
  )
}

#' @rdname cov_car
#' @export
cov_bym2 <- function(neighbours, sigma = NULL, mixing = NULL, columns = NULL, ..., fixed = NULL,
                     name = NULL) {
  if (missing(neighbours)) bad_argument("`neighbours` is required.")
  unscaled_covariance(
    "bym2", environment(), ..., .fields = function() read_areas(neighbours, columns)
  )
}

most_areas <- 50000

# The areas' `labels`, and their `edges`: a row of two areas and a weight for each, both ways round.
read_areas <- function(neighbours, columns) {
  found <- if (inherits(neighbours, "sf")) {
    edges_of_polygons(neighbours, columns)
  } else if (is.list(neighbours) && !is.data.frame(neighbours)) {
    edges_of_list(neighbours, attr(neighbours, "region.id") %||% names(neighbours))
  } else {
    edges_of_matrix(named_square(neighbours, "neighbours"))
  }
  count <- length(found$labels)
  if (count > most_areas) {
    bad_argument("there can be at most ", most_areas, " areas, but there are ", count, ".")
  }
  edges <- unname(found$edges[found$edges[, 1] != found$edges[, 2], , drop = FALSE])
  edges <- edges[!duplicated(edges[, 1] + count * edges[, 2]), , drop = FALSE]
  back <- edges[match(edges[, 2] + count * edges[, 1], edges[, 1] + count * edges[, 2]), 3]
  for (k in which(is.na(back) | abs(back - edges[, 3]) > table_rounding * back)) {
    pair <- vapply(found$labels[edges[k, 1:2]], quoted_text, "")
    bad_argument(
      "in `neighbours`, ", pair[[2]], " is a neighbour of ", pair[[1]], ", but ",
      if (is.na(back[[k]])) {
        "not the other way round."
      } else {
        "with another weight the other way round."
      }
    )
  }
  list(labels = found$labels, edges = edges[order(edges[, 1], edges[, 2]), , drop = FALSE] + 0)
}

edges_of_matrix <- function(weights) {
  check_non_negative(weights, "neighbours", NULL)
  at <- which(weights > 0, arr.ind = TRUE)
  list(labels = rownames(weights), edges = cbind(at, weights[at]))
}

# An island's entry is 0.
edges_of_list <- function(lists, labels) {
  others <- unlist(lists, use.names = FALSE)
  if (!all(vapply(lists, is.numeric, NA)) || !all(others %in% 0:length(lists))) {
    bad_argument(
      "`neighbours` must be a matrix, sf polygons, or an `nb`: a list of the areas' numbers."
    )
  }
  labels <- check_level_labels(
    if (length(labels) == length(lists)) group_keys(labels), "neighbours"
  )
  edges <- cbind(rep(seq_along(lists), lengths(lists)), as.double(others), rep(1, length(others)))
  list(labels = labels, edges = edges[others > 0, , drop = FALSE])
}

edges_of_polygons <- function(polygons, columns) {
  shapes <- as_variable(polygons[[attr(polygons, "sf_column")]], "neighbours")
  if (!all(sf::st_dimension(shapes) %in% 2)) {
    bad_argument("the geometries of `neighbours` must be polygons.")
  }
  labels <- if (isTRUE(columns %in% names(polygons))) {
    polygons[[columns]]
  } else if (is.character(attr(polygons, "row.names"))) {
    row.names(polygons)
  } else {
    bad_argument(
      "`neighbours` must have the column that `columns` names, or row names, to name its areas."
    )
  }
  # Whether two meet does not depend on the projection.
  edges_of_list(unclass(sf::st_intersects(sf::st_set_crs(shapes, NA))), labels)
}

adjacency_of <- function(leaf) {
  count <- length(leaf$labels)
  replace(matrix(0, count, count), leaf$edges[, 1:2, drop = FALSE], leaf$edges[, 3])
}

# With its derivative by the dependence.
car_table <- function(plan, k, values) {
  leaf <- plan$whole$leaves[[k]]
  dependence <- values[[plan$shape_at[[k]]]]
  kept_table(leaf, dependence, function() {
    adjacency <- adjacency_of(leaf)
    degrees <- rowSums(adjacency)
    precision <- -dependence * adjacency
    diag(precision) <- replace(degrees, degrees == 0, 1)
    with_symmetric_table(precision, function(x) {
      inverse <- chol2inv(chol(x))
      list(as.matrix(inverse), as.matrix(inverse %*% (adjacency %*% inverse)))
    })
  })
}

# With P the mean over each connected set, the generalised inverse of Q is inverse(Q + P) - P.
bym2_table <- function(plan, k, values) {
  leaf <- plan$whole$leaves[[k]]
  kept_table(leaf, NULL, function() {
    sets <- split(seq_along(leaf$labels), connected_sets(leaf))
    table <- -adjacency_of(leaf)
    diag(table) <- -rowSums(table)
    for (own in sets) {
      size <- max(mean(table[cbind(own, own)]), 1e-300)
      inverse <- if (length(own) == 1) {
        matrix(1)
      } else {
        with_symmetric_table(table[own, own] / size + 1 / length(own), function(x) {
          as.matrix(chol2inv(chol(x)) - 1 / length(own))
        })
      }
      table[own, own] <- inverse / exp(mean(log(diag(inverse))))
    }
    list(table)
  })
}

# The number of each area's connected set, by breadth-first search.
connected_sets <- function(leaf) {
  set <- integer(length(leaf$labels))
  neighbours <- split(leaf$edges[, 2], factor(leaf$edges[, 1], seq_along(set) + 0))
  for (first in seq_along(set)) {
    front <- first[set[[first]] == 0]
    while (length(front) > 0) {
      set[front] <- first
      front <- unique(unlist(neighbours[front], use.names = FALSE))
      front <- front[set[front] == 0]
    }
  }
  set
}

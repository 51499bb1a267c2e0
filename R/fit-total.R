#' Totals over a grid, and rasters
#'
#' `gp_total()` gives the posterior of the sum of `area` times the response's mean over the rows of
#' `newdata`: the biomass of a stock, or the cases in a region.
#'
#' The total is the sum of [predict()][predict.gp_fit]'s means. Its error and limits come from joint
#' draws, so they allow for the correlation between cells, and for the uncertainty of up to 40
#' parameters, which moves all the cells together. Past 3,000 cells in a group, or 8,000 on a GPU,
#' the draws are [approximate][simulate.gp_fit], and time and memory grow in step with the cells.
#'
#' With 2,000 draws, a total that is about normal has its error to 2%, and its limits to 6% of that.
#' A long tail, as of a survey's biomass, leaves about 5% in the error and 3% in the upper limit.
#' With a log link, few rows and cells far from them, the error can be many times the upper limit,
#' because it comes from rare huge values. The limits are then the guide.
#'
#' @section Rasters:
#' Both functions take a `SpatRaster` of the 'terra' package as `newdata`. `predict()` reads it in
#' runs of rows, and gives one with the same cells and CRS and a layer for each of `fit`, `lwr`,
#' `upr` and `se.fit`.
#'
#' The fit's variables are its layers of those names. A cell that is missing in one is left out, or
#' in the first layer if none is used. A geometry is the cells' centres, moved to the fit's CRS. So
#' are variables such as `x` and `y` or `lon` and `lat`, or those that `coordinates` names: these
#' are in the raster's own CRS, unless they stand in [sphere()].
#'
#' @inheritParams predict.gp_fit
#' @param fit A fit from [gp_fit()] with one response, or its draws from [gp_sample()].
#' @param newdata A data frame with a row for each cell and no missing value, or a raster.
#' @param by What to total separately: a vector, or a list or data frame of them. Like `area`, it is
#'   looked up in `newdata` first, and may be a column's name.
#' @param area Each cell's, or one for all.
#' @param nsim The number of draws.
#' @param seed As in [stats::simulate()]. By default the same call gives the same answer.
#' @param parameters With `"known"`, the error and limits take the estimated parameters as they are.
#' @return A data frame of `by`, `total`, `se`, `lower` and `upper`.
#' @examples
#' few <- quakes[1:100, ]
#' fit <- gp_fit(stations ~ cbind(long, lat), few, cov_exponential(), family = gp_negbin())
#' grid <- expand.grid(long = 180:185, lat = -25:-15)
#' gp_total(fit, grid, by = lat > -20, area = 0.5, nsim = 500, parameters = "known")
#' @export
gp_total <- function(fit, newdata, by = NULL, area = 1, level = 0.95, ..., nsim = 2000, seed = 1,
                     random = TRUE, parameters = "uncertain", coordinates = NULL) {
  check_no_dots(...)
  is_sample <- inherits(fit, "gp_draws")
  parts <- parts_of(if (is_sample) fit_of_draws(fit) else fit)
  first <- parts[[1]]
  if (!is.null(responses_of(first$model))) {
    bad_argument("a total is of one response, but the fit has several.")
  }
  if (missing(newdata)) bad_argument("`newdata` is required.")
  tails <- (1 + c(-1, 1) * check_level(level)) / 2
  nsim <- max(check_count(nsim, "nsim", 1e6), 2)
  if (is_raster(newdata)) {
    newdata <- raster_rows(first, newdata, raster_coordinates(first, newdata, coordinates, random))
  }
  newdata <- with_stand_ins(first, as_new_data(first, newdata), random)
  designs <- lapply(parts, design_for, newdata, random = random)
  for (row in designs[[1]]$rows[!Reduce(`&`, lapply(designs, is_complete))]) {
    bad_argument(
      "row ", row, " of `newdata` has a missing value, so there is no total. Leave it out."
    )
  }
  size <- length(designs[[1]]$rows)
  looked_up <- function(code, frame) {
    value <- evaluate_in(code, newdata, frame, "newdata")
    if (is.character(value) && length(value) < size && all(value %in% names(newdata))) {
      newdata[value]
    } else {
      value
    }
  }
  area <- check_finite(
    as_observations(without_units(looked_up(substitute(area), parent.frame())), "area", c(1, size)),
    "area"
  )
  groups <- total_groups(looked_up(substitute(by), parent.frame()), substitute(by), size)
  cells <- list(
    designs = designs, area = rep_len(area, size), of = groups$of, count = nrow(groups$table)
  )

  stream <- start_stream(seed)
  on.exit(stream$restore())
  spreads <- if (is_sample) {
    list(
      list(
        thetas = drawn_thetas(fit, first, most_total_parameters),
        shares = rep(1 / most_total_parameters, most_total_parameters)
      )
    )
  } else if (check_choice(parameters, "parameters", c("uncertain", "known")) == "uncertain") {
    lapply(parts, parameter_spread, 1)
  }
  found <- totals_over(parts, spreads, cells, nsim)
  total <- if (is_sample || all(lengths(spreads) == 0)) found$mean else mean_totals(parts, cells)
  well_known <- which(vapply(spreads, is.null, NA))
  found$draws <- with_uncertain_level(found$draws, total, parts, well_known, cells)
  limits <- vapply(
    seq_len(cells$count),
    function(k) stats::quantile(found$draws[k, ], tails, names = FALSE, type = 8), tails
  )
  cbind(groups$table, data.frame(
    total = total, se = total_errors(found$draws, found$excess),
    lower = limits[1, ], upper = limits[2, ]
  ))
}

most_total_parameters <- 50

# The `table` of the groups, in order, and the one that each row is `of`.
total_groups <- function(by, code, size) {
  if (is.null(by)) {
    return(list(table = with_rows_of(list(), min(size, 1)), of = rep(1L, size)))
  }
  if (!is.list(by)) by <- stats::setNames(list(by), if (is.name(code)) as.character(code) else "by")
  if (is.null(names(by))) {
    names(by) <- if (called_name(code) == "list") {
      vapply(as.list(code)[-1], deparse1, "")
    } else {
      paste0("by", seq_along(by))
    }
  }
  for (own in by) {
    if (!is.atomic(own) || length(own) != size) {
      bad_argument("`by` must have a label for each of the ", size, " rows.")
    }
    check_each(own, !is.na(own), "by", "a label")
  }
  by <- with_rows_of(as.list(by), size)
  order <- do.call(order, unname(by))
  is_first <- !duplicated(do.call(paste, lapply(unname(by), function(own) match(own, own)))[order])
  list(
    table = `row.names<-`(by[order[is_first], , drop = FALSE], NULL),
    of = replace(order, order, cumsum(is_first))
  )
}

cell_means <- function(part, design) answer_at(part, design, "mean", character(), FALSE)$fit

mean_totals <- function(parts, cells) {
  as.vector(rowsum(cells$area * Reduce(`*`, Map(cell_means, parts, cells$designs)), cells$of))
}

#' Structure: exact answers for large data
#'
#' With `method = "exact"`, the default, [gp_fit()], [gp_objective()] and [gp_loglik()] look for
#' structure in the covariance and the inputs. A printed fit says what was found. `method = "dense"`
#' forces one Cholesky factor of all the rows. The two agree to rounding error.
#'
#' @section What is found:
#'
#' | Structure | Comes of | Time grows as |
#' |---|---|---|
#' | A series | One input, under sums of exponential, Matern 3/2, 5/2 and periodic parts | Rows |
#' | Independent blocks | Every part times a [cov_group()] | The blocks' own times, added up |
#' | Repeated sites | Rows with the same inputs | Rows, plus the sites' own time |
#' | Parts of low rank | `random`, [cov_linear()], a part with few distinct inputs | Rows x rank |
#' | A grid | A product of two covariances, as for stations by days | Each side cubed |
#' | Several responses | A matrix on the formula's left side | Points cubed |
#'
#' They nest. A block may be a series, and so may one side of a grid; parts of low rank sit on top
#' of any of them. Where none applies, or there are under 100 rows, the factor is dense. Nothing is
#' ever approximated, and a model that is too large for memory is refused, with any small change
#' that would give it a structure.
#'
#' @section Limits:
#' * In a series, one of those Matern parts may be multiplied by one periodic part. That takes about
#'   a thousand times as long as the Matern part alone. A periodic length scale under 0.1 to 0.25,
#'   by the smoothness, needs a dense factor.
#' * A grid, and so several responses, needs the same Gaussian noise in every row: no `weights`,
#'   `known_sd`, `dispersion` or `family`. It may have gaps, whose number also counts cubed.
#' * Parts of low rank need some noise, or else a dense factor.
#' * Means and standard errors at new points take time for the rows plus the points. Draws, `cov`
#'   and `gradient` in [gp_posterior()], and a family's corrections, take time for the rows times
#'   the points.
#' * Series and small blocks run on the processor's threads, whichever device is in use. Structure
#'   is always solved in double precision.
#' * Derivatives by the points, in [gpu_gradient()], need a dense factor.
#' @examples
#' sunspots <- data.frame(year = c(time(sunspot.month)), count = c(sunspot.month))
#' gp_fit(sqrt(count) ~ year, sunspots)
#' @seealso `vignette("structure")`; [gp_vecchia] for large data that have no structure.
#' @name gp_structure
NULL

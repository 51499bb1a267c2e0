# A solver does the linear algebra of one model's points, and owns whatever a device, a cluster or
# a cache holds for them. It is an environment, is never saved, and can always rebuild what it has
# released.
#
# A new solver is one file: an entry in `solver_methods`, and methods for solver_factor() and
# solver_solve(). R/solver-defaults*.R derive the rest from those two at a cost of n^2 or more, so a
# solver overrides what it can do faster. tests/testthat/helper-solver.R holds each to this
# contract.
#
# Its `points` are the model's sites, and its `memo` is for whatever an observation wants to keep
# from one evaluation to the next.
#
# A `system` says which matrix K and which columns D are meant:
#
#   plan, theta  the covariance
#   nugget       a variance on the diagonal
#   variance     a further one for each row, or one for all
#   data         D
#   ignored      any rows whose variance is so large that they tell nothing
#
# A `posterior` is a `system`, some `columns` with a row for each point, and their `weights`,
# inverse(K) times the columns. Any call may raise gpugp_not_positive_definite.

# The fields of a system that say which K is meant.
matrix_fields <- c("plan", "theta", "nugget", "variance")

# For each choice of `method`, a list of
#
#   settings(neighbours, ordering, latent)  its checked settings, if it takes those arguments
#   start(solver, model)                    gives a new solver its class and its own `traits`
solver_methods <- new.env(parent = emptyenv())

# * `description` of an approximation, and an exact solver's `structure`: lines for a printed fit.
# * `takes_families`, and `chosen_by`: the arguments to blame if it does not.
# * `takes_negative_variance`: if not, R/solver-signed.R takes them for it.
# * `takes_noise_shares`: whether a system for solver_factor() and solver_sums() may have these in
#   place of a `variance`. They multiply the nugget row by row, and need not be sent again.
# * `spreads_likelihood`, `spreads_predictions`: over a cluster.
# * `draws_densely`: whether a draw needs memory for the square of the number of points.
# * `resolution`: the least gain in the log likelihood that a search can tell from the solver's own
#   random error.
# * `longest_sum`: the most terms whose rounding errors add up in a variance.
usual_solver_traits <- list(
  description = character(), takes_families = TRUE, takes_negative_variance = FALSE,
  spreads_likelihood = FALSE, spreads_predictions = FALSE, draws_densely = TRUE, resolution = 0,
  longest_sum = Inf, takes_noise_shares = FALSE, structure = character()
)

solver_settings <- function(method, neighbours, ordering, latent = NULL) {
  method <- check_choice(method, "method", sort(names(solver_methods)))
  settings <- solver_methods[[method]]$settings
  if (!is.null(settings)) {
    return(settings(neighbours, ordering, latent))
  }
  if (!is.null(neighbours) || !is.null(ordering) || !is.null(latent)) {
    bad_argument("`neighbours`, `ordering` and `latent` need method = \"vecchia\".")
  }
  list(method = method)
}

# A solver that `gives_way` may lose its device memory to later ones. One that is given the `plan`
# of all its systems can use their structure.
new_solver <- function(model, plan = NULL, cluster = NULL, gives_way = FALSE) {
  solver <- list2env(parent = emptyenv(), list(
    points = site_points(model), memo = new.env(parent = emptyenv()), centre = model$centre,
    settings = model$settings, inputs = model$inputs, layout = model$layout, gives_way = gives_way,
    plan = plan, cluster = cluster, traits = usual_solver_traits,
    is_for_family = !is.null(model$observation) && shares_sites(model$observation)
  ))
  solver$has_even_noise <- !solver$is_for_family && !has_varying_noise(model$by_row) &&
    all(model$known_sd == model$known_sd[[1]])
  solver_methods[[model$settings$method]]$start(solver, model)
  if (solver$is_for_family && !solver$traits$takes_families) {
    bad_argument(
      "the ", family_name(model$observation), " family cannot be used with ",
      solver$traits$chosen_by, "."
    )
  }
  if (solver$is_for_family && !solver$traits$takes_negative_variance) {
    class(solver) <- c("gp_signed", class(solver))
  }
  solver
}

set_traits <- function(solver, ...) solver$traits[...names()] <- list(...)

# A solver stays on the device that was in use when it first needed one.
solver_place <- function(solver) {
  if (is.null(solver$place)) solver$place <- place_at(solver$settings$precision)
  solver$place
}

is_on_other_device <- function(solver) {
  !is.null(solver$place) && !identical(solver$place, place_at(solver$settings$precision))
}

describe_system <- function(solver, system, theta = system$theta) {
  source <- list(system$plan, theta)
  if (!identical(solver$described$source, source)) {
    description <- describe_covariance(system$plan, theta, solver$centre)
    solver$described <- list(source = source, description = description)
  }
  solver$described$description
}

# What every solver must supply -------------------------------------------------------------------

# The `log_determinant` of K, and the `cross_products` D' inverse(K) D.
solver_factor <- function(solver, system) UseMethod("solver_factor")

# `solved`: inverse(K) times the columns, by default D. Also the `precision_diagonal`, if that
# costs nothing more.
solver_solve <- function(solver, system, columns = NULL) UseMethod("solver_solve")

# The likelihood ----------------------------------------------------------------------------------

# With V = inverse(K) D mix, the covariance's `sums` (CovarianceSums in src/core/covariance.h) for
# the weights (V V' - inverse(K)) / 2. It adds what is `wanted` of
#
#   diagonal  the weights' diagonal, which is the derivative by each row's variance
#   points    the derivative by each cell of the points, column by column, if that is cheap
#
# It may give the `slopes` by the covariance's parameters instead, with only the first of the sums.
solver_sums <- function(solver, system, mix, wanted = character()) UseMethod("solver_sums")

covariance_slopes <- function(plan, theta, found) {
  found$slopes %||% gradient_from_sums(plan, covariance_part(plan, theta), found$sums)
}

# For each parameter of the covariance, a column dK/dtheta times inverse(K) D `mix`, in `tangents`,
# and that vector itself in `solved`. NULL if that would cost as much as a gradient. They only guide
# a search, so an iterative solver gives them to four digits. Where only the covariance has free
# parameters, a solver may give their `information` instead: see tangent_information().
solver_tangents <- function(solver, system, mix) UseMethod("solver_tangents")

# Whether it would do `count` systems of this plan faster together than one after another.
solver_takes_many <- function(solver, plan, count) UseMethod("solver_takes_many")

# If so, what Likelihoods in src/gp/many.h gives. Here `theta` and any `variance` that varies have a
# column for each system, and `nugget` an element. `wanted` may have "reml", "sums" and "diagonal".
solver_many <- function(solver, systems, wanted) UseMethod("solver_many")

# The diagonal of inverse(K).
solver_precision_diagonal <- function(solver, system) UseMethod("solver_precision_diagonal")

# For each of the `folds`, a set of rows, `use(fold, block)` of its square block of inverse(K). It
# is NULL instead where solving the other rows afresh would cost less.
solver_precision_blocks <- function(solver, system, folds, use) UseMethod("solver_precision_blocks")

# Says that `earlier` solves the first rows of this system, in case its work can be reused.
solver_extend <- function(solver, system, earlier) UseMethod("solver_extend")

# Families ----------------------------------------------------------------------------------------
#
# Here, and in solver_factor(), solver_solve() and solver_tangents(), some rows' variances may be
# negative so long as the process has a posterior. The determinant is then that of K's size.

# The covariance alone, with nothing on its diagonal, times the columns.
solver_multiply <- function(solver, system, columns) UseMethod("solver_multiply")

# The first of what solver_factor() gives.
solver_log_determinant <- function(solver, system) UseMethod("solver_log_determinant")

# An estimate of the diagonal of inverse(K), whose errors cancel in sums over the rows.
solver_rough_diagonal <- function(solver, system) UseMethod("solver_rough_diagonal")

# The process's posterior `variance` at each of the solver's points, and the share of its precision
# that is `kept` without that point's own observation. A solver that takes a short cut unless it is
# to be `thorough` says that the result `is_rough`.
solver_site_variances <- function(solver, system, thorough = FALSE) {
  UseMethod("solver_site_variances")
}

# For each of the `new` points, a row of about `count` of the solver's `own` that are most
# correlated with it: their numbers in `site`, and the process's posterior `covariance` with each.
# Both sides have a `root`, whose product adds to that covariance, and the `precision` of the whole.
# A site whose precision is given as 0 is not wanted.
solver_correlated_sites <- function(solver, system, new, own, count) {
  UseMethod("solver_correlated_sites")
}

# Whether solver_solve() would need no new factorisation.
solver_holds <- function(solver, system) UseMethod("solver_holds")

# As solver_sums(), for the weights (left right' - inverse(K)) / 2, which must be symmetric.
solver_paired_sums <- function(solver, system, left, right, wanted = character()) {
  UseMethod("solver_paired_sums")
}

# Prediction --------------------------------------------------------------------------------------

# A function of the parameters of the part to predict, which may be one additive part of the
# covariance. With k its covariances between the new points and the solver's, it gives `smoothed`,
# k times the weights, and if `variance` is wanted what is `left` of the prior's.
solver_kriging <- function(solver, posterior, points, variance) UseMethod("solver_kriging")

# The same for the whole covariance, with the derivatives by each column of the points:
# `smoothed_slopes`, a list of matrices, and the matrix `left_slopes`.
solver_slopes <- function(solver, posterior, points) UseMethod("solver_slopes")

# The covariance that is left between the new points.
solver_joint <- function(solver, system, points) UseMethod("solver_joint")

# A function of a jitter for the new points, which turns `normals` into draws about zero: with the
# covariance that is left if `conditional`, and otherwise with the prior's. A solver that needs more
# normals takes them from R's stream.
solver_sampler <- function(solver, system, points, normals, conditional) {
  UseMethod("solver_sampler")
}

# For each of the `blocks`, which has `points` and their `shares`, the variance that is left of that
# weighted sum. A block's own covariance may be given any of the `jitters`.
solver_block_variance <- function(solver, system, blocks, jitters) {
  UseMethod("solver_block_variance")
}

# Housekeeping ------------------------------------------------------------------------------------

# Fits an approximation to these parameters, and says whether that changed it. Its `layout` is
# plain data, which a model keeps so that a later solver makes the same approximation.
solver_adapt <- function(solver, plan, theta) UseMethod("solver_adapt")

# A solver like this one for a model of some of its rows, or NULL if there can be none.
solver_for_subset <- function(solver, model) UseMethod("solver_for_subset")

# For an approximation, how near it is to the exact method on some `rows`: the `gap` between their
# log likelihoods, the `error_ratio` of the trend's standard errors to the true ones, whether that
# `is_poor`, and `advice`. NULL if it is exact.
solver_check <- function(solver, posterior) UseMethod("solver_check")

# Raises gpugp_out_of_memory at once if the likelihood is sure to.
solver_require_room <- function(solver) UseMethod("solver_require_room")

# Whether a model's `settings` and `layout`, which may have come from a file, are fit to use.
solver_is_sound <- function(solver) UseMethod("solver_is_sound")

# The precision in which it has computed.
solver_precision <- function(solver) UseMethod("solver_precision")

# Keeps only what is worth its memory between one question and the next.
solver_rest <- function(solver) UseMethod("solver_rest")

solver_release <- function(solver) UseMethod("solver_release")

refuse_idle_cluster <- function(solver, cluster) {
  if (!is.null(cluster) && !solver$traits$spreads_likelihood) {
    bad_argument(
      "`cluster` needs method = \"vecchia\", or several `starts` in gp_fit(). The solves behind a ",
      "`family`, `random` or `latent` cannot be split over workers, so those need `starts` too."
    )
  }
}

# Has it spread its predictions over a cluster, until this is called with NULL.
lend_cluster <- function(solver, cluster) {
  # An approximation may have given way to the exact method, which needs no help.
  if (!solver$traits$spreads_predictions && !is.null(solver$settings$asked)) cluster <- NULL
  if (!is.null(cluster) && !solver$traits$spreads_predictions) {
    bad_argument(
      "an exact fit's predictions cannot be split over a `cluster`, since every row needs the ",
      "whole factor. Leave it out, or fit with method = \"vecchia\"."
    )
  }
  solver$borrowed <- if (!is.null(cluster)) new_workers(cluster)
}

# The CPU back end has only double precision.
computing_precision <- function(place) if (place[[1]] == 0L) "double" else precision_at(place)

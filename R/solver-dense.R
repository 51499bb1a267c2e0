# One Cholesky factor of all the points. Its `engine` holds the points on the device, and at times
# the Cholesky factor of one system, which `factored` then names, or that factor's inverse, which
# `inverted` names.

#' @include solver.R
solver_methods$dense <- list(start = function(solver, model) class(solver) <- "gp_dense")

dense_solver <- function(points, precision, place, centre = double(ncol(points))) {
  settings <- list(precision = precision, method = "dense")
  solver <- new_solver(list(points = points, centre = centre, settings = settings))
  solver$place <- place
  solver
}

# nolint start: object_name, object_length.

exact_engine <- function(solver) {
  if (!native_is_held(solver$engine)) {
    solver$factored <- solver$inverted <- solver$observed <- solver$weights <- NULL
    solver$engine <- with_room(solver, advice = too_many_rows, function() {
      epsilon <- if (solver_precision(solver) == "single") 2^-23 else 2^-52
      native_exact(centred(solver$points, solver$centre), solver_place(solver), epsilon)
    })
  }
  solver$engine
}

has_factor <- function(solver, system) {
  native_is_held(solver$engine) && identical(solver$factored, system)
}

# Readies the engine for a new factor of the system.
observing_engine <- function(solver, system) {
  engine <- exact_engine(solver)
  solver$factored <- solver$inverted <- NULL
  if (solver$gives_way) claim_room(solver)
  observed <- system[c("data", "variance")]
  if (!identical(solver$observed, observed)) {
    solver$observed <- NULL
    variance <- matrix(rep_len(system$variance, nrow(solver$points)))
    with_room(solver, function() native_observe(engine, system$data, variance), too_many_rows)
    solver$observed <- observed
  }
  engine
}

factored_engine <- function(solver, system) {
  solver_factor(solver, system)
  if (solver$gives_way) remember_factor(solver)
  solver$engine
}

#' @export
solver_factor.gp_dense <- function(solver, system) {
  if (!has_factor(solver, system)) {
    engine <- observing_engine(solver, system)
    description <- describe_system(solver, system)
    solver$summary <- with_room(solver, advice = too_many_rows, function() {
      native_factor(engine, description, system$nugget)
    })
    solver$factored <- system
  }
  solver$summary
}

too_many_rows <- "For this many rows, try the approximation method = \"vecchia\"."

# Inverting spoils the factor, so an attempt that runs out of memory starts again from the points.
spending_factor <- function(solver, system, work) {
  with_room(solver, advice = too_many_rows, function() {
    engine <- factored_engine(solver, system)
    solver$factored <- NULL
    work(engine)
  })
}

has_inverse <- function(solver, system) {
  native_is_held(solver$engine) && identical(solver$inverted, system)
}

# The same for work that leaves the inverse behind, or can use it.
with_inverse <- function(solver, system, work) {
  result <- if (has_inverse(solver, system)) {
    with_room(solver, function() work(solver$engine), too_many_rows)
  } else {
    spending_factor(solver, system, work)
  }
  solver$inverted <- system
  result
}

#' @export
solver_sums.gp_dense <- function(solver, system, mix, wanted = character()) {
  spending_factor(solver, system, function(engine) {
    native_gradient_sums(engine, mix, "diagonal" %in% wanted, "points" %in% wanted)
  })
}

#' @export
solver_solve.gp_dense <- function(solver, system, columns = NULL) {
  engine <- if (has_inverse(solver, system)) solver$engine else factored_engine(solver, system)
  solved <- with_room(solver, function() native_solve(engine, columns))
  list(solved = matrix(solved, nrow(solver$points)))
}

#' @export
solver_tangents.gp_dense <- function(solver, system, mix) {
  plan <- system$plan
  if (has_tangents(plan)) {
    solved <- drop(solver_solve(solver, system)$solved %*% mix)
    tangents <- with_room(solver, function() {
      covariance_tangents(
        plan, covariance_part(plan, system$theta), solver$points, solver$centre, solved,
        solver_place(solver)
      )
    })
    list(tangents = tangents, solved = solved)
  }
}

# In single precision, another order of rounding would give visibly other values.
#' @export
solver_takes_many.gp_dense <- function(solver, plan, count) {
  solver_precision(solver) == "double" && !any(leaf_trait(plan, "is_tabled")) &&
    native_many_gain(solver_place(solver), nrow(solver$points), count)
}

#' @export
solver_many.gp_dense <- function(solver, systems, wanted) {
  size <- nrow(solver$points)
  with_room(solver, advice = too_many_rows, function() {
    native_many(
      solver_place(solver), centred(solver$points, solver$centre), systems$data,
      describe_covariance(systems$plan, systems$theta, solver$centre), systems$nugget,
      base::matrix(systems$variance, size), c("reml", "sums", "diagonal") %in% wanted
    )
  })
}

#' @export
solver_precision_diagonal.gp_dense <- function(solver, system) {
  with_inverse(solver, system, native_precision_diagonal)
}

#' @export
solver_paired_sums.gp_dense <- function(solver, system, left, right, wanted = character()) {
  with_inverse(solver, system, function(engine) {
    native_paired_sums(engine, left, right, "points" %in% wanted)
  })
}

#' @export
solver_holds.gp_dense <- function(solver, system) {
  has_factor(solver, system) || has_inverse(solver, system)
}

# The matrix is kept for the next product, which is then bound by memory alone.
#' @export
solver_multiply.gp_dense <- function(solver, system, columns) {
  description <- describe_system(solver, system)
  on_device <- function(x, work) {
    x <- upload(x, solver_place(solver))
    on.exit(native_free(x))
    with_room(solver, function() work(x), too_many_rows)
  }
  if (!identical(solver$prior$description, description)) {
    release_prior(solver)
    cells <- on_device(centred(solver$points, solver$centre), function(points) {
      unscoped(new_matrix(native_covariance(description, points, NULL)))
    })
    solver$prior <- list(description = description, cells = cells)
  }
  on_device(columns, function(columns) {
    product <- solver$prior$cells %*% columns
    on.exit(native_free(product))
    matrix(download(product), nrow(product))
  })
}

release_prior <- function(solver) {
  if (!is.null(solver$prior)) native_free(solver$prior$cells)
  solver$prior <- NULL
}

#' @export
solver_extend.gp_dense <- function(solver, system, earlier) {
  same <- c("plan", "theta", "nugget")
  first_variances <- function(system) rep_len(system$variance, nrow(earlier$points))
  usable <- native_is_held(earlier$engine) && identical(earlier$factored[same], system[same]) &&
    identical(first_variances(earlier$factored), first_variances(system)) &&
    identical(earlier$place, solver_place(solver))
  if (!usable) {
    return(invisible())
  }
  # Making room now could drop the very factor that is to be extended.
  gives_way <- solver$gives_way
  solver$gives_way <- FALSE
  on.exit(solver$gives_way <- gives_way)
  tryCatch(
    {
      engine <- observing_engine(solver, system)
      if (native_is_held(earlier$engine)) {
        solver$summary <- native_extend(engine, earlier$engine)
        solver$factored <- system
        if (gives_way) claim_room(solver)
      }
    },
    gpugp_out_of_memory = function(error) NULL,
    gpugp_not_positive_definite = function(error) NULL
  )
  invisible()
}

# A factor is half of a matrix. A family needs the covariance beside it.
#' @export
solver_require_room.gp_dense <- function(solver) {
  needed <- factor_bytes(solver) * (1 + solver$is_for_family) / 2
  refuse_if_too_large(solver, needed, device_usage(solver)$limit)
}

refuse_if_too_large <- function(solver, needed, limit) {
  if (needed > limit) {
    abort(
      "out_of_memory", "at least ", format_bytes(needed), " are needed for ", nrow(solver$points),
      " rows, but ", format_bytes(limit), " are available. ", structure_advice(solver),
      too_many_rows
    )
  }
}

#' @export
solver_rest.gp_dense <- function(solver) {
  if (is.null(solver$factored)) {
    return(solver_release(solver))
  }
  native_rest(solver$engine)
  release_prior(solver)
}

#' @export
solver_release.gp_dense <- function(solver) {
  if (!is.null(solver$engine)) native_release(solver$engine)
  release_prior(solver)
  solver$engine <- solver$factored <- solver$inverted <- solver$observed <- solver$weights <- NULL
  invisible()
}

# nolint end

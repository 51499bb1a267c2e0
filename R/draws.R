#' The posterior of a fit's parameters
#'
#' `gp_sample()` draws from the joint posterior of a fit's free parameters and its trend, with no
#' tuning. A parameter without a [prior][gp_priors] gets a weak, proper one in the data's own units,
#' which printing shows. The trend's is flat, unless it is given one.
#'
#' It climbs to the posterior's peaks from several starts. With up to 12 parameters it then uses
#' adaptive importance sampling, until the effective size is half of `draws` and Pareto's k is under
#' 0.7. With more, or if that fails, it runs up to 64 chains of Hamiltonian Monte Carlo until R-hat
#' is under 1.02 and every effective size is a tenth of `draws`. If those fall short, or paths
#' diverge, it gives the warning `gpugp_poor_sample`. Either way it takes a few likelihoods for each
#' draw, in batches where [`many`][gp_objective] has them. A peak that no start reaches is missed.
#'
#' For a family, the likelihood is the fit's approximation, and the trend given the other parameters
#' is taken as normal.
#'
#' `predict()` and `fitted()` average over 200 of the draws. `simulate()` takes a draw of the
#' parameters for each of its columns. `loo::loo()` gets each row's density given the other rows and
#' the parameters, so only those need its importance sampling.
#'
#' @param fit A fit from [gp_fit()]; or a [gpu_objective()] whose function is minus a log density.
#' @param draws How many.
#' @param seed As in [stats::simulate()]. It repeats the draws, and leaves R's own stream as it was.
#' @param x,object The result.
#' @param level The coverage of the intervals.
#' @param which The parameters to plot; by default, the first six.
#' @param nsim,newdata,se.fit,interval,type,known_sd,weights,random,coordinates As in
#'   [predict.gp_fit()] and [simulate.gp_fit()].
#' @param digits For printing.
#' @param ... For `simulate()`, as in [simulate.gp_fit()]. Otherwise it must be empty.
#' @return A `gp_draws`. `as.matrix()` has equally weighted rows, with columns as in [coef()].
#'   `summary()` is a data frame of each one's `mean`, `sd`, `lower`, `median`, `upper` and
#'   effective size `ess`. `posterior::as_draws()` and `loo::loo()` take it too.
#' @examples
#' fit <- gp_fit(dist ~ speed, cars, prior = list(lengthscale = ~ dgamma(4, 0.4)))
#' draws <- gp_sample(fit, 1000, seed = 1)
#' draws
#' predict(draws, data.frame(speed = c(10, 30)), interval = "prediction")
#' plot(draws)
#' @export
gp_sample <- function(fit, draws = 4000, seed = NULL) {
  draws <- check_count(draws, "draws", 1e7)
  is_program <- is.list(fit) && !is.object(fit) && is.function(fit$fn) &&
    !is.null(environment(fit$fn)$state)
  if (!is_program) fit <- open_fit(fit)
  stream <- start_stream(seed)
  on.exit(stream$restore())
  target <- if (is_program) program_target(fit) else fit_target(fit)
  if (!is_program) on.exit(solver_release(target$search$problem$solver), add = TRUE)
  if (length(target$start) == 0) bad_argument("there is no free parameter to draw.")
  found <- sampled_target(target, draws)
  result <- if (is_program) {
    list(values = `colnames<-`(found$points, names(fit$par)))
  } else {
    list(
      values = fit_draws(fit, target, found), fit = fit,
      prior = all_priors(target$search$problem$model)
    )
  }
  result$ess <- draws_sizes(found, result$values, target$search$chart$name %||% names(fit$par))
  result <- structure(c(result, list(format = 1L), found["accuracy"]), class = "gp_draws")
  if (!found$is_good) {
    warn(
      "poor_sample", "the draws may not be the posterior's: ", found$accuracy,
      ". Firmer priors, or ",
      "other parameters, may give it a simpler shape."
    )
  }
  result
}

most_importance_parameters <- 12

# Starts lie this many of the target's units from the first.
start_distances <- c(1, 1, 2, 2, 3, 3, 5, 8)

scattered_starts <- function(target) {
  count <- length(target$start)
  moves <- t(start_distances * matrix(stats::rnorm(count * length(start_distances)), ncol = count))
  is_cheap <- count <= most_importance_parameters || target$chains > 16
  target$start + target$scale *
    cbind(0, if (is_cheap) cbind(moves, -moves) else moves[, 1:2, drop = FALSE])
}

# Equally weighted `points`, the `rows` of the sample that they are, and its `accuracy` in words.
sampled_target <- function(target, draws) {
  report <- progress_of("Sampling", 100)
  done <- 0
  advance <- function(share) {
    more <- floor(100 * min(done + share, 1)) - floor(100 * min(done, 1))
    done <<- done + share
    report(more)
  }
  peaks <- target_peaks(target, scattered_starts(target))
  if (length(peaks) == 0) abort("not_positive_definite", "the posterior fails at its start.")
  sample <- if (length(target$start) <= most_importance_parameters) {
    importance_sample(target, peaks, max(draws / 2, 400), advance)
  }
  if (!is.null(sample)) {
    rows <- resampled(sample$weights, draws, stats::runif(1))[sample.int(draws)]
    accuracy <- sprintf(
      "importance sampling of %d points, with an effective size of %.0f and Pareto's k %.2f",
      length(sample$weights), effective_size(sample$weights), sample$pareto_shape
    )
    return(list(
      points = take_rows(sample$points, rows), rows = rows, accuracy = accuracy, is_good = TRUE,
      sizes = mean_sizes(sample$points, tabulate(rows, nrow(sample$points)))
    ))
  }
  sample <- hamiltonian_sample(target, peaks, draws, max(draws / 10, 100), advance)
  rows <- round(seq(1, nrow(sample$points), length.out = draws))
  accuracy <- sprintf(
    "Hamiltonian Monte Carlo, with R-hat %.3f, an effective size of %.0f and %d divergent paths",
    sample$r_hat, min(sample$sizes), sample$diverged
  )
  list(
    points = take_rows(sample$points, rows), rows = rows, accuracy = accuracy,
    is_good = sample$is_good, sizes = pmin(sample$sizes, draws)
  )
}

# The trend, which is drawn afresh given the others, has at least the least of their sizes.
draws_sizes <- function(found, values, names) {
  sizes <- stats::setNames(rep(min(found$sizes), ncol(values)), colnames(values))
  replace(sizes, if (is.null(names)) seq_along(sizes) else names, found$sizes)
}

# The columns of coef(), with the trend drawn given the other parameters.
fit_draws <- function(fit, target, found) {
  model <- target$search$problem$model
  estimates <- coef(fit)
  values <- matrix(
    NA_real_, length(found$rows), length(estimates), dimnames = list(NULL, names(estimates))
  )
  terms <- length(fit$beta)
  first <- which(!duplicated(found$rows))
  first <- first[winding_order(take_rows(found$points, first))]
  of <- match(found$rows, found$rows[first])
  u <- t(take_rows(found$points, first))
  at <- if (terms > 0) target$evaluate(u) else list(thetas = target$thetas(u))
  beta <- at$beta[, of, drop = FALSE]
  if (!is.null(model$trend_prior)) {
    for (k in seq_along(first)) {
      root <- trend_root(model, matrix(at$root_inverse[, k], terms))
      beta[, of == k] <- trend_draws(model, at$trend_site[[k]], at$beta[, k], root, sum(of == k))
    }
  } else if (terms > 0) {
    moves <- lapply(seq_len(terms), function(k) {
      at$root_inverse[terms * (k - 1) + seq_len(terms), of, drop = FALSE] *
        rep(stats::rnorm(of), each = terms)
    })
    beta <- beta + trend_root(model, Reduce(`+`, moves))
  }
  values[, is_estimated(fit)] <- t(rbind(at$thetas[fit$space$free, of, drop = FALSE], beta))
  values
}

open_draws <- function(x) {
  if (!is_count(x$format, Inf) || !is.matrix(x$values) || !is.numeric(x$values)) {
    stop_damaged("sample", "it has no draws.")
  }
  if (x$format > 1) {
    bad_argument("this sample was saved by a later version of gpugp. Update the package.")
  }
  x
}

#' @rdname gp_sample
#' @export
as.matrix.gp_draws <- function(x, ...) open_draws(x)$values

#' @rdname gp_sample
#' @export
summary.gp_draws <- function(object, level = 0.95, ...) {
  check_no_dots(...)
  values <- as.matrix(object)
  chances <- (1 + c(-1, 0, 1) * check_level(level)) / 2
  quantiles <- apply(values, 2, stats::quantile, chances, na.rm = TRUE, names = FALSE)
  data.frame(
    mean = colMeans(values), sd = apply(values, 2, stats::sd), lower = quantiles[1, ],
    median = quantiles[2, ], upper = quantiles[3, ], ess = round(object$ess)
  )
}

#' @rdname gp_sample
#' @export
print.gp_draws <- function(x, digits = 3, ...) {
  writeLines(strwrap(paste0(nrow(as.matrix(x)), " draws, by ", x$accuracy)))
  cells <- t(apply(as.matrix(summary(x)), 1, vapply, format, "", digits = digits))
  print(cells, quote = FALSE, right = TRUE)
  writeLines(as.character(prior_lines(x$prior)))
  invisible(x)
}

#' @rdname gp_sample
#' @export
plot.gp_draws <- function(x, which = NULL, ...) {
  check_no_dots(...)
  values <- as.matrix(x)
  names <- colnames(values)[!is.na(values[1, ])]
  shown <- if (is.character(which)) which else names[which %||% seq_len(min(length(names), 6))]
  if (!all(shown %in% names)) stop_unknown_parameters("which", which[!shown %in% names], names)
  axis_of <- function(name) {
    if (all(values[, name] > 0) && !startsWith(name, "trend.")) log else identity
  }
  label <- function(name) if (identical(axis_of(name), log)) paste0("log(", name, ")") else name
  old <- graphics::par(mfrow = rep(length(shown), 2), mar = c(3, 3, 0.5, 0.5), mgp = c(1.8, 0.6, 0))
  on.exit(graphics::par(old))
  for (down in shown) {
    for (across in shown) {
      at <- axis_of(across)(values[, across])
      if (down == across) {
        plot_margin(at, label(across), Find(function(own) own$name == down, x$prior), axis_of(down))
      } else if (match(down, shown) > match(across, shown)) {
        graphics::plot(
          at, axis_of(down)(values[, down]), pch = ".", xlab = label(across), ylab = label(down)
        )
      } else {
        graphics::plot.new()
      }
    }
  }
  invisible(x)
}

# A prior need not be normalised, so it is drawn to the posterior's height.
plot_margin <- function(at, label, prior, axis) {
  bars <- graphics::hist(at, 40, freq = FALSE, main = "", xlab = label, ylab = "", border = NA)
  if (!is.null(prior)) {
    grid <- seq(min(at), max(at), length.out = 100)
    is_log <- identical(axis, log)
    logs <- vapply(
      if (is_log) exp(grid) else grid, log_density_at, 0, entry = prior
    ) + is_log * grid
    graphics::lines(grid, max(bars$density) * exp(logs - max(logs)), lty = 2)
  }
}

#' @exportS3Method posterior::as_draws
as_draws.gp_draws <- function(x, ...) { # nolint: object_name.
  posterior::as_draws_matrix(as.matrix(x))
}

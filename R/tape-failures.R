#' What can be differentiated
#'
#' Inside [gpu_gradient()] the parameters are *tracked*, and so is whatever is computed from them.
#' A tracked value stands for a vector, matrix or array on the host, or for a `gpu_matrix`, and
#' gives the same answers. Write the function as you would for [optim()]. It is recorded afresh on
#' every call, so `if`, `for` and `while` work, and so do the functions that it calls, whether they
#' are yours or another package's R code.
#'
#' * **Arithmetic**: the operators, with recycling; the `Math` group; `ifelse`, `pmax`, `pmin`,
#'   `sweep`, `outer`, `diff`, `seq`, `atan2`.
#' * **Reductions**: `sum`, `prod`, `min`, `max`, `range`, `mean`, `rowSums` and its kin, `rowsum`,
#'   `proportions`, `marginSums`, with their arguments in any order.
#' * **Cells**: `[`, `[[` and `diag`, and assigning to them, in a plain vector too; `c`, `cbind`,
#'   `rbind`, `array`, `t`, `aperm`, `rep`, `rev`, `sort`, `toeplitz`, `embed`, `split`, `unlist`,
#'   `relist`; `dim` and names; the columns of a data frame.
#' * **Loops**: `lapply`, `sapply`, `vapply`, `mapply`, `apply`, `tapply`, `by`, `ave`, `Reduce`,
#'   `replicate`, `Vectorize`, `do.call`, `with`, `eval`.
#' * **Distributions**: the densities and distribution functions in [gpu_matrix-base], by every real
#'   argument; `dmultinom`; the continuous ones' quantiles; the functions of a [family()].
#' * **Series and curves**: `filter`, which gives no `ts`; `convolve`; `approx`, `approxfun` and
#'   `stepfun`; `spline` and `splinefun`, but not by their knots.
#' * **Searches**: `integrate`, by its limits too, and the `root` of `uniroot`.
#' * **Products**: `%*%`, `crossprod`, `tcrossprod`, with a sparse matrix of 'Matrix' too.
#' * **Factors**: `chol`, `gpu_chol`, `chol2inv`, `gpu_tri_inverse`, `forwardsolve`, `backsolve`,
#'   `solve`, `determinant`, `det`.
#' * **Decompositions**: `eigen`, if its values are real; `svd`; `qr`, and `qr.Q` and the others
#'   that take its result; `lm.fit`, `lm.wfit`.
#' * **Processes**: the covariance constructors and `coef<-`; [gp_cov()] and [gpu_dist()], by their
#'   points too; [gpu_dmvnorm()]; [gp_loglik()], by the parameters, `x`, `offset`, and a Gaussian
#'   `y` and `known_sd`.
#' * **Others**: those of [gpu_matrix-base] but `summary`; `gpu_matrix`, `as.matrix`, `as.numeric`,
#'   `gpu_ifelse`, `gpu_check`, `gpu_compute`; and whatever [gpu_primitive()] makes.
#'
#' Comparisons, `is.na()`, `round()`, `floor()`, `sign()`, `which.max()`, `order()`, `cut()` and the
#' like have no slope, and give plain values. `is.matrix()`, `class()` and `cat()` see the plain
#' value.
#'
#' @section Conventions:
#' * The derivative is that of the program as written. `chol()` reads the upper half, so the lower
#'   half of its argument has none.
#' * Nothing flows through a cell that the result does not use, such as the branch of `ifelse()`
#'   that is not taken, even if that cell is `NaN`.
#' * At zero, `abs()`, `sqrt()` and powers below 1 have slope zero, so that a zero distance is safe.
#' * Equal cells share their derivative, in `max()`, `pmax()`, `cummax()`, `sort()` and their kin.
#' * Eigenvectors and singular vectors have a derivative only where their values are distinct.
#'   Elsewhere they are an error.
#' * `integrate()` and `uniroot()` give R's own value, with the derivative of the exact integral or
#'   root. Tighten their tolerances if an optimiser finds the two at odds. An integrand that jumps
#'   is an error: integrate each side separately.
#' * A distribution function's slope by a shape or by degrees of freedom comes from differences,
#'   and has at least six digits. With `ncp`, all slopes do, and have five.
#'
#' @section What does not work:
#' A derivative is never dropped silently. Any other function ends in an error of class
#' `gpugp_not_differentiable`, at once or when its result is used, even inside `tryCatch()`. It
#' shows your call, and its line if R has kept the source, as `source(keep.source = TRUE)` does.
#'
#' | Instead of | Write |
#' |---|---|
#' | Complex numbers, `fft()` | The real and imaginary parts apart |
#' | `optim()` or `optimize()` inside | A search with [gpu_constant()] values; then its minimum |
#' | `rnorm(n, x)` and other draws | `qnorm(u, x)`, with `u` from `runif()` outside the function |
#' | `lm()` | `lm.fit()` |
#' | Compiled code, or any other function | [gpu_primitive()]; or [gpu_constant()], for no slope |
#'
#' S4 and reference methods of your own run as they are, and so do S3 methods that only R's own
#' functions call. There, put a tracked value first in `c()` and `sum()`, and do not test its type.
#'
#' A tracked value is valid only during its own evaluation. Its device memory is given back when
#' that ends, so [gpu_free()] does nothing to it. To keep a whole one with `<<-`, store
#' `gpu_constant()` of it.
#'
#' @examples
#' garch <- function(p, y) {
#'   h <- rep(var(y), length(y))
#'   for (t in 2:length(y)) h[t] <- p[1] + p[2] * y[t - 1]^2 + p[3] * h[t - 1]
#'   -sum(dnorm(y, 0, sqrt(h), log = TRUE))
#' }
#' gpu_gradient(garch, c(0.1, 0.1, 0.8), 100 * diff(log(EuStockMarkets[, "DAX"])))
#' try(gpu_gradient(function(p) besselJ(p, 0), 1))
#' @name gpu_tracked
#' @aliases gpu_tracked-class gpu_tracked_covariance-class
#' @evalRd method_aliases(c("gpu_tracked", "gpu_tracked_covariance", "gpu_tracked_qr"))
NULL

holds_tracked <- function(x) {
  if (!is.list(x)) {
    return(is_tracked(x) || is_tracked_covariance(x))
  }
  any_tracked(x) || any_of(holds_tracked, unclass(x)[vapply(x, is.list, NA)])
}

# Every check of a type describes a wrong one, so this is where it learns that one is tracked.
refuse_tracked <- function(x) {
  if (!is.null(session$tape) && holds_tracked(x)) {
    stop_untrackable(if (is.list(x)) "a list of tracked values" else "a tracked value", "here")
  }
}

# Says which of the user's calls was running, and unless `where` has done so, how to get round it.
stop_untrackable <- function(what, where, fn = NULL, advise = TRUE, failed = NULL) {
  own <- users_call(failed)
  name <- called_name(own$call)
  abort(
    c("not_differentiable", "bad_argument"),
    "no derivative can pass through ", what, " ", where, ".",
    if (!is.null(own)) paste0("\nIn `", shortened(own$call), "`", own$line, "."),
    if (advise) paste0("\n", way_round(name)),
    fn = fn %||% if (nzchar(name)) name else if (!is.null(failed)) "gpu_gradient"
  )
}

shortened <- function(code) {
  text <- deparse(code, 100L, nlines = 2L)
  paste0(trimws(text[[1]], "right"), if (length(text) > 1) " ...")
}

way_round <- function(name) {
  if (name %in% c("optim", "optimize", "optimise", "nlm", "nlminb")) {
    paste(
      "Search with gpu_constant() of the parameters, then evaluate the function at that optimum",
      "with the tracked ones: its derivative is the minimum's."
    )
  } else if (name %in% c("lm", "lsfit", ".lm.fit")) {
    "Use lm.fit(), with a model.matrix()."
  } else if (startsWith(name, "r") && exists(sub("r", "q", name), asNamespace("stats"))) {
    paste0("Draw with runif() outside the function, and give those to ", sub("r", "q", name), "().")
  } else if (name == "ts") {
    "Use the plain vector."
  } else {
    "Give it a rule with gpu_primitive(), or gpu_constant() arguments if no derivative should flow."
  }
}

# The latest `call` from the user's own code, and its `line` if R has kept the source. A primitive
# has no frame, and is known only as the call that `failed`.
users_call <- function(failed = NULL) {
  frames <- sys.frames()
  parents <- sys.parents()
  is_users <- vapply(seq_along(frames), FUN.VALUE = NA, function(k) {
    fn <- sys.function(k)
    typeof(fn) == "closure" && is.null(attr(fn, "original")) && is_scoped(environment(fn)) &&
      !environmentName(topenv(environment(fn))) %in% c("base", "stats")
  })
  calls <- lapply(sys.calls(), `attr<-`, "srcref", NULL)
  # A package's function is the user's only if it is the outermost.
  is_first <- seq_along(frames) == match(TRUE, is_users)
  is_users <- is_users & (is_first | !vapply(frames, is_in_package, NA))
  latest_first <- rev(which(is_users))
  is_scoped_frame <- vapply(frames, is_scoped, NA)
  for (code in c(list(failed), rev(calls[parents %in% which(is_scoped_frame)]))) {
    for (k in latest_first) {
      line <- if (is.call(code)) line_of(code, body(sys.function(k)), sys.function(k))
      if (!is.null(line)) {
        return(list(call = unwritten(code), line = line))
      }
    }
  }
  NULL
}

is_in_package <- function(env) isNamespace(topenv(env)) && environmentName(topenv(env)) != "gpugp"

# NULL if the call is not in the code, and "" if its source was not kept.
line_of <- function(call, code, source) {
  if (identical(code, call)) {
    line <- utils::getSrcLocation(source)
    file <- utils::getSrcFilename(source)
    has_file <- isTRUE(nzchar(file) && !startsWith(file, "<"))
    return(if (is.null(line)) "" else paste0(", at line ", line, if (has_file) paste(" of", file)))
  }
  sources <- attr(code, "srcref")
  for (k in seq_along(code)) {
    line <- if (is.call(code) && is.call(code[[k]])) {
      line_of(call, code[[k]], if (is.list(sources)) sources[[k]] else source)
    }
    if (!is.null(line)) {
      return(line)
    }
  }
  NULL
}

# What R says when one of its own functions meets a tracked value, or a list of them.
untrackable_signs <- paste(
  "S4|list|[Nn]umeric|atomic|for\\(\\) loop|invalid ('.*' )?(arg|value)|as logical|\\.Data",
  "replacement (has )?length|long vectors|(must be|not) an? (array|matrix|vector)|is\\.matrix",
  "invalid input|invalid ('.' )?type|only to vectors|requires vector|non-vector|cannot coerce",
  sep = "|"
)

# R's own message does not say that tracking is the cause.
explaining_failures <- function(code) {
  explain <- function(condition) {
    said <- paste0("it seems, where R said: ", sub("[.]$", "", conditionMessage(condition)))
    stop_untrackable("this function,", said, failed = conditionCall(condition))
  }
  withCallingHandlers(
    code,
    error = function(error) {
      if (!inherits(error, c("simpleError", "C++Error"))) {
        return()
      }
      said <- conditionMessage(error)
      is_sign <- grepl(untrackable_signs, said) && !startsWith(said, "unused argument")
      if (is_sign && !raised_by_user()) explain(error)
    },
    # The mean of a list is only NA, with a warning.
    simpleWarning = function(warning) {
      frame <- Position(function(k) identical(sys.function(k), mean.default), seq_len(sys.nframe()))
      if (!is.na(frame) && holds_tracked(sys.frame(frame)$x)) explain(warning)
    }
  )
}

raised_by_user <- function() {
  stops <- Filter(function(k) identical(sys.function(k), stop), seq_len(sys.nframe()))
  if (length(stops) == 0) {
    return(FALSE)
  }
  caller <- sys.frame(sys.parents()[[max(stops)]])
  !environmentName(topenv(caller)) %in% c("base", "stats")
}

#' What can be differentiated
#'
#' Inside [gpu_gradient()] the parameters are *tracked*, and so is whatever is computed from them.
#' A tracked value stands for a vector or matrix on the host, or for a `gpu_matrix`, and gives the
#' same answers. The function is recorded afresh on every call, so `if`, `for` and `while` work.
#'
#' * **Arithmetic**: the operators, with recycling; the `Math` group; `ifelse`, `gpu_ifelse`,
#'   `pmax`, `pmin`, `sweep`, `diff`.
#' * **Reductions**: `sum`, `prod`, `min`, `max`, `range`, `mean`, `rowSums`, `colSums`, `rowMeans`,
#'   `colMeans`.
#' * **Cells**: `[`, `[[` and `diag`, and assigning to them; `t`, `c`, `cbind`, `rbind`, `rep`,
#'   `rev`, `sort`, `lapply`, `Map`; setting `dim` or names.
#' * **Conversions**: `gpu_matrix`, `as.matrix`, `as.vector`, `as.numeric`, `gpu_check`,
#'   `gpu_compute`.
#' * **Products**: `%*%`, `crossprod`, `tcrossprod`.
#' * **Factors**: `chol`, `gpu_chol`, `chol2inv`, `gpu_tri_inverse`, `forwardsolve`, `backsolve`,
#'   `solve`, `determinant`, `det`.
#' * **Decompositions**: `eigen`, `svd`, `qr`, and `qr.Q` and the others that take its result.
#' * **Processes**: the covariance constructors and `coef<-`; [gp_cov()] and [gpu_dist()], by their
#'   points too; [gpu_dmvnorm()]; [gp_loglik()], by the parameters, `x`, `offset`, and a Gaussian
#'   `y` and `known_sd`.
#' * **Others**: those of [gpu_matrix-base] but `summary`, and whatever [gpu_primitive()] makes.
#'
#' Comparisons, `is.na()`, `round()`, `floor()`, `sign()`, `which.max()`, `order()` and the like
#' have no slope, and give plain values.
#'
#' @section Conventions:
#' * The derivative is that of the program as written. `chol()` reads the upper half, so the lower
#'   half of its argument has none.
#' * Nothing flows through a cell that the result does not use, such as the branch of `ifelse()`
#'   that is not taken, even if that cell is `NaN`.
#' * At zero, `abs()`, `sqrt()` and powers below 1 have slope zero, so that a zero distance is safe.
#' * Equal extremes share their derivative, in `pmax()` and `pmin()` too.
#' * Eigenvectors and singular vectors have a derivative only where their values are distinct.
#'   Elsewhere they are an error.
#' * In the function, and in your other functions that it names, `is.matrix()`, `is.numeric()`,
#'   `class()` and the like answer as for the plain value.
#'
#' @section What R cannot dispatch:
#' A derivative is never dropped silently. Each of these is an error of class
#' `gpugp_not_differentiable`, at once or when its result is used, even inside `tryCatch()`. Here
#' `x` is tracked.
#'
#' | Instead of | Write |
#' |---|---|
#' | `c(1, x)`, `sum(1, x)`, `max(0, x)` | `append(1, x)`, `sum(x, 1)`, `max(x, 0)` |
#' | `sapply()`, `vapply()`, `unlist()`, `apply()` of a plain matrix | `do.call(c, lapply(v, f))` |
#' | `z[1] <- x`, for an ordinary `z` | `z <- z + 0 * x[1]` first, which makes `z` tracked |
#' | `dexp(x)`, `dbeta(x)` and other densities | Their formula, with `log()` and `lgamma()` |
#' | `for (value in x)` | `for (value in as.list(x))` |
#' | `stats::dnorm(x)`, `base::ifelse()` | `dnorm(x)`, `ifelse()`, with gpugp attached |
#' | Any other function | [gpu_primitive()], or [gpu_constant()] if no derivative should flow |
#'
#' A tracked value is valid only during its own evaluation. Its device memory is given back when
#' that ends, so [gpu_free()] does nothing to it.
#'
#' @examples
#' gpu_gradient(function(p) sum(ifelse(p > 0, log(abs(p)), 0)), c(-1, 0, 2))
#' try(gpu_gradient(function(p) max(0, p), 1))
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
    c("not_differentiable", "bad_argument"), "no derivative can pass through ", what, " ", where, ".",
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
      "Search with gpu_constant() of the parameters, and then evaluate the function at that optimum",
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
  is_users <- is_users & (!vapply(frames, is_in_package, NA) | seq_along(frames) == match(TRUE, is_users))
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
  "invalid input|invalid type",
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
      if (grepl(untrackable_signs, conditionMessage(error)) && !raised_by_user()) explain(error)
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

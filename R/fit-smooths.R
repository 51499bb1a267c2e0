# mgcv's smooths in the trend, as mixed models. Each is rewritten as terms that call two functions
# in the formula's environment: unpenalised(s(x)) for the trend, and penalised(s(x), k) for its kth
# random effect, whose one group is penalised(s(x), 0).
#
# A smooth has its `call` and mgcv's `spec`. Once it has `bases`, it has a matrix for each of its
# `parts` that turns their columns into those of a term: first the trend's, and then each effect's.

is_smooth <- function(effect) isTRUE(effect$is_smooth)

summands <- function(side) {
  found <- list()
  while (called_name(side) == "+" && length(side) == 3) {
    found <- c(list(side[[3]]), found)
    side <- side[[2]]
  }
  c(list(side), found)
}

smooths_in <- function(trend) {
  env <- environment(trend) %||% globalenv()
  is_wanted <- function(term) called_name(term) %in% c("s", "t2") && is_foreign_call(term, env)
  smooths <- lapply(Filter(is_wanted, summands(trend[[2]])), function(call) {
    if (!requireNamespace("mgcv", quietly = TRUE)) {
      bad_argument("smooths in `trend` need the package mgcv.")
    }
    call[[1]] <- as.name(called_name(call))
    spec <- by_mgcv(call, eval(call, list(s = mgcv::s, t2 = mgcv::t2), env))
    if (!is.null(c(spec$sp, spec$id))) {
      bad_argument(
        backquote(deparse1(call)), " cannot have `sp` or `id`. Use `fixed` and `starts`."
      )
    }
    variables <- setdiff(c(spec$term, spec$by), "NA")
    list(
      call = call, spec = spec, variables = sapply(variables, str2lang, simplify = FALSE),
      names = spec$label
    )
  })
  keys <- vapply(smooths, function(smooth) paste(smooth$spec$label, smooth$spec$by), "")
  for (smooth in smooths[duplicated(keys)]) {
    bad_argument("`trend` has ", backquote(smooth$spec$label), " twice.")
  }
  smooths
}

by_mgcv <- function(call, work) {
  tryCatch(work, error = function(error) {
    bad_argument(
      "mgcv cannot make ", backquote(toString(deparse1(call), 60)), ": ", conditionMessage(error)
    )
  })
}

with_basis <- function(smooth, rows_of, env) {
  rows <- rows_of(all.vars(smooth$call))
  data <- smooth_data(smooth, function(code) eval(code, rows, env))
  bases <- by_mgcv(smooth$call, mgcv::smoothCon(smooth$spec, data, absorb.cons = TRUE))
  widths <- vapply(bases, function(basis) ncol(basis$X), 0)
  parts <- list(matrix(0, sum(widths), 0))
  smooth$names <- NULL
  for (k in seq_along(bases)) {
    mixed <- by_mgcv(smooth$call, mgcv::smooth2random(bases[[k]], names(data), 2))
    # The columns for new rows need not be those that were fitted, but span the same.
    decomposition <- qr(mgcv::PredictMat(bases[[k]], data), tol = 1e-12)
    into <- function(columns) {
      found <- matrix(0, sum(widths), ncol(columns))
      found[sum(widths[seq_len(k - 1)]) + seq_len(widths[[k]]), ] <- qr.coef(decomposition, columns)
      replace(found, is.na(found), 0)
    }
    if (length(mixed$Xf) > 0) parts[[1]] <- cbind(parts[[1]], into(mixed$Xf))
    parts <- c(
      parts, lapply(unname(mixed$rand), function(own) into(own / sqrt(mean(rowSums(own^2)))))
    )
    numbers <- if (length(mixed$rand) == 1) "" else seq_along(mixed$rand)
    smooth$names <- c(smooth$names, paste0(bases[[k]]$label, numbers, recycle0 = TRUE))
    bases[[k]]$X <- NULL
  }
  c(smooth[c("call", "variables", "names")], list(bases = bases, parts = parts))
}

smooth_data <- function(smooth, evaluate) {
  values <- lapply(smooth$variables, function(code) {
    value <- evaluate(code)
    if (is_categorical(value)) as.factor(value) else as_number_column(value, deparse1(code))
  })
  with_rows_of(lapply(values, drop), NROW(values[[1]]))
}

trend_with_smooths <- function(trend, smooths) {
  if (length(smooths) == 0) {
    return(trend)
  }
  terms <- lapply(summands(trend[[2]]), function(term) {
    smooth <- Find(function(smooth) is_call_of(smooth, term), smooths)
    if (is.null(smooth)) {
      term
    } else {
      if (length(smooth$parts[[1]]) > 0) call("unpenalised", smooth$call)
    }
  })
  trend[[2]] <- Reduce(function(a, b) call("+", a, b), Filter(Negate(is.null), terms)) %||% 1
  trend
}

is_call_of <- function(smooth, term) {
  called_name(term) == called_name(smooth$call) &&
    identical(deparse(as.list(term)[-1]), deparse(as.list(smooth$call)[-1]))
}

smooth_effects <- function(smooths) {
  do.call(c, lapply(smooths, function(smooth) {
    Map(smooth$names, seq_along(smooth$names) + 0, USE.NAMES = FALSE, f = function(name, k) {
      list(
        groups = list(call("penalised", smooth$call, 0)), slope = call("penalised", smooth$call, k),
        name = name, is_smooth = TRUE
      )
    })
  }))
}

# Saved fits hold these closures, so what they call must keep its name.
with_smooth_functions <- function(env, smooths) {
  if (length(smooths) == 0) {
    return(env)
  }
  list2env(parent = env, list(
    unpenalised = function(term) smooth_columns(smooths, substitute(term), parent.frame(), 0),
    penalised = function(term, k) {
      smooth_columns(smooths, substitute(term), parent.frame(), if (k > 0) k)
    }
  ))
}

# Those of one part, or with none a 1 for each complete row.
smooth_columns <- function(smooths, term, frame, part) {
  smooth <- Find(function(smooth) is_call_of(smooth, term), smooths)
  data <- smooth_data(smooth, function(code) eval(code, frame))
  complete <- stats::complete.cases(data)
  if (is.null(part) || is.null(smooth$bases)) {
    return(ifelse(complete, 1, NA_real_))
  }
  data <- data[complete, , drop = FALSE]
  columns <- if (any(complete)) {
    do.call(cbind, lapply(smooth$bases, mgcv::PredictMat, data)) %*% smooth$parts[[part + 1]]
  }
  with_gaps(columns %||% smooth$parts[[part + 1]][0, , drop = FALSE], complete)
}

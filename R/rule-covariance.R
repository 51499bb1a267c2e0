# Covariances whose parameters are tracked, and the reverse rule of gp_cov().

# `values` are those at positions `at` among all the parameters, fixed ones included. This is not a
# gp_covariance, so any function without a rule refuses it.
#' @include tape.R
setClass(
  "gpu_tracked_covariance",
  slots = c(covariance = "ANY", values = "gpu_tracked", at = "integer")
)

is_tracked_covariance <- function(x) isS4(x) && inherits(x, "gpu_tracked_covariance")

# The `covariance` with plain values, and the tracked `values` `at` its positions, if any.
covariance_parts <- function(x) {
  if (!is_tracked_covariance(x)) {
    return(list(covariance = x, values = NULL, at = integer()))
  }
  list(covariance = x@covariance, values = x@values, at = x@at)
}

# `values` is a list of vectors, which together stand `at` the positions.
tracked_covariance <- function(covariance, values, at) {
  if (length(at) == 0) {
    return(covariance)
  }
  values <- Filter(length, unname(values))
  x <- session$empty_tracked_covariance
  attr(x, "covariance") <- covariance
  attr(x, "values") <- if (length(values) == 1) values[[1]] else rearranged(values, c)
  attr(x, "at") <- as.integer(at)
  x
}

# Those in a constructor's frame.
tracked_arguments <- function(frame) {
  if (!is.null(session$tape)) Filter(is_tracked, as.list(frame))
}

# Gives the constructor's frame plain values, and calls `construct` again. An argument can be
# tracked if it is, cell for cell, the parameters of the kind that has its name.
tracked_constructor <- function(frame, construct) {
  tracked <- lapply(tracked_arguments(frame), off_device)
  list2env(lapply(tracked, value_of), frame)
  covariance <- construct()
  parameters <- covariance_parameters(covariance)
  at <- lapply(names(tracked), function(name) {
    own <- which(parameters$kind == name)
    if (!identical(unname(parameters$value[own]), as.double(value_of(tracked[[name]])))) {
      stop_untrackable(paste0("`", name, "`"), "here. `coef<-` sets any parameter", advise = FALSE)
    }
    own
  })
  tracked_covariance(covariance, tracked, unlist(at))
}

parameter_count <- function(covariance) length(covariance_parameters(covariance)$name)

combine_tracked_covariances <- function(operator, e1, e2) {
  sides <- lapply(list(e1, e2), covariance_parts)
  plain <- lapply(sides, function(side) value_of(side$covariance))
  combined <- get(operator, baseenv())(plain[[1]], plain[[2]])
  tracked_covariance(
    combined, lapply(sides, `[[`, "values"),
    c(sides[[1]]$at, sides[[2]]$at + parameter_count(plain[[1]]))
  )
}

set_methods("Ops", c("e1", "e2"), class = "gpu_tracked_covariance", function(e1, e2) {
  combine_tracked_covariances(.Generic, e1, if (!missing(e2)) e2)
})

#' @export
coef.gpu_tracked_covariance <- function(object, ...) {
  values <- coef(object@covariance, ...)
  at <- match(object@at, which(covariance_parameters(object@covariance)$free))
  is_free <- which(!is.na(at))
  tracked_assignment(values, list(at[is_free]), object@values[is_free])
}

# `coef<-`, where either side is tracked.
set_tracked_coefficients <- function(object, value) {
  parts <- covariance_parts(object)
  value <- off_device(value)
  covariance <- `coef<-`(parts$covariance, value = value_of(value))
  parameters <- covariance_parameters(covariance)
  at <- if (is.null(names(value))) which(parameters$free) else match(names(value), parameters$name)
  kept <- which(!parts$at %in% at)
  taken <- if (is_tracked(value)) which(!duplicated(at, fromLast = TRUE))
  values <- list(parts$values[kept], value[taken])
  tracked_covariance(covariance, values, c(parts$at[kept], at[taken]))
}

#' @export
print.gpu_tracked_covariance <- function(x, ...) {
  writeLines("<tracked covariance>")
  print(x@covariance, ...)
  invisible(x)
}

#' @include matrix-print.R
setMethod("show", "gpu_tracked_covariance", function(object) print.gpu_tracked_covariance(object))

# Only free parameters are differentiated, so this frees those that are tracked. It gives the
# covariance, and where they come `among_free` ones.
freeing_tracked <- function(parts) {
  covariance <- parts$covariance
  if (length(parts$at) == 0) {
    return(list(covariance = covariance, among_free = integer()))
  }
  parameters <- covariance_parameters(covariance)
  freed <- parameters$leaf[parts$at[!parameters$free[parts$at]]]
  for (leaf in freed) covariance$leaves[[leaf]]["fixed"] <- list(NULL)
  is_free <- parameters$free | parameters$leaf %in% freed
  list(covariance = covariance, among_free = cumsum(is_free)[parts$at])
}

tracked_covariance_matrix <- function(covariance, x, x2, precision) {
  parts <- covariance_parts(covariance)
  freed <- freeing_tracked(parts)
  job <- NULL
  forward <- function(values, x, x2) {
    job <<- prepare_covariance(freed$covariance, x, x2, choose_place(precision, x, x2))
    job[c("x", "x2")] <<- lapply(job[c("x", "x2")], keep_on, tape = session$tape)
    covariance_of_job(job)
  }
  track(list(parts$values, x, x2), forward, function(bar, result, wanted, values, x, x2) {
    slopes <- adjoint_of_job(job, bar, x, x2, any(wanted[-1]))
    list(as.vector(slopes)[freed$among_free], attr(slopes, "x", TRUE), attr(slopes, "x2", TRUE))
  })
}

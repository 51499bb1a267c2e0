# A saved fit holds what its model uses. What else update() can use, the whole call and every column
# of added rows, is `unsaved`: it is in a workspace, which is saved empty.

unsaved <- function(fit, name) native_workspace_content(fit[["unsaved"]])[[name]]

# Other fits may share the old workspace, so it is never changed.
with_unsaved <- function(fit, name, value) {
  old <- native_workspace_content(fit[["unsaved"]])
  fit$unsaved <- new_workspace()
  list2env(replace(as.list(old), name, list(value)), native_workspace_content(fit$unsaved))
  fit
}

with_call <- function(fit, call) {
  call <- small_call(call)
  fit$call <- saved_call(call)
  with_unsaved(fit, "call", call)
}

#' @rdname gp_add
#' @importFrom stats getCall
#' @export
getCall.gp_fit <- function(x, ...) unsaved(x, "call") %||% open_fit(x)$call

# do.call() puts values in a call, and with them their environments.
small_call <- function(call) {
  if (is.function(call[[1]])) call[[1]] <- quote(gpugp::gp_fit)
  for (name in intersect(c("formula", "trend", "random", "dispersion"), names(call))) {
    if (inherits(call[[name]], "formula")) attributes(call[[name]]) <- NULL
  }
  call
}

not_saved <- as.name("<not saved>")

# These arguments can hold what the model does not use.
row_arguments <- c("data", "subset", "known_sd", "weights", "cluster")

saved_call <- function(call) {
  for (name in names(call)[-1]) {
    is_private <- name %in% row_arguments && holds_data(call[[name]])
    call[name] <- list(if (is_private) not_saved else small_parts(call[[name]]))
  }
  call
}

# More numbers than this are data, and no longer a choice of rows.
most_saved_numbers <- 6

# Longer code than this is not kept either.
most_saved_names <- 200

holds_data <- function(code) {
  if (is.call(code) && length(all.names(code)) > most_saved_names) {
    return(TRUE)
  }
  constants <- function(code) {
    if (is.call(code) || is.pairlist(code)) {
      do.call(c, lapply(as.list(code), constants))
    } else if (!is.name(code)) {
      list(code)
    }
  }
  found <- constants(without_source(code))
  is_number <- function(x) {
    (is.numeric(x) || is.logical(x)) && length(x) == 1 && is.null(attributes(x))
  }
  length(found) > most_saved_numbers || !all(vapply(found, is_number, NA))
}

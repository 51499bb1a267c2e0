#' Exact Gaussian processes on a GPU
#'
#' Start with [gp_fit()] for regression, [gp_objective()] to fit a model inside [optim()], or
#' [gpu_matrix()] and [gpu_gradient()] to write your own. A fit can have a [family][gp_families],
#' [groups and several responses][gp_models], [sf data][gp_spatial] or [millions of
#' rows][gp_vecchia]. [gpu_devices()] says what hardware was found; with no GPU, everything runs on
#' the CPU.
#'
#' @section Errors:
#' Every error inherits `gpugp_error` and one of these classes:
#'
#' * `gpugp_bad_argument`: a wrong type, shape, view or value.
#'   A value outside its range is also a `gpugp_out_of_range`.
#'   If a [derivative][gpu_tracked] would be lost, it is also a `gpugp_not_differentiable`.
#' * `gpugp_check_failed`: a cell on the device failed a check; see [gpu_check()].
#' * `gpugp_not_positive_definite`: a Cholesky factorisation failed.
#' * `gpugp_out_of_memory`: the message gives the bytes needed and available.
#' * `gpugp_device_error`: the device is missing, lost or refused, or was used in a forked process.
#'   If a worker of a [cluster][gp_vecchia] died, it is also a `gpugp_worker_failed`.
#' * `gpugp_internal_error`: a fault in gpugp itself, which is worth reporting.
#'
#' Objects that existed before an error or an interrupt stay valid.
#'
#' @section Options:
#' * `gpugp.memory_limit`: the most bytes to hold on a device. On the CPU, the limit of a container
#'   or job (its control group) applies too.
#' * `gpugp.threads`: the threads that the CPU back end uses outside BLAS. By default it is every
#'   core that the process may run on, up to 16 or `OMP_NUM_THREADS`. `OMP_THREAD_LIMIT` and
#'   `_R_CHECK_LIMIT_CORES_` cap it. Results do not depend on it.
#'
#' @keywords internal
#' @useDynLib gpugp, .registration = TRUE
#' @importFrom Rcpp sourceCpp
#' @importFrom methods Ops new setClass setMethod show
#' @importFrom stats coef
"_PACKAGE"

session <- new.env(parent = emptyenv())

`%||%` <- function(x, otherwise) if (is.null(x)) otherwise else x

.onLoad <- function(libname, pkgname) {
  session$empty_matrix <- new("gpu_matrix")
  session$empty_tracked <- new("gpu_tracked")
  session$empty_tracked_covariance <- new("gpu_tracked_covariance")
  # A driver that is still working when R exits can crash it.
  reg.finalizer(session, function(session) if (isTRUE(session$loaded)) native_settle(FALSE), TRUE)
  session$loaded <- TRUE
}

.onUnload <- function(libpath) {
  native_settle(TRUE)
  session$loaded <- FALSE
}

# The C++ code calls these two.
kernel_file <- function(name) {
  path <- system.file("kernels", name, package = "gpugp", mustWork = TRUE)
  paste0(readLines(path), "\n", collapse = "")
}

cpu_threads <- function() {
  threads <- getOption("gpugp.threads", min(native_host()$cores, 16, count_in("OMP_NUM_THREADS")))
  as.integer(min(check_count(threads, "options(gpugp.threads)"), thread_limit()))
}

# What a scheduler or R CMD check allows, whatever the option says.
thread_limit <- function() {
  is_checked <- !tolower(Sys.getenv("_R_CHECK_LIMIT_CORES_")) %in% c("", "false")
  min(1024, count_in("OMP_THREAD_LIMIT"), if (is_checked) 2)
}

# NULL unless the environment variable is a count. OpenMP allows a list, whose first is the
# outermost.
count_in <- function(variable) {
  count <- strtoi(sub(",.*", "", Sys.getenv(variable)), 10L)
  if (isTRUE(count > 0)) count
}

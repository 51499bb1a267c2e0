#' Device memory and queued work
#'
#' R's garbage collector cannot see device memory, so gpugp counts it, keeps freed buffers for
#' reuse, and runs the collector when memory is tight. `options(gpugp.memory_limit = bytes)` lowers
#' the limit.
#'
#' Operations return before the device has finished them. `gpu_wait()` waits, which only timing
#' needs. It does not evaluate pending expressions: [gpu_compute()] does.
#'
#' @param reset_peak Whether to start the peak again, from what is held now.
#' @return `gpu_memory()`: a list of bytes on the device in use: `in_use`, `pooled` (kept for
#'   reuse), `peak` (of those two together) and `limit`. `gpu_wait()`: `NULL`, invisibly.
#' @examples
#' x <- gpu_matrix(diag(200))
#' gpu_memory()
#' system.time({
#'   y <- x %*% x
#'   gpu_wait()
#' })
#' @export
gpu_memory <- function(reset_peak = FALSE) {
  usage <- native_usage(current_place(), check_flag(reset_peak, "reset_peak"))
  usage[c("in_use", "pooled", "peak", "limit")]
}

#' @rdname gpu_memory
#' @export
gpu_wait <- function() {
  invisible(native_wait(current_place()))
}

#' Time each kernel
#'
#' Evaluates an expression, and reports the time that each kind of kernel took on the device in
#' use, from OpenCL's events. Run the expression once beforehand, so that its kernels are built.
#'
#' @param expr An R expression. If its value is a pending `gpu_matrix`, that is computed too.
#' @return A data frame, slowest first, of `kernel`, `launches`, `seconds`, `gflops` and
#'   `gbytes_per_second`. A rate is `NA` where it is not counted; for covariances and expressions it
#'   rests on an estimate. The attribute `"elapsed"` is the time on the clock. The `"cpu"` back end
#'   has no kernels, and gives no rows.
#' @examples
#' k <- gp_cov(cov_exponential(1, 0.5), runif(300))
#' gpu_profile(gpu_chol(k))
#' @export
gpu_profile <- function(expr) {
  place <- current_place()
  native_start_profile(place)
  on.exit(native_finish_profile(place))
  start <- Sys.time()
  if (is_gpu_matrix(expr)) native_materialise(expr)
  native_wait(place)
  elapsed <- as.double(Sys.time() - start, units = "secs")

  kernels <- native_finish_profile(place)
  column <- function(k) vapply(kernels, `[[`, 0, k, USE.NAMES = FALSE)
  rate <- function(k) replace(column(k), column(k) == 0, NA) / column(2) / 1e9
  profile <- data.frame(
    kernel = as.character(names(kernels)), launches = column(1), seconds = column(2),
    gflops = rate(3), gbytes_per_second = rate(4)
  )
  profile <- profile[order(-profile$seconds), ]
  rownames(profile) <- NULL
  structure(profile, elapsed = elapsed)
}

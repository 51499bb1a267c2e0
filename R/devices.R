#' List and choose devices
#'
#' `gpu_devices()` lists the CPU back end and every OpenCL device. `gpu_use()` chooses where new
#' objects go; existing ones stay where they are. Until it is called, the environment variable
#' `GPUGP_DEVICE` chooses, and its default is `"auto"`. No driver is loaded while only `"cpu"` is
#' asked for.
#'
#' Where there is a GPU, `"auto"` times a matrix product on each GPU and on the CPU, once in a
#' session, and takes the fastest that works. Drivers can miscompile, so each kernel of a covariance
#' or likelihood is checked against the CPU before its first use. One that fails is rebuilt without
#' optimisation. If it fails again, that call is an error, the device is refused, and `"auto"` moves
#' on to the next. [gpu_selftest()] checks every kind of kernel.
#'
#' A desktop card is slow in double precision, but NVIDIA's (compute capability 7.5 and up) can
#' build an equally accurate product from 8-bit integer ones. An H100 or H200 does its large
#' products faster that way too. A short measurement decides. The environment variable
#' `GPUGP_PRODUCT`, `"8-bit"` or `"ordinary"`, overrides it at any time.
#'
#' The CPU back end multiplies and solves with vector kernels of its own, unless a short trial finds
#' R's BLAS much faster. `GPUGP_CPU_PRODUCT`, `"BLAS"` or `"own"`, overrides that at any time.
#'
#' Kernels fit themselves to a device's limits. To work round a driver or to test, these
#' environment variables lower the limits, if set before the device is first used:
#' `GPUGP_MAX_BUFFER` and `GPUGP_MAX_LOCAL_MEMORY` (bytes), `GPUGP_MAX_WORK_GROUP` (items) and
#' `GPUGP_MAX_COMPUTE_CAPABILITY` (80 for NVIDIA's 8.0; 0 turns the matrix units off).
#' `GPUGP_OPENCL_LIBRARY` names an OpenCL library that the system would not find.
#' `GPUGP_UNOPTIMISED` is `"all"`, or kernels' names with commas between, to build without the
#' driver's optimiser: they build sooner and run slower.
#'
#' @param device One of
#' * `"auto"`: the fastest in double precision of the GPUs that work and `"cpu"`;
#' * `"gpu"`: the fastest of those GPUs, or an error;
#' * `"opencl"`: the first OpenCL device of any type that is not refused;
#' * an `id` from `gpu_devices()`, such as `"opencl:2"` or `"cpu"`.
#' @return `gpu_devices()`: a data frame of `id`, `name`, `type`, `memory` in bytes, `double`
#'   (whether it has double precision), `matrix_units` (whether gpugp uses its
#'   double-precision ones), `product` (what multiplies large matrices), `gflops` (the
#'   speed that `"auto"` measured, or `NA`) and `note` (why `"auto"` passes it over, or `""`).
#'   Printing it says what to install if there is no GPU.
#'
#'   `gpu_use()`: the previous id, invisibly; or if no device has been needed yet, the first choice,
#'   such as `"auto"`. Either can be given back to it. `gpu_device()`: the id in use.
#' @examples
#' gpu_devices()
#' previous <- gpu_use("cpu")
#' gpu_device()
#' gpu_use(previous)
#' @export
gpu_devices <- function() {
  devices <- ranked_devices()
  usable <- devices$works & devices$double
  has_units <- function(row) row > 1 && usable[[row]] && native_matrix_units(row - 1)
  devices$matrix_units <- vapply(seq_along(devices$id), has_units, NA)
  product <- function(row) {
    if (usable[[row]]) native_product_name(row - 1) else NA_character_
  }
  devices$product <- vapply(seq_along(devices$id), product, "")
  shown <- c("id", "name", "type", "memory", "double", "matrix_units", "product", "gflops", "note")
  structure(devices[shown], class = c("gpu_devices", "data.frame"))
}

#' @export
print.gpu_devices <- function(x, ...) {
  shown <- as.data.frame(x)
  if (is.numeric(shown$memory)) shown$memory <- sprintf("%.1f GiB", shown$memory / 2^30)
  if (is.numeric(shown$gflops)) shown$gflops <- signif(shown$gflops, 2)
  has_notes <- all(c("id", "note") %in% names(shown))
  print(if (has_notes) shown[names(shown) != "note"] else shown, ...)
  if (has_notes) {
    notes <- paste0("\"auto\" passes over ", shown$id, ": ", shown$note, ".")[nzchar(shown$note)]
    writeLines(strwrap(notes, exdent = 2))
  }
  if (length(working_gpus()) == 0) writeLines(strwrap(why_no_gpu()))
  invisible(x)
}

#' @rdname gpu_devices
#' @export
gpu_use <- function(device) {
  check_string(device, "device")
  # A first choice that makes no sense must not stand in the way of another.
  previous <- session$device %||% if (is_device_name(first_choice())) first_choice() else "cpu"
  choose_device(device, "`device`")
  invisible(previous)
}

#' @rdname gpu_devices
#' @export
gpu_device <- function() {
  if (is.null(session$device)) {
    choose_device(first_choice(), "GPUGP_DEVICE")
  } else if (session$is_automatic && is_refused(session$device)) {
    choose_device("auto")
  }
  session$device
}

first_choice <- function() {
  wanted <- Sys.getenv("GPUGP_DEVICE")
  if (nzchar(wanted)) wanted else "auto"
}

is_device_name <- function(device) grepl("^(cpu|auto|gpu|opencl|opencl:[0-9]+)$", device)

choose_device <- function(device, source) {
  session$device <- resolve_device(device, source)
  session$is_automatic <- device == "auto"
}

resolve_device <- function(device, source) {
  if (!is_device_name(device)) {
    bad_argument(
      source, " is \"", device, "\", but it must be \"auto\", \"gpu\", \"cpu\", \"opencl\" or an ",
      "id from gpu_devices()."
    )
  }
  switch(device,
    cpu = "cpu",
    auto = c(faster_gpus(), "cpu")[[1]],
    gpu = if (length(working_gpus()) > 0) working_gpus()[[1]] else stop_no_gpu(),
    resolve_opencl(device)
  )
}

resolve_opencl <- function(device) {
  found <- opencl_devices()
  id <- if (device == "opencl") c(found$id[!nzchar(found$problem)], "opencl:1")[[1]] else device
  if (!id %in% found$id) {
    advice <- if (nrow(found) == 0) why_no_gpu() else paste0("There are ", toString(found$id), ".")
    abort("device_error", "there is no device \"", device, "\". ", advice)
  }
  if (is_refused(id)) native_wait(place_at("single", id)) # which says why
  id
}

is_refused <- function(id) id != "cpu" && native_is_refused(device_number(id))

# The CPU is 0.
device_number <- function(id) {
  if (id == "cpu") 0L else as.integer(substring(id, nchar("opencl:") + 1))
}

# A device and a precision, as the C++ code takes them.
place_at <- function(precision = "double", device = gpu_device()) {
  single <- check_choice(precision, "precision", c("double", "single")) == "single"
  c(device_number(device), single)
}

# The device in use, for questions whose answer is the same at either precision.
current_place <- function() {
  place <- place_at()
  if (place[[1]] > 0 && !native_devices()[[place[[1]]]]$double) place_at("single") else place
}

precision_at <- function(place) if (place[[2]] == 1L) "single" else "double"

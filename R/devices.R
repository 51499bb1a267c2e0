#' List and choose devices
#'
#' `gpu_devices()` lists the CPU back end and every OpenCL device. `gpu_use()` chooses where new
#' objects go; existing ones stay where they are. Until it is called, the environment variable
#' `GPUGP_DEVICE` chooses, and its default is `"auto"`.
#'
#' Kernels fit themselves to a device's limits. To work round a driver or to test, these
#' environment variables lower the limits, if set before the device is first used:
#' `GPUGP_MAX_BUFFER` and `GPUGP_MAX_LOCAL_MEMORY` (bytes), `GPUGP_MAX_WORK_GROUP` (items) and
#' `GPUGP_MAX_COMPUTE_CAPABILITY` (80 for NVIDIA's 8.0; 0 turns the matrix units off).
#'
#' @param device One of
#' * `"auto"`: the best GPU with double precision, or else `"cpu"`;
#' * `"gpu"`: that GPU, or an error;
#' * `"opencl"`: the first OpenCL device of any type;
#' * an `id` from `gpu_devices()`, such as `"opencl:2"` or `"cpu"`.
#' @return `gpu_devices()`: a data frame of `id`, `name`, `type`, `memory` in bytes, `double`
#'   (whether it has double precision) and `matrix_units` (whether gpugp uses them). Printing it
#'   says what to install if there is no GPU.
#'
#'   `gpu_use()`: the previous id, invisibly. `gpu_device()`: the id in use.
#' @examples
#' gpu_devices()
#' previous <- gpu_use("cpu")
#' gpu_device()
#' gpu_use(previous)
#' @export
gpu_devices <- function() {
  found <- opencl_devices()
  devices <- data.frame(
    id = c("cpu", found$id),
    name = c("R's BLAS and LAPACK", found$name),
    type = c("cpu", found$type),
    memory = c(native_host()$memory, found$memory),
    double = c(TRUE, found$double),
    matrix_units = c(FALSE, vapply(seq_along(found$id), function(i) native_matrix_units(i), NA))
  )
  structure(devices, class = c("gpu_devices", "data.frame"))
}

#' @export
print.gpu_devices <- function(x, ...) {
  shown <- as.data.frame(x)
  if (is.numeric(shown$memory)) shown$memory <- sprintf("%.1f GiB", shown$memory / 2^30)
  print(shown, ...)
  if (is.null(best_gpu())) writeLines(strwrap(why_no_gpu()))
  invisible(x)
}

#' @rdname gpu_devices
#' @export
gpu_use <- function(device) {
  chosen <- resolve_device(check_string(device, "device"), "`device`")
  # A first choice that cannot be met must not stand in the way of another.
  previous <- tryCatch(gpu_device(), gpugp_error = function(error) "cpu")
  session$device <- chosen
  invisible(previous)
}

#' @rdname gpu_devices
#' @export
gpu_device <- function() {
  if (is.null(session$device)) {
    wanted <- Sys.getenv("GPUGP_DEVICE")
    session$device <- resolve_device(if (nzchar(wanted)) wanted else "auto", "GPUGP_DEVICE")
  }
  session$device
}

opencl_devices <- function() {
  if (is.null(session$opencl)) {
    found <- native_devices()
    field <- function(name, type) vapply(found, `[[`, type, name)
    session$opencl <- list(
      id = paste0("opencl:", seq_along(found), recycle0 = TRUE), name = field("name", ""),
      type = field("type", ""), memory = field("memory", 0), double = field("double", NA),
      speed = field("speed", 0)
    )
  }
  session$opencl
}

best_gpu <- function() {
  found <- opencl_devices()
  usable <- found$type == "gpu" & found$double
  if (any(usable)) found$id[usable][[which.max(found$speed[usable])]]
}

why_no_gpu <- function() {
  found <- opencl_devices()
  if (!native_host()$has_opencl) {
    return(paste(
      "No GPU: gpugp was built without OpenCL. Install its headers and loader (Debian, Ubuntu:",
      "opencl-clhpp-headers and ocl-icd-opencl-dev), then install gpugp again."
    ))
  }
  if (any(found$type == "gpu")) {
    return("No GPU has double precision. Choose one by its id, and use precision = \"single\".")
  }
  paste(
    "No GPU: no OpenCL driver offers one. Install your card's (Debian, Ubuntu: nvidia-opencl-icd",
    "or libnvidia-compute, rocm-opencl-icd or mesa-opencl-icd for AMD, or intel-opencl-icd)."
  )
}

resolve_device <- function(device, source) {
  if (!grepl("^(cpu|auto|gpu|opencl|opencl:[0-9]+)$", device)) {
    bad_argument(
      source, " is \"", device, "\", but it must be \"auto\", \"gpu\", \"cpu\", \"opencl\" or an ",
      "id from gpu_devices()."
    )
  }
  if (device == "cpu") {
    return("cpu")
  }
  if (device %in% c("auto", "gpu")) {
    return(best_gpu() %||% if (device == "auto") "cpu" else abort("device_error", why_no_gpu()))
  }
  id <- if (device == "opencl") "opencl:1" else device
  ids <- opencl_devices()$id
  if (!id %in% ids) {
    advice <- if (length(ids) == 0) why_no_gpu() else paste0("There are ", toString(ids), ".")
    abort("device_error", "there is no device \"", device, "\". ", advice)
  }
  id
}

# A device and a precision, as the C++ code takes them.
place_at <- function(precision = "double", device = gpu_device()) {
  single <- check_choice(precision, "precision", c("double", "single")) == "single"
  c(if (device == "cpu") 0L else as.integer(substring(device, nchar("opencl:") + 1)), single)
}

# The device in use, for questions whose answer is the same at either precision.
current_place <- function() {
  place <- place_at()
  if (place[[1]] > 0 && !opencl_devices()$double[[place[[1]]]]) place_at("single") else place
}

precision_at <- function(place) if (place[[2]] == 1L) "single" else "double"

# Which devices work, which is fastest, and what to say when there is no GPU.

opencl_devices <- function() {
  found <- native_devices()
  field <- function(name, type) vapply(found, `[[`, type, name)
  list2DF(list(
    id = paste0("opencl:", seq_along(found), recycle0 = TRUE), name = field("name", ""),
    type = field("type", ""), memory = field("memory", 0), double = field("double", NA),
    problem = field("problem", "")
  ))
}

# Flops a second in double precision, or else why the device failed.
measured_speed <- function(id) {
  if (is.null(session$speeds[[id]])) {
    speed <- native_product_speed(device_number(id))
    session$speeds <- c(session$speeds, stats::setNames(list(speed), id))
  }
  session$speeds[[id]]
}

# Nothing is measured unless there is a GPU to choose.
ranked_devices <- function() {
  cpu <- list(
    id = "cpu", name = "The processor", type = "cpu", memory = native_host()$memory,
    double = TRUE, problem = ""
  )
  devices <- list2DF(Map(c, cpu, opencl_devices()))
  competes <- devices$type == "gpu" & devices$double & !nzchar(devices$problem)
  competes[[1]] <- any(competes)
  devices$gflops <- NA_real_
  for (row in which(competes)) {
    speed <- measured_speed(devices$id[[row]])
    if (is.character(speed)) {
      devices$problem[[row]] <- sub("[.[:space:]]+$", "", speed)
    } else {
      devices$gflops[[row]] <- speed / 1e9
    }
  }
  devices$works <- !nzchar(devices$problem)
  devices$note <- why_passed_over(devices)
  devices
}

# Each reason outranks those before it.
why_passed_over <- function(devices) {
  best <- c(which.max(devices$gflops), 1)[[1]]
  note <- paste0(
    "\"", devices$id[[best]], "\" is ", signif(devices$gflops[[best]] / devices$gflops, 2),
    " times as fast in double precision"
  )
  note[devices$type != "gpu" & devices$id != "cpu"] <- "it is not a GPU"
  note[!devices$double] <- "it has no double precision"
  note[!devices$works] <- devices$problem[!devices$works]
  replace(note, best, "")
}

# Those with double precision, fastest first.
working_gpus <- function(devices = ranked_devices()) {
  setdiff(devices$id[order(-devices$gflops, na.last = NA)], "cpu")
}

# Those of them that beat the CPU.
faster_gpus <- function(devices = ranked_devices()) {
  is_slower <- devices$gflops <= devices$gflops[[1]]
  setdiff(working_gpus(devices), devices$id[which(is_slower)])
}

stop_no_gpu <- function() {
  devices <- ranked_devices()
  reasons <- paste0(" ", devices$id, ": ", devices$note, ".")[devices$type == "gpu"]
  abort("device_error", why_no_gpu(), paste(reasons, collapse = ""))
}

why_no_gpu <- function() {
  if (!native_host()$has_opencl) {
    return(paste(
      "No GPU: gpugp was built without OpenCL's headers. Install gpugp again with a network, or",
      "after installing what its installation message names."
    ))
  }
  devices <- ranked_devices()
  gpus <- devices[devices$type == "gpu", ]
  if (any(gpus$works)) {
    return(paste(
      "No GPU has double precision, so the CPU does the work. For fits with a fair amount of",
      "noise, you can give gpu_use() a GPU's id, and every call precision = \"single\"."
    ))
  }
  cause <- if (nrow(gpus) > 0) {
    "No GPU works with the driver that it has."
  } else if (native_has_library()) {
    "No GPU: no OpenCL driver offers one."
  } else {
    "No GPU: the OpenCL library was not found."
  }
  paste(cause, driver_advice())
}

driver_advice <- function(system = Sys.info()) {
  if (grepl("microsoft", system[["release"]], ignore.case = TRUE)) {
    return(paste(
      "Under WSL2, NVIDIA offers no OpenCL, and no Linux driver adds it. Use R for Windows with",
      "such a card."
    ))
  }
  switch(system[["sysname"]],
    Windows = "Install the graphics driver from your card's maker, which includes OpenCL.",
    Darwin = "There is nothing to install on macOS. Apple's own GPUs have no double precision.",
    paste(
      "Install your card's driver (Debian, Ubuntu: nvidia-opencl-icd or libnvidia-compute,",
      "rocm-opencl-icd for AMD, or intel-opencl-icd) and the library (ocl-icd-libopencl1).",
      "Mesa's rusticl offers a card only once RUSTICL_ENABLE names its driver.",
      "Conda's own library needs ocl-icd-system to see the system's drivers."
    )
  )
}

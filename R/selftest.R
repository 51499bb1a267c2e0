#' Check a device, and report on it
#'
#' Runs every kind of kernel on a small case, at each precision that the device has. Matrix
#' operations and one likelihood are compared with base R, and covariances and Vecchia's
#' approximation with the CPU back end. Then it times a log likelihood with its gradient, for a
#' Matern 5/2 covariance with 8 length scales. Compiling takes up to a minute or two the first time.
#'
#' The printed report names the system, the driver and each check, and holds none of your data.
#' Paste it into a bug report.
#'
#' @param device As for [gpu_use()]. The device in use does not change.
#' @param size The number of points to time. By default it doubles from 256 until the job takes a
#'   quarter of a second, up to 16,384.
#' @return A `gpu_selftest` object: a list of `passed` (`TRUE` or `FALSE`), `system` (a named
#'   character vector), `checks` (a data frame of `check`, `precision`, the largest relative
#'   `error`, `passed` and any error's `message`), `repaired` (the kernels that were wrong until
#'   rebuilt without optimisation) and `timing` (`size` and `seconds`). A failed check is not an
#'   error.
#' @examples
#' gpu_selftest("cpu", size = 300)
#' @export
gpu_selftest <- function(device = gpu_device(), size = NULL) {
  sizes <- if (is.null(size)) 2^(8:14) else check_count(size, "size")
  # A device that is refused is what most needs a report.
  is_listed <- grepl("^opencl:", check_string(device, "device")) && device %in% opencl_devices()$id
  id <- if (is_listed) device else resolve_device(device, "`device`")
  info <- function() if (id != "cpu") native_devices()[[device_number(id)]]

  precisions <- c(if (!isFALSE(info()$double)) "double", if (id != "cpu") "single")
  cases <- c(matrix_cases(), likelihood_case(), if (id != "cpu") model_cases())
  checks <- expand.grid(check = names(cases), precision = precisions, stringsAsFactors = FALSE)
  needs_double <- checks$check %in% c("8-bit product", "Vecchia, latent")
  applies <- !needs_double | (id != "cpu" & checks$precision == "double")
  checks <- list2DF(lapply(checks, `[`, applies))
  outcomes <- Map(run_case, cases[checks$check], id, checks$precision)
  checks <- cbind(checks, do.call(rbind, unname(outcomes)))

  timing <- tryCatch(
    on_device(id, time_headline(sizes, precisions[[1]])),
    gpugp_error = function(error) list(size = sizes[[1]], seconds = NA_real_)
  )
  structure(class = "gpu_selftest", list(
    passed = all(checks$passed), system = describe_machine(id, info()), checks = checks,
    repaired = as.character(info()$repaired), timing = timing
  ))
}

#' @export
print.gpu_selftest <- function(x, ...) {
  checks <- x$checks
  verdicts <- sprintf("%.0e %s", checks$error, ifelse(checks$passed, "ok", "FAILED"))
  labels <- list(unique(checks$check), unique(checks$precision))
  table <- array("", lengths(labels), labels)
  table[cbind(checks$check, checks$precision)] <- verdicts
  writeLines(c(paste(format(paste0(names(x$system), ":")), x$system), ""))
  print(noquote(table))
  writeLines(c(
    "", setdiff(checks$message, ""),
    if (length(x$repaired) > 0) paste("Right only without optimisation:", toString(x$repaired)),
    sprintf(
      "Likelihood and gradient, %d points, %s precision: %s", as.integer(x$timing$size),
      checks$precision[[1]],
      if (is.na(x$timing$seconds)) "failed" else sprintf("%.3g s", x$timing$seconds)
    ),
    if (x$passed) "All checks passed." else paste(sum(!checks$passed), "checks FAILED.")
  ))
  invisible(x)
}

# Evaluates the code with a device in use, even one that gpu_use() would refuse.
on_device <- function(id, code) {
  previous <- list(device = session$device, is_automatic = session$is_automatic)
  on.exit(list2env(previous, session))
  list2env(list(device = id, is_automatic = FALSE), session)
  code
}

# A case gives a list of quantities, and each is compared on its own scale.
run_case <- function(case, id, precision) {
  relative_error <- function(actual, expected) {
    max(abs(as.vector(actual) - as.vector(expected))) / max(abs(expected))
  }
  outcome <- tryCatch(
    {
      actual <- on_device(id, lapply(case$compute(precision), as.vector))
      expected <- on_device("cpu", case$reference())
      data.frame(error = max(mapply(relative_error, actual, expected)), message = "")
    },
    error = function(error) data.frame(error = NA_real_, message = conditionMessage(error))
  )
  outcome$passed <- isTRUE(outcome$error < if (precision == "double") 1e-9 else 2e-3)
  outcome[c("error", "passed", "message")]
}

time_headline <- function(sizes, precision) {
  for (size in sizes) {
    x <- 2 * spread_numbers(size, 8) - 1
    job <- function() {
      covariance <- cov_matern52(1, rep(1, 8))
      gp_loglik(x, sin(rowSums(x)), covariance, sqrt(0.1), gradient = TRUE, precision = precision)
    }
    job()
    start <- Sys.time()
    job()
    seconds <- as.double(Sys.time() - start, units = "secs")
    if (seconds > 0.25 || 32 * size^2 > gpu_memory()$limit / 2) break
  }
  list(size = size, seconds = seconds)
}

describe_machine <- function(id, info) {
  settings <- Sys.getenv()
  settings <- settings[grepl("^GPUGP_(MAX_|PRODUCT|UNOPTIMISED)", names(settings))]
  c(
    gpugp = format(utils::packageVersion("gpugp")),
    R = paste0(getRversion(), " on ", R.version$platform, ", ", utils::osVersion),
    BLAS = basename(extSoftVersion()[["BLAS"]]),
    Threads = cpu_threads(),
    Device = if (id == "cpu") {
      id
    } else {
      sprintf("%s, %s (%s, %.1f GiB)", id, info$name, info$type, info$memory / 2^30)
    },
    Driver = info$driver,
    Settings = if (length(settings) > 0) paste0(names(settings), "=", settings, collapse = " ")
  )
}

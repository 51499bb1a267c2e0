local_cluster <- function(frame = parent.frame()) {
  testthat::skip_on_cran()
  withr::local_envvar(
    GPUGP_DEVICE = gpu_device(), R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep)
  )
  cluster <- parallel::makeCluster(2)
  stop_each <- function() {
    for (k in Filter(function(k) is_connected(cluster[k]), 1:2)) {
      try(parallel::stopCluster(cluster[k]), silent = TRUE)
      try(close(cluster[[k]]$con), silent = TRUE)
    }
  }
  withr::defer(stop_each(), frame)
  cluster
}

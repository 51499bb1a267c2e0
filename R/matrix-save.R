# The saved form of a gpu_matrix's handle. src/handle.cpp calls these when R serialises one, and
# when one that was read back is first used. docs/formats.md describes the fields.

save_matrix <- function(handle) {
  x <- new_matrix(handle)
  if (native_is_freed(x)) {
    return(list(format = 1L, freed = TRUE))
  }
  view <- gpu_view(x)
  list(
    format = 1L, freed = FALSE, dim = dim(x), view = view, precision = gpu_precision(x),
    cells = native_download(if (view == "diagonal") diagonal_column(x) else x)
  )
}

restore_matrix <- function(saved) {
  check_format(saved$format, "gpu_matrix")
  if (saved$freed) bad_argument("this gpu_matrix had been freed when it was saved.")
  place <- place_at(saved$precision)
  if (saved$view == "diagonal") {
    return(with_view(recycle_to(upload(saved$cells, place), saved$dim), "diagonal"))
  }
  view <- match(saved$view, views) - 1L
  new_matrix(native_upload(saved$cells, saved$dim[[1]], saved$dim[[2]], view, place))
}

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
  unscoped(upload_saved(check_saved_matrix(saved)))
}

upload_saved <- function(saved) {
  place <- place_at(saved$precision)
  if (saved$view == "diagonal") {
    return(with_view(recycle_to(upload(saved$cells, place), saved$dim), "diagonal"))
  }
  view <- match(saved$view, views) - 1L
  new_matrix(native_upload(saved$cells, saved$dim[[1]], saved$dim[[2]], view, place))
}

check_saved_matrix <- function(saved) {
  require_field <- function(field, ok) {
    if (!isTRUE(ok)) bad_argument("this gpu_matrix is damaged: its saved `", field, "` is wrong.")
  }
  is_one_of <- function(value, choices) is.character(value) && isTRUE(value %in% choices)
  require_field("format", is.numeric(saved[["format"]]) && isTRUE(saved[["format"]] >= 1))
  check_format(saved[["format"]], "gpu_matrix")
  if (isTRUE(saved[["freed"]])) bad_argument("this gpu_matrix had been freed when it was saved.")
  require_field("freed", isFALSE(saved[["freed"]]))
  dims <- saved[["dim"]]
  require_field("dim", is.integer(dims) && length(dims) == 2 && all(dims >= 0))
  view <- saved[["view"]]
  require_field("view", is_one_of(view, if (dims[[1]] == dims[[2]]) views else "full"))
  require_field("precision", is_one_of(saved[["precision"]], c("double", "single")))
  count <- if (view == "diagonal") dims[[1]] else prod(dims)
  require_field("cells", is.double(saved[["cells"]]) && length(saved[["cells"]]) == count)
  saved
}

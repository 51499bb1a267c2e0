# Algebra for matrices that are wherever suits a place: on an OpenCL device, or for the CPU back end
# in R's own memory, where reshaping them is free.

cpu_place <- c(0L, 0L)

placed <- function(x, place) if (place[[1]] == 0L || is_gpu_matrix(x)) x else upload(x, place)

# Unlike %*%, it is fast whatever BLAS R has.
placed_product <- function(a, b, turns_a = FALSE, turns_b = FALSE) {
  own <- if (!is_gpu_matrix(a) && !is_gpu_matrix(b)) native_host_product(a, b, turns_a, turns_b)
  own %||% if (turns_a) {
    if (turns_b) t(b %*% a) else crossprod(a, b)
  } else {
    if (turns_b) tcrossprod(a, b) else a %*% b
  }
}

# The same for two of R's matrices, and to another.
product_at <- function(place, a, b, turns_a = FALSE, turns_b = FALSE) {
  is_large <- min(dim(a), dim(b)) >= 512
  in_memory(placed_product(if (is_large) placed(a, place) else a, b, turns_a, turns_b))
}

in_memory <- function(x) if (is_on_device(x)) as.matrix(x) else x

stop_overflowing <- function() abort("not_positive_definite", "the covariance matrix overflows.")

placed_identity <- function(like) {
  if (is_gpu_matrix(like)) identity_matrix(nrow(like), place_of(like)) else diag(nrow(like))
}

# With H = R' R, inverse(R) as the `root` of H's inverse, and H's `log_determinant`. It reads
# only the lower half.
inverse_root <- function(h, place) {
  if (nrow(h) < 512) place <- cpu_place
  freeing_temporaries({
    if (!is.finite(sum(h))) stop_overflowing()
    lower <- gpu_chol(upload(h, place, "symmetric"))
    list(
      root = as.matrix(t(gpu_tri_inverse(lower))),
      log_determinant = 2 * sum(log(as.vector(diag(lower))))
    )
  })
}

# The `values` of a covariance matrix, none negative, and its `vectors` in the same place.
placed_spectrum <- function(k) {
  if (!all(is.finite(range(k)))) stop_overflowing()
  parts <- eigen(k, symmetric = TRUE)
  list(values = pmax.int(as.vector(parts$values), 0), vectors = parts$vectors)
}

# Frees the device matrices that the code makes, unless they are elements of its list.
freeing_temporaries <- function(code) {
  outer <- session$scope
  session$scope <- list()
  kept <- NULL
  on.exit({
    made <- session$scope
    session$scope <- outer
    for (x in made) if (!any(vapply(kept, identical, NA, x))) native_free(x)
  })
  result <- code
  if (is.list(result)) kept <- Filter(is_gpu_matrix, result)
  result
}

prior_variance <- function(plan, theta, points, inputs = 0) {
  leaf_of_entry <- rep(seq_along(plan$entries), plan$entries)
  at_leaf <- function(k) {
    variance <- theta[[plan$sigma_at[[k]]]]^2
    slope <- matrix(0, nrow(points), inputs)
    if (plan$family[[k]] != 7) {
      return(list(value = rep(variance, nrow(points)), slope = slope))
    }
    columns <- plan$column[leaf_of_entry == k]
    weights <- rep(variance / theta[plan$scale_at[leaf_of_entry == k]]^2, each = nrow(points))
    seen <- points[, columns, drop = FALSE]
    if (inputs > 0) slope[, columns] <- 2 * weights * seen
    list(value = rowSums(weights * seen^2), slope = slope)
  }
  fold_tree(plan$covariance, at_leaf, function(is_product, a, b) {
    if (!is_product) {
      return(Map(`+`, a, b))
    }
    list(value = a$value * b$value, slope = a$slope * b$value + a$value * b$slope)
  })
}
point_variance <- function(plan, theta, points, slopes = FALSE) prior_variance(plan, theta, points, slopes * ncol(points))
has_tangents <- function(plan) TRUE
covariance_tangents <- function(plan, theta, points, centre, vector, place) {
 f <- function(t) { cv <- with_values(plan$covariance, plan$parameters, t); cv$leaves <- lapply(cv$leaves, function(l) {names(l$lengthscale) <- NULL; l}); 
   h <- new_matrix(native_covariance(describe_covariance(plan, t, centre), gpu_matrix(points), NULL)); on.exit(gpu_free(h)); as.vector(h %*% vector) }
 b <- f(theta); sapply(seq_along(theta), function(k) (f(replace(theta,k,theta[k]*(1+1e-5)))-f(replace(theta,k,theta[k]*(1-1e-5))))/(2e-5*theta[k])) }

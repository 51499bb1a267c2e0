#' @export
Ops.gp_covariance <- function(e1, e2) {
  has_two <- !missing(e2) && inherits(e1, "gp_covariance") && inherits(e2, "gp_covariance")
  if (!has_two || !.Generic %in% c("+", "*")) {
    bad_argument("a covariance combines only with another, by `+` or `*`.")
  }
  later <- check_covariance(e2)$leaves
  if (.Generic == "*") later[[1]] <- as_multiplier(later[[1]])
  before <- length(check_covariance(e1)$leaves)
  e1$format <- max(e1$format, e2$format)
  e1$leaves <- c(e1$leaves, later)
  e1$tree <- c(e1$tree, e2$tree + before * (e2$tree > 0), if (.Generic == "*") -1L else 0L)
  if (length(e1$leaves) > most_leaves) {
    bad_argument("a covariance can have at most ", most_leaves, " parts.")
  }
  names <- leaf_names(e1)
  if (anyDuplicated(names)) {
    bad_argument("two parts have the name ", backquote(names[duplicated(names)]), ".")
  }
  e1
}

# A product has one free magnitude, so its later factors start with a fixed one.
as_multiplier <- function(leaf) {
  leaf$sigma <- leaf$sigma %||% 1
  leaf$fixed <- union(leaf$fixed, "sigma")
  leaf
}

leaf_names <- function(covariance) {
  leaves <- covariance$leaves
  vapply(seq_along(leaves), function(k) leaves[[k]]$name %||% paste0("k", k), "")
}

# Evaluates the tree, with at_leaf(position) and at_step(is_product, left, right).
fold_tree <- function(covariance, at_leaf, at_step) {
  stack <- list()
  for (entry in covariance$tree) {
    top <- length(stack)
    if (entry > 0) {
      stack[[top + 1]] <- at_leaf(entry)
    } else {
      stack <- c(stack[seq_len(top - 2)], list(at_step(entry < 0, stack[[top - 1]], stack[[top]])))
    }
  }
  stack[[1]]
}

#' @export
Ops.gp_covariance <- function(e1, e2) {
  if (!.Generic %in% c("+", "*") || missing(e2) ||
    !inherits(e1, "gp_covariance") || !inherits(e2, "gp_covariance")) {
    bad_argument("a covariance combines only with another, by `+` or `*`.")
  }
  later <- check_covariance(e2)$leaves
  if (.Generic == "*") {
    later[[1]]$sigma <- later[[1]]$sigma %||% 1
    later[[1]]$fixed <- union(later[[1]]$fixed, "sigma")
  }
  before <- length(check_covariance(e1)$leaves)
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

# Random chains of operations on cells that include NA, NaN and Inf, beside base R. A step takes x
# and a second matrix y of its shape. Cells are multiples of a quarter, and stay exact.
chain_steps <- alist(
  x + y, x - y, x * y, -x, abs(x), floor(x), sign(x), x / 4, x^2, x^0, x %/% 2, x > y, x == y,
  x & y, x | y, !x, is.na(x), is.finite(x), pmax(x, y), pmin(x, 1), pmax(x, y, na.rm = TRUE),
  ifelse(x > 0, x, y), ifelse(is.na(x), 0, x), t(x), x * seq_len(nrow(x)), x - rowSums(y),
  x - rowSums(y, na.rm = TRUE), sweep(x, 2, colSums(y, na.rm = TRUE)), x - sum(y, na.rm = TRUE),
  pmin(x, max(y, 0, na.rm = TRUE)), x * all(y > -2), x + any(y > 1, na.rm = TRUE),
  x[rev(seq_len(nrow(x))), , drop = FALSE], x[c(1, NA, 1), , drop = FALSE], `diag<-`(x, Inf),
  replace(x, is.na(x), 2), replace(x, which(y > 0), NA), replace(x, cbind(1, ncol(x)), -Inf),
  cbind(x, y[, 1], deparse.level = 0), rbind(x, Inf, deparse.level = 0), x * upper.tri(x),
  matrix(x, ncol(x), byrow = TRUE), tcrossprod(x, y), crossprod(x), x %*% diag(ncol(x)),
  kronecker(x[1, , drop = FALSE], 1:2), x - apply(y, 1, max), x - median(y, na.rm = TRUE),
  x - apply(y, 1, median)
)

chain_ends <- alist(
  sum(x), sum(x, na.rm = TRUE), mean(x, na.rm = TRUE), range(x), max(x, -9, na.rm = TRUE), c(x),
  colMeans(x, na.rm = TRUE), which(x > 0), which.max(x), diag(x), anyNA(x), x[!is.na(x)]
)

awkward_matrix <- function(rows, cols) {
  cells <- sample(-8:8 / 4, rows * cols, TRUE)
  special <- sample(c(NA, NaN, Inf, -Inf), sample(0:3, 1), TRUE)
  cells[sample.int(length(cells), length(special), TRUE)] <- special
  view <- if (rows == cols) sample(all_views, 1) else "full"
  list(host = seen_as(matrix(cells, rows), view), device = gpu_matrix(matrix(cells, rows), view))
}

# R does not promise which of NA and NaN comes from both.
plain_cells <- function(x) {
  x <- on_host(x) + 0
  replace(x, is.na(x), NA)
}

test_on_devices("random chains of operations equal base R's, with NA and Inf", {
  sizes <- c(1, 2, 3, 7, 7, usage()$block_size + 1)
  for (case in seq_len(if (gpu_device() == "cpu") 300 else 3)) {
    rows <- sample(sizes, 1)
    x <- awkward_matrix(rows, if (runif(1) < 0.5) rows else sample(sizes, 1))
    steps <- c(sample(chain_steps, 6, TRUE), sample(chain_ends, 1))
    for (step in steps) {
      before <- x
      y <- awkward_matrix(nrow(x$host), ncol(x$host))
      x <- Map(function(x, y) eval(step, list(x = x, y = y)), x, y)
      if (is_gpu_matrix(x$device) != is.matrix(x$host)) fail(paste(deparse1(step), "moved x"))
    }
    label <- paste(vapply(steps, deparse1, ""), collapse = "; ")
    # The last matrix is read only now, so that the end of the chain found it pending.
    expect(isTRUE(all.equal(plain_cells(x$device), plain_cells(x$host), tolerance = 1e-13)), label)
    expect(identical(plain_cells(before$device), plain_cells(before$host)), label)
  }
})

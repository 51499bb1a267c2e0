# Random expressions over random shapes and views, evaluated here and by base R.
random_expression <- function(depth, rows, cols, leaves) {
  inner <- function(r = rows, c = cols) random_expression(depth - 1, r, c, leaves)
  one_of <- function(choices) choices[[sample.int(length(choices), 1)]]
  if (depth == 0) {
    return(leaves$add(rows, cols))
  }
  picks <- function(count, extent) {
    if (runif(1) < 0.5) {
      seq_len(count) + sample.int(extent - count + 1, 1) - 1
    } else {
      sample.int(extent, count, TRUE)
    }
  }
  switch(sample.int(11, 1),
    call(one_of(c("-", "abs", "tanh", "floor", "sign", "!", "is.na")), inner()),
    call(one_of(c("+", "-", "*", "<", "&", "|", "==")), inner(), inner()),
    call(one_of(c("+", "*")), inner(), inner()),
    call(one_of(c("*", "-", ">=")), one_of(list(0, 2, NA, Inf, seq_len(rows) - 2)), inner()),
    call("t", inner(cols, rows)),
    bquote(
      .(inner(rows + 2, cols + 1))[.(picks(rows, rows + 2)), .(picks(cols, cols + 1)), drop = FALSE]
    ),
    bquote(choose_cells(.(inner()) > 0, .(inner()) + 0, 1)),
    bquote(`diag<-`(.(inner()), .(seq_len(min(rows, cols)) + 0))),
    bquote(
      `[<-`(.(inner()), .(picks(1, rows)), .(picks(cols, cols)), value = .(seq_len(cols) + 0))
    ),
    bquote(sweep(.(inner()), 2, .(seq_len(cols) + 0), "*")),
    if (cols > 1) {
      call("cbind", inner(rows, 1), inner(rows, cols - 1), deparse.level = 0)
    } else {
      inner()
    }
  )
}

# Multiples of a quarter, so that arithmetic is exact and comparisons cannot tip either way.
new_leaves <- function() {
  on_device <- list2env(list(choose_cells = gpu_ifelse))
  on_host <- list2env(list(choose_cells = function(...) ifelse(...) + 0))
  add <- function(rows, cols) {
    values <- matrix(sample(c(-8:8 / 4, if (runif(1) < 0.3) NA), rows * cols, TRUE), rows, cols)
    if (runif(1) < 0.3) {
      dimnames(values) <- list(paste0("r", seq_len(rows)), paste0("c", seq_len(cols)))
    }
    view <- if (rows == cols) sample(all_views, 1) else "full"
    name <- paste0("m", length(on_host))
    assign(name, gpu_matrix(values, view), on_device)
    assign(name, seen_as(values, view), on_host)
    as.name(name)
  }
  list(add = add, on_device = on_device, on_host = on_host)
}

test_on_devices("random expressions equal base R's", {
  sizes <- c(1, 2, 5, 17, usage()$block_size + c(-1, 0, 1, 70))
  # On OpenCL each case builds a few kernels.
  for (case in seq_len(if (gpu_device() == "cpu") 400 else if (is_slow_to_build()) 12 else 30)) {
    rows <- sample(sizes, 1)
    leaves <- new_leaves()
    expression <- random_expression(
      sample(2:4, 1), rows, if (runif(1) < 0.6) rows else sample(sizes, 1), leaves
    )
    label <- substr(deparse1(expression), 1, 300)
    expected <- eval(expression, leaves$on_host)
    actual <- eval(expression, leaves$on_device)
    summary <- list(
      rowSums, colMeans, function(x, ...) suppressWarnings(max(x, ...))
    )[[case %% 3 + 1]]
    expect_equal(
      summary(actual, na.rm = case %% 2 == 0), summary(expected, na.rm = case %% 2 == 0),
      tolerance = 1e-12, label = label
    )
    expect_same(gpu_compute(actual), expected, label = label)
  }
})

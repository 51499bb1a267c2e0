describe_leaf <- function(leaf, digits) {
  show <- function(values) {
    text <- if (is.character(values)) {
      dQuote(values, FALSE)
    } else {
      vapply(values, format, "", digits = digits)
    }
    if (length(values) == 1) {
      return(text)
    }
    if (!is.null(names(values))) text <- paste(names(values), "=", text)
    paste0("c(", toString(text, 120), ")")
  }
  if_set <- function(values) if (!anyNA(values)) values
  settings <- c(
    list(sigma = if (leaf$family != "levels") leaf$sigma, lengthscale = if_set(leaf$lengthscale)),
    as.list(c(if_set(leaf$shape), leaf$parameters)),
    if (identical(leaf$angle, NA_real_)) list(rotate = TRUE),
    list(angle = if_set(leaf$angle), sd = if_set(level_sds(leaf)), rank = leaf$rank),
    leaf[c("columns", "groups", "fixed", "name")],
    if (isFALSE(leaf$ard) && is.null(leaf$lengthscale)) list(ard = FALSE)
  )
  settings <- settings[lengths(settings) > 0]
  arguments <- paste(names(settings), "=", vapply(settings, show, ""), recycle0 = TRUE)
  about <- if (!is.null(leaf$labels)) paste0("<", counted(length(leaf$labels), "levels"), ">")
  arguments <- c(about, leaf$text, arguments)
  paste0("cov_", leaf$family, "(", toString(arguments), ")")
}

#' @export
format.gp_covariance <- function(x, digits = 4, ...) {
  at_leaf <- function(k) list(text = describe_leaf(x$leaves[[k]], digits), is_sum = FALSE)
  at_step <- function(is_product, left, right) {
    side <- function(part) if (is_product && part$is_sum) paste0("(", part$text, ")") else part$text
    list(text = paste(side(left), if (is_product) "*" else "+", side(right)), is_sum = !is_product)
  }
  fold_tree(check_covariance(x), at_leaf, at_step)$text
}

#' @export
print.gp_covariance <- function(x, digits = 4, ...) {
  writeLines(gsub("(\\) [+*]) (\\(*cov_)", "\\1\n  \\2", format(x, digits)))
  invisible(x)
}

# The columns of a correction to a grid, when each is the product of a vector on either side: a gap,
# or an effect of a station or of a time. Such `sided` columns are held in the grid's basis: `first`
# has a column for each, and `second` a row for each `group` of them.

# nolint start: object_name, object_length.

sided_gaps <- function(node, cells) {
  count <- node$sides$sizes[[2]]
  list(
    first = t(node$first$value$vectors[(cells - 1L) %/% count + 1L, , drop = FALSE]),
    group = (cells - 1L) %% count + 1L, second = node$basis
  )
}

# The design is that of these `cells`. NULL unless each of its effects follows one side alone.
sided_design <- function(node, design, cells) {
  sizes <- node$sides$sizes
  by_side <- list((cells - 1L) %/% sizes[[2]] + 1L, (cells - 1L) %% sizes[[2]] + 1L)
  bases <- list(node$first$value$vectors, node$basis)
  sided <- list(first = matrix(0, sizes[[1]], design$count), group = integer(design$count))
  for (k in seq_len(ncol(design$level))) {
    level <- design$level[, k]
    slope <- design$slope[, k]
    rows <- Map(match, lapply(sizes, seq_len), by_side)
    side <- Position(function(side) {
      same <- rows[[side]][by_side[[side]]]
      all(level == level[same], slope == slope[same])
    }, 1:2)
    if (is.na(side)) {
      return(NULL)
    }
    own <- indicator_design(level[rows[[side]]], design$count, slope[rows[[side]]])
    levels <- unique(level)
    both <- lapply(bases, function(basis) rbind(colSums(basis)))
    both[[side]] <- take_rows(level_sums(own, bases[[side]]), levels)
    sided$first[, levels] <- t(both[[1]])
    sided$group[levels] <- NROW(sided$second) + seq_len(nrow(both[[2]]))
    sided$second <- rbind(sided$second, both[[2]])
  }
  sided
}

sided_together <- function(a, b) {
  list(
    first = cbind(a$first, b$first), group = c(a$group, NROW(a$second) + b$group),
    second = rbind(a$second, b$second)
  )
}

# b' inverse(K) a, or without b at least the lower half of a' inverse(K) a.
# Each pair of groups has its own diagonal in U.
sided_gram <- function(node, a, b = NULL) {
  is_lower <- is.null(b)
  b <- b %||% a
  turned <- matrix(0, length(b$group), length(a$group))
  for (group in unique(a$group)) {
    own <- which(a$group == group)
    others <- seq(if (is_lower) own[[1]] else 1, length(b$group))
    groups <- unique(b$group[others])
    diagonals <- placed_product(
      node$precision, a$second[group, ] * t(take_rows(b$second, groups))
    )
    turned[others, own] <- freeing_temporaries({
      diagonals <- placed(diagonals, node$setting$place)
      scaled <- diagonals[, match(b$group[others], groups), drop = FALSE] *
        b$first[, others, drop = FALSE]
      in_memory(placed_product(scaled, a$first[, own, drop = FALSE], TRUE))
    })
  }
  turned
}

# NULL where only stacks will do.
sided_weights <- function(node, sided, root) {
  native_sided_weights(
    sided$first, sided$group, sided$second, root, node$precision, node$first$value$values,
    node$values, !is.null(node$sides$noise)
  )
}

takes_sided <- function(node, wanted = character()) {
  inherits(node, "gp_grid_node") && node$setting$place[[1]] == 0L && !"diagonal" %in% wanted
}

# A grid's own correction is for gaps, whose design names its `cells`. They need only a lower half.
#' @export
structure_gram.gp_grid_node <- function(node, design) {
  freeing_temporaries(list(gram = sided_gram(node, sided_gaps(node, design$cells))))
}

#' @export
structure_corrected_sums.gp_grid_node <- function(node, correction, left, right, wanted) {
  cells <- if ("inverse" %in% wanted) correction$design$cells
  known <- if (length(cells) > 0 && takes_sided(node, wanted)) {
    sided_weights(node, sided_gaps(node, cells), correction$root)
  }
  # Every other cell reads the zero that follows the gaps.
  source <- replace(rep(length(cells) + 1L, prod(node$sides$sizes)), cells, seq_along(cells))
  more <- lapply(if (is.null(known)) stack_runs(node, length(cells)), function(run) {
    function() {
      turned <- cbind(t(root[, run, drop = FALSE]), 0)[, source, drop = FALSE]
      scaled_stack(node, as_stack(node, turned), node$precision)
    }
  })
  freeing_temporaries({
    root <- if (length(more) > 0) placed(correction$root, node$setting$place)
    grid_sums(node, left, right, wanted, more, known)
  })
}

# Sided effects join the gaps. Their `fill` is what they are best taken to be in those.
#' @export
structure_gram.gp_gaps_node <- function(node, design) {
  grid <- node$inner[[1]]
  sided <- if (takes_sided(grid)) sided_design(grid, design, node$cell)
  if (is.null(sided)) {
    return(NextMethod())
  }
  found <- list(gram = sided_gram(grid, sided, sided), sided = sided)
  if (length(node$gaps) > 0) {
    root <- node$correction$root
    shared <- placed_product(root, sided_gram(grid, sided, sided_gaps(grid, node$gaps)), TRUE)
    found$gram <- found$gram - placed_product(shared, shared, TRUE)
    found$fill <- -placed_product(root, shared)
  }
  found
}

#' @export
structure_corrected_sums.gp_gaps_node <- function(node, correction, left, right, wanted) {
  grid <- node$inner[[1]]
  sided <- correction$sided
  root <- correction$root
  if (is.null(sided) || !"inverse" %in% wanted || !takes_sided(grid, wanted)) {
    return(NextMethod())
  }
  if (length(node$gaps) > 0) {
    sided <- sided_together(sided_gaps(grid, node$gaps), sided)
    root <- rbind(
      cbind(node$correction$root, placed_product(correction$fill, root)),
      cbind(matrix(0, nrow(root), length(node$gaps)), root)
    )
  }
  known <- sided_weights(grid, sided, root)
  if (is.null(known)) {
    return(NextMethod())
  }
  grid_sums(grid, on_full_grid(node, left), on_full_grid(node, right), wanted, known = known)
}

# nolint end

// dK/dtheta times a vector, for each of the CovarianceSums, with K symmetric and never stored. The
// block is part of K's lower half, and starts on its diagonal. A cell serves both its row, with v2,
// and its column, with v.

#define FOR_EACH_CELL_ADD(sums, cell)          \
  FOR_EACH_CELL {                              \
    const real derivative = cell;              \
    sums.a[p] += derivative * multiplier.b[q]; \
    sums.b[q] += derivative * multiplier.a[p]; \
  }

// 1 below the diagonal, and half on it, where both a row and a column count the cell.
FUNCTION real weight_at(const Patch patch, int p, int q) {
  const int r = patch.r + SIDE * p, c = patch.c + SIDE * q;
  const int below = patch.i == patch.j ? r - c : patch.i - patch.j;
  return r >= patch.rows || c >= patch.cols || below < 0 ? 0 : below == 0 ? 0.5 : 1;
}

KERNEL(GROUP)
covariance_tangents(const long rows, const long cols, const __global real* restrict table,
                    MATRIX(x), MATRIX(x2), MATRIX(v), MATRIX(v2), MATRIX(by_row), MATRIX(by_col)) {
  __local real stash[2 * GROUP * CELLS];
  OPEN(x);
  OPEN(x2);
  OPEN(v);
  OPEN(v2);
  OPEN(by_row);
  OPEN(by_col);
  const Patch patch = locate_patch(rows, cols);
  const Coordinates multiplier = read_coordinates(patch, v, v2, 0);
  SUM_TERMS

  KEPT real by_s[LEAVES][CELLS][CELLS];
  KEPT LeafSums cells[LEAVES][CELLS][CELLS];
  FOR_EACH_CELL {
    EVALUATE_CELL(s[leaf][p][q]);
    FOR_EACH_LEAF {
      clear_sums(&cells[leaf][p][q]);
      by_s[leaf][p][q] =
          add_leaf_adjoint(&cells[leaf][p][q], weight_at(patch, p, q) * by_leaf[leaf],
                           read_leaf(table, leaf).variance, profiles[leaf]);
    }
  }

  Coordinates trace = {{0}, {0}};
  FOR_EACH_CELL_ADD(trace, weight_at(patch, p, q) == 0.5 ? 0.5 : 0)
  pool_by_point(stash, patch, trace, by_row, by_col, rows, cols, 0);

  // A leaf's own sums come after its entries, which add to them.
  FOR_EACH_LEAF {
    const Leaf own = read_leaf(table, leaf);
    int turn = 0;
    do {
      const int which = turn - own.entries;
      Coordinates sums = {{0}, {0}};
      if (which < 0) {
        const Entry entry = read_entry(table, leaf, own.first + turn);
        const Inputs inputs = read_inputs(patch, x, x2, entry);
        FOR_EACH_CELL_ADD(sums, add_entry_adjoint(&cells[leaf][p][q], by_s[leaf][p][q], entry,
                                                  PAIRS_AT(inputs, p, q))
                                    .by_term)
      } else {
        FOR_EACH_CELL_ADD(sums, leaf_sum(&cells[leaf][p][q], which))
      }
      const int slot = which < 0 ? FIRST_TERM + own.first + turn : 1 + kSumsPerLeaf * leaf + which;
      pool_by_point(stash, patch, sums, by_row, by_col, rows, cols, slot);
    } while (++turn < own.entries + kSumsPerLeaf);
  }
}

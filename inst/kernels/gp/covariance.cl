// target = k(x, x2), plus a vector on the diagonal. With BY_INPUT, it is instead the derivative
// of k by one column of x.

KERNEL(GROUP)
covariance(const long rows, const long cols, const int adds_diagonal, const int input,
           const int table_size, const __global real* restrict table, MATRIX(target), MATRIX(x),
           MATRIX(x2), MATRIX(diagonal)) {
  table += LAYER * table_size;
  OPEN(target);
  OPEN(x);
  OPEN(x2);
  OPEN(diagonal);
  const Patch patch = locate_patch(rows, cols);
  if (!has_tile(target, patch.i, patch.j)) return;
  SUM_TERMS

  __global real* tile = tile_at(target, patch.i, patch.j);
  FOR_EACH_CELL {
    EVALUATE_CELL(s[leaf][p][q]);
#if BY_INPUT
    value = 0;
    FOR_EACH_LEAF {
      const Leaf own = read_leaf(table, leaf);
      KEPT LeafSums unused = {0, 0, 0};
      const real by_s = add_leaf_adjoint(&unused, by_leaf[leaf], own.variance, profiles[leaf]);
      for (int at = own.first; at < own.first + own.entries; ++at) {
        const Entry entry = read_entry(table, leaf, at);
        const real share = share_of_input(entry, input);
        if (share == 0) continue;
        const Inputs inputs = read_inputs(patch, x, x2, entry);
        value += share * add_entry_adjoint(&unused, by_s, entry, PAIRS_AT(inputs, p, q)).by_a;
      }
    }
#endif
    const int r = patch.r + SIDE * p, c = patch.c + SIDE * q;
    const bool inside = is_inside(patch, target, p, q);
    if (adds_diagonal && inside && is_diagonal(patch, target, p, q)) {
      value += load(diagonal, patch.i, r, 0, 0);
    }
    if (r < 1 << target.layout.height_shift && c < target.layout.width) {
      tile[in_tile(target, r, c)] = inside ? value : 0;
    }
  }
}

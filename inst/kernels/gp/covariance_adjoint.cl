// Sums weight * dk/dtheta over a patch, for every parameter at once, with k recomputed from the
// points. The weight is bar + V V', halved on the diagonal where bar is a lower half.
//
// Each work-group fills one column of `partial`, whose rows are those of CovarianceSums in
// src/core/covariance.h. Items pool their sums STASH at a time through local memory, so the
// number of input columns is not limited by registers.
//
// With BY_POINTS, the derivatives by what each entry reads go to `by_row` and `by_col`.

#define STASH 8
#define LANES (GROUP / STASH)
#define AT_ONCE (BY_POINTS ? 1 : STASH)

// Adds up the first `count` rows of the stash and stores them from row `first` of `partial` on.
WITH_BARRIERS void flush_stash(__local real* stash, const Tiles partial, int first, int count) {
  const int item = get_local_id(0), slot = item / LANES, lane = item % LANES;
  __local real* row = stash + slot * GROUP;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (slot < count) {
    real sum = 0;
    UNROLL for (int k = 0; k < GROUP; k += LANES) sum += row[lane + k];
    row[lane] = sum;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item < count) {
    real sum = 0;
    UNROLL for (int k = 0; k < LANES; ++k) sum += stash[item * GROUP + (k + item) % LANES];
    *cell_at(partial, SPLIT(first + item), SPLIT(get_group_id(0))) = sum;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

KERNEL(GROUP)
covariance_adjoint(const long rows, const long cols, const int rank, const int table_size,
                   const __global real* restrict table, MATRIX(partial), MATRIX(bar), MATRIX(x),
                   MATRIX(x2), MATRIX(v), MATRIX(v2)
#if BY_POINTS
                                              ,
                   MATRIX(by_row), MATRIX(by_col)
#endif
) {
  __local real stash[STASH * GROUP];
  table += LAYER * table_size;
  OPEN(partial);
  OPEN(bar);
  OPEN(x);
  OPEN(x2);
  OPEN(v);
  OPEN(v2);
  const Patch patch = locate_patch(rows, cols);
  const int item = get_local_id(0);
#if IS_GPU && !BY_POINTS
  if (!has_tile(bar, patch.i, patch.j)) {
    const Leaf last = read_leaf(table, LEAVES - 1);
    for (int row = item; row < FIRST_TERM + last.first + last.entries; row += GROUP) {
      *cell_at(partial, SPLIT(row), SPLIT(get_group_id(0))) = 0;
    }
    return;
  }
#endif

  real weights[CELLS][CELLS];
  FOR_EACH_CELL {
    const int r = min(patch.r + SIDE * p, patch.rows - 1);
    weights[p][q] = load(bar, patch.i, r, patch.j, min(patch.c + SIDE * q, patch.cols - 1));
  }
  for (int col = 0; col < rank; ++col) {
    const Coordinates at = read_coordinates(patch, v, v2, col);
    FOR_EACH_CELL
      weights[p][q] += at.a[p] * at.b[q];
  }
  SUM_TERMS

  KEPT real trace = 0, by_s[LEAVES][CELLS][CELLS];
  KEPT LeafSums totals[LEAVES];
  FOR_EACH_LEAF
    clear_sums(&totals[leaf]);
  FOR_EACH_CELL {
    real weight =
        has_tile(bar, patch.i, patch.j) && is_inside(patch, bar, p, q) ? weights[p][q] : 0;
    if (bar.layout.packing == LOWER && is_diagonal(patch, bar, p, q)) {
      weight /= 2;
      trace += weight;
    }
    EVALUATE_CELL(s[leaf][p][q]);
    FOR_EACH_LEAF {
      by_s[leaf][p][q] = add_leaf_adjoint(&totals[leaf], weight * by_leaf[leaf],
                                          read_leaf(table, leaf).variance, profiles[leaf]);
    }
  }

  FOR_EACH_LEAF {
    const Leaf own = read_leaf(table, leaf);
    int done = 0;
    do {
      const int first = own.first + done, count = min(AT_ONCE, own.entries - done);
      Coordinates by_point = {{0}, {0}};
      for (int slot = 0; slot < count; ++slot) {
        const Entry entry = read_entry(table, leaf, first + slot);
        const Inputs inputs = read_inputs(patch, x, x2, entry);
        real sum = 0;
        FOR_EACH_CELL {
          const EntryAdjoint cell =
              add_entry_adjoint(&totals[leaf], by_s[leaf][p][q], entry, PAIRS_AT(inputs, p, q));
          sum += cell.by_term;
          by_point.a[p] += cell.by_a;
          by_point.b[q] += cell.by_b;
        }
        stash[slot * GROUP + item] = sum;
      }
      flush_stash(stash, partial, FIRST_TERM + first, count);
#if BY_POINTS
      OPEN(by_row);
      OPEN(by_col);
      pool_by_point(stash, patch, by_point, by_row, by_col, rows, cols, first);
#endif
    } while ((done += AT_ONCE) < own.entries);
  }

  UNROLL for (int first = 0; first < FIRST_TERM; first += STASH) {
    UNROLL for (int slot = 0; slot < STASH; ++slot) {
      const int row = first + slot;
      if (row < FIRST_TERM) stash[slot * GROUP + item] = row == 0 ? trace : LEAF_SUM(totals, row);
    }
    flush_stash(stash, partial, first, min(STASH, FIRST_TERM - first));
  }
}

// Sums weight * dk/dtheta over a patch, for every parameter at once, with k recomputed from the
// points. The weight is bar + V V', halved on the diagonal where bar is a lower half.
//
// Each work-group fills one column of `partial`, whose rows are those of CovarianceSums in
// src/core/covariance.h. Items pool their sums STASH at a time through local memory, so the
// number of input columns is not limited by registers.

#define STASH 8
#define LANES (GROUP / STASH)

// Adds up the first `count` rows of the stash and stores them from row `first` of `partial` on.
// PoCL 3.1 loses the stash across the barriers unless this is inlined.
__attribute__((always_inline)) FUNCTION void flush_stash(__local real* stash, const Tiles partial,
                                                         int first, int count) {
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
covariance_adjoint(const long rows, const long cols, const int rank,
                   const __global real* restrict table, MATRIX(partial), MATRIX(bar), MATRIX(x),
                   MATRIX(x2), MATRIX(v), MATRIX(v2)) {
  __local real stash[STASH * GROUP];
  OPEN(partial);
  OPEN(bar);
  OPEN(x);
  OPEN(x2);
  OPEN(v);
  OPEN(v2);
  const Patch patch = locate_patch(rows, cols);
  const int item = get_local_id(0);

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

  // Intel's CPU runtime shares a value between items if it is made before a loop with barriers and
  // first read after it.
#if !IS_GPU
  volatile
#endif
      real trace = 0,
           by_variance[LEAVES], by_shape[LEAVES];
  FOR_EACH_LEAF
    by_variance[leaf] = by_shape[leaf] = 0;
  FOR_EACH_CELL {
    real weight =
        has_tile(bar, patch.i, patch.j) && is_inside(patch, bar, p, q) ? weights[p][q] : 0;
    if (bar.layout.packing == LOWER && is_diagonal(patch, bar, p, q)) {
      weight /= 2;
      trace += weight;
    }
    EVALUATE_CELL(s[leaf][p][q]);
    FOR_EACH_LEAF {
      const real share = weight * by_leaf[leaf], variance = read_leaf(table, leaf).variance;
      by_variance[leaf] += share * profiles[leaf].value;
      by_shape[leaf] += share * variance * profiles[leaf].by_shape;
      s[leaf][p][q] = share * variance * profiles[leaf].by_s;  // from here on, the weight of s
    }
  }

  FOR_EACH_LEAF {
    const Leaf own = read_leaf(table, leaf);
    int done = 0;
    do {
      const int first = own.first + done, count = min(STASH, own.entries - done);
      for (int slot = 0; slot < count; ++slot) {
        const Coordinates at = read_coordinates(patch, x, x2, column_of(table, first + slot));
        const Scaling scaling = scaling_of(table, first + slot);
        real sum = 0;
        FOR_EACH_CELL {
          const Term term = term_of(FAMILY(leaf), at.a[p], at.b[q], scaling, own.shape.value);
          sum += s[leaf][p][q] * term.left * term.right;
          if (FAMILY(leaf) == kPeriodic) {
            by_shape[leaf] +=
                s[leaf][p][q] * term_by_period(at.a[p], at.b[q], scaling, own.shape.value);
          }
        }
        stash[slot * GROUP + item] = sum;
      }
      flush_stash(stash, partial, 1 + 2 * LEAVES + first, count);
    } while ((done += STASH) < own.entries);
  }

  UNROLL for (int first = 0; first < 1 + 2 * LEAVES; first += STASH) {
    UNROLL for (int slot = 0; slot < STASH; ++slot) {
      const int row = first + slot, leaf = (row - 1) / 2;
      if (row < 1 + 2 * LEAVES) {
        stash[slot * GROUP + item] = row == 0  ? trace
                                     : row % 2 ? by_variance[leaf]
                                               : by_shape[leaf];
      }
    }
    flush_stash(stash, partial, first, min(STASH, 1 + 2 * LEAVES - first));
  }
}

// Cholesky factor of one diagonal tile, held in the registers of one work-group.
//
//     item (down, across) holds the cells (down + SIDE p, across + SIDE q), q <= p
//
// Each step publishes one column and subtracts its outer product, over the pivot, from the rest.
// Square roots wait until the end, off the chain of dependent steps. A pivot that is not
// positive leaves NaN on the diagonal, where the host finds it.

#define SHARE (TILE / SIDE)

KERNEL(GROUP) factor_tile(const int size, MATRIX(a)) {
  __local real columns[2][TILE], pivots[TILE];
  OPEN(a);
  __global real* tile = tile_at(a, 0, 0);
  const int down = get_local_id(0) % SIDE, across = get_local_id(0) / SIDE;

  real cells[SHARE][SHARE];
  UNROLL for (int q = 0; q < SHARE; ++q) UNROLLED_FROM (p, q, SHARE) {
    cells[p][q] = tile[down + SIDE * p + (across + SIDE * q) * TILE];
  }

  UNROLL for (int block = 0; block < SHARE; ++block) {
    // Padding is factored too, and ignored: loops with barriers that might not run at all take
    // PoCL exponential time to build.
    _Pragma("unroll 1") for (int step = 0; step < SIDE; ++step) {
      __local real* column = columns[step % 2];
      if (across == step) {
        UNROLLED_FROM (p, block, SHARE) column[down + SIDE * p] = cells[p][block];
        if (down == step) pivots[SIDE * block + step] = cells[block][block];
      }
      barrier(CLK_LOCAL_MEM_FENCE);
      const real inverse = 1 / column[SIDE * block + step];
      real left[SHARE];
      UNROLLED_FROM (p, block, SHARE) left[p] = column[down + SIDE * p];
      UNROLLED_FROM (q, block, SHARE) {
        if (q > block || across > step) {
          const real right = column[across + SIDE * q] * inverse;
          UNROLLED_FROM (p, q, SHARE) cells[p][q] -= left[p] * right;
        }
      }
    }
  }

  barrier(CLK_LOCAL_MEM_FENCE);
  const int own = get_local_id(0);
  if (own < size) {
    const real pivot = pivots[own];
    pivots[own] = pivot > 0 && isfinite(pivot) ? sqrt(pivot) : NAN;
    columns[0][own] = 1 / pivots[own];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (int q = 0; q < SHARE; ++q) UNROLLED_FROM (p, q, SHARE) {
    const int r = down + SIDE * p, c = across + SIDE * q;
    if (r >= c && r < size) tile[r + c * TILE] = r == c ? pivots[c] : cells[p][q] * columns[0][c];
  }
}

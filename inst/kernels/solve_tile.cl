// X = X inverse(T) for one triangular tile T, by substitution: multiplying by an inverse would be
// faster, and loses the small residual on ill-conditioned matrices.
//
//     STRIP rows  | done | block | rest |      A work-group holds a strip of X in registers. For
//                                              each block of SIDE columns, one item a row
//                                              substitutes, and then all update the rest.
//
// The code is for an upper T. A lower one is the same problem with its indices reversed.

#define SHARE (TILE / SIDE)
#define ROWS (STRIP / SIDE)

// Mirrors Solve in src/opencl/factor.cpp.
typedef struct {
  long rows;
  int size;
  int x_transposed, t_transposed, reversed, unit_diagonal, unused;
} Solve;

FUNCTION int offset_of(const Tiles m, int transposed, int r, int c) {
  return transposed ? in_tile(m, c, r) : in_tile(m, r, c);
}

FUNCTION int ordered(const Solve solve, int index) {
  return solve.reversed ? solve.size - 1 - index : index;
}

// Cell (r, c) of T's upper half, which is padded with the identity.
FUNCTION real coefficient(const Solve solve, const Tiles t, int r, int c) {
  if (r > c || c >= solve.size || (r == c && solve.unit_diagonal)) return r == c;
  return tile_at(t, 0, 0)[offset_of(t, solve.t_transposed, ordered(solve, r), ordered(solve, c))];
}

KERNEL(GROUP) solve_tile(const Solve solve, MATRIX(x), MATRIX(t)) {
  __local real t_rows[SIDE][TILE], solved[SIDE][STRIP], reciprocals[TILE];
  OPEN(x);
  OPEN(t);
  const int item = get_local_id(0), down = item % SIDE, across = item / SIDE;
  const int i = get_group_id(0) / (TILE / STRIP), first = get_group_id(0) % (TILE / STRIP) * STRIP;
  const int rows = cells_in_tile(solve.rows, i);
  __global real* tile = solve.x_transposed ? tile_at(x, 0, i) : tile_at(x, i, 0);

  real cells[ROWS][SHARE], t_next[SHARE];
  UNROLL for (int q = 0; q < SHARE; ++q) {
    t_next[q] = coefficient(solve, t, across, down + SIDE * q);
    UNROLL for (int p = 0; p < ROWS; ++p) {
      const int r = first + down + SIDE * p, c = across + SIDE * q;
      const bool inside = r < rows && c < solve.size;
      cells[p][q] = inside ? tile[offset_of(x, solve.x_transposed, r, ordered(solve, c))] : 0;
    }
  }
  if (item < TILE) reciprocals[item] = 1 / coefficient(solve, t, item, item);

  UNROLL for (int block = 0; block < SHARE; ++block) {
    UNROLL for (int p = 0; p < ROWS; ++p) solved[across][down + SIDE * p] = cells[p][block];
    UNROLL for (int q = block; q < SHARE; ++q) t_rows[across][down + SIDE * q] = t_next[q];
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int q = block + 1; q < SHARE; ++q) {
      t_next[q] = coefficient(solve, t, across + SIDE * (block + 1), down + SIDE * q);
    }
    if (item < STRIP) {
      real row[SIDE];
      UNROLL for (int k = 0; k < SIDE; ++k) row[k] = solved[k][item];
      UNROLL for (int k = 0; k < SIDE; ++k) {
        row[k] *= reciprocals[SIDE * block + k];
        UNROLL for (int c = k + 1; c < SIDE; ++c) row[c] -= row[k] * t_rows[k][SIDE * block + c];
      }
      UNROLL for (int k = 0; k < SIDE; ++k) solved[k][item] = row[k];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int p = 0; p < ROWS; ++p) cells[p][block] = solved[across][down + SIDE * p];
    for (int k = 0; k < SIDE; ++k) {
      UNROLL for (int q = block + 1; q < SHARE; ++q) UNROLL for (int p = 0; p < ROWS; ++p) {
        cells[p][q] -= solved[k][down + SIDE * p] * t_rows[k][across + SIDE * q];
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  UNROLL for (int q = 0; q < SHARE; ++q) UNROLL for (int p = 0; p < ROWS; ++p) {
    const int r = first + down + SIDE * p, c = across + SIDE * q;
    if (r < rows && c < solve.size) {
      tile[offset_of(x, solve.x_transposed, r, ordered(solve, c))] = cells[p][q];
    }
  }
}

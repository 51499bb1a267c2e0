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

// A tile as the forward substitution sees it, through any transposition and reversal.
typedef struct {
  __global real* first;
  int down, across;
} Strided;

FUNCTION Strided orient(const Solve solve, const Tiles m, int i, int transposed, bool is_square) {
  const int height = 1 << m.layout.height_shift;
  Strided tile = {transposed ? tile_at(m, 0, i) : tile_at(m, i, 0), transposed ? height : 1,
                  transposed ? 1 : height};
  if (solve.reversed) {
    tile.first += (solve.size - 1) * (tile.across + (is_square ? tile.down : 0));
    tile.across = -tile.across;
    if (is_square) tile.down = -tile.down;
  }
  return tile;
}

#define CELL(tile, r, c) (tile).first[(r) * (tile).down + (c) * (tile).across]

// Cell (r, c) of T above its diagonal, and otherwise zero.
FUNCTION real coefficient(const Solve solve, const Strided t, int r, int c) {
  return r < c && c < solve.size ? CELL(t, r, c) : 0;
}

KERNEL(GROUP) solve_tile(const Solve solve, MATRIX(x), MATRIX(t)) {
  __local real t_rows[SIDE][TILE + 2], solved[SIDE][STRIP], reciprocals[TILE];
  OPEN(x);
  OPEN(t);
  const int item = get_local_id(0), down = item % SIDE, across = item / SIDE;
  const int i = get_group_id(0) / (TILE / STRIP), first = get_group_id(0) % (TILE / STRIP) * STRIP;
  const int rows = cells_in_tile(solve.rows, i);
  const Strided strip = orient(solve, x, i, solve.x_transposed, false);
  const Strided triangle = orient(solve, t, 0, solve.t_transposed, true);
  // Neighbouring items fetch neighbouring cells of T, whichever way it is stored.
  const int t_row = solve.t_transposed ? across : down, t_col = solve.t_transposed ? down : across;

  real cells[ROWS][SHARE], t_next[SHARE];
  UNROLL for (int q = 0; q < SHARE; ++q) {
    t_next[q] = coefficient(solve, triangle, t_row, t_col + SIDE * q);
    UNROLL for (int p = 0; p < ROWS; ++p) {
      const int r = first + down + SIDE * p, c = across + SIDE * q;
      const bool inside = r < rows && c < solve.size;
      cells[p][q] = inside ? CELL(strip, r, c) : 0;
    }
  }
  if (item < TILE) {
    const bool is_one = solve.unit_diagonal || item >= solve.size;
    reciprocals[item] = is_one ? 1 : 1 / CELL(triangle, item, item);
  }

  // The registers shift down a block each time round, which keeps the code small.
  _Pragma("unroll 1") for (int done = 0; done < TILE; done += SIDE) {
    UNROLL for (int p = 0; p < ROWS; ++p) solved[across][down + SIDE * p] = cells[p][0];
    UNROLL for (int q = 0; q < SHARE; ++q) t_rows[t_row][t_col + SIDE * q] = t_next[q];
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int q = 0; q < SHARE; ++q) {
      t_next[q] = coefficient(solve, triangle, done + SIDE + t_row, done + SIDE + t_col + SIDE * q);
    }
    if (item < STRIP) {
      real row[SIDE];
      UNROLL for (int k = 0; k < SIDE; ++k) row[k] = solved[k][item];
      UNROLL for (int k = 0; k < SIDE; ++k) {
        row[k] *= reciprocals[done + k];
        UNROLLED_FROM (c, k + 1, SIDE) row[c] -= row[k] * t_rows[k][c];
      }
      UNROLL for (int k = 0; k < SIDE; ++k) solved[k][item] = row[k];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    real left[ROWS][SIDE];
    UNROLL for (int p = 0; p < ROWS; ++p) {
      const int r = down + SIDE * p, c = done + across;
      if (first + r < rows && c < solve.size) CELL(strip, first + r, c) = solved[across][r];
      UNROLL for (int k = 0; k < SIDE; ++k) left[p][k] = solved[k][r];
    }
    UNROLL for (int q = 1; q < SHARE; ++q) {
      UNROLL for (int p = 0; p < ROWS; ++p) cells[p][q - 1] = cells[p][q];
      if (done + SIDE * q < solve.size) {
        UNROLL for (int k = 0; k < SIDE; ++k) UNROLL for (int p = 0; p < ROWS; ++p) {
          cells[p][q - 1] -= left[p][k] * t_rows[k][across + SIDE * q];
        }
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}

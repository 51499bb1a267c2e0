// The linear algebra of one set of points, by one team of ITEMS items. A work-group has TEAMS
// teams, which keep step.
//
// The matrix is the lower half of the set's covariance, SIZE wide, with EXTRA rows under it, and is
// packed by columns. It is in local memory if IN_LOCAL, and otherwise in global memory.
//
//     k                  r              r: reciprocals of the diagonal of the Cholesky factor L
//     k k                l r            l: the rest of L
//     k k k      ->      l l r
//     d d d              y y y          y: inverse(L) d

#if IN_LOCAL
#define SPACE __local
#define SYNCHRONISE barrier(CLK_LOCAL_MEM_FENCE)
#else
#define SPACE __global
#define SYNCHRONISE barrier(CLK_GLOBAL_MEM_FENCE)
#endif

// In a small set, this turns most of the arithmetic on indices into constants.
#if IS_UNROLLED
#define UNROLL_IF_SMALL UNROLL
#else
#define UNROLL_IF_SMALL
#endif

#define LAST (SIZE - 1)
#define HEIGHT (SIZE + EXTRA)
#define CELLS (SIZE * (SIZE + 1) / 2 + SIZE * EXTRA)
#define ITEM item_in_team()
#define TURNS(count) (((count) + ITEMS - 1) / ITEMS)
#define SHARE_OUT(index, end) for (int index = ITEM; index < (end); index += ITEMS)
#define ACROSS_PANEL(index) UNROLL for (int index = 0; index < PANEL; ++index)

// If PoCL 3.1 sees that every item enters a loop, it takes them all to go round it equally often.
FUNCTION int item_in_team(void) {
  KEPT int item = TEAMS > 1 ? get_local_id(0) % ITEMS : get_local_id(0);
  return item;
}

FUNCTION int packed(int row, int col) { return col * (2 * HEIGHT - 1 - col) / 2 + row; }

// The last panel ends with the last column, so the first may start before column 0. The matrix
// reads as the identity there.
#define FIRST_PANEL (LAST % PANEL + 1 - PANEL)

FUNCTION bool is_stored(int row, int col) { return col >= 0 && row >= col; }

INLINED void load_row(real* cells, const SPACE real* matrix, int row, int first) {
  ACROSS_PANEL(c) {
    cells[c] = is_stored(row, first + c) ? matrix[packed(row, first + c)] : row == first + c;
  }
}

INLINED void store_row(const real* cells, SPACE real* matrix, int row, int first) {
  ACROSS_PANEL(c) {
    if (is_stored(row, first + c)) matrix[packed(row, first + c)] = cells[c];
  }
}

INLINED void subtract_earlier_columns(real* cells, const SPACE real* matrix, int row, int first) {
  const SPACE real* column = matrix;
  for (int k = 0; k < first; ++k) {
    const real own = column[row];
    ACROSS_PANEL(c) cells[c] -= own * column[first + c];
    column += HEIGHT - 1 - k;
  }
}

// The factor of the square at the top of a panel, laid out as L is. Returns its last pivot.
INLINED real factor_corner(real factor[PANEL][PANEL], const SPACE real* corner,
                           const SPACE real* whole, int first) {
  real left;
  ACROSS_PANEL(row) {
    ACROSS_PANEL(col) {
      if (col > row) continue;
      left = corner[row + PANEL * col];
      ACROSS_PANEL(k) if (k < col) left -= factor[row][k] * factor[col][k];
      factor[row][col] = col < row
                             ? left * factor[col][col]
                             : rsqrt(sound_pivot(left, first + col < 0 ? 0 : whole[first + col]));
    }
  }
  return left;
}

// A panel of columns at a time. An item holds a row of the panel in registers, so a multiplication
// costs about one read, and no write. Every item then factors the panel's corner for itself, which
// spares a barrier for each column.
//
// `whole` is a copy of the diagonal. From a column that fails, everything is NaN. `corner` is room
// for PANEL^2 reals, and the cell after those gets the last pivot, even if that is not positive.
WITH_BARRIERS void factor_set(SPACE real* matrix, const SPACE real* whole, SPACE real* corner) {
  int first = FIRST_PANEL;
  UNROLL_IF_SMALL do {
    // The item's first row stays here, and any others wait in the matrix.
    real cells[PANEL];
    for (int turn = TURNS(HEIGHT - FIRST_PANEL) - 1; turn >= 0; --turn) {
      const int row = first + ITEM + turn * ITEMS;
      if (row >= HEIGHT) continue;
      load_row(cells, matrix, row, first);
      subtract_earlier_columns(cells, matrix, row, first);
      if (turn > 0) store_row(cells, matrix, row, first);
    }
    if (ITEM < PANEL) ACROSS_PANEL(c) corner[ITEM + PANEL * c] = cells[c];
    SYNCHRONISE;
    if (first + ITEM < HEIGHT) {
      real factor[PANEL][PANEL];
      const real left = factor_corner(factor, corner, whole, first);
      if (ITEM == 0) corner[PANEL * PANEL] = left;
      for (int turn = 0; turn < TURNS(HEIGHT - FIRST_PANEL); ++turn) {
        const int row = first + ITEM + turn * ITEMS;
        if (row >= HEIGHT) break;
        if (turn > 0) load_row(cells, matrix, row, first);
        ACROSS_PANEL(c) {
          ACROSS_PANEL(k) if (k < c) cells[c] -= cells[k] * factor[c][k];
          cells[c] = row == first + c ? factor[c][c] : cells[c] * factor[c][c];
        }
        store_row(cells, matrix, row, first);
      }
    }
    SYNCHRONISE;
  }
  while ((first += PANEL) < SIZE)
    ;
}

// Solves L' x = b for the `count` columns of x, which are 1 or 2 and follow each other. Their last
// cells come solved, and the others hold b.
WITH_BARRIERS void solve_backward(const SPACE real* matrix, SPACE real* x, int count) {
  KEPT real own[TURNS(SIZE)][2], reciprocal[TURNS(SIZE)];
  UNROLL for (int turn = 0; turn < TURNS(SIZE); ++turn) {
    const int col = min(ITEM + turn * ITEMS, LAST);
    reciprocal[turn] = matrix[packed(col, col)];
    UNROLL for (int k = 0; k < 2; ++k) own[turn][k] = k < count ? x[col + SIZE * k] : 0;
  }
  int row = LAST;
  UNROLL_IF_SMALL do {
    UNROLL for (int turn = 0; turn < TURNS(SIZE); ++turn) {
      const int col = ITEM + turn * ITEMS;
      if (col >= row) continue;
      const real cell = matrix[packed(row, col)];
      UNROLL for (int k = 0; k < 2; ++k) {
        if (k < count) own[turn][k] -= cell * x[row + SIZE * k];
      }
      UNROLL for (int k = 0; k < 2; ++k) {
        if (k < count && col == row - 1) x[col + SIZE * k] = own[turn][k] * reciprocal[turn];
      }
    }
    SYNCHRONISE;
  }
  while (--row > 0)
    ;
}

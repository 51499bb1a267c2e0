// What the covariance kernels share. A work-group takes a square patch of a tile, and an item the
// CELLS x CELLS cells (down + SIDE p, across + SIDE q) of it, so that it reuses each coordinate.

#define PATCH (SIDE * CELLS)
#define PATCHES (TILE / PATCH)
#define FOR_EACH_CELL UNROLL for (int q = 0; q < CELLS; ++q) UNROLL for (int p = 0; p < CELLS; ++p)

typedef struct {
  int i, j;        // the tile
  int r, c;        // this item's first cell in it
  int rows, cols;  // of the tile, inside the matrix
} Patch;

FUNCTION Patch locate_patch(long rows, long cols) {
  const uint down = count_tiles(rows) * PATCHES, group = get_group_id(0);
  const int row = group % down, col = group / down;
  Patch patch;
  patch.i = row / PATCHES, patch.r = row % PATCHES * PATCH + get_local_id(0) % SIDE;
  patch.j = col / PATCHES, patch.c = col % PATCHES * PATCH + get_local_id(0) / SIDE;
  patch.rows = cells_in_tile(rows, patch.i);
  patch.cols = cells_in_tile(cols, patch.j);
  return patch;
}

FUNCTION bool is_inside(const Patch patch, const Tiles m, int p, int q) {
  const int r = patch.r + SIDE * p, c = patch.c + SIDE * q;
  return r < patch.rows && c < patch.cols && has_cell(m, patch.i, r, patch.j, c);
}

FUNCTION bool is_diagonal(const Patch patch, const Tiles m, int p, int q) {
  return tiles_below_diagonal(m, patch.i, patch.j) == 0 && patch.r + SIDE * p == patch.c + SIDE * q;
}

// One column's coordinates for the item's rows and for its columns.
typedef struct {
  real a[CELLS], b[CELLS];
} Coordinates;

FUNCTION Coordinates read_coordinates(const Patch patch, const Tiles x, const Tiles x2, int col) {
  const __global real* a = cell_at(x, patch.i, 0, SPLIT(col));
  const __global real* b = cell_at(x2, patch.j, 0, SPLIT(col));
  Coordinates at;
  UNROLL for (int p = 0; p < CELLS; ++p) {
    at.a[p] = a[min(patch.r + SIDE * p, patch.rows - 1)];
    at.b[p] = b[min(patch.c + SIDE * p, patch.cols - 1)];
  }
  return at;
}

// Declares and fills s[leaf][p][q], the sum of each leaf's terms.
#define SUM_TERMS                                                                            \
  real s[LEAVES][CELLS][CELLS];                                                              \
  FOR_EACH_LEAF {                                                                            \
    const Leaf own = read_leaf(table, leaf);                                                 \
    FOR_EACH_CELL                                                                            \
      s[leaf][p][q] = 0;                                                                     \
    for (int entry = own.first; entry < own.first + own.entries; ++entry) {                  \
      const Coordinates at = read_coordinates(patch, x, x2, column_of(table, entry));        \
      const Scaling scaling = scaling_of(table, entry);                                      \
      FOR_EACH_CELL {                                                                        \
        const Term term = term_of(FAMILY(leaf), at.a[p], at.b[q], scaling, own.shape.value); \
        s[leaf][p][q] += term.left * term.right;                                             \
      }                                                                                      \
    }                                                                                        \
  }

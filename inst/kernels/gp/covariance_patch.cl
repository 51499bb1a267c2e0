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

// What an entry needs of the points. PAIRS_AT gives a cell's two arguments for covariance_terms.h.
typedef struct {
  Coordinates own, partner;
} Inputs;

#define PAIRS_AT(inputs, p, q) \
  pair_of(inputs.own.a[p], inputs.own.b[q]), pair_of(inputs.partner.a[p], inputs.partner.b[q])

FUNCTION Inputs read_inputs(const Patch patch, const Tiles x, const Tiles x2, const Entry entry) {
  Inputs inputs;
  inputs.own = read_coordinates(patch, x, x2, entry.column);
  inputs.partner =
      entry.reading == kRotated ? read_coordinates(patch, x, x2, entry.partner) : inputs.own;
  return inputs;
}

// Declares and fills s[leaf][p][q], the sum of each leaf's terms.
#define SUM_TERMS                                                   \
  real s[LEAVES][CELLS][CELLS];                                     \
  FOR_EACH_LEAF {                                                   \
    const Leaf own = read_leaf(table, leaf);                        \
    FOR_EACH_CELL                                                   \
      s[leaf][p][q] = 0;                                            \
    for (int at = own.first; at < own.first + own.entries; ++at) {  \
      const Entry entry = read_entry(table, leaf, at);              \
      const Inputs inputs = read_inputs(patch, x, x2, entry);       \
      FOR_EACH_CELL                                                 \
        s[leaf][p][q] += term_value(entry, PAIRS_AT(inputs, p, q)); \
    }                                                               \
  }

// Adds the items' sums along each of the patch's rows and columns. Quantity `slot` has a column of
// `by_row` for each patch across, and one of `by_col` for each patch down. `stash` needs room for
// 2 GROUP CELLS reals.
WITH_BARRIERS void pool_by_point(__local real* stash, const Patch patch, const Coordinates sums,
                                 const Tiles by_row, const Tiles by_col, long rows, long cols,
                                 int slot) {
  const int item = get_local_id(0), down = item % SIDE, across = item / SIDE;
  // Each lane is turned by its own number, which spreads the writes over the banks.
  UNROLL for (int p = 0; p < CELLS; ++p) {
    stash[across * PATCH + (down + SIDE * p + across) % PATCH] = sums.a[p];
    stash[(SIDE + down) * PATCH + (across + SIDE * p + down) % PATCH] = sums.b[p];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item < 2 * PATCH) {
    const int is_col = item / PATCH, point = item % PATCH;
    real sum = 0;
    UNROLL for (int lane = 0; lane < SIDE; ++lane) {
      sum += stash[(is_col * SIDE + lane) * PATCH + (point + lane) % PATCH];
    }
    const int r = patch.r - down + point, c = patch.c - across + point;
    if (!is_col && r < patch.rows) {
      const long col = (slot * count_tiles(cols) + patch.j) * PATCHES + c / PATCH;
      *cell_at(by_row, patch.i, r, SPLIT(col)) = sum;
    }
    if (is_col && c < patch.cols) {
      const long col = (slot * count_tiles(rows) + patch.i) * PATCHES + r / PATCH;
      *cell_at(by_col, patch.j, c, SPLIT(col)) = sum;
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

// How kernels find a cell. A matrix is a run of column-major tiles, spread over PARTS buffers.
//
//     full        lower       upper       A tile is TILE x TILE, but only as high or as wide as
//     0 3 6       0 . .       0 1 3       a thin, full matrix needs. Cells past the matrix's edge,
//     1 4 7       1 2 .       . 2 4       and the other half of a diagonal tile, hold zero.
//     2 5 8       3 4 5       . . 5       upper(i, j) has the slot of lower(j, i).

#define TILE (1 << TILE_SHIFT)
#define FULL 0
#define LOWER 1
#define UPPER 2

// Mirrors Layout in src/opencl/tiled_storage.h.
typedef struct {
  long part_tiles;  // tiles in each buffer
  int span;         // tiles down a full matrix, or along the short side of a packed one
  int row, col;     // the tile at which the block starts
  int height_shift, width;
  int packing;
} Layout;

typedef struct {
  Layout layout;
  __global real* parts[PARTS];
} Tiles;

// MATRIX(m) declares a kernel's arguments for one matrix, and OPEN(m) gathers them as Tiles m.
// With LAYERED, a matrix has a copy for each of many problems, and a work-group takes one of those.
#define OPEN(m) OPEN_IN(m, LAYER)
#define LAYER (LAYERED ? (int)get_group_id(1) : 0)
#define LAYERS (LAYERED ? (int)get_num_groups(1) : 1)
#if LAYERED
#define MATRIX(m) const Layout m##_layout, const long m##_layer_cells, __global real *m##_0
#define OPEN_IN(m, layer) const Tiles m = {m##_layout, {m##_0 + (layer)*m##_layer_cells}}
#elif PARTS == 1
#define MATRIX(m) const Layout m##_layout, __global real *m##_0
#define OPEN_IN(m, layer) const Tiles m = {m##_layout, {m##_0}}
#else
#define MATRIX(m)                                                                            \
  const Layout m##_layout, __global real *m##_0, __global real *m##_1, __global real *m##_2, \
      __global real *m##_3, __global real *m##_4
#define OPEN_IN(m, layer) const Tiles m = {m##_layout, {m##_0, m##_1, m##_2, m##_3, m##_4}}
#endif

FUNCTION long count_tiles(long cells) { return (cells + TILE - 1) >> TILE_SHIFT; }

// How many of `cells` rows or columns fall in the given tile.
FUNCTION int cells_in_tile(long cells, int tile) {
  return (int)min(cells - (long)tile * TILE, (long)TILE);
}

// Positive below the matrix's diagonal, negative above it.
FUNCTION int tiles_below_diagonal(const Tiles m, int i, int j) {
  return m.layout.row + i - m.layout.col - j;
}

FUNCTION bool in_half(const Tiles m, int below_diagonal) {
  return m.layout.packing == FULL ||
         (m.layout.packing == LOWER ? below_diagonal >= 0 : below_diagonal <= 0);
}

FUNCTION bool has_tile(const Tiles m, int i, int j) {
  return in_half(m, tiles_below_diagonal(m, i, j));
}

// Whether cell (r, c) of a tile that the matrix has is inside its half.
FUNCTION bool has_cell(const Tiles m, int i, int r, int j, int c) {
  return tiles_below_diagonal(m, i, j) != 0 || in_half(m, r - c);
}

// For a tile outside a packed matrix's half, this is its mirror image.
FUNCTION __global real* tile_at(const Tiles m, int i, int j) {
  i += m.layout.row;
  j += m.layout.col;
  const int far = max(i, j), corner = min(far, m.layout.span);
  long slot = m.layout.packing == FULL ? i + (long)j * m.layout.span
                                       : (long)corner * (corner + 1) / 2 +
                                             (long)(far - corner) * m.layout.span + min(i, j);
  __global real* part = m.parts[0];
  UNROLL for (int next = 1; next < PARTS; ++next) {
    if (slot >= m.layout.part_tiles) {
      slot -= m.layout.part_tiles;
      part = m.parts[next];
    }
  }
  return part + slot * (m.layout.width << m.layout.height_shift);
}

FUNCTION int in_tile(const Tiles m, int r, int c) { return r + (c << m.layout.height_shift); }

// SPLIT(index) gives the two arguments, tile and offset, by which the functions below take it.
#define SPLIT(index) (int)((index) >> TILE_SHIFT), (int)((index) & (TILE - 1))

FUNCTION __global real* cell_at(const Tiles m, int i, int r, int j, int c) {
  return tile_at(m, i, j) + in_tile(m, r, c);
}

FUNCTION real load(const Tiles m, int i, int r, int j, int c) {
  const __global real* cell = cell_at(m, i, r, j, c);
  return has_tile(m, i, j) ? *cell : 0;
}

// Reads a lower half as the symmetric matrix that it stands for.
FUNCTION real load_mirrored(const Tiles m, int i, int r, int j, int c) {
  const int below = tiles_below_diagonal(m, i, j);
  const bool as_stored = below > 0 || (below == 0 && r >= c);
  return tile_at(m, i, j)[as_stored ? in_tile(m, r, c) : in_tile(m, c, r)];
}

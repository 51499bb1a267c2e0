// C = alpha A B' or C += alpha A B', the kernel that carries nearly every flop.
//
//            k ->              k ->           A work-group makes one BLOCK x BLOCK piece of a tile
//     i | A: x x x .    j | B: . x x x        of C. It walks only the k for which neither A nor B
//                                             is zero, so triangles cost half.
//
// This file plans a piece and stores it. The kernel, with its inner product, follows in
// product_portable.cl or product_matrix_units.cl.

#define PIECES (TILE / BLOCK)
#define BAND (8 * PIECES)

// Mirrors ProductArguments in src/opencl/tile_product.h.
typedef struct {
  long rows, cols, depth;
  int a_first, a_last;  // tile (i, k) of A is zero unless a_first <= k - i <= a_last
  int b_first, b_last;
  int last_row_first, last_column_first;  // the deepest pieces start first, to finish together
  int accumulate, unused;
} Product;

typedef struct {
  int i, j;        // the tile of C
  int r, c;        // the piece's first cell in that tile
  int k;           // the first tile along the depth
  long depth;      // in cells
  int rows, cols;  // of the tile, inside C
  bool is_stored;
} Piece;

// The piece at (row, col), which count pieces.
FUNCTION Piece piece_at(const Product product, const Tiles c, int row, int col) {
  Piece piece;
  piece.i = row / PIECES, piece.r = row % PIECES * BLOCK;
  piece.j = col / PIECES, piece.c = col % PIECES * BLOCK;
  piece.rows = cells_in_tile(product.rows, piece.i);
  piece.cols = cells_in_tile(product.cols, piece.j);
  piece.k = max(0, max(piece.i + product.a_first, piece.j + product.b_first));
  const long end = min(piece.i + product.a_last, piece.j + product.b_last) + 1;
  piece.depth = max(0L, min(end * TILE, product.depth) - (long)piece.k * TILE);
  piece.is_stored = has_tile(c, piece.i, piece.j);
  if (piece.r >= piece.rows || piece.c >= piece.cols || !piece.is_stored ||
      !has_cell(c, piece.i, piece.r, piece.j, piece.c)) {
    piece.depth = 0;
  }
  if (piece.depth == 0 && product.accumulate) piece.is_stored = false;
  return piece;
}

// Work-groups walk C in bands of 8 tile rows, so that neighbours share their panels in cache.
// `chosen` has a flag for each tile of C, or is null for all of them.
FUNCTION Piece plan_piece(const Product product, const Tiles c, const __global int* chosen) {
  const int down = count_tiles(product.rows) * PIECES, across = count_tiles(product.cols) * PIECES;
  const uint group = get_group_id(0), band = group / (BAND * across);
  const uint within = group % (BAND * across), height = min(BAND, down - BAND * (int)band);
  int row = BAND * band + within % height, col = within / height;
  if (product.last_row_first) row = down - 1 - row;
  if (product.last_column_first) col = across - 1 - col;

  Piece piece = piece_at(product, c, row, col);
  if (chosen && !chosen[piece.i + piece.j * (down / PIECES)]) {
    piece.depth = 0, piece.is_stored = false;
  }
  return piece;
}

FUNCTION bool needs_mask(const Piece piece, const Tiles c) {
  return piece.rows < TILE || piece.cols < TILE ||
         (c.layout.packing != FULL && tiles_below_diagonal(c, piece.i, piece.j) == 0);
}

// Zeroes whichever of the cells (row, col) and (row + 1, col) of the tile is not part of C.
FUNCTION real2 mask_pair(const Piece piece, const Tiles c, int row, int col, real2 pair) {
  const bool inside = col < piece.cols;
  if (!(inside && row < piece.rows && has_cell(c, piece.i, row, piece.j, col))) pair.x = 0;
  if (!(inside && row + 1 < piece.rows && has_cell(c, piece.i, row + 1, piece.j, col))) pair.y = 0;
  return pair;
}

// Stores sums[DOWN][ACROSS], whose pair (p, q) starts at cell (row + ROW_OF(p), col + COL_OF(q)).
#define FOR_EACH_PAIR UNROLL for (int q = 0; q < ACROSS; ++q) UNROLL for (int p = 0; p < DOWN; ++p)
#define PAIR_OF_C (*(__global real2*)(corner + ROW_OF(p) + COL_OF(q) * TILE))
#define STORE_SUMS(row, col)                                                              \
  __global real* corner = tile_at(c, piece.i, piece.j) + (row) + (col)*TILE;              \
  if (product.accumulate) {                                                               \
    FOR_EACH_PAIR                                                                         \
      sums[p][q] = alpha * sums[p][q] + PAIR_OF_C;                                        \
  } else {                                                                                \
    FOR_EACH_PAIR                                                                         \
      sums[p][q] *= alpha;                                                                \
  }                                                                                       \
  if (needs_mask(piece, c)) {                                                             \
    FOR_EACH_PAIR                                                                         \
      sums[p][q] = mask_pair(piece, c, (row) + ROW_OF(p), (col) + COL_OF(q), sums[p][q]); \
  }                                                                                       \
  FOR_EACH_PAIR                                                                           \
  PAIR_OF_C = sums[p][q]

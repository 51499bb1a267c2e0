// The kernel of product.cl, with the inner product of matrix_units.cl.

KERNEL(ITEMS)
product(const Product product, const real alpha, const __global int* chosen, MATRIX(c), MATRIX(a),
        MATRIX(b)) {
  __local double ring[STAGES * STAGE] __attribute__((aligned(16)));  // cp.async faults otherwise
  OPEN(a);
  OPEN(b);
  OPEN(c);
  const Piece piece = plan_piece(product, c, chosen);
  if (!piece.is_stored) return;

  const int item = get_local_id(0), warp = item / 32;
  const Rows left = {a, piece.i, piece.r, warp % (BLOCK / WARP_ROWS) * WARP_ROWS};
  const Rows right = {b, piece.j, piece.c, warp / (BLOCK / WARP_ROWS) * WARP_COLS};
  double2 sums[DOWN][ACROSS];
  FOR_EACH_PAIR
    sums[p][q] = 0;
  if (piece.depth > 0) {
    const __global double* own = tile_at(c, piece.i, piece.j) + piece.r + piece.c * TILE;
    add_products(sums, ring, left, right, piece.k * TILE, piece.k * TILE + piece.depth, WARP_COLS,
                 product.accumulate ? own : 0);
  }
  STORE_SUMS(piece.r + left.warp_row + item % 32 / 4 * 2, piece.c + right.warp_row + item % 4 * 4);
}

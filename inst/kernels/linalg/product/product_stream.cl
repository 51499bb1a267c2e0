// The kernel of product.cl for whole tiles, with the inner product of matrix_stream.cl.

#undef COL_OF
#define COL_OF STREAM_COL_OF

KERNEL(ITEMS)
product(const Product product, const real alpha, const __global int* chosen, MATRIX(c), MATRIX(a),
        MATRIX(b)) {
  __local double ring[SLOTS * SLOT] __attribute__((aligned(16)));
  __local ulong signals[SIGNALS];
  OPEN(a);
  OPEN(b);
  OPEN(c);
  const Piece piece = plan_piece(product, c, chosen);
  if (!piece.is_stored) return;

  double2 sums[DOWN][ACROSS];
  FOR_EACH_PAIR
    sums[p][q] = 0;
  if (piece.depth > 0) {
    stream_products(sums, ring, signals, a, piece.i, b, piece.j, piece.k, piece.depth,
                    product.accumulate ? tile_at(c, piece.i, piece.j) : 0);
  }
  STORE_SUMS(stream_corner().x, stream_corner().y);
}

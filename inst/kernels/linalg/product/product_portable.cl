// The inner product of product.cl in plain OpenCL C. Slabs of A and B, SLAB columns deep, pass
// through local memory, and the next slab waits in registers. An item sums pairs of rows and of
// columns that lie 2 * SIDE apart, so that its neighbours read neighbouring addresses.

#define SLAB 8
#define DOWN (BLOCK / SIDE / 2)
#define ACROSS (BLOCK / SIDE)
#define ROW_OF(p) (2 * SIDE * (p))
#define COL_OF(q) (2 * SIDE * ((q) / 2) + (q) % 2)
#define PAIRS (BLOCK / 2)
#define SHARE (PAIRS * SLAB / GROUP)

FUNCTION void fetch_slab(real2* share, const __global real* slab) {
  UNROLL for (int s = 0; s < SHARE; ++s) {
    const int pair = s * GROUP + get_local_id(0);
    share[s] = *(const __global real2*)(slab + 2 * (pair % PAIRS) + pair / PAIRS * TILE);
  }
}

KERNEL(GROUP)
product(const Product product, const real alpha, const __global int* chosen, MATRIX(c), MATRIX(a),
        MATRIX(b)) {
  __local real2 a_slab[SLAB * PAIRS], b_slab[SLAB * PAIRS];
  OPEN(a);
  OPEN(b);
  OPEN(c);
  const Piece piece = plan_piece(product, c, chosen);
  const int item = get_local_id(0), down = item % SIDE, across = item / SIDE;

  real2 sums[DOWN][ACROSS], a_share[SHARE], b_share[SHARE];
  FOR_EACH_PAIR
    sums[p][q] = 0;
  const __global real *a_next = 0, *b_next = 0;
  if (piece.depth > 0) {
    a_next = tile_at(a, piece.i, piece.k) + piece.r;
    b_next = tile_at(b, piece.j, piece.k) + piece.c;
    fetch_slab(a_share, a_next);
    fetch_slab(b_share, b_next);
  }
  for (long done = SLAB; done < piece.depth + SLAB; done += SLAB) {
    UNROLL for (int s = 0; s < SHARE; ++s) {
      a_slab[s * GROUP + item] = a_share[s];
      b_slab[s * GROUP + item] = b_share[s];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (done < piece.depth) {
      a_next += SLAB * TILE, b_next += SLAB * TILE;
      if ((done & (TILE - 1)) == 0) {
        a_next = tile_at(a, piece.i, piece.k + (done >> TILE_SHIFT)) + piece.r;
        b_next = tile_at(b, piece.j, piece.k + (done >> TILE_SHIFT)) + piece.c;
      }
      fetch_slab(a_share, a_next);
      fetch_slab(b_share, b_next);
    }
    UNROLL for (int k = 0; k < SLAB; ++k) {
      real2 from_a[DOWN], from_b[DOWN];
      UNROLL for (int p = 0; p < DOWN; ++p) {
        from_a[p] = a_slab[k * PAIRS + p * SIDE + down];
        from_b[p] = b_slab[k * PAIRS + p * SIDE + across];
      }
      FOR_EACH_PAIR
        sums[p][q] += from_a[p] * (q % 2 ? from_b[q / 2].y : from_b[q / 2].x);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (piece.is_stored) {
    STORE_SUMS(piece.r + 2 * down, piece.c + 2 * across);
  }
}

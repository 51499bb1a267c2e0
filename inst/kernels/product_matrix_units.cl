// The inner product of product.cl on NVIDIA's double-precision matrix units, through inline PTX.
// Slabs of A and B stream into a ring of STAGES slots of local memory while earlier ones are
// multiplied. A lane reads two neighbouring rows in one load; ROW_OF and COL_OF undo the
// permutation that this causes. MATRIX_ROWS is 16 for compute capability 9.0, and 8 for 8.0.

#if BLOCK == 128
#define WARP_ROWS 64
#define WARP_COLS 32
#define SLAB 4
#define STAGES 5  // local memory stops at 48 KiB
#else
#define WARP_ROWS 32
#define WARP_COLS 32
#define SLAB 8
#define STAGES 4
#endif

#define ITEMS (32 * (BLOCK / WARP_ROWS) * (BLOCK / WARP_COLS))
#define PITCH (BLOCK + 4)  // keeps a fragment's loads on distinct banks
#define STAGE (2 * SLAB * PITCH)
#define SLABS_PER_TILE (TILE / SLAB)
#define DOWN (WARP_ROWS / 16)
#define ACROSS (WARP_COLS / 4)
#define ROW_OF(p) (16 * (p))
#define COL_OF(q) (16 * ((q) / 4) + (q) / 2 % 2 + 2 * ((q) % 2))
#define COLUMNS_PER_COPY (2 * ITEMS / BLOCK)

// Starts copying this item's share of a slab. Both addresses must be 16-byte aligned.
FUNCTION void copy_slab(__local double* to, const __global double* from) {
  UNROLL for (int k = 0; k < SLAB; k += COLUMNS_PER_COPY) {
    __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"l"(to + k * PITCH),
                     "l"(from + k * TILE)
                     : "memory");
  }
}

// One lane's share of a warp's operands for four values of k.
typedef struct {
  double2 a[DOWN], b[WARP_COLS / 16];
} Fragments;

FUNCTION Fragments read_fragments(const __local double* a, const __local double* b) {
  Fragments f;
  UNROLL for (int p = 0; p < DOWN; ++p) f.a[p] = *(const __local double2*)(a + 16 * p);
  UNROLL for (int q = 0; q < WARP_COLS / 16; ++q) f.b[q] = *(const __local double2*)(b + 16 * q);
  return f;
}

#if MATRIX_ROWS == 16
#define MULTIPLY_ADD(left, right, a, b)                                  \
  __asm__ volatile(                                                      \
      "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 "                \
      "{%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"                     \
      : "+d"((left).x), "+d"((right).x), "+d"((left).y), "+d"((right).y) \
      : "d"((a).x), "d"((a).y), "d"(b))
#else
#define MULTIPLY_ADD_ROW(left, right, a, b)                                                        \
  __asm__ volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};" \
                   : "+d"(left), "+d"(right)                                                       \
                   : "d"(a), "d"(b))
#define MULTIPLY_ADD(left, right, a, b)            \
  MULTIPLY_ADD_ROW((left).x, (right).x, (a).x, b); \
  MULTIPLY_ADD_ROW((left).y, (right).y, (a).y, b)
#endif

// Asks for the piece of C shortly before it is needed, so that the wait hides behind arithmetic.
FUNCTION void prefetch_piece(const Piece piece, const Tiles c) {
  const __global double* corner = tile_at(c, piece.i, piece.j) + piece.r + piece.c * TILE;
  UNROLL for (int first = 0; first < BLOCK * BLOCK; first += 16 * ITEMS) {
    const int cell = first + 16 * get_local_id(0);
    __asm__ volatile("prefetch.global.L2 [%0];" ::"l"(corner + cell % BLOCK + cell / BLOCK * TILE));
  }
}

KERNEL(ITEMS) product(const Product product, const real alpha, MATRIX(c), MATRIX(a), MATRIX(b)) {
  __local double ring[STAGES * STAGE] __attribute__((aligned(16)));  // cp.async faults otherwise
  OPEN(a);
  OPEN(b);
  OPEN(c);
  const Piece piece = plan_piece(product, c);
  if (!has_tile(c, piece.i, piece.j)) return;

  const int item = get_local_id(0), warp = item / 32, quad = item % 32 / 4, lane = item % 4;
  const int warp_row = warp % (BLOCK / WARP_ROWS) * WARP_ROWS;
  const int warp_col = warp / (BLOCK / WARP_ROWS) * WARP_COLS;
  const int read_a = lane * PITCH + warp_row + 2 * quad;
  const int read_b = (SLAB + lane) * PITCH + warp_col + 2 * quad;
  const int copy_row = 2 * item % BLOCK, copy_col = 2 * item / BLOCK;
  const int slabs = (piece.depth + SLAB - 1) / SLAB,
            last_k = piece.k + count_tiles(piece.depth) - 1;
  const __global double *a_next, *b_next;

// Copies run STAGES ahead, and past the end they read the last tile again: with no test among
// them, the compiler can spread them between the multiplications.
#define START_TILE(k)                                                     \
  a_next = tile_at(a, piece.i, k) + piece.r + copy_row + copy_col * TILE; \
  b_next = tile_at(b, piece.j, k) + piece.c + copy_row + copy_col * TILE
#define FETCH(slot)                                                              \
  copy_slab(ring + (slot)*STAGE + copy_row + copy_col * PITCH, a_next);          \
  copy_slab(ring + (slot)*STAGE + copy_row + (SLAB + copy_col) * PITCH, b_next); \
  a_next += SLAB * TILE, b_next += SLAB * TILE;                                  \
  __asm__ volatile("cp.async.commit_group;")

  double2 sums[DOWN][ACROSS];
  FOR_EACH_PAIR
    sums[p][q] = 0;
  if (slabs > 0) {
    START_TILE(piece.k);
    UNROLL for (int slot = 0; slot < STAGES; ++slot) { FETCH(slot); }
    __asm__ volatile("cp.async.wait_group %0;" ::"n"(STAGES - 1) : "memory");
    barrier(CLK_LOCAL_MEM_FENCE);
    Fragments next = read_fragments(ring + read_a, ring + read_b);
    for (int k = piece.k, slab = 0, slot = 0; slab < slabs; ++k) {
      if (product.accumulate && k == last_k) prefetch_piece(piece, c);
      const int end = min(slabs, (k - piece.k + 1) * SLABS_PER_TILE - STAGES);
      _Pragma("unroll 1") for (; slab < end; ++slab) {
        UNROLL for (int k4 = 4; k4 <= SLAB; k4 += 4) {
          const Fragments now = next;
          if (k4 == SLAB) {  // this stage is in registers: refill its slot and move to the next
            __asm__ volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
            barrier(CLK_LOCAL_MEM_FENCE);
            FETCH(slot);
            slot = slot + 1 == STAGES ? 0 : slot + 1;
          }
          const __local double* stage = ring + slot * STAGE + k4 % SLAB * PITCH;
          next = read_fragments(stage + read_a, stage + read_b);
          UNROLL for (int p = 0; p < DOWN; ++p) UNROLL for (int q = 0; q < ACROSS; q += 2) {
            const double from_b = q / 2 % 2 ? now.b[q / 4].y : now.b[q / 4].x;
            MULTIPLY_ADD(sums[p][q], sums[p][q + 1], now.a[p], from_b);
          }
        }
      }
      START_TILE(min(k + 1, last_k));
    }
    __asm__ volatile("cp.async.wait_all;" ::: "memory");
  }
  STORE_SUMS(piece.r + warp_row + 2 * quad, piece.c + warp_col + 4 * lane);
}

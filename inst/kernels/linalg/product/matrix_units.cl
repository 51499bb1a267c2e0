// sums += A B' on NVIDIA's double-precision matrix units, through inline PTX. A work-group makes a
// BLOCK x BLOCK piece, and each of its warps WARP_ROWS x WARP_COLS of that.
//
// Slabs of A and B, SLAB columns deep, stream into a ring of STAGES slots of local memory while
// earlier ones are multiplied. A lane reads two neighbouring rows in one load; ROW_OF and COL_OF
// undo the permutation that this causes. MATRIX_ROWS is 16 from compute capability 9.0, else 8.

#define SLAB (BLOCK == 128 ? 4 : 8)
#define STAGES (BLOCK == 128 ? 5 : 4)  // local memory stops at 48 KiB

#define ITEMS (32 * (BLOCK / WARP_ROWS) * (BLOCK / WARP_COLS))
#define PITCH (BLOCK + 4)  // keeps a fragment's loads on distinct banks
#define AT(row, k) ((row) + (k)*PITCH)
#define STAGE (2 * SLAB * PITCH)
#define DOWN (WARP_ROWS / 16)
#define ACROSS (WARP_COLS / 4)
#define ROW_OF(p) (16 * (p))
#define COL_OF(q) (16 * ((q) / 4) + (q) / 2 % 2 + 2 * ((q) % 2))
#define COLUMNS_PER_COPY (2 * ITEMS / BLOCK)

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

// Adds four columns' worth to the 16 x 16 cells that start at sums[first].
#define MULTIPLY_ADD_16(sums, first, a, b)                    \
  MULTIPLY_ADD((sums)[first], (sums)[(first) + 1], a, (b).x); \
  MULTIPLY_ADD((sums)[(first) + 2], (sums)[(first) + 3], a, (b).y)

// For a number that a warp's lanes agree on. The compiler then knows it, and makes simpler code.
FUNCTION int agreed(int value) {
  __asm__ volatile("shfl.sync.idx.b32 %0, %0, 0, 31, -1;" : "+r"(value));
  return value;
}

// Starts copying this item's share of a slab. Both addresses must be 16-byte aligned.
INLINED void copy_slab(__local double* to, const __global double* from) {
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

INLINED Fragments read_fragments(const __local double* a, const __local double* b) {
  Fragments f;
  UNROLL for (int p = 0; p < DOWN; ++p) f.a[p] = *(const __local double2*)(a + 16 * p);
  UNROLL for (int q = 0; q < WARP_COLS / 16; ++q) f.b[q] = *(const __local double2*)(b + 16 * q);
  return f;
}

// Asks for a piece shortly before it is needed, so that the wait hides behind arithmetic.
FUNCTION void prefetch_piece(const __global double* corner) {
  UNROLL for (int first = 0; first < BLOCK * BLOCK; first += 16 * ITEMS) {
    const int cell = first + 16 * get_local_id(0);
    __asm__ volatile("prefetch.global.L2 [%0];" ::"l"(corner + cell % BLOCK + cell / BLOCK * TILE));
  }
}

// BLOCK rows of an operand, from row r of tile row i, and where a warp's share of them starts.
typedef struct {
  Tiles tiles;
  int i, r, warp_row;
} Rows;

// Takes the columns from `from`, a multiple of 32, to `to`. The warp works on its first `width`
// columns of sums only. `wanted_next` is a piece to prefetch, or null.
INLINED void add_products(double2 sums[DOWN][ACROSS], __local double* ring, const Rows a,
                          const Rows b, int from, int to, int width,
                          const __global double* wanted_next) {
  const int item = get_local_id(0), quad = item % 32 / 4, lane = item % 4;
  const int read_a = AT(a.warp_row + 2 * quad, lane),
            read_b = AT(b.warp_row + 2 * quad, SLAB + lane);
  const int copy_row = 2 * item % BLOCK, copy_col = 2 * item / BLOCK;
  const int slabs = (to + SLAB - 1) / SLAB, last_k = (to - 1) / TILE;
  const __global double *a_next, *b_next;

// Copies run STAGES ahead, and past the end they read the last tile again: with no test among
// them, the compiler can spread them between the multiplications.
#define START_TILE(k, col)                                                        \
  a_next = tile_at(a.tiles, a.i, k) + a.r + copy_row + ((col) + copy_col) * TILE; \
  b_next = tile_at(b.tiles, b.i, k) + b.r + copy_row + ((col) + copy_col) * TILE
#define FETCH(slot)                                                       \
  copy_slab(ring + (slot)*STAGE + AT(copy_row, copy_col), a_next);        \
  copy_slab(ring + (slot)*STAGE + AT(copy_row, SLAB + copy_col), b_next); \
  a_next += SLAB * TILE, b_next += SLAB * TILE;                           \
  __asm__ volatile("cp.async.commit_group;")

  START_TILE(from / TILE, from % TILE);
  UNROLL for (int slot = 0; slot < STAGES; ++slot) { FETCH(slot); }
  __asm__ volatile("cp.async.wait_group %0;" ::"n"(STAGES - 1) : "memory");
  barrier(CLK_LOCAL_MEM_FENCE);
  Fragments next = read_fragments(ring + read_a, ring + read_b);
  for (int k = from / TILE, slab = from / SLAB, slot = 0; slab < slabs; ++k) {
    if (wanted_next && k == last_k) prefetch_piece(wanted_next);
    const int end = min(slabs, (k + 1) * (TILE / SLAB) - STAGES);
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
        UNROLL for (int p = 0; p < DOWN; ++p) UNROLL for (int q = 0; q < WARP_COLS / 16; ++q) {
          if (16 * q < width) {
            MULTIPLY_ADD_16(sums[p], 4 * q, now.a[p], now.b[q]);
          }
        }
      }
    }
    START_TILE(min(k + 1, last_k), 0);
  }
  __asm__ volatile("cp.async.wait_all;" ::: "memory");
}

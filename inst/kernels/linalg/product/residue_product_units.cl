// The products of the planes on NVIDIA's 8-bit matrix units, through inline PTX. A work-group
// makes one plane of two tiles of C that lie side by side, and each of its warps 64 x 64 cells:
// anything smaller is held back by the cache. CAPABILITY is 75 or 80.

#if CAPABILITY >= 80
#define MULTIPLY_ADD(sums, a, b0, b1)                              \
  __asm__ volatile(                                                \
      "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "           \
      "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"      \
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3]) \
      : "r"((a).x), "r"((a).y), "r"((a).z), "r"((a).w), "r"(b0), "r"(b1))
#else
#define MULTIPLY_ADD_8(left, right, a, b)                                                         \
  __asm__ volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};" \
                   : "+r"(left), "+r"(right)                                                      \
                   : "r"(a), "r"(b))
#define MULTIPLY_ADD(sums, a, b0, b1)          \
  MULTIPLY_ADD_8(sums[0], sums[1], (a).x, b0); \
  MULTIPLY_ADD_8(sums[2], sums[3], (a).y, b0); \
  MULTIPLY_ADD_8(sums[0], sums[1], (a).z, b1); \
  MULTIPLY_ADD_8(sums[2], sums[3], (a).w, b1)
#endif

// A lane's slots of 64 rows of A and of B, for one step.
typedef struct {
  uint4 a[4], b[4];
} Fragments;

#define FOR_EACH_BLOCK UNROLL for (int p = 0; p < 4; ++p) UNROLL for (int q = 0; q < 4; ++q)
#define MULTIPLY_FRAGMENTS(f)                                      \
  FOR_EACH_BLOCK {                                                 \
    MULTIPLY_ADD(sums[p][q][0], (f).a[p], (f).b[q].x, (f).b[q].z); \
    MULTIPLY_ADD(sums[p][q][1], (f).a[p], (f).b[q].y, (f).b[q].w); \
  }

#define IN_FLIGHT 2  // steps whose loads are under way

KERNEL(256)
multiply_residues(const Product product, const Places places, __global char* workspace, MATRIX(c)) {
  OPEN(c);
  const int down = count_tiles(product.rows), across = count_tiles(product.cols);
  const int pairs = (across + 1) / 2, group = get_group_id(0);
  const int i = group % down, j = group / down % pairs * 2, plane = group / down / pairs;
  const Pair pair = pair_at(product, c, i, j);
  if (pair.tiles == 0) return;
  const Piece left = pair.left, right = pair.right;
  const int first = pair.k * STEPS_PER_TILE, steps = pair.tiles * STEPS_PER_TILE;

  const int item = get_local_id(0), lane = item % 32, side = item / 128;
  const int own_a = item / 32 % 2 * 128 + lane, own_b = item / 64 % 2 * 128 + lane;
#define FIRST_STEP(bytes, row) \
  (plane_at(workspace + places.bytes, places.checks, product.depth, row, plane) + first * SLOTS)
  const Reducer reducer = reducer_of(places, plane);
  uint sums[4][4][2][4];
  FOR_EACH_BLOCK {
    UNROLL for (int e = 0; e < 8; ++e) sums[p][q][e / 4][e % 4] = first_sum(reducer);
  }

  // Loads run a few steps past the end, into bytes that the workspace has.
  Fragments f[IN_FLIGHT];
  const __global uint4* a = FIRST_STEP(a, i) + own_a;
  const __global uint4* b = FIRST_STEP(b, side ? right.j : left.j) + own_b;
#define READ(f)                                                                 \
  UNROLL for (int p = 0; p < 4; ++p)(f).a[p] = a[32 * p], (f).b[p] = b[32 * p]; \
  a += SLOTS, b += SLOTS
  UNROLL for (int now = 0; now < IN_FLIGHT; ++now) { READ(f[now]); }
  _Pragma("unroll 1") for (int step = 0; step < steps; step += IN_FLIGHT) {
    UNROLL for (int now = 0; now < IN_FLIGHT; ++now) {
      MULTIPLY_FRAGMENTS(f[now]);
      READ(f[now]);
    }
  }

  if (j + side == across || (side ? right.depth : left.depth) == 0) return;
  __global uint4* to = plane_at(workspace + places.c, places.checks, product.cols, i, plane) +
                       ((j + side) * STEPS_PER_TILE + item / 64 % 2 * 2) * SLOTS + own_a;
#define FOUR(p, q, e) \
  (uint4)(sums[p][q][0][e], sums[p][q][1][e], sums[p][q][0][e + 1], sums[p][q][1][e + 1])
#define STORE(bytes_of)                                                           \
  FOR_EACH_BLOCK if (q % 2 == 0) to[q / 2 * SLOTS + 32 * p] =                     \
      (uint4)(bytes_of(reducer, FOUR(p, q, 0)), bytes_of(reducer, FOUR(p, q, 2)), \
              bytes_of(reducer, FOUR(p, q | 1, 0)), bytes_of(reducer, FOUR(p, q | 1, 2)))
  if (plane < MODULI) {
    STORE(four_residues);
  } else {
    STORE(four_verdicts);
  }
}

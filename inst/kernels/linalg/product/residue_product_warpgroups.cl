// The products of the planes on the warpgroup units of compute capability 9.0.
//
// A job is one plane of two tiles of C that lie side by side. A work-group stays, and draws tickets
// for jobs until none is left. One item has the copy engine fill a ring of stages, each a tile of A
// and two of B, while two warpgroups multiply 64 rows each.
//
// NVIDIA's OpenCL compiler refuses these instructions, and so much local memory. They pass through
// it in disguise: see src/opencl/warpgroup_program.h.

#define TILE_BYTES (TILE * TILE)
#define STAGE_BYTES (3 * TILE_BYTES)
#define WARPS 8  // that multiply
#define COPIER (32 * WARPS)
#define BAND_ROWS 16  // of tiles, whose jobs share their operands in the cache

#define ADDRESS(local_pointer) ((uint)(size_t)(local_pointer))

typedef struct {
  int plane, i, j;
  int tiles;  // along the depth; none means that the work is done
} Job;

// What the copier and the warps share. Turn t of the ring uses stage t % STAGES.
typedef struct {
  ulong filled[STAGES], emptied[STAGES];
  Job jobs[STAGES];
} Signals;

INLINED void await_signal(__local ulong* signal, uint lap) {
  __asm__ volatile(
      "{ .reg .pred given; AGAIN: mbarrier.try_wait.parity.shared.b64 given, [%0], %1; "
      "@!given bra AGAIN; }" ::"r"(ADDRESS(signal)),
      "r"(lap % 2)
      : "memory");
}

INLINED void give_signal(__local ulong* signal) {
  __asm__ volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(ADDRESS(signal)) : "memory");
}

INLINED void copy_tile(uint to, const __global uint4* from, __local ulong* filled) {
  __asm__ volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %3, [%2];" ::
          "r"(to),
      "l"(from), "r"(ADDRESS(filled)), "n"(TILE_BYTES)
      : "memory");
}

INLINED void feed_ring(uint ring, __local Signals* signals, const Product product,
                       const Places places, __global char* workspace, const Tiles c) {
  const int down = count_tiles(product.rows), across = count_tiles(product.cols);
  const int pairs = (across + 1) / 2, jobs = (MODULI + places.checks) * down * pairs;
  volatile __global int* tickets = (volatile __global int*)(workspace + places.tickets);
  uint turn = 0;
  for (int ticket = get_group_id(0), next; ticket < jobs; ticket = next + get_num_groups(0)) {
    next = atomic_inc(tickets);
    const int plane = ticket / (down * pairs), band = ticket % (down * pairs) / (BAND_ROWS * pairs);
    const int within = ticket % (down * pairs) % (BAND_ROWS * pairs);
    const int height = min(BAND_ROWS, down - BAND_ROWS * band);
    const Pair pair = pair_at(product, c, BAND_ROWS * band + within % height, within / height * 2);
#define FIRST_TILE(bytes, row)                                                    \
  (plane_at(workspace + places.bytes, places.checks, product.depth, row, plane) + \
   pair.k * STEPS_PER_TILE * SLOTS)
    const __global uint4 *a = FIRST_TILE(a, pair.left.i), *left = FIRST_TILE(b, pair.left.j),
                         *right = FIRST_TILE(b, pair.right.j);
    for (int k = 0; k < pair.tiles; ++k, ++turn) {
      const uint stage = turn % STAGES, to = ring + stage * STAGE_BYTES;
      __local ulong* filled = signals->filled + stage;
      await_signal(signals->emptied + stage, turn / STAGES + 1);
      if (k == 0) signals->jobs[stage] = (Job){plane, pair.left.i, pair.left.j, pair.tiles};
      __asm__ volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(ADDRESS(filled)),
                       "n"(STAGE_BYTES)
                       : "memory");
      copy_tile(to, a + k * STEPS_PER_TILE * SLOTS, filled);
      copy_tile(to + TILE_BYTES, left + k * STEPS_PER_TILE * SLOTS, filled);
      copy_tile(to + 2 * TILE_BYTES, right + k * STEPS_PER_TILE * SLOTS, filled);
    }
  }
  await_signal(signals->emptied + turn % STAGES, turn / STAGES + 1);
  signals->jobs[turn % STAGES].tiles = 0;
  give_signal(signals->filled + turn % STAGES);
}

// The units' description of an operand: 128 bytes to the next 16 columns, 1,024 to the next 8 rows.
FUNCTION ulong operand_at(uint address) {
  return (address & 0x3FFFF) >> 4 | 128UL / 16 << 16 | 1024UL / 16 << 32;
}

// An item's 128 sums, as an instruction names them and as the compiler does.
#define TEN(tens)                                                                               \
  "%" #tens "0,%" #tens "1,%" #tens "2,%" #tens "3,%" #tens "4,%" #tens "5,%" #tens "6,%" #tens \
  "7,%" #tens "8,%" #tens "9,"
#define THIRTY(a, b, c) TEN(a) TEN(b) TEN(c)
#define SIXTY(a, b, c, d, e, f) THIRTY(a, b, c) THIRTY(d, e, f)
#define LAST_SUMS "%120,%121,%122,%123,%124,%125,%126,%127"
#define SUM_NAMES SIXTY(, 1, 2, 3, 4, 5) SIXTY(6, 7, 8, 9, 10, 11) LAST_SUMS
#define SUMS_4(at) "+r"(sums[at]), "+r"(sums[at + 1]), "+r"(sums[at + 2]), "+r"(sums[at + 3])
#define SUMS_16(at) SUMS_4(at), SUMS_4(at + 4), SUMS_4(at + 8), SUMS_4(at + 12)
#define SUMS_64(at) SUMS_16(at), SUMS_16(at + 16), SUMS_16(at + 32), SUMS_16(at + 48)
#define SUMS SUMS_64(0), SUMS_64(64)

KERNEL(COPIER + 32)
multiply_residues(const Product product, const Places places, __global char* workspace, MATRIX(c)) {
  __local char ring[DISGUISED_BYTES] __attribute__((aligned(1024)));
  __local Signals signals;
  OPEN(c);
  const int item = get_local_id(0);
  if (item < STAGES) {
    __asm__ volatile("mbarrier.init.shared.b64 [%0], 1; mbarrier.init.shared.b64 [%1], %2;" ::"r"(
                         ADDRESS(signals.filled + item)),
                     "r"(ADDRESS(signals.emptied + item)), "n"(WARPS)
                     : "memory");
    __asm__ volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item >= COPIER) {
    if (item == COPIER) feed_ring(ADDRESS(ring), &signals, product, places, workspace, c);
    return;
  }

  for (uint turn = 0;;) {
    await_signal(signals.filled + turn % STAGES, turn / STAGES);
    const Job job = signals.jobs[turn % STAGES];
    if (job.tiles == 0) return;
    const Reducer reducer = reducer_of(places, job.plane);
    uint sums[128];
    UNROLL for (int at = 0; at < 128; ++at) sums[at] = first_sum(reducer);
    _Pragma("unroll 1") for (int k = 0; k < job.tiles; ++k, ++turn) {
      const uint a = ADDRESS(ring) + turn % STAGES * STAGE_BYTES;
      await_signal(signals.filled + turn % STAGES, turn / STAGES);
      __asm__ volatile(DISGUISE "wgmma.fence.sync.aligned;" ::: "memory");
      UNROLL for (int step = 0; step < STEPS_PER_TILE; ++step) {
        __asm__ volatile(DISGUISE "wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8 {" SUM_NAMES
                                  "}, %128, %129, 1;"
                         : SUMS
                         : "l"(operand_at(a + item / 128 * (TILE_BYTES / 2) + 256 * step)),
                           "l"(operand_at(a + TILE_BYTES + 256 * step)));
      }
      __asm__ volatile(DISGUISE
                       "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::
                           : "memory");
      if (k > 0 && item % 32 == 0) give_signal(signals.emptied + (turn - 1) % STAGES);
    }
    __asm__ volatile(DISGUISE "wgmma.wait_group.sync.aligned 0;" : SUMS::"memory");
    if (item % 32 == 0) give_signal(signals.emptied + (turn - 1) % STAGES);

    __global uint4* to =
        plane_at(workspace + places.c, places.checks, product.cols, job.i, job.plane) +
        job.j * STEPS_PER_TILE * SLOTS + item;
    const bool is_lone = job.j + 1 == count_tiles(product.cols);
#define FOUR(at) (uint4)(sums[at], sums[at + 4], sums[at + 1], sums[at + 5])
#define STORE(bytes_of)                                                                           \
  UNROLL for (int step = 0; step < 2 * STEPS_PER_TILE; ++step) {                                  \
    if (step == STEPS_PER_TILE && is_lone) break;                                                 \
    to[step * SLOTS] =                                                                            \
        (uint4)(bytes_of(reducer, FOUR(16 * step)), bytes_of(reducer, FOUR(16 * step + 2)),       \
                bytes_of(reducer, FOUR(16 * step + 8)), bytes_of(reducer, FOUR(16 * step + 10))); \
  }
    if (job.plane < MODULI) {
      STORE(four_residues)
    } else {
      STORE(four_verdicts)
    }
  }
}

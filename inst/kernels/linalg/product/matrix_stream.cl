// sums += A B' for a whole tile, from compute capability 9.0 on. This file follows matrix_units.cl.
// It gives the same bits for less energy, and the card's power limit is what sets the speed.
//
// A step is 8 columns deep. The copy engine fills a ring whose slots hold a step of A and of B in
// turn. Warps 0 to 3 each ask for one lane's columns of A, and the others for those of B. No warp
// stops at a barrier: it signals that it has read a step, and waits for the others' signals later.
//
// A warp makes 64 x 32 cells. A lane's pair (p, q) is at ROW_OF(p), STREAM_COL_OF(q).

#define STREAM_COL_OF(q) (8 * ((q) / 2) + (q) % 2)
#define SLOTS 5
#define LANE_PITCH (2 * TILE + 4)  // keeps a fragment's loads on distinct banks
#define SLOT (4 * LANE_PITCH)
#define AFTER(slot) ((slot) == SLOTS - 1 ? 0 : (slot) + 1)
#define STEPS_PER_TILE (TILE / 8)

// Steps take turns with 4 signals that they have arrived, and 2 that they have been read.
#define SIGNALS 6
#define ARRIVED(step) (signals + (step) % 4)
#define WAS_READ(step) (signals + 4 + (step) % 2)

#define ADDRESS(local_pointer) ((uint)(size_t)(local_pointer))

INLINED void await_signal(__local ulong* signal, int turn) {
  __asm__ volatile(
      "{ .reg .pred given; AGAIN: mbarrier.try_wait.parity.shared.b64 given, [%0], %1; "
      "@!given bra AGAIN; }" ::"r"(ADDRESS(signal)),
      "r"(turn)
      : "memory");
}

INLINED void give_signal(__local ulong* signal) {
  __asm__ volatile(
      "{ .reg .pred one; elect.sync _|one, -1; @one mbarrier.arrive.shared.b64 _, [%0]; }" ::"r"(
          ADDRESS(signal))
      : "memory");
}

// The column at `from` and the fourth after it. The engine writes through another proxy than the
// one that read the slot, so a signal alone does not order the two.
INLINED void ask_for_columns(__local double* to, const __global double* from,
                             __local ulong* arrived) {
  __asm__ volatile(
      "fence.proxy.async.shared::cta; "
      "{ .reg .pred one; elect.sync _|one, -1; @!one bra DONE; "
      "mbarrier.arrive.expect_tx.shared.b64 _, [%2], 2048; "
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 1024, [%2]; "
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0+1024], [%1+4096], 1024, [%2]; DONE: }" ::"r"(ADDRESS(to)),
      "l"(from), "r"(ADDRESS(arrived))
      : "memory");
}

typedef struct {
  double2 a[4][2];
  double b[4][2];
} Step;

INLINED Step read_step(const __local double* a, const __local double* b) {
  Step step;
  UNROLL for (int q = 0; q < 4; ++q) UNROLL for (int k = 0; k < 2; ++k) {
    step.b[q][k] = b[8 * q + k * TILE];
  }
  UNROLL for (int p = 0; p < 4; ++p) UNROLL for (int k = 0; k < 2; ++k) {
    step.a[p][k] = *(const __local double2*)(a + 16 * p + k * TILE);
  }
  return step;
}

INLINED void multiply_rows(double2 sums[8], const double2 a[2], const double b[4][2]) {
  UNROLL for (int q = 0; q < 4; ++q) {
    __asm__ volatile(
        "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 "
        "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+d"(sums[2 * q].x), "+d"(sums[2 * q + 1].x), "+d"(sums[2 * q].y), "+d"(sums[2 * q + 1].y)
        : "d"(a[0].x), "d"(a[0].y), "d"(a[1].x), "d"(a[1].y), "d"(b[q][0]), "d"(b[q][1]));
  }
}

// This item's first cell in the tile.
FUNCTION int2 stream_corner(void) {
  const int item = get_local_id(0), warp = item / 32;
  return (int2)(warp % 2 * 64 + item % 32 / 4 * 2, warp / 2 * 32 + item % 4 * 2);
}

// Takes `depth` columns from tile column `first` on, of tile row i of A and tile row j of B.
// `wanted_next` is a tile to prefetch, or null.
INLINED void stream_products(double2 sums[4][8], __local double* ring, __local ulong* signals,
                             const Tiles a, int i, const Tiles b, int j, int first, int depth,
                             const __global double* wanted_next) {
  const int item = get_local_id(0), quad = item % 32 / 4, lane = item % 4;
  const uint warp = agreed(item / 32);
  if (item < SIGNALS) {
    __asm__ volatile("mbarrier.init.shared.b64 [%0], 8;" ::"r"(ADDRESS(signals + item)) : "memory");
  }
  __asm__ volatile("fence.proxy.async;" ::: "memory");  // the engine must see all that we have seen
  barrier(CLK_LOCAL_MEM_FENCE);

  const uint steps = (depth + 15) / 16 * 2;
  const int last = first + (depth - 1) / TILE;
  const bool asks_for_b = warp >= 4;
#define COLUMNS_IN(k) ((asks_for_b ? tile_at(b, j, k) : tile_at(a, i, k)) + warp % 4 * TILE)
  const __global double *next = COLUMNS_IN(first), *next_tile = next;
  uint asked = 0;
// The loop reads one step past the end, and never uses it.
#define ASK(slot)                                                                      \
  if (asked <= steps) {                                                                \
    ask_for_columns(ring + (slot)*SLOT + warp % 4 * LANE_PITCH, next, ARRIVED(asked)); \
  }                                                                                    \
  next = ++asked % STEPS_PER_TILE == 0 ? next_tile : next + 8 * TILE

  _Pragma("unroll 1") for (int slot = asks_for_b; slot < SLOTS; slot += 2) { ASK(slot); }
  const __local double* own_a = ring + item / 32 % 2 * 64 + 2 * quad + lane * LANE_PITCH;
  const __local double* own_b = ring + item / 64 * 32 + quad + lane * LANE_PITCH;
  Step held[2];
  await_signal(ARRIVED(0), 0);
  held[0] = read_step(own_a, own_b + SLOT);
  give_signal(WAS_READ(0));
  await_signal(WAS_READ(0), 0);
  ASK(asks_for_b ? 0 : 1);

  uint step = 0;
  for (int k = first, slot_a = 2; step < steps; ++k) {
    next_tile = COLUMNS_IN(min(k + 1, last));
    if (wanted_next && k == last) prefetch_piece(wanted_next);
    const uint end = min(steps, step + STEPS_PER_TILE);
    _Pragma("unroll 1") for (; step < end; step += 2) UNROLL for (int now = 0; now < 2; ++now) {
      const uint coming = step + now + 1;
      const int slot_b = AFTER(slot_a);
      multiply_rows(sums[0], held[now].a[0], held[now].b);
      await_signal(ARRIVED(coming), coming / 4 % 2);
      held[1 - now] = read_step(own_a + slot_a * SLOT, own_b + slot_b * SLOT);
      give_signal(WAS_READ(1 - now));
      multiply_rows(sums[1], held[now].a[1], held[now].b);
      multiply_rows(sums[2], held[now].a[2], held[now].b);
      multiply_rows(sums[3], held[now].a[3], held[now].b);
      // The fence stalls this warp, so all of the step's products are under way first.
      await_signal(WAS_READ(1 - now), coming / 2 % 2);
      ASK(asks_for_b ? slot_a : slot_b);  // with an odd number of slots, the two swap
      slot_a = AFTER(slot_b);
    }
  }
}

// Needed before the signals serve another call.
INLINED void retire_signals(__local ulong* signals) {
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) < SIGNALS) {
    __asm__ volatile("mbarrier.inval.shared.b64 [%0];" ::"r"(ADDRESS(signals + get_local_id(0)))
                     : "memory");
  }
}

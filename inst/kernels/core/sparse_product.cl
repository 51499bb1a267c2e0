// The product() and sweep() of SparseAlgebra in src/core/sparse.h. A row has `across` times `split`
// items: the first spread over its columns, and the second over its entries.
//
// In a sweep, x is the result, and a work-group's rows are all in one level. A launch has one
// level, or one group that takes several in turn. With WAITS it has any number: groups take their
// places by ticket, and wait for each cell that they need. Its writer's ticket is earlier, so that
// is running or done.

// Mirrors Job in src/opencl/sparse.cpp.
typedef struct {
  int rows, width, per_row, across, split, has;
  int first_slot, steps, slots;
} Job;

enum {
  kStarts = 1,
  kValues = 2,
  kScale = 4,
  kOwn = 8,
  kOwnScale = 16,
  kOnlyPositive = 32,
  kSaturates = 64,
  kSweeps = 128,
  kBackwards = 256
};

#if WAITS
#define CELL volatile real
#define UNWRITTEN 0xFFFFFFFFFFFFFFFFUL
#else
#define CELL real
#endif

#define AT_ONCE 4

// Several loads are on their way before the first is needed.
FUNCTION real sum_entries(const Job job, int entry, int end, const __global int* columns,
                          const __global real* values, const __global CELL* x) {
  real sum = 0;
  for (; entry < end; entry += AT_ONCE * job.split) {
    int column[AT_ONCE];
    real value[AT_ONCE], cell[AT_ONCE];
    UNROLL for (int k = 0; k < AT_ONCE; ++k) {
      const int own = entry + k * job.split;
      column[k] = own < end ? columns[own] : -1;
      value[k] = own < end && (job.has & kValues) ? values[own] : 1;
    }
    UNROLL for (int k = 0; k < AT_ONCE; ++k) {
      cell[k] = column[k] >= 0 ? x[column[k] * (size_t)job.width] : 0;
    }
    UNROLL for (int k = 0; k < AT_ONCE; ++k) {
#if WAITS
      while (TO_BITS(cell[k]) == UNWRITTEN) cell[k] = x[column[k] * (size_t)job.width];
#endif
      const bool is_dropped = column[k] < 0 || ((job.has & kOnlyPositive) && value[k] < 0);
      sum += (is_dropped ? 0 : value[k]) * cell[k];
    }
  }
  return sum;
}

KERNEL(GROUP)
sparse_product(const Job job, const __global int* slots, const __global int* starts,
               const __global int* columns, const __global real* values, const __global real* scale,
               const __global real* own, const __global real* own_scale, const __global CELL* x,
               __global CELL* result) {
  __local real parts[GROUP];
  const int item = get_local_id(0), lanes = job.across * job.split;
#if WAITS
  // The cell after the result counts the tickets, from -1.
  __local int ticket;
  if (item == 0) ticket = 1 + atomic_inc((__global int*)(result + job.rows * (size_t)job.width));
  barrier(CLK_LOCAL_MEM_FENCE);
  const int first_slot = ticket * (GROUP / lanes);
#else
  const int first_slot = job.first_slot + get_group_id(0) * (GROUP / lanes);
#endif
  const int part = item / job.across % job.split;
  const int blocks = (job.width + job.across - 1) / job.across;
  int pass = 0;
  do {
    const int slot = first_slot + pass / blocks * (GROUP / lanes) + item / lanes;
    const int col = pass % blocks * job.across + item % job.across;
    int row = slot < job.slots && col < job.width ? slot : -1;
    if (row >= 0 && (job.has & kSweeps)) {
      row = slots[job.has & kBackwards ? job.slots - 1 - slot : slot];
    }
    // These are read before the wait, which is on the chain from level to level.
    const bool stores = row >= 0 && part == 0;
    const size_t at = stores ? row * (size_t)job.width + col : 0;
    const real mine = stores && (job.has & kOwn) ? own[at] : 0;
    const real times = stores && (job.has & kScale) ? scale[row] : 1;
    const real own_times = stores && (job.has & kOwnScale) ? own_scale[row] : 1;
    real sum = 0;
    if (row >= 0) {
      const int first = job.has & kStarts ? starts[row] : row * job.per_row;
      const int end = job.has & kStarts ? starts[row + 1] : first + job.per_row;
      sum = sum_entries(job, first + part, end, columns, values, x + col);
    }
    parts[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (stores) {
      real total = 0;
      for (int k = 0; k < job.split; ++k) total += parts[item + k * job.across];
      const real cell = job.has & kSaturates
                            ? own_times * (mine + total) / (1 + times * (mine + total))
                            : own_times * mine + times * total;
      // A NaN from the input may have the bits that mark a cell as unwritten.
      result[at] = isnan(cell) ? NOT_AVAILABLE : cell;
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  } while (++pass < job.steps * blocks);
}
